//! Both load balancing APIs.

use std::collections::BTreeMap;

use eks_teardown_core::{
    ElbApi, ElbV2Api, Error, LoadBalancer, NetworkInterface, Operation, Page, Result, Tags, Target,
    TargetGroup, TargetState, async_trait,
};

use super::refuse;
use crate::call::{Aim, Server};
use crate::state::State;
use crate::{Delay, Kind, Resource, Scope};

const CLASSIC: Kind = Kind::ClassicLoadBalancer;

fn missing(kind: Kind, id: &str) -> Error {
    match kind {
        Kind::TargetGroup => Error::from_code(
            "TargetGroupNotFound",
            format!("Target group '{id}' not found"),
        ),
        _ => Error::from_code(
            "LoadBalancerNotFound",
            format!("Load balancer '{id}' not found"),
        ),
    }
}

fn same_target(registered: &Target, asked: &Target) -> bool {
    registered.id() == asked.id()
        && asked
            .port()
            .is_none_or(|port| registered.port() == Some(port))
}

impl State {
    fn balancing(&self, kind: Kind, id: &str) -> Result<&Resource> {
        self.seen(kind, id).ok_or_else(|| missing(kind, id))
    }

    fn tags_in_batch(
        &self,
        ids: &[String],
        kind: impl Fn(&str) -> Kind,
    ) -> Result<BTreeMap<String, Tags>> {
        if !(1..=20).contains(&ids.len()) {
            return refuse(
                "ValidationError",
                "Between 1 and 20 resources can be described at a time",
            );
        }
        let tags = |id: &String| Ok((id.clone(), self.balancing(kind(id), id)?.tags().clone()));
        ids.iter().map(tags).collect()
    }

    fn deregister(&mut self, kind: Kind, id: &str, targets: &[Target]) -> Result<()> {
        let wait = self.delay(
            if kind == CLASSIC {
                Delay::ClassicDrain
            } else {
                Delay::TargetDrain
            },
            id,
        );
        let holder = self
            .resource_mut(kind, id)
            .ok_or_else(|| missing(kind, id))?;
        if targets.is_empty() {
            return refuse("ValidationError", "At least one target must be specified");
        }
        let mut draining = Vec::new();
        for target in &mut holder.targets {
            if *target.state() != TargetState::Draining
                && targets.iter().any(|it| same_target(target, it))
            {
                *target = target.clone().with_state(TargetState::Draining);
                draining.push(target.clone());
            }
        }
        self.later(wait, kind, id, move |state, id| {
            if let Some(holder) = state.resource_mut(kind, id) {
                holder.targets.retain(|target| !draining.contains(target));
            }
        });
        Ok(())
    }

    pub(crate) fn balancer_interfaces(&self, id: &str) -> Vec<String> {
        let description = LoadBalancer::interface_description(id);
        self.ids_where(Kind::NetworkInterface, |it: &NetworkInterface| {
            it.description() == description
        })
    }

    pub(crate) fn remove_balancer(&mut self, kind: Kind, id: &str) {
        let Some(balancer) = self.take(kind, id) else {
            return;
        };
        let wait = self.delay(Delay::InterfaceRelease, id);
        for interface in self.balancer_interfaces(id) {
            self.remove_later(wait, Kind::NetworkInterface, &interface);
        }
        let wait = self.delay(Delay::ListenerRelease, id);
        let uses = |it: &TargetGroup| it.load_balancers().iter().any(|arn| arn == id);
        for group in self.ids_where(Kind::TargetGroup, uses) {
            let gone = id.to_owned();
            self.later(wait, Kind::TargetGroup, &group, move |state, group| {
                state.edit(group, |it: TargetGroup| {
                    let mut rest = it.load_balancers().to_vec();
                    rest.retain(|arn| *arn != gone);
                    it.with_load_balancers(rest)
                });
            });
        }
        if let Some(origin) = &balancer.origin {
            self.notice_missing_balancer(origin, id);
        }
    }

    /// A target group's targets, which are `unused` once no balancer sends to it.
    fn target_health(&self, group: &Resource) -> Vec<Target> {
        let used = group
            .bare::<TargetGroup>()
            .is_some_and(|it| !it.load_balancers().is_empty());
        let show = |target: &Target| match target.state() {
            TargetState::Draining | TargetState::UnhealthyDraining => target.clone(),
            _ if used => target.clone(),
            _ => target.clone().with_state(TargetState::Unused),
        };
        group.targets.iter().map(show).collect()
    }
}

impl Server {
    async fn balancers(
        &self,
        operation: Operation,
        kind: Kind,
        token: Option<&str>,
    ) -> Result<Page<LoadBalancer>> {
        self.call(operation, Aim::listing(Scope::AccountWide), |state| {
            state.page((kind, ""), (token, 400), |_| true, Resource::record)
        })
        .await
    }

    async fn one<T: crate::Record>(&self, operation: Operation, kind: Kind, id: &str) -> Result<T> {
        self.call(operation, Aim::at(kind, id), |state| {
            state.read(kind, id).ok_or_else(|| missing(kind, id))
        })
        .await
    }
}

#[async_trait]
impl ElbApi for Server {
    async fn describe_load_balancers(&self, token: Option<&str>) -> Result<Page<LoadBalancer>> {
        self.balancers(Operation::DescribeClassicLoadBalancers, CLASSIC, token)
            .await
    }

    async fn describe_load_balancer(&self, name: &str) -> Result<LoadBalancer> {
        self.one(Operation::DescribeClassicLoadBalancers, CLASSIC, name)
            .await
    }

    async fn describe_tags(&self, names: &[String]) -> Result<BTreeMap<String, Tags>> {
        let aim = Aim::new(Scope::ById, Some(CLASSIC), names.to_vec());
        self.call(Operation::DescribeClassicTags, aim, |state| {
            state.tags_in_batch(names, |_| CLASSIC)
        })
        .await
    }

