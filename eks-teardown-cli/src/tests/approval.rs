//! Saved plans, and what a yes at the prompt covers.

use std::fs;

use eks_teardown_mock::{Account, VolumeSetup};

use super::{Desk, MINUTE, usage_error};

#[tokio::test(start_paused = true)]
async fn a_saved_plan_runs_with_its_own_options_and_takes_nothing_newer() {
    let desk = Desk::new();
    let cluster = desk.account.lived_in("ci-a").unwrap();
    let [listed, spared] = ["web/a", "web/b"].map(|it| cluster.add_volume(VolumeSetup::new(it)));
    let line = format!("plan ci-a --delete-all-volumes --keep {spared} --out ~/a.plan");
    let said = desk.ends(&line, 0).await;
    let (_, next) = said.split_once("To carry it out: ").unwrap();
    let newer = cluster.add_volume(VolumeSetup::new("web/c").retained());
    desk.follow(&next.into(), "", 4).await;
    desk.assert_no_write();

    let said = desk.follow(&next.into(), "--yes", 1).await;
    assert!(said.contains(&newer));
    let exists = [&listed, &spared, &newer].map(|id| desk.account.exists(id));
    assert_eq!(exists, [false, true, true]);
    assert!(!cluster.exists());
}

#[tokio::test(start_paused = true)]
async fn a_stopped_run_of_a_saved_plan_resumes_under_that_plan() {
    let mut desk = Desk::new();
    let cluster = desk.account.lived_in("ci-a").unwrap();
    desk.ends("plan ci-a --delete-all-volumes --out ~/a.plan", 0)
        .await;
    let newer = cluster.add_volume(VolumeSetup::new("web/c").retained());
    desk.stop_after = Some(MINUTE * 6);
    let ending = desk.run("destroy ci-a --plan ~/a.plan -y", 3).await;
    desk.stop_after = None;
    desk.follow(&ending.document["resume"], "", 1).await;
    assert!(!cluster.exists() && desk.account.exists(&newer));
}

