//! Events as live lines on a terminal, and as plain lines elsewhere.

use std::collections::BTreeMap;
use std::time::Duration;

use console::style;
use eks_teardown::Event;
use eks_teardown::client::{Elapsed, Escaped};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use tokio::time::Instant;

use crate::console::to_stderr;
use crate::screen::Unpadded;

/// Some CI systems kill a job that says nothing for minutes.
const HEARTBEAT: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(120);

/// Decides which events are worth a line of a log.
#[derive(Default)]
pub(crate) struct Lines {
    /// What was last said on each topic, and when.
    said: BTreeMap<String, (String, Instant)>,
}

impl Lines {
    pub(crate) fn is_news(&mut self, event: &Event) -> bool {
        let (topic, gist) = match event {
            Event::Poll { awaiting, saw, .. } => (awaiting.clone(), without_durations(saw)),
            Event::Finished { awaiting, .. } => {
                self.said.remove(awaiting);
                return true;
            }
            Event::Retry { error, .. } => {
                let topic = format!("{:?} {:?}", error.operation(), error.kind());
                (topic, String::new())
            }
            Event::Note { text, .. } => (text.clone(), String::new()),
            _ => return true,
        };
        let last = self.said.get(&topic);
        let repeats = last.is_some_and(|(said, at)| *said == gist && at.elapsed() < HEARTBEAT);
        if !repeats {
            self.said.insert(topic, (gist, Instant::now()));
        }
        !repeats
    }
}

/// A wait that only counts up, as in "absent for 1m 5s", has nothing new to say.
fn without_durations(saw: &str) -> String {
    let is_duration = |word: &str| {
        let word = word.trim_matches(|c: char| c.is_ascii_punctuation());
        word != "0" && humantime::parse_duration(word).is_ok()
    };
    let words = saw.split(' ').filter(|word| !is_duration(word));
    words.collect::<Vec<_>>().join(" ")
}

/// One spinner for each thing awaited, under the lines that stay.
pub(crate) struct Live {
    screen: MultiProgress,
    stage: Option<ProgressBar>,
    waits: BTreeMap<String, ProgressBar>,
    lines: Lines,
}

impl Live {
    /// `None` if standard error is no terminal, or one that cannot redraw.
    pub(crate) fn new() -> Option<Self> {
        let target = ProgressDrawTarget::term_like_with_hz(Box::new(Unpadded::stderr()), 20);
        (!ProgressDrawTarget::stderr().is_hidden()).then(|| Self {
            screen: MultiProgress::with_draw_target(target),
            stage: None,
            waits: BTreeMap::new(),
            lines: Lines::default(),
        })
    }

    pub(crate) fn say(&self, text: &str) {
        self.screen.suspend(|| to_stderr(text));
    }

    pub(crate) fn begin(&mut self, stage: &str) {
        self.clear();
        self.stage = Some(spinner(&self.screen, stage, Duration::ZERO));
    }

    pub(crate) fn event(&mut self, event: &Event) {
        let line = match event {
            Event::Poll {
                awaiting,
                saw,
                elapsed,
                ..
            } => {
                let stage = self.stage.take();
                self.remove(stage);
                let new = || spinner(&self.screen, &format!("waiting for {awaiting}"), *elapsed);
                let wait = self.waits.entry(awaiting.clone()).or_insert_with(new);
                return wait.set_message(format!(": {}", Escaped(saw)));
            }
            Event::Finished {
                awaiting,
                succeeded,
                ..
            } => {
                let wait = self.waits.remove(awaiting);
                self.remove(wait);
                match succeeded {
                    true => style(event).green(),
                    false => style(event).red(),
                }
            }
            _ if !self.lines.is_news(event) => return,
            Event::Changed { .. } => style(event),
            _ => style(event).yellow(),
        };
        self.say(&line.for_stderr().to_string());
    }

    pub(crate) fn clear(&mut self) {
        let waits = std::mem::take(&mut self.waits).into_values();
        let all: Vec<_> = waits.chain(self.stage.take()).collect();
        self.remove(all);
    }

    fn remove(&self, spinners: impl IntoIterator<Item = ProgressBar>) {
        for spinner in spinners {
            spinner.finish_and_clear();
            self.screen.remove(&spinner);
        }
    }
}

fn spinner(screen: &MultiProgress, what: &str, elapsed: Duration) -> ProgressBar {
    let waited = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let seconds = Duration::from_secs(state.elapsed().as_secs());
        let _ = write!(out, "{}", Elapsed(seconds));
    };
    // `msg` wraps, where `wide_msg` would cut ids short.
    let style = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} ({waited}){msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .with_key("waited", waited);
    let spinner = ProgressBar::hidden()
        .with_style(style)
        .with_prefix(Escaped(what).to_string())
        .with_elapsed(elapsed);
    let spinner = screen.add(spinner);
    spinner.enable_steady_tick(TICK);
    spinner
}
