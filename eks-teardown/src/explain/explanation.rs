//! The answer to "what holds it?", for people and as JSON.

use std::fmt;

use eks_teardown_core::{Error, Escaped};
use serde::{Serialize, Serializer};

/// What keeps a VPC, a subnet or a security group from being deleted.
///
/// `Display` gives a report for a terminal. With serde it is a document of `"version": 1` and
/// `"document": "explanation"`.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    version: u32,
    document: &'static str,
    id: String,
    region: String,
    complete: bool,
    holders: Vec<Holder>,
    #[serde(serialize_with = "as_texts")]
    unseen: Vec<Error>,
    not_checked: &'static [&'static str],
}

/// One thing in the way of a deletion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Holder {
    pub(super) id: String,
    pub(super) kind: &'static str,
    pub(super) what: String,
    pub(super) part_of: Option<String>,
    pub(super) owner: HolderOwner,
    pub(super) waiting: Waiting,
    pub(super) advice: String,
}

/// Whose a [`Holder`] is. This informs a person, and is no licence to delete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HolderOwner {
    /// A cluster, which may be gone.
    #[non_exhaustive]
    Cluster {
        /// The cluster's name.
        name: String,
        /// The tag or description that names it.
        evidence: String,
    },
    /// GuardDuty's runtime monitoring, which serves the whole VPC.
    #[serde(rename = "guardduty")]
    GuardDuty,
    /// A load balancer that no tag ties to a cluster, or that is gone.
    #[non_exhaustive]
    LoadBalancer {
        /// The balancer's name.
        name: String,
    },
    /// Another AWS service.
    #[non_exhaustive]
    Service {
        /// The service, as far as the resource shows it.
        name: String,
    },
    /// Nothing that could be read says whose it is.
    Unknown,
}

/// Whether a [`Holder`] goes away by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Waiting {
    /// AWS is removing it.
    Helps,
    /// It stays until somebody removes it.
    DoesNotHelp,
    /// What could be read does not tell.
    Unknown,
}

impl Explanation {
    pub(super) fn new(
        id: &str,
        region: &str,
        holders: Vec<Holder>,
        unseen: Vec<Error>,
        not_checked: &'static [&'static str],
    ) -> Self {
        Self {
            version: 1,
            document: "explanation",
            id: id.to_owned(),
            region: region.to_owned(),
            complete: unseen.is_empty(),
            holders,
            unseen,
            not_checked,
        }
    }

    /// The id that was asked about.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What was seen to hold it. An empty list means nothing unless [`Self::is_complete`].
    pub fn holders(&self) -> &[Holder] {
        &self.holders
    }

    /// The reads that failed.
    pub fn unseen(&self) -> &[Error] {
        &self.unseen
    }

    /// Whether every read succeeded.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The rarer sorts of holder that are never looked for.
    pub fn not_checked(&self) -> &[&str] {
        self.not_checked
    }

    /// Whether waiting alone will free it. [`Waiting::Unknown`] if no holder was seen.
    pub fn waiting(&self) -> Waiting {
        let any = |waiting| self.holders.iter().any(|it| it.waiting == waiting);
        if any(Waiting::DoesNotHelp) {
            Waiting::DoesNotHelp
        } else if any(Waiting::Unknown) || !self.complete || self.holders.is_empty() {
            Waiting::Unknown
        } else {
            Waiting::Helps
        }
    }
}

impl Holder {
    /// One of unknown ownership that stays until somebody removes it.
    pub(super) fn new(id: &str, kind: &'static str, what: impl Into<String>) -> Self {
        Self {
            id: id.to_owned(),
            kind,
            what: what.into(),
            part_of: None,
            owner: HolderOwner::Unknown,
            waiting: Waiting::DoesNotHelp,
            advice: String::new(),
        }
    }

    pub(super) fn inside(mut self, parent: &str) -> Self {
        self.part_of = Some(parent.to_owned());
        self
    }

    pub(super) fn owned_by(mut self, owner: HolderOwner) -> Self {
        self.owner = owner;
        self
    }

    pub(super) fn advise(mut self, waiting: Waiting, advice: impl Into<String>) -> Self {
        self.waiting = waiting;
        self.advice = advice.into();
        self
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its sort, such as `network-interface`, `security-group-rule` or `vpc-endpoint`.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// What it is, in words. Not escaped.
    pub fn what(&self) -> &str {
        &self.what
    }

    /// The id of the instance, balancer, endpoint, gateway or group that it belongs to.
    pub fn part_of(&self) -> Option<&str> {
        self.part_of.as_deref()
    }

    /// Whose it is.
    pub fn owner(&self) -> &HolderOwner {
        &self.owner
    }

    /// Whether it goes away by itself.
    pub fn waiting(&self) -> Waiting {
        self.waiting
    }

    /// What to do about it. Not escaped.
    pub fn advice(&self) -> &str {
        &self.advice
    }
}

fn as_texts<S: Serializer>(errors: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(errors.iter().map(Error::to_string))
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = format!("{} in {}", self.id, Escaped(&self.region));
        let at_least = if self.complete { "" } else { "at least " };
        match self.holders.len() {
            0 if self.complete => write!(f, "Nothing was found that holds {subject}.")?,
            0 => write!(f, "It is not known what holds {subject}.")?,
            count => {
                let plural = if count == 1 { "" } else { "s" };
                write!(f, "{subject} is held by {at_least}{count} thing{plural}. ")?;
                f.write_str(match self.waiting() {
                    Waiting::Helps => "Waiting will free it.",
                    Waiting::DoesNotHelp => "Waiting alone will not free it.",
                    Waiting::Unknown => "It is not known whether waiting will free it.",
                })?;
            }
        }
        for holder in &self.holders {
            write!(f, "\n\n{holder}")?;
        }
        if !self.complete {
            f.write_str("\n\nIncomplete. Could not be read:")?;
            for error in &self.unseen {
                write!(f, "\n  {error}")?;
            }
        }
        if !self.not_checked.is_empty() {
            write!(f, "\n\nNot checked: {}.", self.not_checked.join(", "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", Escaped(&self.id), Escaped(&self.what))?;
        writeln!(f, "  whose:   {}", self.owner)?;
        writeln!(f, "  waiting: {}", self.waiting)?;
        write!(f, "  to do:   {}", Escaped(&self.advice))
    }
}

impl fmt::Display for HolderOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster { name, evidence } => {
                write!(f, "cluster {} ({})", Escaped(name), Escaped(evidence))
            }
            Self::GuardDuty => f.write_str("GuardDuty"),
            Self::LoadBalancer { name } => write!(f, "load balancer {}", Escaped(name)),
            Self::Service { name } => Escaped(name).fmt(f),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Helps => "helps",
            Self::DoesNotHelp => "does not help",
            Self::Unknown => "unknown",
        })
    }
}
