//! The one owner of rate limits, attempt time-outs and retries.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use leaky_bucket::RateLimiter;
use tokio::time::Instant;
use tracing::Instrument;

use crate::in_flight::Call;
use crate::{Clock, Elapsed, Error, ErrorKind, Events, Operation, Result};

/// A token bucket: how many calls may go at once, and how many a second after that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Rate {
    burst: u32,
    per_second: u32,
}

impl Rate {
    /// A rate. Zero would let nothing through, and counts as one.
    pub const fn new(burst: u32, per_second: u32) -> Self {
        Self {
            burst: if burst == 0 { 1 } else { burst },
            per_second: if per_second == 0 { 1 } else { per_second },
        }
    }

    /// The size of the bucket.
    pub const fn burst(self) -> u32 {
        self.burst
    }

    /// How fast the bucket fills.
    pub const fn per_second(self) -> u32 {
        self.per_second
    }

    fn limiter(self) -> Arc<RateLimiter> {
        // The limiter counts in whole milliseconds, so a faster rate adds several tokens a tick.
        let refill = self.per_second.div_ceil(100);
        let interval = (1000 * u64::from(refill)).div_ceil(self.per_second.into());
        let limiter = RateLimiter::builder()
            .max(self.burst as usize)
            .initial(self.burst as usize)
            .refill(refill as usize)
            .interval(Duration::from_millis(interval))
            .build();
        Arc::new(limiter)
    }
}

tokio::task_local! {
    /// After this, a call of the running future that fails is not sent again.
    static LAST_RETRY: Instant;
}

/// Runs `future`, whose calls are retried only in its first `period`. It is for writes that rest on a
/// read, which is out of date once a call has hung.
pub async fn retrying_for<T>(period: Duration, future: impl Future<Output = T>) -> T {
    LAST_RETRY.scope(Instant::now() + period, future).await
}

/// Limiters by [`Operation::bucket`].
type Limiters = BTreeMap<Operation, Arc<RateLimiter>>;

#[derive(Clone)]
pub(crate) struct Caller {
    defaults: Arc<Mutex<Limiters>>,
    overrides: Limiters,
    pub(crate) attempt_timeout: Duration,
    pub(crate) events: Events,
    pub(crate) clock: Clock,
}

impl Default for Caller {
    fn default() -> Self {
        Self {
            defaults: Arc::default(),
            overrides: Limiters::new(),
            attempt_timeout: Duration::from_secs(30),
            events: Events::default(),
            clock: Clock::system(),
        }
    }
}

impl Caller {
    pub(crate) fn set_rate(&mut self, operation: Operation, rate: Rate) {
        self.overrides.insert(operation.bucket(), rate.limiter());
    }

    fn limiter(&self, operation: Operation) -> Arc<RateLimiter> {
        let bucket = operation.bucket();
        if let Some(limiter) = self.overrides.get(&bucket) {
            return limiter.clone();
        }
        let mut defaults = self.defaults.lock().unwrap_or_else(PoisonError::into_inner);
        defaults
            .entry(bucket)
            .or_insert_with(|| bucket.default_rate().limiter())
            .clone()
    }

    pub(crate) async fn call<T, F>(&self, operation: Operation, send: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let _in_flight = Call::begin(operation);
        let limiter = self.limiter(operation);
        let attempt = || async {
            limiter.acquire_one().await;
            tokio::time::timeout(self.attempt_timeout, send())
                .await
                .unwrap_or_else(|_| {
                    let message = format!("no answer in {}", Elapsed(self.attempt_timeout));
                    Err(Error::new(ErrorKind::Unavailable, message))
                })
                .map_err(|error| error.or_operation(operation))
        };
        // Jitter can double a delay, so these give a first pause within 100 ms and a cap of 2 s.
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(1))
            .with_max_times(7)
            .with_jitter()
            .with_jitter_seed(self.clock.random());
        // These deletes go by a name that the next cluster can take at any moment, a stack's through
        // its members. So their callers look again before they send them again.
        let by_name = [Operation::DeleteLogGroup, Operation::DeleteStack].contains(&operation);
        let too_late = || LAST_RETRY.try_with(|last| Instant::now() > *last) == Ok(true);
        let repeatable = |error: &Error| error.is_retryable() && !by_name && !too_late();
        attempt
            .retry(backoff)
            .when(repeatable)
            .notify(|error, delay| self.events.retry(error, delay))
            .instrument(tracing::debug_span!("call", %operation))
            .await
    }
}
