//! Switches a cluster's control-plane logs on or off with one update, and touches nothing else.
//!
//! ```sh
//! cargo run --example switch_logging
//! cargo run --example switch_logging --features aws -- CLUSTER --enable api,audit \
//!     --aws --yes --account ID
//! ```

use std::process::ExitCode;

use eks_teardown::client::LogType;
use eks_teardown::{Clients, ClusterName, Logging, Result};
use eks_teardown_recipes::recipe::{self, Target, progress};

pub(crate) async fn switch(
    clients: &Clients,
    cluster: &ClusterName,
    enable: &[LogType],
    disable: &[LogType],
) -> Result<()> {
    // A type in neither list stays as it is. Another update that is running is waited out.
    let switched = Logging::new(clients.eks(), cluster)
        .enable(enable)
        .disable(disable)
        .on_event(progress())
        .apply()
        .await?;
    println!("{switched}");
    Ok(())
}

/// Switches control-plane logs: api, audit, authenticator, controllerManager, scheduler
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's name
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// Log types to switch on
    #[arg(long, value_name = "TYPES", value_delimiter = ',', requires = "aws")]
    enable: Vec<LogType>,
    /// Log types to switch off
    #[arg(long, value_name = "TYPES", value_delimiter = ',', requires = "aws")]
    disable: Vec<LogType>,
}

pub(crate) async fn run(args: Args, target: Target) -> Result<()> {
    let cluster = &args.cluster;
    match target {
        Target::Aws(aws) => {
            let change = format!("change the logging of {cluster}");
            let clients = aws.clients_to(&change).await?;
            switch(&clients, cluster, &args.enable, &args.disable).await
        }
        Target::Mock(account) => {
            let clients = account.clients();
            account.cluster(cluster).oidc_provider().create()?;

            println!("1. Switch api and audit on");
            switch(&clients, cluster, &[LogType::Api, LogType::Audit], &[]).await?;

            // EKS itself calls a change to nothing an error.
            println!("\n2. The same again");
            switch(&clients, cluster, &[LogType::Api, LogType::Audit], &[]).await?;

            println!("\n3. Switch audit off");
            switch(&clients, cluster, &[], &[LogType::Audit]).await
        }
    }
}

fn main() -> ExitCode {
    recipe::main(run)
}
