//! What the balancer waiter does at each step, when reads and tags change under it.

use eks_teardown_core::{Operation, Tags};
use eks_teardown_mock::{Delay, Fault};
use eks_teardown_waiters::{Balancers, ErrorKind, Event};

use crate::load_balancer::{
    CONTROLLER, IN_TREE, balancer, change, demo, group_of, remove_after, waiter,
};
use crate::{Heard, account, secs};

const KEPT: (&str, &str) = (Tags::KEEP, "");

#[tokio::test(start_paused = true)]
async fn watching_is_not_refused_by_what_guards_a_delete() {
    let account = account();
    let id = balancer(&account, "app/a", &[KEPT], &[]);
    account.protect(&id).unwrap();
    remove_after(&account, 60, &id);
    let waiter = waiter(&account);
    let drained = waiter.wait_until_drained(Balancers::of_ids([&id])).await;
    assert_eq!(drained.unwrap().balancers(), [id]);
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_is_kept_during_the_drain_is_listed_with_that_reason() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &["10.0.0.9"]);
    account.after(secs(100), move |account| {
        account.tag(&id, Tags::KEEP, "").unwrap();
    });
    let drained = waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert!(drained.kept()[0].reason().contains(Tags::KEEP));
}

#[tokio::test(start_paused = true)]
async fn a_delete_is_sent_again_only_when_reads_can_no_longer_be_stale() {
    let (account, heard) = (account(), Heard::default());
    let id = balancer(&account, "a1", &[IN_TREE], &[]);
    let same = account.resource(&id).unwrap();
    let delete = Operation::DeleteClassicLoadBalancer;
    account.before_call(delete, 1, move |account| {
        account.before_call(Operation::DescribeClassicLoadBalancers, 1, |account| {
            account.put(same);
        });
    });
    let waiter = waiter(&account)
        .disable_protection(true)
        .on_event(heard.listener());
    waiter.delete_until_drained(demo()).await.unwrap();

    let writes = account.writes();
    assert!(writes.iter().all(|call| call.operation() == delete));
    assert_eq!(writes.len(), 2);
    assert!((secs(30)..secs(36)).contains(&(writes[1].at() - writes[0].at())));
    let events = heard.events();
    let changes = events
        .iter()
        .filter(|event| matches!(event, Event::Changed { .. }));
    assert_eq!(changes.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn protection_is_switched_off_only_where_it_is_on() {
    let account = account();
    balancer(&account, "app/a", &[CONTROLLER], &[]);
    let waiter = waiter(&account).disable_protection(true);
    waiter.delete_until_drained(demo()).await.unwrap();
    assert_eq!(account.count(Operation::ModifyLoadBalancerAttributes), 0);
}

#[tokio::test(start_paused = true)]
async fn of_a_named_balancer_only_a_kept_target_group_keeps_its_targets() {
    for (tags, left) in [(Tags::new(), 0), (Tags::from([KEPT]), 1)] {
        let account = account();
        let id = balancer(&account, "app/a", &[], &["10.0.0.9"]);
        change(&account, &group_of(&id), |it| it.with_tags(tags));
        let (waiter, named) = (waiter(&account), Balancers::of_ids([&id]));
        waiter.delete_until_drained(named).await.unwrap();
        let group = account.resource(&group_of(&id)).unwrap();
        assert_eq!(group.targets().len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn targets_that_do_not_show_as_draining_at_first_get_their_time() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &["10.0.0.9"]);
    let healthy = account.resource(&group_of(&id)).unwrap();
    account.after(secs(1), move |account| drop(account.put(healthy)));
    waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert!(account.gone_at(&id).unwrap() > secs(30));
}

#[tokio::test(start_paused = true)]
async fn the_last_search_judges_what_has_come_since_the_first() {
    for (tags, expected) in [
        (&[IN_TREE][..], Err(ErrorKind::Refused)),
        (&[IN_TREE, KEPT], Ok(1)),
    ] {
        let account = account();
        account.pin(Delay::InterfaceRelease, secs(1));
        balancer(&account, "a1", &[IN_TREE], &[]);
        // The first is finished long before the second, so nothing reads it again by its name.
        let slow = balancer(&account, "app/b", &[CONTROLLER], &["10.0.0.9"]);
        account.after(secs(100), move |account| {
            balancer(account, "a1", tags, &[]);
        });
        let drained = waiter(&account).delete_until_drained(demo()).await;
        let kept = drained.map(|it| it.kept().len());
        assert_eq!(kept.map_err(|error| error.kind()), expected);
        assert!(account.exists("a1") && !account.exists(&slow));
    }
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_one_read_missed_and_the_last_search_shows_is_not_drained() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &[]);
    account.remove("eni-app/a").unwrap();
    // It is too new for a stale read, and only the reads by its id are stale.
    let list = Operation::DescribeLoadBalancers;
    account.inject(Fault::stale_reads().on(list).on_resource(&id).times(2));
    tokio::time::sleep(secs(10)).await;
    let again = account.resource(&id).unwrap();
    account.put(again);
    remove_after(&account, 60, &id);

    let drained = waiter(&account).wait_until_drained(demo()).await.unwrap();
    assert!(!account.exists(&id), "after {:?}", drained.elapsed());
}
