//! Ctrl-C and SIGTERM.

use std::io;

use tokio::sync::watch;

/// A request to stop, which every stage of a command can wait on.
#[derive(Clone, Debug)]
pub(crate) struct Stop(watch::Receiver<bool>);

impl Stop {
    /// A stop that comes when `cause` completes.
    pub(crate) fn after(cause: impl Future<Output = ()> + Send + 'static) -> Self {
        let (sender, receiver) = watch::channel(false);
        tokio::spawn(async move {
            cause.await;
            sender.send_replace(true);
        });
        Self(receiver)
    }

    /// SIGHUP is left alone, since handling it would undo `nohup`.
    #[cfg(unix)]
    pub(crate) fn on_signals() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};

        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(Self::after(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        }))
    }

    #[cfg(windows)]
    pub(crate) fn on_signals() -> io::Result<Self> {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(Self::after(async move {
            interrupt.recv().await;
        }))
    }

    pub(crate) fn has_come(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) async fn comes(&self) {
        // The sender goes only after it has sent, or with the runtime.
        let _ = self.0.clone().wait_for(|stopped| *stopped).await;
    }

    /// The result of `work`, or `None` if it was dropped for the stop.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.comes() => None,
            output = Box::pin(work) => Some(output),
        }
    }
}
