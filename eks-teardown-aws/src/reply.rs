//! Reads replies strictly: a part that is missing is an error, never "absent" or "empty".

use std::time::SystemTime;

use aws_smithy_types::DateTime;
use eks_teardown_core::{Error, ErrorKind, Page, Result};

pub(crate) fn lacks(what: &str) -> Error {
    Error::new(ErrorKind::Other, format!("the reply lacks {what}"))
        .with_advice("Check the endpoint, and any proxy on the way to it")
}

pub(crate) fn required<T>(part: Option<T>, what: &str) -> Result<T> {
    part.ok_or_else(|| lacks(what))
}

/// A text that cannot be empty. For some that are missing, the SDK fills in an empty one.
pub(crate) fn id<'a>(text: impl Into<Option<&'a str>>, what: &str) -> Result<&'a str> {
    required(text.into().filter(|text| !text.is_empty()), what)
}

/// AWS sends an empty list when there is nothing, so a missing list is no answer.
pub(crate) fn list<T, R>(items: Option<Vec<T>>, read: impl Fn(&T) -> Result<R>) -> Result<Vec<R>> {
    required(items, "its list")?.iter().map(read).collect()
}

pub(crate) fn page<T, R>(
    items: Option<Vec<T>>,
    next: Option<String>,
    read: impl Fn(&T) -> Result<R>,
) -> Result<Page<R>> {
    Ok(Page::new(list(items, read)?, next.as_deref()))
}

/// The answer to a read by id, in an API that reports a missing resource as an error.
pub(crate) fn only<T>(items: Vec<T>, what: &str) -> Result<T> {
    let [item] = items.try_into().map_err(|_| lacks(what))?;
    Ok(item)
}

pub(crate) fn time(time: Option<&DateTime>) -> Option<SystemTime> {
    (*time?).try_into().ok()
}

/// The text of one of the SDK's enumerations, as one of ours.
pub(crate) fn word<W: for<'a> From<&'a str>>(
    word: Option<&impl AsRef<str>>,
    what: &str,
) -> Result<W> {
    Ok(id(word.map(AsRef::as_ref), what)?.into())
}
