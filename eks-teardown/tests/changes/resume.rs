//! A replacement that failed or was stopped, and the call after it.

use eks_teardown::client::{HealthIssue, NodeGroup, Operation::*, Status};
use eks_teardown::naming::{BASE_TAG, ConfigUpdate, REPLACES_TAG};
use eks_teardown::{ErrorKind, RolloutAction};
use eks_teardown_mock::{Fault, NodeGroupSetup};

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn a_successor_that_failed_is_named_then_deleted_and_made_again() {
    let stage = Stage::new();
    stage.cluster.fail_next_node_group(no_capacity());
    let error = fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Failed,
        &["no capacity", "legacy stays"],
    );
    assert_eq!(error.health_issues(), [no_capacity()]);
    stage.assert_old_group_serves();

    stage.account.inject(Fault::stale_reads());
    let rolled = stage.rollout().apply(&bigger()).await.unwrap();
    assert!(matches!(rolled.action(), RolloutAction::Recreate { .. }));
    stage.assert_settled_on("m7i.large");
    assert_eq!(
        (
            stage.account.count(CreateNodegroup),
            stage.cluster.lowest_ready_nodes()
        ),
        (2, 3)
    );
}

#[tokio::test(start_paused = true)]
async fn a_first_group_that_failed_is_made_again_once_a_call() {
    let stage = Stage::with(1, []);
    for attempt in 1..=2 {
        stage.cluster.fail_next_node_group(no_capacity());
        fails(
            stage.cautious().apply(&stage.whole_spec()).await,
            ErrorKind::Failed,
            &["no capacity"],
        );
        assert_eq!(stage.account.count(CreateNodegroup), attempt);
    }
    stage.cautious().apply(&stage.whole_spec()).await.unwrap();
    stage.assert_settled_on("m7i.large");
}

#[tokio::test(start_paused = true)]
async fn another_spec_is_refused_even_while_stale_reads_hide_the_successor() {
    let stage = Stage::new();
    stage.stop_replacing_after(CreateNodegroup, 1).await;
    stage.account.inject(Fault::stale_reads());
    for spec in [
        of_type("c7i.large"),
        of_type("t3.medium"),
        bigger().with_labels([("a", "b")]),
    ] {
        fails(
            stage.rollout().apply(&spec).await,
            ErrorKind::Refused,
            &["is replacing legacy", "abandon"],
        );
    }
    assert_eq!(stage.writes(), [CreateNodegroup]);
}

