use eks_teardown_naming::{ErrorKind, NodeGroupSpec, REVISION_TAG, name};
use serde_json::json;

use crate::{spec, vectors};

#[test]
fn every_field_is_read() {
    let input = json!({
        "subnets": ["subnet-0a"], "instanceTypes": ["m7i.large"], "amiType": "CUSTOM",
        "capacityType": "SPOT", "diskSize": 80, "nodeRole": "role", "revision": 2,
        "remoteAccess": {"ec2SshKey": "ops", "sourceSecurityGroups": ["sg-1"]},
        "launchTemplate": {"id": "lt-1", "name": "nodes", "version": "3"},
        "version": "1.34", "releaseVersion": "1.34.1-20251103",
        "scalingConfig": {"minSize": 1, "maxSize": 3, "desiredSize": 2},
        "labels": {"a": "b"}, "tags": {"c": "d"},
        "taints": [{"key": "k", "value": "v", "effect": "NO_EXECUTE"}],
        "updateConfig": {"maxUnavailable": 1, "maxUnavailablePercentage": 2, "updateStrategy": "MINIMAL"},
        "nodeRepairConfig": {
            "enabled": true,
            "maxUnhealthyNodeThresholdCount": 1, "maxUnhealthyNodeThresholdPercentage": 2,
            "maxParallelNodesRepairedCount": 3, "maxParallelNodesRepairedPercentage": 4,
            "nodeRepairConfigOverrides": [{
                "nodeMonitoringCondition": "NetworkingReady", "nodeUnhealthyReason": "InterfaceNotUp",
                "minRepairWaitTimeMins": 10, "repairAction": "Reboot"
            }]
        },
        "warmPoolConfig": {
            "enabled": true, "minSize": 1, "maxGroupPreparedCapacity": -1,
            "poolState": "STOPPED", "reuseOnScaleIn": true
        }
    });
    assert_eq!(serde_json::to_value(spec(&input)).unwrap(), input);
}

#[test]
fn errors_name_the_field() {
    for (input, field) in [
        (json!({"diskSize": "20"}), "diskSize"),
        (json!({"subnets": "subnet-0a"}), "subnets"),
        (json!({"subnets": ["subnet-0a", 7]}), "subnets[1]"),
        (json!({"version": 1.34}), "version"),
        (json!({"labels": {"gpu": true}}), "labels.gpu"),
        (json!({"taints": [{"key": "k"}]}), "taints[0]"),
        (json!({"scalingConfig": [1, 2, 3]}), "scalingConfig"),
        (
            json!({"nodegroup": {"launchTemplate": {"version": 3}}}),
            "launchTemplate.version",
        ),
        (json!({"instanceType": ["m7i.large"]}), "instanceType"),
        (json!({"DiskSize": 80}), "DiskSize"),
        (
            json!({"launchTemplate": {"ID": "lt-1"}}),
            "launchTemplate.ID",
        ),
        (
            json!({"taints": [{"key": "k", "effect": "NO_EXECUTE", "val": "v"}]}),
            "taints[0].val",
        ),
        (
            json!({"nodegroups": ["from", "list-nodegroups"]}),
            "nodegroups",
        ),
    ] {
        let error = NodeGroupSpec::from_json(&input.to_string()).unwrap_err();
        assert_eq!(
            (error.kind(), error.field()),
            (ErrorKind::InvalidJson, Some(field))
        );
        assert!(error.to_string().starts_with(field), "{error}");
    }
}

#[test]
fn other_text_is_refused_with_the_cause() {
    for (input, why) in [
        ("", "not JSON"),
        ("{\n\"diskSize\": 20,\n}", "line 3"),
        ("diskSize: 20", "not JSON"),
        ("[]", "one JSON object"),
        (r#"{"nodegroup": null}"#, "one JSON object"),
        (&"[".repeat(10_000), "not JSON"),
    ] {
        let error = NodeGroupSpec::from_json(input).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn output_reads_the_same_however_it_was_saved() {
    let output = &vectors("named")[0]["describe"];
    let windows = format!("\u{feff}{output:#}\n").replace('\n', "\r\n");
    assert_eq!(NodeGroupSpec::from_json(&windows).unwrap(), spec(output));
    assert_eq!(spec(&output["nodegroup"]), spec(output));

    let mut newer = output.clone();
    newer["nodegroup"]["addedLater"] = json!(1);
    newer["nodegroup"]["updateConfig"]["addedLater"] = json!(1);
    assert_eq!(spec(&newer), spec(output));
}

#[test]
fn none_is_stated_by_an_empty_object_or_by_output() {
    let states_none = |input| {
        let spec = spec(&input);
        assert_eq!((spec.launch_template(), spec.remote_access()), (None, None));
        [
            spec.states_no_launch_template(),
            spec.states_no_remote_access(),
        ]
    };
    assert_eq!(states_none(json!({})), [false; 2]);
    assert_eq!(
        states_none(json!({"launchTemplate": null, "remoteAccess": null})),
        [false; 2]
    );
    assert_eq!(
        states_none(json!({"launchTemplate": {}, "remoteAccess": {}})),
        [true; 2]
    );
    assert_eq!(states_none(json!({"nodegroup": {}})), [true; 2]);
}

#[test]
fn the_revision_lives_in_its_tag() {
    let plain = spec(&vectors("named")[0]["create"]);
    let tagged = plain.clone().with_tag(REVISION_TAG, "4");
    assert_eq!(tagged.revision(), Some(4));
    assert_eq!(tagged.with_revision(5).tags_to_create()[REVISION_TAG], "5");
    assert_eq!(plain.for_create().unwrap().tag(REVISION_TAG), None);

    let error = name("workers", &plain.with_tag(REVISION_TAG, "two")).unwrap_err();
    assert!(
        error
            .to_string()
            .contains(r#"eks-teardown/revision is "two""#),
        "{error}"
    );
}

#[test]
fn a_described_group_can_be_created_again() {
    let request = spec(&json!({"nodegroup": {
        "amiType": "CUSTOM", "nodeRole": "role", "subnets": ["subnet-0a"], "diskSize": 0,
        "version": "1.34", "releaseVersion": "ami-0a",
        "launchTemplate": {"id": "lt-1", "name": "nodes", "version": "3"},
        "tags": {"aws:cloudformation:stack-name": "s", "team": "web"}
    }}))
    .with_revision(2)
    .for_create()
    .unwrap();
    let sent = serde_json::to_value(&request).unwrap();
    assert_eq!(
        sent["launchTemplate"],
        json!({"id": "lt-1", "version": "3"})
    );
    assert_eq!(sent["tags"], json!({"team": "web", REVISION_TAG: "2"}));
    assert_eq!(
        (
            request.version(),
            request.release_version(),
            request.disk_size()
        ),
        (None, None, None)
    );
}
