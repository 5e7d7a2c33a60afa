use crate::{InstanceProfile, OidcProvider, Operation, Page, Role, RoleDeletionTask};

service! {
    /// IAM, which serves every Region of the account at once.
    IamApi, IamClient {
        /// One role.
        fn get_role(role: &str) -> Role = Operation::GetRole, on role;
        /// A page of the names of a role's inline policies.
        fn list_role_policies(role: &str, token: Option<&str>) -> Page<String>
            = Operation::ListRolePolicies, on role;
        /// An inline policy's document, percent-encoded as IAM sends it.
        fn get_role_policy(role: &str, policy: &str) -> String = Operation::GetRolePolicy, on role;
        /// Writes an inline policy over any of the same name. Needs `iam:PutRolePolicy`.
        fn put_role_policy(role: &str, policy: &str, document: &str) -> ()
            = Operation::PutRolePolicy, on role;
        /// Removes an inline policy. Needs `iam:DeleteRolePolicy`; a repeat is `NotFound`.
        fn delete_role_policy(role: &str, policy: &str) -> () = Operation::DeleteRolePolicy, on role;

        /// Submits a service-linked role's deletion and gives the task's id. Needs
        /// `iam:DeleteServiceLinkedRole`; a repeat gives the id of the unfinished task.
        fn delete_service_linked_role(role: &str) -> String
            = Operation::DeleteServiceLinkedRole, on role;
        /// How such a task stands.
        fn role_deletion_task(id: &str) -> RoleDeletionTask
            = Operation::GetServiceLinkedRoleDeletionStatus, on id;

        /// A page of all the account's instance profiles, without their tags.
        fn list_instance_profiles(token: Option<&str>) -> Page<InstanceProfile>
            = Operation::ListInstanceProfiles;
        /// One instance profile, with its tags.
        fn get_instance_profile(name: &str) -> InstanceProfile = Operation::GetInstanceProfile, on name;
        /// Takes a role out of a profile; the role stays. Needs
        /// `iam:RemoveRoleFromInstanceProfile`; a repeat is `NotFound`.
        fn remove_role_from_instance_profile(name: &str, role: &str) -> ()
            = Operation::RemoveRoleFromInstanceProfile, on name;
        /// Deletes an empty profile. Needs `iam:DeleteInstanceProfile`; a repeat is `NotFound`.
        fn delete_instance_profile(name: &str) -> () = Operation::DeleteInstanceProfile, on name;

        /// One OpenID Connect provider.
        fn get_oidc_provider(arn: &str) -> OidcProvider = Operation::GetOidcProvider, on arn;
        /// Deletes a provider. Needs `iam:DeleteOpenIDConnectProvider`; a repeat is harmless.
        fn delete_oidc_provider(arn: &str) -> () = Operation::DeleteOidcProvider, on arn;
    }
}
