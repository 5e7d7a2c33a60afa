//! What exists at one moment, and what has existed.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Kind, Origin, Resource};

/// A copy of resources at one moment, to compare with a later one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot(BTreeMap<(String, Kind), Resource>);

impl Snapshot {
    pub(crate) fn new<'a>(resources: impl Iterator<Item = &'a Resource>) -> Self {
        let keyed = resources.map(|it| ((it.id.clone(), it.kind), it.clone()));
        Self(keyed.collect())
    }

    /// The resource with this id.
    pub fn get(&self, id: &str) -> Option<&Resource> {
        let (_, first) = self.0.range((id.to_owned(), Kind::Cluster)..).next()?;
        (first.id == id).then_some(first)
    }

    /// The resources, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.0.values()
    }

    /// Their ids.
    pub fn ids(&self) -> Vec<&str> {
        self.iter().map(Resource::id).collect()
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Only the resources that `keep` accepts.
    #[must_use]
    pub fn filter(mut self, mut keep: impl FnMut(&Resource) -> bool) -> Self {
        self.0.retain(|_, resource| keep(resource));
        self
    }

    /// The ids of these resources that `later` lacks or shows changed. New ones do not count.
    pub fn changed_in(&self, later: &Self) -> Vec<&str> {
        let changed = self
            .0
            .iter()
            .filter(|(key, it)| later.0.get(key) != Some(it));
        changed.map(|(_, it)| it.id()).collect()
    }
}

/// One life of one resource. A log group that returns twice has three.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Life {
    kind: Kind,
    id: String,
    origin: Option<Origin>,
    made_at: Duration,
    gone_at: Option<Duration>,
}

impl Life {
    pub(crate) fn new(resource: &Resource, gone_at: Option<Duration>) -> Self {
        Self {
            kind: resource.kind,
            id: resource.id.clone(),
            origin: resource.origin.clone(),
            made_at: resource.made,
            gone_at,
        }
    }

    /// The resource's kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The staged cluster that it came from, if any.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// When it appeared, as [`Account::elapsed`](crate::Account::elapsed) counts.
    pub fn made_at(&self) -> Duration {
        self.made_at
    }

    /// When it really went, whatever a read said, or `None` while it exists.
    pub fn gone_at(&self) -> Option<Duration> {
        self.gone_at
    }
}
