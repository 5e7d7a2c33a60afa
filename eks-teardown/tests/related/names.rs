//! The alias, the queue and its rules, and what would fail the next create.

use eks_teardown::client::{Cluster, Operation, Tags};
use eks_teardown::{Fate, Kind, Outcome, Remedy, Teardown};
use eks_teardown_mock::{Fault, Kind as Staged, StackSetup};

use crate::made::{KEEP, Made, says};

const ALIAS: &str = "alias/eks/ci-a";

#[tokio::test(start_paused = true)]
async fn an_alias_stays_if_its_key_is_kept_or_encrypts_another_cluster() {
    let made = Made::module();
    made.account.tag(&made.part("key"), KEEP, "true").unwrap();
    says(&made.destroy(made.all()).await, ALIAS, Fate::Kept, KEEP);

    let made = Made::module();
    let key = made
        .account
        .arn("kms", &format!("key/{}", made.part("key")));
    let share = |it: Cluster| it.with_encryption_key(Some(&key));
    made.account.edit("ci-a-blue", share).unwrap();
    let report = made.destroy(made.all()).await;
    says(&report, ALIAS, Fate::Kept, "cluster ci-a-blue");
    let [blocker] = report.create_blockers() else {
        panic!("{report}")
    };
    assert_eq!((blocker.id(), blocker.remedy()), (ALIAS, None));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_locks_the_caller_out_leaves_its_alias_and_nothing_else() {
    let made = Made::module();
    made.account.lock_key(&made.part("key")).unwrap();
    let report = made.destroy(made.teardown()).await;
    assert!(report.create_blockers().iter().any(|it| it.id() == ALIAS));

    let report = made.resume(made.all(), report.inventory().clone()).await;
    says(&report, ALIAS, Fate::Remaining, "locks the caller out");
    assert_eq!(report.outcome(), Outcome::Remains);
    assert_eq!(made.cluster.ids(Staged::Role), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_another_rule_feeds_stays_and_so_does_a_rule_with_another_target() {
    let made = Made::module();
    let account = &made.account;
    let [queue, other] = ["Karpenter-ci-a", "audit"].map(|it| account.arn("sqs", it));
    account.add_event_rule("untagged", Tags::new(), &[&queue]);
    account.add_event_rule(
        "two",
        Tags::from([("ClusterName", "ci-a")]),
        &[&queue, &other],
    );

    let report = made.destroy(made.all()).await;
    says(&report, &made.part("queue"), Fate::Kept, "which stays");
    says(&report, "untagged", Fate::Kept, "not tagged");
    says(&report, "two", Fate::Kept, &other);
    assert!(!made.has("HealthEvent"));
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_only_has_the_name_stays() {
    let made = Made::module();
    let url = made.account.create_queue("ci-a").unwrap();
    says(&made.destroy(made.all()).await, &url, Fate::Kept, "no rule");
}

#[tokio::test(start_paused = true)]
async fn what_the_next_apply_has_made_or_adopted_is_not_taken_with_the_old_inventory() {
    let made = Made::module();
    let account = &made.account;
    let first = made.destroy(made.teardown().include(Kind::KmsAlias)).await;
    let queue = account.arn("sqs", "Karpenter-ci-a");
    account.add_event_rule(
        "KarpenterNext",
        Tags::from([("ClusterName", "ci-a")]),
        &[&queue],
    );
    account
        .create_alias(ALIAS, &account.add_key("next"))
        .unwrap();

    let report = made.resume(made.all(), first.inventory().clone()).await;
    says(&report, ALIAS, Fate::Remaining, "next cluster's");
    says(&report, "KarpenterNext", Fate::Remaining, "next cluster's");
    assert!(made.has("queue"), "{report}");

    // The queue counts even where its rules do not.
    let queue_alone = made.teardown().include(Kind::Queue);
    let report = made.resume(queue_alone, first.inventory().clone()).await;
    says(
        &report,
        &made.part("queue"),
        Fate::Remaining,
        "next cluster's",
    );
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_only_has_the_name_blocks_the_create_and_goes_only_by_its_id() {
    let made = Made::module();
    let id = made
        .account
        .create_stack(StackSetup::new("eksctl-ci-a-cluster"))
        .unwrap();
    let report = made.destroy(made.all()).await;
    let [blocker] = report.create_blockers() else {
        panic!("{report}")
    };
    assert_eq!(blocker.remedy(), Some(&Remedy::Take(id.clone())));

    let report = made
        .resume(made.teardown().take(&id), made.cluster.name())
        .await;
    says(&report, &id, Fate::Deleted, "");
    assert_eq!(report.create_blockers(), []);
}

#[tokio::test(start_paused = true)]
async fn what_was_not_read_is_not_called_free() {
    let made = Made::module();
    let report = made.destroy(Teardown::new(made.account.clients())).await;
    assert_eq!(
        report.not_checked(),
        [Kind::Stack, Kind::KmsAlias, Kind::Role]
    );

    made.account.inject(Fault::deny().on(Operation::ListRoles));
    let report = made.resume(made.teardown(), made.cluster.name()).await;
    assert_eq!(report.not_checked(), [Kind::Role]);
    let text = report.to_string();
    assert!(text.lines().last().unwrap().contains("role"), "{text}");
}
