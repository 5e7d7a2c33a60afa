//! Node-group specs and updates as EKS's requests.

use std::collections::{BTreeMap, HashMap};

use aws_sdk_eks::operation::create_nodegroup::builders::CreateNodegroupFluentBuilder;
use aws_sdk_eks::operation::update_nodegroup_config::builders::UpdateNodegroupConfigFluentBuilder;
use aws_sdk_eks::types as sdk;
use eks_teardown_core::naming::{
    ConfigUpdate, LaunchTemplate, NodeGroupSpec, NodeRepairConfig, NodeRepairOverride,
    RemoteAccess, ScalingConfig, Taint, UpdateConfig, WarmPoolConfig,
};
use eks_teardown_core::{Error, ErrorKind, Result};

pub(super) fn create(
    request: CreateNodegroupFluentBuilder,
    spec: &NodeGroupSpec,
) -> Result<CreateNodegroupFluentBuilder> {
    // EKS reports these for a group whose template names the image, but refuses to be sent them.
    let unless_custom = |value| Option::filter(value, |_: &&str| !spec.has_custom_ami());
    Ok(request
        .set_subnets(spec.subnets().and_then(some))
        .set_instance_types(spec.instance_types().and_then(some))
        .set_ami_type(unless_custom(spec.ami_type()).map(Into::into))
        .set_version(unless_custom(spec.version()).map(Into::into))
        .set_release_version(unless_custom(spec.release_version()).map(Into::into))
        .set_capacity_type(spec.capacity_type().map(Into::into))
        .set_disk_size(int(spec.disk_size())?)
        .set_node_role(spec.node_role().map(Into::into))
        .set_remote_access(spec.remote_access().map(remote_access))
        .set_launch_template(spec.launch_template().map(launch_template))
        .set_scaling_config(spec.scaling_config().map(scaling).transpose()?)
        .set_update_config(spec.update_config().map(rolling).transpose()?)
        .set_node_repair_config(spec.node_repair_config().map(repair).transpose()?)
        .set_warm_pool_config(spec.warm_pool_config().map(warm_pool).transpose()?)
        .set_labels(spec.labels().and_then(map))
        .set_taints(spec.taints().and_then(taints))
        .set_tags(map(&spec.tags_to_create())))
}

pub(super) fn update_config(
    request: UpdateNodegroupConfigFluentBuilder,
    update: &ConfigUpdate,
) -> Result<UpdateNodegroupConfigFluentBuilder> {
    let labels = sdk::UpdateLabelsPayload::builder()
        .set_add_or_update_labels(map(update.add_or_update_labels()))
        .set_remove_labels(some(update.remove_labels()));
    let taints = sdk::UpdateTaintsPayload::builder()
        .set_add_or_update_taints(taints(update.add_or_update_taints()))
        .set_remove_taints(taints(update.remove_taints()));
    Ok(request
        .set_labels((labels != Default::default()).then(|| labels.build()))
        .set_taints((taints != Default::default()).then(|| taints.build()))
        .set_scaling_config(update.scaling_config().map(scaling).transpose()?)
        .set_update_config(update.update_config().map(rolling).transpose()?)
        .set_node_repair_config(update.node_repair_config().map(repair).transpose()?)
        .set_warm_pool_config(update.warm_pool_config().map(warm_pool).transpose()?))
}

/// EKS reports a template's id and its name, but takes only one of them.
pub(super) fn launch_template(template: &LaunchTemplate) -> sdk::LaunchTemplateSpecification {
    let name = template.name().filter(|_| template.id().is_none());
    sdk::LaunchTemplateSpecification::builder()
        .set_id(template.id().map(Into::into))
        .set_name(name.map(Into::into))
        .set_version(template.version().map(Into::into))
        .build()
}

fn int(number: Option<u32>) -> Result<Option<i32>> {
    let convert = |number| {
        i32::try_from(number).map_err(|_| {
            let message = format!("{number} is too large for any setting of a node group");
            Error::new(ErrorKind::InvalidInput, message)
        })
    };
    number.map(convert).transpose()
}

fn some(texts: &[String]) -> Option<Vec<String>> {
    (!texts.is_empty()).then(|| texts.to_vec())
}

fn map(pairs: &BTreeMap<String, String>) -> Option<HashMap<String, String>> {
    (!pairs.is_empty()).then(|| pairs.clone().into_iter().collect())
}

fn taints(taints: &[Taint]) -> Option<Vec<sdk::Taint>> {
    let taint = |taint: &Taint| {
        sdk::Taint::builder()
            .key(taint.key())
            .set_value(taint.value().map(Into::into))
            .effect(taint.effect().into())
            .build()
    };
    (!taints.is_empty()).then(|| taints.iter().map(taint).collect())
}

fn remote_access(access: &RemoteAccess) -> sdk::RemoteAccessConfig {
    sdk::RemoteAccessConfig::builder()
        .set_ec2_ssh_key(access.ec2_ssh_key().map(Into::into))
        .set_source_security_groups(access.source_security_groups().and_then(some))
        .build()
}

fn scaling(config: &ScalingConfig) -> Result<sdk::NodegroupScalingConfig> {
    Ok(sdk::NodegroupScalingConfig::builder()
        .set_min_size(int(config.min_size())?)
        .set_max_size(int(config.max_size())?)
        .set_desired_size(int(config.desired_size())?)
        .build())
}

fn rolling(config: &UpdateConfig) -> Result<sdk::NodegroupUpdateConfig> {
    Ok(sdk::NodegroupUpdateConfig::builder()
        .set_max_unavailable(int(config.max_unavailable())?)
        .set_max_unavailable_percentage(int(config.max_unavailable_percentage())?)
        .set_update_strategy(config.update_strategy().map(Into::into))
        .build())
}

fn repair(config: &NodeRepairConfig) -> Result<sdk::NodeRepairConfig> {
    let exceptions = config
        .node_repair_config_overrides()
        .map(|all| all.iter().map(repair_override).collect::<Result<_>>());
    Ok(sdk::NodeRepairConfig::builder()
        .set_enabled(config.enabled())
        .set_max_unhealthy_node_threshold_count(int(config.max_unhealthy_node_threshold_count())?)
        .set_max_unhealthy_node_threshold_percentage(int(
            config.max_unhealthy_node_threshold_percentage()
        )?)
        .set_max_parallel_nodes_repaired_count(int(config.max_parallel_nodes_repaired_count())?)
        .set_max_parallel_nodes_repaired_percentage(int(
            config.max_parallel_nodes_repaired_percentage()
        )?)
        .set_node_repair_config_overrides(exceptions.transpose()?)
        .build())
}

fn repair_override(exception: &NodeRepairOverride) -> Result<sdk::NodeRepairConfigOverrides> {
    Ok(sdk::NodeRepairConfigOverrides::builder()
        .set_node_monitoring_condition(exception.node_monitoring_condition().map(Into::into))
        .set_node_unhealthy_reason(exception.node_unhealthy_reason().map(Into::into))
        .set_min_repair_wait_time_mins(int(exception.min_repair_wait_time_mins())?)
        .set_repair_action(exception.repair_action().map(Into::into))
        .build())
}

fn warm_pool(config: &WarmPoolConfig) -> Result<sdk::WarmPoolConfig> {
    Ok(sdk::WarmPoolConfig::builder()
        .set_enabled(config.enabled())
        .set_min_size(int(config.min_size())?)
        .set_max_group_prepared_capacity(config.max_group_prepared_capacity())
        .set_pool_state(config.pool_state().map(Into::into))
        .set_reuse_on_scale_in(config.reuse_on_scale_in())
        .build())
}
