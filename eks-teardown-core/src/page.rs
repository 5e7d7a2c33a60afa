//! Paged listings.

use std::collections::BTreeSet;

use crate::{Error, ErrorKind, Result};

/// One page of a listing. A short or empty page is not the last: only a missing token is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    items: Vec<T>,
    next: Option<String>,
}

impl<T> Page<T> {
    /// A page, with the token of the next one if there is one. An empty token counts as none.
    pub fn new(items: Vec<T>, next: Option<&str>) -> Self {
        let next = next.filter(|token| !token.is_empty()).map(str::to_owned);
        Self { items, next }
    }

    /// What is on this page.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The token of the next page.
    pub fn next_token(&self) -> Option<&str> {
        self.next.as_deref()
    }

    /// Takes what is on this page.
    pub fn into_items(self) -> Vec<T> {
        self.items
    }

    /// Reads every page. If one fails, so does the whole: part of a listing proves no absence.
    pub async fn all<F>(fetch: impl FnMut(Option<String>) -> F) -> Result<Vec<T>>
    where
        F: Future<Output = Result<Self>>,
    {
        Self::matching(fetch, |_| true).await
    }

    /// As [`Self::all`], holding in memory only the items that `keep` accepts.
    pub async fn matching<F>(
        mut fetch: impl FnMut(Option<String>) -> F,
        mut keep: impl FnMut(&T) -> bool,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = Result<Self>>,
    {
        let (mut kept, mut tokens, mut token) = (Vec::new(), BTreeSet::new(), None);
        loop {
            let page = fetch(token).await?;
            kept.extend(page.items.into_iter().filter(&mut keep));
            match page.next {
                None => return Ok(kept),
                Some(next) if tokens.insert(next.clone()) => token = Some(next),
                Some(_) => {
                    let message = "a listing gave the same page token twice, so it would never end";
                    return Err(Error::new(ErrorKind::Other, message));
                }
            }
        }
    }
}
