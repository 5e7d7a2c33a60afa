//! The kinds of resource that a teardown knows.

use std::fmt;
use std::str::FromStr;

use eks_teardown_core::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A kind of resource. Its name, such as `node-group`, is the same in text and in JSON.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Kind {
            /// Every kind, in about the order in which they go.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// A load balancer of any kind.
    LoadBalancer = "load-balancer",
    /// An EKS capability.
    Capability = "capability",
    /// A managed node group.
    NodeGroup = "node-group",
    /// A Fargate profile.
    FargateProfile = "fargate-profile",
    /// An Auto Scaling group.
    AutoScalingGroup = "auto-scaling-group",
    /// An EC2 instance.
    Instance = "instance",
    /// A network interface.
    NetworkInterface = "network-interface",
    /// The cluster itself.
    Cluster = "cluster",
    /// A target group.
    TargetGroup = "target-group",
    /// A security group, with the rules in other groups that refer to it.
    SecurityGroup = "security-group",
    /// A launch template.
    LaunchTemplate = "launch-template",
    /// An IAM instance profile.
    InstanceProfile = "instance-profile",
    /// An EBS volume.
    Volume = "volume",
    /// The IAM OpenID Connect provider.
    OidcProvider = "oidc-provider",
    /// A control-plane or Container Insights log group.
    LogGroup = "log-group",
}

impl Kind {
    /// Its name in a sentence.
    pub(crate) fn noun(self) -> String {
        match self {
            Self::AutoScalingGroup => "Auto Scaling group".to_owned(),
            Self::FargateProfile => "Fargate profile".to_owned(),
            Self::OidcProvider => "OIDC provider".to_owned(),
            _ => self.name().replace('-', " "),
        }
    }

    /// All of them, in a sentence.
    pub(crate) fn plural(self) -> String {
        match self {
            Self::Capability => "capabilities".to_owned(),
            Self::Cluster | Self::OidcProvider => format!("the {}", self.noun()),
            _ => format!("{}s", self.noun()),
        }
    }

    pub(crate) fn counted(self, count: usize) -> String {
        match count {
            1 => format!("1 {}", self.noun()),
            _ => format!("{count} {}", self.plural()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| kind.name() == name)
            .ok_or_else(|| {
                let known: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
                Error::new(
                    ErrorKind::InvalidInput,
                    format!("`{name}` is not a kind of resource"),
                )
                .with_advice(format!("Use one of {}", known.join(", ")))
            })
    }
}
