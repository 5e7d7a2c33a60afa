//! Deletes an Amazon EKS cluster with all that it left behind, and shows that it is gone

mod explain;
mod session;
mod rollout;
mod logging;

#[cfg(feature = "aws")]
pub use eks_teardown_aws as aws;
pub use eks_teardown_core as client;
pub use eks_teardown_core::{Clients, ClusterName, Error, ErrorKind, Event, Result};
pub use eks_teardown_iam as iam;
#[cfg(feature = "mock")]
pub use eks_teardown_mock as mock;
pub use eks_teardown_naming as naming;
pub use eks_teardown_waiters as waiters;
pub use explain::{Explanation, Holder, HolderOwner, Waiting};
pub use logging::{Logging, Switched};
pub use rollout::{Rolled, Rollout, RolloutAction, RolloutPreview};
