//! Kubernetes first, and never required.

use eks_teardown::client::{Instance, InstanceState, ObjectKind, Operation, Service};
use eks_teardown::{Outcome, Verdict, Volumes};
use eks_teardown_mock::{
    Api, BalancerSetup, Controller, ControllerState, Delay, Fault, GitOps, Kind, VolumeSetup,
    Workload,
};
use serde_json::json;

use crate::balancers::every_sort;
use crate::stage::*;

pub(crate) const BROKEN: [Api; 4] = [
    Api::TimesOut,
    Api::RefusesConnections,
    Api::Unauthorized,
    Api::Forbidden,
];

fn first_aws_write(stage: &Stage) -> std::time::Duration {
    let mut writes = stage.account.writes().into_iter();
    writes
        .find(|it| it.operation().service() != Service::Kubernetes)
        .unwrap()
        .at()
}

#[tokio::test(start_paused = true)]
async fn controllers_remove_their_balancers_before_anything_that_they_need_goes() {
    let stage = Stage::with_nodes();
    let host = stage.ours.add_fargate_profile("controllers");
    stage.ours.host_controllers_on(&host);
    let balancers = every_sort().map(|it| stage.ours.add_balancer(it));
    let pool = stage.ours.add_karpenter("default", 2);

    let plan = stage.plan(&destroy()).await;
    assert_eq!(plan.objects().len(), balancers.len() + 1);
    assert_says(
        &plan,
        &[
            "Ingress web/alb",
            "Gateway web/gate-nlb",
            "Service web/classic",
            "NodePool default",
        ],
    );
    stage.assert_clean(&stage.carry_out(plan).await);

    let pool_deleted = stage.writes_to(pool.id())[0].at();
    for balancer in &balancers {
        assert_eq!(stage.writes_to(balancer.object().unwrap()).len(), 1);
        assert_eq!(stage.writes_to(balancer.id()), []);
        assert!(stage.gone_at(balancer.id()) <= pool_deleted);
    }
    assert!(pool_deleted < first_aws_write(&stage));
    assert_eq!(stage.account.count(Operation::TerminateInstances), 0);
}

