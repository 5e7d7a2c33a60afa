//! Whose a network interface is, and what it means for the security group that it holds.

use eks_teardown::Verdict::{Delete, Keep, Remain, Wait};
use eks_teardown::client::{
    Instance, InstanceState, LoadBalancer, LoadBalancerKind, NetworkInterface, Operation, Tags,
};
use eks_teardown::{Kind, Options, Scope};
use eks_teardown_mock::{BalancerSetup, Leak};

use crate::stage::*;

const INSTANCE_TAG: &str = "node.k8s.amazonaws.com/instance_id";
const TRUNK_TAG: &str = "vpcresources.k8s.aws/trunk-eni-id";

/// Detached, unmarked, in the cluster's VPC and in no security group.
fn interface(stage: &Stage, id: &str) -> NetworkInterface {
    NetworkInterface::new(id)
        .with_kind("interface")
        .with_available(true)
        .with_vpc(Some(stage.ours.vpc().id()))
}

fn instance(stage: &Stage, id: &str) -> Instance {
    Instance::new(id)
        .with_state(InstanceState::Running)
        .with_vpc(Some(stage.ours.vpc().id()))
}

#[tokio::test(start_paused = true)]
async fn any_one_mark_of_the_cni_claims_a_detached_interface_in_the_clusters_group() {
    let marks: [fn(NetworkInterface) -> NetworkInterface; 7] = [
        |it| it.with_description("aws-K8S-i-forgotten"),
        |it| it.with_description("aws-k8s-trunk-eni"),
        |it| it.with_description("aws-k8s-branch-eni"),
        |it| it.with_tags([(INSTANCE_TAG, "i-forgotten")]),
        |it| it.with_tags([(TRUNK_TAG, "eni-forgotten")]),
        |it| it.with_tags([("eks:eni:owner", "amazon-vpc-cni")]),
        |it| it.with_tags([("eks:kubernetes-cni-node-name", "node")]),
    ];
    for (index, mark) in marks.into_iter().enumerate() {
        let stage = Stage::bare();
        let in_group =
            |id| interface(&stage, id).with_security_groups([stage.ours.security_group()]);
        let stranger = stage.account.put(instance(&stage, "i-stranger"));
        let attached = in_group("eni-attached").with_instance(Some(stranger.as_str()));
        let ids = [
            mark(in_group("eni-leak")),
            mark(attached.with_available(false)),
            mark(interface(&stage, "eni-outside")),
            in_group("eni-plain"),
        ]
        .map(|it| stage.account.put(it));

        let plan = stage.plan(&destroy()).await;
        let verdicts = ids.map(|id| verdict(&plan, &id));
        assert_eq!(verdicts, [Some(Delete), None, None, None], "mark {index}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_interface_made_for_another_instance_goes_only_once_that_has_ended() {
    for (state, tags, expected) in [
        (InstanceState::Running, Tags::new(), Keep),
        (InstanceState::Stopped, Tags::new(), Keep),
        (InstanceState::Terminated, Tags::new(), Delete),
        (InstanceState::Terminated, [(KEEP, "")].into(), Keep),
    ] {
        let stage = Stage::bare();
        let other = instance(&stage, "i-other").with_state(state.clone());
        stage.account.put(other.with_tags(tags));
        let [theirs, leak] = ["other", "forgotten"].map(|name| {
            let made = interface(&stage, &format!("eni-{name}"))
                .with_security_groups([stage.ours.security_group()])
                .with_description(format!("aws-K8S-i-{name}"));
            stage.account.put(made)
        });
        let plan = stage.plan(&destroy()).await;
        assert_eq!(verdict(&plan, &theirs), Some(expected), "{state}");
        assert_eq!(verdict(&plan, &leak), Some(Delete), "{state}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_control_planes_description_counts_only_on_what_eks_made_in_its_vpc() {
    let stage = Stage::bare();
    let described = |id| interface(&stage, id).with_description("Amazon EKS ci-a");
    let other_vpc = stage.account.add_vpc();
    let ids = [
        described("eni-managed").with_managed(true),
        described("eni-in-group").with_security_groups([stage.ours.security_group()]),
        described("eni-by-hand"),
        described("eni-elsewhere")
            .with_managed(true)
            .with_vpc(Some(other_vpc.id())),
    ]
    .map(|it| stage.account.put(it));
    let plan = stage.plan(&destroy()).await;
    let verdicts = ids.map(|id| verdict(&plan, &id));
    assert_eq!(verdicts, [Some(Wait), Some(Wait), None, None]);
}

#[tokio::test(start_paused = true)]
async fn a_branch_interface_is_listed_once_it_has_left_its_nodes_trunk() {
    let stage = Stage::bare();
    let node = stage
        .ours
        .put(instance(&stage, "i-node").with_tags([OWNED]));
    let in_group = |id| interface(&stage, id).with_security_groups([stage.ours.security_group()]);
    let trunk = in_group("eni-trunk").with_instance(Some(node.as_str()));
    let branch = |id, trunk| in_group(id).with_tags([(TRUNK_TAG, trunk)]);
    let ids = [
        trunk.with_available(false),
        branch("eni-on-it", "eni-trunk").with_available(false),
        branch("eni-off-it", "eni-trunk"),
        branch("eni-unknown", "eni-other").with_available(false),
    ]
    .map(|it| stage.ours.put(it));
    let plan = stage.plan(&destroy()).await;
    let verdicts = ids.map(|id| verdict(&plan, &id));
    assert_eq!(verdicts, [None, None, Some(Delete), Some(Wait)]);
}

#[tokio::test(start_paused = true)]
async fn a_kept_leak_does_not_keep_the_instance_that_it_was_made_for() {
    let stage = Stage::bare();
    let node = stage
        .ours
        .put(instance(&stage, "i-node").with_tags([OWNED]));
    let kept = interface(&stage, "eni-kept").with_tags([(INSTANCE_TAG, &*node), (KEEP, "")]);
    let kept = stage.ours.put(kept);
    let plan = stage.plan(&destroy()).await;
    assert_eq!(verdict(&plan, &kept), Some(Keep));
    assert_eq!(verdict(&plan, &node), Some(Delete));
}

#[tokio::test(start_paused = true)]
async fn prepare_awaits_a_balancers_interfaces_and_takes_only_the_cnis_with_the_nodes() {
    let stage = Stage::bare();
    let balancer = BalancerSetup::classic("web/front").orphaned();
    let ids = [
        stage.ours.add_balancer(balancer).interfaces()[0].clone(),
        stage.ours.add_leaked_interface(Leak::Cni),
        stage
            .ours
            .put(interface(&stage, "eni-terraform").with_tags([OWNED])),
    ];
    let inventory = stage.discover().await;
    for (scope, expected) in [
        (Scope::Prepare, [Wait, Keep, Keep]),
        (Scope::PrepareNodes, [Wait, Delete, Keep]),
    ] {
        let plan = inventory.plan(&Options::new(scope));
        assert_eq!(ids.each_ref().map(|id| step(&plan, id).verdict()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_goes_only_if_what_holds_it_is_the_clusters_or_may_let_go() {
    let stage = Stage::bare();
    let vpc = stage.ours.vpc();
    let balancer = |name, tags: Tags| {
        let balancer = LoadBalancer::new(name).with_kind(LoadBalancerKind::Classic);
        let id = stage.account.put(balancer.with_vpc(Some(vpc.id())));
        stage.account.change(&id, |it| it.with_tags(tags)).unwrap();
    };
    let kept = Tags::from([OWNED, (KEEP, "")]);
    balancer("theirs", Tags::new());
    balancer("kept", kept.clone());
    for (id, tags) in [
        ("i-theirs", Tags::new()),
        ("i-kept", kept.clone()),
        ("i-ours", [OWNED].into()),
    ] {
        stage.account.put(instance(&stage, id).with_tags(tags));
    }
    let busy = |id| interface(&stage, id).with_available(false);
    let managed = |id| busy(id).with_managed(true);
    let holders = [
        (interface(&stage, "eni-plain"), Remain),
        (interface(&stage, "eni-kept").with_tags(kept), Keep),
        (interface(&stage, "eni-ours").with_tags([OWNED]), Delete),
        (managed("eni-fargate"), Delete),
        (
            managed("eni-on-theirs").with_instance(Some("i-theirs")),
            Remain,
        ),
        (busy("eni-on-kept").with_instance(Some("i-kept")), Keep),
        (busy("eni-on-ours").with_instance(Some("i-ours")), Delete),
        (
            managed("eni-elb-theirs").with_description("ELB theirs"),
            Remain,
        ),
        (managed("eni-elb-kept").with_description("ELB kept"), Keep),
        (managed("eni-elb-gone").with_description("ELB gone"), Delete),
    ]
    .map(|(holder, expected)| {
        let group = stage.ours.add_security_group(holder.id(), [OWNED]);
        let id = stage.account.put(holder.with_security_groups([&group]));
        (id, group, expected)
    });

    let plan = stage.plan(&destroy()).await;
    for (holder, group, expected) in &holders {
        assert_eq!(step(&plan, group).verdict(), *expected, "{holder}");
    }
    assert_eq!(verdict(&plan, "eni-elb-theirs"), None);
    assert_eq!(verdict(&plan, "eni-elb-gone"), Some(Wait));
}

#[tokio::test(start_paused = true)]
async fn with_interfaces_skipped_a_group_still_outwaits_its_balancers() {
    let mut stage = Stage::bare();
    stage.set(|it| it.skip(Kind::NetworkInterface));
    let balancer = BalancerSetup::classic("web/front").orphaned();
    let group = stage.ours.add_balancer(balancer).security_groups()[0].clone();
    assert_eq!(verdict(&stage.plan(&destroy()).await, &group), Some(Delete));
}

#[tokio::test(start_paused = true)]
async fn no_delete_is_sent_for_a_group_that_something_of_ours_still_holds() {
    let stage = Stage::bare();
    stage.ours.vanish();
    let group = stage.ours.add_security_group("held", [OWNED]);
    let stuck = interface(&stage, "eni-stuck").with_security_groups([&group]);
    let stuck = stage
        .ours
        .put(stuck.with_tags([OWNED]).with_available(false));
    let free = stage.ours.add_security_group("free", [OWNED]);
    let _ = stage.run(&sweep()).await;
    stage.assert_exist([&group, &stuck]);
    stage.assert_gone([&free]);
    assert_eq!(stage.account.count(Operation::DeleteSecurityGroup), 1);
}

#[tokio::test(start_paused = true)]
async fn the_interface_of_a_classic_balancer_that_came_back_during_a_scan_is_not_awaited() {
    let stage = Stage::bare();
    let setup = BalancerSetup::classic("web/front").orphaned();
    let name = stage.ours.add_balancer(setup).id().to_owned();
    let earlier = stage.discover().await;
    let balancer = stage.account.resource(&name).unwrap();
    stage.account.remove(&name).unwrap();
    let new = interface(&stage, "eni-new").with_description(format!("ELB {name}"));
    stage
        .account
        .before_call(Operation::DescribeNetworkInterfaces, 1, move |account| {
            account.put(balancer);
            account.put(new.with_available(false));
        });

    let found = stage.teardown.discover(earlier).await.unwrap();
    let plan = found.plan(&destroy());
    assert_eq!(verdict(&plan, "eni-new"), Some(Remain), "{plan}");
}
