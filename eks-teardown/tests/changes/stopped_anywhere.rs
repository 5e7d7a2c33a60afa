//! Wherever a rollout is stopped, the same call finishes it, and no node is lost on the way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use eks_teardown::client::{ObjectKind, Operation};
use eks_teardown::{Event, RolloutAction};
use eks_teardown_mock::{Fault, Kind, NodeGroupSetup};
use proptest::prelude::*;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::stage::*;

#[derive(Clone, Debug)]
enum Point {
    Millis(u64),
    /// Just after this many more writes. Moments alone would seldom fall between two writes.
    Writes(usize),
}

#[derive(Clone, Debug)]
struct Stop {
    abandoning: bool,
    at: Point,
    pause: Duration,
}

fn stop() -> impl Strategy<Value = Stop> {
    let at = prop_oneof![
        (0..900_000_u64).prop_map(Point::Millis),
        (1..16_usize).prop_map(Point::Writes)
    ];
    let pause = prop_oneof![Just(0), 0..600_u64].prop_map(Duration::from_secs);
    (prop::bool::weighted(0.25), at, pause).prop_map(|(abandoning, at, pause)| Stop {
        abandoning,
        at,
        pause,
    })
}

async fn run(seed: u64, nodes: u32, faulty: bool, first_fails: bool, stops: Vec<Stop>) {
    let stage = Stage::with(seed, [NodeGroupSetup::new(OLD).nodes(nodes)]);
    let account = &stage.account;
    if faulty {
        account.inject(Fault::stale_reads().with_probability(0.5));
        account.inject(Fault::lost_reply().with_probability(0.1));
        account.inject(Fault::throttle().with_probability(0.05));
        account.inject(Fault::short_pages());
    }
    if first_fails {
        stage.cluster.fail_next_node_group(no_capacity());
    }
    for nth in 1..=8 {
        let cluster = stage.cluster.clone();
        account.before_call(Operation::DeleteNodegroup, nth, move |_| {
            let nodes = cluster.objects(ObjectKind::NODE);
            let open = Vec::from_iter(
                nodes
                    .iter()
                    .filter(|it| it.json()["spec"]["unschedulable"] != true),
            );
            for pod in cluster
                .objects(ObjectKind::POD)
                .iter()
                .filter(|it| it.namespace() == Some("web"))
            {
                assert!(
                    open.iter()
                        .any(|it| pod.text("/spec/nodeName") == Some(it.name())),
                    "{pod} was not moved"
                );
            }
        });
    }

    let spec = bigger().with_labels([("tier", "web")]);
    for stop in stops {
        let (rollout, reached) = (stage.rollout().adopt(OLD), Arc::new(Notify::new()));
        let (limit, writes) = match stop.at {
            Point::Millis(millis) => (Duration::from_millis(millis), usize::MAX),
            Point::Writes(count) => (Duration::MAX, count),
        };
        let (signal, seen) = (reached.clone(), AtomicUsize::new(1));
        let rollout = rollout.on_event(move |event| {
            if matches!(event, Event::Changed { .. })
                && seen.fetch_add(1, Ordering::Relaxed) == writes
            {
                signal.notify_one();
            }
        });
        let call = async {
            match stop.abandoning {
                true => rollout.abandon().await.map(drop),
                false => rollout.apply(&spec).await.map(drop),
            }
        };
        tokio::select! {
            biased;
            () = reached.notified() => {}
            _ = timeout(limit, call) => {}
        }
        sleep(stop.pause).await;
    }

    let rollout = stage.rollout().adopt(OLD);
    if let Err(error) = rollout.apply(&spec).await {
        assert!(
            first_fails && error.health_issues() == [no_capacity()],
            "{error}"
        );
        rollout.apply(&spec).await.unwrap();
    }
    let group = stage.assert_settled_on("m7i.large");
    assert_eq!(group.spec().labels(), spec.labels());
    assert_eq!(stage.cluster.lowest_ready_nodes(), nodes as usize);

    let mut lives = account.history();
    lives.retain(|it| it.kind() == Kind::NodeGroup && it.origin() == Some(stage.cluster.origin()));
    for moment in lives.iter().map(|it| it.made_at()) {
        let alive = lives
            .iter()
            .filter(|it| it.made_at() <= moment && it.gone_at().is_none_or(|gone| gone > moment));
        assert!(alive.count() <= 2, "a third group at {moment:?}");
    }

    sleep(Fault::STALENESS).await;
    account.take_calls();
    assert_eq!(
        *rollout.apply(&spec).await.unwrap().action(),
        RolloutAction::Nothing
    );
    assert_eq!(stage.writes(), []);
}

proptest! {
    // Set PROPTEST_CASES for more.
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn a_stopped_rollout_ends_with_one_matching_group_and_never_too_few_nodes(
        seed: u64,
        nodes in 1..5_u32,
        faulty: bool,
        first_fails in prop::bool::weighted(0.2),
        stops in prop::collection::vec(stop(), 1..4),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(run(seed, nodes, faulty, first_fails, stops));
    }
}
