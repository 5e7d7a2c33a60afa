//! A cluster that has been used for a while, on moto.

use eks_teardown_core::{Direction, LoadBalancerKind, Result, Tags};

use crate::{Blueprint, Moto, Resource, ResourceKind, SdkStage, Stage};

/// A cluster with all that its controllers would have made, and in the same VPC a neighbour that
/// has all the same and whose name starts with the first one's.
///
/// Each has logging on, two node groups, a Fargate profile, two log groups, a classic, an
/// application and a network balancer, a target group in use and an orphaned one, three security
/// groups of which two refer to each other, a leaked CNI interface, Karpenter's instance, launch
/// template and instance profile, a self-managed Auto Scaling group, a volume and an OIDC provider.
#[derive(Debug)]
pub struct LivedIn {
    stage: SdkStage,
    name: String,
    vpc: String,
    owned: Vec<Resource>,
    volumes: Vec<Resource>,
    bystanders: Vec<Resource>,
}

/// What both clusters stand on.
struct Ground {
    vpc: String,
    subnets: Vec<String>,
    role: String,
    template: String,
}

impl LivedIn {
    /// Stages the cluster `name` and its neighbour `NAME-blue`. Balancers take their names from
    /// it, so it has at most 18 characters and no underscore.
    ///
    /// # Panics
    ///
    /// If moto refuses a request.
    pub async fn stage(moto: &Moto, name: &str) -> Self {
        let staged = Self::try_stage(SdkStage::new(&moto.config()), name).await;
        staged.unwrap_or_else(|error| panic!("cannot stage {name}: {error}"))
    }

    async fn try_stage(stage: SdkStage, name: &str) -> Result<Self> {
        let ground = ground(&stage, name).await?;
        populate(&stage, &ground, &format!("{name}-blue"), 20).await?;
        // moto gives all its clusters one issuer, so the neighbour's provider only resembles it.
        let issuer = stage.issuer(&format!("{name}-blue")).await?;
        let (url, none) = (&format!("{issuer}B"), &Tags::new());
        stage.make(Blueprint::OidcProvider { url }, none).await?;
        let bystanders = stage.made();
        populate(&stage, &ground, name, 10).await?;
        let url = &stage.issuer(name).await?;
        stage.make(Blueprint::OidcProvider { url }, none).await?;
        let own = stage.made().into_iter().skip(bystanders.len());
        let (volumes, owned) = own.partition(|resource| resource.kind == ResourceKind::Volume);
        Ok(Self {
            stage,
            name: name.to_owned(),
            vpc: ground.vpc,
            owned,
            volumes,
            bystanders,
        })
    }

    /// The cluster's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id of the VPC.
    pub fn vpc(&self) -> &str {
        &self.vpc
    }

    /// What a teardown of the cluster must delete.
    pub fn owned(&self) -> &[Resource] {
        &self.owned
    }

    /// The cluster's volumes, which a teardown deletes only on request.
    pub fn volumes(&self) -> &[Resource] {
        &self.volumes
    }

    /// What a teardown must leave: the network, the role, a user's template and all the neighbour's.
    pub fn bystanders(&self) -> &[Resource] {
        &self.bystanders
    }

    /// The stage, to add more to the account.
    pub fn sdk(&self) -> &SdkStage {
        &self.stage
    }

    /// Those of `resources` that exist now, by the plain SDK's reads.
    ///
    /// # Panics
    ///
    /// If a read fails.
    pub async fn existing(&self, resources: &[Resource]) -> Vec<Resource> {
        let existing = self.stage.existing(resources).await;
        existing.unwrap_or_else(|error| panic!("cannot read from moto: {error}"))
    }
}

async fn ground(stage: &SdkStage, name: &str) -> Result<Ground> {
    let none = &Tags::new();
    let shared = &Tags::from([(format!("kubernetes.io/cluster/{name}"), "shared")]);
    let vpc = stage.make(Blueprint::Vpc, shared).await?;
    let mut subnets = Vec::new();
    for index in 0..2 {
        subnets.push(
            stage
                .make(Blueprint::Subnet { vpc: &vpc, index }, shared)
                .await?,
        );
    }
    let (role, template) = (&format!("{name}-role"), &format!("{name}-workers"));
    Ok(Ground {
        role: stage.make(Blueprint::Role { name: role }, none).await?,
        template: stage
            .make(Blueprint::LaunchTemplate { name: template }, none)
            .await?,
        vpc,
        subnets,
    })
}

fn owned_by(cluster: &str) -> Tags {
    Tags::from([(format!("kubernetes.io/cluster/{cluster}"), "owned")])
}

/// `host` keeps the two clusters' addresses apart.
async fn populate(stage: &SdkStage, ground: &Ground, cluster: &str, host: u8) -> Result<()> {
    control_plane(stage, ground, cluster).await?;
    let (vpc, name) = (&ground.vpc, &format!("{cluster}-node"));
    let nodes = stage
        .make(Blueprint::SecurityGroup { vpc, name }, &owned_by(cluster))
        .await?;
    compute(stage, ground, cluster, &nodes, host).await?;
    balancers(stage, ground, cluster, &nodes).await
}

