//! The log groups, their quiet window, and whether the name can be used again.

use eks_teardown::client::{Cluster, LogType, Operation};
use eks_teardown::{Fate, Kind, Outcome, Reusable};
use eks_teardown_mock::{Delay, Fault};

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn a_log_group_that_returns_despite_a_deny_goes_again_and_restarts_the_window() {
    let flushes = [60, 340, 620].map(secs);
    let stage = Stage::new(|it| it.log_retention(30).late_flushes(flushes)).brisk();
    let deny = r#"{"Statement":[{"Effect":"Deny","Action":"logs:CreateLogGroup","Resource":"*"}]}"#;
    stage
        .account
        .change(&stage.ours.node_role(), |it| it.with_policy("deny", deny))
        .unwrap();

    let report = stage.run(&destroy()).await;
    stage.assert_clean(&report);
    assert_eq!(
        (report.log_group_returns(), report.reusable()),
        (3, Reusable::Yes)
    );
    assert!(stage.first(Operation::DeleteLogGroup) > stage.gone_at("ci-a"));
    assert!(stage.account.elapsed() >= stage.gone_at(LOG_GROUP) + mins(5));
    stage.account.cluster("ci-a").logging().create().unwrap();
}

#[tokio::test(start_paused = true)]
async fn only_the_exact_names_go() {
    let stage = Stage::new(|it| it.logging().container_insights().node_group("main"));
    for name in [
        "/aws/eks/ci-a/cluster2",
        "/aws/eks/ci-a/cluster/archive",
        "/aws/eks/ci-a/app",
        "/aws/eks/CI-A/cluster",
        "/aws/containerinsights/ci-a/application-audit",
        "/aws/containerinsights/ci-a",
    ] {
        stage.account.create_log_group(name).unwrap();
    }
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_container_insights_group_that_returns_goes_again() {
    let stage = Stage::new(|it| it.container_insights());
    let name = "/aws/containerinsights/ci-a/host";
    stage.account.pin(Delay::ClusterDeletion, mins(2));
    stage.account.flush_logs_after(name, mins(6));
    let report = stage.run(&destroy()).await;
    stage.assert_clean(&report);
    assert!(stage.gone_at(name) > mins(6));
    assert!(stage.account.elapsed() >= stage.gone_at(name) + mins(5));
}

#[tokio::test(start_paused = true)]
async fn kept_logs_stay_untouched_and_the_name_is_not_reusable() {
    let stage = Stage::new(|it| it.logging());
    let report = stage.run(&destroy().keep_logs(true)).await;
    stage.assert_ended(&report, Outcome::Clean, &[LOG_GROUP]);
    assert_eq!(stage.writes_to(LOG_GROUP), []);
    assert_eq!(
        (entry(&report, LOG_GROUP).fate(), report.reusable()),
        (Fate::Kept, Reusable::No)
    );
    assert!(stage.account.elapsed() < stage.gone_at("ci-a") + mins(1));
}

#[tokio::test(start_paused = true)]
async fn the_window_is_skipped_only_if_logging_was_off_and_no_group_existed() {
    type Staging = fn(&Stage);
    let stagings: [(Staging, bool); 4] = [
        (|_| {}, false),
        (|it| it.account.create_log_group(LOG_GROUP).unwrap(), true),
        (
            |it| {
                it.account
                    .edit("ci-a", |it: Cluster| it.with_logging([LogType::Audit]))
                    .unwrap()
            },
            true,
        ),
        (|it| it.ours.vanish(), true),
    ];
    for (staging, watched) in stagings {
        let mut stage = Stage::new(|it| it.node_security_group());
        stage.may_change.push(LOG_GROUP.to_owned());
        staging(&stage);
        let report = stage.run(&destroy()).await;
        stage.assert_clean(&report);
        stage.assert_gone([LOG_GROUP]);
        assert_eq!(
            stage.account.elapsed() >= stage.gone_at("ci-a") + mins(5),
            watched
        );
        assert_eq!(report.reusable(), Reusable::Yes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_that_first_finds_nothing_still_catches_the_late_flush() {
    let stage = Stage::new(|it| it.logging().late_flushes([secs(170)]));
    stage.ours.terraform_destroy().await.unwrap();
    let report = stage.run(&sweep()).await;
    stage.assert_clean(&report);
    tokio::time::sleep(mins(10)).await;
    stage.account.cluster("ci-a").logging().create().unwrap();
}

#[tokio::test(start_paused = true)]
async fn time_in_which_the_logs_cannot_be_read_is_not_quiet() {
    let stage = Stage::new(|it| it.logging().late_flushes([]));
    stage.ours.vanish();
    let fault = Fault::throttle().on(Operation::DescribeLogGroups);
    stage.account.inject(fault.after(mins(1)).lasting(mins(5)));
    stage.assert_clean(&stage.run(&sweep()).await);
    assert!(stage.account.elapsed() >= mins(11));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_never_stops_returning_ends_at_the_deadline() {
    let mut stage = Stage::new(|it| it.logging().late_flushes((1..40).map(mins)));
    stage.set(|it| it.timeout(mins(20)));
    stage.ours.vanish();
    let report = stage.run(&sweep()).await;
    assert_eq!(report.outcome(), Outcome::Incomplete, "{report}");
    assert_ne!(report.reusable(), Reusable::Yes);
    assert!(report.log_group_returns() > 15);
}

#[tokio::test(start_paused = true)]
async fn verify_calls_the_name_reusable_only_on_a_whole_window() {
    let stage = Stage::new(|it| it.logging());
    assert_eq!(stage.verify(&destroy()).await.reusable(), Reusable::No);
    let report = stage.run(&destroy()).await;

    assert_eq!(stage.verify(&sweep()).await.reusable(), Reusable::Unknown);
    let recorded = stage
        .teardown
        .verify(report.inventory(), &sweep())
        .await
        .unwrap();
    assert_eq!(recorded.reusable(), Reusable::Yes);
    assert_says(recorded, &["EKS and CloudWatch Logs"]);
    let began = stage.account.elapsed();
    assert_eq!(
        stage.verify(&sweep().quiet_for(mins(2))).await.reusable(),
        Reusable::Yes
    );
    assert!(stage.account.elapsed() >= began + mins(2));

    stage.account.flush_logs_after(LOG_GROUP, secs(110));
    let watched = stage.verify(&sweep().quiet_for(mins(2))).await;
    assert_eq!(
        (watched.outcome(), watched.reusable()),
        (Outcome::Remains, Reusable::No)
    );
    let recorded = stage
        .teardown
        .verify(report.inventory(), &sweep())
        .await
        .unwrap();
    assert_eq!(recorded.reusable(), Reusable::No);
}

#[tokio::test(start_paused = true)]
async fn a_window_that_was_cut_short_is_not_recorded() {
    let stage = Stage::new(|it| it.logging().late_flushes([]));
    stage.ours.vanish();
    let plan = stage.plan(&sweep()).await;
    let report = stage
        .teardown
        .run_until(plan, tokio::time::sleep(mins(4)))
        .await;
    stage.assert_ended(&report, Outcome::Incomplete, &[]);
    assert_ne!(report.reusable(), Reusable::Yes);
    let verified = stage
        .teardown
        .verify(report.inventory(), &sweep())
        .await
        .unwrap();
    assert_eq!(verified.reusable(), Reusable::Unknown);
}

#[tokio::test(start_paused = true)]
async fn with_log_groups_skipped_reuse_is_unknown() {
    let mut stage = Stage::new(|it| it.logging());
    stage.set(|it| it.skip(Kind::LogGroup));
    let report = stage.run(&destroy()).await;
    stage.assert_ended(&report, Outcome::CleanButSkipped, &[LOG_GROUP]);
    assert_eq!(report.reusable(), Reusable::Unknown);
}

#[tokio::test(start_paused = true)]
async fn a_cloudformation_stack_keeps_the_name_and_the_report_says_how_to_remove_it() {
    let stage = Stage::new(|it| it.tag("aws:cloudformation:stack-name", "eksctl-ci-a-cluster"));
    let report = stage.run(&destroy()).await;
    stage.assert_clean(&report);
    let verified = stage
        .teardown
        .verify(report.inventory(), &sweep())
        .await
        .unwrap();
    for report in [report, verified] {
        assert_eq!(report.reusable(), Reusable::No);
        assert_says(
            report,
            &["aws cloudformation delete-stack --stack-name eksctl-ci-a-cluster"],
        );
    }
}
