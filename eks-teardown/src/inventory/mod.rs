//! What is known of a cluster and its leftovers.

mod memory;
mod resource;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use eks_teardown_core::{ClusterName, Error, ErrorKind, Escaped};
use eks_teardown_waiters::{ClusterIdentity, IdentityGuard};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::memory::{Held, Memory};
pub use self::resource::Resource;
pub(crate) use self::resource::{Claim, Edges, Key, Life, Maker, Record, User};
pub(crate) use self::resource::{system_time, timestamp};
pub(crate) use self::selection::Selection;
use crate::Kind;
use crate::kinds::Circle;
use crate::kinds::objects::Objects;
use crate::kinds::shared::{Unmarked, lock};

/// What the last scan found, and what earlier ones learnt that dies with the cluster: its creation
/// time, VPC and OIDC issuer, its instances' and security groups' ids, its volumes' reclaim policies.
///
/// [`save`](Self::save) it, and a later run that is given it finds what no tag points to any more,
/// and never takes a newer cluster of the same name. It serialises with a format version, and
/// every later release reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Inventory {
    pub(crate) cluster: ClusterName,
    pub(crate) account: String,
    pub(crate) partition: String,
    pub(crate) region: String,
    pub(crate) selection: Selection,
    pub(crate) first_scanned_at: Timestamp,
    pub(crate) scanned_at: Timestamp,
    pub(crate) presence: Presence,
    pub(crate) held: Option<Held>,
    pub(crate) memory: Memory,
    pub(crate) resources: BTreeMap<Key, Resource>,
    pub(crate) objects: Objects,
    pub(crate) unseen: Vec<Unseen>,
    /// What was not looked at although nothing rests on it, and why.
    pub(crate) not_looked_at: BTreeMap<Kind, String>,
    pub(crate) near_matches: Vec<String>,
    pub(crate) unsaved: Unsaved,
}

/// What holds only within one process. It is no part of what an inventory says.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unsaved {
    pub(crate) credentials_expiry: Option<Timestamp>,
    pub(crate) scan_ended_at: Option<Timestamp>,
    pub(crate) unmarked: Unmarked,
    /// The Region's clusters, read only if the caller has named something to take.
    pub(crate) live_clusters: Option<BTreeSet<String>>,
    /// Whom deleting the cluster's stack would cut off, once that has been read.
    pub(crate) stack_tenant: Option<Option<String>>,
    /// The kinds that have been listed since the caller last asked for a scan.
    listed: BTreeSet<Kind>,
    vetoed: BTreeSet<Key>,
    notes: Arc<Mutex<BTreeSet<String>>>,
}

impl Unsaved {
    pub(crate) fn was_listed(&self, kind: Kind) -> bool {
        self.listed.contains(&kind)
    }

    /// Adds a warning about something that a listing left out.
    pub(crate) fn note(&self, warning: String) {
        lock(&self.notes).insert(warning);
    }

    pub(crate) fn notes(&self) -> BTreeSet<String> {
        lock(&self.notes).clone()
    }
}

impl PartialEq for Unsaved {
    fn eq(&self, _: &Self) -> bool {
        true
    }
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
    /// A cluster that cannot be told from another.
    Unknown,
}

impl Presence {
    /// Whether what bears the name may be another cluster's.
    pub(crate) fn is_foreign(self) -> bool {
        matches!(self, Self::Newer | Self::Unknown)
    }
}

/// What the absence of a kind's resources from the inventory means. Only the first means "none".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Read,
    NotSelected,
    NoClient,
    Failed,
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

const VETOED: &str = "vetoed by the caller";

/// The longest chain of owners is a volume, its instance, their group, its node group and a stack.
/// A loop in an edited inventory must not hang the planner.
pub(crate) const DEEPEST: usize = 8;

