//! What EKS keeps inside a cluster: managed node groups, Fargate profiles and capabilities.

use std::time::Duration;

use eks_teardown_core::{
    HealthIssue, Operation, OrAbsent, Page, Result, Status, Tags, async_trait,
};
use futures_util::future::try_join_all;

use super::{Cx, Handler, History, Need, Traits};
use crate::inventory::Presence;
use crate::resource::{Issue, Key, Maker};
use crate::{Inventory, Kind, Resource, Scope};

/// The calls by which the three differ.
#[async_trait]
trait Child: Sync {
    const TRAITS: Traits;
    async fn list(cx: Cx<'_>, token: Option<&str>) -> Result<Page<String>>;
    async fn describe(cx: Cx<'_>, name: &str) -> Result<Resource>;
    async fn remove(cx: Cx<'_>, name: &str) -> Result<()>;
}

fn child(kind: Kind, name: &str, status: &Status, tags: &Tags, issues: &[HealthIssue]) -> Resource {
    let mut resource = Resource::new(kind, name, "listed by the cluster");
    let facts = &mut resource.facts;
    facts.state = status.to_string();
    facts.proven = true;
    facts.going = *status == Status::Deleting;
    // It is inside the cluster, so a tag that names another one cannot make it that one's.
    facts.veto = tags
        .contains(Tags::KEEP)
        .then(|| format!("tagged {}", Tags::KEEP));
    if *status == Status::DeleteFailed {
        let issue = |code: &str, text: String| Issue {
            code: code.to_owned(),
            text,
        };
        facts.issues = issues
            .iter()
            .map(|found| issue(found.code(), found.to_string()))
            .collect();
        if facts.issues.is_empty() {
            facts
                .issues
                .push(issue("InternalFailure", "EKS gave no reason".to_owned()));
        }
    }
    resource
}

async fn describe_all<C: Child>(cx: Cx<'_>, names: Vec<&str>) -> Result<Vec<Resource>> {
    let mut reads = Vec::new();
    for name in names {
        reads.push(async move { C::describe(cx, name).await.or_absent() });
    }
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

fn remedy(code: &str) -> &'static str {
    match code {
        "AccessDenied" => {
            "This is EKS's own access to the cluster, not yours: repair the aws-auth ConfigMap or \
             the node role's access entry, then run again"
        }
        "Ec2SecurityGroupDeletionFailure" => {
            "Run `eks-teardown explain` on that security group, remove what holds it, then run again"
        }
        _ => "Mend that, then run again",
    }
}

#[async_trait]
impl<C: Child> Handler for C {
    fn traits(&self) -> Traits {
        C::TRAITS
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        if cx.inventory.presence == Presence::Gone {
            return Ok(Vec::new());
        }
        let names = Page::all(|token| async move { C::list(cx, token.as_deref()).await });
        let names = names.await.or_absent()?.unwrap_or_default();
        describe_all::<C>(cx, names.iter().map(String::as_str).collect()).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        describe_all::<C>(cx, known.iter().map(|resource| resource.id()).collect()).await
    }

    fn in_prepare(&self, _: &Resource, _: Scope) -> bool {
        true
    }

    /// A failed deletion is tried again only once the blockers that we can clear are gone.
    fn need(&self, resource: &Resource, other: &Resource) -> Option<Need> {
        let failed = !resource.facts.issues.is_empty();
        let blocker = other.facts.maker == Some(Maker::Cni)
            || other.facts.blocks.as_ref() == Some(&resource.key);
        (failed && blocker).then_some(Need::Soft)
    }

    fn give_up(&self, resource: &Resource, history: &History) -> Option<String> {
        let Some(first) = resource.facts.issues.first() else {
            return (history.deletes >= 5)
                .then(|| "EKS accepted the delete, but never began it".into());
        };
        let may_pass_now = |issue: &Issue| match issue.code.as_str() {
            "Ec2SecurityGroupDeletionFailure" => [Kind::NetworkInterface, Kind::SecurityGroup]
                .iter()
                .any(|kind| history.cleared.contains(kind)),
            "InternalFailure" | "IamThrottling" => true,
            _ => false,
        };
        if history.deletes < 4 && resource.facts.issues.iter().any(may_pass_now) {
            return None;
        }
        let issues: Vec<_> = resource
            .facts
            .issues
            .iter()
            .map(|issue| issue.text.as_str())
            .collect();
        Some(format!(
            "DELETE_FAILED: {}. {}.",
            issues.join("; "),
            remedy(&first.code)
        ))
    }

    /// A running update refuses the delete for as long as it takes.
    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        None
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        C::remove(cx, resource.id()).await
    }
}

pub(super) struct NodeGroups;

#[async_trait]
impl Child for NodeGroups {
    const TRAITS: Traits = Traits {
        operations: &[
            Operation::ListNodegroups,
            Operation::DescribeNodegroup,
            Operation::DeleteNodegroup,
        ],
        after: &[Kind::NetworkInterface, Kind::SecurityGroup],
        reveals: &[
            Kind::AutoScalingGroup,
            Kind::Instance,
            Kind::NetworkInterface,
            Kind::SecurityGroup,
        ],
        scope: Scope::PrepareNodes,
        sight: &[Kind::AutoScalingGroup, Kind::Instance, Kind::Volume],
        ..Traits::DEFAULT
    };

    async fn list(cx: Cx<'_>, token: Option<&str>) -> Result<Page<String>> {
        cx.clients
            .eks()
            .list_node_groups(cx.inventory.cluster.as_str(), token)
            .await
    }

    async fn describe(cx: Cx<'_>, name: &str) -> Result<Resource> {
        let group = cx
            .clients
            .eks()
            .describe_node_group(cx.inventory.cluster.as_str(), name)
            .await?;
        let mut resource = child(
            Kind::NodeGroup,
            name,
            group.status(),
            group.tags(),
            group.health_issues(),
        );
        let scaling = group
            .auto_scaling_groups()
            .iter()
            .map(|id| Key::new(Kind::AutoScalingGroup, id));
        let access = group
            .remote_access_group()
            .map(|id| Key::new(Kind::SecurityGroup, id));
        resource.facts.made = scaling.chain(access).collect();
        Ok(resource)
    }

    async fn remove(cx: Cx<'_>, name: &str) -> Result<()> {
        cx.clients
            .eks()
            .delete_node_group(cx.inventory.cluster.as_str(), name)
            .await
    }
}

pub(super) struct FargateProfiles;

#[async_trait]
impl Child for FargateProfiles {
    const TRAITS: Traits = Traits {
        operations: &[
            Operation::ListFargateProfiles,
            Operation::DescribeFargateProfile,
            Operation::DeleteFargateProfile,
        ],
        // EKS lets one profile of a cluster be deleting at a time.
        one_at_a_time: true,
        // Over 20 minutes each has been seen.
        limit: Some(Duration::from_secs(45 * 60)),
        ..Traits::DEFAULT
    };

    async fn list(cx: Cx<'_>, token: Option<&str>) -> Result<Page<String>> {
        cx.clients
            .eks()
            .list_fargate_profiles(cx.inventory.cluster.as_str(), token)
            .await
    }

    async fn describe(cx: Cx<'_>, name: &str) -> Result<Resource> {
        let found = cx
            .clients
            .eks()
            .describe_fargate_profile(cx.inventory.cluster.as_str(), name)
            .await?;
        Ok(child(
            Kind::FargateProfile,
            name,
            found.status(),
            found.tags(),
            found.health_issues(),
        ))
    }

    async fn remove(cx: Cx<'_>, name: &str) -> Result<()> {
        cx.clients
            .eks()
            .delete_fargate_profile(cx.inventory.cluster.as_str(), name)
            .await
    }
}

pub(super) struct Capabilities;

#[async_trait]
impl Child for Capabilities {
    const TRAITS: Traits = Traits {
        operations: &[
            Operation::ListCapabilities,
            Operation::DescribeCapability,
            Operation::DeleteCapability,
        ],
        ..Traits::DEFAULT
    };

    async fn list(cx: Cx<'_>, token: Option<&str>) -> Result<Page<String>> {
        cx.clients
            .eks()
            .list_capabilities(cx.inventory.cluster.as_str(), token)
            .await
    }

    async fn describe(cx: Cx<'_>, name: &str) -> Result<Resource> {
        let found = cx
            .clients
            .eks()
            .describe_capability(cx.inventory.cluster.as_str(), name)
            .await?;
        Ok(child(
            Kind::Capability,
            name,
            found.status(),
            found.tags(),
            found.health_issues(),
        ))
    }

    async fn remove(cx: Cx<'_>, name: &str) -> Result<()> {
        cx.clients
            .eks()
            .delete_capability(cx.inventory.cluster.as_str(), name)
            .await
    }
}
