//! Staging IAM roles.

use eks_teardown_core::{Role, RoleUsage};

use crate::Account;
use crate::state::State;

/// A service-linked role, and how its deletion goes.
///
/// The roles of ELB, EKS, node groups, Fargate and Auto Scaling are also in use while the account
/// holds anything of that service. [`Delay::RoleTaskLag`](crate::Delay::RoleTaskLag) and
/// [`Delay::RoleLag`](crate::Delay::RoleLag) make IAM's reads lag.
#[derive(Clone, Debug)]
#[must_use]
pub struct ServiceLinkedRole {
    name: String,
    principal: String,
    pub(crate) usage: Vec<RoleUsage>,
    pub(crate) failures: u32,
    pub(crate) reason: String,
    pub(crate) purges_task: bool,
}

impl ServiceLinkedRole {
    /// A role for a service principal such as `eks.amazonaws.com`.
    pub fn new(name: impl Into<String>, principal: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            principal: principal.into(),
            usage: Vec::new(),
            failures: 0,
            reason: "Cannot delete the role due to internal errors".to_owned(),
            purges_task: false,
        }
    }

    /// `AWSServiceRoleForElasticLoadBalancing`.
    pub fn load_balancing() -> Self {
        Self::new(
            "AWSServiceRoleForElasticLoadBalancing",
            "elasticloadbalancing.amazonaws.com",
        )
    }

    /// `AWSServiceRoleForAmazonEKS`.
    pub fn eks() -> Self {
        Self::new("AWSServiceRoleForAmazonEKS", "eks.amazonaws.com")
    }

    /// Makes each deletion fail and name these users in a Region.
    pub fn used_by(
        mut self,
        region: &str,
        arns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.usage.push(RoleUsage::new(region).with_resources(arns));
        self
    }

    /// Makes this many deletions fail with no users named.
    pub fn failing(mut self, times: u32) -> Self {
        self.failures = times;
        self
    }

    /// The reason that those failures give, which may be empty.
    pub fn with_reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = reason.into();
        self
    }

    /// Forgets the task as it succeeds, so that the poll answers `NoSuchEntity`.
    pub fn purging_task(mut self) -> Self {
        self.purges_task = true;
        self
    }
}

impl State {
    pub(crate) fn ensure_role(&mut self, name: &str, path: &str) -> String {
        if !self.has(crate::Kind::Role, name) {
            let arn = self.arn("iam", &format!("role{path}{name}"));
            self.insert(Role::new(name).with_path(path).with_arn(arn));
        }
        name.to_owned()
    }
}

impl Account {
    /// Adds an ordinary role, unless it is there, and gives its name.
    pub fn add_role(&self, name: &str) -> String {
        self.state().ensure_role(name, "/")
    }

    /// Adds a service-linked role, or changes how its deletion goes, and gives its name.
    pub fn add_service_linked_role(&self, role: ServiceLinkedRole) -> String {
        let mut state = self.state();
        let name = state.ensure_role(
            &role.name,
            &format!("/aws-service-role/{}/", role.principal),
        );
        state.iam.linked.insert(name.clone(), role);
        name
    }
}
