//! Refuses offline what EKS would refuse.

use crate::{Error, NodeGroupSpec, ScalingConfig};

/// The EKS API's integers are signed and have 32 bits.
const MAX_INTEGER: u32 = i32::MAX.unsigned_abs();
const EFFECTS: [&str; 3] = ["NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"];

/// The fields that a name covers. The Terraform module makes the same checks.
pub(crate) fn identity_fields(spec: &NodeGroupSpec) -> Result<(), Error> {
    let access = spec.remote_access();
    let template = spec.launch_template();
    let source_groups = access.and_then(|it| it.source_security_groups());

    constant("amiType", spec.ami_type(), "AL2023_x86_64_STANDARD")?;
    constant("capacityType", spec.capacity_type(), "ON_DEMAND")?;
    range("diskSize", spec.disk_size(), 1, MAX_INTEGER)?;
    ids("subnets", spec.subnets().into_iter().flatten())?;
    ids("instanceTypes", spec.instance_types().into_iter().flatten())?;
    ids("nodeRole", spec.node_role())?;
    ids("launchTemplate.id", template.and_then(|it| it.id()))?;
    ids(
        "remoteAccess.sourceSecurityGroups",
        source_groups.into_iter().flatten(),
    )?;
    if access.is_some_and(|it| it.ec2_ssh_key().is_none_or(str::is_empty)) {
        let problem = "missing or empty; name the key pair, or leave remoteAccess out";
        return Err(Error::invalid("remoteAccess.ec2SshKey", problem));
    }

    for (field, given) in [
        ("diskSize", spec.disk_size().is_some()),
        ("remoteAccess", access.is_some()),
    ] {
        if given && template.is_some() {
            let problem = "EKS refuses it beside a launch template; set it in the template instead";
            return Err(Error::invalid(field, problem));
        }
    }
    Ok(())
}

/// The fields that change in place.
pub(crate) fn other_fields(spec: &NodeGroupSpec) -> Result<(), Error> {
    if let Some(version) = spec.version()
        && crate::version::numbers(version).is_none_or(|numbers| numbers.len() != 2)
    {
        let problem = format!("{version:?} is not a Kubernetes version such as \"1.34\"");
        return Err(Error::invalid("version", problem));
    }
    ids("releaseVersion", spec.release_version())?;
    ids(
        "launchTemplate.version",
        spec.launch_template().and_then(|it| it.version()),
    )?;
    spec.scaling_config().map_or(Ok(()), sizes)?;

    // The API's model gives a label value a minimum length of 1, but Kubernetes has empty ones,
    // and a live group that has one must stay comparable.
    for (key, value) in spec.labels().into_iter().flatten() {
        length("labels", key, 1, 63)?;
        length("labels", value, 0, 63)?;
    }
    let taints = spec.taints().unwrap_or_default();
    for (index, taint) in taints.iter().enumerate() {
        length("taints", taint.key(), 1, 63)?;
        length("taints", taint.value().unwrap_or_default(), 0, 63)?;
        let (key, effect) = (taint.key(), taint.effect());
        if !EFFECTS.contains(&effect) {
            let problem = format!("{effect:?} is not one of {}", EFFECTS.join(", "));
            return Err(Error::invalid("taints", problem));
        }
        if taints[..index].iter().any(|earlier| earlier.is(taint)) {
            let problem = format!("{key:?} is listed twice with the effect {effect}");
            return Err(Error::invalid("taints", problem));
        }
    }

    let tags = spec.tags_to_create();
    if tags.len() > 50 {
        let problem = format!("there would be {}; EKS allows 50", tags.len());
        return Err(Error::invalid("tags", problem));
    }
    for (key, value) in &tags {
        length("tags", key, 1, 128)?;
        length("tags", value, 0, 256)?;
    }

    if let Some(it) = spec.update_config() {
        let (count, share) = (it.max_unavailable, it.max_unavailable_percentage);
        range("updateConfig.maxUnavailable", count, 1, 100)?;
        range("updateConfig.maxUnavailablePercentage", share, 1, 100)?;
        one_of("updateConfig.maxUnavailable", count, share)?;
    }
    if let Some(it) = spec.node_repair_config() {
        one_of(
            "nodeRepairConfig.maxUnhealthyNodeThresholdCount",
            it.max_unhealthy_node_threshold_count,
            it.max_unhealthy_node_threshold_percentage,
        )?;
        one_of(
            "nodeRepairConfig.maxParallelNodesRepairedCount",
            it.max_parallel_nodes_repaired_count,
            it.max_parallel_nodes_repaired_percentage,
        )?;
    }
    Ok(())
}

fn sizes(scaling: &ScalingConfig) -> Result<(), Error> {
    range("scalingConfig.maxSize", scaling.max_size, 1, MAX_INTEGER)?;
    let max = scaling.max_size.unwrap_or(MAX_INTEGER);
    if let Some(min) = scaling.min_size.filter(|&min| min > max) {
        let problem = format!("{min} is above maxSize, which is {max}");
        return Err(Error::invalid("scalingConfig.minSize", problem));
    }
    let min = scaling.min_size.unwrap_or(0);
    range("scalingConfig.desiredSize", scaling.desired_size, min, max)
}

fn range(field: &str, value: Option<u32>, min: u32, max: u32) -> Result<(), Error> {
    match value {
        Some(value) if !(min..=max).contains(&value) => Err(Error::invalid(
            field,
            format!("is {value}; it must be from {min} to {max}"),
        )),
        _ => Ok(()),
    }
}

fn one_of(field: &str, count: Option<u32>, percentage: Option<u32>) -> Result<(), Error> {
    if count.is_some() && percentage.is_some() {
        return Err(Error::invalid(
            field,
            "give either this or the percentage, not both",
        ));
    }
    Ok(())
}

fn length(field: &str, text: &str, min: usize, max: usize) -> Result<(), Error> {
    if (min..=max).contains(&text.chars().count()) {
        return Ok(());
    }
    Err(Error::invalid(
        field,
        format!("{text:?} must have from {min} to {max} characters"),
    ))
}

/// A stray space or line feed would silently give another name.
fn ids(field: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Error> {
    for value in values {
        let value = value.as_ref();
        if value.is_empty() {
            return Err(Error::invalid(
                field,
                "has an empty value; fill it in or leave it out",
            ));
        }
        if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            let problem = format!("{value:?} has white space or a character outside ASCII");
            return Err(Error::invalid(field, problem));
        }
    }
    Ok(())
}

/// AWS adds AMI and capacity types, so only their form is checked: they start with two capitals.
fn constant(field: &str, value: Option<&str>, example: &str) -> Result<(), Error> {
    let Some(value) = value else { return Ok(()) };
    let word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    match value.as_bytes() {
        [b'A'..=b'Z', b'A'..=b'Z', rest @ ..] if rest.iter().all(word) => Ok(()),
        _ => {
            let problem = format!("{value:?} is not spelt as EKS spells it, such as {example}");
            Err(Error::invalid(field, problem))
        }
    }
}
