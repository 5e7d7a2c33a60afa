//! What a kind of resource must say about itself.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eks_teardown_core::{Clients, Operation, Result, async_trait};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Edge;
use super::shared::Scan;
use crate::inventory::{Life, Record, timestamp};
use crate::verdict::Decision;
use crate::{Inventory, Options, Refusal, Resource, Scope};

/// What a descriptor reads and writes with.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'a> {
    pub(crate) clients: &'a Clients,
    pub(crate) inventory: &'a Inventory,
    pub(crate) scan: &'a Scan,
}

/// When a run looks for a kind, and what it means if it cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Circle {
    /// Always, and the result is incomplete without it. These are the first release's kinds, and
    /// there will be no more: an old program would lack their clients and permissions.
    Own,
    /// Always, but a read that fails is only a warning.
    Named,
    /// On request. A read that fails is only a warning, unless the kind is included.
    Related,
}

type LoadRecord = fn(Value) -> serde_json::Result<Arc<dyn Record>>;

/// The fixed facts about a kind.
pub(crate) struct Spec {
    /// Its name in a sentence, for one and for all.
    pub(crate) noun: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) circle: Circle,
    /// When it is the cluster's, for the docs.
    pub(crate) evidence: &'static str,
    pub(crate) edges: &'static [Edge],
    /// Every call that it needs.
    pub(crate) operations: &'static [Operation],
    /// Reads that only add to what it can say, or that only a rare case needs.
    pub(crate) optional: &'static [Operation],
    /// The narrowest scope that takes it.
    pub(crate) scope: Scope,
    /// Its deletion takes from half a minute up, so the first seconds need no poll.
    pub(crate) slow: bool,
    /// AWS lets only one of a cluster's be deleting at a time.
    pub(crate) one_at_a_time: bool,
    /// The most to delete after one read. Writes queue at the rate limit, and the last must not be
    /// far behind the identity check.
    pub(crate) batch: usize,
    /// How long its deletion may be under way. `None` is until the run's deadline.
    pub(crate) limit: Option<Duration>,
    /// Other deletes can take it along or take what it uses, so it is read even when it is skipped.
    pub(crate) read_if_skipped: bool,
    /// One of it can show that a self-managed cluster has the name.
    pub(crate) shows_use: bool,
    /// One of it can have a fixed name, on which the next create would fail.
    pub(crate) blocks_create: bool,
    /// Nothing about a related one need name the cluster, so often only the live cluster points to it.
    pub(crate) named_by_the_cluster: bool,
    /// It bills by the hour, whatever its record says.
    pub(crate) hourly: bool,
    /// AWS leaves it behind if it is in use when what it goes with is deleted.
    pub(crate) strands: bool,
    /// AWS brings it back for a while after the cluster's end.
    pub(crate) returns: bool,
    /// How to read its record from an inventory, if it has one: [`Spec::record_of`].
    pub(crate) record: Option<LoadRecord>,
}

impl Spec {
    pub(super) const DEFAULT: Self = Self {
        noun: "",
        plural: "",
        circle: Circle::Related,
        evidence: "",
        edges: &[],
        operations: &[],
        optional: &[],
        scope: Scope::Destroy,
        slow: false,
        one_at_a_time: false,
        batch: 50,
        limit: None,
        read_if_skipped: false,
        shows_use: false,
        blocks_create: false,
        named_by_the_cluster: false,
        hourly: false,
        strands: false,
        returns: false,
        record: None,
    };

    pub(super) const fn record_of<T: Record + DeserializeOwned>() -> Option<LoadRecord> {
        Some(|fields| Ok(Arc::new(serde_json::from_value::<T>(fields)?)))
    }
}

/// One resource in a poll.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) id: String,
    pub(crate) created_at: Option<Timestamp>,
    pub(crate) deleting: bool,
    /// It is new, or has changed in a way that calls for a whole read.
    pub(crate) changed: bool,
}

impl Seen {
    /// For a kind that has no state to show but that it exists.
    pub(super) fn made_at(id: &str, time: Option<SystemTime>, known: &[&Resource]) -> Self {
        let created_at = time.map(timestamp);
        Self {
            id: id.to_owned(),
            created_at,
            deleting: false,
            changed: !known
                .iter()
                .any(|it| it.id() == id && it.created_at == created_at),
        }
    }

