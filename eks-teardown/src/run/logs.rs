//! The log groups' quiet windows, which run beside the rounds once the cluster is gone.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use eks_teardown_core::{Clients, Error, ErrorKind, Event, LogGroup, OrAbsent, Result};
use eks_teardown_waiters::LogGroupWaiter;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::progress::{Failure, Progress};
use crate::inventory::Presence;
use crate::kinds::{handler, log_group};
use crate::plan::decide_all;
use crate::report::Record;
use crate::resource::Key;
use crate::scan::is_held;
use crate::{Inventory, Kind, Options, Teardown, Verdict};

const MOST_INSIGHTS_DELETES: u32 = 100;

/// The two sets of names that one listing each can watch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    ControlPlane,
    Insights,
}

impl Family {
    fn names(self, inventory: &Inventory) -> Vec<String> {
        match self {
            Self::ControlPlane => vec![inventory.cluster.log_group()],
            Self::Insights => inventory.cluster.container_insights_log_groups(),
        }
    }
}

enum State {
    Running,
    /// The window passed for these names. Any others were spared.
    Passed(Vec<String>),
    Failed(Error),
}

type Ending = (Family, Result<Vec<String>>);

#[derive(Default)]
pub(super) struct Windows {
    states: BTreeMap<Family, State>,
    running: FuturesUnordered<BoxFuture<'static, Ending>>,
    ended: Vec<Ending>,
    returns: Arc<AtomicU32>,
}

fn is_wanted(inventory: &Inventory, options: &Options) -> bool {
    inventory.presence == Presence::Gone
        && !options.scope.is_prepare()
        && !options.keep_logs
        && inventory.sees(Kind::LogGroup)
}

fn is_owed(inventory: &Inventory, options: &Options) -> bool {
    inventory.needs_window()
        && inventory
            .memory
            .settled()
            .is_none_or(|passed| passed < options.window())
}

impl Windows {
    /// `returns` counts how often a group comes back, also if the windows are dropped.
    pub(super) fn new(returns: Arc<AtomicU32>) -> Self {
        Self {
            returns,
            ..Self::default()
        }
    }

    /// Keeps the windows going while `work` runs.
    pub(super) async fn alongside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                Some(ending) = self.running.next() => self.ended.push(ending),
                output = &mut work => return output,
            }
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.running.is_empty() || !self.ended.is_empty()
    }

    pub(super) async fn next(&mut self) {
        if self.ended.is_empty() {
            self.ended.extend(self.running.next().await);
        }
    }

    /// Books the windows that have ended, and starts those that are due. Says whether any ended.
    pub(super) fn reconcile(
        &mut self,
        teardown: &Teardown,
        options: &Options,
        inventory: &mut Inventory,
        record: &mut Record,
        progress: &mut BTreeMap<Key, Progress>,
    ) -> Result<bool> {
        let returned = self.returns.load(Ordering::Relaxed) > 0;
        inventory.memory.had_logs |= returned;
        record.wrote |= returned;
        let any_ended = !self.ended.is_empty();
        for (family, result) in std::mem::take(&mut self.ended) {
            let key = |name: &String| Key::new(Kind::LogGroup, name);
            let state = match result {
                Ok(names) => {
                    record.gone.extend(
                        names
                            .iter()
                            .filter_map(|name| inventory.resources.remove_entry(&key(name))),
                    );
                    // A group that the window spared is not the one on record, and the next listing shows it.
                    let decisions = decide_all(inventory, options);
                    for spared in family.names(inventory).iter().map(key) {
                        if decisions
                            .get(&spared)
                            .is_some_and(|decision| decision.goes())
                        {
                            inventory.resources.remove(&spared);
                        }
                    }
                    State::Passed(names)
                }
                Err(error) if error.kind() == ErrorKind::Credentials => return Err(error),
                Err(error) => {
                    for name in family.names(inventory) {
                        progress.entry(key(&name)).or_default().failure =
                            Some(Failure::lasting(error.to_string()));
                    }
                    State::Failed(error)
                }
            };
            self.states.insert(family, state);
        }
        let whole = |(family, state): (&Family, &State)| matches!(state, State::Passed(names) if *names == family.names(inventory));
        if any_ended
            && self.states.contains_key(&Family::ControlPlane)
            && self.states.iter().all(whole)
        {
            inventory.memory.settle(options.window());
        }

        let all_running = self
            .states
            .values()
            .all(|state| matches!(state, State::Running));
        if !is_wanted(inventory, options) || (all_running && self.states.len() == 2) {
            return Ok(any_ended);
        }
        let decisions = decide_all(inventory, options);
        let verdict = |name: &String| {
            decisions
                .get(&Key::new(Kind::LogGroup, name))
                .map(|found| found.verdict)
        };
        for family in [Family::ControlPlane, Family::Insights] {
            let mut names = family.names(inventory);
            names.retain(|name| verdict(name).is_none_or(|verdict| verdict == Verdict::Delete));
            let present = names.iter().any(|name| verdict(name).is_some());
            let due = match self.states.get(&family) {
                None => present || (family == Family::ControlPlane && is_owed(inventory, options)),
                Some(State::Passed(_)) => present,
                Some(State::Running | State::Failed(_)) => false,
            };
            if due {
                record.wrote |= present;
                let window = Window {
                    teardown: teardown.clone(),
                    judge: Arc::new(Judge {
                        clients: teardown.clients.clone(),
                        inventory: inventory.clone(),
                        options: options.clone(),
                        asked: AtomicU32::new(0),
                    }),
                    returns: self.returns.clone(),
                };
                self.running
                    .push(Box::pin(async move { (family, window.pass(names).await) }));
                self.states.insert(family, State::Running);
            }
        }

        Ok(any_ended)
    }

    /// Why no quiet window stands behind the absence of the log groups, if none does.
    pub(super) fn unfinished(&self, inventory: &Inventory, options: &Options) -> Option<String> {
        let absent = inventory
            .of_kind(Kind::LogGroup)
            .all(|group| group.id() != inventory.cluster.log_group());
        let failure = self.states.iter().find_map(|(family, state)| match state {
            State::Failed(error) => Some((family, error)),
            _ => None,
        });
        match (failure, self.states.get(&Family::ControlPlane)) {
            _ if !is_wanted(inventory, options) => None,
            (Some((family, error)), _) => {
                // If a group is still there, its own entry gives the reason.
                let names = family.names(inventory);
                let explained = inventory
                    .of_kind(Kind::LogGroup)
                    .any(|group| names.iter().any(|name| name == group.id()));
                (!explained).then(|| format!("The quiet window did not pass: {error}"))
            }
            (None, Some(State::Passed(names))) if names.is_empty() && absent => Some(
                "The log group was spared and then went, so no quiet window was watched."
                    .to_owned(),
            ),
            _ => None,
        }
    }
}

