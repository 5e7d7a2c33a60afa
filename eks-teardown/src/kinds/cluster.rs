//! The cluster itself. It is read by the identity check, so its scans add nothing.

use std::time::Duration;

use eks_teardown_core::{
    Cluster, ErrorKind, Operation, Page, Result, Status, Tags, UpdateStatus, async_trait,
};
use eks_teardown_waiters::EksWaiter;
use jiff::{SignedDuration, Timestamp};

use super::{Cx, Handler, Need, Traits};
use crate::inventory::{Held, Presence};
use crate::plan::Decision;
use crate::resource::{Key, Maker, timestamp};
use crate::{Inventory, Kind, Options, Resource, Scope};

/// What EKS will not delete a cluster with.
pub(crate) const CHILDREN: [Kind; 3] = [Kind::Capability, Kind::NodeGroup, Kind::FargateProfile];

pub(super) struct Clusters;

/// Makes this the cluster that the inventory holds, and records what dies with it.
pub(crate) fn hold(inventory: &mut Inventory, cluster: &Cluster, now: Timestamp) {
    let before = inventory.held.take().unwrap_or_default();
    // A cluster that is being made or deleted shows only some of these.
    let keep = |now: Option<&str>, before: Option<String>| now.map(str::to_owned).or(before);
    // To the minute, or every look would count as a change to be saved.
    let recent = |time: &Timestamp| now.duration_since(*time) < SignedDuration::from_mins(1);
    let held = Held {
        seen_at: before.seen_at.filter(recent).or(Some(now)),
        created_at: cluster.created_at().map(timestamp),
        vpc: keep(cluster.vpc(), before.vpc),
        security_group: keep(cluster.security_group(), before.security_group),
        issuer: keep(cluster.issuer(), before.issuer),
        logging: before.logging || !cluster.logging().is_empty(),
        stack: keep(
            cluster.tags().get("aws:cloudformation:stack-name"),
            before.stack,
        ),
    };

    let evidence = match held.created_at {
        Some(time) => format!("has the name; created {time:.0}"),
        None => "has the name".to_owned(),
    };
    let mut resource = Resource::new(Kind::Cluster, cluster.name(), evidence);
    let facts = &mut resource.facts;
    facts.state = cluster.status().to_string();
    facts.going = *cluster.status() == Status::Deleting;
    // EKS ignores the protection of a cluster in any other state.
    facts.protected =
        cluster.protected() && matches!(cluster.status(), Status::Active | Status::Updating);
    facts.veto = cluster
        .tags()
        .contains(Tags::KEEP)
        .then(|| format!("tagged {}", Tags::KEEP));
    facts.made.extend(
        held.security_group
            .iter()
            .map(|id| Key::new(Kind::SecurityGroup, id)),
    );

    facts.proven = true;

    // A stale read can show `ACTIVE` again, but no deletion is ever undone.
    let was_live = inventory.presence == Presence::Live;
    inventory.presence = if was_live && !facts.going {
        Presence::Live
    } else {
        Presence::Deleting
    };
    inventory.held = Some(held);
    inventory.memory.settled_ms = None;
    inventory.absorb(Kind::Cluster, None, vec![resource]);
}

/// The update that keeps the cluster from being deleted, if there is one.
pub(crate) async fn running_update(cx: Cx<'_>) -> Result<Option<String>> {
    let (eks, name) = (cx.clients.eks(), cx.inventory.cluster.as_str());
    let ids =
        Page::all(|token| async move { eks.list_updates(name, None, token.as_deref()).await });
    for id in ids.await? {
        let update = eks.describe_update(name, None, &id).await?;
        if *update.status() == UpdateStatus::InProgress {
            return Ok(Some(format!("{} {id}", update.kind())));
        }
    }
    Ok(None)
}

#[async_trait]
impl Handler for Clusters {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            operations: &[
                ListClusters,
                DescribeCluster,
                ListUpdates,
                DescribeUpdate,
                UpdateClusterConfig,
                DeleteCluster,
            ],
            after: &[
                Kind::Capability,
                Kind::NodeGroup,
                Kind::FargateProfile,
                Kind::AutoScalingGroup,
                Kind::Instance,
                Kind::NetworkInterface,
            ],
            // A controller that we could not reach may have made things again until now.
            reveals: Kind::ALL,
            sight: &[
                Kind::LoadBalancer,
                Kind::TargetGroup,
                Kind::Instance,
                Kind::SecurityGroup,
                Kind::Volume,
                Kind::LogGroup,
            ],
            // Once it is going, whatever is new is suspect.
            last_look: &[
                Kind::LoadBalancer,
                Kind::AutoScalingGroup,
                Kind::Instance,
                Kind::NetworkInterface,
                Kind::TargetGroup,
                Kind::SecurityGroup,
                Kind::LaunchTemplate,
                Kind::LogGroup,
            ],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        Ok(cx.inventory.of_kind(Kind::Cluster).cloned().collect())
    }

    async fn refresh(&self, cx: Cx<'_>, _: &[&Resource]) -> Result<Vec<Resource>> {
        self.scan(cx).await
    }

    fn decide(&self, _: &Resource, inventory: &Inventory, options: &Options) -> Option<Decision> {
        if options.scope == Scope::Sweep {
            return Some(Decision::wait("a sweep never deletes a cluster"));
        }
        let mut children = CHILDREN.iter().flat_map(|kind| inventory.of_kind(*kind));
        let kept = children.find(|child| child.facts.veto.is_some())?;
        Some(Decision::remain(format!(
            "EKS cannot delete it while {kept} is kept"
        )))
    }

    fn need(&self, _: &Resource, other: &Resource) -> Option<Need> {
        match other.kind() {
            kind if CHILDREN.contains(&kind) => Some(Need::Hard),
            // A leaked interface would make EKS strand the cluster's security group. Those of
            // balancers linger for minutes, and a stranded group is quicker to delete afterwards.
            Kind::NetworkInterface => (other.facts.maker == Some(Maker::Cni)).then_some(Need::Soft),
            _ => Some(Need::Soft),
        }
    }

    fn patience(&self, _: &Resource, inventory: &Inventory) -> Option<Duration> {
        // An update can take an hour. Children that we cannot see will never go.
        CHILDREN
            .iter()
            .any(|kind| !inventory.sees(*kind))
            .then_some(Duration::from_secs(900))
    }

    async fn unprotect(&self, cx: Cx<'_>, _: &Resource) -> Result<()> {
        let (eks, cluster) = (cx.clients.eks(), &cx.inventory.cluster);
        let token = eks.clock().request_token();
        match eks
            .disable_cluster_protection(cluster.as_str(), &token)
            .await
        {
            Ok(update) => EksWaiter::new(eks)
                .update_finished(cluster, None, update.id())
                .await
                .map(drop),
            // EKS calls an update that changes nothing an error. The delete will tell.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients.eks().delete_cluster(resource.id()).await
    }
}