#[tokio::test(start_paused = true)]
async fn a_whole_teardown_deletes_no_other_object_and_patches_and_evicts_nothing() {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage.ours.add_volume(VolumeSetup::new("db/data"));
    stage.ours.add_workload(Workload::deployment("web/app", 2));
    let add = |kind, namespace, json| stage.ours.add_object(kind, namespace, "db", json).unwrap();
    add(
        ObjectKind::new("v1", "Namespace", "namespaces"),
        None,
        json!({}),
    );
    add(
        ObjectKind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
        Some("db"),
        json!({}),
    );
    add(
        ObjectKind::SERVICE,
        Some("db"),
        json!({"spec": {"type": "ClusterIP"}}),
    );
    add(
        ObjectKind::SERVICE,
        Some("ops"),
        json!({"spec": {"type": "NodePort"}}),
    );

    stage.assert_clean(&stage.run(&destroy().volumes(Volumes::DeleteAll)).await);
    let mut writes = stage.account.writes();
    writes.retain(|it| it.operation().service() == Service::Kubernetes);
    assert_eq!(writes, stage.writes_to(balancer.object().unwrap()));
    assert_eq!(writes.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_api_that_cannot_be_used_costs_ten_seconds_and_one_line() {
    for api in BROKEN {
        let stage = Stage::with_nodes().brisk();
        stage
            .ours
            .add_balancer(BalancerSetup::classic("web/legacy"));
        stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        stage.ours.add_karpenter("default", 1);
        stage.ours.set_api(api);

        let report = stage.run(&destroy()).await;
        stage.assert_clean(&report);
        assert!(first_aws_write(&stage) < secs(15), "{api:?}");
        assert_eq!(report.warnings().len(), 1, "{report}");
        assert_says(&report.warnings()[0], &["Kubernetes API"]);
        let events = stage.events();
        assert_eq!(
            events
                .iter()
                .filter(|it| it.contains("through AWS"))
                .count(),
            1
        );
        assert_eq!(stage.account.count(Operation::UpdateClusterConfig), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_that_goes_away_half_way_does_not_stop_the_run() {
    let moments = [
        (Operation::ListObjects, 2),
        (Operation::DeleteObject, 1),
        (Operation::DeleteObject, 3),
    ];
    for (api, (operation, nth)) in BROKEN
        .into_iter()
        .flat_map(|api| moments.map(|it| (api, it)))
    {
        let stage = Stage::with_nodes();
        stage
            .ours
            .add_balancer(BalancerSetup::classic("web/legacy"));
        stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        stage.ours.add_karpenter("default", 1);
        let ours = stage.ours.clone();
        stage
            .account
            .before_call(operation, nth, move |_| ours.set_api(api));

        let report = stage.run(&destroy()).await;
        stage.assert_clean(&report);
        assert!(
            !report.warnings().is_empty(),
            "{api:?} at {operation} {nth}"
        );
        assert!(
            first_aws_write(&stage) < mins(3),
            "{api:?} at {operation} {nth}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_refused_late_is_not_taken_for_the_aws_credentials() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage.ours.add_karpenter("default", 1);
    stage.account.inject(
        Fault::expired_credentials()
            .on_service(Service::Kubernetes)
            .after(secs(4)),
    );
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_dead_controller_is_not_waited_for_and_a_stuck_one_only_for_a_minute() {
    let states = [
        (ControllerState::Dead, secs(0)..secs(15)),
        (ControllerState::Uninstalled, secs(0)..secs(15)),
        (ControllerState::Stuck, secs(60)..secs(75)),
    ];
    for (state, expected) in states {
        let stage = Stage::with_nodes();
        stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        stage
            .ours
            .set_controller(Controller::LoadBalancerController, state);
        stage.assert_clean(&stage.run(&destroy()).await);
        assert!(
            expected.contains(&stage.first(Operation::DeleteLoadBalancer)),
            "{state:?}"
        );
        assert_eq!(stage.account.count(Operation::PatchObject), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_controller_gets_another_minute_for_each_balancer_that_goes() {
    let stage = Stage::with_nodes().brisk();
    for index in 1..=3 {
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::application(format!("web/app{index}")));
        stage.account.pin_for(
            Delay::ControllerReaction,
            balancer.object().unwrap(),
            secs(45 * index),
        );
    }
    stage.assert_clean(&stage.run(&destroy()).await);
    assert_eq!(stage.account.count(Operation::DeleteLoadBalancer), 0);
}

#[tokio::test(start_paused = true)]
async fn an_object_is_spared_if_its_controller_would_delete_what_must_stay() {
    let vetoes = [
        (KEEP, ""),
        (OWNED.0, "shared"),
        ("kubernetes.io/cluster/ci-b", "owned"),
    ];
    for (part, (key, value)) in (0..3).flat_map(|part| vetoes.map(|veto| (part, veto))) {
        let stage = Stage::with_nodes();
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        let kept = [
            balancer.id(),
            balancer.target_group().unwrap(),
            &balancer.security_groups()[0],
        ][part];
        stage.account.tag(kept, key, value).unwrap();

        let plan = stage.plan(&destroy()).await;
        assert_eq!(plan.objects()[0].verdict(), Verdict::Keep);
        assert_says(plan.objects()[0].reason(), &[kept]);
        if key == KEEP {
            let report = stage.carry_out(plan).await;
            assert_eq!(stage.account.count(Operation::DeleteObject), 0);
            assert!(
                stage.account.exists(kept) && !stage.ours.exists(),
                "{report}"
            );
        }
    }
}

/// Neither group's tags name the object whose end takes it along.
#[tokio::test(start_paused = true)]
async fn a_kept_group_that_names_no_object_is_not_lost_to_its_controller() {
    let mut lost = Vec::new();
    for setup in [
        BalancerSetup::classic("web/front"),
        BalancerSetup::application("web/front"),
    ] {
        let stage = Stage::with_nodes();
        let balancer = stage.ours.add_balancer(setup);
        stage.account.pin(Delay::InterfaceRelease, secs(30));
        let kept = balancer.security_groups().last().unwrap();
        stage.account.tag(kept, KEEP, "").unwrap();
        let report = stage.run(&destroy()).await;
        lost.extend((!stage.account.exists(kept)).then(|| report.to_string()));
    }
    assert_eq!(lost, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_object_whose_balancer_bears_another_name_is_spared() {
    let stage = Stage::with_nodes();
    let setup = BalancerSetup::application("web/front").tag("elbv2.k8s.aws/cluster", "ci-b");
    let balancer = stage.ours.add_balancer(setup);
    let _ = stage.run(&destroy()).await;
    assert_eq!(stage.account.count(Operation::DeleteObject), 0);
    stage.assert_exist([balancer.id(), balancer.target_group().unwrap()]);
}

#[tokio::test(start_paused = true)]
async fn objects_are_spared_while_their_balancers_are_skipped_or_unread() {
    for skipped in [true, false] {
        let mut stage = Stage::with_nodes();
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        match skipped {
            true => stage.set(|it| it.skip(eks_teardown::Kind::LoadBalancer)),
            false => stage
                .account
                .inject(Fault::deny().on(Operation::DescribeTags)),
        }
        assert_ne!(stage.run(&destroy()).await.outcome(), Outcome::Clean);
        stage.assert_exist([balancer.id()]);
        assert_eq!(stage.account.count(Operation::DeleteObject), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_comes_back_is_not_fought_over() {
    for tool in [GitOps::ArgoCd, GitOps::Flux] {
        let stage = Stage::with_nodes();
        stage.account.pin(Delay::InterfaceRelease, secs(30));
        let setups = [
            BalancerSetup::classic("web/legacy"),
            BalancerSetup::application("web/front"),
        ];
        let balancers = setups.map(|it| stage.ours.add_balancer(it.managed_by(tool)));
        stage.assert_clean(&stage.run(&destroy()).await);
        for balancer in balancers {
            assert_eq!(stage.writes_to(balancer.object().unwrap()).len(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn karpenter_gets_two_minutes_if_it_is_stuck_and_none_if_it_is_dead() {
    for (state, expected) in [
        (ControllerState::Stuck, secs(120)..secs(135)),
        (ControllerState::Dead, secs(0)..secs(15)),
    ] {
        let stage = Stage::with_nodes();
        let pool = stage.ours.add_karpenter("default", 2);
        stage.ours.set_controller(Controller::Karpenter, state);
        stage.assert_clean(&stage.run(&destroy()).await);
        assert_eq!(stage.writes_to(pool.id()).len(), 1);
        assert!(expected.contains(&first_aws_write(&stage)), "{state:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_kept_while_the_balancers_are_awaited_keeps_its_node_pool() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage
        .ours
        .set_controller(Controller::LoadBalancerController, ControllerState::Stuck);
    let pool = stage.ours.add_karpenter("default", 1);
    stage.tag_after(secs(20), &pool.instances()[0], (KEEP, ""));
    let _ = stage.run(&destroy()).await;
    let instance: Option<Instance> = stage.account.get(&pool.instances()[0]);
    assert!(instance.is_some_and(|it| *it.state() == InstanceState::Running));
}

#[tokio::test(start_paused = true)]
async fn a_missing_crd_is_no_error() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage.ours.add_karpenter("default", 1);
    for kind in [
        ObjectKind::NODE_POOL,
        ObjectKind::GATEWAY,
        ObjectKind::TARGET_GROUP_BINDING,
    ] {
        stage.ours.remove_crd(kind);
    }
    let report = stage.run(&destroy()).await;
    stage.assert_clean(&report);
    assert_eq!(report.warnings(), [""; 0]);
    assert_eq!(stage.ours.ids(Kind::Object), [""; 0]);
}

/// Auto Mode's target groups and security groups go with the cluster, as its balancers do.
#[tokio::test(start_paused = true)]
async fn what_auto_mode_made_for_a_balancer_is_not_lost_with_the_cluster_if_it_is_kept() {
    for part in 0..2 {
        let stage = Stage::bare();
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::network("web/auto").by(Controller::AutoMode));
        stage.account.pin(Delay::InterfaceRelease, secs(30));
        let kept = [
            balancer.target_group().unwrap(),
            &balancer.security_groups()[0],
        ][part];
        stage.account.tag(kept, KEEP, "").unwrap();
        let report = stage.run(&destroy()).await;
        assert!(stage.account.exists(kept), "{kept}: {report}");
    }
}
