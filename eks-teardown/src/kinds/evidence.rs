//! The rules of evidence that all tagged kinds share.

use eks_teardown_core::{Ownership, Tags};

use crate::plan::Decision;
use crate::resource::{Key, Maker};
use crate::{Inventory, Kind, Resource};

/// The resource, if the live cluster gave its id or a tag names the cluster.
pub(super) fn marked(
    inventory: &Inventory,
    kind: Kind,
    id: &str,
    tags: &Tags,
    vpc: Option<&str>,
) -> Option<Resource> {
    let parent = inventory.memory.made_by(kind, id);
    let evidence = match (parent, tags.ownership(&inventory.cluster)) {
        (Some(parent), _) => format!("made by {parent}"),
        (None, Ownership::Unmarked) => return None,
        (None, _) => {
            // People also use the old key as a plain label, on a bastion for one.
            let controllers_use_it =
                matches!(kind, Kind::LoadBalancer | Kind::TargetGroup | Kind::Volume);
            let counts = |tag: &str| controllers_use_it || !tag.starts_with("KubernetesCluster=");
            let (_, tag) = tags
                .clusters()
                .find(|(name, tag)| *name == inventory.cluster.as_str() && counts(tag))?;
            format!("tag {tag}")
        }
    };
    let mut resource = weighed(inventory, Resource::new(kind, id, evidence), tags, vpc);
    resource.facts.parent = parent.cloned();
    Some(resource)
}

/// A resource that the last scan listed and that is still there, but without its evidence. Left
/// out, it would pass for deleted.
pub(super) fn disowned(inventory: &Inventory, kind: Kind, id: &str) -> Option<Resource> {
    let before = inventory.get(kind, id)?;
    let mut resource = Resource::new(kind, id, "none any more");
    resource.facts.veto = before
        .facts
        .veto
        .clone()
        .or_else(|| Some("its mark was removed".to_owned()));
    Some(resource)
}

/// Adds what speaks against a resource for which there is evidence.
pub(super) fn weighed(
    inventory: &Inventory,
    mut resource: Resource,
    tags: &Tags,
    vpc: Option<&str>,
) -> Resource {
    let elsewhere = vpc
        .zip(inventory.vpc())
        .filter(|(theirs, ours)| theirs != ours);
    resource.facts.elsewhere = elsewhere.is_some();
    resource.facts.veto = tags.veto(&inventory.cluster).or_else(|| {
        elsewhere.map(|(theirs, ours)| format!("in {theirs}, not in the cluster's {ours}"))
    });
    resource
}

/// For something that has no VPC and only a tag for evidence: why that tag is not enough.
pub(super) fn namesake(inventory: &Inventory) -> Option<Decision> {
    let mut compute = inventory
        .of_kind(Kind::AutoScalingGroup)
        .chain(inventory.of_kind(Kind::Instance));
    let other = compute.find(|resource| resource.facts.elsewhere)?;
    Some(Decision::remain(format!(
        "its tag may mean the cluster of the same name that {other} is in"
    )))
}

/// The node group that EKS made it for, unless that is another cluster's of the same name.
pub(super) fn node_group_owner(inventory: &Inventory, tags: &Tags) -> Option<Key> {
    let ours = names_none_but_ours(inventory, tags, "eks:cluster-name");
    Some(Key::new(
        Kind::NodeGroup,
        tags.get("eks:nodegroup-name").filter(|_| ours)?,
    ))
}

/// The cluster, for something that Auto Mode made, unless it was another cluster's Auto Mode.
pub(super) fn auto_mode_owner(inventory: &Inventory, tags: &Tags) -> Option<Key> {
    names_none_but_ours(inventory, tags, "eks:eks-cluster-name").then(|| inventory.cluster_key())
}

/// The cluster, if its Auto Mode made this balancer, target group or security group and so would
/// delete it at the cluster's end.
pub(super) fn bound_to(inventory: &Inventory, tags: &Tags) -> Option<Key> {
    auto_mode_owner(inventory, tags).filter(|_| network_maker(tags) == Some(Maker::AutoMode))
}

fn names_none_but_ours(inventory: &Inventory, tags: &Tags, key: &str) -> bool {
    tags.get(key)
        .is_none_or(|name| name == inventory.cluster.as_str())
}

/// Whether EKS, or something that runs only on EKS, tagged it.
pub(super) fn has_eks_tag(tags: &Tags) -> bool {
    tags.iter()
        .any(|(key, _)| key.starts_with("eks:") || key.starts_with("aws:eks:"))
}

/// Karpenter or Auto Mode, if one of them made this instance, template or profile.
pub(super) fn node_maker(tags: &Tags) -> Option<Maker> {
    // `karpenter.sh/discovery` is a selector that users put on their own resources.
    let by_karpenter = |key: &str| {
        key.starts_with("karpenter.k8s.aws/")
            || key
                .strip_prefix("karpenter.sh/")
                .is_some_and(|rest| rest != "discovery")
    };
    if tags
        .iter()
        .any(|(key, _)| key.starts_with("eks:kubernetes-node-"))
    {
        Some(Maker::AutoMode)
    } else if tags.iter().any(|(key, _)| by_karpenter(key)) || tags.contains("eks:eks-cluster-name")
    {
        Some(Maker::Karpenter)
    } else {
        None
    }
}

/// The controller that made this balancer, target group or security group.
pub(super) fn network_maker(tags: &Tags) -> Option<Maker> {
    if tags.contains("eks:eks-cluster-name") {
        Some(Maker::AutoMode)
    } else if tags.contains("elbv2.k8s.aws/cluster") || tags.contains("ingress.k8s.aws/cluster") {
        Some(Maker::LoadBalancerController)
    } else {
        tags.contains("kubernetes.io/service-name")
            .then_some(Maker::CloudProvider)
    }
}

/// The object that a balancer, target group or security group was made for. For a group of
/// Ingresses it is the group's name.
pub(super) fn network_origin(tags: &Tags) -> Option<String> {
    tags.iter().find_map(|(key, value)| {
        let kind = match key
            .strip_suffix("/stack")
            .and_then(|domain| domain.split_once('.'))
        {
            Some(("ingress", _)) => "Ingress",
            Some(("service", _)) => "Service",
            Some(("gateway", _)) => "Gateway",
            _ if key == "kubernetes.io/service-name" => "Service",
            _ => return None,
        };
        Some(format!("{kind} {value}"))
    })
}
