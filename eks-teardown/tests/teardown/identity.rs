//! A name is not an identity: last night's job must not touch this morning's cluster.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use eks_teardown::client::{LogGroup, Operation};
use eks_teardown::{Fate, Guard, Outcome, Reusable, Volumes};
use eks_teardown_mock::{Account, BalancerSetup, Delay, Fault, Resource, Snapshot, StagedCluster};

use crate::stage::*;

/// The next `ci-a`, with all that it had when it was made.
#[derive(Clone, Default)]
struct Successor(Arc<Mutex<Option<(StagedCluster, Snapshot)>>>);

impl Successor {
    fn maker(&self) -> impl FnOnce(&Account) + Send + 'static {
        let slot = self.0.clone();
        move |account| {
            let next = account
                .cluster("ci-a")
                .lived_in()
                .adopt_log_group()
                .create()
                .unwrap();
            *slot.lock().unwrap() = Some((next.clone(), next.snapshot()));
        }
    }

    #[track_caller]
    fn assert_untouched(&self) {
        let (cluster, before) = self.0.lock().unwrap().clone().expect("it was never made");
        assert_eq!(before.changed_in(&cluster.snapshot()), [""; 0]);
    }
}

fn insisting() -> eks_teardown::Options {
    destroy()
        .volumes(Volumes::DeleteAll)
        .disable_protection(true)
        .delete_configured_logs(true)
        .revoke_foreign_rules(true)
}

/// A cluster that is gone at once, with a balancer whose remains keep a run busy.
fn just_gone() -> Stage {
    let mut stage = Stage::new(|it| it.logging().node_security_group());
    stage.set(|it| it.timeout(mins(15)));
    stage
        .ours
        .add_balancer(BalancerSetup::classic("web/front").orphaned());
    stage.account.pin(Delay::InterfaceRelease, mins(4));
    stage.ours.vanish();
    stage
}

