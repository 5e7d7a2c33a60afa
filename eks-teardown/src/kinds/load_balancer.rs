//! Classic, application and network load balancers.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_teardown_core::{
    Clients, ErrorKind, LoadBalancer, Operation, OrAbsent, Page, Result, Tags, Target, TargetState,
    async_trait, foreign_traffic,
};
use futures_util::future::{try_join, try_join_all};

use super::evidence::{bound_to, disowned, has_eks_tag, marked, network_maker, network_origin};
use super::{Cx, Handler, Traits};
use crate::resource::{Key, timestamp};
use crate::{Inventory, Kind, Resource, Scope};

pub(super) struct LoadBalancers;

/// A classic balancer has no ARN, and its name cannot hold a colon.
fn is_classic(id: &str) -> bool {
    !id.starts_with("arn:")
}

/// One balancer of any kind, or `None` if it is gone.
pub(crate) async fn describe(clients: &Clients, id: &str) -> Result<Option<LoadBalancer>> {
    match is_classic(id) {
        true => clients.elb()?.describe_load_balancer(id).await.or_absent(),
        false => clients
            .elbv2()?
            .describe_load_balancer(id)
            .await
            .or_absent(),
    }
}

/// Why these targets keep their balancer or target group from being deleted.
pub(super) async fn traffic(
    cx: Cx<'_>,
    vpc: Option<&str>,
    targets: &[Target],
) -> Result<Option<String>> {
    let (ec2, elbv2) = (cx.clients.ec2().ok(), cx.clients.elbv2().ok());
    match foreign_traffic(&cx.inventory.cluster, vpc, targets, ec2, elbv2).await {
        // The cluster's own targets stop being healthy when its nodes go, and a later look sees that.
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            Ok(Some(error.message().to_owned()))
        }
        other => other,
    }
}

async fn targets(clients: &Clients, id: &str) -> Result<Vec<Target>> {
    if is_classic(id) {
        return clients.elb()?.describe_targets(id).await;
    }
    let elbv2 = clients.elbv2()?;
    let groups = Page::all(|token| async move {
        elbv2
            .describe_target_groups(Some(id), token.as_deref())
            .await
    });
    let mut targets = Vec::new();
    // A balancer with no target group is answered with `TargetGroupNotFound`.
    for group in groups.await.or_absent()?.unwrap_or_default() {
        targets.extend(
            elbv2
                .describe_targets(group.arn())
                .await
                .or_absent()?
                .unwrap_or_default(),
        );
    }
    Ok(targets)
}

fn weigh(inventory: &Inventory, balancer: &LoadBalancer, tags: &Tags) -> Option<Resource> {
    let id = balancer.id();
    let mut resource = marked(inventory, Kind::LoadBalancer, id, tags, balancer.vpc())
        .or_else(|| {
            // Listed so that its object is spared: the controller would delete it past our guards.
            let object = inventory.kubernetes.pointing_at(balancer.dns_name()?)?;
            let mut resource =
                Resource::new(Kind::LoadBalancer, id, format!("the address of {object}"));
            resource.facts.veto = Some("no tag marks it as the cluster's".to_owned());
            Some(resource)
        })
        .or_else(|| disowned(inventory, Kind::LoadBalancer, id))?;
    let facts = &mut resource.facts;
    facts.state = balancer.kind().to_string();
    facts.maker = network_maker(tags);
    facts.origin = network_origin(tags);
    facts.dns_name = balancer.dns_name().map(str::to_owned);
    facts.created_at = balancer.created_at().map(timestamp);
    facts.uses = balancer
        .security_groups()
        .iter()
        .map(|id| Key::new(Kind::SecurityGroup, id))
        .collect();
    facts.bound_to = bound_to(inventory, tags);
    Some(resource)
}

/// `None` if the balancer has gone meanwhile. Only a read of the balancer itself can say so: any
/// other `NotFound` is about something else.
async fn inspect_unless_gone(
    cx: Cx<'_>,
    balancer: &LoadBalancer,
    tags: &Tags,
    resource: Resource,
) -> Result<Option<Resource>> {
    match inspect(cx, balancer, tags, resource).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            match describe(cx.clients, balancer.id()).await? {
                // Reads lag, so this may well be over at the next look.
                Some(_) => Err(error.with_kind(ErrorKind::Unavailable)),
                None => Ok(None),
            }
        }
        other => other.map(Some),
    }
}

