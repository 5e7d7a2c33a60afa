//! 100 clusters at once in one account, under its rate limits.

use std::collections::BTreeSet;

use eks_teardown::Teardown;
use eks_teardown::client::Service;
use eks_teardown::mock::Account;
use futures_util::future::try_join_all;

use crate::scenario::{Scenario, check_stays_gone};
use crate::table::{self, Sample, verdict};
use crate::tally::{Tally, bucket_name, seconds_for};
use crate::{Result, seeds};

const CLUSTERS: u32 = 100;

/// Each with whether the clusters share a VPC, and so must read each other's balancers' tags.
const LAYOUTS: [(&str, bool); 2] = [("A VPC each", false), ("One VPC", true)];

struct Fleet {
    tally: Tally,
    /// The time of the cluster with the longest bound, in an account of its own.
    alone: f64,
    /// Each cluster's time over its own bound.
    over_bounds: Vec<f64>,
}

async fn run(seed: u64, shared: bool) -> Result<Fleet> {
    let account = Account::new(seed);
    let stage = |index| {
        let vpc = if shared {
            account.vpc()
        } else {
            account.add_vpc()
        };
        Scenario::stage(&account, &format!("ci-{index:03}"), &vpc)
    };
    let all = Result::<Vec<_>>::from_iter((0..CLUSTERS).map(stage))?;
    let teardown = Teardown::new(account.clients());
    let runs = all.iter().map(|scenario| scenario.destroy(&teardown));
    let (times, tally) = Tally::of(&account, try_join_all(runs)).await?;
    check_stays_gone(&all).await?;

    // Delays are drawn by seed and name, so the same cluster meets the same ones on its own.
    let slowest = all.iter().max_by(|a, b| a.bound.total_cmp(&b.bound));
    let (slowest, empty) = (slowest.ok_or("no cluster was staged")?, Account::new(seed));
    let twin = Scenario::stage(&empty, slowest.cluster.name().as_str(), &empty.vpc())?;
    if twin.chain != slowest.chain {
        return Err("a cluster drew other delays on its own".into());
    }
    let alone = twin.destroy(&Teardown::new(empty.clients())).await?;
    check_stays_gone([&twin]).await?;
    Ok(Fleet {
        tally,
        alone,
        over_bounds: times
            .iter()
            .zip(&all)
            .map(|(time, it)| time / it.bound)
            .collect(),
    })
}

pub(crate) fn print(count: u64) -> Result<()> {
    let (mut rows, mut limits) = (Vec::new(), Vec::new());
    for (layout, shared) in LAYOUTS {
        let fleets = seeds::each(count, async |seed| run(seed, shared).await)?;
        let ratio = Sample::of(&fleets, |it| it.tally.seconds / it.alone);
        let each = Sample::of(fleets.iter().flat_map(|it| &it.over_bounds), |it| *it);
        rows.push(format!(
            "{layout} | {:.0} | {:.0} | {:.3} | {:.3} | {:.3} | {:.0} | {:.0} | {:.0} | {}",
            Sample::of(&fleets, |it| it.tally.seconds).median(),
            Sample::of(&fleets, |it| it.alone).median(),
            ratio.median(),
            ratio.most(),
            each.median(),
            Sample::of(&fleets, |it| it.tally.calls()).median() / f64::from(CLUSTERS),
            Sample::of(&fleets, |it| it.tally.throttled.into()).mean(),
            Sample::of(&fleets, |it| it.tally.spoiled_batches.into()).mean(),
            verdict(ratio.median() <= 1.25),
        ));
        limits.extend(busiest(&fleets).map(|row| format!("{layout} | {row}")));
    }
    table::print(
        &format!("Simulated, {count} seeds of {CLUSTERS} clusters."),
        "Layout | Median time for all (s) | The slowest alone (s) | All over one, median | Worst | Each over its own bound, median | Calls per cluster | Throttled in all | Failed tag batches in all | Median at most 1.25",
        rows,
    );
    table::print(
        "The three busiest rate limits, and the time that each needs for our calls:",
        "Layout | Limit | Mean calls | Burst | Per second | Seconds",
        limits,
    );
    Ok(())
}

fn busiest(fleets: &[Fleet]) -> impl Iterator<Item = String> {
    let buckets = BTreeSet::from_iter(fleets.iter().flat_map(|it| it.tally.by_bucket.keys()));
    // Each cluster's own API has limits of its own.
    let shared = buckets
        .into_iter()
        .filter(|it| it.service() != Service::Kubernetes);
    let mut loads = Vec::from_iter(shared.map(|&bucket| {
        let calls = Sample::of(fleets, |it| it.tally.calls_in(bucket)).mean();
        (bucket, calls, seconds_for(bucket, calls))
    }));
    loads.sort_by(|a, b| b.2.total_cmp(&a.2));
    loads.into_iter().take(3).map(|(bucket, calls, seconds)| {
        let (name, rate) = (bucket_name(bucket), bucket.default_rate());
        format!(
            "{name} | {calls:.0} | {} | {} | {seconds:.0}",
            rate.burst(),
            rate.per_second()
        )
    })
}
