//! How a command ends: its exit code, its text and its JSON document. Nothing else writes to
//! standard output, which is why `--json` gives exactly one document.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use eks_teardown::client::Escaped;
use eks_teardown::{Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::console::to_stderr;
use crate::invocation::Invocation;

pub(crate) const DONE: u8 = 0;
pub(crate) const REMAINS: u8 = 1;
pub(crate) const BAD_INPUT: u8 = 2;
pub(crate) const INCOMPLETE: u8 = 3;
pub(crate) const REFUSED: u8 = 4;

/// The format version of the documents that do not come from a library.
const VERSION: u32 = 1;

#[derive(Debug)]
#[must_use]
pub(crate) struct Ending {
    pub(crate) code: u8,
    /// For standard output, unless the document takes its place.
    pub(crate) text: Option<String>,
    /// For standard error, with or without `--json`.
    pub(crate) remarks: Vec<String>,
    pub(crate) document: Value,
}

impl Ending {
    /// An answer whose document has these `fields`.
    pub(crate) fn new(code: u8, text: impl Display, name: &str, fields: Value) -> Self {
        let ending = Self {
            code,
            text: Some(text.to_string()),
            remarks: Vec::new(),
            document: fields,
        };
        ending.with("document", name).with("version", VERSION)
    }

    /// An answer that a library can print and serialise.
    pub(crate) fn of(code: u8, answer: &(impl Display + Serialize)) -> Result<Self> {
        Ok(Self {
            code,
            text: Some(answer.to_string()),
            remarks: Vec::new(),
            document: to_json(answer)?,
        })
    }

    fn error(code: u8, kind: &str, message: &str) -> Self {
        let error = json!({"error": {"kind": kind, "message": message}});
        let label = match (code, kind) {
            (REFUSED, _) => "refused: ",
            (_, "usage" | "interrupted") => "",
            _ => "error: ",
        };
        Self {
            text: None,
            ..Self::new(code, "", "error", error).remark(format!("{label}{message}"))
        }
    }

    /// `changed` says whether a write had been accepted, after which nothing is a refusal.
    pub(crate) fn failure(error: &Error, changed: bool) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidInput if !changed => BAD_INPUT,
            ErrorKind::Refused | ErrorKind::Protected if !changed => REFUSED,
            ErrorKind::Refused
            | ErrorKind::Protected
            | ErrorKind::Failed
            | ErrorKind::AlreadyExists => REMAINS,
            _ => INCOMPLETE,
        };
        Self::failure_with_code(code, error)
    }

    pub(crate) fn failure_with_code(code: u8, error: &Error) -> Self {
        let mut ending = Self::error(code, name_of(error.kind()), &error.to_string());
        let operation = error.operation().map(|operation| operation.to_string());
        let details = [
            ("operation", operation.as_deref()),
            ("resource", error.resource()),
            ("code", error.code()),
            ("request_id", error.request_id()),
            ("last_seen", error.last_seen()),
        ];
        let fields = &mut ending.document["error"];
        for (name, value) in details {
            if let Some(value) = value {
                fields[name] = value.into();
            }
        }
        if let Some(failure) = error.role_failure() {
            let users = failure.usage().iter();
            fields["role_usage"] = users
                .map(|usage| json!({"region": usage.region(), "resources": usage.resources()}))
                .collect();
        }
        ending
    }

    /// For what clap would print: a usage error, the help or the version.
    pub(crate) fn usage(error: &clap::Error) -> Self {
        let text = error.render().to_string();
        // clap quotes the arguments as they came.
        let lines: Vec<_> = text.lines().map(|line| Escaped(line).to_string()).collect();
        let text = lines.join("\n");
        match error.use_stderr() {
            true => Self::error(BAD_INPUT, "usage", &text),
            false => Self::new(DONE, &text, "help", json!({"text": text})),
        }
    }

    pub(crate) fn interrupted(changed: bool, invocation: &Invocation) -> Self {
        let message = match changed {
            true => "Interrupted. What AWS has accepted goes on.",
            false => "Interrupted.",
        };
        Self::error(INCOMPLETE, "interrupted", message).resume(invocation)
    }

    /// Adds a field to the document.
    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.document[name] = value.into();
        self
    }

    /// Adds a line, already escaped, for standard error.
    pub(crate) fn remark(mut self, line: String) -> Self {
        self.remarks.push(line);
        self
    }

    pub(crate) fn resume(self, invocation: &Invocation) -> Self {
        let command = invocation.to_string();
        self.remark(format!("To resume: {}", Escaped(&command)))
            .with("resume", command)
    }

    pub(crate) fn print(self, json: bool) -> ExitCode {
        let mut code = self.code;
        let ending = self.with("exit_code", code);
        let output = match json {
            true => Some(format!("{:#}", ending.document)),
            false => ending.text,
        };
        let mut stdout = io::stdout().lock();
        let written = output.map_or(Ok(()), |output| writeln!(stdout, "{output}"));
        match written.and_then(|()| stdout.flush()) {
            // A reader that leaves early, as `head` does, has all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                to_stderr(&format!("error: cannot write the result: {error}"));
                code = code.max(INCOMPLETE);
            }
            _ => {}
        }
        ending.remarks.iter().for_each(|line| to_stderr(line));
        code.into()
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|error| Error::new(ErrorKind::Other, format!("cannot write JSON: {error}")))
}

fn name_of(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::NotFound => "not-found",
        ErrorKind::AlreadyExists => "already-exists",
        ErrorKind::InUse => "in-use",
        ErrorKind::Protected => "protected",
        ErrorKind::Denied => "denied",
        ErrorKind::Credentials => "credentials",
        ErrorKind::Throttled => "throttled",
        ErrorKind::Unavailable => "unavailable",
        ErrorKind::LimitExceeded => "limit-exceeded",
        ErrorKind::InvalidInput => "invalid-input",
        ErrorKind::Unsupported => "unsupported",
        ErrorKind::TimedOut => "timed-out",
        ErrorKind::Failed => "failed",
        ErrorKind::Refused => "refused",
        _ => "other",
    }
}
