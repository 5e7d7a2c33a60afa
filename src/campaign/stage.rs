//! A random account, beginning with the cluster that is to go.

use eks_teardown::Result;
use eks_teardown::mock::{
    Account, Api, BalancerSetup, Controller, ControllerState, Delay, GitOps, Kind, Leak,
    NodeGroupSetup, StagedBalancer, StagedCluster, StagedNodes, VolumeSetup,
};

use super::dice::Dice;
use super::ledger::Ledger;
use super::settings::Settings;
use super::tally::{Counts, Topic};

/// An account while it is being staged. Whatever gets a special part is taken off its list here.
pub(super) struct Stage<'a> {
    pub(super) account: &'a Account,
    pub(super) dice: &'a mut Dice,
    pub(super) counts: &'a mut Counts,
    pub(super) settings: &'a Settings,
    pub(super) cluster: StagedCluster,
    pub(super) ledger: Ledger,
    pub(super) node_groups: Vec<StagedNodes>,
    pub(super) self_managed: Option<StagedNodes>,
    pub(super) karpenter: Option<StagedNodes>,
    pub(super) balancers: Vec<StagedBalancer>,
    pub(super) volumes: Vec<String>,
    /// A node of another cluster in the same VPC.
    pub(super) neighbours_node: Option<String>,
}

pub(super) fn stage(
    account: &Account,
    dice: &mut Dice,
    settings: &Settings,
    counts: &mut Counts,
) -> Result<(StagedCluster, Ledger)> {
    if dice.chance(60) {
        hurry(account, dice, counts);
    }
    let cluster = control_plane(account, dice, counts)?;
    let mut stage = Stage {
        account,
        dice,
        counts,
        settings,
        cluster,
        ledger: Ledger::default(),
        node_groups: Vec::new(),
        self_managed: None,
        karpenter: None,
        balancers: Vec::new(),
        volumes: Vec::new(),
        neighbours_node: None,
    };
    stage.add_nodes();
    stage.add_volumes();
    stage.add_pools();
    stage
        .ledger
        .declared
        .extend(stage.cluster.ids(Kind::SecurityGroup));
    stage.add_balancers();
    stage.break_kubernetes();
    stage.add_bystanders()?;
    stage.add_kept()?;
    stage.add_obstacles()?;
    stage.ledger.staged = account.snapshot();
    Ok((stage.cluster, stage.ledger))
}

/// Makes AWS's slowest steps take seconds. That saves polls, and lets a deletion end between a call
/// and its retry.
fn hurry(account: &Account, dice: &mut Dice, counts: &mut Counts) {
    counts.add(Topic::Cluster, "deletions that take seconds");
    for delay in [
        Delay::ClusterDeletion,
        Delay::NodeGroupDeletion,
        Delay::FargateProfileDeletion,
        Delay::CapabilityDeletion,
        Delay::InterfaceRelease,
        Delay::InstanceTermination,
    ] {
        account.pin(delay, dice.seconds(5..=30));
    }
}

fn control_plane(account: &Account, dice: &mut Dice, counts: &mut Counts) -> Result<StagedCluster> {
    let mut builder = account.cluster(dice.pick(&["ci-a", "prod", "eks-1", "Web_2"]));
    if dice.chance(70) {
        counts.add(Topic::Cluster, "control-plane logging");
        builder = if dice.chance(50) {
            builder.log_retention(30)
        } else {
            builder.logging()
        };
        if dice.chance(30) {
            counts.add(Topic::Cluster, "flushes up to 15 minutes late");
            builder = builder.late_flushes((0..dice.number(1..=3)).map(|_| dice.seconds(1..=900)));
        }
    }
    if dice.chance(12) {
        counts.add(Topic::Cluster, "Container Insights");
        builder = builder.container_insights();
    }
    if dice.chance(50) {
        counts.add(Topic::Cluster, "OIDC provider");
        builder = builder.oidc_provider();
    }
    if dice.chance(40) {
        counts.add(Topic::Cluster, "node security group");
        builder = builder.node_security_group();
    }
    builder.create()
}

