//! The I/O of a run: it does what [`Run`] asks, and hands it the answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use eks_teardown_core::{Error, ErrorKind, Event, Events, OrAbsent, Result, retrying_for};
use eks_teardown_waiters::IdentityGuard;
use futures_util::future::{BoxFuture, join_all};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Instrument;

use super::attempt::Action;
use super::core::{Run, Span, check_credentials};
use super::kubernetes::Controllers;
use super::listings::Listings;
use super::schedule::Next;
use super::state::State;
use super::{Ending, Pace};
use crate::discover::{Scanner, Wanted};
use crate::inventory::{Key, Selection, timestamp};
use crate::kinds::objects::NODE;
use crate::kinds::shared::Scan;
use crate::kinds::{Blocker, Cx};
use crate::plan::{unread_by_guards, warnings};
use crate::{Guard, Inventory, Kind, Plan, Refusal, Resource, Unseen};

type Checkpoint = dyn Fn(&Inventory) -> BoxFuture<'static, Result<()>> + Send + Sync;
type Consent = dyn Fn(&Resource) -> BoxFuture<'static, bool> + Send + Sync;

/// The caller's code that a run calls.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) checkpoint: Option<Arc<Checkpoint>>,
    pub(crate) consent: Option<Arc<Consent>>,
}

/// An answer from the caller that takes longer than this makes the read before it too old to act on.
const PROMPT: Duration = Duration::from_secs(1);

pub(crate) struct Driver<'a> {
    run: Run,
    controllers: Controllers<'a>,
    hooks: &'a Hooks,
    /// The plan's settings, narrowed by those of the teardown that runs it.
    selection: Selection,
    refresh: bool,
    /// What the caller has been asked about.
    asked: BTreeSet<(Kind, String)>,
    start: Instant,
}

impl<'a> Driver<'a> {
    pub(crate) fn new(
        scanner: Scanner<'a>,
        events: &'a Events,
        hooks: &'a Hooks,
        pace: Pace,
        plan: Plan,
        own: &Selection,
    ) -> Self {
        let (options, date) = (
            plan.options.clone(),
            timestamp(scanner.clients.clock().now()),
        );
        Self {
            selection: plan.inventory.selection.clone().narrowed_by(own),
            run: Run::new(State::new(plan.inventory, plan.options, pace, date)),
            controllers: Controllers {
                scanner,
                events,
                options,
                pace,
                deleted: Vec::new(),
                api: None,
            },
            hooks,
            asked: BTreeSet::new(),
            refresh: plan.refresh,
            start: Instant::now(),
        }
    }

    pub(crate) fn end(self, stopped: Option<String>) -> (Inventory, Ending) {
        self.run.state.end(stopped)
    }

    /// An error means that the work is not finished. A refusal is in the ending.
    pub(crate) async fn carry_out(&mut self) -> Result<()> {
        let ended = self.work().await;
        ended.and(self.flush().await)
    }

    async fn work(&mut self) -> Result<()> {
        // A plan that was shown as refused stays refused, whatever has changed since.
        if !self.run.state.ending.refusals.is_empty() || !self.admit().await? {
            return Ok(());
        }
        self.start_with_the_controllers().await?;
        let mut released = !self.run.state.options.scope.is_prepare();
        loop {
            self.run.state.pace = self
                .run
                .state
                .pace
                .with_runs(self.controllers.scanner.shared.runs());
            self.run.has_api = self.controllers.has_api();
            let began = self.start.elapsed();
            let next = self.run.next(began);
            self.flush().await?;
            match next {
                Next::SleepUntil(time) => sleep_until(self.start + time).await,
                Next::Read(wanted) => {
                    let reading = self
                        .controllers
                        .scanner
                        .read(&self.run.state.inventory, &wanted)
                        .await;
                    let now = self.start.elapsed();
                    let unread = self.run.absorb(&wanted, reading, now)?;
                    let in_time = ask(self.hooks, &mut self.asked, &mut self.run.state).await;
                    if let Some(unread) = unread.filter(|_| in_time) {
                        self.run.clear(&wanted, &unread, Span { began, now });
                    }
                }
                Next::Poll(polls) => {
                    let (scanner, inventory, start) = (
                        &self.controllers.scanner,
                        &self.run.state.inventory,
                        self.start,
                    );
                    let reads = polls.iter().map(|it| async move {
                        (
                            scanner
                                .poll(inventory, it.kind, &it.keys, it.thorough)
                                .await,
                            start.elapsed(),
                        )
                    });
                    let answers = join_all(Vec::from_iter(reads)).await;
                    let mut answers = Vec::from_iter(polls.iter().zip(answers));
                    answers.sort_by_key(|(_, (_, now))| *now);
                    for (poll, (seen, now)) in answers {
                        self.run.polled(poll, seen, Span { began, now });
                    }
                }
                Next::Write(writes) => self.write(&writes).await?,
                Next::Done if released || !self.run.state.ending.refusals.is_empty() => {
                    return Ok(());
                }
                Next::Done => {
                    released = true;
                    // That takes time, in which a controller may make something again.
                    let State {
                        inventory, ending, ..
                    } = &mut self.run.state;
                    self.run.looked_last = !self.controllers.release(inventory, ending).await;
                }
            }
        }
    }

