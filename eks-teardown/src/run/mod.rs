//! Carrying a plan out.
//!
//! A run goes in rounds. Each reads what is due, checks whose the name is, plans, and sends the
//! deletes whose needs are met. It decides nothing itself, and no delete rests on an older read
//! than its own round's.

mod act;
mod logs;
mod progress;
mod round;
mod standing;
mod tell;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use eks_teardown_core::{Elapsed, Error, ErrorKind, Event, Result};
use tokio::time::{Instant, sleep};

use self::logs::Windows;
use self::progress::Progress;
use self::round::Pace;
use self::standing::{Standing, standings};
use crate::inventory::Presence;
use crate::plan::{Decisions, blind_guard, decide_all, refusals};
use crate::report::Record;
use crate::resource::Key;
use crate::scan::Wanted;
use crate::{Guard, Inventory, Kind, Options, Refusal, Scope, Teardown, Unseen, kubernetes};

/// How long throttling or passing faults may keep one call from succeeding before the run gives
/// up on it.
const FAULT_PATIENCE: Duration = Duration::from_secs(600);

/// What controllers make again.
const REMADE: [Kind; 2] = [Kind::LoadBalancer, Kind::Instance];

/// What a controller makes for a balancer.
const BALANCING: [Kind; 3] = [Kind::LoadBalancer, Kind::TargetGroup, Kind::SecurityGroup];

/// How long a controller gets to notice that one has gone. A guess: none states a bound.
const RESYNC: Duration = Duration::from_secs(150);

