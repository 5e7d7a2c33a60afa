//! Auto Scaling groups: self-managed ones, and those that go with a managed node group.

use std::collections::{BTreeMap, BTreeSet};

use eks_teardown_core::{
    AutoScalingGroup, Filter, Operation, Page, Result, VpcPartKind, async_trait,
};
use futures_util::future::try_join;

use super::evidence::{disowned, has_eks_tag, marked, node_group_owner};
use super::{Cx, Handler, Traits};
use crate::resource::{Key, timestamp};
use crate::{Kind, Resource};

pub(super) struct AutoScalingGroups;

async fn vpc_of(cx: Cx<'_>, group: &AutoScalingGroup) -> Result<Option<String>> {
    if cx.inventory.vpc().is_none() || group.subnets().is_empty() {
        return Ok(None);
    }
    let (ec2, filter) = (
        cx.clients.ec2()?,
        &[Filter::new("subnet-id", group.subnets())],
    );
    let subnets = Page::all(|token| async move {
        ec2.describe_vpc_parts(VpcPartKind::Subnet, filter, token.as_deref())
            .await
    });
    Ok(subnets
        .await?
        .iter()
        .find_map(|subnet| subnet.vpc().map(str::to_owned)))
}

async fn judge(cx: Cx<'_>, group: &AutoScalingGroup) -> Result<Option<Resource>> {
    let mark = |vpc| {
        marked(
            cx.inventory,
            Kind::AutoScalingGroup,
            group.name(),
            group.tags(),
            vpc,
        )
    };
    let Some(mut resource) = mark(None) else {
        return Ok(disowned(cx.inventory, Kind::AutoScalingGroup, group.name()));
    };
    if resource.facts.parent.is_none() {
        let vpc = vpc_of(cx, group).await?;
        resource = mark(vpc.as_deref()).unwrap_or(resource);
        resource.facts.parent = node_group_owner(cx.inventory, group.tags());
    }
    let facts = &mut resource.facts;
    facts.state = format!("{} instances", group.instances().len());
    facts.created_at = group.created_at().map(timestamp);
    facts.going = group.deleting();
    facts.protected = group.protected();
    facts.at_work = !group.deleting() && !has_eks_tag(group.tags());
    facts.uses = group
        .instances()
        .iter()
        .map(|id| Key::new(Kind::Instance, id))
        .collect();
    Ok(Some(resource))
}

#[async_trait]
impl Handler for AutoScalingGroups {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 1,
            operations: &[
                DescribeAutoScalingGroups,
                DescribeSubnets,
                UpdateAutoScalingGroup,
                DeleteAutoScalingGroup,
            ],
            reveals: &[Kind::Instance, Kind::NetworkInterface],
            sight: &[Kind::Instance, Kind::Volume],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (client, cluster) = (cx.clients.auto_scaling()?, cx.inventory.cluster.as_str());
        let key = &format!("kubernetes.io/cluster/{cluster}");
        let (by_key, by_value) = try_join(
            Page::all(|token| async move {
                client
                    .describe_groups_by_tag_key(key, token.as_deref())
                    .await
            }),
            Page::all(|token| async move {
                client
                    .describe_groups_by_tag_value(cluster, token.as_deref())
                    .await
            }),
        )
        .await?;
        let mut groups = BTreeMap::new();
        for group in by_key.into_iter().chain(by_value) {
            groups.insert(group.name().to_owned(), group);
        }
        let mut named = BTreeSet::from_iter(cx.inventory.memory.made(Kind::AutoScalingGroup));
        named.extend(
            cx.inventory
                .of_kind(Kind::AutoScalingGroup)
                .map(Resource::id),
        );
        for name in named {
            if !groups.contains_key(name) {
                groups.extend(
                    client
                        .describe_group(name)
                        .await?
                        .map(|group| (name.to_owned(), group)),
                );
            }
        }
        let mut found = Vec::new();
        for group in groups.values() {
            found.extend(judge(cx, group).await?);
        }
        Ok(found)
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        let mut found = Vec::new();
        for resource in known {
            if let Some(group) = cx
                .clients
                .auto_scaling()?
                .describe_group(resource.id())
                .await?
            {
                found.extend(judge(cx, &group).await?);
            }
        }
        Ok(found)
    }

    async fn unprotect(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients
            .auto_scaling()?
            .disable_group_protection(resource.id())
            .await
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients.auto_scaling()?.delete_group(resource.id()).await
    }
}
