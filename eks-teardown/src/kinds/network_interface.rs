//! Network interfaces: those that the CNI leaked, which we delete, and those of balancers and of
//! the control plane, which only AWS can release.

use std::collections::BTreeSet;
use std::time::Duration;

use eks_teardown_core::{
    Instance, InstanceState, LoadBalancer, NetworkInterface, Operation, Ownership, Result,
    async_trait,
};

use super::ec2::Query;
use super::evidence::{disowned, marked, weighed};
use super::{Cx, Handler, Traits, describe_balancer};
use crate::resource::{Key, Maker};
use crate::{Inventory, Kind, Resource, Scope};

const KIND: Kind = Kind::NetworkInterface;
const INSTANCE_TAG: &str = "node.k8s.amazonaws.com/instance_id";
const TRUNK_TAG: &str = "vpcresources.k8s.aws/trunk-eni-id";

pub(super) struct NetworkInterfaces;

fn control_plane_description(inventory: &Inventory) -> String {
    format!("Amazon EKS {}", inventory.cluster)
}

/// The instance that the CNI made it for.
fn cni_instance(interface: &NetworkInterface) -> Option<&str> {
    interface
        .tags()
        .get(INSTANCE_TAG)
        .or_else(|| interface.description().strip_prefix("aws-K8S-"))
}

fn has_cni_mark(interface: &NetworkInterface) -> bool {
    let keys = [
        "eks:eni:owner",
        "eks:kubernetes-cni-node-name",
        "cluster.k8s.amazonaws.com/name",
        TRUNK_TAG,
    ];
    cni_instance(interface).is_some()
        || keys.iter().any(|key| interface.tags().contains(key))
        || matches!(
            interface.description(),
            "aws-k8s-trunk-eni" | "aws-k8s-branch-eni"
        )
}

fn our_group<'a>(inventory: &Inventory, interface: &'a NetworkInterface) -> Option<&'a String> {
    interface
        .security_groups()
        .iter()
        .find(|id| inventory.memory.owns(Kind::SecurityGroup, id))
}

fn awaited(interface: &NetworkInterface, evidence: String, parent: Key) -> Resource {
    let mut resource = Resource::new(KIND, interface.id(), evidence);
    resource.facts.parent = Some(parent);
    resource.facts.passive = true;
    resource.facts.proven = true;
    resource
}

/// An interface described `ELB PATH`. It has no tags, so only its balancer can make it ours.
async fn of_balancer(
    cx: Cx<'_>,
    interface: &NetworkInterface,
    path: &str,
) -> Result<Option<Resource>> {
    let inventory = cx.inventory;
    let id = match path.contains('/') {
        true => format!(
            "arn:{}:elasticloadbalancing:{}:{}:loadbalancer/{path}",
            inventory.partition, inventory.region, inventory.account,
        ),
        false => path.to_owned(),
    };
    let balancer = Key::new(Kind::LoadBalancer, &id);
    let elsewhere = inventory
        .vpc()
        .zip(interface.vpc())
        .is_some_and(|(ours, theirs)| ours != theirs);
    let evidence = if elsewhere {
        return Ok(None);
    } else if inventory.memory.owns(Kind::LoadBalancer, &id) {
        format!("of {balancer}")
    } else if let Some(group) = our_group(inventory, interface)
        && inventory.sees(Kind::LoadBalancer)
        && describe_balancer(cx.clients, &id).await?.is_none()
    {
        format!("holds {group} for a balancer that is gone")
    } else {
        return Ok(None);
    };
    // A controller makes a classic balancer again under the same name.
    let went = !path.contains('/')
        && inventory.sees(balancer.kind)
        && !inventory.resources.contains_key(&balancer);
    let new = inventory
        .get(KIND, interface.id())
        .is_none_or(|before| before.facts.obstacle.is_some());
    let back = went && new && describe_balancer(cx.clients, &id).await?.is_some();
    let mut resource = awaited(interface, evidence, balancer);
    resource.facts.obstacle = back.then(|| "its balancer is back".to_owned());
    Ok(Some(resource))
}

fn of_nodes(inventory: &Inventory, interface: &NetworkInterface) -> Option<Resource> {
    let (id, tags, vpc) = (interface.id(), interface.tags(), interface.vpc());
    let by_cni = has_cni_mark(interface);
    let instance = interface.instance().or(cni_instance(interface));
    let our_instance = instance.filter(|id| inventory.memory.owns(Kind::Instance, id));
    let inferred = || {
        let evidence = match (our_instance, our_group(inventory, interface)) {
            (Some(instance), _) => format!("made by the CNI for {instance}"),
            (None, Some(group)) if interface.instance().is_none() => {
                format!("made by the CNI in {group}")
            }
            _ => return None,
        };
        by_cni.then(|| weighed(inventory, Resource::new(KIND, id, evidence), tags, vpc))
    };
    let mut resource = marked(inventory, KIND, id, tags, vpc)
        .or_else(inferred)
        .or_else(|| disowned(inventory, KIND, id))?;
    let facts = &mut resource.facts;
    facts.maker = by_cni.then_some(Maker::Cni);
    facts.managed = interface.managed();
    facts.passive = !interface.available();
    facts.parent = instance.map(|id| Key::new(Kind::Instance, id));
    if let Some(instance) = interface.instance().filter(|_| our_instance.is_none()) {
        facts.obstacle = Some(format!(
            "attached to {instance}, which is not the cluster's"
        ));
    }
    Some(resource)
}

