//! Instances: Karpenter's, Auto Mode's, loose ones, and those that go with an Auto Scaling group.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_teardown_core::{
    ErrorKind, Instance, InstanceState, Operation, OrAbsent, Result, async_trait,
};
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::descriptor::seen;
use super::ec2::Query;
use super::evidence::{
    Marks, PLAIN_LABEL, auto_mode_owner, may_be_self_managed, node_group_owner, node_maker, taken,
};
use super::{Circle, Cx, Descriptor, Edge, Seen, Spec};
use crate::inventory::{Key, Life, Maker};
use crate::{Inventory, Kind, Resource, Scope};

const KIND: Kind = Kind::Instance;

/// Protection takes a call for each instance, so an answer stands for this long after a scan. Only
/// where a read has few loose instances is theirs asked afresh: EC2 itself enforces it for those.
const PROTECTION_STANDS: SignedDuration = SignedDuration::from_mins(5);
const FEW: usize = 5;

static SPEC: Spec = Spec {
    noun: "instance",
    plural: "instances",
    circle: Circle::Own,
    evidence: "It has an ownership tag other than `aws:eks:cluster-name`, or is in one of the \
               cluster's Auto Scaling groups",
    edges: &[
        Edge::FoundThrough(Kind::AutoScalingGroup),
        Edge::GoesWith(Kind::AutoScalingGroup),
        Edge::GoesWith(Kind::Cluster),
        // Karpenter runs on one of these, and replaces what we terminate for as long as it does.
        Edge::RelaunchedBy(Kind::NodeGroup),
        Edge::RelaunchedBy(Kind::FargateProfile),
        Edge::RelaunchedBy(Kind::AutoScalingGroup),
        Edge::LeakedBy(Kind::NodeGroup),
        Edge::LeakedBy(Kind::Instance),
        Edge::Precedes(Kind::Cluster),
        Edge::FoundBefore(Kind::Cluster),
    ],
    operations: &[
        Operation::DescribeInstances,
        Operation::DescribeInstanceAttribute,
        Operation::DescribeAutoScalingGroups,
        Operation::GetInstanceProfile,
        Operation::ModifyInstanceAttribute,
        Operation::TerminateInstances,
    ],
    scope: Scope::PrepareNodes,
    slow: true,
    batch: 1000,
    read_if_skipped: true,
    shows_use: true,
    record: Spec::record_of::<Record>(),
    hourly: true,
    ..Spec::DEFAULT
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<Role>,
    #[serde(skip)]
    protection_read_at: Option<Timestamp>,
}

/// The role of a self-managed node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    Named(Vec<String>),
    Unread,
}

impl Role {
    pub(super) fn may_be(&self, role: &str) -> bool {
        match self {
            Self::Named(names) => names.iter().any(|name| name == role),
            Self::Unread => true,
        }
    }
}

pub(super) fn self_managed_role(node: &Resource) -> Option<Role> {
    node.record::<Record>().role.clone()
}

/// The roles in the profiles of the cluster's self-managed nodes.
pub(super) fn roles_of_nodes(inventory: &Inventory) -> impl Iterator<Item = String> {
    let nodes = inventory.of_kind(KIND).filter(|node| !node.is_disputed());
    nodes
        .filter_map(self_managed_role)
        .flat_map(|role| match role {
            Role::Named(names) => names,
            Role::Unread => Vec::new(),
        })
}

pub(super) struct Instances;

/// The Auto Scaling group in the inventory that each instance is in.
fn groups(inventory: &Inventory) -> BTreeMap<&str, &Resource> {
    let groups = inventory.of_kind(Kind::AutoScalingGroup);
    let members = groups.flat_map(|group| group.edges.uses.iter().map(move |key| (key, group)));
    (members.filter(|(key, _)| key.kind == KIND))
        .map(|(key, group)| (key.id.as_str(), group))
        .collect()
}

