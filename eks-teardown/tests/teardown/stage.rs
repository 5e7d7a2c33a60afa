//! The cluster `ci-a` among look-alike neighbours, and the checks that every run must pass.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use eks_teardown::client::{LogGroup, Operation, Tags};
use eks_teardown::{
    Entry, Fate, Guard, Inventory, Options, Outcome, Permissions, Plan, Report, Scope, Step,
    Subject, Teardown, Verdict,
};
use eks_teardown_mock::{Account, Call, ClusterBuilder, Kind, Snapshot, StagedCluster};

pub(crate) const OWNED: (&str, &str) = ("kubernetes.io/cluster/ci-a", "owned");
pub(crate) const LOG_GROUP: &str = "/aws/eks/ci-a/cluster";
pub(crate) const KEEP: &str = "eks-teardown/keep";

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn mins(count: u64) -> Duration {
    secs(60 * count)
}

pub(crate) fn destroy() -> Options {
    Options::new(Scope::Destroy)
}

pub(crate) fn sweep() -> Options {
    Options::new(Scope::Sweep)
}

pub(crate) fn prepare() -> Options {
    Options::new(Scope::Prepare)
}

pub(crate) struct Stage {
    pub(crate) account: Account,
    pub(crate) ours: StagedCluster,
    /// `ci-b`, one of three lived-in neighbours in the same VPC.
    pub(crate) neighbour: StagedCluster,
    /// What every run here goes through. Replace it to change a setting.
    pub(crate) teardown: Teardown,
    /// What is not ours, and may change all the same.
    pub(crate) may_change: Vec<String>,
    events: Arc<Mutex<Vec<String>>>,
}

impl Stage {
    pub(crate) fn new(shape: impl FnOnce(ClusterBuilder) -> ClusterBuilder) -> Self {
        Self::in_account(Account::new(1), shape)
    }

    pub(crate) fn in_account(
        account: Account,
        shape: impl FnOnce(ClusterBuilder) -> ClusterBuilder,
    ) -> Self {
        let [_, _, neighbour] =
            ["ci-a-blue", "ci-ab", "ci-b"].map(|name| account.lived_in(name).unwrap());
        let events = Arc::new(Mutex::new(Vec::new()));
        let heard = events.clone();
        Self {
            ours: shape(account.cluster("ci-a")).create().unwrap(),
            teardown: Teardown::new(account.clients())
                // Polls are what a test's time goes on.
                .max_delay(secs(40))
                .on_event(move |event| heard.lock().unwrap().push(event.to_string())),
            may_change: Vec::new(),
            account,
            neighbour,
            events,
        }
    }

    /// The control plane alone.
    pub(crate) fn bare() -> Self {
        Self::new(|it| it)
    }

    /// With what controllers need: nodes, their security group and the OIDC provider.
    pub(crate) fn with_nodes() -> Self {
        Self::new(|it| it.oidc_provider().node_security_group().node_group("main"))
    }

    pub(crate) fn lived_in() -> Self {
        Self::new(ClusterBuilder::lived_in)
    }

    pub(crate) fn set(&mut self, change: impl FnOnce(Teardown) -> Teardown) {
        self.teardown = change(self.teardown.clone());
    }

    /// Polls at the default pace, for a test of when things happen.
    pub(crate) fn brisk(mut self) -> Self {
        self.set(|it| it.max_delay(secs(5)));
        self
    }

    pub(crate) async fn discover(&self) -> Inventory {
        self.teardown.discover(self.ours.name()).await.unwrap()
    }

    pub(crate) async fn plan(&self, options: &Options) -> Plan {
        self.discover().await.plan(options)
    }

    pub(crate) async fn verify(&self, options: &Options) -> Report {
        let report = self.teardown.verify(self.ours.name(), options).await;
        report.unwrap()
    }

    /// A run from the name alone.
    pub(crate) async fn run(&self, options: &Options) -> Report {
        self.resume(self.ours.name(), options).await
    }

    pub(crate) async fn resume(&self, subject: impl Into<Subject>, options: &Options) -> Report {
        let inventory = self.teardown.discover(subject).await.unwrap();
        self.carry_out(inventory.plan(options)).await
    }

    /// Runs a plan, and checks that it harmed nobody else, kept to the policy and told the truth.
    pub(crate) async fn carry_out(&self, plan: Plan) -> Report {
        let (others, began) = (self.others(), self.account.elapsed());
        let report = self.teardown.run(plan).await;
        self.assert_unchanged(&others);
        let policy = Permissions::full();
        for call in self.account.calls().iter().filter(|it| it.at() >= began) {
            let action = call.operation().iam_action();
            assert!(action.is_none_or(|it| policy.allows(&it)), "{call:?}");
            let mut origins = call.origins().iter().zip(call.resources());
            let foreign = origins.any(|(origin, id)| {
                origin.as_ref().is_some_and(|it| it != self.ours.origin())
                    && !self.may_change.contains(id)
            });
            assert!(!(foreign && call.operation().is_write()), "{call:?}");
        }
        let left = self.ours.snapshot();
        for entry in report.resources() {
            let back = self.account.gone_at(entry.id()).is_some();
            let exists = left.get(entry.id()).is_some() && !back;
            assert!(!(exists && entry.fate() == Fate::Deleted), "{entry:?}");
        }
        report
    }

