//! Drains and deletes the load balancers that a deleted cluster left, and waits until their network
//! interfaces have let go of the VPC.
//!
//! ```sh
//! cargo run --example drain_load_balancers
//! cargo run --example drain_load_balancers --features aws -- CLUSTER --aws --yes --account ID
//! ```

use std::process::ExitCode;

use eks_teardown::client::OrAbsent;
use eks_teardown::mock::BalancerSetup;
use eks_teardown::waiters::{Balancers, LoadBalancerWaiter};
use eks_teardown::{Clients, ClusterName, Error, ErrorKind, Result};
use eks_teardown_recipes::recipe::{self, Target, progress};

pub(crate) async fn drain(
    clients: &Clients,
    cluster: &ClusterName,
    vpc: Option<&str>,
) -> Result<()> {
    // Tags carry only the name. While a cluster has it the balancers are that cluster's, and its
    // controllers would make them again. `around_terraform` deals with that case.
    let live = clients.eks().describe_cluster(cluster.as_str()).await;
    if live.or_absent()?.is_some() {
        let message = format!("a cluster is named {cluster}, so its balancers stay");
        return Err(Error::new(ErrorKind::Refused, message));
    }

    // `wait_until_drained` only watches. Target groups and security groups stay either way.
    let drained = LoadBalancerWaiter::from_clients(clients)
        .on_event(progress())
        .delete_until_drained(Balancers::of_cluster(cluster, vpc))
        .await?;

    let (deleted, checked) = (drained.deleted(), drained.interfaces_checked());
    println!("\nBalancers deleted: {}.", deleted.len());
    println!(
        "Balancers whose interfaces are released: {}.",
        checked.len()
    );
    for kept in drained.kept() {
        println!("Kept: {kept}");
    }
    Ok(())
}

/// Drains and deletes the load balancers that a deleted cluster left
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that the cluster had
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// Take only balancers in this VPC
    #[arg(long, value_name = "ID", requires = "aws")]
    vpc: Option<String>,
}

pub(crate) async fn run(Args { cluster, vpc }: Args, target: Target) -> Result<()> {
    let clients = match target {
        Target::Aws(aws) => {
            let change = format!("delete the load balancers of {cluster}");
            aws.clients_to(&change).await?
        }
        Target::Mock(account) => {
            account
                .cluster(&cluster)
                .node_group("workers")
                .balancer(BalancerSetup::classic("shop/web"))
                .balancer(BalancerSetup::application("shop/api"))
                .balancer(BalancerSetup::network("shop/queue"))
                .balancer(BalancerSetup::classic("ops/vpn").tag("eks-teardown/keep", "true"))
                .create()?
                .vanish();
            account.clients()
        }
    };
    drain(&clients, &cluster, vpc.as_deref()).await
}

fn main() -> ExitCode {
    recipe::main(run)
}
