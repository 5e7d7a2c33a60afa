//! What counts as evidence, and what is a veto.

use eks_teardown::client::{
    AutoScalingGroup, Instance, InstanceState, LaunchTemplate, LoadBalancer, LoadBalancerKind,
    NetworkInterface, OidcProvider, Operation, SecurityGroup, Tags, TargetGroup, Volume,
    VolumeState, VpcPartKind,
};
use eks_teardown::{Fate, Outcome, Verdict, Volumes};
use eks_teardown_mock::{
    Account, BalancerSetup, Controller, ControllerState, Delay, Kind, Leak, NodeGroupSetup,
    Resource, StagedVpc, VolumeSetup,
};

use crate::stage::*;

/// One idle resource of each kind that lies in a VPC, with these tags.
fn in_vpc(account: &Account, vpc: &StagedVpc, name: &str, tags: &Tags) -> Vec<Resource> {
    let (id, subnets) = (Some(vpc.id()), vpc.subnets());
    let arn = |path| account.arn("elasticloadbalancing", &format!("{path}/{name}/1"));
    let balancer = |name: String, kind| LoadBalancer::new(name).with_kind(kind).with_vpc(id);
    let all: [Resource; 7] = [
        balancer(format!("classic-{name}"), LoadBalancerKind::Classic).into(),
        balancer(arn("loadbalancer/app"), LoadBalancerKind::Application).into(),
        TargetGroup::new(arn("targetgroup")).with_vpc(id).into(),
        AutoScalingGroup::new(format!("asg-{name}"))
            .with_subnets(subnets)
            .into(),
        Instance::new(format!("i-{name}"))
            .with_state(InstanceState::Running)
            .with_vpc(id)
            .into(),
        NetworkInterface::new(format!("eni-{name}"))
            .with_kind("interface")
            .with_available(true)
            .with_vpc(id)
            .into(),
        SecurityGroup::new(format!("sg-{name}"))
            .with_name(name)
            .with_vpc(id)
            .into(),
    ];
    all.map(|it| it.with_tags(tags.clone())).into()
}

/// The same, with the kinds that lie in none.
fn of_each_kind(stage: &Stage, name: &str, tags: &Tags) -> Vec<Resource> {
    let template = LaunchTemplate::new(format!("lt-{name}")).with_name(name);
    let volume = Volume::new(format!("vol-{name}")).with_state(VolumeState::Available);
    let mut all = in_vpc(&stage.account, &stage.ours.vpc(), name, tags);
    all.extend([
        template.with_tags(tags.clone()).into(),
        volume.with_tags(tags.clone()).into(),
    ]);
    all
}

fn everything() -> eks_teardown::Options {
    destroy()
        .volumes(Volumes::DeleteAll)
        .revoke_foreign_rules(true)
        .disable_protection(true)
        .delete_configured_logs(true)
}

#[tokio::test(start_paused = true)]
async fn the_owned_tag_is_evidence_on_every_kind() {
    let stage = Stage::bare();
    let all = of_each_kind(&stage, "ours", &[OWNED].into());
    let ids: Vec<_> = all.into_iter().map(|it| stage.ours.put(it)).collect();
    let plan = stage.plan(&everything()).await;
    for id in &ids {
        assert_says(
            step(&plan, id).evidence(),
            &["kubernetes.io/cluster/ci-a=owned"],
        );
    }
    stage.assert_clean(&stage.carry_out(plan).await);
}

#[tokio::test(start_paused = true)]
async fn a_name_a_selector_or_a_near_tag_is_no_evidence_on_any_kind() {
    let stage = Stage::with_nodes();
    let decoys = [
        ("Name", "ci-a"),
        ("karpenter.sh/discovery", "ci-a"),
        ("ebs.csi.aws.com/cluster", "true"),
        ("kubernetes.io/cluster/ci-a-", "owned"),
        ("kubernetes.io/cluster/ci", "owned"),
        ("kubernetes.io/cluster/CI-A", "owned"),
        ("kubernetes.io/cluster/*", "owned"),
        ("elbv2.k8s.aws/cluster", "ci-a "),
        ("elbv2.k8s.aws/cluster", "cia"),
        ("eks:eks-cluster-name", "ci-?"),
        ("eks:cluster-name", ""),
    ];
    for (index, tag) in decoys.into_iter().enumerate() {
        for decoy in of_each_kind(&stage, &format!("ci-a-{index}"), &[tag].into()) {
            stage.account.put(decoy);
        }
    }
    let report = stage.run(&everything()).await;
    stage.assert_clean(&report);
    assert!(
        report
            .resources()
            .iter()
            .all(|it| it.fate() == Fate::Deleted),
        "{report}"
    );
}

