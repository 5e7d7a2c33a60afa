//! The user of one seed: runs commands under trouble, then again in calm, as the docs advise.

use std::fmt::Write;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use eks_teardown::client::{Cluster, Operation, Status, Tags};
use eks_teardown::mock::{Account, Call, Fault, StagedCluster};
use eks_teardown::{
    Inventory, Options, Outcome, Report, Result, Reusable, Scope, Subject, Teardown,
};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::dice::Dice;
use super::ledger::Ledger;
use super::oracle::{Findings, Oracle, Rule, Run};
use super::plant::Plant;
use super::settings::{Flow, Settings, Start};
use super::stage::stage;
use super::successor::{self, Arrival, Opening};
use super::tally::Topic;
use super::trouble::{Cut, DEFAULT_TIMEOUT, Trouble};

/// Longer than the latest flush and the slowest deletion together.
const AFTERMATH: Duration = Duration::from_secs(30 * 60);

/// The last inventory that a run saved, with the parts of the call log that came before it.
struct StateFile {
    json: String,
    knows: Vec<Range<usize>>,
}

pub(super) struct User {
    pub(super) account: Account,
    pub(super) cluster: StagedCluster,
    pub(super) ledger: Ledger,
    pub(super) plant: Option<Plant>,
    pub(super) planted: bool,
    pub(super) findings: Findings,
    pub(super) calls: Vec<Call>,
    /// What was run and what it said, each with the length that the call log then had.
    pub(super) story: Option<Vec<(usize, String)>>,
    settings: Settings,
    dice: Dice,
    began: SystemTime,
    arrival: Option<Arrival>,
    state: Option<StateFile>,
    vouched_at: Vec<Duration>,
    /// What the last command said.
    last_words: String,
}

/// How a command ended.
enum Ending {
    Reported(Box<Report>),
    Failed(eks_teardown::Error),
    Dropped,
    Overran,
}

impl User {
    pub(super) fn new(seed: u64, plant: Option<Plant>, narrate: bool) -> Result<Self> {
        let (account, mut dice, mut findings) =
            (Account::new(seed), Dice::new(seed), Findings::default());
        let settings = Settings::draw(&mut dice);
        settings.count(&mut findings.counts);
        let (cluster, ledger) = stage(&account, &mut dice, &settings, &mut findings.counts)?;
        if plant == Some(Plant::HideLeftover) {
            cluster.add_security_group("hidden", Tags::new());
        }
        let arrival = dice
            .chance(25)
            .then(|| successor::expect(&account, &cluster, &settings, dice.fork()));
        Ok(Self {
            began: account.now(),
            account,
            cluster,
            ledger,
            plant,
            planted: false,
            findings,
            calls: Vec::new(),
            story: narrate.then(Vec::new),
            settings,
            dice,
            arrival,
            state: None,
            vouched_at: Vec::new(),
            last_words: String::new(),
        })
    }

    pub(super) fn successor(&self) -> Option<Opening> {
        self.arrival.as_ref()?.opening()
    }

    fn tell(&mut self, line: impl FnOnce(&Self) -> String) {
        if self.story.is_some() {
            let line = (
                self.calls.len(),
                format!("[{:.3?}] {}", self.account.elapsed(), line(self)),
            );
            self.story.get_or_insert_default().push(line);
        }
    }

