//! What a failed Kubernetes request means.

use std::error::Error as _;

use eks_teardown_core::{Error, ErrorKind, ObjectKind};
use http::response::Parts;
use kube::client::AuthError;
use serde_json::Value;

use crate::send::{causes, chain};

/// A request that got no whole reply.
pub(super) fn unsent(error: &kube::Error) -> Error {
    if causes(error).any(|cause| cause.is::<AuthError>()) {
        // kube's words may quote what a credential plugin printed.
        return Error::new(
            ErrorKind::Credentials,
            "the Kubernetes client could not get its credentials",
        )
        .with_advice("Check the credentials that the client was built with");
    }
    let message = chain(error.source().unwrap_or(error));
    if message.contains("invalid peer certificate") {
        return Error::new(ErrorKind::Other, message)
            .with_advice("Check that no proxy or other server answers at the cluster's endpoint");
    }
    Error::new(ErrorKind::Unavailable, message)
}

/// A reply that is not a success.
pub(super) fn refused(kind: ObjectKind, head: &Parts, body: &[u8]) -> Error {
    let code = head.status.as_u16();
    let status = serde_json::from_slice::<Value>(body)
        .ok()
        .filter(|json| json["kind"] == "Status");
    let error = match status {
        Some(status) => from_status(code, &status),
        // The API server's answer for a group that it does not serve. The core group always exists.
        None if code == 404
            && body.trim_ascii() == b"404 page not found"
            && kind.api_version().contains('/') =>
        {
            let message = format!(
                "the cluster does not serve {} of {}",
                kind.plural(),
                kind.api_version()
            );
            Error::new(ErrorKind::NotFound, message)
        }
        None => {
            let message = format!("the reply, with HTTP status {code}, is not one of Kubernetes's");
            Error::new(by_http_status(code), message)
        }
    };
    match head.headers.get("audit-id").and_then(|id| id.to_str().ok()) {
        Some(id) => error.with_request_id(id),
        None => error,
    }
}

fn from_status(code: u16, status: &Value) -> Error {
    let mut message = status["message"]
        .as_str()
        .unwrap_or("the request failed")
        .to_owned();
    let reason = status["reason"].as_str().unwrap_or_default();
    let causes = status["details"]["causes"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let budget = causes
        .iter()
        .find(|cause| cause["reason"] == "DisruptionBudget");
    // Only the cause names the budget.
    if let Some(words) = budget.and_then(|cause| cause["message"].as_str()) {
        message = format!("{message} {words}");
    }
    let kind = match (code, reason) {
        (429, _) if budget.is_some() => ErrorKind::InUse,
        (500, _) if message.contains("more than one PodDisruptionBudget") => ErrorKind::InUse,
        (422, _) if causes.iter().any(|cause| cause["field"] == "metadata.uid") => ErrorKind::InUse,
        (404, "NotFound") => ErrorKind::NotFound,
        (409, "Conflict") => ErrorKind::InUse,
        (400 | 422, _) => ErrorKind::InvalidInput,
        _ => by_http_status(code),
    };
    match reason {
        "" => Error::new(kind, message),
        reason => Error::new(kind, message).with_code(reason),
    }
}

fn by_http_status(code: u16) -> ErrorKind {
    match code {
        401 => ErrorKind::Credentials,
        403 => ErrorKind::Denied,
        429 => ErrorKind::Throttled,
        408 | 500 | 502..=504 => ErrorKind::Unavailable,
        _ => ErrorKind::Other,
    }
}
