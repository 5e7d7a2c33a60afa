//! `name`, `check-plan` and `permissions`, which need no AWS access.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use eks_teardown::naming::{self, NodeGroupSpec};
use eks_teardown::{Error, ErrorKind, Permissions, Result};
use eks_teardown_terraform::{Checker, Rule};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Value, json};

use crate::ending::{DONE, Ending, REMAINS};

/// Far more than any node group's description, and little enough to hold in memory.
const LARGEST_SPEC: u64 = 16 << 20;

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn name(base: &str, path: &Path, revision: Option<u64>) -> Result<Ending> {
    let source = match is_stdin(path) {
        true => "standard input".to_owned(),
        false => path.display().to_string(),
    };
    let bad = |cause: String| Error::new(ErrorKind::InvalidInput, format!("{source}: {cause}"));
    let text = read_spec(path).map_err(|error| bad(format!("cannot read the spec: {error}")))?;
    let mut spec = NodeGroupSpec::from_json(&text).map_err(|error| bad(error.to_string()))?;
    if let Some(revision) = revision {
        spec = spec.with_revision(revision);
    }
    let name = naming::name(base, &spec)?;
    let fields = json!({"name": name, "base": base});
    Ok(Ending::new(DONE, name, "name", fields))
}

fn read_spec(path: &Path) -> io::Result<String> {
    let bytes: Box<dyn Read> = match is_stdin(path) {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    };
    let mut decoded = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(bytes)
        .take(LARGEST_SPEC);
    let mut text = String::new();
    decoded.read_to_string(&mut text)?;
    match decoded.limit() {
        0 => Err(io::Error::other("it is over 16 MiB")),
        _ => Ok(text),
    }
}

pub(super) fn check_plan(path: &Path, allowed: &[Rule]) -> Result<Ending> {
    let checker = Checker::new().allow_all(allowed.iter().copied());
    let checked = match is_stdin(path) {
        true => checker.check(io::stdin().lock()),
        false => checker.check_file(path),
    };
    let report = checked.map_err(|error| Error::new(ErrorKind::InvalidInput, error.to_string()))?;
    let code = if report.fails() { REMAINS } else { DONE };
    Ok(Ending::of(code, &report)?.with("document", "plan-check"))
}

pub(super) fn permissions(read_only: bool) -> Result<Ending> {
    let permissions = match read_only {
        true => Permissions::read_only(),
        false => Permissions::full(),
    };
    let text = permissions.to_string();
    let policy: Value = serde_json::from_str(&text).map_err(|error| {
        Error::new(ErrorKind::Other, format!("the policy is not JSON: {error}"))
    })?;
    let fields = json!({"read_only": read_only, "policy": policy});
    Ok(Ending::new(DONE, text, "permissions", fields))
}
