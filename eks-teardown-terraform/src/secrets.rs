//! Keeps what a plan marks sensitive out of findings.
//!
//! Terraform's marks do not follow a value into an id, an ARN or an instance key. So the marked
//! values of the whole plan are gathered, and each text that a finding takes from it is searched.

use std::{borrow::Cow, fmt::Write};

use crate::{
    address,
    config::Module,
    json::{Json, Raw},
    plan::{Diff, Plan},
    words::Words,
};

const HIDDEN: &str = "(sensitive)";
/// A shorter secret hides an instance key only if it is one of its words: nearly every address
/// would otherwise be lost to a secret such as `1` or `a`.
const SHORT: usize = 4;

#[derive(Default)]
pub(crate) struct Secrets<'a> {
    /// Sorted, and none is a prefix of another.
    long: Vec<Cow<'a, str>>,
    /// Which pairs of bytes begin a long secret.
    starts: Vec<bool>,
    /// Sorted.
    short: Vec<Cow<'a, str>>,
    /// The keys of sensitive maps, sorted. Many are plain field names, so only a whole match counts.
    keys: Vec<String>,
}

impl<'a> Secrets<'a> {
    pub(crate) fn of(plan: &Plan<'a>) -> Self {
        let mut secrets = Self::default();
        let diffs = (plan.changes().iter().map(|change| &change.diff))
            .chain(plan.resource_drift.iter().map(|drift| &drift.change))
            .chain(
                plan.deferred_changes
                    .iter()
                    .map(|put_off| &put_off.resource_change.change),
            )
            .chain(plan.output_changes.values());
        for diff in diffs {
            secrets.add_masked(diff.before, diff.before_sensitive);
            let texts = |value: Raw<'a>, mask: Raw<'a>| (value.text(), mask.text());
            if texts(diff.after, diff.after_sensitive) != texts(diff.before, diff.before_sensitive)
            {
                secrets.add_masked(diff.after, diff.after_sensitive);
            }
        }
        for values in plan.planned_values.iter().chain([&plan.prior_state.values]) {
            for resource in values.resources() {
                secrets.add_masked(resource.values, resource.sensitive_values);
            }
            for output in values.outputs.values() {
                secrets.add_masked(output.value, output.sensitive);
            }
        }
        if let Some(configuration) = &plan.configuration {
            let given = Json::new(plan.variables);
            secrets.add_module(&configuration.root_module, &given, "value");
        }
        secrets.index();
        secrets
    }

    fn add_module(&mut self, module: &Module<'a>, inputs: &Json<'a>, value_field: &str) {
        let sensitive = |item: &Json<'_>| item.get("sensitive").is_some_and(Json::is_true);
        if module.variables.may_mark() {
            for (name, variable) in Json::new(module.variables).fields() {
                if sensitive(variable) {
                    let given = inputs.get(name).and_then(|input| input.get(value_field));
                    given
                        .into_iter()
                        .chain(variable.get("default"))
                        .for_each(|value| self.add(value));
                }
            }
        }
        if module.outputs.raw().may_mark() {
            for output in module.outputs.children().filter(|output| sensitive(output)) {
                let value = output
                    .get("expression")
                    .and_then(|it| it.get("constant_value"));
                value.into_iter().for_each(|value| self.add(value));
            }
        }
        for (_, call) in &module.module_calls {
            self.add_module(&call.module, &call.expressions, "constant_value");
        }
    }

    fn add_masked(&mut self, value: Raw<'a>, mask: Raw<'a>) {
        if mask.may_mark() {
            self.add_marked(&Json::new(value), &Json::new(mask));
        }
    }

    fn add_marked(&mut self, value: &Json<'a>, mask: &Json<'_>) {
        if mask.is_true() {
            self.add(value);
        } else if mask.raw().may_mark() {
            let fields = mask
                .fields()
                .filter_map(|(key, mask)| Some((value.get(key)?, mask)));
            for (value, mask) in fields.chain(value.items().zip(mask.items())) {
                self.add_marked(value, mask);
            }
        }
    }

    fn add(&mut self, value: &Json<'a>) {
        let number = || value.number().map(|_| value.raw().text().into());
        if let Some(text) = value.string().or_else(number) {
            // A secret read from a file ends in a newline, which is trimmed where it is used.
            let text = match text {
                Cow::Borrowed(text) => Cow::from(text.trim()),
                Cow::Owned(text) => text.trim().to_owned().into(),
            };
            match text.len() {
                0 => {}
                1..SHORT => self.short.push(text),
                _ => self.long.push(text),
            }
        }
        self.keys
            .extend(value.fields().map(|(key, _)| key.to_owned()));
        value.children().for_each(|child| self.add(child));
    }