#[tokio::test(start_paused = true)]
async fn an_old_inventory_refuses_a_newer_cluster_under_every_override() {
    let stage = Stage::lived_in();
    let (earlier, plan) = (stage.discover().await, stage.plan(&insisting()).await);
    stage.ours.vanish();
    Successor::default().maker()(&stage.account);

    let reports = [
        stage.carry_out(plan).await,
        stage.resume(&earlier, &insisting()).await,
        stage.resume(&earlier, &prepare()).await,
    ];
    for report in reports {
        assert_eq!(
            (report.outcome(), report.reusable()),
            (Outcome::Refused, Reusable::No)
        );
        assert_eq!(report.refusals()[0].guard(), Guard::NewerCluster);
    }
    assert_eq!(stage.account.writes(), []);
    let verified = stage.teardown.verify(&earlier, &destroy()).await.unwrap();
    assert_eq!(verified.outcome(), Outcome::Remains, "{verified}");
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_saw_no_cluster_never_takes_one() {
    let stage = just_gone();
    let plan = stage.plan(&insisting()).await;
    Successor::default().maker()(&stage.account);
    assert_eq!(stage.carry_out(plan).await.outcome(), Outcome::Refused);
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn created_before_takes_only_an_older_cluster() {
    let stage = Stage::with_nodes();
    let made = stage.ours.created_at();
    for options in [
        insisting().created_before(made),
        prepare().created_before(made - secs(1)),
    ] {
        stage.assert_refused(&options, Guard::NewerCluster).await;
    }
    stage.assert_clean(&stage.run(&destroy().created_before(made + secs(1))).await);
}

#[tokio::test(start_paused = true)]
async fn with_no_inventory_destroy_takes_whichever_cluster_has_the_name() {
    let mut stage = Stage::bare();
    stage.ours.vanish();
    stage.ours = stage
        .account
        .cluster("ci-a")
        .node_group("main")
        .create()
        .unwrap();
    stage.assert_refused(&sweep(), Guard::LiveCluster).await;
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_made_at_any_time_after_ours_went_is_left_alone() {
    for wait in [0, 1, 3, 25, 60, 140, 290, 420].map(secs) {
        let stage = Stage::new(|it| it.logging().container_insights().node_security_group());
        stage
            .ours
            .add_balancer(BalancerSetup::classic("web/front").orphaned());
        stage.account.pin(Delay::ClusterDeletion, mins(2));
        let successor = Successor::default();
        let make = successor.maker();
        stage
            .account
            .before_call(Operation::DeleteCluster, 1, move |account| {
                account.after(mins(2) + wait + Duration::from_millis(1), make);
            });

        let report = stage.run(&insisting()).await;
        successor.assert_untouched();
        assert_eq!(
            (report.outcome(), report.reusable()),
            (Outcome::Remains, Reusable::No),
            "{report}"
        );
        assert_eq!(report.refusals()[0].guard(), Guard::NewerCluster);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_made_in_the_middle_of_a_scan_is_left_alone() {
    let reads = [
        Operation::DescribeLogGroups,
        Operation::DescribeLoadBalancers,
        Operation::DescribeInstances,
        Operation::DescribeSecurityGroups,
        Operation::DescribeNetworkInterfaces,
    ];
    for (read, nth) in reads
        .into_iter()
        .flat_map(|read| [1, 3, 5].map(|nth| (read, nth)))
    {
        let stage = just_gone();
        let plan = stage.plan(&insisting()).await;
        let successor = Successor::default();
        stage.account.before_call(read, nth, successor.maker());
        let report = stage.carry_out(plan).await;
        if stage.account.exists("ci-a") {
            successor.assert_untouched();
            assert!(!report.outcome().is_clean(), "{read} {nth}: {report}");
        } else {
            assert!(nth > 1, "{read} was never called");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_replaced_while_its_node_group_was_going_is_left_alone() {
    let stage = Stage::new(|it| it.node_group("system"));
    let (successor, ours) = (Successor::default(), stage.ours.clone());
    let make = successor.maker();
    stage.account.after(mins(1), move |account| {
        ours.vanish();
        make(account);
    });
    let report = stage.run(&insisting()).await;
    successor.assert_untouched();
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
}

#[tokio::test(start_paused = true)]
async fn what_terraform_makes_ahead_of_the_next_cluster_stays_and_counts() {
    let groups = [
        Resource::from(configured_log_group()),
        Resource::from(LogGroup::new(LOG_GROUP)).with_tags([("team", "ci")]),
    ];
    for group in groups {
        let stage = just_gone();
        let vpc = stage.ours.vpc();
        stage.account.after(mins(4), move |account| {
            account.put(group);
            account.add_security_group(&vpc, "next-nodes", [OWNED]);
        });
        let report = stage.run(&sweep()).await;
        stage.assert_ended(&report, Outcome::Remains, &[]);
        assert_eq!(report.reusable(), Reusable::No);
        let left: Vec<_> = report
            .resources()
            .iter()
            .filter(|it| it.fate() == Fate::Remaining)
            .map(|it| it.id())
            .collect();
        assert_eq!(left.len(), 2, "{report}");
        stage.assert_exist(&left);

        // Nor does a rerun with the inventory come to trust them.
        let again = stage.resume(report.inventory(), &sweep()).await;
        assert_eq!(again.outcome(), Outcome::Remains, "{again}");
        stage.assert_exist(&left);
    }
}

#[tokio::test(start_paused = true)]
async fn what_terraform_made_between_two_runs_stays() {
    let stage = Stage::new(|it| it.log_retention(90).node_security_group().late_flushes([]));
    let earlier = stage.discover().await;
    stage.ours.terraform_destroy().await.unwrap();
    stage.account.put(configured_log_group());
    stage.foreign_group("next-nodes", [OWNED]);
    tokio::time::sleep(mins(45)).await;

    assert_eq!(
        stage.resume(earlier, &sweep()).await.outcome(),
        Outcome::Remains
    );
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_new_security_group_with_a_controllers_mark_is_still_ours() {
    let stage = just_gone();
    let ours = stage.ours.clone();
    stage.account.after(mins(1), move |_| {
        ours.add_security_group("k8s-traffic", [("elbv2.k8s.aws/cluster", "ci-a")]);
    });
    stage.assert_clean(&stage.run(&sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn delete_configured_logs_lifts_the_rule_for_log_groups_alone() {
    let stage = just_gone();
    let vpc = stage.ours.vpc();
    stage.account.after(mins(4), move |account| {
        account.put(configured_log_group());
        account.add_security_group(&vpc, "next-nodes", [OWNED]);
    });
    let report = stage.run(&sweep().delete_configured_logs(true)).await;
    stage.assert_ended(&report, Outcome::Remains, &[]);
    stage.assert_gone([LOG_GROUP]);
    let group = report
        .resources()
        .iter()
        .find(|it| it.fate() == Fate::Remaining);
    stage.assert_exist([group.unwrap().id()]);
}

#[tokio::test(start_paused = true)]
async fn an_old_inventory_spares_the_volumes_of_a_later_cluster_that_has_gone_too() {
    let stage = Stage::bare();
    let earlier = stage.run(&destroy()).await.inventory().clone();
    tokio::time::sleep(mins(600)).await;
    let next = stage.account.cluster("ci-a").create().unwrap();
    let volume = next.add_volume(eks_teardown_mock::VolumeSetup::new("db/data").retained());
    next.vanish();

    let _ = stage
        .resume(earlier, &sweep().volumes(Volumes::DeleteAll))
        .await;
    stage.assert_exist([volume]);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_delete_is_not_retried_onto_the_next_clusters_log_group() {
    for wait in [2, 5, 15].map(secs) {
        let stage = just_gone();
        let throttle = Fault::throttle().on(Operation::DeleteLogGroup);
        let successor = Successor::default();
        let make = successor.maker();
        stage
            .account
            .before_call(Operation::DeleteLogGroup, 1, move |account| {
                account.inject(throttle.lasting(wait + secs(1)));
                account.after(wait, |account| {
                    account.remove(LOG_GROUP).unwrap();
                    make(account);
                });
            });
        let report = stage.run(&sweep()).await;
        successor.assert_untouched();
        assert!(!report.outcome().is_clean(), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn stale_reads_do_not_hide_what_terraform_made_as_a_sweep_began() {
    for poll in [1, 5, 40].map(secs) {
        let mut stage = Stage::bare();
        stage.set(|it| it.max_delay(poll));
        stage.ours.vanish();
        tokio::time::sleep(secs(10)).await;
        let vpc = stage.ours.vpc();
        stage
            .account
            .before_call(Operation::DescribeSecurityGroups, 1, move |account| {
                account.put(configured_log_group());
                account.add_security_group(&vpc, "next-nodes", [OWNED]);
            });
        stage
            .account
            .inject(Fault::stale_reads().on(Operation::DescribeLogGroups));
        let report = stage.run(&sweep()).await;
        assert_eq!(report.outcome(), Outcome::Remains, "{report}");
        assert_eq!(stage.account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn what_has_only_the_name_stays_while_the_log_groups_cannot_be_read() {
    let stage = just_gone();
    let group = stage.ours.add_security_group("nodes", [OWNED]);
    let plan = stage.plan(&sweep()).await;
    // The run's own first scan still sees them.
    stage
        .account
        .inject(Fault::deny().on(Operation::DescribeLogGroups).from_call(3));
    let report = stage.carry_out(plan).await;
    assert_eq!(report.outcome(), Outcome::Incomplete, "{report}");
    stage.assert_exist([group]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_identity_check_does_not_expose_what_the_next_cluster_made() {
    let (mut stage, successor) = (just_gone(), Successor::default());
    let vpc = stage.ours.vpc();
    stage.set(|it| it.vpc(vpc.id()));
    let plan = stage.plan(&sweep().keep_logs(true)).await;
    stage
        .account
        .inject(Fault::stale_reads().on(Operation::DescribeCluster));
    successor.maker()(&stage.account);
    let report = stage.teardown.run(plan).await;
    successor.assert_untouched();
    assert_eq!(report.refusals()[0].guard(), Guard::NewerCluster);
}

#[tokio::test(start_paused = true)]
async fn a_log_group_that_was_replaced_just_before_the_run_is_not_taken_for_the_old_one() {
    let stage = just_gone();
    let plan = stage.plan(&sweep()).await;
    stage.account.inject(Fault::stale_reads());
    stage.account.remove(LOG_GROUP).unwrap();
    stage.account.put(configured_log_group());
    let report = stage.carry_out(plan).await;
    assert_eq!(stage.writes_to(LOG_GROUP), [], "{report}");
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_only_a_stale_read_shows_vouches_for_nothing() {
    // Terraform's next apply begins before the first listing of the log groups, or just after it.
    for operation in [
        Operation::DescribeLogGroups,
        Operation::DescribeSecurityGroups,
    ] {
        let stage = Stage::new(|it| it.late_flushes([]));
        stage.ours.start_deletion().unwrap();
        tokio::time::sleep(secs(10)).await;
        stage.ours.vanish();
        let stale = Fault::stale_reads().on(Operation::DescribeCluster);
        stage.account.inject(stale);
        let vpc = stage.ours.vpc();
        stage.account.before_call(operation, 1, move |account| {
            account.put(configured_log_group());
            account.add_security_group(&vpc, "next-nodes", [OWNED]);
        });
        let report = stage.run(&sweep()).await;
        assert_eq!(report.outcome(), Outcome::Remains, "{report}");
        assert_eq!(stage.account.writes(), []);
    }
}
