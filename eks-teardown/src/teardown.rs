//! The entry point of a teardown.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use eks_teardown_core::{Clients, ClusterName, Elapsed, Error, ErrorKind, Event, Events, Result};
use tokio::time::Instant;

use crate::inventory::READ_LAG;
use crate::run::Run;
use crate::{Explanation, Inventory, Kind, Options, Plan, Report};

type Checkpoint = dyn Fn(&Inventory) -> Result<()> + Send + Sync;

/// Finds what is a cluster's, deletes it in order, and shows that it is gone.
///
/// Clones are cheap and share their clients' rate limiters. To tear down many clusters at once,
/// join one [`run`](Self::run) for each: they share nothing else, so one that is stuck stalls no
/// other.
#[derive(Clone)]
#[must_use]
pub struct Teardown {
    pub(crate) clients: Clients,
    pub(crate) events: Events,
    pub(crate) timeout: Duration,
    pub(crate) max_delay: Duration,
    pub(crate) skipped: BTreeSet<Kind>,
    pub(crate) vpc: Option<String>,
    pub(crate) kubernetes: bool,
    pub(crate) checkpoint: Option<Arc<Checkpoint>>,
}

/// What to scan: a [`ClusterName`] alone, or an earlier [`Inventory`] of it.
#[derive(Clone, Debug)]
pub struct Subject {
    cluster: ClusterName,
    earlier: Option<Inventory>,
}

impl Subject {
    /// The inventory saved at `path`, or the bare name if there is no such file yet. Fails as
    /// [`Inventory::load`] does.
    pub fn load(path: impl AsRef<std::path::Path>, cluster: &ClusterName) -> Result<Self> {
        Ok(Self {
            cluster: cluster.clone(),
            earlier: Inventory::load(path, cluster)?,
        })
    }
}

impl From<&ClusterName> for Subject {
    fn from(cluster: &ClusterName) -> Self {
        Self {
            cluster: cluster.clone(),
            earlier: None,
        }
    }
}

impl From<Inventory> for Subject {
    fn from(inventory: Inventory) -> Self {
        Self {
            cluster: inventory.cluster.clone(),
            earlier: Some(inventory),
        }
    }
}

impl From<&Inventory> for Subject {
    fn from(inventory: &Inventory) -> Self {
        inventory.clone().into()
    }
}

impl Teardown {
    /// A teardown in the account and Region of these clients.
    pub fn new(clients: Clients) -> Self {
        Self {
            clients,
            events: Events::default(),
            timeout: Duration::from_secs(90 * 60),
            max_delay: Duration::from_secs(5),
            skipped: BTreeSet::new(),
            vpc: None,
            kubernetes: true,
            checkpoint: None,
        }
    }

    /// The deadline of each verb. The default is 90 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The longest gap between polls. The default is 5 seconds.
    pub fn max_delay(mut self, delay: Duration) -> Self {
        self.max_delay = delay.max(Duration::from_millis(1));
        self
    }

    /// Neither reads nor deletes a kind. Reports name it as not scanned.
    pub fn skip(mut self, kind: Kind) -> Self {
        self.skipped.insert(kind);
        self
    }

    /// Says which VPC the cluster is or was in. What is in another VPC is left, and the guard against
    /// a self-managed cluster of the same name is lifted.
    pub fn vpc(mut self, id: impl Into<String>) -> Self {
        self.vpc = Some(id.into());
        self
    }

    /// Whether to try the cluster's own API first. The default is to try; it is never required.
    pub fn kubernetes(mut self, ask: bool) -> Self {
        self.kubernetes = ask;
        self
    }

    /// Reports progress to `listener`.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.events = Events::new(listener);
        self
    }

    /// Hands a run's inventory to `store` before the first change and whenever it changes. If that
    /// fails the run stops, since going on would destroy evidence that is kept nowhere.
    pub fn on_inventory(
        mut self,
        store: impl Fn(&Inventory) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.checkpoint = Some(Arc::new(store));
        self
    }

    /// [`on_inventory`](Self::on_inventory) with [`Inventory::save`]. A rerun reads the file with
    /// [`Subject::load`].
    pub fn save_to(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.on_inventory(move |inventory| inventory.save(&path))
    }

    /// Finds all that bears the cluster's marks. It only reads.
    ///
    /// # Errors
    ///
    /// If the account or the cluster cannot be read, or an earlier inventory is of another account
    /// or Region. Any other read that fails is in [`Inventory::unseen`].
    pub async fn discover(&self, subject: impl Into<Subject>) -> Result<Inventory> {
        let Subject { cluster, earlier } = subject.into();
        self.in_time("the scan", self.survey(&cluster, earlier))
            .await
    }

    /// Carries a plan out, and reads again until nothing is left or nothing moves.
    ///
    /// It scans and checks the guards afresh, and each round goes through the planner with the
    /// plan's options: so it spares what has been tagged since, and also takes what the cluster
    /// has made since. It needs [`Permissions::full`](crate::Permissions::full).
    ///
    /// Dropping the future stops it; deletions that AWS has begun go on. Running again converges,
    /// and with the last inventory it also finds what only the live cluster could point to.
    pub async fn run(&self, plan: Plan) -> Report {
        self.run_until(plan, std::future::pending()).await
    }

    /// As [`run`](Self::run), but when `stop` completes it ends at once with an incomplete report.
    pub async fn run_until(&self, plan: Plan, stop: impl Future<Output = ()>) -> Report {
        let began = Instant::now();
        let mut run = Run::new(self, plan.inventory, plan.options);
        let ended = tokio::select! {
            biased;
            () = stop => Err("The run was interrupted.".to_owned()),
            // The future is large, and callers join many.
            ended = tokio::time::timeout(self.timeout, Box::pin(run.carry_out())) => match ended {
                Ok(ended) => ended.map_err(|error| error.to_string()),
                Err(_) => Err(format!("Time ran out after {}.", Elapsed(self.timeout))),
            },
        };
        run.into_report(ended.err(), began.elapsed())
    }

    /// Reads whether anything is left that a run with these options would take. It only reads.
    ///
    /// The name counts as reusable only if the inventory records a quiet window, or
    /// [`Options::quiet_for`] asks to watch one now. It fails as [`discover`](Self::discover) does.
    pub async fn verify(&self, subject: impl Into<Subject>, options: &Options) -> Result<Report> {
        let Subject { cluster, earlier } = subject.into();
        self.in_time(
            "the check",
            crate::verify::verify(self, &cluster, earlier, options),
        )
        .await
    }

    /// Says what holds a VPC, subnet or security group, whose it is, and whether waiting helps. It
    /// only reads.
    pub async fn explain(&self, id: &str) -> Result<Explanation> {
        self.in_time("the scan", crate::explain::explain(&self.clients, id))
            .await
    }

    /// How far AWS's reads are taken to lag behind. Polling faster does not shorten it unless the
    /// quiet window is cut as well, as it is against an emulator.
    pub(crate) fn read_lag(&self, options: &Options) -> Duration {
        READ_LAG.min(self.max_delay.max(options.window()))
    }

    pub(crate) async fn in_time<T>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::time::timeout(self.timeout, Box::pin(work))
            .await
            .unwrap_or_else(|_| {
                Err(Error::new(
                    ErrorKind::TimedOut,
                    format!("{what} did not end in {}", Elapsed(self.timeout)),
                ))
            })
    }
}

impl fmt::Debug for Teardown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Teardown")
            .field("clients", &self.clients)
            .field("timeout", &self.timeout)
            .field("skipped", &self.skipped)
            .finish_non_exhaustive()
    }
}
