//! The pure step from an inventory and options to verdicts. The preview and every round of the
//! real run go through it.

mod decide;
mod guards;

use std::fmt;

use jiff::SignedDuration;
use serde::Serialize;

pub(crate) use self::decide::{Decision, Decisions, decide_all};
pub use self::guards::{Guard, Refusal};
pub(crate) use self::guards::{blind_guard, refusals};
use crate::inventory::Presence;
use crate::store::VERSION;
use crate::{ClusterName, Inventory, Kind, Options, Resource, Scope, Unseen};

/// A teardown can take this long, so credentials that end sooner are worth a word.
const SHORT_SESSION: SignedDuration = SignedDuration::from_mins(45);

/// What a run does with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Deletes it.
    Delete,
    /// Waits for it to go by itself, or with something else.
    Wait,
    /// Leaves it on purpose. That does not count against a clean result.
    Keep,
    /// Cannot or may not delete it, so it counts as remaining.
    Remain,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Delete => "delete",
            Self::Wait => "wait",
            Self::Keep => "keep",
            Self::Remain => "remain",
        })
    }
}

/// The part of a resource that plans and reports publish.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Line {
    pub(crate) kind: Kind,
    pub(crate) id: String,
    pub(crate) evidence: String,
    pub(crate) reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) size_gib: Option<u32>,
}

impl Line {
    pub(crate) fn new(resource: &Resource, reason: String) -> Self {
        Self {
            kind: resource.kind(),
            id: resource.id().to_owned(),
            evidence: resource.evidence.clone(),
            reason,
            size_gib: resource.size_gib(),
        }
    }
}

/// The getters of a type with a `line`.
macro_rules! line_getters {
    () => {
        /// The resource's kind.
        pub fn kind(&self) -> $crate::Kind {
            self.line.kind
        }

        /// Its id, ARN or name, whole.
        pub fn id(&self) -> &str {
            &self.line.id
        }

        /// What ties it to the cluster.
        pub fn evidence(&self) -> &str {
            &self.line.evidence
        }

        /// Why it fares as it does, for people. May be empty.
        pub fn reason(&self) -> &str {
            &self.line.reason
        }

        /// A volume's size.
        pub fn size_gib(&self) -> Option<u32> {
            self.line.size_gib
        }
    };
}
pub(crate) use line_getters;

/// One resource in a [`Plan`].
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub(crate) verdict: Verdict,
    #[serde(flatten)]
    pub(crate) line: Line,
}

impl Step {
    /// What the run does with it.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    line_getters!();
}

/// One Kubernetes object in a [`Plan`]: deleted first, so that its controller cleans up, or spared.
#[derive(Clone, Debug, Serialize)]
pub struct ObjectStep {
    pub(crate) verdict: Verdict,
    pub(crate) object: String,
    pub(crate) reason: String,
}

impl ObjectStep {
    /// [`Verdict::Delete`] or [`Verdict::Keep`].
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Its kind and name, such as `Ingress web/front`.
    pub fn object(&self) -> &str {
        &self.object
    }

    /// Why it is spared. Empty if it is not.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// What a plan and a report both say about their subject.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Heading {
    document: &'static str,
    version: u64,
    pub(crate) cluster: ClusterName,
    pub(crate) account: String,
    pub(crate) region: String,
    pub(crate) scope: Scope,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) unseen: Vec<Unseen>,
    pub(crate) skipped: Vec<Kind>,
    pub(crate) warnings: Vec<String>,
    pub(crate) near_matches: Vec<String>,
}

impl Heading {
    pub(crate) fn new(document: &'static str, inventory: &Inventory, scope: Scope) -> Self {
        Self {
            document,
            version: VERSION,
            cluster: inventory.cluster.clone(),
            account: inventory.account.clone(),
            region: inventory.region.clone(),
            scope,
            refusals: Vec::new(),
            unseen: inventory.unseen.clone(),
            skipped: inventory.skipped.iter().copied().collect(),
            warnings: inventory.warnings(),
            near_matches: if inventory.is_blank() {
                inventory.near_matches.clone()
            } else {
                Vec::new()
            },
        }
    }
}

/// The getters of a type with a `heading` and an `inventory`.
macro_rules! heading_getters {
    () => {
        /// The guards that refuse the run. If there is one, nothing is changed from then on.
        pub fn refusals(&self) -> &[$crate::Refusal] {
            &self.heading.refusals
        }

        /// What could not be read.
        pub fn unseen(&self) -> &[$crate::Unseen] {
            &self.heading.unseen
        }

        /// The kinds that were skipped by name, and so not scanned.
        pub fn skipped(&self) -> &[$crate::Kind] {
            &self.heading.skipped
        }

        /// What a person should know that changes no outcome.
        pub fn warnings(&self) -> &[String] {
            &self.heading.warnings
        }

        /// If nothing was found, the live clusters with a similar name.
        pub fn near_matches(&self) -> &[String] {
            &self.heading.near_matches
        }

        /// The inventory that this rests on.
        pub fn inventory(&self) -> &$crate::Inventory {
            &self.inventory
        }
    };
}
pub(crate) use heading_getters;

/// Each resource with its verdict and its evidence. `Display` gives a table.
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    #[serde(flatten)]
    pub(crate) heading: Heading,
    pub(crate) objects: Vec<ObjectStep>,
    pub(crate) steps: Vec<Step>,
    #[serde(skip)]
    pub(crate) inventory: Inventory,
    #[serde(skip)]
    pub(crate) options: Options,
}

impl Plan {
    /// The AWS resources, in about the order in which they go.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The Kubernetes objects that make AWS resources.
    pub fn objects(&self) -> &[ObjectStep] {
        &self.objects
    }

    heading_getters!();
}

impl Inventory {
    /// Decides what a run would do. It reads nothing and changes nothing.
    pub fn plan(&self, options: &Options) -> Plan {
        let decisions = decide_all(self, options);
        let mut heading = Heading::new("plan", self, options.scope);
        heading.refusals = refusals(self, options, &decisions);
        heading.warnings.extend(self.short_session());
        let step = |(key, decision): (_, &Decision)| Step {
            verdict: decision.verdict,
            line: Line::new(&self.resources[key], decision.reason.clone()),
        };
        // What was found under the name before a newer cluster took it says nothing about now.
        let steps = match self.presence {
            Presence::Newer => Vec::new(),
            _ => decisions.iter().map(step).collect(),
        };
        let objects = self.kubernetes.steps(self, options, &decisions);
        Plan {
            heading,
            objects,
            steps,
            inventory: self.clone(),
            options: options.clone(),
        }
    }

    pub(crate) fn short_session(&self) -> Option<String> {
        let expiry = self.credentials_expiry?;
        (expiry.duration_since(self.scanned_at) < SHORT_SESSION).then(|| {
            format!(
                "The credentials expire at {expiry:.0}, and a teardown can take longer. Unless \
                 they are renewed, the run stops then and can be run again."
            )
        })
    }
}
