//! One round: what it reads, and what it makes of that.

use std::collections::{BTreeMap, BTreeSet};

use eks_teardown_core::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep_until};

use super::progress::{Failure, Progress};
use super::{REMADE, Run};
use crate::inventory::Presence;
use crate::kinds::handler;
use crate::resource::Key;
use crate::scan::Wanted;
use crate::{Inventory, Kind, Resource, Unseen, Verdict};

/// Whether the next round should follow at once.
#[derive(PartialEq)]
pub(super) enum Pace {
    AtOnce,
    Poll,
}

/// What a reading changed.
pub(super) struct Observed {
    /// Something has gone.
    moved: bool,
    /// What has gone may have uncovered more, which must be listed before anything starts.
    uncovered: bool,
    /// The kinds that were not read, each with the reason if it is no use trying again.
    unread: BTreeMap<Kind, Option<String>>,
}

impl Run<'_> {
    pub(super) async fn round(&mut self) -> Result<Pace> {
        let active: BTreeSet<Key> = self.active().cloned().collect();
        if let Some(time) = active.iter().filter_map(|key| self.clear_from(key)).max() {
            sleep_until(time).await;
        }
        let began = Instant::now();
        let escorts = self.escorts(&active);
        let mut wanted = Wanted {
            list: self.due.clone(),
            ..Wanted::default()
        };
        for key in active.iter().chain(escorts.values().flatten()) {
            wanted
                .refresh
                .entry(key.kind)
                .or_default()
                .insert(key.clone());
        }
        for key in active.iter().filter(|key| !self.progress.contains_key(key)) {
            wanted.list.extend(handler(key.kind).traits().last_look);
        }
        if active.iter().any(|key| self.rests_on_logs(key)) {
            wanted.list.insert(Kind::LogGroup);
        }
        let Some(observed) = self.observe(&wanted).await? else {
            return Ok(Pace::Poll);
        };
        if !self.record.refusals.is_empty() {
            return Ok(Pace::AtOnce);
        }

        let mut ready = self.read_in_full(&active, &escorts, &observed.unread);
        ready.retain(|key| self.clear_from(key).is_none_or(|time| time <= began));
        let more = observed.uncovered || self.act(&ready).await?;
        self.announce();
        let turn_came = self.active().any(|key| !active.contains(key));
        Ok(if observed.moved || more || turn_came {
            Pace::AtOnce
        } else {
            Pace::Poll
        })
    }

    /// The time before which no read may clear this resource for deletion.
    fn clear_from(&self, key: &Key) -> Option<Instant> {
        let doomed = self.decisions.get(key)?.verdict == Verdict::Delete;
        self.clear_from.get(key).copied().filter(|_| doomed)
    }

    /// Whether its delete is still to be sent, and only a look at the log groups can clear it.
    fn rests_on_logs(&self, key: &Key) -> bool {
        let resource = self.inventory.resources.get(key);
        resource.is_some_and(|resource| self.inventory.has_only_the_name(resource))
            && !self.is_sent(key)
    }

    fn is_sent(&self, key: &Key) -> bool {
        let progress = self.progress.get(key);
        progress.is_some_and(|tried| tried.accepted_at.is_some())
    }

    /// Reads, plans again and checks the guards. `None` if the identity check failed in passing,
    /// so that nothing that was read counts.
    pub(super) async fn observe(&mut self, wanted: &Wanted) -> Result<Option<Observed>> {
        let reading = match self.teardown.read(&self.inventory, wanted).await {
            Ok(reading) => reading,
            Err(error) if error.is_retryable() && self.may_retry(None) => return Ok(None),
            Err(error) => return Err(error),
        };
        self.failing.remove(&None);
        self.due.retain(|kind| !wanted.list.contains(kind));
        let before = std::mem::replace(&mut self.inventory, reading.inventory);
        let mut moved = false;
        if self.inventory != before {
            moved = self.take_stock(&before);
            self.replan();
            self.note_comebacks();
            self.save()?;
        }
        self.check_credentials()?;
        let uncovered = !self.due.is_empty();
        let unread = self.note_failed_reads(wanted, reading.failed)?;
        Ok(Some(Observed {
            moved,
            uncovered,
            unread,
        }))
    }

    /// Compares the inventory with the last one. Says whether anything has gone.
    fn take_stock(&mut self, before: &Inventory) -> bool {
        let mut moved = false;
        for old in before.resources() {
            let new = self
                .inventory
                .resources
                .get(&old.key)
                .filter(|new| new.identity() == old.identity());
            let failed_now =
                new.is_some_and(|new| old.facts.issues.is_empty() && !new.facts.issues.is_empty());
            if new.is_none() || failed_now {
                self.due.extend(handler(old.kind()).traits().reveals);
            }
            match new {
                Some(new) if new.facts.state != old.facts.state => {
                    self.progress
                        .get_mut(&old.key)
                        .into_iter()
                        .for_each(Progress::revive);
                }
                Some(_) => {}
                None => {
                    moved = true;
                    self.progress.remove(&old.key);
                    if REMADE.contains(&old.kind()) {
                        self.last_removal = Instant::now();
                    }
                    if old.kind() == Kind::Cluster {
                        // Every controller has died with it.
                        self.comebacks.clear();
                        self.fought_over
                            .drain(..)
                            .for_each(|key| drop(self.progress.remove(&key)));
                    }
                    self.progress
                        .values_mut()
                        .for_each(|other| other.history.cleared.extend([old.kind()]));
                    if old.facts.veto.is_none() {
                        self.record.gone.insert(old.key.clone(), old.clone());
                    }
                }
            }
        }
        moved
    }

    /// Gives what this run sees for the first time.
    pub(super) fn note_first_sights(&mut self) -> Vec<Key> {
        let new: Vec<Key> = (self.inventory.resources())
            .filter(|found| self.seen.insert((found.kind(), found.identity())))
            .map(|found| found.key.clone())
            .collect();
        if self.inventory.presence != Presence::Live {
            let time = Instant::now() + self.teardown.read_lag(&self.options);
            self.clear_from
                .extend(new.iter().map(|key| (key.clone(), time)));
        }
        new
    }

    fn note_comebacks(&mut self) {
        let mut new: BTreeMap<Kind, Vec<Key>> = BTreeMap::new();
        for key in self.note_first_sights() {
            if self.decisions[&key].verdict == Verdict::Delete {
                new.entry(key.kind).or_default().push(key);
            }
        }
        new.retain(|kind, _| {
            *kind != Kind::LogGroup && self.record.gone.keys().any(|key| key.kind == *kind)
        });
        for (kind, keys) in new {
            let count = self.comebacks.entry(kind).or_default();
            *count += 1;
            if *count > handler(kind).comebacks(self.options.scope) {
                let reason = "it was made after others were deleted, so something is still making \
                              them; stop that controller, or delete the object that asks for it";
                for key in keys {
                    self.progress.entry(key.clone()).or_default().failure =
                        Some(Failure::lasting(reason));
                    self.fought_over.push(key);
                }
            }
        }
        self.take_turns();
    }

    /// What each active resource would take along, if its delete is still to be sent. Their tags
    /// are read in the same round as its own.
    fn escorts(&self, active: &BTreeSet<Key>) -> BTreeMap<Key, Vec<Key>> {
        let inventory = &self.inventory;
        let pending = |owner: &&Resource| {
            active.contains(&owner.key) && !owner.facts.going && !self.is_sent(&owner.key)
        };
        let mut escorts: BTreeMap<Key, Vec<Key>> = BTreeMap::new();
        // An owner only lets go of an interface, so nothing about one can hold its delete back.
        let counts = |found: &&Resource| {
            found.kind() != Kind::NetworkInterface && inventory.sees(found.kind())
        };
        for resource in inventory.resources().filter(counts) {
            let bound_to = resource
                .facts
                .bound_to
                .as_ref()
                .and_then(|key| inventory.resources.get(key));
            for owner in inventory.owners(resource).chain(bound_to).filter(pending) {
                escorts
                    .entry(owner.key.clone())
                    .or_default()
                    .push(resource.key.clone());
            }
        }
        escorts
    }

    /// Schedules another try of what failed in passing. Gives the kinds that were not read, each
    /// with the reason if it is no use trying again.
    fn note_failed_reads(
        &mut self,
        wanted: &Wanted,
        failed: BTreeMap<Kind, Error>,
    ) -> Result<BTreeMap<Kind, Option<String>>> {
        let mut unread = BTreeMap::new();
        for &kind in &wanted.list {
            if let Some(unseen) = self.inventory.blind_to(kind).cloned() {
                let again = unseen.is_passing() && self.may_retry(Some(kind));
                self.due.extend(again.then_some(kind));
                unread.insert(kind, (!again).then_some(unseen.reason));
            }
        }
        for (kind, error) in failed {
            if error.kind() == ErrorKind::Credentials {
                return Err(error);
            }
            let again = error.is_retryable() && self.may_retry(Some(kind));
            if !again {
                self.record.unseen.push(Unseen::new(Some(kind), &error));
            }
            unread.insert(kind, (!again).then(|| error.to_string()));
        }
        let was_read = |kind: &Kind| {
            (wanted.list.contains(kind) || wanted.refresh.contains_key(kind))
                && !unread.contains_key(kind)
        };
        self.failing
            .retain(|kind, _| !kind.as_ref().is_some_and(was_read));
        Ok(unread)
    }

    /// The active resources that this round read, with all that they would take along. Those that
    /// never will be are given up.
    fn read_in_full(
        &mut self,
        active: &BTreeSet<Key>,
        escorts: &BTreeMap<Key, Vec<Key>>,
        unread: &BTreeMap<Kind, Option<String>>,
    ) -> BTreeSet<Key> {
        let mut ready = BTreeSet::new();
        for key in active {
            let needed = escorts.get(key).into_iter().flatten().chain([key]);
            let logs = self.rests_on_logs(key).then_some(Kind::LogGroup);
            let kinds = needed.map(|key| key.kind).chain(logs);
            match kinds.filter_map(|kind| unread.get(&kind)).max() {
                None => ready.extend([key.clone()]),
                Some(None) => {}
                Some(Some(reason)) => {
                    self.progress.entry(key.clone()).or_default().failure =
                        Some(Failure::lasting(reason))
                }
            }
        }
        if ready.len() < active.len() {
            self.take_turns();
        }
        ready
    }
}