    fn index(&mut self) {
        // Each section of a plan adds its secrets in much the same order, which this sort exploits.
        self.long.sort();
        self.long.dedup_by(|later, kept| later.starts_with(&**kept));
        self.short.sort_unstable();
        self.short.dedup();
        self.keys.sort_unstable();
        self.keys.dedup();
        self.starts = vec![false; 1 << 16];
        for secret in &self.long {
            self.starts[first_pair(secret.as_bytes())] = true;
        }
    }

    fn holds_long(&self, text: &str) -> bool {
        let text = text.as_bytes();
        let mut tails = (0..text.len().saturating_sub(SHORT - 1)).map(|start| &text[start..]);
        tails.any(|tail| {
            // With no secret a prefix of another, only the nearest one below can begin the tail.
            self.starts[first_pair(tail)] && {
                let above = self
                    .long
                    .partition_point(|secret| secret.as_bytes() <= tail);
                self.long[..above]
                    .last()
                    .is_some_and(|secret| tail.starts_with(secret.as_bytes()))
            }
        })
    }

    fn is_short(&self, text: &[u8]) -> bool {
        self.short
            .binary_search_by(|secret| secret.as_bytes().cmp(text))
            .is_ok()
    }

    fn hides_key(&self, key: &str) -> bool {
        let mut words = key
            .split(|letter: char| !letter.is_alphanumeric())
            .chain([key]);
        self.holds_long(key)
            || (!self.short.is_empty() && words.any(|word| self.is_short(word.as_bytes())))
            || self
                .keys
                .binary_search_by(|secret| (**secret).cmp(key))
                .is_ok()
    }

    /// A name, an id or an ARN, unless it contains a secret.
    pub(crate) fn reveal<'t>(&self, value: &'t str) -> Option<&'t str> {
        let mut pieces = (1..SHORT).flat_map(|length| value.as_bytes().windows(length));
        let hidden = self.holds_long(value) || pieces.any(|piece| self.is_short(piece));
        (!hidden).then_some(value)
    }

    /// A value in backquotes, or a placeholder.
    pub(crate) fn quote(&self, value: &str) -> String {
        self.reveal(value)
            .map_or_else(|| HIDDEN.to_owned(), |value| format!("`{value}`"))
    }

    /// An address, with a placeholder for each `for_each` key that contains a secret.
    pub(crate) fn address(&self, address: &str) -> Words {
        let mut shown = String::new();
        let (mut copied, mut rest) = (0, address);
        while let Some((_, inside)) = rest.split_once('[') {
            let (key, after) = address::split_key(inside);
            let is_position = key.bytes().all(|byte| byte.is_ascii_digit());
            if !is_position && (self.hides_key(&address::unquote(key)) || self.holds_long(key)) {
                let start = address.len() - inside.len();
                shown.extend([&address[copied..start], HIDDEN]);
                copied = start + key.len();
            }
            rest = after;
        }
        if copied == 0 {
            address.into()
        } else {
            (shown + &address[copied..]).into()
        }
    }

    /// The paths that force a replacement. Each stops where the value becomes sensitive, since the
    /// keys below that are part of it.
    pub(crate) fn forcing_paths(&self, diff: &Diff<'a>) -> Vec<String> {
        let masks = [
            Json::new(diff.before_sensitive),
            Json::new(diff.after_sensitive),
        ];
        let show = |path: &Json<'_>| {
            let mut masks = masks.each_ref().map(Some);
            let mut shown = String::new();
            for step in path.items() {
                let first = shown.is_empty();
                if !first && masks.iter().flatten().any(|mask| mask.is_true()) {
                    break;
                }
                match (step.string(), step.number()) {
                    (Some(name), _) if first => shown.push_str(&name),
                    (Some(key), _) if self.hides_key(&key) => shown.extend([".", HIDDEN]),
                    (Some(key), _) => shown.extend([".", &key]),
                    (None, Some(position)) => _ = write!(shown, "[{position}]"),
                    // A member of a set is addressed by its whole value.
                    (None, None) => break,
                }
                if path.items().len() > 1 {
                    masks = masks.map(|mask| {
                        mask.and_then(|it| if it.is_true() { mask } else { it.at(step) })
                    });
                }
            }
            shown
        };
        Json::new(diff.replace_paths).items().map(show).collect()
    }
}

fn first_pair(text: &[u8]) -> usize {
    usize::from(text[0]) << 8 | usize::from(text[1])
}
