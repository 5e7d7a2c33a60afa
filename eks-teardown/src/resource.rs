//! One thing that a scan found, and what it knows of it.

use std::fmt;
use std::time::SystemTime;

use eks_teardown_core::Escaped;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Kind;

/// Names one resource among all that a run knows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) kind: Kind,
    pub(crate) id: String,
}

impl Key {
    pub(crate) fn new(kind: Kind, id: impl Into<String>) -> Self {
        Self {
            kind,
            id: id.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.noun(), Escaped(&self.id))
    }
}

/// Something that bears a mark of the cluster. Whether it is deleted is a
/// [`Step`](crate::Step)'s to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    #[serde(flatten)]
    pub(crate) key: Key,
    pub(crate) evidence: String,
    #[serde(default)]
    pub(crate) facts: Facts,
}

/// What the planner decides on. Kinds fill in what applies to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    /// Its state in AWS's words, or whatever else a person would want beside its id.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) state: String,
    /// Its name, where that is not its id.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) name: String,
    /// Why it stays on purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) veto: Option<String>,
    /// Why it must stay although it is the cluster's, and so counts as remaining.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) obstacle: Option<String>,
    /// What takes it along when it goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<Key>,
    /// What takes it along too, though we delete it ourselves and sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bound_to: Option<Key>,
    /// What should have taken it along, and failed on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) blocks: Option<Key>,
    /// The Kubernetes object that it was made for, such as `Service web/front`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<String>,
    /// The controller that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) maker: Option<Maker>,
    /// When it was made, for kinds whose id a later resource can take again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) created_at: Option<Timestamp>,
    /// Its deletion is under way.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) going: bool,
    /// It no longer exists, and is listed only because its id still explains other things.
    #[serde(skip)]
    pub(crate) ended: bool,
    /// Only AWS can remove it.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) passive: bool,
    /// A service made it and may refuse to let us delete it.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) managed: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) protected: bool,
    #[serde(skip)]
    pub(crate) protection_read_at: Option<Timestamp>,
    /// It is at work, and nothing says that it is EKS's rather than a self-managed cluster's.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) at_work: bool,
    /// It bears the name, but in another VPC.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) elsewhere: bool,
    /// A log group with a retention or tags.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) configured: bool,
    /// Its evidence is more than the cluster's name, so it cannot be a later cluster's.
    #[serde(skip)]
    pub(crate) proven: bool,
    /// It was first seen when the cluster was already going or gone.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) newcomer: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) size_gib: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dns_name: Option<String>,
    /// What it made, and so what is the cluster's by id alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) made: Vec<Key>,
    /// What it merely uses. That is no evidence, but it decides the order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) uses: Vec<Key>,
    /// What uses it, and must go first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) holders: Vec<Holder>,
    /// Rules in other security groups that refer to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<Rule>,
    /// Why EKS failed to delete it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) issues: Vec<Issue>,
}

impl Facts {
    /// Whether a security group is named as the cloud provider names a classic balancer's. That is
    /// no evidence, so it may only ever spare something.
    pub(crate) fn is_named_for_a_service(&self) -> bool {
        self.name.starts_with("k8s-elb-")
    }
}

fn is_false(value: &bool) -> bool {
    !value
}

/// What makes AWS resources for a cluster at run time, where no state file lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Maker {
    CloudProvider,
    LoadBalancerController,
    AutoMode,
    Karpenter,
    Cni,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holder {
    #[serde(flatten)]
    pub(crate) key: Key,
    #[serde(default)]
    pub(crate) description: String,
    /// The instance that it is attached to.
    #[serde(default)]
    pub(crate) instance: Option<String>,
    /// A service made it, and may be about to release it.
    #[serde(default)]
    pub(crate) managed: bool,
}

impl Holder {
    pub(crate) fn new(kind: Kind, id: impl Into<String>) -> Self {
        Self {
            key: Key::new(kind, id),
            description: String::new(),
            instance: None,
            managed: false,
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)?;
        match (&self.instance, self.description.as_str()) {
            (Some(instance), _) => write!(f, " (of {})", Escaped(instance)),
            (None, "") => Ok(()),
            (None, description) => write!(f, " ({})", Escaped(description)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) id: String,
    pub(crate) group: String,
    #[serde(default)]
    pub(crate) egress: bool,
    /// It has the keep tag.
    #[serde(default)]
    pub(crate) kept: bool,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rule {} in {}", Escaped(&self.id), Escaped(&self.group))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Issue {
    pub(crate) code: String,
    pub(crate) text: String,
}

impl Resource {
    pub(crate) fn new(kind: Kind, id: impl Into<String>, evidence: impl Into<String>) -> Self {
        Self {
            key: Key::new(kind, id),
            evidence: evidence.into(),
            facts: Facts::default(),
        }
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.key.kind
    }

    /// Its id, ARN or name, whole.
    pub fn id(&self) -> &str {
        &self.key.id
    }

    /// What ties it to the cluster.
    pub fn evidence(&self) -> &str {
        &self.evidence
    }

    /// A volume's size.
    pub fn size_gib(&self) -> Option<u32> {
        self.facts.size_gib
    }

    /// Tells it from an earlier or later resource with the same id.
    pub(crate) fn identity(&self) -> String {
        match self.facts.created_at {
            Some(time) => format!("{}@{time}", self.key.id),
            None => self.key.id.clone(),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}

/// Dates beyond the year 9999 are not worth an error, so they are held at the end of the range.
pub(crate) fn timestamp(time: SystemTime) -> Timestamp {
    let end = if time > SystemTime::UNIX_EPOCH {
        Timestamp::MAX
    } else {
        Timestamp::MIN
    };
    Timestamp::try_from(time).unwrap_or(end)
}
