//! The Kubernetes objects whose controllers make AWS resources, and their edges to those.

pub(crate) mod api;

use std::fmt;

use eks_teardown_core::{Escaped, KubernetesClient, Object};
use serde::{Deserialize, Serialize};

use super::load_balancer::has_address;
use super::security_group::is_named_for_a_service;
use crate::options::Approved;
use crate::verdict::{Decision, Decisions};
use crate::{Cause, Inventory, Kind, Options, Resource, Scope};

/// What a controller makes for an Ingress, a Gateway or a Service, and for a node pool.
pub(crate) const BALANCER: Kind = Kind::LoadBalancer;
pub(crate) const NODE: Kind = Kind::Instance;
const BALANCING: [Kind; 3] = [BALANCER, Kind::TargetGroup, Kind::SecurityGroup];

/// What a scan read from the cluster's API. Its fields are part of the inventory's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Objects {
    /// Why the API could not be used.
    pub(crate) unreachable: Option<String>,
    /// `None` if they were not read, or not stored.
    pub(crate) sources: Option<Vec<Source>>,
    /// Objects that stand for a Global Accelerator, which no run deletes.
    pub(crate) accelerators: Vec<String>,
    #[serde(skip)]
    pub(crate) api: Option<KubernetesClient>,
}

impl PartialEq for Objects {
    fn eq(&self, other: &Self) -> bool {
        (&self.unreachable, &self.sources) == (&other.unreachable, &other.sources)
    }
}

/// One object, as far as a plan needs it. The rest may hold secrets, and is never stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Source {
    kind: String,
    namespace: Option<String>,
    name: String,
    /// The DNS names in its status.
    addresses: Vec<String>,
    /// The groups of Ingresses that it is in, which share a balancer.
    groups: Vec<String>,
    pub(crate) deleting: bool,
    #[serde(skip)]
    pub(crate) object: Option<Object>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
    }
}

impl From<Object> for Source {
    fn from(object: Object) -> Self {
        let hostnames = object
            .list("/status/loadBalancer/ingress")
            .iter()
            .map(|it| &it["hostname"]);
        let values = object
            .list("/status/addresses")
            .iter()
            .map(|it| &it["value"]);
        let addresses = hostnames.chain(values).filter_map(|name| name.as_str());
        let in_finalizers = (object.finalizers())
            .filter_map(|it| Some(it.strip_prefix("group.ingress.")?.split_once('/')?.1));
        let groups = in_finalizers.chain(object.annotation("alb.ingress.kubernetes.io/group.name"));
        Self {
            kind: object.kind().kind().to_owned(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
            addresses: addresses.map(str::to_owned).collect(),
            groups: groups.map(str::to_owned).collect(),
            deleting: object.is_deleting(),
            object: Some(object),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", Escaped(&self.kind))?;
        if let Some(namespace) = &self.namespace {
            write!(f, "{}/", Escaped(namespace))?;
        }
        Escaped(&self.name).fmt(f)
    }
}

impl Source {
    pub(crate) fn is_node_pool(&self) -> bool {
        matches!(self.kind.as_str(), "NodePool" | "Provisioner")
    }

    /// The kinds that its controller makes for it.
    fn kinds(&self) -> &'static [Kind] {
        if self.is_node_pool() {
            &[NODE]
        } else {
            &BALANCING
        }
    }

    /// Whether a tag that says `origin` means this object.
    fn is(&self, origin: &str) -> bool {
        origin
            .split_once(' ')
            .is_some_and(|(kind, name)| match (kind, name.split_once('/')) {
                ("NodePool", _) => self.is_node_pool() && self.name == name,
                _ if kind != self.kind => false,
                (_, Some((namespace, name))) => {
                    self.namespace.as_deref() == Some(namespace) && self.name == name
                }
                (_, None) => self.groups.iter().any(|group| group == name),
            })
    }

    /// Whether deleting it may make its controller delete the resource.
    pub(crate) fn makes(&self, resource: &Resource) -> bool {
        let by_tag = resource
            .claim
            .origin
            .as_deref()
            .filter(|_| resource.claim.doubt.is_none());
        by_tag.is_some_and(|origin| self.is(origin))
            || (resource.kind() == BALANCER
                && self.addresses.iter().any(|it| has_address(resource, it)))
    }

    /// Whether reads show that nothing is left of what its controller made for it.
    pub(crate) fn has_left_nothing(&self, inventory: &Inventory) -> bool {
        let is_clear = |kind: &Kind| {
            inventory.sees(*kind) && !inventory.of_kind(*kind).any(|it| self.makes(it))
        };
        self.kinds().iter().all(is_clear)
    }

    /// Why it must stay: its controller would delete something past our guards.
    pub(crate) fn spared(
        &self,
        inventory: &Inventory,
        options: &Options,
        decisions: &Decisions,
    ) -> Option<String> {
        let pool = self.is_node_pool();
        if pool && options.scope == Scope::Prepare {
            return Some("`prepare` leaves it".to_owned());
        }
        if (options.approved_whole()).is_some_and(|it| !it.objects.contains(&self.to_string())) {
            return Some(Approved::UNLISTED.to_owned());
        }
        if let Some(kind) = self.kinds().iter().find(|kind| !inventory.sees(**kind)) {
            return Some(format!(
                "its controller would delete {}, which were not scanned",
                kind.plural()
            ));
        }
        let is_group = |resource: &Resource| resource.kind() == Kind::SecurityGroup;
        let kept_children = inventory.all().filter(|it| pool && it.is_vetoed());
        let pinned = Vec::from_iter(kept_children.filter_map(|it| it.edges.goes_with.as_ref()));
        let must_stay = |resource: &&Resource| {
            // Auto Mode's instances wait for the cluster only because nothing else can end them, and
            // a group that merely waits for someone's rule to go is no reason to keep the balancer.
            let held_back = !decisions[&resource.key].goes() && resource.edges.goes_with.is_none();
            resource.is_vetoed()
                || (held_back && !is_group(resource))
                || pinned.contains(&&resource.key)
        };
        let of_its_kinds = self
            .kinds()
            .iter()
            .flat_map(|kind| inventory.of_kind(*kind));
        let made = of_its_kinds
            .filter(|it| self.makes(it))
            .flat_map(|resource| {
                // A controller's group that several balancers share names no object, and goes with the last.
                let used = resource
                    .edges
                    .uses
                    .iter()
                    .filter_map(|key| inventory.resources.get(key));
                std::iter::once(resource)
                    .chain(used.filter(|it| is_group(it) && it.claim.maker.is_some()))
            });
        // With its balancer gone, nothing says which object's end would take such a group along.
        let adrift = inventory.of_kind(Kind::SecurityGroup).filter(|group| {
            let of_service = is_named_for_a_service(group) && self.kind == "Service";
            let shared = group.claim.maker.is_some() && group.claim.origin.is_none() && !pool;
            group.is_vetoed()
                && !group.claim.other_vpc
                && (of_service || shared)
                && !inventory
                    .of_kind(BALANCER)
                    .any(|it| it.edges.uses.contains(&group.key))
        });
        let resource = made.chain(adrift).find(must_stay)?;
        Some(format!(
            "its controller would delete {resource}, which stays"
        ))
    }
}

impl Objects {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().flatten()
    }

