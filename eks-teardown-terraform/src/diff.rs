//! Compares a resource's values before and after, where some of the latter are unknown.

use std::borrow::Cow;

use crate::{json::Json, plan::Diff};

/// How far a list's members are searched for a match. Past it they count as changed.
const SEARCH_LIMIT: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Delta {
    Same,
    /// Some or all of it is unknown, and what is known stays as it was.
    Unknown,
    Changed,
}

pub(crate) struct Values<'a> {
    pub(crate) before: Json<'a>,
    pub(crate) after: Json<'a>,
    pub(crate) unknown: Json<'a>,
}

impl<'a> Values<'a> {
    pub(crate) fn new(diff: &Diff<'a>) -> Self {
        Self {
            before: Json::new(diff.before),
            after: Json::new(diff.after),
            unknown: Json::new(diff.after_unknown),
        }
    }

    fn whole(&self) -> View<'_, 'a> {
        View {
            before: Some(&self.before),
            after: Some(&self.after),
            unknown: Some(&self.unknown),
        }
    }

    pub(crate) fn attribute(&self, name: &str) -> View<'_, 'a> {
        self.whole().descend(|value| value.get(name))
    }

    pub(crate) fn at(&self, path: &Json<'_>) -> View<'_, 'a> {
        let steps = path.items();
        steps.fold(self.whole(), |view, step| {
            view.descend(|value| value.at(step))
        })
    }

    /// The top-level attributes that are not the same, by name.
    pub(crate) fn deltas(&self) -> impl Iterator<Item = (&str, Delta)> {
        let deltas = self
            .whole()
            .keys()
            .map(|name| (name, self.attribute(name).delta()));
        deltas.filter(|(_, delta)| *delta != Delta::Same)
    }
}

/// One place in a resource, before and after.
#[derive(Clone, Copy)]
pub(crate) struct View<'v, 'a> {
    pub(crate) before: Option<&'v Json<'a>>,
    pub(crate) after: Option<&'v Json<'a>>,
    unknown: Option<&'v Json<'a>>,
}

impl<'v, 'a> View<'v, 'a> {
    fn descend(self, step: impl Fn(&'v Json<'a>) -> Option<&'v Json<'a>>) -> Self {
        // All that is below an unknown value is unknown.
        let mask = |mask: &'v Json<'a>| {
            if mask.is_true() {
                Some(mask)
            } else {
                step(mask)
            }
        };
        Self {
            before: self.before.and_then(&step),
            after: self.after.and_then(&step),
            unknown: self.unknown.and_then(mask),
        }
    }

    pub(crate) fn old_text(self) -> Option<Cow<'a, str>> {
        self.before?.string().filter(|text| !text.is_empty())
    }

    pub(crate) fn new_text(self) -> Option<Cow<'a, str>> {
        self.after?
            .string()
            .filter(|text| !text.is_empty() && !self.has_unknown())
    }

    pub(crate) fn has_unknown(self) -> bool {
        self.unknown.is_some_and(Json::marks_any)
    }

    pub(crate) fn delta(self) -> Delta {
        match self.unknown {
            Some(mask) if mask.is_true() => Delta::Unknown,
            Some(mask) if mask.marks_any() && mask.is_array() => self.list_delta(mask),
            Some(mask) if mask.marks_any() => {
                let deltas = self.keys().map(|key| {
                    let field = self.descend(|value| value.get(key));
                    let added = field.before.is_none() && field.has_unknown();
                    if added { Delta::Changed } else { field.delta() }
                });
                deltas.max().unwrap_or(Delta::Unknown)
            }
            _ if same(self.before, self.after) => Delta::Same,
            _ => Delta::Changed,
        }
    }

    fn keys(self) -> impl Iterator<Item = &'v str> {
        let sides = [self.before, self.after, self.unknown]
            .into_iter()
            .flatten();
        let mut keys: Vec<_> = sides.flat_map(Json::fields).map(|(key, _)| key).collect();
        keys.sort();
        keys.dedup();
        keys.into_iter()
    }

    /// A set looks like a list, and unknown members move to its end, so order is not compared.
    fn list_delta(self, mask: &Json<'_>) -> Delta {
        let mut old: Vec<_> = self.before.into_iter().flat_map(Json::items).collect();
        let length = self.after.map_or(0, |after| after.items().len());
        if old.len() != length.max(mask.items().len()) {
            return Delta::Changed;
        }
        let mut members: Vec<_> = (0..old.len())
            .map(|position| self.descend(|value| value.item(position)))
            .collect();
        // A member that is partly unknown could take the match of one that is known.
        members.sort_by_key(|member| {
            (
                member.has_unknown(),
                member.unknown.is_some_and(Json::is_true),
            )
        });
        old.reverse();
        let mut misses = 0;
        for member in members {
            let matched = old.iter().rposition(|&before| {
                let fits = View {
                    before: Some(before),
                    ..member
                }
                .delta()
                    != Delta::Changed;
                misses += usize::from(!fits);
                fits
            });
            match matched {
                Some(position) if misses <= SEARCH_LIMIT => old.remove(position),
                _ => return Delta::Changed,
            };
        }
        Delta::Unknown
    }
}

/// Providers store an unset attribute as an empty value and plan it as null, so those are equal.
fn same(left: Option<&Json<'_>>, right: Option<&Json<'_>>) -> bool {
    let set = |value: &&Json<'_>| !value.raw().is_null();
    let (left, right) = match (left.filter(set), right.filter(set)) {
        (Some(left), Some(right)) => (left, right),
        (Some(only), None) => return is_empty(only),
        (None, only) => return only.is_none_or(is_empty),
    };
    if left.raw().text() == right.raw().text() {
        true
    } else if left.is_object() && right.is_object() {
        left.fields()
            .all(|(key, value)| same(Some(value), right.get(key)))
            && right
                .fields()
                .all(|(key, value)| left.get(key).is_some() || same(None, Some(value)))
    } else if left.is_array() && right.is_array() {
        left.items().len() == right.items().len()
            && left
                .items()
                .zip(right.items())
                .all(|(left, right)| same(Some(left), Some(right)))
    } else {
        left.string()
            .is_some_and(|text| Some(text) == right.string())
            || left
                .number()
                .is_some_and(|number| Some(number) == right.number())
    }
}

fn is_empty(value: &Json<'_>) -> bool {
    matches!(value.raw().text(), "\"\"" | "false" | "0")
        || ((value.is_array() || value.is_object()) && value.children().len() == 0)
}
