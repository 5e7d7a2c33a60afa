//! What a run has tried on one resource, and what it tries next. Times count from the run's start.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_teardown_core::{Elapsed, Error, ErrorKind};
use eks_teardown_waiters::IdentityGuard;
use jiff::Timestamp;

use super::{FAULT_PATIENCE, Pace};
use crate::inventory::Key;
use crate::kinds::{Blocker, Retry};
use crate::{Cause, Inventory, Resource, Verdict};

pub(super) type Attempts = BTreeMap<Key, Attempt>;

#[derive(Clone, Debug, Default)]
pub(super) struct Attempt {
    /// Which of the resources that have had this id it is about.
    pub(super) created_at: Option<Timestamp>,
    /// No read from before this can clear it for deletion.
    pub(super) not_before: Duration,
    /// When its turn came.
    pub(super) since: Option<Duration>,
    /// When it was last read or polled. `None` calls for a whole read at once.
    pub(super) looked_at: Option<Duration>,
    polls: u32,
    /// When AWS last accepted its delete, and how often it has.
    pub(super) accepted_at: Option<Duration>,
    pub(super) deletes: u32,
    /// Since then, a read has shown it deleting, or something that preceded it has gone.
    began: bool,
    pub(super) cleared: bool,
    /// Since when every write for it has failed in passing.
    failing_since: Option<Duration>,
    /// Its delete was refused for a protection that its maker puts on all that it makes.
    protected: bool,
    /// Its protection has been switched off, whatever a stale read says.
    unprotected: bool,
    /// A read has missed it.
    pub(super) missed: bool,
    /// What holds it up for now.
    pub(super) waiting: Option<String>,
    /// That only quotes AWS's last refusal, which the next one outdates.
    quotes: bool,
    pub(super) failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) cause: Cause,
    pub(super) reason: String,
    /// How many resources had gone by then. `None` if nothing else's end can help.
    pub(super) moved: Option<usize>,
}

/// One write.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// `ask_why` has an `InUse` looked into.
    Delete { ask_why: bool },
    /// It takes long enough to call for a new identity check before the delete.
    Unprotect,
}

/// What a step has to go by.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) inventory: &'a Inventory,
    pub(super) now: Duration,
    /// How many resources have gone so far.
    pub(super) moved: usize,
}

impl Attempt {
    pub(super) fn new(created_at: Option<Timestamp>, not_before: Duration) -> Self {
        Self {
            created_at,
            not_before,
            ..Self::default()
        }
    }

    /// Keeps only what guards against a stale read that shows it again.
    pub(super) fn went(&mut self) {
        *self = Self {
            accepted_at: self.accepted_at,
            deletes: self.deletes,
            missed: true,
            ..Self::new(self.created_at, self.not_before)
        };
    }

    /// Whether a read that still shows it may just be lagging behind our delete.
    pub(super) fn is_in_lag(&self, resource: &Resource, now: Duration) -> bool {
        let failed_again = (self.began || self.cleared)
            && resource.kind().descriptor().failure(resource).is_some();
        self.accepted_at
            .is_some_and(|time| now < time + IdentityGuard::WRITE_LAG)
            && !failed_again
    }

    /// Whether there is nothing to do for it but wait.
    pub(super) fn is_awaited(&self, resource: &Resource, verdict: Verdict, now: Duration) -> bool {
        resource.is_deleting() || verdict == Verdict::Wait || self.is_in_lag(resource, now)
    }

    pub(super) fn next_look(&self, pace: Pace, slow: bool, urgent: bool) -> Duration {
        (self.looked_at).map_or(Duration::ZERO, |time| {
            time + pace.gap(self.polls, slow, urgent)
        })
    }

    pub(super) fn looked(&mut self, now: Duration) {
        self.polls += u32::from(self.looked_at.is_some());
        self.looked_at = Some(now);
    }

    /// Takes in a read or a poll. Gives the write that is due, which only a whole read may send.
    /// `user` is what holds it from outside the inventory, and may yet let go.
    pub(super) fn judge(
        &mut self,
        cx: Context<'_>,
        resource: &Resource,
        verdict: Verdict,
        user: Option<String>,
    ) -> Option<Action> {
        self.looked(cx.now);
        let waited = cx.now.saturating_sub(*self.since.get_or_insert(cx.now));
        let failure = resource.kind().descriptor().failure(resource);
        if resource.is_deleting() {
            (self.began, self.waiting) = (true, None);
            if resource
                .kind()
                .spec()
                .limit
                .is_some_and(|limit| waited >= limit)
            {
                self.fail(
                    cx,
                    Cause::Unfinished,
                    format!("still being deleted after {}", Elapsed(waited)),
                );
            }
        } else if verdict == Verdict::Wait {
            self.hold_up(
                cx,
                resource,
                format!("{}; only AWS can release it", resource.state),
            );
        } else if self.is_in_lag(resource, cx.now) {
        } else if let Some(failure) = failure.filter(|it| !self.may_retry(it.retry)) {
            self.fail(cx, Cause::DeleteFailed, failure.text);
        } else if self.deletes >= 5 {
            self.fail(
                cx,
                Cause::DeleteFailed,
                "AWS accepted the delete, but it is still there".into(),
            );
        } else if let Some(user) = user {
            self.hold_up(cx, resource, format!("{user} uses it"));
        } else if (resource.protected || self.protected) && !self.unprotected {
            return Some(Action::Unprotect);
        } else {
            return Some(Action::Delete {
                ask_why: self.waiting.is_none(),
            });
        }
        None
    }

