#![doc = include_str!("../README.md")]

mod explain;
mod inventory;
mod kind;
mod kinds;
mod kubernetes;
mod logging;
mod options;
mod permissions;
mod plan;
mod print;
mod report;
mod resource;
mod rollout;
mod run;
mod scan;
mod session;
mod store;
mod strangers;
mod teardown;
mod verify;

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
pub use inventory::{Inventory, Unseen};
pub use kind::Kind;
pub use logging::{Logging, Switched};
pub use options::{Options, Scope, Volumes};
pub use permissions::Permissions;
pub use plan::{Guard, ObjectStep, Plan, Refusal, Step, Verdict};
pub use report::{Entry, Fate, Outcome, Report, Reusable};
pub use resource::Resource;
pub use rollout::{Abandoned, Rolled, Rollout, RolloutAction, RolloutPreview};
pub use teardown::{Subject, Teardown};
