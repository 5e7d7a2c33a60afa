#![doc = include_str!("../README.md")]

mod change;
mod compare;
mod error;
mod fill;
mod hash;
mod identity;
mod json;
mod names;
mod parts;
mod record;
mod spec;
#[cfg(feature = "proptest")]
pub mod strategies;
mod tags;
mod update;
mod validate;
mod version;

pub use change::{Change, Field, Replacement};
pub use compare::{Comparison, compare};
pub use error::{Error, ErrorKind};
pub use hash::{base_tag_value, hashed_text, name};
pub use names::{ClusterName, NodeGroupName};
pub use parts::{
    LaunchTemplate, NodeRepairConfig, NodeRepairOverride, RemoteAccess, ScalingConfig, Taint,
    UpdateConfig, WarmPoolConfig,
};
pub use spec::NodeGroupSpec;
pub use tags::{BASE_TAG, KEEP_TAG, REPLACES_TAG, REVISION_TAG};
pub use update::{ConfigUpdate, TagUpdate, Update, VersionUpdate};