#[tokio::test(start_paused = true)]
async fn each_veto_keeps_every_kind_under_every_override() {
    let stage = Stage::bare();
    let vetoes = [
        Tags::from([OWNED, (KEEP, "")]),
        Tags::from([OWNED, (KEEP, "false")]),
        Tags::from([(OWNED.0, "shared")]),
        Tags::from([(OWNED.0, "shared"), ("elbv2.k8s.aws/cluster", "ci-a")]),
        Tags::from([(OWNED.0, "Owned")]),
        Tags::from([OWNED, ("kubernetes.io/cluster/ci-b", "owned")]),
        Tags::from([OWNED, ("kubernetes.io/cluster/ci-b", "shared")]),
        Tags::from([OWNED, ("eks:eks-cluster-name", "ci-ab")]),
    ];
    let mut ids = Vec::new();
    for (index, tags) in vetoes.iter().enumerate() {
        let all = of_each_kind(&stage, &format!("kept{index}"), tags);
        ids.extend(all.into_iter().map(|it| stage.account.put(it)));
    }
    let report = stage.run(&everything()).await;
    stage.assert_clean(&report);
    for id in &ids {
        assert_eq!(entry(&report, id).fate(), Fate::Kept, "{id}");
        assert_ne!(entry(&report, id).reason(), "");
    }
}

#[tokio::test(start_paused = true)]
async fn the_keep_tag_holds_on_kinds_whose_tags_take_a_call_of_their_own() {
    let stage = Stage::new(|it| it.logging().oidc_provider());
    let profile = stage.ours.add_karpenter("default", 0);
    let provider = stage.ours.oidc_provider().unwrap();
    let kept = [profile.instance_profile().unwrap(), &provider, LOG_GROUP];
    for id in kept {
        stage.account.tag(id, KEEP, "").unwrap();
    }
    stage.assert_ended(&stage.run(&everything()).await, Outcome::Clean, &kept);
}

#[tokio::test(start_paused = true)]
async fn the_right_tag_in_another_vpc_is_another_clusters() {
    for live in [true, false] {
        let mut stage = Stage::bare();
        for twin in in_vpc(
            &stage.account,
            &stage.account.add_vpc(),
            "twin",
            &[OWNED].into(),
        ) {
            stage.account.put(twin);
        }
        if !live {
            stage.ours.add_leaked_interface(Leak::Cni);
            stage.ours.vanish();
            let vpc = stage.ours.vpc();
            stage.set(|it| it.vpc(vpc.id()));
        }
        stage.assert_clean(&stage.run(&everything()).await);
    }
}

#[tokio::test(start_paused = true)]
async fn what_the_live_cluster_made_is_its_own_by_id_alone() {
    let stage = Stage::bare();
    let nodes = stage
        .ours
        .add_node_group(NodeGroupSetup::new("main").remote_access());
    for id in [
        &stage.ours.security_group(),
        nodes.remote_access_group().unwrap(),
    ] {
        stage
            .account
            .change(id, |it| it.with_tags(Tags::new()))
            .unwrap();
    }
    // The rule makes EKS strand its group.
    let other = stage.ours.add_security_group("nodes", [OWNED]);
    stage
        .account
        .add_rule(&other, Default::default(), &stage.ours.security_group());
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn being_used_by_the_cluster_proves_nothing() {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::application("web/front").orphaned());
    let office = stage.foreign_group("office", Tags::new());
    let node = stage.ours.ids(Kind::Instance).remove(0);
    stage
        .account
        .edit(&node, |it: Instance| it.with_security_groups([&office]))
        .unwrap();
    stage
        .account
        .edit(balancer.id(), |it: LoadBalancer| {
            it.with_security_groups([&office])
        })
        .unwrap();
    stage
        .ours
        .add_volume(VolumeSetup::new("db/imported").pre_existing());
    stage.assert_clean(&stage.run(&everything()).await);
}

#[tokio::test(start_paused = true)]
async fn a_group_that_a_stranger_uses_stays_whole() {
    let stage = Stage::new(|it| it.node_security_group());
    let group = stage.ours.node_security_group();
    let theirs = stage.neighbour.ids(Kind::Instance).remove(0);
    // Their CNI has just made this one, and not yet attached it.
    let fresh = stage.neighbour.add_leaking_interface(Leak::Cni, &theirs);
    stage
        .account
        .edit(&fresh, |it: NetworkInterface| {
            it.with_security_groups([&group])
                .with_available(true)
                .with_instance(None)
        })
        .unwrap();
    stage.account.add_rule(
        &stage.neighbour.security_group(),
        Default::default(),
        &group,
    );

    let report = stage.run(&everything()).await;
    assert_eq!(stage.left(), [group.as_str()], "{report}");
    assert_says(entry(&report, &group).reason(), &[&fresh]);
}

