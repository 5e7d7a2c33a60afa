//! Launch templates.

use eks_teardown_core::{LaunchTemplate, Operation, Result, async_trait};

use super::ec2::Query;
use super::evidence::{auto_mode_owner, disowned, marked, namesake, node_group_owner, node_maker};
use super::{Cx, Handler, Traits};
use crate::plan::Decision;
use crate::{Inventory, Kind, Options, Resource, Scope};

pub(super) struct LaunchTemplates;

/// There is no filter on the id.
fn by_name(query: Query, templates: &[&Resource]) -> Query {
    query.or(
        "launch-template-name",
        templates
            .iter()
            .map(|template| template.facts.name.as_str()),
    )
}

async fn read(cx: Cx<'_>, query: Query) -> Result<Vec<Resource>> {
    let judge = |template: LaunchTemplate| {
        let tags = template.tags();
        let mut resource = marked(
            cx.inventory,
            Kind::LaunchTemplate,
            template.id(),
            tags,
            None,
        )
        .or_else(|| disowned(cx.inventory, Kind::LaunchTemplate, template.id()))?;
        let facts = &mut resource.facts;
        facts.name = template.name().to_owned();
        facts.maker = node_maker(tags);
        facts.managed = template.managed();
        facts.parent = node_group_owner(cx.inventory, tags)
            .or_else(|| auto_mode_owner(cx.inventory, tags).filter(|_| template.managed()));
        Some(resource)
    };
    Ok(query
        .read(cx)
        .await?
        .into_iter()
        .filter_map(judge)
        .collect())
}

#[async_trait]
impl Handler for LaunchTemplates {
    fn traits(&self) -> Traits {
        Traits {
            operations: &[
                Operation::DescribeLaunchTemplates,
                Operation::DeleteLaunchTemplate,
            ],
            after: &[
                Kind::NodeGroup,
                Kind::AutoScalingGroup,
                Kind::Instance,
                Kind::Cluster,
            ],
            scope: Scope::PrepareNodes,
            sight: &[Kind::AutoScalingGroup, Kind::Instance],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        // This call is not known to take `tag-value`, so each key is asked for by name.
        let cluster = cx.inventory.cluster.as_str();
        let mut query = Query::default().or(
            "tag-key",
            [format!("kubernetes.io/cluster/{cluster}").as_str()],
        );
        for key in [
            "karpenter.k8s.aws/cluster",
            "eks:eks-cluster-name",
            "eks:cluster-name",
        ] {
            query = query.or(&format!("tag:{key}"), [cluster]);
        }
        let known = Vec::from_iter(cx.inventory.of_kind(Kind::LaunchTemplate));
        read(cx, by_name(query, &known)).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, by_name(Query::default(), known)).await
    }

    fn decide(&self, resource: &Resource, inventory: &Inventory, _: &Options) -> Option<Decision> {
        namesake(inventory)
            .filter(|_| resource.facts.maker.is_none() && resource.facts.parent.is_none())
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients
            .ec2()?
            .delete_launch_template(resource.id())
            .await
    }
}
