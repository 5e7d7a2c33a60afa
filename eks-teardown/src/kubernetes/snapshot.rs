//! What a scan reads from the cluster's API, and the plan for its objects.

use std::time::Duration;

use eks_teardown_core::{
    Clients, Cluster, Error, ErrorKind, KubernetesClient, Object, ObjectKind, Result, Selector,
};
use serde::{Deserialize, Serialize};

use super::objects::{
    addresses, balanced, is_node_pool, list, makes, node_pools, provisioned_volume,
};
use crate::plan::{Decision, Decisions, ObjectStep};
use crate::{Inventory, Kind, Options, Resource, Scope, Verdict};

const PROBE: Duration = Duration::from_secs(10);

/// How long an API that answered the probe may take over any later piece of work.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    /// Why the API could not be used.
    pub(crate) unreachable: Option<String>,
    /// Objects may hold secrets, and every run reads them afresh, so they are never stored.
    #[serde(skip)]
    pub(super) objects: Vec<Object>,
    #[serde(skip)]
    pub(super) api: Option<KubernetesClient>,
}

/// Inventories are equal if they would be stored alike.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.unreachable == other.unreachable
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let message = format!(
            "the Kubernetes API did not answer in {} seconds",
            limit.as_secs()
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    })
}

/// Reads the live cluster's volumes and objects into the inventory, or notes why it could not.
pub(crate) async fn record(clients: &Clients, cluster: &Cluster, inventory: &mut Inventory) {
    inventory.kubernetes = read(clients, cluster, inventory)
        .await
        .unwrap_or_else(|error| Snapshot {
            unreachable: Some(error.summary()),
            ..Snapshot::default()
        });
}

async fn read(clients: &Clients, cluster: &Cluster, inventory: &mut Inventory) -> Result<Snapshot> {
    let api = within(PROBE, async {
        let api = clients.kubernetes(cluster).await?;
        api.list(
            ObjectKind::SERVICE,
            &Selector::default().with_limit(1),
            None,
        )
        .await?;
        Ok(api)
    })
    .await?;
    let volumes = within(PATIENCE, list(&api, ObjectKind::PERSISTENT_VOLUME)).await?;
    inventory
        .memory
        .reclaim
        .extend(volumes.iter().filter_map(provisioned_volume));
    let mut objects = within(PATIENCE, balanced(&api)).await?;
    objects.extend(within(PATIENCE, node_pools(&api)).await?);
    Ok(Snapshot {
        unreachable: None,
        objects,
        api: Some(api),
    })
}

impl Snapshot {
    pub(crate) fn forget_objects(&mut self) {
        self.objects.clear();
        self.api = None;
    }

    /// An object that has this DNS name in its status.
    pub(crate) fn pointing_at(&self, dns_name: &str) -> Option<&Object> {
        self.objects
            .iter()
            .find(|object| addresses(object).any(|name| name.eq_ignore_ascii_case(dns_name)))
    }

    /// In `prepare` the controllers live on, and make a spared object's balancer again.
    pub(crate) fn hold_back_balancers(
        &self,
        inventory: &Inventory,
        options: &Options,
        decisions: &mut Decisions,
    ) {
        for object in self.objects.iter().filter(|object| !object.is_deleting()) {
            let Some(reason) = spared(object, inventory, options, decisions) else {
                continue;
            };
            for balancer in inventory
                .of_kind(Kind::LoadBalancer)
                .filter(|found| makes(object, found))
            {
                if decisions[&balancer.key].goes() {
                    let reason = format!("{object} would make it again, and is spared: {reason}");
                    decisions.insert(balancer.key.clone(), Decision::remain(reason));
                }
            }
        }
    }

    /// Whether a spared object has no balancer, so that its controller may be about to make one.
    pub(crate) fn lacks_a_balancer(
        &self,
        inventory: &Inventory,
        options: &Options,
        decisions: &Decisions,
    ) -> bool {
        let lacks = |object: &Object| {
            let mut balancers = inventory.of_kind(Kind::LoadBalancer);
            !is_node_pool(object)
                && !object.is_deleting()
                && spared(object, inventory, options, decisions).is_some()
                && !balancers.any(|balancer| makes(object, balancer))
        };
        inventory.sees(Kind::LoadBalancer) && self.objects.iter().any(lacks)
    }

    pub(crate) fn steps(
        &self,
        inventory: &Inventory,
        options: &Options,
        decisions: &Decisions,
    ) -> Vec<ObjectStep> {
        let step = |object: &Object| {
            let spared = spared(object, inventory, options, decisions);
            ObjectStep {
                verdict: if spared.is_some() {
                    Verdict::Keep
                } else {
                    Verdict::Delete
                },
                object: object.to_string(),
                reason: spared.unwrap_or_default(),
            }
        };
        self.objects.iter().map(step).collect()
    }
}

/// Why an object must stay: its controller would delete something past our guards.
pub(super) fn spared(
    object: &Object,
    inventory: &Inventory,
    options: &Options,
    decisions: &Decisions,
) -> Option<String> {
    let pool = is_node_pool(object);
    if pool && options.scope == Scope::Prepare {
        return Some("`prepare` leaves it".to_owned());
    }
    let kinds: &[Kind] = match pool {
        true => &[Kind::Instance],
        false => &[Kind::LoadBalancer, Kind::TargetGroup, Kind::SecurityGroup],
    };
    if let Some(kind) = kinds.iter().find(|kind| !inventory.sees(**kind)) {
        return Some(format!(
            "its controller would delete {}, which were not scanned",
            kind.plural()
        ));
    }
    let must_stay = |resource: &&Resource| {
        let facts = &resource.facts;
        // Auto Mode's instances wait for the cluster only because nothing else can end them.
        let held_back = !decisions[&resource.key].goes() && facts.parent.is_none();
        let kept_child = || {
            inventory.resources().any(|child| {
                child.facts.veto.is_some() && child.facts.parent.as_ref() == Some(&resource.key)
            })
        };
        // A group that merely waits for someone's rule to go is no reason to keep the balancer.
        let held_back = held_back && resource.kind() != Kind::SecurityGroup;
        facts.veto.is_some() || held_back || (pool && kept_child())
    };
    let made = kinds
        .iter()
        .flat_map(|kind| inventory.of_kind(*kind))
        .filter(|found| makes(object, found));
    let at_stake = made.flat_map(|resource| {
        // A controller's group that several balancers share names no object, and goes with the last.
        let used = resource
            .facts
            .uses
            .iter()
            .filter_map(|key| inventory.resources.get(key));
        let groups =
            used.filter(|used| used.kind() == Kind::SecurityGroup && used.facts.maker.is_some());
        std::iter::once(resource).chain(groups)
    });
    // With its balancer gone, nothing says which object's end would take such a group along.
    let adrift = inventory.of_kind(Kind::SecurityGroup).filter(|group| {
        let facts = &group.facts;
        let of_service = facts.is_named_for_a_service() && object.kind() == ObjectKind::SERVICE;
        let shared = facts.maker.is_some() && facts.origin.is_none() && !pool;
        let mut balancers = inventory.of_kind(Kind::LoadBalancer);
        facts.veto.is_some()
            && !facts.elsewhere
            && (of_service || shared)
            && !balancers.any(|balancer| balancer.facts.uses.contains(&group.key))
    });
    at_stake
        .chain(adrift)
        .find(must_stay)
        .map(|resource| format!("its controller would delete {resource}, which stays"))
}
