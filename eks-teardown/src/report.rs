//! How a run or a verification ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::inventory::Presence;
use crate::plan::{Heading, Line, decide_all, heading_getters, line_getters};
use crate::resource::Key;
use crate::{Guard, Inventory, Kind, Options, Refusal, Resource, Unseen, Verdict};

/// How things stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every kind was read, and nothing is left but what was kept on purpose.
    Clean,
    /// The same, for the kinds that were not skipped.
    CleanButSkipped,
    /// Nothing was found under the name. A wrong account or Region looks the same.
    NothingFound,
    /// Something is left that waiting will not clear, a newer cluster appeared, or `verify` found
    /// something.
    Remains,
    /// Something could not be read, time ran out, or the run was stopped. Run it again.
    Incomplete,
    /// A guard refused the run before any change.
    Refused,
}

impl Outcome {
    /// Whether nothing is left to do.
    pub fn is_clean(self) -> bool {
        self.exit_code() == 0
    }

    /// The command line's exit code for it.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Clean | Self::CleanButSkipped | Self::NothingFound => 0,
            Self::Remains => 1,
            Self::Incomplete => 3,
            Self::Refused => 4,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Clean => "clean",
            Self::CleanButSkipped => "clean but for skipped kinds",
            Self::NothingFound => "nothing found",
            Self::Remains => "something remains",
            Self::Incomplete => "incomplete",
            Self::Refused => "refused",
        })
    }
}

/// What became of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fate {
    /// A read showed it gone.
    Deleted,
    /// It was left on purpose.
    Kept,
    /// It is still there, and counts.
    Remaining,
    /// It was there when it could last be read.
    Unknown,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Deleted => "deleted",
            Self::Kept => "kept",
            Self::Remaining => "remaining",
            Self::Unknown => "unknown",
        })
    }
}

/// Whether a cluster of the same name can be created, as far as EKS and CloudWatch Logs go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reusable {
    /// The cluster is gone, there is no log group, and a quiet window has passed. That is evidence
    /// and not proof, since AWS states no bound on a late flush.
    Yes,
    /// Something has the name.
    No,
    /// The log groups were not read, or not watched for a whole window.
    Unknown,
}

impl fmt::Display for Reusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Yes => "yes",
            Self::No => "no",
            Self::Unknown => "unknown",
        })
    }
}

/// One resource in a [`Report`].
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub(crate) fate: Fate,
    #[serde(flatten)]
    pub(crate) line: Line,
}

impl Entry {
    /// What became of it.
    pub fn fate(&self) -> Fate {
        self.fate
    }

    line_getters!();
}

/// Each resource's fate, what could not be seen, whether the name is reusable, and what to try
/// next. `Display` gives a short summary.
#[derive(Clone, Debug, Serialize)]
#[must_use = "a run that did not end clean says so only here"]
pub struct Report {
    #[serde(flatten)]
    pub(crate) heading: Heading,
    pub(crate) outcome: Outcome,
    pub(crate) reusable: Reusable,
    pub(crate) reusable_reason: String,
    pub(crate) resources: Vec<Entry>,
    pub(crate) problems: Vec<String>,
    pub(crate) next: Option<String>,
    pub(crate) log_group_returns: u32,
    #[serde(rename = "elapsed_seconds", serialize_with = "seconds")]
    pub(crate) elapsed: Duration,
    #[serde(skip)]
    pub(crate) inventory: Inventory,
}

fn seconds<S: Serializer>(elapsed: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(elapsed.as_millis() as f64 / 1000.0)
}

impl Report {
    /// How things stand.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether the name can be used again.
    pub fn reusable(&self) -> Reusable {
        self.reusable
    }

    /// Why, for people.
    pub fn reusable_reason(&self) -> &str {
        &self.reusable_reason
    }

    /// Every resource that was seen.
    pub fn resources(&self) -> &[Entry] {
        &self.resources
    }

    /// What counts against a clean result and is no one resource's: why the run stopped, or a
    /// Kubernetes object that came back.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// The next thing to try, unless the result is clean.
    pub fn next(&self) -> Option<&str> {
        self.next.as_deref()
    }

    /// How often a log group came back.
    pub fn log_group_returns(&self) -> u32 {
        self.log_group_returns
    }

    /// How long it took, on tokio's clock.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    heading_getters!();
}

/// What a run adds to its last inventory to make a report.
#[derive(Default)]
pub(crate) struct Record {
    /// What a read has shown gone.
    pub(crate) gone: BTreeMap<Key, Resource>,
    /// Why something that should have gone has not.
    pub(crate) reasons: BTreeMap<Key, String>,
    /// What may have gone since it was last listed.
    pub(crate) unsure: BTreeSet<Key>,
    pub(crate) refusals: Vec<Refusal>,
    /// Whether any write was sent.
    pub(crate) wrote: bool,
    /// Why the work is not finished.
    pub(crate) stops: Vec<String>,
    /// What remains inside the cluster.
    pub(crate) problems: Vec<String>,
    pub(crate) unseen: Vec<Unseen>,
    pub(crate) warnings: Vec<String>,
    pub(crate) log_group_returns: u32,
}

