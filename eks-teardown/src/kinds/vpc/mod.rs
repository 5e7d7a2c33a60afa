//! The cluster's VPC, with its subnets, gateways, endpoints, routes and security groups.
//!
//! Endpoints, gateways and routes can be deleted under a tenant, which is then cut off. So every step
//! of the deletion follows a read that has looked for one.

mod tenants;

use std::collections::BTreeSet;
use std::time::Duration;

use eks_teardown_core::VpcPartKind as Part;
use eks_teardown_core::{
    Direction, Error, ErrorKind, Filter, NetworkInterface, Operation, OrAbsent, Page, Result,
    SecurityGroup, SecurityGroupRule, VpcPart, async_trait,
};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

pub(super) use self::tenants::tenant;
use self::tenants::{held, is_the_networks, sharer};
use super::ec2::Query;
use super::evidence::kept;
use super::security_group::{revoke, user};
use super::{Cx, Descriptor, Edge, Spec};
use crate::inventory::Key;
use crate::verdict::Decision;
use crate::{Cause, Guard, Inventory, Kind, Options, Refusal, Remedy, Resource};

const KIND: Kind = Kind::Vpc;

/// What can be in a VPC, and so must have gone before it.
const INSIDE: [Kind; 6] = [
    Kind::LoadBalancer,
    Kind::AutoScalingGroup,
    Kind::Instance,
    Kind::NetworkInterface,
    Kind::TargetGroup,
    Kind::SecurityGroup,
];

/// Its own parts, in the order in which they go.
const PARTS: [Part; 7] = [
    Part::Endpoint,
    Part::NatGateway,
    Part::InternetGateway,
    Part::EgressOnlyInternetGateway,
    Part::Subnet,
    Part::RouteTable,
    Part::NetworkAcl,
];

static SPEC: Spec = Spec {
    noun: "VPC",
    plural: "the VPC",
    evidence: "`--delete-vpc` names it, or a stack of the cluster holds it. It is also listed if \
               its `Name` tag is `NAME` or `NAME-vpc`",
    edges: &[
        Edge::FoundThrough(Kind::Stack),
        Edge::FoundThrough(Kind::LoadBalancer),
        Edge::GoesWith(Kind::Stack),
        Edge::Outlasts(Kind::Cluster),
        Edge::Outlasts(INSIDE[0]),
        Edge::Outlasts(INSIDE[1]),
        Edge::Outlasts(INSIDE[2]),
        Edge::Outlasts(INSIDE[3]),
        Edge::Outlasts(INSIDE[4]),
        Edge::Outlasts(INSIDE[5]),
        Edge::Outlasts(Kind::Stack),
    ],
    operations: &[
        Operation::DescribeVpcs,
        Operation::DescribeSubnets,
        Operation::DescribeVpcEndpoints,
        Operation::DescribeNatGateways,
        Operation::DescribeInternetGateways,
        Operation::DescribeEgressOnlyInternetGateways,
        Operation::DescribeRouteTables,
        Operation::DescribeNetworkAcls,
        Operation::DescribeVpcPeeringConnections,
        Operation::DescribeTransitGatewayVpcAttachments,
        Operation::DescribeVpnGateways,
        Operation::DeleteVpcEndpoints,
        Operation::DeleteNatGateway,
        Operation::DetachInternetGateway,
        Operation::DeleteInternetGateway,
        Operation::DeleteEgressOnlyInternetGateway,
        Operation::DeleteSubnet,
        Operation::DeleteRouteTable,
        Operation::DeleteNetworkAcl,
        Operation::DeleteVpc,
    ],
    record: Spec::record_of::<Record>(),
    ..Spec::DEFAULT
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// Why it is not the cluster's alone, whatever uses it.
    shared: Option<String>,
    /// Its parts, each by its place in [`PARTS`], with whether it is being deleted.
    parts: Vec<(usize, String, bool)>,
    /// The rules by which one of its groups refers to another: group, rule, and whether it is egress.
    references: Vec<(String, String, bool)>,
}

pub(super) struct Vpcs;

fn is_over(part: &VpcPart) -> bool {
    let state = part.state().to_lowercase();
    matches!(
        &*state,
        "deleted" | "failed" | "rejected" | "expired" | "detached"
    )
}

/// The parts of each of these kinds, and apart from them those that are over.
async fn parts_and_remains(
    cx: Cx<'_>,
    id: &str,
    kinds: impl Iterator<Item = Part>,
) -> Result<(Vec<Vec<VpcPart>>, Vec<VpcPart>)> {
    let ec2 = cx.clients.ec2()?;
    let mut found = try_join_all(Vec::from_iter(kinds.map(|kind| ec2.parts_of(kind, id)))).await?;
    let over = (found.iter_mut()).flat_map(|it| it.extract_if(.., |part| is_over(part)));
    let over = Vec::from_iter(over);
    Ok((found, over))
}

