//! Every decision about one kind of resource: how it is found, why it is the cluster's, what it
//! waits for and how it goes. The scanner, the planner and the runner know only [`Handler`].

mod auto_scaling_group;
mod cluster;
mod ec2;
mod eks_child;
mod evidence;
mod instance;
mod instance_profile;
mod launch_template;
mod load_balancer;
pub(crate) mod log_group;
mod network_interface;
mod oidc_provider;
mod security_group;
mod target_group;
mod volume;

use std::collections::BTreeSet;
use std::time::Duration;

use eks_teardown_core::{Clients, Operation, Result, async_trait};

pub(crate) use self::cluster::{CHILDREN, hold, running_update};
pub(crate) use self::load_balancer::describe as describe_balancer;
use crate::plan::Decision;
use crate::{Inventory, Kind, Options, Resource, Scope};

pub(crate) fn handler(kind: Kind) -> &'static dyn Handler {
    match kind {
        Kind::AutoScalingGroup => &auto_scaling_group::AutoScalingGroups,
        Kind::Capability => &eks_child::Capabilities,
        Kind::Cluster => &cluster::Clusters,
        Kind::FargateProfile => &eks_child::FargateProfiles,
        Kind::Instance => &instance::Instances,
        Kind::InstanceProfile => &instance_profile::InstanceProfiles,
        Kind::LaunchTemplate => &launch_template::LaunchTemplates,
        Kind::LoadBalancer => &load_balancer::LoadBalancers,
        Kind::LogGroup => &log_group::LogGroups,
        Kind::NetworkInterface => &network_interface::NetworkInterfaces,
        Kind::NodeGroup => &eks_child::NodeGroups,
        Kind::OidcProvider => &oidc_provider::OidcProviders,
        Kind::SecurityGroup => &security_group::SecurityGroups,
        Kind::TargetGroup => &target_group::TargetGroups,
        Kind::Volume => &volume::Volumes,
    }
}

/// What a handler reads and writes with.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'a> {
    pub(crate) clients: &'a Clients,
    pub(crate) inventory: &'a Inventory,
}

/// How firmly one resource waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Only while the other is on its way out: the order merely saves work.
    Soft,
    /// Until the other is gone, unless it is kept on purpose.
    UnlessKept,
    /// Until the other is gone.
    Hard,
}

/// What the runner has tried on one resource.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// How many deletes were accepted.
    pub(crate) deletes: u32,
    /// The kinds of which something has gone since the last of them.
    pub(crate) cleared: BTreeSet<Kind>,
}

/// The fixed traits of a kind.
pub(crate) struct Traits {
    /// Kinds are read in stages, so that each can rely on what the earlier ones found.
    pub(crate) stage: u8,
    /// Every read that it makes, and every write.
    pub(crate) operations: &'static [Operation],
    /// The kinds that [`Handler::need`] is asked about.
    pub(crate) after: &'static [Kind],
    /// The kinds to list again when one of these goes, since that may uncover or leak them.
    pub(crate) reveals: &'static [Kind],
    /// The narrowest scope that takes it.
    pub(crate) scope: Scope,
    /// Whether only one may be deleting at a time.
    pub(crate) one_at_a_time: bool,
    /// The kinds that must have been read first, because deleting this one takes them along or
    /// destroys the evidence for them.
    pub(crate) sight: &'static [Kind],
    /// The kinds to list once more before its first delete.
    pub(crate) last_look: &'static [Kind],
    /// How long its deletion may be under way. `None` is until the run's deadline.
    pub(crate) limit: Option<Duration>,
}

impl Traits {
    const DEFAULT: Self = Self {
        stage: 0,
        operations: &[],
        after: &[],
        reveals: &[],
        scope: Scope::Destroy,
        one_at_a_time: false,
        sight: &[],
        last_look: &[],
        limit: None,
    };
}

#[async_trait]
pub(crate) trait Handler: Sync {
    fn traits(&self) -> Traits;

    /// Everything of this kind that bears a mark of the cluster. Part of a listing is an error.
    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>>;

    /// These again, by id and with fresh tags. Those that are gone, or no longer marked, are left out.
    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>>;

    /// Whether `prepare` takes this one, given that its scope reaches the kind.
    fn in_prepare(&self, resource: &Resource, _: Scope) -> bool {
        resource.facts.maker.is_some()
    }

    /// The kind's own word on a resource that nothing else holds back.
    fn decide(&self, _: &Resource, _: &Inventory, _: &Options) -> Option<Decision> {
        None
    }

    /// Why a run that takes the whole cluster must be refused over this resource.
    fn guard(&self, _: &Resource, _: &Inventory, _: &Options) -> Option<crate::Refusal> {
        None
    }

    /// Whether `resource` waits for `other`, which is of a kind in [`Traits::after`].
    fn need(&self, _resource: &Resource, _other: &Resource) -> Option<Need> {
        Some(Need::UnlessKept)
    }

    /// What outside the inventory holds it for now, and may let go by itself.
    fn held_up_by(&self, _: &Resource, _: &Inventory) -> Option<String> {
        None
    }

    /// Why another delete would be in vain, when an accepted one has had no effect.
    fn give_up(&self, _: &Resource, history: &History) -> Option<String> {
        (history.deletes >= 5).then(|| "AWS accepted the delete, but it is still there".to_owned())
    }

    /// How long it may refuse or linger before waiting is taken not to help. `None` is until the
    /// run's deadline.
    fn patience(&self, _: &Resource, _: &Inventory) -> Option<Duration> {
        Some(Duration::from_secs(300))
    }

    /// How often new ones may turn up after we deleted some, before we stop fighting over them.
    fn comebacks(&self, _: Scope) -> u32 {
        10
    }

    /// Switches its deletion protection off.
    async fn unprotect(&self, _: Cx<'_>, _: &Resource) -> Result<()> {
        Ok(())
    }

    /// Asks AWS to delete it. `NotFound` is taken as success and `InUse` as "not yet".
    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()>;

    /// Deletes several at once where AWS can. An error sends each through [`Self::delete`].
    async fn delete_batch(&self, _: Cx<'_>, _: &[&Resource]) -> Option<Result<()>> {
        None
    }
}