    /// What a read by id shows of one of `known`, which are in order.
    pub(super) fn of(now: &Resource, known: &[&Resource]) -> Self {
        let place = known.binary_search_by(|before| before.key.cmp(&now.key));
        let before = place.ok().map(|place| &known[place]);
        let same = |before: &&Resource| {
            before.created_at == now.created_at
                && before.life == now.life
                && (now.is_deleting() || before.state == now.state)
        };
        Self {
            id: now.id().to_owned(),
            created_at: now.created_at,
            deleting: now.is_deleting(),
            changed: !before.is_some_and(same),
        }
    }
}

/// A deletion that AWS accepted and then failed at.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// What AWS says, and what to do.
    pub(crate) text: String,
    pub(crate) retry: Retry,
}

/// When another delete can end otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Retry {
    Never,
    /// Once something that [precedes](Edge::Precedes) it has gone.
    WhenCleared,
    Soon,
}

/// What is behind a delete that AWS refused because the resource is in use.
#[derive(Clone, Debug)]
pub(crate) struct Blocker {
    pub(crate) text: String,
    /// Waiting will not clear it.
    pub(crate) lasting: bool,
}

/// How a kind is listed, why one of it is the cluster's, and how it goes. The methods that are not
/// `async` are pure.
#[async_trait]
pub(crate) trait Descriptor: Sync {
    fn spec(&self) -> &'static Spec;

    /// Everything of this kind that bears a mark of the cluster. Part of a listing is an error.
    async fn list(&self, cx: Cx<'_>) -> Result<Vec<Resource>>;

    /// These again, with fresh tags. Only those that are gone are left out.
    async fn read(&self, cx: Cx<'_>, _known: &[&Resource]) -> Result<Vec<Resource>> {
        self.list(cx).await
    }

    /// The cheapest read that shows which of these are still there. Nothing is deleted on its word.
    async fn poll(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Seen>> {
        Ok(seen(&self.read(cx, known).await?, known))
    }

    /// Whether only this kind has such ids. Naming one to be taken then calls for no related read.
    fn has_id(&self, _: &str) -> bool {
        false
    }

    /// Whether `prepare` takes this one, given that its scope reaches the kind.
    fn in_prepare(&self, resource: &Resource, _: Scope) -> bool {
        resource.claim.maker.is_some()
    }

    /// The kind's own word on a resource that no veto holds back.
    fn decide(&self, _: &Resource, _: &Inventory, _: &Options) -> Option<Decision> {
        None
    }

    /// Why a run that takes the whole cluster must be refused over this resource.
    fn guard(&self, _: &Resource, _: &Inventory, _: &Options) -> Option<Refusal> {
        None
    }

    /// Whether this kind's edge to the kind of `other` holds between these two.
    fn edge_holds(&self, _own: &Resource, _other: &Resource) -> bool {
        true
    }

    /// Why its last deletion failed, if that is the state that it is in.
    fn failure(&self, _: &Resource) -> Option<Failure> {
        None
    }

    /// Whether a person or a tool set it up, as against AWS. Only asked of the kind that returns.
    fn is_configured(&self, _: &Resource) -> bool {
        false
    }

    /// Whether this one has such a name. Only asked if [`Spec::blocks_create`].
    fn blocks_create(&self, _: &Resource, _: &Inventory) -> bool {
        true
    }

    fn size_gib(&self, _: &Resource) -> Option<u32> {
        None
    }

    /// How long it may refuse or linger before waiting is taken not to help. `None` is until the
    /// run's deadline.
    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(300))
    }

    /// How often new ones may turn up after we deleted some, before we stop fighting over them.
    fn comebacks(&self, _: Scope) -> u32 {
        10
    }

    /// Whether its maker protects all of its kind, so that a protection says nothing of anyone's wishes.
    fn is_protected_by_default(&self, _: &Resource) -> bool {
        false
    }

    /// Switches its deletion protection off.
    async fn unprotect(&self, _: Cx<'_>, _: &Resource) -> Result<()> {
        Ok(())
    }

    /// Asks AWS to delete it. `NotFound` is taken as success and `InUse` as "not yet".
    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()>;

    /// Deletes several in one call, where AWS can.
    async fn delete_all(&self, _: Cx<'_>, _: &[&Resource]) -> Option<Result<()>> {
        None
    }

    /// Looks for what is behind an `InUse`. Nothing rests on it, so it cannot fail.
    async fn blocker(&self, _: Cx<'_>, _: &Resource) -> Option<Blocker> {
        None
    }
}

pub(super) fn seen(found: &[Resource], known: &[&Resource]) -> Vec<Seen> {
    let exists = |now: &&Resource| now.life != Life::Ended;
    Vec::from_iter(found.iter().filter(exists).map(|now| Seen::of(now, known)))
}
