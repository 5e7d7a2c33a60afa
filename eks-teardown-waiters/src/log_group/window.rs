//! The judge: has every read missed for long enough?

use std::time::Duration;

use eks_teardown_core::Elapsed;

use crate::{Judgement, Look};

/// A read that is this much slower than the one before has had an attempt go unanswered, which the
/// client's retries hide. A fixed bound would never let a wait settle behind a busy rate limiter.
const STALL: Duration = Duration::from_secs(25);

/// What one poll found.
pub(super) enum Found {
    Nothing,
    /// Groups that the poll left as they were, in words.
    Groups(String),
    /// Groups of which the poll deleted some, in words.
    Deleted(String),
}

pub(super) struct Window {
    length: Duration,
    opened: Option<Duration>,
    just_deleted: bool,
    last_read: Duration,
}

impl Window {
    pub(super) fn new(length: Duration) -> Self {
        Self {
            length,
            opened: None,
            just_deleted: false,
            last_read: Duration::ZERO,
        }
    }

    pub(super) fn judge(&mut self, look: &Look<'_, Found>) -> Judgement {
        let deleted = matches!(look.value(), Found::Deleted(_));
        let deleted_before = std::mem::replace(&mut self.just_deleted, deleted);
        let read = look.answered() - look.began();
        let stalled = read >= std::mem::replace(&mut self.last_read, read) + STALL;
        if stalled || look.follows_failure() || !matches!(look.value(), Found::Nothing) {
            self.opened = None;
        }
        match look.value() {
            // A live agent creates its group again at once, and racing it would only burn calls.
            Found::Deleted(saw) if !deleted_before => {
                Judgement::pending(saw).again_within(Duration::ZERO)
            }
            Found::Deleted(saw) | Found::Groups(saw) => Judgement::pending(saw),
            Found::Nothing => {
                let opened = *self.opened.get_or_insert(look.answered());
                let quiet = look.began().saturating_sub(opened);
                if quiet >= self.length {
                    return Judgement::done();
                }
                Judgement::pending(format!("absent for {}", Elapsed(quiet)))
                    .again_within((opened + self.length).saturating_sub(look.answered()))
            }
        }
    }
}
