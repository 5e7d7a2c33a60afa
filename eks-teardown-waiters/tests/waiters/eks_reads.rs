//! How the EKS waiters judge exact sequences of reads.

use std::sync::Mutex;
use std::time::SystemTime;

use eks_teardown_core::{
    Cluster, EksApi, FargateProfile, HealthIssue, NodeGroup, Update, async_trait,
};
use eks_teardown_waiters::{ClusterName, EksWaiter, Error, ErrorKind, Result};

use crate::secs;

/// Answers each read with the next word, and then with the last for ever. A word is a status, one
/// with `+` for a newer resource, `-` for a miss, or `!` for a poll that is throttled throughout.
struct Script(Mutex<Vec<&'static str>>);

impl Script {
    fn next(&self) -> Result<(&'static str, SystemTime)> {
        let mut words = self.0.lock().unwrap();
        let word = if words.len() > 1 {
            words.remove(0)
        } else {
            words[0]
        };
        match (word, word.strip_prefix('+')) {
            ("-", _) => Err(Error::from_code("ResourceNotFoundException", "none")),
            ("!", _) => Err(Error::new(ErrorKind::Throttled, "slow down")),
            (_, Some(status)) => Ok((status, made() + secs(1))),
            (status, None) => Ok((status, made())),
        }
    }
}

fn made() -> SystemTime {
    SystemTime::UNIX_EPOCH + secs(1000)
}

fn issues() -> [HealthIssue; 1] {
    [HealthIssue::new("Ec2SecurityGroupDeletionFailure").with_resources(["sg-1"])]
}

#[async_trait]
impl EksApi for Script {
    async fn describe_cluster(&self, name: &str) -> Result<Cluster> {
        let (status, at) = self.next()?;
        Ok(Cluster::new(name).with_status(status).with_created_at(at))
    }

    async fn describe_node_group(&self, _: &str, name: &str) -> Result<NodeGroup> {
        let (status, at) = self.next()?;
        let group = NodeGroup::new(name).with_status(status).with_created_at(at);
        Ok(group.with_health_issues(issues()))
    }

    async fn describe_fargate_profile(&self, _: &str, name: &str) -> Result<FargateProfile> {
        let profile = FargateProfile::new(name).with_status(self.next()?.0);
        Ok(profile.with_health_issues(issues()))
    }

    async fn describe_update(&self, _: &str, _: Option<&str>, id: &str) -> Result<Update> {
        Ok(Update::new(id)
            .with_status(self.next()?.0)
            .with_errors(issues()))
    }
}

fn reading(script: &'static str) -> EksWaiter {
    // The client makes eight attempts before a poll fails.
    let attempts = |word| vec![word; if word == "!" { 8 } else { 1 }];
    let words = script.split(' ').flat_map(attempts).collect();
    EksWaiter::new(Script(Mutex::new(words))).timeout(secs(300))
}

fn demo() -> ClusterName {
    ClusterName::new("demo").unwrap()
}

/// The number of polls, or the kind of error.
macro_rules! outcome {
    ($wait:expr) => {
        $wait
            .await
            .map(|waited| waited.polls())
            .map_err(|error| error.kind())
    };
}

#[tokio::test(start_paused = true)]
async fn cluster_deleted() {
    for (script, expected) in [
        ("-", Ok(3)),
        ("ACTIVE DELETING ACTIVE FAILED -", Ok(7)),
        ("DELETING - - DELETING -", Ok(7)),
        ("DELETING - - ! -", Ok(7)),
        ("- DELETING -", Ok(5)),
        ("CREATING DELETING -", Ok(5)),
        ("DELETING", Err(ErrorKind::TimedOut)),
        ("- - !", Err(ErrorKind::TimedOut)),
        ("DELETING +CREATING -", Err(ErrorKind::AlreadyExists)),
        ("DELETING - +DELETING -", Err(ErrorKind::AlreadyExists)),
        ("- CREATING -", Err(ErrorKind::AlreadyExists)),
    ] {
        assert_eq!(
            outcome!(reading(script).cluster_deleted(&demo())),
            expected,
            "{script}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_caller_can_say_which_cluster_is_meant() {
    for (script, expected) in [
        ("ACTIVE -", Ok(4)),
        ("+ACTIVE -", Err(ErrorKind::AlreadyExists)),
    ] {
        let waiter = reading(script).created_no_later_than(made());
        assert_eq!(outcome!(waiter.cluster_deleted(&demo())), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_error_for_a_successor_shows_the_successor() {
    let waiter = reading("DELETING +CREATING");
    let error = waiter.cluster_deleted(&demo()).await.unwrap_err();
    assert!(error.last_seen().unwrap().contains("CREATING"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_deletion_gives_what_was_last_seen() {
    let waited = reading("ACTIVE DELETING -").cluster_deleted(&demo()).await;
    assert_eq!(
        waited.unwrap().into_value().unwrap().status().as_str(),
        "DELETING"
    );
    let waited = reading("-").cluster_deleted(&demo()).await;
    assert_eq!(*waited.unwrap().value(), None);
}

#[tokio::test(start_paused = true)]
async fn children_deleted() {
    for (script, expected) in [
        ("-", Ok(1)),
        ("ACTIVE ! DELETING -", Ok(4)),
        ("DELETE_FAILED DELETE_FAILED DELETING -", Ok(4)),
        ("DELETING DELETE_FAILED -", Err(ErrorKind::Failed)),
        ("DELETE_FAILED", Err(ErrorKind::Failed)),
    ] {
        let group = outcome!(reading(script).node_group_deleted(&demo(), "a"));
        let profile = outcome!(reading(script).fargate_profile_deleted(&demo(), "a"));
        assert_eq!((group, profile), (expected, expected), "{script}");
    }
    let newer = outcome!(reading("DELETING +ACTIVE").node_group_deleted(&demo(), "a"));
    assert_eq!(newer, Err(ErrorKind::AlreadyExists));
}

#[tokio::test(start_paused = true)]
async fn active() {
    for (script, expected) in [
        ("ACTIVE", Ok(1)),
        ("- - CREATING - DEGRADED SOMETHING_NEW ACTIVE", Ok(7)),
        ("DELETING +CREATING +ACTIVE", Ok(3)),
        ("-", Err(ErrorKind::NotFound)),
        ("CREATING -", Err(ErrorKind::NotFound)),
        ("CREATING DELETING", Err(ErrorKind::Failed)),
        ("CREATING FAILED ACTIVE", Err(ErrorKind::Failed)),
        ("CREATING CREATE_FAILED ACTIVE", Err(ErrorKind::Failed)),
        ("DEGRADED", Err(ErrorKind::TimedOut)),
    ] {
        let cluster = outcome!(reading(script).cluster_active(&demo()));
        let group = outcome!(reading(script).node_group_active(&demo(), "a"));
        assert_eq!((cluster, group), (expected, expected), "{script}");
    }
}

#[tokio::test(start_paused = true)]
async fn update_finished() {
    for (script, expected) in [
        ("- InProgress Successful", Ok(3)),
        ("InProgress Failed", Err(ErrorKind::Failed)),
        ("Cancelled", Err(ErrorKind::Failed)),
        ("InProgress -", Err(ErrorKind::NotFound)),
    ] {
        let outcome = outcome!(reading(script).update_finished(&demo(), None, "1"));
        assert_eq!(outcome, expected, "{script}");
    }
}

#[tokio::test(start_paused = true)]
async fn failures_carry_the_health_issues() {
    let demo = demo();
    let errors = [
        reading("DELETE_FAILED")
            .node_group_deleted(&demo, "a")
            .await
            .err(),
        reading("DELETE_FAILED")
            .fargate_profile_deleted(&demo, "a")
            .await
            .err(),
        reading("CREATE_FAILED")
            .node_group_active(&demo, "a")
            .await
            .err(),
        reading("Failed")
            .update_finished(&demo, Some("a"), "1")
            .await
            .err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.health_issues(), issues());
        assert!(error.to_string().contains("sg-1"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_name_is_an_error() {
    let outcome = outcome!(reading("-").node_group_deleted(&demo(), ""));
    assert_eq!(outcome, Err(ErrorKind::InvalidInput));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_runs_out_gives_the_last_status_with_its_issues() {
    let waiter = reading("DELETING");
    let error = waiter.node_group_deleted(&demo(), "a").await.unwrap_err();
    assert_eq!(
        error.last_seen(),
        Some(&*format!("DELETING; {}", issues()[0]))
    );
}
