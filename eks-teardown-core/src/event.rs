//! Progress, as it happens.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{Elapsed, Error, Escaped};

/// Something that a client, a waiter or a job did or saw. `Display` gives one line.
///
/// Every wait that reports a [`Poll`](Self::Poll) later reports a [`Finished`](Self::Finished)
/// with the same `awaiting`, unless it is dropped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A request failed in passing and will be sent again.
    #[non_exhaustive]
    Retry {
        /// Why it failed.
        error: Error,
        /// The pause before the next attempt.
        delay: Duration,
    },
    /// A wait looked, and goes on.
    #[non_exhaustive]
    Poll {
        /// What is awaited.
        awaiting: String,
        /// What this look showed.
        saw: String,
        /// Time since the wait began.
        elapsed: Duration,
    },
    /// A wait looked for the last time.
    #[non_exhaustive]
    Finished {
        /// What was awaited.
        awaiting: String,
        /// Whether it came about.
        succeeded: bool,
        /// Time since the wait began.
        elapsed: Duration,
    },
    /// A write was accepted. That is not yet its effect.
    #[non_exhaustive]
    Changed {
        /// What was asked for, such as `deleting`.
        action: String,
        /// What it was asked of.
        resource: String,
    },
    /// Something that was gone is back.
    #[non_exhaustive]
    Returned {
        /// What is back.
        resource: String,
        /// How often it has come back.
        count: u32,
    },
    /// Something that a person should know.
    #[non_exhaustive]
    Note {
        /// One sentence.
        text: String,
    },
}

impl Event {
    /// An [`Event::Poll`].
    pub fn poll(awaiting: impl Into<String>, saw: impl Into<String>, elapsed: Duration) -> Self {
        Self::Poll {
            awaiting: awaiting.into(),
            saw: saw.into(),
            elapsed,
        }
    }

    /// An [`Event::Finished`].
    pub fn finished(awaiting: impl Into<String>, succeeded: bool, elapsed: Duration) -> Self {
        Self::Finished {
            awaiting: awaiting.into(),
            succeeded,
            elapsed,
        }
    }

    /// An [`Event::Changed`].
    pub fn changed(action: impl Into<String>, resource: impl Into<String>) -> Self {
        Self::Changed {
            action: action.into(),
            resource: resource.into(),
        }
    }

    /// An [`Event::Returned`].
    pub fn returned(resource: impl Into<String>, count: u32) -> Self {
        Self::Returned {
            resource: resource.into(),
            count,
        }
    }

    /// An [`Event::Note`].
    pub fn note(text: impl Into<String>) -> Self {
        Self::Note { text: text.into() }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Retry { error, delay } => {
                format!("retrying in {}: {}", Elapsed(*delay), error.summary())
            }
            Self::Poll {
                awaiting,
                saw,
                elapsed,
            } => {
                format!("waiting for {awaiting} ({}): {saw}", Elapsed(*elapsed))
            }
            Self::Finished {
                awaiting,
                succeeded: true,
                elapsed,
            } => {
                format!("done waiting for {awaiting} ({})", Elapsed(*elapsed))
            }
            Self::Finished {
                awaiting, elapsed, ..
            } => {
                format!("stopped waiting for {awaiting} ({})", Elapsed(*elapsed))
            }
            Self::Changed { action, resource } => format!("{action} {resource}"),
            Self::Returned { resource, count } => format!("{resource} is back (return {count})"),
            Self::Note { text } => text.clone(),
        };
        Escaped(&line).fmt(f)
    }
}

type Listener = dyn Fn(&Event) + Send + Sync;

/// Where events go: to a listener, if there is one, and to `tracing` at debug level.
#[derive(Clone, Default)]
pub struct Events(Option<Arc<Listener>>);

impl Events {
    /// Sends events to `listener`, which runs inline and so must not block.
    pub fn new(listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// Reports an event.
    pub fn emit(&self, event: Event) {
        tracing::debug!("{event}");
        if let Some(listener) = &self.0 {
            listener(&event);
        }
    }

    /// A listener that passes events on to this one, for the `on_event` of a part.
    pub fn forward(&self) -> impl Fn(&Event) + Send + Sync + use<> {
        let listener = self.0.clone();
        move |event| {
            if let Some(listener) = &listener {
                listener(event);
            }
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
