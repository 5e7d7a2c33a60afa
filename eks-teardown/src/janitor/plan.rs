//! One plan for all the names of a listing.

use std::path::PathBuf;

use eks_teardown_core::{ClusterName, Result};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize, Serializer};

use super::choose::holds;
use super::{Janitor, ListedName, Listing, NameState, NotRead, invalid, providers};
use crate::inventory::system_time;
use crate::plan::Line;
use crate::store::Head;
use crate::{Guard, Inventory, Plan, Refusal, Remedy, Scope, Subject, Teardown};

/// The format version of a reap's plan as JSON.
const VERSION: u64 = 1;

/// A name that a reap leaves alone. That does not count against it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassedOver {
    pub(super) name: String,
    pub(super) region: String,
    pub(super) reason: String,
    guard: Option<Guard>,
}

impl PassedOver {
    pub(super) fn new(name: &ListedName, reason: impl Into<String>, refusals: &[Refusal]) -> Self {
        Self {
            name: name.name.clone(),
            region: name.region.clone(),
            reason: reason.into(),
            guard: refusals.first().map(Refusal::guard),
        }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its Region.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// Why, for people.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The guard that refused its run, if one did.
    pub fn guard(&self) -> Option<Guard> {
        self.guard
    }
}

/// What a reap's plan and its result both say, beside their runs.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Margin {
    pub(super) account: String,
    pub(super) passed_over: Vec<PassedOver>,
    pub(super) refusals: Vec<Refusal>,
    pub(super) unmatched: Vec<String>,
    pub(super) unseen: Vec<NotRead>,
    pub(super) warnings: Vec<String>,
}

impl Margin {
    pub(super) fn exit_code(&self) -> u8 {
        match (self.refusals.is_empty(), self.unseen.is_empty()) {
            (false, _) => 4,
            (true, false) => 3,
            (true, true) => 0,
        }
    }

    pub(super) fn miss(&mut self, name: &ListedName, why: impl ToString) {
        (self.unseen).push(NotRead::new(name.region(), why.to_string()).of(&name.name));
    }
}

/// The getters of a type with a `margin`.
macro_rules! margin_getters {
    () => {
        /// The names that match and are left alone, each with its reason.
        pub fn passed_over(&self) -> &[$crate::PassedOver] {
            &self.margin.passed_over
        }

        /// The guards that refuse the whole reap. If there is one, nothing is changed.
        pub fn refusals(&self) -> &[$crate::Refusal] {
            &self.margin.refusals
        }

        /// The patterns that match no name.
        pub fn unmatched(&self) -> &[String] {
            &self.margin.unmatched
        }

        /// What the scan could not read, and the names that got no run for a failure.
        pub fn unseen(&self) -> &[$crate::NotRead] {
            &self.margin.unseen
        }

        /// What a person should know that changes no exit code.
        pub fn warnings(&self) -> &[String] {
            &self.margin.warnings
        }
    };
}
pub(super) use margin_getters;

/// One name's run.
#[derive(Clone, Debug)]
pub(super) struct Job {
    pub(super) name: ListedName,
    pub(super) teardown: Teardown,
    pub(super) plan: Plan,
    pub(super) file: Option<PathBuf>,
    /// The plan goes on from that file.
    pub(super) resumed: bool,
}

impl Serialize for Job {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.plan.serialize(serializer)
    }
}

/// What a reap would do: a plan for each name that it takes, and a reason for each that it does not.
/// `Display` gives them all.
#[derive(Clone, Debug, Serialize)]
pub struct ReapPlan {
    #[serde(flatten)]
    head: Head,
    #[serde(rename = "plans")]
    pub(super) jobs: Vec<Job>,
    #[serde(flatten)]
    pub(super) margin: Margin,
}

impl ReapPlan {
    /// The plan of each run, dearest name first.
    pub fn plans(&self) -> impl ExactSizeIterator<Item = &Plan> {
        self.jobs.iter().map(|job| &job.plan)
    }

    /// How many of them destroy a live cluster.
    pub fn live_clusters(&self) -> usize {
        let states = self.jobs.iter().map(|job| job.name.state);
        states.filter(|it| *it == NameState::Live).count()
    }

    /// Applies a setter of [`Plan`], such as [`Plan::refresh`], to each.
    #[must_use]
    pub fn map_plans(mut self, mut change: impl FnMut(Plan) -> Plan) -> Self {
        let changed = |job: Job| Job {
            plan: change(job.plan),
            ..job
        };
        self.jobs = self.jobs.into_iter().map(changed).collect();
        self
    }

