use eks_teardown_core::{
    Instance, InstanceState, LoadBalancer, LoadBalancerKind, NetworkInterface, Operation,
    SecurityGroup, Tags, Target, TargetGroup, TargetState,
};
use eks_teardown_mock::{Account, Delay, Fault, Kind, Resource, Scope};
use eks_teardown_waiters::{Balancers, ClusterName, ErrorKind, LoadBalancerWaiter};

use crate::{account, secs};

const VPC: &str = "vpc-1";
pub(crate) const IN_TREE: (&str, &str) = ("kubernetes.io/cluster/demo", "owned");
pub(crate) const CONTROLLER: (&str, &str) = ("elbv2.k8s.aws/cluster", "demo");
const AUTO_MODE: (&str, &str) = ("eks:eks-cluster-name", "demo");
const OTHER: (&str, &str) = ("eks:cluster-name", "other");

/// Stages a balancer with one interface. `path` is a classic name, or `app/NAME` or `net/NAME`.
pub(crate) fn balancer(
    account: &Account,
    path: &str,
    tags: &[(&str, &str)],
    targets: &[&str],
) -> String {
    let tags = Tags::from_iter(tags.iter().copied());
    let healthy = |id: &&str| Target::new(*id).with_state(TargetState::Healthy);
    let (id, kind) = match path.split_once('/') {
        None => (path.to_owned(), LoadBalancerKind::Classic),
        Some((prefix, _)) => (
            account.arn("elasticloadbalancing", &format!("loadbalancer/{path}/1")),
            if prefix == "app" {
                LoadBalancerKind::Application
            } else {
                LoadBalancerKind::Network
            },
        ),
    };
    let record = LoadBalancer::new(&id).with_kind(kind).with_vpc(Some(VPC));
    let resource = Resource::from(record.with_created_at(account.now())).with_tags(tags.clone());
    if id == path {
        account.put(resource.with_targets(targets.iter().map(healthy)));
    } else {
        account.put(resource);
        let group = Resource::from(TargetGroup::new(group_of(&id)).with_load_balancers([&id]));
        account.put(
            group
                .with_tags(tags)
                .with_targets(targets.iter().map(healthy)),
        );
    }
    let description = LoadBalancer::interface_description(&id);
    account.put(interface(&format!("eni-{path}")).with_description(description));
    id
}

pub(crate) fn group_of(balancer: &str) -> String {
    balancer.replace(":loadbalancer/", ":targetgroup/")
}

fn interface(id: &str) -> NetworkInterface {
    NetworkInterface::new(id).with_vpc(Some(VPC))
}

fn instance(account: &Account, id: &str, tag: (&str, &str)) {
    let instance = Instance::new(id).with_state(InstanceState::Running);
    account.put(instance.with_vpc(Some(VPC)).with_tags([tag]));
}

pub(crate) fn change(account: &Account, id: &str, change: impl FnOnce(Resource) -> Resource) {
    account.change(id, change).unwrap();
}

pub(crate) fn remove_after(account: &Account, seconds: u64, id: &str) {
    let id = id.to_owned();
    account.after(secs(seconds), move |account| {
        account.remove(&id).unwrap();
    });
}

pub(crate) fn demo() -> Balancers {
    Balancers::of_cluster(&ClusterName::new("demo").unwrap(), Some(VPC))
}

pub(crate) fn waiter(account: &Account) -> LoadBalancerWaiter {
    LoadBalancerWaiter::from_clients(&account.clients())
}

#[tokio::test(start_paused = true)]
async fn deletes_the_balancers_of_all_three_controllers_after_an_hours_drain() {
    let account = account();
    account.pin(Delay::TargetDrain, secs(3600));
    account.pin(Delay::InterfaceRelease, secs(100));
    instance(&account, "i-1", IN_TREE);
    let ours = [
        balancer(&account, "a1", &[IN_TREE], &["i-1"]),
        balancer(&account, "app/b", &[CONTROLLER], &["i-1", "10.0.0.9"]),
        balancer(&account, "net/c", &[AUTO_MODE], &[]),
    ];
    let theirs = balancer(&account, "app/d", &[(CONTROLLER.0, "demo-blue")], &["i-1"]);

    let drained = waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert_eq!(drained.balancers(), ours);
    assert_eq!(drained.deleted(), ours);
    assert_eq!(drained.interfaces_checked(), ours);
    assert!(account.gone_at(&ours[0]).unwrap() < secs(10));
    assert!(account.gone_at(&ours[1]).unwrap() > secs(3600));
    assert!((secs(3700)..secs(3715)).contains(&drained.elapsed()));
    assert_eq!(account.ids(Kind::LoadBalancer), [theirs]);
    assert_eq!(account.ids(Kind::NetworkInterface), ["eni-app/d"]);

    // Both APIs are listed at the start and at the end, and by no poll between.
    let calls = account.calls();
    let listings = calls
        .iter()
        .filter(|call| call.scope() == Scope::AccountWide);
    assert_eq!(listings.count(), 4);
}