#[tokio::test(start_paused = true)]
async fn lost_replies_change_nothing() {
    let stage = Stage::new();
    for operation in [
        CreateNodegroup,
        TagResource,
        PatchObject,
        EvictPod,
        DeleteNodegroup,
        UntagResource,
    ] {
        stage
            .account
            .inject(Fault::lost_reply().on(operation).times(1));
    }
    stage.rollout().apply(&bigger()).await.unwrap();
    stage.assert_settled_on("m7i.large");
    assert_eq!(stage.cluster.lowest_ready_nodes(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_delete_whose_every_reply_is_lost_leaves_the_drained_nodes_cordoned() {
    let stage = Stage::new();
    stage
        .account
        .inject(Fault::lost_reply().on(DeleteNodegroup));
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Unavailable,
        &["deletion of legacy has begun"],
    );
    assert_eq!(stage.cordoned().len(), 3);
    let rolled = stage.rollout().apply(&bigger()).await.unwrap();
    assert_eq!(rolled.action().to_string(), "finish replacing legacy");
    stage.assert_settled_on("m7i.large");
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_an_autoscaler_has_emptied_is_grown_before_the_drain() {
    let stage = Stage::new();
    stage.stop_replacing_after(CreateNodegroup, 1).await;
    tokio::time::sleep(minutes(10)).await;
    let shrink = ConfigUpdate::new().with_scaling_config(sizes(0, 0, 6));
    let new = stage.successor();
    stage
        .account
        .eks()
        .update_node_group_config("ci-a", new.name(), &shrink, "theirs")
        .await
        .unwrap();

    stage.rollout().apply(&bigger()).await.unwrap();
    assert_eq!(
        (
            stage.cluster.lowest_ready_nodes(),
            stage.cluster.ready_nodes()
        ),
        (3, 3)
    );
}

#[tokio::test(start_paused = true)]
async fn the_next_rollout_waits_for_a_predecessor_that_is_being_deleted() {
    let stage = Stage::new();
    stage.stop_replacing_after(DeleteNodegroup, 1).await;
    stage.account.take_calls();
    stage.rollout().apply(&of_type("c7i.large")).await.unwrap();
    stage.assert_settled_on("c7i.large");
    let created = stage
        .account
        .writes()
        .into_iter()
        .find(|it| it.operation() == CreateNodegroup);
    assert!(created.unwrap().at() > stage.account.gone_at(&stage.id(OLD)).unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_stale_replaces_tag_does_not_claim_a_newer_group_of_that_name() {
    let stage = Stage::new();
    stage.stop_replacing_after(DeleteNodegroup, 1).await;
    tokio::time::sleep(minutes(10)).await;
    let (new, eks) = (stage.successor(), stage.account.eks());
    assert_eq!(new.tags().get(REPLACES_TAG), Some(OLD));
    eks.create_node_group("ci-a", OLD, &stage.whole_spec(), "theirs")
        .await
        .unwrap();
    stage.account.take_calls();

    assert_eq!(
        *stage.rollout().apply(&bigger()).await.unwrap().action(),
        RolloutAction::Nothing
    );
    assert_eq!(stage.writes(), [UntagResource]);
    assert!(stage.account.exists(&stage.id(OLD)));
}

#[tokio::test(start_paused = true)]
async fn groups_that_name_each_other_are_ordered_by_age() {
    let stage = Stage::new();
    stage.stop_replacing_after(CreateNodegroup, 1).await;
    let new = stage.successor();
    stage
        .account
        .tag(&stage.id(OLD), REPLACES_TAG, new.name())
        .unwrap();
    stage.rollout().apply(&bigger()).await.unwrap();
    assert_eq!(stage.assert_settled_on("m7i.large").arn(), new.arn());
}

#[tokio::test(start_paused = true)]
async fn an_adopted_group_that_loses_its_tag_is_still_the_predecessor() {
    let stage = Stage::with(1, [NodeGroupSetup::new(OLD)]);
    stage
        .stop_after(
            CreateNodegroup,
            1,
            stage.rollout().adopt(OLD).apply(&bigger()),
        )
        .await;
    stage.account.untag(&stage.id(OLD), BASE_TAG).unwrap();
    stage.rollout().apply(&bigger()).await.unwrap();
    stage.assert_settled_on("m7i.large");
}

#[tokio::test(start_paused = true)]
async fn an_old_group_that_failed_to_delete_is_deleted_again() {
    let stage = Stage::new();
    stage.account.fail_deletion(
        &stage.id(OLD),
        HealthIssue::new("Ec2SecurityGroupDeletionFailure"),
    );
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Failed,
        &["Ec2SecurityGroupDeletionFailure"],
    );
    fails(
        stage.rollout().abandon().await,
        ErrorKind::Refused,
        &["deletion of legacy has begun"],
    );
    stage.account.fail_deletion(&stage.id(OLD), None);
    stage.account.inject(Fault::stale_reads());
    stage.rollout().apply(&bigger()).await.unwrap();
    stage.assert_settled_on("m7i.large");
}

#[tokio::test(start_paused = true)]
async fn cordons_are_lifted_when_somebody_has_removed_the_successor() {
    let stage = Stage::new();
    stage.stop_replacing_after(EvictPod, 1).await;
    let new: NodeGroup = stage.successor();
    stage
        .account
        .eks()
        .delete_node_group("ci-a", new.name())
        .await
        .unwrap();
    stage.cautious().apply(&of_type("t3.medium")).await.unwrap();
    assert_eq!(stage.assert_settled_on("t3.medium").name(), OLD);
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_has_degraded_meanwhile_gives_the_old_nodes_back() {
    let stage = Stage::new();
    stage.stop_replacing_after(EvictPod, 1).await;
    let degrade = |it: NodeGroup| {
        it.with_status(Status::Degraded)
            .with_health_issues([no_capacity()])
    };
    stage
        .account
        .edit(&stage.id(stage.successor().name()), degrade)
        .unwrap();
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::TimedOut,
        &["after 15m", "no capacity"],
    );
    stage.assert_old_group_serves();
}
