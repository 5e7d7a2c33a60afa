//! What a run tells its caller: progress as it goes, and the report at its end.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use eks_teardown_core::Event;
use tokio::time::Instant;

use super::Run;
use super::standing::Standing;
use crate::inventory::Presence;
use crate::plan::decide_all;
use crate::resource::Key;
use crate::{Kind, Report};

impl Run<'_> {
    /// Reports what is awaited, a kind at a time.
    pub(super) fn announce(&mut self) {
        let mut waits: BTreeMap<Kind, Vec<String>> = BTreeMap::new();
        for key in self.active() {
            waits.entry(key.kind).or_default().push(format!(
                "{} ({})",
                key.id,
                self.last_seen(key)
            ));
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
        self.decisions = decide_all(&self.inventory, &self.options);
        self.take_turns();
        for (key, standing) in std::mem::take(&mut self.standings) {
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
