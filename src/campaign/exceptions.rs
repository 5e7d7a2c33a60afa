//! What came from the cluster and must stay all the same: on purpose, or until a user steps in.

use eks_teardown::Result;
use eks_teardown::client::{
    Direction, HealthIssue, NetworkInterface, Tags, Target, TargetState, Volume,
};
use eks_teardown::mock::{Kind, Leak, StagedBalancer};

use super::bystanders::owned;
use super::ledger::{KEEP, Obstacle};
use super::stage::Stage;
use super::tally::Topic;

/// A balancer with all that it needs to go on working.
fn stack(balancer: &StagedBalancer) -> Vec<String> {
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

    fn take_balancer(
        &mut self,
        percent: u32,
        topic: Topic,
        label: &'static str,
    ) -> Option<StagedBalancer> {
        (!self.balancers.is_empty() && self.roll(percent, topic, label))
            .then(|| self.balancers.remove(0))
    }

    pub(super) fn add_kept(&mut self) -> Result<()> {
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
        // An agent on a node that stays would write its log groups for ever.
        let has_agent = self.cluster.ids(Kind::LogGroup).len() > 1;
        if self.karpenter.is_some()
            && !has_agent
            && self.roll(12, Topic::Kept, "Karpenter's instance")
        {
            self.keep_karpenters_instance()?;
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

    fn keep_karpenters_instance(&mut self) -> Result<()> {
        let Some(pool) = self.karpenter.take() else {
            return Ok(());
        };
        let instance = &pool.instances()[0];
        self.keep(instance)?;
        self.hold_node_groups();
        self.ledger.kept.insert(pool.id().to_owned());
        self.ledger
            .kept
            .extend(pool.instance_profile().map(str::to_owned));
        for part in self.cluster.snapshot().iter() {
            if part
                .record::<NetworkInterface>()
                .is_some_and(|it| it.instance() == Some(instance))
                || part
                    .record::<Volume>()
                    .is_some_and(|it| it.instances().contains(instance))
            {
                self.ledger.kept.insert(part.id().to_owned());
            }
        }
        Ok(())
    }

    pub(super) fn add_obstacles(&mut self) -> Result<()> {
        if self.settings.wrong_account {
            self.ledger.refuses = true;
            self.ledger.obstacles.push(Obstacle::Override);
        }
        self.add_protection()?;
        self.add_strangers();
        if let Some(node) = self.neighbours_node.clone()
            && let Some(balancer) = self.take_balancer(
                14,
                Topic::Obstacle,
                "balancer carries another cluster's traffic",
            )
        {
            let holder = balancer.target_group().unwrap_or(balancer.id());
            self.account.change(holder, |it| {
                let mut targets = it.targets().to_vec();
                targets.push(Target::new(node).with_state(TargetState::Healthy));
                it.with_targets(targets)
            })?;
            self.ledger.guarded.extend(stack(&balancer));
            self.ledger
                .obstacles
                .push(Obstacle::DeregisterTargets(holder.to_owned()));
        }
        if self.has_v2_balancer()
            && let Some(balancer) =
                self.take_balancer(6, Topic::Obstacle, "endpoint service on a balancer")
        {
            self.account
                .change(balancer.id(), |it| it.with_endpoint_service(true))?;
            self.ledger
                .obstacles
                .push(Obstacle::DetachEndpointService(balancer.id().to_owned()));
        }
        if !self.settings.is_left_to_us() {
            return Ok(());
        }
        let name = self.cluster.name().to_string();
        if self.roll(2, Topic::Obstacle, "keep tag on the cluster") {
            self.account.tag(&name, KEEP, "true")?;
            self.ledger.refuses = true;
            self.ledger.obstacles.push(Obstacle::Untag(name));
        }
        if let Some(group) = self.node_groups.pop() {
            let id = group.id().to_owned();
            if self.roll(4, Topic::Obstacle, "keep tag on a node group") {
                self.account.tag(&id, KEEP, "true")?;
                self.ledger.guarded.insert(id.clone());
                self.ledger
                    .guarded
                    .extend(group.instances().iter().cloned());
                self.ledger
                    .guarded
                    .extend(group.auto_scaling_group().map(str::to_owned));
                self.ledger.obstacles.push(Obstacle::Untag(id));
            } else if self.roll(4, Topic::Obstacle, "node group ends in `DELETE_FAILED`") {
                self.account
                    .fail_deletion(&id, HealthIssue::new("AccessDenied"));
                self.ledger.obstacles.push(Obstacle::Mend(id));
            }
        }
        Ok(())
    }

    fn has_v2_balancer(&self) -> bool {
        self.balancers
            .first()
            .is_some_and(|it| it.target_group().is_some())
    }

    fn add_protection(&mut self) -> Result<()> {
        let name = self.cluster.name().to_string();
        let mut candidates = Vec::from_iter(
            self.karpenter
                .iter()
                .map(|pool| pool.instances()[0].clone()),
        );
        candidates.extend(
            self.has_v2_balancer()
                .then(|| self.balancers[0].id().to_owned()),
        );
        if self.settings.is_left_to_us() {
            candidates.push(name.clone());
            candidates.extend(self.cluster.ids(Kind::LogGroup).pop());
            candidates.extend(self.self_managed.iter().map(|group| group.id().to_owned()));
        }
        if candidates.is_empty() || !self.roll(12, Topic::Obstacle, "deletion protection") {
            return Ok(());
        }
        let id = self.dice.pick(&candidates);
        self.account.protect(&id)?;
        if !self.settings.disable_protection {
            self.ledger.refuses |= id == name;
            self.ledger.guarded.insert(id);
            self.ledger.obstacles.push(Obstacle::Override);
        }
        Ok(())
    }

    /// Others who use one of the cluster's security groups.
    fn add_strangers(&mut self) {
        let (vpc, ours) = (self.cluster.vpc(), self.cluster.node_security_group());
        if self.roll(
            10,
            Topic::Obstacle,
            "someone's rule refers to the cluster's group",
        ) {
            let theirs = self
                .account
                .add_security_group(&vpc, "postgres", Tags::new());
            let direction = self.dice.pick(&[Direction::Ingress, Direction::Egress]);
            self.account.add_rule(&theirs, direction, &ours);
            self.account
                .add_rule(&theirs, direction, vpc.default_group());
            if !self.settings.revoke_foreign_rules {
                self.ledger.obstacles.push(Obstacle::Override);
            }
        }
        if self.roll(
            5,
            Topic::Obstacle,
            "someone's interface uses the cluster's group",
        ) {
            let interface = NetworkInterface::new("eni-0d00d")
                .with_description("bastion")
                .with_available(true)
                .with_vpc(Some(vpc.id()))
                .with_security_groups([ours]);
            self.ledger
                .obstacles
                .push(Obstacle::Remove(self.account.put(interface)));
        }
    }
}
