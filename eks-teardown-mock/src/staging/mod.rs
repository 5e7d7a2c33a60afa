//! Arranging the account for a test.

mod account;
mod balancer;
mod builder;
mod cluster;
mod compute;
mod outsiders;
mod role;
mod volume;
mod vpc;

pub(crate) use balancer::Stack;
pub use balancer::{BalancerSetup, StagedBalancer};
pub use builder::ClusterBuilder;
pub(crate) use cluster::Inner;
pub use cluster::StagedCluster;
pub use compute::{Leak, NodeGroupSetup, StagedNodes};
pub use role::ServiceLinkedRole;
pub use volume::VolumeSetup;
pub use vpc::StagedVpc;

use eks_teardown_core::Tags;

/// The lifecycle tag that ties a resource to a cluster.
fn owned(cluster: &str) -> Tags {
    Tags::new().with(format!("kubernetes.io/cluster/{cluster}"), "owned")
}

fn merged(base: &Tags, over: &Tags) -> Tags {
    base.iter().chain(over.iter()).collect()
}

/// Splits `NAMESPACE/NAME`; a bare name is in `default`.
pub(crate) fn namespaced(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or(("default", path))
}
