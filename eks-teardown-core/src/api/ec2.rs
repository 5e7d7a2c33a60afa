use crate::{
    Direction, Filter, Instance, LaunchTemplate, NetworkInterface, Operation, Page, SecurityGroup,
    SecurityGroupRule, Volume, VpcPart, VpcPartKind,
};

service! {
    /// EC2.
    ///
    /// A read by id is a listing with a filter on the id, so that one missing resource does not
    /// fail the call. Listings include the resources of Auto Mode, which EC2 hides by default.
    Ec2Api, Ec2Client {
        /// A page of instances.
        fn describe_instances(filters: &[Filter], token: Option<&str>) -> Page<Instance>
            = Operation::DescribeInstances;
        /// Whether an instance has termination protection.
        fn is_instance_protected(id: &str) -> bool = Operation::DescribeInstanceAttribute, on id;
        /// Switches an instance's termination protection off.
        fn disable_instance_protection(id: &str) -> () = Operation::ModifyInstanceAttribute, on id;
        /// Begins to terminate instances. Needs `ec2:TerminateInstances`; a repeat is harmless.
        fn terminate_instances(ids: &[String]) -> ()
            = Operation::TerminateInstances, on ids.join(", ");

        /// A page of network interfaces.
        fn describe_network_interfaces(filters: &[Filter], token: Option<&str>) -> Page<NetworkInterface>
            = Operation::DescribeNetworkInterfaces;
        /// Deletes a detached interface. Needs `ec2:DeleteNetworkInterface`; a repeat is `NotFound`.
        fn delete_network_interface(id: &str) -> () = Operation::DeleteNetworkInterface, on id;

        /// A page of security groups.
        fn describe_security_groups(filters: &[Filter], token: Option<&str>) -> Page<SecurityGroup>
            = Operation::DescribeSecurityGroups;
        /// A page of security group rules.
        fn describe_security_group_rules(filters: &[Filter], token: Option<&str>) -> Page<SecurityGroupRule>
            = Operation::DescribeSecurityGroupRules;
        /// Removes rules from a group, by id. Needs `ec2:RevokeSecurityGroupIngress` or
        /// `ec2:RevokeSecurityGroupEgress`; a repeat is `NotFound`.
        fn revoke_rules(group: &str, direction: Direction, rules: &[String]) -> ()
            = direction.revoke(), on group;
        /// Deletes a group. Needs `ec2:DeleteSecurityGroup`. It is `InUse` while an interface or
        /// another group's rule refers to it; a repeat is `NotFound`.
        fn delete_security_group(id: &str) -> () = Operation::DeleteSecurityGroup, on id;

        /// A page of volumes.
        fn describe_volumes(filters: &[Filter], token: Option<&str>) -> Page<Volume>
            = Operation::DescribeVolumes;
        /// Begins to delete a detached volume and its data. Needs `ec2:DeleteVolume`.
        fn delete_volume(id: &str) -> () = Operation::DeleteVolume, on id;

        /// A page of launch templates. There is no filter on the id; use `launch-template-name`.
        fn describe_launch_templates(filters: &[Filter], token: Option<&str>) -> Page<LaunchTemplate>
            = Operation::DescribeLaunchTemplates;
        /// Deletes a template with all its versions. Needs `ec2:DeleteLaunchTemplate`; a repeat is
        /// `NotFound`.
        fn delete_launch_template(id: &str) -> () = Operation::DeleteLaunchTemplate, on id;

        /// A page of VPCs, or of one kind of thing in them.
        fn describe_vpc_parts(kind: VpcPartKind, filters: &[Filter], token: Option<&str>) -> Page<VpcPart>
            = kind.operation();
    }
}
