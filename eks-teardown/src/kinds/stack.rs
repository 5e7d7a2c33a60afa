//! eksctl's CloudFormation stacks, and the one from Karpenter's guide.
//!
//! A stack takes its cluster by name, so an old one would take a successor. Hence none is deleted
//! before the cluster is gone, and the identity check comes before each delete.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eks_teardown_core::{
    Error, ErrorKind, Operation, OrAbsent, Page, Result, Stack, StackResource, StackStatus,
    async_trait,
};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::evidence::{eksctl_cluster, spared, taken, veto};
use super::{Cx, Descriptor, Edge, Failure, Retry, Seen, Spec, vpc};
use crate::inventory::{Key, Life, Presence, User, timestamp};
use crate::verdict::Decision;
use crate::{Cause, Inventory, Kind, Options, Resource};

const KIND: Kind = Kind::Stack;

static SPEC: Spec = Spec {
    noun: "stack",
    plural: "stacks",
    evidence: "Related: it has eksctl's name tag for exactly this cluster, or it is \
               `Karpenter-NAME` with `ClusterName` = NAME",
    edges: &[
        Edge::Outlasts(Kind::Cluster),
        Edge::Outlasts(KIND),
        Edge::UsedBy(KIND),
        // If it holds the VPC.
        Edge::Outlasts(Kind::LoadBalancer),
        Edge::Outlasts(Kind::AutoScalingGroup),
        Edge::Outlasts(Kind::Instance),
        Edge::Outlasts(Kind::NetworkInterface),
        Edge::Outlasts(Kind::TargetGroup),
        Edge::Outlasts(Kind::SecurityGroup),
        // Karpenter's hold the node role.
        Edge::Outlasts(Kind::InstanceProfile),
    ],
    operations: &[
        Operation::ListStacks,
        Operation::DescribeStacks,
        Operation::ListStackResources,
        Operation::UpdateTerminationProtection,
        Operation::DeleteStack,
    ],
    optional: &[Operation::ListImports],
    slow: true,
    blocks_create: true,
    record: Spec::record_of::<Record>(),
    ..Spec::DEFAULT
};

/// What no teardown deletes, by the start of its type. Neither maker puts one in a stack.
const NEVER: [&str; 9] = [
    "AWS::CloudFormation::Stack",
    "AWS::DynamoDB::",
    "AWS::EC2::Volume",
    "AWS::EFS::",
    "AWS::IAM::ServiceLinkedRole",
    "AWS::KMS::Key",
    "AWS::RDS::",
    "AWS::Route53::",
    "AWS::S3::Bucket",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// eksctl protects every stack, so that says nothing of anyone's wishes.
    by_eksctl: bool,
    /// Why its last deletion failed or fell back.
    failure: Option<String>,
}

pub(super) struct Stacks;

fn member(resource: &StackResource) -> Option<Key> {
    let id = resource.physical_id()?;
    let (kind, id) = match resource.kind().strip_prefix("AWS::")? {
        "AutoScaling::AutoScalingGroup" => (Kind::AutoScalingGroup, id),
        "EC2::EIP" => (Kind::Address, id),
        "EC2::Instance" => (Kind::Instance, id),
        "EC2::LaunchTemplate" => (Kind::LaunchTemplate, id),
        "EC2::SecurityGroup" => (Kind::SecurityGroup, id),
        "EC2::VPC" => (Kind::Vpc, id),
        "EKS::Cluster" => (Kind::Cluster, id),
        "EKS::Nodegroup" => (
            Kind::NodeGroup,
            id.split_once('/').map_or(id, |(_, name)| name),
        ),
        "Events::Rule" => (Kind::EventRule, id),
        "IAM::InstanceProfile" => (Kind::InstanceProfile, id),
        "IAM::ManagedPolicy" => (Kind::Policy, id),
        "IAM::Role" => (Kind::Role, id),
        "Logs::LogGroup" => (Kind::LogGroup, id),
        "SQS::Queue" => (Kind::Queue, id),
        _ => return None,
    };
    Some(Key::new(kind, id))
}

fn is_held(member: &StackResource) -> bool {
    !matches!(
        member.status(),
        StackStatus::DeleteComplete | StackStatus::DeleteSkipped
    )
}