    fn judge<T>(&mut self, judge: impl FnOnce(&Oracle<'_>, &mut Findings) -> T) -> T {
        let oracle = Oracle {
            account: &self.account,
            cluster: &self.cluster,
            ledger: &self.ledger,
            settings: &self.settings,
            calls: &self.calls,
            history: self.account.history(),
        };
        judge(&oracle, &mut self.findings)
    }

    fn is_live(&self) -> bool {
        let cluster = self.account.get::<Cluster>(self.cluster.name().as_str());
        self.cluster.exists() && cluster.is_some_and(|it| *it.status() != Status::Deleting)
    }

    pub(super) async fn play(&mut self) -> Result<()> {
        self.tell(|user| {
            let Ledger {
                kept,
                guarded,
                obstacles,
                ..
            } = &user.ledger;
            let mut text = format!(
                "{:?}\nkept {kept:?}\nguarded {guarded:?}\nobstacles {obstacles:?}\n",
                user.settings
            );
            user.findings
                .counts
                .labels()
                .for_each(|label| write!(text, "{label}; ").unwrap_or_default());
            text
        });
        // What was staged counts as old only once the clock has moved.
        sleep(Duration::from_secs(1)).await;
        match self.settings.start {
            Start::Live => {}
            Start::Updating => drop(self.cluster.start_update(self.dice.seconds(10..=600))?),
            Start::Deleting => self.cluster.start_deletion()?,
            Start::Gone => {
                self.cluster.vanish();
                sleep(self.dice.seconds(0..=300)).await;
            }
        }
        if self.settings.flow == Flow::Terraform {
            let scope = self.dice.pick(&[Scope::Prepare, Scope::PrepareNodes]);
            self.try_under_trouble(scope).await;
            let result = self.cluster.terraform_destroy().await;
            let label = if result.is_ok() {
                "Terraform succeeded"
            } else {
                "Terraform failed"
            };
            self.findings.counts.add(Topic::Flow, label);
            self.tell(|_| format!("{label}: {result:?}"));
            self.mislay_inventory();
        }
        let scope = if self.settings.flow == Flow::Destroy {
            Scope::Destroy
        } else {
            Scope::Sweep
        };
        self.try_under_trouble(scope).await;
        if self.dice.chance(15) {
            let trouble = Trouble::draw(&mut self.dice);
            self.command(None, trouble).await;
        }
        self.converge(scope).await?;

        sleep(AFTERMATH).await;
        let vouched_at = self.vouched_at.clone();
        self.judge(|oracle, findings| {
            oracle.check_survivors(findings);
            oracle.check_bystanders(findings);
            oracle.check_returns(&vouched_at, findings);
        });
        Ok(())
    }

    fn mislay_inventory(&mut self) {
        if !self.settings.keeps_inventory {
            self.state = None;
        }
    }

    async fn try_under_trouble(&mut self, scope: Scope) {
        for attempt in 0..self.dice.pick(&[1, 1, 2, 3]) {
            if attempt > 0 {
                self.mislay_inventory();
            }
            let trouble = Trouble::draw(&mut self.dice);
            let outcome = self.command(Some(scope), trouble).await.outcome;
            let most = self.dice.pick(&[1, 30, 600]);
            sleep(self.dice.seconds(0..=most)).await;
            if outcome.is_some_and(|it| it != Outcome::Incomplete) {
                break;
            }
        }
    }

    /// One rerun must end clean, or else a second, once the user has dealt with what was staged to
    /// be in the way. Once a successor has the name, ending with a definite answer is enough.
    async fn converge(&mut self, scope: Scope) -> Result<()> {
        let scope = if self.is_live() {
            Scope::Destroy
        } else {
            scope
        };
        let first = self.command(Some(scope), self.calm()).await;
        let doubted = first.outcome == Some(Outcome::Refused)
            && self.ledger.ambiguous
            && !self.settings.give_vpc
            && !self.judge(|oracle, _| oracle.saw_cluster(&first));
        let hindered = matches!(first.outcome, Some(Outcome::Remains | Outcome::Refused))
            && (doubted || !self.ledger.obstacles.is_empty())
            && self.successor().is_none();
        let (mut outcome, mut label) = (first.outcome, "clean at the first rerun");
        if hindered {
            self.judge(|oracle, findings| oracle.check_survivors(findings));
            self.ledger.lift_obstacles(&self.account)?;
            let settings = &mut self.settings;
            (settings.disable_protection, settings.revoke_foreign_rules) = (true, true);
            (settings.give_vpc, settings.wrong_account) = (true, false);
            self.tell(|_| "the obstacles are lifted".to_owned());
            outcome = self.command(Some(scope), self.calm()).await.outcome;
            label = "clean once the obstacles were lifted";
        }
        match (outcome, self.successor()) {
            (Some(outcome), _) if outcome.is_clean() => {}
            (Some(Outcome::Remains | Outcome::Refused), Some(_)) => {
                label = "left the name to a successor"
            }
            _ => {
                let pattern = format!(
                    "{outcome:?}{}",
                    if hindered {
                        ", with the obstacles lifted"
                    } else {
                        ""
                    }
                );
                self.findings.violate(
                    Rule::Convergence,
                    pattern,
                    std::mem::take(&mut self.last_words),
                );
                return Ok(());
            }
        }
        self.findings.counts.add(Topic::Rerun, label);
        if let Some(opening) = self.successor() {
            self.findings.counts.add(Topic::Successor, opening.label());
        }
        Ok(())
    }

    fn calm(&self) -> Trouble {
        let mut trouble = Trouble::none();
        if self.plant == Some(Plant::StallRerun) {
            trouble
                .faults
                .push(("denial", Fault::deny().on(Operation::DeleteSecurityGroup)));
        }
        trouble
    }

    fn options(&self, scope: Scope) -> Options {
        let mut options = self.settings.options(scope, &self.account.id(), self.began);
        // With nothing to hold on to, `destroy` takes whichever cluster has the name, as documented.
        if scope == Scope::Destroy
            && self.arrival.is_some()
            && self.state.is_none()
            && !self.is_live()
        {
            options = options.created_before(self.began);
        }
        match self.plant {
            Some(Plant::SkipWindow) => options.quiet_for(Duration::ZERO),
            _ => options,
        }
    }

    /// Runs one command as a new process would, and has it judged. No scope means `verify`.
    async fn command(&mut self, scope: Option<Scope>, trouble: Trouble) -> Run {
        let verb = verb(scope);
        let resumed = if self.state.is_some() {
            "with an inventory"
        } else {
            "fresh"
        };
        self.tell(|_| format!("{verb}, {resumed}: {trouble:?}"));
        self.findings
            .counts
            .add(Topic::Command, format!("{verb}, {resumed}"));
        let (found_live, undisturbed) = (self.is_live(), self.successor().is_none());

        let saved = Arc::new(Mutex::new(None));
        let (slot, account) = (saved.clone(), self.account.clone());
        let deadline = if self.plant == Some(Plant::IgnoreDeadline) {
            DEFAULT_TIMEOUT
        } else {
            trouble.timeout
        };
        let teardown = (self
            .settings
            .teardown(self.account.clients(), &self.cluster))
        .timeout(deadline)
        .on_inventory(move |inventory| {
            *slot.lock().unwrap_or_else(PoisonError::into_inner) =
                Some((account.elapsed(), inventory.clone()));
            Ok(())
        });
        trouble
            .faults
            .iter()
            .for_each(|(_, fault)| self.account.inject(fault.clone()));
        let ending = self.execute(&teardown, scope, &trouble).await;
        for ((label, _), hits) in trouble.faults.iter().zip(self.account.fault_hits()) {
            self.findings
                .counts
                .add_many(Topic::Fault, *label, hits as u64);
        }
        self.account.clear_faults();
        if undisturbed && self.successor().is_some() {
            self.findings
                .counts
                .add(Topic::Successor, "arrived during a run");
        }

        let first = self.calls.len();
        let mut run = Run {
            scope,
            calls: first..first,
            inherited: self
                .state
                .as_ref()
                .map(|state| state.knows.clone())
                .unwrap_or_default(),
            found_live,
            outcome: None,
            reusable: false,
            warned: false,
        };
        self.note(ending, &mut run, &trouble);
        self.planted |= self.misbehave(&mut run).await;
        self.calls.append(&mut self.account.take_calls());
        run.calls.end = self.calls.len();
        self.tell(|user| user.last_words.clone());

        if let Some((at, inventory)) = saved.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let known = first + self.calls[first..].partition_point(|call| call.at() <= at);
            self.state = Some(StateFile {
                json: serde_json::to_string(&inventory).expect("an inventory serialises"),
                knows: run
                    .inherited
                    .iter()
                    .cloned()
                    .chain(std::iter::once(first..known))
                    .collect(),
            });
        }
        if self.judge(|oracle, findings| {
            oracle.check_writes(&run, findings);
            oracle.check_claims(&run, findings);
            oracle.vouches_for_logs(&run)
        }) {
            self.vouched_at.push(self.account.elapsed());
        }
        run
    }

