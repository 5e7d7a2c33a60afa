//! The decisions of a run. It does no I/O and reads no clock: times count from the run's start.
//!
//! No delete rests on an older read than the one just before it, which ends with the identity check.
//! Between those, polls only show what has gone.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eks_teardown_core::{Elapsed, Error, ErrorKind, Event, Result};

use eks_teardown_waiters::IdentityGuard;

use super::attempt::{Action, Failure};
use super::order::Turn;
use super::progress::Progress;
use super::schedule::{Next, Poll, dependents, needs, next_look, not_before};
use super::state::State;
use crate::discover::{Reading, Wanted};
use crate::inventory::{Key, Presence};
use crate::kinds::graph::Wait;
use crate::kinds::objects::{BALANCER, NODE, may_come_back};
use crate::kinds::{Blocker, Seen};
use crate::plan::Users;
use crate::{Cause, Inventory, Kind, Unseen};

/// How long a controller gets to notice that something has gone. A guess: none states a bound.
const RESYNC: Duration = Duration::from_secs(150);

/// A read that takes longer has most likely waited out a call that hung, and its first answers are too
/// old to act on. It is made again, but only so often, and not in joined runs: their reads queue at the
/// rate limits, and more would only lengthen the queue.
const SLOW_READ: Duration = Duration::from_secs(25);
const REREADS: u32 = 3;

/// When a request was sent, and when it was answered.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) began: Duration,
    pub(super) now: Duration,
}

pub(super) struct Run {
    pub(super) state: State,
    progress: Progress,
    /// What the last read cleared, and the time before which nothing more is asked.
    writes: Vec<(Key, Action)>,
    rest_until: Duration,
    /// How many reads in a row were slow.
    slow_reads: u32,
    /// Whether everything has been listed since anything last happened.
    pub(super) looked_last: bool,
    /// Whether the cluster's API answers.
    pub(super) has_api: bool,
}

impl Run {
    pub(super) fn new(state: State) -> Self {
        Self {
            state,
            progress: Progress::default(),
            writes: Vec::new(),
            rest_until: Duration::ZERO,
            slow_reads: 0,
            looked_last: false,
            has_api: false,
        }
    }

    pub(super) fn next(&mut self, now: Duration) -> Next {
        if !self.state.ending.refusals.is_empty() {
            return Next::Done;
        }
        if !self.writes.is_empty() {
            self.state.ending.wrote = true;
            return Next::Write(std::mem::take(&mut self.writes));
        }
        if now < self.rest_until {
            return Next::SleepUntil(self.rest_until);
        }
        let next = next_look(&self.state, now);
        self.looked_last &= next.is_none();
        next.unwrap_or_else(|| self.last_look(now))
    }

    /// With nothing left to do, lists everything once more, and gives another try to what failed
    /// before something else went.
    fn last_look(&mut self, now: Duration) -> Next {
        let state = &mut self.state;
        if self.looked_last {
            return Next::Done;
        }
        // So that it shows a flush from the window's last moments.
        let mut at = (state.window.passed_at).map_or(Duration::ZERO, |time| time + state.pace.lag);
        // In `prepare` the controllers may live on, and make again what went while its object stayed.
        let terminated = state
            .attempts
            .iter()
            .any(|(key, it)| key.kind == NODE && it.deletes > 0);
        if state.inventory.presence == Presence::Live
            && may_come_back(
                &state.inventory,
                &state.options,
                &state.decisions,
                (self.has_api, terminated),
            )
        {
            let went = [BALANCER, NODE].map(|kind| {
                state
                    .listings
                    .went_at
                    .get(&kind)
                    .copied()
                    .unwrap_or_default()
            });
            at = went[0].max(went[1]) + RESYNC.min(state.pace.longest().saturating_mul(30));
            if at > now {
                let wait = Elapsed(at - now);
                let note =
                    format!("looking again in {wait}, in case a controller replaces what went");
                state.events.push(Event::note(note));
            }
        }
        if at > now {
            return Next::SleepUntil(at);
        }
        let moved = state.ending.gone.len();
        state.attempts.values_mut().for_each(|it| it.revive(moved));
        state.take_turns();
        state.inventory.unsaved.unmarked = Default::default();
        self.looked_last = true;
        Next::Read(Wanted::everything())
    }

