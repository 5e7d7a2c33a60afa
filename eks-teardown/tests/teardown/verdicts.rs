//! What the plan says of a resource whose fate hangs on another's.

use eks_teardown::Verdict::{Delete, Keep, Remain, Wait};
use eks_teardown::client::{
    AutoScalingGroup, Direction, Instance, InstanceState, Tags, Volume, VolumeState,
};
use eks_teardown::{Kind, Options, Outcome, Scope, Volumes};
use eks_teardown_mock::{NodeGroupSetup, Resource};

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn what_goes_with_an_owner_that_must_stay_stays_too() {
    let stage = Stage::bare();
    let nodes = stage.ours.add_self_managed_group("workers", 2);
    let [kept, other] = nodes.instances() else {
        panic!("two nodes were staged");
    };
    stage.account.tag(kept, KEEP, "").unwrap();
    let plan = stage.plan(&destroy()).await;
    let verdicts = [kept, nodes.id(), other].map(|id| step(&plan, id).verdict());
    assert_eq!(verdicts, [Keep, Remain, Remain]);
}

#[tokio::test(start_paused = true)]
async fn the_plan_shows_that_a_foreign_rule_will_strand_the_clusters_own_group() {
    let stage = Stage::bare();
    let group = stage.ours.security_group();
    let database = stage.foreign_group("database", [("team", "data")]);
    let rule = stage
        .account
        .add_rule(&database, Direction::Ingress, &group);

    let plan = stage.plan(&destroy()).await;
    assert_eq!(step(&plan, &group).verdict(), Remain);
    assert_says(step(&plan, &group).reason(), &[&rule]);
    let plan = stage.plan(&destroy().revoke_foreign_rules(true)).await;
    assert_eq!(step(&plan, &group).verdict(), Wait);
}

#[tokio::test(start_paused = true)]
async fn a_healthy_node_groups_own_security_group_is_left_to_eks_though_a_rule_refers_to_it() {
    let stage = Stage::bare();
    let nodes = stage
        .ours
        .add_node_group(NodeGroupSetup::new("main").remote_access());
    let group = nodes.remote_access_group().unwrap();
    let other = stage.ours.add_security_group("pods", [OWNED]);
    stage.account.add_rule(&other, Direction::Ingress, group);
    assert_eq!(verdict(&stage.plan(&destroy()).await, group), Some(Wait));
}

#[tokio::test(start_paused = true)]
async fn the_plan_leaves_the_cluster_to_others_in_a_sweep_and_in_place_for_a_kept_node_group() {
    let stage = Stage::with_nodes();
    assert_eq!(verdict(&stage.plan(&sweep()).await, "ci-a"), Some(Wait));
    let kept = NodeGroupSetup::new("gpu").tag(KEEP, "");
    stage.ours.add_node_group(kept);
    let plan = stage.plan(&destroy()).await;
    assert_eq!(verdict(&plan, "ci-a"), Some(Remain));
    assert_says(step(&plan, "ci-a").reason(), &["gpu"]);
}

#[tokio::test(start_paused = true)]
async fn a_group_that_lost_its_tags_since_the_last_scan_is_shown_as_kept() {
    let stage = Stage::bare();
    let nodes = stage.ours.add_self_managed_group("workers", 0);
    let earlier = stage.discover().await;
    let relabel = |it: Resource| it.with_tags([("team", "data")]);
    stage.account.change(nodes.id(), relabel).unwrap();
    let found = stage.teardown.discover(earlier).await.unwrap();
    assert_eq!(verdict(&found.plan(&destroy()), nodes.id()), Some(Keep));
}

#[tokio::test(start_paused = true)]
async fn a_volume_made_before_the_last_sight_of_the_cluster_is_its_own() {
    let stage = Stage::bare();
    let skipping = stage.teardown.clone().skip(Kind::Volume);
    let first = skipping.discover(stage.ours.name()).await.unwrap();
    tokio::time::sleep(mins(10)).await;
    let volume = Volume::new("vol-1")
        .with_state(VolumeState::Available)
        .with_created_at(Some(stage.account.now()));
    stage.ours.put(Resource::from(volume).with_tags([OWNED]));
    tokio::time::sleep(mins(10)).await;
    let last = skipping.discover(first).await.unwrap();
    stage.ours.vanish();

    let options = sweep().volumes(Volumes::DeleteAll);
    let report = stage.resume(last, &options).await;
    stage.assert_ended(&report, Outcome::Clean, &[]);
}

