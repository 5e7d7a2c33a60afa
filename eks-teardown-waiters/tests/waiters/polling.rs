use std::future::{pending, ready};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use eks_teardown_core::Clock;
use eks_teardown_waiters::{Error, ErrorKind, Event, Judgement, Result, Waiter};
use tokio::time::{Instant, sleep, timeout};

use crate::{Heard, secs};

fn waiter(seed: u64) -> Waiter {
    Waiter::new("a thing").with_clock(Clock::simulated(SystemTime::UNIX_EPOCH, seed))
}

/// When each poll of a wait that never succeeds was made, and how the wait ended.
async fn poll_times(waiter: Waiter, judgement: Judgement) -> (Vec<Duration>, Error) {
    let (start, mut times) = (Instant::now(), Vec::new());
    let probe = || {
        times.push(start.elapsed());
        ready(Ok(()))
    };
    let error = waiter
        .until(probe, |()| judgement.clone())
        .await
        .unwrap_err();
    (times, error)
}

/// A probe that gives these answers in turn. `true` is done.
async fn script(waiter: Waiter, answers: Vec<Result<bool>>) -> Result<u32> {
    let mut answers = answers.into_iter();
    let judge = |done: &bool| match done {
        true => Judgement::done(),
        false => Judgement::pending("not yet"),
    };
    let waited = waiter.until(|| ready(answers.next().unwrap()), judge).await;
    waited.map(|waited| waited.polls())
}

fn fault(kind: ErrorKind) -> Result<bool> {
    Err(Error::new(kind, "it broke"))
}

#[tokio::test(start_paused = true)]
async fn polls_at_once_backs_off_to_the_cap_and_lands_on_the_deadline() {
    let (times, error) = poll_times(waiter(1).timeout(secs(300)), Judgement::pending("busy")).await;
    assert_eq!((times[0], times[times.len() - 1]), (secs(0), secs(300)));
    let gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps[0] <= Duration::from_millis(250));
    let capped = &gaps[5..gaps.len() - 1];
    assert!(capped.iter().all(|gap| (secs(4)..=secs(5)).contains(gap)));
    assert!(capped.iter().any(|gap| *gap != capped[0]), "no jitter");
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert_eq!(
        error.summary(),
        "gave up waiting for a thing after 5m; last seen: busy"
    );
}

#[tokio::test(start_paused = true)]
async fn a_seed_replays() {
    let times = async |seed| poll_times(waiter(seed), Judgement::pending("")).await.0;
    assert_eq!(times(1).await, times(1).await);
    assert_ne!(times(1).await, times(2).await);
}

#[tokio::test(start_paused = true)]
async fn the_poll_on_the_deadline_can_succeed_though_calls_take_time() {
    let start = Instant::now();
    let probe = || async {
        let seen = start.elapsed();
        sleep(Duration::from_millis(900)).await;
        Ok(seen)
    };
    let judge = |seen: &Duration| match *seen >= secs(1) {
        true => Judgement::done(),
        false => Judgement::pending("early"),
    };
    // The first poll is over at 0.9 s, and one that starts at 0.91 s straddles the deadline.
    let waiter = waiter(1).timeout(secs(1)).max_delay(Duration::ZERO);
    assert_eq!(waiter.until(probe, judge).await.unwrap().polls(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_bounds_a_call_that_hangs() {
    let start = Instant::now();
    let waiter = waiter(1).timeout(secs(60));
    let hung = waiter.until(pending::<Result<()>>, |()| Judgement::done());
    let error = hung.await.unwrap_err();
    assert_eq!(
        (error.kind(), start.elapsed()),
        (ErrorKind::TimedOut, secs(60))
    );
    assert!(error.last_seen().unwrap().contains("no answer in 1m"));
}

#[tokio::test(start_paused = true)]
async fn rides_out_passing_faults_and_reports_every_poll() {
    let heard = Heard::default();
    let answers = vec![
        fault(ErrorKind::Throttled),
        Ok(false),
        fault(ErrorKind::Unavailable),
        Ok(true),
    ];
    let polls = script(waiter(1).on_event(heard.listener()), answers).await;
    assert_eq!(polls.unwrap(), 4);
    let events = heard.events();
    assert!(matches!(
        &events[..],
        [Event::Poll { .. }, Event::Poll { saw, .. }, Event::Poll { .. }, Event::Finished { succeeded: true, .. }]
            if saw == "not yet"
    ));
}

#[tokio::test(start_paused = true)]
async fn stops_at_once_on_a_denial_or_expired_credentials() {
    for kind in [ErrorKind::Denied, ErrorKind::Credentials] {
        let heard = Heard::default();
        let answers = vec![Ok(false), fault(kind), Ok(true)];
        let result = script(waiter(1).on_event(heard.listener()), answers).await;
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.last_seen()), (kind, Some("not yet")));
        let last = heard.events().pop();
        assert!(matches!(
            last,
            Some(Event::Finished {
                succeeded: false,
                ..
            })
        ));
    }
}

#[tokio::test(start_paused = true)]
async fn a_judge_learns_of_failed_polls_and_of_slow_ones() {
    let mut answers = [Ok(false), fault(ErrorKind::Throttled), Ok(false), Ok(true)].into_iter();
    let probe = || {
        let answer = answers.next().unwrap();
        async {
            sleep(secs(20)).await;
            answer
        }
    };
    let mut gaps = Vec::new();
    let waiter = waiter(1);
    let waited = waiter.until_look(probe, |look| {
        assert_eq!(look.answered() - look.began(), secs(20));
        gaps.push(look.follows_failure());
        match look.value() {
            true => Judgement::done(),
            false => Judgement::pending(""),
        }
    });
    waited.await.unwrap();
    assert_eq!(gaps, [false, true, false]);
}

#[tokio::test(start_paused = true)]
async fn absurd_durations_neither_panic_nor_spin() {
    let busy = Judgement::pending("busy");
    let (times, _) = poll_times(waiter(1).timeout(secs(0)), busy.clone()).await;
    assert_eq!(times, [secs(0)]);

    let brief = waiter(1).timeout(secs(1));
    let (times, _) = poll_times(brief.clone().max_delay(secs(0)), busy.clone()).await;
    assert_eq!(times.len(), 101);
    let (times, _) = poll_times(brief.clone(), busy.clone().again_within(secs(0))).await;
    assert_eq!(times.len(), 101);
    let (times, _) = poll_times(brief, busy.again_within(Duration::MAX)).await;
    assert_eq!(times.len(), 4);

    let endless = waiter(1).timeout(Duration::MAX).max_delay(Duration::MAX);
    let answers = (1..=20).map(|n| Ok(n == 20)).collect();
    assert_eq!(script(endless, answers).await.unwrap(), 20);
}

#[tokio::test(start_paused = true)]
async fn dropping_it_stops_the_polls() {
    let polls = Mutex::new(0);
    let probe = || {
        *polls.lock().unwrap() += 1;
        ready(Ok(()))
    };
    let waiter = waiter(1);
    let wait = waiter.until(probe, |()| Judgement::pending(""));
    timeout(secs(1), wait).await.unwrap_err();
    sleep(secs(600)).await;
    assert_eq!(*polls.lock().unwrap(), 3);
}
