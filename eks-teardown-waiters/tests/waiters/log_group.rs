use std::future::ready;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use eks_teardown_core::{LogGroup, Operation, Rate, Tags};
use eks_teardown_mock::{Account, Fault, Kind, Resource};
use eks_teardown_waiters::{Error, ErrorKind, Event, LogGroupWaiter};
use futures_util::future::join_all;

use crate::{Heard, about, account, secs};

const NAME: &str = "/aws/eks/demo/cluster";
const LIST: Operation = Operation::DescribeLogGroups;
const DELETE: Operation = Operation::DeleteLogGroup;

fn group(account: &Account, name: &str) -> LogGroup {
    LogGroup::new(name)
        .with_arn(account.arn("logs", &format!("log-group:{name}")))
        .with_created_at(account.now())
}

fn create(account: &Account) {
    account.put(group(account, NAME));
}

fn create_with_retention(account: &Account) {
    account.put(group(account, NAME).with_retention_days(90));
}

fn create_with_tag(account: &Account, key: &str, value: &str) {
    account.put(Resource::from(group(account, NAME)).with_tags([(key, value)]));
}

fn waiter(account: &Account) -> LogGroupWaiter {
    LogGroupWaiter::new(account.logs())
}

#[tokio::test(start_paused = true)]
async fn deletes_each_return_and_starts_the_window_again() {
    let (account, heard) = (account(), Heard::default());
    create_with_retention(&account);
    account.after(secs(100), create);
    account.after(secs(350), create);
    let waiter = waiter(&account).on_event(heard.listener());
    let settled = waiter.delete_until_settled(NAME).await.unwrap();
    assert_eq!((settled.returns(), settled.deletes()), (2, 3));
    assert!(!account.exists(NAME));
    about(settled.elapsed() - account.gone_at(NAME).unwrap(), 300);
    let events = heard.events();
    let returns = events
        .iter()
        .filter(|e| matches!(e, Event::Returned { .. }));
    assert_eq!(returns.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn watching_counts_returns_and_writes_nothing() {
    let account = account();
    account.after(secs(20), create_with_retention);
    // Swapped between two reads, with no miss in between.
    account.after(secs(60), |account| {
        account.remove(NAME).unwrap();
        create(account);
    });
    account.after(secs(90), |account| {
        account.remove(NAME).unwrap();
    });
    let settled = waiter(&account).wait_until_settled(NAME).await.unwrap();
    assert_eq!((settled.returns(), settled.deletes()), (2, 0));
    assert!((secs(390)..secs(396)).contains(&settled.elapsed()));
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn the_name_is_matched_exactly_on_every_page() {
    let account = account();
    let names = ["/aws/eks/a", "/aws/eks/z/cluster"];
    for n in 0..120 {
        account.put(group(&account, &format!("/aws/eks/a{n}/cluster")));
    }
    account.put(group(&account, names[1]));
    account.inject(Fault::empty_pages());
    let waiter = waiter(&account).quiet_for(secs(10));
    let settled = waiter.delete_until_all_settled(&names).await.unwrap();
    assert_eq!(settled.deletes(), 1);
    assert!(!account.exists(names[1]));
    assert_eq!(account.ids(Kind::LogGroup).len(), 120);
}

#[tokio::test(start_paused = true)]
async fn several_names_share_one_window_and_one_listing() {
    let account = account();
    let names = [NAME, "/aws/containerinsights/demo/host", NAME];
    account.put(group(&account, names[1]));
    account.after(secs(200), create);
    let settled = waiter(&account)
        .delete_until_all_settled(&names)
        .await
        .unwrap();
    assert_eq!((settled.returns(), settled.deletes()), (1, 2));
    assert!(settled.elapsed() > secs(500));
    assert_eq!(account.count(LIST), settled.polls() as usize);
}

#[tokio::test(start_paused = true)]
async fn names_with_nothing_in_common_never_list_the_whole_account() {
    let account = account();
    account.put(group(&account, "demo-fluent-bit-logs"));
    let waiter = waiter(&account).quiet_for(Duration::ZERO);
    let settled = waiter
        .delete_until_all_settled(&[NAME, "demo-fluent-bit-logs"])
        .await;
    assert_eq!(settled.unwrap().deletes(), 1);
    assert!(
        account
            .calls()
            .iter()
            .all(|call| !call.resources().is_empty())
    );
}

#[tokio::test(start_paused = true)]
async fn a_blind_spell_starts_the_window_again() {
    for fault in [Fault::throttle(), Fault::hang()] {
        let account = account();
        account.inject(fault.after(secs(200)).lasting(secs(60)));
        let settled = waiter(&account).wait_until_settled(NAME).await.unwrap();
        assert!((secs(560)..secs(567)).contains(&settled.elapsed()));
    }
}

#[tokio::test(start_paused = true)]
async fn reads_that_never_answer_are_never_absence() {
    for fault in [Fault::throttle(), Fault::server_error(), Fault::hang()] {
        let account = account();
        account.inject(fault);
        let error = waiter(&account).wait_until_settled(NAME).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert!(error.last_seen().unwrap().starts_with("only a failure"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_at_the_rate_limiter_does_not_shorten_the_window() {
    let account = account();
    let logs = account.logs().rate_limit(LIST, Rate::new(1, 1));
    let waiter = LogGroupWaiter::new(logs).quiet_for(secs(60));
    let names: Vec<String> = (0..30).map(|n| format!("/g/{n}")).collect();
    for result in join_all(names.iter().map(|name| waiter.wait_until_settled(name))).await {
        result.unwrap();
    }
    for name in &names {
        let mut calls = account.calls();
        calls.retain(|call| call.resources().contains(name));
        assert!(calls[calls.len() - 1].at() - calls[0].at() >= secs(60));
    }
}

#[tokio::test(start_paused = true)]
async fn stale_reads_and_lost_replies_are_not_returns() {
    let faults = [
        (Fault::stale_reads(), 1),
        (Fault::lost_reply().on(DELETE).times(1), 1),
        (Fault::server_error().on(DELETE).times(20), 21),
    ];
    for (fault, requests) in faults {
        let account = account();
        create_with_retention(&account);
        account.inject(fault);
        let settled = waiter(&account).delete_until_settled(NAME).await.unwrap();
        assert_eq!((settled.returns(), settled.deletes()), (0, 1));
        assert_eq!(account.count(DELETE), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn a_successor_hidden_by_a_stale_read_is_not_deleted() {
    let account = account();
    create(&account);
    account.inject(Fault::stale_reads());
    account.before_call(LIST, 2, create_with_retention);
    let error = waiter(&account)
        .delete_until_settled(NAME)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);
    assert!(account.exists(NAME));
}

#[tokio::test(start_paused = true)]
async fn protection_fails_at_once() {
    let account = account();
    account.put(group(&account, NAME).with_protected(true));
    account.put(group(&account, "/aws/a"));
    let waiter = waiter(&account);
    let deleting = waiter.delete_until_all_settled(&["/aws/a", NAME]).await;
    for result in [deleting, waiter.wait_until_settled(NAME).await] {
        let error = result.unwrap_err();
        assert_eq!(
            (error.kind(), error.resource()),
            (ErrorKind::Protected, Some(NAME))
        );
    }
    assert_eq!(account.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_configured_return_is_kept_unless_that_is_allowed() {
    let cases: [(fn(&Account), _); 2] = [
        (create_with_retention, "a retention of 90 days"),
        (
            |account| create_with_tag(account, "team", "a"),
            "tags (team)",
        ),
    ];
    for (create, cause) in cases {
        let account = account();
        account.after(secs(60), create);
        let error = waiter(&account)
            .delete_until_settled(NAME)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Refused);
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(account.writes(), []);

        account.remove(NAME).unwrap();
        account.after(secs(60), create);
        let waiter = waiter(&account).delete_configured(true);
        assert_eq!(
            waiter.delete_until_settled(NAME).await.unwrap().deletes(),
            1
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_made_before_the_first_answer_is_a_return() {
    let account = account();
    account.inject(Fault::throttle().lasting(secs(60)));
    account.after(secs(30), create_with_retention);
    let error = waiter(&account)
        .delete_until_settled(NAME)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_vetoes_always_keeps_the_group() {
    for (key, value) in [(Tags::KEEP, ""), ("kubernetes.io/cluster/demo", "shared")] {
        let account = account();
        create_with_tag(&account, key, value);
        let waiter = waiter(&account).delete_configured(true);
        let error = waiter.delete_until_settled(NAME).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Refused && error.message().contains(key));
        assert_eq!(account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn unreadable_tags_are_not_no_tags() {
    for (fault, kind) in [
        (Fault::deny(), ErrorKind::Denied),
        (Fault::throttle(), ErrorKind::TimedOut),
    ] {
        let account = account();
        account.after(secs(60), create);
        account.inject(fault.on(Operation::ListLogGroupTags));
        let error = waiter(&account)
            .delete_until_settled(NAME)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), kind);
        assert_eq!(account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn the_hook_runs_last_and_can_put_off_or_refuse_a_delete() {
    let account = account();
    create(&account);
    account.after(secs(60), create);
    let (asked, seen) = (AtomicU32::new(0), account.clone());
    let waiter = waiter(&account).before_delete(move |group| {
        assert_eq!(group.name(), NAME);
        let last = seen.calls().pop().unwrap();
        assert_eq!(last.operation(), Operation::ListLogGroupTags);
        ready(match asked.fetch_add(1, Ordering::Relaxed) {
            0 | 1 => Err(Error::new(ErrorKind::Unavailable, "cannot tell")),
            2 => Ok(()),
            _ => Err(Error::new(ErrorKind::Refused, "a cluster has the name")),
        })
    });
    let error = waiter.delete_until_settled(NAME).await.unwrap_err();
    assert_eq!(error.message(), "a cluster has the name");
    assert_eq!((account.count(DELETE), account.exists(NAME)), (1, true));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_back_at_once_does_not_make_it_spin() {
    let account = account();
    for nth in 1..1000 {
        account.before_call(LIST, nth, create);
    }
    let waiter = waiter(&account).timeout(secs(100));
    let error = waiter.delete_until_settled(NAME).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!((20..35).contains(&account.count(DELETE)));
}

#[tokio::test(start_paused = true)]
async fn absurd_windows() {
    let waiter = waiter(&account());
    let none = waiter.clone().quiet_for(Duration::ZERO);
    assert_eq!(none.wait_until_settled(NAME).await.unwrap().polls(), 1);
    let endless = waiter.quiet_for(Duration::MAX).timeout(secs(60));
    let error = endless.wait_until_settled(NAME).await.unwrap_err();
    assert!(
        error.last_seen().unwrap().starts_with("absent for 59s"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_name_that_no_group_can_have_is_an_error() {
    let account = account();
    let (arn, long) = (group(&account, NAME).arn().to_owned(), "a".repeat(513));
    for names in [&[][..], &[""], &[NAME, "/aws/*"], &["é"], &[&arn], &[&long]] {
        let error = waiter(&account)
            .wait_until_all_settled(names)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(account.calls(), []);
}

#[tokio::test(start_paused = true)]
async fn with_a_read_lag_a_young_group_is_judged_by_a_later_listing() {
    let account = account();
    // Terraform creates a group, and sets its retention with a second call.
    account.before_call(LIST, 3, |account| {
        create(account);
        account.after(secs(2), |account| {
            let retain = |it: LogGroup| it.with_retention_days(90);
            account.edit(NAME, retain).unwrap();
        });
    });
    let waiter = waiter(&account).read_lag(secs(5));
    let error = waiter.delete_until_settled(NAME).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn with_a_read_lag_an_early_listing_of_a_replaced_group_deletes_nothing() {
    let account = account();
    create(&account);
    tokio::time::sleep(secs(60)).await;
    account.remove(NAME).unwrap();
    create_with_retention(&account);
    account.inject(Fault::stale_reads());
    let waiter = waiter(&account).read_lag(secs(5));
    let error = waiter.delete_until_settled(NAME).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_read_lag_delays_a_delete_by_that_much_and_no_more() {
    let account = account();
    create(&account);
    let waiter = waiter(&account).read_lag(secs(20));
    waiter.delete_until_settled(NAME).await.unwrap();
    about(account.gone_at(NAME).unwrap(), 20);
}