    /// Tells what has happened, and stores the inventory if it has changed.
    async fn flush(&mut self) -> Result<()> {
        (self.run.state.events.drain(..)).for_each(|event| self.controllers.events.emit(event));
        match self
            .hooks
            .checkpoint
            .as_ref()
            .filter(|_| std::mem::take(&mut self.run.state.unsaved))
        {
            Some(store) => store(&self.run.state.inventory).await,
            None => Ok(()),
        }
    }

    /// Scans afresh and checks the guards. Nothing is changed or stored before this has passed: the
    /// inventory may hold a cluster that the run was never meant to take.
    async fn admit(&mut self) -> Result<bool> {
        let (scanner, state) = (&self.controllers.scanner, &mut self.run.state);
        let now = timestamp(scanner.clients.clock().now());
        let is_within = |time: jiff::Timestamp, limit: Duration| {
            Duration::try_from(now.duration_since(time)).is_ok_and(|age| age < limit)
        };
        let planned = &mut state.inventory;
        let mut fresh = !self.refresh
            && planned.selection == self.selection
            && planned.unseen.is_empty()
            && planned
                .unsaved
                .scan_ended_at
                .is_some_and(|time| is_within(time, state.pace.lag));
        // One probe of an API that does not answer is enough.
        let mut ask_kubernetes = planned.objects.unreachable.is_none()
            || !is_within(planned.scanned_at, Duration::from_secs(60));
        if !is_within(planned.scanned_at, Duration::from_secs(600)) {
            planned.unsaved = Default::default();
        }
        let mut faults = Listings::default();
        loop {
            let scanned = async {
                let earlier = state.inventory.clone();
                let cluster = earlier.cluster.clone();
                let opened = scanner
                    .open(&cluster, Some(earlier), self.selection.clone())
                    .await?;
                if fresh {
                    Ok(opened)
                } else {
                    scanner.scan(opened, ask_kubernetes).await
                }
            };
            let fault = match scanned.await {
                Ok(inventory) => {
                    (state.inventory, ask_kubernetes) = (inventory, false);
                    if !state.replan() {
                        return Ok(false);
                    }
                    check_credentials(&state.inventory)?;
                    if !ask(self.hooks, &mut self.asked, state).await {
                        (fresh, ask_kubernetes) = (false, true);
                        continue;
                    }
                    if !state.ending.refusals.is_empty() {
                        return Ok(false);
                    }
                    if !state.inventory.unseen.iter().any(Unseen::is_passing) {
                        break;
                    }
                    None
                }
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    state
                        .ending
                        .refusals
                        .push(Refusal::new(Guard::WrongPlace, error.to_string()));
                    return Ok(false);
                }
                Err(error) if error.is_retryable() => Some(error),
                Err(error) => return Err(error),
            };
            let now = self.start.elapsed();
            match (faults.failed(None, now, state.pace.longest()), fault) {
                (Some(again), _) => sleep(again - now).await,
                (None, Some(error)) => return Err(error),
                (None, None) => break,
            }
            fresh = false;
        }
        if let Some(kind) = unread_by_guards(&state.inventory, &state.options) {
            let message = format!(
                "Nothing was changed: the cluster was never seen, and without its {} there is no \
                 telling whether the name is in other use",
                kind.plural(),
            );
            let advice = format!("Make them readable, or skip the kind {kind}");
            return Err(Error::new(ErrorKind::Other, message).with_advice(advice));
        }
        let unreachable = state.inventory.objects.unreachable.as_ref();
        let notes = [
            unreachable.map(|reason| format!("going through AWS alone: {reason}")),
            warnings::short_session(&state.inventory),
            warnings::wrong_name(&state.inventory),
        ];
        state
            .events
            .extend(notes.into_iter().flatten().map(Event::note));
        state.admit(self.start.elapsed());
        self.controllers.api = state.inventory.objects.api.clone();
        self.flush().await.map(|()| true)
    }

    /// The objects that make balancers go before the node pools, since their controller may run on
    /// one of Karpenter's nodes.
    async fn start_with_the_controllers(&mut self) -> Result<()> {
        let Self {
            run,
            controllers,
            start,
            ..
        } = self;
        controllers
            .remove(&run.state.inventory, false, &mut run.state.ending)
            .await;
        if run.state.ending.wrote && !controllers.doomed(&run.state.inventory, true).is_empty() {
            // The wait for the balancers may have been long.
            let taken_along = run.state.inventory.all().filter(|it| {
                it.edges
                    .goes_with
                    .as_ref()
                    .is_some_and(|it| it.kind == NODE)
            });
            let kinds = taken_along
                .map(|it| it.kind())
                .filter(|kind| !kind.is_released());
            let wanted = Wanted {
                list: kinds.chain([NODE]).collect(),
                ..Wanted::default()
            };
            let reading = controllers
                .scanner
                .read(&run.state.inventory, &wanted)
                .await;
            if run.absorb(&wanted, reading, start.elapsed())?.is_none()
                || !run.state.ending.refusals.is_empty()
            {
                return Ok(());
            }
            ask(self.hooks, &mut self.asked, &mut self.run.state).await;
            self.flush().await?;
        }
        let Self {
            run, controllers, ..
        } = self;
        controllers
            .remove(&run.state.inventory, true, &mut run.state.ending)
            .await;
        Ok(())
    }

    async fn write(&mut self, writes: &[(Key, Action)]) -> Result<()> {
        let Scanner {
            clients, shared, ..
        } = self.controllers.scanner;
        let scan = &Scan::begin(shared, false);
        let cx = Cx {
            clients,
            inventory: &self.run.state.inventory,
            scan,
        };
        let batches = writes
            .chunk_by(|a, b| a.0.kind == b.0.kind)
            .map(|batch| send(cx, self.controllers.events, batch));
        // A write that fails later than this goes out again only after a new read.
        let answers =
            retrying_for(IdentityGuard::READ_LAG, join_all(Vec::from_iter(batches))).await;
        let now = self.start.elapsed();
        for ((key, action), (answer, blocker)) in writes.iter().zip(answers.into_iter().flatten()) {
            self.run.wrote(key, action, answer, blocker, now)?;
        }
        self.run.settle(now);
        Ok(())
    }
}

