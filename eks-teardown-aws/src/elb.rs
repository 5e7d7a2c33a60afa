use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancing::types as sdk;
use eks_teardown_core::{
    ElbApi, LoadBalancer, LoadBalancerKind, Page, Result, Tags, Target, TargetState, async_trait,
};

use crate::reply::{id, list, only, page, time};
use crate::send::send;

adapter! {
    /// Classic load balancing on the AWS SDK.
    Elb(aws_sdk_elasticloadbalancing) for ElbClient
}

#[async_trait]
impl ElbApi for Elb {
    async fn describe_load_balancers(&self, token: Option<&str>) -> Result<Page<LoadBalancer>> {
        let request = self
            .0
            .describe_load_balancers()
            .page_size(400)
            .set_marker(token.map(Into::into));
        let reply = send(request.send()).await?;
        page(
            reply.load_balancer_descriptions,
            reply.next_marker,
            balancer,
        )
    }

    async fn describe_load_balancer(&self, name: &str) -> Result<LoadBalancer> {
        let reply = send(
            self.0
                .describe_load_balancers()
                .load_balancer_names(name)
                .send(),
        )
        .await?;
        only(
            list(reply.load_balancer_descriptions, balancer)?,
            "the one balancer that was asked for",
        )
    }

    async fn describe_tags(&self, names: &[String]) -> Result<BTreeMap<String, Tags>> {
        let request = self
            .0
            .describe_tags()
            .set_load_balancer_names(Some(names.to_vec()));
        let tags = list(send(request.send()).await?.tag_descriptions, |entry| {
            let name = id(entry.load_balancer_name(), "a balancer's name")?;
            Ok((name.to_owned(), tags!(entry.tags())?))
        })?;
        Ok(tags.into_iter().collect())
    }

    async fn describe_targets(&self, name: &str) -> Result<Vec<Target>> {
        let reply = send(
            self.0
                .describe_instance_health()
                .load_balancer_name(name)
                .send(),
        )
        .await?;
        list(reply.instance_states, target)
    }

    async fn deregister_targets(&self, name: &str, targets: &[Target]) -> Result<()> {
        let instances = targets
            .iter()
            .map(|target| sdk::Instance::builder().instance_id(target.id()).build());
        let request = self
            .0
            .deregister_instances_from_load_balancer()
            .load_balancer_name(name)
            .set_instances(Some(instances.collect()));
        send(request.send()).await.map(drop)
    }

    async fn delete_load_balancer(&self, name: &str) -> Result<()> {
        send(
            self.0
                .delete_load_balancer()
                .load_balancer_name(name)
                .send(),
        )
        .await
        .map(drop)
    }
}

fn balancer(balancer: &sdk::LoadBalancerDescription) -> Result<LoadBalancer> {
    let name = id(balancer.load_balancer_name(), "a balancer's name")?;
    Ok(LoadBalancer::new(name)
        .with_name(name)
        .with_kind(LoadBalancerKind::Classic)
        .with_vpc(balancer.vpc_id())
        .with_dns_name(balancer.dns_name())
        .with_security_groups(balancer.security_groups())
        .with_created_at(time(balancer.created_time())))
}

fn target(instance: &sdk::InstanceState) -> Result<Target> {
    // A draining instance stays `InService`; only its description tells.
    let draining = instance
        .description()
        .is_some_and(|text| text.contains("deregistration currently in progress"));
    let state = match id(instance.state(), "an instance's state")? {
        _ if draining => TargetState::Draining,
        "InService" => TargetState::Healthy,
        "OutOfService" => TargetState::Unhealthy,
        other => other.into(),
    };
    Ok(Target::new(id(instance.instance_id(), "an instance's id")?).with_state(state))
}
