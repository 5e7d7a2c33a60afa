//! `policy-stripped`.
//!
//! IAM has no attachment object, only the fact that a role has a policy. Attaching it again does
//! nothing, and the detach that follows takes it away.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use super::{Context, ROLE};
use crate::{
    Finding, Rule,
    diff::{Values, View},
    json::Json,
    plan::{Action, Change},
    trace::{Question, Trace},
};

const POLICY: &str = "aws_iam_policy";

/// An attachment that strips its role, unless an unknown argument names something new.
struct Candidate<'a> {
    role: Cow<'a, str>,
    policy: Cow<'a, str>,
    unknown: Vec<Question>,
}

pub(super) struct Attachments<'a>(BTreeMap<usize, Candidate<'a>>);

impl<'a> Attachments<'a> {
    pub(super) fn new(context: &Context<'a>) -> Self {
        let changes = context.plan.changes();
        let mut candidates = BTreeMap::new();
        let mut live = std::collections::HashMap::new();
        for (id, change) in changes.iter().enumerate() {
            if change.action == Action::CreateThenDelete {
                candidates.extend(candidate(change, change, id).map(|found| (id, found)));
            }
            if change.deposed.is_none() && context.deposed.contains_key(&*change.address) {
                live.insert(&*change.address, id);
            }
        }
        // A deposed object is the second half of a create-before-destroy that was interrupted.
        for (id, change) in changes.iter().enumerate() {
            if change.deposed.is_some()
                && change.action == Action::Delete
                && let Some(&successor) = live.get(&*change.address)
            {
                candidates.extend(
                    candidate(change, &changes[successor], successor).map(|found| (id, found)),
                );
            }
        }
        if !candidates.is_empty() {
            let (roles, policies) = (
                renewed(changes, ROLE, "name"),
                renewed(changes, POLICY, "arn"),
            );
            candidates.retain(|_, it| !roles.contains(&it.role) && !policies.contains(&it.policy));
        }
        Self(candidates)
    }

    pub(super) fn questions(&self) -> Vec<Question> {
        self.0
            .values()
            .flat_map(|it| &it.unknown)
            .copied()
            .collect()
    }

    pub(super) fn check(
        &self,
        context: &Context<'a>,
        trace: Option<&Trace<'a>>,
        id: usize,
    ) -> Option<Finding> {
        let candidate = self.0.get(&id)?;
        if trace.is_some_and(|trace| candidate.unknown.iter().any(|it| trace.comes_from_new(it))) {
            return None;
        }
        let change = &context.plan.changes()[id];
        let message = format!(
            "The new attachment is created before the old one is destroyed{}. Attaching again does \
             nothing, and the detach then strips the policy {} from the live role {}.",
            if candidate.unknown.is_empty() {
                ", for the same role and policy"
            } else {
                ", and its role and policy may well be the same"
            },
            context.secrets().quote(&candidate.policy),
            context.secrets().quote(&candidate.role),
        );
        let remedy = if change.deposed.is_some() {
            "Plan and apply a second time straight after this one, which attaches the policy again."
        } else if candidate.unknown.is_empty() {
            "Avoid the replacement, or turn `create_before_destroy` off, here and on whatever \
             depends on the attachment."
        } else {
            "Make the role and the policy ARN known when planning, with a direct reference instead \
             of a data source, or turn `create_before_destroy` off, here and on whatever depends on \
             the attachment."
        };
        Some(context.finding(Rule::PolicyStripped, change, message, remedy))
    }
}

fn candidate<'a>(old: &Change<'a>, new: &Change<'a>, new_id: usize) -> Option<Candidate<'a>> {
    let role_argument = match old.managed_kind()? {
        "aws_iam_role_policy_attachment" => "role",
        "aws_iam_policy_attachment" => "roles",
        _ => return None,
    };
    let (old, new) = (old.values(), new.values());
    let mut unknown = Vec::new();
    let mut kept = |argument, kind| {
        let after: View<'_, 'a> = new.attribute(argument);
        let (before, planned) = (texts(old.before.get(argument)), texts(after.after));
        let planned: HashSet<_> = planned.iter().collect();
        if let Some(same) = before.iter().find(|text| planned.contains(text)) {
            return Some(same.clone());
        }
        unknown.push(Question {
            change: new_id,
            argument,
            kind,
        });
        before.into_iter().next().filter(|_| after.has_unknown())
    };
    let (role, policy) = (kept(role_argument, ROLE)?, kept("policy_arn", POLICY)?);
    Some(Candidate {
        role,
        policy,
        unknown,
    })
}

/// A string, or the strings of a list.
fn texts<'a>(value: Option<&Json<'a>>) -> Vec<Cow<'a, str>> {
    value
        .map(|value| value.string().into_iter().chain(value.strings()).collect())
        .unwrap_or_default()
}

/// The names or ARNs of the resources of one type that are created or replaced.
fn renewed<'a>(changes: &[Change<'a>], kind: &str, attribute: &str) -> HashSet<Cow<'a, str>> {
    let created = changes
        .iter()
        .filter(|it| it.action.creates() && it.managed_kind() == Some(kind));
    let identity = |values: Values<'a>| {
        let value = values.attribute(attribute);
        value.new_text().or_else(|| value.old_text())
    };
    created.map(Change::values).filter_map(identity).collect()
}
