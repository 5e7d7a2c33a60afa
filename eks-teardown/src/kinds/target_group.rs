//! Target groups, which outlive their balancers and so are found on their own.

use eks_teardown_core::{Operation, OrAbsent, Page, Result, TargetGroup, async_trait};

use super::evidence::{bound_to, disowned, marked, network_maker, network_origin};
use super::load_balancer::traffic;
use super::{Cx, Handler, Need, Traits};
use crate::plan::Decision;
use crate::resource::{Holder, Maker};
use crate::{Inventory, Kind, Options, Resource, Scope};

pub(super) struct TargetGroups;

async fn judge(cx: Cx<'_>, groups: Vec<TargetGroup>) -> Result<Vec<Resource>> {
    let (elbv2, inventory, kind) = (cx.clients.elbv2()?, cx.inventory, Kind::TargetGroup);
    let mut found = Vec::new();
    // In slices, so that a crowded VPC's tags are never all in memory.
    for slice in groups.chunks(400) {
        let arns = slice.iter().map(|group| group.arn().to_owned());
        let arns = Vec::from_iter(arns.filter(|arn| !inventory.strangers.contains(arn)));
        let tags = elbv2.tags_of(&arns).await?;
        for group in slice {
            let arn = group.arn();
            let Some(tags) = tags.get(arn) else { continue };
            let resource = marked(inventory, kind, arn, tags, group.vpc());
            let Some(mut resource) = resource.or_else(|| disowned(inventory, kind, arn)) else {
                inventory.strangers.insert(arn);
                continue;
            };
            let facts = &mut resource.facts;
            let balancers = group.load_balancers();
            facts.origin = network_origin(tags);
            facts.bound_to = bound_to(inventory, tags);
            facts.holders = balancers
                .iter()
                .map(|arn| Holder::new(Kind::LoadBalancer, arn))
                .collect();
            // Auto Mode has users put its cluster tag on groups of their own, but never a stack tag.
            let made = |maker: &Maker| *maker != Maker::AutoMode || facts.origin.is_some();
            facts.maker = network_maker(tags).filter(made);
            if facts.veto.is_none() {
                let Some(targets) = elbv2.describe_targets(arn).await.or_absent()? else {
                    continue;
                };
                facts.obstacle = traffic(cx, group.vpc(), &targets).await?;
            }
            found.push(resource);
        }
    }
    Ok(found)
}

#[async_trait]
impl Handler for TargetGroups {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 2,
            operations: &[
                DescribeTargetGroups,
                DescribeTags,
                DescribeTargetHealth,
                DescribeInstances,
                DescribeNetworkInterfaces,
                DescribeSecurityGroups,
                DeleteTargetGroup,
            ],
            after: &[Kind::LoadBalancer],
            scope: Scope::Prepare,
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let elbv2 = cx.clients.elbv2()?;
        let groups = Page::matching(
            |token| async move { elbv2.describe_target_groups(None, token.as_deref()).await },
            |group| {
                cx.inventory
                    .vpc()
                    .zip(group.vpc())
                    .is_none_or(|(ours, theirs)| ours == theirs)
            },
        );
        judge(cx, groups.await?).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        let mut groups = Vec::new();
        for resource in known {
            groups.extend(
                cx.clients
                    .elbv2()?
                    .describe_target_group(resource.id())
                    .await
                    .or_absent()?,
            );
        }
        judge(cx, groups).await
    }

    fn decide(&self, resource: &Resource, inventory: &Inventory, _: &Options) -> Option<Decision> {
        let mut holders = resource.facts.holders.iter();
        let holder =
            holders.find(|holder| !inventory.memory.owns(holder.key.kind, &holder.key.id))?;
        let vetoed = inventory
            .resources
            .get(&holder.key)
            .is_some_and(|found| found.facts.veto.is_some());
        Some(
            match vetoed || inventory.skipped.contains(&Kind::LoadBalancer) {
                true => Decision::keep(format!("{holder} uses it and is kept")),
                false => Decision::remain(format!("{holder} uses it and stays")),
            },
        )
    }

    fn need(&self, resource: &Resource, other: &Resource) -> Option<Need> {
        resource
            .facts
            .holders
            .iter()
            .any(|holder| holder.key == other.key)
            .then_some(Need::Hard)
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients.elbv2()?.delete_target_group(resource.id()).await
    }
}
