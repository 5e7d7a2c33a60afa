//! Giving a replacement up.

use eks_teardown::ErrorKind;
use eks_teardown::client::{ObjectKind, Operation::*, Tags};
use eks_teardown::naming::ConfigUpdate;
use eks_teardown_mock::Fault;

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn with_nothing_under_way_it_writes_nothing() {
    let stage = Stage::new();
    assert_eq!(stage.cautious().abandon().await.unwrap().deleted(), None);
    assert_eq!(stage.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn every_verb_of_a_rollout_can_be_spawned() {
    let stage = Stage::new();
    let (rollout, spec) = (stage.rollout(), of_type("c7i.large"));
    let verbs = tokio::spawn(async move {
        rollout.preview(&spec).await?;
        rollout.apply(&spec).await?;
        rollout.abandon().await
    });
    assert_eq!(verbs.await.unwrap().unwrap().deleted(), None);
    stage.assert_settled_on("c7i.large");
}

#[tokio::test(start_paused = true)]
async fn it_restores_the_old_group_from_any_point_and_frees_the_base() {
    for (operation, nth) in [
        (CreateNodegroup, 1),
        (TagResource, 1),
        (PatchObject, 2),
        (EvictPod, 6),
    ] {
        let stage = Stage::new();
        stage.stop_replacing_after(operation, nth).await;
        stage.account.inject(Fault::stale_reads());
        let (new, rollout) = (stage.successor(), stage.cautious());
        let abandoned = tokio::spawn(async move { rollout.abandon().await })
            .await
            .unwrap();
        assert_eq!(abandoned.unwrap().deleted(), Some(new.name()));
        stage.assert_settled_on("t3.medium");
        stage.assert_old_group_serves();

        stage.rollout().apply(&of_type("c7i.large")).await.unwrap();
        stage.assert_settled_on("c7i.large");
    }
}

#[tokio::test(start_paused = true)]
async fn it_drains_the_successor_into_an_old_group_that_has_shrunk() {
    let stage = Stage::new();
    stage.stop_replacing_after(EvictPod, 1).await;
    let shrink = ConfigUpdate::new().with_scaling_config(sizes(0, 0, 6));
    stage
        .account
        .eks()
        .update_node_group_config("ci-a", OLD, &shrink, "theirs")
        .await
        .unwrap();
    tokio::time::sleep(minutes(5)).await;

    stage
        .stop_after(DeleteNodegroup, 1, stage.cautious().abandon())
        .await;
    let nodes = stage.nodes(OLD);
    assert_eq!(nodes.len(), 3);
    for pod in stage
        .cluster
        .objects(ObjectKind::POD)
        .iter()
        .filter(|it| it.namespace() == Some("web"))
    {
        assert!(
            nodes
                .iter()
                .any(|node| pod.text("/spec/nodeName") == Some(node.name()))
        );
    }
    assert!(
        stage
            .cautious()
            .abandon()
            .await
            .unwrap()
            .deleted()
            .is_some()
    );
    stage.assert_settled_on("t3.medium");
}

#[tokio::test(start_paused = true)]
async fn it_is_refused_once_the_old_group_is_going_even_if_reads_are_stale() {
    let stage = Stage::new();
    stage.stop_replacing_after(DeleteNodegroup, 1).await;
    stage.account.take_calls();
    stage.account.inject(Fault::stale_reads());
    for _ in ["while it is deleting", "once it is gone"] {
        fails(
            stage.rollout().abandon().await,
            ErrorKind::Refused,
            &["deletion of legacy has begun"],
        );
        tokio::time::sleep(minutes(10)).await;
    }
    assert_eq!(stage.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_rollout_after_a_stopped_abandon_never_deletes_both_groups() {
    for operation in [EvictPod, DeleteNodegroup] {
        let stage = Stage::new();
        stage.stop_replacing_after(EvictPod, 6).await;
        stage
            .stop_after(operation, 1, stage.cautious().abandon())
            .await;
        stage.account.inject(Fault::stale_reads());
        stage.rollout().apply(&bigger()).await.unwrap();
        stage.assert_settled_on("m7i.large");
        assert_eq!(stage.cluster.lowest_ready_nodes(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn it_deletes_a_failed_successor_unless_that_is_kept() {
    let stage = Stage::new();
    stage.cluster.fail_next_node_group(no_capacity());
    stage.rollout().apply(&bigger()).await.unwrap_err();
    let new = stage.id(stage.successor().name());
    stage.account.tag(&new, Tags::KEEP, "").unwrap();
    fails(
        stage.cautious().abandon().await,
        ErrorKind::Refused,
        &[Tags::KEEP],
    );
    stage.account.untag(&new, Tags::KEEP).unwrap();
    stage.cautious().abandon().await.unwrap();
    stage.assert_settled_on("t3.medium");
}
