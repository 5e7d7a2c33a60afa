//! The person at the other end: what goes to standard error, and the one question.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use eks_teardown::Event;
use eks_teardown::client::async_trait;

use crate::progress::{Lines, Live};

#[async_trait]
pub(crate) trait Console: Send + Sync {
    /// Shows text that is already escaped.
    fn say(&self, text: &str);
    /// Names a stage that reports no events of its own, in place of whatever was under way.
    fn begin(&self, stage: &str);
    fn event(&self, event: &Event);
    /// Takes away what is shown as under way.
    fn clear(&self);
    fn can_ask(&self) -> bool;
    /// Whether the answer is yes.
    async fn ask(&self, question: &str) -> bool;
}

/// Unlike `eprintln!`, this outlives its reader: a teardown must not die of a closed pipe.
pub(crate) fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// The process's own standard error and input.
pub(crate) struct Terminal(Mutex<Progress>);

enum Progress {
    Live(Live),
    Lines(Lines),
}

impl Terminal {
    pub(crate) fn new() -> Self {
        let progress =
            Live::new().map_or_else(|| Progress::Lines(Lines::default()), Progress::Live);
        Self(Mutex::new(progress))
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Console for Terminal {
    fn say(&self, text: &str) {
        match &*self.progress() {
            Progress::Live(live) => live.say(text),
            Progress::Lines(_) => to_stderr(text),
        }
    }

    fn begin(&self, stage: &str) {
        if let Progress::Live(live) = &mut *self.progress() {
            live.begin(stage);
        }
    }

    fn event(&self, event: &Event) {
        match &mut *self.progress() {
            Progress::Live(live) => live.event(event),
            Progress::Lines(lines) => {
                if lines.is_news(event) {
                    to_stderr(&event.to_string());
                }
            }
        }
    }

    fn clear(&self) {
        if let Progress::Live(live) = &mut *self.progress() {
            live.clear();
        }
    }

    fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    async fn ask(&self, question: &str) -> bool {
        self.clear();
        let question = ::console::style(question).for_stderr().bold();
        let _ = write!(io::stderr(), "{question} [y/N] ");
        let mut prompt = Prompt { answered: false };
        let read = tokio::task::spawn_blocking(|| {
            let mut line = String::new();
            io::stdin().read_line(&mut line).map(|_| line)
        });
        let Ok(Ok(answer)) = read.await else {
            return false;
        };
        prompt.answered = answer.ends_with('\n');
        prompt.answered && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }
}

/// Ends the question's line if Enter did not, as after Ctrl-C or Ctrl-D.
struct Prompt {
    answered: bool,
}

impl Drop for Prompt {
    fn drop(&mut self) {
        if !self.answered {
            to_stderr("");
        }
    }
}
