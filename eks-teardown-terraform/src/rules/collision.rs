//! `name-collision`.

use super::{CLUSTER, Context, LOG_GROUP, NODE_GROUP, ROLE};
use crate::{
    Finding, Rule,
    diff::Values,
    plan::{Action, Change},
};

/// A type of resource whose name must be unique.
struct Named {
    kind: &'static str,
    noun: &'static str,
    attribute: &'static str,
    per_cluster: bool,
    remedy: &'static str,
}

const NAMED: [Named; 5] = [
    Named {
        kind: NODE_GROUP,
        noun: "node group",
        attribute: "node_group_name",
        per_cluster: true,
        remedy: "Use a name prefix (`node_group_name_prefix`, at most 37 characters), or a name \
            derived from what forces replacement, as `eks-teardown name` prints it.",
    },
    Named {
        kind: "aws_eks_fargate_profile",
        noun: "Fargate profile",
        attribute: "fargate_profile_name",
        per_cluster: true,
        remedy: "Use a name derived from the profile's role, subnets and selectors, or turn \
            `create_before_destroy` off, here and on whatever depends on it.",
    },
    Named {
        kind: CLUSTER,
        noun: "cluster",
        attribute: "name",
        per_cluster: false,
        remedy: "Give the new cluster another name, such as one derived from what forces \
            replacement, or turn `create_before_destroy` off, here and on whatever depends on it.",
    },
    Named {
        kind: ROLE,
        noun: "IAM role",
        attribute: "name",
        per_cluster: false,
        remedy: "Use a name prefix (`name_prefix`), or turn `create_before_destroy` off, here and \
            on whatever depends on it.",
    },
    Named {
        kind: LOG_GROUP,
        noun: "log group",
        attribute: "name",
        per_cluster: false,
        remedy: "Use a name prefix (`name_prefix`). Where the name is fixed, as a cluster's log \
            group's is, turn `create_before_destroy` off, here and on whatever depends on it.",
    },
];

pub(super) fn check<'a>(context: &Context<'a>, change: &Change<'a>, kind: &str) -> Option<Finding> {
    let named = NAMED
        .iter()
        .find(|named| named.kind == kind && change.action.creates())?;
    let new = change.values();
    let name = new.attribute(named.attribute).new_text()?;
    let holds_name = |old: &Values<'_>| {
        let name_is_same = old
            .attribute(named.attribute)
            .old_text()
            .is_some_and(|old| {
                // IAM does not tell names apart by case.
                old == name || (kind == ROLE && old.eq_ignore_ascii_case(&name))
            });
        let sides = |attribute| {
            old.attribute(attribute)
                .old_text()
                .zip(new.attribute(attribute).new_text())
        };
        name_is_same
            && (!named.per_cluster || sides("cluster_name").is_some_and(|(old, new)| old == new))
            && sides("region").is_none_or(|(old, new)| old == new)
    };
    let mut deposed = context.deposed.get(&*change.address).into_iter().flatten();
    let (moment, remedy) = match change.action {
        Action::CreateThenDelete if holds_name(&new) => {
            ("before the old one is destroyed", named.remedy)
        }
        Action::CreateAndForget if holds_name(&new) => (
            "while the old one is only forgotten",
            "Give the new one another name, with a name prefix or a derived name, or let Terraform \
             destroy the old one first.",
        ),
        Action::Create | Action::CreateThenDelete
            if deposed.any(|old| holds_name(&old.values())) =>
        {
            ("before a deposed one is destroyed", named.remedy)
        }
        _ => return None,
    };
    let message = format!(
        "The new {} is created {moment}, under the same name {}. AWS refuses the duplicate, and \
         the apply fails half-way.",
        named.noun,
        context.secrets().quote(&name),
    );
    Some(context.finding(Rule::NameCollision, change, message, remedy))
}
