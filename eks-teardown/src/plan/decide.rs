//! The verdict on each resource.

use std::collections::BTreeMap;

use crate::kinds::handler;
use crate::resource::Key;
use crate::{Inventory, Kind, Options, Resource, Scope, Verdict};

#[derive(Clone, Debug)]
pub(crate) struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
}

impl Decision {
    pub(crate) fn delete(reason: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Delete,
            reason: reason.into(),
        }
    }

    pub(crate) fn wait(reason: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Wait,
            reason: reason.into(),
        }
    }

    pub(crate) fn keep(reason: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Keep,
            reason: reason.into(),
        }
    }

    pub(crate) fn remain(reason: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Remain,
            reason: reason.into(),
        }
    }

    pub(crate) fn goes(&self) -> bool {
        matches!(self.verdict, Verdict::Delete | Verdict::Wait)
    }
}

pub(crate) type Decisions = BTreeMap<Key, Decision>;

pub(crate) fn decide_all(inventory: &Inventory, options: &Options) -> Decisions {
    let planner = Planner {
        inventory,
        options,
        pinned: pinned(inventory),
    };
    let decide = |resource: &Resource| (resource.key.clone(), planner.decide(resource));
    let mut decisions = inventory.resources().map(decide).collect();
    if options.scope.is_prepare() {
        inventory
            .kubernetes
            .hold_back_balancers(inventory, options, &mut decisions);
    }
    decisions
}

/// The longest chain of owners is a volume, its instance, their group and its node group. A loop
/// in an edited inventory must not hang the planner.
const DEEPEST: usize = 8;

impl Inventory {
    /// What takes this resource along, what takes that along, and so on.
    pub(crate) fn owners<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> {
        let parent = |child: &&'a Resource| self.resources.get(child.facts.parent.as_ref()?);
        std::iter::successors(parent(&resource), parent).take(DEEPEST)
    }
}

/// What cannot be deleted because AWS would take something along that must stay.
fn pinned(inventory: &Inventory) -> BTreeMap<&Key, &Resource> {
    let mut pinned = BTreeMap::new();
    for resource in inventory.resources() {
        let facts = &resource.facts;
        // An instance only lets go of an interface; it does not delete one that is detached.
        if facts.veto.is_some() && resource.kind() != Kind::NetworkInterface {
            pinned.extend(
                inventory
                    .owners(resource)
                    .map(|owner| (&owner.key, resource)),
            );
        }
        if facts.veto.is_some() || facts.obstacle.is_some() {
            pinned.extend(facts.bound_to.iter().map(|owner| (owner, resource)));
        }
    }
    pinned
}

fn goes_with(resource: &Resource, owner: &Resource) -> String {
    match resource.evidence.ends_with(&owner.to_string()) {
        true => "goes with it".to_owned(),
        false => format!("goes with {owner}"),
    }
}

struct Planner<'a> {
    inventory: &'a Inventory,
    options: &'a Options,
    pinned: BTreeMap<&'a Key, &'a Resource>,
}

impl Planner<'_> {
    fn decide(&self, resource: &Resource) -> Decision {
        if let Some(veto) = &resource.facts.veto {
            return Decision::keep(veto);
        }
        let Some(owner) = self.inventory.owners(resource).last() else {
            return self.alone(resource);
        };
        let decision = self.alone(owner);
        match decision.verdict {
            Verdict::Keep => Decision::keep(format!("belongs to {owner}, which is kept")),
            Verdict::Remain => Decision::remain(format!("belongs to {owner}, which stays")),
            // AWS strands what it cannot take along, so an obstacle of its own shows now.
            _ => (resource.kind() == Kind::SecurityGroup)
                .then(|| handler(resource.kind()).decide(resource, self.inventory, self.options))
                .flatten()
                .filter(|own| own.verdict == Verdict::Remain)
                .unwrap_or_else(|| Decision::wait(goes_with(resource, owner))),
        }
    }

    /// The verdict on a resource that nothing in the inventory takes along.
    fn alone(&self, resource: &Resource) -> Decision {
        let (facts, kind, inventory) = (&resource.facts, handler(resource.kind()), self.inventory);
        if let Some(veto) = &facts.veto {
            return Decision::keep(veto);
        }
        if !self.in_scope(resource) {
            return Decision::keep("`prepare` leaves it");
        }
        if let Some(parent) = facts
            .parent
            .as_ref()
            .filter(|key| !inventory.sees(key.kind))
        {
            return match inventory.skipped.contains(&parent.kind) {
                true => Decision::keep(format!("belongs to {parent}, which is skipped")),
                false => Decision::remain(format!("belongs to {parent}, which could not be read")),
            };
        }
        let own = kind.decide(resource, inventory, self.options);
        if let Some(own) = own.as_ref().filter(|own| !own.goes()) {
            return own.clone();
        }
        if let Some(obstacle) = &facts.obstacle {
            return Decision::remain(obstacle);
        }
        if facts.going {
            return Decision::wait("it is being deleted");
        }
        if let Some(kept) = self.pinned.get(&resource.key) {
            let why = kept
                .facts
                .veto
                .as_ref()
                .or(kept.facts.obstacle.as_ref())
                .map_or("", String::as_str);
            return Decision::remain(format!(
                "deleting it would take {kept}, which must stay: {why}"
            ));
        }
        let suspect = inventory.has_only_the_name(resource) && inventory.successor_in_sight();
        if (facts.newcomer || suspect) && resource.kind() != Kind::LogGroup {
            return Decision::remain(
                "it was not seen while the cluster lived and has no controller's mark, so it may be \
                 the next cluster's; if none is being created, run again without the inventory",
            );
        }
        if facts.passive {
            return Decision::wait("only AWS can release it");
        }
        let unread = kind
            .traits()
            .sight
            .iter()
            .find(|kind| inventory.failed_to_read(**kind));
        if let Some(unread) = unread {
            return Decision::remain(format!(
                "not before {} can be read, or are left out with --skip {unread}",
                unread.plural(),
            ));
        }
        own.unwrap_or_else(|| Decision::delete(""))
    }

    fn in_scope(&self, resource: &Resource) -> bool {
        let (scope, kind) = (self.options.scope, handler(resource.kind()));
        let reached = match kind.traits().scope {
            Scope::Prepare => true,
            Scope::PrepareNodes => scope != Scope::Prepare,
            Scope::Destroy | Scope::Sweep => !scope.is_prepare(),
        };
        reached && (!scope.is_prepare() || kind.in_prepare(resource, scope))
    }
}
