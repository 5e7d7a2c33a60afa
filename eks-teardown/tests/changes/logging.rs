//! Switching control-plane logs in place.

use eks_teardown::client::{
    Cluster, HealthIssue, LogType, LogType::*, Operation::UpdateClusterConfig,
};
use eks_teardown::{ErrorKind, Logging};
use eks_teardown_mock::{Fault, Outcome};

use crate::stage::*;

fn logging(stage: &Stage) -> Logging {
    Logging::new(stage.account.eks(), stage.cluster.name())
}

#[tokio::test(start_paused = true)]
async fn one_update_changes_the_named_logs_and_nothing_else() {
    let stage = Stage::new();
    let (before, record) = (
        stage.account.snapshot(),
        stage.account.get::<Cluster>("ci-a").unwrap(),
    );
    let all = logging(&stage).enable(LogType::ALL);
    tokio::spawn(async move { all.apply().await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(stage.writes(), [UpdateClusterConfig]);

    let switched = logging(&stage)
        .enable([Api])
        .disable([Scheduler, Authenticator])
        .apply()
        .await
        .unwrap();
    assert_eq!(switched.enabled(), [Api, Audit, ControllerManager]);
    assert!(switched.update_id().is_some());
    assert_eq!(before.changed_in(&stage.account.snapshot()), ["ci-a"]);
    assert_eq!(
        stage.account.get("ci-a"),
        Some(record.with_logging([Api, Audit, ControllerManager]))
    );
}

#[tokio::test(start_paused = true)]
async fn what_is_already_set_takes_no_write() {
    let stage = Stage::new();
    let switched = logging(&stage).disable(LogType::ALL).apply().await.unwrap();
    assert_eq!(switched.to_string(), "logs on: none (no update was needed)");
    assert_eq!(stage.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn another_update_is_waited_out_even_if_it_fails_and_the_status_hides_it() {
    let stage = Stage::new();
    stage.cluster.start_unseen_update(minutes(10)).unwrap();
    stage
        .account
        .fail_next_update("ci-a", HealthIssue::new("Theirs"));
    assert_eq!(
        logging(&stage)
            .enable([Audit])
            .apply()
            .await
            .unwrap()
            .enabled(),
        [Audit]
    );
    assert_eq!(stage.writes(), [UpdateClusterConfig]);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_slips_in_first_is_waited_out() {
    let stage = Stage::new();
    let cluster = stage.cluster.clone();
    stage.account.before_call(UpdateClusterConfig, 1, move |_| {
        drop(cluster.start_update(minutes(5)))
    });
    logging(&stage).enable([Audit]).apply().await.unwrap();
    let outcomes = Vec::from_iter(stage.account.writes().iter().map(|it| it.outcome()));
    assert_eq!(
        outcomes,
        [Outcome::Failed(ErrorKind::InUse), Outcome::Succeeded]
    );
}

#[tokio::test(start_paused = true)]
async fn a_setting_that_is_about_to_change_does_not_count_as_set() {
    let stage = Stage::new();
    stage.account.inject(Fault::stale_reads());
    stage
        .stop_after(
            UpdateClusterConfig,
            1,
            logging(&stage).enable([Audit]).apply(),
        )
        .await;
    assert!(
        logging(&stage)
            .disable([Audit])
            .apply()
            .await
            .unwrap()
            .update_id()
            .is_some()
    );
    assert_eq!(
        logging(&stage)
            .enable([Audit])
            .apply()
            .await
            .unwrap()
            .enabled(),
        [Audit]
    );
    assert_eq!(stage.writes(), [UpdateClusterConfig; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_and_a_change_that_another_has_just_made_are_successes() {
    let stage = Stage::new();
    stage
        .account
        .inject(Fault::lost_reply().on(UpdateClusterConfig).times(1));
    assert_eq!(
        logging(&stage)
            .enable([Audit])
            .apply()
            .await
            .unwrap()
            .enabled(),
        [Audit]
    );

    stage
        .account
        .before_call(UpdateClusterConfig, 1, |account| {
            account
                .edit("ci-a", |it: Cluster| it.with_logging([Api]))
                .unwrap();
        });
    assert_eq!(
        logging(&stage)
            .enable([Api])
            .apply()
            .await
            .unwrap()
            .update_id(),
        None
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_or_endless_update_is_an_error() {
    let stage = Stage::new();
    stage
        .account
        .fail_next_update("ci-a", HealthIssue::new("AccessDenied"));
    fails(
        logging(&stage).enable([Api]).apply().await,
        ErrorKind::Failed,
        &["AccessDenied"],
    );
    let theirs = stage.cluster.start_update(minutes(60)).unwrap();
    fails(
        logging(&stage)
            .enable([Api])
            .timeout(minutes(5))
            .apply()
            .await,
        ErrorKind::TimedOut,
        &[&theirs],
    );
}

#[tokio::test(start_paused = true)]
async fn bad_log_types_are_refused_before_any_request() {
    let stage = Stage::new();
    fails(
        logging(&stage)
            .disable([LogType::from("audt")])
            .apply()
            .await,
        ErrorKind::InvalidInput,
        &["audt", "audit"],
    );
    fails(
        logging(&stage).enable([Api]).disable([Api]).apply().await,
        ErrorKind::InvalidInput,
        &["both"],
    );
    assert_eq!(stage.account.calls(), []);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_takes_the_name_meanwhile_is_left_alone() {
    let stage = Stage::new();
    stage.cluster.start_update(minutes(10)).unwrap();
    let cluster = stage.cluster.clone();
    stage.account.after(minutes(1), move |account| {
        cluster.vanish();
        account.cluster("ci-a").create().unwrap();
    });
    fails(
        logging(&stage).enable([Api]).apply().await,
        ErrorKind::AlreadyExists,
        &["another cluster"],
    );
    assert_eq!(stage.writes(), []);
}