#[tokio::test(start_paused = true)]
async fn draining_can_be_skipped() {
    let account = account();
    let id = balancer(&account, "app/a", &[], &["i-1"]);
    let waiter = LoadBalancerWaiter::v2_only(account.elbv2()).deregister_first(false);
    let drained = waiter
        .delete_until_drained(Balancers::of_ids([&id]))
        .await
        .unwrap();
    assert!(drained.elapsed() < secs(1) && drained.interfaces_checked().is_empty());
    assert_eq!((account.writes().len(), account.exists(&id)), (1, false));
}

#[tokio::test(start_paused = true)]
async fn watching_waits_for_newcomers_and_interfaces_and_writes_nothing() {
    let account = account();
    account.pin(Delay::InterfaceRelease, secs(100));
    let first = balancer(&account, "app/a", &[CONTROLLER], &["i-1"]);
    remove_after(&account, 60, &first);
    account.after(secs(90), |account| {
        drop(balancer(account, "a2", &[IN_TREE], &[]))
    });
    remove_after(&account, 300, "a2");
    let drained = waiter(&account).wait_until_drained(demo()).await.unwrap();
    assert_eq!(drained.interfaces_checked(), ["a2", &first]);
    assert!((secs(400)..secs(406)).contains(&drained.elapsed()));
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_balancer_that_is_gone_is_drained_once_its_interfaces_are() {
    let account = account();
    account.pin(Delay::InterfaceRelease, secs(100));
    let id = balancer(&account, "net/a", &[CONTROLLER], &["i-1"]);
    account.remove(&id).unwrap();
    let (waiter, given) = (waiter(&account), || Balancers::of_ids([&id]));

    let by_tag = waiter.wait_until_drained(demo()).await.unwrap();
    assert!(by_tag.balancers().is_empty() && by_tag.interfaces_checked().is_empty());
    assert!(
        waiter
            .wait_until_deregistered(given())
            .await
            .unwrap()
            .elapsed()
            < secs(1)
    );
    let brief = waiter.clone().timeout(secs(10));
    let error = brief.wait_until_drained(given()).await.unwrap_err();
    assert!(error.last_seen().unwrap().contains("eni-net/a"), "{error}");
    let by_id = waiter.delete_until_drained(given()).await.unwrap();
    assert_eq!(
        (by_id.interfaces_checked(), by_id.deleted()),
        (&[id][..], &[][..])
    );
    assert!(!account.exists("eni-net/a"));
}

#[tokio::test(start_paused = true)]
async fn waiting_for_the_targets_alone() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &["i-1"]);
    let (v2, targets) = (account.elbv2(), [Target::new("i-1")]);
    v2.deregister_targets(&group_of(&id), &targets)
        .await
        .unwrap();
    let drained = waiter(&account)
        .wait_until_deregistered(demo())
        .await
        .unwrap();
    assert!((secs(299)..secs(306)).contains(&drained.elapsed()));
    assert!(account.exists(&id) && drained.interfaces_checked().is_empty());
}

