//! Declares a record whose fields may each be unset, with a getter and a setter for each.

/// A field's sort picks its accessors: `text`, `texts`, `map`, or `copy`, `part` or `parts` with
/// a type. `manual` leaves them to be written out.
macro_rules! record {
    (
        $(#[$doc:meta])*
        $name:ident {
            $( $(#[$field_doc:meta])* $field:ident, $setter:ident: $sort:ident $(($ty:ty))?; )*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $(
                #[serde(skip_serializing_if = "Option::is_none")]
                pub(crate) $field: Option<record!(@type $sort $($ty)?)>,
            )*
        }

        impl $name {
            /// One with every field unset.
            pub fn new() -> Self {
                Self::default()
            }

            $( record!(@access $(#[$field_doc])* $field $setter $sort $($ty)?); )*
        }
    };

    (@type text) => { String };
    (@type texts) => { Vec<String> };
    (@type map) => { std::collections::BTreeMap<String, String> };
    (@type parts $ty:ty) => { Vec<$ty> };
    (@type $sort:ident $ty:ty) => { $ty };

    (@access $(#[$doc:meta])* $field:ident $setter:ident manual $ty:ty) => {};
    (@access $(#[$doc:meta])* $field:ident $setter:ident text) => {
        record!(@get $(#[$doc])* $field -> &str, as_deref);
        record!(@set $field $setter(value: impl Into<String>) value.into());
    };
    (@access $(#[$doc:meta])* $field:ident $setter:ident texts) => {
        record!(@get $(#[$doc])* $field -> &[String], as_deref);
        record!(@set $field $setter(values: impl IntoIterator<Item = impl Into<String>>)
            values.into_iter().map(Into::into).collect());
    };
    (@access $(#[$doc:meta])* $field:ident $setter:ident map) => {
        record!(@get $(#[$doc])* $field -> &std::collections::BTreeMap<String, String>, as_ref);
        record!(@set $field
            $setter(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>)
            crate::record::map(pairs));
    };
    (@access $(#[$doc:meta])* $field:ident $setter:ident copy $ty:ty) => {
        $(#[$doc])*
        pub fn $field(&self) -> Option<$ty> {
            self.$field
        }
        record!(@set $field $setter(value: $ty) value);
    };
    (@access $(#[$doc:meta])* $field:ident $setter:ident part $ty:ty) => {
        record!(@get $(#[$doc])* $field -> &$ty, as_ref);
        record!(@set $field $setter(value: $ty) value);
    };
    (@access $(#[$doc:meta])* $field:ident $setter:ident parts $ty:ty) => {
        record!(@get $(#[$doc])* $field -> &[$ty], as_deref);
        record!(@set $field $setter(values: impl IntoIterator<Item = $ty>)
            values.into_iter().collect());
    };

    (@get $(#[$doc:meta])* $field:ident -> $ty:ty, $borrow:ident) => {
        $(#[$doc])*
        pub fn $field(&self) -> Option<$ty> {
            self.$field.$borrow()
        }
    };
    (@set $field:ident $setter:ident($arg:ident: $ty:ty) $value:expr) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $setter(mut self, $arg: $ty) -> Self {
            self.$field = Some($value);
            self
        }
    };
}

pub(crate) use record;

pub(crate) fn map(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> std::collections::BTreeMap<String, String> {
    pairs
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}
