//! Makes a node group match a spec. A new launch-template version stays in place; a new instance
//! type replaces the group, with the new nodes Ready before the old ones are drained.
//!
//! ```sh
//! cargo run --example roll_node_group
//! cargo run --example roll_node_group --features aws -- CLUSTER --base workers \
//!     --instance-type m7i.large --allow-replacement --aws --yes --account ID
//! ```

use std::process::ExitCode;

use eks_teardown::mock::{NodeGroupSetup, Workload};
use eks_teardown::naming::{LaunchTemplate, NodeGroupSpec};
use eks_teardown::{Clients, ClusterName, Result, Rollout};
use eks_teardown_recipes::recipe::{self, Target, progress};

pub(crate) async fn roll(
    clients: &Clients,
    cluster: &ClusterName,
    base: &str,
    spec: &NodeGroupSpec,
    allow_replacement: bool,
) -> Result<()> {
    let rollout = Rollout::new(clients.clone(), cluster, base)
        .allow_replacement(allow_replacement)
        .on_event(progress());

    // A preview only reads. In the spec, a field that is left unset keeps its live value.
    println!("Preview: {}", rollout.preview(spec).await?);

    // If this is stopped, the same call resumes it: tags on the groups hold all its state.
    println!("{}", rollout.apply(spec).await?);
    Ok(())
}

/// Updates a node group in place, or replaces it without losing nodes
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's name
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// What the group's names are derived from. A group of exactly this name is adopted
    #[arg(long, default_value = "workers", required_if_eq("aws", "true"))]
    base: String,
    /// The version of its launch template to move to
    #[arg(long, value_name = "NUMBER", requires = "aws")]
    template_version: Option<u32>,
    /// The instance type to move to
    #[arg(long, value_name = "TYPE", requires = "aws")]
    instance_type: Option<String>,
    /// Replace the group if no update can make it match
    #[arg(long, requires = "aws")]
    allow_replacement: bool,
}

pub(crate) async fn run(args: Args, target: Target) -> Result<()> {
    let (cluster, base) = (&args.cluster, args.base.as_str());
    let version = |number: u32| LaunchTemplate::new().with_version(number.to_string());
    match target {
        Target::Aws(aws) => {
            let mut spec = NodeGroupSpec::new();
            if let Some(number) = args.template_version {
                spec = spec.with_launch_template(version(number));
            }
            if let Some(instance_type) = &args.instance_type {
                spec = spec.with_instance_types([instance_type]);
            }
            let change = format!("change the node group {base} of {cluster}");
            let clients = aws.clients_to(&change).await?;
            roll(&clients, cluster, base, &spec, args.allow_replacement).await
        }
        Target::Mock(account) => {
            let clients = account.clients();
            let first = NodeGroupSpec::new().with_launch_template(version(1).with_id("lt-0abc"));
            let group = NodeGroupSetup::new(base).spec(first).nodes(3);
            let staged = account.cluster(cluster).node_group(group).create()?;
            staged.add_workload(Workload::deployment("shop/web", 3).max_unavailable(1));
            let at_first = staged.ready_nodes();

            println!("1. A new version of the launch template");
            let spec = NodeGroupSpec::new().with_launch_template(version(2));
            roll(&clients, cluster, base, &spec, false).await?;

            println!("\n2. Another instance type");
            let spec = NodeGroupSpec::new().with_instance_types(["m7i.large"]);
            roll(&clients, cluster, base, &spec, true).await?;

            let fewest = staged.lowest_ready_nodes();
            println!("\nReady nodes: {at_first} at first, and never fewer than {fewest}.");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    recipe::main(run)
}
