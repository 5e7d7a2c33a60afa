//! How the SDK makes each blueprint.

use std::collections::HashMap;
use std::time::Duration;

use aws_sdk_autoscaling::types as auto_scaling;
use aws_sdk_ec2::types as ec2;
use aws_sdk_eks::types as eks;
use aws_sdk_elasticloadbalancing::types as elb;
use aws_sdk_elasticloadbalancingv2::types as elbv2;
use aws_sdk_iam::types as iam;
use eks_teardown_core::{Direction, Error, ErrorKind, Result, Tags};
use serde_json::json;
use tokio::time::sleep;

use super::sdk::{call, failed, present};
use super::{Blueprint, ResourceKind as Kind, SdkStage};

/// AWS resolves this to the Region's current Amazon Linux.
const IMAGE: &str =
    "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

impl SdkStage {
    pub(super) async fn create(&self, blueprint: Blueprint<'_>, tags: &Tags) -> Result<String> {
        match blueprint {
            Blueprint::Vpc => {
                let reply = call!(
                    self.ec2
                        .create_vpc()
                        .cidr_block("10.0.0.0/16")
                        .set_tag_specifications(ec2_tags("vpc", tags))
                );
                self.record(Kind::Vpc, reply.vpc().and_then(|it| it.vpc_id()))
            }
            Blueprint::Subnet { vpc, index } => self.subnet(vpc, index, tags).await,
            Blueprint::InternetGateway { vpc } => self.internet_gateway(vpc, tags).await,
            Blueprint::SecurityGroup { vpc, name } => {
                let request = self
                    .ec2
                    .create_security_group()
                    .vpc_id(vpc)
                    .group_name(name)
                    .description(name);
                let reply = call!(request.set_tag_specifications(ec2_tags("security-group", tags)));
                self.record(Kind::SecurityGroup, reply.group_id())
            }
            Blueprint::Rule {
                group,
                direction,
                refers_to,
            } => self.rule(group, direction, refers_to).await,
            Blueprint::Interface {
                subnet,
                group,
                description,
                address,
            } => {
                let request = self
                    .ec2
                    .create_network_interface()
                    .subnet_id(subnet)
                    .groups(group)
                    .description(description)
                    .private_ip_address(address);
                let reply =
                    call!(request.set_tag_specifications(ec2_tags("network-interface", tags)));
                self.record(
                    Kind::Interface,
                    reply
                        .network_interface()
                        .and_then(|it| it.network_interface_id()),
                )
            }
            Blueprint::Instance {
                subnet,
                group,
                protected,
            } => {
                let request = self
                    .ec2
                    .run_instances()
                    .image_id(IMAGE)
                    .instance_type(ec2::InstanceType::T3Micro)
                    .min_count(1)
                    .max_count(1)
                    .subnet_id(subnet)
                    .security_group_ids(group);
                let reply = call!(request.set_tag_specifications(ec2_tags("instance", tags)));
                let id = self.record(
                    Kind::Instance,
                    reply.instances().first().and_then(|it| it.instance_id()),
                )?;
                if protected {
                    self.protect_instance(&id, true).await?;
                }
                Ok(id)
            }
            Blueprint::Volume => {
                let request = self
                    .ec2
                    .create_volume()
                    .size(1)
                    .availability_zone(self.zone(0).await?);
                let reply = call!(request.set_tag_specifications(ec2_tags("volume", tags)));
                self.record(Kind::Volume, reply.volume_id())
            }
            Blueprint::LaunchTemplate { name } => {
                let data = ec2::RequestLaunchTemplateData::builder()
                    .image_id(IMAGE)
                    .instance_type(ec2::InstanceType::T3Micro);
                let request = self
                    .ec2
                    .create_launch_template()
                    .launch_template_name(name)
                    .launch_template_data(data.build());
                let reply =
                    call!(request.set_tag_specifications(ec2_tags("launch-template", tags)));
                self.record(
                    Kind::LaunchTemplate,
                    reply
                        .launch_template()
                        .and_then(|it| it.launch_template_id()),
                )
            }
            Blueprint::AutoScalingGroup {
                name,
                template,
                subnet,
                size,
            } => {
                let template = auto_scaling::LaunchTemplateSpecification::builder()
                    .launch_template_id(template)
                    .version("1");
                let tags = each(tags, |key, value| {
                    auto_scaling::Tag::builder()
                        .key(key)
                        .value(value)
                        .propagate_at_launch(true)
                        .build()
                });
                let request = self
                    .auto_scaling
                    .create_auto_scaling_group()
                    .auto_scaling_group_name(name)
                    .launch_template(template.build())
                    .vpc_zone_identifier(subnet)
                    .min_size(size.into())
                    .max_size(size.into());
                call!(request.set_tags(tags));
                self.record(Kind::AutoScalingGroup, Some(name))
            }
            Blueprint::ClassicBalancer {
                name,
                subnet,
                group,
            } => {
                let listener = elb::Listener::builder()
                    .protocol("TCP")
                    .load_balancer_port(80)
                    .instance_port(80);
                let tags = each(tags, |key, value| {
                    elb::Tag::builder()
                        .key(key)
                        .value(value)
                        .build()
                        .expect("it has a key")
                });
                let request = self
                    .elb
                    .create_load_balancer()
                    .load_balancer_name(name)
                    .scheme("internal")
                    .subnets(subnet)
                    .security_groups(group)
                    .listeners(listener.build().expect("it is complete"));
                call!(request.set_tags(tags));
                self.record(Kind::ClassicBalancer, Some(name))
            }
            Blueprint::Balancer {
                name,
                kind,
                subnets,
                group,
                protected,
            } => {
                let request = self
                    .elbv2
                    .create_load_balancer()
                    .name(name)
                    .r#type(kind.as_str().into())
                    .scheme(elbv2::LoadBalancerSchemeEnum::Internal)
                    .set_subnets(Some(subnets.to_vec()))
                    .set_security_groups(group.map(|group| vec![group.to_owned()]));
                let reply = call!(request.set_tags(elbv2_tags(tags)));
                let arn = self.record(
                    Kind::Balancer,
                    reply
                        .load_balancers()
                        .first()
                        .and_then(|it| it.load_balancer_arn()),
                )?;
                if protected {
                    self.protect_balancer(&arn, true).await?;
                }
                Ok(arn)
            }
            Blueprint::TargetGroup {
                name,
                vpc,
                target,
                balancer,
            } => {
                let request = self
                    .elbv2
                    .create_target_group()
                    .name(name)
                    .vpc_id(vpc)
                    .port(80)
                    .protocol(elbv2::ProtocolEnum::Http)
                    .target_type(elbv2::TargetTypeEnum::Ip);
                let reply = call!(request.set_tags(elbv2_tags(tags)));
                let arn = self.record(
                    Kind::TargetGroup,
                    reply
                        .target_groups()
                        .first()
                        .and_then(|it| it.target_group_arn()),
                )?;
                self.wire_target_group(&arn, target, balancer).await?;
                Ok(arn)
            }
            Blueprint::LogGroup {
                name,
                retention_days,
            } => {
                call!(
                    self.logs
                        .create_log_group()
                        .log_group_name(name)
                        .set_tags(map(tags))
                );
                let id = self.record(Kind::LogGroup, Some(name))?;
                if let Some(days) = retention_days {
                    call!(
                        self.logs
                            .put_retention_policy()
                            .log_group_name(name)
                            .retention_in_days(days.into())
                    );
                }
                Ok(id)
            }
            Blueprint::Role { name } => {
                let principal = json!({ "Service": ["eks.amazonaws.com", "ec2.amazonaws.com"] });
                let statement = json!({ "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal });
                let trust = json!({ "Version": "2012-10-17", "Statement": [statement] });
                let request = self
                    .iam
                    .create_role()
                    .role_name(name)
                    .assume_role_policy_document(trust.to_string());
                call!(request.set_tags(iam_tags(tags)));
                self.record(Kind::Role, Some(name))
            }
            Blueprint::InstanceProfile { name, role } => {
                call!(
                    self.iam
                        .create_instance_profile()
                        .instance_profile_name(name)
                        .set_tags(iam_tags(tags))
                );
                let id = self.record(Kind::InstanceProfile, Some(name))?;
                call!(
                    self.iam
                        .add_role_to_instance_profile()
                        .instance_profile_name(name)
                        .role_name(role)
                );
                Ok(id)
            }
            Blueprint::OidcProvider { url } => {
                // With a thumbprint given, IAM does not call the URL.
                let request = self
                    .iam
                    .create_open_id_connect_provider()
                    .url(url)
                    .client_id_list("sts.amazonaws.com")
                    .thumbprint_list("0".repeat(40));
                let reply = call!(request.set_tags(iam_tags(tags)));
                self.record(Kind::OidcProvider, reply.open_id_connect_provider_arn())
            }
            Blueprint::Cluster {
                name,
                role,
                subnets,
                logging,
            } => self.cluster(name, role, subnets, logging, tags).await,
            Blueprint::NodeGroup {
                cluster,
                name,
                role,
                subnets,
            } => {
                let request = self
                    .eks
                    .create_nodegroup()
                    .cluster_name(cluster)
                    .nodegroup_name(name)
                    .node_role(self.role_arn(role).await?)
                    .set_subnets(Some(subnets.to_vec()));
                call!(request.set_tags(map(tags)));
                self.record(Kind::NodeGroup, Some(&format!("{cluster}/{name}")))
            }
            Blueprint::FargateProfile {
                cluster,
                name,
                role,
            } => {
                let selector = eks::FargateProfileSelector::builder()
                    .namespace(name)
                    .build();
                let request = self
                    .eks
                    .create_fargate_profile()
                    .cluster_name(cluster)
                    .fargate_profile_name(name)
                    .pod_execution_role_arn(self.role_arn(role).await?)
                    .selectors(selector);
                call!(request.set_tags(map(tags)));
                self.record(Kind::FargateProfile, Some(&format!("{cluster}/{name}")))
            }
        }
    }

    /// The OIDC issuer of a cluster.
    pub(crate) async fn issuer(&self, cluster: &str) -> Result<String> {
        let reply = call!(self.eks.describe_cluster().name(cluster));
        present(
            reply
                .cluster()
                .and_then(|it| it.identity()?.oidc()?.issuer()),
        )
    }

    async fn zone(&self, index: u8) -> Result<String> {
        // Not a Local Zone, which offers few services.
        let plain = ec2::Filter::builder()
            .name("zone-type")
            .values("availability-zone")
            .build();
        let reply = call!(self.ec2.describe_availability_zones().filters(plain));
        let zone = reply.availability_zones().get(usize::from(index));
        let too_few = || Error::new(ErrorKind::InvalidInput, "the Region has too few zones");
        present(zone.ok_or_else(too_few)?.zone_name())
    }

    async fn role_arn(&self, role: &str) -> Result<String> {
        present(
            call!(self.iam.get_role().role_name(role))
                .role()
                .map(iam::Role::arn),
        )
    }

    async fn subnet(&self, vpc: &str, index: u8, tags: &Tags) -> Result<String> {
        let request = self
            .ec2
            .create_subnet()
            .vpc_id(vpc)
            .cidr_block(format!("10.0.{index}.0/24"))
            .availability_zone(self.zone(index).await?);
        let reply = call!(request.set_tag_specifications(ec2_tags("subnet", tags)));
        self.record(Kind::Subnet, reply.subnet().and_then(|it| it.subnet_id()))
    }

    async fn internet_gateway(&self, vpc: &str, tags: &Tags) -> Result<String> {
        let reply = call!(
            self.ec2
                .create_internet_gateway()
                .set_tag_specifications(ec2_tags("internet-gateway", tags))
        );
        let id = self.record(
            Kind::InternetGateway,
            reply
                .internet_gateway()
                .and_then(|it| it.internet_gateway_id()),
        )?;
        call!(
            self.ec2
                .attach_internet_gateway()
                .internet_gateway_id(&id)
                .vpc_id(vpc)
        );
        Ok(id)
    }

    async fn rule(&self, group: &str, direction: Direction, refers_to: &str) -> Result<String> {
        let other = ec2::UserIdGroupPair::builder().group_id(refers_to).build();
        let permission = ec2::IpPermission::builder()
            .ip_protocol("tcp")
            .from_port(443)
            .to_port(443)
            .user_id_group_pairs(other)
            .build();
        let rules = if direction == Direction::Egress {
            let request = self.ec2.authorize_security_group_egress().group_id(group);
            call!(request.ip_permissions(permission)).security_group_rules
        } else {
            let request = self.ec2.authorize_security_group_ingress().group_id(group);
            call!(request.ip_permissions(permission)).security_group_rules
        };
        present(
            rules
                .iter()
                .flatten()
                .find_map(|rule| rule.security_group_rule_id()),
        )
    }

    pub(super) async fn protect_instance(&self, id: &str, on: bool) -> Result<()> {
        let value = ec2::AttributeBooleanValue::builder().value(on).build();
        let request = self
            .ec2
            .modify_instance_attribute()
            .instance_id(id)
            .disable_api_termination(value);
        // A new instance is unknown to this call for a moment.
        for _ in 0..10 {
            match Box::pin(request.clone().send()).await.map_err(failed) {
                Err(error) if on && error.kind() == ErrorKind::NotFound => {
                    sleep(Duration::from_secs(2)).await
                }
                outcome => return outcome.map(drop),
            }
        }
        call!(request);
        Ok(())
    }

    pub(super) async fn protect_balancer(&self, arn: &str, on: bool) -> Result<()> {
        let attribute = elbv2::LoadBalancerAttribute::builder()
            .key("deletion_protection.enabled")
            .value(on.to_string());
        call!(
            self.elbv2
                .modify_load_balancer_attributes()
                .load_balancer_arn(arn)
                .attributes(attribute.build())
        );
        Ok(())
    }

    async fn wire_target_group(
        &self,
        arn: &str,
        target: Option<&str>,
        balancer: Option<&str>,
    ) -> Result<()> {
        if let Some(address) = target {
            let target = elbv2::TargetDescription::builder()
                .id(address)
                .port(80)
                .build();
            call!(
                self.elbv2
                    .register_targets()
                    .target_group_arn(arn)
                    .targets(target)
            );
        }
        if let Some(balancer) = balancer {
            let forward = elbv2::Action::builder()
                .r#type(elbv2::ActionTypeEnum::Forward)
                .target_group_arn(arn)
                .build();
            let request = self
                .elbv2
                .create_listener()
                .load_balancer_arn(balancer)
                .protocol(elbv2::ProtocolEnum::Http)
                .port(80);
            call!(request.default_actions(forward));
        }
        Ok(())
    }

    async fn cluster(
        &self,
        name: &str,
        role: &str,
        subnets: &[String],
        logging: bool,
        tags: &Tags,
    ) -> Result<String> {
        let network = eks::VpcConfigRequest::builder()
            .set_subnet_ids(Some(subnets.to_vec()))
            .build();
        let logs = eks::LogSetup::builder()
            .types(eks::LogType::Api)
            .types(eks::LogType::Audit)
            .enabled(logging);
        let request = self
            .eks
            .create_cluster()
            .name(name)
            .role_arn(self.role_arn(role).await?)
            .resources_vpc_config(network)
            .logging(
                eks::Logging::builder()
                    .cluster_logging(logs.build())
                    .build(),
            );
        call!(request.set_tags(map(tags)));
        self.record(Kind::Cluster, Some(name))
    }
}

/// Several services refuse an empty list of tags.
fn each<T>(tags: &Tags, tag: impl Fn(&str, &str) -> T) -> Option<Vec<T>> {
    (!tags.is_empty()).then(|| tags.iter().map(|(key, value)| tag(key, value)).collect())
}

fn map(tags: &Tags) -> Option<HashMap<String, String>> {
    each(tags, |key, value| (key.to_owned(), value.to_owned())).map(HashMap::from_iter)
}

fn ec2_tags(kind: &str, tags: &Tags) -> Option<Vec<ec2::TagSpecification>> {
    let tags = each(tags, |key, value| {
        ec2::Tag::builder().key(key).value(value).build()
    })?;
    Some(vec![
        ec2::TagSpecification::builder()
            .resource_type(kind.into())
            .set_tags(Some(tags))
            .build(),
    ])
}

fn elbv2_tags(tags: &Tags) -> Option<Vec<elbv2::Tag>> {
    each(tags, |key, value| {
        elbv2::Tag::builder().key(key).value(value).build()
    })
}

fn iam_tags(tags: &Tags) -> Option<Vec<iam::Tag>> {
    each(tags, |key, value| {
        iam::Tag::builder()
            .key(key)
            .value(value)
            .build()
            .expect("it is complete")
    })
}
