//! Printing for people.

use std::fmt::{self, Display, Write};
use std::time::Duration;

/// Prints text from AWS, a cluster or a file so that a terminal shows it and does not obey it.
///
/// ```
/// use eks_teardown_core::Escaped;
///
/// assert_eq!(Escaped("web\u{1b}[2J\n").to_string(), r"web\u{1b}[2J\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => f.write_char(c),
            _ => c.escape_debug().fmt(f),
        })
    }
}

/// Prints a duration to the second, or to the millisecond when it is shorter than one.
///
/// ```
/// use eks_teardown_core::Elapsed;
/// use std::time::Duration;
///
/// assert_eq!(Elapsed(Duration::from_millis(312_450)).to_string(), "5m 12s");
/// assert_eq!(Elapsed(Duration::from_micros(250_700)).to_string(), "250ms");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Elapsed(pub Duration);

impl Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = match self.0.as_secs() {
            0 => Duration::from_millis(self.0.subsec_millis().into()),
            seconds => Duration::from_secs(seconds),
        };
        f.pad(&humantime::format_duration(rounded).to_string())
    }
}
