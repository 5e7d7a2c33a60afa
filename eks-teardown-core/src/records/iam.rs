use std::fmt;

use crate::{Escaped, Tags};

record! {
    /// Who is calling.
    Identity(
        /// The twelve digits of the account.
        account
    ) {
        /// The caller's ARN.
        arn, with_arn: text;
    }
}

impl Identity {
    /// The partition in the caller's ARN, such as `aws` or `aws-cn`.
    pub fn partition(&self) -> Option<&str> {
        self.arn
            .split(':')
            .nth(1)
            .filter(|partition| !partition.is_empty())
    }
}

record! {
    /// An IAM role.
    Role(
        /// Its name.
        name
    ) {
        /// Its ARN.
        arn, with_arn: text;
        /// Its path.
        path, with_path: text;
    }
}

impl Role {
    /// Whether a service owns it, in which case no policy can be put on it.
    pub fn is_service_linked(&self) -> bool {
        self.path.starts_with("/aws-service-role/")
    }
}

record! {
    /// An instance profile.
    InstanceProfile(
        /// Its name.
        name
    ) {
        /// Its ARN.
        arn, with_arn: text;
        /// Its path.
        path, with_path: text;
        /// The names of the roles in it.
        roles, with_roles: list<String>;
        /// Its tags. A listing leaves them out, so only a read by name shows them.
        tags, with_tags: value<Tags>;
    }
}

record! {
    /// An OpenID Connect provider.
    OidcProvider(
        /// Its ARN.
        arn
    ) {
        /// Its tags.
        tags, with_tags: value<Tags>;
    }
}

words! {
    /// The state of the deletion of a service-linked role.
    RoleDeletionStatus {
        NotStarted = "NOT_STARTED",
        InProgress = "IN_PROGRESS",
        Succeeded = "SUCCEEDED",
        Failed = "FAILED",
    }
}

record! {
    /// The task that deletes a service-linked role.
    RoleDeletionTask(
        /// Its id: `task/aws-service-role/PRINCIPAL/ROLE/UUID`.
        id
    ) {
        /// Its state.
        status, with_status: value<RoleDeletionStatus>;
        /// Why it failed. Empty unless it did, and sometimes even then.
        failure, with_failure: value<RoleDeletionFailure>;
    }
}

record! {
    /// Why IAM would not delete a service-linked role.
    #[derive(Default)]
    RoleDeletionFailure(
        /// IAM's words, which may be empty.
        reason
    ) {
        /// Who uses the role, which may be empty too.
        usage, with_usage: list<RoleUsage>;
    }
}

record! {
    /// What uses a service-linked role in one Region.
    RoleUsage(
        /// The Region, which may be empty.
        region
    ) {
        /// The ARNs of the resources.
        resources, with_resources: list<String>;
    }
}

impl fmt::Display for RoleDeletionFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason.as_str() {
            "" => f.write_str("IAM gave no reason")?,
            reason => Escaped(reason.trim_end_matches('.')).fmt(f)?,
        }
        self.usage.iter().try_for_each(|usage| {
            let region = if usage.region.is_empty() {
                "an unnamed Region"
            } else {
                &usage.region
            };
            write!(f, "; used in {}", Escaped(region))?;
            match usage.resources.as_slice() {
                [] => Ok(()),
                resources => write!(f, " by {}", Escaped(&resources.join(", "))),
            }
        })
    }
}
