//! What a run has tried on one resource.

use tokio::time::Instant;

use crate::kinds::History;

#[derive(Default)]
pub(super) struct Progress {
    pub(super) history: History,
    /// When its turn came.
    pub(super) since: Option<Instant>,
    /// When AWS last accepted its delete.
    pub(super) accepted_at: Option<Instant>,
    /// Whether its protection has been switched off, whatever a stale read says.
    pub(super) unprotected: bool,
    /// What holds it up for now.
    pub(super) waiting: Option<String>,
    pub(super) failure: Option<Failure>,
}

pub(super) struct Failure {
    pub(super) reason: String,
    /// More time might have cleared it, so the run is incomplete rather than at its end.
    pub(super) unfinished: bool,
    /// How many resources had gone by then. `None` if nothing else's end can help.
    pub(super) moved: Option<usize>,
}

impl Failure {
    pub(super) fn lasting(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            unfinished: false,
            moved: None,
        }
    }
}

impl Progress {
    /// Gives it another try. Its patience stays used up, so that is one try and not another wait.
    pub(super) fn revive(&mut self) {
        self.failure.take_if(|failure| failure.moved.is_some());
    }

    pub(super) fn revive_if_moved(&mut self, moved: usize) {
        self.failure
            .take_if(|failure| failure.moved.is_some_and(|then| then < moved));
    }
}
