//! A run that is held to what someone approved, and the caller's own say in each delete.

use std::sync::{Arc, Mutex};

use eks_teardown::client::{Tags, Volume};
use eks_teardown::{
    Approval, Cause, ClusterName, Error, ErrorKind, Fate, Guard, Inventory, Kind, Options, Outcome,
    Plan, Teardown, Volumes,
};
use eks_teardown_mock::{Account, BalancerSetup, Controller, VolumeSetup};

use crate::stage::*;

/// The plan as another job would get it.
fn through_a_file(plan: &Plan) -> Plan {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plan.json");
    plan.save(&path).unwrap();
    Plan::load(&path, plan.inventory().cluster()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_takes_what_it_listed_and_what_that_leaks() {
    let stage = Stage::lived_in();
    let plan = stage.plan(&destroy().volumes(Volumes::DeleteAll)).await;
    let saved = through_a_file(&plan);
    assert_eq!(saved.to_string(), plan.to_string());
    stage.assert_clean(&stage.carry_out(saved).await);
}

#[tokio::test(start_paused = true)]
async fn a_volume_made_after_the_approval_stays() {
    for approval in [Approval::Volumes, Approval::Everything] {
        let stage = Stage::with_nodes();
        stage.ours.add_volume(VolumeSetup::new("db/old").retained());
        let plan = stage.plan(&destroy().volumes(Volumes::DeleteAll)).await;
        let new = stage.ours.add_volume(VolumeSetup::new("db/new").retained());
        let report = stage.carry_out(plan.approve(approval)).await;
        stage.assert_ended(&report, Outcome::Remains, &[&new]);
        assert_eq!(entry(&report, &new).cause(), Some(Cause::NotApproved));
    }
}

#[tokio::test(start_paused = true)]
async fn a_balancer_made_after_a_saved_plan_stays_with_its_service() {
    let stage = Stage::with_nodes();
    let saved = through_a_file(&stage.plan(&destroy()).await);
    let new = stage.ours.add_balancer(BalancerSetup::classic("web/new"));
    let report = stage.carry_out(saved).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_eq!(entry(&report, new.id()).cause(), Some(Cause::NotApproved));
    stage.assert_exist([new.id()]);
}

#[tokio::test(start_paused = true)]
async fn what_is_new_and_names_no_object_stays_though_the_plan_listed_its_like() {
    let stage = Stage::with_nodes();
    let mark = || Tags::from([("elbv2.k8s.aws/cluster", "ci-a")]);
    let add = |name: &str| {
        let balancer = stage
            .ours
            .add_balancer(BalancerSetup::application(format!("web/{name}")));
        let id = balancer.id().to_owned();
        stage
            .account
            .change(&id, |it| it.with_tags(mark()))
            .unwrap();
        [id, stage.ours.add_security_group(name, mark())]
    };
    let listed = add("old");
    let saved = through_a_file(&stage.plan(&destroy()).await);
    let new = add("new");
    let report = stage.carry_out(saved).await;
    for id in &new {
        assert_eq!(entry(&report, id).cause(), Some(Cause::NotApproved));
    }
    stage.assert_exist(new);
    stage.assert_gone(listed);
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_takes_the_nodes_that_karpenter_brings_back() {
    let mut stage = Stage::with_nodes();
    stage.set(|it| it.kubernetes(false));
    stage.ours.add_karpenter("default", 3);
    let saved = through_a_file(&stage.plan(&destroy()).await);
    stage.assert_clean(&stage.carry_out(saved).await);
}

#[tokio::test(start_paused = true)]
async fn a_yes_at_the_prompt_still_takes_a_new_balancer() {
    let stage = Stage::with_nodes();
    let plan = stage.plan(&destroy()).await.approve(Approval::Volumes);
    stage.ours.add_balancer(BalancerSetup::classic("web/new"));
    stage.assert_clean(&stage.carry_out(plan).await);
}

#[tokio::test(start_paused = true)]
async fn a_node_group_made_after_a_saved_plan_stays_and_so_does_the_cluster() {
    let stage = Stage::with_nodes();
    let saved = through_a_file(&stage.plan(&destroy()).await);
    let new = stage.ours.add_node_group("late");
    let report = stage.carry_out(saved).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_eq!(entry(&report, "late").cause(), Some(Cause::NotApproved));
    assert_eq!(entry(&report, "ci-a").fate(), Fate::Remaining);
    stage.assert_exist(new.instances());
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_never_takes_a_newer_cluster() {
    let stage = Stage::bare();
    let saved = through_a_file(&stage.plan(&destroy()).await);
    stage.ours.vanish();
    tokio::time::sleep(mins(1)).await;
    stage.account.cluster("ci-a").create().unwrap();
    let report = stage.teardown.run(saved).await;
    assert_eq!(report.refusals()[0].guard(), Guard::NewerCluster);
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_plan_of_another_region_changes_nothing() {
    let stage = Stage::bare();
    let saved = through_a_file(&stage.plan(&destroy()).await);
    let elsewhere = Account::new(1).with_region("eu-west-1");
    elsewhere.cluster("ci-a").create().unwrap();
    let report = Teardown::new(elsewhere.clients()).run(saved).await;
    assert!(!report.outcome().is_clean());
    assert_says(&report, &["us-west-2", "eu-west-1"]);
    assert_eq!(elsewhere.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_not_the_approved_plan_is_refused_with_the_cause() {
    let stage = Stage::with_nodes();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plan.json");
    let plan = stage.plan(&destroy()).await;
    plan.save(&path).unwrap();
    let saved = std::fs::read_to_string(&path).unwrap();
    let inventory = serde_json::to_string(plan.inventory()).unwrap();
    let newer = saved.replacen("\"version\": 1", "\"version\": 2", 1);
    for (text, name, cause) in [
        (&*saved, "ci-b", "is for cluster ci-a, not ci-b"),
        (&saved.replace("main", "mine"), "ci-a", "checksum"),
        (&saved[..saved.len() / 2], "ci-a", "is cut short"),
        (&newer, "ci-a", "format version 2"),
        (&inventory, "ci-a", "is an inventory"),
        ("", "ci-a", "is empty"),
    ] {
        std::fs::write(&path, text).unwrap();
        let error = Plan::load(&path, &ClusterName::new(name).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_says(error, &[cause]);
    }
    std::fs::write(&path, format!("\u{feff}{}", saved.replace('\n', "\r\n"))).unwrap();
    let loaded = Plan::load(&path, stage.ours.name()).unwrap();
    assert_eq!(loaded.to_string(), plan.to_string());
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_that_was_stopped_resumes_and_is_still_held_to_its_list() {
    let stage = Stage::lived_in();
    let saved = through_a_file(&stage.plan(&destroy().volumes(Volumes::DeleteAll)).await);
    let new = stage.ours.add_volume(VolumeSetup::new("db/new"));
    let stop = tokio::time::sleep(mins(6));
    let first = stage.teardown.run_until(saved.clone(), stop).await;
    assert_eq!(first.outcome(), Outcome::Incomplete);
    let resumed = saved.resume(first.inventory().clone()).unwrap();
    stage.assert_ended(&stage.carry_out(resumed).await, Outcome::Remains, &[&new]);
}

#[tokio::test(start_paused = true)]
async fn must_exist_refuses_a_name_that_nothing_vouches_for() {
    let (stage, options) = (Stage::bare(), destroy().must_exist(true));
    let earlier = stage.discover().await;
    stage.ours.vanish();
    stage.assert_refused(&options, Guard::NotFound).await;
    stage.assert_clean(&stage.resume(earlier, &options).await);
}

#[tokio::test(start_paused = true)]
async fn the_callers_veto_spares_one_resource_and_is_asked_once() {
    let mut stage = Stage::with_nodes();
    let ids = ["db/a", "db/b"].map(|it| stage.ours.add_volume(VolumeSetup::new(it)));
    let asked = Arc::new(Mutex::new(Vec::new()));
    let (log, spared) = (asked.clone(), ids[0].clone());
    stage.set(|it| {
        it.before_delete(move |resource| {
            log.lock().unwrap().push(resource.id().to_owned());
            std::future::ready(resource.id() != spared)
        })
    });
    let report = stage.run(&destroy().volumes(Volumes::DeleteAll)).await;
    stage.assert_ended(&report, Outcome::Clean, &[&ids[0]]);
    let asked = asked.lock().unwrap();
    for id in [&*ids[0], &ids[1], "main", "ci-a"] {
        assert_eq!(asked.iter().filter(|it| *it == id).count(), 1, "{id}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_veto_of_the_cluster_comes_before_any_change() {
    let mut stage = Stage::with_nodes();
    stage.set(|it| it.before_delete(|it| std::future::ready(it.kind() != Kind::Cluster)));
    assert_eq!(stage.run(&destroy()).await.outcome(), Outcome::Refused);
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_slow_store_has_the_inventory_before_the_first_change() {
    let mut stage = Stage::with_nodes();
    let stored = Arc::new(Mutex::new(Vec::<(usize, Inventory)>::new()));
    let (store, account) = (stored.clone(), stage.account.clone());
    stage.set(|it| {
        it.on_inventory_async(move |inventory| {
            let (store, account) = (store.clone(), account.clone());
            async move {
                tokio::time::sleep(secs(1)).await;
                let entry = (account.writes().len(), inventory);
                store.lock().unwrap().push(entry);
                Ok(())
            }
        })
    });
    stage.assert_clean(&stage.run(&destroy()).await);
    let stored = stored.lock().unwrap();
    assert_eq!(stored[0].0, 0);
    assert_eq!(stored.last().unwrap().1.resources().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_fails_stops_the_run_before_any_change() {
    let mut stage = Stage::with_nodes();
    let fail = |_| async { Err(Error::new(ErrorKind::Denied, "the bucket is closed")) };
    stage.set(|it| it.on_inventory_async(fail));
    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Incomplete);
    assert_says(&report, &["the bucket is closed"]);
    assert_eq!(stage.account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_stays_while_it_would_take_a_balancer_that_was_not_approved() {
    let stage = Stage::bare();
    let saved = through_a_file(&stage.plan(&destroy()).await);
    let setup = BalancerSetup::application("web/new").by(Controller::AutoMode);
    let new = stage.ours.add_balancer(setup);
    let report = stage.carry_out(saved).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    let why = entry(&report, "ci-a").reason();
    assert!(why.contains("approved did not list it"), "{report}");
    assert_eq!(entry(&report, "ci-a").cause(), Some(Cause::NotApproved));
    stage.assert_exist([new.id(), "ci-a"]);
}

#[tokio::test(start_paused = true)]
async fn a_node_stays_while_it_would_take_a_volume_that_was_not_shown() {
    let stage = Stage::bare();
    let nodes = stage.ours.add_node_group("main");
    let plan = stage.plan(&destroy().volumes(Volumes::DeleteAll)).await;
    let new = stage.ours.add_volume(VolumeSetup::new("db/new").retained());
    let attach = |it: Volume| {
        let it = it.with_instances([&nodes.instances()[0]]);
        it.with_deleted_with_instance(true)
    };
    stage.account.edit(&new, attach).unwrap();
    let report = stage.carry_out(plan.approve(Approval::Volumes)).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    stage.assert_exist([&new]);
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_can_be_kept_as_text() {
    let stage = Stage::lived_in();
    let (plan, name) = (stage.plan(&destroy()).await, stage.ours.name());
    let text = plan.to_saved().unwrap();
    let error = Plan::from_saved(&text[..text.len() / 2], name).unwrap_err();
    assert!(error.to_string().contains("cut short"), "{error}");
    let read = Plan::from_saved(&text, name).unwrap();
    assert_eq!(read.to_string(), plan.to_string());
}

#[test]
fn stored_options_with_a_misspelt_field_are_refused() {
    let read = |json| serde_json::from_str::<Options>(json);
    assert!(read(r#"{"keep_logs": true}"#).is_ok());
    assert!(read(r#"{"keep_log": true}"#).is_err());
}
