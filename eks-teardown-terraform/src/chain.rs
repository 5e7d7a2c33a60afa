//! How a harmless change leads to a replacement.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{report::Escaped, words::Words};

/// The way from a change, through a deferred read, to one attribute that forces a replacement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    pub(crate) attribute: Words,
    /// Shared, because one deferred read often reaches many resources.
    pub(crate) causes: Arc<[Arc<Step>]>,
    pub(crate) replacement: Step,
}

impl Chain {
    /// The path of the attribute, such as `vpc_config[0].subnet_ids`.
    pub fn attribute(&self) -> &str {
        &self.attribute
    }

    /// The steps, from the first cause to the replaced resource.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.causes
            .iter()
            .map(|step| &**step)
            .chain([&self.replacement])
    }
}

impl Serialize for Chain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut chain = serializer.serialize_struct("Chain", 2)?;
        chain.serialize_field("attribute", &self.attribute)?;
        chain.serialize_field("steps", &Steps(self))?;
        chain.end()
    }
}

struct Steps<'a>(&'a Chain);

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.steps())
    }
}

/// One link of a [`Chain`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    kind: StepKind,
    pub(crate) address: Words,
    detail: Words,
    inferred: bool,
}

impl Step {
    pub(crate) fn new(kind: StepKind, address: Words, detail: Words) -> Self {
        Self {
            kind,
            address,
            detail,
            inferred: kind == StepKind::Unexported,
        }
    }

    /// What sort of thing this step passes through.
    pub fn kind(&self) -> StepKind {
        self.kind
    }

    /// Its address, such as `data.aws_partition.current` or `module.eks.var.name`. It is empty for
    /// [`StepKind::Omitted`].
    pub fn address(&self) -> &str {
        &self.address
    }

    /// What happens to it, in words that follow the address.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// Whether the link from the step before is inferred, since the plan does not show it.
    pub fn is_inferred(&self) -> bool {
        self.inferred
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.address.is_empty() { "" } else { " " };
        let mark = if self.inferred { " (inferred)" } else { "" };
        write!(
            f,
            "{}{space}{}{mark}",
            Escaped(&self.address),
            Escaped(&self.detail)
        )
    }
}

/// What a [`Step`] passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StepKind {
    /// A managed resource that changes.
    Change,
    /// The `depends_on` of a module.
    DependsOn,
    /// A data source that is not read until apply.
    DeferredRead,
    /// A module's input variable.
    Input,
    /// A module's output.
    Output,
    /// A local or a `dynamic` block, neither of which a plan exports.
    Unexported,
    /// The middle of a very long chain.
    Omitted,
    /// The resource that the finding is about.
    Replacement,
}
