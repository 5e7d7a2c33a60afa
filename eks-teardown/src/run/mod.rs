//! Carrying a plan out.
//!
//! A run goes in rounds. Each reads what is due, checks whose the name is, plans, and sends the
//! deletes whose needs are met. It decides nothing itself, and no delete rests on an older read
//! than its own round's.

mod act;
mod logs;
mod progress;
mod standing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use eks_teardown_core::{Error, ErrorKind, Event, Result};
use tokio::time::{Instant, sleep};

use self::logs::Windows;
use self::progress::{Failure, Progress};
use self::standing::{Standing, standings};
use crate::inventory::Presence;
use crate::kinds::handler;
use crate::plan::{blind_guard, decide_all, refusals};
use crate::report::Record;
use crate::resource::Key;
use crate::scan::Wanted;
use crate::{
    Guard, Inventory, Kind, Options, Refusal, Report, Resource, Teardown, Unseen, Verdict,
    kubernetes,
};

/// How long throttling or passing faults may keep one call from succeeding before the run gives
/// up on it.
const FAULT_PATIENCE: Duration = Duration::from_secs(600);

pub(crate) struct Run<'a> {
    teardown: &'a Teardown,
    options: Options,
    inventory: Inventory,
    record: Record,
    progress: BTreeMap<Key, Progress>,
    /// Whether the guards have passed once. Until then the inventory is not saved, since it may
    /// hold a cluster that the run was never meant to take.
    admitted: bool,
    /// The kinds to list in the next round.
    due: BTreeSet<Kind>,
    /// Since when each kind, or with `None` the identity check, has been failing in passing.
    failing: BTreeMap<Option<Kind>, Instant>,
    /// Every identity seen, and how often new ones of a kind came after some had gone.
    seen: BTreeSet<(Kind, String)>,
    comebacks: BTreeMap<Kind, u32>,
    /// Since when each kind has been awaited, for the events.
    awaited: BTreeMap<Kind, Instant>,
    /// Rounds since the last accepted delete.
    idle: u32,
    /// Whether a quiet window is under way, and how often a log group has come back.
    watching: bool,
    returns: Arc<AtomicU32>,
}

/// Whether the next round should follow at once.
#[derive(PartialEq)]
enum Pace {
    AtOnce,
    Poll,
}

impl<'a> Run<'a> {
    pub(crate) fn new(teardown: &'a Teardown, inventory: Inventory, options: Options) -> Self {
        Self {
            teardown,
            options,
            inventory,
            record: Record::default(),
            progress: BTreeMap::new(),
            admitted: false,
            due: BTreeSet::new(),
            failing: BTreeMap::new(),
            seen: BTreeSet::new(),
            comebacks: BTreeMap::new(),
            awaited: BTreeMap::new(),
            idle: 0,
            watching: false,
            returns: Arc::default(),
        }
    }

    /// An error means that the work is not finished. A refusal is in the record.
    pub(crate) async fn carry_out(&mut self) -> Result<()> {
        // A plan that was shown as refused stays refused, whatever has changed since.
        if !self.passes_guards() || !self.admit().await? {
            return Ok(());
        }
        if let Some(warning) = self.inventory.short_session() {
            self.teardown.events.emit(Event::note(warning));
        }
        let mut phase = kubernetes::Phase::new(self.teardown, self.options.clone());
        phase
            .remove_objects(&self.inventory, &mut self.record)
            .await;

        let mut windows = Windows::new(self.returns.clone());
        // Whether nothing has happened since everything was last listed.
        let mut looked = !self.record.wrote;
        while self.record.refusals.is_empty() {
            let Self {
                teardown,
                options,
                inventory,
                record,
                progress,
                ..
            } = self;
            looked &= !windows.reconcile(teardown, options, inventory, record, progress)?;
            self.watching = windows.is_busy();
            if self.has_work() {
                let everything = self.due.len() == Kind::ALL.len();
                let pace = windows.alongside(self.round()).await?;
                looked = everything && self.due.is_empty() && self.active().is_empty();
                if pace == Pace::Poll && self.has_work() {
                    windows.alongside(self.pause()).await;
                }
            } else if windows.is_busy() {
                windows.next().await;
            } else if !looked {
                self.save()?;
                self.due.extend(Kind::ALL);
                let moved = self.record.gone.len();
                self.progress
                    .values_mut()
                    .for_each(|progress| progress.revive_if_moved(moved));
            } else {
                phase.finish(&self.inventory, &mut self.record).await;
                self.record
                    .stops
                    .extend(windows.unfinished(&self.inventory, &self.options));
                break;
            }
        }
        self.save()
    }

