//! The waiters, on a paused clock.

mod send;
