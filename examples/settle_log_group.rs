//! Deletes a deleted cluster's log group each time that EKS brings it back, until it stays away.
//!
//! ```sh
//! cargo run --example settle_log_group
//! cargo run --example settle_log_group --features aws -- CLUSTER --aws --yes --account ID
//! ```

use std::process::ExitCode;
use std::time::Duration;

use eks_teardown::client::{EksClient, Elapsed, OrAbsent};
use eks_teardown::waiters::LogGroupWaiter;
use eks_teardown::{Clients, ClusterName, Error, ErrorKind, Result};
use eks_teardown_recipes::recipe::{self, Target, progress};

pub(crate) async fn settle(
    clients: &Clients,
    cluster: &ClusterName,
    quiet_for: Duration,
) -> Result<()> {
    let (eks, name) = (clients.eks().clone(), cluster.clone());
    let settled = LogGroupWaiter::new(clients.logs()?)
        .quiet_for(quiet_for)
        // Reads lag, and could miss a cluster that is as new as the group.
        .read_lag(Duration::from_secs(5))
        // The name may be taken again during the wait, so ask before each delete.
        .before_delete(move |_group| name_is_free(eks.clone(), name.clone()))
        .on_event(progress())
        .delete_until_settled(cluster.log_group())
        .await?;

    // That is evidence and not proof: AWS states no bound on how late EKS flushes logs.
    let (elapsed, returns) = (Elapsed(settled.elapsed()), settled.returns());
    println!("\nSettled after {elapsed}. Returns: {returns}.");
    Ok(())
}

/// A group's name does not say which cluster writes to it. A read that fails is no answer.
async fn name_is_free(eks: EksClient, name: ClusterName) -> Result<()> {
    match eks.describe_cluster(name.as_str()).await.or_absent()? {
        None => Ok(()),
        Some(_) => {
            let message = format!("a cluster is named {name}, so its log group stays");
            Err(Error::new(ErrorKind::Refused, message))
        }
    }
}

/// Deletes a deleted cluster's log group until it stays away
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that the cluster had
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// How long the log group must stay away
    #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
    quiet_for: Duration,
}

pub(crate) async fn run(Args { cluster, quiet_for }: Args, target: Target) -> Result<()> {
    match target {
        Target::Aws(aws) => {
            let change = format!("delete {} with its logs", cluster.log_group());
            settle(&aws.clients_to(&change).await?, &cluster, quiet_for).await
        }
        Target::Mock(account) => {
            account.cluster(&cluster).logging().create()?.vanish();

            settle(&account.clients(), &cluster, quiet_for).await?;

            // As under Terraform, this fails if the old log group is there.
            account.cluster(&cluster).logging().create()?;
            println!("Created {cluster} again, with logging on.");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    recipe::main(run)
}
