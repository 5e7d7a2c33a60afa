//! The command as it was typed, to say how to run it again.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

#[derive(Clone, Debug)]
pub(crate) struct Invocation(Vec<OsString>);

impl Invocation {
    pub(crate) fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self(words.into_iter().map(Into::into).collect())
    }

    pub(crate) fn words(&self) -> &[OsString] {
        &self.0
    }

    /// The words that can be flags: those before any `--`.
    fn flags(&self) -> impl Iterator<Item = &OsString> {
        self.0.iter().take_while(|word| *word != "--")
    }

    /// For a command line that does not parse, and is still owed its document.
    pub(crate) fn asks_for_json(&self) -> bool {
        self.flags().any(|word| word == "--json")
    }

    /// The same command with `path` as its only `--state`.
    pub(crate) fn with_state(&self, path: &Path) -> Self {
        let mut words = Vec::new();
        let mut flags = self.flags();
        while let Some(word) = flags.next() {
            if word == "--state" {
                flags.next();
            } else if !word.as_encoded_bytes().starts_with(b"--state=") {
                words.push(word.clone());
            }
        }
        let path = match path.as_os_str().as_encoded_bytes().starts_with(b"-") {
            true => Path::new(".").join(path),
            false => path.to_owned(),
        };
        words.extend(["--state".into(), path.into()]);
        words.extend_from_slice(&self.0[self.flags().count()..]);
        Self(words)
    }
}

/// Quoted for a POSIX shell.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<String> = self.0.iter().map(|word| quoted(word)).collect();
        f.write_str(&words.join(" "))
    }
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,@+".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.into_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
