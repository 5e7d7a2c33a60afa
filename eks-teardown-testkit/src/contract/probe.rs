//! What the checks share: names, one network, and ways to expect something without panicking.

use std::cell::OnceCell;
use std::fmt::Debug;
use std::time::Duration;

use eks_teardown_core::{Clients, Error, ErrorKind, Result, Tags};
use tokio::time::{Instant, sleep};

use crate::{Blueprint, Stage};

/// Fails the check unless the two are equal.
macro_rules! same {
    ($seen:expr, $expected:expr) => {
        match (&$seen, &$expected) {
            (seen, expected) if seen == expected => {}
            (seen, expected) => {
                let what = stringify!($seen);
                let message = format!("{what} is {seen:?}, expected {expected:?}");
                return Err(crate::contract::probe::mismatch(message));
            }
        }
    };
}

/// Every item of a listing, whose call is written with `$token` for its page token.
macro_rules! all {
    ($token:ident => $call:expr) => {
        eks_teardown_core::Page::all(|token: Option<String>| async {
            // Moves the token into the future, which borrows all else.
            let owned = token;
            let $token = owned.as_deref();
            $call.await
        })
        .await?
    };
}

/// Repeats the statements until none of them fails, or patience runs out.
macro_rules! eventually {
    ($probe:expr, { $($body:tt)* }) => {
        $probe.eventually(async || { $($body)* Ok(()) }).await?
    };
}

pub(super) fn mismatch(message: String) -> Error {
    Error::new(ErrorKind::Failed, message)
}

/// Expects a call to have failed in one way.
pub(super) fn fails<T: Debug>(kind: ErrorKind, outcome: Result<T>) -> Result<()> {
    let seen = match outcome {
        Err(error) if error.kind() == kind => return Ok(()),
        Err(error) if is_final(&error) => return Err(error),
        Err(error) => format!("{:?}: {}", error.kind(), error.summary()),
        Ok(value) => format!("success: {value:?}"),
    };
    Err(mismatch(format!("expected {kind:?}, got {seen}")))
}

fn is_final(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Denied | ErrorKind::Credentials | ErrorKind::Unsupported
    )
}

pub(super) struct Network {
    pub(super) vpc: String,
    pub(super) subnets: Vec<String>,
}

pub(super) struct Probe<'a> {
    pub(super) clients: &'a Clients,
    stage: &'a dyn Stage,
    prefix: &'a str,
    patience: Duration,
    network: OnceCell<Result<Network>>,
}

impl<'a> Probe<'a> {
    pub(super) fn new(
        clients: &'a Clients,
        stage: &'a dyn Stage,
        prefix: &'a str,
        patience: Duration,
    ) -> Self {
        Self {
            clients,
            stage,
            prefix,
            patience,
            network: OnceCell::new(),
        }
    }

    pub(super) fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.prefix)
    }

    /// A tag whose key and whose value nothing else in the account has.
    pub(super) fn tags(&self, label: &str) -> Tags {
        Tags::from([(self.name(&format!("{label}/key")), self.name(label))])
    }

    pub(super) async fn make(&self, blueprint: Blueprint<'_>, label: &str) -> Result<String> {
        self.stage.make(blueprint, &self.tags(label)).await
    }

    /// A VPC with two subnets, made once: an account has room for few.
    pub(super) async fn network(&self) -> Result<&Network> {
        let network = match self.network.get() {
            Some(network) => network,
            None => {
                let made = self.make_network().await;
                self.network.get_or_init(|| made)
            }
        };
        network.as_ref().map_err(Clone::clone)
    }

    async fn make_network(&self) -> Result<Network> {
        let vpc = self.make(Blueprint::Vpc, "network").await?;
        let mut subnets = Vec::new();
        for index in 0..2 {
            subnets.push(
                self.make(Blueprint::Subnet { vpc: &vpc, index }, "network")
                    .await?,
            );
        }
        Ok(Network { vpc, subnets })
    }

    pub(super) async fn security_group(&self, label: &str) -> Result<String> {
        let (vpc, name) = (&self.network().await?.vpc, &self.name(label));
        self.make(Blueprint::SecurityGroup { vpc, name }, label)
            .await
    }

    /// AWS's reads lag behind its writes, and its deletes take time.
    pub(super) async fn eventually(&self, attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
        let deadline = Instant::now() + self.patience;
        let mut pause = Duration::from_millis(100);
        loop {
            match attempt().await {
                Err(error) if !is_final(&error) && Instant::now() < deadline => sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }
}

/// One of each item's texts, sorted.
pub(super) fn sorted<T>(items: &[T], text: impl Fn(&T) -> &str) -> Vec<String> {
    let mut texts: Vec<_> = items.iter().map(|item| text(item).to_owned()).collect();
    texts.sort();
    texts
}

/// The item of a listing that must have exactly one.
pub(super) fn one<T: Debug>(items: Vec<T>) -> Result<T> {
    let [item] = items
        .try_into()
        .map_err(|items| mismatch(format!("expected one item, got {items:?}")))?;
    Ok(item)
}
