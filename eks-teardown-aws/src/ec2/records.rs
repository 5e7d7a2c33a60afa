//! EC2's shapes as our records.

use aws_sdk_ec2::types as sdk;
use eks_teardown_core::{
    Direction, Instance, InstanceState, LaunchTemplate, NetworkInterface, Result, SecurityGroup,
    SecurityGroupRule, Tags, Volume, VolumeState, VpcPart,
};

use crate::reply::{id, required, time, word};

fn tags(tags: &[sdk::Tag]) -> Result<Tags> {
    tags!(tags)
}

fn managed(operator: Option<&sdk::OperatorResponse>) -> bool {
    operator.and_then(sdk::OperatorResponse::managed) == Some(true)
}

fn group_ids(groups: &[sdk::GroupIdentifier]) -> Result<Vec<&str>> {
    groups
        .iter()
        .map(|group| id(group.group_id(), "a security group's id"))
        .collect()
}

pub(super) fn instance(instance: &sdk::Instance) -> Result<Instance> {
    let state = instance.state().and_then(sdk::InstanceState::name);
    Ok(
        Instance::new(id(instance.instance_id(), "an instance's id")?)
            .with_state(word::<InstanceState>(state, "an instance's state")?)
            .with_vpc(instance.vpc_id())
            .with_tags(tags(instance.tags())?)
            .with_security_groups(group_ids(instance.security_groups())?)
            .with_instance_profile(
                instance
                    .iam_instance_profile()
                    .and_then(|profile| profile.arn()),
            )
            .with_launched_at(time(instance.launch_time()))
            .with_managed(managed(instance.operator())),
    )
}

pub(super) fn interface(interface: &sdk::NetworkInterface) -> Result<NetworkInterface> {
    let v4 = interface
        .private_ip_addresses()
        .iter()
        .filter_map(|entry| entry.private_ip_address());
    let v6 = interface
        .ipv6_addresses()
        .iter()
        .filter_map(|entry| entry.ipv6_address());
    let v4_prefixes = interface
        .ipv4_prefixes()
        .iter()
        .filter_map(|entry| entry.ipv4_prefix());
    let v6_prefixes = interface
        .ipv6_prefixes()
        .iter()
        .filter_map(|entry| entry.ipv6_prefix());
    let status = required(interface.status(), "an interface's status")?;
    Ok(
        NetworkInterface::new(id(interface.network_interface_id(), "an interface's id")?)
            .with_description(interface.description().unwrap_or_default())
            .with_kind(interface.interface_type().map_or("", |kind| kind.as_str()))
            .with_available(*status == sdk::NetworkInterfaceStatus::Available)
            .with_vpc(interface.vpc_id())
            .with_subnet(interface.subnet_id())
            .with_security_groups(group_ids(interface.groups())?)
            .with_instance(
                interface
                    .attachment()
                    .and_then(|attachment| attachment.instance_id()),
            )
            .with_addresses(v4.chain(v6))
            .with_prefixes(v4_prefixes.chain(v6_prefixes))
            .with_managed(
                interface.requester_managed() == Some(true) || managed(interface.operator()),
            )
            .with_tags(tags(interface.tag_set())?),
    )
}

pub(super) fn security_group(group: &sdk::SecurityGroup) -> Result<SecurityGroup> {
    Ok(
        SecurityGroup::new(id(group.group_id(), "a security group's id")?)
            .with_name(id(group.group_name(), "a security group's name")?)
            .with_vpc(group.vpc_id())
            .with_tags(tags(group.tags())?),
    )
}

pub(super) fn rule(rule: &sdk::SecurityGroupRule) -> Result<SecurityGroupRule> {
    let egress = required(rule.is_egress(), "a rule's direction")?;
    Ok(
        SecurityGroupRule::new(id(rule.security_group_rule_id(), "a rule's id")?)
            .with_group(id(rule.group_id(), "a rule's group")?)
            .with_direction(if egress {
                Direction::Egress
            } else {
                Direction::Ingress
            })
            .with_refers_to(
                rule.referenced_group_info()
                    .and_then(|group| group.group_id()),
            )
            .with_tags(tags(rule.tags())?),
    )
}

