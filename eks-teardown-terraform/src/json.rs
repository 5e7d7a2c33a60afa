//! JSON that is parsed only as far as it is looked at.
//!
//! Most of a plan's values are never needed, and a tree of them all would take many times the
//! file's size. No type here implements `Debug`, since any of them may hold a secret.

use std::{borrow::Cow, cell::OnceCell, fmt, ops::Deref};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// The text of one valid JSON value. An absent value is `null`.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub(crate) fn text(self) -> &'a str {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// A quick test that spares parsing a mask in which nothing is marked.
    pub(crate) fn may_mark(self) -> bool {
        self.0.len() >= 4 && self.0.contains("true")
    }
}

impl Default for Raw<'_> {
    fn default() -> Self {
        Self("null")
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

/// A string, borrowed from the input unless it has escapes.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor;

        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E: de::Error>(self, text: &'de [u8]) -> Result<Text<'de>, E> {
                let text = str::from_utf8(text).map_err(E::custom)?;
                Ok(Text(text.into()))
            }

            fn visit_bytes<E: de::Error>(self, text: &[u8]) -> Result<Text<'de>, E> {
                Ok(Text(String::from_utf8_lossy(text).into_owned().into()))
            }
        }

        // As bytes, because then half a surrogate pair is no error, and so valid JSON always reads.
        deserializer.deserialize_bytes(TextVisitor)
    }
}

/// Reads `null` as the default, as Go writes an empty list or map.
pub(crate) fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A value that splits itself into its members the first time that one is asked for.
#[derive(Default)]
pub(crate) struct Json<'a> {
    raw: Raw<'a>,
    members: OnceCell<Members<'a>>,
}

/// An object's fields sorted by key, or an array's items with empty keys.
type Members<'a> = Vec<(Text<'a>, Json<'a>)>;

impl<'a> Json<'a> {
    pub(crate) fn new(raw: Raw<'a>) -> Self {
        let members = OnceCell::new();
        Self { raw, members }
    }

    pub(crate) fn raw(&self) -> Raw<'a> {
        self.raw
    }

    pub(crate) fn is_object(&self) -> bool {
        self.raw.0.starts_with('{')
    }

    pub(crate) fn is_array(&self) -> bool {
        self.raw.0.starts_with('[')
    }

    pub(crate) fn is_true(&self) -> bool {
        self.raw.0 == "true"
    }

    /// Whether this mask has `true` anywhere in it.
    pub(crate) fn marks_any(&self) -> bool {
        self.is_true() || (self.raw.may_mark() && self.children().any(Self::marks_any))
    }

    pub(crate) fn string(&self) -> Option<Cow<'a, str>> {
        let inner = self.raw.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inner.contains('\\') {
            return Some(inner.into());
        }
        let text = serde_json::from_str::<Text<'_>>(self.raw.0);
        text.ok().map(|text| text.0)
    }

    pub(crate) fn number(&self) -> Option<f64> {
        self.raw.0.parse().ok()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let fields = self.members_if(self.is_object());
        if fields.len() <= 8 {
            // Most keys differ in length, which is cheaper to see than their order.
            return fields
                .iter()
                .find(|(name, _)| **name == *key)
                .map(|(_, value)| value);
        }
        let found = fields.binary_search_by(|(name, _)| (**name).cmp(key));
        found.ok().map(|position| &fields[position].1)
    }

    pub(crate) fn item(&self, position: usize) -> Option<&Self> {
        let item = self.members_if(self.is_array()).get(position);
        item.map(|(_, item)| item)
    }

    /// The member at one step of a `replace_paths` path: a key or a position.
    pub(crate) fn at(&self, step: &Json<'_>) -> Option<&Self> {
        match step.string() {
            Some(key) => self.get(&key),
            None => self.item(step.raw.0.parse().ok()?),
        }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fields = self.members_if(self.is_object()).iter();
        fields.map(|(key, value)| (&**key, value))
    }

    pub(crate) fn items(&self) -> impl ExactSizeIterator<Item = &Self> {
        self.members_if(self.is_array())
            .iter()
            .map(|(_, item)| item)
    }

    /// An object's values or an array's items.
    pub(crate) fn children(&self) -> impl ExactSizeIterator<Item = &Self> {
        let members = self.members_if(self.is_object() || self.is_array());
        members.iter().map(|(_, child)| child)
    }

    pub(crate) fn strings(&self) -> impl Iterator<Item = Cow<'a, str>> {
        self.items().filter_map(Self::string)
    }

    fn members_if(&self, wanted: bool) -> &[(Text<'a>, Self)] {
        if !wanted || self.raw.0.len() == 2 {
            return &[];
        }
        self.members.get_or_init(|| {
            let mut parser = serde_json::Deserializer::from_str(self.raw.0);
            parser.deserialize_any(MembersVisitor).unwrap_or_default()
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Raw::deserialize(deserializer).map(Self::new)
    }
}

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields: Vec<(Text<'_>, Json<'_>)> = Vec::new();
        while let Some(field) = map.next_entry()? {
            fields.push(field);
        }
        fields.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(fields)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push((Text::default(), item));
        }
        Ok(items)
    }
}
