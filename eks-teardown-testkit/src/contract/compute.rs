//! Instances, volumes, launch templates and Auto Scaling groups.

use eks_teardown_core::ErrorKind::Protected;
use eks_teardown_core::{InstanceState, Result, VolumeState};

use super::network::{by, by_tag};
use super::probe::{Probe, fails, one};
use crate::Blueprint;

pub(super) async fn instances(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let network = probe.network().await?;
    let (subnet, group) = (
        &network.subnets[1],
        &probe.security_group("instance").await?,
    );
    let mut ids = Vec::new();
    for (label, protected) in [("instance", true), ("instance2", false)] {
        ids.push(
            probe
                .make(
                    Blueprint::Instance {
                        subnet,
                        group,
                        protected,
                    },
                    label,
                )
                .await?,
        );
    }
    let (by_id, by_vpc) = (&by("instance-id", &ids[0]), &by("vpc-id", &network.vpc));
    eventually!(probe, {
        for filters in by_tag(probe, "instance").iter().chain([by_id]) {
            let found = one(all!(token => ec2.describe_instances(filters, token)))?;
            same!(
                (found.id(), found.state()),
                (ids[0].as_str(), &InstanceState::Running)
            );
            same!(found.vpc(), Some(network.vpc.as_str()));
            same!(found.security_groups(), [group.as_str()]);
            same!(*found.tags(), probe.tags("instance"));
        }
        same!(
            all!(token => ec2.describe_instances(by_vpc, token)).len(),
            2
        );
        same!(ec2.is_instance_protected(&ids[0]).await?, true);
        same!(ec2.is_instance_protected(&ids[1]).await?, false);
    });
    fails(Protected, ec2.terminate_instances(&ids[..1]).await)?;
    ec2.disable_instance_protection(&ids[0]).await?;
    eventually!(probe, {
        ec2.terminate_instances(&ids).await?;
    });
    eventually!(probe, {
        let found = one(all!(token => ec2.describe_instances(by_id, token)))?;
        same!(*found.state(), InstanceState::Terminated);
    });
    ec2.terminate_instances(&ids).await
}

pub(super) async fn volumes(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let id = &probe.make(Blueprint::Volume, "volume").await?;
    probe.make(Blueprint::Volume, "volume2").await?;
    let by_id = &by("volume-id", id);
    eventually!(probe, {
        for filters in by_tag(probe, "volume").iter().chain([by_id]) {
            let found = one(all!(token => ec2.describe_volumes(filters, token)))?;
            same!(
                (found.id(), found.state(), found.size_gib()),
                (id.as_str(), &VolumeState::Available, 1)
            );
            same!(*found.tags(), probe.tags("volume"));
        }
    });
    ec2.delete_volume(id).await?;
    eventually!(probe, {
        same!(all!(token => ec2.describe_volumes(by_id, token)), []);
    });
    Ok(())
}

pub(super) async fn launch_templates(probe: &Probe<'_>) -> Result<()> {
    let ec2 = probe.clients.ec2()?;
    let (name, other) = (&probe.name("template"), &probe.name("template2"));
    let id = &probe
        .make(Blueprint::LaunchTemplate { name }, "template")
        .await?;
    probe
        .make(Blueprint::LaunchTemplate { name: other }, "template2")
        .await?;
    let by_name = &by("launch-template-name", name);
    eventually!(probe, {
        // This listing documents no `tag-value` filter.
        for filters in by_tag(probe, "template").iter().take(2).chain([by_name]) {
            let found = one(all!(token => ec2.describe_launch_templates(filters, token)))?;
            same!((found.id(), found.name()), (id.as_str(), name.as_str()));
            same!(*found.tags(), probe.tags("template"));
        }
    });
    ec2.delete_launch_template(id).await?;
    eventually!(probe, {
        same!(
            all!(token => ec2.describe_launch_templates(by_name, token)),
            []
        );
    });
    Ok(())
}

pub(super) async fn auto_scaling_groups(probe: &Probe<'_>) -> Result<()> {
    let scaling = probe.clients.auto_scaling()?;
    let subnet = &probe.network().await?.subnets[0];
    let name = &probe.name("scaling");
    let template = &probe
        .make(Blueprint::LaunchTemplate { name }, "scaling")
        .await?;
    for label in ["scaling", "scaling2"] {
        let name = &probe.name(label);
        probe
            .make(
                Blueprint::AutoScalingGroup {
                    name,
                    template,
                    subnet,
                    size: 0,
                },
                label,
            )
            .await?;
    }
    let tags = probe.tags("scaling");
    eventually!(probe, {
        for (key, value) in tags.iter() {
            let group = one(all!(token => scaling.describe_groups_by_tag_key(key, token)))?;
            same!((group.name(), group.tags()), (name.as_str(), &tags));
            same!(group.subnets(), [subnet.as_str()]);
            same!((group.deleting(), group.protected()), (false, false));
            same!(
                one(all!(token => scaling.describe_groups_by_tag_value(value, token)))?,
                group
            );
            same!(scaling.describe_group(name).await?, Some(group));
        }
    });
    scaling.delete_group(name).await?;
    eventually!(probe, {
        same!(scaling.describe_group(name).await?, None);
    });
    Ok(())
}