    /// Takes in a reading. Gives the kinds that were not read, each with the reason if it is no use
    /// trying again; or `None` if the identity check failed in passing, so that nothing counts.
    pub(super) fn absorb(
        &mut self,
        wanted: &Wanted,
        reading: Result<Reading>,
        now: Duration,
    ) -> Result<Option<BTreeMap<Kind, Option<String>>>> {
        let state = &mut self.state;
        let longest = state.pace.longest();
        let Reading { inventory, failed } = match reading {
            Ok(reading) => reading,
            Err(error) => {
                let again = state.listings.failed(None, now, longest);
                self.rest_until = again.filter(|_| error.is_retryable()).ok_or(error)?;
                self.looked_last = false;
                return Ok(None);
            }
        };
        state.listings.answered(None);
        state
            .listings
            .stale
            .retain(|kind, _| !wanted.list.contains(kind));
        let before = std::mem::replace(&mut state.inventory, inventory);
        if state.inventory != before {
            for old in before.all() {
                match state
                    .inventory
                    .resources
                    .get(&old.key)
                    .filter(|it| it.created_at == old.created_at)
                {
                    None => state.went(old, &wanted.list, now),
                    Some(new) if new.state != old.state => {
                        if old.kind().descriptor().failure(new).is_some() {
                            state.list_leaks(old.kind(), &wanted.list, now);
                        }
                        state
                            .attempts
                            .get_mut(&old.key)
                            .into_iter()
                            .for_each(|it| it.revive(usize::MAX));
                    }
                    Some(_) => {}
                }
            }
            state.unsaved = true;
            state.replan();
            state.meet_the_new(now, true);
        }
        check_credentials(&state.inventory)?;

        let mut unread = BTreeMap::new();
        for kind in BTreeSet::from_iter(wanted.kinds()) {
            let listed = state
                .inventory
                .unseen_of(kind)
                .filter(|_| wanted.list.contains(&kind));
            let by_id = failed
                .get(&kind)
                .map(|error| Unseen::new(Some(kind), error));
            let Some(unseen) = listed.cloned().or(by_id) else {
                state.listings.answered(Some(kind));
                continue;
            };
            let again = (unseen
                .is_passing()
                .then(|| state.listings.failed(Some(kind), now, longest)))
            .flatten();
            match (again, failed.get(&kind)) {
                (_, Some(error)) if error.kind() == ErrorKind::Credentials => {
                    return Err(error.clone());
                }
                (Some(at), None) => state.listings.list_by(kind, at),
                (None, Some(_)) => state.ending.unseen.push(unseen.clone()),
                _ => {}
            }
            if kind.spec().returns {
                state.window.interrupted(now);
            }
            unread.insert(kind, again.is_none().then_some(unseen.reason));
        }
        Ok(Some(unread))
    }

    /// Judges all that has its turn and that this reading covered, and queues the writes that are due.
    pub(super) fn clear(
        &mut self,
        wanted: &Wanted,
        unread: &BTreeMap<Kind, Option<String>>,
        span: Span,
    ) {
        let state = &mut self.state;
        let slow = span.now - span.began >= SLOW_READ && !state.pace.is_joined();
        self.slow_reads = if slow { self.slow_reads + 1 } else { 0 };
        if (1..=REREADS).contains(&self.slow_reads) {
            return;
        }
        let (dependents, users) = (dependents(state), Users::of(&state.inventory));
        let mut judged = Vec::new();
        let mut room = BTreeMap::from_iter(Kind::all().map(|kind| (kind, kind.spec().batch)));
        for resource in state.active().filter(|_| state.ending.refusals.is_empty()) {
            let (needs, kind) = (needs(state, resource, &dependents), resource.kind());
            let verdict = state.decisions[&resource.key].verdict;
            let mut attempt = state.attempts[&resource.key].clone();
            let awaited = attempt.is_awaited(resource, verdict, span.now);
            let too_soon = !awaited && not_before(state, resource) > span.began;
            if !wanted.covers(&needs) || too_soon || (!awaited && room[&kind] == 0) {
                continue;
            }
            let by_name = needs
                .list
                .get(&Kind::RETURNING)
                .filter(|_| state.inventory.has_only_the_name(resource));
            let rests_on = needs
                .keys
                .iter()
                .map(|key| key.kind)
                .chain(by_name.copied());
            let mut action = None;
            match rests_on.filter_map(|kind| unread.get(&kind)).max().cloned() {
                Some(Some(reason)) => {
                    attempt.failure = Some(Failure {
                        cause: Cause::Unread,
                        reason,
                        moved: None,
                    })
                }
                Some(None) => attempt.looked(span.now),
                None if needs.list.iter().any(|it| unread.get(it) == Some(&None)) => {
                    attempt.looked(span.now)
                }
                // What has gone may have left more behind, which must be listed before this starts.
                None if needs.list.iter().any(|kind| state.listings.is_stale(*kind)) => continue,
                None => {
                    let user = users.unknown(resource).next().map(|user| user.to_string());
                    action = attempt.judge(state.context(span.now), resource, verdict, user);
                }
            }
            room.entry(kind)
                .and_modify(|left| *left -= usize::from(action.is_some()));
            judged.push((resource.key.clone(), attempt, action));
        }
        for (key, attempt, action) in judged {
            state.listings.inspected_at.insert(key.kind, span.now);
            self.writes
                .extend(action.map(|action| (key.clone(), action)));
            state.update(key, attempt);
        }
        self.settle(span.now);
    }