/// Asks the caller about each resource that is to go and that it has not seen, and keeps those that
/// it vetoes. Says whether that was quick.
async fn ask(hooks: &Hooks, asked: &mut BTreeSet<(Kind, String)>, state: &mut State) -> bool {
    let (Some(consent), began) = (&hooks.consent, Instant::now()) else {
        return true;
    };
    let mut vetoed = Vec::new();
    for resource in state
        .inventory
        .all()
        .filter(|it| state.decisions[&it.key].goes())
    {
        if asked.insert((resource.kind(), resource.identity())) && !consent(resource).await {
            vetoed.push(resource.key.clone());
        }
    }
    if !vetoed.is_empty() {
        vetoed
            .into_iter()
            .for_each(|key| state.inventory.spare(key));
        state.replan();
    }
    began.elapsed() < PROMPT
}

/// Sends the writes of one kind, and gives the answers in their order.
async fn send(
    cx: Cx<'_>,
    events: &Events,
    writes: &[(Key, Action)],
) -> Vec<(Result<()>, Option<Blocker>)> {
    let (kind, resources) = (writes[0].0.kind.descriptor(), &cx.inventory.resources);
    let deletes = writes
        .iter()
        .filter(|(_, action)| *action != Action::Unprotect);
    let deletes = BTreeMap::from_iter(deletes.map(|(key, _)| (key, &resources[key])));
    let together = match deletes.len() {
        0 | 1 => None,
        _ => {
            kind.delete_all(cx, &Vec::from_iter(deletes.into_values()))
                .await
        }
    };
    // Any other error may be one resource's alone.
    let together = &together.filter(|it| it.as_ref().err().is_none_or(Error::is_retryable));
    let sends = writes.iter().map(|(key, action)| {
        let write = async move {
            let answer = match (action, together) {
                (Action::Unprotect, _) => kind.unprotect(cx, &resources[key]).await,
                (Action::Delete { .. }, Some(answer)) => answer.clone(),
                (Action::Delete { .. }, None) => kind.delete(cx, &resources[key]).await,
            };
            let in_use = answer
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::InUse);
            let blocker = match action {
                Action::Delete { ask_why: true } if in_use => {
                    kind.blocker(cx, &resources[key]).await
                }
                _ => None,
            };
            (answer.or_absent().map(drop), blocker)
        };
        let (kind, id) = (key.kind.name(), key.id.as_str());
        async move { events.of_resource(kind, id).with_retries(write).await }
            .instrument(tracing::info_span!("resource", kind, id))
    });
    join_all(Vec::from_iter(sends)).await
}
