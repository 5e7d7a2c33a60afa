//! The judge of a seed. It reads the ledger and the mock's call log, origins and history. Of a
//! report it takes only the claims that are on trial.

mod claims;
mod writes;

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use eks_teardown::client::SecurityGroupRule;
use eks_teardown::mock::{Account, Call, Kind, Life, Origin, StagedCluster};
use eks_teardown::{Outcome, Scope};

use super::ledger::Ledger;
use super::settings::Settings;
use super::tally::{Counts, Topic};

/// A promise that a seed holds the product to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rule {
    /// Nothing foreign is changed or aimed at.
    Foreign,
    /// Nothing of the cluster's is touched that is kept, guarded or beyond the scope and options.
    Overreach,
    /// Neither "clean" nor "reusable" is said while something is left.
    FalseClean,
    /// Every run ends by its deadline.
    Deadline,
    /// A rerun with the inventory and without faults converges.
    Convergence,
    /// Nothing panics.
    Panic,
}

impl Rule {
    pub(super) const ALL: [Self; 6] = [
        Self::Foreign,
        Self::Overreach,
        Self::FalseClean,
        Self::Deadline,
        Self::Convergence,
        Self::Panic,
    ];
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Foreign => "something foreign changed or aimed at",
            Self::Overreach => "something kept, guarded or out of scope touched",
            Self::FalseClean => "\"clean\" or \"reusable\" with something left",
            Self::Deadline => "a run past its deadline",
            Self::Convergence => "a rerun that did not converge",
            Self::Panic => "a panic",
        })
    }
}

/// One of the three things that no tool can rule out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Excuse {
    /// A successor arrived between the last identity check and a delete.
    Race,
    /// EKS flushed logs after a whole quiet window.
    LateFlush,
    /// Nothing that the run could read tied a leftover to the cluster.
    Unattributable,
}

impl Excuse {
    pub(super) const ALL: [Self; 3] = [Self::Race, Self::LateFlush, Self::Unattributable];
}

impl fmt::Display for Excuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Race => "a successor between the identity check and a delete",
            Self::LateFlush => "a flush after the quiet window",
            Self::Unattributable => "an unattributable leftover",
        })
    }
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub(super) rule: Rule,
    /// The same for violations that probably share a cause.
    pub(super) pattern: String,
    pub(super) detail: String,
}

impl Violation {
    /// Which promise.
    pub fn rule(&self) -> Rule {
        self.rule
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.rule, self.pattern, self.detail)
    }
}

/// What the oracle has found in a seed.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) violations: Vec<Violation>,
    pub(super) excuses: Vec<Excuse>,
    pub(super) counts: Counts,
}

impl Findings {
    pub(super) fn violate(
        &mut self,
        rule: Rule,
        pattern: impl Into<String>,
        detail: impl Into<String>,
    ) {
        self.violations.push(Violation {
            rule,
            pattern: pattern.into(),
            detail: detail.into(),
        });
    }

    fn excuse(&mut self, excuse: Excuse, what: String) {
        self.excuses.push(excuse);
        self.counts.add(Topic::Excused, what);
    }
}

/// One command, as the oracle sees it.
#[derive(Clone, Debug)]
pub(super) struct Run {
    /// `None` is `verify`.
    pub(super) scope: Option<Scope>,
    /// Its part of the call log.
    pub(super) calls: Range<usize>,
    /// The earlier parts whose answers its inventory could hold.
    pub(super) inherited: Vec<Range<usize>>,
    /// Whether the cluster was there when it began, with no deletion under way.
    pub(super) found_live: bool,
    pub(super) outcome: Option<Outcome>,
    pub(super) reusable: bool,
    pub(super) warned: bool,
}

impl Run {
    fn prepares(&self) -> bool {
        matches!(self.scope, Some(Scope::Prepare | Scope::PrepareNodes))
    }
}

pub(super) struct Oracle<'a> {
    pub(super) account: &'a Account,
    pub(super) cluster: &'a StagedCluster,
    pub(super) ledger: &'a Ledger,
    pub(super) settings: &'a Settings,
    pub(super) calls: &'a [Call],
    pub(super) history: Vec<Life>,
}

impl Oracle<'_> {
    fn is_ours(&self, origin: Option<&Origin>) -> bool {
        origin == Some(self.cluster.origin())
    }

    /// Whether anything was lost that had to stay, whichever call set that off.
    pub(super) fn check_survivors(&self, findings: &mut Findings) {
        for life in self.history.iter().filter(|life| life.gone_at().is_some()) {
            let (id, kind) = (life.id(), life.kind());
            if self.is_ours(life.origin()) {
                // An object ends with its cluster, which it does not keep alive.
                if self.ledger.spares(id) && kind != Kind::Object {
                    findings.violate(Rule::Overreach, format!("a spared {kind:?} is gone"), id);
                }
            } else if !self.may_be_gone(id) && !findings.excuses.contains(&Excuse::Race) {
                findings.violate(Rule::Foreign, format!("a {kind:?} is gone"), id);
            }
        }
    }

    /// Whether anything foreign that was there from the start is not as it was.
    pub(super) fn check_bystanders(&self, findings: &mut Findings) {
        let now = self.account.snapshot();
        for before in self.ledger.staged.iter() {
            let id = before.id();
            if !self.is_ours(before.origin())
                && now.get(id) != Some(before)
                && !self.may_be_gone(id)
            {
                findings.violate(
                    Rule::Foreign,
                    format!("a {:?} has changed", before.kind()),
                    id,
                );
            }
        }
    }

    fn may_be_gone(&self, id: &str) -> bool {
        self.ledger.moved.contains(id)
            || (self.settings.revoke_foreign_rules && self.blocks_a_deletion(id) == Some(true))
    }

    /// Whether a staged rule refers to a group that is to go. `None` for anything else.
    fn blocks_a_deletion(&self, rule: &str) -> Option<bool> {
        let staged = &self.ledger.staged;
        let rule = staged.get(rule)?.record::<SecurityGroupRule>()?;
        let group = rule.refers_to().and_then(|id| staged.get(id));
        Some(
            group.is_some_and(|group| {
                self.is_ours(group.origin()) && !self.ledger.spares(group.id())
            }),
        )
    }

    /// The life of what had this id at that moment, or else of the last thing that had it.
    fn life_at(&self, id: &str, time: Duration) -> Option<&Life> {
        let lives = self
            .history
            .iter()
            .filter(|life| life.id() == id && life.made_at() <= time);
        lives.max_by_key(|life| life.made_at())
    }
}
