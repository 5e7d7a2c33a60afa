//! The EKS waiters against whole simulated clusters.

use std::time::Duration;

use eks_teardown_core::HealthIssue;
use eks_teardown_mock::{Account, Kind};
use eks_teardown_waiters::{EksWaiter, ErrorKind, LogGroupWaiter};

use crate::{account, secs};

#[tokio::test(start_paused = true)]
async fn the_mean_simulated_lag_is_at_most_three_seconds() {
    const SEEDS: u32 = 50;
    let mut lags = [Duration::ZERO; 3];
    for seed in 0..SEEDS {
        let account = Account::new(seed.into());
        let cluster = account.cluster("demo").node_group("a").fargate_profile("b");
        let cluster = cluster.create().unwrap();
        let (eks, name) = (account.eks(), cluster.name());
        let waiter = EksWaiter::new(&eks);
        let lag =
            |kind, name| account.elapsed() - account.gone_at(&cluster.id_of(kind, name)).unwrap();

        eks.delete_node_group("demo", "a").await.unwrap();
        waiter.node_group_deleted(name, "a").await.unwrap();
        lags[0] += lag(Kind::NodeGroup, "a");
        eks.delete_fargate_profile("demo", "b").await.unwrap();
        waiter.fargate_profile_deleted(name, "b").await.unwrap();
        lags[1] += lag(Kind::FargateProfile, "b");
        eks.delete_cluster("demo").await.unwrap();
        waiter.cluster_deleted(name).await.unwrap();
        lags[2] += account.elapsed() - account.gone_at("demo").unwrap();
    }
    let means = lags.map(|sum| sum / SEEDS);
    println!("node group, Fargate profile, cluster: {means:?}");
    assert!(means.iter().all(|mean| *mean <= secs(3)), "{means:?}");
}

#[tokio::test(start_paused = true)]
async fn the_name_can_be_used_again_once_the_log_group_has_settled() {
    let account = account();
    let create = || account.cluster("demo").log_retention(90).create();
    let cluster = create().unwrap();
    account.eks().delete_cluster("demo").await.unwrap();
    EksWaiter::new(account.eks())
        .cluster_deleted(cluster.name())
        .await
        .unwrap();
    assert_eq!(create().unwrap_err().kind(), ErrorKind::AlreadyExists);

    let logs = LogGroupWaiter::new(account.logs());
    let settled = logs
        .delete_until_settled(cluster.log_group())
        .await
        .unwrap();
    assert_eq!((settled.returns(), settled.deletes()), (3, 4));
    create().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_failed_deletion_gives_its_issues_and_children_go_with_their_cluster() {
    let account = account();
    let cluster = account.cluster("demo").node_group("a").create().unwrap();
    let issue = HealthIssue::new("PodEvictionFailure");
    account.fail_deletion(&cluster.id_of(Kind::NodeGroup, "a"), issue.clone());
    account.eks().delete_node_group("demo", "a").await.unwrap();
    let waiter = EksWaiter::new(account.eks());
    let error = waiter
        .node_group_deleted(cluster.name(), "a")
        .await
        .unwrap_err();
    assert_eq!(error.health_issues(), [issue]);

    cluster.vanish();
    let waited = waiter
        .node_group_deleted(cluster.name(), "a")
        .await
        .unwrap();
    assert_eq!(waited.polls(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_update_is_followed_by_its_id_while_the_cluster_reads_active() {
    let account = account();
    let cluster = account.cluster("demo").create().unwrap();
    let id = cluster.start_unseen_update(secs(60)).unwrap();
    let waiter = EksWaiter::new(account.eks());
    assert_eq!(
        waiter.cluster_active(cluster.name()).await.unwrap().polls(),
        1
    );
    let waited = waiter
        .update_finished(cluster.name(), None, &id)
        .await
        .unwrap();
    assert!(waited.value().id() == id && account.elapsed() >= secs(60));
}
