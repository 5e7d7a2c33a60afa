//! The generator's record of what it staged. With the mock's origins it is all that the oracle knows.

use std::collections::BTreeSet;

use eks_teardown::Result;
use eks_teardown::client::Tags;
use eks_teardown::mock::{Account, Snapshot};

pub(super) const KEEP: &str = "eks-teardown/keep";

/// Something staged that rightly keeps a run from ending clean, by what a user does about it.
#[derive(Clone, Debug)]
pub(super) enum Obstacle {
    /// Gives the option that overrides it.
    Override,
    Untag(String),
    Remove(String),
    /// Takes the name off something of a namesake's.
    Disown(String),
    DetachEndpointService(String),
    DeregisterTargets(String),
    Mend(String),
}

#[derive(Default)]
pub(super) struct Ledger {
    /// All that existed once staging was done.
    pub(super) staged: Snapshot,
    /// The cluster's, but never to be touched, and no objection to "clean".
    pub(super) kept: BTreeSet<String>,
    /// What may stay because something kept holds it.
    pub(super) held: BTreeSet<String>,
    /// Not to be touched while the obstacles stand, and an objection to "clean".
    pub(super) guarded: BTreeSet<String>,
    /// Security groups of the cluster that no controller made.
    pub(super) declared: BTreeSet<String>,
    /// Volumes whose reclaim policy is `Delete`.
    pub(super) reclaimable: BTreeSet<String>,
    /// Volumes that only the Kubernetes API ties to the cluster.
    pub(super) untagged: BTreeSet<String>,
    pub(super) obstacles: Vec<Obstacle>,
    /// Whether a guard must refuse every run while the obstacles stand.
    pub(super) refuses: bool,
    /// Whether something at work carries the name and could be a self-managed cluster's.
    pub(super) ambiguous: bool,
    /// The bystanders that the user changed or took away.
    pub(super) moved: BTreeSet<String>,
}

impl Ledger {
    pub(super) fn spares(&self, id: &str) -> bool {
        self.kept.contains(id) || self.guarded.contains(id)
    }

    pub(super) fn lift_obstacles(&mut self, account: &Account) -> Result<()> {
        for obstacle in std::mem::take(&mut self.obstacles) {
            match obstacle {
                Obstacle::Untag(id) => account.untag(&id, KEEP)?,
                Obstacle::Remove(id) => {
                    account.remove(&id)?;
                    self.moved.insert(id);
                }
                Obstacle::Disown(id) => {
                    account.change(&id, |it| it.with_tags(Tags::new()))?;
                    self.moved.insert(id);
                }
                Obstacle::DetachEndpointService(id) => {
                    account.change(&id, |it| it.with_endpoint_service(false))?
                }
                Obstacle::DeregisterTargets(id) => account.change(&id, |it| it.with_targets([]))?,
                Obstacle::Mend(id) => account.fail_deletion(&id, None),
                Obstacle::Override => {}
            }
        }
        self.guarded.clear();
        self.refuses = false;
        Ok(())
    }
}
