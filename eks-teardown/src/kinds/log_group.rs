//! The control-plane and Container Insights log groups. They go through the settled-absent waiter,
//! since EKS brings them back.

use std::time::Duration;

use eks_teardown_core::{
    ClusterName, Error, ErrorKind, LogGroup, LogsClient, Operation, OrAbsent, Result, async_trait,
};
use futures_util::future::try_join;

use super::{Cx, Handler, Traits};
use crate::plan::Decision;
use crate::resource::timestamp;
use crate::{Guard, Inventory, Kind, Options, Refusal, Resource};

/// Terraform makes a cluster's log group first, and the cluster may take this long to follow.
const CREATE_UNDER_WAY: Duration = Duration::from_secs(30 * 60);

pub(super) struct LogGroups;

/// Reads a group's tags. `None` if it has gone meanwhile.
pub(crate) async fn inspect(
    logs: &LogsClient,
    cluster: &ClusterName,
    group: &LogGroup,
) -> Result<Option<Resource>> {
    let Some(tags) = logs.log_group_tags(group.arn()).await.or_absent()? else {
        return Ok(None);
    };
    let mut resource = Resource::new(Kind::LogGroup, group.name(), "exact name");
    let facts = &mut resource.facts;
    facts.veto = tags.veto(cluster);
    facts.created_at = group.created_at().map(timestamp);
    facts.protected = group.protected();
    facts.configured = group.retention_days().is_some() || !tags.is_empty();
    facts.state = group
        .retention_days()
        .map(|days| format!("{days} days"))
        .unwrap_or_default();
    Ok(Some(resource))
}

#[async_trait]
impl Handler for LogGroups {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            operations: &[
                DescribeLogGroups,
                ListLogGroupTags,
                PutLogGroupDeletionProtection,
                DeleteLogGroup,
            ],
            after: &[Kind::Cluster],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (logs, cluster) = (cx.clients.logs()?, &cx.inventory.cluster);
        let (control_plane, insights) = try_join(
            logs.find_log_groups(&[cluster.log_group()]),
            logs.find_log_groups(&cluster.container_insights_log_groups()),
        )
        .await?;
        let mut found = Vec::new();
        for group in control_plane.into_iter().chain(insights) {
            found.extend(inspect(logs, cluster, &group).await?);
        }
        Ok(found)
    }

    async fn refresh(&self, cx: Cx<'_>, _: &[&Resource]) -> Result<Vec<Resource>> {
        self.scan(cx).await
    }

    fn decide(&self, resource: &Resource, _: &Inventory, options: &Options) -> Option<Decision> {
        let facts = &resource.facts;
        Some(if options.keep_logs {
            Decision::keep("the logs are to be kept")
        } else if facts.newcomer && facts.configured && !options.delete_configured_logs {
            Decision::remain(
                "it is back with a retention or tags, so it may be the next cluster's; \
                 --delete-configured-logs takes it",
            )
        } else {
            // What EKS brings back is new by nature, so being new is no objection here.
            Decision::delete("once the cluster is gone, and again whenever it returns")
        })
    }

    fn guard(
        &self,
        resource: &Resource,
        inventory: &Inventory,
        options: &Options,
    ) -> Option<Refusal> {
        let facts = &resource.facts;
        if inventory.held.is_some()
            || !facts.configured
            || facts.newcomer
            || options.delete_configured_logs
        {
            return None;
        }
        let created_at = resource.facts.created_at;
        let old = created_at.is_some_and(|time| {
            inventory.scanned_at.duration_since(time).as_secs() >= CREATE_UNDER_WAY.as_secs() as i64
        });
        let covered = options
            .created_before
            .zip(created_at)
            .is_some_and(|(end, time)| time < timestamp(end));
        (!old && !covered).then(|| {
            Refusal::new(
                Guard::CreateUnderWay,
                format!(
                    "{resource} is under 30 minutes old and has a retention or tags, so a new \
                     cluster of this name may be on its way. If none is, give --created-before or \
                     --delete-configured-logs."
                ),
            )
        })
    }

    async fn delete(&self, _: Cx<'_>, resource: &Resource) -> Result<()> {
        Err(Error::new(
            ErrorKind::Refused,
            "a log group goes only through its quiet window",
        )
        .with_resource(resource.id()))
    }
}