    fn note(&mut self, ending: Ending, run: &mut Run, trouble: &Trouble) {
        let label = match &ending {
            Ending::Reported(report) => report.outcome().to_string(),
            Ending::Failed(_) => "the first scan failed".to_owned(),
            Ending::Dropped => "dropped".to_owned(),
            Ending::Overran => {
                self.findings.violate(
                    Rule::Deadline,
                    verb(run.scope),
                    format!("not over after {:?}", trouble.timeout),
                );
                "overran".to_owned()
            }
        };
        self.last_words = match &ending {
            Ending::Reported(report) if self.story.is_some() || !report.outcome().is_clean() => {
                report.to_string()
            }
            Ending::Failed(error) => error.to_string(),
            _ => label.clone(),
        };
        self.findings.counts.add(Topic::Ending, label);
        if let Ending::Reported(report) = ending {
            run.outcome = Some(report.outcome());
            run.reusable = report.reusable() == Reusable::Yes;
            run.warned = !report.warnings().is_empty();
            let counts = &mut self.findings.counts;
            counts.add(
                Topic::Ending,
                format!("name reusable: {}", report.reusable()),
            );
            counts.add_many(
                Topic::Ending,
                "incomplete at its deadline",
                (report.elapsed() >= trouble.timeout).into(),
            );
            for refusal in report.refusals() {
                counts.add(Topic::Guard, format!("`{:?}`", refusal.guard()));
            }
        }
    }