async fn parts(
    cx: Cx<'_>,
    id: &str,
    kinds: impl Iterator<Item = Part>,
) -> Result<Vec<Vec<VpcPart>>> {
    Ok(parts_and_remains(cx, id, kinds).await?.0)
}

/// The internet gateways that an earlier step detached. Nothing but our record ties them to the VPC.
async fn detached(cx: Cx<'_>, vpc: &Key) -> Result<Vec<(usize, String, bool)>> {
    let before = cx
        .inventory
        .resources
        .get(vpc)
        .map(|it| it.record::<Record>().parts.clone());
    let mut found = Vec::new();
    for (place, id, _) in before.unwrap_or_default() {
        if PARTS.get(place) == Some(&Part::InternetGateway) {
            let (ec2, by) = (
                cx.clients.ec2()?,
                &[Filter::new("internet-gateway-id", [&id])],
            );
            let page = |it: Option<String>| async move {
                ec2.describe_vpc_parts(Part::InternetGateway, by, it.as_deref())
                    .await
            };
            if !Page::matching(page, |it| it.vpc().is_none())
                .await?
                .is_empty()
            {
                found.push((place, id, false));
            }
        }
    }
    Ok(found)
}

/// Adds its parts and all that uses it.
async fn inspect(cx: Cx<'_>, found: &VpcPart, vpc: &mut Resource) -> Result<()> {
    let (inventory, id) = (cx.inventory, found.id());
    let in_it = || Query::default().or("vpc-id", [id]);
    // A NAT gateway's interface can outlast it.
    let (by_place, over) = parts_and_remains(cx, id, PARTS.into_iter()).await?;
    let own = Vec::from_iter(by_place.iter().flatten().chain([found]));
    let groups = in_it().read::<SecurityGroup>(cx).await?;
    let rules = Query::default().or("group-id", groups.iter().map(SecurityGroup::id));
    let rules = rules.read::<SecurityGroupRule>(cx).await?;
    let mut record = Record {
        parts: detached(cx, &vpc.key).await?,
        shared: sharer(cx, found, &own).await?,
        references: Vec::new(),
    };
    // Last, so that as little time as can be passes between this and a delete.
    let interfaces = in_it().read::<NetworkInterface>(cx).await?;

    let mut tagged = (own.iter().map(|it| (it.id(), it.tags())))
        .chain(groups.iter().map(|it| (it.id(), it.tags())))
        .chain(rules.iter().map(|it| (it.id(), it.tags())));
    record.shared =
        (record.shared).or_else(|| tagged.find_map(|(id, tags)| held(inventory, id, tags)));
    for (place, parts) in by_place.iter().enumerate() {
        for part in parts.iter().filter(|it| !it.built_in()) {
            let going = part.state().eq_ignore_ascii_case("deleting");
            record.parts.push((place, part.id().to_owned(), going));
        }
    }
    for rule in rules
        .iter()
        .filter(|it| it.refers_to().is_some_and(|other| other != it.group()))
    {
        let egress = rule.direction() == Direction::Egress;
        record
            .references
            .push((rule.group().to_owned(), rule.id().to_owned(), egress));
    }
    vpc.set_record(record);
    let ever = Vec::from_iter(own.into_iter().chain(&over));
    let users = interfaces.iter().filter(|it| !is_the_networks(it, &ever));
    vpc.edges.used_by = users.map(|it| user(inventory, it)).collect();
    let groups = groups.iter().filter(|it| it.name() != "default");
    vpc.edges.holds = Key::all(Kind::SecurityGroup, groups.map(SecurityGroup::id));
    Ok(())
}