/// Spares those that are to go and that someone else's stack holds. CloudFormation leaves no tag on a
/// role, a policy, a rule or a queue, so only it can tell.
pub(super) async fn spare_others_members(
    cx: Cx<'_>,
    mut found: Vec<Resource>,
) -> Result<Vec<Resource>> {
    let (inventory, selection) = (cx.inventory, &cx.inventory.selection);
    let is_loose = |it: &&mut Resource| {
        inventory.sees(KIND)
            && inventory.holder(&it.key).is_none()
            && selection.included.contains(&it.kind())
            && !(it.is_disputed() || selection.taken.contains(it.id()))
    };
    let looks = found
        .iter_mut()
        .filter(is_loose)
        .map(|resource| async move {
            let read = cx
                .clients
                .cloud_formation()?
                .describe_stack_resources(resource.id());
            let members = read.await.or_absent()?.unwrap_or_default();
            // The id may be that of another type, such as a cluster. Past a hundred it is not shown.
            let same = Vec::from_iter(
                members
                    .iter()
                    .filter(|it| it.physical_id() == Some(resource.id())),
            );
            let is_it =
                |it: &&StackResource| is_held(it) && member(it).as_ref() == Some(&resource.key);
            if let Some(first) = members
                .first()
                .filter(|_| same.is_empty() || same.iter().any(is_it))
            {
                let stack = first.stack().unwrap_or("of unknown name");
                resource.claim.veto = Some(format!("in stack {stack}, which stays"));
            }
            Ok::<_, Error>(())
        });
    try_join_all(Vec::from_iter(looks)).await?;
    Ok(found)
}

/// What the stack holds of a VPC, and AWS will not delete while anything else is in that.
fn is_held_by_the_vpc(resource: &StackResource) -> bool {
    matches!(
        resource.kind(),
        "AWS::EC2::Subnet" | "AWS::EC2::VPCGatewayAttachment"
    )
}

/// The names that the next create needs.
fn fixed_names(inventory: &Inventory) -> [String; 2] {
    let cluster = &inventory.cluster;
    [
        format!("eksctl-{cluster}-cluster"),
        format!("Karpenter-{cluster}"),
    ]
}

fn evidence(inventory: &Inventory, stack: &Stack) -> Option<String> {
    let name = inventory.cluster.as_str();
    let of_karpenter = stack.name() == format!("Karpenter-{name}")
        && stack.parameters().get("ClusterName") == Some(name);
    match eksctl_cluster(stack.tags()) {
        _ if stack.parent().is_some() => None,
        Some(theirs) => (theirs == name).then(|| "eksctl's tag".to_owned()),
        None if of_karpenter => Some(format!("its name, and ClusterName={name}")),
        None => (inventory.selection.taken.contains(stack.id()))
            .then(|| "named by the caller".to_owned()),
    }
}

fn contents(members: &[StackResource]) -> String {
    let mut counts = BTreeMap::new();
    for member in members {
        *counts
            .entry(member.kind().trim_start_matches("AWS::"))
            .or_insert(0) += 1;
    }
    let counts = Vec::from_iter(counts.iter().map(|(kind, count)| format!("{count} {kind}")));
    if counts.is_empty() {
        "nothing".to_owned()
    } else {
        counts.join(", ")
    }
}

fn must_stay(inventory: &Inventory, member: &StackResource) -> bool {
    let id = member.physical_id();
    let cluster = id.and_then(|id| id.split(['/', '|']).next());
    let of_a_cluster = matches!(member.kind(), "AWS::EKS::Cluster" | "AWS::EKS::Nodegroup");
    NEVER.iter().any(|start| member.kind().starts_with(start))
        || (of_a_cluster && cluster.is_some_and(|it| it != inventory.cluster.as_str()))
        || spared(inventory, id).is_some()
}

/// Why its last deletion failed or fell back.
fn failure(stack: &Stack, failed: &[&StackResource]) -> Option<String> {
    let (status, reason) = (stack.status(), stack.reason());
    if *status == StackStatus::DeleteFailed {
        let each = failed
            .iter()
            .map(|it| format!("{}: {}", it.logical_id(), it.reason()));
        return Some(format!(
            "DELETE_FAILED: {reason} {}",
            Vec::from_iter(each).join("; ")
        ));
    }
    // A delete that an import blocks is accepted, and then the old status is back.
    (*status != StackStatus::DeleteInProgress && reason.to_lowercase().contains("export"))
        .then(|| format!("its deletion fell back to {status}: {reason}"))
}

/// The stack, short of what it holds.
fn outline(inventory: &Inventory, stack: &Stack, evidence: String) -> Resource {
    let mut resource = Resource::new(KIND, stack.id(), evidence);
    resource.name = stack.name().to_owned();
    resource.state = stack.status().to_string();
    resource.created_at = stack.created_at().map(timestamp);
    resource.claim.related = true;
    resource.claim.veto =
        veto(inventory, stack.id(), stack.tags()).or(spared(inventory, [stack.name()]));
    resource
}