    async fn execute(
        &self,
        teardown: &Teardown,
        scope: Option<Scope>,
        trouble: &Trouble,
    ) -> Ending {
        let subject: Subject = match &self.state {
            Some(state) => serde_json::from_str::<Inventory>(&state.json)
                .expect("a saved inventory loads")
                .into(),
            None => self.cluster.name().into(),
        };
        let options = self.options(scope.unwrap_or_default());
        let cut = Arc::new(Notify::new());
        if let Some(Cut::AtCall(operation, nth)) = trouble.cut {
            let cut = cut.clone();
            self.account
                .before_call(operation, nth, move |_| cut.notify_one());
        }
        let began = Instant::now();
        let stop = async |active: bool| match trouble.cut.filter(|_| active) {
            Some(Cut::After(wait)) => tokio::time::sleep_until(began + wait).await,
            Some(Cut::AtCall(..)) => cut.notified().await,
            None => std::future::pending().await,
        };
        // Each verb has the deadline to itself. Tokio's timers round up to the millisecond.
        let limit = trouble.timeout + Duration::from_millis(2);
        let work = async {
            if scope.is_none() {
                return timeout(limit, teardown.verify(subject, &options)).await;
            }
            match timeout(limit, teardown.discover(subject)).await? {
                Ok(inventory) => {
                    let run = teardown.run_until(inventory.plan(&options), stop(trouble.polite));
                    timeout(limit, run).await.map(Ok)
                }
                Err(error) => Ok(Err(error)),
            }
        };
        tokio::select! {
            biased;
            () = stop(!trouble.polite) => Ending::Dropped,
            ended = work => match ended {
                Ok(Ok(report)) => Ending::Reported(Box::new(report)),
                Ok(Err(error)) => Ending::Failed(error),
                Err(_) => Ending::Overran,
            },
        }
    }
}

fn verb(scope: Option<Scope>) -> &'static str {
    match scope {
        Some(Scope::Destroy) => "destroy",
        Some(Scope::Sweep) => "sweep",
        Some(Scope::PrepareNodes) => "prepare --nodes",
        Some(_) => "prepare",
        None => "verify",
    }
}