impl Stage<'_> {
    /// Decides whether to stage something, and counts it.
    pub(super) fn roll(&mut self, percent: u32, topic: Topic, label: &'static str) -> bool {
        let staged = self.dice.chance(percent);
        self.counts.add_many(topic, label, staged.into());
        staged
    }

    fn add_nodes(&mut self) {
        for (name, percent) in [("system", 60), ("workers", 12)] {
            if self.roll(percent, Topic::Cluster, "managed node group") {
                let mut setup = NodeGroupSetup::new(name).nodes(self.dice.pick(&[1, 1, 2]));
                if self.dice.chance(20) {
                    setup = setup.remote_access();
                }
                if self.roll(25, Topic::Cluster, "node that leaks an interface") {
                    setup = setup.leaking();
                }
                self.node_groups.push(self.cluster.add_node_group(setup));
            }
        }
        for name in ["batch", "jobs"] {
            if self.roll(10, Topic::Cluster, "Fargate profile") {
                self.cluster.add_fargate_profile(name);
            }
        }
        if self.roll(8, Topic::Cluster, "capability") {
            self.cluster.add_capability("argocd");
        }
        if self.roll(12, Topic::Cluster, "self-managed group") {
            self.self_managed = Some(self.cluster.add_self_managed_group("legacy", 1));
            self.ledger.ambiguous = true;
        }
        if self.roll(20, Topic::Cluster, "leaked interface") {
            let leak = self
                .dice
                .pick(&[Leak::Cni, Leak::TaggedCni, Leak::Trunk, Leak::Branch]);
            self.cluster.add_leaked_interface(leak);
        }
    }

    fn add_volumes(&mut self) {
        for claim in ["db/data", "db/archive"] {
            if !self.roll(20, Topic::Cluster, "volume") {
                continue;
            }
            let (retained, untagged) = (self.dice.chance(35), self.dice.chance(25));
            let mut setup = VolumeSetup::new(claim);
            if retained {
                setup = setup.retained();
            }
            if untagged {
                setup = setup.untagged();
            }
            if self.dice.chance(40) {
                setup = setup.attached();
            }
            let id = self.cluster.add_volume(setup);
            self.ledger
                .reclaimable
                .extend((!retained).then(|| id.clone()));
            self.ledger.untagged.extend(untagged.then(|| id.clone()));
            self.volumes.push(id);
        }
    }

    fn add_pools(&mut self) {
        if self.roll(18, Topic::Cluster, "Karpenter") {
            self.karpenter = Some(
                self.cluster
                    .add_karpenter("default", self.dice.count(1..=2)),
            );
        }
        if self.roll(8, Topic::Cluster, "Auto Mode nodes") {
            self.cluster.add_auto_mode(1);
        }
    }

    fn add_balancers(&mut self) {
        for (object, percent) in [("web/front", 55), ("ingress/edge", 15)] {
            if !self.dice.chance(percent) {
                continue;
            }
            let sort = self.dice.number(0..=9);
            let (label, mut setup) = match sort {
                0..3 => ("classic balancer", BalancerSetup::classic(object)),
                3..5 => ("ALB", BalancerSetup::application(object)),
                5 => ("ALB", BalancerSetup::application(object).for_gateway()),
                6..8 => ("NLB", BalancerSetup::network(object)),
                8 => (
                    "cloud provider's NLB",
                    BalancerSetup::network(object).by(Controller::CloudProvider),
                ),
                _ => (
                    "Auto Mode's NLB",
                    BalancerSetup::network(object).by(Controller::AutoMode),
                ),
            };
            self.counts.add(Topic::Cluster, label);
            if self.dice.chance(25) {
                setup = setup.ip_targets();
            }
            if self.roll(10, Topic::Cluster, "balancer with no object") {
                setup = setup.orphaned();
            } else if self.roll(10, Topic::Kubernetes, "Argo CD or Flux puts an object back") {
                setup = setup.managed_by(self.dice.pick(&[GitOps::ArgoCd, GitOps::Flux]));
            } else if self.roll(8, Topic::Kubernetes, "controller forgets its rule") {
                setup = setup.forgotten_rule();
            }
            let balancer = self.cluster.add_balancer(setup);
            // Auto Mode's goes with a cluster that someone else deletes, whatever its part.
            if sort < 9 {
                self.ledger.ambiguous = true;
                self.balancers.push(balancer);
            }
        }
    }

    fn break_kubernetes(&mut self) {
        let (label, api) = match self.dice.number(0..=11) {
            0 => ("API times out", Api::TimesOut),
            1 => ("API refuses connections", Api::RefusesConnections),
            2 => ("API answers 401", Api::Unauthorized),
            3 => ("API answers 403", Api::Forbidden),
            _ => ("API up", Api::Up),
        };
        self.counts.add(Topic::Kubernetes, label);
        if api != Api::Up && self.roll(35, Topic::Kubernetes, "API breaks only after the start") {
            self.cluster.set_api_after(self.dice.seconds(0..=20), api);
        } else {
            self.cluster.set_api(api);
        }
        for controller in [Controller::LoadBalancerController, Controller::Karpenter] {
            if self.cluster.controller_works(controller)
                && self.roll(
                    25,
                    Topic::Kubernetes,
                    "controller stuck, dead or uninstalled",
                )
            {
                use ControllerState::*;
                self.cluster
                    .set_controller(controller, self.dice.pick(&[Stuck, Dead, Uninstalled]));
            }
        }
        if self.roll(4, Topic::Kubernetes, "webhook refuses patches") {
            self.cluster.refuse_patches(true);
        }
    }
}
