//! The parts of EKS that moto lacks.

use eks_teardown_aws::Eks;
use eks_teardown_core::naming::{
    ConfigUpdate, LaunchTemplate, NodeGroupSpec, ScalingConfig, Taint, VersionUpdate,
};
use eks_teardown_core::{EksApi, ErrorKind, HealthIssue, LogType, Status, Tags, UpdateStatus};
use serde_json::{Value, json};

use crate::script::Script;

async fn answering(body: Value) -> (Eks, Script) {
    let script = Script::reply(200, body).await;
    (Eks::from_config(&script.config()), script)
}

async fn updating() -> (Eks, Script) {
    answering(json!({ "update": { "id": "u-1", "status": "InProgress" } })).await
}

fn with(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

fn described(settings: Value) -> Value {
    let identity =
        json!({ "nodegroupName": "web", "nodegroupArn": "arn:web", "status": "CREATING" });
    json!({ "nodegroup": with(settings, identity) })
}

#[tokio::test]
async fn a_cluster_is_read_whole() {
    let (eks, _script) = answering(json!({ "cluster": {
        "name": "a", "arn": "arn:a", "status": "HIBERNATING", "createdAt": 1_700_000_000.5,
        "endpoint": "https://api.invalid", "certificateAuthority": { "data": "Q0E=" },
        "resourcesVpcConfig": { "vpcId": "vpc-1", "clusterSecurityGroupId": "sg-1" },
        "identity": { "oidc": { "issuer": "https://issuer.invalid" } },
        "deletionProtection": true,
        "logging": { "clusterLogging": [
            { "types": ["audit"], "enabled": true },
            { "types": ["api", "scheduler"], "enabled": false },
        ] },
    } }))
    .await;
    let cluster = eks.describe_cluster("a").await.unwrap();
    let created = std::time::UNIX_EPOCH + std::time::Duration::from_millis(1_700_000_000_500);
    let expected = eks_teardown_core::Cluster::new("a")
        .with_arn("arn:a")
        .with_status("HIBERNATING")
        .with_created_at(created)
        .with_endpoint(Some("https://api.invalid"))
        .with_certificate_authority(Some("Q0E="))
        .with_vpc(Some("vpc-1"))
        .with_security_group(Some("sg-1"))
        .with_issuer(Some("https://issuer.invalid"))
        .with_protected(true)
        .with_logging([LogType::Audit]);
    assert_eq!(cluster, expected);
}

#[tokio::test]
async fn every_setting_of_a_node_group_goes_out_and_comes_back() {
    let settings = json!({
        "subnets": ["subnet-1"], "instanceTypes": ["m7i.large", "m6i.large"], "diskSize": 80,
        "amiType": "AL2023_x86_64_STANDARD", "capacityType": "SPOT", "nodeRole": "arn:role",
        "version": "1.34", "releaseVersion": "1.34.1-20260101",
        "remoteAccess": { "ec2SshKey": "key", "sourceSecurityGroups": ["sg-1"] },
        "scalingConfig": { "minSize": 1, "maxSize": 3, "desiredSize": 2 },
        "labels": { "tier": "web" }, "tags": { "team": "shop" },
        "taints": [{ "key": "gpu", "value": "yes", "effect": "NO_SCHEDULE" }],
        "updateConfig": { "maxUnavailable": 4, "maxUnavailablePercentage": 5, "updateStrategy": "MINIMAL" },
        "nodeRepairConfig": {
            "enabled": true, "maxUnhealthyNodeThresholdCount": 6, "maxUnhealthyNodeThresholdPercentage": 7,
            "maxParallelNodesRepairedCount": 8, "maxParallelNodesRepairedPercentage": 9,
            "nodeRepairConfigOverrides": [{
                "nodeMonitoringCondition": "Ready", "nodeUnhealthyReason": "Stuck",
                "minRepairWaitTimeMins": 10, "repairAction": "Reboot",
            }],
        },
        "warmPoolConfig": {
            "enabled": true, "minSize": 11, "maxGroupPreparedCapacity": -1,
            "poolState": "STOPPED", "reuseOnScaleIn": false,
        },
    });
    let reply = described(settings.clone());
    let (eks, script) = answering(reply.clone()).await;
    let spec = NodeGroupSpec::from_json(&settings.to_string()).unwrap();
    let group = eks
        .create_node_group("a", "web", &spec, "token")
        .await
        .unwrap();
    let request = json!({ "nodegroupName": "web", "clientRequestToken": "token" });
    assert_eq!(script.only_request().json(), with(settings, request));
    assert_eq!(
        group.spec(),
        &NodeGroupSpec::from_json(&reply.to_string()).unwrap()
    );
    assert_eq!(group.tags(), &Tags::from([("team", "shop")]));
}

#[tokio::test]
async fn a_described_group_can_be_created_again() {
    let (eks, script) = answering(described(json!({
        "amiType": "CUSTOM", "version": "1.34", "releaseVersion": "ami-1", "diskSize": 20,
        "launchTemplate": { "id": "lt-1", "name": "web", "version": "3" },
        "tags": { "aws:cloudformation:stack-name": "s" },
    })))
    .await;
    let spec = eks
        .describe_node_group("a", "web")
        .await
        .unwrap()
        .spec()
        .clone();
    eks.create_node_group("a", "web", &spec.with_revision(2), "token")
        .await
        .unwrap();
    let expected = json!({
        "nodegroupName": "web", "clientRequestToken": "token",
        "launchTemplate": { "id": "lt-1", "version": "3" },
        "tags": { "eks-teardown/revision": "2" },
    });
    assert_eq!(script.requests()[1].json(), expected);
}

#[tokio::test]
async fn a_number_that_does_not_fit_is_not_sent() {
    let (eks, script) = updating().await;
    let spec = NodeGroupSpec::new().with_disk_size(u32::MAX);
    let error = eks
        .create_node_group("a", "web", &spec, "token")
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), script.requests().len()),
        (ErrorKind::InvalidInput, 0)
    );
}

