//! Holders other than network interfaces: the parts of a VPC, security groups and their rules.

use eks_teardown_core::{Direction, SecurityGroup, SecurityGroupRule, VpcPart, VpcPartKind};

use super::{Holder, HolderOwner, Waiting, owner};

/// What must go before a VPC, in an order in which it can be deleted: the kind, its name in JSON
/// and in words, and what to do.
#[rustfmt::skip]
pub(super) const OF_A_VPC: [(VpcPartKind, &str, &str, &str); 7] = [
    (VpcPartKind::Endpoint, "vpc-endpoint", "VPC endpoint", "Delete the endpoint."),
    (VpcPartKind::NatGateway, "nat-gateway", "NAT gateway", "Delete the gateway."),
    (VpcPartKind::InternetGateway, "internet-gateway", "internet gateway",
        "Detach it once nothing in the VPC has a public address."),
    (VpcPartKind::VpnGateway, "vpn-gateway", "virtual private gateway", "Detach it."),
    (VpcPartKind::Subnet, "subnet", "subnet", "Delete it once its network interfaces are gone."),
    (VpcPartKind::RouteTable, "route-table", "route table", "Delete it after its subnets."),
    (VpcPartKind::NetworkAcl, "network-acl", "network ACL", "Delete it after its subnets."),
];

/// EC2 goes on listing these for a while, though they hold nothing.
pub(super) fn is_gone(part: &VpcPart) -> bool {
    matches!(part.state(), "deleted" | "detached")
}

pub(super) fn is_going(part: &VpcPart) -> bool {
    matches!(part.state(), "deleting" | "detaching")
}

/// `None` for a part that holds nothing.
pub(super) fn part(
    part: &VpcPart,
    kind: &'static str,
    words: &str,
    advice: &str,
) -> Option<Holder> {
    if part.built_in() || is_gone(part) || (kind == "nat-gateway" && part.state() == "failed") {
        return None;
    }
    let holder = Holder::new(part.id(), kind, describe(part, words)).owned_by(owner_of(part));
    Some(if is_going(part) {
        holder.advise(Waiting::Helps, format!("Wait: it is {}.", part.state()))
    } else if holder.owner == HolderOwner::GuardDuty {
        holder.advise(Waiting::DoesNotHelp, owner::GUARDDUTY_ADVICE)
    } else {
        holder.advise(Waiting::DoesNotHelp, advice)
    })
}

pub(super) fn describe(part: &VpcPart, words: &str) -> String {
    match part.service() {
        Some(service) => format!("{words} for {service}"),
        None => words.to_owned(),
    }
}

pub(super) fn owner_of(part: &VpcPart) -> HolderOwner {
    let service = part.service().unwrap_or_default();
    if service
        .trim_end_matches("-fips")
        .ends_with(".guardduty-data")
    {
        HolderOwner::GuardDuty
    } else {
        owner::of(part.tags())
    }
}

/// EC2 lets no other group have this name.
pub(super) fn is_default(group: &SecurityGroup) -> bool {
    group.name() == "default"
}

pub(super) fn group(group: &SecurityGroup) -> Holder {
    let owner = owner::of(group.tags());
    let advice = match owner {
        HolderOwner::GuardDuty => owner::GUARDDUTY_ADVICE.to_owned(),
        _ => owner::advice(
            group.tags(),
            "Delete it once no interface or rule refers to it.",
        ),
    };
    Holder::new(
        group.id(),
        "security-group",
        format!("security group {}", group.name()),
    )
    .owned_by(owner)
    .advise(Waiting::DoesNotHelp, advice)
}

pub(super) fn vpc_of_default_group(vpc: &str) -> Holder {
    Holder::new(vpc, "vpc", "the VPC whose default security group this is").advise(
        Waiting::DoesNotHelp,
        "Leave the group: it cannot be deleted alone, and goes with its VPC.",
    )
}

/// `groups` holds the rule's own group, if that could be read.
pub(super) fn rule(rule: &SecurityGroupRule, groups: &[SecurityGroup]) -> Holder {
    let direction = match rule.direction() {
        Direction::Egress => "egress",
        _ => "ingress",
    };
    let (id, group_id) = (rule.id(), rule.group());
    let group = groups.iter().find(|it| it.id() == group_id);
    let name = group
        .map(|it| format!(" ({})", it.name()))
        .unwrap_or_default();
    let what = format!("{direction} rule of security group {group_id}{name} that refers to it");
    let advice = format!(
        "Revoke this one rule: `aws ec2 revoke-security-group-{direction} --group-id {group_id} \
         --security-group-rule-ids {id}`."
    );
    Holder::new(id, "security-group-rule", what)
        .inside(group_id)
        .owned_by(group.map_or(HolderOwner::Unknown, |it| owner::of(it.tags())))
        .advise(Waiting::DoesNotHelp, advice)
}
