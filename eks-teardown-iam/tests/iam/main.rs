//! Policy documents and overlays, offline and on the simulated account.

mod build;
mod document;
mod evaluate;
mod merge;
mod role;

use std::time::{Duration, SystemTime};

use eks_teardown_iam::{Deny, DenyOverlay, PolicyDocument, Result};

const CREATE: &str = "logs:CreateLogGroup";
const CLUSTER: &str = "arn:aws:eks:eu-west-1:111122223333:cluster/demo";
const GROUP: &str = "arn:aws:logs:eu-west-1:111122223333:log-group:/aws/eks/demo/cluster";

/// 2027-01-15T08:00:00Z.
fn morning() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

fn build(deny: Deny) -> Result<DenyOverlay> {
    DenyOverlay::builder("guard").deny(deny).build()
}

fn policy(statements: &str) -> PolicyDocument {
    let text = format!(r#"{{"Version":"2012-10-17","Statement":{statements}}}"#);
    text.parse().unwrap()
}
