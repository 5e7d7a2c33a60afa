//! Addresses and references, such as `module.a["x.y"].aws_subnet.this[0].id`.

use std::borrow::Cow;

/// One dotted part of an address.
#[derive(Clone, Copy)]
pub(crate) struct Segment<'a> {
    pub(crate) name: &'a str,
    /// What stands in the first brackets after the name, with its quotes and escapes.
    pub(crate) key: Option<&'a str>,
}

/// Splits off the first segment. A quoted key may hold dots, brackets and escaped quotes.
pub(crate) fn split(text: &str) -> (Segment<'_>, &str) {
    let end = text.bytes().position(|byte| matches!(byte, b'.' | b'['));
    let (name, mut rest) = text.split_at(end.unwrap_or(text.len()));
    let mut key = None;
    while let Some(inside) = rest.strip_prefix('[') {
        let (found, after) = split_key(inside);
        key = key.or(Some(found));
        rest = after;
    }
    (
        Segment { name, key },
        rest.strip_prefix('.').unwrap_or(rest),
    )
}

/// Splits what follows an opening bracket at the bracket that closes it.
pub(crate) fn split_key(inside: &str) -> (&str, &str) {
    let (mut quoted, mut escaped) = (false, false);
    for (position, byte) in inside.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b']' if !quoted => return (&inside[..position], &inside[position + 1..]),
            _ => {}
        }
    }
    (inside, "")
}

/// Splits off a leading `module.NAME[KEY]`.
pub(crate) fn split_module(text: &str) -> Option<(Segment<'_>, &str)> {
    text.strip_prefix("module.").map(split)
}

/// Splits an address into its module path, with the trailing dot, and the rest.
pub(crate) fn split_path(address: &str) -> (&str, &str) {
    let mut rest = address;
    while let Some((_, after)) = split_module(rest) {
        rest = after;
    }
    address.split_at(address.len() - rest.len())
}

/// A resource inside its module.
pub(crate) struct Resource<'a> {
    /// `TYPE.NAME` or `data.TYPE.NAME`, as the configuration has it.
    pub(crate) block: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) key: Option<&'a str>,
    /// In a reference, the attribute that follows.
    pub(crate) attribute: Option<&'a str>,
}

impl<'a> Resource<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let (kind, from_name) = split(text.strip_prefix("data.").unwrap_or(text));
        let (name, rest) = split(from_name);
        Self {
            block: &text[..text.len() - from_name.len() + name.name.len()],
            kind: kind.name,
            key: name.key,
            attribute: Some(split(rest).0.name).filter(|name| !name.is_empty()),
        }
    }
}

/// An address with its instance keys left out, as a state records a dependency.
pub(crate) fn without_keys(address: &str) -> String {
    let mut plain = String::with_capacity(address.len());
    let mut rest = address;
    while let Some((before, inside)) = rest.split_once('[') {
        plain.push_str(before);
        rest = split_key(inside).1;
    }
    plain + rest
}

/// The text of a key, without the quotes and escapes of HCL.
pub(crate) fn unquote(key: &str) -> Cow<'_, str> {
    let inner = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
    let inner = inner.unwrap_or(key);
    if !inner.contains(['\\', '{']) {
        return inner.into();
    }
    let inner = inner.replace("$${", "${").replace("%%{", "%{");
    let mut text = String::new();
    let mut chars = inner.chars();
    while let Some(next) = chars.next() {
        text.extend(match next {
            '\\' => match chars.next() {
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                Some('t') => Some('\t'),
                Some(form @ ('u' | 'U')) => {
                    let digits = chars.by_ref().take(if form == 'u' { 4 } else { 8 });
                    let code = u32::from_str_radix(&digits.collect::<String>(), 16);
                    code.ok().and_then(char::from_u32)
                }
                other => other,
            },
            other => Some(other),
        });
    }
    text.into()
}