fn weigh(inventory: &Inventory, instance: &Instance, group: Option<&Resource>) -> Option<Resource> {
    const JOINED: (&str, &str) = (
        "aws:eks:cluster-name",
        "EKS tags whatever joins the cluster so",
    );
    let (id, tags) = (instance.id(), instance.tags());
    let life = match instance.state() {
        InstanceState::Terminated => Life::Ended,
        InstanceState::ShuttingDown => Life::Deleting,
        _ => Life::Present,
    };
    let inferred = match group.filter(|group| group.claim.doubt.is_none()) {
        Some(group) => Some(format!("in {group}")),
        None => (life != Life::Present && inventory.memory.owns(KIND, id))
            .then(|| "was in one of the cluster's Auto Scaling groups".to_owned()),
    };
    let marks = Marks::new(KIND, id, tags, instance.vpc()).weak(&[PLAIN_LABEL, JOINED]);
    let mut resource = marks.or(inferred).weigh(inventory)?;
    resource.life = life;
    resource.state = instance.state().to_string();
    // A cluster that is stopped for the night is as much in use as one that runs.
    resource.claim.maybe_self_managed = life == Life::Present
        && !group.is_some_and(Resource::is_vetoed)
        && may_be_self_managed(inventory, &resource, tags);

    let (claim, edges) = (&mut resource.claim, &mut resource.edges);
    if let Some(group) = group {
        claim.proven = !group.claim.late;
        if group.is_vetoed() {
            (claim.veto).get_or_insert_with(|| format!("in {group}, which is kept"));
        }
    }
    claim.managed = instance.managed();
    claim.maker = instance
        .managed()
        .then_some(Maker::AutoMode)
        .or(node_maker(tags));
    let pool = [
        "karpenter.sh/nodepool",
        "karpenter.sh/provisioner-name",
        "eks:kubernetes-node-pool-name",
    ];
    claim.origin = (pool.iter().find_map(|key| tags.get(key))).map(|it| format!("NodePool {it}"));

    edges.goes_with = match (group, tags.get("aws:autoscaling:groupName")) {
        (Some(group), _) => Some(group.key.clone()),
        // Without its group, its own tags must show that deleting a node group would take it.
        (None, name)
            if !inventory.sees(Kind::AutoScalingGroup) && tags.contains("eks:nodegroup-name") =>
        {
            node_group_owner(inventory, tags)
                .or(name.map(|it| Key::new(Kind::AutoScalingGroup, it)))
        }
        (None, Some(name)) => Some(Key::new(Kind::AutoScalingGroup, name)),
        (None, None) => {
            auto_mode_owner(inventory, tags).filter(|_| claim.maker == Some(Maker::AutoMode))
        }
    };
    let profile = instance
        .instance_profile()
        .and_then(|arn| arn.rsplit('/').next());
    edges.uses = Key::all(Kind::InstanceProfile, profile);
    (edges.uses).extend(Key::all(Kind::SecurityGroup, instance.security_groups()));
    // It outlives its node if the launch template says so, and has no mark.
    if claim.veto.is_none() && claim.doubt.is_none() {
        edges.made = Key::all(Kind::NetworkInterface, instance.primary_interface());
    }
    Some(resource)
}

/// Adds what takes a call for each instance.
async fn inspect(
    cx: Cx<'_>,
    mut node: Resource,
    role: Option<Role>,
    few: bool,
) -> Result<Resource> {
    let inventory = cx.inventory;
    let owners = Vec::from_iter(inventory.owners(&node).map(Resource::is_deleting));
    let mut record = Record {
        role,
        ..Record::default()
    };
    let spared = node.is_vetoed() || (node.claim.doubt.is_some() && owners.is_empty());
    if node.life == Life::Present && !node.claim.managed && !spared && !owners.contains(&true) {
        if let Some(group) = node.edges.goes_with.as_ref().filter(|_| owners.is_empty())
            && group.kind == Kind::AutoScalingGroup
            && inventory.sees(group.kind)
            && (cx.clients.auto_scaling()?.describe_group(&group.id).await?).is_some()
        {
            let why = format!("{group} bears no mark of the cluster and would replace it");
            node.claim.obstacle = Some(why);
        }
        let recent =
            |time: &Timestamp| inventory.scanned_at.duration_since(*time) < PROTECTION_STANDS;
        let before = inventory
            .resources
            .get(&node.key)
            .filter(|_| !(few && owners.is_empty()));
        let read_at = before.and_then(|it| it.record::<Record>().protection_read_at);
        record.protection_read_at = read_at.filter(recent).or(Some(inventory.scanned_at));
        node.protected = match before.filter(|_| read_at.as_ref().is_some_and(recent)) {
            Some(before) => before.protected,
            None => {
                let read = cx.clients.ec2()?.is_instance_protected(node.id()).await;
                read.or_absent()?.unwrap_or(false)
            }
        };
    }
    node.set_record(record);
    Ok(node)
}

