//! What must hold before a cluster's log group is deleted.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use eks_teardown_core::{
    Cluster, ClusterName, EksClient, Error, ErrorKind, LogGroup, OrAbsent, Result, Status, Tags,
};

use super::LogGroupWaiter;
use super::probe::{kept, veto};
use crate::{ClusterIdentity, EksWaiter, IdentityGuard, NameHolder};

/// Terraform makes a cluster's log group first, and the cluster may take this long to follow.
const CREATE_UNDER_WAY: Duration = Duration::from_secs(30 * 60);

/// Whether a person or a tool has set a log group up. EKS gives its own neither a retention nor tags.
///
/// A retention that comes from the account's policy says nothing about who made the group.
pub fn is_configured(group: &LogGroup, tags: &Tags) -> bool {
    (group.retention_days().is_some() && group.retention_policy().is_none()) || !tags.is_empty()
}

/// Whether a [configured](is_configured) log group, of a cluster that nobody saw, is young enough to
/// be that of a cluster which is being created. `created_before` vouches for what is older than it.
pub fn may_precede_a_cluster(
    created_at: Option<SystemTime>,
    now: SystemTime,
    created_before: Option<SystemTime>,
) -> bool {
    created_at.is_none_or(|made| {
        let old = (now.duration_since(made)).is_ok_and(|age| age >= CREATE_UNDER_WAY);
        !old && created_before.is_none_or(|end| made >= end)
    })
}

/// How things stood when the guards passed.
#[derive(Clone, Debug, Default)]
pub(super) struct Admitted {
    /// The clusters whose groups these are, going by their names.
    pub(super) guards: BTreeMap<ClusterName, IdentityGuard>,
    /// When each group that existed was made.
    pub(super) known: BTreeMap<String, Option<SystemTime>>,
}

impl LogGroupWaiter {
    pub(super) async fn admit(&self, eks: &EksClient, names: &[String]) -> Result<Admitted> {
        let mut admitted = Admitted::default();
        for name in names {
            // The group is read first: if the cluster is still there after that, the group is its own.
            let group = self.logs.find_log_groups(&[name]).await?.pop();
            let cluster = ClusterName::of_log_group(name);
            let mut never_seen = false;
            if let Some(cluster) = cluster {
                let guard = match admitted.guards.remove(&cluster) {
                    Some(guard) => guard,
                    None => IdentityGuard::hold(eks, &cluster).await?,
                };
                never_seen = guard.held().is_none();
                guard.held().map(|it| self.check(it)).transpose()?;
                admitted.guards.insert(cluster, guard);
            }
            let Some(group) = group else { continue };
            let tags = self.logs.log_group_tags(group.arn()).await;
            let tags = tags.or_absent()?.unwrap_or_default();
            if let Some(veto) = veto(&group, &tags) {
                let advice = "Remove that tag if the group should go";
                return Err(kept(&group, &format!("is {veto}"), advice));
            }
            if group.protected() && !self.disable_protection {
                return Err(super::probe::protected(&group));
            }
            let now = self.logs.clock().now();
            if never_seen
                && !self.delete_configured
                && is_configured(&group, &tags)
                && may_precede_a_cluster(group.created_at(), now, self.created_before)
            {
                return Err(kept(
                    &group,
                    "is under 30 minutes old and has a retention or tags, so a new cluster may be \
                     on its way",
                    "If none is, give created_before or delete_configured",
                ));
            }
            admitted.known.insert(name.clone(), group.created_at());
        }
        Ok(admitted)
    }

    fn check(&self, cluster: &Cluster) -> Result<()> {
        let too_new = |end| {
            ClusterIdentity::created_before(end).holder(Some(cluster)) != NameHolder::Deleting
        };
        let (why, advice) = if *cluster.status() != Status::Deleting {
            (
                format!("is {}, and this is its log group", cluster.status()),
                "Delete the cluster first; `eks-teardown destroy` takes both",
            )
        } else if self.created_before.is_some_and(too_new) {
            (
                "was not made before the time that was given".to_owned(),
                "Leave the log group to that cluster",
            )
        } else if cluster.tags().contains(Tags::KEEP) {
            (
                format!("is tagged {}", Tags::KEEP),
                "Remove that tag if its log group should go",
            )
        } else {
            return Ok(());
        };
        let message = format!("cluster {} {why}", cluster.name());
        Err(Error::new(ErrorKind::Refused, message).with_advice(advice))
    }

    /// Waits for the clusters that were being deleted.
    pub(super) async fn outlast(&self, eks: &EksClient, admitted: &Admitted) -> Result<()> {
        for (name, guard) in &admitted.guards {
            let Some(cluster) = guard.held() else {
                continue;
            };
            let mut waiter = EksWaiter::new(eks);
            waiter.settings = self.settings.clone();
            waiter.created_no_later_than = cluster.created_at();
            waiter.cluster_deleted(name).await?;
        }
        Ok(())
    }
}
