//! The user of one seed: runs commands under trouble, then again in calm, as the docs advise.

mod command;
mod plant;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use eks_teardown::client::{Cluster, Operation, Status, Tags};
use eks_teardown::mock::{Account, Call, Fault, StagedCluster};
use eks_teardown::{Outcome, Result, Scope, Volumes};
use tokio::time::sleep;

use self::command::{Ending, StateFile};
pub use self::plant::Plant;
use crate::dice::Dice;
use crate::ledger::Ledger;
use crate::oracle::{Findings, Oracle, Rule};
use crate::settings::{Flow, Settings, Start};
use crate::stage::stage;
use crate::stage::successor::{self, Arrival, Opening};
use crate::tally::Topic;
use crate::trouble::Trouble;

/// Longer than the latest flush and the slowest deletion together.
const AFTERMATH: Duration = Duration::from_secs(30 * 60);

/// What was run, what it announced and what it said, each with its time.
#[derive(Clone, Default)]
pub(crate) struct Story(Arc<Mutex<Vec<(Duration, String)>>>);

impl Story {
    fn add(&self, account: &Account, text: String) {
        let line = (account.elapsed(), text);
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(line);
    }

    pub(crate) fn take(&self) -> Vec<(Duration, String)> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) struct User {
    account: Account,
    cluster: StagedCluster,
    ledger: Ledger,
    plant: Option<Plant>,
    pub(crate) planted: bool,
    pub(crate) findings: Findings,
    pub(crate) calls: Vec<Call>,
    pub(crate) story: Option<Story>,
    settings: Settings,
    dice: Dice,
    began: SystemTime,
    arrival: Option<Arrival>,
    state: Option<StateFile>,
    vouched_at: Vec<Duration>,
    last_ending: Ending,
}

impl User {
    pub(crate) fn new(seed: u64, plant: Option<Plant>, narrate: bool) -> Result<Self> {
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
            story: narrate.then(Story::default),
            settings,
            dice,
            arrival,
            state: None,
            vouched_at: Vec::new(),
            last_ending: Ending::Dropped,
        })
    }

    fn successor(&self) -> Option<Opening> {
        self.arrival.as_ref()?.opening()
    }

    fn tell(&self, line: impl FnOnce(&Self) -> String) {
        if let Some(story) = &self.story {
            story.add(&self.account, line(self));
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

    pub(crate) async fn play(&mut self) -> Result<()> {
        self.tell(|user| {
            let Ledger {
                kept,
                guarded,
                obstacles,
                ..
            } = &user.ledger;
            let staged = Vec::from_iter(user.findings.counts.labels()).join("; ");
            format!(
                "{:?}\nkept {kept:?}\nguarded {guarded:?}\nobstacles {obstacles:?}\n{staged}",
                user.settings
            )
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

        self.ledger.late_tag.withdraw(&self.account);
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
        let mut first = self.command(Some(scope), self.calm()).await;
        if self.settings.sees_too_little() && !first.outcome.is_some_and(Outcome::is_clean) {
            (self.settings.skip, self.settings.missing_client) = (None, None);
            self.tell(|_| "every kind is read from here on".to_owned());
            first = self.command(Some(scope), self.calm()).await;
        }
        let undecided = self.judge(|oracle, _| oracle.has_undecided_volume(&first));
        let doubted = first.outcome == Some(Outcome::Refused)
            && self.ledger.ambiguous
            && !self.settings.give_vpc
            && !self.judge(|oracle, _| oracle.saw_cluster(&first));
        let hindered = matches!(first.outcome, Some(Outcome::Remains | Outcome::Refused))
            && (doubted || undecided || self.ledger.has_obstacles())
            && self.successor().is_none();
        let (mut last, mut label) = (first, "clean at the first rerun");
        if hindered {
            self.judge(|oracle, findings| oracle.check_survivors(findings));
            self.ledger.lift_obstacles(&self.account)?;
            let settings = &mut self.settings;
            (settings.disable_protection, settings.revoke_foreign_rules) = (true, true);
            (settings.give_vpc, settings.wrong_account) = (true, false);
            if undecided {
                settings.volumes = Volumes::DeleteAll;
            }
            self.tell(|_| "the obstacles are lifted".to_owned());
            last = self.command(Some(scope), self.calm()).await;
            // A refused run had not yet tried to read the reclaim policies.
            if last.outcome == Some(Outcome::Remains)
                && self.judge(|oracle, _| oracle.has_undecided_volume(&last))
            {
                self.settings.volumes = Volumes::DeleteAll;
                last = self.command(Some(scope), self.calm()).await;
            }
            label = "clean once the obstacles were lifted";
        }
        // Such a security group is a tenant of a VPC that is to go, so that run is refused.
        let left = last.outcome == Some(Outcome::Remains)
            || (last.outcome == Some(Outcome::Refused) && self.settings.delete_vpc);
        if left
            && self.successor().is_none()
            && self.judge(|oracle, findings| oracle.left_what_came_too_late(&last, findings))
        {
            (self.state, self.settings.give_vpc) = (None, true);
            // The reclaim policies were in the inventory.
            if self.settings.volumes == Volumes::DeleteReclaimable {
                self.settings.volumes = Volumes::DeleteAll;
            }
            last = self.command(Some(Scope::Sweep), self.calm()).await;
            label = "clean once run without the inventory";
        }
        let outcome = last.outcome;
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
                self.findings
                    .violate(Rule::Convergence, pattern, self.last_ending.to_string());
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
}