impl Record {
    pub(crate) fn into_report(
        mut self,
        inventory: Inventory,
        options: &Options,
        elapsed: Duration,
    ) -> Report {
        let resources = self.entries(&inventory, options);
        let mut heading = Heading::new("report", &inventory, options.scope);
        heading.unseen.append(&mut self.unseen);
        heading.warnings.append(&mut self.warnings);

        let left = resources
            .iter()
            .any(|entry| !matches!(entry.fate, Fate::Deleted | Fate::Kept));
        let outcome = if !self.refusals.is_empty() && !self.wrote {
            Outcome::Refused
        } else if !heading.unseen.is_empty() || !self.stops.is_empty() {
            Outcome::Incomplete
        } else if left || !self.refusals.is_empty() || !self.problems.is_empty() {
            Outcome::Remains
        } else if inventory.is_blank() {
            Outcome::NothingFound
        } else if inventory.skipped.is_empty() {
            Outcome::Clean
        } else {
            Outcome::CleanButSkipped
        };
        let next = self.next(outcome, &resources, &inventory);
        let (reusable, reusable_reason) = match reusable(&inventory, options, &self.unsure) {
            (Reusable::Yes, _) if !self.stops.is_empty() => (
                Reusable::Unknown,
                "the run stopped before its last look".to_owned(),
            ),
            answer => answer,
        };
        heading.refusals = self.refusals;
        self.stops.append(&mut self.problems);
        Report {
            heading,
            outcome,
            reusable,
            reusable_reason,
            resources,
            problems: self.stops,
            next,
            log_group_returns: self.log_group_returns,
            elapsed,
            inventory,
        }
    }

    fn entries(&self, inventory: &Inventory, options: &Options) -> Vec<Entry> {
        let entry = |fate, resource: &Resource, reason| Entry {
            fate,
            line: Line::new(resource, reason),
        };
        let mut entries = BTreeMap::new();
        for (key, resource) in &self.gone {
            entries.insert(key.clone(), entry(Fate::Deleted, resource, String::new()));
        }
        for (key, decision) in decide_all(inventory, options) {
            let (fate, reason) = if inventory.presence == Presence::Newer {
                (
                    Fate::Unknown,
                    "not read again, since a newer cluster has the name".to_owned(),
                )
            } else if decision.verdict == Verdict::Keep {
                (Fate::Kept, decision.reason)
            } else if inventory.blind_to(key.kind).is_some() {
                (Fate::Unknown, "could not be read again".to_owned())
            } else if decision.verdict == Verdict::Remain {
                (Fate::Remaining, decision.reason)
            } else {
                let fate = if self.unsure.contains(&key) {
                    Fate::Unknown
                } else {
                    Fate::Remaining
                };
                (fate, self.reasons.get(&key).cloned().unwrap_or_default())
            };
            let resource = &inventory.resources[&key];
            entries.insert(key, entry(fate, resource, reason));
        }
        entries.into_values().collect()
    }

    fn next(&self, outcome: Outcome, resources: &[Entry], inventory: &Inventory) -> Option<String> {
        let newer = self
            .refusals
            .iter()
            .any(|refusal| refusal.guard() == Guard::NewerCluster);
        let mut remaining = resources
            .iter()
            .filter(|entry| entry.fate == Fate::Remaining);
        let next = match outcome {
            _ if outcome.is_clean() => return None,
            _ if newer => "Leave the name to the newer cluster.",
            Outcome::Refused => {
                "Nothing was changed. Lift each refusal, or check the name, and run again."
            }
            Outcome::Incomplete if !self.stops.is_empty() => {
                "Run the same command again with its inventory; it goes on from where things stand."
            }
            Outcome::Incomplete => {
                "Make those reads possible, or --skip their kinds, and run again."
            }
            _ if self.problems.is_empty() && remaining.all(|entry| entry.reason().is_empty()) => {
                let verb = if inventory.presence == Presence::Live {
                    "destroy"
                } else {
                    "sweep"
                };
                return Some(format!(
                    "`eks-teardown {verb} {}` deletes what is left.",
                    inventory.cluster
                ));
            }
            _ => {
                "Deal with each reason given, then run again. `eks-teardown explain` shows what holds a security group."
            }
        };
        Some(next.to_owned())
    }
}

fn reusable(
    inventory: &Inventory,
    options: &Options,
    unsure: &BTreeSet<Key>,
) -> (Reusable, String) {
    let stack = inventory.held.as_ref().and_then(|held| held.stack.as_ref());
    let group = inventory
        .of_kind(Kind::LogGroup)
        .find(|group| !unsure.contains(&group.key));
    let settled = inventory
        .memory
        .settled()
        .filter(|window| options.quiet_for.is_none_or(|least| *window >= least));
    if inventory.presence != Presence::Gone {
        (Reusable::No, "a cluster has the name".to_owned())
    } else if let Some(stack) = stack {
        let reason = format!(
            "CloudFormation made the cluster, and its stack keeps the name. Delete any node-group \
             stacks, then run `aws cloudformation delete-stack --stack-name {stack} --region {}`",
            inventory.region,
        );
        (Reusable::No, reason)
    } else if !inventory.sees(Kind::LogGroup) {
        (Reusable::Unknown, "the log groups were not read".to_owned())
    } else if let Some(group) = group {
        (Reusable::No, format!("{group} exists"))
    } else if let Some(window) = settled {
        let window = eks_teardown_core::Elapsed(window);
        (
            Reusable::Yes,
            format!("the cluster is gone, and no log group came back in {window}"),
        )
    } else if !inventory.needs_window() {
        (
            Reusable::Yes,
            "the cluster is gone; it had logging off and no log group".to_owned(),
        )
    } else {
        (
            Reusable::Unknown,
            "no quiet window was watched to its end, so EKS may yet bring the log group back"
                .to_owned(),
        )
    }
}
