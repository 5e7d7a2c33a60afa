//! What refuses a whole run.

use crate::inventory::{Listing, Presence, timestamp};
use crate::verdict::Decisions;
use crate::{Guard, Inventory, Kind, Options, Refusal, Remedy, Resource, Scope};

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
    if options.must_exist && inventory.held.is_none() {
        let (account, region) = (&inventory.account, &inventory.region);
        let reason = format!(
            "There is no cluster {name} in account {account}, {region}, and no inventory of one."
        );
        refusals.push(Refusal::new(Guard::NotFound, reason));
    }
    if options.scope == Scope::Sweep && inventory.presence == Presence::Live {
        let reason =
            format!("Cluster {name} is live, and a sweep never takes one. `destroy` does.");
        refusals.push(Refusal::new(Guard::LiveCluster, reason));
    }
    let cluster = inventory.resources.get(&inventory.cluster_key());
    if let Some(veto) = cluster.and_then(|cluster| cluster.claim.veto.as_ref()) {
        let reason = format!("Cluster {name} is {veto}. Undo that if it should go.");
        refusals.push(Refusal::new(Guard::KeepTag, reason));
    }
    if !options.disable_protection {
        // Even `prepare` wrecks a cluster, so its protection counts in every scope.
        let at_stake = |it: &&Resource| decisions[&it.key].goes() || it.kind() == Kind::Cluster;
        for resource in inventory.all().filter(|it| it.protected).filter(at_stake) {
            let met = format!("{resource} has deletion protection");
            refusals.push(Refusal::unless(
                Guard::Protection,
                &met,
                Remedy::DisableProtection,
            ));
        }
    }
    if may_be_self_managed(inventory) {
        // One that comes late stays anyway, but its controllers' balancers would not.
        let counts = |it: &&Resource| {
            it.claim.maybe_self_managed && !inventory.selection.kept.contains(it.id())
        };
        refusals.extend(inventory.all().find(counts).map(|resource| {
            let met = format!(
                "No EKS cluster {name} was seen, and {resource} has no `eks:` tag, so it may be a \
                 self-managed cluster's, running or stopped"
            );
            Refusal::unless(Guard::MaybeSelfManaged, &met, Remedy::Vpc)
        }));
    }
    if !options.scope.is_prepare() {
        let guard = |it: &Resource| it.kind().descriptor().guard(it, inventory, options);
        refusals.extend(inventory.resources().filter_map(guard));
    }
    refusals
}

fn may_be_self_managed(inventory: &Inventory) -> bool {
    let known = |held: &crate::inventory::Held| held.issuer.is_some() || held.registered;
    !inventory.held.as_ref().is_some_and(known) && inventory.vpc().is_none()
}

fn wrong_place(inventory: &Inventory, options: &Options) -> Option<Refusal> {
    let reason = match &options.account {
        Some(expected) if *expected != inventory.account => {
            format!(
                "These credentials are for account {}, not {expected}.",
                inventory.account
            )
        }
        _ => {
            let of_its_stack = || inventory.held_ids(Kind::NETWORK).next();
            let (actual, selection) =
                (inventory.vpc().or_else(of_its_stack)?, &inventory.selection);
            let mut given = [&selection.vpc, &selection.delete_vpc]
                .into_iter()
                .flatten();
            let given = given.find(|id| *id != actual)?;
            format!("Cluster {} is in {actual}, not {given}.", inventory.cluster)
        }
    };
    Some(Refusal::new(Guard::WrongPlace, reason))
}

fn newer_cluster(inventory: &Inventory, options: &Options) -> Option<Refusal> {
    let name = &inventory.cluster;
    let created_at = inventory.held.as_ref().and_then(|held| held.created_at);
    let way = match options.approved_whole() {
        Some(_) => "make a new plan",
        None => "run",
    };
    let reason = match (inventory.presence, options.created_before.map(timestamp)) {
        (Presence::Newer, _) => format!(
            "A newer cluster has the name {name}, so nothing that carries the name is touched. To \
             delete that one, {way} without the old inventory."
        ),
        (Presence::Unknown, _) => format!(
            "The EKS client gives no creation time for cluster {name}, so it cannot be told from \
             another of that name. Have the client fill in `created_at`."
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
pub(crate) fn unread_by_guards(inventory: &Inventory, options: &Options) -> Option<Kind> {
    let asked = |kind: &Kind| match kind.spec().returns {
        true => !options.scope.is_prepare() && inventory.held.is_none(),
        false => kind.spec().shows_use && may_be_self_managed(inventory),
    };
    let unread = |kind: &Kind| {
        matches!(
            inventory.listing(*kind),
            Listing::Failed | Listing::NoClient
        )
    };
    Kind::all().filter(asked).find(unread)
}
