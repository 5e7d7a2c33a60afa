//! What is kept stays with all that it needs, however little can be read.

use eks_teardown::client::{
    AutoScalingGroup, ClusterName, HealthIssue, Instance, InstanceState, Operation, Volume,
};
use eks_teardown::{Cause, Clients, Fate, Guard, Kind, Options, Outcome, Scope, Teardown, Volumes};
use eks_teardown_mock::Outcome::Hung;
use eks_teardown_mock::{BalancerSetup, Delay, Distribution, Fault, StagedNodes};

use crate::stage::*;

/// Runs `destroy` after `blind`, once with a kept node and once with a protected one.
async fn assert_no_node_is_lost(blind: impl Fn(&mut Stage)) {
    for protected in [false, true] {
        let mut stage = Stage::bare();
        let nodes = stage.ours.add_node_group("main");
        match protected {
            true => stage.account.protect(&nodes.instances()[0]).unwrap(),
            false => stage.account.tag(&nodes.instances()[0], KEEP, "").unwrap(),
        }
        blind(&mut stage);

        let report = stage.run(&destroy()).await;
        assert!(!report.outcome().is_clean(), "{report}");
        assert_eq!(stage.account.count(Operation::DeleteNodegroup), 0);
        stage.assert_exist(nodes.instances());
    }
}

