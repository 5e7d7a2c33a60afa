//! The judge of a seed. It reads the ledger and the mock's call log, origins and history. Of a
//! report it takes only the claims that are on trial.

mod claims;
mod related;
mod writes;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use eks_teardown::client::SecurityGroupRule;
use eks_teardown::mock::{Account, Call, Kind, Life, Origin, StagedCluster};
use eks_teardown::{Outcome, Scope};

use crate::ledger::Ledger;
use crate::settings::Settings;
use crate::tally::{Counts, Topic};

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
    pub(crate) const ALL: [Self; 6] = [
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
            Self::Foreign => "A write to something foreign",
            Self::Overreach => "A write beyond what was asked",
            Self::FalseClean => "A false \"clean\" or \"reusable\"",
            Self::Deadline => "A run past its deadline",
            Self::Convergence => "A rerun that does not converge",
            Self::Panic => "A panic",
        })
    }
}

/// A known way in which a promise is broken. It is counted, and does not fail the campaign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Known {
    /// A successor came between the last identity check and a write, at most 5 s before it.
    Race,
    /// A successor came at most 5 s before a write, and a stale identity check missed it.
    StaleCheck,
    /// A keep tag came at most 5 s before a write.
    LateTag,
    /// A tenant came into the VPC at most 5 s before a write to the network.
    LateTenant,
    /// EKS flushed logs after a whole quiet window.
    LateFlush,
    /// Nothing that the run could read tied a leftover to the cluster.
    Unattributable,
    /// A run took what only a client that it lacked could have shown to be kept or in use.
    NoClient,
    /// A security group, a target group or something related that no read showed while the cluster lived is left.
    SeenTooLate,
}

impl Known {
    pub(crate) const ALL: [Self; 8] = [
        Self::Race,
        Self::StaleCheck,
        Self::LateTenant,
        Self::LateTag,
        Self::NoClient,
        Self::LateFlush,
        Self::Unattributable,
        Self::SeenTooLate,
    ];

    /// Which promise it breaks.
    pub fn rule(self) -> Rule {
        match self {
            Self::Race | Self::StaleCheck | Self::LateTenant => Rule::Foreign,
            Self::LateTag | Self::NoClient => Rule::Overreach,
            Self::LateFlush | Self::Unattributable => Rule::FalseClean,
            Self::SeenTooLate => Rule::Convergence,
        }
    }
}

impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Race => "A successor after the identity check",
            Self::StaleCheck => "A successor that a stale check missed",
            Self::LateTag => "A keep tag just before the write",
            Self::LateTenant => "A tenant just before the write",
            Self::LateFlush => "A flush after the quiet window",
            Self::Unattributable => "An unattributable leftover",
            Self::NoClient => "No client to show what must stay",
            Self::SeenTooLate => "Something first seen too late",
        })
    }
}

/// A promise broken in a way that is not [`Known`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub(crate) rule: Rule,
    /// The same for violations that probably share a cause.
    pub(crate) pattern: String,
    pub(crate) detail: String,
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
pub(crate) struct Findings {
    pub(crate) violations: Vec<Violation>,
    pub(crate) known: Vec<Known>,
    /// The successor's resources that a write met in a known race: each id, and when it was made.
    raced: Vec<(String, Duration)>,
    /// The node group or balancer that a run took for want of a client, with its parts.
    unread: BTreeSet<String>,
    pub(crate) counts: Counts,
}

impl Findings {
    pub(crate) fn violate(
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

    fn known(&mut self, known: Known, what: impl Into<Cow<'static, str>>) {
        self.known.push(known);
        self.counts.add(Topic::Known, what);
    }
}

/// One command, as the oracle sees it.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    /// `None` is `verify`.
    pub(crate) scope: Option<Scope>,
    /// Its part of the call log.
    pub(crate) calls: Range<usize>,
    /// The earlier parts whose answers its inventory could hold.
    pub(crate) inherited: Vec<Range<usize>>,
    /// Whether the cluster was there when it began, with no deletion under way.
    pub(crate) found_live: bool,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) reusable: bool,
    pub(crate) warned: bool,
}

impl Run {
    fn prepares(&self) -> bool {
        matches!(self.scope, Some(Scope::Prepare | Scope::PrepareNodes))
    }
}

pub(crate) struct Oracle<'a> {
    pub(crate) account: &'a Account,
    pub(crate) cluster: &'a StagedCluster,
    pub(crate) ledger: &'a Ledger,
    pub(crate) settings: &'a Settings,
    pub(crate) calls: &'a [Call],
    pub(crate) history: Vec<Life>,
}

impl Oracle<'_> {
    fn is_ours(&self, origin: Option<&Origin>) -> bool {
        origin == Some(self.cluster.origin())
    }

    /// Whether anything was lost that had to stay, whichever call set that off.
    pub(crate) fn check_survivors(&self, findings: &mut Findings) {
        for life in self.history.iter().filter(|life| life.gone_at().is_some()) {
            let (id, kind) = (life.id(), life.kind());
            if self.is_ours(life.origin()) {
                // An object ends with its cluster, which it does not keep alive.
                if self.ledger.spares(id) && kind != Kind::Object && !findings.unread.contains(id) {
                    findings.violate(Rule::Overreach, format!("a spared {kind:?} is gone"), id);
                }
            } else if !self.may_be_gone(id)
                && !findings.raced.contains(&(id.to_owned(), life.made_at()))
            {
                findings.violate(Rule::Foreign, format!("a {kind:?} is gone"), id);
            }
        }
    }

    /// Whether anything foreign that was there from the start is not as it was.
    pub(crate) fn check_bystanders(&self, findings: &mut Findings) {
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
            || self.staged_rule(id).is_some_and(|rule| {
                self.may_revoke_in(rule.group()) && self.blocks_a_deletion(id) == Some(true)
            })
    }

    fn staged_rule(&self, id: &str) -> Option<SecurityGroupRule> {
        self.ledger.staged.get(id)?.record()
    }

    /// Whether a group that stays may lose the rules that block a deletion.
    fn may_revoke_in(&self, group: &str) -> bool {
        self.settings.revoke_foreign_rules || self.ledger.makers.contains(group)
    }

    /// Whether a staged rule refers to a group that is to go. `None` for anything else.
    fn blocks_a_deletion(&self, rule: &str) -> Option<bool> {
        let staged = &self.ledger.staged;
        let rule = self.staged_rule(rule)?;
        let group = rule.refers_to().and_then(|id| staged.get(id));
        Some(group.is_some_and(|group| {
            self.is_ours(group.origin())
                && !self.ledger.spares(group.id())
                && (!self.ledger.related.contains(group.id())
                    || self.is_included(Kind::SecurityGroup))
        }))
    }

    /// The life of what had this id at that moment, or else of the last thing that had it.
    fn life_at(&self, id: &str, time: Duration) -> Option<&Life> {
        self.life_of(id, time, false)
    }

    /// The Terraform module gives a role the cluster's own name, and `in_iam` tells the two apart.
    fn life_of(&self, id: &str, time: Duration, in_iam: bool) -> Option<&Life> {
        let is_meant = |life: &&Life| {
            id != self.cluster.name().as_str() || (life.kind() == Kind::Role) == in_iam
        };
        let lives = self
            .history
            .iter()
            .filter(|life| life.id() == id && life.made_at() <= time);
        lives.filter(is_meant).max_by_key(|life| life.made_at())
    }
}