#[tokio::test(start_paused = true)]
async fn the_quiet_window_can_be_set_beside_a_saved_plan() {
    let desk = Desk::new();
    desk.account.lived_in("ci-a").unwrap();
    desk.ends("plan ci-a --out ~/a.plan", 0).await;
    let line = "destroy ci-a --plan ~/a.plan -y --quiet-for 2h --timeout 3h";
    desk.ends(line, 0).await;
    assert!(desk.account.elapsed() > MINUTE * 120);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_or_misplaced_plan_is_bad_input() {
    let mut desk = Desk::new();
    desk.account.lived_in("ci-a").unwrap();
    desk.ends("plan ci-a --out ~/a.plan", 0).await;
    let good = fs::read_to_string(desk.path("a.plan")).unwrap();
    let shown = desk.run("plan ci-a", 0).await.document.to_string();
    let widened = good.replace(r#""volumes": "keep""#, r#""volumes": "delete-all""#);
    for (text, cause) in [
        (&good[..good.len() / 2], "cut short"),
        (&widened, "checksum"),
        (&shown, "b.plan"),
        ("", "b.plan"),
    ] {
        fs::write(desk.path("b.plan"), text).unwrap();
        let said = desk.ends("destroy ci-a --plan ~/b.plan -y", 2).await;
        assert!(said.contains(cause), "{said}");
    }
    let said = desk.ends("destroy ci-a --plan ~/c.plan -y", 2).await;
    assert!(said.contains("does not exist"), "{said}");
    let said = desk.ends("destroy ci-b --plan ~/a.plan -y", 2).await;
    assert!(said.contains("not ci-b"), "{said}");
    desk.assert_no_write();

    for (account, cause) in [
        (Account::new(7).with_region("ap-south-1"), "ap-south-1"),
        (
            Account::new(7).with_id("000000000000"),
            "not account 000000000000",
        ),
    ] {
        desk.account = account;
        desk.account.lived_in("ci-a").unwrap();
        let said = desk.ends("destroy ci-a --plan ~/a.plan -y", 2).await;
        assert!(said.contains(cause), "{said}");
        desk.assert_no_write();
    }
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_is_refused_on_a_newer_cluster_of_the_name() {
    let desk = Desk::new();
    let cluster = desk.account.cluster("ci-a").create().unwrap();
    desk.ends("plan ci-a --out ~/a.plan", 0).await;
    cluster.vanish();
    tokio::time::sleep(MINUTE).await;
    let next = desk.account.cluster("ci-a").age(Default::default());
    next.create().unwrap();
    let ending = desk.run("destroy ci-a --plan ~/a.plan -y", 4).await;
    assert_eq!(ending.document["refusals"][0]["guard"], "newer-cluster");
    let said = desk.ends("destroy ci-a --plan ~/a.plan -y", 4).await;
    assert!(said.contains("make a new plan"), "{said}");
    assert!(!said.contains("billing"), "{said}");
    desk.assert_no_write();
}

#[tokio::test(start_paused = true)]
async fn what_came_after_a_saved_plan_calls_for_a_new_plan_and_no_rerun() {
    let desk = Desk::new();
    let cluster = desk.account.cluster("ci-a").create().unwrap();
    desk.ends("plan ci-a --delete-all-volumes --out ~/a.plan", 0)
        .await;
    cluster.add_volume(VolumeSetup::new("web/b").retained());
    let said = desk.ends("destroy ci-a --plan ~/a.plan -y", 1).await;
    assert!(said.contains("make a new one"), "{said}");
    assert!(
        !said.contains("--plan") && !said.contains("explain"),
        "{said}"
    );
}

#[test]
fn no_flag_beside_a_saved_plan_decides_what_goes() {
    for flag in [
        "--include all",
        "--take vol-1",
        "--keep vol-1",
        "--delete-vpc vpc-1",
        "--delete-volumes",
        "--delete-all-volumes",
        "--delete-configured-logs",
        "--keep-logs",
        "--disable-protection",
        "--revoke-foreign-rules",
        "--no-kubernetes",
        "--skip volume",
        "--vpc vpc-1",
        "--must-exist",
        "--created-before 2026-03-01T18:00:00Z",
    ] {
        let said = usage_error(&format!("destroy ci-a --plan a.plan {flag}"));
        let name = flag.split(' ').next().unwrap();
        assert!(
            said.contains(&format!("{name} cannot be used with --plan")),
            "{said}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_not_saved_over_the_inventory_or_in_no_folder() {
    let desk = Desk::new();
    desk.account.cluster("ci-a").create().unwrap();
    desk.ends("prepare ci-a --yes --state ~/a.json", 0).await;
    desk.ends("plan ci-a --state ~/a.json --out ~/./a.json", 2)
        .await;
    desk.ends("plan ci-a --state ~/a.json", 0).await;
    let said = desk.ends("plan ci-a --out ~/missing/a.plan", 2).await;
    assert!(said.contains("cannot be saved"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_yes_at_the_prompt_covers_only_the_volumes_shown() {
    let desk = Desk::new().answering(MINUTE * 2, true);
    let cluster = desk.account.lived_in("ci-a").unwrap();
    let shown = cluster.add_volume(VolumeSetup::new("web/a").retained());
    let meanwhile = async {
        tokio::time::sleep(MINUTE).await;
        cluster.add_volume(VolumeSetup::new("web/b").retained())
    };
    let (said, newer) = tokio::join!(desk.ends("destroy ci-a --delete-all-volumes", 1), meanwhile);
    assert!(said.contains(&newer), "{said}");
    assert!(!desk.account.exists(&shown) && desk.account.exists(&newer));
}

#[tokio::test(start_paused = true)]
async fn must_exist_catches_a_typo() {
    let desk = Desk::new();
    desk.account.cluster("ci-a").create().unwrap();
    for command in [
        "plan --out ~/a.plan",
        "destroy -y",
        "sweep -y",
        "prepare -y",
    ] {
        let ending = desk.run(&format!("{command} ci-b --must-exist"), 4).await;
        assert_eq!(ending.document["refusals"][0]["guard"], "not-found");
    }
    assert_eq!(desk.files(), 0);
    desk.assert_no_write();
    desk.ends("destroy ci-a -y --must-exist --state ~/a.json", 0)
        .await;
    desk.ends("sweep ci-a -y --must-exist --state ~/a.json", 0)
        .await;
}
