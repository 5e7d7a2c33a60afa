//! The parts of the other services that moto lacks.

use aws_sdk_iam::operation::delete_service_linked_role::DeleteServiceLinkedRoleOutput;
use aws_sdk_iam::operation::get_service_linked_role_deletion_status::GetServiceLinkedRoleDeletionStatusOutput;
use aws_sdk_iam::types::{DeletionTaskFailureReasonType, DeletionTaskStatusType, RoleUsageType};
use aws_smithy_mocks::{MockResponseInterceptor, RuleMode, create_mock_http_client, mock};
use eks_teardown_aws::{AutoScaling, Ec2, Elb, Iam, Logs};
use eks_teardown_core::{
    AutoScalingApi, Ec2Api, ElbApi, ErrorKind, Filter, IamApi, LogsApi, RoleDeletionStatus, Target,
    TargetState, VpcPartKind,
};
use serde_json::json;

use crate::script::Script;

#[tokio::test]
async fn a_failed_role_deletion_names_who_uses_the_role() {
    let submit = mock!(aws_sdk_iam::Client::delete_service_linked_role)
        .match_requests(|request| request.role_name() == Some("elb"))
        .then_output(|| {
            DeleteServiceLinkedRoleOutput::builder()
                .deletion_task_id("task/1")
                .build()
                .unwrap()
        });
    let poll = mock!(aws_sdk_iam::Client::get_service_linked_role_deletion_status)
        .match_requests(|request| request.deletion_task_id() == Some("task/1"))
        .then_output(|| {
            let usage = RoleUsageType::builder()
                .region("eu-west-1")
                .resources("arn:lb")
                .build();
            let reason = DeletionTaskFailureReasonType::builder()
                .reason("In use.")
                .role_usage_list(usage)
                .build();
            GetServiceLinkedRoleDeletionStatusOutput::builder()
                .status(DeletionTaskStatusType::Failed)
                .reason(reason)
                .build()
                .unwrap()
        });
    let rules = MockResponseInterceptor::new()
        .rule_mode(RuleMode::MatchAny)
        .with_rule(&submit)
        .with_rule(&poll);
    let unused = Script::reply(500, "").await;
    let config = aws_sdk_iam::config::Builder::from(&unused.config())
        .http_client(create_mock_http_client())
        .interceptor(rules);
    let iam = Iam::new(&aws_sdk_iam::Client::from_conf(config.build()));

    let id = iam.delete_service_linked_role("elb").await.unwrap();
    let task = iam.role_deletion_task(&id).await.unwrap();
    assert_eq!(task.status(), &RoleDeletionStatus::Failed);
    assert_eq!(
        task.failure().to_string(),
        "In use; used in eu-west-1 by arn:lb"
    );
}

#[tokio::test]
async fn a_role_deletion_has_four_states() {
    use RoleDeletionStatus::{Failed, InProgress, NotStarted, Succeeded};

    for status in [NotStarted, InProgress, Succeeded, Failed] {
        let script = Script::result(
            "GetServiceLinkedRoleDeletionStatus",
            &format!("<Status>{status}</Status>"),
        )
        .await;
        let task = Iam::from_config(&script.config())
            .role_deletion_task("task/1")
            .await
            .unwrap();
        assert_eq!(task.status(), &status);
    }
}

#[tokio::test]
async fn log_group_protection_is_read_and_lifted_by_arn() {
    let group = json!({ "logGroupName": "/a", "arn": "arn:log-group:/a:*", "deletionProtectionEnabled": true });
    let script = Script::reply(200, json!({ "logGroups": [group] })).await;
    let logs = Logs::from_config(&script.config());
    let page = logs.describe_log_groups("/a", Some("t")).await.unwrap();
    assert!(page.items()[0].protected());
    logs.disable_log_group_protection(page.items()[0].arn())
        .await
        .unwrap();
    let requests = script.requests();
    assert_eq!(
        requests[0].json(),
        json!({ "logGroupNamePrefix": "/a", "limit": 50, "nextToken": "t" })
    );
    assert_eq!(
        requests[1].json(),
        json!({ "logGroupIdentifier": "arn:log-group:/a", "deletionProtectionEnabled": false })
    );
}

#[tokio::test]
async fn listings_ask_for_what_auto_mode_hides() {
    let script = Script::reply(500, "").await;
    let ec2 = Ec2::from_config(&script.config());
    ec2.describe_instances(&[], Some("t")).await.unwrap_err();
    ec2.describe_network_interfaces(&[], Some("t"))
        .await
        .unwrap_err();
    ec2.describe_volumes(&[], Some("t")).await.unwrap_err();
    ec2.describe_launch_templates(&[], Some("t"))
        .await
        .unwrap_err();
    AutoScaling::from_config(&script.config())
        .describe_groups_by_tag_key("k", Some("t"))
        .await
        .unwrap_err();
    let sizes = [
        "MaxResults=1000",
        "MaxResults=1000",
        "MaxResults=500",
        "MaxResults=200",
        "MaxRecords=100",
    ];
    assert_eq!(script.requests().len(), sizes.len());
    for (request, size) in script.requests().iter().zip(sizes) {
        for parameter in ["IncludeManagedResources=true", "NextToken=t", size] {
            assert!(request.has(parameter), "{request:?}");
        }
    }
}

#[tokio::test]
async fn a_filter_with_no_values_is_not_sent() {
    let script = Script::reply(500, "").await;
    let filter = Filter::new("instance-id", [""; 0]);
    let error = Ec2::from_config(&script.config())
        .describe_instances(&[filter], None)
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), script.requests().len()),
        (ErrorKind::InvalidInput, 0)
    );
}