    fn may_retry(&self, retry: Retry) -> bool {
        let helps = retry == Retry::Soon || (retry == Retry::WhenCleared && self.cleared);
        self.deletes == 0 || (self.deletes < 4 && helps)
    }

    pub(super) fn accepted(&mut self, action: &Action, now: Duration) {
        self.failing_since = None;
        if *action == Action::Unprotect {
            (self.unprotected, self.looked_at) = (true, None);
            return;
        }
        (self.accepted_at, self.looked_at) = (Some(now), Some(now));
        (self.began, self.cleared, self.polls) = (false, false, 0);
        self.deletes += 1;
        self.waiting = Some("delete accepted".to_owned());
    }

    pub(super) fn refused(
        &mut self,
        cx: Context<'_>,
        resource: &Resource,
        error: &Error,
        blocker: Option<Blocker>,
    ) {
        let lasting = |reason| {
            Some(Failure {
                cause: Cause::DeleteFailed,
                reason,
                moved: None,
            })
        };
        self.looked_at = Some(cx.now);
        let failing_since = self.failing_since.take().unwrap_or(cx.now);
        let by_default = resource
            .kind()
            .descriptor()
            .is_protected_by_default(resource);
        match (error.kind(), blocker) {
            (ErrorKind::Throttled | ErrorKind::Unavailable, _) => {
                self.failing_since = Some(failing_since);
                if cx.now >= failing_since + FAULT_PATIENCE {
                    self.fail(cx, Cause::Unfinished, error.to_string());
                }
                // It may have gone through, and a lagging read would then show it in the place of
                // whatever has taken its name.
                if error.kind() == ErrorKind::Unavailable && resource.kind().spec().returns {
                    self.not_before = cx.now + IdentityGuard::READ_LAG * 2;
                }
                self.waiting = Some(error.summary());
            }
            (ErrorKind::InUse, Some(blocker)) if blocker.lasting => {
                self.fail(cx, Cause::InUse, blocker.text)
            }
            (ErrorKind::InUse, blocker) => {
                let earlier = (self.waiting.take()).filter(|_| self.deletes == 0 && !self.quotes);
                let why = blocker.map(|it| it.text).or(earlier);
                self.quotes = why.is_none();
                self.hold_up(cx, resource, why.unwrap_or_else(|| error.summary()));
            }
            (ErrorKind::Protected, _) if by_default && !self.unprotected => {
                (self.protected, self.looked_at) = (true, None);
            }
            // Auto Mode refuses us what it is about to remove itself.
            _ if resource.claim.managed => self.hold_up(cx, resource, error.summary()),
            (ErrorKind::Denied, _) => self.failure = lasting(error.to_string()),
            _ => self.fail(cx, Cause::DeleteFailed, error.to_string()),
        }
    }

    fn hold_up(&mut self, cx: Context<'_>, resource: &Resource, why: String) {
        let waited = cx.now.saturating_sub(self.since.unwrap_or(cx.now));
        match resource
            .kind()
            .descriptor()
            .patience(resource, cx.inventory)
        {
            Some(patience) if waited >= patience => {
                self.fail(
                    cx,
                    Cause::InUse,
                    format!("{why}; {} of waiting did not help", Elapsed(waited)),
                );
            }
            _ => self.waiting = Some(why),
        }
    }

    fn fail(&mut self, cx: Context<'_>, cause: Cause, reason: String) {
        self.failure = Some(Failure {
            cause,
            reason,
            moved: Some(cx.moved),
        });
    }

    /// Gives it another try if it failed when fewer than `moved` had gone. Its patience stays used up,
    /// so that is one try and not another wait.
    pub(super) fn revive(&mut self, moved: usize) {
        if self
            .failure
            .take_if(|it| it.moved.is_some_and(|then| then < moved))
            .is_some()
        {
            self.looked_at = None;
        }
    }
}
