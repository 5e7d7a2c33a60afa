//! From a last inventory and what a run adds to it, to the report.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_teardown_core::{Elapsed, Quoted};

use crate::inventory::Presence;
use crate::plan::{Heading, Line, decide_all};
use crate::run::Ending;
use crate::store::Head;
use crate::verdict::{Decision, Decisions};
use crate::{
    Cause, Entry, Fate, Guard, Inventory, Kind, Options, Outcome, Report, Resource, Reusable,
    Verdict,
};

/// The format version of a report as JSON.
const VERSION: u64 = 1;

pub(crate) fn conclude(
    inventory: Inventory,
    options: &Options,
    mut ending: Ending,
    elapsed: Duration,
) -> Report {
    let decisions = decide_all(&inventory, options);
    let resources = entries(&inventory, &decisions, &ending);
    let mut heading = Heading::new(
        Head::new("report", VERSION),
        &inventory,
        options.scope,
        &decisions,
    );
    heading.unseen.append(&mut ending.unseen);
    heading.warnings.append(&mut ending.warnings);

    let left = resources
        .iter()
        .any(|it| !matches!(it.fate, Fate::Deleted | Fate::Kept));
    let outcome = if !ending.refusals.is_empty() && !ending.wrote {
        Outcome::Refused
    } else if !heading.unseen.is_empty() || !ending.stops.is_empty() {
        Outcome::Incomplete
    } else if left || !ending.refusals.is_empty() || !ending.problems.is_empty() {
        Outcome::Remains
    } else if inventory.is_blank() {
        Outcome::NothingFound
    } else if heading.skipped.is_empty() {
        Outcome::Clean
    } else {
        Outcome::CleanButSkipped
    };
    let next = next(outcome, &resources, &inventory, &ending);
    let (reusable, reusable_reason) = match reusable(&inventory, options, &ending) {
        (Reusable::Yes, _) if !ending.stops.is_empty() => (
            Reusable::Unknown,
            "the run stopped before its last look".to_owned(),
        ),
        answer => answer,
    };
    heading.refusals = ending.refusals;
    Report {
        heading,
        outcome,
        reusable,
        reusable_reason,
        resources,
        problems: [ending.stops, ending.problems].concat(),
        next,
        log_group_returns: ending.log_group_returns,
        elapsed,
        inventory,
    }
}

fn entries(inventory: &Inventory, decisions: &Decisions, ending: &Ending) -> Vec<Entry> {
    let by_the_run = |fate, resource: &Resource| {
        let unsure = ending.unsure.contains(&resource.key);
        let why = ending
            .reasons
            .get(&resource.key)
            .filter(|_| unsure || fate != Fate::Deleted);
        (
            if unsure { Fate::Unknown } else { fate },
            why.cloned().unwrap_or(Decision::delete("")),
        )
    };
    let unread = |why| (Fate::Unknown, Decision::remain(Cause::Unread, why));
    let mut entries = BTreeMap::new();
    for resource in ending.gone.values() {
        entries.insert(
            &resource.key,
            (resource, by_the_run(Fate::Deleted, resource)),
        );
    }
    for resource in inventory.resources() {
        let decision = decisions[&resource.key].clone();
        let fate = if inventory.presence.is_foreign() {
            unread("not read again, since a newer cluster has the name")
        } else if decision.verdict == Verdict::Keep {
            (Fate::Kept, decision)
        } else if inventory.unseen_of(resource.kind()).is_some() {
            unread("could not be read again")
        } else if decision.verdict == Verdict::Remain {
            (Fate::Remaining, decision)
        } else {
            by_the_run(Fate::Remaining, resource)
        };
        entries.insert(&resource.key, (resource, fate));
    }
    let entry = |(resource, (fate, why))| Entry {
        fate,
        line: Line::new(resource, &why),
    };
    entries.into_values().map(entry).collect()
}