    /// Scans afresh and checks the guards. Nothing changes before this has passed.
    async fn admit(&mut self) -> Result<bool> {
        let (teardown, cluster) = (self.teardown, self.inventory.cluster.clone());
        // One probe of an API that does not answer is enough.
        let age = teardown
            .clients
            .clock()
            .now()
            .duration_since(self.inventory.scanned_at());
        let just_failed = self.inventory.kubernetes.unreachable.is_some()
            && age.is_ok_and(|age| age < Duration::from_secs(60));
        let mut ask_kubernetes = !just_failed;
        loop {
            match teardown
                .survey(&cluster, Some(self.inventory.clone()), ask_kubernetes)
                .await
            {
                Ok(inventory) => {
                    self.inventory = inventory;
                    ask_kubernetes = false;
                    self.check_credentials()?;
                    if !self.passes_guards() {
                        return Ok(false);
                    }
                    let passing = self.inventory.unseen.iter().any(Unseen::is_passing);
                    if !passing || !self.may_retry(None) {
                        break;
                    }
                }
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    self.record
                        .refusals
                        .push(Refusal::new(Guard::WrongPlace, error.to_string()));
                    return Ok(false);
                }
                Err(error) if error.is_retryable() && self.may_retry(None) => {}
                Err(error) => return Err(error),
            }
            self.pause().await;
        }
        self.failing.clear();
        if let Some(kind) = blind_guard(&self.inventory, &self.options) {
            let message = format!(
                "Nothing was changed: the cluster was never seen, and without its {} there is no \
                 telling whether the name is in other use",
                kind.plural(),
            );
            return Err(Error::new(ErrorKind::Other, message));
        }
        if let Some(reason) = &self.inventory.kubernetes.unreachable {
            teardown
                .events
                .emit(Event::note(format!("going through AWS alone: {reason}")));
        }
        self.seen = self
            .inventory
            .resources()
            .map(|found| (found.kind(), found.identity()))
            .collect();
        self.admitted = true;
        self.save()?;
        Ok(true)
    }

    fn passes_guards(&mut self) -> bool {
        let decisions = decide_all(&self.inventory, &self.options);
        self.record.refusals = refusals(&self.inventory, &self.options, &decisions);
        self.record.refusals.is_empty()
    }

    fn check_credentials(&self) -> Result<()> {
        let mut unseen = self.inventory.unseen.iter();
        match unseen.any(|unseen| unseen.cause == Some(ErrorKind::Credentials)) {
            true => Err(Error::new(
                ErrorKind::Credentials,
                "AWS no longer accepts the credentials",
            )),
            false => Ok(()),
        }
    }

    fn may_retry(&mut self, what: Option<Kind>) -> bool {
        self.failing
            .entry(what)
            .or_insert_with(Instant::now)
            .elapsed()
            < FAULT_PATIENCE
    }

    fn save(&self) -> Result<()> {
        match &self.teardown.checkpoint {
            Some(store) if self.admitted => store(&self.inventory),
            _ => Ok(()),
        }
    }

    fn standings(&self) -> BTreeMap<Key, Standing> {
        standings(
            &self.inventory,
            &decide_all(&self.inventory, &self.options),
            &self.progress,
        )
    }

    fn active(&self) -> BTreeSet<Key> {
        let standings = self.standings().into_iter();
        standings
            .filter(|(_, standing)| *standing == Standing::Active)
            .map(|(key, _)| key)
            .collect()
    }

    fn has_work(&self) -> bool {
        !self.due.is_empty() || !self.active().is_empty()
    }

    /// Doubles from a second to the longest gap, less up to a fifth so that runs drift apart.
    async fn pause(&mut self) {
        let delay = Duration::from_secs(1 << self.idle.min(16)).min(self.teardown.max_delay);
        let jitter = (self.teardown.clients.clock().random() % 200) as u32;
        self.idle += 1;
        sleep(delay - delay / 1000 * jitter).await;
    }

    async fn round(&mut self) -> Result<Pace> {
        let active = self.active();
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
        let reading = match self.teardown.read(self.inventory.clone(), &wanted).await {
            Ok(reading) => reading,
            Err(error) if error.is_retryable() && self.may_retry(None) => return Ok(Pace::Poll),
            Err(error) => return Err(error),
        };
        self.failing.remove(&None);
        self.due.clear();
        let before = std::mem::replace(&mut self.inventory, reading.inventory);
        self.check_credentials()?;
        let moved = self.take_stock(&before);
        if self.inventory != before {
            self.save()?;
        }
        if !self.passes_guards() {
            return Ok(Pace::AtOnce);
        }

        // What one thing's end uncovers must be listed before anything that waited for it starts.
        let uncovered = !self.due.is_empty();
        let unread = self.note_failed_reads(&wanted, reading.failed)?;
        let ready = self.read_in_full(&active, &escorts, &unread);
        let more = uncovered || self.act(&ready).await?;
        self.announce();
        let turn_came = !self.active().is_subset(&active);
        Ok(if moved || more || turn_came {
            Pace::AtOnce
        } else {
            Pace::Poll
        })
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
                    self.progress
                        .values_mut()
                        .for_each(|other| other.history.cleared.extend([old.kind()]));
                    if old.facts.veto.is_none() {
                        self.record.gone.insert(old.key.clone(), old.clone());
                    }
                }
            }
        }
        self.note_comebacks();
        moved
    }

    fn note_comebacks(&mut self) {
        let decisions = decide_all(&self.inventory, &self.options);
        let mut new: BTreeMap<Kind, Vec<&Key>> = BTreeMap::new();
        for resource in self.inventory.resources() {
            let first_sight = self.seen.insert((resource.kind(), resource.identity()));
            if first_sight && decisions[&resource.key].verdict == Verdict::Delete {
                new.entry(resource.kind()).or_default().push(&resource.key);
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
                }
            }
        }
    }

    /// What each active resource would take along, if its delete is still to be sent. Their tags
    /// are read in the same round as its own.
    fn escorts(&self, active: &BTreeSet<Key>) -> BTreeMap<Key, Vec<Key>> {
        let inventory = &self.inventory;
        let pending = |owner: &&Resource| {
            let sent = self
                .progress
                .get(&owner.key)
                .is_some_and(|tried| tried.accepted_at.is_some());
            active.contains(&owner.key) && !owner.facts.going && !sent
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
            match needed.filter_map(|key| unread.get(&key.kind)).max() {
                None => ready.extend([key.clone()]),
                Some(None) => {}
                Some(Some(reason)) => {
                    self.progress.entry(key.clone()).or_default().failure =
                        Some(Failure::lasting(reason))
                }
            }
        }
        ready
    }

    /// Reports what is awaited, a kind at a time.
    fn announce(&mut self) {
        let mut waits: BTreeMap<Kind, Vec<String>> = BTreeMap::new();
        for (key, standing) in self.standings() {
            if standing == Standing::Active {
                waits.entry(key.kind).or_default().push(format!(
                    "{} ({})",
                    key.id,
                    self.last_seen(&key)
                ));
            }
        }
        let events = &self.teardown.events;
        self.awaited.retain(|kind, since| {
            if !waits.contains_key(kind) {
                let mut of_kind = self.progress.iter().filter(|(key, _)| key.kind == *kind);
                let succeeded = of_kind.all(|(_, progress)| progress.failure.is_none());
                events.emit(Event::finished(kind.plural(), succeeded, since.elapsed()));
            }
            waits.contains_key(kind)
        });
        for (kind, mut names) in waits {
            if names.len() > 3 {
                let more = names.split_off(3).len();
                names.push(format!("{more} more"));
            }
            let since = self.awaited.entry(kind).or_insert_with(Instant::now);
            events.emit(Event::poll(
                kind.plural(),
                names.join(", "),
                since.elapsed(),
            ));
        }
    }

    fn last_seen(&self, key: &Key) -> &str {
        let waiting = self
            .progress
            .get(key)
            .and_then(|progress| progress.waiting.as_deref());
        let state = self
            .inventory
            .resources
            .get(key)
            .map(|resource| resource.facts.state.as_str());
        waiting
            .or(state)
            .filter(|text| !text.is_empty())
            .unwrap_or("still there")
    }

    pub(crate) fn into_report(mut self, stopped: Option<String>, elapsed: Duration) -> Report {
        for (key, standing) in self.standings() {
            let failure = self
                .progress
                .get(&key)
                .and_then(|progress| progress.failure.as_ref());
            if failure.is_some_and(|failure| failure.unfinished) {
                self.record
                    .stops
                    .push(format!("Gave up waiting for {key}."));
            }
            let reason = match (failure, standing) {
                _ if !self.admitted || self.inventory.presence == Presence::Newer => continue,
                (Some(failure), _) => failure.reason.clone(),
                (None, Standing::InWindow) if self.watching => {
                    self.record.unsure.insert(key.clone());
                    "its quiet window was not watched to its end".to_owned()
                }
                (None, Standing::After(other)) => format!("it was waiting for {other}"),
                (None, Standing::Stuck(other)) => format!("not while {other} stays"),
                (None, _) => format!("last seen: {}", self.last_seen(&key)),
            };
            self.record.reasons.insert(key, reason);
        }
        self.record.log_group_returns = self.returns.load(Ordering::Relaxed);
        self.record.stops.splice(..0, stopped);
        self.record
            .into_report(self.inventory, &self.options, elapsed)
    }
}
