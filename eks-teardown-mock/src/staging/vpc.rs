//! Staging a VPC and the things that belong to it rather than to a cluster.

use eks_teardown_core::{
    Direction, Instance, NetworkInterface, Result, SecurityGroup, Tags, VpcPart, VpcPartKind,
};

use crate::aws::refuse;
use crate::state::State;
use crate::{Account, Kind, Origin, Resource};

/// The ids of a staged VPC.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StagedVpc {
    id: String,
    subnets: Vec<String>,
    default_group: String,
}

impl StagedVpc {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The ids of its two subnets.
    pub fn subnets(&self) -> &[String] {
        &self.subnets
    }

    /// The id of its default security group.
    pub fn default_group(&self) -> &str {
        &self.default_group
    }
}

impl State {
    fn add_part(
        &mut self,
        vpc: &str,
        kind: VpcPartKind,
        shape: impl FnOnce(VpcPart) -> VpcPart,
    ) -> String {
        let (prefix, state) = match kind {
            VpcPartKind::Subnet => ("subnet", "available"),
            VpcPartKind::Endpoint => ("vpce", "available"),
            VpcPartKind::InternetGateway => ("igw", "available"),
            VpcPartKind::NatGateway => ("nat", "available"),
            VpcPartKind::VpnGateway => ("vgw", "attached"),
            VpcPartKind::RouteTable => ("rtb", ""),
            VpcPartKind::NetworkAcl => ("acl", ""),
            _ => ("vpc", "available"),
        };
        let part = VpcPart::new(self.ec2_id(None, prefix))
            .with_vpc(Some(vpc))
            .with_state(state);
        self.insert(Resource::vpc_part(kind, shape(part)))
    }

    fn add_group_in(
        &mut self,
        origin: Option<&Origin>,
        vpc: &str,
        name: &str,
        tags: Tags,
    ) -> String {
        let group = SecurityGroup::new(self.ec2_id(origin, "sg"))
            .with_name(name)
            .with_vpc(Some(vpc));
        let id = self.insert(Resource::from(group.with_tags(tags)).with_origin_of(origin));
        self.add_rule(origin, &id, Direction::Egress, None);
        id
    }

    pub(crate) fn add_security_group(&mut self, origin: &Origin, name: &str, tags: Tags) -> String {
        let vpc = self.inner(origin).vpc.id.clone();
        self.add_group_in(Some(origin), &vpc, name, tags)
    }

    fn add_vpc(&mut self) -> StagedVpc {
        let id = self.ec2_id(None, "vpc");
        self.insert(
            VpcPart::new(&id)
                .with_vpc(Some(&id))
                .with_state("available"),
        );
        for kind in [VpcPartKind::RouteTable, VpcPartKind::NetworkAcl] {
            self.add_part(&id, kind, |it| it.with_built_in(true));
        }
        StagedVpc {
            subnets: (0..2)
                .map(|_| self.add_part(&id, VpcPartKind::Subnet, |it| it))
                .collect(),
            default_group: self.add_group_in(None, &id, "default", Tags::new()),
            id,
        }
    }

    pub(crate) fn shared_vpc(&mut self) -> StagedVpc {
        let vpc = self
            .vpc
            .take()
            .filter(|it| self.has(Kind::VpcPart(VpcPartKind::Vpc), &it.id));
        let vpc = vpc.unwrap_or_else(|| self.add_vpc());
        self.vpc.insert(vpc).clone()
    }

    /// An endpoint or a NAT gateway, with an interface in each of these subnets.
    fn add_with_interfaces(
        &mut self,
        (vpc, subnets): (&str, &[String]),
        kind: VpcPartKind,
        group: Option<&str>,
        shape: impl FnOnce(VpcPart) -> VpcPart,
    ) -> String {
        let id = self.add_part(vpc, kind, shape);
        let (label, interface_kind) = match kind {
            VpcPartKind::Endpoint => ("VPC Endpoint Interface", "vpc_endpoint"),
            _ => ("Interface for NAT Gateway", "nat_gateway"),
        };
        let mut interfaces = Vec::new();
        for subnet in subnets {
            let interface = self
                .new_interface(None, &format!("{label} {id}"))
                .with_kind(interface_kind);
            let interface = interface.with_vpc(Some(vpc)).with_subnet(Some(subnet));
            interfaces.push(self.insert(interface.with_security_groups(group).with_managed(true)));
        }
        self.edit(&id, |it: VpcPart| it.with_interfaces(interfaces));
        id
    }
}