async fn inspect(
    cx: Cx<'_>,
    balancer: &LoadBalancer,
    tags: &Tags,
    mut resource: Resource,
) -> Result<Resource> {
    if resource.facts.veto.is_some() {
        return Ok(resource);
    }
    let targets = targets(cx.clients, balancer.id()).await?;
    let facts = &mut resource.facts;
    facts.protected =
        !is_classic(balancer.id()) && cx.clients.elbv2()?.is_protected(balancer.id()).await?;
    facts.at_work = targets
        .iter()
        .any(|target| *target.state() == TargetState::Healthy)
        && !has_eks_tag(tags);
    facts.obstacle = traffic(cx, balancer.vpc(), &targets).await?;
    Ok(resource)
}

async fn judge(cx: Cx<'_>, mut balancers: Vec<LoadBalancer>) -> Result<Vec<Resource>> {
    let (strangers, objects) = (&cx.inventory.strangers, &cx.inventory.kubernetes);
    // A classic balancer's name can be taken again.
    let identity = |balancer: &LoadBalancer| (balancer.id().to_owned(), balancer.created_at());
    balancers.retain(|balancer| {
        !strangers.contains(identity(balancer))
            || balancer
                .dns_name()
                .is_some_and(|name| objects.pointing_at(name).is_some())
    });
    let mut found = Vec::new();
    // In slices, so that a crowded VPC's tags are never all in memory.
    for slice in balancers.chunks(400) {
        let (classic, v2): (Vec<String>, Vec<String>) = slice
            .iter()
            .map(|balancer| balancer.id().to_owned())
            .partition(|id| is_classic(id));
        let mut tags = BTreeMap::new();
        if !classic.is_empty() {
            tags.extend(cx.clients.elb()?.tags_of(&classic).await?);
        }
        if !v2.is_empty() {
            tags.extend(cx.clients.elbv2()?.tags_of(&v2).await?);
        }
        let mut inspections = Vec::new();
        for balancer in slice {
            let Some(tags) = tags.get(balancer.id()) else {
                continue;
            };
            match weigh(cx.inventory, balancer, tags) {
                Some(resource) => {
                    inspections.push(inspect_unless_gone(cx, balancer, tags, resource))
                }
                None => strangers.insert(identity(balancer)),
            }
        }
        found.extend(try_join_all(inspections).await?.into_iter().flatten());
    }
    Ok(found)
}

#[async_trait]
impl Handler for LoadBalancers {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 1,
            operations: &[
                DescribeClassicLoadBalancers,
                DescribeClassicTags,
                DescribeInstanceHealth,
                DeleteClassicLoadBalancer,
                DescribeLoadBalancers,
                DescribeTags,
                DescribeLoadBalancerAttributes,
                DescribeTargetGroups,
                DescribeTargetHealth,
                DescribeInstances,
                DescribeNetworkInterfaces,
                DescribeSecurityGroups,
                ModifyLoadBalancerAttributes,
                DeleteLoadBalancer,
            ],
            reveals: &[Kind::NetworkInterface],
            scope: Scope::Prepare,
            // Only its balancer shows that the cloud provider made a group, and not Terraform.
            sight: &[Kind::SecurityGroup],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (elb, elbv2, inventory) = (cx.clients.elb()?, cx.clients.elbv2()?, cx.inventory);
        let near = |balancer: &LoadBalancer| {
            inventory
                .vpc()
                .zip(balancer.vpc())
                .is_none_or(|(ours, theirs)| ours == theirs)
                || balancer
                    .dns_name()
                    .is_some_and(|name| inventory.kubernetes.pointing_at(name).is_some())
        };
        let (mut balancers, v2) = try_join(
            Page::matching(
                |token| async move { elb.describe_load_balancers(token.as_deref()).await },
                near,
            ),
            Page::matching(
                |token| async move { elbv2.describe_load_balancers(token.as_deref()).await },
                near,
            ),
        )
        .await?;
        balancers.extend(v2);
        judge(cx, balancers).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        let reads = Vec::from_iter(
            known
                .iter()
                .map(|resource| describe(cx.clients, resource.id())),
        );
        judge(
            cx,
            try_join_all(reads).await?.into_iter().flatten().collect(),
        )
        .await
    }

    /// What holds a balancer is a VPC endpoint service, and waiting does not remove that.
    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(30))
    }

    /// While the cluster lives, so does the controller that makes them again; with the nodes gone,
    /// it may not.
    fn comebacks(&self, scope: Scope) -> u32 {
        match scope {
            Scope::Prepare => 0,
            Scope::PrepareNodes => 1,
            Scope::Destroy | Scope::Sweep => 5,
        }
    }

    async fn unprotect(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients.elbv2()?.disable_protection(resource.id()).await
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        match is_classic(resource.id()) {
            true => cx.clients.elb()?.delete_load_balancer(resource.id()).await,
            false => {
                cx.clients
                    .elbv2()?
                    .delete_load_balancer(resource.id())
                    .await
            }
        }
    }
}
