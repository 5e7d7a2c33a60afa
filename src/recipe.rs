//! What the recipes share: the choice between the simulated account and AWS, and printing.
//!
//! None of it is needed in a program of your own, where `eks_teardown::aws::clients` gives the
//! `Clients` that a recipe's function takes.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Parser};
use eks_teardown::client::Escaped;
use eks_teardown::mock::Account;
use eks_teardown::{Clients, Error, ErrorKind, Event, Result};
use tokio::runtime::Builder;
use tokio::time::Instant;

#[derive(Debug, Parser)]
struct Cli<A: Args> {
    #[command(flatten)]
    recipe: A,
    /// Run on AWS, with the standard AWS settings, instead of on a simulated account
    #[arg(long, help_heading = "On AWS")]
    aws: bool,
    /// Allow changes
    #[arg(long, requires = "aws", help_heading = "On AWS")]
    yes: bool,
    /// The only account in which to run
    #[arg(long, requires = "aws", value_name = "ID", help_heading = "On AWS")]
    account: Option<String>,
}

/// Where a recipe runs.
#[derive(Debug)]
pub enum Target {
    /// In an empty simulated account, on a paused clock.
    Mock(Account),
    /// On AWS.
    Aws(Box<Aws>),
}

/// An AWS account, and what the command line allows in it.
#[derive(Debug)]
pub struct Aws {
    #[cfg(feature = "aws")]
    config: aws_config::SdkConfig,
    clients: Clients,
    yes: bool,
    account: Option<String>,
}

impl Aws {
    #[cfg(feature = "aws")]
    async fn connect(yes: bool, account: Option<String>) -> Result<Self> {
        let config = aws_config::load_defaults(aws_config::BehaviorVersion::latest()).await;
        Ok(Self {
            clients: eks_teardown::aws::clients(&config)?,
            config,
            yes,
            account,
        })
    }

    #[cfg(not(feature = "aws"))]
    async fn connect(_yes: bool, _account: Option<String>) -> Result<Self> {
        let error = Error::new(
            ErrorKind::InvalidInput,
            "--aws needs the cargo feature `aws`",
        );
        Err(error.with_advice("Run it with `cargo run --features aws --example ...`."))
    }

    /// The SDK's configuration. Ask [`Self::clients_to`] before changing anything with it.
    #[cfg(feature = "aws")]
    pub fn config(&self) -> &aws_config::SdkConfig {
        &self.config
    }

    /// Clients for a recipe that only reads. It is refused if `--account` names another account.
    pub async fn clients_to_read(&self) -> Result<Clients> {
        let identity = self.clients.sts().caller_identity().await?;
        let actual = identity.account();
        if let Some(expected) = self.account.as_ref().filter(|id| *id != actual) {
            let message = format!("the credentials are for account {actual}, not {expected}");
            return Err(Error::new(ErrorKind::Refused, message).with_advice("Nothing was changed."));
        }
        let (account, region) = (Escaped(actual), Escaped(self.clients.region()));
        println!("On AWS, in account {account}, {region}.\n");
        Ok(self.clients.clone())
    }

    /// Clients for a `change`, which completes "this would". It is refused without both `--yes` and
    /// a matching `--account`.
    pub async fn clients_to(&self, change: &str) -> Result<Clients> {
        if !self.yes || self.account.is_none() {
            let error = Error::new(ErrorKind::Refused, format!("this would {change}"));
            return Err(error.with_advice("To go ahead, give both --yes and --account ID."));
        }
        self.clients_to_read().await
    }
}

/// A recipe's `main`: [`launch`] with the program's arguments.
pub fn main<A: Args>(run: impl AsyncFnOnce(A, Target) -> Result<()>) -> ExitCode {
    launch(env::args_os(), run).into()
}

/// Parses `arguments`, runs a recipe, and gives its exit status: 0, or 2 for bad input, 4 for a
/// refusal and 1 for any other failure.
pub fn launch<A: Args>(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    run: impl AsyncFnOnce(A, Target) -> Result<()>,
) -> u8 {
    let cli = Cli::<A>::parse_from(arguments);
    // A paused clock jumps ahead whenever every task waits. On real sockets that would time out
    // each request at once.
    let runtime = Builder::new_current_thread()
        .enable_all()
        .start_paused(!cli.aws)
        .build()
        .expect("the system has the resources for a runtime");
    let outcome = runtime.block_on(Box::pin(async {
        let target = if cli.aws {
            Target::Aws(Box::new(Aws::connect(cli.yes, cli.account).await?))
        } else {
            println!("This account and all times are simulated. Nothing reaches AWS.\n");
            Target::Mock(Account::new(1))
        };
        run(cli.recipe, target).await
    }));
    let Err(error) = outcome else { return 0 };
    eprintln!("error: {error}");
    match error.kind() {
        ErrorKind::InvalidInput => 2,
        ErrorKind::Refused => 4,
        _ => 1,
    }
}

/// A listener for `on_event` that prints each event with the minutes and seconds since this call.
/// It leaves out polls, which repeat every few seconds, and waits that were over within a second.
pub fn progress() -> impl Fn(&Event) + Copy + Send + Sync + 'static {
    let began = Instant::now();
    move |event| match event {
        Event::Poll { .. } => {}
        Event::Finished {
            succeeded: true,
            elapsed,
            ..
        } if elapsed.as_secs() == 0 => {}
        _ => {
            let seconds = began.elapsed().as_secs();
            println!("{:3}:{:02}  {event}", seconds / 60, seconds % 60);
        }
    }
}
