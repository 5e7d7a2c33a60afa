//! Builds requests for any kind of object, so that no CRD needs a type or a discovery call.

use eks_teardown_core::{Error, ErrorKind, Object, ObjectKind, Result, Selector};
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use serde_json::{Value, json};

pub(super) type Request = http::Request<Vec<u8>>;

fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, cause.to_string())
}

/// For text that goes where the API has no escapes. No valid name or label needs any.
fn plain<'a>(text: &'a str, also: &str, what: &str) -> Result<&'a str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c) || also.contains(c);
    if text.chars().all(allowed) {
        Ok(text)
    } else {
        Err(invalid(format!("\"{text}\" cannot be {what}")))
    }
}

fn collection(kind: ObjectKind, namespace: Option<&str>) -> Result<kube::core::Request> {
    let version = kind.api_version();
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = match namespace {
        Some("") => return Err(invalid("a namespace cannot be empty")),
        Some(namespace) => format!("namespaces/{}/", plain(namespace, "", "a namespace")?),
        None => String::new(),
    };
    Ok(kube::core::Request::new(format!(
        "/{root}/{version}/{scope}{}",
        kind.plural()
    )))
}

/// A field of the metadata that ties a write to the object as it was read.
pub(super) fn as_read<'a>(object: &'a Object, field: &str) -> Result<&'a str> {
    let value = object.json()["metadata"][field].as_str();
    value.filter(|value| !value.is_empty()).ok_or_else(|| {
        invalid(format!(
            "the object has no {field}; pass one that the API gave"
        ))
    })
}

pub(super) fn list(kind: ObjectKind, selector: &Selector, token: Option<&str>) -> Result<Request> {
    let mut params = ListParams::default().limit(selector.limit());
    params.continue_token = token.map(Into::into);
    if let Some((key, value)) = selector.label() {
        let key = plain(key, "./", "a label's key")?;
        let value = plain(value, ".", "a label's value")?;
        params = params.labels(&format!("{key}={value}"));
    }
    if let Some((path, value)) = selector.field() {
        let path = plain(path, ".", "a field's path")?;
        let value = value
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace('=', r"\=");
        params = params.fields(&format!("{path}={value}"));
    }
    collection(kind, None)?.list(&params).map_err(invalid)
}

pub(super) fn get(kind: ObjectKind, namespace: Option<&str>, name: &str) -> Result<Request> {
    collection(kind, namespace)?
        .get(name, &GetParams::default())
        .map_err(invalid)
}

pub(super) fn delete(object: &Object) -> Result<Request> {
    let params = DeleteParams::background().preconditions(Preconditions {
        uid: Some(as_read(object, "uid")?.to_owned()),
        resource_version: None,
    });
    collection(object.kind(), object.namespace())?
        .delete(object.name(), &params)
        .map_err(invalid)
}

/// A UID cannot change, so a patch that states it fails on another object of the same name.
pub(super) fn patch(object: &Object, mut patch: Value) -> Result<Request> {
    patch["metadata"]["uid"] = as_read(object, "uid")?.into();
    collection(object.kind(), object.namespace())?
        .patch(object.name(), &PatchParams::default(), &Patch::Merge(patch))
        .map_err(invalid)
}

pub(super) fn evict(pod: &Object) -> Result<Request> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": { "name": pod.name(), "namespace": pod.namespace() },
        "deleteOptions": { "preconditions": { "uid": as_read(pod, "uid")? } },
    });
    let body = eviction.to_string().into_bytes();
    collection(pod.kind(), pod.namespace())?
        .create_subresource("eviction", pod.name(), &PostParams::default(), body)
        .map_err(invalid)
}