async fn read(cx: Cx<'_>, id: &str) -> Result<Option<Resource>> {
    let (inventory, key) = (cx.inventory, Key::new(KIND, id));
    let Some(found) = parts(cx, id, [Part::Vpc].into_iter()).await?.concat().pop() else {
        return Ok(None);
    };
    let named = inventory.selection.delete_vpc.as_deref() == Some(id);
    let evidence = match (inventory.holder(&key), found.tags().get("Name")) {
        (Some(stack), _) => format!("in {}", stack.name),
        _ if named => "named by the caller".to_owned(),
        (None, Some(name))
            if matches!(
                name.strip_prefix(inventory.cluster.as_str()),
                Some("" | "-vpc")
            ) =>
        {
            format!("the cluster's; tag Name={name}")
        }
        // Left out, it would pass for deleted.
        _ if inventory.resources.contains_key(&key) => "it was the cluster's".to_owned(),
        _ => return Ok(None),
    };
    let mut vpc = Resource::new(KIND, id, evidence);
    vpc.claim.related = true;
    vpc.claim.proven = true;
    vpc.claim.veto = kept(found.tags());
    let gateways = parts(cx, id, [Part::NatGateway].into_iter())
        .await?
        .concat();
    vpc.edges.uses = Key::all(
        Kind::Address,
        gateways.iter().flat_map(VpcPart::allocations),
    );
    let interfaces = gateways.iter().flat_map(VpcPart::interfaces);
    (vpc.edges.uses).extend(Key::all(Kind::NetworkInterface, interfaces));
    if !gateways.is_empty() {
        let ids = Vec::from_iter(gateways.iter().map(VpcPart::id)).join(", ");
        vpc.bills = Some(format!("its NAT gateway {ids} and that gateway's address"));
    }
    if named
        || inventory
            .holder(&key)
            .is_some_and(|stack| inventory.selection.selects(stack))
    {
        inspect(cx, &found, &mut vpc).await?;
    }
    Ok(Some(vpc))
}

#[async_trait]
impl Descriptor for Vpcs {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    async fn list(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let inventory = cx.inventory;
        let named = inventory
            .selection
            .delete_vpc
            .as_deref()
            .into_iter()
            .chain(inventory.vpc());
        let mut found = Vec::new();
        for id in BTreeSet::from_iter(
            named
                .chain(inventory.ids(KIND))
                .chain(inventory.held_ids(KIND)),
        ) {
            found.extend(read(cx, id).await?);
        }
        Ok(found)
    }

    fn decide(&self, vpc: &Resource, inventory: &Inventory, _: &Options) -> Option<Decision> {
        Some(match tenant(vpc, inventory) {
            Some(why) => Decision::remain(Cause::InUse, why),
            None => Decision::delete(
                "with its subnets, gateways, endpoints, routes and security groups",
            ),
        })
    }

    fn guard(&self, vpc: &Resource, inventory: &Inventory, _: &Options) -> Option<Refusal> {
        let named = inventory.selection.delete_vpc.as_deref() == Some(vpc.id());
        let stack = inventory
            .holder(&vpc.key)
            .filter(|it| !inventory.selection.selects(it));
        if let Some(stack) = stack.filter(|_| named) {
            let met = format!("{vpc} goes only with stack {}, which holds it", stack.name);
            return Some(Refusal::unless(
                Guard::VpcInUse,
                &met,
                Remedy::Include(stack.kind()),
            ));
        }
        let why = tenant(vpc, inventory).filter(|_| named)?;
        Some(Refusal::new(
            Guard::VpcInUse,
            format!("{vpc} cannot be deleted: {why}."),
        ))
    }

    fn edge_holds(&self, vpc: &Resource, other: &Resource) -> bool {
        other.edges.goes_with.as_ref() != Some(&vpc.key) && !other.edges.holds.contains(&vpc.key)
    }

    /// Interfaces with public addresses have been seen to hold a gateway for 20 minutes.
    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(25 * 60))
    }

    /// It goes as far as it can, and answers `InUse` until its parts have gone.
    async fn delete(&self, cx: Cx<'_>, vpc: &Resource) -> Result<()> {
        let (ec2, record) = (cx.clients.ec2()?, vpc.record::<Record>());
        let of = |kinds: &'static [Part]| {
            let parts = record
                .parts
                .iter()
                .filter_map(|(place, id, going)| Some((*PARTS.get(*place)?, id, *going)));
            parts.filter(move |(kind, ..)| kinds.contains(kind))
        };
        let mut slow = Vec::new();
        for (kind, id, going) in of(&PARTS[..2]) {
            if !going {
                ec2.delete_vpc_part(kind, id).await.or_absent()?;
            }
            slow.push(id.as_str());
        }
        if !slow.is_empty() {
            return Err(Error::new(
                ErrorKind::InUse,
                format!("{} is being deleted", slow.join(", ")),
            ));
        }
        for (kind, id, _) in of(&PARTS[2..4]) {
            if kind.detachment().is_some() {
                ec2.detach_vpc_part(kind, id, vpc.id()).await.or_absent()?;
            }
            ec2.delete_vpc_part(kind, id).await.or_absent()?;
        }
        for (group, rule, egress) in &record.references {
            revoke(cx, group, rule, *egress).await.or_absent()?;
        }
        for group in &vpc.edges.holds {
            ec2.delete_security_group(&group.id).await.or_absent()?;
        }
        for (kind, id, _) in of(&PARTS[4..]) {
            ec2.delete_vpc_part(kind, id).await.or_absent()?;
        }
        ec2.delete_vpc_part(Part::Vpc, vpc.id()).await
    }
}
