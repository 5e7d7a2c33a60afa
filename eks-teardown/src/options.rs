//! What a run may do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::inventory::Maker;
use crate::{Kind, Resource};

/// How much a run takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scope {
    /// Everything, whether the cluster is live, half deleted or gone.
    #[default]
    Destroy,
    /// The same, but it waits for a cluster that is being deleted and refuses any other. Use it
    /// after `terraform destroy` and in scheduled jobs.
    Sweep,
    /// Only what controllers made: balancers, target groups and their security groups. Use it
    /// before `terraform destroy`.
    Prepare,
    /// [`Prepare`](Self::Prepare), and also the managed node groups, Karpenter's instances and
    /// launch templates, and leaked network interfaces.
    PrepareNodes,
}

impl Scope {
    pub(crate) fn is_prepare(self) -> bool {
        matches!(self, Self::Prepare | Self::PrepareNodes)
    }
}

/// Which of the cluster's volumes are deleted, with their data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Volumes {
    /// None. They are listed with their sizes.
    #[default]
    Keep,
    /// Those whose reclaim policy was recorded as `Delete`.
    DeleteReclaimable,
    /// Also those with `Retain`, or with no record.
    DeleteAll,
}

/// The choices that turn an [`Inventory`](crate::Inventory) into a [`Plan`](crate::Plan).
///
/// Each guard has its own override; there is no general force.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Options {
    pub(crate) scope: Scope,
    pub(crate) account: Option<String>,
    pub(crate) created_before: Option<SystemTime>,
    pub(crate) quiet_for: Option<Duration>,
    pub(crate) volumes: Volumes,
    pub(crate) keep_logs: bool,
    pub(crate) delete_configured_logs: bool,
    pub(crate) revoke_foreign_rules: bool,
    pub(crate) disable_protection: bool,
    pub(crate) must_exist: bool,
    #[serde(skip)]
    pub(crate) approved: Option<Approved>,
}

/// What a plan listed when it was approved. Its fields are part of a saved plan's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Approved {
    /// It binds every kind, and not only those that hold data.
    pub(crate) everything: bool,
    /// The identities of what was to go.
    pub(crate) resources: BTreeMap<Kind, BTreeSet<String>>,
    /// The Kubernetes objects that were to go, or that what was to go was made for.
    pub(crate) objects: BTreeSet<String>,
    /// The controllers that had made what was to go.
    pub(crate) makers: BTreeMap<Kind, BTreeSet<Maker>>,
}

impl Approved {
    /// Why something stays that it does not cover.
    pub(crate) const UNLISTED: &str = "the plan that was approved did not list it";

    /// Whether what takes this along was listed.
    pub(crate) fn lists_the_owner_of(&self, resource: &Resource) -> bool {
        resource.edges.goes_with.as_ref().is_some_and(|owner| {
            let mut identities = self.resources.get(&owner.kind).into_iter().flatten();
            identities.any(|it| {
                it.strip_prefix(&owner.id)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
            })
        })
    }

    pub(crate) fn covers(&self, resource: &Resource) -> bool {
        let (kind, claim) = (resource.kind(), &resource.claim);
        let is_listed = self
            .resources
            .get(&kind)
            .is_some_and(|it| it.contains(&resource.identity()));
        // What a controller makes again, or makes beside that for the same object.
        let remade = match (&claim.origin, claim.maker) {
            (Some(origin), _) => self.objects.contains(origin),
            // Its launch templates and instance profiles name no pool, and come with each new node.
            (None, Some(maker @ Maker::Karpenter)) => {
                self.makers.get(&kind).is_some_and(|it| it.contains(&maker))
            }
            (None, _) => false,
        };
        let left_behind = self.lists_the_owner_of(resource);
        let follows = kind.is_released() || kind.spec().returns || remade || left_behind;
        is_listed || (resource.size_gib().is_none() && (follows || !self.everything))
    }
}

impl Options {
    /// The defaults for a scope. [`Options::default`] is that of [`Scope::Destroy`].
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            ..Self::default()
        }
    }

    /// The approval, if it binds every kind, as a saved plan's does.
    pub(crate) fn approved_whole(&self) -> Option<&Approved> {
        self.approved.as_ref().filter(|it| it.everything)
    }

    /// Refuses to run in any other account.
    pub fn account(mut self, id: impl Into<String>) -> Self {
        self.account = Some(id.into());
        self
    }

    /// Refuses a cluster made at or after `time`, and vouches for log groups made before it.
    pub fn created_before(mut self, time: SystemTime) -> Self {
        self.created_before = Some(time);
        self
    }

    /// How long the log groups must stay away. The default is 5 minutes for a run;
    /// [`verify`](crate::Teardown::verify) watches only if this is set.
    pub fn quiet_for(mut self, window: Duration) -> Self {
        self.quiet_for = Some(window);
        self
    }

    /// Which volumes are deleted. The default is none.
    pub fn volumes(mut self, volumes: Volumes) -> Self {
        self.volumes = volumes;
        self
    }

    /// Leaves the log groups, and so does not wait for them either.
    pub fn keep_logs(mut self, keep: bool) -> Self {
        self.keep_logs = keep;
        self
    }

    /// Deletes a log group that is new and has a retention or tags, which otherwise passes for the
    /// next cluster's. For accounts that put a retention on every new group.
    pub fn delete_configured_logs(mut self, delete: bool) -> Self {
        self.delete_configured_logs = delete;
        self
    }

    /// Lets rules be revoked in groups that are not the cluster's, where they refer to a security
    /// group that is being deleted.
    pub fn revoke_foreign_rules(mut self, revoke: bool) -> Self {
        self.revoke_foreign_rules = revoke;
        self
    }

    /// Switches deletion protection off on whatever would go, instead of refusing the run.
    pub fn disable_protection(mut self, disable: bool) -> Self {
        self.disable_protection = disable;
        self
    }

    /// Refuses the run if there is no such cluster and no inventory of one. It catches a typo or a
    /// wrong Region.
    pub fn must_exist(mut self, must: bool) -> Self {
        self.must_exist = must;
        self
    }

    /// What [`Self::quiet_for`] set, or else its default.
    pub fn window(&self) -> Duration {
        self.quiet_for.unwrap_or(Duration::from_secs(300))
    }
}
