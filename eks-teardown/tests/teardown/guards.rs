//! What refuses a whole run before its first change, and the one override of each.

use eks_teardown::client::{Cluster, LogGroup, Operation, Tags};
use eks_teardown::{Guard, Options, Outcome, Scope, Verdict, Volumes};
use eks_teardown_mock::{BalancerSetup, Controller, Fault, Kind, Resource};

use crate::stage::*;

const SCOPES: [Scope; 4] = [
    Scope::Destroy,
    Scope::Sweep,
    Scope::Prepare,
    Scope::PrepareNodes,
];

/// Every override but `disable_protection`.
fn insisting(scope: Scope) -> Options {
    Options::new(scope)
        .volumes(Volumes::DeleteAll)
        .revoke_foreign_rules(true)
        .delete_configured_logs(true)
}

#[tokio::test(start_paused = true)]
async fn another_account_is_refused_in_every_scope() {
    let stage = Stage::with_nodes();
    for scope in SCOPES {
        let options = insisting(scope)
            .disable_protection(true)
            .account("999999999999");
        let report = stage.assert_refused(&options, Guard::WrongPlace).await;
        assert_says(report, &["999999999999", &stage.account.id()]);
    }
    let verified = stage.verify(&destroy().account("999999999999")).await;
    assert_eq!(verified.outcome().exit_code(), 4);
    stage.assert_clean(&stage.run(&destroy().account(stage.account.id())).await);
}