pub(super) fn volume(volume: &sdk::Volume) -> Result<Volume> {
    let attachments = volume.attachments();
    Ok(Volume::new(id(volume.volume_id(), "a volume's id")?)
        .with_state(word::<VolumeState>(volume.state(), "a volume's state")?)
        .with_size_gib(volume.size().map_or(0, i32::unsigned_abs))
        .with_instances(
            attachments
                .iter()
                .filter_map(|attachment| attachment.instance_id()),
        )
        .with_deleted_with_instance(
            attachments
                .iter()
                .any(|attachment| attachment.delete_on_termination() == Some(true)),
        )
        .with_created_at(time(volume.create_time()))
        .with_tags(tags(volume.tags())?))
}

pub(super) fn launch_template(template: &sdk::LaunchTemplate) -> Result<LaunchTemplate> {
    Ok(
        LaunchTemplate::new(id(template.launch_template_id(), "a template's id")?)
            .with_name(id(template.launch_template_name(), "a template's name")?)
            .with_created_at(time(template.create_time()))
            .with_managed(managed(template.operator()))
            .with_tags(tags(template.tags())?),
    )
}

fn part(own_id: Option<&str>, vpc: Option<&str>, own_tags: &[sdk::Tag]) -> Result<VpcPart> {
    Ok(VpcPart::new(id(own_id, "an id")?)
        .with_vpc(vpc)
        .with_tags(tags(own_tags)?))
}

/// The model spells an endpoint's states with a capital, and EC2 does not.
fn state(state: Option<&impl AsRef<str>>) -> String {
    state.map_or("", AsRef::as_ref).to_ascii_lowercase()
}

pub(super) fn vpc(vpc: &sdk::Vpc) -> Result<VpcPart> {
    Ok(part(vpc.vpc_id(), vpc.vpc_id(), vpc.tags())?.with_state(state(vpc.state())))
}

pub(super) fn subnet(subnet: &sdk::Subnet) -> Result<VpcPart> {
    Ok(part(subnet.subnet_id(), subnet.vpc_id(), subnet.tags())?.with_state(state(subnet.state())))
}

pub(super) fn endpoint(endpoint: &sdk::VpcEndpoint) -> Result<VpcPart> {
    Ok(part(
        endpoint.vpc_endpoint_id(),
        endpoint.vpc_id(),
        endpoint.tags(),
    )?
    .with_state(state(endpoint.state()))
    .with_service(endpoint.service_name())
    .with_interfaces(endpoint.network_interface_ids()))
}

pub(super) fn internet_gateway(gateway: &sdk::InternetGateway) -> Result<VpcPart> {
    let attachment = gateway.attachments().first();
    let vpc = attachment.and_then(|attachment| attachment.vpc_id());
    Ok(part(gateway.internet_gateway_id(), vpc, gateway.tags())?
        .with_state(state(attachment.and_then(|attachment| attachment.state()))))
}

pub(super) fn nat_gateway(gateway: &sdk::NatGateway) -> Result<VpcPart> {
    let addresses = gateway.nat_gateway_addresses().iter();
    let mut interfaces: Vec<_> = addresses
        .filter_map(|address| address.network_interface_id())
        .collect();
    // Each of an interface's addresses has an entry.
    interfaces.sort_unstable();
    interfaces.dedup();
    Ok(
        part(gateway.nat_gateway_id(), gateway.vpc_id(), gateway.tags())?
            .with_state(state(gateway.state()))
            .with_interfaces(interfaces),
    )
}

pub(super) fn vpn_gateway(gateway: &sdk::VpnGateway) -> Result<VpcPart> {
    // Past attachments stay listed beside the one that holds.
    let attachment = gateway
        .vpc_attachments()
        .iter()
        .min_by_key(|attachment| attachment.state() == Some(&sdk::AttachmentStatus::Detached));
    let vpc = attachment.and_then(|attachment| attachment.vpc_id());
    let state = attachment.map_or_else(
        || state(gateway.state()),
        |attachment| state(attachment.state()),
    );
    Ok(part(gateway.vpn_gateway_id(), vpc, gateway.tags())?.with_state(state))
}

pub(super) fn route_table(table: &sdk::RouteTable) -> Result<VpcPart> {
    let main = table
        .associations()
        .iter()
        .any(|association| association.main() == Some(true));
    Ok(part(table.route_table_id(), table.vpc_id(), table.tags())?.with_built_in(main))
}

pub(super) fn network_acl(acl: &sdk::NetworkAcl) -> Result<VpcPart> {
    Ok(part(acl.network_acl_id(), acl.vpc_id(), acl.tags())?
        .with_built_in(acl.is_default() == Some(true)))
}
