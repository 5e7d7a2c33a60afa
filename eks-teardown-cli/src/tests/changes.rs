//! `node-group`, `logging` and `overlay`.

use std::fs;

use eks_teardown::client::Operation;
use eks_teardown_mock::{Kind, Workload};
use serde_json::json;

use super::{Desk, MINUTE};

const APPLY: &str = "node-group apply ci-a workers --spec ~/spec.json";

fn wanting(desk: &Desk, spec: serde_json::Value) {
    fs::write(desk.path("spec.json"), spec.to_string()).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_replacement_is_shown_and_needs_a_yes_and_a_repeat_needs_none() {
    let desk = Desk::new();
    let builder = desk.account.cluster("ci-a").node_group("workers");
    let cluster = builder.create().unwrap();
    cluster.add_workload(Workload::deployment("shop/web", 2));
    let ready = cluster.ready_nodes();
    wanting(&desk, json!({"instanceTypes": ["m7i.large"]}));

    let preview = desk.run(&format!("{APPLY} --dry-run"), 0).await.document;
    assert_eq!(preview["action"], "replace");
    assert!(desk.ends(APPLY, 4).await.contains("--yes"));
    desk.ends(&format!("{APPLY} -y --account 000000000000"), 4)
        .await;
    let undrained = desk.ends(&format!("{APPLY} -y --no-kubernetes"), 4).await;
    assert!(undrained.contains("--allow-without-kubernetes"));
    desk.assert_no_write();

    let done = desk.run(&format!("{APPLY} --yes"), 0).await.document;
    assert_eq!(
        (&done["name"], &done["changed"]),
        (&preview["name"], &json!(true))
    );
    let groups = cluster.ids(Kind::NodeGroup);
    assert!(groups.len() == 1 && groups[0].contains(done["name"].as_str().unwrap()));
    assert!(cluster.lowest_ready_nodes() >= ready);

    let writes = desk.account.writes().len();
    assert_eq!(desk.run(APPLY, 0).await.document["action"], "nothing");
    assert_eq!(desk.account.writes().len(), writes);
}

#[tokio::test(start_paused = true)]
async fn a_group_named_like_another_commands_setter_is_shown_by_its_name() {
    let desk = Desk::new();
    let builder = desk.account.cluster("ci-a").node_group("created_before");
    builder.create().unwrap();
    wanting(&desk, json!({"instanceTypes": ["m7i.large"]}));
    let line = format!("{APPLY} --adopt created_before --dry-run");
    let said = desk.ends(&line, 0).await;
    assert!(said.contains("replace created_before"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_stopped_replacement_can_be_resumed_or_abandoned() {
    for abandon in [false, true] {
        let mut desk = Desk::new();
        let builder = desk.account.cluster("ci-a").node_group("workers");
        let cluster = builder.create().unwrap();
        let old = cluster.ids(Kind::NodeGroup);
        wanting(&desk, json!({"instanceTypes": ["m7i.large"]}));
        desk.stop_after = Some(MINUTE);
        let ending = desk.run(&format!("{APPLY} --yes"), 3).await;
        assert_eq!(cluster.ids(Kind::NodeGroup).len(), 2);

        desk.stop_after = None;
        desk.ends("node-group abandon ci-a workers", 4).await;
        let line = match abandon {
            true => "node-group abandon ci-a workers --yes",
            false => &ending.document["resume"].as_str().unwrap()["eks-teardown ".len()..],
        };
        desk.ends(line, 0).await;
        let left = cluster.ids(Kind::NodeGroup);
        assert_eq!((left.len(), left == old), (1, abandon));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_takes_the_name_during_the_question_is_left_alone() {
    let desk = Desk::new().answering(MINUTE * 2, true);
    let builder = desk.account.cluster("ci-a").node_group("workers");
    let old = builder.create().unwrap();
    wanting(&desk, json!({"labels": {"team": "shop"}}));
    desk.account.after(MINUTE, move |account| {
        old.vanish();
        let newer = account.cluster("ci-a").age(std::time::Duration::ZERO);
        newer.node_group("workers").create().unwrap();
    });
    assert!(desk.ends(APPLY, 4).await.contains("in use again"));
    desk.assert_no_write();
}

#[tokio::test(start_paused = true)]
async fn logging_is_shown_and_switched_with_one_update() {
    let desk = Desk::new();
    desk.account.cluster("ci-a").logging().create().unwrap();
    let shown = desk.run("logging ci-a", 0).await.document;
    assert_ne!(shown["enabled"], json!([]));
    desk.ends("logging ci-b", 2).await;
    desk.ends("logging ci-a --enable api --disable api", 2)
        .await;
    desk.ends("logging ci-a --enable all --disable all", 2)
        .await;
    desk.ends("logging ci-a --disable all --account 000000000000", 4)
        .await;
    desk.assert_no_write();
    for updated in [true, false] {
        let ending = desk
            .run("logging ci-a --enable audit --disable all", 0)
            .await;
        assert_eq!(ending.document["enabled"], json!(["audit"]));
        assert_eq!(ending.document["update_id"].is_string(), updated);
    }
    assert_eq!(desk.account.count(Operation::UpdateClusterConfig), 1);
}

#[tokio::test(start_paused = true)]
async fn overlays_of_two_clusters_share_a_role_and_come_off_alone_or_together() {
    let desk = Desk::new();
    desk.account.add_role("nodes");
    let may_create = |cluster: &str| {
        let group = format!("/aws/containerinsights/{cluster}/host");
        let created = desk.account.create_log_group_as("nodes", &group).is_ok();
        created && desk.account.remove(&group).is_ok()
    };
    desk.ends("overlay put nobody ci-a", 2).await;
    desk.ends("overlay put nodes ci-a --account 000000000000", 4)
        .await;
    desk.assert_no_write();

    desk.ends("overlay put nodes ci-a", 0).await;
    desk.ends("overlay put nodes ci-b", 0).await;
    desk.ends("overlay put nodes ci-c --expires-in 5m", 0).await;
    tokio::time::sleep(MINUTE * 2).await;
    assert_eq!(["ci-a", "ci-b", "ci-c"].map(may_create), [false; 3]);
    desk.ends("overlay remove nodes ci-b", 0).await;
    tokio::time::sleep(MINUTE * 4).await;
    assert_eq!(
        ["ci-a", "ci-b", "ci-c"].map(may_create),
        [false, true, true]
    );

    // A policy that only has such a name is someone else's.
    let iam = desk.account.iam();
    let other = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}"#;
    iam.put_role_policy("nodes", "no-log-groups-b", other)
        .await
        .unwrap();
    assert!(
        desk.ends("overlay remove nodes", 1)
            .await
            .contains("left alone")
    );
    let left = iam.list_role_policies("nodes", None).await.unwrap();
    assert_eq!(left.items(), ["no-log-groups-b"]);
}
