//! `prepare`: only what controllers made, so that Terraform can do the rest.

use eks_teardown::client::{
    Direction, Instance, LaunchTemplate, Object, ObjectKind, Operation, Service,
};
use eks_teardown::{Options, Outcome, Reusable, Scope};
use eks_teardown_mock::{
    Account, Api, BalancerSetup, Controller, ControllerState, Delay, GitOps, Kind, Leak,
    StagedBalancer,
};

use crate::balancers::every_sort;
use crate::kubernetes::BROKEN;
use crate::stage::*;

fn with_nodes() -> Options {
    Options::new(Scope::PrepareNodes)
}

/// An NLB whose Service is being deleted, with no controller left to finish that.
fn stranded() -> (Stage, StagedBalancer) {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::network("ingress/edge"));
    stage.ours.set_controller(
        Controller::LoadBalancerController,
        ControllerState::Uninstalled,
    );
    stage.ours.delete_object(balancer.object().unwrap());
    (stage, balancer)
}

#[tokio::test(start_paused = true)]
async fn prepare_takes_what_controllers_made_and_changes_nothing_else() {
    for kubernetes in [true, false] {
        let mut stage = Stage::new(|it| {
            it.logging()
                .oidc_provider()
                .node_security_group()
                .node_group("main")
                .fargate_profile("batch")
        });
        stage.set(|it| it.kubernetes(kubernetes));
        stage.ours.add_karpenter("default", 1);
        stage.ours.add_leaked_interface(Leak::Cni);
        stage.ours.add_security_group("made-by-terraform", [OWNED]);
        let (before, ids) = (stage.ours.snapshot(), stage.left());
        for setup in every_sort() {
            stage
                .ours
                .add_balancer(if kubernetes { setup } else { setup.orphaned() });
        }

        let report = stage.run(&prepare()).await;
        let ids: Vec<_> = ids.iter().map(String::as_str).collect();
        stage.assert_ended(&report, Outcome::Clean, &ids);
        stage.assert_unchanged(&before);
        assert_eq!(report.reusable(), Reusable::No);
        for kind in [
            ObjectKind::INGRESS,
            ObjectKind::SERVICE,
            ObjectKind::GATEWAY,
            ObjectKind::TARGET_GROUP_BINDING,
        ] {
            assert_eq!(stage.ours.objects(kind), []);
        }
        assert!(stage.verify(&prepare()).await.outcome().is_clean());
    }
}

#[tokio::test(start_paused = true)]
async fn prepare_with_nodes_adds_node_groups_karpenter_and_leaks() {
    let stage = Stage::new(|it| {
        it.logging()
            .oidc_provider()
            .node_security_group()
            .fargate_profile("batch")
    });
    stage.ours.add_capability("argocd");
    stage.ours.add_self_managed_group("legacy", 1);
    stage.ours.put(
        LaunchTemplate::new("lt-terraform")
            .with_name("nodes")
            .with_tags([OWNED]),
    );
    let bastion = Instance::new("i-terraform")
        .with_state("running")
        .with_tags([OWNED]);
    stage
        .ours
        .put(bastion.with_vpc(Some(stage.ours.vpc().id())));
    let mut ids = stage.left();
    stage.ours.add_node_group(
        eks_teardown_mock::NodeGroupSetup::new("main")
            .remote_access()
            .leaking(),
    );
    let pool = stage.ours.add_karpenter("default", 2);
    stage.ours.add_leaked_interface(Leak::Branch);
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    ids.push(pool.instance_profile().unwrap().to_owned());

    let report = stage.run(&with_nodes()).await;
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    stage.assert_ended(&report, Outcome::Clean, &ids);
    assert_eq!(
        stage.writes_to(pool.id())[0].operation(),
        Operation::DeleteObject
    );
}

#[tokio::test(start_paused = true)]
async fn prepare_terraform_and_sweep_leave_an_empty_vpc_and_a_reusable_name() {
    let account = Account::new(5);
    let vpc = account.add_vpc();
    let stage = Stage::in_account(account, |it| it.in_vpc(&vpc).lived_in());
    let prepared = stage.run(&with_nodes()).await;
    assert_eq!(prepared.outcome(), Outcome::Clean, "{prepared}");
    stage.ours.terraform_destroy().await.unwrap();

    let report = stage.resume(prepared.inventory(), &sweep()).await;
    stage.assert_clean_but_for_volumes(&report);
    assert_eq!(report.reusable(), Reusable::Yes);
    stage.account.destroy_vpc(&vpc).unwrap();
    stage.account.lived_in("ci-a").unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_owned_group_that_more_than_a_balancer_uses_is_terraforms() {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::classic("web/front").orphaned());
    let nodes = stage.ours.node_security_group();
    stage
        .account
        .edit(balancer.id(), |it: eks_teardown::client::LoadBalancer| {
            let groups = [it.security_groups(), std::slice::from_ref(&nodes)].concat();
            it.with_security_groups(groups)
        })
        .unwrap();
    let access = stage.account.add_rule(
        &stage.ours.security_group(),
        Direction::Ingress,
        stage.ours.vpc().default_group(),
    );

    assert_eq!(stage.run(&prepare()).await.outcome(), Outcome::Clean);
    stage.assert_exist([&nodes, &access]);
    stage.assert_gone([&balancer.security_groups()[0], balancer.rule().unwrap()]);
}