    /// The exit code of a dry run: 4 if it is refused, 3 if something could not be read, or else 0.
    pub fn exit_code(&self) -> u8 {
        let unread = self.plans().any(|plan| !plan.unseen().is_empty());
        self.margin.exit_code().max(if unread { 3 } else { 0 })
    }

    margin_getters!();
}

/// To a run, a dead name's provider is only something that its caller named.
pub(super) fn give_evidence<'a>(name: &ListedName, lines: impl Iterator<Item = &'a mut Line>) {
    for line in lines.filter(|line| name.providers.contains(&line.id)) {
        providers::EVIDENCE.clone_into(&mut line.evidence);
    }
}

impl Janitor {
    /// Chooses among the names of a listing, and scans each chosen one for its plan. It only reads.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if there is no pattern, or the state folder
    /// cannot be written. A name that cannot be scanned is in [`ReapPlan::unseen`].
    pub async fn plan(&self, listing: &Listing) -> Result<ReapPlan> {
        self.check()?;
        if self.patterns.is_empty() {
            return Err(invalid(
                "a reap needs a pattern",
                "Give one, or * for every name",
            ));
        }
        if let Some(folder) = &self.state_dir {
            folder.probe()?;
        }
        let mut margin = Margin {
            account: listing.account.clone(),
            passed_over: Vec::new(),
            refusals: Vec::new(),
            unmatched: listing.unmatched.clone(),
            unseen: listing.unseen.clone(),
            warnings: listing.warnings.clone(),
        };
        let (mut chosen, mut scans) = (Vec::new(), Vec::new());
        for name in listing.all().filter(|it| self.matches(&it.name)) {
            let region = self
                .regions
                .iter()
                .find(|it| it.clients.region() == name.region);
            match (
                self.objection(name, system_time(listing.scanned_at)),
                region,
            ) {
                (_, None) => {}
                (Some(why), _) => margin.passed_over.push(PassedOver::new(name, why, &[])),
                (None, Some(teardown)) => {
                    chosen.push(name);
                    scans.push(Box::pin(self.job(teardown, &listing.account, name)));
                }
            }
        }
        // All at once, so that they share their listings of the account.
        let scanned = join_all(scans).await;
        let mut jobs = Vec::new();
        for (name, job) in chosen.into_iter().zip(scanned) {
            match job {
                Err(error) => margin.miss(name, error),
                Ok(job) => match self.objection_to_plan(name, &job.plan, job.resumed) {
                    Some(why) => {
                        (margin.passed_over).push(PassedOver::new(name, why, job.plan.refusals()))
                    }
                    None => jobs.push(job),
                },
            }
        }
        let mut plan = ReapPlan {
            head: Head::new("reap-plan", VERSION),
            jobs,
            margin,
        };
        let (live, most) = (plan.live_clusters(), self.max_live);
        if live > most {
            let met = format!("More live clusters would go than the {most} allowed");
            let refusal = Refusal::unless(Guard::TooMany, &met, Remedy::MaxLive(live));
            plan.margin.refusals.push(refusal);
        }
        Ok(plan)
    }

    async fn job(&self, region: &Teardown, account: &str, name: &ListedName) -> Result<Job> {
        let cluster = ClusterName::new(&name.name)?;
        let mut teardown = name.providers.iter().fold(region.clone(), Teardown::take);
        teardown.events = self.events(region, Some(&cluster));
        let (mut file, mut earlier) = (None, None);
        if let Some(folder) = &self.state_dir {
            let path = folder.file(account, &name.region, &cluster)?;
            earlier = Inventory::load(&path, &cluster)?
                .filter(|it| name.cluster.as_ref().is_none_or(|live| holds(it, live)));
            teardown = teardown.save_to(&path);
            file = Some(path);
        }
        let mut resumed = earlier.is_some();
        let subject = earlier.map_or(Subject::from(&cluster), |mut earlier| {
            // It would lift the guard against a self-managed cluster.
            earlier.selection.vpc = None;
            earlier.into()
        });
        let mut options = self.options.clone().must_exist(false);
        options.account.get_or_insert_with(|| account.to_owned());
        options.scope = match name.state {
            NameState::Live => Scope::Destroy,
            _ => Scope::Sweep,
        };
        let mut inventory = teardown.discover(subject).await?;
        // The name has had a later cluster in another VPC, and that is dead too.
        if name.cluster.is_none() && resumed && inventory.all().any(|it| it.claim.other_vpc) {
            (inventory, resumed) = (teardown.discover(&cluster).await?, false);
        }
        let mut plan = inventory.plan(&options);
        give_evidence(name, plan.steps.iter_mut().map(|step| &mut step.line));
        Ok(Job {
            name: name.clone(),
            teardown,
            plan,
            file,
            resumed,
        })
    }
}
