//! What came from the cluster and stays on purpose.

use eks_teardown::Result;
use eks_teardown::client::{Direction, Service, Tags};
use eks_teardown::mock::{Kind, Leak, StagedBalancer};

use super::{Stage, owned};
use crate::kinds::with_what_they_use;
use crate::ledger::KEEP;
use crate::tally::Topic;

/// A balancer with all that it needs to go on working.
pub(super) fn stack(balancer: &StagedBalancer) -> Vec<String> {
    let parts = [
        Some(balancer.id()),
        balancer.object(),
        balancer.target_group(),
    ];
    let parts = parts.into_iter().flatten().map(str::to_owned);
    parts
        .chain(balancer.security_groups().iter().cloned())
        .chain(balancer.interfaces().iter().cloned())
        .collect()
}

impl Stage<'_> {
    fn keep(&mut self, id: &str) -> Result<()> {
        self.ledger.kept.insert(id.to_owned());
        self.account
            .tag(id, KEEP, self.dice.pick(&["true", "", "false"]))
    }

    fn hold_node_groups(&mut self) {
        self.ledger.held.extend([
            self.cluster.security_group(),
            self.cluster.node_security_group(),
        ]);
    }

    pub(super) fn take_balancer(
        &mut self,
        percent: u32,
        topic: Topic,
        label: &'static str,
    ) -> Option<StagedBalancer> {
        (!self.balancers.is_empty() && self.roll(percent, topic, label))
            .then(|| self.balancers.remove(0))
    }

    pub(crate) fn add_kept(&mut self) -> Result<()> {
        let name = self.cluster.name().to_string();
        if self.roll(
            25,
            Topic::Kept,
            "security group: shared, kept or also another cluster's",
        ) {
            let tags = self.dice.pick(&[
                Tags::from([(format!("kubernetes.io/cluster/{name}"), "shared")]),
                owned(&name).with(KEEP, "true"),
                owned(&name).with("kubernetes.io/cluster/other", "shared"),
                owned(&name).with("elbv2.k8s.aws/cluster", "other"),
            ]);
            let group = self.cluster.add_security_group("database", tags);
            if self.dice.chance(50) {
                self.account.add_rule(
                    &self.cluster.node_security_group(),
                    Direction::Ingress,
                    &group,
                );
            }
            self.ledger.kept.insert(group);
        }
        if let Some(balancer) = self.take_balancer(10, Topic::Kept, "balancer") {
            self.keep(balancer.id())?;
            self.ledger.kept.extend(stack(&balancer));
        }
        if let Some(balancer) = self.take_balancer(
            8,
            Topic::Kept,
            "a balancer's target group or security group",
        ) {
            let own = balancer.security_groups().first().map(String::as_str);
            let parts: Vec<_> = [balancer.target_group(), own]
                .into_iter()
                .flatten()
                .collect();
            let part = self.dice.pick(&parts);
            self.keep(part)?;
            self.ledger
                .kept
                .extend(balancer.object().map(str::to_owned));
        }
        if !self.volumes.is_empty() && self.roll(20, Topic::Kept, "volume") {
            self.keep(&self.volumes[0].clone())?;
        }
        if self.roll(3, Topic::Kept, "leaked interface") {
            self.keep(&self.cluster.add_leaked_interface(Leak::TaggedCni))?;
            self.hold_node_groups();
        }
        if !self.has_log_agent() {
            self.keep_nodes()?;
        }
        if self.settings.is_left_to_us() {
            let group = self.cluster.log_group();
            if self.account.exists(&group) && self.roll(6, Topic::Kept, "log group") {
                self.keep(&group)?;
            }
            if let Some(provider) = self.cluster.oidc_provider()
                && self.roll(8, Topic::Kept, "OIDC provider")
            {
                self.keep(&provider)?;
            }
        }
        Ok(())
    }

    fn keep_nodes(&mut self) -> Result<()> {
        if self.karpenter.is_some()
            && self.roll(12, Topic::Kept, "Karpenter's instance")
            && let Some(pool) = self.karpenter.take()
        {
            self.ledger.kept.insert(pool.id().to_owned());
            self.keep_with_what_it_uses(&pool.instances()[0])?;
        }
        if self.self_managed.is_some()
            && self.settings.is_left_to_us()
            && self.roll(40, Topic::Kept, "Auto Scaling group")
            && let Some(group) = self.self_managed.take()
        {
            self.keep_with_what_it_uses(group.id())?;
        }
        Ok(())
    }

    fn keep_with_what_it_uses(&mut self, id: &str) -> Result<()> {
        self.keep(id)?;
        self.hold_node_groups();
        let all = self.cluster.snapshot();
        let used = with_what_they_use(&self.ledger, &all, |it| it.id() == id).into_iter();
        let used = used.filter(|it| !self.ledger.held.contains(it.id()));
        let used = Vec::from_iter(used);
        let ids = |kinds: &[Kind]| {
            let of_kinds = used.iter().filter(|it| kinds.contains(&it.kind()));
            Vec::from_iter(of_kinds.map(|it| it.id().to_owned()))
        };
        (self.ledger.shown_by).push((Service::Ec2, ids(&[Kind::InstanceProfile])));
        if all
            .get(id)
            .is_some_and(|it| it.kind() == Kind::AutoScalingGroup)
        {
            let named = ids(&[Kind::TargetGroup, Kind::LaunchTemplate, Kind::SecurityGroup]);
            self.ledger.shown_by.push((Service::AutoScaling, named));
        }
        (self.ledger.kept).extend(used.iter().map(|it| it.id().to_owned()));
        Ok(())
    }
}
