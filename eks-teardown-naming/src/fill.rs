//! Fills a spec's unset fields, from AWS's defaults or from a live group.

use std::borrow::Cow;

use crate::identity::Identity;
use crate::{
    Error, LaunchTemplate, NodeGroupSpec, NodeRepairConfig, ScalingConfig, UpdateConfig,
    WarmPoolConfig, tags, validate,
};

impl NodeGroupSpec {
    /// The spec with every field that forces a replacement stated, as its [`name`](crate::name)
    /// reads them.
    ///
    /// AWS's documented defaults are filled in: `ON_DEMAND` and, without a launch template,
    /// `t3.medium` and a disk of 20 GiB (50 for Windows). Sets are sorted, an unset template or
    /// remote access becomes "none", and an unset revision becomes 0.
    ///
    /// # Errors
    ///
    /// Those of [`name`](crate::name), and [`InvalidSpec`](crate::ErrorKind::InvalidSpec) for sizes,
    /// labels, taints, tags and other settings that EKS would refuse.
    pub fn resolved(&self) -> Result<Self, Error> {
        let identity = Identity::complete(self)?;
        validate::other_fields(self)?;
        let owned = |texts: Vec<Cow<'_, str>>| texts.into_iter().map(Cow::into_owned).collect();

        let mut spec = self.clone();
        spec.capacity_type = Some(identity.capacity_type.into_owned());
        spec.disk_size = identity.disk_size;
        spec.instance_types = Some(owned(identity.instance_types));
        spec.subnets = Some(owned(identity.subnets));
        spec.launch_template.get_or_insert_default();
        let access = spec.remote_access.get_or_insert_default();
        access.source_security_groups = identity.ssh_key.map(|_| owned(identity.source_groups));
        Ok(spec.at_revision(identity.revision))
    }

    /// The [`resolved`](Self::resolved) spec without what EKS reports but refuses in
    /// `CreateNodegroup`: `aws:` tags, a template's name beside its id, and the versions of a custom
    /// AMI. The revision is in its tag, and the group's name is the same.
    ///
    /// # Errors
    ///
    /// As for [`resolved`](Self::resolved).
    pub fn for_create(&self) -> Result<Self, Error> {
        let mut spec = self.resolved()?;
        spec.tags = Some(spec.tags_to_create());
        if let Some(template) = &mut spec.launch_template {
            template.name = None;
        }
        if let Some(access) = &mut spec.remote_access {
            access.source_security_groups.take_if(|it| it.is_empty());
        }
        if spec.has_custom_ami() {
            spec.version = None;
            spec.release_version = None;
        }
        Ok(spec)
    }

    /// This desired spec with each unset field, nested ones too, taken from the `live` group.
    ///
    /// A live value that cannot go with what is stated is left behind: the disk size and remote
    /// access when a template comes in, the `CUSTOM` AMI type when it goes, the version of another
    /// template, and the AMI release of another Kubernetes version or AMI type. An inherited
    /// desired size is moved inside the stated bounds. A template given by name gets the live
    /// template's id if the names match.
    ///
    /// ```
    /// use eks_teardown_naming::NodeGroupSpec;
    ///
    /// let live = NodeGroupSpec::new().with_disk_size(80).with_capacity_type("SPOT");
    /// let desired = NodeGroupSpec::new().with_disk_size(100).filled_from(&live);
    /// assert_eq!((desired.disk_size(), desired.capacity_type()), (Some(100), Some("SPOT")));
    /// ```
    #[must_use]
    pub fn filled_from(&self, live: &Self) -> Self {
        let mut spec = self.clone();
        fill_part(
            &mut spec.launch_template,
            &live.launch_template,
            LaunchTemplate::fill,
        );
        let templated = spec.launch_template().is_some();

        spec.subnets.take_if(|it| it.is_empty());
        spec.instance_types
            .take_if(|it| it.is_empty() && !templated);
        fill(&mut spec.subnets, &live.subnets);
        fill(&mut spec.instance_types, &live.instance_types);
        fill(&mut spec.capacity_type, &live.capacity_type);
        fill(&mut spec.node_role, &live.node_role);
        if templated || live.launch_template().is_none() || !live.has_custom_ami() {
            fill(&mut spec.ami_type, &live.ami_type);
        }
        if live.states_no_remote_access() {
            fill(&mut spec.remote_access, &live.remote_access);
        }
        if !templated {
            fill(&mut spec.disk_size, &live.disk_size);
            let stated_none = spec.states_no_remote_access();
            fill_part(
                &mut spec.remote_access,
                &live.remote_access,
                |access, live| {
                    if !stated_none {
                        fill(&mut access.ec2_ssh_key, &live.ec2_ssh_key);
                        fill(
                            &mut access.source_security_groups,
                            &live.source_security_groups,
                        );
                    }
                },
            );
        }

        fill(&mut spec.version, &live.version);
        if spec.version == live.version && spec.ami_type == live.ami_type {
            fill(&mut spec.release_version, &live.release_version);
        }

        fill(&mut spec.labels, &live.labels);
        fill(&mut spec.taints, &live.taints);
        fill_part(
            &mut spec.scaling_config,
            &live.scaling_config,
            ScalingConfig::fill,
        );
        fill_part(
            &mut spec.update_config,
            &live.update_config,
            UpdateConfig::fill,
        );
        fill_part(
            &mut spec.node_repair_config,
            &live.node_repair_config,
            NodeRepairConfig::fill,
        );
        fill_part(
            &mut spec.warm_pool_config,
            &live.warm_pool_config,
            WarmPoolConfig::fill,
        );
        fill_part(&mut spec.tags, &live.tags, |stated, live| {
            for (key, value) in live.iter().filter(|(key, _)| tags::is_protected(key)) {
                stated.entry(key.clone()).or_insert_with(|| value.clone());
            }
        });

        // A revision tag that is not a number stays as it is, for naming or comparing to report.
        match self.checked_revision().map(|it| it.or(live.revision())) {
            Ok(Some(revision)) => spec.at_revision(revision),
            _ => spec,
        }
    }