#[tokio::test(start_paused = true)]
async fn a_vpc_that_is_not_the_live_clusters_is_refused() {
    let mut stage = Stage::with_nodes();
    let other = stage.account.add_vpc();
    stage.set(|it| it.vpc(other.id()));
    stage.assert_refused(&destroy(), Guard::WrongPlace).await;
    let own = stage.ours.vpc();
    let plan = stage.plan(&destroy()).await;
    assert_says(plan.refusals()[0].reason(), &[own.id(), other.id()]);

    stage.set(|it| it.vpc(own.id()));
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn nothing_overrides_the_keep_tag_on_the_cluster() {
    let stage = Stage::new(|it| it.lived_in().tag(KEEP, "no"));
    for scope in SCOPES {
        stage
            .assert_refused(&insisting(scope).disable_protection(true), Guard::KeepTag)
            .await;
    }
    assert_eq!(stage.verify(&destroy()).await.outcome(), Outcome::Remains);
}

#[tokio::test(start_paused = true)]
async fn protection_on_anything_that_would_go_refuses_until_it_is_overridden() {
    let pick: [fn(&Stage) -> String; 5] = [
        |_| "ci-a".to_owned(),
        |_| LOG_GROUP.to_owned(),
        |it| it.ours.add_self_managed_group("legacy", 1).id().to_owned(),
        |it| it.ours.add_karpenter("default", 1).instances()[0].clone(),
        |it| {
            it.ours
                .add_balancer(BalancerSetup::network("web/auto").by(Controller::AutoMode))
                .id()
                .to_owned()
        },
    ];
    for pick in pick {
        let stage = Stage::new(|it| it.logging().node_group("main"));
        let id = pick(&stage);
        stage.account.protect(&id).unwrap();
        let report = stage
            .assert_refused(&insisting(Scope::Destroy), Guard::Protection)
            .await;
        assert_says(report, &[&id, "--disable-protection"]);
        stage.assert_clean(&stage.run(&destroy().disable_protection(true)).await);
    }
}

/// Auto Scaling terminates an instance whatever its termination protection says.
#[tokio::test(start_paused = true)]
async fn a_protected_instance_in_a_group_refuses_the_run_too() {
    for managed in [false, true] {
        let stage = Stage::bare();
        let nodes = match managed {
            true => stage.ours.add_node_group("main"),
            false => stage.ours.add_self_managed_group("legacy", 1),
        };
        stage.account.protect(&nodes.instances()[0]).unwrap();
        stage.assert_refused(&destroy(), Guard::Protection).await;
        stage.assert_clean(&stage.run(&destroy().disable_protection(true)).await);
    }
}

#[tokio::test(start_paused = true)]
async fn protection_on_what_stays_refuses_nothing_and_stays_on() {
    let stage = Stage::new(|it| it.logging());
    stage.account.protect(LOG_GROUP).unwrap();
    let options = destroy().keep_logs(true);
    assert!(stage.plan(&options).await.refusals().is_empty());
    let report = stage.run(&options.disable_protection(true)).await;
    stage.assert_ended(&report, Outcome::Clean, &[LOG_GROUP]);
    assert!(stage.account.resource(LOG_GROUP).unwrap().protected());
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_appears_after_the_plan_refuses_the_run() {
    for guard in [Guard::KeepTag, Guard::Protection] {
        let stage = Stage::with_nodes();
        stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        let plan = stage.plan(&destroy()).await;
        match guard {
            Guard::KeepTag => stage.account.tag("ci-a", KEEP, "").unwrap(),
            _ => stage.account.protect("ci-a").unwrap(),
        }
        let report = stage.carry_out(plan).await;
        assert_eq!(
            (report.outcome(), report.refusals()[0].guard()),
            (Outcome::Refused, guard)
        );
        assert_eq!(stage.account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_keep_tag_put_on_the_cluster_during_the_run_stops_it() {
    let stage = Stage::with_nodes();
    stage.tag_after(mins(1), "ci-a", (KEEP, ""));
    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert!(stage.account.writes().iter().all(|it| it.at() < mins(1)));
}

#[tokio::test(start_paused = true)]
async fn protection_that_cannot_be_read_lets_nothing_change() {
    let reads = [
        Operation::DescribeLoadBalancerAttributes,
        Operation::DescribeInstanceAttribute,
    ];
    for read in reads {
        let stage = Stage::with_nodes();
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::application("web/front"));
        let pool = stage.ours.add_karpenter("default", 1);
        let id = if read == reads[0] {
            balancer.id()
        } else {
            &pool.instances()[0]
        };
        stage.account.protect(id).unwrap();
        stage.account.inject(Fault::deny().on(read));

        let report = stage.run(&destroy()).await;
        assert_eq!(report.outcome(), Outcome::Incomplete, "{report}");
        stage.assert_exist([id]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_refuses_a_live_cluster() {
    let stage = Stage::lived_in();
    stage
        .assert_refused(
            &insisting(Scope::Sweep).disable_protection(true),
            Guard::LiveCluster,
        )
        .await;
    stage.ours.start_update(mins(5)).unwrap();
    stage.assert_refused(&sweep(), Guard::LiveCluster).await;
}

#[tokio::test(start_paused = true)]
async fn what_may_be_a_self_managed_cluster_needs_the_vpc_or_an_inventory() {
    let at_work: [fn(&Stage) -> String; 3] = [
        |it| it.ours.add_self_managed_group("legacy", 0).id().to_owned(),
        |it| {
            let id = it.ours.add_karpenter("default", 1).instances()[0].clone();
            it.account.change(&id, |it| it.with_tags([OWNED])).unwrap();
            id
        },
        |it| {
            it.ours.add_karpenter("default", 1);
            it.ours
                .add_balancer(BalancerSetup::classic("web/front"))
                .id()
                .to_owned()
        },
    ];
    for (index, add) in at_work.into_iter().enumerate() {
        let mut stage = Stage::bare();
        let id = add(&stage);
        let earlier = stage.discover().await;
        stage.ours.vanish();
        for scope in SCOPES {
            let options = insisting(scope).disable_protection(true);
            assert_says(
                stage
                    .assert_refused(&options, Guard::MaybeSelfManaged)
                    .await,
                &[&id, "--vpc"],
            );
        }
        if index == 0 {
            stage.assert_clean(&stage.resume(earlier, &sweep()).await);
        } else {
            let vpc = stage.ours.vpc();
            stage.set(|it| it.vpc(vpc.id()));
            stage.assert_clean(&stage.run(&sweep()).await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn instances_with_an_eks_tag_need_no_vpc() {
    let stage = Stage::bare();
    stage.ours.add_karpenter("default", 2);
    stage.ours.vanish();
    stage.assert_clean(&stage.run(&sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn a_young_configured_log_group_may_be_a_create_under_way() {
    let groups = [
        Resource::from(configured_log_group()),
        Resource::from(LogGroup::new(LOG_GROUP)).with_tags([("team", "ci")]),
    ];
    for (group, way) in groups
        .iter()
        .flat_map(|group| (0..3).map(move |way| (group, way)))
    {
        let stage = Stage::bare();
        stage.ours.vanish();
        let made = stage.account.now();
        stage.ours.put(group.clone());
        stage.ours.add_security_group("nodes", Tags::from([OWNED]));
        tokio::time::sleep(mins(29)).await;
        for options in [
            destroy(),
            sweep().disable_protection(true),
            sweep().created_before(made),
        ] {
            stage.assert_refused(&options, Guard::CreateUnderWay).await;
        }
        let options = match way {
            0 => sweep().created_before(made + secs(1)),
            1 => sweep().delete_configured_logs(true),
            _ => {
                tokio::time::sleep(mins(1)).await;
                sweep()
            }
        };
        stage.assert_clean(&stage.run(&options).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_cannot_look_has_not_passed() {
    let reads = [
        Operation::DescribeInstances,
        Operation::DescribeAutoScalingGroups,
        Operation::DescribeClassicLoadBalancers,
        Operation::DescribeLogGroups,
    ];
    for read in reads {
        let stage = Stage::new(|it| it.node_security_group());
        stage.ours.add_karpenter("default", 0);
        stage.ours.vanish();
        stage.account.inject(Fault::deny().on(read));
        assert_eq!(stage.run(&sweep()).await.outcome(), Outcome::Incomplete);
        assert_eq!(stage.account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn planning_verifying_and_explaining_write_nothing_and_keep_to_the_read_only_policy() {
    let stage = Stage::lived_in();
    let vpc = stage.ours.vpc();
    stage.account.add_guard_duty(&vpc);
    stage
        .ours
        .add_balancer(BalancerSetup::network("web/ips").ip_targets());
    for live in [true, false] {
        let before = stage.account.snapshot();
        for scope in SCOPES {
            assert!(!stage.plan(&insisting(scope)).await.steps().is_empty());
        }
        assert_eq!(stage.verify(&destroy()).await.outcome(), Outcome::Remains);
        for id in [
            vpc.id(),
            &vpc.subnets()[0],
            &stage.ours.node_security_group(),
        ] {
            stage.teardown.explain(id).await.unwrap();
        }
        if live {
            assert_eq!(stage.account.snapshot(), before);
        }
        stage.ours.vanish();
    }
    let absent = eks_teardown::ClusterName::new("ci-c").unwrap();
    let watched = stage
        .teardown
        .verify(&absent, &sweep().quiet_for(mins(1)))
        .await;
    assert_eq!(watched.unwrap().outcome(), Outcome::NothingFound);

    assert_eq!(stage.account.writes(), []);
    let policy = eks_teardown::Permissions::read_only();
    for call in stage.account.calls() {
        assert!(
            call.operation()
                .iam_action()
                .is_none_or(|it| policy.allows(&it)),
            "{call:?}"
        );
    }
    assert!(!stage.ours.ids(Kind::LoadBalancer).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_only_registered_may_be_self_managed() {
    let stage = Stage::bare();
    stage.ours.add_self_managed_group("legacy", 0);
    let register = |it: Cluster| it.with_vpc(None).with_issuer(None);
    stage.account.edit("ci-a", register).unwrap();
    stage
        .assert_refused(&destroy(), Guard::MaybeSelfManaged)
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_kept_rule_is_never_revoked() {
    let stage = Stage::bare();
    let [group, other] = ["nodes", "pods"].map(|name| stage.ours.add_security_group(name, [OWNED]));
    let rule = stage.account.add_rule(&other, Default::default(), &group);
    stage.account.tag(&rule, KEEP, "").unwrap();
    let plan = stage.plan(&destroy().revoke_foreign_rules(true)).await;
    assert_eq!(step(&plan, &group).verdict(), Verdict::Remain);
    assert_says(step(&plan, &group).reason(), &[&rule, KEEP]);
}
