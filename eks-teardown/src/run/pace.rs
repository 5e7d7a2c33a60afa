//! How long to leave between polls. Calls are what a shared account runs out of.

use std::time::Duration;

use eks_teardown_waiters::IdentityGuard;

/// The gap for what the next step waits for. A teardown has four such waits in a row, and each ends
/// half a gap late.
const CLOSE: Duration = Duration::from_secs(7);

/// The gap for everything else, and between the polls that look for a deletion that has failed.
const LOOSE: Duration = Duration::from_secs(60);

/// The first gap for a deletion that takes minutes.
const FIRST: Duration = Duration::from_secs(15);

/// The gap in the quiet window. A group that returns must be five seconds old to be deleted anyway.
const QUIET: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// The caller's longest gap.
    poll: Option<Duration>,
    /// How far reads are taken to lag behind.
    pub(crate) lag: Duration,
    /// Up to a fifth off every gap, so that runs drift apart.
    jitter: f64,
    /// How many runs share the account's rate limits.
    runs: usize,
}

impl Pace {
    pub(crate) fn new(poll: Option<Duration>, window: Duration, random: u64) -> Self {
        // Polling faster does not shorten the lag unless the quiet window is cut as well, as it is
        // against an emulator.
        let longest = poll.unwrap_or(IdentityGuard::READ_LAG);
        Self {
            poll,
            lag: IdentityGuard::READ_LAG.min(longest.max(window)),
            jitter: 1.0 - (random % 200) as f64 / 1000.0,
            runs: 1,
        }
    }

    pub(super) fn with_runs(self, runs: usize) -> Self {
        Self { runs, ..self }
    }

    pub(super) fn is_joined(self) -> bool {
        self.runs > 1
    }

    /// The caller's longest gap, or five seconds. Waits for controllers are counted in these.
    pub(crate) fn longest(self) -> Duration {
        self.poll.unwrap_or(Duration::from_secs(5))
    }

    /// Whether a listing may wait for more to have gone, so that one serves for all.
    pub(super) fn batches(self) -> bool {
        self.poll.is_none()
    }

    /// `gap` for one run, twice that for ten and three times for a hundred; but never over the
    /// caller's longest.
    pub(super) fn stretched(self, gap: Duration) -> Duration {
        let crowd = 1.0 + (self.runs.max(1) as f64).log10();
        self.poll.map_or(gap.mul_f64(crowd), |poll| poll.min(gap))
    }

    /// The gap after `polls` earlier ones. `slow` says that the wait takes minutes, and `urgent` that
    /// the next step waits for it.
    pub(super) fn gap(self, polls: u32, slow: bool, urgent: bool) -> Duration {
        let doubling = Duration::from_millis(500 << polls.min(16));
        match self.poll {
            Some(poll) => poll.min(doubling * 2).mul_f64(self.jitter),
            None if !slow && doubling < CLOSE => doubling,
            None if !urgent => self.stretched(LOOSE),
            None if polls == 0 => self.stretched(FIRST),
            None => self.stretched(CLOSE),
        }
    }

    pub(crate) fn quiet_gap(self) -> Duration {
        self.poll.map_or(self.stretched(QUIET), |poll| {
            poll.min(Duration::from_secs(3600)).mul_f64(self.jitter)
        })
    }

    /// How long polls may go without one that can show a failed deletion.
    pub(super) fn thorough_gap(self) -> Duration {
        self.poll.map_or(self.stretched(LOOSE), |poll| {
            LOOSE.min(poll.saturating_mul(4))
        })
    }
}
