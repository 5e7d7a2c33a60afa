//! The control-plane and Container Insights log groups, which EKS and agents bring back.

use std::collections::BTreeSet;

use eks_teardown_core::{ClusterName, LogGroup, Operation, OrAbsent, Result, Tags, async_trait};
use eks_teardown_waiters::{is_configured, may_precede_a_cluster};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::evidence::veto;
use super::shared::within_pages;
use super::{Circle, Cx, Descriptor, Edge, Seen, Spec};
use crate::inventory::{Presence, system_time, timestamp};
use crate::verdict::Decision;
use crate::{Cause, Guard, Inventory, Kind, Options, Refusal, Remedy, Resource, Scope};

const KIND: Kind = Kind::LogGroup;

static SPEC: Spec = Spec {
    noun: "log group",
    plural: "log groups",
    circle: Circle::Own,
    evidence: "It is exactly `/aws/eks/NAME/cluster`, or one of Container Insights' groups under \
               `/aws/containerinsights/NAME/` or `/aws/otel/containerinsights/NAME/`",
    edges: &[
        Edge::Outlasts(Kind::Cluster),
        Edge::FoundBefore(Kind::Cluster),
    ],
    operations: &[
        Operation::DescribeLogGroups,
        Operation::ListLogGroupTags,
        Operation::PutLogGroupDeletionProtection,
        Operation::DeleteLogGroup,
    ],
    returns: true,
    blocks_create: true,
    record: Spec::record_of::<Record>(),
    ..Spec::DEFAULT
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// It has tags, or a retention of its own.
    configured: bool,
    arn: String,
}

pub(super) struct LogGroups;

fn weigh(inventory: &Inventory, group: &LogGroup, tags: &Tags) -> Resource {
    let mut resource = Resource::new(KIND, group.name(), "exact name");
    resource.claim.veto = veto(inventory, group.name(), tags);
    resource.created_at = group.created_at().map(timestamp);
    resource.protected = group.protected();
    resource.state =
        (group.retention_days().map(|days| format!("{days} days"))).unwrap_or_default();
    resource.set_record(Record {
        configured: is_configured(group, tags),
        arn: group.arn().to_owned(),
    });
    resource
}

type Family = fn(&ClusterName) -> Vec<String>;

/// The names that a cluster's groups can have, under each prefix.
const FAMILIES: [(&str, Family); 3] = [
    ("/aws/eks/", |it| vec![it.log_group()]),
    (
        "/aws/containerinsights/",
        ClusterName::container_insights_log_groups,
    ),
    ("/aws/otel/containerinsights/", ClusterName::otel_log_groups),
];

/// A shared listing also pages through other clusters' groups, so it gets one page for this many runs.
const RUNS_FOR_A_PAGE: usize = 10;

/// One family's groups for all joined runs, or `None` if the account has too many of others'.
async fn of_all_runs(cx: Cx<'_>, prefix: &str, family: Family) -> Result<Option<Vec<LogGroup>>> {
    let (logs, clusters) = (cx.clients.logs()?, cx.scan.names());
    let names = BTreeSet::from_iter(clusters.iter().flat_map(family));
    let page = |token: Option<String>| async move {
        logs.describe_log_groups(prefix, token.as_deref()).await
    };
    let wanted = |group: &LogGroup| names.contains(group.name());
    within_pages(&mut (clusters.len() / RUNS_FOR_A_PAGE), page, wanted).await
}

/// Each family of names takes a listing. Short of `all`, it leaves out those of an agent that the
/// cluster was never seen to run.
async fn find(cx: Cx<'_>, all: bool) -> Result<Vec<LogGroup>> {
    let (logs, inventory, cluster) = (cx.clients.logs()?, cx.inventory, &cx.inventory.cluster);
    let was_seen = |name: &String| {
        inventory.get(KIND, name).is_some() || inventory.memory.known_ids(KIND).any(|it| it == name)
    };
    let listings = FAMILIES.iter().map(|&(prefix, family)| async move {
        let names = family(cluster);
        if !(all || names.contains(&cluster.log_group()) || names.iter().any(was_seen)) {
            return Ok(Vec::new());
        }
        if all && cx.scan.names().len() >= RUNS_FOR_A_PAGE {
            let joint = cx.scan.share(prefix, of_all_runs(cx, prefix, family));
            if let Some(groups) = &*joint.await? {
                let own = groups
                    .iter()
                    .filter(|it| names.iter().any(|name| name == it.name()));
                return Ok(own.cloned().collect());
            }
        }
        logs.find_log_groups(&names).await
    });
    Ok(try_join_all(Vec::from_iter(listings))
        .await?
        .into_iter()
        .flatten()
        .collect())
}

#[async_trait]
impl Descriptor for LogGroups {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    async fn list(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let all = cx.scan.thorough || cx.inventory.presence != Presence::Gone;
        let mut found = Vec::new();
        for group in find(cx, all).await? {
            let tags = cx
                .clients
                .logs()?
                .log_group_tags(group.arn())
                .await
                .or_absent()?;
            found.extend(tags.map(|tags| weigh(cx.inventory, &group, &tags)));
        }
        Ok(found)
    }

    /// It also shows those that are new.
    async fn poll(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Seen>> {
        let seen = |it: LogGroup| Seen::made_at(it.name(), it.created_at(), known);
        Ok(find(cx, false).await?.into_iter().map(seen).collect())
    }

    fn blocks_create(&self, group: &Resource, inventory: &Inventory) -> bool {
        group.id() == inventory.cluster.log_group()
    }

    fn is_configured(&self, group: &Resource) -> bool {
        group.record::<Record>().configured
    }

    fn decide(&self, group: &Resource, _: &Inventory, options: &Options) -> Option<Decision> {
        Some(if options.keep_logs {
            Decision::keep(Cause::NotSelected, "the logs are to be kept")
        } else if group.claim.late && self.is_configured(group) && !options.delete_configured_logs {
            let why = "it is back with a retention or tags, so it may be the next cluster's";
            Decision::remain(Cause::Doubtful, why).unless(Remedy::DeleteConfiguredLogs)
        } else {
            Decision::delete("once the cluster is gone, and again whenever it returns")
        })
    }

    fn guard(&self, group: &Resource, inventory: &Inventory, options: &Options) -> Option<Refusal> {
        let (made, now) = (group.created_at.map(system_time), inventory.scanned_at());
        let suspect = inventory.held.is_none()
            && self.is_configured(group)
            && !group.claim.late
            && !options.delete_configured_logs
            && may_precede_a_cluster(made, now, options.created_before);
        let met = format!(
            "{group} is under 30 minutes old and has a retention or tags, so a new cluster of this \
             name may be on its way"
        );
        let refusal = Refusal::unless(Guard::CreateUnderWay, &met, Remedy::DeleteConfiguredLogs);
        suspect.then(|| refusal.or("If none is, --created-before vouches for it."))
    }

    /// EKS stops by itself, long before this. An agent on an instance that stays never does.
    fn comebacks(&self, _: Scope) -> u32 {
        100
    }

    async fn unprotect(&self, cx: Cx<'_>, group: &Resource) -> Result<()> {
        let arn = group.record::<Record>().arn.clone();
        cx.clients.logs()?.disable_log_group_protection(&arn).await
    }

    async fn delete(&self, cx: Cx<'_>, group: &Resource) -> Result<()> {
        cx.clients.logs()?.delete_log_group(group.id()).await
    }
}
