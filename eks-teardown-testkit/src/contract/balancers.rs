//! Both load balancing APIs.

use std::collections::BTreeMap;

use eks_teardown_core::ErrorKind::{InUse, NotFound, Protected};
use eks_teardown_core::{LoadBalancer, LoadBalancerKind, Result, TargetState};

use super::probe::{Probe, fails, one, sorted};
use crate::Blueprint;

pub(super) async fn classic(probe: &Probe<'_>) -> Result<()> {
    let elb = probe.clients.elb()?;
    let network = probe.network().await?;
    let (name, group) = (
        &probe.name("classic"),
        &probe.security_group("classic").await?,
    );
    probe
        .make(
            Blueprint::ClassicBalancer {
                name,
                subnet: &network.subnets[1],
                group,
            },
            "classic",
        )
        .await?;
    let with_missing = &[name.clone(), probe.name("missing")];
    eventually!(probe, {
        let found = elb.describe_load_balancer(name).await?;
        same!(
            (found.id(), found.kind()),
            (name.as_str(), &LoadBalancerKind::Classic)
        );
        same!(found.vpc(), Some(network.vpc.as_str()));
        same!(found.security_groups(), [group.as_str()]);
        let listed = all!(token => elb.describe_load_balancers(token));
        same!(sorted(&listed, LoadBalancer::id).contains(name), true);
        same!(elb.describe_targets(name).await?, []);
        same!(
            elb.tags_of(with_missing).await?,
            BTreeMap::from([(name.clone(), probe.tags("classic"))])
        );
    });
    elb.delete_load_balancer(name).await?;
    eventually!(probe, {
        fails(NotFound, elb.describe_load_balancer(name).await)?;
    });
    elb.delete_load_balancer(name).await
}

async fn make(probe: &Probe<'_>, label: &str, protected: bool) -> Result<String> {
    let balancer = Blueprint::Balancer {
        name: &probe.name(label),
        kind: LoadBalancerKind::Application,
        subnets: &probe.network().await?.subnets,
        group: Some(&probe.security_group(label).await?),
        protected,
    };
    probe.make(balancer, label).await
}

pub(super) async fn application(probe: &Probe<'_>) -> Result<()> {
    let elb = probe.clients.elbv2()?;
    let (vpc, name) = (&probe.network().await?.vpc, &probe.name("app"));
    let arn = &make(probe, "app", false).await?;
    let group = Blueprint::TargetGroup {
        name,
        vpc,
        target: Some("10.0.1.201"),
        balancer: Some(arn),
    };
    let group = &probe.make(group, "targets").await?;
    let tags = BTreeMap::from([
        (arn.clone(), probe.tags("app")),
        (group.clone(), probe.tags("targets")),
    ]);
    eventually!(probe, {
        let found = elb.describe_load_balancer(arn).await?;
        same!(
            (found.name(), found.kind()),
            (name.as_str(), &LoadBalancerKind::Application)
        );
        same!(found.vpc(), Some(vpc.as_str()));
        let listed = all!(token => elb.describe_load_balancers(token));
        same!(sorted(&listed, LoadBalancer::id).contains(arn), true);
        same!(elb.is_protected(arn).await?, false);
        same!(elb.tags_of(&[arn.clone(), group.clone()]).await?, tags);
        let found = one(all!(token => elb.describe_target_groups(Some(arn), token)))?;
        same!(found.load_balancers(), [arn.as_str()]);
        same!(elb.describe_target_group(group).await?, found);
        let target = one(elb.describe_targets(group).await?)?;
        same!((target.id(), target.port()), ("10.0.1.201", Some(80)));
    });
    elb.deregister_targets(group, &elb.describe_targets(group).await?)
        .await?;
    eventually!(probe, {
        let mut targets = elb.describe_targets(group).await?;
        targets.retain(|target| {
            ![TargetState::Draining, TargetState::UnhealthyDraining].contains(target.state())
        });
        same!(targets, []);
    });
    fails(InUse, elb.delete_target_group(group).await)?;
    elb.delete_load_balancer(arn).await?;
    eventually!(probe, {
        fails(NotFound, elb.describe_load_balancer(arn).await)?;
        elb.delete_target_group(group).await?;
    });
    eventually!(probe, {
        fails(NotFound, elb.describe_target_group(group).await)?;
    });
    Ok(())
}

pub(super) async fn protection(probe: &Probe<'_>) -> Result<()> {
    let elb = probe.clients.elbv2()?;
    let arn = &make(probe, "protected", true).await?;
    eventually!(probe, {
        same!(elb.is_protected(arn).await?, true);
    });
    fails(Protected, elb.delete_load_balancer(arn).await)?;
    elb.disable_protection(arn).await?;
    eventually!(probe, {
        same!(elb.is_protected(arn).await?, false);
        elb.delete_load_balancer(arn).await?;
    });
    Ok(())
}