fn weigh(
    inventory: &Inventory,
    stack: &Stack,
    evidence: &str,
    members: &[StackResource],
) -> Resource {
    let mut resource = outline(
        inventory,
        stack,
        format!("{evidence}; holds {}", contents(members)),
    );
    let (by_eksctl, status) = (eksctl_cluster(stack.tags()).is_some(), stack.status());
    resource.protected = stack.protected() && !by_eksctl;
    if *status == StackStatus::DeleteInProgress {
        resource.life = Life::Deleting;
    } else if status.is_in_progress() {
        resource.claim.obstacle = Some(format!("it is {status}, so someone is at work on it"));
    } else if let Some(it) = members.iter().find(|it| must_stay(inventory, it)) {
        let id = it.physical_id().unwrap_or(it.logical_id());
        resource.claim.obstacle = Some(format!("it holds {} {id}, which must stay", it.kind()));
    }

    let has_failed = |it: &&StackResource| {
        *status == StackStatus::DeleteFailed && *it.status() == StackStatus::DeleteFailed
    };
    let (failed, edges) = (
        Vec::from_iter(members.iter().filter(has_failed)),
        &mut resource.edges,
    );
    edges.holds = members.iter().filter_map(member).collect();
    edges.failed_on = failed.iter().filter_map(|it| member(it)).collect();
    // An endpoint that GuardDuty added, for one, fails a subnet, and the VPC is never tried.
    if failed.iter().any(|it| is_held_by_the_vpc(it)) {
        let vpc = edges.holds.iter().find(|key| key.kind == Kind::Vpc);
        edges.failed_on.extend(vpc.cloned());
    }
    let failure = failure(stack, &failed);
    resource.set_record(Record { by_eksctl, failure });
    resource
}

async fn describe(cx: Cx<'_>, id: &str) -> Result<Option<(Stack, Resource)>> {
    let client = cx.clients.cloud_formation()?;
    let stack = client.describe_stack(id).await.or_absent()?;
    let Some(stack) = stack.filter(|it| *it.status() != StackStatus::DeleteComplete) else {
        return Ok(None);
    };
    let Some(evidence) = evidence(cx.inventory, &stack) else {
        // Whoever's it is, the next create fails on it. And one that was listed is not deleted yet.
        let listed = cx.inventory.get(KIND, stack.id()).is_some();
        let matters = listed
            || fixed_names(cx.inventory)
                .iter()
                .any(|it| it == stack.name());
        let mut resource = outline(cx.inventory, &stack, "its name".to_owned());
        resource.claim.doubt = Some("no tag or parameter says that it is the cluster's".to_owned());
        return Ok(matters.then_some((stack, resource)));
    };
    let id = stack.id();
    let mut members =
        Page::all(|it| async move { client.list_stack_resources(id, it.as_deref()).await }).await?;
    members.retain(is_held);
    let resource = weigh(cx.inventory, &stack, &evidence, &members);
    Ok(Some((stack, resource)))
}

async fn read(cx: Cx<'_>, ids: BTreeSet<&str>) -> Result<Vec<Resource>> {
    let (client, inventory) = (cx.clients.cloud_formation()?, cx.inventory);
    let found = try_join_all(Vec::from_iter(ids.iter().map(|id| describe(cx, id)))).await?;
    let found = BTreeMap::from_iter(found.into_iter().flatten().map(|it| (it.1.key.clone(), it)));
    let all = found
        .values()
        .map(|(_, it)| it)
        .chain(inventory.of_kind(KIND));
    let ours = BTreeMap::from_iter(all.map(|it| (it.name.clone(), it.key.clone())));
    let mut resources = Vec::new();
    for (stack, mut resource) in found.into_values() {
        let exports = stack
            .exports()
            .iter()
            .filter(|_| inventory.selection.selects(&resource) && !resource.is_deleting());
        let mut importers = BTreeSet::new();
        for export in exports {
            // CloudFormation refuses by itself, so without this read the delete tells.
            match Page::all(|it| async move { client.list_imports(export, it.as_deref()).await })
                .await
            {
                Ok(names) => importers.extend(names),
                Err(_) => break,
            }
        }
        for name in importers {
            match ours.get(&name) {
                Some(key) => resource.edges.used_by.push(User::new(key.clone())),
                None if resource.is_vetoed() => {}
                None => {
                    resource.claim.veto = Some(format!("imported by stack {name}, which stays"))
                }
            }
        }
        resources.push(resource);
    }
    Ok(resources)
}

fn held_vpc<'a>(stack: &Resource, inventory: &'a Inventory) -> Option<&'a Resource> {
    let key = stack.edges.holds.iter().find(|key| key.kind == Kind::Vpc)?;
    inventory.resources.get(key)
}