fn next(
    outcome: Outcome,
    resources: &[Entry],
    inventory: &Inventory,
    ending: &Ending,
) -> Option<String> {
    let newer = ending
        .refusals
        .iter()
        .any(|it| it.guard() == Guard::NewerCluster);
    let remaining = || {
        resources
            .iter()
            .filter(|entry| entry.fate == Fate::Remaining)
    };
    let next = match outcome {
        _ if outcome.is_clean() => return None,
        _ if newer && inventory.presence != Presence::Unknown => {
            "Leave the name to the newer cluster."
        }
        Outcome::Refused => {
            "Nothing was changed. Lift each refusal, or check the name, and run again."
        }
        Outcome::Incomplete if !ending.stops.is_empty() => {
            "Run the same command again with its inventory; it goes on from where things stand."
        }
        Outcome::Incomplete => "Make those reads possible, or skip their kinds, and run again.",
        _ if ending.problems.is_empty() && remaining().all(|it| it.reason().is_empty()) => {
            let verb = if inventory.presence == Presence::Live {
                "destroy"
            } else {
                "sweep"
            };
            return Some(format!(
                "`eks-teardown {verb} {}` deletes what is left.",
                inventory.cluster
            ));
        }
        _ if remaining().any(|it| it.cause() == Some(Cause::NotApproved)) => {
            "To take what has come since the plan, make a new one and approve that."
        }
        _ if remaining().any(|it| it.id().starts_with("sg-") || it.detail().contains("sg-")) => {
            "Deal with each reason given, then run again. `eks-teardown explain` shows what holds a security group."
        }
        _ => "Deal with each reason given, then run again.",
    };
    Some(next.to_owned())
}

/// Deleting a stack takes the VPC that it holds, and its routes go even under a tenant.
fn stack_advice(inventory: &Inventory, stack: &str) -> String {
    let head = "CloudFormation made the cluster, and its stack keeps the name.";
    let which = format!(
        "--stack-name {} --region {}",
        Quoted(stack),
        Quoted(&inventory.region)
    );
    match &inventory.unsaved.stack_tenant {
        None => format!(
            "{head} Whether others use a VPC that {stack} holds is not known, so check that before you delete it"
        ),
        Some(Some(tenant)) => {
            format!("{head} Do not delete {stack} while {tenant}: that would cut it off")
        }
        Some(None) => format!(
            "{head} Delete the cluster's other stacks in the same way first, then run `aws \
             cloudformation update-termination-protection --no-enable-termination-protection \
             {which}` and `aws cloudformation delete-stack {which}`"
        ),
    }
}

fn reusable(inventory: &Inventory, options: &Options, ending: &Ending) -> (Reusable, String) {
    let stack = inventory.held.as_ref().and_then(|held| held.stack.as_ref());
    let mut groups = inventory.of_kind(Kind::RETURNING);
    let settled =
        (inventory.memory.settled).filter(|it| options.quiet_for.is_none_or(|least| *it >= least));
    if inventory.presence != Presence::Gone {
        (Reusable::No, "a cluster has the name".to_owned())
    } else if let Some(stack) = inventory
        .of_kind(Kind::MAKER)
        .find(|it| Some(&it.name) == stack)
    {
        (
            Reusable::No,
            format!(
                "CloudFormation made the cluster, and its {} keeps the name",
                stack.label()
            ),
        )
    } else if let Some(stack) = stack.filter(|_| !inventory.sees(Kind::MAKER)) {
        (Reusable::No, stack_advice(inventory, stack))
    } else if !inventory.sees(Kind::RETURNING) {
        (Reusable::Unknown, "the log groups were not read".to_owned())
    } else if let Some(group) = groups.find(|group| !ending.unsure.contains(&group.key)) {
        (Reusable::No, format!("{group} exists"))
    } else if let Some(window) = settled.map(Elapsed) {
        (
            Reusable::Yes,
            format!("the cluster is gone, and no log group came back in {window}"),
        )
    } else if !inventory.needs_window() {
        (
            Reusable::Yes,
            "the cluster is gone; it had logging off and no log group".to_owned(),
        )
    } else {
        let why = "no quiet window was watched to its end, so EKS may yet bring the log group back";
        (Reusable::Unknown, why.to_owned())
    }
}
