//! Creating, updating and replacing, when nothing goes wrong.

use eks_teardown::client::{HealthIssue, Operation::*};
use eks_teardown::naming::{
    self, BASE_TAG, ConfigUpdate, LaunchTemplate, NodeGroupSpec, REPLACES_TAG,
};
use eks_teardown::{ErrorKind, Rollout, RolloutAction};
use eks_teardown_mock::{Fault, NodeGroupSetup, Outcome};

use crate::stage::*;

fn template(version: &str) -> NodeGroupSpec {
    NodeGroupSpec::new().with_launch_template(
        LaunchTemplate::new()
            .with_id("lt-0abc")
            .with_version(version),
    )
}

#[tokio::test(start_paused = true)]
async fn a_missing_group_is_created_and_a_repeat_writes_nothing() {
    let stage = Stage::with(1, []);
    let spec = stage.whole_spec();
    let rolled = stage.cautious().apply(&spec).await.unwrap();
    assert_eq!(*rolled.action(), RolloutAction::Create);
    assert_eq!(
        rolled.group().name(),
        naming::name("workers", &spec).unwrap().as_str()
    );
    stage.assert_settled_on("m7i.large");

    let again = stage.cautious().apply(&spec).await.unwrap();
    assert_eq!(*again.action(), RolloutAction::Nothing);
    assert_eq!(stage.writes(), [CreateNodegroup]);
}

