//! The cluster's own API in a teardown: used first, while its controllers still run, and never
//! required.

mod finalizers;
mod objects;
mod phase;
mod snapshot;

pub(crate) use self::phase::Phase;
pub(crate) use self::snapshot::{Snapshot, record};
