//! Whose turn it is. A step starts the moment what it needs is gone, and a failure blocks only
//! what depends on it.

use std::collections::BTreeMap;

use super::progress::Progress;
use crate::kinds::{Need, handler};
use crate::plan::Decisions;
use crate::resource::Key;
use crate::{Inventory, Kind, Resource, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Standing {
    /// It is polled, and deleted if it is ours to delete.
    Active,
    /// It is a log group, which its quiet window deletes beside the rounds.
    InWindow,
    /// Its turn comes when this has gone.
    After(Key),
    /// It needs this gone, and this is not going.
    Stuck(Key),
    /// It is kept, cannot go, or has failed.
    Staying,
}

impl Standing {
    fn is_on_its_way(&self) -> bool {
        matches!(self, Self::Active | Self::InWindow | Self::After(_))
    }
}

pub(super) fn standings(
    inventory: &Inventory,
    decisions: &Decisions,
    progress: &BTreeMap<Key, Progress>,
) -> BTreeMap<Key, Standing> {
    let mut order = Order {
        inventory,
        decisions,
        progress,
        known: BTreeMap::new(),
    };
    for resource in inventory.resources() {
        order.of(resource);
    }
    order.known
}

struct Order<'a> {
    inventory: &'a Inventory,
    decisions: &'a Decisions,
    progress: &'a BTreeMap<Key, Progress>,
    known: BTreeMap<Key, Standing>,
}

impl Order<'_> {
    fn of(&mut self, resource: &Resource) -> Standing {
        if let Some(known) = self.known.get(&resource.key) {
            return known.clone();
        }
        // Whatever asks about it while this is being worked out is in a cycle with it.
        self.known.insert(resource.key.clone(), Standing::Staying);
        let standing = self.work_out(resource);
        self.known.insert(resource.key.clone(), standing.clone());
        standing
    }

    fn has_failed(&self, resource: &Resource) -> bool {
        self.progress
            .get(&resource.key)
            .is_some_and(|progress| progress.failure.is_some())
    }

    fn work_out(&mut self, resource: &Resource) -> Standing {
        let (inventory, kind) = (self.inventory, handler(resource.kind()));
        let decision = &self.decisions[&resource.key];
        if !decision.goes()
            || self.has_failed(resource)
            || inventory.blind_to(resource.kind()).is_some()
        {
            return Standing::Staying;
        }
        if let Some(owner) = inventory.owners(resource).last() {
            return match self.of(owner).is_on_its_way() {
                true => Standing::After(owner.key.clone()),
                false => Standing::Stuck(owner.key.clone()),
            };
        }
        if decision.verdict == Verdict::Wait {
            return Standing::Active;
        }

        let traits = kind.traits();
        let mut after = None;
        for other in traits
            .after
            .iter()
            .flat_map(|kind| inventory.of_kind(*kind))
        {
            let Some(need) = kind.need(resource, other) else {
                continue;
            };
            let kept = self.decisions[&other.key].verdict == Verdict::Keep;
            // What has an owner is waited for through it, and may be waiting for us.
            let owned = inventory.owners(other).next().is_some();
            match need {
                Need::Soft if owned => {}
                Need::UnlessKept if kept => {}
                _ if self.of(other).is_on_its_way() => after = after.or(Some(&other.key)),
                Need::Soft => {}
                _ => return Standing::Stuck(other.key.clone()),
            }
        }
        if let Some(other) = after {
            return Standing::After(other.clone());
        }
        if resource.kind() == Kind::LogGroup {
            return Standing::InWindow;
        }
        if traits.one_at_a_time {
            return self.in_line(resource);
        }
        Standing::Active
    }

    /// Whichever is already being deleted comes first, whoever began that.
    fn in_line(&self, resource: &Resource) -> Standing {
        let line = || self.inventory.of_kind(resource.kind());
        let begun = |other: &&Resource| {
            let accepted = self
                .progress
                .get(&other.key)
                .is_some_and(|tried| tried.accepted_at.is_some());
            other.facts.going || (accepted && !self.has_failed(other))
        };
        let eligible =
            |other: &&Resource| self.decisions[&other.key].goes() && !self.has_failed(other);
        let first = line()
            .find(|other| other.facts.going)
            .or_else(|| line().find(begun));
        match first.or_else(|| line().find(eligible)) {
            Some(first) if first.key == resource.key => Standing::Active,
            Some(first) if eligible(&first) => Standing::After(first.key.clone()),
            Some(first) => Standing::Stuck(first.key.clone()),
            None => Standing::Active,
        }
    }
}