#[tokio::test(start_paused = true)]
async fn a_spec_that_cannot_make_a_group_names_what_it_lacks() {
    let stage = Stage::with(1, []);
    fails(
        stage.rollout().apply(&bigger()).await,
        ErrorKind::InvalidInput,
        &["amiType"],
    );
    fails(
        stage.rollout().apply(&template("$Latest")).await,
        ErrorKind::InvalidInput,
        &["$Latest", "number"],
    );
    assert_eq!(stage.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_template_bump_stays_in_place_and_updates_go_one_at_a_time() {
    let stage = Stage::with(1, [tagged(OLD).spec(template("1")).tag("stale", "yes")]);
    let spec = template("2")
        .with_labels([("tier", "web")])
        .with_tag("team", "core");
    let rolled = stage.cautious().apply(&spec).await.unwrap();

    assert_eq!(
        stage.writes(),
        [
            UntagResource,
            TagResource,
            UpdateNodegroupConfig,
            UpdateNodegroupVersion
        ]
    );
    assert!(
        stage
            .account
            .writes()
            .iter()
            .all(|it| it.outcome() == Outcome::Succeeded)
    );
    let group = rolled.group();
    assert_eq!(group.name(), OLD);
    assert_eq!(group.spec().launch_template().unwrap().version(), Some("2"));
    assert_eq!(
        Vec::from_iter(group.tags().iter().map(|it| it.0)),
        [BASE_TAG, "team"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_update_is_an_error_though_the_group_ends_active() {
    let stage = Stage::with(1, [tagged(OLD).spec(template("1"))]);
    stage
        .account
        .fail_next_update(&stage.id(OLD), HealthIssue::new("PodEvictionFailure"));
    fails(
        stage.cautious().apply(&template("2")).await,
        ErrorKind::Failed,
        &["PodEvictionFailure"],
    );
    stage.cautious().apply(&template("2")).await.unwrap();
    assert_eq!(stage.writes(), [UpdateNodegroupVersion; 2]);
}

#[tokio::test(start_paused = true)]
async fn another_update_is_waited_out_before_a_match_is_believed() {
    let stage = Stage::with(
        1,
        [tagged(OLD).spec(NodeGroupSpec::new().with_labels([("tier", "web")]))],
    );
    let theirs = ConfigUpdate::new().with_add_or_update_labels([("tier", "db")]);
    stage
        .account
        .eks()
        .update_node_group_config("ci-a", OLD, &theirs, "theirs")
        .await
        .unwrap();

    let rolled = stage
        .cautious()
        .apply(&NodeGroupSpec::new().with_labels([("tier", "web")]))
        .await
        .unwrap();
    assert!(
        matches!(rolled.action(), RolloutAction::Update { .. }),
        "{rolled}"
    );
    tokio::time::sleep(minutes(2)).await;
    assert_eq!(stage.groups()[0].spec().labels().unwrap()["tier"], "web");
}

#[tokio::test(start_paused = true)]
async fn a_stopped_update_is_followed_and_not_repeated() {
    let stage = Stage::with(1, [tagged(OLD).spec(template("1"))]);
    stage
        .stop_after(
            UpdateNodegroupVersion,
            1,
            stage.cautious().apply(&template("2")),
        )
        .await;
    stage.account.inject(Fault::stale_reads());
    let rolled = stage.cautious().apply(&template("2")).await.unwrap();
    assert_eq!(
        rolled.group().spec().launch_template().unwrap().version(),
        Some("2")
    );
    assert_eq!(stage.writes(), [UpdateNodegroupVersion]);
}

#[tokio::test(start_paused = true)]
async fn the_desired_size_is_left_to_autoscalers_unless_asked() {
    let stage = Stage::new();
    let spec = NodeGroupSpec::new().with_scaling_config(sizes(0, 5, 6));
    stage.cautious().apply(&spec).await.unwrap();
    assert_eq!(stage.writes(), []);
    stage
        .cautious()
        .compare_desired_size(true)
        .apply(&spec)
        .await
        .unwrap();
    assert_eq!(stage.nodes(OLD).len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_replacement_creates_then_drains_then_deletes() {
    let stage = Stage::new();
    let preview = stage.rollout().preview(&bigger()).await.unwrap();
    assert_eq!(
        preview.to_string(),
        format!(
            "{}: replace legacy: forced by instanceTypes",
            preview.name()
        )
    );
    assert_eq!(stage.writes(), []);

    let rollout = stage.rollout();
    // Spawned, to show that the future is `Send`.
    let rolled = tokio::spawn(async move { rollout.apply(&bigger()).await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        (rolled.group().name(), rolled.action()),
        (preview.name(), preview.action())
    );
    assert_eq!(
        *rolled.group().tags(),
        *stage.assert_settled_on("m7i.large").tags()
    );
    assert_eq!(
        (
            stage.cluster.lowest_ready_nodes(),
            stage.cluster.ready_nodes()
        ),
        (3, 3)
    );

    let mut order = stage.writes();
    order.dedup();
    assert_eq!(
        order,
        [
            CreateNodegroup,
            TagResource,
            PatchObject,
            EvictPod,
            DeleteNodegroup,
            UntagResource
        ]
    );
    let evicted = stage
        .account
        .writes()
        .into_iter()
        .filter(|it| it.operation() == EvictPod && it.applied());
    let evicted = Vec::from_iter(evicted.map(|it| it.resources()[0].clone()));
    assert_eq!(evicted.len(), 4);
    assert!(
        evicted.iter().all(|it| it.contains("web/front")),
        "{evicted:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_mere_change_of_order_says_so_and_can_be_declined() {
    let order = |types: [&str; 3]| NodeGroupSpec::new().with_instance_types(types);
    let stage = Stage::with(
        1,
        [tagged(OLD).spec(order(["c5a.2xlarge", "c6a.2xlarge", "c5.2xlarge"]))],
    );
    let spec = order(["c5a.2xlarge", "c5.2xlarge", "c6a.2xlarge"]);

    let preview = stage.cautious().preview(&spec).await.unwrap();
    assert!(
        matches!(preview.action(), RolloutAction::Replace { reason, .. } if reason.only_instance_type_order())
    );
    assert_eq!(preview.refusals().len(), 1);
    fails(
        stage.cautious().apply(&spec).await,
        ErrorKind::Refused,
        &["only the order", "allow_replacement"],
    );
    assert_eq!(stage.writes(), []);

    let rolled = stage.rollout().apply(&spec).await.unwrap();
    assert_eq!(
        rolled.group().spec().instance_types(),
        spec.instance_types()
    );
    assert_eq!(stage.cluster.lowest_ready_nodes(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_unset_or_the_default_forces_nothing() {
    let unusual = bigger().with_disk_size(80).with_capacity_type("SPOT");
    let stage = Stage::with(1, [tagged(OLD).spec(unusual)]);
    for spec in [
        NodeGroupSpec::new(),
        bigger(),
        bigger().with_revision(0).without_launch_template(),
    ] {
        assert_eq!(
            *stage.rollout().apply(&spec).await.unwrap().action(),
            RolloutAction::Nothing
        );
    }
    assert_eq!(stage.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn long_bases_give_names_that_fit_and_never_collide() {
    let stage = Stage::with(1, []);
    let rollout = |end: &str| {
        let base = format!("{}-{end}", "a-very-long-cluster-name".repeat(3));
        Rollout::new(stage.account.clients(), stage.cluster.name(), base).allow_replacement(true)
    };
    let blue = rollout("blue").apply(&stage.whole_spec()).await.unwrap();
    let green = rollout("green").apply(&stage.whole_spec()).await.unwrap();
    let next = rollout("green").apply(&of_type("c7i.large")).await.unwrap();
    assert_eq!(next.group().name().len(), 63);
    assert_ne!(next.group().name(), green.group().name());
    assert_eq!(stage.groups().len(), 2);
    assert!(stage.account.exists(&stage.id(blue.group().name())));
}

#[tokio::test(start_paused = true)]
async fn a_name_may_come_round_again() {
    let stage = Stage::new();
    stage.account.inject(Fault::stale_reads());
    let first = stage.rollout().apply(&bigger()).await.unwrap();
    stage.rollout().apply(&of_type("c7i.large")).await.unwrap();
    let third = stage.rollout().apply(&bigger()).await.unwrap();
    assert_eq!(third.group().name(), first.group().name());
    stage.assert_settled_on("m7i.large");
    assert_eq!(stage.cluster.lowest_ready_nodes(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_live_size_outside_the_new_bounds_is_moved_inside_them() {
    for (bounds, size) in [
        (sizes(1, 1, 2), 2),
        (sizes(5, 8, 9), 5),
        (sizes(1, 1, 9), 3),
    ] {
        let stage = Stage::new();
        let spec = bigger().with_scaling_config(bounds);
        let preview = stage.rollout().preview(&spec).await.unwrap();
        assert_eq!(
            preview.to_string().contains(&format!("from 3 to {size}")),
            size != 3
        );
        stage.rollout().apply(&spec).await.unwrap();
        assert_eq!(stage.cluster.ready_nodes(), size);
    }
}

#[tokio::test(start_paused = true)]
async fn a_smaller_desired_size_is_applied_only_after_the_drain() {
    let stage = Stage::new();
    let spec = bigger().with_scaling_config(sizes(1, 1, 9));
    let rolled = stage
        .rollout()
        .compare_desired_size(true)
        .apply(&spec)
        .await
        .unwrap();
    assert_eq!(stage.writes().last(), Some(&UpdateNodegroupConfig));
    assert_eq!(
        rolled.group().spec().scaling_config(),
        Some(&sizes(1, 1, 9))
    );
}

#[tokio::test(start_paused = true)]
async fn a_group_of_size_zero_is_replaced_by_one() {
    let stage = Stage::with(1, [tagged(OLD).nodes(0)]);
    stage.rollout().apply(&bigger()).await.unwrap();
    stage.assert_settled_on("m7i.large");
    assert_eq!(stage.cluster.ready_nodes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_group_with_no_tags_is_adopted_by_its_name() {
    let stage = Stage::with(1, [NodeGroupSetup::new(OLD), NodeGroupSetup::new("system")]);
    let rollout = stage.rollout().adopt(OLD);
    assert!(
        rollout
            .preview(&bigger())
            .await
            .unwrap()
            .to_string()
            .contains("legacy is adopted")
    );
    rollout.apply(&bigger()).await.unwrap();
    assert_eq!(
        *rollout.apply(&bigger()).await.unwrap().action(),
        RolloutAction::Nothing
    );
    assert!(!stage.account.exists(&stage.id(OLD)));
    assert_eq!((stage.groups().len(), stage.nodes("system").len()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_group_with_the_base_or_the_derived_name_is_adopted_unasked() {
    let stage = Stage::with(
        1,
        [
            NodeGroupSetup::new("workers"),
            NodeGroupSetup::new("workers-2"),
        ],
    );
    assert_eq!(
        stage
            .cautious()
            .apply(&NodeGroupSpec::new())
            .await
            .unwrap()
            .group()
            .name(),
        "workers"
    );
    assert_eq!(stage.writes(), [TagResource]);

    let stage = Stage::with(1, []);
    let name = naming::name("workers", &stage.whole_spec()).unwrap();
    stage
        .cluster
        .add_node_group(NodeGroupSetup::new(name).spec(stage.whole_spec()));
    stage.cautious().apply(&stage.whole_spec()).await.unwrap();
    assert_eq!(stage.writes(), [TagResource]);
}

#[tokio::test(start_paused = true)]
async fn a_spec_copied_from_a_live_group_brings_no_state_along() {
    let stage = Stage::with(1, [NodeGroupSetup::new("system")]);
    let copied = stage
        .whole_spec()
        .with_tag(BASE_TAG, "other")
        .with_tag(REPLACES_TAG, "system");
    let rolled = stage.rollout().apply(&copied).await.unwrap();
    assert!(!rolled.group().tags().contains(REPLACES_TAG));
    stage.rollout().apply(&copied).await.unwrap();
    assert_eq!(stage.writes(), [CreateNodegroup]);
}
