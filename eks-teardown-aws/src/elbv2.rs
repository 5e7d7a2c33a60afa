use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::types as sdk;
use eks_teardown_core::{
    ElbV2Api, LoadBalancer, LoadBalancerKind, Page, Result, Tags, Target, TargetGroup, TargetState,
    async_trait,
};

use crate::reply::{id, list, only, page, required, time, word};
use crate::send::send;

const PROTECTION: &str = "deletion_protection.enabled";

adapter! {
    /// Application, network and gateway load balancing on the AWS SDK.
    ElbV2(aws_sdk_elasticloadbalancingv2) for ElbV2Client
}

#[async_trait]
impl ElbV2Api for ElbV2 {
    async fn describe_load_balancers(&self, token: Option<&str>) -> Result<Page<LoadBalancer>> {
        let request = self
            .0
            .describe_load_balancers()
            .page_size(400)
            .set_marker(token.map(Into::into));
        let reply = send(request.send()).await?;
        page(reply.load_balancers, reply.next_marker, balancer)
    }

    async fn describe_load_balancer(&self, arn: &str) -> Result<LoadBalancer> {
        let reply = send(
            self.0
                .describe_load_balancers()
                .load_balancer_arns(arn)
                .send(),
        )
        .await?;
        only(
            list(reply.load_balancers, balancer)?,
            "the one balancer that was asked for",
        )
    }

    async fn describe_tags(&self, arns: &[String]) -> Result<BTreeMap<String, Tags>> {
        let request = self
            .0
            .describe_tags()
            .set_resource_arns(Some(arns.to_vec()));
        let tags = list(send(request.send()).await?.tag_descriptions, |entry| {
            let arn = id(entry.resource_arn(), "a resource's ARN")?;
            Ok((arn.to_owned(), tags!(entry.tags())?))
        })?;
        Ok(tags.into_iter().collect())
    }

    async fn is_protected(&self, arn: &str) -> Result<bool> {
        let reply = send(
            self.0
                .describe_load_balancer_attributes()
                .load_balancer_arn(arn)
                .send(),
        )
        .await?;
        let attribute = reply
            .attributes()
            .iter()
            .find(|attribute| attribute.key() == Some(PROTECTION));
        required(
            attribute.and_then(|attribute| attribute.value()?.parse().ok()),
            PROTECTION,
        )
    }

    async fn disable_protection(&self, arn: &str) -> Result<()> {
        let off = sdk::LoadBalancerAttribute::builder()
            .key(PROTECTION)
            .value("false")
            .build();
        let request = self
            .0
            .modify_load_balancer_attributes()
            .load_balancer_arn(arn)
            .attributes(off);
        send(request.send()).await.map(drop)
    }

    async fn delete_load_balancer(&self, arn: &str) -> Result<()> {
        send(self.0.delete_load_balancer().load_balancer_arn(arn).send())
            .await
            .map(drop)
    }

    async fn describe_target_groups(
        &self,
        load_balancer: Option<&str>,
        token: Option<&str>,
    ) -> Result<Page<TargetGroup>> {
        let request = self
            .0
            .describe_target_groups()
            .set_load_balancer_arn(load_balancer.map(Into::into))
            .page_size(400)
            .set_marker(token.map(Into::into));
        let reply = send(request.send()).await?;
        page(reply.target_groups, reply.next_marker, target_group)
    }

    async fn describe_target_group(&self, arn: &str) -> Result<TargetGroup> {
        let reply = send(
            self.0
                .describe_target_groups()
                .target_group_arns(arn)
                .send(),
        )
        .await?;
        only(
            list(reply.target_groups, target_group)?,
            "the one target group that was asked for",
        )
    }

    async fn describe_targets(&self, arn: &str) -> Result<Vec<Target>> {
        let reply = send(self.0.describe_target_health().target_group_arn(arn).send()).await?;
        list(reply.target_health_descriptions, target)
    }

    async fn deregister_targets(&self, arn: &str, targets: &[Target]) -> Result<()> {
        let targets = targets.iter().map(|target| {
            sdk::TargetDescription::builder()
                .id(target.id())
                .set_port(target.port().map(Into::into))
                .set_availability_zone(target.zone().map(Into::into))
                .build()
        });
        let request = self
            .0
            .deregister_targets()
            .target_group_arn(arn)
            .set_targets(Some(targets.collect()));
        send(request.send()).await.map(drop)
    }

    async fn delete_target_group(&self, arn: &str) -> Result<()> {
        send(self.0.delete_target_group().target_group_arn(arn).send())
            .await
            .map(drop)
    }
}

fn balancer(balancer: &sdk::LoadBalancer) -> Result<LoadBalancer> {
    Ok(
        LoadBalancer::new(id(balancer.load_balancer_arn(), "a balancer's ARN")?)
            .with_name(id(balancer.load_balancer_name(), "a balancer's name")?)
            .with_kind(word::<LoadBalancerKind>(
                balancer.r#type(),
                "a balancer's type",
            )?)
            .with_vpc(balancer.vpc_id())
            .with_dns_name(balancer.dns_name())
            .with_security_groups(balancer.security_groups())
            .with_created_at(time(balancer.created_time())),
    )
}

fn target_group(group: &sdk::TargetGroup) -> Result<TargetGroup> {
    Ok(
        TargetGroup::new(id(group.target_group_arn(), "a target group's ARN")?)
            .with_name(id(group.target_group_name(), "a target group's name")?)
            .with_vpc(group.vpc_id())
            .with_load_balancers(group.load_balancer_arns()),
    )
}

fn target(entry: &sdk::TargetHealthDescription) -> Result<Target> {
    let target = required(entry.target(), "a target")?;
    let state = entry.target_health().and_then(|health| health.state());
    Ok(Target::new(id(target.id(), "a target's id")?)
        .with_port(target.port().and_then(|port| port.try_into().ok()))
        .with_zone(target.availability_zone())
        .with_state(word::<TargetState>(state, "a target's state")?))
}