/// Another cluster's nodes may share one of our groups, and their CNI's interfaces are detached
/// for a moment when new.
async fn spare_those_of_other_instances(cx: Cx<'_>, found: &mut [Resource]) -> Result<()> {
    let inventory = cx.inventory;
    let stranger = |resource: &Resource| {
        let parent = resource
            .facts
            .parent
            .as_ref()
            .filter(|key| key.kind == Kind::Instance)?;
        let doubtful =
            !resource.facts.passive && !inventory.memory.owns(Kind::Instance, &parent.id);
        doubtful.then(|| parent.id.clone())
    };
    let ids: Vec<String> = found.iter().filter_map(stranger).collect();
    let query = Query::default().or("instance-id", ids.iter().map(String::as_str));
    for instance in query.read::<Instance>(cx).await? {
        let tags = instance.tags();
        let veto = tags.veto(&inventory.cluster).or_else(|| {
            let unmarked = tags.ownership(&inventory.cluster) == Ownership::Unmarked;
            (unmarked && *instance.state() != InstanceState::Terminated)
                .then(|| "not the cluster's".to_owned())
        });
        let Some(veto) = veto else { continue };
        for resource in found
            .iter_mut()
            .filter(|found| stranger(found).as_deref() == Some(instance.id()))
        {
            resource
                .facts
                .veto
                .get_or_insert_with(|| format!("made for {}, which is {veto}", instance.id()));
        }
    }
    Ok(())
}

async fn read(cx: Cx<'_>, query: Query) -> Result<Vec<Resource>> {
    let inventory = cx.inventory;
    let interfaces = query.read::<NetworkInterface>(cx).await?;
    // A node's interfaces go with it, and would only crowd the plan.
    let on_a_node = |interface: &NetworkInterface| {
        interface
            .instance()
            .is_some_and(|id| inventory.get(Kind::Instance, id).is_some())
    };
    let trunks: BTreeSet<&str> = interfaces
        .iter()
        .filter(|found| on_a_node(found))
        .map(NetworkInterface::id)
        .collect();
    let mut found = Vec::new();
    for interface in &interfaces {
        let on_a_trunk = interface
            .tags()
            .get(TRUNK_TAG)
            .is_some_and(|trunk| trunks.contains(trunk));
        let description = interface.description();
        let resource = if on_a_node(interface) || (on_a_trunk && !interface.available()) {
            None
        } else if let Some(path) = description.strip_prefix("ELB ") {
            of_balancer(cx, interface, path).await?
        } else if description == control_plane_description(inventory) {
            let placed = inventory
                .vpc()
                .zip(interface.vpc())
                .is_none_or(|(ours, theirs)| ours == theirs);
            let by_eks = interface.managed() || our_group(inventory, interface).is_some();
            (placed && by_eks).then(|| {
                awaited(
                    interface,
                    "of the control plane".into(),
                    inventory.cluster_key(),
                )
            })
        } else {
            of_nodes(inventory, interface)
        };
        found.extend(resource.map(|mut resource| {
            resource.facts.state = if interface.available() {
                "available"
            } else {
                "in use"
            }
            .to_owned();
            resource
        }));
    }
    spare_those_of_other_instances(cx, &mut found).await?;
    Ok(found)
}

#[async_trait]
impl Handler for NetworkInterfaces {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 4,
            operations: &[
                DescribeNetworkInterfaces,
                DescribeInstances,
                DescribeClassicLoadBalancers,
                DescribeLoadBalancers,
                DeleteNetworkInterface,
            ],
            scope: Scope::Prepare,
            sight: &[Kind::Instance],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (inventory, memory) = (cx.inventory, &cx.inventory.memory);
        let mut descriptions = vec![control_plane_description(inventory)];
        descriptions.extend(
            memory
                .owned(Kind::LoadBalancer)
                .map(LoadBalancer::interface_description),
        );
        descriptions.extend(
            memory
                .owned(Kind::Instance)
                .map(|id| format!("aws-K8S-{id}")),
        );
        let query = Query::tagged(cx)
            .or("description", descriptions.iter().map(String::as_str))
            .or("group-id", memory.owned(Kind::SecurityGroup))
            .or(
                "network-interface-id",
                inventory.of_kind(KIND).map(Resource::id),
            )
            .or(&format!("tag:{INSTANCE_TAG}"), memory.owned(Kind::Instance));
        read(cx, query).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, Query::ids("network-interface-id", known)).await
    }

    fn in_prepare(&self, resource: &Resource, scope: Scope) -> bool {
        is_awaited(resource) || (scope == Scope::PrepareNodes && resource.facts.maker.is_some())
    }

    /// AWS states no bound on how long its own interfaces linger.
    fn patience(&self, resource: &Resource, _: &Inventory) -> Option<Duration> {
        (!is_awaited(resource)).then_some(Duration::from_secs(300))
    }

    /// Each node that ends may leak more.
    fn comebacks(&self, _: Scope) -> u32 {
        u32::MAX
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients
            .ec2()?
            .delete_network_interface(resource.id())
            .await
    }
}

fn is_awaited(resource: &Resource) -> bool {
    resource
        .facts
        .parent
        .as_ref()
        .is_some_and(|parent| parent.kind != Kind::Instance)
}
