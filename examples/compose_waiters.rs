//! Tears a cluster down by hand, from the waiters: the model for an order of your own.
//!
//! It takes node groups, Fargate profiles, load balancers, the cluster and its log group. It leaves
//! all else that `teardown` finds, such as target groups, security groups and Karpenter's instances,
//! and has few of its guards: a node group goes even if one of its instances is tagged to be kept.
//!
//! ```sh
//! cargo run --example compose_waiters
//! cargo run --example compose_waiters --features aws -- CLUSTER --aws --yes --account ID
//! ```

use std::process::ExitCode;
use std::time::Duration;

use eks_teardown::client::{OrAbsent, Page};
use eks_teardown::mock::BalancerSetup;
use eks_teardown::naming::KEEP_TAG;
use eks_teardown::waiters::{Balancers, EksWaiter, LoadBalancerWaiter, LogGroupWaiter};
use eks_teardown::{Clients, ClusterName, Error, ErrorKind, Event, Result};
use eks_teardown_recipes::recipe::{self, Target, progress};
use futures_util::future::try_join_all;

pub(crate) async fn tear_down(
    clients: &Clients,
    cluster: &ClusterName,
    quiet_for: Duration,
) -> Result<()> {
    let (eks, name, progress) = (clients.eks(), cluster.as_str(), progress());
    let waiter = EksWaiter::new(eks).on_event(progress);
    let refusal = |why: String| Error::new(ErrorKind::Refused, why);

    // EKS would refuse a protected cluster only after its nodes were gone.
    let live = eks.describe_cluster(name).await?;
    if live.protected() || live.tags().contains(KEEP_TAG) {
        return Err(refusal(format!(
            "{name} has deletion protection or the tag {KEEP_TAG}"
        )));
    }
    // Deletes go by name, and during a wait the name may pass to a newer cluster. This fails if it
    // has, and otherwise says whether ours is still there.
    let check_identity = async || match eks.describe_cluster(name).await.or_absent()? {
        Some(now) if now.created_at() != live.created_at() => {
            Err(refusal(format!("a newer cluster is named {name}")))
        }
        now => Ok(now.is_some()),
    };

    // Node groups and Fargate profiles block the cluster's deletion, so one that is kept keeps it all.
    let groups = Page::all(async |page| eks.list_node_groups(name, page.as_deref()).await).await?;
    let profiles =
        Page::all(async |page| eks.list_fargate_profiles(name, page.as_deref()).await).await?;
    for group in &groups {
        let found = eks.describe_node_group(name, group).await.or_absent()?;
        if found.is_some_and(|it| it.tags().contains(KEEP_TAG)) {
            return Err(refusal(format!(
                "node group {group} has the tag {KEEP_TAG}"
            )));
        }
    }
    for profile in &profiles {
        let found = eks
            .describe_fargate_profile(name, profile)
            .await
            .or_absent()?;
        if found.is_some_and(|it| it.tags().contains(KEEP_TAG)) {
            return Err(refusal(format!(
                "Fargate profile {profile} has the tag {KEEP_TAG}"
            )));
        }
    }

    // Groups can go side by side, but EKS deletes only one profile at a time.
    check_identity().await?;
    try_join_all(groups.iter().map(async |group| {
        eks.delete_node_group(name, group).await.or_absent()?;
        progress(&Event::changed("deleting node group", group));
        waiter.node_group_deleted(cluster, group).await
    }))
    .await?;
    for profile in &profiles {
        check_identity().await?;
        eks.delete_fargate_profile(name, profile)
            .await
            .or_absent()?;
        progress(&Event::changed("deleting Fargate profile", profile));
        waiter.fargate_profile_deleted(cluster, profile).await?;
    }

    if check_identity().await? {
        eks.delete_cluster(name).await.or_absent()?;
        progress(&Event::changed("deleting cluster", name));
    }
    waiter.cluster_deleted(cluster).await?;

    // With its controllers gone nothing makes a balancer again, but EKS still flushes logs.
    let balancers = LoadBalancerWaiter::from_clients(clients).on_event(progress);
    let (eks, owned_name) = (eks.clone(), name.to_owned());
    let log_group = LogGroupWaiter::new(clients.logs()?)
        .quiet_for(quiet_for)
        // Reads lag, and could miss a cluster that is as new as the group.
        .read_lag(Duration::from_secs(5))
        .on_event(progress)
        // The name may be taken again during the wait, and the group is then the new cluster's.
        .before_delete(move |_group| {
            let (eks, name) = (eks.clone(), owned_name.clone());
            async move {
                match eks.describe_cluster(&name).await.or_absent()? {
                    Some(_) => Err(refusal(format!("a newer cluster is named {name}"))),
                    None => Ok(()),
                }
            }
        });
    let (drained, settled) = tokio::try_join!(
        balancers.delete_until_drained(Balancers::of_cluster(cluster, live.vpc())),
        log_group.delete_until_settled(cluster.log_group()),
    )?;

    let (deleted, returns) = (drained.deleted().len(), settled.returns());
    println!("\n{name} is gone. Balancers deleted: {deleted}. Log group returns: {returns}.");
    for kept in drained.kept() {
        println!("Kept: {kept}");
    }
    Ok(())
}

/// Tears a cluster down by hand, from the waiters
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's name
    #[arg(default_value = "demo", required_if_eq("aws", "true"))]
    cluster: ClusterName,
    /// How long the log group must stay away
    #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
    quiet_for: Duration,
}

pub(crate) async fn run(Args { cluster, quiet_for }: Args, target: Target) -> Result<()> {
    match target {
        Target::Aws(aws) => {
            let change = format!("delete the cluster {cluster}, its balancers and its logs");
            tear_down(&aws.clients_to(&change).await?, &cluster, quiet_for).await
        }
        Target::Mock(account) => {
            let builder = || account.cluster(&cluster).logging();
            builder()
                .node_group("system")
                .node_group("workers")
                .balancer(BalancerSetup::classic("shop/web").orphaned())
                .create()?;

            tear_down(&account.clients(), &cluster, quiet_for).await?;

            // As under Terraform, this fails if the old log group is there.
            builder().create()?;
            println!("Created {cluster} again, with logging on.");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    recipe::main(run)
}
