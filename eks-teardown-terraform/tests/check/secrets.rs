//! No sensitive value in any form of output.

use eks_teardown_terraform::Checker;
use serde_json::{Value, json};

use crate::build::{CREATE_FIRST, DELETE_FIRST, Plan, refs};

const SECRET: &str = "hunter2";

fn printed(plan: &Plan) -> String {
    let report = plan.report();
    assert!(!report.findings().is_empty());
    format!(
        "{report}\n{report:?}\n{}",
        serde_json::to_string(&report).unwrap()
    )
}

/// Every rule fires, with the word in names, ARNs, keys and paths that have no mark of their own.
fn using(word: &str) -> Plan {
    let cluster = json!({"name": format!("c-{word}"), "enabled_cluster_log_types": ["api"]});
    let attachment = json!({"role": word, "policy_arn": format!("arn:aws:iam::1:policy/{word}")});
    let module = format!(r#"module.m["x-{word}"]"#);
    Plan::with_deferred_read()
        .change("aws_eks_cluster.c", CREATE_FIRST, cluster.clone(), cluster)
        .forced(json!([["tags", word], ["set", {"value": word}]]))
        .with(
            "previous_address",
            json!(format!(r#"aws_eks_cluster.c["{word}"]"#)),
        )
        .change(
            "aws_iam_role_policy_attachment.a",
            CREATE_FIRST,
            attachment.clone(),
            attachment,
        )
        .change(
            &format!("{module}.aws_eks_node_group.n"),
            DELETE_FIRST,
            json!({}),
            json!({}),
        )
        .delete(
            "aws_cloudwatch_log_group.g",
            json!({"name": format!("/aws/eks/c-{word}/cluster")}),
        )
        .delete(
            "aws_iam_service_linked_role.r",
            json!({"aws_service_name": word}),
        )
        .delete("helm_release.h", json!({}))
        .read(&format!("{module}.data.aws_b.b"), "dependency_pending")
        .call("", "m", "depends_on", json!(["aws_eks_cluster.this"]))
        .unknown_url(&format!(r#"{module}.aws_x.a["{word}"]"#))
        .block("m", "aws_x.a", json!({"url": refs(&["data.aws_b.b.id"])}))
}

fn in_output(plan: Plan, secret: Value) -> Plan {
    plan.top(
        "output_changes",
        json!({"o": {"actions": ["create"], "after": secret, "after_sensitive": true}}),
    )
}

#[test]
fn a_mark_anywhere_hides_the_value_everywhere() {
    let unmarked = using(SECRET);
    assert_eq!(unmarked.report().findings().len(), 8);
    assert!(printed(&unmarked).contains(SECRET));

    let (value, mask) = (json!({"a": [{"b": SECRET}]}), json!({"a": [{"b": true}]}));
    let diff = json!({"change": {"before": value, "before_sensitive": mask}});
    let resources = json!({"root_module": {"child_modules": [{"resources": [{"values": value, "sensitive_values": mask}]}]}});
    let outputs = json!({"outputs": {"o": {"sensitive": true, "value": value}}});
    let variable = |module: &str, declared: Value| {
        let mut plan = using(SECRET);
        plan.module(module)["variables"] = json!({"v": declared});
        plan
    };
    let plans = [
        using(SECRET)
            .change("aws_s.s", "no-op", value.clone(), Value::Null)
            .with_diff("before_sensitive", mask.clone()),
        using(SECRET)
            .change("aws_s.s", "create", Value::Null, value.clone())
            .with_diff("after_sensitive", json!({"a": true})),
        using(SECRET).top("resource_drift", json!([diff])),
        using(SECRET).top("deferred_changes", json!([{"resource_change": diff}])),
        using(SECRET).top("planned_values", resources.clone()),
        using(SECRET).top("planned_values", outputs.clone()),
        using(SECRET).top("prior_state", json!({"values": resources})),
        using(SECRET).top("prior_state", json!({"values": outputs})),
        in_output(using(SECRET), json!(format!("{SECRET}\n"))),
        variable("", json!({"sensitive": true})).top("variables", json!({"v": {"value": value}})),
        variable("m", json!({"sensitive": true, "default": SECRET})),
        variable("m", json!({"sensitive": true})).call(
            "",
            "m",
            "expressions",
            json!({"v": {"constant_value": SECRET}}),
        ),
    ];
    for (position, plan) in plans.iter().enumerate() {
        assert_eq!(plan.report().findings().len(), 8);
        assert!(
            !printed(plan).contains(SECRET),
            "{position}: {}",
            plan.report()
        );
    }
}

#[test]
fn numbers_short_secrets_and_neighbouring_secrets_are_hidden() {
    assert!(
        !printed(&in_output(
            using("123456789012"),
            json!(123_456_789_012_u64)
        ))
        .contains("123456789012")
    );
    assert!(!printed(&in_output(using("zq"), json!("zq"))).contains("zq"));
    let near = json!(["hunter", "hunter1", "hunter2-longer", "hunter3"]);
    assert!(!printed(&in_output(using(SECRET), near)).contains("hunter"));
}

#[test]
fn a_key_is_compared_without_its_escapes() {
    let plan = Plan::new().delete(
        r#"aws_iam_service_linked_role.r["a\"b\\c$${d}\u0001"]"#,
        json!({}),
    );
    in_output(plan, json!("a\"b\\c${d}\u{1}"))
        .finds(&["shared-role-deleted aws_iam_service_linked_role.r[(sensitive)]"]);
}

#[test]
fn a_short_secret_leaves_other_addresses_whole() {
    let address = r#"module.m[1].aws_iam_service_linked_role.r["balancer"]"#;
    in_output(Plan::new().delete(address, json!({})), json!(["a", 1, ""]))
        .finds(&[&format!("shared-role-deleted {address}")]);
}

#[test]
fn a_path_stops_at_a_sensitive_map() {
    let plan = Plan::new()
        .change("aws_eks_cluster.c", DELETE_FIRST, json!({}), json!({}))
        .forced(json!([["tags", SECRET]]))
        .with_diff("after_sensitive", json!({"tags": true}));
    assert_eq!(plan.report().findings()[0].forced_by(), ["tags"]);
}

#[test]
fn errors_quote_nothing() {
    let entry = |entry: Value| {
        Plan::new()
            .top("resource_changes", json!([entry]))
            .0
            .to_string()
    };
    let top = |field| Plan::new().top(field, json!(SECRET)).0.to_string();
    let inputs = [
        "format_version",
        "resource_changes",
        "errored",
        "configuration",
        "prior_state",
        "output_changes",
    ]
    .map(top);
    let more = [
        entry(json!(SECRET)),
        entry(json!({"address": SECRET})),
        entry(json!({"address": "a.b", "change": {"actions": SECRET}})),
        format!("password = {SECRET}"),
        format!(r#"{{"a": {SECRET}}}"#),
        format!(r#"{{"a": "{SECRET}"#),
    ];
    for input in inputs.iter().chain(&more) {
        let error = Checker::new().check(input.as_bytes()).unwrap_err();
        assert!(!format!("{error} {error:?}").contains(SECRET), "{error}");
    }
}