impl Account {
    /// The VPC that clusters share unless they are given another. It is made on first use.
    pub fn vpc(&self) -> StagedVpc {
        self.state().shared_vpc()
    }

    /// Adds a VPC with two subnets, a main route table, and a default network ACL and security group.
    pub fn add_vpc(&self) -> StagedVpc {
        self.state().add_vpc()
    }

    /// Adds a subnet, a gateway, an endpoint or the like, with any interfaces, and gives its id.
    pub fn add_vpc_part(&self, vpc: &StagedVpc, kind: VpcPartKind) -> String {
        let mut state = self.state();
        match kind {
            VpcPartKind::NatGateway => state.add_with_interfaces(
                (&vpc.id, &vpc.subnets[..vpc.subnets.len().min(1)]),
                kind,
                None,
                |it| it,
            ),
            VpcPartKind::Endpoint => {
                let service = format!("com.amazonaws.{}.sts", state.region);
                state.add_with_interfaces(
                    (&vpc.id, &vpc.subnets),
                    kind,
                    Some(&vpc.default_group),
                    |it| it.with_service(Some(&service)),
                )
            }
            _ => state.add_part(&vpc.id, kind, |it| it),
        }
    }

    /// Adds a security group of no cluster, and gives its id.
    pub fn add_security_group(&self, vpc: &StagedVpc, name: &str, tags: impl Into<Tags>) -> String {
        self.state().add_group_in(None, &vpc.id, name, tags.into())
    }

    /// Adds what GuardDuty's runtime monitoring puts in a VPC, and gives the ids of its endpoint
    /// and its security group.
    pub fn add_guard_duty(&self, vpc: &StagedVpc) -> (String, String) {
        let mut state = self.state();
        let tags = Tags::from([("GuardDutyManaged", "true")]);
        let name = format!("GuardDutyManagedSecurityGroup-{}", vpc.id);
        let group = state.add_group_in(None, &vpc.id, &name, tags.clone());
        let service = format!("com.amazonaws.{}.guardduty-data", state.region);
        let shape = |it: VpcPart| it.with_service(Some(&service)).with_tags(tags);
        (
            state.add_with_interfaces(
                (&vpc.id, &vpc.subnets),
                VpcPartKind::Endpoint,
                Some(&group),
                shape,
            ),
            group,
        )
    }

    /// Deletes a VPC with its subnets, gateways and tables, as the tool that made it would. It is a
    /// `DependencyViolation` while an interface, an instance or a security group of another's making
    /// is in it.
    pub fn destroy_vpc(&self, vpc: &StagedVpc) -> Result<()> {
        let mut state = self.state();
        let here = Some(vpc.id());
        let parts = state.everything().filter(|it| {
            let own = |part: &VpcPart| part.vpc() == here;
            it.bare().is_some_and(own) && !it.tags().contains("GuardDutyManaged")
        });
        let parts: Vec<Resource> = parts.cloned().collect();
        let own: Vec<&String> = parts
            .iter()
            .filter_map(Resource::bare)
            .flat_map(VpcPart::interfaces)
            .collect();
        let holders = [
            state.ids_where(Kind::Instance, |it: &Instance| it.vpc() == here),
            state.ids_where(Kind::NetworkInterface, |it: &NetworkInterface| {
                it.vpc() == here && !own.iter().any(|id| *id == it.id())
            }),
            state.ids_where(Kind::SecurityGroup, |it: &SecurityGroup| {
                it.vpc() == here && it.name() != "default"
            }),
        ];
        if holders.iter().any(|it| !it.is_empty()) {
            return refuse(
                "DependencyViolation",
                format!(
                    "The vpc '{}' has dependencies and cannot be deleted.",
                    vpc.id
                ),
            );
        }
        for interface in own {
            state.take(Kind::NetworkInterface, interface);
        }
        for part in &parts {
            state.take(part.kind, &part.id);
        }
        state.remove_security_group(&vpc.default_group);
        Ok(())
    }
}
