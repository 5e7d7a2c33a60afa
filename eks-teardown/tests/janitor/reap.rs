//! What a reap takes, passes over, and reports.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use eks_teardown::client::{Cluster, Operation};
use eks_teardown::{Guard, Janitor, Outcome, Remedy, Teardown, Volumes};
use eks_teardown_mock::{Account, Distribution, Fault, Kind, Maker, VolumeSetup};
use serde_json::json;
use tokio::time::sleep;

use crate::stage::*;

const EXPIRES: &str = "eks-teardown/expires";

#[tokio::test(start_paused = true)]
async fn it_sweeps_what_is_dead_and_passes_over_the_rest() {
    let account = Account::new(1);
    let east = account.in_region("us-east-1");
    let gone = [dead(&account, "ci-a"), dead(&east, "ci-b")];
    let young = account.cluster("ci-young").age(HOUR / 2).logging();
    let (young, protected) = (young.create().unwrap(), dead(&account, "ci-protected"));
    young.vanish();
    account.protect(&protected.log_group()).unwrap();
    let stay = [
        young,
        protected,
        dead(&account, "other"),
        east.lived_in("ci-a").unwrap(),
    ];
    let before = stay.each_ref().map(|it| it.snapshot());

    let heard = Arc::new(Mutex::new(BTreeSet::new()));
    let ear = heard.clone();
    let janitor = janitor_of([&account, &east])
        .matching("ci-*")
        .matching("none")
        .on_event(move |it| {
            let name = it.cluster().map_or("", |name| name.as_str());
            ear.lock()
                .unwrap()
                .insert(format!("{}/{name}", it.region()));
        });
    let plan = janitor.plan(&janitor.list().await.unwrap()).await.unwrap();
    says(&plan, "/aws/eks/ci-b/cluster");
    says(
        &plan,
        "2 dead names to sweep, 0 live clusters to destroy, 3 passed over",
    );
    assert_eq!((plan.exit_code(), account.writes().len()), (0, 0));

    // A program may want to spawn it.
    let reaping = tokio::spawn(async move { janitor.reap(plan).await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(reaping.exit_code(), 0, "{reaping}");
    assert!(gone.iter().all(|it| it.snapshot().is_empty()), "{reaping}");
    assert_eq!(
        stay[1..].iter().map(|it| it.snapshot()).collect::<Vec<_>>(),
        before[1..]
    );
    assert!(account.exists(&stay[0].log_group()));
    passed_over(&reaping, "ci-young", "too young");
    passed_over(&reaping, "ci-protected", "deletion protection");
    passed_over(&reaping, "ci-a", "it is live");
    says(&reaping, "No name matches none");
    let heard = Vec::from_iter(heard.lock().unwrap().clone());
    assert_eq!(
        heard,
        [
            "us-east-1/",
            "us-east-1/ci-b",
            "us-west-2/",
            "us-west-2/ci-a"
        ]
    );

    let json = serde_json::to_value(&reaping).unwrap();
    assert_eq!(
        json!([
            json["document"],
            json["version"],
            json["reports"][1]["outcome"],
            json["passed_over"][2]["guard"]
        ]),
        json!(["reaping", 1, "clean", "protection"]),
    );
}

#[tokio::test(start_paused = true)]
async fn a_name_that_is_taken_after_the_scan_is_left_alone() {
    type Taker = fn(&Account);
    let takers: [Taker; 5] = [
        |it| {
            drop(
                it.create_alias("alias/eks/ci-a", &it.add_key("next"))
                    .unwrap(),
            )
        },
        |it| drop(it.cluster("ci-a").create().unwrap()),
        |it| drop(it.add_self_managed_cluster("ci-a", Distribution::HandBuilt, false)),
        |it| it.register_cluster("ci-a").unwrap(),
        |it| drop(begin_eksctl(it, "ci-a")),
    ];
    for (index, take) in takers.into_iter().enumerate() {
        for after_the_plan in [false, true] {
            let account = Account::new(1);
            dead(&account, "ci-a");
            let janitor = janitor(&account);
            let listing = janitor.list().await.unwrap();
            if !after_the_plan {
                take(&account);
            }
            let plan = janitor.plan(&listing).await.unwrap();
            if after_the_plan {
                take(&account);
            }
            let reaping = janitor.reap(plan).await.unwrap();
            let seen = (
                account.writes().len(),
                reaping.exit_code(),
                reaping.passed_over().len(),
            );
            assert_eq!(seen, (0, 0, 1), "{index}, {after_the_plan}:\n{reaping}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_comes_alive_halfway_changes_no_exit_code() {
    let account = Account::new(1);
    dead(&account, "ci-a");
    account.before_call(Operation::DeleteLogGroup, 1, |it| {
        it.after(Duration::from_secs(5), |it| {
            drop(it.cluster("ci-a").logging().create().unwrap())
        });
    });
    let reaping = reap(&janitor(&account)).await;
    assert_eq!(
        (reaping.exit_code(), reaping.reports().len()),
        (0, 1),
        "{reaping}"
    );
    passed_over(&reaping, "ci-a", "newer cluster");
    assert!(account.exists("/aws/eks/ci-a/cluster"));
}

#[tokio::test(start_paused = true)]
async fn only_a_provider_that_a_maker_tagged_for_a_dead_name_goes() {
    let account = Account::new(1);
    let eksctl = |name| ("alpha.eksctl.io/cluster-name", name);
    let go = [
        dead_provider(&account, "ci-a", &[eksctl("ci-a")]),
        dead_provider(&account, "ci-b", &[("Name", "ci-b-eks-irsa")]),
    ];
    let live = account.cluster("prod").oidc_provider().create().unwrap();
    let stay = [
        dead_provider(&account, "ci-untagged", &[]),
        dead_provider(
            &account,
            "ci-c",
            &[eksctl("ci-c"), ("Name", "prod-eks-irsa")],
        ),
        dead_provider(
            &account,
            "ci-kept",
            &[eksctl("ci-kept"), ("eks-teardown/keep", "")],
        ),
        dead_provider(&account.in_region("eu-west-1"), "ci-a", &[eksctl("ci-a")]),
        live.oidc_provider().unwrap(),
    ];
    account.tag(&stay[4], "Name", "ci-a-eks-irsa").unwrap();

    let listing = janitor(&account).list().await.unwrap();
    let unattributed = BTreeSet::from_iter(listing.unattributed().iter().map(|it| it.id()));
    assert_eq!(
        unattributed,
        BTreeSet::from([&*stay[0], &stay[1]]),
        "{listing}"
    );
    let reaping = reap(&janitor(&account)).await;
    assert_eq!(reaping.exit_code(), 0, "{reaping}");
    assert!(go.iter().all(|it| !account.exists(it)), "{reaping}");
    assert!(stay.iter().all(|it| account.exists(it)), "{reaping}");
    passed_over(&reaping, "ci-kept", "kept");
}

#[tokio::test(start_paused = true)]
async fn a_provider_stays_unless_every_issuer_can_be_read_again() {
    for denied in [false, true] {
        let account = Account::new(1);
        let arn = dead_provider(&account, "ci-a", &[("Name", "ci-a-eks-irsa")]);
        account.cluster("prod").create().unwrap();
        let janitor = janitor(&account);
        let plan = janitor.plan(&janitor.list().await.unwrap()).await.unwrap();
        let whole = serde_json::to_string(&plan).unwrap();
        says(&whole, "no cluster has its issuer");
        assert!(!whole.contains("so its OIDC provider"), "{plan}");
        if denied {
            account.inject(
                Fault::deny()
                    .on(Operation::DescribeCluster)
                    .on_resource("prod"),
            );
        } else {
            let issuer = format!("https://{}", arn.split_once("oidc-provider/").unwrap().1);
            account
                .edit("prod", |it: Cluster| it.with_issuer(Some(&issuer)))
                .unwrap();
        }
        let reaping = janitor.reap(plan).await.unwrap();
        assert!(account.exists(&arn));
        assert_eq!(reaping.exit_code(), if denied { 3 } else { 0 }, "{reaping}");
    }
}

#[tokio::test(start_paused = true)]
async fn live_clusters_go_only_when_asked_and_due() {
    let account = Account::new(1);
    let cluster = |name, hours: u32| account.cluster(name).age(HOUR * hours);
    let all = [
        cluster("ci-expired", 1).tag(EXPIRES, "2001-02-03T04:05:06+01:00"),
        cluster("ci-dated", 1).tag(EXPIRES, "2001-02-03"),
        cluster("ci-old", 9),
        cluster("ci-later", 1).tag(EXPIRES, "2999-01-01T00:00:00Z"),
        cluster("ci-odd", 1).tag(EXPIRES, "1"),
        cluster("ci-kept", 9).tag("eks-teardown/keep", ""),
        cluster("ci-protected", 9).protected(),
    ];
    let all = all.map(|it| it.create().unwrap());
    let left = || all.iter().filter(|it| it.exists()).count();

    let _ = reap(&janitor(&account).older_than(HOUR)).await;
    let refused = reap(&janitor(&account).live(true).max_live(1)).await;
    assert_eq!(
        (refused.exit_code(), refused.refusals()[0].guard()),
        (4, Guard::TooMany)
    );
    assert_eq!(
        serde_json::to_value(&refused).unwrap()["refusals"][0]["guard"],
        "too-many"
    );
    let refusal = &refused.refusals()[0];
    assert_eq!(refusal.remedy(), Some(&Remedy::MaxLive(2)));
    assert!(refusal.reason().ends_with("--max-live 2.") && !refusal.detail().contains("--"));
    assert!(account.writes().is_empty());

    let reaping = reap(&janitor(&account).live(true).max_live(2)).await;
    assert_eq!(
        (reaping.exit_code(), left(), all[2].exists()),
        (0, 5, true),
        "{reaping}"
    );
    passed_over(&reaping, "ci-odd", "not a time");
    let reaping = reap(
        &janitor(&account)
            .live(true)
            .max_live(1)
            .older_than(HOUR * 8),
    )
    .await;
    assert_eq!(
        (reaping.exit_code(), left(), all[2].exists()),
        (0, 4, false),
        "{reaping}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_destroy_is_bound_to_the_cluster_and_the_expiry_that_were_seen() {
    for (replaced, after_the_plan) in [(true, false), (true, true), (false, true)] {
        let account = Account::new(1);
        let expired = account.cluster("ci-a").tag(EXPIRES, "2001-02-03");
        let first = expired.clone().create().unwrap();
        let janitor = janitor(&account).live(true);
        let listing = janitor.list().await.unwrap();
        let early = janitor.plan(&listing).await.unwrap();
        assert_eq!(early.live_clusters(), 1);
        if replaced {
            first.vanish();
            expired.create().unwrap();
        } else {
            account.tag("ci-a", EXPIRES, "2999-01-01").unwrap();
        }
        let late = janitor.plan(&listing).await.unwrap();
        let reaping = janitor
            .reap(if after_the_plan { early } else { late })
            .await
            .unwrap();
        assert_eq!(
            (account.writes().len(), reaping.passed_over().len()),
            (0, 1),
            "{reaping}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_exit_code_is_the_worst_and_a_stuck_run_stalls_no_other() {
    for (fault, code) in [(Fault::deny(), 1), (Fault::hang(), 3)] {
        let account = Account::new(1);
        let (stuck, other) = (dead(&account, "ci-a"), dead(&account, "ci-b"));
        account.inject(
            fault
                .on(Operation::DeleteLogGroup)
                .on_resource(stuck.log_group()),
        );
        let teardown = Teardown::new(account.clients()).timeout(Duration::from_secs(900));
        let reaping = reap(&Janitor::new([teardown]).matching("*").options(quick())).await;
        assert_eq!(reaping.exit_code(), code, "{reaping}");
        assert_eq!(reaping.reports()[1].outcome(), Outcome::Clean);
        assert!(other.snapshot().is_empty());
        assert!(
            reaping.to_string().lines().all(|it| it.len() <= 100),
            "{reaping}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn volumes_and_kept_ids_work_as_on_one_cluster() {
    for volumes in [Volumes::Keep, Volumes::DeleteAll] {
        let account = Account::new(1);
        let cluster = account.cluster("ci-a").logging().create().unwrap();
        let [data, kept] =
            ["db/data", "db/kept"].map(|it| cluster.add_volume(VolumeSetup::new(it)));
        cluster.vanish();
        sleep(HOUR * 2).await;
        let janitor = Janitor::new([Teardown::new(account.clients()).keep(&kept)]);
        let reaping = reap(&janitor.matching("*").options(quick().volumes(volumes))).await;
        assert_eq!(reaping.exit_code(), 0, "{reaping}");
        assert_eq!(
            (account.exists(&data), account.exists(&kept)),
            (volumes == Volumes::Keep, true)
        );
        assert!(account.ids(Kind::LogGroup).is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn with_everything_included_the_makers_can_create_again() {
    for maker in [Maker::Eksctl, Maker::TerraformModule] {
        let account = Account::new(1);
        let cluster = account.cluster("ci-a").made_by(maker);
        cluster.clone().create().unwrap().vanish();
        sleep(HOUR * 2).await;
        assert!(cluster.clone().create().is_err());
        let kinds = eks_teardown::Kind::INCLUDABLE.iter().copied();
        let teardown = kinds.fold(Teardown::new(account.clients()), Teardown::include);
        let reaping = reap(&Janitor::new([teardown]).matching("*").options(quick())).await;
        assert_eq!(reaping.exit_code(), 0, "{reaping}");
        assert_eq!(
            cluster.create().err().map(|it| it.to_string()),
            None,
            "{reaping}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_goes_if_the_last_look_fails() {
    let account = Account::new(1);
    dead(&account, "ci-a");
    let janitor = janitor(&account);
    let plan = janitor.plan(&janitor.list().await.unwrap()).await.unwrap();
    account.inject(Fault::deny().on(Operation::ListStacks));
    let reaping = janitor.reap(plan).await.unwrap();
    assert_eq!((reaping.exit_code(), account.writes().len()), (3, 0));
    says(reaping, "cloudformation:ListStacks");
}
