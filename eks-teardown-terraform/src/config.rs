//! The `configuration` of a plan: modules, blocks and what their expressions refer to.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};

use crate::json::{Json, Raw, Text, nullable};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Configuration<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    pub(crate) root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Module<'a> {
    #[serde(borrow, deserialize_with = "sorted_blocks")]
    resources: Vec<Block<'a>>,
    #[serde(deserialize_with = "sorted_calls")]
    pub(crate) module_calls: Vec<(Text<'a>, Call<'a>)>,
    pub(crate) outputs: Json<'a>,
    pub(crate) variables: Raw<'a>,
}

fn sorted_blocks<'de: 'a, 'a, D: Deserializer<'de>>(from: D) -> Result<Vec<Block<'a>>, D::Error> {
    let mut blocks: Vec<Block<'a>> = nullable(from)?;
    blocks.sort_unstable_by(|left, right| left.address.cmp(&right.address));
    blocks.shrink_to_fit();
    Ok(blocks)
}

/// A map would take room for eleven calls in every module that has one.
fn sorted_calls<'de: 'a, 'a, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<(Text<'a>, Call<'a>)>, D::Error> {
    let calls: std::collections::BTreeMap<_, _> = nullable(from)?;
    let mut sorted = Vec::with_capacity(calls.len());
    sorted.extend(calls);
    Ok(sorted)
}

impl<'a> Module<'a> {
    pub(crate) fn block(&self, address: &str) -> Option<&Block<'a>> {
        let found = self
            .resources
            .binary_search_by(|block| (*block.address).cmp(address));
        found.ok().map(|position| &self.resources[position])
    }

    pub(crate) fn call(&self, name: &str) -> Option<&Call<'a>> {
        let found = self
            .module_calls
            .binary_search_by(|(call, _)| (**call).cmp(name));
        found.ok().map(|position| &self.module_calls[position].1)
    }
}

/// A `resource` or `data` block.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Block<'a> {
    #[serde(borrow)]
    address: Text<'a>,
    pub(crate) expressions: Raw<'a>,
    pub(crate) for_each_expression: Raw<'a>,
    pub(crate) count_expression: Raw<'a>,
    pub(crate) depends_on: Raw<'a>,
}

/// A `module` block.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Call<'a> {
    #[serde(borrow)]
    pub(crate) expressions: Json<'a>,
    pub(crate) for_each_expression: Raw<'a>,
    pub(crate) depends_on: Raw<'a>,
    #[serde(deserialize_with = "nullable")]
    pub(crate) module: Module<'a>,
}

/// Whether this is one expression, as against a nested block or a list of them.
fn is_expression(value: &Json<'_>) -> bool {
    value.get("constant_value").is_some()
        || value
            .get("references")
            .is_some_and(|list| list.strings().next().is_some())
        || (value.is_object() && value.children().len() == 0)
}

/// The expression that sets the attribute at `path`, or the nested blocks below it.
pub(crate) fn expression_at<'a>(expressions: &Json<'a>, path: &Json<'_>) -> Option<Raw<'a>> {
    let mut steps = path.items();
    let mut found = expressions.at(steps.next()?)?;
    for step in steps {
        if is_expression(found) {
            break;
        }
        found = found.at(step)?;
    }
    Some(found.raw())
}

/// What an expression, the expressions of a block or a `depends_on` list refer to.
pub(crate) fn references(value: Raw<'_>) -> Vec<Cow<'_, str>> {
    fn collect<'a>(value: &Json<'a>, found: &mut Vec<Cow<'a, str>>) {
        if !is_expression(value) {
            found.extend(value.strings());
            value.children().for_each(|child| collect(child, found));
        } else if let Some(list) = value.get("references") {
            // Each reference is followed by its shorter prefixes, which would widen it to the
            // whole resource or module.
            let mut previous = Cow::from("");
            for reference in list.strings() {
                let rest = previous.strip_prefix(&*reference);
                if !rest.is_some_and(|rest| rest.starts_with(['.', '['])) {
                    found.push(reference.clone());
                }
                previous = reference;
            }
        }
    }

    let mut found = Vec::new();
    collect(&Json::new(value), &mut found);
    found
}
