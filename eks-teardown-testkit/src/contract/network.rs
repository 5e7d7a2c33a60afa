//! VPCs, security groups and network interfaces. Beside each resource stands one that a filter
//! must leave out, so that a filter that is ignored fails the check.

use eks_teardown_core::Direction::{Egress, Ingress};
use eks_teardown_core::ErrorKind::{InUse, NotFound};
use eks_teardown_core::{Direction, Filter, Result, SecurityGroupRule, VpcPart, VpcPartKind};

use super::probe::{Probe, fails, one, sorted};
use crate::Blueprint;

pub(super) fn by(name: &str, value: &str) -> [Filter; 1] {
    [Filter::new(name, [value])]
}

/// The three ways to ask for what has [`Probe::tags`] of this label.
pub(super) fn by_tag(probe: &Probe<'_>, label: &str) -> Vec<[Filter; 1]> {
    let tags = probe.tags(label);
    let ways = |(key, value)| {
        [
            by(&format!("tag:{key}"), value),
            by("tag-key", key),
            by("tag-value", value),
        ]
    };
    tags.iter().flat_map(ways).collect()
}

pub(super) async fn vpc_parts(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let network = probe.network().await?;
    let vpc = network.vpc.as_str();
    let gateway = probe
        .make(Blueprint::InternetGateway { vpc }, "network")
        .await?;
    let parts = async |kind, name, value| -> Result<Vec<VpcPart>> {
        let filters = &by(name, value);
        Ok(all!(token => ec2.describe_vpc_parts(kind, filters, token)))
    };
    eventually!(probe, {
        same!(
            one(parts(VpcPartKind::Vpc, "vpc-id", vpc).await?)?.id(),
            vpc
        );
        let subnets = parts(VpcPartKind::Subnet, "vpc-id", vpc).await?;
        same!(
            sorted(&subnets, VpcPart::id),
            sorted(&network.subnets, String::as_str)
        );
        let subnet = one(parts(VpcPartKind::Subnet, "subnet-id", &network.subnets[0]).await?)?;
        same!((subnet.vpc(), subnet.state()), (Some(vpc), "available"));
        let found = one(parts(VpcPartKind::InternetGateway, "attachment.vpc-id", vpc).await?)?;
        same!((found.id(), found.vpc()), (gateway.as_str(), Some(vpc)));
        for kind in [VpcPartKind::RouteTable, VpcPartKind::NetworkAcl] {
            let part = one(parts(kind, "vpc-id", vpc).await?)?;
            same!((part.vpc(), part.built_in()), (Some(vpc), true));
        }
        same!(parts(VpcPartKind::Endpoint, "vpc-id", vpc).await?, []);
        same!(parts(VpcPartKind::NatGateway, "vpc-id", vpc).await?, []);
        same!(
            parts(VpcPartKind::VpnGateway, "attachment.vpc-id", vpc).await?,
            []
        );
    });
    Ok(())
}

pub(super) async fn security_groups(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let vpc = probe.network().await?.vpc.as_str();
    let id = &probe.security_group("group").await?;
    probe.security_group("group2").await?;
    let (by_id, by_vpc) = (&by("group-id", id), &by("vpc-id", vpc));
    eventually!(probe, {
        for filters in by_tag(probe, "group").iter().chain([by_id]) {
            let group = one(all!(token => ec2.describe_security_groups(filters, token)))?;
            same!((group.id(), group.vpc()), (id.as_str(), Some(vpc)));
            same!(group.name(), probe.name("group"));
            same!(*group.tags(), probe.tags("group"));
        }
        let in_vpc = all!(token => ec2.describe_security_groups(by_vpc, token));
        same!(in_vpc.iter().any(|group| group.id() == id), true);
        same!(in_vpc.iter().all(|group| group.vpc() == Some(vpc)), true);
    });
    let starred = &by("tag-value", &probe.name("group*"));
    same!(
        all!(token => ec2.describe_security_groups(starred, token)),
        []
    );
    ec2.delete_security_group(id).await?;
    eventually!(probe, {
        same!(
            all!(token => ec2.describe_security_groups(by_id, token)),
            []
        );
    });
    fails(NotFound, ec2.delete_security_group(id).await)
}

