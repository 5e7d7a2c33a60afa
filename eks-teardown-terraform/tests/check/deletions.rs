//! `log-group-returns`, `shared-role-deleted` and `kubernetes-cut-off`.

use serde_json::{Value, json};

use crate::build::{CREATE_FIRST, DELETE_FIRST, Plan};

const GROUP: &str = "aws_cloudwatch_log_group.g";
const RETURNS: &str = "log-group-returns aws_cloudwatch_log_group.g";
const REPLACED: &str = "cluster-replaced aws_eks_cluster.c";

fn cluster(actions: &str, log_types: Value) -> Plan {
    let before = json!({"name": "demo", "enabled_cluster_log_types": log_types, "arn": "arn:aws:eks:eu-west-1:111:cluster/demo"});
    Plan::new().change("aws_eks_cluster.c", actions, before, Value::Null)
}

fn logging(actions: &str) -> Plan {
    cluster(actions, json!(["api"]))
}

fn own_group() -> Value {
    json!({"name": "/aws/eks/demo/cluster", "skip_destroy": false})
}

#[test]
fn the_group_returns_if_both_are_deleted_and_logging_is_on() {
    logging("delete")
        .delete(GROUP, own_group())
        .finds(&[RETURNS]);
    logging(DELETE_FIRST)
        .change(GROUP, DELETE_FIRST, own_group(), own_group())
        .finds(&[REPLACED, RETURNS]);
    for off in [json!([]), Value::Null] {
        cluster("delete", off).delete(GROUP, own_group()).finds(&[]);
    }
    for stays in ["forget", "no-op", "update"] {
        logging(stays).delete(GROUP, own_group()).finds(&[]);
        logging("delete")
            .change(GROUP, stays, own_group(), Value::Null)
            .finds(&[]);
    }
    logging("create,forget")
        .delete(GROUP, own_group())
        .finds(&[REPLACED]);
}

#[test]
fn only_the_clusters_own_group_returns() {
    let with = |field: &str, value: Value| {
        let mut group = own_group();
        group[field] = value;
        logging("delete").delete(GROUP, group)
    };
    for name in [
        "/aws/eks/demo-2/cluster",
        "/aws/eks/dem/cluster",
        "/aws/eks/demo/cluster2",
        "/aws/eks/demo/app",
        "/aws/eks/Demo/cluster",
    ] {
        with("name", json!(name)).finds(&[]);
    }
    with("skip_destroy", json!(true)).finds(&[]);
    with("region", json!("us-east-1")).finds(&[]);
    with("arn", json!("arn:aws:logs:eu-west-1:222:log-group:x")).finds(&[]);
    with("arn", json!("arn:aws:logs:eu-west-1:111:log-group:x")).finds(&[RETURNS]);
}

#[test]
fn a_service_linked_role_is_deleted_by_a_replacement_but_not_by_forget() {
    let plan = |actions| {
        Plan::new().change(
            "aws_iam_service_linked_role.r",
            actions,
            json!({}),
            Value::Null,
        )
    };
    let fires = ["shared-role-deleted aws_iam_service_linked_role.r"];
    for actions in ["delete", DELETE_FIRST, CREATE_FIRST] {
        plan(actions).finds(&fires);
    }
    assert_eq!(
        plan("delete")
            .with("deposed", json!("00000001"))
            .finds(&fires)[0]
            .deposed(),
        Some("00000001")
    );
    for actions in [
        "forget",
        "create,forget",
        "forget,create",
        "create",
        "update",
    ] {
        plan(actions).finds(&[]);
    }
    Plan::new().delete("aws_iam_role.r", json!({})).finds(&[]);
}

#[test]
fn kubernetes_resources_are_cut_off_by_any_deleted_cluster() {
    for address in [
        "kubernetes_namespace_v1.a",
        "kubernetes_manifest.a",
        "kubectl_manifest.a",
        "module.m.helm_release.a[0]",
    ] {
        let fires = format!("kubernetes-cut-off {address}");
        let plan = |cluster, own| logging(cluster).change(address, own, json!({}), Value::Null);
        plan("delete", "delete").finds(&[&fires]);
        plan(DELETE_FIRST, DELETE_FIRST).finds(&[REPLACED, &fires]);
        for stays in ["forget", "update"] {
            plan("delete", stays).finds(&[]);
            plan(stays, "delete").finds(&[]);
        }
    }
    for other in [
        "aws_eks_addon.kubernetes_a",
        "data.kubernetes_service.a",
        "module.helm_x.aws_y.a",
    ] {
        logging("delete").delete(other, json!({})).finds(&[]);
    }
    Plan::new()
        .delete("data.aws_eks_cluster.c", json!({}))
        .delete("helm_release.a", json!({}))
        .finds(&[]);
}