    pub(crate) fn forget(&mut self) {
        (self.sources, self.api) = (None, None);
    }

    /// An object that has this DNS name in its status.
    pub(super) fn pointing_at(&self, dns_name: &str) -> Option<&Source> {
        self.iter().find(|it| {
            it.addresses
                .iter()
                .any(|it| it.eq_ignore_ascii_case(dns_name))
        })
    }

    pub(super) fn has(&self, origin: &str) -> bool {
        self.iter().any(|source| source.is(origin))
    }
}

/// In `prepare` the controllers live on, and make a spared object's balancer again.
pub(crate) fn hold_back_balancers(
    inventory: &Inventory,
    options: &Options,
    decisions: &mut Decisions,
) {
    for source in inventory.objects.iter().filter(|source| !source.deleting) {
        let Some(reason) = source.spared(inventory, options, decisions) else {
            continue;
        };
        for balancer in inventory.of_kind(BALANCER).filter(|it| source.makes(it)) {
            if decisions[&balancer.key].goes() {
                let why = format!("{source} would make it again, and is spared: {reason}");
                decisions.insert(
                    balancer.key.clone(),
                    Decision::remain(Cause::Recreated, why),
                );
            }
        }
    }
}

/// Whether a controller that outlives a `prepare` may be about to make again what has gone.
/// `terminated` says that we ended a node ourselves, and so its node pool did not.
pub(crate) fn may_come_back(
    inventory: &Inventory,
    options: &Options,
    decisions: &Decisions,
    (has_api, terminated): (bool, bool),
) -> bool {
    let memory = &inventory.memory;
    let had_any = |kind| {
        memory
            .owned(kind)
            .any(|id| memory.maker(kind, id).is_some())
    };
    let lacks_one = |source: &Source| {
        !source.is_node_pool()
            && !source.deleting
            && source.spared(inventory, options, decisions).is_some()
            && !inventory
                .of_kind(BALANCER)
                .any(|balancer| source.makes(balancer))
    };
    let balancers = match has_api {
        true => inventory.sees(BALANCER) && inventory.objects.iter().any(lacks_one),
        // An earlier run may have taken the balancer, and left only what went with it.
        false => {
            BALANCING.into_iter().any(had_any)
                || inventory
                    .of_kind(Kind::SecurityGroup)
                    .any(is_named_for_a_service)
        }
    };
    match options.scope {
        Scope::Prepare => balancers,
        Scope::PrepareNodes => balancers || terminated || (!has_api && had_any(NODE)),
        Scope::Destroy | Scope::Sweep => false,
    }
}

/// Whether every kind that is made for a balancer was read.
pub(crate) fn sees_balancing(inventory: &Inventory) -> bool {
    BALANCING.iter().all(|kind| inventory.sees(*kind))
}
