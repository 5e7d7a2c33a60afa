//! Tags and rules that people really have, and that look like more than they are.

use eks_teardown::client::{Direction, Instance, InstanceState, Operation, TargetGroup};
use eks_teardown::{Outcome, Verdict};
use eks_teardown_mock::{BalancerSetup, Fault, NodeGroupSetup};

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn a_bastion_labelled_with_the_old_cluster_key_is_not_the_clusters() {
    let stage = Stage::with_nodes();
    let label = [("KubernetesCluster", "ci-a")];
    let bastion = Instance::new("i-0bastion")
        .with_state(InstanceState::Running)
        .with_vpc(Some(stage.ours.vpc().id()))
        .with_tags(label);
    let bastion = stage.account.put(bastion);
    let group = stage.foreign_group("bastion", label);
    stage.assert_clean(&stage.run(&destroy()).await);
    assert!(stage.writes_to(&bastion).is_empty() && stage.writes_to(&group).is_empty());
}

#[tokio::test(start_paused = true)]
async fn prepare_leaves_a_target_group_that_its_user_tagged_for_auto_mode() {
    let stage = Stage::with_nodes();
    let arn = "arn:aws:elasticloadbalancing:us-west-2:111122223333:targetgroup/by-terraform/1";
    stage
        .ours
        .put(TargetGroup::new(arn).with_vpc(Some(stage.ours.vpc().id())));
    stage
        .account
        .tag(arn, "eks:eks-cluster-name", "ci-a")
        .unwrap();
    assert_eq!(stage.run(&prepare()).await.outcome(), Outcome::Clean);
    stage.assert_exist([arn]);
}

#[tokio::test(start_paused = true)]
async fn a_node_group_that_fails_on_a_rule_goes_once_the_rule_may() {
    let stage = Stage::new(|it| it.node_security_group());
    let nodes = stage
        .ours
        .add_node_group(NodeGroupSetup::new("main").remote_access());
    let access = nodes.remote_access_group().unwrap();
    stage.account.add_rule(
        &stage.ours.node_security_group(),
        Direction::Ingress,
        access,
    );
    stage.assert_clean(&stage.run(&destroy()).await);
    assert_eq!(stage.account.count(Operation::DeleteNodegroup), 2);
}

#[tokio::test(start_paused = true)]
async fn nodes_stay_while_their_volumes_cannot_be_read() {
    let stage = Stage::with_nodes();
    stage.ours.add_karpenter("default", 1);
    stage
        .account
        .inject(Fault::deny().on(Operation::DescribeVolumes));
    assert_eq!(stage.run(&destroy()).await.outcome(), Outcome::Incomplete);
    assert_eq!(stage.account.writes().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn prepare_does_not_delete_a_balancer_that_a_spared_object_would_make_again() {
    let stage = Stage::with_nodes();
    let balancer = stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    stage
        .account
        .tag(balancer.target_group().unwrap(), KEEP, "")
        .unwrap();
    let plan = stage.plan(&prepare()).await;
    assert_eq!(step(&plan, balancer.id()).verdict(), Verdict::Remain);
    assert_eq!(stage.carry_out(plan).await.outcome(), Outcome::Remains);
    assert!(stage.writes_to(balancer.id()).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_kept_instance_keeps_its_group_also_after_a_scan_that_could_not_see_it() {
    let stage = Stage::with_nodes();
    let nodes = stage.ours.add_karpenter("default", 1);
    stage.account.tag(&nodes.instances()[0], KEEP, "").unwrap();
    stage
        .account
        .inject(Fault::deny().on(Operation::DescribeInstances));
    let blind = stage.discover().await;
    stage.account.clear_faults();
    assert_eq!(
        stage.resume(blind, &destroy()).await.outcome(),
        Outcome::Clean
    );
}
