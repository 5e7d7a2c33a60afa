//! Sending a round's deletes, and making sense of the answers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eks_teardown_core::{Elapsed, Error, ErrorKind, Event, OrAbsent, Result};
use futures_util::future::join_all;
use tokio::time::Instant;

use super::progress::Failure;
use super::{FAULT_PATIENCE, Run};
use crate::kinds::{CHILDREN, Cx, handler, running_update};
use crate::resource::Key;
use crate::{Kind, Resource, Unseen, Verdict};

/// How long reads may lag behind an accepted delete before it is sent again.
const READ_LAG: Duration = Duration::from_secs(30);

/// The most of one kind in a round. Writes queue at the rate limit, and the last must not be far
/// behind the identity check.
const MOST_AT_ONCE: usize = 50;

/// How a delete went, short of an error.
enum Sent {
    Accepted,
    /// Its protection was switched off, which takes long enough to call for a new identity check.
    Unprotected,
}

impl Run<'_> {
    /// Deals with every active resource that was read in this round. Says whether another round
    /// should follow at once.
    pub(super) async fn act(&mut self, ready: &BTreeSet<Key>) -> Result<bool> {
        let turn = |key: &&Key| ready.contains(key);
        let turns = Vec::from_iter(
            self.active()
                .filter(turn)
                .map(|key| self.inventory.resources[key].clone()),
        );
        let mut batches: BTreeMap<Kind, Vec<&Resource>> = BTreeMap::new();
        let mut more = false;
        for resource in &turns {
            if self.is_due(resource, self.decisions[&resource.key].verdict) {
                let batch = batches.entry(resource.kind()).or_default();
                more |= batch.len() == MOST_AT_ONCE;
                batch.extend((batch.len() < MOST_AT_ONCE).then_some(resource));
            }
        }

        self.record.wrote |= !batches.is_empty();
        self.terminated |= batches.contains_key(&Kind::Instance);
        let cx = Cx {
            clients: &self.teardown.clients,
            inventory: &self.inventory,
        };
        let mut sends = Vec::new();
        for (kind, batch) in &batches {
            let unprotect = |resource: &&Resource| {
                resource.facts.protected && !self.progress[&resource.key].unprotected
            };
            let (first, rest): (Vec<&Resource>, Vec<&Resource>) =
                batch.iter().partition(|found| unprotect(found));
            sends.push(send(cx, *kind, first, rest));
        }
        let mut accepted = false;
        for (resource, result) in join_all(sends).await.into_iter().flatten() {
            accepted |= result.is_ok();
            more |= matches!(result, Ok(Sent::Unprotected));
            self.note_answer(resource, result).await?;
        }
        Ok(more && accepted)
    }

    /// Whether to send its delete now. If not, notes what it waits for, or that it has waited enough.
    fn is_due(&mut self, resource: &Resource, verdict: Verdict) -> bool {
        let kind = handler(resource.kind());
        let progress = self.progress.entry(resource.key.clone()).or_default();
        let waited = progress.since.get_or_insert_with(Instant::now).elapsed();
        if resource.facts.going {
            progress.waiting = None;
            if kind.traits().limit.is_some_and(|limit| waited >= limit) {
                self.fail(
                    resource,
                    format!("still being deleted after {}", Elapsed(waited)),
                    true,
                );
            }
            return false;
        }
        if verdict == Verdict::Wait {
            self.hold_up(
                resource,
                format!("{}; only AWS can release it", resource.facts.state),
            );
            return false;
        }
        if progress
            .accepted_at
            .is_some_and(|time| time.elapsed() < READ_LAG)
        {
            return false;
        }
        if progress.history.deletes > 0
            && let Some(reason) = kind.give_up(resource, &progress.history)
        {
            self.fail(resource, reason, false);
            return false;
        }
        match kind.held_up_by(resource, &self.inventory) {
            Some(holder) => self.hold_up(resource, holder),
            None => return true,
        }
        false
    }

    fn hold_up(&mut self, resource: &Resource, why: String) {
        let progress = self.progress.entry(resource.key.clone()).or_default();
        let waited = progress
            .since
            .map_or(Duration::ZERO, |since| since.elapsed());
        match handler(resource.kind()).patience(resource, &self.inventory) {
            Some(patience) if waited >= patience => {
                self.fail(
                    resource,
                    format!("{why}; {} of waiting did not help", Elapsed(waited)),
                    false,
                );
            }
            _ => progress.waiting = Some(why),
        }
    }

    fn fail(&mut self, resource: &Resource, reason: String, unfinished: bool) {
        let failure = Failure {
            reason,
            unfinished,
            moved: Some(self.record.gone.len()),
        };
        self.note_failure(resource, failure);
    }

    fn note_failure(&mut self, resource: &Resource, failure: Failure) {
        self.teardown
            .events
            .emit(Event::note(format!("{resource} stays: {}", failure.reason)));
        self.progress
            .entry(resource.key.clone())
            .or_default()
            .failure = Some(failure);
        self.take_turns();
    }

    async fn note_answer(&mut self, resource: &Resource, result: Result<Sent>) -> Result<()> {
        let progress = self.progress.entry(resource.key.clone()).or_default();
        let events = &self.teardown.events;
        match result {
            Ok(Sent::Unprotected) => {
                progress.unprotected = true;
                events.emit(Event::changed(
                    "switched off the protection of",
                    resource.to_string(),
                ));
            }
            Ok(Sent::Accepted) => {
                progress.accepted_at = Some(Instant::now());
                progress.waiting = Some("delete accepted".to_owned());
                progress.history.deletes += 1;
                progress.history.cleared.clear();
                self.idle = 0;
                events.emit(Event::changed("deleting", resource.to_string()));
            }
            Err(error) if error.kind() == ErrorKind::Credentials => return Err(error),
            Err(error) if error.is_retryable() => {
                match progress
                    .since
                    .is_some_and(|since| since.elapsed() >= FAULT_PATIENCE)
                {
                    true => self.fail(resource, error.to_string(), true),
                    false => progress.waiting = Some(error.summary()),
                }
            }
            Err(error) if error.kind() == ErrorKind::InUse && resource.kind() == Kind::Cluster => {
                // Someone may have added a child since the last listing.
                self.due.extend(CHILDREN);
                let why = match progress.waiting.take() {
                    Some(known) => known,
                    None => self.name_the_update(&error).await,
                };
                self.hold_up(resource, why);
            }
            // Auto Mode refuses us what it is about to remove itself.
            Err(error) if error.kind() == ErrorKind::InUse || resource.facts.managed => {
                self.hold_up(resource, error.summary());
            }
            Err(error) if error.kind() == ErrorKind::Denied => {
                self.note_failure(resource, Failure::lasting(error.to_string()));
            }
            Err(error) => self.fail(resource, error.to_string(), false),
        }
        Ok(())
    }

    async fn name_the_update(&mut self, refusal: &Error) -> String {
        let cx = Cx {
            clients: &self.teardown.clients,
            inventory: &self.inventory,
        };
        match running_update(cx).await {
            Ok(Some(update)) => return format!("{update} is in progress"),
            Err(error) if error.kind() == ErrorKind::Denied => {
                self.record.unseen.push(Unseen::new(None, &error))
            }
            // The name of the update is a courtesy, and nothing rests on it.
            Ok(None) | Err(_) => {}
        }
        refusal.summary()
    }
}

async fn send<'a>(
    cx: Cx<'_>,
    kind: Kind,
    protected: Vec<&'a Resource>,
    rest: Vec<&'a Resource>,
) -> Vec<(&'a Resource, Result<Sent>)> {
    let kind = handler(kind);
    let together = rest.len() > 1 && matches!(kind.delete_batch(cx, &rest).await, Some(Ok(())));
    let mut sends = Vec::new();
    for (resource, protected) in protected
        .into_iter()
        .map(|r| (r, true))
        .chain(rest.into_iter().map(|r| (r, false)))
    {
        sends.push(async move {
            let result = match (protected, together) {
                (true, _) => kind
                    .unprotect(cx, resource)
                    .await
                    .or_absent()
                    .map(|_| Sent::Unprotected),
                (false, true) => Ok(Sent::Accepted),
                (false, false) => kind
                    .delete(cx, resource)
                    .await
                    .or_absent()
                    .map(|_| Sent::Accepted),
            };
            (resource, result)
        });
    }
    join_all(sends).await
}