async fn control_plane(stage: &SdkStage, ground: &Ground, cluster: &str) -> Result<()> {
    let Ground { subnets, role, .. } = ground;
    let none = &Tags::new();
    stage
        .make(
            Blueprint::Cluster {
                name: cluster,
                role,
                subnets,
                logging: true,
            },
            none,
        )
        .await?;
    for name in ["system", "apps"] {
        stage
            .make(
                Blueprint::NodeGroup {
                    cluster,
                    name,
                    role,
                    subnets,
                },
                none,
            )
            .await?;
    }
    stage
        .make(
            Blueprint::FargateProfile {
                cluster,
                name: "batch",
                role,
            },
            none,
        )
        .await?;
    for name in &[
        format!("/aws/eks/{cluster}/cluster"),
        format!("/aws/containerinsights/{cluster}/application"),
    ] {
        stage
            .make(
                Blueprint::LogGroup {
                    name,
                    retention_days: None,
                },
                none,
            )
            .await?;
    }
    Ok(())
}

async fn compute(
    stage: &SdkStage,
    ground: &Ground,
    cluster: &str,
    group: &str,
    host: u8,
) -> Result<()> {
    let Ground {
        subnets,
        role,
        template,
        ..
    } = ground;
    let subnet = &subnets[0];
    let karpenter = &owned_by(cluster)
        .with("eks:eks-cluster-name", cluster)
        .with("karpenter.k8s.aws/ec2nodeclass", "default");
    let pooled = &karpenter.clone().with("karpenter.sh/nodepool", "default");
    let instance = stage
        .make(
            Blueprint::Instance {
                subnet,
                group,
                protected: false,
            },
            pooled,
        )
        .await?;
    let name = &format!("karpenter.k8s.aws/{cluster}-4821");
    stage
        .make(Blueprint::LaunchTemplate { name }, pooled)
        .await?;
    let regional = &karpenter
        .clone()
        .with("topology.kubernetes.io/region", Moto::REGION);
    let name = &format!("{cluster}_4821");
    stage
        .make(Blueprint::InstanceProfile { name, role }, regional)
        .await?;

    let leaked = Blueprint::Interface {
        subnet,
        group,
        description: &format!("aws-K8S-{instance}"),
        address: &format!("10.0.0.{host}"),
    };
    let cni = Tags::from([
        ("cluster.k8s.amazonaws.com/name", cluster),
        ("node.k8s.amazonaws.com/instance_id", &instance),
    ]);
    stage.make(leaked, &cni).await?;

    let name = &format!("{cluster}-workers");
    stage
        .make(
            Blueprint::AutoScalingGroup {
                name,
                template,
                subnet,
                size: 1,
            },
            &owned_by(cluster),
        )
        .await?;
    let claimed = owned_by(cluster)
        .with("ebs.csi.aws.com/cluster", "true")
        .with("kubernetes.io/created-for/pvc/name", "data");
    stage.make(Blueprint::Volume, &claimed).await.map(drop)
}

async fn balancers(stage: &SdkStage, ground: &Ground, cluster: &str, nodes: &str) -> Result<()> {
    let Ground { vpc, subnets, .. } = ground;
    let service = &owned_by(cluster).with("kubernetes.io/service-name", "shop/web");
    let name = &format!("k8s-elb-{cluster}-web");
    let group = &stage
        .make(Blueprint::SecurityGroup { vpc, name }, &owned_by(cluster))
        .await?;
    let name = &format!("{cluster}-web");
    stage
        .make(
            Blueprint::ClassicBalancer {
                name,
                subnet: &subnets[0],
                group,
            },
            service,
        )
        .await?;
    let network = Blueprint::Balancer {
        name: &format!("{cluster}-tcp"),
        kind: LoadBalancerKind::Network,
        subnets,
        group: None,
        protected: false,
    };
    stage.make(network, service).await?;

    let ingress = &Tags::from([
        ("elbv2.k8s.aws/cluster", cluster),
        ("ingress.k8s.aws/stack", "shop/api"),
    ]);
    let name = &format!("k8s-{cluster}-api");
    let front = &stage
        .make(Blueprint::SecurityGroup { vpc, name }, ingress)
        .await?;
    for (group, direction, refers_to) in [
        (nodes, Direction::Ingress, front.as_str()),
        (front, Direction::Egress, nodes),
    ] {
        stage
            .make(
                Blueprint::Rule {
                    group,
                    direction,
                    refers_to,
                },
                &Tags::new(),
            )
            .await?;
    }
    let application = Blueprint::Balancer {
        name,
        kind: LoadBalancerKind::Application,
        subnets,
        group: Some(front),
        protected: false,
    };
    let application = stage.make(application, ingress).await?;
    let orphan = &format!("k8s-{cluster}-old");
    for (name, balancer) in [(name, Some(application.as_str())), (orphan, None)] {
        stage
            .make(
                Blueprint::TargetGroup {
                    name,
                    vpc,
                    target: None,
                    balancer,
                },
                ingress,
            )
            .await?;
    }
    Ok(())
}