/// A group with a rule that refers to another: that group, the other, and the rule.
async fn referring(probe: &Probe<'_>, label: &str, direction: Direction) -> Result<[String; 3]> {
    let group = probe.security_group(label).await?;
    let other = probe.security_group(&format!("{label}-other")).await?;
    let rule = Blueprint::Rule {
        group: &group,
        direction,
        refers_to: &other,
    };
    let rule = probe.make(rule, label).await?;
    Ok([group, other, rule])
}

pub(super) async fn rules(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    for (label, direction) in [("rule-in", Ingress), ("rule-out", Egress)] {
        let [group, other, id] = &referring(probe, label, direction).await?;
        let filters = &by("group-id", group);
        let references = async || -> Result<Vec<SecurityGroupRule>> {
            let mut rules = all!(token => ec2.describe_security_group_rules(filters, token));
            rules.retain(|rule| rule.group() != group || rule.refers_to().is_some());
            Ok(rules)
        };
        eventually!(probe, {
            let rule = one(references().await?)?;
            same!((rule.id(), rule.direction()), (id.as_str(), direction));
            same!(rule.refers_to(), Some(other.as_str()));
        });
        ec2.revoke_rules(group, direction, std::slice::from_ref(id))
            .await?;
        eventually!(probe, {
            same!(references().await?, []);
        });
    }
    Ok(())
}

async fn reference_filter(
    probe: &Probe<'_>,
    label: &str,
    direction: Direction,
    filter: &str,
) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let [group, other, _] = &referring(probe, label, direction).await?;
    let filters = &by(filter, other);
    eventually!(probe, {
        same!(
            one(all!(token => ec2.describe_security_groups(filters, token)))?.id(),
            group
        );
    });
    Ok(())
}

pub(super) async fn ingress_reference_filter(probe: &Probe<'_>) -> Result<()> {
    reference_filter(probe, "filter-in", Ingress, "ip-permission.group-id").await
}

pub(super) async fn egress_reference_filter(probe: &Probe<'_>) -> Result<()> {
    reference_filter(probe, "filter-out", Egress, "egress.ip-permission.group-id").await
}

pub(super) async fn security_group_in_use(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let [group, other, rule] = &referring(probe, "held", Ingress).await?;
    let filters = &by("group-id", group);
    eventually!(probe, {
        let rules = all!(token => ec2.describe_security_group_rules(filters, token));
        same!(sorted(&rules, SecurityGroupRule::id).contains(rule), true);
    });
    fails(InUse, ec2.delete_security_group(other).await)?;
    ec2.revoke_rules(group, Ingress, std::slice::from_ref(rule))
        .await?;
    eventually!(probe, {
        ec2.delete_security_group(other).await?;
    });
    Ok(())
}

pub(super) async fn interfaces(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let network = probe.network().await?;
    let mut made = Vec::new();
    for (label, subnet, address) in [("eni", 0, "10.0.0.200"), ("eni2", 1, "10.0.1.200")] {
        let group = probe.security_group(label).await?;
        let interface = Blueprint::Interface {
            subnet: &network.subnets[subnet],
            group: &group,
            description: &probe.name(label),
            address,
        };
        made.push((probe.make(interface, label).await?, group));
    }
    let (id, group) = &made[0];
    let [in_vpc] = by("vpc-id", &network.vpc);
    let by_id = by("network-interface-id", id);
    let mut ways = by_tag(probe, "eni");
    ways.extend([
        by_id.clone(),
        by("description", &probe.name("eni")),
        by("group-id", group),
        by("addresses.private-ip-address", "10.0.0.200"),
        by("subnet-id", &network.subnets[0]),
    ]);
    eventually!(probe, {
        for [way] in &ways {
            let filters = &[way.clone(), in_vpc.clone()];
            let found = one(all!(token => ec2.describe_network_interfaces(filters, token)))?;
            same!(
                (found.id(), found.available(), found.instance()),
                (id.as_str(), true, None)
            );
            same!(found.description(), probe.name("eni"));
            same!(found.addresses(), ["10.0.0.200"]);
            same!(found.security_groups(), [group.as_str()]);
            same!(*found.tags(), probe.tags("eni"));
        }
    });
    ec2.delete_network_interface(id).await?;
    eventually!(probe, {
        same!(
            all!(token => ec2.describe_network_interfaces(&by_id, token)),
            []
        );
    });
    fails(NotFound, ec2.delete_network_interface(id).await)
}