#[tokio::test(start_paused = true)]
async fn a_kept_instance_keeps_whatever_would_take_it_along() {
    let stage = Stage::with_nodes();
    let groups = [
        stage.ours.add_node_group("kept"),
        stage.ours.add_self_managed_group("kept", 1),
        stage.ours.add_karpenter("kept", 1),
        stage.ours.add_auto_mode(1),
    ];
    let kept = groups.each_ref().map(|it| it.instances()[0].clone());
    for id in &kept {
        stage.account.tag(id, KEEP, "").unwrap();
    }
    let report = stage.run(&everything()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    stage.assert_exist(kept);
    stage.assert_gone([stage.ours.id_of(Kind::NodeGroup, "main")]);
}

#[tokio::test(start_paused = true)]
async fn a_kept_node_group_or_auto_mode_balancer_keeps_the_cluster() {
    let balancer = BalancerSetup::network("web/auto").by(Controller::AutoMode);
    for is_balancer in [true, false] {
        let stage = Stage::bare();
        let kept = match is_balancer {
            true => stage
                .ours
                .add_balancer(balancer.clone().tag(KEEP, ""))
                .id()
                .to_owned(),
            false => stage
                .ours
                .add_node_group(NodeGroupSetup::new("main").tag(KEEP, ""))
                .id()
                .to_owned(),
        };
        let report = stage.run(&everything()).await;
        assert_eq!(report.outcome(), Outcome::Remains, "{report}");
        stage.assert_exist(["ci-a", &kept]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_of_an_unmarked_group_is_not_fought_over() {
    let stage = Stage::bare();
    let nodes = stage.ours.add_self_managed_group("legacy", 1);
    stage
        .account
        .change(nodes.id(), |it| it.with_tags(Tags::new()))
        .unwrap();
    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_says(
        entry(&report, &nodes.instances()[0]).reason(),
        &[nodes.id()],
    );
    stage.assert_exist(nodes.instances());
}

#[tokio::test(start_paused = true)]
async fn only_the_clusters_own_oidc_provider_goes() {
    let stage = Stage::with_nodes();
    let ours = stage.ours.oidc_provider().unwrap();
    let arn = |issuer| stage.account.arn("iam", &format!("oidc-provider/{issuer}"));
    for decoy in [
        ours.replace("us-west-2", "eu-west-1"),
        format!("{ours}0"),
        arn("oidc.eks.us-west-2.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF"),
        arn("token.actions.githubusercontent.com"),
    ] {
        stage.account.put(OidcProvider::new(decoy));
    }
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn an_oidc_provider_whose_cluster_was_never_seen_stays_with_a_warning() {
    let stage = Stage::with_nodes();
    let (earlier, provider) = (stage.discover().await, stage.ours.oidc_provider().unwrap());
    stage.ours.vanish();

    let report = stage.run(&sweep()).await;
    stage.assert_ended(&report, Outcome::Clean, &[&provider]);
    assert_says(report.warnings().concat(), &["OIDC"]);
    stage.assert_clean(&stage.resume(earlier, &sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn the_network_and_roles_are_never_deleted_even_when_tagged_owned() {
    let stage = Stage::with_nodes();
    let vpc = stage.ours.vpc();
    let parts = [
        VpcPartKind::InternetGateway,
        VpcPartKind::NatGateway,
        VpcPartKind::Endpoint,
    ];
    let mut ids = Vec::from(parts.map(|kind| stage.account.add_vpc_part(&vpc, kind)));
    ids.extend([vpc.id(), &vpc.subnets()[0], vpc.default_group()].map(str::to_owned));
    ids.push(stage.ours.node_role());
    for id in &ids {
        stage.account.tag(id, OWNED.0, OWNED.1).unwrap();
    }
    stage.assert_clean(&stage.run(&everything()).await);
    stage.assert_exist(ids);
}

#[tokio::test(start_paused = true)]
async fn the_run_deletes_what_the_plan_showed_and_nothing_that_it_kept() {
    let stage = Stage::lived_in();
    stage.ours.add_security_group("kept", [OWNED, (KEEP, "")]);
    // Dead controllers leave every delete to the run.
    for controller in [Controller::LoadBalancerController, Controller::Karpenter] {
        stage.ours.set_controller(controller, ControllerState::Dead);
    }
    let plan = stage.plan(&destroy()).await;
    let kept = plan
        .steps()
        .iter()
        .filter(|it| it.verdict() == Verdict::Keep);
    let kept: Vec<_> = kept.map(|it| it.id()).collect();
    let staged = stage.ours.snapshot();
    stage.assert_ended(&stage.carry_out(plan.clone()).await, Outcome::Clean, &kept);

    assert!(plan.steps().iter().all(|it| !it.evidence().is_empty()));
    assert_eq!(
        stage.account.count(Operation::DeleteObject),
        plan.objects().len()
    );
    for call in stage
        .account
        .writes()
        .iter()
        .filter(|it| it.operation() != Operation::DeleteObject)
    {
        let id = &call.resources()[0];
        let name = id.rsplit('/').next().unwrap();
        // A node's interfaces show only once it has leaked them.
        let later =
            staged.get(id).is_none() || call.operation() == Operation::DeleteNetworkInterface;
        assert!(
            later
                || plan
                    .steps()
                    .iter()
                    .any(|it| it.id() == id || it.id() == name),
            "{call:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_keep_tag_added_after_the_plan_is_honoured() {
    let stage = Stage::bare();
    let all = of_each_kind(&stage, "ours", &[OWNED].into());
    let ids: Vec<_> = all.into_iter().map(|it| stage.ours.put(it)).collect();
    let plan = stage.plan(&everything()).await;
    for id in &ids {
        stage.account.tag(id, KEEP, "").unwrap();
    }
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    stage.assert_ended(&stage.carry_out(plan).await, Outcome::Clean, &ids);
}

/// A cluster whose node group holds everything up, and the ids of what waits its turn.
fn with_a_queue() -> (Stage, Vec<String>) {
    let mut stage = Stage::with_nodes();
    stage.set(|it| it.kubernetes(false));
    stage.account.pin(Delay::NodeGroupDeletion, mins(5));
    let pool = stage.ours.add_karpenter("default", 0);
    let loose = Instance::new("i-loose")
        .with_state(InstanceState::Running)
        .with_tags([OWNED]);
    let ids = vec![
        stage.ours.put(loose.with_vpc(Some(stage.ours.vpc().id()))),
        pool.launch_template().unwrap().to_owned(),
        pool.instance_profile().unwrap().to_owned(),
        stage.ours.add_security_group("extra", [OWNED]),
        stage.ours.add_volume(VolumeSetup::new("db/data")),
    ];
    (stage, ids)
}

#[tokio::test(start_paused = true)]
async fn a_keep_tag_added_while_a_resource_waits_its_turn_is_honoured() {
    let (stage, mut ids) = with_a_queue();
    ids.extend(stage.ours.oidc_provider());
    for id in &ids {
        stage.tag_after(mins(1), id, (KEEP, ""));
    }
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    stage.assert_ended(&stage.run(&everything()).await, Outcome::Clean, &ids);
}

#[tokio::test(start_paused = true)]
async fn what_loses_its_mark_during_the_run_stays_and_is_not_called_deleted() {
    let (stage, ids) = with_a_queue();
    let untagged = ids.clone();
    stage.account.after(mins(1), move |account| {
        for id in untagged {
            account.change(&id, |it| it.with_tags(Tags::new())).unwrap();
        }
    });
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    stage.assert_ended(&stage.run(&everything()).await, Outcome::Clean, &ids);
}

#[tokio::test(start_paused = true)]
async fn a_keep_tag_added_to_what_the_cluster_takes_along_is_honoured() {
    let stage = Stage::with_nodes();
    stage.account.pin(Delay::NodeGroupDeletion, mins(5));
    let group = stage.ours.security_group();
    stage.tag_after(mins(1), &group, (KEEP, ""));
    let report = stage.run(&destroy()).await;
    assert!(stage.account.exists(&group), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_namesake_at_work_in_another_vpc_keeps_what_lies_in_no_vpc() {
    let stage = Stage::bare();
    let tags = Tags::from([OWNED]);
    for twin in in_vpc(&stage.account, &stage.account.add_vpc(), "twin", &tags) {
        stage.account.put(twin);
    }
    let template = LaunchTemplate::new("lt-twin").with_name("twin");
    stage.account.put(template.with_tags(tags.clone()));
    let volume = Volume::new("vol-twin").with_state(VolumeState::Available);
    stage.account.put(volume.with_tags(tags));

    let report = stage.run(&everything()).await;
    assert_eq!(stage.left(), [""; 0], "{report}");
    stage.assert_exist(["lt-twin", "vol-twin"]);
}