#[tokio::test(start_paused = true)]
async fn skipping_a_kind_loses_no_kept_or_protected_node() {
    let (groups, nodes) = (Kind::AutoScalingGroup, Kind::Instance);
    for kinds in [
        &[groups][..],
        &[nodes],
        &[groups, nodes],
        &[Kind::NodeGroup],
    ] {
        let skip = |all: Teardown| kinds.iter().fold(all, |it, kind| it.skip(*kind));
        assert_no_node_is_lost(|stage| stage.set(skip)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_auto_scaling_client_loses_no_kept_or_protected_node() {
    assert_no_node_is_lost(|stage| {
        let it = &stage.account;
        let clients = Clients::new(it.region(), it.sts(), it.eks()).with_ec2(it.ec2());
        stage.teardown = Teardown::new(clients);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_read_that_waited_out_a_hung_call_clears_nothing() {
    let mut spared = 0;
    // Whichever identity check hangs before the first delete, the keep tag comes meanwhile.
    for nth in 1..8 {
        let stage = Stage::bare();
        let node = stage.ours.add_node_group("main").instances()[0].clone();
        let plan = stage.plan(&destroy()).await;
        let (account, check, tagged) = (&stage.account, Operation::DescribeCluster, node.clone());
        account.inject(Fault::hang().on(check).from_call(nth).times(1));
        account.before_call(check, nth, move |it| {
            if it.count(Operation::DeleteNodegroup) == 0 {
                it.tag(&tagged, KEEP, "").unwrap();
            }
        });
        let report = stage.carry_out(plan).await;
        let calls = account.calls();
        let hung = calls.iter().position(|it| it.outcome() == Hung);
        let deleted = (calls.iter()).position(|it| it.operation() == Operation::DeleteNodegroup);
        assert!(deleted < hung, "{nth}: {report}");
        spared += usize::from(account.exists(&node));
    }
    assert_ne!(spared, 0);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_hung_goes_out_again_only_after_a_new_read() {
    for operation in [Operation::DeleteNodegroup, Operation::TerminateInstances] {
        for kept in [false, true] {
            let stage = Stage::bare();
            let nodes = match operation {
                Operation::DeleteNodegroup => stage.ours.add_node_group("main"),
                // With no controller to end them, so both go in one call.
                _ => stage.ours.add_karpenter("default", 2),
            };
            let node = nodes.instances()[0].clone();
            let tagged = node.clone();
            stage.account.inject(Fault::hang().on(operation).times(1));
            stage.account.before_call(operation, 1, move |it| {
                if kept {
                    it.after(secs(10), move |it| it.tag(&tagged, KEEP, "").unwrap());
                }
            });
            let teardown = stage.teardown.clone().kubernetes(false);
            let inventory = teardown.discover(stage.ours.name()).await.unwrap();
            let report = teardown.run(inventory.plan(&destroy())).await;
            assert_eq!(stage.account.fault_hits(), [1]);
            assert_eq!(stage.account.exists(&node), kept, "{operation}: {report}");
            assert!(kept || report.outcome().is_clean(), "{operation}: {report}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_hangs_after_a_long_wait_is_tried_again() {
    let stage = Stage::bare();
    let (account, delete) = (&stage.account, Operation::DeleteNodegroup);
    let group = stage.ours.add_node_group("main").id().to_owned();
    account.pin(Delay::NodeGroupDeletion, secs(900));
    account.fail_deletion(&group, HealthIssue::new("InternalFailure"));
    account.after(secs(600), move |it| it.fail_deletion(&group, None));
    account.inject(Fault::hang().on(delete).from_call(2).times(1));
    stage.assert_clean(&stage.run(&destroy()).await);
    assert_eq!(stage.account.fault_hits(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_ec2_client_hides_no_auto_scaling_group() {
    let mut stage = Stage::bare();
    let group = stage.ours.add_self_managed_group("legacy", 1);
    stage.account.tag(group.id(), KEEP, "").unwrap();
    let in_an_unread_vpc = stage.ours.add_self_managed_group("other", 1);
    let it = &stage.account;
    let clients = Clients::new(it.region(), it.sts(), it.eks());
    stage.teardown = Teardown::new(clients.with_auto_scaling(it.auto_scaling()));
    let report = stage.run(&destroy()).await;
    assert_eq!(entry(&report, group.id()).fate(), Fate::Kept, "{report}");
    stage.assert_exist([in_an_unread_vpc.id()]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_listing_loses_no_kept_or_protected_node() {
    for operation in [
        Operation::ListNodegroups,
        Operation::DescribeAutoScalingGroups,
        Operation::DescribeInstances,
    ] {
        assert_no_node_is_lost(|stage| stage.account.inject(Fault::deny().on(operation))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn skipping_groups_that_cannot_be_read_loses_no_kept_or_protected_node() {
    assert_no_node_is_lost(|stage| {
        let denial = Fault::deny().on(Operation::DescribeAutoScalingGroups);
        stage.account.inject(denial);
        stage.set(|it| it.skip(Kind::AutoScalingGroup));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_in_a_skipped_kinds_listing_loses_no_kept_node() {
    let mut stage = Stage::bare();
    let nodes = stage.ours.add_node_group("main");
    stage.account.tag(&nodes.instances()[0], KEEP, "").unwrap();
    stage.set(|it| it.skip(Kind::Instance));
    let plan = stage.plan(&destroy()).await;
    let outage = Fault::server_error().on(Operation::DescribeInstances);
    stage.account.inject(outage.lasting(secs(300)));

    let report = stage.carry_out(plan).await;
    stage.assert_exist(nodes.instances());
    assert!(!report.outcome().is_clean(), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_kept_node_group_keeps_its_nodes_when_its_listing_misses_the_cluster() {
    let mut stage = Stage::bare();
    let nodes = stage.ours.add_node_group("main");
    stage.account.tag(nodes.id(), KEEP, "").unwrap();
    stage.use_eks(Flaws {
        no_parent: true,
        ..Flaws::default()
    });

    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Incomplete, "{report}");
    assert_eq!(report.unseen()[0].kind(), Some(Kind::NodeGroup));
    stage.assert_exist(nodes.instances());
    stage.assert_exist(nodes.auto_scaling_group());
}

fn with_a_kept_group(size: usize) -> (Stage, StagedNodes) {
    let stage = Stage::bare();
    let nodes = stage.ours.add_templated_group("batch", size);
    // Its instance profile has the same name, so the id alone does not say which to tag.
    let keep = |it: AutoScalingGroup| {
        let tags = it.tags().clone().with(KEEP, "");
        it.with_tags(tags)
    };
    stage.account.edit(nodes.id(), keep).unwrap();
    (stage, nodes)
}

#[tokio::test(start_paused = true)]
async fn what_a_kept_auto_scaling_group_uses_stays_at_any_size() {
    for (size, readable) in [(2, true), (0, true), (2, false), (0, false)] {
        let (stage, nodes) = with_a_kept_group(size);
        if !readable {
            let denial = Fault::deny().on(Operation::DescribeLaunchTemplateVersions);
            stage.account.inject(denial);
        }
        let report = stage.run(&destroy()).await;
        assert_eq!(report.outcome(), Outcome::Clean, "{report}");
        assert!(!stage.ours.exists());
        stage.assert_exist(nodes.instances());
        for id in [
            nodes.launch_template(),
            nodes.target_group(),
            nodes.security_group(),
        ] {
            let used = entry(&report, id.unwrap());
            assert_eq!(used.fate(), Fate::Kept, "{report}");
            assert_eq!(used.cause(), Some(Cause::InUse), "{report}");
            stage.assert_exist(id);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_kept_empty_group_keeps_its_profile_even_if_its_template_cannot_be_read() {
    for readable in [true, false] {
        let (mut stage, nodes) = with_a_kept_group(0);
        let profile = nodes.instance_profile().unwrap();
        stage.set(|it| it.take(profile));
        if !readable {
            let denial = Fault::deny().on(Operation::DescribeLaunchTemplateVersions);
            stage.account.inject(denial);
        }
        let report = stage.run(&destroy()).await;
        assert_eq!(report.outcome(), Outcome::Clean, "{report}");
        assert_eq!(stage.account.count(Operation::DeleteInstanceProfile), 0);
        let mut kinds = report.resources().iter().map(|it| it.kind());
        assert!(kinds.any(|kind| kind == Kind::InstanceProfile), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_resource_named_to_be_kept_stays_as_if_it_had_the_tag() {
    let mut stage = Stage::with_nodes();
    let front = (stage.ours).add_balancer(BalancerSetup::application("web/front"));
    let api = stage.ours.add_balancer(BalancerSetup::classic("web/api"));
    stage.set(|it| it.keep(front.id()).keep("sg-0typo"));

    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Clean, "{report}");
    assert_eq!(entry(&report, front.id()).cause(), Some(Cause::Vetoed));
    stage.assert_exist([front.id(), front.target_group().unwrap()]);
    stage.assert_exist(front.security_groups());
    stage.assert_gone([api.id(), "ci-a"]);
    assert_says(report.warnings().join("\n"), &["sg-0typo"]);
}

#[tokio::test(start_paused = true)]
async fn a_node_named_to_be_kept_holds_its_node_group_back() {
    let mut stage = Stage::bare();
    let nodes = stage.ours.add_node_group("main");
    stage.set(|it| it.keep(&nodes.instances()[1]));

    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Remains);
    assert_says(entry(&report, "main").reason(), &[&nodes.instances()[1]]);
    stage.assert_exist(nodes.instances());
}

#[tokio::test(start_paused = true)]
async fn a_sweep_refuses_the_name_of_a_self_managed_cluster_running_or_stopped() {
    let sweep = Options::new(Scope::Sweep).volumes(Volumes::DeleteAll);
    for &distribution in Distribution::ALL {
        for running in [true, false] {
            let stage = Stage::bare();
            (stage.account).add_self_managed_cluster("prod", distribution, running);

            let name = ClusterName::new("prod").unwrap();
            let report = stage.resume(&name, &sweep).await;
            assert_eq!(report.outcome(), Outcome::Refused, "{distribution:?}");
            assert_eq!(report.refusals()[0].guard(), Guard::MaybeSelfManaged);
            assert_eq!(stage.account.writes(), []);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn skipping_instances_does_not_hide_a_self_managed_cluster_that_was_seen() {
    let mut stage = Stage::bare();
    (stage.account).add_self_managed_cluster("prod", Distribution::HandBuilt, false);
    stage.set(|it| it.skip(Kind::Instance));

    let name = ClusterName::new("prod").unwrap();
    let report = stage.resume(&name, &Options::new(Scope::Sweep)).await;
    assert_eq!(report.outcome(), Outcome::Refused, "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_registered_cluster_loses_its_registration_and_nothing_else() {
    let mut stage = Stage::bare();
    let machines = (stage.account).add_self_managed_cluster("edge", Distribution::HandBuilt, true);
    stage.account.register_cluster("edge").unwrap();
    stage.may_change.push("edge".to_owned());

    let options = destroy().volumes(Volumes::DeleteAll);
    let name = ClusterName::new("edge").unwrap();
    let report = stage.resume(&name, &options).await;
    assert_eq!(report.outcome(), Outcome::Clean, "{report}");
    let writes = Vec::from_iter(stage.account.writes().iter().map(|it| it.operation()));
    assert_eq!(writes, [Operation::DeregisterCluster]);
    stage.assert_gone(["edge"]);
    stage.assert_exist(machines.ids());
}

#[tokio::test(start_paused = true)]
async fn a_registration_that_may_not_be_removed_names_the_permission() {
    let stage = Stage::bare();
    stage.account.register_cluster("edge").unwrap();
    (stage.account).inject(Fault::deny().on(Operation::DeregisterCluster));

    let name = ClusterName::new("edge").unwrap();
    let report = stage.resume(&name, &destroy()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_says(entry(&report, "edge").reason(), &["eks:DeregisterCluster"]);
}

#[tokio::test(start_paused = true)]
async fn a_self_managed_cluster_that_comes_after_a_sweeps_plan_stops_it() {
    let stage = Stage::bare();
    let name = ClusterName::new("prod").unwrap();
    let inventory = stage.teardown.discover(&name).await.unwrap();
    let plan = inventory.plan(&Options::new(Scope::Sweep));
    (stage.account).add_self_managed_cluster("prod", Distribution::HandBuilt, false);

    let report = stage.teardown.run(plan).await;
    assert_eq!(report.refusals()[0].guard(), Guard::MaybeSelfManaged);
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn skipped_nodes_keep_their_tags_whatever_else_fails() {
    for fault in [
        Fault::deny().on(Operation::DescribeInstanceAttribute),
        (Fault::server_error().on(Operation::DescribeInstances)).lasting(secs(300)),
    ] {
        let mut stage = Stage::bare();
        let nodes = stage.ours.add_node_group("main");
        stage.account.tag(&nodes.instances()[0], KEEP, "").unwrap();
        stage.set(|it| it.skip(Kind::Instance));
        stage.account.inject(fault);

        let report = stage.run(&destroy()).await;
        stage.assert_exist(nodes.instances());
        assert!(!report.outcome().is_clean(), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_machine_shows_the_name_in_use_by_a_tag_that_would_not_take_it() {
    for (key, value) in [
        ("KubernetesCluster", "prod"),
        ("kubernetes.io/cluster/prod", "shared"),
    ] {
        let stage = Stage::bare();
        let machine = Instance::new("i-0bad").with_state(InstanceState::Stopped);
        stage.account.put(machine.with_tags([(key, value)]));
        let etcd = Volume::new("vol-0e7cd").with_tags([("KubernetesCluster", "prod")]);
        stage.account.put(etcd);

        let sweep = Options::new(Scope::Sweep).volumes(Volumes::DeleteAll);
        let report = stage
            .resume(&ClusterName::new("prod").unwrap(), &sweep)
            .await;
        assert_eq!(report.outcome(), Outcome::Refused, "{report}");
        assert_eq!(report.refusals()[0].guard(), Guard::MaybeSelfManaged);
    }
}

#[tokio::test(start_paused = true)]
async fn take_never_takes_the_provider_of_a_cluster_that_lives() {
    let mut stage = Stage::bare();
    let abroad = stage.account.in_region("eu-west-1");
    let far = abroad.cluster("prod").oidc_provider().create().unwrap();
    let arns = [&stage.neighbour, &far].map(|it| it.oidc_provider().unwrap());
    stage.ours.vanish();
    stage.set(|it| arns.iter().fold(it, Teardown::take));

    let report = stage.run(&Options::new(Scope::Sweep)).await;
    stage.assert_exist(&arns);
    assert_says(entry(&report, &arns[0]).reason(), &["cluster ci-ab"]);
    assert_says(entry(&report, &arns[1]).reason(), &["Region"]);
}
