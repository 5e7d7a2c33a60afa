//! Security groups, and the rules in other groups that keep them from being deleted.

use std::time::Duration;

use eks_teardown_core::{
    Direction, LoadBalancer, NetworkInterface, Operation, OrAbsent, Result, SecurityGroup,
    SecurityGroupRule, Tags, async_trait,
};
use futures_util::future::try_join;

use super::ec2::Query;
use super::evidence::{
    bound_to, disowned, marked, network_maker, network_origin, node_group_owner,
};
use super::{Cx, Handler, Need, Traits};
use crate::plan::Decision;
use crate::resource::{Holder, Key, Maker, Rule};
use crate::{Inventory, Kind, Options, Resource, Scope};

const KIND: Kind = Kind::SecurityGroup;

pub(super) struct SecurityGroups;

fn weigh(inventory: &Inventory, group: &SecurityGroup) -> Option<Resource> {
    let (id, tags) = (group.id(), group.tags());
    let mut resource =
        marked(inventory, KIND, id, tags, group.vpc()).or_else(|| disowned(inventory, KIND, id))?;
    let facts = &mut resource.facts;
    facts.name = group.name().to_owned();
    facts.origin = network_origin(tags);
    if facts.parent.is_none() {
        facts.maker = network_maker(tags);
        facts.bound_to = bound_to(inventory, tags);
        facts.parent = node_group_owner(inventory, tags);
    }
    if group.name() == "default" {
        facts
            .veto
            .get_or_insert_with(|| "a VPC's default group goes only with the VPC".to_owned());
    }
    Some(resource)
}

/// The cloud provider tags its groups as Terraform does, so only their use tells them apart: a
/// controller's balancer has the group, and nothing but such balancers.
fn made_by_use(inventory: &Inventory, group: &Resource) -> Option<(Option<Maker>, Option<String>)> {
    let memory = &inventory.memory;
    let by_controller = |description: &str| {
        memory.owned(Kind::LoadBalancer).any(|id| {
            memory.maker(Kind::LoadBalancer, id).is_some()
                && LoadBalancer::interface_description(id) == description
        })
    };
    // The holders of a kept group are not read.
    let doubtful = group.facts.veto.is_some() && !group.facts.is_named_for_a_service();
    if doubtful
        || group.facts.parent.is_some()
        || !group
            .facts
            .holders
            .iter()
            .all(|holder| by_controller(&holder.description))
    {
        return None;
    }
    let mut users = inventory
        .of_kind(Kind::LoadBalancer)
        .filter(|user| user.facts.uses.contains(&group.key));
    let source = users
        .find(|balancer| balancer.facts.maker.is_some())
        .or(inventory.resources.get(&group.key));
    Some(match source {
        Some(source) => (source.facts.maker, source.facts.origin.clone()),
        None => (memory.maker(KIND, group.id()), None),
    })
}

/// The rules in other groups that refer to any of these.
async fn referring_rules(cx: Cx<'_>, ids: &[&str]) -> Result<Vec<SecurityGroupRule>> {
    let referrers = Query::default()
        .or("ip-permission.group-id", ids.iter().copied())
        .or("egress.ip-permission.group-id", ids.iter().copied());
    let referrers = referrers.read::<SecurityGroup>(cx).await?;
    let rules = Query::default().or("group-id", referrers.iter().map(SecurityGroup::id));
    rules.read(cx).await
}

async fn read(cx: Cx<'_>, query: Query) -> Result<Vec<Resource>> {
    let groups = query.read::<SecurityGroup>(cx).await?;
    let mut found: Vec<Resource> = groups
        .iter()
        .filter_map(|group| weigh(cx.inventory, group))
        .collect();
    let ids: Vec<&str> = found
        .iter()
        .filter(|group| group.facts.veto.is_none())
        .map(Resource::id)
        .collect();
    let users = Query::default().or("group-id", ids.iter().copied());
    let (interfaces, rules) = try_join(
        users.read::<NetworkInterface>(cx),
        referring_rules(cx, &ids),
    )
    .await?;
    for group in &mut found {
        let id = &group.key.id;
        let users = interfaces
            .iter()
            .filter(|interface| interface.security_groups().contains(id));
        group.facts.holders = users
            .map(|interface| Holder {
                key: Key::new(Kind::NetworkInterface, interface.id()),
                description: interface.description().to_owned(),
                instance: interface.instance().map(str::to_owned),
                managed: interface.managed(),
            })
            .collect();
        let referring = rules
            .iter()
            .filter(|rule| rule.refers_to() == Some(id) && rule.group() != id);
        group.facts.rules = referring
            .map(|rule| Rule {
                id: rule.id().to_owned(),
                group: rule.group().to_owned(),
                egress: rule.direction() == Direction::Egress,
                kept: rule.tags().contains(Tags::KEEP),
            })
            .collect();
        // EKS revokes no rule that refers to a node group's own group, and fails that node group.
        let failed = |key: &mut Key| {
            cx.inventory
                .resources
                .get(key)
                .is_some_and(|owner| !owner.facts.issues.is_empty())
        };
        let referred_to = !group.facts.rules.is_empty();
        group.facts.blocks = group.facts.parent.take_if(|key| referred_to && failed(key));
        if group.facts.maker.is_none() && group.facts.blocks.is_none() {
            (group.facts.maker, group.facts.origin) =
                made_by_use(cx.inventory, group).unwrap_or_default();
        }
    }
    Ok(found)
}

