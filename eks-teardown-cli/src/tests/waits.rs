//! The three waiters, and the guards on deleting a cluster's log group.

use std::time::Duration;

use eks_teardown::client::{LogGroup, Operation};
use eks_teardown_mock::{Account, BalancerSetup, Fault, ServiceLinkedRole};
use serde_json::json;
use tokio::time::sleep;

use super::{Desk, MINUTE};

const GROUP: &str = "/aws/eks/ci-a/cluster";
const DELETE: &str = "wait log-group /aws/eks/ci-a/cluster --delete --yes";

/// What Terraform does ahead of creating a cluster.
fn make_configured(account: &Account) {
    account.put(LogGroup::new(GROUP).with_retention_days(30));
}

#[tokio::test(start_paused = true)]
async fn a_live_clusters_group_is_refused_and_so_is_one_whose_cluster_cannot_be_read() {
    let desk = Desk::new();
    let builder = desk.account.cluster("ci-a").logging().container_insights();
    builder.create().unwrap();
    assert!(desk.ends(DELETE, 4).await.contains("ci-a is ACTIVE"));
    let insights = "wait log-group /aws/containerinsights/ci-a/host --delete --yes";
    desk.ends(insights, 4).await;
    let denial = Fault::deny().on(Operation::DescribeCluster);
    desk.account.inject(denial);
    desk.ends(DELETE, 3).await;
    desk.assert_no_write();
}

#[tokio::test(start_paused = true)]
async fn a_deleting_cluster_is_waited_for_and_its_group_deleted_at_each_return() {
    let desk = Desk::new();
    let builder = desk.account.cluster("ci-a").logging().log_retention(30);
    let cluster = builder.late_flushes([MINUTE * 2]).create().unwrap();
    cluster.start_deletion().unwrap();
    let too_new = format!("{DELETE} --created-before 2001-01-01T00:00:00Z");
    desk.ends(&too_new, 4).await;
    let ending = desk.run(DELETE, 0).await;
    assert_eq!(ending.document["deletes"], 2);
    assert_eq!(ending.document["returns"], 1);
    assert!(desk.account.writes()[0].at() >= desk.account.gone_at("ci-a").unwrap());
    assert!(!desk.account.exists(GROUP));
}

