//! Writes plans in the form that Terraform does, from a few words per resource.

use eks_teardown_terraform::{Checker, Finding, Report};
use serde_json::{Value, json};

/// Stands for an unknown value in `after`.
pub(crate) const UNKNOWN: &str = "(known after apply)";
pub(crate) const CREATE_FIRST: &str = "create,delete";
pub(crate) const DELETE_FIRST: &str = "delete,create";

pub(crate) struct Plan(pub(crate) Value);

impl Plan {
    pub(crate) fn new() -> Self {
        Self(json!({"format_version": "1.2", "planned_values": {}, "resource_changes": []}))
    }

    /// Turning logging on has put off the read of `data.aws_eks_cluster.this`.
    pub(crate) fn with_deferred_read() -> Self {
        let logs = |types| json!({"name": "demo", "enabled_cluster_log_types": types});
        Self::new()
            .change(
                "aws_eks_cluster.this",
                "update",
                logs(json!([])),
                logs(json!(["api"])),
            )
            .read("data.aws_eks_cluster.this", "dependency_pending")
            .block(
                "",
                "data.aws_eks_cluster.this",
                json!({"name": refs(&["aws_eks_cluster.this.name"])}),
            )
    }

    pub(crate) fn change(
        mut self,
        address: &str,
        actions: &str,
        before: Value,
        mut after: Value,
    ) -> Self {
        let unknown = take_unknown(&mut after);
        push(
            &mut self.0["resource_changes"],
            json!({
                "address": address,
                "change": {
                    "actions": actions.split(',').collect::<Vec<_>>(),
                    "before": before, "after": after, "after_unknown": unknown,
                },
            }),
        );
        self
    }

    pub(crate) fn create(self, address: &str) -> Self {
        self.change(
            address,
            "create",
            Value::Null,
            json!({"id": UNKNOWN, "arn": UNKNOWN}),
        )
    }

    pub(crate) fn delete(self, address: &str, before: Value) -> Self {
        self.change(address, "delete", before, Value::Null)
    }

    pub(crate) fn read(self, address: &str, because: &str) -> Self {
        self.change(address, "read", Value::Null, json!({"id": UNKNOWN}))
            .with("action_reason", json!(format!("read_because_{because}")))
    }

    /// A replacement that an unknown `url` forces.
    pub(crate) fn unknown_url(self, address: &str) -> Self {
        self.change(
            address,
            DELETE_FIRST,
            json!({"id": "1", "url": "u"}),
            json!({"id": UNKNOWN, "url": UNKNOWN}),
        )
        .forced(json!([["url"]]))
    }

    /// The same, with a block in the root module whose `url` refers to `sources`.
    pub(crate) fn url_from(self, address: &str, sources: &[&str]) -> Self {
        self.unknown_url(address)
            .block("", address, json!({"url": refs(sources)}))
    }

    pub(crate) fn forced(self, paths: Value) -> Self {
        self.with("action_reason", json!("replace_because_cannot_update"))
            .with_diff("replace_paths", paths)
    }

    /// Sets a field of the last change.
    pub(crate) fn with(mut self, field: &str, value: Value) -> Self {
        last(&mut self.0["resource_changes"])[field] = value;
        self
    }

    pub(crate) fn with_diff(mut self, field: &str, value: Value) -> Self {
        last(&mut self.0["resource_changes"])["change"][field] = value;
        self
    }

    pub(crate) fn top(mut self, field: &str, value: Value) -> Self {
        self.0[field] = value;
        self
    }

    /// The configuration of the module at a path such as `a/b`.
    pub(crate) fn module(&mut self, path: &str) -> &mut Value {
        let names = path.split('/').filter(|name| !name.is_empty());
        names.fold(
            &mut self.0["configuration"]["root_module"],
            |module, name| &mut module["module_calls"][name]["module"],
        )
    }

    pub(crate) fn block(mut self, module: &str, address: &str, expressions: Value) -> Self {
        push(
            &mut self.module(module)["resources"],
            json!({"address": address, "expressions": expressions}),
        );
        self
    }

    /// Sets a field of a module's last block.
    pub(crate) fn block_has(mut self, module: &str, field: &str, value: Value) -> Self {
        last(&mut self.module(module)["resources"])[field] = value;
        self
    }

    pub(crate) fn call(mut self, parent: &str, name: &str, field: &str, value: Value) -> Self {
        self.module(parent)["module_calls"][name][field] = value;
        self
    }

    pub(crate) fn output(mut self, module: &str, name: &str, source: &str) -> Self {
        self.module(module)["outputs"][name] = json!({"expression": refs(&[source])});
        self
    }

    pub(crate) fn report(&self) -> Report {
        Checker::new().check(self.0.to_string().as_bytes()).unwrap()
    }

    #[track_caller]
    pub(crate) fn finds(&self, expected: &[&str]) -> Vec<Finding> {
        let report = self.report();
        let found: Vec<_> = report
            .findings()
            .iter()
            .map(|it| format!("{} {}", it.rule(), it.address()))
            .collect();
        assert_eq!(found, expected, "{report}");
        report.findings().to_vec()
    }
}

/// An expression. Each reference is followed by its prefixes, down to the object that it names.
pub(crate) fn refs(references: &[&str]) -> Value {
    let with_prefixes = references.iter().flat_map(|reference| {
        let shortest = if reference.starts_with("data.") { 3 } else { 2 };
        let parts: Vec<_> = reference.split('.').collect();
        (shortest..=parts.len())
            .rev()
            .map(move |length| parts[..length].join("."))
    });
    json!({"references": with_prefixes.collect::<Vec<_>>()})
}

pub(crate) fn chain(finding: &Finding) -> Vec<&str> {
    finding.chains()[0]
        .steps()
        .map(|step| step.address())
        .collect()
}

pub(crate) fn saved(name: &str, file: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/tests/plans/{name}/{file}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(list) => list.push(item),
        None => *list = json!([item]),
    }
}

fn last(list: &mut Value) -> &mut Value {
    list.as_array_mut().unwrap().last_mut().unwrap()
}

/// An unknown field is left out of `after`, and an unknown item is null there.
fn take_unknown(value: &mut Value) -> Value {
    match value {
        Value::Object(fields) => {
            let marks = fields
                .iter_mut()
                .map(|(key, value)| (key.clone(), take_unknown(value)));
            let mask: Value = marks.filter(|(_, mark)| *mark != false).collect();
            fields.retain(|key, _| mask[key] != true);
            mask
        }
        Value::Array(items) => items.iter_mut().map(take_unknown).collect(),
        _ if *value == UNKNOWN => {
            *value = Value::Null;
            true.into()
        }
        _ => false.into(),
    }
}
