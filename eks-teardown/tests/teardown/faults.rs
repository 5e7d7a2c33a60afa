//! Unknown is not absent, success is observed, waits end, and a stopped run converges.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use eks_teardown::client::{Operation, Service};
use eks_teardown::{Fate, Inventory, Outcome, Reusable, Subject, Teardown, Volumes};
use eks_teardown_mock::{BalancerSetup, Controller, Delay, Fault, Kind, Leak, VolumeSetup};

use crate::stage::*;

/// One of each kind, and quick to go.
fn one_of_each() -> Stage {
    let stage = Stage::new(|it| {
        it.logging()
            .oidc_provider()
            .node_security_group()
            .node_group("main")
            .fargate_profile("batch")
    });
    let ours = &stage.ours;
    ours.add_capability("argocd");
    ours.add_self_managed_group("legacy", 1);
    ours.add_karpenter("default", 1);
    ours.add_balancer(BalancerSetup::classic("web/legacy"));
    ours.add_balancer(BalancerSetup::application("web/front"));
    ours.add_volume(VolumeSetup::new("db/data").untagged());
    ours.add_leaked_interface(Leak::Cni);
    for delay in [
        Delay::ClusterDeletion,
        Delay::NodeGroupDeletion,
        Delay::FargateProfileDeletion,
        Delay::InterfaceRelease,
    ] {
        stage.account.pin(delay, mins(1));
    }
    stage
}

fn with_volumes() -> eks_teardown::Options {
    destroy().volumes(Volumes::DeleteReclaimable)
}

