//! What is known of a cluster and its leftovers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, SystemTime};

use eks_teardown_core::{ClusterName, Error, ErrorKind, Escaped};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::kubernetes::Snapshot;
use crate::resource::{Key, Maker};
use crate::store::Format;
use crate::strangers::Strangers;
use crate::{Kind, Resource};

/// How far AWS's reads are taken to lag behind. A guess: AWS states no bound.
pub(crate) const READ_LAG: Duration = Duration::from_secs(5);

/// What the last scan found, and what earlier ones learnt that dies with the cluster: its creation
/// time, VPC and OIDC issuer, its instances' and security groups' ids, its volumes' reclaim policies.
///
/// [`save`](Self::save) it, and a later run that is given it finds what no tag points to any more,
/// and never takes a newer cluster of the same name. It serialises with a format version, and
/// every later release reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    #[serde(flatten)]
    pub(crate) format: Format,
    pub(crate) cluster: ClusterName,
    pub(crate) account: String,
    pub(crate) partition: String,
    pub(crate) region: String,
    pub(crate) first_scanned_at: Timestamp,
    pub(crate) scanned_at: Timestamp,
    pub(crate) presence: Presence,
    /// The cluster that runs hold on to, as it was last seen.
    pub(crate) held: Option<Held>,
    /// The VPC that the caller named.
    pub(crate) given_vpc: Option<String>,
    pub(crate) memory: Memory,
    #[serde(with = "as_list")]
    pub(crate) resources: BTreeMap<Key, Resource>,
    pub(crate) kubernetes: Snapshot,
    pub(crate) unseen: Vec<Unseen>,
    pub(crate) skipped: BTreeSet<Kind>,
    pub(crate) near_matches: Vec<String>,
    #[serde(skip)]
    pub(crate) credentials_expiry: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) strangers: Strangers,
}

/// Who has the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Presence {
    Live,
    Deleting,
    Gone,
    /// Another cluster than the one held.
    Newer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Held {
    pub(crate) created_at: Option<Timestamp>,
    /// A time at which it still existed.
    pub(crate) seen_at: Option<Timestamp>,
    pub(crate) vpc: Option<String>,
    pub(crate) security_group: Option<String>,
    pub(crate) issuer: Option<String>,
    /// Logging was on at any look.
    pub(crate) logging: bool,
    /// The CloudFormation stack that made it.
    pub(crate) stack: Option<String>,
}

/// What no later scan could find out again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// The identities seen while the cluster lived, or in a kind's first listing. A kind has an
    /// entry once it has been listed.
    pub(crate) known: BTreeMap<Kind, BTreeSet<String>>,
    /// The kinds that were listed while the cluster lived.
    pub(crate) listed_live: BTreeSet<Kind>,
    /// What has been the cluster's beyond doubt, whether or not it still exists.
    pub(crate) owned: BTreeMap<Kind, BTreeMap<String, Option<Maker>>>,
    /// Ids that the live cluster or one of its node groups gave as its own, with that owner.
    pub(crate) made: BTreeMap<Kind, BTreeMap<String, Key>>,
    /// The instance profiles that the cluster's instances had, which places them in this Region.
    pub(crate) profiles: BTreeSet<String>,
    /// The security groups that its instances and balancers had. That does not make them its own,
    /// but it shows that they are not the next cluster's.
    pub(crate) used_groups: BTreeSet<String>,
    /// The reclaim policy of each dynamically provisioned volume.
    pub(crate) reclaim: BTreeMap<String, String>,
    /// A log group has been seen.
    pub(crate) had_logs: bool,
    /// The quiet window, in milliseconds, that has passed since a log group was last seen.
    pub(crate) settled_ms: Option<u64>,
}

impl Memory {
    pub(crate) fn owns(&self, kind: Kind, id: &str) -> bool {
        self.owned
            .get(&kind)
            .is_some_and(|ids| ids.contains_key(id))
    }

    pub(crate) fn owned(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.owned
            .get(&kind)
            .into_iter()
            .flat_map(|ids| ids.keys().map(String::as_str))
    }

    pub(crate) fn maker(&self, kind: Kind, id: &str) -> Option<Maker> {
        *self.owned.get(&kind)?.get(id)?
    }

    pub(crate) fn made(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.made
            .get(&kind)
            .into_iter()
            .flat_map(|ids| ids.keys().map(String::as_str))
    }

