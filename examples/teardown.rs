//! Deletes a cluster with all that it left behind, and shows that its name can be used again.
//!
//! ```sh
//! cargo run --example teardown
//! cargo run --example teardown --features aws -- CLUSTER --aws --yes --account ID
//! ```

use std::process::ExitCode;
use std::time::Duration;

use eks_teardown::client::Escaped;
use eks_teardown::mock::BalancerSetup;
use eks_teardown::{
    Clients, ClusterName, Error, ErrorKind, Kind, Options, Result, Teardown, Verdict,
};
use eks_teardown_recipes::recipe::{self, Target, progress};

pub(crate) async fn tear_down(clients: &Clients, args: &Args) -> Result<()> {
    let teardown = Teardown::new(clients.clone())
        .kubernetes(!args.no_kubernetes)
        .on_event(progress());
    let teardown = args.skip.iter().copied().fold(teardown, Teardown::skip);

    // So far it only reads. `println!("{plan}")` also gives the evidence for each resource.
    let options = Options::default().quiet_for(args.quiet_for);
    let plan = teardown.discover(&args.cluster).await?.plan(&options);
    println!("Plan for {}:", args.cluster);
    let steps = plan.steps().iter();
    let (awaited, others): (Vec<_>, Vec<_>) = steps.partition(|it| it.verdict() == Verdict::Wait);
    for step in others {
        let (verdict, kind, id) = (step.verdict(), step.kind(), Escaped(step.id()));
        println!("  {verdict:<6}  {kind:<18}  {id}");
    }
    println!("  and wait for {} more that go with these\n", awaited.len());

    // A run that goes badly gives a report too, so look at its outcome.
    let report = teardown.run(plan).await;
    println!("\n{report}");
    if !report.outcome().is_clean() {
        let message = format!("the teardown's outcome is: {}", report.outcome());
        return Err(Error::new(ErrorKind::Failed, message));
    }
    Ok(())
}

/// Deletes a cluster with all that it left behind
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's name
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// How long the log groups must stay away
    #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
    quiet_for: Duration,
    /// A kind of resource to neither read nor delete
    #[arg(long, value_name = "KIND")]
    skip: Vec<Kind>,
    /// Do not try the cluster's own API
    #[arg(long)]
    no_kubernetes: bool,
}

pub(crate) async fn run(args: Args, target: Target) -> Result<()> {
    let name = &args.cluster;
    match target {
        Target::Aws(aws) => {
            let change = format!("delete the cluster {name} with all that is its own");
            tear_down(&aws.clients_to(&change).await?, &args).await
        }
        Target::Mock(account) => {
            let cluster = || account.cluster(name).logging();
            cluster()
                .node_group("system")
                .node_group("workers")
                .balancer(BalancerSetup::classic("shop/web").orphaned())
                .create()?;

            tear_down(&account.clients(), &args).await?;

            // As under Terraform, this fails if the old log group is there.
            cluster().create()?;
            println!("\nCreated {name} again, with logging on.");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    recipe::main(run)
}
