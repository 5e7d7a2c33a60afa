//! The library's advice names its setters, and here they become flags.

use eks_teardown::Error;

/// One command's setters, each with its flag.
pub(super) struct Flags(pub(super) &'static [(&'static str, &'static str)]);

impl Flags {
    pub(super) fn in_text(&self, text: &str) -> String {
        (self.0.iter()).fold(text.to_owned(), |text, (setter, flag)| {
            text.replace(setter, flag)
        })
    }

    pub(super) fn in_advice(&self, error: Error) -> Error {
        match error.advice().map(|it| self.in_text(it)) {
            Some(advice) => error.with_advice(advice),
            None => error,
        }
    }
}
