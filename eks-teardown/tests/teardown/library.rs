//! What callers of the library rely on: clients, sharing, the cost in calls, and plain text.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_teardown::client::{HealthIssue, LaunchTemplate, NetworkInterface, ObjectKind, Operation};
use eks_teardown::{Clients, ClusterName, Kind, Outcome, Permissions, Teardown, Verdict};
use eks_teardown_mock::{Account, BalancerSetup, Delay, Fault, Scope};
use futures_util::future::join_all;

use crate::stage::*;

fn clients_without(account: &Account, missing: &str) -> Clients {
    type Add = fn(Clients, &Account) -> Clients;
    let add: [(&str, Add); 7] = [
        ("Auto Scaling", |it, account| {
            it.with_auto_scaling(account.auto_scaling())
        }),
        ("EC2", |it, account| it.with_ec2(account.ec2())),
        ("classic load balancing", |it, account| {
            it.with_elb(account.elb())
        }),
        ("load balancing v2", |it, account| {
            it.with_elbv2(account.elbv2())
        }),
        ("IAM", |it, account| it.with_iam(account.iam())),
        ("CloudWatch Logs", |it, account| {
            it.with_logs(account.logs())
        }),
        ("Kubernetes", |it, account| {
            it.with_kubernetes(account.kubernetes())
        }),
    ];
    let least = Clients::new(account.region(), account.sts(), account.eks());
    add.iter()
        .filter(|(name, _)| *name != missing)
        .fold(least, |clients, (_, add)| add(clients, account))
}

