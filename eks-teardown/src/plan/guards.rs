//! What refuses a whole run.

use std::fmt;

use eks_teardown_core::Escaped;
use serde::Serialize;

use super::Decisions;
use crate::inventory::Presence;
use crate::kinds::handler;
use crate::resource::timestamp;
use crate::{Inventory, Kind, Options, Resource, Scope};

/// Which guard refused a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Guard {
    /// The account, Region or VPC is not the expected one.
    WrongPlace,
    /// The cluster has the tag `eks-teardown/keep`.
    KeepTag,
    /// The cluster, or something else that would go, has deletion protection.
    Protection,
    /// The name belongs to a newer cluster than the one that the run holds.
    NewerCluster,
    /// A sweep met a cluster that is not being deleted.
    LiveCluster,
    /// The cluster was never seen, and something at work may be a self-managed cluster's.
    MaybeSelfManaged,
    /// The cluster was never seen, and a young log group suggests that one is being created.
    CreateUnderWay,
}

/// A guard that refused a run, with what would lift it.
#[derive(Clone, Debug, Serialize)]
pub struct Refusal {
    guard: Guard,
    reason: String,
}

impl Refusal {
    pub(crate) fn new(guard: Guard, reason: impl Into<String>) -> Self {
        Self {
            guard,
            reason: reason.into(),
        }
    }

    /// Which guard it is.
    pub fn guard(&self) -> Guard {
        self.guard
    }

    /// What it met, and what to do about it.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.reason).fmt(f)
    }
}

pub(crate) fn refusals(
    inventory: &Inventory,
    options: &Options,
    decisions: &Decisions,
) -> Vec<Refusal> {
    let mut refusals = Vec::from_iter(wrong_place(inventory, options));
    if let Some(newer) = newer_cluster(inventory, options) {
        refusals.push(newer);
        return refusals;
    }
    let name = &inventory.cluster;
    if options.scope == Scope::Sweep && inventory.presence == Presence::Live {
        let reason =
            format!("Cluster {name} is live, and a sweep never takes one. `destroy` does.");
        refusals.push(Refusal::new(Guard::LiveCluster, reason));
    }
    let cluster = inventory.resources.get(&inventory.cluster_key());
    if let Some(veto) = cluster.and_then(|cluster| cluster.facts.veto.as_ref()) {
        let reason = format!("Cluster {name} is {veto}. Remove that tag if it should go.");
        refusals.push(Refusal::new(Guard::KeepTag, reason));
    }

    let would_go = |resource: &&Resource| decisions[&resource.key].goes();
    if !options.disable_protection {
        // Even `prepare` wrecks a cluster, so its protection counts in every scope.
        let guarded = inventory
            .resources()
            .filter(|found| would_go(found) || found.kind() == Kind::Cluster);
        refusals.extend(
            guarded
                .filter(|resource| resource.facts.protected)
                .map(|resource| {
                    let reason = format!(
                        "{resource} has deletion protection. --disable-protection switches it off."
                    );
                    Refusal::new(Guard::Protection, reason)
                }),
        );
    }
    if may_be_self_managed(inventory) {
        let counts = |found: &&Resource| {
            found.facts.at_work && found.facts.veto.is_none() && !found.facts.newcomer
        };
        refusals.extend(inventory.resources().find(counts).map(|resource| {
            let reason = format!(
                "No EKS cluster {name} was seen, and {resource} is at work with no `eks:` tag, so \
                 it may be a self-managed cluster's. If it is this one's, give its VPC with --vpc."
            );
            Refusal::new(Guard::MaybeSelfManaged, reason)
        }));
    }
    if !options.scope.is_prepare() {
        let guard =
            |resource: &Resource| handler(resource.kind()).guard(resource, inventory, options);
        refusals.extend(inventory.resources().filter_map(guard));
    }
    refusals
}

/// A cluster that is only registered through EKS Connector has no VPC and no issuer, and what
/// bears its name is a self-managed cluster's.
fn may_be_self_managed(inventory: &Inventory) -> bool {
    let by_eks = inventory
        .held
        .as_ref()
        .is_some_and(|held| held.issuer.is_some());
    !by_eks && inventory.vpc().is_none()
}

fn wrong_place(inventory: &Inventory, options: &Options) -> Option<Refusal> {
    let held_vpc = inventory.held.as_ref().and_then(|held| held.vpc.as_ref());
    let reason = match (&options.account, held_vpc.zip(inventory.given_vpc.as_ref())) {
        (Some(expected), _) if *expected != inventory.account => {
            format!(
                "These credentials are for account {}, not {expected}.",
                inventory.account
            )
        }
        (_, Some((actual, given))) if actual != given => {
            format!("Cluster {} is in {actual}, not {given}.", inventory.cluster)
        }
        _ => return None,
    };
    Some(Refusal::new(Guard::WrongPlace, reason))
}

fn newer_cluster(inventory: &Inventory, options: &Options) -> Option<Refusal> {
    let name = &inventory.cluster;
    let created_at = inventory.held.as_ref().and_then(|held| held.created_at);
    let reason = match (inventory.presence, options.created_before.map(timestamp)) {
        (Presence::Newer, _) => format!(
            "A newer cluster has the name {name}, so nothing that carries the name is touched. To \
             delete that one, run without the old inventory."
        ),
        (Presence::Live | Presence::Deleting, Some(end))
            if created_at.is_none_or(|time| time >= end) =>
        {
            let when = created_at.map_or("an unknown time".to_owned(), |time| format!("{time:.0}"));
            format!("Cluster {name} was created at {when}, which is not before {end:.0}.")
        }
        _ => return None,
    };
    Some(Refusal::new(Guard::NewerCluster, reason))
}

/// A kind that the guards for a cluster never seen rest on, and that could not be read. A guard
/// that cannot look has not passed.
pub(crate) fn blind_guard(inventory: &Inventory, options: &Options) -> Option<Kind> {
    let at_work = [Kind::Instance, Kind::AutoScalingGroup, Kind::LoadBalancer];
    let at_work = at_work
        .into_iter()
        .filter(|_| may_be_self_managed(inventory));
    let logs = (!options.scope.is_prepare() && inventory.held.is_none()).then_some(Kind::LogGroup);
    at_work
        .chain(logs)
        .find(|kind| inventory.blind_to(*kind).is_some())
}
