//! The description of a node group.

use std::collections::BTreeMap;

use crate::record::record;
use crate::{
    Error, LaunchTemplate, NodeRepairConfig, REVISION_TAG, RemoteAccess, ScalingConfig, Taint,
    UpdateConfig, WarmPoolConfig,
};

record! {
    /// A managed node group, desired or live, without its name and cluster.
    ///
    /// Every field may be unset. In a desired spec, unset means "as it is now", or AWS's default
    /// if there is no group yet. Setters check nothing; [`name`](crate::name),
    /// [`compare`](crate::compare) and [`resolved`](Self::resolved) do.
    ///
    /// With serde it has the shape of `CreateNodegroup`'s input, plus `revision`. Read files that
    /// people wrote with [`from_json`](Self::from_json), which also catches misspelt fields.
    ///
    /// ```
    /// use eks_teardown_naming::NodeGroupSpec;
    ///
    /// let spec = NodeGroupSpec::new()
    ///     .with_instance_types(["m7i.large"])
    ///     .without_launch_template();
    /// assert_eq!(spec.disk_size(), None);
    /// assert!(spec.states_no_launch_template());
    /// ```
    NodeGroupSpec {
        /// The subnet ids, as a set. A change forces a replacement.
        subnets, with_subnets: texts;
        /// The instance types, in order of priority. A change, even of order, forces a replacement.
        ///
        /// Beside a launch template, an empty list says that the template picks the type.
        /// Without one it is the same as unset.
        instance_types, with_instance_types: texts;
        /// The AMI type, such as `AL2023_x86_64_STANDARD`, or `CUSTOM` when the launch template
        /// names an image. A change forces a replacement.
        ami_type, with_ami_type: text;
        /// `ON_DEMAND`, `SPOT` or `CAPACITY_BLOCK`. A change forces a replacement.
        capacity_type, with_capacity_type: text;
        /// The root disk in GiB, for a group with no template. A change forces a replacement.
        disk_size, with_disk_size: copy(u32);
        /// The ARN of the nodes' IAM role. A change forces a replacement.
        node_role, with_node_role: text;
        // For these two, an empty record states that there is none.
        remote_access, with_remote_access: manual(RemoteAccess);
        launch_template, with_launch_template: manual(LaunchTemplate);
        revision, with_revision: manual(u64);
        /// The Kubernetes version, such as `1.34`.
        version, with_version: text;
        /// The release of the EKS-optimised AMI.
        release_version, with_release_version: text;
        /// The group's sizes.
        scaling_config, with_scaling_config: part(ScalingConfig);
        /// The Kubernetes labels. When set, it is the whole list: others are removed.
        labels, with_labels: map;
        /// The Kubernetes taints. When set, it is the whole list: others are removed.
        taints, with_taints: parts(Taint);
        /// How version updates roll the nodes.
        update_config, with_update_config: part(UpdateConfig);
        /// Automatic node repair.
        node_repair_config, with_node_repair_config: part(NodeRepairConfig);
        /// The warm pool.
        warm_pool_config, with_warm_pool_config: part(WarmPoolConfig);
        /// The group's AWS tags. When set, others are removed, except for `aws:` tags and the four
        /// that this crate has constants for.
        tags, with_tags: map;
    }
}

impl NodeGroupSpec {
    /// SSH access, if the spec has any. A change forces a replacement.
    pub fn remote_access(&self) -> Option<&RemoteAccess> {
        self.remote_access.as_ref().filter(|it| !it.is_empty())
    }

    /// Sets [`remote_access`](Self::remote_access). An empty value states that there is none.
    #[must_use]
    pub fn with_remote_access(mut self, access: RemoteAccess) -> Self {
        self.remote_access = Some(access);
        self
    }

    /// States that there is no remote access, where unset would keep the live group's.
    #[must_use]
    pub fn without_remote_access(self) -> Self {
        self.with_remote_access(RemoteAccess::new())
    }

    /// Whether the spec says "no remote access", as opposed to saying nothing.
    pub fn states_no_remote_access(&self) -> bool {
        self.remote_access.is_some() && self.remote_access().is_none()
    }

    /// The launch template, if the spec has one.
    pub fn launch_template(&self) -> Option<&LaunchTemplate> {
        self.launch_template.as_ref().filter(|it| !it.is_empty())
    }

    /// Sets [`launch_template`](Self::launch_template). An empty value states that there is none.
    #[must_use]
    pub fn with_launch_template(mut self, template: LaunchTemplate) -> Self {
        self.launch_template = Some(template);
        self
    }

    /// States that there is no launch template, where unset would keep the live group's.
    #[must_use]
    pub fn without_launch_template(self) -> Self {
        self.with_launch_template(LaunchTemplate::new())
    }

    /// Whether the spec says "no launch template", as opposed to saying nothing.
    pub fn states_no_launch_template(&self) -> bool {
        self.launch_template.is_some() && self.launch_template().is_none()
    }

    /// The number to change in order to force a replacement: the one that was set, or else the
    /// one in the tag [`REVISION_TAG`]. With neither, a name is derived from revision 0.
    ///
    /// A tag that is not a number gives `None` here, and an error when naming or comparing.
    pub fn revision(&self) -> Option<u64> {
        self.checked_revision().ok().flatten()
    }

    /// Sets [`revision`](Self::revision), overriding the tag.
    #[must_use]
    pub fn with_revision(mut self, revision: u64) -> Self {
        self.revision = Some(revision);
        self
    }

    /// Sets one tag and keeps the spec's others. This makes [`tags`](Self::tags) set.
    #[must_use]
    pub fn with_tag(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let tags = self.tags.get_or_insert_default();
        tags.insert(key.into(), value.into());
        self
    }

    /// The value of one tag.
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags()?.get(key).map(String::as_str)
    }

    /// The tags to send in `CreateNodegroup`: the revision is among them, and `aws:` tags are not.
    pub fn tags_to_create(&self) -> BTreeMap<String, String> {
        let mut tags = self.tags.clone().unwrap_or_default();
        tags.retain(|key, _| !crate::tags::is_reserved(key));
        self.record_revision(&mut tags);
        tags
    }

    /// Whether the launch template names the image. EKS then refuses `version` and
    /// `releaseVersion` in a request, although it reports both.
    pub fn has_custom_ami(&self) -> bool {
        self.ami_type() == Some("CUSTOM")
    }

    pub(crate) fn record_revision(&self, tags: &mut BTreeMap<String, String>) {
        if let Some(revision) = self.revision
            && (revision != 0 || tags.contains_key(REVISION_TAG))
        {
            tags.insert(REVISION_TAG.to_owned(), revision.to_string());
        }
    }

    pub(crate) fn checked_revision(&self) -> Result<Option<u64>, Error> {
        match (self.revision, self.tag(REVISION_TAG)) {
            (None, Some(text)) => text.parse().map(Some).map_err(|_| {
                let problem = format!("{REVISION_TAG} is {text:?}; it must be a whole number");
                Error::invalid("tags", problem)
            }),
            (revision, _) => Ok(revision),
        }
    }
}
