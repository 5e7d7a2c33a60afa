//! From a thing being gone to its waiter returning.

use eks_teardown::mock::{Account, BalancerSetup, Delay, ServiceLinkedRole};
use eks_teardown::waiters::{EksWaiter, LoadBalancerWaiter, LogGroupWaiter, RoleDeletionWaiter};

use crate::baseline::Polls;
use crate::scenario::{QUIET, gone_at};
use crate::table::{self, Sample, verdict};
use crate::{Result, seeds};

#[derive(Clone, Copy)]
enum Thing {
    NodeGroup,
    Profile,
    Cluster,
    Balancer,
    Role,
    LogGroup,
}

/// Each with whether the SDK has a waiter for it.
const THINGS: [(&str, Thing, bool); 6] = [
    ("Node group", Thing::NodeGroup, true),
    ("Fargate profile", Thing::Profile, true),
    ("Cluster", Thing::Cluster, true),
    ("Load balancer with its interfaces", Thing::Balancer, false),
    ("Service-linked role", Thing::Role, false),
    (
        "Log group, from the last flush plus the window",
        Thing::LogGroup,
        false,
    ),
];

/// Starts the deletion and waits for it. Gives the moment at which the wait could have ended.
async fn wait(account: &Account, thing: Thing, sdk: bool) -> Result<f64> {
    let (clients, cluster) = (account.clients(), account.cluster("ci").logging().create()?);
    let (eks, name) = (clients.eks(), cluster.name());
    let ours = EksWaiter::new(eks);
    match thing {
        Thing::NodeGroup => {
            let group = cluster.add_node_group("workers");
            eks.delete_node_group("ci", "workers").await?;
            let describe = async || eks.describe_node_group("ci", "workers").await;
            match sdk {
                true => Polls::Sdk.until_gone(eks, describe).await?,
                false => drop(ours.node_group_deleted(name, "workers").await?),
            }
            gone_at(account, [group.id()])
        }
        Thing::Profile => {
            let profile = cluster.add_fargate_profile("jobs");
            eks.delete_fargate_profile("ci", "jobs").await?;
            let describe = async || eks.describe_fargate_profile("ci", "jobs").await;
            match sdk {
                true => Polls::Sdk.until_gone(eks, describe).await?,
                false => drop(ours.fargate_profile_deleted(name, "jobs").await?),
            }
            gone_at(account, [profile])
        }
        Thing::Cluster if sdk => {
            eks.delete_cluster("ci").await?;
            let due = account.elapsed() + account.delay(Delay::ClusterDeletion, "ci");
            let describe = async || eks.describe_cluster("ci").await;
            Polls::Sdk.until_gone(eks, describe).await?;
            // One flapping read satisfies the SDK's waiter, so it may return early. That counts
            // in its favour.
            Ok(due.as_secs_f64())
        }
        Thing::Cluster => {
            eks.delete_cluster("ci").await?;
            ours.cluster_deleted(name).await?;
            gone_at(account, ["ci"])
        }
        Thing::Balancer => {
            let balancer = cluster.add_balancer(BalancerSetup::network("web/edge").orphaned());
            LoadBalancerWaiter::from_clients(&clients)
                .delete_until_drained(name)
                .await?;
            let interfaces = balancer.interfaces().iter().map(String::as_str);
            gone_at(account, interfaces.chain([balancer.id()]))
        }
        Thing::Role => {
            let role = account.add_service_linked_role(ServiceLinkedRole::load_balancing());
            let waiter = RoleDeletionWaiter::new(clients.iam()?);
            waiter.delete_until_gone(&role).await?;
            gone_at(account, [role])
        }
        Thing::LogGroup => {
            cluster.vanish();
            let last_flush = cluster.late_flushes().into_iter().max().unwrap_or_default();
            let waiter = LogGroupWaiter::new(clients.logs()?).quiet_for(QUIET);
            waiter.delete_until_settled(cluster.log_group()).await?;
            gone_at(account, [cluster.log_group()])?;
            Ok((last_flush + QUIET).as_secs_f64())
        }
    }
}

/// The lag in seconds, and the calls.
fn measure(count: u64, thing: Thing, sdk: bool) -> Result<(Sample, Sample)> {
    let runs = seeds::each(count, async |seed| {
        let account = Account::new(seed);
        let gone = wait(&account, thing, sdk).await?;
        Ok((
            account.elapsed().as_secs_f64() - gone,
            account.calls().len() as f64,
        ))
    })?;
    Ok((
        Sample::of(&runs, |run| run.0),
        Sample::of(&runs, |run| run.1),
    ))
}

pub(crate) fn print(count: u64) -> Result<()> {
    let cells = |(lag, calls): &(Sample, Sample)| {
        format!(
            "{:.2} | {:.1} | {:.0}",
            lag.mean(),
            lag.most(),
            calls.mean()
        )
    };
    let mut rows = Vec::new();
    for (name, thing, in_sdk) in THINGS {
        let ours = measure(count, thing, false)?;
        let sdk = match in_sdk {
            true => cells(&measure(count, thing, true)?),
            false => "none | none | none".to_owned(),
        };
        rows.push(format!(
            "{name} | {} | {sdk} | {}",
            cells(&ours),
            verdict(ours.0.mean() <= 3.0)
        ));
    }
    table::print(
        &format!("Simulated, {count} seeds."),
        "Waiter | Mean lag (s) | Worst (s) | Mean calls | SDK's mean lag (s) | SDK's worst (s) | SDK's calls | Mean at most 3 s",
        rows,
    );
    Ok(())
}
