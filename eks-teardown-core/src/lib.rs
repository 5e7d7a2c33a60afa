#![doc = include_str!("../README.md")]

#[macro_use]
mod macros;

mod api;
mod caller;
mod clients;
mod clock;
mod codes;
mod error;
mod event;
mod in_flight;
mod operation;
mod page;
mod records;
mod text;
mod traffic;

pub use api::*;
/// Put this on an `impl` of one of the client traits.
pub use async_trait::async_trait;
pub use caller::Rate;
pub use clients::Clients;
pub use clock::Clock;
/// Names and node-group specs.
pub use eks_teardown_naming as naming;
pub use eks_teardown_naming::ClusterName;
pub use error::{Error, ErrorKind, OrAbsent, Result};
pub use event::{About, Event, Events};
pub use in_flight::InFlight;
pub use operation::{Operation, Service};
pub use page::Page;
pub use records::*;
pub use text::{Elapsed, Escaped, Quoted};
// Shared by the waiters and the teardown, and no part of the API.
#[doc(hidden)]
pub use {
    caller::retrying_for,
    traffic::{foreign_traffic, target_owners},
};
