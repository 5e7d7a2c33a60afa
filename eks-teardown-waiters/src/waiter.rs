//! The one polling loop.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use eks_teardown_core::{Clock, Elapsed, Error, ErrorKind, Event, Result};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::judgement::State;
use crate::settings::{SHORTEST_DELAY, Settings, minutes};
use crate::{Judgement, Look, Waited};

const FIRST_DELAY: Duration = Duration::from_millis(250);

/// How long a poll that starts on the deadline, or just before it, has to answer.
const LAST_ANSWER: Duration = Duration::from_secs(2);

/// The polling loop that every waiter here is built on: a probe fetches, and a function judges.
///
/// It polls at once, then after pauses that double from 250 ms to [`max_delay`](Self::max_delay).
/// Throttling and passing faults ([`Error::is_retryable`]) are ridden out; any other error from
/// the probe ends the wait at once. Dropping the future cancels it.
///
/// ```
/// use eks_teardown_waiters::{Judgement, Waiter};
/// use std::future::ready;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> eks_teardown_waiters::Result<()> {
/// let mut queue = vec![0, 4, 9];
/// let waited = Waiter::new("the queue to empty")
///     .until(
///         || ready(Ok(queue.pop())),
///         |length| match length {
///             Some(1..) => Judgement::pending("messages are left"),
///             _ => Judgement::done(),
///         },
///     )
///     .await?;
/// assert_eq!(waited.polls(), 3);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Waiter {
    pub(crate) awaiting: String,
    pub(crate) settings: Settings,
}

impl Waiter {
    /// A waiter for `awaiting`, a phrase that completes "waiting for".
    pub fn new(awaiting: impl Into<String>) -> Self {
        Self {
            awaiting: awaiting.into(),
            settings: Settings::new(&Clock::system()),
        }
    }

    setters!("30 minutes");

    /// Where the jitter comes from. Pass a client's clock, so that a simulated run replays.
    #[must_use]
    pub fn with_clock(mut self, clock: Clock) -> Self {
        self.settings.clock = clock;
        self
    }

    /// Polls `probe` until `judge` is done with what it fetched.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TimedOut`] at the deadline, the judge's error, or the first error from the
    /// probe that is not retryable. [`Error::last_seen`] says how things stood.
    pub async fn until<T, F>(
        &self,
        probe: impl FnMut() -> F,
        mut judge: impl FnMut(&T) -> Judgement,
    ) -> Result<Waited<T>>
    where
        F: Future<Output = Result<T>>,
    {
        self.until_look(probe, move |look| judge(look.value()))
            .await
    }

    /// As [`Self::until`], for a judge that also needs to know when each poll was made and whether
    /// the one before it failed.
    pub async fn until_look<T, F>(
        &self,
        probe: impl FnMut() -> F,
        judge: impl FnMut(Look<'_, T>) -> Judgement,
    ) -> Result<Waited<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let start = Instant::now();
        let result = self.run(start, probe, judge).await;
        let finished = Event::finished(&self.awaiting, result.is_ok(), start.elapsed());
        self.settings.events.emit(finished);
        result
    }

    async fn run<T, F>(
        &self,
        start: Instant,
        mut probe: impl FnMut() -> F,
        mut judge: impl FnMut(Look<'_, T>) -> Judgement,
    ) -> Result<Waited<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let timeout = self.settings.timeout.unwrap_or(minutes(30));
        let deadline = start + timeout;
        let mut delays = self.delays();
        let mut seen = Seen::default();
        let mut polls = 0_u32;
        loop {
            polls = polls.saturating_add(1);
            let began = Instant::now();
            let limit = deadline.max(began.min(deadline) + LAST_ANSWER);
            let mut again_within = None;
            match timeout_at(limit, probe()).await {
                Ok(Ok(value)) => {
                    let elapsed = start.elapsed();
                    let judgement = judge(Look {
                        value: &value,
                        began: began - start,
                        answered: elapsed,
                        follows_failure: seen.failure.take().is_some(),
                    });
                    again_within = judgement.again_within;
                    match judgement.state {
                        State::Done => {
                            return Ok(Waited {
                                value,
                                elapsed,
                                polls,
                            });
                        }
                        State::Pending(saw) => seen.answer = Some(saw),
                        State::Failed(error) => return Err(seen.explain(error)),
                    }
                }
                Ok(Err(error)) if error.is_retryable() => seen.failure = Some(error),
                Ok(Err(error)) => return Err(seen.explain(error)),
                Err(_) => {
                    let message = format!("no answer in {}", Elapsed(began.elapsed()));
                    seen.failure = Some(Error::new(ErrorKind::Unavailable, message));
                    return Err(self.timed_out(timeout, seen));
                }
            }
            // A poll that began before the deadline may show an earlier state, however late it
            // answered, so one more follows it.
            if began >= deadline {
                return Err(self.timed_out(timeout, seen));
            }
            let saw = seen.text().unwrap_or_default();
            let poll = Event::poll(&self.awaiting, saw, start.elapsed());
            self.settings.events.emit(poll);

            let delay = delays.next().unwrap_or(self.settings.max_delay);
            let delay = delay.min(again_within.unwrap_or(delay));
            sleep_until(deadline.min(Instant::now() + delay.max(SHORTEST_DELAY))).await;
        }
    }

    /// Pauses that double up to the cap, each less up to a fifth.
    ///
    /// backon's own jitter is added after the cap and could double it. A fifth is enough to spread
    /// waiters that start together, and more would only add polls.
    fn delays(&self) -> impl Iterator<Item = Duration> + Send + use<> {
        let (cap, clock) = (self.settings.max_delay, self.settings.clock.clone());
        ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY.min(cap))
            .with_max_delay(cap)
            .without_max_times()
            .build()
            .map(move |delay| delay - delay / 5000 * (clock.random() % 1000) as u32)
    }

    fn timed_out(&self, timeout: Duration, seen: Seen) -> Error {
        let message = format!(
            "gave up waiting for {} after {}",
            self.awaiting,
            Elapsed(timeout)
        );
        let error = seen.explain(Error::new(ErrorKind::TimedOut, message));
        match seen.failure {
            Some(failure) => error.with_source(failure),
            None => error,
        }
    }
}

/// The last poll that answered, and the failure since then if there was one.
#[derive(Default)]
struct Seen {
    answer: Option<String>,
    failure: Option<Error>,
}

impl Seen {
    fn text(&self) -> Option<String> {
        match (&self.answer, self.failure.as_ref().map(Error::summary)) {
            (Some(answer), Some(failure)) => Some(format!("{answer}, then a failure: {failure}")),
            (None, Some(failure)) => Some(format!("only a failure: {failure}")),
            (answer, None) => answer.clone(),
        }
    }

    fn explain(&self, error: Error) -> Error {
        match self.text() {
            Some(text) if error.last_seen().is_none() => error.with_last_seen(text),
            _ => error,
        }
    }
}
