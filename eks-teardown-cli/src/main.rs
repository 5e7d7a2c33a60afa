//! The `eks-teardown` command.

mod args;
mod commands;
mod connect;
mod console;
mod context;
mod ending;
mod invocation;
mod keeper;
mod progress;
mod screen;
mod stop;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use eks_teardown::{Error, ErrorKind, Result};
use tokio::time::Instant;

use crate::args::{Cli, Command};
use crate::console::{Console, Terminal};
use crate::context::Context;
use crate::ending::Ending;
use crate::invocation::Invocation;
use crate::stop::Stop;

fn main() -> ExitCode {
    let invocation = Invocation::new(std::env::args_os());
    let cli = match Cli::try_parse_from(invocation.words()) {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() && !invocation.asks_for_json() => {
            // A reader that has seen enough of the help may close the pipe.
            let _ = help.print();
            return ExitCode::SUCCESS;
        }
        Err(error) => return Ending::usage(&error).print(invocation.asks_for_json()),
    };
    let json = cli.json;
    start(cli, &invocation)
        .unwrap_or_else(|error| Ending::failure(&error, false))
        .print(json)
}

fn start(cli: Cli, invocation: &Invocation) -> Result<Ending> {
    let cannot_start = |error| Error::new(ErrorKind::Other, format!("cannot start: {error}"));
    let runtime = tokio::runtime::Runtime::new().map_err(cannot_start)?;
    let console = Arc::new(Terminal::new());
    let ending = runtime.block_on(async {
        let stop = Stop::on_signals().map_err(cannot_start)?;
        Box::pin(execute(cli, invocation, console.clone(), stop)).await
    });
    console.clear();
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    ending
}

async fn execute(
    cli: Cli,
    invocation: &Invocation,
    console: Arc<dyn Console>,
    stop: Stop,
) -> Result<Ending> {
    let interrupted = || Ok(Ending::interrupted(false, invocation));
    let command = match cli.command {
        Command::Online(command) => command,
        Command::Offline(command) => {
            let work = tokio::task::spawn_blocking(move || commands::offline(&command));
            return match stop.unless_stopped(work).await {
                Some(Ok(ending)) => ending,
                Some(Err(error)) => Err(Error::new(ErrorKind::Other, error.to_string())),
                None => interrupted(),
            };
        }
    };
    let began = Instant::now();
    console.begin("signing in");
    let connecting = connect::connect(cli.region, cli.profile, command.common().timeout);
    let Some(clients) = stop.unless_stopped(connecting).await else {
        return interrupted();
    };
    let context = Context::new(clients?, command.common(), console, stop, invocation).since(began);
    Ok(commands::online(&command, &context).await)
}