/// The roles in a profile. Only `prepare` decides on them, so a failure is noted and no more.
async fn roles(cx: Cx<'_>, profile: &str) -> Role {
    let read = async { cx.clients.iam()?.get_instance_profile(profile).await };
    match read.await {
        Ok(profile) => Role::Named(profile.roles().to_vec()),
        Err(error) if error.kind() == ErrorKind::NotFound => Role::Named(Vec::new()),
        Err(_) => Role::Unread,
    }
}

async fn weigh_all(cx: Cx<'_>, query: Query) -> Result<Vec<(Resource, bool)>> {
    let groups = groups(cx.inventory);
    let found = query.read::<Instance>(cx).await?;
    let weigh = |it: &Instance| {
        let node = weigh(cx.inventory, it, groups.get(it.id()).copied())?;
        let selection = &cx.inventory.selection;
        let stays =
            node.is_vetoed() || selection.kept.contains(it.id()) || !selection.selects(&node);
        // One of Karpenter's that stays needs its role as much.
        let self_managed = node.life == Life::Present
            && node
                .claim
                .maker
                .is_none_or(|maker| maker == Maker::Karpenter && stays)
            && !node.claim.other_vpc
            && !it.tags().contains("eks:nodegroup-name");
        Some((node, self_managed))
    };
    Ok(found.iter().filter_map(weigh).collect())
}

async fn read(cx: Cx<'_>, query: Query) -> Result<Vec<Resource>> {
    let (inventory, nodes) = (cx.inventory, weigh_all(cx, query).await?);
    // Their keep tags hold, whatever later read fails.
    let skipped = inventory.selection.skipped.contains(&KIND);
    let listed = Vec::from_iter(
        nodes
            .iter()
            .filter(|_| skipped)
            .map(|(node, _)| node.clone()),
    );
    let loose = nodes
        .iter()
        .filter(|(node, _)| node.edges.goes_with.is_none());
    let few = loose.count() <= FEW;
    let has_node_groups = inventory.of_kind(Kind::NodeGroup).next().is_some();
    let (mut by_profile, mut inspections) = (BTreeMap::new(), Vec::new());
    for (node, self_managed) in nodes {
        let profile = node
            .edges
            .uses
            .iter()
            .find(|key| key.kind == Kind::InstanceProfile);
        let mut role = None;
        if let Some(profile) = profile.filter(|_| self_managed && has_node_groups) {
            let before = inventory
                .resources
                .get(&node.key)
                .and_then(self_managed_role);
            role = (before.filter(|it| *it != Role::Unread)).or(by_profile.get(profile).cloned());
            if role.is_none() {
                role = Some(roles(cx, &profile.id).await);
                by_profile.extend(role.clone().map(|role| (profile.clone(), role)));
            }
        }
        inspections.push(inspect(cx, node, role, few));
    }
    let inspected = try_join_all(inspections).await;
    inspected.inspect_err(|_| cx.scan.glimpse(listed))
}

#[async_trait]
impl Descriptor for Instances {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    async fn list(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        // A group need not pass its tags on to its instances.
        let query = Query::tagged()
            .and_these(groups(cx.inventory).into_keys())
            .and_these(cx.inventory.ids(KIND).chain(taken(cx.inventory, "i-")));
        read(cx, query).await
    }

    async fn read(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, Query::these(known)).await
    }

    async fn poll(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Seen>> {
        let nodes = weigh_all(cx, Query::these(known)).await?;
        Ok(seen(
            &Vec::from_iter(nodes.into_iter().map(|(node, _)| node)),
            known,
        ))
    }

    /// In `prepare`, a Karpenter on Fargate outlives the run.
    fn comebacks(&self, scope: Scope) -> u32 {
        if scope.is_prepare() { 2 } else { 5 }
    }

    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(900))
    }

    async fn unprotect(&self, cx: Cx<'_>, node: &Resource) -> Result<()> {
        cx.clients
            .ec2()?
            .disable_instance_protection(node.id())
            .await
    }

    async fn delete(&self, cx: Cx<'_>, node: &Resource) -> Result<()> {
        (cx.clients
            .ec2()?
            .terminate_instances(&[node.id().to_owned()]))
        .await
    }

    /// In one call, so that a Karpenter on one of them has no time to replace the others.
    async fn delete_all(&self, cx: Cx<'_>, nodes: &[&Resource]) -> Option<Result<()>> {
        let ids = Vec::from_iter(nodes.iter().map(|node| node.id().to_owned()));
        Some(cx.clients.ec2().ok()?.terminate_instances(&ids).await)
    }
}