    pub(super) fn polled(&mut self, poll: &Poll, seen: Result<Vec<Seen>>, span: Span) {
        let state = &mut self.state;
        let (kind, now) = (poll.kind, span.now);
        let seen = match seen {
            Ok(seen) => BTreeMap::from_iter(seen.into_iter().map(|it| (it.id.clone(), it))),
            Err(error) => {
                // A whole read deals with any fault that does not pass.
                let passing =
                    error.is_retryable() && state.listings.failed(Some(kind), now, now).is_some();
                for attempt in state
                    .attempts
                    .iter_mut()
                    .filter(|it| poll.keys.contains(it.0))
                    .map(|it| it.1)
                {
                    attempt.looked(now);
                    attempt.looked_at.take_if(|_| !passing);
                }
                if kind.spec().returns {
                    state.window.interrupted(now);
                    state
                        .listings
                        .stale
                        .extend((!passing).then_some((kind, now)));
                }
                return;
            }
        };
        state.listings.answered(Some(kind));
        state
            .listings
            .inspected_at
            .extend(poll.thorough.then_some((kind, now)));
        let mut gone = Vec::new();
        for key in &poll.keys {
            let (Some(resource), Some(mut attempt)) = (
                state.inventory.resources.get(key),
                state.attempts.get(key).cloned(),
            ) else {
                continue;
            };
            match seen.get(&key.id) {
                None => gone.push(key),
                Some(it) if it.changed => attempt.looked_at = None,
                Some(_) if state.turns[key] != Turn::Now => {}
                Some(_) => {
                    let verdict = state.decisions[key].verdict;
                    if !attempt.is_awaited(resource, verdict, now) {
                        attempt.looked_at = None;
                    } else {
                        attempt.judge(state.context(now), resource, verdict, None);
                    }
                }
            }
            state.update(key.clone(), attempt);
        }
        let gone = Vec::from_iter(
            gone.into_iter()
                .filter_map(|key| state.inventory.resources.remove(key)),
        );
        gone.iter()
            .for_each(|old| state.went(old, &BTreeSet::new(), now));
        if !gone.is_empty() {
            state.unsaved = true;
            state.replan();
        }
        if kind.spec().returns {
            let doomed = state
                .inventory
                .of_kind(kind)
                .any(|it| state.turns[&it.key].comes());
            let ripe = seen
                .values()
                .filter(|it| it.changed)
                .map(|it| state.ripe_at(it.created_at, now));
            if let Some(at) = ripe.max() {
                state.window.interrupted(now);
                state.listings.list_by(kind, at);
            } else if !doomed && state.is_window_owed() {
                let event = state.window.missed(&mut state.inventory, span.began, now);
                state.unsaved |= state.window.passed_at.is_some();
                state.events.push(event.about(kind.name(), None));
            }
        }
        self.settle(now);
    }

    pub(super) fn wrote(
        &mut self,
        key: &Key,
        action: &Action,
        answer: Result<()>,
        blocker: Option<Blocker>,
        now: Duration,
    ) -> Result<()> {
        let state = &mut self.state;
        let (resource, mut attempt) =
            (&state.inventory.resources[key], state.attempts[key].clone());
        self.looked_last = false;
        match answer {
            Ok(()) => {
                attempt.accepted(action, now);
                let what = if *action == Action::Unprotect {
                    "switched off the protection of"
                } else {
                    "deleting"
                };
                state.events.push(
                    Event::changed(what, key.to_string()).about(key.kind.name(), Some(&key.id)),
                );
            }
            Err(error) if error.kind() == ErrorKind::Credentials => return Err(error),
            Err(error) => {
                attempt.refused(state.context(now), resource, &error, blocker);
                // Someone may have added what blocks it since the last listing.
                let blocking = key
                    .kind
                    .derived()
                    .waits_for
                    .iter()
                    .filter(|it| it.0 == Wait::Always);
                for (_, kind) in blocking.filter(|_| error.kind() == ErrorKind::InUse) {
                    state
                        .listings
                        .list_by(*kind, now + state.pace.stretched(IdentityGuard::READ_LAG));
                }
            }
        }
        state.update(key.clone(), attempt);
        Ok(())
    }

    /// Call it when a batch of answers has been taken in.
    pub(super) fn settle(&mut self, now: Duration) {
        let state = &mut self.state;
        state.take_turns();
        let awaited = state
            .inventory
            .all()
            .filter(|it| state.turns[&it.key] == Turn::Now);
        let awaited = awaited.filter(|it| state.attempts[&it.key].since.is_some());
        if self.writes.is_empty() {
            state
                .events
                .extend(self.progress.tell(awaited, &state.attempts, now));
        }
    }
}

pub(super) fn check_credentials(inventory: &Inventory) -> Result<()> {
    match inventory
        .unseen
        .iter()
        .any(|it| it.cause == Some(ErrorKind::Credentials))
    {
        true => Err(Error::new(
            ErrorKind::Credentials,
            "AWS no longer accepts the credentials",
        )
        .with_advice("Mend the cause that the failed reads name, and run again")),
        false => Ok(()),
    }
}
