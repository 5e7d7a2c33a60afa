//! Load balancers, target groups and the security groups around them.

use eks_teardown::client::{Direction, Operation, Target, TargetGroup, TargetState};
use eks_teardown::{Fate, Guard, Outcome, Teardown, Verdict};
use eks_teardown_mock::{Account, BalancerSetup, Controller, Delay, Fault, Kind, Resource};

use crate::stage::*;

/// One balancer of each sort that each controller makes.
pub(crate) fn every_sort() -> [BalancerSetup; 9] {
    [
        BalancerSetup::classic("web/classic"),
        BalancerSetup::network("web/in-tree").by(Controller::CloudProvider),
        BalancerSetup::application("web/alb"),
        BalancerSetup::network("web/nlb").ip_targets(),
        BalancerSetup::application("web/gate-alb").for_gateway(),
        BalancerSetup::network("web/gate-nlb").for_gateway(),
        BalancerSetup::application("web/auto-alb").by(Controller::AutoMode),
        BalancerSetup::network("web/auto-nlb").by(Controller::AutoMode),
        BalancerSetup::application("web/auto-gate")
            .for_gateway()
            .by(Controller::AutoMode),
    ]
}

#[tokio::test(start_paused = true)]
async fn balancers_that_outlived_their_cluster_no_longer_pin_the_vpc() {
    let account = Account::new(1);
    let vpc = account.add_vpc();
    let stage = Stage::in_account(account, |it| it.in_vpc(&vpc).node_group("main"));
    for setup in every_sort() {
        stage.ours.add_balancer(setup);
    }
    stage.ours.terraform_destroy().await.unwrap();
    assert!(stage.account.destroy_vpc(&vpc).is_err());

    stage.assert_clean(&stage.run(&sweep()).await);
    stage.account.destroy_vpc(&vpc).unwrap();
}

#[tokio::test(start_paused = true)]
async fn every_sort_of_balancer_goes_through_aws_alone() {
    let mut stage = Stage::with_nodes();
    stage.set(|it| it.kubernetes(false));
    for setup in every_sort() {
        stage.ours.add_balancer(setup);
    }
    stage.assert_clean(&stage.run(&destroy()).await);
    assert_eq!(stage.account.count(Operation::ListObjects), 0);
}

