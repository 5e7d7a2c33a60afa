//! Texts that many findings have in common.

use std::{
    cell::RefCell,
    fmt::{self, Write},
    sync::Arc,
};

use serde::{Serialize, Serializer};

/// A shared string.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Words(Arc<str>);

impl<T: AsRef<str>> From<T> for Words {
    fn from(text: T) -> Self {
        Self(text.as_ref().into())
    }
}

impl std::ops::Deref for Words {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl Serialize for Words {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// Shares a text with an equal recent one. A plan is sorted by address, so like findings are near.
#[derive(Default)]
pub(crate) struct Recent(RefCell<(String, Vec<Words>)>);

impl Recent {
    const KEPT: usize = 16;

    pub(crate) fn share(&self, text: impl fmt::Display) -> Words {
        let (buffer, recent) = &mut *self.0.borrow_mut();
        buffer.clear();
        _ = write!(buffer, "{text}");
        let position = recent
            .iter()
            .position(|words| **words == **buffer)
            .unwrap_or_else(|| {
                recent.truncate(Self::KEPT - 1);
                recent.push(Words::from(&buffer));
                recent.len() - 1
            });
        recent[..=position].rotate_right(1);
        recent[0].clone()
    }
}
