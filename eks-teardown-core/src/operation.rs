//! The table of every request that these crates can make.

use std::fmt;

use crate::Rate;

/// An API that the clients talk to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Service {
    /// EC2 Auto Scaling.
    AutoScaling,
    /// EC2.
    Ec2,
    /// EKS.
    Eks,
    /// Classic load balancing.
    Elb,
    /// Application, network and gateway load balancing.
    ElbV2,
    /// IAM.
    Iam,
    /// A cluster's own API.
    Kubernetes,
    /// CloudWatch Logs.
    Logs,
    /// STS.
    Sts,
}

impl Service {
    fn prefix(self) -> &'static str {
        match self {
            Self::AutoScaling => "autoscaling",
            Self::Ec2 => "ec2",
            Self::Eks => "eks",
            Self::Elb | Self::ElbV2 => "elasticloadbalancing",
            Self::Iam => "iam",
            Self::Kubernetes => "kubernetes",
            Self::Logs => "logs",
            Self::Sts => "sts",
        }
    }
}

enum Access {
    Read,
    Write,
}

macro_rules! operations {
    ($($variant:ident = $service:ident $name:literal $access:ident,)*) => {
        /// One kind of request. Errors, rate limits, the mock's call log and the least IAM policy
        /// all name requests by this table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Operation {
            $(#[doc = concat!("`", $name, "` of [`Service::", stringify!($service), "`].")] $variant,)*
        }

        impl Operation {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn row(self) -> (Service, &'static str, Access) {
                match self {
                    $(Self::$variant => (Service::$service, $name, Access::$access),)*
                }
            }
        }
    };
}