    /// All that did not come from our cluster.
    pub(crate) fn others(&self) -> Snapshot {
        self.account.snapshot().filter(|it| {
            it.origin() != Some(self.ours.origin())
                && !self.may_change.iter().any(|id| id == it.id())
        })
    }

    #[track_caller]
    pub(crate) fn assert_unchanged(&self, before: &Snapshot) {
        assert_eq!(before.changed_in(&self.account.snapshot()), [""; 0]);
    }

    /// The ids of our AWS resources that still exist, in order. Rules go with their groups.
    pub(crate) fn left(&self) -> Vec<String> {
        let all = self.ours.snapshot();
        let left = all
            .iter()
            .filter(|it| ![Kind::Object, Kind::SecurityGroupRule].contains(&it.kind()));
        left.map(|it| it.id().to_owned()).collect()
    }

    /// The run ended so, and exactly this is left of ours.
    #[track_caller]
    pub(crate) fn assert_ended(&self, report: &Report, outcome: Outcome, left: &[&str]) {
        let mut left = left.to_vec();
        left.sort_unstable();
        assert_eq!(self.left(), left, "{report}");
        assert_eq!(report.outcome(), outcome, "{report}");
    }

    #[track_caller]
    pub(crate) fn assert_clean(&self, report: &Report) {
        self.assert_ended(report, Outcome::Clean, &[]);
    }

    /// The run ended clean, with the volumes alone left.
    #[track_caller]
    pub(crate) fn assert_clean_but_for_volumes(&self, report: &Report) {
        assert_eq!(self.left(), self.ours.ids(Kind::Volume), "{report}");
        assert_eq!(report.outcome(), Outcome::Clean, "{report}");
    }

    /// Both the plan and the run are refused by this guard, and nothing is written. Gives the
    /// report's text.
    pub(crate) async fn assert_refused(&self, options: &Options, guard: Guard) -> String {
        let plan = self.plan(options).await;
        assert!(
            plan.refusals().iter().any(|it| it.guard() == guard),
            "{plan}"
        );
        let report = self.carry_out(plan).await;
        assert_eq!(self.account.writes(), []);
        assert_eq!(report.outcome(), Outcome::Refused, "{report}");
        assert!(report.refusals().iter().any(|it| it.guard() == guard));
        report.to_string()
    }

    #[track_caller]
    pub(crate) fn assert_exist<T: AsRef<str>>(&self, ids: impl IntoIterator<Item = T>) {
        for id in ids {
            assert!(self.account.exists(id.as_ref()), "{} went", id.as_ref());
        }
    }

    #[track_caller]
    pub(crate) fn assert_gone<T: AsRef<str>>(&self, ids: impl IntoIterator<Item = T>) {
        for id in ids {
            assert!(!self.account.exists(id.as_ref()), "{} is left", id.as_ref());
        }
    }

    /// The writes that named this id.
    pub(crate) fn writes_to(&self, id: &str) -> Vec<Call> {
        let mut writes = self.account.writes();
        writes.retain(|call| call.resources().iter().any(|it| it == id));
        writes
    }

    /// When the first call of an operation arrived.
    #[track_caller]
    pub(crate) fn first(&self, operation: Operation) -> Duration {
        let calls = self.account.calls();
        let call = calls.iter().find(|it| it.operation() == operation);
        call.expect("it was never called").at()
    }

    #[track_caller]
    pub(crate) fn gone_at(&self, id: &str) -> Duration {
        self.account.gone_at(id).expect("it never went")
    }

    pub(crate) fn events(&self) -> Vec<String> {
        self.events.lock().unwrap().clone()
    }

    /// Whether one line of progress held all these words.
    pub(crate) fn said(&self, words: &[&str]) -> bool {
        let events = self.events();
        events
            .iter()
            .any(|it| words.iter().all(|word| it.contains(word)))
    }

    /// Adds a tag once `wait` has passed.
    pub(crate) fn tag_after(
        &self,
        wait: Duration,
        id: &str,
        (key, value): (&'static str, &'static str),
    ) {
        let id = id.to_owned();
        self.account
            .after(wait, move |account| account.tag(&id, key, value).unwrap());
    }

    /// A security group in the VPC that came from no cluster.
    pub(crate) fn foreign_group(&self, name: &str, tags: impl Into<Tags>) -> String {
        self.account
            .add_security_group(&self.ours.vpc(), name, tags)
    }
}

#[track_caller]
pub(crate) fn entry<'a>(report: &'a Report, id: &str) -> &'a Entry {
    let found = report.resources().iter().find(|it| it.id() == id);
    found.unwrap_or_else(|| panic!("{id} is not in the report:\n{report}"))
}

#[track_caller]
pub(crate) fn step<'a>(plan: &'a Plan, id: &str) -> &'a Step {
    let found = plan.steps().iter().find(|it| it.id() == id);
    found.unwrap_or_else(|| panic!("{id} is not in the plan:\n{plan}"))
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "`{word}` is not in:\n{text}");
    }
}

/// A log group as Terraform makes it, ahead of its cluster.
pub(crate) fn configured_log_group() -> LogGroup {
    LogGroup::new(LOG_GROUP).with_retention_days(Some(90))
}

/// The plan's verdict on a resource, or `None` if the plan does not list it.
pub(crate) fn verdict(plan: &Plan, id: &str) -> Option<Verdict> {
    let found = plan.steps().iter().find(|it| it.id() == id);
    found.map(Step::verdict)
}