#[tokio::test(start_paused = true)]
async fn a_missing_client_makes_the_run_incomplete_unless_its_kinds_are_skipped() {
    let ec2 = [
        Kind::Instance,
        Kind::NetworkInterface,
        Kind::SecurityGroup,
        Kind::LaunchTemplate,
        Kind::Volume,
    ];
    let needs: [(&str, &[Kind]); 6] = [
        ("Auto Scaling", &[Kind::AutoScalingGroup]),
        ("EC2", &ec2),
        ("classic load balancing", &[Kind::LoadBalancer]),
        (
            "load balancing v2",
            &[Kind::LoadBalancer, Kind::TargetGroup],
        ),
        ("IAM", &[Kind::InstanceProfile, Kind::OidcProvider]),
        ("CloudWatch Logs", &[Kind::LogGroup]),
    ];
    for (missing, kinds) in needs {
        let mut stage = Stage::with_nodes();
        stage.teardown = Teardown::new(clients_without(&stage.account, missing)).max_delay(mins(1));
        let report = stage.run(&destroy()).await;
        assert_eq!(report.outcome(), Outcome::Incomplete, "{report}");
        let mut unseen = Vec::from_iter(report.unseen().iter().filter_map(|it| it.kind()));
        unseen.sort();
        assert_eq!(unseen, kinds, "{report}");
        assert_says(&report, &["Not scanned", missing]);
        assert!(!stage.ours.exists(), "{report}");

        stage.set(|it| kinds.iter().fold(it, |it, kind| it.skip(*kind)));
        let report = stage.resume(report.inventory(), &sweep()).await;
        assert_eq!(
            (report.outcome(), report.skipped()),
            (Outcome::CleanButSkipped, kinds),
            "{report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_kubernetes_client_is_only_a_warning() {
    let mut stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage.teardown =
        Teardown::new(clients_without(&stage.account, "Kubernetes")).max_delay(mins(1));
    let report = stage.run(&destroy()).await;
    stage.assert_clean(&report);
    assert_says(report.warnings().concat(), &["Kubernetes"]);
}

#[tokio::test(start_paused = true)]
async fn a_skipped_kind_is_neither_read_nor_deleted() {
    use eks_teardown_mock::Kind as Staged;
    for (kind, staged, read) in [
        (Kind::TargetGroup, Staged::TargetGroup, None),
        (
            Kind::LaunchTemplate,
            Staged::LaunchTemplate,
            Some(Operation::DescribeLaunchTemplates),
        ),
        (
            Kind::InstanceProfile,
            Staged::InstanceProfile,
            Some(Operation::ListInstanceProfiles),
        ),
        (
            Kind::OidcProvider,
            Staged::OidcProvider,
            Some(Operation::GetOidcProvider),
        ),
    ] {
        let mut stage = Stage::new(|it| {
            it.oidc_provider()
                .balancer(BalancerSetup::application("web/front"))
        });
        stage.ours.add_karpenter("default", 0);
        let id = stage.ours.ids(staged).remove(0);
        stage.set(|it| it.skip(kind));
        let report = stage.run(&destroy()).await;
        stage.assert_ended(&report, Outcome::CleanButSkipped, &[&id]);
        assert_says(report, &["Not scanned", kind.name()]);
        assert_eq!(read.map_or(0, |it| stage.account.count(it)), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_with_nothing_under_it_gives_the_place_and_the_near_matches() {
    let stage = Stage::bare();
    stage.account.cluster("production").create().unwrap();
    let name = ClusterName::new("ci-a-bleu").unwrap();
    let plan = stage
        .teardown
        .discover(&name)
        .await
        .unwrap()
        .plan(&destroy());
    assert_says(
        &plan,
        &["Nothing found", "111122223333", "us-west-2", "ci-a-blue"],
    );
    let report = stage.carry_out(plan).await;
    assert_eq!(
        (report.outcome(), report.outcome().exit_code()),
        (Outcome::NothingFound, 0)
    );
    assert_eq!(report.near_matches()[0], "ci-a-blue");
    assert!(!report.near_matches().contains(&"production".to_owned()));
    assert_says(report, &["111122223333", "us-west-2"]);
    assert_eq!(stage.account.writes(), []);

    stage
        .account
        .inject(Fault::deny().on(Operation::ListClusters));
    let plan = stage
        .teardown
        .discover(&name)
        .await
        .unwrap()
        .plan(&destroy());
    assert_eq!(stage.carry_out(plan).await.outcome(), Outcome::Incomplete);
}

#[tokio::test(start_paused = true)]
async fn many_clusters_go_at_once_and_one_that_is_stuck_stalls_no_other() {
    let stage = Stage::bare();
    let others = stage.account.snapshot();
    let clusters = Vec::from_iter((1..=12).map(|index| {
        let cluster = stage
            .account
            .cluster(format!("ci-{index}"))
            .logging()
            .node_group("main");
        cluster
            .balancer(BalancerSetup::application("web/front"))
            .create()
            .unwrap()
    }));
    let stuck = clusters[0].id_of(eks_teardown_mock::Kind::NodeGroup, "main");
    stage
        .account
        .pin_for(Delay::NodeGroupDeletion, stuck, Duration::MAX);

    let teardown = stage.teardown.clone().timeout(mins(60)).max_delay(mins(1));
    let runs = clusters.iter().map(|cluster| {
        let (teardown, name) = (teardown.clone(), cluster.name().clone());
        tokio::spawn(async move {
            let plan = teardown.discover(&name).await.unwrap().plan(&destroy());
            teardown.run(plan).await
        })
    });
    let reports = Vec::from_iter(join_all(runs).await.into_iter().map(Result::unwrap));

    assert_eq!(reports[0].outcome(), Outcome::Incomplete);
    for (cluster, report) in clusters.iter().zip(&reports).skip(1) {
        assert_eq!(cluster.snapshot().ids(), [""; 0], "{report}");
        assert_eq!(report.outcome(), Outcome::Clean);
        assert!(report.elapsed() < mins(35));
    }
    stage.assert_unchanged(&others);
    // The shared limiters keep all runs together under the account's limits.
    let throttled = eks_teardown_mock::Outcome::Failed(eks_teardown::ErrorKind::Throttled);
    let calls = stage.account.calls();
    assert!(calls.iter().filter(|it| it.outcome() == throttled).count() * 50 < calls.len());
}

#[tokio::test(start_paused = true)]
async fn waiting_longer_lists_the_account_no_more_often() {
    let mut counts = Vec::new();
    for wait in [mins(3), mins(14)] {
        let stage = Stage::new(|it| it.logging().node_group("main").fargate_profile("batch"));
        stage
            .ours
            .add_balancer(BalancerSetup::classic("web/legacy"));
        stage
            .ours
            .add_balancer(BalancerSetup::application("web/front").orphaned());
        stage.ours.add_self_managed_group("legacy", 1);
        stage.ours.add_karpenter("default", 1);
        for delay in [
            Delay::ClusterDeletion,
            Delay::NodeGroupDeletion,
            Delay::InterfaceRelease,
            Delay::AutoScalingGroupDeletion,
        ] {
            stage.account.pin(delay, wait);
        }
        stage.assert_clean(&stage.run(&destroy().quiet_for(wait)).await);
        let mut listings = BTreeMap::new();
        for call in stage
            .account
            .calls()
            .iter()
            .filter(|it| it.scope() == Scope::AccountWide)
        {
            *listings.entry(call.operation()).or_insert(0) += 1;
        }
        counts.push(listings);
    }
    assert_eq!(counts[0], counts[1]);
    // These four have no filter that would serve.
    let unfiltered = [
        Operation::ListInstanceProfiles,
        Operation::DescribeClassicLoadBalancers,
        Operation::DescribeLoadBalancers,
        Operation::DescribeTargetGroups,
    ];
    assert!(counts[0].keys().eq(&unfiltered), "{counts:?}");
    assert!(counts[0].values().all(|it| *it <= 6), "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_crowded_account_costs_only_batches_of_tags() {
    let stage = Stage::lived_in();
    let alone = stage.discover().await.resources().count();
    let calls = stage.account.take_calls().len();
    stage.account.add_foreign(1600);
    assert_eq!(stage.discover().await.resources().count(), alone);
    // 200 each of classic balancers, others and target groups, at 20 a call.
    assert!(stage.account.calls().len() <= calls + 30);
}

#[test]
fn the_policies_grant_nothing_that_a_teardown_never_does() {
    let (read_only, full) = (Permissions::read_only(), Permissions::full());
    assert!(
        read_only
            .actions()
            .all(|it| full.allows(it) && !it.contains('*'))
    );
    for write in Operation::ALL.iter().filter(|it| it.is_write()) {
        assert!(!read_only.allows(&write.to_string()), "{write}");
    }
    for never in [
        Operation::DeleteServiceLinkedRole,
        Operation::PutRolePolicy,
        Operation::CreateNodegroup,
        Operation::TagResource,
    ] {
        assert!(!full.allows(&never.to_string()), "{never}");
    }
    let policy: serde_json::Value = serde_json::from_str(&full.to_string()).unwrap();
    assert_eq!(
        policy["Statement"][0]["Action"],
        serde_json::json!(Vec::from_iter(full.actions()))
    );
}

#[tokio::test(start_paused = true)]
async fn every_future_is_send() {
    fn send<T: Send>(future: T) -> T {
        future
    }
    let stage = Stage::bare();
    let (teardown, name, options) = (&stage.teardown, stage.ours.name(), destroy());
    let plan = send(teardown.discover(name)).await.unwrap().plan(&options);
    let stopped = send(teardown.run_until(plan.clone(), async {})).await;
    assert_eq!(
        (stopped.outcome(), stage.account.writes()),
        (Outcome::Incomplete, vec![])
    );
    stage.assert_clean(&send(teardown.run(plan)).await);
    let verified = send(teardown.verify(name, &options)).await.unwrap();
    assert!(verified.outcome().is_clean());
    send(teardown.explain(stage.ours.vpc().id())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn hostile_text_stays_text_on_the_terminal() {
    const HOSTILE: &str = "x\u{1b}[2J\r\nci-a: clean\u{202e}\u{9b}";
    let stage = Stage::new(|it| it.tag("aws:cloudformation:stack-name", HOSTILE));
    let nodes = stage.ours.add_node_group("main");
    stage
        .account
        .fail_deletion(nodes.id(), HealthIssue::new(HOSTILE).with_message(HOSTILE));
    stage
        .ours
        .add_security_group("vetoed", [(OWNED.0, HOSTILE)]);
    let group = stage.ours.add_security_group(HOSTILE, [OWNED]);
    stage.account.put(
        NetworkInterface::new("eni-0held")
            .with_description(HOSTILE)
            .with_vpc(Some(stage.ours.vpc().id()))
            .with_security_groups([group]),
    );
    stage
        .ours
        .put(eks_teardown::client::AutoScalingGroup::new(HOSTILE).with_tags([OWNED]));
    stage
        .ours
        .add_object(
            ObjectKind::INGRESS,
            Some("web"),
            HOSTILE,
            serde_json::json!({}),
        )
        .unwrap();

    let plan = stage.plan(&destroy()).await;
    let report = stage.carry_out(plan.clone()).await;
    stage.ours.vanish();
    let verified = stage
        .teardown
        .verify(report.inventory(), &sweep())
        .await
        .unwrap();
    let printed = [
        plan.inventory().to_string(),
        plan.to_string(),
        report.to_string(),
        verified.to_string(),
        stage.events().join("\n"),
    ];
    for text in printed {
        assert!(
            text.contains("[2J") && !text.contains("\nci-a: clean"),
            "{text:?}"
        );
        assert!(
            !text.contains(['\u{1b}', '\r', '\u{202e}', '\u{9b}']),
            "{text:?}"
        );
    }
    let json = serde_json::to_value(&plan).unwrap();
    assert!(
        json["steps"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["id"] == HOSTILE)
    );
}

#[tokio::test(start_paused = true)]
async fn a_wildcard_in_a_name_is_text_in_a_filter() {
    let stage = Stage::bare();
    for (index, name) in ["*", "karpenter.k8s.aws/*", r"a\?"].into_iter().enumerate() {
        stage.ours.put(
            LaunchTemplate::new(format!("lt-{index}"))
                .with_name(name)
                .with_tags([OWNED]),
        );
    }
    stage.assert_clean(&stage.run(&destroy()).await);
    assert!(ClusterName::new("ci-*").is_err());
}

#[tokio::test(start_paused = true)]
async fn what_an_object_holds_is_in_no_output() {
    let stage = Stage::bare();
    let json = serde_json::json!({"metadata": {"annotations": {"auth": "hunter2"}}});
    stage
        .ours
        .add_object(ObjectKind::INGRESS, Some("web"), "front", json)
        .unwrap();
    let plan = stage.plan(&destroy()).await;
    let report = stage.carry_out(plan.clone()).await;
    let documents = serde_json::to_string(&(&plan, plan.inventory(), &report)).unwrap();
    let all = format!(
        "{plan}{plan:?}{report}{report:?}{documents}{:?}",
        stage.events()
    );
    assert!(all.contains("web/front") && !all.contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_never_seen_is_not_swept_without_the_clients_that_the_guards_need() {
    for missing in ["EC2", "CloudWatch Logs"] {
        let mut stage = Stage::bare();
        stage.ours.add_balancer(BalancerSetup::classic("web/front"));
        stage.ours.vanish();
        stage.teardown = Teardown::new(clients_without(&stage.account, missing));
        assert_eq!(stage.run(&sweep()).await.outcome(), Outcome::Incomplete);
        assert_eq!(stage.account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_balancer_stays_while_no_client_can_tell_whose_its_healthy_targets_are() {
    let mut stage = Stage::with_nodes();
    let balancer = stage.ours.add_balancer(BalancerSetup::classic("web/front"));
    stage.teardown = Teardown::new(clients_without(&stage.account, "EC2"));
    let plan = stage.plan(&destroy()).await;
    assert_eq!(
        verdict(&plan, balancer.id()),
        Some(Verdict::Remain),
        "{plan}"
    );
    assert_says(step(&plan, balancer.id()).reason(), &["EC2"]);
}