#[tokio::test(start_paused = true)]
async fn prepare_takes_the_group_that_failed_a_node_group_only_with_the_nodes() {
    let stage = Stage::new(|it| it.node_security_group());
    let nodes = stage
        .ours
        .add_node_group(NodeGroupSetup::new("main").remote_access());
    let group = nodes.remote_access_group().unwrap();
    let other = stage.ours.node_security_group();
    stage.account.add_rule(&other, Direction::Ingress, group);
    stage.ours.terraform_destroy().await.unwrap_err();

    for (scope, expected) in [(Scope::Prepare, Keep), (Scope::PrepareNodes, Delete)] {
        let plan = stage.plan(&Options::new(scope)).await;
        assert_eq!(verdict(&plan, group), Some(expected), "{plan}");
    }
}

/// A self-managed group that does not pass its tags on: its id, and its one instance's.
fn group_with_an_untagged_instance(stage: &Stage) -> (String, String) {
    let nodes = stage.ours.add_self_managed_group("workers", 1);
    let node = nodes.instances()[0].clone();
    let untag = |it: Resource| it.with_tags(Tags::new());
    stage.account.change(&node, untag).unwrap();
    (nodes.id().to_owned(), node)
}

#[tokio::test(start_paused = true)]
async fn an_untagged_instance_shares_the_fate_of_its_group() {
    let stage = Stage::bare();
    let (group, node) = group_with_an_untagged_instance(&stage);
    let plan = stage.plan(&destroy()).await;
    assert_eq!(step(&plan, &node).verdict(), Wait);
    assert_says(step(&plan, &node).evidence(), &[&group]);

    stage.account.tag(&group, KEEP, "").unwrap();
    let plan = stage.plan(&destroy()).await;
    assert_eq!(step(&plan, &node).verdict(), Keep);
    assert_says(step(&plan, &node).reason(), &[&group, "kept"]);
}

#[tokio::test(start_paused = true)]
async fn an_untagged_instance_that_left_its_group_is_ours_only_if_it_is_ending() {
    for (state, expected) in [
        (InstanceState::ShuttingDown, Wait),
        (InstanceState::Running, Keep),
    ] {
        let stage = Stage::bare();
        let (group, node) = group_with_an_untagged_instance(&stage);
        let earlier = stage.discover().await;
        let detach = |it: AutoScalingGroup| it.with_instances([""; 0]);
        stage.account.edit(&group, detach).unwrap();
        let set = |it: Instance| it.with_state(state);
        stage.account.edit(&node, set).unwrap();
        let found = stage.teardown.discover(earlier).await.unwrap();
        assert_eq!(verdict(&found.plan(&destroy()), &node), Some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_turns_up_late_is_ours_if_its_group_is_and_so_is_its_disk() {
    let stage = Stage::bare();
    let nodes = stage.ours.add_self_managed_group("workers", 1);
    let earlier = stage.discover().await;
    stage.ours.vanish();
    tokio::time::sleep(mins(1)).await;

    let next = stage.ours.add_self_managed_group("next", 1);
    let late = Instance::new("i-late").with_state(InstanceState::Running);
    stage.ours.put(late.with_tags([OWNED]));
    let join = |it: AutoScalingGroup| it.with_instances(["i-late"]);
    stage.account.edit(nodes.id(), join).unwrap();
    let disk = Volume::new("vol-late")
        .with_state(VolumeState::InUse)
        .with_instances(["i-late"])
        .with_deleted_with_instance(true);
    stage.ours.put(disk.with_tags([OWNED]));

    let found = stage.teardown.discover(earlier).await.unwrap();
    let plan = found.plan(&sweep());
    let verdicts = ["i-late", "vol-late", &next.instances()[0]].map(|id| step(&plan, id).verdict());
    assert_eq!(verdicts, [Wait, Wait, Remain], "{plan}");
}