pub(crate) struct Run<'a> {
    teardown: &'a Teardown,
    options: Options,
    inventory: Inventory,
    /// The plan for the inventory as it stands, and whose turn it is.
    decisions: Decisions,
    standings: BTreeMap<Key, Standing>,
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
    /// For what turned up while the cluster was going or gone: from when reads can show a successor
    /// that came before it.
    clear_from: BTreeMap<Key, Instant>,
    /// What was left because it came back too often.
    fought_over: Vec<Key>,
    /// Since when each kind has been awaited, for the events.
    awaited: BTreeMap<Kind, Instant>,
    /// When something of a [`REMADE`] kind last went, or else when the run began, as one may have
    /// gone just before.
    last_removal: Instant,
    /// Whether we terminated an instance ourselves, and so its node pool did not.
    terminated: bool,
    /// Rounds since the last accepted delete.
    idle: u32,
    /// Whether a quiet window is under way, and how often a log group has come back.
    watching: bool,
    returns: Arc<AtomicU32>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(teardown: &'a Teardown, inventory: Inventory, options: Options) -> Self {
        Self {
            teardown,
            decisions: decide_all(&inventory, &options),
            standings: BTreeMap::new(),
            options,
            inventory,
            record: Record::default(),
            progress: BTreeMap::new(),
            admitted: false,
            due: BTreeSet::new(),
            failing: BTreeMap::new(),
            seen: BTreeSet::new(),
            comebacks: BTreeMap::new(),
            clear_from: BTreeMap::new(),
            fought_over: Vec::new(),
            awaited: BTreeMap::new(),
            last_removal: Instant::now(),
            terminated: false,
            idle: 0,
            watching: false,
            returns: Arc::default(),
        }
    }

    /// An error means that the work is not finished. A refusal is in the record.
    pub(crate) async fn carry_out(&mut self) -> Result<()> {
        // A plan that was shown as refused stays refused, whatever has changed since.
        if !self.replan() || !self.admit().await? {
            return Ok(());
        }
        if let Some(warning) = self.inventory.short_session() {
            self.teardown.events.emit(Event::note(warning));
        }
        let mut phase = kubernetes::Phase::new(self.teardown, self.options.clone());
        phase
            .remove_balanced(&self.inventory, &mut self.record)
            .await;
        if phase.has_node_pools(&self.inventory) {
            // The wait for the balancers may have been long.
            let wanted = Wanted {
                list: [Kind::Instance, Kind::Volume].into(),
                ..Wanted::default()
            };
            let read = self.observe(&wanted).await?.is_some();
            if read && self.record.refusals.is_empty() {
                phase
                    .remove_node_pools(&self.inventory, &mut self.record)
                    .await;
            }
        }

        let mut windows = Windows::new(self.returns.clone());
        // Whether the last look is under way, or done with nothing having happened since.
        let mut last_look = false;
        while self.record.refusals.is_empty() {
            let Self {
                teardown,
                options,
                inventory,
                record,
                progress,
                ..
            } = self;
            if windows.reconcile(teardown, options, inventory, record, progress)? {
                last_look = false;
                self.replan();
            }
            self.watching = windows.is_busy();
            if self.has_work() {
                let pace = windows.alongside(self.round()).await?;
                last_look &= self.active().next().is_none();
                if pace == Pace::Poll && self.has_work() {
                    windows.alongside(self.pause()).await;
                }
            } else if windows.is_busy() {
                windows.next().await;
            } else if !last_look {
                self.give_controllers_time(phase.has_api()).await;
                last_look = true;
                self.begin_last_look()?;
            } else if phase.finish(&self.inventory, &mut self.record).await {
                // That took time, in which a controller may have made something again.
                last_look = false;
            } else {
                self.record
                    .stops
                    .extend(windows.unfinished(&self.inventory, &self.options));
                break;
            }
        }
        self.save()
    }

    /// In `prepare` the controllers may live on, and make again what went while its object stayed.
    /// Looking too soon would show a clean account that is about not to be.
    async fn give_controllers_time(&self, has_api: bool) {
        let (inventory, memory) = (&self.inventory, &self.inventory.memory);
        let had_any = |kind| {
            memory
                .owned(kind)
                .any(|id| memory.maker(kind, id).is_some())
        };
        let balancers = match has_api {
            true => {
                inventory
                    .kubernetes
                    .lacks_a_balancer(inventory, &self.options, &self.decisions)
            }
            // An earlier run may have taken the balancer, and left only what went with it.
            false => {
                let mut groups = inventory.of_kind(Kind::SecurityGroup);
                BALANCING.into_iter().any(had_any)
                    || groups.any(|group| group.facts.is_named_for_a_service())
            }
        };
        let instances = self.terminated || (!has_api && had_any(Kind::Instance));
        let may_return = match self.options.scope {
            Scope::Prepare => balancers,
            Scope::PrepareNodes => balancers || instances,
            Scope::Destroy | Scope::Sweep => false,
        };
        let wait = RESYNC.min(self.teardown.max_delay.saturating_mul(30));
        let left = wait.saturating_sub(self.last_removal.elapsed());
        if may_return && self.inventory.presence == Presence::Live && !left.is_zero() {
            let note = format!(
                "looking again in {}, in case a controller replaces what went",
                Elapsed(left)
            );
            self.teardown.events.emit(Event::note(note));
            sleep(left).await;
        }
    }

    /// Lists everything once more, trusting nothing that earlier listings passed over, and gives
    /// another try to what failed before something else went.
    fn begin_last_look(&mut self) -> Result<()> {
        self.due.extend(Kind::ALL);
        self.inventory.strangers = Default::default();
        let moved = self.record.gone.len();
        self.progress
            .values_mut()
            .for_each(|progress| progress.revive_if_moved(moved));
        self.take_turns();
        self.save()
    }

    /// Scans afresh and checks the guards. Nothing changes before this has passed.
    async fn admit(&mut self) -> Result<bool> {
        let (teardown, cluster) = (self.teardown, self.inventory.cluster.clone());
        let age = teardown
            .clients
            .clock()
            .now()
            .duration_since(self.inventory.scanned_at());
        let younger_than = |seconds| age.as_ref().is_ok_and(|age| age.as_secs() < seconds);
        // One probe of an API that does not answer is enough.
        let mut ask_kubernetes =
            !(self.inventory.kubernetes.unreachable.is_some() && younger_than(60));
        if !younger_than(600) {
            self.inventory.strangers = Default::default();
        }
        loop {
            match teardown
                .survey_again(&cluster, Some(self.inventory.clone()), ask_kubernetes)
                .await
            {
                Ok(inventory) => {
                    self.inventory = inventory;
                    ask_kubernetes = false;
                    if !self.replan() {
                        return Ok(false);
                    }
                    self.check_credentials()?;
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
            let advice = format!("Make them readable, or leave them out with --skip {kind}");
            return Err(Error::new(ErrorKind::Other, message).with_advice(advice));
        }
        if let Some(reason) = &self.inventory.kubernetes.unreachable {
            teardown
                .events
                .emit(Event::note(format!("going through AWS alone: {reason}")));
        }
        self.note_first_sights();
        self.admitted = true;
        self.save()?;
        Ok(true)
    }

    /// Call it whenever the inventory has changed. Says whether the guards pass.
    fn replan(&mut self) -> bool {
        self.decisions = decide_all(&self.inventory, &self.options);
        self.record.refusals = refusals(&self.inventory, &self.options, &self.decisions);
        self.take_turns();
        self.record.refusals.is_empty()
    }

    /// Call it whenever a resource has failed, or been given another try.
    fn take_turns(&mut self) {
        self.standings = standings(&self.inventory, &self.decisions, &self.progress);
    }

    fn active(&self) -> impl Iterator<Item = &Key> {
        let standings = self.standings.iter();
        standings
            .filter(|(_, standing)| **standing == Standing::Active)
            .map(|(key, _)| key)
    }

    fn has_work(&self) -> bool {
        !self.due.is_empty() || self.active().next().is_some()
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

    /// Doubles from a second to the longest gap, less up to a fifth so that runs drift apart.
    async fn pause(&mut self) {
        let delay = Duration::from_secs(1 << self.idle.min(16)).min(self.teardown.max_delay);
        let jitter = (self.teardown.clients.clock().random() % 200) as u32;
        self.idle += 1;
        sleep(delay - delay / 1000 * jitter).await;
    }
}
