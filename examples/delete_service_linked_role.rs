//! Deletes a service-linked role, or says who still uses it.
//!
//! Such a role serves the whole account, in every Region, and is never one cluster's: ECS uses load
//! balancing's role too. No teardown deletes one.
//!
//! ```sh
//! cargo run --example delete_service_linked_role
//! cargo run --example delete_service_linked_role --features aws -- ROLE --aws --yes --account ID
//! ```

use std::process::ExitCode;

use eks_teardown::client::Escaped;
use eks_teardown::mock::{BalancerSetup, ServiceLinkedRole};
use eks_teardown::waiters::{LoadBalancerWaiter, RoleDeletionWaiter};
use eks_teardown::{Clients, Result};
use eks_teardown_recipes::recipe::{self, Target, progress};

pub(crate) async fn delete_role(clients: &Clients, role: &str) -> Result<()> {
    // IAM accepts the deletion at once, and decides later. The waiter follows that task.
    let outcome = RoleDeletionWaiter::new(clients.iam()?)
        .on_event(progress())
        .delete_until_gone(role)
        .await;

    if let Some(failure) = outcome.as_ref().err().and_then(|it| it.role_failure()) {
        for usage in failure.usage() {
            println!("In use in {}:", Escaped(usage.region()));
            for resource in usage.resources() {
                println!("  {}", Escaped(resource));
            }
        }
    }
    match outcome?.task_id() {
        Some(_) => println!("Deleted {}.", Escaped(role)),
        None => println!("There is no role {}.", Escaped(role)),
    }
    Ok(())
}

/// Deletes a service-linked role, or says who still uses it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The role's name
    #[arg(requires = "aws", required_if_eq("aws", "true"))]
    role: Option<String>,
}

pub(crate) async fn run(args: Args, target: Target) -> Result<()> {
    match target {
        Target::Aws(aws) => {
            let role = args.role.unwrap_or_default();
            let change = format!("delete {role}, which serves the whole account");
            delete_role(&aws.clients_to(&change).await?, &role).await
        }
        Target::Mock(account) => {
            let clients = account.clients();
            let role = account.add_service_linked_role(ServiceLinkedRole::load_balancing());
            let web = BalancerSetup::classic("shop/web");
            let cluster = account.cluster("demo").balancer(web).create()?;
            cluster.vanish();

            println!("A deleted cluster has left a load balancer behind.");
            match delete_role(&clients, &role).await {
                Err(error) if error.role_failure().is_some() => {}
                other => return other,
            }

            println!("\nOnce more, after draining and deleting the balancer.");
            LoadBalancerWaiter::from_clients(&clients)
                .delete_until_drained(cluster.name())
                .await?;
            delete_role(&clients, &role).await
        }
    }
}

fn main() -> ExitCode {
    recipe::main(run)
}
