//! Tests of the public API.

mod compare;
mod downstream;
mod golden;
mod json;
mod laws;
mod names;
mod terraform;

use eks_teardown_naming::NodeGroupSpec;
use serde_json::Value;

fn spec(json: &Value) -> NodeGroupSpec {
    NodeGroupSpec::from_json(&json.to_string()).unwrap()
}

/// One list of the golden vectors: `named` or `refused`.
fn vectors(list: &str) -> Vec<Value> {
    let file: Value = serde_json::from_str(include_str!("../../terraform/vectors.json")).unwrap();
    let vectors = file[list].as_array().unwrap().clone();
    assert!(!vectors.is_empty());
    vectors
}

fn text<'a>(vector: &'a Value, key: &str) -> &'a str {
    vector[key].as_str().unwrap()
}