    async fn describe_targets(&self, name: &str) -> Result<Vec<Target>> {
        self.call(
            Operation::DescribeInstanceHealth,
            Aim::at(CLASSIC, name),
            |state| Ok(state.balancing(CLASSIC, name)?.targets.clone()),
        )
        .await
    }

    async fn deregister_targets(&self, name: &str, targets: &[Target]) -> Result<()> {
        self.call(
            Operation::DeregisterInstancesFromLoadBalancer,
            Aim::at(CLASSIC, name),
            |state| state.deregister(CLASSIC, name, targets),
        )
        .await
    }

    async fn delete_load_balancer(&self, name: &str) -> Result<()> {
        self.call(
            Operation::DeleteClassicLoadBalancer,
            Aim::at(CLASSIC, name),
            |state| {
                state.remove_balancer(CLASSIC, name);
                Ok(())
            },
        )
        .await
    }
}

#[async_trait]
impl ElbV2Api for Server {
    async fn describe_load_balancers(&self, token: Option<&str>) -> Result<Page<LoadBalancer>> {
        self.balancers(Operation::DescribeLoadBalancers, Kind::LoadBalancer, token)
            .await
    }

    async fn describe_load_balancer(&self, arn: &str) -> Result<LoadBalancer> {
        self.one(Operation::DescribeLoadBalancers, Kind::LoadBalancer, arn)
            .await
    }

    async fn describe_tags(&self, arns: &[String]) -> Result<BTreeMap<String, Tags>> {
        let kind = |arn: &str| {
            if arn.contains(":targetgroup/") {
                Kind::TargetGroup
            } else {
                Kind::LoadBalancer
            }
        };
        self.call(Operation::DescribeTags, Aim::at_all(arns), |state| {
            state.tags_in_batch(arns, kind)
        })
        .await
    }

    async fn is_protected(&self, arn: &str) -> Result<bool> {
        self.call(
            Operation::DescribeLoadBalancerAttributes,
            Aim::at(Kind::LoadBalancer, arn),
            |state| Ok(state.balancing(Kind::LoadBalancer, arn)?.protected),
        )
        .await
    }

    async fn disable_protection(&self, arn: &str) -> Result<()> {
        self.call(
            Operation::ModifyLoadBalancerAttributes,
            Aim::at(Kind::LoadBalancer, arn),
            |state| {
                let balancer = state.resource_mut(Kind::LoadBalancer, arn);
                balancer
                    .ok_or_else(|| missing(Kind::LoadBalancer, arn))?
                    .protected = false;
                Ok(())
            },
        )
        .await
    }

    async fn delete_load_balancer(&self, arn: &str) -> Result<()> {
        self.call(
            Operation::DeleteLoadBalancer,
            Aim::at(Kind::LoadBalancer, arn),
            |state| {
                let because =
                    |why| format!("Load balancer '{arn}' cannot be deleted because {why}");
                match state.resource(Kind::LoadBalancer, arn) {
                    Some(it) if it.protected => refuse(
                        "OperationNotPermitted",
                        because("deletion protection is enabled"),
                    ),
                    Some(it) if it.endpoint_service => refuse(
                        "ResourceInUse",
                        because("it is currently associated with another service"),
                    ),
                    _ => {
                        state.remove_balancer(Kind::LoadBalancer, arn);
                        Ok(())
                    }
                }
            },
        )
        .await
    }

    async fn describe_target_groups(
        &self,
        load_balancer: Option<&str>,
        token: Option<&str>,
    ) -> Result<Page<TargetGroup>> {
        let aim = load_balancer.map_or(Aim::listing(Scope::AccountWide), |arn| {
            Aim::under(Kind::LoadBalancer, arn)
        });
        self.call(Operation::DescribeTargetGroups, aim, |state| {
            if let Some(arn) = load_balancer {
                state.balancing(Kind::LoadBalancer, arn)?;
            }
            let keep = |it: &Resource| {
                let users = it.bare().map_or(&[][..], TargetGroup::load_balancers);
                load_balancer.is_none_or(|arn| users.iter().any(|user| user == arn))
            };
            state.page(
                (Kind::TargetGroup, ""),
                (token, 400),
                keep,
                Resource::record,
            )
        })
        .await
    }

    async fn describe_target_group(&self, arn: &str) -> Result<TargetGroup> {
        self.one(Operation::DescribeTargetGroups, Kind::TargetGroup, arn)
            .await
    }

    async fn describe_targets(&self, arn: &str) -> Result<Vec<Target>> {
        self.call(
            Operation::DescribeTargetHealth,
            Aim::at(Kind::TargetGroup, arn),
            |state| Ok(state.target_health(state.balancing(Kind::TargetGroup, arn)?)),
        )
        .await
    }

    async fn deregister_targets(&self, arn: &str, targets: &[Target]) -> Result<()> {
        self.call(
            Operation::DeregisterTargets,
            Aim::at(Kind::TargetGroup, arn),
            |state| state.deregister(Kind::TargetGroup, arn, targets),
        )
        .await
    }

    async fn delete_target_group(&self, arn: &str) -> Result<()> {
        self.call(
            Operation::DeleteTargetGroup,
            Aim::at(Kind::TargetGroup, arn),
            |state| {
                if state
                    .bare::<TargetGroup>(arn)
                    .is_some_and(|it| !it.load_balancers().is_empty())
                {
                    let message =
                        format!("Target group '{arn}' is currently in use by a listener or a rule");
                    return refuse("ResourceInUse", message);
                }
                state.take(Kind::TargetGroup, arn);
                Ok(())
            },
        )
        .await
    }
}