#[tokio::test(start_paused = true)]
async fn target_groups_go_without_their_balancer_under_each_mark() {
    let stage = Stage::bare();
    let marks = [
        OWNED,
        ("elbv2.k8s.aws/cluster", "ci-a"),
        ("ingress.k8s.aws/cluster", "ci-a"),
        ("eks:eks-cluster-name", "ci-a"),
        ("KubernetesCluster", "ci-a"),
    ];
    for (index, mark) in marks.into_iter().enumerate() {
        let arn = stage.account.arn(
            "elasticloadbalancing",
            &format!("targetgroup/k8s-web/{index}"),
        );
        let group = TargetGroup::new(arn).with_vpc(Some(stage.ours.vpc().id()));
        stage.ours.put(Resource::from(group).with_tags([mark]));
    }
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_target_group_that_a_listener_still_holds_is_tried_again() {
    let stage = Stage::bare();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front").orphaned());
    stage.account.pin(Delay::ListenerRelease, secs(100));
    stage.ours.vanish();
    stage.assert_clean(&stage.run(&sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn a_target_group_that_the_cluster_only_serves_stays() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    let node = stage.ours.ids(Kind::Instance).remove(0);
    let arn = stage
        .account
        .arn("elasticloadbalancing", "targetgroup/k8s-web-front-1/1");
    let group = TargetGroup::new(&arn).with_vpc(Some(stage.ours.vpc().id()));
    let target = Target::new(node).with_state(TargetState::Healthy);
    stage
        .account
        .put(Resource::from(group).with_targets([target]));
    let binding = serde_json::json!({"spec": {"targetGroupARN": arn}, "metadata": {}});
    let kind = eks_teardown::client::ObjectKind::TARGET_GROUP_BINDING;
    stage
        .ours
        .add_object(kind, Some("web"), "bound", binding)
        .unwrap();
    let mut stage = stage;
    // Its target ends with the node.
    stage.may_change.push(arn.clone());

    stage.assert_clean(&stage.run(&destroy()).await);
    stage.assert_exist([&arn]);
    assert_eq!(stage.writes_to(&arn), []);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_balancers_interfaces_are_awaited_by_name_and_never_touched() {
    for setup in [
        BalancerSetup::classic("web/front"),
        BalancerSetup::network("web/front"),
    ] {
        let stage = Stage::bare();
        let balancer = stage.ours.add_balancer(setup.orphaned());
        stage.account.pin(Delay::InterfaceRelease, secs(290));
        stage.ours.vanish();
        stage.account.remove(balancer.id()).unwrap();

        stage.assert_clean(&stage.run(&sweep()).await);
        for interface in balancer.interfaces() {
            assert_eq!(stage.writes_to(interface), []);
        }
        let named = |id: &String| stage.said(&["waiting", id]);
        assert!(
            balancer.interfaces().iter().any(named),
            "{:#?}",
            stage.events()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_interfaces_of_a_balancer_with_no_security_group_are_awaited_too() {
    let mut stage = Stage::bare();
    stage.set(|it| it.kubernetes(false));
    let setup = BalancerSetup::network("web/front").by(Controller::CloudProvider);
    stage.ours.add_balancer(setup.orphaned());
    stage.account.pin(Delay::InterfaceRelease, secs(280));
    stage.account.pin(Delay::ClusterDeletion, secs(60));
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_the_controller_forgot_is_revoked() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front").forgotten_rule());
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn groups_that_refer_to_each_other_both_go() {
    let stage = Stage::bare();
    let [one, two] = ["one", "two"].map(|name| stage.ours.add_security_group(name, [OWNED]));
    for direction in [Direction::Ingress, Direction::Egress] {
        stage.account.add_rule(&one, direction, &two);
        stage.account.add_rule(&two, direction, &one);
        stage
            .account
            .add_rule(&one, direction, &stage.ours.security_group());
    }
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_rule_in_a_foreign_group_is_shown_and_goes_only_with_consent() {
    for direction in [Direction::Ingress, Direction::Egress] {
        let mut stage = Stage::bare();
        let ours = stage.ours.add_security_group("nodes", [OWNED]);
        let database = stage.foreign_group("database", [("team", "data")]);
        let rule = stage.account.add_rule(&database, direction, &ours);
        stage
            .account
            .add_rule(&database, direction, &stage.neighbour.security_group());

        let plan = stage.plan(&destroy()).await;
        assert_says(&plan, &[&rule, &database, "--revoke-foreign-rules"]);
        let report = stage.carry_out(plan).await;
        stage.assert_ended(&report, Outcome::Remains, &[&ours]);
        assert_says(entry(&report, &ours).reason(), &[&rule, &database]);
        assert!(report.elapsed() < mins(15), "waiting never helps");

        let consent = sweep().revoke_foreign_rules(true);
        assert_says(stage.plan(&consent).await, &[&rule]);
        stage.may_change.push(rule.clone());
        stage.assert_clean(&stage.run(&consent).await);
        stage.assert_gone([rule]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_stays_loses_only_rules_that_refer_to_groups_that_go() {
    let mut stage = Stage::bare();
    let goes = stage.ours.add_security_group("goes", [OWNED]);
    let kept = stage.ours.add_security_group("kept", [OWNED, (KEEP, "")]);
    let database = stage.foreign_group("database", [("team", "data")]);
    let stays = stage.account.add_rule(&database, Direction::Ingress, &kept);
    stage
        .may_change
        .push(stage.account.add_rule(&database, Direction::Ingress, &goes));

    let report = stage.run(&destroy().revoke_foreign_rules(true)).await;
    stage.assert_ended(&report, Outcome::Clean, &[&kept]);
    stage.assert_exist([stays]);
}

#[tokio::test(start_paused = true)]
async fn a_protected_balancer_refuses_the_run_before_its_ingress_is_touched() {
    for by_annotation in [true, false] {
        let stage = Stage::with_nodes();
        let setup = BalancerSetup::application("web/front");
        let balancer = stage.ours.add_balancer(if by_annotation {
            setup.protected()
        } else {
            setup
        });
        stage.account.protect(balancer.id()).unwrap();
        for options in [destroy(), prepare()] {
            let report = stage.assert_refused(&options, Guard::Protection).await;
            assert_says(report, &[balancer.id(), "--disable-protection"]);
        }
        stage.assert_clean(&stage.run(&destroy().disable_protection(true)).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_balancer_behind_an_endpoint_service_remains_and_blocks_only_its_own() {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::network("web/private").endpoint_service());
    let other = stage.ours.add_balancer(BalancerSetup::classic("web/front"));

    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_eq!(entry(&report, balancer.id()).fate(), Fate::Remaining);
    assert_ne!(entry(&report, balancer.id()).reason(), "");
    stage.assert_gone(["ci-a", other.id(), &other.security_groups()[0]]);
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_carries_a_neighbours_traffic_stays_with_its_object() {
    let setups = [
        BalancerSetup::classic("web/front"),
        BalancerSetup::application("web/front"),
        BalancerSetup::network("web/front").ip_targets(),
    ];
    for setup in setups {
        let stage = Stage::with_nodes();
        let balancer = stage.ours.add_balancer(setup.clone());
        let theirs = stage.neighbour.add_balancer(setup);
        let holder = |it: &eks_teardown_mock::StagedBalancer| {
            it.target_group().unwrap_or(it.id()).to_owned()
        };
        let target = stage.account.resource(&holder(&theirs)).unwrap().targets()[0].clone();
        stage
            .account
            .change(&holder(&balancer), |it| {
                let targets = [it.targets(), &[target]].concat();
                it.with_targets(targets)
            })
            .unwrap();

        let plan = stage.plan(&destroy()).await;
        assert_eq!(
            step(&plan, balancer.id()).verdict(),
            Verdict::Remain,
            "{plan}"
        );
        let report = stage.carry_out(plan).await;
        assert_eq!(report.outcome(), Outcome::Remains, "{report}");
        stage.assert_exist([balancer.id(), &holder(&balancer)]);
        stage.assert_exist(balancer.security_groups());
        assert_eq!(stage.writes_to(balancer.object().unwrap()), []);
        assert_eq!(stage.writes_to(&holder(&balancer)), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_neighbours_unhealthy_target_holds_nothing() {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    let target = Target::new(stage.neighbour.ids(Kind::Instance).remove(0));
    let targets = [target.with_state(TargetState::Unhealthy)];
    let group = balancer.target_group().unwrap();
    stage
        .account
        .change(group, |it| it.with_targets(targets))
        .unwrap();
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn names_that_share_a_prefix_are_told_apart_both_ways() {
    let pairs = [
        ("nightly-env-a", "nightly-env-b"),
        ("ci-1", "ci-10"),
        ("ci-a-blue", "ci-a"),
        ("ci-a", "CI-A"),
    ];
    for (name, other) in pairs {
        let account = Account::new(2);
        let ours = account.lived_in(name).unwrap();
        let theirs = account.lived_in(other).unwrap();
        let before = theirs.snapshot();

        let teardown = Teardown::new(account.clients()).max_delay(mins(1));
        let plan = teardown
            .discover(ours.name())
            .await
            .unwrap()
            .plan(&destroy());
        let report = teardown.run(plan).await;
        assert_eq!(theirs.snapshot(), before);
        assert_eq!(ours.snapshot().ids(), ours.ids(Kind::Volume), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_goes_while_it_is_looked_at_hides_no_other() {
    let stage = Stage::with_nodes();
    let [going, staying] = ["web/a", "web/b"].map(|name| {
        let balancer = stage.ours.add_balancer(BalancerSetup::classic(name));
        balancer.id().to_owned()
    });
    let id = going.clone();
    stage
        .account
        .before_call(Operation::DescribeInstanceHealth, 1, move |account| {
            account.remove(&id).unwrap();
        });
    let plan = stage.plan(&destroy()).await;
    assert!(plan.unseen().is_empty(), "{plan}");
    let verdicts = [going, staying].map(|id| verdict(&plan, &id));
    assert_eq!(verdicts, [None, Some(Verdict::Delete)]);
}

#[tokio::test(start_paused = true)]
async fn a_denied_look_at_a_balancers_targets_is_reported_and_not_tried_again() {
    for operation in [
        Operation::DescribeInstanceHealth,
        Operation::DescribeInstances,
    ] {
        let stage = Stage::with_nodes();
        stage.ours.add_balancer(BalancerSetup::classic("web/front"));
        stage.account.inject(Fault::deny().on(operation));
        let plan = stage.plan(&destroy()).await;
        let unseen = plan
            .unseen()
            .iter()
            .find(|it| it.kind() == Some(eks_teardown::Kind::LoadBalancer));
        assert_says(unseen.unwrap(), &[&operation.to_string()]);
        assert_eq!(stage.account.count(Operation::DescribeInstanceHealth), 1);
    }
}
