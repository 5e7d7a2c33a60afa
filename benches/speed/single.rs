//! One cluster, against the lower bound and against the scripts that people write.

use std::collections::BTreeSet;
use std::time::Duration;

use eks_teardown::Teardown;
use eks_teardown::mock::Kind;

use crate::baseline::{self, Order, Polls};
use crate::scenario::{NODE_GROUPS, PROFILES, Scenario, check_stays_gone, gone_at};
use crate::table::{self, Sample, verdict};
use crate::tally::{Tally, bucket_name};
use crate::{Result, seeds};

#[derive(Clone, Copy)]
enum Strategy {
    /// With the longest gap between polls in seconds, if that is not the default.
    Ours(Option<u64>),
    Script(Order, Polls),
}

const OTHERS: [(&str, Strategy); 6] = [
    (
        "Serial script, SDK waiters",
        Strategy::Script(Order::Serial, Polls::Sdk),
    ),
    (
        "Serial script, polls every 30 s",
        Strategy::Script(Order::Serial, Polls::Fixed),
    ),
    (
        "Node groups side by side, SDK waiters",
        Strategy::Script(Order::NodeGroupsTogether, Polls::Sdk),
    ),
    (
        "Node groups and profiles side by side, polls every 30 s",
        Strategy::Script(Order::AllTogether, Polls::Fixed),
    ),
    ("eks-teardown `--poll 2s`", Strategy::Ours(Some(2))),
    ("eks-teardown `--poll 15s`", Strategy::Ours(Some(15))),
];

struct Run {
    tally: Tally,
    bound: f64,
    /// Seconds over each link of [`Scenario::chain`].
    lost: [f64; 3],
}

impl Run {
    fn over_bound(&self) -> f64 {
        self.tally.seconds / self.bound
    }
}

async fn run(seed: u64, strategy: Strategy) -> Result<Run> {
    let scenario = Scenario::alone(seed)?;
    let account = &scenario.account;
    let work = async {
        let teardown = Teardown::new(account.clients());
        let teardown = match strategy {
            Strategy::Script(order, polls) => return baseline::run(&scenario, order, polls).await,
            Strategy::Ours(Some(gap)) => teardown.max_delay(Duration::from_secs(gap)),
            Strategy::Ours(None) => teardown,
        };
        scenario.destroy(&teardown).await.map(drop)
    };
    let ((), tally) = Tally::of(account, work).await?;
    check_stays_gone([&scenario]).await?;

    let groups = scenario.last_gone(Kind::NodeGroup, &NODE_GROUPS)?;
    let children = groups.max(scenario.last_gone(Kind::FargateProfile, &PROFILES)?);
    let cluster = gone_at(account, [scenario.cluster.name().as_str()])?;
    let took = [children, cluster - children, tally.seconds - cluster];
    Ok(Run {
        tally,
        bound: scenario.bound,
        lost: std::array::from_fn(|link| took[link] - scenario.chain[link]),
    })
}

/// Seed by seed, their time over ours.
fn over_ours(theirs: &[Run], ours: &[Run]) -> Sample {
    Sample::of(theirs.iter().zip(ours), |(a, b)| {
        a.tally.seconds / b.tally.seconds
    })
}

fn row(name: &str, runs: &[Run], ours: &[Run]) -> String {
    let (over_bound, over_ours) = (Sample::of(runs, Run::over_bound), over_ours(runs, ours));
    format!(
        "{name} | {:.0} | {:.0} | {:.3} | {:.3} | {:.2} | {:.2}",
        Sample::of(runs, |run| run.tally.seconds).median(),
        Sample::of(runs, |run| run.tally.calls()).median(),
        over_bound.median(),
        over_bound.most(),
        over_ours.median(),
        over_ours.least(),
    )
}

pub(crate) fn print(count: u64) -> Result<()> {
    let measure = |strategy| seeds::each(count, async |seed| run(seed, strategy).await);
    let ours = measure(Strategy::Ours(None))?;
    let others = Result::<Vec<_>>::from_iter(OTHERS.map(|(_, strategy)| measure(strategy)))?;

    let mut rows = vec![row("**eks-teardown**", &ours, &ours)];
    rows.extend(
        OTHERS
            .iter()
            .zip(&others)
            .map(|((name, _), runs)| row(name, runs, &ours)),
    );
    let bound = Sample::of(&ours, |run| run.bound).median();
    table::print(
        &format!("Simulated, {count} seeds. The median lower bound is {bound:.0} s."),
        "Strategy | Median time (s) | Median calls | Over the bound, median | Worst | Over ours, median | Least",
        rows,
    );

    let over_bound = Sample::of(&ours, Run::over_bound);
    let (median, worst) = (over_bound.median(), over_bound.most());
    let serial = over_ours(&others[0], &ours).median();
    table::print(
        "Against the targets:",
        "Measure | Simulated | Target | Result",
        [
            format!(
                "Time over the bound, median | {median:.3} | at most 1.03 | {}",
                verdict(median <= 1.03)
            ),
            format!(
                "Time over the bound, worst | {worst:.3} | at most 1.10 | {}",
                verdict(worst <= 1.10)
            ),
            format!(
                "Serial script's time over ours, median | {serial:.2} | at least 1.5 | {}",
                verdict(serial >= 1.5)
            ),
        ],
    );
    print_costs(&ours);
    Ok(())
}

fn print_costs(ours: &[Run]) {
    let links = [
        "Until the node groups and profiles are gone",
        "From then until the cluster is gone",
        "From then until the report",
    ];
    table::print(
        "Where the time over the bound goes:",
        "Stretch | Mean (s) | Worst (s)",
        links.iter().enumerate().map(|(link, name)| {
            let lost = Sample::of(ours, |run| run.lost[link]);
            format!("{name} | {:.1} | {:.1}", lost.mean(), lost.most())
        }),
    );

    let buckets = BTreeSet::from_iter(ours.iter().flat_map(|run| run.tally.by_bucket.keys()));
    let mean = |&bucket| {
        (
            bucket,
            Sample::of(ours, |run| run.tally.calls_in(bucket)).mean(),
        )
    };
    let mut means = Vec::from_iter(buckets.into_iter().map(mean));
    means.sort_by(|a, b| b.1.total_cmp(&a.1));
    let rest: f64 = means.iter().skip(7).map(|(_, calls)| calls).sum();
    let most = means.iter().take(7);
    let rows = most.map(|(bucket, calls)| format!("{} | {calls:.0}", bucket_name(*bucket)));
    table::print(
        "Where the calls go:",
        "Calls | Mean",
        rows.chain([format!("All others | {rest:.0}")]),
    );
}
