//! `prior_state` and `planned_values`, which are read for secrets and recorded dependencies.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::json::{Raw, Text, nullable};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PriorState<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    pub(crate) values: StateValues<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct StateValues<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    pub(crate) outputs: BTreeMap<Text<'a>, Output<'a>>,
    #[serde(deserialize_with = "nullable")]
    root_module: Module<'a>,
}

impl<'a> StateValues<'a> {
    /// The resources of every module.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource<'a>> {
        let mut modules = vec![&self.root_module];
        let next = move || {
            let module = modules.pop()?;
            modules.extend(&module.child_modules);
            Some(&module.resources)
        };
        std::iter::from_fn(next).flatten()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Output<'a> {
    #[serde(borrow)]
    pub(crate) value: Raw<'a>,
    pub(crate) sensitive: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    resources: Vec<Resource<'a>>,
    #[serde(deserialize_with = "nullable")]
    child_modules: Vec<Module<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Resource<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    pub(crate) address: Text<'a>,
    pub(crate) values: Raw<'a>,
    pub(crate) sensitive_values: Raw<'a>,
    pub(crate) depends_on: Raw<'a>,
}
