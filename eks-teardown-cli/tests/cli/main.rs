//! The built binary, with an empty environment and only loopback servers to talk to.

mod files;
mod moto;
mod shell;
mod usage;
