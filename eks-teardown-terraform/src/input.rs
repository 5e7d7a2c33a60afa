//! From bytes to a plan, or to the reason why they are none.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::error::Category;

use crate::{
    Error, ErrorKind,
    json::{Json, Raw},
    nesting::{MAX_DEPTH, Nesting},
    plan::Plan,
};

const MAX_BYTES: u64 = 1 << 30;

const CHUNK: u64 = 1 << 18;

pub(crate) fn check_size(bytes: u64) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        let cause = "the input is over the limit of 1 GiB";
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}

/// Reads in chunks, so that an input that is no plan is refused before it has all arrived.
pub(crate) fn read(input: impl Read) -> Result<String, Error> {
    let mut input = input.take(MAX_BYTES + 1);
    let mut decoder = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&mut input);
    let mut bytes = Vec::new();
    let mut nesting = Nesting::default();
    let mut begun = false;
    loop {
        let start = bytes.len();
        let read = decoder.by_ref().take(CHUNK).read_to_end(&mut bytes);
        if read.map_err(|error| Error::io("the input", &error))? == 0 {
            break;
        }
        let chunk = bytes[start..].trim_ascii_start();
        if !begun && !chunk.is_empty() {
            begun = true;
            check_start(chunk)?;
        }
        if !nesting.feed(&bytes[start..]) {
            let cause = format!("the input is nested more than {MAX_DEPTH} levels deep");
            return Err(Error::new(ErrorKind::TooDeep, cause));
        }
    }
    check_size(MAX_BYTES + 1 - input.limit())?;
    if !begun {
        return Err(Error::new(ErrorKind::Empty, "the input is empty"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let error = error.utf8_error();
        if error.error_len().is_none() {
            return truncated();
        }
        let offset = error.valid_up_to();
        let cause = format!("the input is not UTF-8 at byte {offset}; save it as UTF-8 or UTF-16");
        Error::new(ErrorKind::NotJson, cause)
    })
}

fn check_start(start: &[u8]) -> Result<(), Error> {
    let (kind, cause) = match start {
        [b'P', b'K', 3, 4, ..] => (
            ErrorKind::BinaryPlan,
            "the input is a binary plan file, not its JSON form",
        ),
        [0, ..] | [_, 0, ..] => (
            ErrorKind::NotJson,
            "the input is not JSON: it is binary data, or UTF-16 without a byte-order mark",
        ),
        _ if start.starts_with(b"[command]") => (
            ErrorKind::NotJson,
            "the input is not JSON: it starts with a line from the wrapper of the setup-terraform \
             action, which `terraform_wrapper: false` turns off",
        ),
        [b'{' | b'[', ..] => return Ok(()),
        _ => (
            ErrorKind::NotJson,
            "the input is not a JSON object; it may be a plan as printed for people, or have \
             other output before the JSON",
        ),
    };
    Err(Error::new(kind, cause))
}

pub(crate) fn parse(text: &str) -> Result<Plan<'_>, Error> {
    let parsed = serde_json::from_str::<Plan<'_>>(text);
    let failure = match parsed {
        Ok(plan) if plan.has_plan_fields() && text.trim_start().starts_with('{') => {
            check_version(&Json::new(plan.format_version))?;
            return Ok(plan);
        }
        Ok(_) => None,
        Err(error) => Some(error),
    };
    // Only the first value: `plan -json` prints one on each line.
    let first = serde_json::Deserializer::from_str(text).into_iter().next();
    let first: Raw<'_> = match first {
        Some(Ok(first)) => first,
        Some(Err(error)) => return Err(unparsable(&error)),
        None => return Err(Error::new(ErrorKind::Empty, "the input is empty")),
    };
    let first = Json::new(first);
    check_kind(&first)?;
    Err(failure.map_or_else(not_a_plan, |error| unparsable(&error)))
}

/// Recognises the other files that Terraform and OpenTofu write.
fn check_kind(document: &Json<'_>) -> Result<(), Error> {
    let has = |key| document.get(key).is_some();
    let is_log = |line: &Json<'_>| line.get("@level").or(line.get("@message")).is_some();
    if is_log(document) || document.item(0).is_some_and(is_log) {
        let cause = "the input is the line stream of `plan -json`, which leaves out the values";
        return Err(Error::new(ErrorKind::LogStream, cause));
    }
    if has("encrypted_data") && !has("lineage") {
        let cause = "the input is an encrypted binary plan file, not its JSON form";
        return Err(Error::new(ErrorKind::BinaryPlan, cause));
    }
    let version = document.get("format_version");
    version.map_or(Ok(()), check_version)?;
    if has("planned_values") || has("resource_changes") || has("configuration") {
        return Ok(());
    }
    // A state with no resources is shown as its versions and nothing else.
    let only_versions = document.fields().all(|(key, _)| key.ends_with("_version"));
    let shown = version.is_some() && (has("values") || only_versions);
    let stored = has("lineage") || (has("version") && (has("resources") || has("serial")));
    if shown || stored {
        let cause = "the input is a state, not a plan; `show -json` prints the state when it is \
            given no plan file";
        return Err(Error::new(ErrorKind::State, cause));
    }
    Err(not_a_plan())
}

fn check_version(version: &Json<'_>) -> Result<(), Error> {
    let Some(version) = version.string() else {
        let cause = "the input has no `format_version` string, as every JSON plan does";
        return Err(Error::new(ErrorKind::NotAPlan, cause));
    };
    let number = |part: &str| part.parse::<u8>().ok();
    let (major, minor) = version.split_once('.').unwrap_or((&version, "0"));
    let shown = match (number(major), number(minor)) {
        (Some(0 | 1), _) => return Ok(()),
        (Some(major), Some(minor)) => format!("format version {major}.{minor}"),
        _ => "an unknown format version".to_owned(),
    };
    let cause = format!(
        "the input has {shown}, and only 0.x and 1.x can be read; upgrade eks-teardown, or plan \
         with a release that writes 1.x"
    );
    Err(Error::new(ErrorKind::UnsupportedVersion, cause))
}

fn not_a_plan() -> Error {
    let cause =
        "the input is JSON but not a plan: it has no `planned_values` or `resource_changes`";
    Error::new(ErrorKind::NotAPlan, cause)
}

fn truncated() -> Error {
    let cause = "the input is cut off in the middle of its JSON";
    Error::new(ErrorKind::Truncated, cause)
}

/// serde's messages about data quote the value that they met, so those are not passed on.
fn unparsable(error: &serde_json::Error) -> Error {
    let (line, column) = (error.line(), error.column());
    let text = error.to_string();
    let (kind, cause) = match error.classify() {
        Category::Eof => return truncated(),
        Category::Syntax | Category::Io => (
            ErrorKind::NotJson,
            format!("the input is not valid JSON: {text}"),
        ),
        Category::Data
            if text.starts_with("missing field") || text.starts_with("duplicate field") =>
        {
            (ErrorKind::Malformed, format!("the plan is damaged: {text}"))
        }
        Category::Data => (
            ErrorKind::Malformed,
            format!(
                "the plan is damaged: a value of the wrong type at line {line} column {column}"
            ),
        ),
    };
    Error::new(kind, cause)
}
