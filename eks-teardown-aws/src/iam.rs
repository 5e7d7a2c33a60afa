use aws_sdk_iam::types as sdk;
use eks_teardown_core::{
    IamApi, InstanceProfile, OidcProvider, Page, Result, Role, RoleDeletionFailure,
    RoleDeletionTask, RoleUsage, Tags, async_trait,
};

use crate::reply::{id, page, required};
use crate::send::{send, send_expecting};

adapter! {
    /// IAM on the AWS SDK.
    Iam(aws_sdk_iam) for IamClient
}

#[async_trait]
impl IamApi for Iam {
    async fn get_role(&self, role: &str) -> Result<Role> {
        let reply = send(self.0.get_role().role_name(role).send()).await?;
        let role = required(reply.role(), "the role")?;
        Ok(Role::new(id(role.role_name(), "the role's name")?)
            .with_arn(id(role.arn(), "the role's ARN")?)
            .with_path(id(role.path(), "the role's path")?))
    }

    async fn list_role_policies(&self, role: &str, token: Option<&str>) -> Result<Page<String>> {
        let request = self
            .0
            .list_role_policies()
            .role_name(role)
            .max_items(1000)
            .set_marker(token.map(Into::into));
        let reply = send_expecting("<PolicyNames", request.send()).await?;
        let next = next_marker(reply.is_truncated(), reply.marker())?;
        Ok(Page::new(reply.policy_names, next.as_deref()))
    }

    async fn get_role_policy(&self, role: &str, policy: &str) -> Result<String> {
        let reply = send(
            self.0
                .get_role_policy()
                .role_name(role)
                .policy_name(policy)
                .send(),
        )
        .await?;
        id(reply.policy_document(), "the policy's document").map(Into::into)
    }

    async fn put_role_policy(&self, role: &str, policy: &str, document: &str) -> Result<()> {
        let request = self
            .0
            .put_role_policy()
            .role_name(role)
            .policy_name(policy)
            .policy_document(document);
        send(request.send()).await.map(drop)
    }

    async fn delete_role_policy(&self, role: &str, policy: &str) -> Result<()> {
        send(
            self.0
                .delete_role_policy()
                .role_name(role)
                .policy_name(policy)
                .send(),
        )
        .await
        .map(drop)
    }

    async fn delete_service_linked_role(&self, role: &str) -> Result<String> {
        let reply = send(self.0.delete_service_linked_role().role_name(role).send()).await?;
        id(reply.deletion_task_id(), "the task's id").map(Into::into)
    }

    async fn role_deletion_task(&self, id: &str) -> Result<RoleDeletionTask> {
        let request = self
            .0
            .get_service_linked_role_deletion_status()
            .deletion_task_id(id);
        let reply = send_expecting("<Status", request.send()).await?;
        Ok(RoleDeletionTask::new(id)
            .with_status(reply.status().as_str())
            .with_failure(reply.reason().map(failure).unwrap_or_default()))
    }

    async fn list_instance_profiles(&self, token: Option<&str>) -> Result<Page<InstanceProfile>> {
        let request = self
            .0
            .list_instance_profiles()
            .max_items(1000)
            .set_marker(token.map(Into::into));
        let reply = send_expecting("<InstanceProfiles", request.send()).await?;
        let next = next_marker(reply.is_truncated(), reply.marker())?;
        page(Some(reply.instance_profiles), next, profile)
    }

    async fn get_instance_profile(&self, name: &str) -> Result<InstanceProfile> {
        let reply = send(
            self.0
                .get_instance_profile()
                .instance_profile_name(name)
                .send(),
        )
        .await?;
        profile(required(reply.instance_profile(), "the instance profile")?)
    }

    async fn remove_role_from_instance_profile(&self, name: &str, role: &str) -> Result<()> {
        let request = self
            .0
            .remove_role_from_instance_profile()
            .instance_profile_name(name)
            .role_name(role);
        send(request.send()).await.map(drop)
    }

    async fn delete_instance_profile(&self, name: &str) -> Result<()> {
        send(
            self.0
                .delete_instance_profile()
                .instance_profile_name(name)
                .send(),
        )
        .await
        .map(drop)
    }

    async fn get_oidc_provider(&self, arn: &str) -> Result<OidcProvider> {
        let request = self
            .0
            .get_open_id_connect_provider()
            .open_id_connect_provider_arn(arn);
        let reply = send(request.send()).await?;
        id(reply.url(), "the provider")?;
        Ok(OidcProvider::new(arn).with_tags(tags(reply.tags())))
    }

    async fn delete_oidc_provider(&self, arn: &str) -> Result<()> {
        let request = self
            .0
            .delete_open_id_connect_provider()
            .open_id_connect_provider_arn(arn);
        send(request.send()).await.map(drop)
    }
}

/// IAM says by a flag whether more follows, and a marker counts only then.
fn next_marker(truncated: bool, marker: Option<&str>) -> Result<Option<String>> {
    let next = truncated.then(|| id(marker, "the marker of its next page"));
    Ok(next.transpose()?.map(Into::into))
}

fn tags(tags: &[sdk::Tag]) -> Tags {
    tags.iter().map(|tag| (tag.key(), tag.value())).collect()
}

fn profile(profile: &sdk::InstanceProfile) -> Result<InstanceProfile> {
    Ok(
        InstanceProfile::new(id(profile.instance_profile_name(), "a profile's name")?)
            .with_arn(id(profile.arn(), "a profile's ARN")?)
            .with_path(profile.path())
            .with_roles(profile.roles().iter().map(sdk::Role::role_name))
            .with_tags(tags(profile.tags())),
    )
}

fn failure(reason: &sdk::DeletionTaskFailureReasonType) -> RoleDeletionFailure {
    let usage = reason.role_usage_list().iter().map(|usage| {
        RoleUsage::new(usage.region().unwrap_or_default()).with_resources(usage.resources())
    });
    RoleDeletionFailure::new(reason.reason().unwrap_or_default()).with_usage(usage)
}