    pub(crate) fn made_by(&self, kind: Kind, id: &str) -> Option<&Key> {
        self.made.get(&kind)?.get(id)
    }

    pub(crate) fn knows(&self, resource: &Resource) -> bool {
        self.known
            .get(&resource.kind())
            .is_some_and(|known| known.contains(&resource.identity()))
    }

    pub(crate) fn settled(&self) -> Option<Duration> {
        self.settled_ms.map(Duration::from_millis)
    }

    pub(crate) fn settle(&mut self, window: Duration) {
        self.settled_ms = Some(window.as_millis().try_into().unwrap_or(u64::MAX));
    }
}

/// Something that could not be read. It never counts as absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unseen {
    pub(crate) kind: Option<Kind>,
    pub(crate) reason: String,
    #[serde(skip)]
    pub(crate) cause: Option<ErrorKind>,
}

impl Unseen {
    pub(crate) fn new(kind: Option<Kind>, error: &Error) -> Self {
        Self {
            kind,
            reason: error.to_string(),
            cause: Some(error.kind()),
        }
    }

    /// The kind of resource, if the read was about one.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// What went wrong, and what to do about it.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn is_passing(&self) -> bool {
        matches!(
            self.cause,
            Some(ErrorKind::Throttled | ErrorKind::Unavailable)
        )
    }
}

impl fmt::Display for Unseen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kind) = self.kind {
            write!(f, "{kind}: ")?;
        }
        Escaped(&self.reason).fmt(f)
    }
}

impl Inventory {
    /// The cluster's name.
    pub fn cluster(&self) -> &ClusterName {
        &self.cluster
    }

    /// The account that was scanned.
    pub fn account(&self) -> &str {
        &self.account
    }

    /// The Region that was scanned.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// When the last scan began.
    pub fn scanned_at(&self) -> SystemTime {
        SystemTime::try_from(self.scanned_at).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// What that scan found, by kind and id.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values()
    }

    /// What it could not read.
    pub fn unseen(&self) -> &[Unseen] {
        &self.unseen
    }

    pub(crate) fn vpc(&self) -> Option<&str> {
        self.held
            .as_ref()
            .and_then(|held| held.vpc.as_deref())
            .or(self.given_vpc.as_deref())
    }

    pub(crate) fn cluster_key(&self) -> Key {
        Key::new(Kind::Cluster, self.cluster.as_str())
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        let from_first = self
            .resources
            .range(Key::new(kind, "")..)
            .map(|(_, resource)| resource);
        from_first.take_while(move |resource| resource.kind() == kind)
    }

    pub(crate) fn get(&self, kind: Kind, id: &str) -> Option<&Resource> {
        self.resources.get(&Key::new(kind, id))
    }

    pub(crate) fn blind_to(&self, kind: Kind) -> Option<&Unseen> {
        self.unseen.iter().find(|unseen| unseen.kind == Some(kind))
    }

    /// Whether a read of this kind failed, as against there being no client for it.
    pub(crate) fn failed_to_read(&self, kind: Kind) -> bool {
        self.blind_to(kind)
            .is_some_and(|unseen| unseen.cause != Some(ErrorKind::Unsupported))
    }

    /// Whether the absence of a resource of this kind from the inventory means that it is gone.
    pub(crate) fn sees(&self, kind: Kind) -> bool {
        !self.skipped.contains(&kind) && self.blind_to(kind).is_none()
    }

    /// Whether no scan has ever found anything under the name.
    pub(crate) fn is_blank(&self) -> bool {
        self.held.is_none()
            && self.presence == Presence::Gone
            && self.resources.is_empty()
            && !self.memory.had_logs
            && self.memory.known.values().all(BTreeSet::is_empty)
    }

    /// Whether EKS may still flush logs. Only a live cluster with logging off rules that out.
    pub(crate) fn needs_window(&self) -> bool {
        self.held.as_ref().is_none_or(|held| held.logging) || self.memory.had_logs
    }

    /// Whether a log group has turned up that looks like the next cluster's.
    pub(crate) fn successor_in_sight(&self) -> bool {
        self.of_kind(Kind::LogGroup)
            .any(|group| group.facts.newcomer && group.facts.configured)
    }

    /// Whether only the name ties it to the cluster, and its kind was first listed too late to rule
    /// out that it is the next cluster's. A new log group is then the one sign of that.
    pub(crate) fn has_only_the_name(&self, resource: &Resource) -> bool {
        !self.memory.listed_live.contains(&resource.kind()) && !resource.facts.proven
    }

