//! One suite, on the mock and on the SDK.

use std::time::Duration;

use eks_teardown_core::{Clock, ErrorKind, LogsApi};
use eks_teardown_mock::Account;
use eks_teardown_testkit::{CheckOutcome, Contract, MockStage, Moto, SdkStage};

/// moto's changes show at once, so this only bounds how long a failure takes.
const PATIENCE: Duration = Duration::from_secs(30);

/// moto refuses neither delete, and has none of these answers for a missing cluster.
const BEYOND_MOTO: [&str; 3] = [
    "security-group-in-use",
    "balancer-protection",
    "missing-cluster-listings",
];

#[tokio::test]
async fn holds_on_moto() {
    let moto = Moto::start();
    let stage = SdkStage::new(&moto.config()).patience(PATIENCE);
    let contract = Contract::new(&Clock::system())
        .patience(PATIENCE)
        .without(BEYOND_MOTO)
        .unwrap();
    let report = contract.run(&moto.clients(), &stage).await;
    assert!(report.passed(), "{report}");
    assert_eq!(stage.made(), []);
}

#[tokio::test(start_paused = true)]
async fn holds_on_the_mock() {
    for seed in 0..5 {
        let account = Account::new(seed);
        let report = Contract::new(account.clients().clock())
            .run(&account.clients(), &MockStage::new(&account))
            .await;
        assert!(report.passed(), "seed {seed}:\n{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_reported_and_cleaned_up_after_and_spares_the_rest_of_the_account() {
    struct Mute;
    impl LogsApi for Mute {}

    let account = Account::new(1);
    account.add_foreign(80);
    let before = account.snapshot();
    let contract = Contract::new(account.clients().clock());
    let report = contract
        .run(
            &account.clients().with_logs(Mute),
            &MockStage::new(&account),
        )
        .await;

    let failed = report
        .results
        .iter()
        .filter(|result| matches!(result.outcome, CheckOutcome::Failed(_)));
    assert_eq!(
        failed.map(|result| result.name).collect::<Vec<_>>(),
        ["log-groups", "log-group-pages"]
    );
    assert!(!report.passed());
    let after = account.snapshot();
    assert_eq!(before.changed_in(&after), [""; 0]);
    let ours = after.filter(|resource| {
        resource
            .tags()
            .iter()
            .any(|(key, _)| key.starts_with(contract.prefix()))
    });
    assert_eq!(ours.ids(), [""; 0]);
}

#[test]
fn an_unknown_check_cannot_be_left_out() {
    let error = Contract::new(&Clock::system())
        .without(["log-group"])
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