#[tokio::test]
async fn an_interface_gives_its_addresses_prefixes_and_manager() {
    let set = "<networkInterfaceSet><item>
        <networkInterfaceId>eni-1</networkInterfaceId><status>detaching</status>
        <interfaceType>trunk</interfaceType><operator><managed>true</managed></operator>
        <attachment><instanceId>i-1</instanceId></attachment>
        <privateIpAddressesSet><item><privateIpAddress>10.0.0.9</privateIpAddress></item></privateIpAddressesSet>
        <ipv6AddressesSet><item><ipv6Address>fd00::9</ipv6Address></item></ipv6AddressesSet>
        <ipv4PrefixSet><item><ipv4Prefix>10.0.0.16/28</ipv4Prefix></item></ipv4PrefixSet>
        </item></networkInterfaceSet><nextToken>more</nextToken>";
    let script = Script::ec2("DescribeNetworkInterfaces", set).await;
    let page = Ec2::from_config(&script.config())
        .describe_network_interfaces(&[], None)
        .await
        .unwrap();
    let expected = eks_teardown_core::NetworkInterface::new("eni-1")
        .with_kind("trunk")
        .with_managed(true)
        .with_instance(Some("i-1"))
        .with_addresses(["10.0.0.9", "fd00::9"])
        .with_prefixes(["10.0.0.16/28"]);
    assert_eq!(
        (page.items(), page.next_token()),
        (&[expected][..], Some("more"))
    );
}

#[tokio::test]
async fn gateways_and_endpoints_give_what_holds_a_vpc() {
    let cases = [
        (
            VpcPartKind::Endpoint,
            "<vpcEndpointSet><item><vpcEndpointId>it</vpcEndpointId><vpcId>vpc-1</vpcId>
            <state>Deleting</state><networkInterfaceIdSet><item>eni-1</item></networkInterfaceIdSet>
            </item></vpcEndpointSet>",
            "deleting",
            1,
        ),
        (
            VpcPartKind::NatGateway,
            "<natGatewaySet><item><natGatewayId>it</natGatewayId><vpcId>vpc-1</vpcId>
            <state>available</state><natGatewayAddressSet>
            <item><networkInterfaceId>eni-1</networkInterfaceId></item>
            <item><networkInterfaceId>eni-1</networkInterfaceId></item>
            </natGatewayAddressSet></item></natGatewaySet>",
            "available",
            1,
        ),
        (
            VpcPartKind::VpnGateway,
            "<vpnGatewaySet><item><vpnGatewayId>it</vpnGatewayId><attachments>
            <item><vpcId>vpc-0</vpcId><state>detached</state></item>
            <item><vpcId>vpc-1</vpcId><state>attached</state></item>
            </attachments></item></vpnGatewaySet>",
            "attached",
            0,
        ),
    ];
    for (kind, set, state, interfaces) in cases {
        let script = Script::ec2(kind.operation().name(), set).await;
        let filters = [Filter::new("vpc-id", ["vpc-1"])];
        let page = Ec2::from_config(&script.config())
            .describe_vpc_parts(kind, &filters, None)
            .await
            .unwrap();
        let part = &page.items()[0];
        assert_eq!(
            (part.id(), part.vpc(), part.state()),
            ("it", Some("vpc-1"), state)
        );
        assert_eq!(part.interfaces().len(), interfaces);
        assert!(script.only_request().has("Filter.1.Value.1=vpc-1"));
    }
}

#[tokio::test]
async fn a_classic_balancer_tells_draining_from_healthy() {
    let states = [("InService", "N/A"), ("InService", "Instance deregistration currently in progress."), ("OutOfService", "")]
        .map(|(state, text)| format!("<member><InstanceId>i-1</InstanceId><State>{state}</State><Description>{text}</Description></member>"));
    let script = Script::result(
        "DescribeInstanceHealth",
        &format!("<InstanceStates>{}</InstanceStates>", states.concat()),
    )
    .await;
    let targets = Elb::from_config(&script.config())
        .describe_targets("web")
        .await
        .unwrap();
    let states: Vec<_> = targets.iter().map(Target::state).cloned().collect();
    assert_eq!(
        states,
        [
            TargetState::Healthy,
            TargetState::Draining,
            TargetState::Unhealthy
        ]
    );

    let script = Script::result("DeregisterInstancesFromLoadBalancer", "").await;
    Elb::from_config(&script.config())
        .deregister_targets("web", &targets[..1])
        .await
        .unwrap();
    assert!(
        script
            .only_request()
            .has("Instances.member.1.InstanceId=i-1")
    );
}

#[tokio::test]
async fn auto_scaling_protection_is_read_and_lifted() {
    let groups = "<AutoScalingGroups><member><AutoScalingGroupName>a</AutoScalingGroupName>
        <Status>Delete in progress</Status><DeletionProtection>prevent-force-deletion</DeletionProtection>
        <VPCZoneIdentifier>subnet-1, subnet-2</VPCZoneIdentifier></member></AutoScalingGroups>";
    let script = Script::result("DescribeAutoScalingGroups", groups).await;
    let scaling = AutoScaling::from_config(&script.config());
    let group = scaling.describe_group("a").await.unwrap().unwrap();
    assert!(group.protected() && group.deleting());
    assert_eq!(group.subnets(), ["subnet-1", "subnet-2"]);
    scaling.disable_group_protection("a").await.unwrap();
    scaling.delete_group("a").await.unwrap();
    assert!(script.requests()[1].has("DeletionProtection=none"));
    assert!(script.requests()[2].has("ForceDelete=true"));
}
