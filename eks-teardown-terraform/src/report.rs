//! The result of a check, for people and as JSON.

use std::fmt;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{Finding, Rule, Severity};

/// Rises when a field of the JSON document goes or changes its meaning, not when one is added.
const VERSION: u32 = 1;

/// What a check found.
///
/// [`Display`](fmt::Display) gives text for a terminal, with no final newline. [`Serialize`] gives
/// the JSON document:
///
/// ```
/// use eks_teardown_terraform::Checker;
/// use serde_json::json;
///
/// let report = Checker::new().check(&br#"{"format_version": "1.2", "planned_values": {}}"#[..])?;
/// assert_eq!(report.to_string(), "No findings.");
/// assert_eq!(
///     serde_json::to_value(&report)?,
///     json!({"version": 1, "failed": false, "complete": true, "gaps": [], "findings": []}),
/// );
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    findings: Vec<Finding>,
    gaps: Vec<Gap>,
}

impl Report {
    pub(crate) fn new(mut findings: Vec<Finding>, gaps: Vec<Gap>, allowed: &[Rule]) -> Self {
        for finding in &mut findings {
            finding.allowed = allowed.contains(&finding.rule());
        }
        Self { findings, gaps }
    }

    /// The findings, in the plan's order of resources and then in the order of [`Rule::ALL`].
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The reasons why the findings may not be all that there is to find.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// Whether there are no [gaps](Self::gaps).
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Whether CI should stop: a finding [fails](Finding::fails), or a gap [does](Gap::fails).
    pub fn fails(&self) -> bool {
        self.findings.iter().any(Finding::fails) || self.gaps.iter().any(|gap| gap.fails())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            write!(f, "{finding}\n\n")?;
        }
        for gap in &self.gaps {
            let severity = if gap.fails() {
                Severity::Error
            } else {
                Severity::Warning
            };
            write!(f, "{severity}: {gap}\n\n")?;
        }
        if self.findings.is_empty() {
            f.write_str("No findings")?;
        } else {
            let errors = self.findings.iter().filter(|it| it.fails()).count();
            let allowed = self.findings.iter().filter(|it| it.is_allowed()).count();
            let warnings = self.findings.len() - errors - allowed;
            let plural = |count| if count == 1 { "" } else { "s" };
            write!(
                f,
                "{errors} error{}, {warnings} warning{}",
                plural(errors),
                plural(warnings)
            )?;
            if allowed > 0 {
                write!(f, ", {allowed} allowed")?;
            }
        }
        f.write_str(if self.is_complete() {
            "."
        } else {
            " in the part that could be checked."
        })
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = serializer.serialize_struct("Report", 5)?;
        report.serialize_field("version", &VERSION)?;
        report.serialize_field("failed", &self.fails())?;
        report.serialize_field("complete", &self.is_complete())?;
        report.serialize_field("gaps", &self.gaps)?;
        report.serialize_field("findings", &self.findings)?;
        report.end()
    }
}

/// Why a check could not see everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Gap {
    /// Planning failed, and the plan holds only what came before the failure.
    Errored,
    /// The plan leaves changes for a later one, as with `-target`.
    Incomplete,
    /// The plan lists changes that it defers to a later one.
    DeferredChanges,
    /// A resource has an action that this version does not know.
    UnknownActions,
}

impl Gap {
    /// Whether this fails the check. An incomplete plan does not, since all that applying it would
    /// do has been checked.
    pub fn fails(self) -> bool {
        matches!(self, Self::Errored | Self::UnknownActions)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Errored => "errored",
            Self::Incomplete => "incomplete",
            Self::DeferredChanges => "deferred-changes",
            Self::UnknownActions => "unknown-actions",
        }
    }

    fn message(self) -> &'static str {
        match self {
            Self::Errored => {
                "The plan is marked as errored: planning stopped part of the way. Fix the error \
                 that `terraform plan` printed, and plan again."
            }
            Self::Incomplete => {
                "The plan is marked as incomplete, as happens with `-target`. Check the plan that \
                 follows it too."
            }
            Self::DeferredChanges => {
                "The plan is incomplete: it has deferred changes, which were not checked. Check \
                 the plan that makes them."
            }
            Self::UnknownActions => {
                "Some resources have actions that this version does not know, and were not \
                 checked. Upgrade eks-teardown."
            }
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl Serialize for Gap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut gap = serializer.serialize_struct("Gap", 2)?;
        gap.serialize_field("kind", self.name())?;
        gap.serialize_field("message", self.message())?;
        gap.end()
    }
}

/// Text that cannot move a terminal's cursor, start a line or reorder one.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some(position) = rest.bytes().position(|byte| !matches!(byte, b' '..=b'~')) {
            let mut tail = rest[position..].chars();
            f.write_str(&rest[..position])?;
            tail.next()
                .map_or(Ok(()), |odd| odd.escape_debug().fmt(f))?;
            rest = tail.as_str();
        }
        f.write_str(rest)
    }
}