/// Has the last word before each delete.
struct Judge {
    clients: Clients,
    inventory: Inventory,
    options: Options,
    asked: AtomicU32,
}

impl Judge {
    async fn allow(&self, group: &LogGroup) -> Result<()> {
        let (inventory, logs) = (&self.inventory, self.clients.logs()?);
        let later = |why: &str| Err(Error::new(ErrorKind::Unavailable, why));
        let Some(mut resource) = log_group::inspect(logs, &inventory.cluster, group).await? else {
            return later("it has just gone");
        };
        resource.facts.newcomer = !inventory.memory.knows(&resource);
        let decision = handler(Kind::LogGroup).decide(&resource, inventory, &self.options);
        let objection = decision
            .filter(|decision| !decision.goes())
            .map(|decision| decision.reason);
        if let Some(reason) = resource.facts.veto.or(objection) {
            return Err(Error::new(ErrorKind::Refused, reason).with_resource(group.name()));
        }
        // EKS stops by itself. An agent on an instance that stays never does.
        if group.name() != inventory.cluster.log_group()
            && self.asked.fetch_add(1, Ordering::Relaxed) >= MOST_INSIGHTS_DELETES
        {
            let message =
                "the Container Insights groups keep coming back, so an agent still writes to them";
            return Err(Error::new(ErrorKind::Failed, message)
                .with_advice("Stop that agent, then run again"));
        }
        match self
            .clients
            .eks()
            .describe_cluster(inventory.cluster.as_str())
            .await
            .or_absent()?
        {
            None => Ok(()),
            Some(cluster) if is_held(inventory, &cluster) => later("the cluster is still listed"),
            Some(_) => Err(Error::new(
                ErrorKind::AlreadyExists,
                "a newer cluster has the name",
            )),
        }
    }

    /// Switches off the protection of those groups that may go.
    async fn unprotect(&self, names: &[String]) -> Result<()> {
        let logs = self.clients.logs()?;
        for group in logs
            .find_log_groups(names)
            .await?
            .into_iter()
            .filter(LogGroup::protected)
        {
            self.allow(&group).await?;
            logs.disable_log_group_protection(group.arn())
                .await
                .or_absent()?;
        }
        Ok(())
    }
}

struct Window {
    teardown: Teardown,
    judge: Arc<Judge>,
    returns: Arc<AtomicU32>,
}

impl Window {
    /// Deletes the groups until they stay away. Gives the names for which that held.
    async fn pass(self, mut names: Vec<String>) -> Result<Vec<String>> {
        let (judge, options) = (self.judge.clone(), &self.judge.options);
        let (forward, returns) = (self.teardown.events.forward(), self.returns.clone());
        let read_lag = self.teardown.read_lag(options);
        let waiter = LogGroupWaiter::new(self.teardown.clients.logs()?)
            .quiet_for(options.window())
            // The run's own deadline comes first.
            .timeout(Duration::MAX)
            .max_delay(self.teardown.max_delay)
            .read_lag(read_lag)
            // The judge knows which groups the cluster had, and the waiter does not.
            .delete_configured(true)
            .before_delete(move |group| {
                let judge = judge.clone();
                async move { judge.allow(&group).await }
            })
            .on_event(move |event| {
                returns.fetch_add(
                    matches!(event, Event::Returned { .. }).into(),
                    Ordering::Relaxed,
                );
                forward(event);
            });
        let mut lifts = 0;
        while !names.is_empty() {
            let mut result = waiter.delete_until_all_settled(&names).await.map(drop);
            if options.disable_protection
                && lifts < 20
                && result
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::Protected)
            {
                lifts += 1;
                result = self.judge.unprotect(&names).await;
                if result.as_ref().err().is_none_or(Error::is_retryable) {
                    // Reads may show the protection a little longer.
                    tokio::time::sleep(self.teardown.max_delay.min(Duration::from_secs(lifts)))
                        .await;
                    continue;
                }
            }
            let Err(error) = result else {
                // So that the last look shows a flush from the window's last moments.
                tokio::time::sleep(read_lag).await;
                break;
            };
            let spared = names.iter().position(|name| error.resource() == Some(name));
            match spared.filter(|_| error.kind() == ErrorKind::Refused) {
                Some(index) => drop(names.remove(index)),
                None => return Err(error),
            }
        }
        Ok(names)
    }
}
