//! Draining: budgets, consents, and what is undone when it fails.

use std::time::Duration;

use eks_teardown::ErrorKind;
use eks_teardown::client::{ObjectKind, Operation::*};
use eks_teardown::naming::ConfigUpdate;
use eks_teardown_mock::{Api, Delay, Fault, Workload};
use serde_json::json;

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn a_spent_budget_stalls_the_drain_and_is_named_with_its_pod() {
    let stage = Stage::new();
    stage
        .cluster
        .add_workload(Workload::deployment("kube-system/coredns", 2).min_available(2));
    let words = [
        "stalled for 15m",
        "Pod kube-system/coredns-",
        "PodDisruptionBudget kube-system/coredns",
        "legacy stays",
    ];
    let error = fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Failed,
        &words,
    );
    assert!(!error.to_string().contains("PodDisruptionBudget web/front"));
    stage.assert_old_group_serves();
    assert!(stage.account.elapsed() < minutes(25));

    stage
        .cluster
        .delete_object("ci-a/PodDisruptionBudget/kube-system/coredns");
    stage.rollout().apply(&bigger()).await.unwrap();
    stage.assert_settled_on("m7i.large");
    assert_eq!(stage.account.count(CreateNodegroup), 1);
}

#[tokio::test(start_paused = true)]
async fn a_pod_under_two_budgets_names_both() {
    let stage = Stage::new();
    stage.cluster.add_workload(
        Workload::deployment("db/main", 2)
            .max_unavailable(1)
            .min_available(1),
    );
    let words = ["PodDisruptionBudget db/main and PodDisruptionBudget db/main-2"];
    fails(
        stage
            .rollout()
            .stall_timeout(minutes(2))
            .apply(&bigger())
            .await,
        ErrorKind::Failed,
        &words,
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_drain_that_moves_is_no_stall() {
    let stage = Stage::new();
    stage.account.pin(Delay::PodStop, minutes(10));
    stage.rollout().apply(&bigger()).await.unwrap();
    assert!(stage.account.elapsed() > minutes(30));
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_runs_out_of_time_is_undone() {
    let stage = Stage::new();
    stage.account.pin(Delay::PodStop, minutes(10));
    fails(
        stage.rollout().timeout(minutes(12)).apply(&bigger()).await,
        ErrorKind::TimedOut,
        &["yet to leave"],
    );
    stage.assert_old_group_serves();
}

#[tokio::test(start_paused = true)]
async fn cordons_of_others_outlast_a_drain_that_is_stopped_and_undone() {
    // More than fit in one tag.
    let stage = Stage::with(1, [tagged(OLD).nodes(32)]);
    for node in &stage.nodes(OLD)[..30] {
        stage
            .cluster
            .kubernetes()
            .set_unschedulable(node, true)
            .await
            .unwrap();
    }
    let theirs = stage.cordoned();
    stage.stop_replacing_after(EvictPod, 1).await;
    assert_eq!(stage.cordoned().len(), 32);
    let old = stage
        .groups()
        .into_iter()
        .find(|it| it.name() == OLD)
        .unwrap();
    assert!(old.tags().iter().all(|(_, value)| value.len() <= 256));

    stage.account.inject(Fault::deny().on(EvictPod));
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Denied,
        &["access entry", "legacy stays"],
    );
    assert_eq!(stage.cordoned(), theirs);
}

#[tokio::test(start_paused = true)]
async fn old_nodes_that_join_during_the_drain_are_drained_too() {
    let stage = Stage::new();
    stage.account.pin(Delay::PodStop, minutes(2));
    let autoscaler = async {
        while stage.cordoned().is_empty() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let grow = ConfigUpdate::new().with_scaling_config(sizes(0, 5, 6));
        stage
            .account
            .eks()
            .update_node_group_config("ci-a", OLD, &grow, "theirs")
            .await
            .unwrap();
    };
    tokio::join!(stage.stop_replacing_after(DeleteNodegroup, 1), autoscaler);
    assert_eq!(stage.cordoned().len(), 5);
    let pods = stage.cluster.objects(ObjectKind::POD);
    for pod in pods.iter().filter(|it| it.namespace() == Some("web")) {
        assert!(
            !stage
                .cordoned()
                .iter()
                .any(|node| pod.text("/spec/nodeName") == Some(node))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn pods_with_no_controller_or_local_data_each_need_their_consent() {
    let stage = Stage::new();
    stage.cluster.add_workload(Workload::bare_pod("ops/debug"));
    stage
        .cluster
        .add_workload(Workload::deployment("web/cache", 1).empty_dir());
    assert_eq!(
        stage
            .rollout()
            .preview(&bigger())
            .await
            .unwrap()
            .refusals()
            .len(),
        2
    );

    let unmanaged = stage.rollout().allow_unmanaged_pods(true);
    fails(
        unmanaged.apply(&bigger()).await,
        ErrorKind::Refused,
        &["web/cache", "allow_local_data"],
    );
    let local = stage.rollout().allow_local_data(true);
    fails(
        local.apply(&bigger()).await,
        ErrorKind::Refused,
        &["ops/debug", "allow_unmanaged_pods"],
    );
    assert_eq!(stage.writes(), []);

    local
        .allow_unmanaged_pods(true)
        .apply(&bigger())
        .await
        .unwrap();
    stage.assert_settled_on("m7i.large");
}

#[tokio::test(start_paused = true)]
async fn host_paths_and_local_volumes_are_local_data_but_sockets_and_ebs_are_not() {
    let stage = Stage::new();
    let claim = |name: &str| json!({"persistentVolumeClaim": {"claimName": name}});
    for (name, source) in [("nvme", "local"), ("scratch-tmp", "local"), ("ebs", "csi")] {
        let volume = json!({"spec": {source: {}, "claimRef": {"namespace": "db", "name": name}}});
        stage
            .cluster
            .add_object(ObjectKind::PERSISTENT_VOLUME, None, name, volume)
            .unwrap();
    }
    for (name, volume) in [
        ("host", json!({"hostPath": {"path": "/data"}})),
        ("nvme", claim("nvme")),
        ("scratch", json!({"name": "tmp", "ephemeral": {}})),
        (
            "socket",
            json!({"hostPath": {"path": "/run/a.sock", "type": "Socket"}}),
        ),
        ("ebs", claim("ebs")),
    ] {
        stage.add_pod(name, |pod| pod["spec"]["volumes"] = json!([volume]));
    }
    let preview = stage.rollout().preview(&bigger()).await.unwrap();
    assert!(
        preview.refusals()[0]
            .message()
            .ends_with("by Pod db/host, Pod db/nvme, Pod db/scratch"),
        "{preview}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_needs_consent_and_appears_mid_drain_is_not_evicted() {
    let stage = Stage::new();
    let (cluster, node) = (stage.cluster.clone(), stage.nodes(OLD)[0].name().to_owned());
    stage.account.before_call(EvictPod, 4, move |_| {
        cluster
            .add_object(
                ObjectKind::POD,
                Some("ops"),
                "debug",
                json!({"spec": {"nodeName": node}}),
            )
            .unwrap();
    });
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Refused,
        &["ops/debug"],
    );
    assert!(stage.account.exists("ci-a/Pod/ops/debug"));
    stage.assert_old_group_serves();
}

#[tokio::test(start_paused = true)]
async fn finished_pods_and_those_stuck_on_a_dead_node_hold_nothing_up() {
    let stage = Stage::new();
    for phase in ["Succeeded", "Failed"] {
        stage.add_pod(&phase.to_lowercase(), |pod| {
            (pod["metadata"], pod["status"]["phase"]) = (json!({}), phase.into())
        });
    }
    stage.add_pod("stuck", |pod| {
        pod["metadata"]["deletionTimestamp"] = "2026-05-01T00:00:00Z".into()
    });
    let node = stage.nodes(OLD).remove(0);
    stage
        .cluster
        .set_node_ready(node.name().split('.').next().unwrap(), false);
    stage.rollout().apply(&bigger()).await.unwrap();
    stage.assert_settled_on("m7i.large");
}

#[tokio::test(start_paused = true)]
async fn nothing_is_cordoned_until_the_new_nodes_are_ready() {
    let stage = Stage::new();
    stage.cluster.keep_new_nodes_unready(true);
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::TimedOut,
        &["0 of 3 nodes", "legacy stays"],
    );
    assert_eq!(stage.writes(), [CreateNodegroup]);
}

#[tokio::test(start_paused = true)]
async fn evictions_stop_when_the_new_nodes_fail() {
    let stage = Stage::new();
    let cluster = stage.cluster.clone();
    stage.account.before_call(EvictPod, 1, move |_| {
        let nodes = cluster.objects(ObjectKind::NODE);
        for node in nodes
            .iter()
            .filter(|it| it.label("eks.amazonaws.com/nodegroup") != Some(OLD))
        {
            cluster.set_node_ready(node.name().split('.').next().unwrap(), false);
        }
    });
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Failed,
        &["0 of 3 nodes"],
    );
    assert!(stage.account.count(EvictPod) <= 2);
    stage.assert_old_group_serves();
}

#[tokio::test(start_paused = true)]
async fn replacing_without_the_kubernetes_api_needs_its_own_consent() {
    for api in [
        Api::TimesOut,
        Api::RefusesConnections,
        Api::Unauthorized,
        Api::Forbidden,
    ] {
        let stage = Stage::new();
        stage.cluster.set_api(api);
        fails(
            stage.rollout().apply(&bigger()).await,
            ErrorKind::Refused,
            &["allow_without_kubernetes"],
        );
        assert!(stage.account.elapsed() < Duration::from_secs(11));
        assert_eq!(stage.writes(), []);

        stage
            .rollout()
            .allow_without_kubernetes(true)
            .apply(&bigger())
            .await
            .unwrap();
        assert_eq!(
            stage.writes(),
            [CreateNodegroup, DeleteNodegroup, UntagResource]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_that_dies_mid_drain_keeps_the_old_group_and_says_what_is_left() {
    let stage = Stage::new();
    let cluster = stage.cluster.clone();
    stage
        .account
        .before_call(EvictPod, 1, move |_| cluster.set_api(Api::Unauthorized));
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Credentials,
        &["may still be cordoned"],
    );
    let blind = stage.rollout().allow_without_kubernetes(true);
    fails(
        blind.abandon().await,
        ErrorKind::Refused,
        &["legacy are cordoned"],
    );
    assert_eq!(stage.account.count(DeleteNodegroup), 0);
}

#[tokio::test(start_paused = true)]
async fn nodes_without_the_groups_label_do_not_pass_for_drained() {
    let stage = Stage::new();
    for node in stage.nodes(OLD) {
        stage
            .cluster
            .add_object(
                ObjectKind::NODE,
                None,
                node.name(),
                json!({"status": node.json()["status"]}),
            )
            .unwrap();
    }
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::Refused,
        &["no node labelled"],
    );
    assert_eq!(stage.writes(), []);
}
