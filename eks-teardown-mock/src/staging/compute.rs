//! Staging nodes of every sort, and the interfaces that they leak.

use eks_teardown_core::naming::{NodeGroupSpec, RemoteAccess, ScalingConfig};
use eks_teardown_core::{AutoScalingGroup, InstanceProfile, LaunchTemplate, NodeGroup, Tags};

use super::{merged, owned};
use crate::aws::Launch;
use crate::state::State;
use crate::{Controller, Origin, Resource, StagedCluster};

/// A managed node group to stage.
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeGroupSetup {
    name: String,
    spec: NodeGroupSpec,
    leaking: bool,
}

impl NodeGroupSetup {
    /// A group of two `t3.medium` nodes in the cluster's subnets.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            spec: NodeGroupSpec::new(),
            leaking: false,
        }
        .nodes(2)
    }

    /// Takes these settings, and keeps its own for those that are unset.
    pub fn spec(mut self, spec: NodeGroupSpec) -> Self {
        self.spec = spec.filled_from(&self.spec);
        self
    }

    /// How many nodes it has.
    pub fn nodes(mut self, count: u32) -> Self {
        let sizes = ScalingConfig::new()
            .with_min_size(count.min(1))
            .with_max_size(count.max(1));
        self.spec = self
            .spec
            .with_scaling_config(sizes.with_desired_size(count));
        self
    }

    /// Adds a tag.
    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.spec = self.spec.with_tag(key, value);
        self
    }

    /// Gives it SSH access, for which EKS makes a security group.
    pub fn remote_access(mut self) -> Self {
        self.spec = self
            .spec
            .with_remote_access(RemoteAccess::new().with_ec2_ssh_key("ops"));
        self
    }

    /// Makes its first node leave a CNI interface behind. With [`Self::remote_access`], the group's
    /// deletion then fails until that interface is gone.
    pub fn leaking(mut self) -> Self {
        self.leaking = true;
        self
    }
}

impl From<&str> for NodeGroupSetup {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// The ids of a staged node group, self-managed group or node pool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StagedNodes {
    pub(crate) id: String,
    pub(crate) instances: Vec<String>,
    pub(crate) auto_scaling_group: Option<String>,
    pub(crate) launch_template: Option<String>,
    pub(crate) remote_access_group: Option<String>,
    pub(crate) instance_profile: Option<String>,
}

impl StagedNodes {
    /// The id of the node group, the Auto Scaling group or the `NodePool` object.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The ids of the first instances.
    pub fn instances(&self) -> &[String] {
        &self.instances
    }

    /// The name of the Auto Scaling group.
    pub fn auto_scaling_group(&self) -> Option<&str> {
        self.auto_scaling_group.as_deref()
    }

    /// The id of the launch template.
    pub fn launch_template(&self) -> Option<&str> {
        self.launch_template.as_deref()
    }

    /// The id of the security group for remote access.
    pub fn remote_access_group(&self) -> Option<&str> {
        self.remote_access_group.as_deref()
    }

    /// The name of the instance profile that Karpenter or Auto Mode made.
    pub fn instance_profile(&self) -> Option<&str> {
        self.instance_profile.as_deref()
    }
}

/// A kind of interface that nodes leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leak {
    /// The VPC CNI's, with its instance's id and no mark of the cluster.
    Cni,
    /// The same from a CNI that knows the cluster's name.
    TaggedCni,
    /// A trunk interface of the VPC resource controller.
    Trunk,
    /// A branch interface of the same.
    Branch,
}

impl State {
    pub(crate) fn node_launch(&mut self, origin: &Origin, tags: Tags) -> Launch {
        let inner = self.inner(origin);
        Launch {
            origin: Some(origin.clone()),
            vpc: Some(inner.vpc.id().to_owned()),
            security_groups: inner.security_groups.clone(),
            tags,
            ..Launch::default()
        }
    }

    /// Adds an interface that is detached, or that will be once its running instance ends.
    fn add_leak(&mut self, origin: &Origin, leak: Leak, instance: &str) -> String {
        let cluster = origin.cluster();
        let cni = Tags::new()
            .with("node.k8s.amazonaws.com/instance_id", instance)
            .with("node.k8s.amazonaws.com/createdAt", self.timestamp());
        let controller = owned(cluster).with("eks:eni:owner", "eks-vpc-resource-controller");
        let (description, kind, tags) = match leak {
            Leak::Cni => (format!("aws-K8S-{instance}"), "interface", cni),
            Leak::TaggedCni => {
                let tags = cni.with("cluster.k8s.amazonaws.com/name", cluster);
                (
                    format!("aws-K8S-{instance}"),
                    "interface",
                    tags.with("eks:eni:owner", "amazon-vpc-cni"),
                )
            }
            Leak::Trunk => ("aws-k8s-trunk-eni".to_owned(), "trunk", controller),
            Leak::Branch => {
                let tags = controller
                    .with(
                        "vpcresources.k8s.aws/trunk-eni-id",
                        self.ec2_id(Some(origin), "eni"),
                    )
                    .with("vpcresources.k8s.aws/vlan-id", "1");
                ("aws-k8s-branch-eni".to_owned(), "branch", tags)
            }
        };
        let host = self
            .bare::<eks_teardown_core::Instance>(instance)
            .map(|it| it.security_groups().to_vec());
        let interface = self
            .new_interface(Some(origin), &description)
            .with_kind(kind)
            .with_tags(tags)
            .with_available(host.is_none())
            .with_instance(host.as_ref().map(|_| instance))
            .with_security_groups(
                host.unwrap_or_else(|| self.inner(origin).security_groups.clone()),
            );
        self.insert_for(origin, Resource::from(interface).leaking())
    }

