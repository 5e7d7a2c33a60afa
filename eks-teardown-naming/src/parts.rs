//! The nested parts of a node group, in the shapes of the EKS API.
//!
//! AWS adds values to its enumerations, so those are held as text.

use serde::{Deserialize, Serialize};

use crate::record::record;

record! {
    /// How many nodes a group has. It changes in place.
    ScalingConfig {
        /// The fewest nodes.
        min_size, with_min_size: copy(u32);
        /// The most nodes, at least 1.
        max_size, with_max_size: copy(u32);
        /// The number of nodes now, which autoscalers move.
        desired_size, with_desired_size: copy(u32);
    }
}

record! {
    /// The EC2 launch template of a group. Another template forces a replacement; another version
    /// of the same one does not.
    LaunchTemplate {
        /// The template's id, which a name needs.
        id, with_id: text;
        /// The template's name.
        name, with_name: text;
        /// The template's version number. A new group with none uses the default version.
        version, with_version: text;
    }
}

record! {
    /// SSH access to the nodes. Any change forces a replacement.
    RemoteAccess {
        /// The name of the EC2 key pair.
        ec2_ssh_key, with_ec2_ssh_key: text;
        /// The security groups that may connect, as a set. With none, any address may.
        source_security_groups, with_source_security_groups: texts;
    }
}

record! {
    /// How EKS rolls the nodes in a version update. It changes in place.
    UpdateConfig {
        /// How many nodes may be unavailable at once, from 1 to 100.
        max_unavailable, with_max_unavailable: copy(u32);
        /// The same as a percentage. Give one or the other.
        max_unavailable_percentage, with_max_unavailable_percentage: copy(u32);
        /// `DEFAULT` or `MINIMAL`.
        update_strategy, with_update_strategy: text;
    }
}

record! {
    /// Automatic repair of unhealthy nodes. It changes in place.
    NodeRepairConfig {
        /// Whether EKS repairs nodes.
        enabled, with_enabled: copy(bool);
        /// The number of unhealthy nodes above which repair stops.
        max_unhealthy_node_threshold_count, with_max_unhealthy_node_threshold_count: copy(u32);
        /// The same as a percentage. Give one or the other.
        max_unhealthy_node_threshold_percentage,
            with_max_unhealthy_node_threshold_percentage: copy(u32);
        /// How many nodes may be repaired at once.
        max_parallel_nodes_repaired_count, with_max_parallel_nodes_repaired_count: copy(u32);
        /// The same as a percentage. Give one or the other.
        max_parallel_nodes_repaired_percentage,
            with_max_parallel_nodes_repaired_percentage: copy(u32);
        /// Exceptions for particular conditions.
        node_repair_config_overrides, with_node_repair_config_overrides: parts(NodeRepairOverride);
    }
}

record! {
    /// What node repair does about one condition.
    NodeRepairOverride {
        /// The condition that the node monitoring agent reports.
        node_monitoring_condition, with_node_monitoring_condition: text;
        /// The reason that it gives.
        node_unhealthy_reason, with_node_unhealthy_reason: text;
        /// Minutes to wait before the repair.
        min_repair_wait_time_mins, with_min_repair_wait_time_mins: copy(u32);
        /// `Replace`, `Reboot` or `NoAction`.
        repair_action, with_repair_action: text;
    }
}

record! {
    /// A pool of initialised instances beside the group. It changes in place.
    WarmPoolConfig {
        /// Whether there is a pool.
        enabled, with_enabled: copy(bool);
        /// The fewest instances in the pool.
        min_size, with_min_size: copy(u32);
        /// The most instances in the group and the pool together. Auto Scaling reads -1 as unset.
        max_group_prepared_capacity, with_max_group_prepared_capacity: copy(i32);
        /// The state in which pooled instances wait, such as `STOPPED`.
        pool_state, with_pool_state: text;
        /// Whether instances return to the pool on scale-in.
        reuse_on_scale_in, with_reuse_on_scale_in: copy(bool);
    }
}

/// A Kubernetes taint on a group's nodes. Its key and effect together identify it.
///
/// ```
/// use eks_teardown_naming::Taint;
///
/// let taint = Taint::new("dedicated", "NO_SCHEDULE").with_value("gpu");
/// assert_eq!(taint.value(), Some("gpu"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(expecting = "an object")]
pub struct Taint {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    effect: String,
}

impl Taint {
    /// A taint with no value. The effect is `NO_SCHEDULE`, `NO_EXECUTE` or `PREFER_NO_SCHEDULE`.
    pub fn new(key: impl Into<String>, effect: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            value: None,
            effect: effect.into(),
        }
    }

    /// Sets the value.
    #[must_use]
    pub fn with_value(mut self, value: impl Into<String>) -> Self {
        self.value = Some(value.into());
        self
    }

    /// The key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The value, unless there is none or it is empty, which Kubernetes does not tell apart.
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref().filter(|value| !value.is_empty())
    }

    /// The effect, as EKS spells it.
    pub fn effect(&self) -> &str {
        &self.effect
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }
}

impl LaunchTemplate {
    pub(crate) fn is_empty(&self) -> bool {
        self.id.is_none() && self.name.is_none() && self.version.is_none()
    }
}

impl RemoteAccess {
    pub(crate) fn is_empty(&self) -> bool {
        self.ec2_ssh_key.is_none() && self.source_security_groups().is_none_or(<[_]>::is_empty)
    }
}
