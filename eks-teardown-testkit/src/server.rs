//! A child process that lives no longer than its test.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Generous, since tests start their servers side by side on busy machines.
const STARTUP: Duration = Duration::from_secs(180);

/// How long to pause between looks at a server that is starting.
pub(crate) const PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct Server {
    child: Child,
    log: PathBuf,
    started: Instant,
}

impl Server {
    pub(crate) fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).expect("the log should be writable");
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().expect("the log should be shareable"))
            .stderr(file)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self {
            child,
            log: log.to_owned(),
            started: Instant::now(),
        }
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Panics, with the log, if the server has ended or has had its time to start.
    pub(crate) fn assert_starting(&mut self) {
        let ended = self.child.try_wait().expect("the child is ours to ask");
        assert!(
            ended.is_none() && self.started.elapsed() < STARTUP,
            "a server did not start ({ended:?}); it wrote:\n{}",
            self.log()
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
