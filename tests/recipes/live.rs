//! Rehearses the live check.

use std::future::pending;
use std::process::Command;
use std::time::Duration;

use eks_teardown::client::{Filter, Operation, OrAbsent, VpcPartKind};
use eks_teardown::mock::{Account, Fault, Kind};
use eks_teardown::{ErrorKind, Result};
use eks_teardown_testkit::{Contract, LivedIn, MockStage, Moto};
use tokio::time::sleep;

use crate::examples::live_check::live_check;
use crate::on_moto::{self, Running, consent};
use crate::program::{self, args};

const QUICKLY: &str = "live_check --quiet-for 1s --patience 20s";
const BEYOND_MOTO: &str = "security-group-in-use,balancer-protection,missing-cluster-listings";

#[test]
fn on_the_mock_it_times_the_three_returns() {
    let ran = program::run("live_check");
    ran.ended(0).said(&[
        "all times are simulated",
        "passed    cluster",
        "Return 1 came at ",
        "Return 3 came at 2m",
        "Returns of the log group: 3.",
        "Nothing is left.",
    ]);
    assert!(!ran.stdout.contains("MISSED"));
    assert_eq!(program::run("live_check").stdout, ran.stdout);
}

#[test]
fn bad_input_is_refused_before_anything_is_made() {
    for (flags, cause) in [
        ("--without logs", "no check logs"),
        ("--patience 2days", "24h"),
    ] {
        program::run(&format!("live_check {flags}"))
            .ended(2)
            .complained(cause);
    }
}

async fn on_the_mock(account: &Account, stop: impl Future<Output = ()>) -> Result<()> {
    live_check(
        &account.clients(),
        &MockStage::new(account),
        &args(""),
        stop,
        |line| println!("{line}"),
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn stopped_at_any_moment_it_leaves_nothing_even_once_eks_has_flushed() {
    for seconds in (0..).step_by(37) {
        let account = Account::new(seconds);
        account.add_foreign(16);
        let before = account.snapshot();
        let outcome = on_the_mock(&account, sleep(Duration::from_secs(seconds))).await;
        sleep(Duration::from_secs(2 * 3600)).await;
        assert_eq!(account.snapshot().ids(), before.ids(), "after {seconds} s");
        assert_eq!(account.count(Operation::DeleteServiceLinkedRole), 0);
        match outcome {
            Ok(()) => return assert!(seconds > 900),
            Err(error) => assert_eq!(error.message(), "interrupted"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_measurement_is_cleaned_up_after() {
    let account = Account::new(1);
    account.inject(Fault::deny().on(Operation::DeleteCluster));
    let outcome = on_the_mock(&account, pending()).await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Denied);
    sleep(Duration::from_secs(3600)).await;
    for kind in [Kind::Cluster, Kind::LogGroup] {
        assert_eq!(account.ids(kind), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_leftover_is_a_failure_of_its_own() {
    let account = Account::new(1);
    account.inject(Fault::deny().on(Operation::DeleteLogGroup));
    let error = on_the_mock(&account, pending()).await.unwrap_err();
    assert!(error.message().contains("left over"), "{error}");
}

/// What moto holds of the main kinds that the check makes.
async fn census(moto: &Moto) -> Result<Vec<String>> {
    let clients = moto.clients();
    let (ec2, mut found) = (clients.ec2()?, Vec::new());
    let any: &[Filter] = &[];
    macro_rules! list {
        ($($page:expr => $id:ident;)*) => {$(
            found.extend($page.await?.items().iter().map(|it| it.$id().to_owned()));
        )*};
    }
    list! {
        clients.eks().list_clusters(None) => as_str;
        clients.logs()?.describe_log_groups("/", None) => name;
        clients.elb()?.describe_load_balancers(None) => name;
        clients.elbv2()?.describe_load_balancers(None) => name;
        clients.iam()?.list_instance_profiles(None) => name;
        ec2.describe_vpc_parts(VpcPartKind::Vpc, any, None) => id;
        ec2.describe_security_groups(any, None) => id;
        ec2.describe_launch_templates(any, None) => id;
        ec2.describe_volumes(any, None) => id;
    }
    found.sort();
    Ok(found)
}

#[tokio::test]
async fn on_moto_it_passes_and_leaves_the_account_as_it_was() {
    let moto = Moto::start();
    let lived = LivedIn::stage(&moto, "demo").await;
    let before = census(&moto).await.unwrap();
    let line = format!("{QUICKLY} --without {BEYOND_MOTO} {}", consent());
    let ran = on_moto::run(&moto, &line);
    ran.ended(0).said(&[
        "cost money",
        "Everything is named or tagged ekt-",
        "passed    cluster",
        "Returns of the log group: 0.",
        "Nothing is left.",
    ]);
    assert_eq!(
        ran.stdout.matches("passed ").count(),
        Contract::checks().count() - 3
    );
    assert_eq!(census(&moto).await.unwrap(), before);
    for others in [lived.owned(), lived.bystanders()] {
        assert_eq!(lived.existing(others).await, others);
    }
}

fn only(check: &str) -> String {
    let others: Vec<_> = Contract::checks().filter(|it| *it != check).collect();
    format!("--without {} {}", others.join(","), consent())
}

#[tokio::test]
async fn on_moto_a_failed_check_is_named_and_cleaned_up_after() {
    let moto = Moto::start();
    let before = census(&moto).await.unwrap();
    let ran = on_moto::run(&moto, &format!("{QUICKLY} {}", only("balancer-protection")));
    ran.ended(1).complained("that failed: 1");
    ran.said(&["FAILED    balancer-protection", "Nothing is left."]);
    assert_eq!(census(&moto).await.unwrap(), before);
}

#[tokio::test]
async fn on_moto_a_signal_is_cleaned_up_after_even_with_no_one_reading() {
    let moto = Moto::start();
    let before = census(&moto).await.unwrap();
    let iam = moto.clients().iam().unwrap().clone();
    for signal in ["INT", "TERM"] {
        let line = format!(
            "live_check --quiet-for 8s --patience 20s {}",
            only("identity")
        );
        let mut running = Running::start(&moto, &line);
        let making = running.until("Making the cluster");
        let name = making.split([' ', ',']).nth(3).unwrap();
        running.until("It was gone after");
        iam.get_role(name).await.unwrap();

        running.stdout = None;
        let kill = format!("kill -{signal} {}", running.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(running.status(), Some(1));
        assert_eq!(census(&moto).await.unwrap(), before);
        assert_eq!(iam.get_role(name).await.or_absent().unwrap(), None);
    }
}
