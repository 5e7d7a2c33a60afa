//! EC2's calls.

use eks_teardown_core::{
    Direction, Ec2Api, Error, Filter, Instance, LaunchTemplate, NetworkInterface, Operation, Page,
    Result, SecurityGroup, SecurityGroupRule, Volume, VolumeState, VpcPart, VpcPartKind,
    async_trait,
};

use super::filter::{id_filter, unescape};
use super::refuse;
use crate::call::{Aim, Server};
use crate::state::State;
use crate::{Delay, Kind, Origin, Record, Resource, Scope};

fn missing(code: &str, id: &str) -> Error {
    Error::from_code(
        &format!("{code}.NotFound"),
        format!("The ID '{id}' does not exist"),
    )
}

impl State {
    /// Whether an interface, an instance or another group's rule keeps a security group alive.
    pub(crate) fn is_held(&self, group: &str) -> bool {
        let among = |groups: &[String]| groups.iter().any(|it| it == group);
        let mut interfaces = self
            .all(Kind::NetworkInterface)
            .filter_map(Resource::bare::<NetworkInterface>);
        let mut instances = self
            .all(Kind::Instance)
            .filter_map(Resource::bare::<Instance>);
        let mut rules = self
            .all(Kind::SecurityGroupRule)
            .filter_map(Resource::bare::<SecurityGroupRule>);
        let mut balancers = (self
            .all(Kind::ClassicLoadBalancer)
            .chain(self.all(Kind::LoadBalancer)))
        .filter_map(Resource::bare::<eks_teardown_core::LoadBalancer>);
        interfaces.any(|it| among(it.security_groups()))
            || instances.any(|it| among(it.security_groups()))
            || rules.any(|it| it.refers_to() == Some(group) && it.group() != group)
            || balancers.any(|it| among(it.security_groups()))
    }

    /// Deletes a group unless something holds it, and says whether it is gone.
    pub(crate) fn release_security_group(&mut self, id: &str) -> bool {
        let free = !self.has(Kind::SecurityGroup, id) || !self.is_held(id);
        if free {
            self.remove_security_group(id);
        }
        free
    }

    pub(crate) fn remove_security_group(&mut self, id: &str) {
        if self.take(Kind::SecurityGroup, id).is_some() {
            for rule in self.ids_where(Kind::SecurityGroupRule, |it: &SecurityGroupRule| {
                it.group() == id
            }) {
                self.take(Kind::SecurityGroupRule, &rule);
            }
        }
    }

    pub(crate) fn add_rule(
        &mut self,
        origin: Option<&Origin>,
        group: &str,
        direction: Direction,
        refers_to: Option<&str>,
    ) -> String {
        let rule = SecurityGroupRule::new(self.ec2_id(origin, "sgr"))
            .with_group(group)
            .with_direction(direction)
            .with_refers_to(refers_to);
        self.insert(Resource::from(rule).with_origin_of(origin))
    }

    /// A live or recently terminated instance.
    fn listed_instance(&self, id: &str) -> Result<&Resource> {
        self.seen(Kind::Instance, id)
            .ok_or_else(|| missing("InvalidInstanceID", id))
    }
}