#[tokio::test(start_paused = true)]
async fn a_young_configured_group_goes_only_when_vouched_for() {
    for (age, flags, code) in [
        (29, "", 4),
        (29, " --created-before 2001-01-01T00:00:00Z", 4),
        (29, " --created-before 2999-01-01T00:00:00Z", 0),
        (29, " --delete-configured-logs", 0),
        (31, "", 0),
    ] {
        let desk = Desk::new();
        make_configured(&desk.account);
        sleep(MINUTE * age).await;
        let said = desk.ends(&format!("{DELETE}{flags}"), code).await;
        assert_eq!(desk.account.exists(GROUP), code != 0);
        let advised = said.contains("--created-before or --delete-configured-logs");
        assert_eq!(advised, code != 0, "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_returns_configured_stays_unless_that_is_allowed() {
    for (flags, code) in [("", 1), (" --delete-configured-logs", 0)] {
        let desk = Desk::new();
        desk.account.create_log_group(GROUP).unwrap();
        desk.account.after(MINUTE, make_configured);
        desk.ends(&format!("{DELETE}{flags}"), code).await;
        assert_eq!(desk.account.exists(GROUP), code != 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_replaced_during_the_question_stays() {
    let desk = Desk::new().answering(MINUTE * 2, true);
    desk.account.create_log_group(GROUP).unwrap();
    desk.account.after(MINUTE, |account| {
        account.remove(GROUP).unwrap();
        make_configured(account);
    });
    let text = desk.ends(&DELETE.replace(" --yes", ""), 4).await;
    assert!(text.contains("the next cluster's"));
    desk.assert_no_write();
}

#[tokio::test(start_paused = true)]
async fn a_newer_cluster_keeps_its_group_whatever_the_flags() {
    let desk = Desk::new();
    desk.account.create_log_group(GROUP).unwrap();
    desk.account.after(MINUTE, |account| {
        let newer = account.cluster("ci-a").age(Duration::ZERO);
        newer.logging().create().unwrap();
    });
    let line = format!("{DELETE} --delete-configured-logs");
    assert!(desk.ends(&line, 1).await.contains("newer cluster"));
    assert_eq!(desk.account.count(Operation::DeleteLogGroup), 1);
    assert!(desk.account.exists(GROUP));
}

#[tokio::test(start_paused = true)]
async fn protection_yields_to_its_flag_and_the_keep_tag_to_none() {
    let desk = Desk::new();
    desk.account.create_log_group(GROUP).unwrap();
    desk.account.protect(GROUP).unwrap();
    desk.ends(&format!("wait log-group {GROUP}"), 1).await;
    assert!(desk.ends(DELETE, 4).await.contains("--disable-protection"));
    let line = format!("{DELETE} --disable-protection --delete-configured-logs");
    desk.account.tag(GROUP, "eks-teardown/keep", "").unwrap();
    desk.ends(&line, 4).await;
    desk.assert_no_write();
    desk.account.untag(GROUP, "eks-teardown/keep").unwrap();
    desk.ends(&line, 0).await;
    assert!(!desk.account.exists(GROUP));
}

#[tokio::test(start_paused = true)]
async fn watching_deletes_nothing_and_says_what_it_last_saw() {
    let desk = Desk::new();
    desk.account.create_log_group(GROUP).unwrap();
    let line = format!("wait log-group {GROUP} --timeout 10m");
    let error = &desk.run(&line, 3).await.document["error"];
    assert_eq!(error["kind"], "timed-out");
    assert!(error["last_seen"].as_str().unwrap().contains("exists"));
    desk.assert_no_write();
}

#[tokio::test(start_paused = true)]
async fn the_balancer_wait_lists_what_was_checked_and_what_was_kept() {
    let desk = Desk::new();
    let cluster = desk.account.cluster("ci-a").create().unwrap();
    let going = cluster.add_balancer(BalancerSetup::classic("web/front"));
    let kept = BalancerSetup::classic("web/kept").tag("eks-teardown/keep", "yes");
    let kept = cluster.add_balancer(kept);
    cluster.vanish();
    desk.ends("wait load-balancers ci-a --timeout 1m", 3).await;
    let (elb, id) = (desk.account.elb(), going.id());
    let delete = async {
        sleep(MINUTE).await;
        elb.delete_load_balancer(id).await.unwrap();
    };
    let (ending, ()) = tokio::join!(desk.run("wait load-balancers ci-a", 0), delete);
    assert_eq!(ending.document["interfaces_checked"], json!([id]));
    assert_eq!(ending.document["kept"][0]["id"], kept.id());
    let text = ending.text.unwrap();
    assert!(text.contains(&format!("{id}: interfaces released")));
    assert!(text.contains(&format!("kept  {}", kept.id())));
}

#[tokio::test(start_paused = true)]
async fn a_role_is_deleted_or_its_users_are_printed() {
    let desk = Desk::new();
    let user = "arn:aws:ecs:us-east-1:111122223333:service/web";
    let used = ServiceLinkedRole::new("Used", "ecs.amazonaws.com").used_by("us-east-1", [user]);
    desk.account.add_service_linked_role(used);
    let idle = ServiceLinkedRole::new("Idle", "eks.amazonaws.com");
    desk.account.add_service_linked_role(idle);
    desk.account.add_role("ordinary");

    let ending = desk.run("wait role-deletion Used --delete -y", 1).await;
    assert!(ending.remarks[0].1.contains(user));
    let usage = json!([{"region": "us-east-1", "resources": [user]}]);
    assert_eq!(ending.document["error"]["role_usage"], usage);
    desk.ends("wait role-deletion ordinary --delete -y", 2)
        .await;
    desk.ends("wait role-deletion Idle", 2).await;
    let ending = desk.run("wait role-deletion Idle --delete -y", 0).await;
    let task = ending.document["task_id"].as_str().unwrap();
    desk.ends(&format!("wait role-deletion {task}"), 0).await;
    let again = desk.ends("wait role-deletion Idle --delete -y", 0).await;
    assert!(again.starts_with("There is no role Idle"));
}