    /// What Karpenter and Auto Mode both make: a template, a profile and instances in no group.
    fn add_pool(
        &mut self,
        origin: &Origin,
        controller: Controller,
        pool: &str,
        nodes: usize,
    ) -> StagedNodes {
        let (cluster, region) = (origin.cluster(), self.region.clone());
        let managed = controller == Controller::AutoMode;
        let hash = crate::delay::keyed(self.seed, &[&self.hex(Some(origin), 16)]).u64(..);
        let marks = owned(cluster).with("eks:eks-cluster-name", cluster);
        let (class, template, profile, path) = if managed {
            let class = marks.with("eks:kubernetes-node-class-name", "default");
            (
                class,
                format!("eks-auto-{hash}"),
                format!("eks-{region}-{cluster}-{hash}"),
                "/".to_owned(),
            )
        } else {
            let path = format!("/karpenter/{region}/{cluster}/{}/", self.uuid(Some(origin)));
            let class = marks.with("karpenter.k8s.aws/ec2nodeclass", "default");
            (
                class,
                format!("karpenter.k8s.aws/{hash}"),
                format!("{cluster}_{hash}"),
                path,
            )
        };
        let key = if managed {
            "eks:kubernetes-node-pool-name"
        } else {
            "karpenter.sh/nodepool"
        };
        let tags = merged(&class, &Tags::from([(key, pool)]));
        let inner = self.inner(origin);
        let (role, created_at) = (inner.node_role.clone(), inner.created_at);
        let arn = self.arn("iam", &format!("instance-profile{path}{profile}"));
        let profile = InstanceProfile::new(profile)
            .with_arn(&arn)
            .with_path(path)
            .with_roles([role])
            .with_tags(class.with("topology.kubernetes.io/region", region));
        let template = LaunchTemplate::new(self.ec2_id(Some(origin), "lt"))
            .with_name(template)
            .with_created_at(created_at)
            .with_managed(managed)
            .with_tags(tags.clone());
        let launch = Launch {
            profile: Some(arn),
            managed,
            ..self.node_launch(origin, tags)
        };
        StagedNodes {
            id: self.add_node_pool(origin, controller, pool),
            launch_template: Some(self.insert_for(origin, template)),
            instance_profile: Some(self.insert_for(origin, profile)),
            instances: (0..nodes).map(|_| self.launch(&launch, true)).collect(),
            ..StagedNodes::default()
        }
    }
}

impl StagedCluster {
    /// Adds an active managed node group whose nodes are Ready.
    pub fn add_node_group(&self, setup: impl Into<NodeGroupSetup>) -> StagedNodes {
        let (setup, origin) = (setup.into(), &self.origin);
        let role = self
            .account
            .arn("iam", &format!("role/{}", self.node_role()));
        let mut spec = setup.spec;
        if spec.subnets().is_none() {
            spec = spec.with_subnets(self.vpc().subnets());
        }
        if spec.node_role().is_none() {
            spec = spec.with_node_role(role);
        }
        let created_at = self.created_at();
        let mut state = self.account.state();
        let id = state.register_node_group(origin, &setup.name, &spec);
        state.edit(&id, |it: NodeGroup| it.with_created_at(created_at));
        let nodes = state.equip_node_group(origin, &id, true);
        if let Some(first) = nodes.instances.first().filter(|_| setup.leaking) {
            state.add_leak(origin, Leak::Cni, first);
        }
        nodes
    }

    /// Adds an Auto Scaling group of self-managed nodes, named `CLUSTER-NAME-SUFFIX`.
    pub fn add_self_managed_group(&self, name: &str, nodes: usize) -> StagedNodes {
        let (origin, cluster) = (&self.origin, self.origin.cluster());
        let (vpc, created_at) = (self.vpc(), self.created_at());
        let mut state = self.account.state();
        let group =
            AutoScalingGroup::new(format!("{cluster}-{name}-{}", state.hex(Some(origin), 8)))
                .with_created_at(created_at)
                .with_subnets(vpc.subnets())
                .with_tags(
                    owned(cluster).with(format!("k8s.io/cluster-autoscaler/{cluster}"), "owned"),
                );
        let id = state.insert_for(origin, group);
        state.inner(origin).self_managed.push(id.clone());
        let launch = Launch {
            group: Some(id.clone()),
            ..state.node_launch(origin, owned(cluster))
        };
        StagedNodes {
            instances: (0..nodes).map(|_| state.launch(&launch, true)).collect(),
            auto_scaling_group: Some(id.clone()),
            id,
            ..StagedNodes::default()
        }
    }

    /// Installs Karpenter, with a `NodePool`, its instances, a launch template and an instance
    /// profile. Karpenter works only while the cluster has a Ready node that is not its own.
    pub fn add_karpenter(&self, pool: &str, nodes: usize) -> StagedNodes {
        self.account
            .state()
            .add_pool(&self.origin, Controller::Karpenter, pool, nodes)
    }

    /// Adds Auto Mode's pool `general-purpose`. Its instances and template go with the cluster and
    /// cannot be deleted through EC2; its instance profile stays.
    pub fn add_auto_mode(&self, nodes: usize) -> StagedNodes {
        self.account
            .state()
            .add_pool(&self.origin, Controller::AutoMode, "general-purpose", nodes)
    }

    /// Adds a detached interface, in the nodes' security groups, from a node that is long gone.
    pub fn add_leaked_interface(&self, leak: Leak) -> String {
        let mut state = self.account.state();
        let instance = state.ec2_id(Some(&self.origin), "i");
        state.add_leak(&self.origin, leak, &instance)
    }

    /// Attaches an interface to an instance, which will leave it behind when it ends.
    pub fn add_leaking_interface(&self, leak: Leak, instance: &str) -> String {
        self.account.state().add_leak(&self.origin, leak, instance)
    }
}