impl Server {
    async fn describe<T: Record>(
        &self,
        operation: Operation,
        kind: Kind,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<T>> {
        let aim = match filters.iter().find(|it| Some(it.name()) == id_filter(kind)) {
            Some(ids) => Aim::new(
                Scope::ById,
                Some(kind),
                ids.values().iter().map(|it| unescape(it)).collect(),
            ),
            None if filters.is_empty() => Aim::listing(Scope::AccountWide),
            None => Aim::listing(Scope::Filtered),
        };
        self.call(operation, aim, |state| {
            let matchers = state.matchers(kind, filters)?;
            let keep = |it: &Resource| matchers.iter().all(|matcher| matcher.accepts(it));
            match matchers.iter().find(|it| it.by_id) {
                Some(ids) => {
                    let rows = ids
                        .values
                        .iter()
                        .filter_map(|id| state.seen(kind, id))
                        .filter(|it| keep(it));
                    state.cut(
                        rows.map(|it| (it.id(), it)),
                        (token, 1000),
                        Resource::record,
                    )
                }
                None => state.page((kind, ""), (token, 1000), keep, Resource::record),
            }
        })
        .await
    }
}

#[async_trait]
impl Ec2Api for Server {
    async fn describe_instances(
        &self,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<Instance>> {
        self.describe(Operation::DescribeInstances, Kind::Instance, filters, token)
            .await
    }

    async fn is_instance_protected(&self, id: &str) -> Result<bool> {
        self.call(
            Operation::DescribeInstanceAttribute,
            Aim::at(Kind::Instance, id),
            |state| Ok(state.listed_instance(id)?.protected),
        )
        .await
    }

    async fn disable_instance_protection(&self, id: &str) -> Result<()> {
        self.call(
            Operation::ModifyInstanceAttribute,
            Aim::at(Kind::Instance, id),
            |state| {
                state.listed_instance(id)?;
                if let Some(instance) = state.resource_mut(Kind::Instance, id) {
                    instance.protected = false;
                }
                Ok(())
            },
        )
        .await
    }

    async fn terminate_instances(&self, ids: &[String]) -> Result<()> {
        self.call(Operation::TerminateInstances, Aim::at_all(ids), |state| {
            if !(1..=1000).contains(&ids.len()) {
                return refuse(
                    "InvalidParameterValue",
                    "Between 1 and 1000 instances must be specified",
                );
            }
            for id in ids {
                let instance = state.listed_instance(id)?;
                let why = match instance.bare().is_some_and(Instance::managed) {
                    _ if !state.has(Kind::Instance, id) => continue,
                    true => "It is managed by another service",
                    false if instance.protected => {
                        "Modify its 'disableApiTermination' attribute and try again"
                    }
                    false => continue,
                };
                return refuse(
                    "OperationNotPermitted",
                    format!("The instance '{id}' may not be terminated. {why}."),
                );
            }
            for id in ids {
                state.terminate(id, state.delay(Delay::InstanceTermination, id));
            }
            Ok(())
        })
        .await
    }

    async fn describe_network_interfaces(
        &self,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<NetworkInterface>> {
        self.describe(
            Operation::DescribeNetworkInterfaces,
            Kind::NetworkInterface,
            filters,
            token,
        )
        .await
    }

    async fn delete_network_interface(&self, id: &str) -> Result<()> {
        self.call(
            Operation::DeleteNetworkInterface,
            Aim::at(Kind::NetworkInterface, id),
            |state| {
                let interface = state.bare::<NetworkInterface>(id);
                let interface =
                    interface.ok_or_else(|| missing("InvalidNetworkInterfaceID", id))?;
                if !interface.available() {
                    return refuse(
                        "InvalidNetworkInterface.InUse",
                        format!("Interface: [{id}] in use."),
                    );
                }
                if interface.managed() {
                    return refuse(
                        "OperationNotPermitted",
                        format!("The interface '{id}' is managed by another service"),
                    );
                }
                state.take(Kind::NetworkInterface, id);
                Ok(())
            },
        )
        .await
    }

    async fn describe_security_groups(
        &self,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<SecurityGroup>> {
        self.describe(
            Operation::DescribeSecurityGroups,
            Kind::SecurityGroup,
            filters,
            token,
        )
        .await
    }

    async fn describe_security_group_rules(
        &self,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<SecurityGroupRule>> {
        self.describe(
            Operation::DescribeSecurityGroupRules,
            Kind::SecurityGroupRule,
            filters,
            token,
        )
        .await
    }

    async fn revoke_rules(
        &self,
        group: &str,
        direction: Direction,
        rules: &[String],
    ) -> Result<()> {
        let operation = match direction {
            Direction::Egress => Operation::RevokeSecurityGroupEgress,
            _ => Operation::RevokeSecurityGroupIngress,
        };
        self.call(
            operation,
            Aim::at_all(&[&[group.to_owned()], rules].concat()),
            |state| {
                state
                    .resource(Kind::SecurityGroup, group)
                    .ok_or_else(|| missing("InvalidGroup", group))?;
                if rules.is_empty() {
                    return refuse(
                        "InvalidParameterValue",
                        "At least one rule must be specified",
                    );
                }
                for id in rules {
                    (state.bare::<SecurityGroupRule>(id))
                        .filter(|rule| rule.group() == group && rule.direction() == direction)
                        .ok_or_else(|| missing("InvalidSecurityGroupRuleId", id))?;
                }
                for id in rules {
                    state.take(Kind::SecurityGroupRule, id);
                }
                Ok(())
            },
        )
        .await
    }

    async fn delete_security_group(&self, id: &str) -> Result<()> {
        self.call(
            Operation::DeleteSecurityGroup,
            Aim::at(Kind::SecurityGroup, id),
            |state| {
                let group = state
                    .bare::<SecurityGroup>(id)
                    .ok_or_else(|| missing("InvalidGroup", id))?;
                if group.name() == "default" {
                    return refuse(
                        "CannotDelete",
                        format!("the default group {id} cannot be deleted by a user"),
                    );
                }
                if !state.release_security_group(id) {
                    return refuse(
                        "DependencyViolation",
                        format!("resource {id} has a dependent object"),
                    );
                }
                Ok(())
            },
        )
        .await
    }

    async fn describe_volumes(
        &self,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<Volume>> {
        self.describe(Operation::DescribeVolumes, Kind::Volume, filters, token)
            .await
    }

    async fn delete_volume(&self, id: &str) -> Result<()> {
        self.call(
            Operation::DeleteVolume,
            Aim::at(Kind::Volume, id),
            |state| {
                let volume = state
                    .bare::<Volume>(id)
                    .ok_or_else(|| missing("InvalidVolume", id))?;
                if *volume.state() == VolumeState::InUse || !volume.instances().is_empty() {
                    return refuse("VolumeInUse", format!("Volume {id} is currently attached"));
                }
                if matches!(
                    volume.state(),
                    VolumeState::Creating | VolumeState::Deleting
                ) {
                    return refuse(
                        "IncorrectState",
                        format!("The volume '{id}' is '{}'", volume.state()),
                    );
                }
                state.edit(id, |it: Volume| it.with_state(VolumeState::Deleting));
                state.remove_later(state.delay(Delay::VolumeDeletion, id), Kind::Volume, id);
                Ok(())
            },
        )
        .await
    }

    async fn describe_launch_templates(
        &self,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<LaunchTemplate>> {
        self.describe(
            Operation::DescribeLaunchTemplates,
            Kind::LaunchTemplate,
            filters,
            token,
        )
        .await
    }

    async fn delete_launch_template(&self, id: &str) -> Result<()> {
        self.call(
            Operation::DeleteLaunchTemplate,
            Aim::at(Kind::LaunchTemplate, id),
            |state| {
                let template = state.bare::<LaunchTemplate>(id);
                if template
                    .ok_or_else(|| missing("InvalidLaunchTemplateId", id))?
                    .managed()
                {
                    return refuse(
                        "OperationNotPermitted",
                        format!("The template '{id}' is managed by another service"),
                    );
                }
                state.take(Kind::LaunchTemplate, id);
                Ok(())
            },
        )
        .await
    }

    async fn describe_vpc_parts(
        &self,
        kind: VpcPartKind,
        filters: &[Filter],
        token: Option<&str>,
    ) -> Result<Page<VpcPart>> {
        self.describe(kind.operation(), Kind::VpcPart(kind), filters, token)
            .await
    }
}
