//! The date and the jitter: the two inputs that would make a simulated run differ from its replay.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use tokio::time::Instant;

/// Tells the date and seeds jitter. Waits themselves always run on tokio's clock.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<Simulated>>);

#[derive(Debug)]
struct Simulated {
    date: SystemTime,
    origin: Instant,
    rng: Mutex<fastrand::Rng>,
}

impl Clock {
    /// The system's date, with random jitter. This is the default.
    pub fn system() -> Self {
        Self(None)
    }

    /// A clock that shows `date` now and then follows tokio's, with jitter that `seed` decides.
    pub fn simulated(date: SystemTime, seed: u64) -> Self {
        let rng = Mutex::new(fastrand::Rng::with_seed(seed));
        Self(Some(Arc::new(Simulated {
            date,
            origin: Instant::now(),
            rng,
        })))
    }

    /// The date and time.
    pub fn now(&self) -> SystemTime {
        match &self.0 {
            Some(simulated) => simulated.date + simulated.origin.elapsed(),
            None => SystemTime::now(),
        }
    }

    /// A fresh random number, for jitter and request tokens. Not for secrets.
    pub fn random(&self) -> u64 {
        match &self.0 {
            Some(simulated) => simulated
                .rng
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .u64(..),
            None => fastrand::u64(..),
        }
    }

    /// A new token for one create or update. Retries repeat it, so that EKS applies the call once.
    ///
    /// It is random because a token derived from the request could replay the creation of
    /// something that has been deleted since.
    pub fn request_token(&self) -> String {
        format!("eks-teardown-{:016x}{:016x}", self.random(), self.random())
    }
}