#[tokio::test(start_paused = true)]
async fn vetoed_balancers_are_listed_and_left() {
    let account = account();
    balancer(&account, "a1", &[(IN_TREE.0, "shared")], &[]);
    balancer(&account, "a2", &[IN_TREE, OTHER], &[]);
    balancer(&account, "a3", &[IN_TREE, (Tags::KEEP, "")], &[]);
    let elsewhere = LoadBalancer::new("a4").with_vpc(Some("vpc-2"));
    account.put(Resource::from(elsewhere).with_tags([IN_TREE]));

    let drained = waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert_eq!((drained.kept().len(), drained.balancers().len()), (4, 0));
    let reasons = ["shared", "cluster other", Tags::KEEP, "not in vpc-1"];
    for (kept, reason) in drained.kept().iter().zip(reasons) {
        assert!(kept.reason().contains(reason), "{kept}");
    }
    let given = waiter(&account)
        .delete_until_drained(Balancers::of_ids(["a1", "a3"]))
        .await;
    assert_eq!(given.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn another_clusters_traffic_keeps_a_balancer() {
    let account = account();
    instance(&account, "i-2", OTHER);
    let node = interface("eni-1")
        .with_instance(Some("i-2"))
        .with_addresses(["10.0.0.1"]);
    account.put(node.with_prefixes(["10.0.1.16/28", "2001:db8:1::/80"]));
    account.put(
        interface("eni-2")
            .with_addresses(["10.0.0.2"])
            .with_tags([OTHER]),
    );
    account.put(SecurityGroup::new("sg-2").with_tags([("aws:eks:cluster-name", "other")]));
    account.put(
        interface("eni-3")
            .with_addresses(["10.0.0.3"])
            .with_security_groups(["sg-2"]),
    );
    let inner = balancer(&account, "app/inner", &[OTHER], &[]);

    for target in [
        "i-2",
        "10.0.0.1",
        "10.0.1.31",
        "2001:db8:1::7",
        "10.0.0.2",
        "10.0.0.3",
        &inner,
    ] {
        let shared = balancer(&account, "net/a", &[CONTROLLER], &[target]);
        let own = balancer(&account, "net/b", &[CONTROLLER], &["10.0.1.32"]);
        let error = waiter(&account)
            .delete_until_drained(demo())
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.resource()),
            (ErrorKind::Refused, Some(&*shared)),
            "{target}"
        );
        assert!(error.message().contains("cluster other"), "{error}");
        let targets = account.resource(&group_of(&shared)).unwrap();
        assert_eq!(*targets.targets()[0].state(), TargetState::Healthy);
        assert!(account.exists(&shared) && !account.exists(&own));
    }

    let shared = balancer(&account, "net/a", &[CONTROLLER], &[]);
    let register = |target| change(&account, &group_of(&shared), |it| it.with_targets([target]));
    let peered = Target::new("10.9.0.1").with_zone(Some("all"));
    register(peered.with_state(TargetState::Healthy));
    let error = waiter(&account)
        .delete_until_drained(demo())
        .await
        .unwrap_err();
    assert!(error.message().contains("outside the VPC"), "{error}");
    register(Target::new("i-2").with_state(TargetState::Unhealthy));
    let drained = waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert_eq!(drained.deleted(), [shared]);
}

#[tokio::test(start_paused = true)]
async fn targets_that_cannot_be_checked_stop_every_delete() {
    let account = account();
    balancer(&account, "a1", &[IN_TREE], &[]);
    balancer(&account, "app/b", &[CONTROLLER], &["i-1"]);
    let blind = LoadBalancerWaiter::new(account.elb(), account.elbv2());
    let error = blind.delete_until_drained(demo()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    account.inject(Fault::deny().on(Operation::DescribeInstances));
    let error = blind
        .ec2(account.ec2())
        .delete_until_drained(demo())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn protection_stops_every_delete_unless_it_may_be_switched_off() {
    let account = account();
    balancer(&account, "a1", &[IN_TREE], &[]);
    let id = balancer(&account, "app/b", &[CONTROLLER], &[]);
    change(&account, &id, |it| it.with_protected(true));
    let error = waiter(&account)
        .delete_until_drained(demo())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), account.writes()),
        (ErrorKind::Protected, vec![])
    );
    let waiter = waiter(&account).disable_protection(true);
    assert_eq!(
        waiter
            .delete_until_drained(demo())
            .await
            .unwrap()
            .deleted()
            .len(),
        2
    );
}

#[tokio::test(start_paused = true)]
async fn a_veto_that_comes_during_the_drain_is_obeyed() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &["i-1"]);
    let tagged = id.clone();
    account.after(secs(100), move |account| {
        change(account, &tagged, |it| {
            it.with_tags([CONTROLLER, (Tags::KEEP, "")])
        });
    });
    let drained = waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert!(drained.kept()[0].id() == id && account.exists(&id));
}

#[tokio::test(start_paused = true)]
async fn a_target_group_that_is_not_the_clusters_keeps_its_targets() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &["i-1"]);
    change(&account, &group_of(&id), |it| it.with_tags(Tags::new()));
    waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert_eq!(account.resource(&group_of(&id)).unwrap().targets().len(), 1);
    assert_eq!(account.count(Operation::DeregisterTargets), 0);
}