operations! {
    GetCallerIdentity = Sts "GetCallerIdentity" Read,
    ListClusters = Eks "ListClusters" Read,
    DescribeCluster = Eks "DescribeCluster" Read,
    DeleteCluster = Eks "DeleteCluster" Write,
    UpdateClusterConfig = Eks "UpdateClusterConfig" Write,
    ListUpdates = Eks "ListUpdates" Read,
    DescribeUpdate = Eks "DescribeUpdate" Read,
    ListNodegroups = Eks "ListNodegroups" Read,
    DescribeNodegroup = Eks "DescribeNodegroup" Read,
    CreateNodegroup = Eks "CreateNodegroup" Write,
    UpdateNodegroupConfig = Eks "UpdateNodegroupConfig" Write,
    UpdateNodegroupVersion = Eks "UpdateNodegroupVersion" Write,
    DeleteNodegroup = Eks "DeleteNodegroup" Write,
    TagResource = Eks "TagResource" Write,
    UntagResource = Eks "UntagResource" Write,
    ListFargateProfiles = Eks "ListFargateProfiles" Read,
    DescribeFargateProfile = Eks "DescribeFargateProfile" Read,
    DeleteFargateProfile = Eks "DeleteFargateProfile" Write,
    ListCapabilities = Eks "ListCapabilities" Read,
    DescribeCapability = Eks "DescribeCapability" Read,
    DeleteCapability = Eks "DeleteCapability" Write,
    DescribeLogGroups = Logs "DescribeLogGroups" Read,
    ListLogGroupTags = Logs "ListTagsForResource" Read,
    DeleteLogGroup = Logs "DeleteLogGroup" Write,
    PutLogGroupDeletionProtection = Logs "PutLogGroupDeletionProtection" Write,
    GetRole = Iam "GetRole" Read,
    ListRolePolicies = Iam "ListRolePolicies" Read,
    GetRolePolicy = Iam "GetRolePolicy" Read,
    PutRolePolicy = Iam "PutRolePolicy" Write,
    DeleteRolePolicy = Iam "DeleteRolePolicy" Write,
    DeleteServiceLinkedRole = Iam "DeleteServiceLinkedRole" Write,
    GetServiceLinkedRoleDeletionStatus = Iam "GetServiceLinkedRoleDeletionStatus" Read,
    ListInstanceProfiles = Iam "ListInstanceProfiles" Read,
    GetInstanceProfile = Iam "GetInstanceProfile" Read,
    RemoveRoleFromInstanceProfile = Iam "RemoveRoleFromInstanceProfile" Write,
    DeleteInstanceProfile = Iam "DeleteInstanceProfile" Write,
    GetOidcProvider = Iam "GetOpenIDConnectProvider" Read,
    DeleteOidcProvider = Iam "DeleteOpenIDConnectProvider" Write,
    DescribeClassicLoadBalancers = Elb "DescribeLoadBalancers" Read,
    DescribeClassicTags = Elb "DescribeTags" Read,
    DescribeInstanceHealth = Elb "DescribeInstanceHealth" Read,
    DeregisterInstancesFromLoadBalancer = Elb "DeregisterInstancesFromLoadBalancer" Write,
    DeleteClassicLoadBalancer = Elb "DeleteLoadBalancer" Write,
    DescribeLoadBalancers = ElbV2 "DescribeLoadBalancers" Read,
    DescribeTags = ElbV2 "DescribeTags" Read,
    DescribeLoadBalancerAttributes = ElbV2 "DescribeLoadBalancerAttributes" Read,
    ModifyLoadBalancerAttributes = ElbV2 "ModifyLoadBalancerAttributes" Write,
    DeleteLoadBalancer = ElbV2 "DeleteLoadBalancer" Write,
    DescribeTargetGroups = ElbV2 "DescribeTargetGroups" Read,
    DescribeTargetHealth = ElbV2 "DescribeTargetHealth" Read,
    DeregisterTargets = ElbV2 "DeregisterTargets" Write,
    DeleteTargetGroup = ElbV2 "DeleteTargetGroup" Write,
    DescribeAutoScalingGroups = AutoScaling "DescribeAutoScalingGroups" Read,
    UpdateAutoScalingGroup = AutoScaling "UpdateAutoScalingGroup" Write,
    DeleteAutoScalingGroup = AutoScaling "DeleteAutoScalingGroup" Write,
    DescribeInstances = Ec2 "DescribeInstances" Read,
    DescribeInstanceAttribute = Ec2 "DescribeInstanceAttribute" Read,
    ModifyInstanceAttribute = Ec2 "ModifyInstanceAttribute" Write,
    TerminateInstances = Ec2 "TerminateInstances" Write,
    DescribeNetworkInterfaces = Ec2 "DescribeNetworkInterfaces" Read,
    DeleteNetworkInterface = Ec2 "DeleteNetworkInterface" Write,
    DescribeSecurityGroups = Ec2 "DescribeSecurityGroups" Read,
    DescribeSecurityGroupRules = Ec2 "DescribeSecurityGroupRules" Read,
    RevokeSecurityGroupIngress = Ec2 "RevokeSecurityGroupIngress" Write,
    RevokeSecurityGroupEgress = Ec2 "RevokeSecurityGroupEgress" Write,
    DeleteSecurityGroup = Ec2 "DeleteSecurityGroup" Write,
    DescribeVolumes = Ec2 "DescribeVolumes" Read,
    DeleteVolume = Ec2 "DeleteVolume" Write,
    DescribeLaunchTemplates = Ec2 "DescribeLaunchTemplates" Read,
    DeleteLaunchTemplate = Ec2 "DeleteLaunchTemplate" Write,
    DescribeVpcs = Ec2 "DescribeVpcs" Read,
    DescribeSubnets = Ec2 "DescribeSubnets" Read,
    DescribeVpcEndpoints = Ec2 "DescribeVpcEndpoints" Read,
    DescribeInternetGateways = Ec2 "DescribeInternetGateways" Read,
    DescribeNatGateways = Ec2 "DescribeNatGateways" Read,
    DescribeVpnGateways = Ec2 "DescribeVpnGateways" Read,
    DescribeRouteTables = Ec2 "DescribeRouteTables" Read,
    DescribeNetworkAcls = Ec2 "DescribeNetworkAcls" Read,
    ListObjects = Kubernetes "list" Read,
    GetObject = Kubernetes "get" Read,
    DeleteObject = Kubernetes "delete" Write,
    PatchObject = Kubernetes "patch" Write,
    EvictPod = Kubernetes "evict" Write,
}

impl Operation {
    /// The API that it belongs to.
    pub fn service(self) -> Service {
        self.row().0
    }

    /// Its name in that API.
    pub fn name(self) -> &'static str {
        self.row().1
    }

    /// Whether it can change anything.
    pub fn is_write(self) -> bool {
        matches!(self.row().2, Access::Write)
    }

    /// The IAM action that allows it. Kubernetes calls and `GetCallerIdentity` need none.
    pub fn iam_action(self) -> Option<String> {
        (!matches!(self.service(), Service::Kubernetes | Service::Sts)).then(|| self.to_string())
    }

    /// The operation whose rate limit this one draws on: itself, except that all reads of a load
    /// balancing API share one limit.
    pub fn bucket(self) -> Self {
        match (self.service(), self.is_write()) {
            (Service::Elb, false) => Self::DescribeClassicLoadBalancers,
            (Service::ElbV2, false) => Self::DescribeLoadBalancers,
            _ => self,
        }
    }

    /// The limit that a client starts with: AWS's published quota for an account and Region, or a
    /// guess of 20 calls a second with a burst of 100 where none is known.
    pub fn default_rate(self) -> Rate {
        match (self, self.service(), self.is_write()) {
            (Self::DescribeLogGroups | Self::DeleteLogGroup, ..) => Rate::new(10, 10),
            (_, Service::Ec2, true) => Rate::new(50, 5),
            (_, Service::Elb | Service::ElbV2, false) => Rate::new(40, 20),
            _ => Rate::new(100, 20),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.service().prefix(), self.name())
    }
}
