//! The read-only answer to "is anything left?".

use eks_teardown_core::{ClusterName, Elapsed, Error, ErrorKind, Result};
use eks_teardown_waiters::{Judgement, Waiter};
use tokio::time::Instant;

use crate::inventory::Presence;
use crate::kinds::{Cx, handler};
use crate::plan::{decide_all, refusals};
use crate::report::Record;
use crate::{Guard, Inventory, Kind, Options, Report, Teardown, Unseen};

pub(crate) async fn verify(
    teardown: &Teardown,
    cluster: &ClusterName,
    earlier: Option<Inventory>,
    options: &Options,
) -> Result<Report> {
    let began = Instant::now();
    let mut inventory = teardown.survey(cluster, earlier).await?;
    let mut record = Record::default();

    let absent = inventory.presence == Presence::Gone
        && inventory.sees(Kind::LogGroup)
        && inventory.of_kind(Kind::LogGroup).next().is_none();
    if let Some(window) = options
        .quiet_for
        .filter(|_| absent && misplaced(&inventory, options).is_empty())
    {
        match watch(teardown, &inventory, window).await {
            Ok(quiet) => {
                inventory.memory.settled_ms = None;
                if quiet {
                    inventory.memory.settle(window);
                }
                record.log_group_returns = u32::from(!quiet);
                tokio::time::sleep(teardown.read_lag(options)).await;
                inventory = teardown.survey(cluster, Some(inventory)).await?;
            }
            Err(error) => record
                .unseen
                .push(Unseen::new(Some(Kind::LogGroup), &error)),
        }
    }

    for refusal in misplaced(&inventory, options) {
        match refusal.guard() {
            Guard::WrongPlace => record.refusals.push(refusal),
            _ => record.problems.push(refusal.reason().to_owned()),
        }
    }
    // The keep tag excuses what the cluster left behind, not a cluster that is still there.
    if inventory
        .of_kind(Kind::Cluster)
        .any(|cluster| cluster.facts.veto.is_some())
    {
        record.problems.push(format!("Cluster {cluster} exists."));
    }
    Ok(record.into_report(inventory, options, began.elapsed()))
}

/// The guards that say that we are looking at the wrong thing. The others protect against changes.
fn misplaced(inventory: &Inventory, options: &Options) -> Vec<crate::Refusal> {
    let mut found = refusals(inventory, options, &decide_all(inventory, options));
    found.retain(|refusal| matches!(refusal.guard(), Guard::WrongPlace | Guard::NewerCluster));
    found
}

/// Whether the log groups stay away for a whole window. Nothing would delete one that comes back,
/// so unlike the settled-absent waiter this ends at the first sighting.
async fn watch(
    teardown: &Teardown,
    inventory: &Inventory,
    window: std::time::Duration,
) -> Result<bool> {
    if window >= teardown.timeout {
        let message = format!(
            "a window of {} does not fit in the time allowed",
            Elapsed(window)
        );
        return Err(Error::new(ErrorKind::TimedOut, message));
    }
    let cx = Cx {
        clients: &teardown.clients,
        inventory,
    };
    let mut quiet_since = None;
    let waited = Waiter::new("the log groups to stay away")
        .timeout(teardown.timeout)
        .max_delay(teardown.max_delay)
        .with_clock(teardown.clients.clock().clone())
        .on_event(teardown.events.forward())
        .until_look(
            || handler(Kind::LogGroup).scan(cx),
            |look| {
                if look.follows_failure() {
                    quiet_since = None;
                }
                let quiet = look
                    .began()
                    .saturating_sub(*quiet_since.get_or_insert(look.answered()));
                match look.value().is_empty() && quiet < window {
                    true => Judgement::pending(format!("absent for {}", Elapsed(quiet)))
                        .again_within(window - quiet),
                    false => Judgement::done(),
                }
            },
        )
        .await?;
    Ok(waited.value().is_empty())
}