impl Inventory {
    /// Nothing is known yet. Nothing has shown the cluster gone either, so the first one seen is taken.
    pub(crate) fn new(cluster: &ClusterName, place: [&str; 3], now: Timestamp) -> Self {
        let [partition, account, region] = place.map(str::to_owned);
        Self {
            cluster: cluster.clone(),
            account,
            partition,
            region,
            selection: Selection::default(),
            first_scanned_at: now,
            scanned_at: now,
            presence: Presence::Live,
            held: None,
            memory: Memory::default(),
            resources: BTreeMap::new(),
            objects: Objects::default(),
            unseen: Vec::new(),
            not_looked_at: BTreeMap::new(),
            near_matches: Vec::new(),
            unsaved: Unsaved::default(),
        }
    }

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
        system_time(self.scanned_at)
    }

    /// What that scan found, by kind and id.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.all().filter(|resource| self.shows(resource))
    }

    /// What it could not read.
    pub fn unseen(&self) -> &[Unseen] {
        &self.unseen
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values()
    }

    /// A skipped kind is read only to spare things, so all that is news of it is what is kept.
    pub(crate) fn shows(&self, resource: &Resource) -> bool {
        resource.is_vetoed() || !self.selection.skipped.contains(&resource.kind())
    }

    pub(crate) fn vpc(&self) -> Option<&str> {
        let own = self.held.as_ref().and_then(|held| held.vpc.as_deref());
        own.or(self.selection.vpc.as_deref())
    }

    /// Whether `vpc` is known to be another than the cluster's.
    pub(crate) fn is_other_vpc(&self, vpc: Option<&str>) -> bool {
        self.vpc().zip(vpc).is_some_and(|(ours, it)| ours != it)
    }

    /// The same, but not on the caller's word alone, which may have been meant for another cluster.
    pub(crate) fn is_surely_other_vpc(&self, vpc: Option<&str>) -> bool {
        self.held.as_ref().is_some_and(|held| held.vpc.is_some()) && self.is_other_vpc(vpc)
    }

    pub(crate) fn cluster_key(&self) -> Key {
        Key::new(Kind::Cluster, self.cluster.as_str())
    }

    /// Which cluster is meant, or `None` before the first look.
    pub(crate) fn identity(&self) -> Option<ClusterIdentity> {
        match (&self.held, self.presence) {
            (Some(held), _) => Some(held.identity()),
            (None, Presence::Live) => None,
            (None, _) => Some(ClusterIdentity::gone_at(system_time(self.first_scanned_at))),
        }
    }

    pub(crate) fn is_registered(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.registered)
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        let from_first = self.resources.range(Key::new(kind, "")..);
        (from_first.map(|(_, resource)| resource)).take_while(move |found| found.kind() == kind)
    }

    pub(crate) fn ids(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.of_kind(kind).map(Resource::id)
    }

    pub(crate) fn get(&self, kind: Kind, id: &str) -> Option<&Resource> {
        self.resources.get(&Key::new(kind, id))
    }

    /// What takes this resource along, what takes that along, and so on.
    pub(crate) fn owners<'a>(&'a self, of: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        let owner = |it: &&'a Resource| self.resources.get(it.edges.goes_with.as_ref()?);
        std::iter::successors(owner(&of), owner).take(DEEPEST)
    }

    /// The last of [`Self::owners`], or the resource itself.
    pub(crate) fn top<'a>(&'a self, resource: &'a Resource) -> &'a Resource {
        self.owners(resource).last().unwrap_or(resource)
    }

    fn holders(&self) -> impl Iterator<Item = &Resource> {
        [Kind::MAKER, Kind::NETWORK]
            .into_iter()
            .flat_map(|kind| self.of_kind(kind))
    }

    /// The stack that holds this, or else the VPC that is to be deleted with it.
    pub(crate) fn holder(&self, key: &Key) -> Option<&Resource> {
        self.holders()
            .find(|holder| holder.edges.holds.contains(key))
    }

    pub(crate) fn held_ids(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let held = self.holders().flat_map(|holder| &holder.edges.holds);
        held.filter(move |key| key.kind == kind)
            .map(|key| key.id.as_str())
    }

    /// Lets a related resource go with what holds it, unless a deletion of that has failed on it.
    fn link(&self, resource: &mut Resource) {
        let keys = [
            resource.key.clone(),
            Key::new(resource.kind(), &resource.name),
        ];
        let Some(holder) = keys
            .iter()
            .find_map(|key| self.holder(key))
            .filter(|_| resource.claim.related)
        else {
            return;
        };
        let selected = self.selection.selects(self.top(holder)) && !holder.is_vetoed();
        resource.evidence = format!("in {}", holder.label());
        resource.claim.proven = !holder.claim.late;
        resource.claim.related = !selected;
        if !(selected && keys.iter().any(|key| holder.edges.failed_on.contains(key))) {
            resource.edges.goes_with = Some(holder.key.clone());
        }
    }

    pub(crate) fn unseen_of(&self, kind: Kind) -> Option<&Unseen> {
        self.unseen.iter().find(|unseen| unseen.kind == Some(kind))
    }

    pub(crate) fn listing(&self, kind: Kind) -> Listing {
        match self.unseen_of(kind).map(|unseen| unseen.cause) {
            Some(Some(ErrorKind::Unsupported)) => Listing::NoClient,
            Some(_) => Listing::Failed,
            None if self.selection.looks_at(kind) && !self.not_looked_at.contains_key(&kind) => {
                Listing::Read
            }
            None => Listing::NotSelected,
        }
    }

    /// Whether the absence of a resource of this kind from the inventory means that it is gone.
    pub(crate) fn sees(&self, kind: Kind) -> bool {
        self.listing(kind) == Listing::Read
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
        !self.is_registered()
            && (self.held.as_ref().is_none_or(|held| held.logging) || self.memory.had_logs)
    }

    /// Whether something has turned up that Terraform makes ahead of the next cluster.
    pub(crate) fn expects_a_successor(&self) -> bool {
        let kind = Kind::RETURNING;
        (self.of_kind(kind)).any(|found| found.claim.late && kind.descriptor().is_configured(found))
    }

    /// Whether only the name ties it to the cluster, and its kind was first listed too late to rule
    /// out that it is the next cluster's. A new log group is then the one sign of that.
    pub(crate) fn has_only_the_name(&self, resource: &Resource) -> bool {
        !self.memory.listed_live.contains(&resource.kind()) && !resource.claim.proven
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
        // it is, unless it comes after we saw the cluster end, or such a log group has been seen.
        let no_gap = self.presence == Presence::Deleting || self.held.is_none();
        let no_successor = !self.expects_a_successor();
        let first_listing = !self.memory.known.contains_key(&kind);
        let live = self.presence == Presence::Live;
        let skipped = self.selection.skipped.contains(&kind);
        match covered {
            Some(keys) => keys.iter().for_each(|key| drop(self.resources.remove(key))),
            None => {
                self.resources.retain(|key, _| key.kind != kind);
                self.unseen.retain(|unseen| unseen.kind != Some(kind));
                self.not_looked_at.remove(&kind);
                self.unsaved.listed.insert(kind);
                if !skipped {
                    self.memory.known.entry(kind).or_default();
                    self.memory.listed_live.extend(live.then_some(kind));
                }
            }
        }
        for mut resource in found {
            self.link(&mut resource);
            resource.claim.proven |= no_successor
                && !kind.spec().returns
                && self.selection.taken.contains(resource.id());
            if self.selection.kept.contains(resource.id()) {
                resource.claim.veto = Some("named to be kept".to_owned());
            } else if self.unsaved.vetoed.contains(&resource.key) {
                resource.claim.veto = Some(VETOED.to_owned());
            }
            let age = (resource.created_at).and_then(|time| {
                Duration::try_from(time.duration_until(self.first_scanned_at)).ok()
            });
            let from_before = match kind.spec().returns && self.held.is_some() {
                // A read can show a cluster for a moment after its end.
                true => age.is_some_and(|age| age >= IdentityGuard::READ_LAG),
                false => age.is_some() || (no_gap && no_successor),
            };
            if !skipped {
                // It is the very one that a part of the cluster used, and not its namesake.
                let was_used = age.is_some() && self.memory.was_used(kind, resource.id());
                let trusted = live || (first_listing && from_before) || was_used;
                let selected = self.selection.selects(&resource);
                self.memory.remember(&mut resource, trusted, selected);
            }
            if resource.life != Life::Ended {
                self.resources.insert(resource.key.clone(), resource);
            }
        }
    }

    /// Keeps one resource from now on, at the word of the caller's hook.
    pub(crate) fn spare(&mut self, key: Key) {
        if let Some(resource) = self.resources.get_mut(&key) {
            resource.claim.veto = Some(VETOED.to_owned());
        }
        if let Some(owned) = self.memory.owned.get_mut(&key.kind) {
            owned.remove(&key.id);
        }
        self.unsaved.vetoed.insert(key);
    }

    /// Takes in a listing that failed.
    pub(crate) fn miss(&mut self, kind: Kind, error: &Error) {
        self.unseen.retain(|unseen| unseen.kind != Some(kind));
        // What is known of a kind that no flag asks for may be what holds another delete back.
        let is_related = kind.spec().circle == Circle::Related;
        let may_hold_back = kind.spec().read_if_skipped || self.ids(kind).next().is_some();
        let matters = !is_related && error.is_retryable() && may_hold_back;
        if matters
            || self
                .selection
                .requires(kind, error.kind() != ErrorKind::Unsupported)
        {
            self.unseen.push(Unseen::new(Some(kind), error));
        } else {
            self.resources
                .retain(|key, _| !(is_related && key.kind == kind));
            self.not_looked_at.insert(kind, error.summary());
            self.unsaved.listed.remove(&kind);
        }
    }
}
