//! Derives a node group's name, and shows which changes keep it and which need a new one. It only
//! reads, so it needs no `--yes`.
//!
//! ```sh
//! cargo run --example name_node_group
//! cargo run --example name_node_group --features aws -- CLUSTER --group GROUP --aws
//! ```

use std::process::ExitCode;

use eks_teardown::naming::{Change, NodeGroupSpec, compare, name};
use eks_teardown::{Clients, ClusterName, Result};
use eks_teardown_recipes::recipe::{self, Target};

async fn show_names(
    clients: &Clients,
    cluster: &ClusterName,
    group: &str,
    base: &str,
) -> Result<()> {
    // `NodeGroupSpec::from_json` gives the same spec from a file, with no client at all.
    let eks = clients.eks();
    let group = eks.describe_node_group(cluster.as_str(), group).await?;
    let live = group.spec();

    // A field that is left unset keeps its live value.
    let spec = NodeGroupSpec::new;
    let next_revision = live.revision().unwrap_or(0).wrapping_add(1);
    for (what, desired) in [
        ("as it is", spec()),
        ("a label", spec().with_labels([("team", "web")])),
        ("Spot capacity", spec().with_capacity_type("SPOT")),
        ("the next revision", spec().with_revision(next_revision)),
    ] {
        // The name changes exactly when the group must be replaced, so a successor never collides.
        let change = compare(live, &desired)?;
        let name = match &change {
            Change::Replace(replacement) => name(base, replacement.spec())?,
            _ => name(base, &desired.filled_from(live))?,
        };
        println!("{what:<17}  {name}  {change}");
    }
    Ok(())
}

/// Derives a node group's name, and shows which changes keep it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's name
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// The live group's name
    #[arg(long, default_value = "workers", required_if_eq("aws", "true"))]
    group: String,
    /// What names are derived from: any text, of any length
    #[arg(long, default_value = "workers")]
    base: String,
}

pub(crate) async fn run(args: Args, target: Target) -> Result<()> {
    let clients = match target {
        Target::Aws(aws) => aws.clients_to_read().await?,
        Target::Mock(account) => {
            let cluster = account.cluster(&args.cluster);
            cluster.node_group(args.group.as_str()).create()?;
            account.clients()
        }
    };
    show_names(&clients, &args.cluster, &args.group, &args.base).await
}

fn main() -> ExitCode {
    recipe::main(run)
}
