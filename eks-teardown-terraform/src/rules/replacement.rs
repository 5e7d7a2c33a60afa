//! `cluster-replaced` and `node-group-replaced`.

use super::{CLUSTER, Context, NODE_GROUP, listed};
use crate::{
    Finding, Rule,
    json::Json,
    plan::{Action, Change},
};

pub(super) fn check<'a>(context: &Context<'a>, change: &Change<'a>, kind: &str) -> Option<Finding> {
    match kind {
        CLUSTER if change.action.replaces() => Some(cluster(context, change)),
        NODE_GROUP if change.action.replaces() => Some(node_group(context, change)),
        _ => None,
    }
}

fn because(change: &Change<'_>, paths: &[String]) -> String {
    let forced = format!(
        "{} force{} it",
        listed(paths),
        if paths.len() == 1 { "s" } else { "" }
    );
    match (change.reason.demand(), paths) {
        (Some(demand), []) => format!("because {demand}"),
        (Some(demand), _) => format!("because {demand}, and {forced}"),
        (None, []) => "for a reason that the plan does not give".to_owned(),
        (None, _) => format!("because {forced}"),
    }
}

fn cluster<'a>(context: &Context<'a>, change: &Change<'a>) -> Finding {
    let paths = context.forced_by(change);
    let message = format!(
        "The cluster is replaced {}. The new one starts empty, with another endpoint and OIDC issuer.",
        because(change, &paths),
    );
    let avoid = if change.reason.demand().is_some() || paths.is_empty() {
        "Withdraw what asks for the replacement (`terraform untaint` lifts a taint)"
    } else {
        "Put the old value back, or add the attribute to `ignore_changes`"
    };
    let name = change.values().attribute("name").old_text();
    let name = context.cluster_argument(name.as_deref());
    let remedy = format!(
        "{avoid}. If the replacement is meant, run `eks-teardown prepare {name}` first and allow \
         this rule."
    );
    context.finding(Rule::ClusterReplaced, change, message, remedy)
}

fn node_group<'a>(context: &Context<'a>, change: &Change<'a>) -> Finding {
    let paths = context.forced_by(change);
    let is_types = |path: &String| path.starts_with("instance_types");
    let reordered = paths.iter().any(is_types) && types_are_reordered(change);
    let only_reordered =
        reordered && paths.iter().all(is_types) && change.reason.demand().is_none();
    let order = match (only_reordered, reordered) {
        (true, _) => " Only the order of the instance types differs.",
        (false, true) => " The instance types are the same ones, reordered.",
        (false, false) => "",
    };
    let (effect, remedy) = match change.action {
        Action::DeleteThenCreate => (
            "Its nodes are gone before the new ones start.",
            "Set `create_before_destroy`, with a name prefix (`node_group_name_prefix`) or a derived \
             name (`eks-teardown name`), so that the pods have somewhere to go.",
        ),
        Action::CreateAndForget => (
            "The old group is forgotten, and keeps running.",
            "Give the new group a name prefix or a derived name, and drain and delete the old one \
             once the new one is ready.",
        ),
        _ => (
            "Every pod on its nodes is evicted.",
            "Check that the pods can move, and that the new group has a name of its own: a name \
             prefix or a derived name (`eks-teardown name`).",
        ),
    };
    let remedy = if only_reordered {
        "Put `instance_types` back in its old order, unless the order is meant to change."
    } else {
        remedy
    };
    let message = format!(
        "The node group is replaced {}.{order} {effect}",
        because(change, &paths)
    );
    context.finding(Rule::NodeGroupReplaced, change, message, remedy)
}

fn types_are_reordered(change: &Change<'_>) -> bool {
    let values = change.values();
    let types = values.attribute("instance_types");
    let [mut old, mut new] = [types.before, types.after]
        .map(|side| side.into_iter().flat_map(Json::strings).collect::<Vec<_>>());
    let differ = old != new && !types.has_unknown();
    old.sort();
    new.sort();
    differ && old == new
}