/// The AWS reads that an undisturbed teardown makes.
async fn reads() -> BTreeSet<Operation> {
    let stage = one_of_each();
    stage.assert_clean(&stage.run(&with_volumes()).await);
    let all = stage.account.calls().into_iter().map(|it| it.operation());
    all.filter(|it| !it.is_write() && it.service() != Service::Kubernetes)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn denying_any_one_read_never_gives_clean() {
    let reads = reads().await;
    assert!(reads.len() > 25);
    for read in reads {
        let stage = one_of_each();
        let plan = stage.plan(&with_volumes()).await;
        stage.account.inject(Fault::deny().on(read));
        let report = stage.carry_out(plan).await;
        assert_eq!(report.outcome(), Outcome::Incomplete, "{read}: {report}");
        assert_says(report, &[read.name()]);
    }
}

#[tokio::test(start_paused = true)]
async fn denying_any_one_read_never_verifies() {
    let stage = Stage::bare();
    let inventory = stage.run(&destroy()).await.inventory().clone();
    for subject in [Subject::from(stage.ours.name()), inventory.into()] {
        stage.account.take_calls();
        let report = stage
            .teardown
            .verify(subject.clone(), &sweep())
            .await
            .unwrap();
        assert!(report.outcome().is_clean());
        let reads: BTreeSet<_> = stage
            .account
            .calls()
            .iter()
            .map(|it| it.operation())
            .collect();
        for read in reads {
            stage.account.inject(Fault::deny().on(read));
            match stage.teardown.verify(subject.clone(), &sweep()).await {
                Ok(report) => assert_eq!(report.outcome(), Outcome::Incomplete, "{read}"),
                Err(error) => assert_says(error, &[read.name()]),
            }
            stage.account.clear_faults();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_turns_to_denying_half_way_never_gives_clean() {
    for service in [
        Service::Ec2,
        Service::Eks,
        Service::Elb,
        Service::ElbV2,
        Service::AutoScaling,
        Service::Iam,
        Service::Logs,
    ] {
        let stage = one_of_each();
        stage.account.inject(
            Fault::deny()
                .on_service(service)
                .on_reads()
                .after(secs(100)),
        );
        let report = stage.run(&with_volumes()).await;
        assert_eq!(
            report.outcome(),
            Outcome::Incomplete,
            "{service:?}: {report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_denied_delete_is_named_and_blocks_only_what_depends_on_it() {
    for (write, kind) in [
        (Operation::DeleteTargetGroup, Kind::TargetGroup),
        (Operation::DeleteLaunchTemplate, Kind::LaunchTemplate),
        (Operation::DeleteInstanceProfile, Kind::InstanceProfile),
        (Operation::DeleteOidcProvider, Kind::OidcProvider),
        (Operation::DeleteLogGroup, Kind::LogGroup),
    ] {
        let mut stage = one_of_each();
        stage.set(|it| it.kubernetes(false));
        stage.account.inject(Fault::deny().on(write));
        let report = stage.run(&destroy()).await;
        let left = [stage.ours.ids(kind), stage.ours.ids(Kind::Volume)].concat();
        assert_eq!(left.len(), 2, "{write}");
        stage.assert_ended(&report, Outcome::Remains, &[&left[0], &left[1]]);
        assert_says(entry(&report, &left[0]).reason(), &[write.name()]);
    }
}

#[tokio::test(start_paused = true)]
async fn tags_that_cannot_be_read_are_not_no_tags() {
    let stage = Stage::new(|it| it.logging());
    let pool = stage.ours.add_karpenter("default", 0);
    let kept = [pool.instance_profile().unwrap(), LOG_GROUP];
    for id in kept {
        stage.account.tag(id, KEEP, "").unwrap();
    }
    stage
        .account
        .inject(Fault::deny().on_any([Operation::GetInstanceProfile, Operation::ListLogGroupTags]));
    assert_eq!(stage.run(&destroy()).await.outcome(), Outcome::Incomplete);
    stage.assert_exist(kept);
}

/// Deleting the cluster deletes Auto Mode's balancers.
#[tokio::test(start_paused = true)]
async fn a_kept_auto_mode_balancer_whose_tags_cannot_be_read_is_not_lost_with_the_cluster() {
    let stage = Stage::bare();
    let setup = BalancerSetup::network("web/auto")
        .by(Controller::AutoMode)
        .tag(KEEP, "");
    let balancer = stage.ours.add_balancer(setup);
    stage
        .account
        .inject(Fault::deny().on(Operation::DescribeTags));
    assert_eq!(stage.run(&destroy()).await.outcome(), Outcome::Incomplete);
    stage.assert_exist([balancer.id()]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_second_page_makes_the_scan_incomplete_and_never_empty() {
    for listing in [
        Operation::DescribeClassicLoadBalancers,
        Operation::DescribeTargetGroups,
        Operation::ListInstanceProfiles,
    ] {
        let stage = Stage::bare();
        stage.ours.vanish();
        stage.account.inject(Fault::short_pages().on(listing));
        stage
            .account
            .inject(Fault::throttle().on(listing).from_call(2));
        let report = stage.verify(&sweep()).await;
        assert_eq!(report.outcome(), Outcome::Incomplete, "{listing}: {report}");
        assert_says(report.unseen()[0].reason(), &[listing.name()]);
    }
}

#[tokio::test(start_paused = true)]
async fn passing_faults_of_every_sort_only_slow_the_run() {
    let faults = [
        Fault::throttle().with_probability(0.3),
        Fault::throttle().after(secs(90)).lasting(mins(3)),
        Fault::server_error().with_probability(0.2),
        Fault::lost_reply().on_writes().with_probability(0.6),
        Fault::stale_reads(),
        Fault::short_pages(),
        Fault::empty_pages(),
    ];
    for fault in faults {
        let stage = one_of_each();
        stage.account.inject(fault);
        stage.assert_clean(&stage.run(&with_volumes()).await);
    }
}

#[tokio::test(start_paused = true)]
async fn credentials_that_expire_stop_the_run_with_a_result_that_resumes() {
    for wait in [secs(5), secs(100), secs(200), secs(400)] {
        let stage = one_of_each();
        stage
            .account
            .inject(Fault::expired_credentials().after(wait));
        let report = stage.run(&with_volumes()).await;
        assert_eq!(report.outcome(), Outcome::Incomplete, "{report}");
        assert_ne!(report.reusable(), Reusable::Yes);
        assert!(
            stage.account.elapsed() < wait + mins(2),
            "it went on trying"
        );
        assert_says(report.to_string().to_lowercase(), &["credentials", "again"]);

        stage.account.clear_faults();
        stage.assert_clean(&stage.resume(report.inventory(), &with_volumes()).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_session_is_warned_of_up_front() {
    let mut stage = Stage::bare();
    for (left, warned) in [(mins(15), true), (mins(600), false)] {
        let clients = stage
            .account
            .clients()
            .with_credentials_expiry(stage.account.now() + left);
        stage.teardown = Teardown::new(clients);
        let plan = stage.plan(&destroy()).await;
        assert_eq!(
            plan.warnings().concat().contains("credentials expire"),
            warned
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_accepted_delete_that_never_ends_is_reported_with_what_was_last_seen() {
    let stuck = [
        (Delay::ClusterDeletion, "ci-a", "DELETING"),
        (Delay::NodeGroupDeletion, "main", "DELETING"),
        (Delay::FargateProfileDeletion, "batch", "delet"),
        (Delay::CapabilityDeletion, "argocd", "DELETING"),
    ];
    for (delay, id, seen) in stuck {
        let mut stage = Stage::new(|it| it.node_group("main").fargate_profile("batch"));
        stage.ours.add_capability("argocd");
        stage.set(|it| it.timeout(mins(40)).max_delay(mins(1)));
        stage.account.pin(delay, std::time::Duration::MAX);
        let report = stage.run(&destroy()).await;
        assert_eq!(
            (report.outcome(), report.reusable()),
            (Outcome::Incomplete, Reusable::No)
        );
        assert_eq!(entry(&report, id).fate(), Fate::Remaining);
        assert_says(
            entry(&report, id).reason().to_lowercase(),
            &[&seen.to_lowercase()],
        );
        assert!(report.elapsed() <= mins(40));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_reads_miss_before_it_is_gone_is_not_yet_gone() {
    let stage = Stage::new(|it| it.logging()).brisk();
    stage.account.pin(Delay::ClusterDeletion, mins(3));
    stage.account.pin(Delay::Flapping, mins(2));
    stage.account.pin(Delay::StaleActive, secs(45));
    stage.assert_clean(&stage.run(&destroy()).await);
    assert!(stage.first(Operation::DeleteLogGroup) > stage.gone_at("ci-a"));
}

#[tokio::test(start_paused = true)]
async fn every_verb_has_a_deadline() {
    let mut stage = Stage::bare();
    stage.set(|it| it.timeout(mins(3)));
    let plan = stage.plan(&destroy()).await;
    stage.account.inject(Fault::hang().on_service(Service::Ec2));
    assert_eq!(stage.carry_out(plan).await.outcome(), Outcome::Incomplete);
    let errors = [
        stage
            .teardown
            .discover(stage.ours.name())
            .await
            .unwrap_err(),
        stage
            .teardown
            .verify(stage.ours.name(), &destroy())
            .await
            .unwrap_err(),
        stage
            .teardown
            .explain(stage.ours.vpc().id())
            .await
            .unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|it| it.kind() == eks_teardown::ErrorKind::TimedOut)
    );
    assert!(stage.account.elapsed() < mins(13));
}

/// Runs until the nth write has arrived, and drops the future there. Gives the last
/// inventory that it stored, or `None` if the run made fewer writes.
async fn drop_at_write(stage: &Stage, nth: usize) -> Option<Inventory> {
    let stored = Arc::new(Mutex::new(None));
    let store = stored.clone();
    let teardown = stage.teardown.clone().on_inventory(move |inventory| {
        *store.lock().unwrap() = Some(inventory.clone());
        Ok(())
    });
    let mut run = Box::pin(teardown.run(stage.plan(&with_volumes()).await));
    let ended = std::future::poll_fn(|cx| match run.as_mut().poll(cx) {
        _ if stage.account.writes().len() >= nth => std::task::Poll::Ready(false),
        poll => poll.map(|_| true),
    });
    (!ended.await).then(|| {
        stored
            .lock()
            .unwrap()
            .take()
            .expect("it wrote before it stored")
    })
}

#[tokio::test(start_paused = true)]
async fn a_run_dropped_after_any_write_converges_with_its_inventory() {
    let mut nth = 1;
    loop {
        let stage = one_of_each();
        let others = stage.others();
        let Some(inventory) = drop_at_write(&stage, nth).await else {
            break;
        };
        nth = stage.account.writes().len() + 1;
        tokio::time::sleep(secs(nth as u64 % 3 * 45)).await;
        let json = serde_json::to_string(&inventory).unwrap();
        let inventory: Inventory = serde_json::from_str(&json).unwrap();

        let report = stage.resume(inventory, &with_volumes()).await;
        stage.assert_clean(&report);
        assert_eq!(report.reusable(), Reusable::Yes);
        stage.assert_unchanged(&others);
    }
    assert!(nth > 12);
}

#[tokio::test(start_paused = true)]
async fn a_run_dropped_at_any_time_converges_from_the_name_alone() {
    for wait in [1, 10, 45, 90, 150, 210, 270, 400].map(secs) {
        let stage = one_of_each();
        let run = stage.teardown.run(stage.plan(&destroy()).await);
        assert!(tokio::time::timeout(wait, run).await.is_err());
        let writes = stage.account.writes().len();
        tokio::time::sleep(secs(30)).await;
        assert_eq!(
            stage.account.writes().len(),
            writes,
            "dropping did not cancel it"
        );

        // Only the live cluster points to its OIDC provider.
        let orphan = stage
            .ours
            .ids(Kind::OidcProvider)
            .pop()
            .filter(|_| !stage.ours.exists());
        let report = stage.run(&destroy()).await;
        let left: Vec<_> = stage
            .ours
            .ids(Kind::Volume)
            .into_iter()
            .chain(orphan)
            .collect();
        assert_eq!(
            BTreeSet::from_iter(stage.left()),
            BTreeSet::from_iter(left),
            "{report}"
        );
        assert!(report.outcome().is_clean(), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_cannot_be_deleted_keeps_what_a_repair_needs() {
    let stage = Stage::new(|it| it.logging().oidc_provider().node_security_group());
    stage.ours.add_volume(VolumeSetup::new("db/data"));
    let before = stage.ours.snapshot();
    stage
        .account
        .inject(Fault::deny().on(Operation::DeleteCluster));
    let report = stage.run(&with_volumes()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_says(entry(&report, "ci-a").reason(), &["DeleteCluster"]);
    stage.assert_unchanged(&before);
}

#[tokio::test(start_paused = true)]
async fn verify_finds_any_one_leftover() {
    let stage = one_of_each();
    let (earlier, all) = (stage.discover().await, stage.ours.snapshot());
    stage.assert_clean(&stage.run(&with_volumes()).await);
    let options = sweep().volumes(Volumes::DeleteAll);
    let kinds = [
        Kind::LogGroup,
        Kind::InstanceProfile,
        Kind::OidcProvider,
        Kind::ClassicLoadBalancer,
        Kind::LoadBalancer,
        Kind::TargetGroup,
        Kind::AutoScalingGroup,
        Kind::Instance,
        Kind::SecurityGroup,
        Kind::Volume,
        Kind::LaunchTemplate,
    ];
    for leftover in all.iter().filter(|it| kinds.contains(&it.kind())) {
        let id = stage.account.put(leftover.clone());
        let report = stage.teardown.verify(&earlier, &options).await.unwrap();
        assert_eq!(report.outcome(), Outcome::Remains, "{id}: {report}");
        assert_eq!(entry(&report, &id).fate(), Fate::Remaining);
        stage.account.remove(&id).unwrap();
        tokio::time::sleep(mins(5)).await;
    }
}
