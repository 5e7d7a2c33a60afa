//! The commands in this process, on the simulated account.