#[tokio::test]
async fn a_failed_node_group_gives_its_issues_and_resources() {
    let (eks, _script) = answering(described(json!({
        "health": { "issues": [{ "code": "Ec2SecurityGroupDeletionFailure", "message": "held", "resourceIds": ["sg-1"] }] },
        "resources": { "autoScalingGroups": [{ "name": "eks-web" }], "remoteAccessSecurityGroup": "sg-1" },
    })))
    .await;
    let group = eks.describe_node_group("a", "web").await.unwrap();
    let issue = HealthIssue::new("Ec2SecurityGroupDeletionFailure")
        .with_message("held")
        .with_resources(["sg-1"]);
    assert_eq!(group.health_issues(), [issue]);
    assert_eq!(group.auto_scaling_groups(), ["eks-web"]);
    assert_eq!(group.remote_access_group(), Some("sg-1"));
}

#[tokio::test]
async fn an_update_carries_only_what_changes() {
    let (eks, script) = updating().await;
    let update = eks
        .update_logging("a", &[LogType::Audit], &[], "t")
        .await
        .unwrap();
    assert_eq!(
        (update.id(), update.status()),
        ("u-1", &UpdateStatus::InProgress)
    );
    eks.disable_cluster_protection("a", "t").await.unwrap();
    let sizes = ConfigUpdate::new().with_scaling_config(ScalingConfig::new().with_max_size(9));
    eks.update_node_group_config("a", "web", &sizes, "t")
        .await
        .unwrap();
    let marks = ConfigUpdate::new()
        .with_remove_labels(["old"])
        .with_add_or_update_taints([Taint::new("k", "NO_EXECUTE")]);
    eks.update_node_group_config("a", "web", &marks, "t")
        .await
        .unwrap();
    let template = LaunchTemplate::new()
        .with_id("lt-1")
        .with_name("web")
        .with_version("4");
    let version = VersionUpdate::new()
        .with_version("1.34")
        .with_launch_template(template);
    eks.update_node_group_version("a", "web", &version, "t")
        .await
        .unwrap();

    let expected = [
        json!({ "logging": { "clusterLogging": [{ "types": ["audit"], "enabled": true }] } }),
        json!({ "deletionProtection": false }),
        json!({ "scalingConfig": { "maxSize": 9 } }),
        json!({
            "labels": { "removeLabels": ["old"] },
            "taints": { "addOrUpdateTaints": [{ "key": "k", "effect": "NO_EXECUTE" }] },
        }),
        json!({ "version": "1.34", "launchTemplate": { "id": "lt-1", "version": "4" } }),
    ];
    let sent: Vec<_> = script
        .requests()
        .iter()
        .map(|request| request.json())
        .collect();
    assert_eq!(
        sent,
        expected.map(|body| with(body, json!({ "clientRequestToken": "t" })))
    );
}

#[tokio::test]
async fn updates_are_listed_and_followed() {
    let (eks, script) = answering(json!({
        "updateIds": ["u-1"], "nextToken": "more",
        "update": { "id": "u-1", "type": "VersionUpdate", "status": "Failed", "errors": [
            { "errorCode": "PodEvictionFailure", "errorMessage": "budget", "resourceIds": ["node"] },
        ] },
    }))
    .await;
    let page = eks.list_updates("a", Some("web"), Some("t")).await.unwrap();
    assert_eq!(
        (page.items(), page.next_token()),
        (&["u-1".to_owned()][..], Some("more"))
    );
    let update = eks.describe_update("a", Some("web"), "u-1").await.unwrap();
    assert_eq!(
        (update.kind(), update.status()),
        ("VersionUpdate", &UpdateStatus::Failed)
    );
    assert_eq!(
        update.errors()[0].to_string(),
        "PodEvictionFailure: budget [node]"
    );
    let requests = script.requests();
    assert_eq!(
        requests[0].line,
        "GET /clusters/a/updates?nodegroupName=web&nextToken=t&maxResults=100"
    );
    assert_eq!(
        requests[1].line,
        "GET /clusters/a/updates/u-1?nodegroupName=web"
    );
}

#[tokio::test]
async fn capabilities_are_listed_read_and_deleted() {
    let (eks, script) = answering(json!({
        "capabilities": [{ "capabilityName": "argo" }],
        "capability": { "capabilityName": "argo", "status": "DELETE_FAILED",
            "health": { "issues": [{ "code": "AccessDenied", "message": "no" }] } },
    }))
    .await;
    assert_eq!(
        eks.list_capabilities("a", None).await.unwrap().items(),
        ["argo"]
    );
    let capability = eks.describe_capability("a", "argo").await.unwrap();
    assert_eq!(capability.status(), &Status::DeleteFailed);
    assert_eq!(capability.health_issues()[0].code(), "AccessDenied");
    eks.delete_capability("a", "argo").await.unwrap();
    assert_eq!(
        script.requests()[2].line,
        "DELETE /clusters/a/capabilities/argo"
    );
}