/// The interfaces that hold it and that no step of ours will remove.
fn strangers<'a>(
    group: &'a Resource,
    inventory: &'a Inventory,
) -> impl Iterator<Item = &'a Holder> {
    let memory = &inventory.memory;
    group
        .facts
        .holders
        .iter()
        .filter(|holder| match &holder.instance {
            Some(instance) => !memory.owns(Kind::Instance, instance),
            None => !memory.owns(holder.key.kind, &holder.key.id),
        })
}

/// Whether a service may be about to let go: Fargate's interfaces, for one, outlast their pods.
/// Those of balancers that are gone are in the inventory, so any other balancer's is there to stay.
fn may_pass(holder: &Holder, inventory: &Inventory) -> bool {
    match holder.description.starts_with("ELB ") {
        true => !inventory.sees(Kind::NetworkInterface),
        false => holder.managed && holder.instance.is_none(),
    }
}

/// Whether it is held for something that is itself kept on purpose.
fn is_kept(holder: &Holder, inventory: &Inventory) -> bool {
    let instance = holder
        .instance
        .as_ref()
        .and_then(|id| inventory.get(Kind::Instance, id));
    let mut balancers = inventory.of_kind(Kind::LoadBalancer);
    let balancer = balancers
        .find(|found| LoadBalancer::interface_description(found.id()) == holder.description);
    instance
        .or(balancer)
        .or(inventory.resources.get(&holder.key))
        .is_some_and(|found| found.facts.veto.is_some())
}

#[async_trait]
impl Handler for SecurityGroups {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 3,
            operations: &[
                DescribeSecurityGroups,
                DescribeSecurityGroupRules,
                DescribeNetworkInterfaces,
                RevokeSecurityGroupIngress,
                RevokeSecurityGroupEgress,
                DeleteSecurityGroup,
            ],
            after: &[
                Kind::Cluster,
                Kind::LoadBalancer,
                Kind::Instance,
                Kind::NetworkInterface,
            ],
            scope: Scope::Prepare,
            sight: &[Kind::LoadBalancer, Kind::Instance, Kind::NetworkInterface],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let mut ids: Vec<&str> = cx.inventory.memory.made(KIND).collect();
        ids.extend(cx.inventory.of_kind(KIND).map(Resource::id));
        read(cx, Query::tagged(cx).or("group-id", ids)).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, Query::ids("group-id", known)).await
    }

    fn in_prepare(&self, group: &Resource, scope: Scope) -> bool {
        group.facts.maker.is_some()
            || (scope == Scope::PrepareNodes && group.facts.blocks.is_some())
    }

    /// A group that cannot go is left whole: revoking the rules that refer to it would only cut
    /// the traffic of whatever still uses it.
    fn decide(
        &self,
        group: &Resource,
        inventory: &Inventory,
        options: &Options,
    ) -> Option<Decision> {
        let staying: Vec<_> = strangers(group, inventory)
            .filter(|holder| !may_pass(holder, inventory))
            .collect();
        if let Some(holder) = staying.iter().find(|holder| !is_kept(holder, inventory)) {
            return Some(Decision::remain(format!(
                "{holder} uses it and is not the cluster's"
            )));
        }
        if let Some(holder) = staying.first() {
            return Some(Decision::keep(format!("{holder} uses it and is kept")));
        }
        let rules = &group.facts.rules;
        if let Some(rule) = rules.iter().find(|rule| rule.kept) {
            return Some(Decision::remain(format!(
                "{rule} refers to it and is tagged {}",
                Tags::KEEP
            )));
        }
        let foreign = rules
            .iter()
            .filter(|rule| !inventory.memory.owns(KIND, &rule.group));
        let foreign: Vec<String> = foreign.map(Rule::to_string).collect();
        if !foreign.is_empty() && !options.revoke_foreign_rules {
            return Some(Decision::remain(format!(
                "a group that is not the cluster's refers to it; --revoke-foreign-rules revokes {}",
                foreign.join(", "),
            )));
        }
        let all: Vec<String> = rules.iter().map(Rule::to_string).collect();
        (!all.is_empty()).then(|| Decision::delete(format!("revokes {}", all.join(", "))))
    }

    fn need(&self, group: &Resource, other: &Resource) -> Option<Need> {
        // Its rules may be what lets anyone reach a cluster that is still there.
        if other.kind() == Kind::Cluster {
            return group.facts.blocks.is_none().then_some(Need::UnlessKept);
        }
        let holds = |holder: &Holder| {
            holder.key == other.key || holder.instance.as_deref() == Some(other.id())
        };
        (other.facts.uses.contains(&group.key) || group.facts.holders.iter().any(holds))
            .then_some(Need::Hard)
    }

    fn held_up_by(&self, group: &Resource, inventory: &Inventory) -> Option<String> {
        strangers(group, inventory)
            .next()
            .map(|holder| format!("{holder} uses it"))
    }

    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(600))
    }

    async fn delete(&self, cx: Cx<'_>, group: &Resource) -> Result<()> {
        let ec2 = cx.clients.ec2()?;
        // One by one, since a rule that has gone meanwhile fails a whole batch.
        for rule in &group.facts.rules {
            let direction = if rule.egress {
                Direction::Egress
            } else {
                Direction::Ingress
            };
            ec2.revoke_rules(&rule.group, direction, std::slice::from_ref(&rule.id))
                .await
                .or_absent()?;
        }
        ec2.delete_security_group(group.id()).await
    }
}