    /// Takes in what a read of one kind found, in place of the resources that it `covered`, or of
    /// the whole kind if it was a listing.
    pub(crate) fn absorb(
        &mut self,
        kind: Kind,
        covered: Option<&BTreeSet<Key>>,
        found: Vec<Resource>,
    ) {
        // Terraform makes the next cluster's log group and security groups before that cluster, so
        // what turns up once ours is going may not be ours. A kind's first listing is taken as
        // it is, unless it comes after we saw the cluster end, or such a log group is in sight.
        let successor_in_sight = self.successor_in_sight();
        let first_listing = !self.memory.known.contains_key(&kind);
        let no_gap = self.presence == Presence::Deleting || self.held.is_none();
        let live = self.presence == Presence::Live;
        match covered {
            Some(keys) => keys.iter().for_each(|key| drop(self.resources.remove(key))),
            None => {
                self.resources.retain(|key, _| key.kind != kind);
                self.unseen.retain(|unseen| unseen.kind != Some(kind));
                self.memory.known.entry(kind).or_default();
                self.memory.listed_live.extend(live.then_some(kind));
            }
        }
        for resource in found {
            let age = (resource.facts.created_at).and_then(|time| {
                Duration::try_from(time.duration_until(self.first_scanned_at)).ok()
            });
            let from_before = match kind == Kind::LogGroup && self.held.is_some() {
                // A read can show a cluster for a moment after its end.
                true => age.is_some_and(|age| age >= READ_LAG),
                false => age.is_some() || (no_gap && !successor_in_sight),
            };
            self.remember(resource, live || (first_listing && from_before));
        }
    }

    fn remember(&mut self, mut resource: Resource, trusted: bool) {
        let memory = &mut self.memory;
        let (kind, id) = (resource.kind(), resource.key.id.clone());
        // A controller needs a live cluster, and the next one would not pass the identity check.
        let vouched = resource.facts.proven
            || resource.facts.maker.is_some()
            || memory.made_by(kind, &id).is_some()
            || (kind == Kind::SecurityGroup && memory.used_groups.contains(&id));
        resource.facts.proven = vouched;
        resource.facts.newcomer = !(trusted || vouched || memory.knows(&resource));
        if !resource.facts.newcomer && !resource.facts.ended {
            memory
                .known
                .entry(kind)
                .or_default()
                .insert(resource.identity());
        }
        let owned = memory.owned.entry(kind).or_default();
        if resource.facts.veto.is_some() || resource.facts.newcomer {
            owned.remove(&id);
        } else {
            owned.insert(id, resource.facts.maker);
            let profiles = resource
                .facts
                .uses
                .iter()
                .filter(|key| key.kind == Kind::InstanceProfile);
            memory.profiles.extend(profiles.map(|key| key.id.clone()));
            let groups = resource
                .facts
                .uses
                .iter()
                .filter(|key| key.kind == Kind::SecurityGroup);
            memory.used_groups.extend(groups.map(|key| key.id.clone()));
        }
        for child in &resource.facts.made {
            memory
                .made
                .entry(child.kind)
                .or_default()
                .insert(child.id.clone(), resource.key.clone());
        }
        if kind == Kind::LogGroup {
            memory.had_logs = true;
            memory.settled_ms = None;
        }
        if !resource.facts.ended {
            self.resources.insert(resource.key.clone(), resource);
        }
    }

    /// What a person should know that changes no outcome.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(reason) = &self.kubernetes.unreachable {
            warnings.push(format!(
                "The Kubernetes API was not used, so volumes and reclaim policies that only it \
                 knows of may be missing: {reason}"
            ));
        }
        if self.held.is_none() && !self.skipped.contains(&Kind::OidcProvider) {
            warnings.push(
                "The live cluster was never seen, so its OIDC provider, and any volume or network \
                 interface that no tag ties to it, cannot be attributed."
                    .to_owned(),
            );
        }
        warnings
    }
}

/// JSON keys must be strings, and each resource holds its own key anyway.
mod as_list {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, Deserialize, Key, Resource};

    pub(super) fn serialize<S: Serializer>(
        resources: &BTreeMap<Key, Resource>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(resources.values())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<BTreeMap<Key, Resource>, D::Error> {
        let resources = Vec::<Resource>::deserialize(deserializer)?;
        Ok(resources
            .into_iter()
            .map(|resource| (resource.key.clone(), resource))
            .collect())
    }
}
