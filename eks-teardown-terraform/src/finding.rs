//! One thing that will go wrong.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};

use crate::{Chain, Rule, Severity, plan::Change, report::Escaped, secrets::Secrets, words::Words};

/// What one rule found at one resource.
///
/// Its texts hold no sensitive value. They are escaped for a terminal by [`Display`](fmt::Display),
/// and not by the accessors.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    rule: Rule,
    severity: Severity,
    address: Words,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<Words>,
    pub(crate) allowed: bool,
    message: Words,
    remedy: Words,
    #[serde(serialize_with = "as_slice")]
    forced_by: Arc<[String]>,
    inferred: bool,
    chains: Box<[Chain]>,
}

fn as_slice<S: Serializer>(paths: &Arc<[String]>, serializer: S) -> Result<S::Ok, S::Error> {
    paths[..].serialize(serializer)
}

impl Finding {
    pub(crate) fn new(
        rule: Rule,
        change: &Change<'_>,
        secrets: &Secrets<'_>,
        message: Words,
        remedy: Words,
        forced_by: Arc<[String]>,
    ) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            address: secrets.address(&change.address),
            previous_address: change
                .previous_address
                .as_ref()
                .map(|old| secrets.address(old)),
            deposed: change.deposed.as_deref().map(|key| Words::from(&**key)),
            allowed: false,
            message,
            remedy,
            forced_by,
            inferred: false,
            chains: Box::default(),
        }
    }

    pub(crate) fn with_chains(self, chains: Box<[Chain]>, inferred: bool) -> Self {
        // One copy of the address serves the finding and its chain.
        let address = chains
            .first()
            .map_or(self.address, |chain| chain.replacement.address.clone());
        Self {
            address,
            inferred,
            chains,
            ..self
        }
    }

    /// The rule that fired.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The rule's severity, whether or not the rule is allowed.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The resource's address, after any move. A key that holds a secret reads `[(sensitive)]`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Where a moved resource was.
    pub fn previous_address(&self) -> Option<&str> {
        self.previous_address.as_deref()
    }

    /// The key of the deposed object, if the finding is about one.
    pub fn deposed(&self) -> Option<&str> {
        self.deposed.as_deref()
    }

    /// Whether the rule was [allowed](crate::Checker::allow).
    pub fn is_allowed(&self) -> bool {
        self.allowed
    }

    /// Whether this is an error whose rule is not allowed.
    pub fn fails(&self) -> bool {
        self.severity == Severity::Error && !self.allowed
    }

    /// What will go wrong, and why.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to change.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }

    /// The paths of the attributes that force the resource's replacement, if any do.
    pub fn forced_by(&self) -> &[String] {
        &self.forced_by
    }

    /// Whether the finding rests on a link across a local or a `dynamic` block.
    pub fn is_inferred(&self) -> bool {
        self.inferred
    }

    /// For [`Rule::ReplacedByUnknown`], how each forcing attribute became unknown.
    pub fn chains(&self) -> &[Chain] {
        &self.chains
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}[{}]: {}",
            self.severity,
            self.rule,
            Escaped(&self.address)
        )?;
        if let Some(key) = &self.deposed {
            write!(f, " (deposed object {})", Escaped(key))?;
        }
        if let Some(old) = &self.previous_address {
            write!(f, " (moved from {})", Escaped(old))?;
        }
        if self.allowed {
            f.write_str(" (allowed)")?;
        }
        write!(f, "\n  {}", Escaped(&self.message))?;
        for chain in &self.chains {
            for (position, step) in chain.steps().enumerate() {
                let lead = if position == 0 { "cause:" } else { "    ->" };
                write!(f, "\n  {lead} {step}")?;
            }
        }
        write!(f, "\n  remedy: {}", Escaped(&self.remedy))
    }
}