#[tokio::test(start_paused = true)]
async fn targets_that_are_registered_again_do_not_hold_up_the_delete() {
    let account = account();
    let id = balancer(&account, "app/a", &[CONTROLLER], &["i-1"]);
    let group = account.resource(&group_of(&id)).unwrap();
    account.after(secs(10), move |account| {
        account.put(group);
    });
    waiter(&account).delete_until_drained(demo()).await.unwrap();
    assert!(account.gone_at(&id).unwrap() < secs(40));
}

#[tokio::test(start_paused = true)]
async fn a_balancer_made_during_the_wait_is_reported_and_not_deleted() {
    // Under a new name, and under the old one both during its drain and after it has gone.
    for (name, at) in [("a2", 10), ("a1", 10), ("a1", 70)] {
        let account = account();
        account.pin(Delay::ClassicDrain, secs(60));
        account.pin(Delay::InterfaceRelease, secs(100));
        balancer(&account, "a1", &[IN_TREE], &["i-1"]);
        account.after(secs(at), move |account| {
            drop(balancer(account, name, &[IN_TREE], &[]))
        });
        let error = waiter(&account)
            .delete_until_drained(demo())
            .await
            .unwrap_err();
        assert!(
            error.message().contains("made during the wait"),
            "{name} {at}: {error}"
        );
        assert_eq!(account.ids(Kind::ClassicLoadBalancer), [name]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_client_is_not_no_balancers() {
    let account = account();
    let arn = balancer(&account, "app/a", &[], &[]);
    for (waiter, id) in [
        (LoadBalancerWaiter::v2_only(account.elbv2()), "a1"),
        (LoadBalancerWaiter::classic_only(account.elb()), &arn),
    ] {
        for balancers in [demo(), Balancers::of_ids([id])] {
            let error = waiter.wait_until_drained(balancers).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_service_fails_at_once() {
    let account = account();
    let id = balancer(&account, "net/a", &[CONTROLLER], &[]);
    change(&account, &id, |it| it.with_endpoint_service(true));
    let error = waiter(&account)
        .delete_until_drained(demo())
        .await
        .unwrap_err();
    assert!(error.kind() == ErrorKind::InUse && error.to_string().contains("endpoint service"));
}

#[tokio::test(start_paused = true)]
async fn an_id_that_nothing_can_have_is_an_error() {
    let account = account();
    let classic_arn = account.arn("elasticloadbalancing", "loadbalancer/a1");
    let group = account.arn("elasticloadbalancing", "targetgroup/a/1");
    let given =
        ["", "a1.elb.amazonaws.com", &classic_arn, &group].map(|id| Balancers::of_ids([id]));
    let no_vpc = Balancers::of_cluster(&ClusterName::new("demo").unwrap(), Some(""));
    for balancers in given.into_iter().chain([no_vpc]) {
        let error = waiter(&account)
            .wait_until_drained(balancers)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
}

#[tokio::test(start_paused = true)]
async fn faults_change_nothing_but_the_time() {
    for seed in 0..20 {
        let account = Account::new(seed);
        balancer(&account, "a1", &[IN_TREE], &["i-1"]);
        balancer(&account, "app/b", &[CONTROLLER], &["i-1"]);
        let theirs = balancer(&account, "app/c", &[OTHER], &["i-1"]);
        let faults = [
            Fault::throttle,
            Fault::lost_reply,
            Fault::stale_reads,
            Fault::short_pages,
        ];
        for fault in faults {
            account.inject(fault().with_probability(0.3));
        }
        waiter(&account).delete_until_drained(demo()).await.unwrap();
        assert_eq!(account.ids(Kind::LoadBalancer), [theirs], "seed {seed}");
        assert_eq!(
            account.ids(Kind::NetworkInterface),
            ["eni-app/c"],
            "seed {seed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_whole_cluster_left_goes_and_its_neighbour_is_untouched() {
    let account = account();
    let cluster = account.lived_in("demo").unwrap();
    let neighbour = account.lived_in("demo-blue").unwrap();
    let before = neighbour.snapshot();
    cluster.vanish();
    let left = || [Kind::ClassicLoadBalancer, Kind::LoadBalancer].map(|kind| cluster.ids(kind));
    assert!(left().iter().all(|ids| !ids.is_empty()));
    let mut expected = left().concat();
    expected.sort();

    let drained = waiter(&account).delete_until_drained(cluster.name()).await;
    assert_eq!(drained.unwrap().deleted(), expected);
    assert!(left().concat().is_empty());
    assert_eq!(neighbour.snapshot(), before);
}