    /// Keeps the tag in step with the field, without turning unset tags into a whole list.
    fn at_revision(mut self, revision: u64) -> Self {
        self.revision = Some(revision);
        if let Some(mut tags) = self.tags.take() {
            self.record_revision(&mut tags);
            self.tags = Some(tags);
        }
        self
    }
}

fn fill<T: Clone>(field: &mut Option<T>, live: &Option<T>) {
    if field.is_none() {
        field.clone_from(live);
    }
}

pub(crate) fn fill_part<T: Clone>(
    part: &mut Option<T>,
    live: &Option<T>,
    fill_inside: impl FnOnce(&mut T, &T),
) {
    match (part.as_mut(), live) {
        (Some(part), Some(live)) => fill_inside(part, live),
        _ => fill(part, live),
    }
}

/// A count and a percentage exclude each other, so stating one drops the other's live value.
fn fill_either(pair: [&mut Option<u32>; 2], live: [Option<u32>; 2]) {
    if let [count @ None, percentage @ None] = pair {
        [*count, *percentage] = live;
    }
}

impl LaunchTemplate {
    fn fill(&mut self, live: &Self) {
        let same = match (&self.id, &self.name) {
            (Some(_), _) => self.id == live.id,
            (None, Some(_)) => self.name == live.name,
            (None, None) => self.version.is_some(),
        };
        if same {
            fill(&mut self.id, &live.id);
            fill(&mut self.name, &live.name);
            fill(&mut self.version, &live.version);
        }
    }
}

impl ScalingConfig {
    pub(crate) fn fill(&mut self, live: &Self) {
        fill(&mut self.min_size, &live.min_size);
        fill(&mut self.max_size, &live.max_size);
        let (min, max) = (
            self.min_size.unwrap_or(0),
            self.max_size.unwrap_or(u32::MAX),
        );
        let within_bounds = live.desired_size.map(|size| size.max(min).min(max));
        fill(&mut self.desired_size, &within_bounds);
    }
}

impl UpdateConfig {
    pub(crate) fn fill(&mut self, live: &Self) {
        fill_either(
            [
                &mut self.max_unavailable,
                &mut self.max_unavailable_percentage,
            ],
            [live.max_unavailable, live.max_unavailable_percentage],
        );
        fill(&mut self.update_strategy, &live.update_strategy);
    }
}

impl NodeRepairConfig {
    pub(crate) fn fill(&mut self, live: &Self) {
        fill(&mut self.enabled, &live.enabled);
        // The other settings mean nothing once repair is off.
        if self.enabled == Some(false) && live.enabled == Some(true) {
            return;
        }
        fill_either(
            [
                &mut self.max_unhealthy_node_threshold_count,
                &mut self.max_unhealthy_node_threshold_percentage,
            ],
            [
                live.max_unhealthy_node_threshold_count,
                live.max_unhealthy_node_threshold_percentage,
            ],
        );
        fill_either(
            [
                &mut self.max_parallel_nodes_repaired_count,
                &mut self.max_parallel_nodes_repaired_percentage,
            ],
            [
                live.max_parallel_nodes_repaired_count,
                live.max_parallel_nodes_repaired_percentage,
            ],
        );
        fill(
            &mut self.node_repair_config_overrides,
            &live.node_repair_config_overrides,
        );
    }
}

impl WarmPoolConfig {
    pub(crate) fn fill(&mut self, live: &Self) {
        fill(&mut self.enabled, &live.enabled);
        // The other settings mean nothing once the pool is off.
        if self.enabled == Some(false) && live.enabled == Some(true) {
            return;
        }
        fill(&mut self.min_size, &live.min_size);
        fill(
            &mut self.max_group_prepared_capacity,
            &live.max_group_prepared_capacity,
        );
        fill(&mut self.pool_state, &live.pool_state);
        fill(&mut self.reuse_on_scale_in, &live.reuse_on_scale_in);
    }
}