#[tokio::test(start_paused = true)]
async fn prepare_never_switches_the_clusters_own_protection_off() {
    let stage = Stage::new(|it| it.protected().node_group("main"));
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::application("web/front").protected());
    let report = stage.run(&prepare().disable_protection(true)).await;
    assert_eq!(report.outcome(), Outcome::Clean, "{report}");
    stage.assert_gone([balancer.id(), balancer.object().unwrap()]);
    assert!(stage.account.resource("ci-a").unwrap().protected());
}

#[tokio::test(start_paused = true)]
async fn a_stranded_finalizer_is_cleared_only_after_its_aws_resources_have_gone() {
    let (stage, balancer) = stranded();
    let report = stage.run(&prepare()).await;
    assert_eq!(report.outcome(), Outcome::Clean, "{report}");
    stage.assert_gone([balancer.object().unwrap()]);
    for id in [
        balancer.id(),
        balancer.target_group().unwrap(),
        &balancer.security_groups()[0],
    ] {
        assert!(stage.gone_at(id) < stage.first(Operation::PatchObject));
    }
    for binding in stage.ours.objects(ObjectKind::TARGET_GROUP_BINDING) {
        assert_eq!(binding.finalizers().count(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_whole_teardown_leaves_stranded_finalizers_to_go_with_the_cluster() {
    let (stage, _) = stranded();
    stage.ours.refuse_patches(true);
    stage.assert_clean(&stage.run(&destroy()).await);
    assert_eq!(stage.account.count(Operation::PatchObject), 0);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_finalizer_is_left_on() {
    let (stage, balancer) = stranded();
    let id = balancer.object().unwrap();
    stage
        .account
        .edit(id, |it: Object| {
            let mut json = it.json().clone();
            json["metadata"]["finalizers"] =
                ["example.com/dns", "service.k8s.aws/resources"].into();
            Object::new(it.kind(), json)
        })
        .unwrap();
    let _ = stage.run(&prepare()).await;
    let object: Object = stage.account.get(id).unwrap();
    assert_eq!(Vec::from_iter(object.finalizers()), ["example.com/dns"]);
}

#[tokio::test(start_paused = true)]
async fn a_finalizer_stays_while_anything_of_its_object_is_left_or_unread() {
    let obstacles: [fn(&Stage, &StagedBalancer); 4] = [
        |it, made| {
            it.account
                .change(made.id(), |it| it.with_endpoint_service(true))
                .unwrap()
        },
        |it, _| {
            it.account
                .inject(eks_teardown_mock::Fault::deny().on(Operation::DeleteTargetGroup))
        },
        |it, _| {
            it.account
                .inject(eks_teardown_mock::Fault::deny().on(Operation::DescribeTags))
        },
        |it, made| {
            drop(it.account.add_rule(
                &it.neighbour.security_group(),
                Direction::Ingress,
                &made.security_groups()[0],
            ))
        },
    ];
    for obstacle in obstacles {
        let (stage, balancer) = stranded();
        obstacle(&stage, &balancer);
        assert!(!stage.run(&prepare()).await.outcome().is_clean());
        stage.assert_exist(balancer.object());
    }
}

#[tokio::test(start_paused = true)]
async fn a_services_finalizer_stays_while_its_classic_balancers_group_does() {
    let stage = Stage::with_nodes();
    let balancer = stage.ours.add_balancer(BalancerSetup::classic("web/front"));
    stage.account.add_rule(
        &stage.neighbour.security_group(),
        Direction::Ingress,
        &balancer.security_groups()[0],
    );
    assert_eq!(stage.run(&prepare()).await.outcome(), Outcome::Remains);
    stage.assert_exist(balancer.object());
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_refuses_the_patch_is_named() {
    let (stage, balancer) = stranded();
    stage.ours.refuse_patches(true);
    let report = stage.run(&prepare()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_says(
        report.problems().concat(),
        &["Service ingress/edge", "webhook"],
    );
    stage.assert_gone([balancer.id()]);
}

#[tokio::test(start_paused = true)]
async fn an_object_that_comes_back_fails_prepare_and_its_manager_is_named() {
    let tools = [
        (GitOps::ArgoCd, "Argo CD application apps"),
        (GitOps::Flux, "Flux Kustomization flux-system/apps"),
    ];
    for (tool, manager) in tools {
        for setup in [
            BalancerSetup::classic("web/front"),
            BalancerSetup::application("web/front"),
        ] {
            let stage = Stage::with_nodes().brisk();
            stage.account.pin(Delay::GitOpsSync, secs(6));
            let balancer = stage.ours.add_balancer(setup.managed_by(tool));

            let report = stage.run(&prepare()).await;
            assert_eq!(report.outcome(), Outcome::Remains, "{report}");
            assert_says(report.problems().concat(), &["web/front", manager]);
            let writes = stage.writes_to(balancer.object().unwrap());
            assert_eq!(
                writes
                    .iter()
                    .filter(|it| it.operation() == Operation::DeleteObject)
                    .count(),
                1
            );

            stage.ours.suspend_git_ops();
            let report = stage.resume(report.inventory(), &prepare()).await;
            assert_eq!(report.outcome(), Outcome::Clean, "{report}");
            assert!(stage.left().iter().all(|it| !it.contains("loadbalancer")));
            assert_eq!(stage.ours.ids(Kind::ClassicLoadBalancer), [""; 0]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_manager_that_has_not_synced_yet_is_warned_of() {
    let stage = Stage::with_nodes();
    stage.account.pin(Delay::GitOpsSync, mins(30));
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front").managed_by(GitOps::Flux));
    let report = stage.run(&prepare()).await;
    assert_says(
        report.warnings().concat(),
        &["web/front", "flux-system/apps"],
    );
}

#[tokio::test(start_paused = true)]
async fn prepare_goes_through_aws_when_the_api_cannot_be_used() {
    for api in BROKEN {
        let stage = Stage::with_nodes();
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        stage
            .ours
            .set_controller(Controller::LoadBalancerController, ControllerState::Dead);
        stage.ours.set_api(api);
        let report = stage.run(&prepare()).await;
        assert_eq!(report.outcome(), Outcome::Clean, "{report}");
        assert_says(
            report.warnings().concat(),
            &["Kubernetes API", "finalizers"],
        );
        stage.assert_gone([balancer.id(), balancer.target_group().unwrap()]);
        stage.assert_gone(balancer.security_groups());
        assert!(
            stage
                .account
                .writes()
                .iter()
                .all(|it| it.operation().service() != Service::Eks)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_an_unreachable_controller_makes_again_fails_prepare() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage.ours.set_api(eks_teardown_mock::Api::TimesOut);
    stage.account.pin(Delay::ControllerResync, secs(30));
    stage.account.pin(Delay::InterfaceRelease, mins(2));
    let report = stage.run(&prepare()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_eq!(stage.account.count(Operation::DeleteLoadBalancer), 1);
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_returns_after_the_api_has_gone_is_not_missed() {
    let stage = Stage::with_nodes().brisk();
    stage.account.pin(Delay::GitOpsSync, secs(100));
    let front = BalancerSetup::classic("web/front");
    stage.ours.add_balancer(front.managed_by(GitOps::ArgoCd));
    stage.account.pin(Delay::InterfaceRelease, secs(1));
    let ours = stage.ours.clone();
    stage
        .account
        .before_call(Operation::DescribeClassicLoadBalancers, 4, move |_| {
            ours.set_api(Api::Unauthorized)
        });

    let report = stage.run(&prepare()).await;
    tokio::time::sleep(mins(5)).await;
    assert_eq!(stage.ours.ids(Kind::ClassicLoadBalancer).len(), 1);
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_rerun_gives_a_controller_time_to_replace_what_the_last_run_took() {
    for api in [Api::Up, Api::Forbidden] {
        let stage = Stage::with_nodes().brisk();
        let balancer = stage.ours.add_balancer(BalancerSetup::classic("web/front"));
        if api == Api::Up {
            // So that the Service is spared.
            let group = &balancer.security_groups()[0];
            stage.account.tag(group, KEEP, "").unwrap();
        }
        stage.ours.set_api(api);
        stage.account.pin(Delay::InterfaceRelease, secs(1));
        stage.account.pin(Delay::ControllerResync, secs(100));
        let elb = stage.account.elb();
        elb.delete_load_balancer(balancer.id()).await.unwrap();
        tokio::time::sleep(secs(5)).await;

        let report = stage.run(&prepare()).await;
        assert_eq!(report.outcome(), Outcome::Remains, "{api:?}: {report}");
    }
}
