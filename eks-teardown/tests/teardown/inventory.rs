//! The inventory as a file, and the other documents.

use std::fs;
use std::sync::{Arc, Mutex};

use eks_teardown::{ClusterName, Error, ErrorKind, Inventory, Outcome, Subject, Teardown};
use eks_teardown_mock::{Account, BalancerSetup};
use serde_json::Value;
use tempfile::TempDir;

use crate::stage::*;

async fn saved(stage: &Stage) -> (TempDir, std::path::PathBuf, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("state.json");
    stage.discover().await.save(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    (folder, path, text)
}

#[tokio::test(start_paused = true)]
async fn a_loaded_inventory_gives_the_same_steps() {
    let stage = Stage::lived_in();
    let inventory = stage.discover().await;
    let (folder, path, _) = saved(&stage).await;
    let loaded = Inventory::load(&path, stage.ours.name()).unwrap().unwrap();
    let steps = |it: &Inventory| serde_json::to_value(it.plan(&destroy()).steps()).unwrap();
    assert_eq!(steps(&loaded), steps(&inventory));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(
        Inventory::load(folder.path().join("none.json"), stage.ours.name()).unwrap(),
        None
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_that_another_editor_saved_reads_the_same() {
    let stage = Stage::with_nodes();
    let (_folder, path, text) = saved(&stage).await;
    let clean = Inventory::load(&path, stage.ours.name()).unwrap();
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), utf16] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(Inventory::load(&path, stage.ours.name()).unwrap(), clean);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_file_is_refused_with_the_cause_and_left_as_it_is() {
    let stage = Stage::with_nodes();
    let (_folder, path, text) = saved(&stage).await;
    let with = |key: &str, value: Value| {
        let mut json: Value = serde_json::from_str(&text).unwrap();
        json[key] = value;
        json.to_string()
    };
    let mut files = vec![
        (String::new(), "empty"),
        (with("version", 2.into()), "version 2"),
        (
            r#"{"document":"inventory","version":7,"all":"new"}"#.to_owned(),
            "version 7",
        ),
        (with("cluster", "ci-a-blue".into()), "ci-a-blue"),
        (with("cluster", "../*".into()), "damaged"),
        (with("resources", 3.into()), "damaged"),
        (
            serde_json::to_string(&stage.plan(&destroy()).await).unwrap(),
            "is a plan",
        ),
        (
            r#"{"version":4,"terraform_version":"1.9.0"}"#.to_owned(),
            "not an inventory",
        ),
        ("cluster: ci-a".to_owned(), "damaged"),
    ];
    let ends = (1..text.len() - 2).step_by(41);
    files.extend(ends.map(|end| (text[..end].to_owned(), "cut short")));
    for (content, cause) in files {
        fs::write(&path, &content).unwrap();
        let error = Subject::load(&path, stage.ours.name()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_says(error, &[cause, "state.json"]);
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
    }
}

#[tokio::test(start_paused = true)]
async fn an_inventory_of_another_account_or_region_is_refused_and_left_as_it_is() {
    let stage = Stage::with_nodes();
    let (_folder, path, text) = saved(&stage).await;
    let places = [
        (
            Account::new(1).with_id("444455556666"),
            ["111122223333", "444455556666"],
        ),
        (
            Account::new(1).with_region("eu-west-1"),
            ["us-west-2", "eu-west-1"],
        ),
    ];
    for (account, words) in places {
        let twin = account.lived_in("ci-a").unwrap();
        let teardown = Teardown::new(account.clients()).save_to(&path);
        let inventory = Inventory::load(&path, twin.name()).unwrap().unwrap();
        assert_says(teardown.discover(&inventory).await.unwrap_err(), &words);
        assert_says(
            teardown.verify(&inventory, &sweep()).await.unwrap_err(),
            &words,
        );
        let report = teardown.run(inventory.plan(&destroy())).await;
        assert_eq!(report.outcome(), Outcome::Refused);
        assert_says(report, &words);
        assert_eq!(account.writes(), []);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[tokio::test(start_paused = true)]
async fn what_dies_with_the_cluster_is_stored_before_the_first_change() {
    let mut stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    let volume = stage
        .ours
        .add_volume(eks_teardown_mock::VolumeSetup::new("db/data").untagged());
    let node = stage.ours.ids(eks_teardown_mock::Kind::Instance).remove(0);
    let (first, account) = (Arc::new(Mutex::new(None)), stage.account.clone());
    let store = first.clone();
    stage.set(|it| {
        it.on_inventory(move |inventory| {
            let json = serde_json::to_string(inventory).unwrap();
            store
                .lock()
                .unwrap()
                .get_or_insert((account.writes().len(), json));
            Ok(())
        })
    });
    stage.assert_clean_but_for_volumes(&stage.run(&destroy()).await);

    let (writes, json) = first.lock().unwrap().take().unwrap();
    assert_eq!(writes, 0);
    let ours = &stage.ours;
    assert_says(
        json,
        &[
            ours.vpc().id(),
            &ours.security_group(),
            &ours.oidc_provider().unwrap(),
            &node,
            &volume,
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_that_cannot_store_its_inventory_changes_nothing() {
    let folder = TempDir::new().unwrap();
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_balancer(BalancerSetup::application("web/front"));
    let teardowns = [
        (
            stage
                .teardown
                .clone()
                .save_to(folder.path().join("missing/state.json")),
            "state.json",
        ),
        (
            stage
                .teardown
                .clone()
                .on_inventory(|_| Err(Error::new(ErrorKind::Other, "bucket full"))),
            "bucket full",
        ),
    ];
    for (teardown, cause) in teardowns {
        let report = teardown.run(stage.plan(&destroy()).await).await;
        assert!(!report.outcome().is_clean());
        assert_says(report, &[cause]);
        assert_eq!(stage.account.writes(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_run_stores_nothing_that_a_rerun_could_hold_on_to() {
    let folder = TempDir::new().unwrap();
    let mut stage = Stage::bare();
    stage.set(|it| it.save_to(folder.path().join("state.json")));
    stage
        .assert_refused(&sweep(), eks_teardown::Guard::LiveCluster)
        .await;
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_run_resumes_from_its_file() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("state.json");
    let mut stage = Stage::with_nodes();
    stage.set(|it| it.save_to(&path));
    let plan = stage.plan(&destroy()).await;
    let report = stage
        .teardown
        .run_until(plan, tokio::time::sleep(mins(1)))
        .await;
    assert_eq!(report.outcome().exit_code(), 3);
    assert_says(report.next().unwrap(), &["again"]);

    stage.ours.vanish();
    let subject = Subject::load(&path, stage.ours.name()).unwrap();
    stage.assert_clean(&stage.resume(subject, &sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn each_document_prints_and_serialises_with_its_version() {
    let stage = Stage::bare();
    let plan = stage.plan(&destroy()).await;
    let inventory = plan.inventory().clone();
    let report = stage.carry_out(plan.clone()).await;
    let documents = [
        (
            "inventory",
            serde_json::to_value(&inventory),
            inventory.to_string(),
        ),
        ("plan", serde_json::to_value(&plan), plan.to_string()),
        ("report", serde_json::to_value(&report), report.to_string()),
    ];
    for (name, json, text) in documents {
        let json = json.unwrap();
        assert_eq!(
            (&json["document"], &json["version"]),
            (&name.into(), &1.into())
        );
        assert_says(json, &[&stage.ours.security_group()]);
        assert_says(text, &["ci-a", "111122223333", "us-west-2"]);
    }
    assert_eq!(inventory.cluster(), &ClusterName::new("ci-a").unwrap());
}
