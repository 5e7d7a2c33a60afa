//! The AWS services: what each call answers, and what it sets going.

mod auto_scaling;
mod cluster;
mod ec2;
mod eks;
mod elb;
mod filter;
mod iam;
mod instance;
mod logs;
mod node_group;
mod node_group_spec;
mod policy;

pub(crate) use eks::Eks;
pub(crate) use iam::Iam;
pub(crate) use instance::Launch;
pub(crate) use logs::control_plane_group;

use eks_teardown_core::{Error, Result};

pub(crate) fn refuse<T>(code: &str, message: impl Into<String>) -> Result<T> {
    Err(Error::from_code(code, message))
}