/// Others import from the cluster's stack, and attach Karpenter's policies, which no import shows.
fn goes_last(stack: &Resource) -> bool {
    let holds = |kind| stack.edges.holds.iter().any(|key| key.kind == kind);
    holds(Kind::Cluster)
        || holds(Kind::Vpc)
        || holds(Kind::Policy)
        || stack.name.ends_with("-cluster")
}

#[async_trait]
impl Descriptor for Stacks {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    /// The listing has no filter and no tags, so it is made once: the prefix finds, and the tag proves.
    async fn list(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (client, inventory) = (cx.clients.cloud_formation()?, cx.inventory);
        let fixed = fixed_names(inventory);
        let mut ids = BTreeSet::from_iter(inventory.ids(KIND).map(str::to_owned));
        let taken = taken(inventory, "arn:").filter(|id| id.contains(":stack/"));
        ids.extend(taken.map(str::to_owned));
        if inventory.unsaved.was_listed(KIND) {
            // A stack's name has no underscore, and asking for one that does is an error.
            let is_new = |name: &&String| {
                !name.contains('_') && !inventory.of_kind(KIND).any(|it| it.name == **name)
            };
            ids.extend(fixed.iter().filter(is_new).cloned());
        } else {
            let all = Page::all(|token| async move { client.list_stacks(token.as_deref()).await });
            let all = cx.scan.share(SPEC.plural, all).await?;
            let starts = ["eksctl", "EKS"].map(|maker| format!("{maker}-{}-", inventory.cluster));
            let likely =
                |name: &str| starts.iter().any(|it| name.starts_with(it)) || name == fixed[1];
            ids.extend(
                all.iter()
                    .filter(|it| likely(it.name()))
                    .map(|it| it.id().to_owned()),
            );
        }
        read(cx, ids.iter().map(String::as_str).collect()).await
    }

    async fn read(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, known.iter().map(|stack| stack.id()).collect()).await
    }

    async fn poll(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Seen>> {
        let mut seen = Vec::new();
        for before in known {
            let now = cx
                .clients
                .cloud_formation()?
                .describe_stack(before.id())
                .await
                .or_absent()?;
            seen.extend(
                now.filter(|it| *it.status() != StackStatus::DeleteComplete)
                    .map(|it| Seen {
                        changed: it.status().as_str() != before.state,
                        ..Seen::of(before, known)
                    }),
            );
        }
        Ok(seen)
    }

    /// Its routes and gateways go even under a tenant, and cut it off.
    fn decide(&self, stack: &Resource, inventory: &Inventory, _: &Options) -> Option<Decision> {
        let vpc = held_vpc(stack, inventory).filter(|_| !stack.is_deleting())?;
        let why = format!("it holds {vpc}, and {}", vpc::tenant(vpc, inventory)?);
        Some(Decision::remain(Cause::InUse, why))
    }

    fn edge_holds(&self, stack: &Resource, other: &Resource) -> bool {
        let holds = |kind| stack.edges.holds.iter().any(|key| key.kind == kind);
        // A security group that came later goes with the VPC, and so with the stack.
        let its_own = other
            .edges
            .goes_with
            .as_ref()
            .is_some_and(|owner| matches!(owner.kind, KIND | Kind::Vpc));
        match other.kind() {
            Kind::Cluster => true,
            KIND => goes_last(stack) && !goes_last(other),
            Kind::InstanceProfile => {
                !its_own
                    && other
                        .edges
                        .uses
                        .iter()
                        .any(|role| stack.edges.holds.contains(role))
            }
            _ => holds(Kind::Vpc) && !its_own,
        }
    }

    fn failure(&self, stack: &Resource) -> Option<Failure> {
        let text = stack.record::<Record>().failure.clone()?;
        Some(Failure {
            text,
            retry: Retry::WhenCleared,
        })
    }

    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(900))
    }

    fn is_protected_by_default(&self, stack: &Resource) -> bool {
        stack.record::<Record>().by_eksctl
    }

    async fn unprotect(&self, cx: Cx<'_>, stack: &Resource) -> Result<()> {
        cx.clients
            .cloud_formation()?
            .disable_termination_protection(stack.id())
            .await
    }

    async fn delete(&self, cx: Cx<'_>, stack: &Resource) -> Result<()> {
        if cx.inventory.presence != Presence::Gone {
            let why = "a cluster has the name, and the stack would take it or its parts";
            return Err(Error::new(ErrorKind::InUse, why));
        }
        cx.clients.cloud_formation()?.delete_stack(stack.id()).await
    }
}
