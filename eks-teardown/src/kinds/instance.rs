//! Instances: Karpenter's, Auto Mode's, loose ones, and those that go with an Auto Scaling group.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_teardown_core::{Instance, InstanceState, Operation, OrAbsent, Result, async_trait};
use futures_util::future::try_join_all;
use jiff::SignedDuration;

use super::ec2::Query;
use super::evidence::{auto_mode_owner, disowned, has_eks_tag, marked, node_maker, weighed};
use super::{Cx, Handler, Traits};
use crate::resource::{Key, Maker};
use crate::{Inventory, Kind, Resource, Scope};

const PROTECTION_STANDS: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct Instances;

/// The Auto Scaling group in the inventory that each instance is in.
fn members(inventory: &Inventory) -> BTreeMap<&str, &Resource> {
    let groups = inventory.of_kind(Kind::AutoScalingGroup);
    groups
        .flat_map(|group| {
            group
                .facts
                .uses
                .iter()
                .map(move |key| (key.id.as_str(), group))
        })
        .collect()
}

fn weigh(inventory: &Inventory, instance: &Instance, group: Option<&Resource>) -> Option<Resource> {
    let (id, tags, vpc) = (instance.id(), instance.tags(), instance.vpc());
    let mut resource = marked(inventory, Kind::Instance, id, tags, vpc).or_else(|| {
        let evidence = match group {
            Some(group) => format!("in {group}"),
            None if inventory.memory.owns(Kind::Instance, id) && is_ending(instance) => {
                "was in one of the cluster's Auto Scaling groups".to_owned()
            }
            None => return disowned(inventory, Kind::Instance, id),
        };
        Some(weighed(
            inventory,
            Resource::new(Kind::Instance, id, evidence),
            tags,
            vpc,
        ))
    })?;
    let facts = &mut resource.facts;
    if let Some(group) = group {
        facts.proven = !group.facts.newcomer;
        if group.facts.veto.is_some() {
            facts
                .veto
                .get_or_insert_with(|| format!("in {group}, which is kept"));
        }
    }
    facts.state = instance.state().to_string();
    facts.ended = *instance.state() == InstanceState::Terminated;
    facts.going = is_ending(instance);
    facts.at_work = matches!(
        instance.state(),
        InstanceState::Pending | InstanceState::Running
    ) && !has_eks_tag(tags);
    facts.managed = instance.managed();
    facts.maker = if instance.managed() {
        Some(Maker::AutoMode)
    } else {
        node_maker(tags)
    };
    let pool = [
        "karpenter.sh/nodepool",
        "karpenter.sh/provisioner-name",
        "eks:kubernetes-node-pool-name",
    ];
    facts.origin = pool
        .iter()
        .find_map(|key| tags.get(key))
        .map(|name| format!("NodePool {name}"));
    facts.parent = match (group, tags.get("aws:autoscaling:groupName")) {
        (Some(group), _) => Some(group.key.clone()),
        (None, Some(name)) => Some(Key::new(Kind::AutoScalingGroup, name)),
        (None, None) if facts.maker == Some(Maker::AutoMode) => auto_mode_owner(inventory, tags),
        (None, None) => None,
    };
    let profile = instance
        .instance_profile()
        .and_then(|arn| arn.rsplit('/').next());
    facts
        .uses
        .extend(profile.map(|name| Key::new(Kind::InstanceProfile, name)));
    let groups = instance.security_groups().iter();
    facts
        .uses
        .extend(groups.map(|id| Key::new(Kind::SecurityGroup, id)));
    Some(resource)
}

fn is_ending(instance: &Instance) -> bool {
    matches!(
        instance.state(),
        InstanceState::ShuttingDown | InstanceState::Terminated
    )
}

/// Adds what takes a call for each instance.
async fn inspect(cx: Cx<'_>, mut resource: Resource) -> Result<Resource> {
    let inventory = cx.inventory;
    let owner_is_going = inventory.owners(&resource).any(|owner| owner.facts.going);
    let has_owner = inventory.owners(&resource).next().is_some();
    let facts = &mut resource.facts;
    if facts.going || facts.managed || facts.veto.is_some() || owner_is_going {
        return Ok(resource);
    }
    if has_owner {
        // Auto Scaling ignores the protection, so only our guard honours it. A large cluster has
        // thousands of these, so a recent answer stands.
        let before = inventory
            .resources
            .get(&resource.key)
            .map(|before| &before.facts);
        let recent = |time| inventory.scanned_at.duration_since(time) < PROTECTION_STANDS;
        if let Some(before) = before.filter(|before| before.protection_read_at.is_some_and(recent))
        {
            (facts.protected, facts.protection_read_at) =
                (before.protected, before.protection_read_at);
            return Ok(resource);
        }
    } else if let Some(parent) = &facts.parent
        && parent.kind == Kind::AutoScalingGroup
        && inventory.sees(parent.kind)
        && cx
            .clients
            .auto_scaling()?
            .describe_group(&parent.id)
            .await?
            .is_some()
    {
        facts.obstacle = Some(format!(
            "{parent} bears no mark of the cluster and would replace it"
        ));
    }
    let protected = cx
        .clients
        .ec2()?
        .is_instance_protected(&resource.key.id)
        .await
        .or_absent()?;
    facts.protected = protected.unwrap_or(false);
    facts.protection_read_at = Some(inventory.scanned_at);
    Ok(resource)
}

async fn read(cx: Cx<'_>, query: Query) -> Result<Vec<Resource>> {
    let groups = members(cx.inventory);
    let mut inspections = Vec::new();
    for instance in query.read::<Instance>(cx).await? {
        let resource = weigh(cx.inventory, &instance, groups.get(instance.id()).copied());
        inspections.extend(resource.map(|resource| inspect(cx, resource)));
    }
    try_join_all(inspections).await
}

#[async_trait]
impl Handler for Instances {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 2,
            operations: &[
                DescribeInstances,
                DescribeInstanceAttribute,
                DescribeAutoScalingGroups,
                ModifyInstanceAttribute,
                TerminateInstances,
            ],
            // Karpenter runs on one of these, and replaces what we terminate for as long as it does.
            after: &[
                Kind::NodeGroup,
                Kind::FargateProfile,
                Kind::AutoScalingGroup,
            ],
            reveals: &[Kind::Instance, Kind::NetworkInterface],
            scope: Scope::PrepareNodes,
            sight: &[Kind::NodeGroup, Kind::AutoScalingGroup, Kind::Volume],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        // A group need not pass its tags on to its instances.
        let mut ids: Vec<&str> = members(cx.inventory).into_keys().collect();
        ids.extend(cx.inventory.of_kind(Kind::Instance).map(Resource::id));
        read(cx, Query::tagged(cx).or("instance-id", ids)).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, Query::ids("instance-id", known)).await
    }

    /// In `prepare`, a Karpenter on Fargate outlives the run.
    fn comebacks(&self, scope: Scope) -> u32 {
        if scope.is_prepare() { 2 } else { 5 }
    }

    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(900))
    }

    async fn unprotect(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients
            .ec2()?
            .disable_instance_protection(resource.id())
            .await
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients
            .ec2()?
            .terminate_instances(&[resource.id().to_owned()])
            .await
    }

    /// In one call, so that a Karpenter on one of them has no time to replace the others.
    async fn delete_batch(&self, cx: Cx<'_>, resources: &[&Resource]) -> Option<Result<()>> {
        let ids: Vec<String> = resources
            .iter()
            .map(|resource| resource.id().to_owned())
            .collect();
        Some(cx.clients.ec2().ok()?.terminate_instances(&ids).await)
    }
}
