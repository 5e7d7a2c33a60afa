//! What a scan may take for the cluster's when it first sees it, and what later scans forget.

use eks_teardown::client::{Instance, InstanceProfile, LoadBalancer, Operation};
use eks_teardown::{Guard, Inventory, Kind, Outcome, Verdict};
use eks_teardown_mock::{Fault, Resource};

use crate::stage::*;

/// An inventory of the live cluster in which one kind was never listed.
async fn without(stage: &Stage, kind: Kind) -> Inventory {
    let skipping = stage.teardown.clone().skip(kind);
    skipping.discover(stage.ours.name()).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_sweep_that_meets_a_deleting_cluster_takes_what_terraform_made_for_it() {
    let stage = Stage::new(|it| it.log_retention(90).node_security_group());
    stage.ours.start_deletion().unwrap();
    tokio::time::sleep(secs(10)).await;
    stage.assert_clean(&stage.run(&sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn a_group_first_listed_after_the_end_goes_only_if_the_clusters_instances_used_it() {
    let stage = Stage::new(|it| it.node_security_group());
    stage.ours.add_self_managed_group("workers", 1);
    let earlier = without(&stage, Kind::SecurityGroup).await;
    stage.ours.vanish();
    let next = stage.foreign_group("next-nodes", [OWNED]);

    let report = stage.resume(earlier, &sweep()).await;
    stage.assert_ended(&report, Outcome::Remains, &[]);
    stage.assert_exist([next]);
}

#[tokio::test(start_paused = true)]
async fn a_scan_during_which_the_cluster_ends_is_not_trusted() {
    let stage = Stage::bare();
    let ours = stage.ours.clone();
    stage
        .account
        .before_call(Operation::DescribeSecurityGroups, 1, move |account| {
            ours.vanish();
            account.add_security_group(&ours.vpc(), "next-nodes", [OWNED]);
        });
    assert_eq!(stage.run(&sweep()).await.outcome(), Outcome::Remains);
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_was_missed_at_first_is_ours_only_if_it_is_older_and_deleting() {
    for (age, deleting, ours) in [
        (mins(60), true, true),
        (mins(60), false, false),
        (secs(0), true, false),
    ] {
        let stage = Stage::bare();
        stage.ours.vanish();
        let missed = stage.discover().await;
        let shown = stage.account.cluster("ci-a").age(age).create().unwrap();
        if deleting {
            shown.start_deletion().unwrap();
            tokio::time::sleep(secs(10)).await;
        }
        let found = stage.teardown.discover(missed).await.unwrap();
        let guards = Vec::from_iter(found.plan(&sweep()).refusals().iter().map(|it| it.guard()));
        let expected = Vec::from_iter((!ours).then_some(Guard::NewerCluster));
        assert_eq!(guards, expected, "{age:?} {deleting}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_reads_that_show_a_cluster_gone_are_spread_out() {
    let stage = Stage::bare();
    stage.ours.vanish();
    stage.discover().await;
    let mut reads = stage.account.calls();
    reads.retain(|call| call.operation() == Operation::DescribeCluster);
    assert!(reads[2].at() - reads[0].at() >= secs(2));
}

#[tokio::test(start_paused = true)]
async fn a_profile_with_no_region_is_placed_by_the_instance_that_had_it() {
    let stage = Stage::bare();
    let nodes = stage.ours.add_self_managed_group("workers", 1);
    let [used, idle] = ["nodes", "ci-a_idle"].map(|name| {
        stage
            .ours
            .put(InstanceProfile::new(name).with_tags([OWNED]))
    });
    let attach = |it: Instance| it.with_instance_profile(Some(used.as_str()));
    stage.account.edit(&nodes.instances()[0], attach).unwrap();

    let plan = stage.plan(&destroy()).await;
    assert_eq!(step(&plan, &used).verdict(), Verdict::Delete);
    assert_eq!(step(&plan, &idle).verdict(), Verdict::Keep);
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_is_skipped_now_is_dropped_from_an_earlier_inventory() {
    let mut stage = Stage::new(|it| it.node_security_group());
    let earlier = stage.discover().await;
    stage.set(|it| it.skip(Kind::SecurityGroup));
    let _ = stage.resume(earlier, &destroy()).await;
    stage.assert_exist([stage.ours.node_security_group()]);
}

#[tokio::test(start_paused = true)]
async fn a_new_scan_reads_the_tags_of_strangers_again() {
    let stage = Stage::bare();
    let balancer = LoadBalancer::new("a1").with_vpc(Some(stage.ours.vpc().id()));
    let balancer = balancer.with_kind(eks_teardown::client::LoadBalancerKind::Classic);
    let id = stage.ours.put(Resource::from(balancer));
    let earlier = stage.discover().await;
    assert!(earlier.resources().all(|it| it.id() != id));
    stage.account.tag(&id, OWNED.0, OWNED.1).unwrap();
    let found = stage.teardown.discover(earlier).await.unwrap();
    assert!(found.resources().any(|it| it.id() == id));
}

#[tokio::test(start_paused = true)]
async fn a_listing_is_tried_again_after_a_passing_fault_but_not_after_a_denial() {
    for (fault, outcome) in [
        (Fault::throttle(), Outcome::Clean),
        (Fault::deny(), Outcome::Incomplete),
    ] {
        let stage = Stage::bare();
        stage.ours.vanish();
        let fault = fault.on(Operation::DescribeInstances).lasting(mins(3));
        stage.ours.add_security_group("nodes", [OWNED]);
        stage.account.inject(fault);

        let found = stage.discover().await;
        assert_eq!(found.unseen()[0].kind(), Some(Kind::Instance));
        let place = (stage.account.id(), stage.account.region());
        assert_eq!((found.account(), found.region()), (&*place.0, &*place.1));
        let report = stage.carry_out(found.plan(&sweep())).await;
        assert_eq!(report.outcome(), outcome, "{report}");
    }
}
