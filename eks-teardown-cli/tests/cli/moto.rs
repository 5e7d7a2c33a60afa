//! Whole runs through the real SDK, on moto.

use std::io::{BufRead, BufReader};

use eks_teardown_testkit::{LivedIn, Moto};

use crate::shell::{Ran, Shell, signal};

/// moto has no capabilities, and the endpoint that it invents for a cluster must not be dialled.
const MOTO: &str = "--no-kubernetes --skip capability --poll 250ms --timeout 10m";

#[tokio::test]
async fn destroy_clears_a_lived_in_cluster_and_verify_agrees() {
    let moto = Moto::start();
    let lived = LivedIn::stage(&moto, "demo").await;
    let shell = Shell::on(&moto);
    let run = |line: &str| shell.run(&format!("{line} {MOTO}"));

    run("plan demo").exits(0).prints("/aws/eks/demo/cluster");
    run("verify demo").exits(1);
    run("destroy demo").exits(4).says("--yes");
    run("sweep demo --yes").exits(4).prints("is live");
    run("destroy demo --yes --account 000000000000").exits(4);
    let ran = shell.run("wait log-group /aws/eks/demo/cluster --delete --yes");
    ran.exits(4).says("cluster demo is ACTIVE");
    let ran = shell.run(&format!("explain {} --json", lived.vpc()));
    assert!(ran.exits(0).document("explanation")["holders"][0].is_object());
    assert_eq!(lived.existing(lived.owned()).await, lived.owned());

    let ran = run("destroy demo --yes --quiet-for 1s --state demo.json --json").exits(0);
    let report = ran.document("report");
    assert_eq!(report["outcome"], "clean-but-skipped");
    assert_eq!(report["reusable"], "yes");
    assert!(!ran.says("deleting").stderr.contains('\u{1b}'));
    assert_eq!(lived.existing(lived.owned()).await, []);
    assert_eq!(lived.existing(lived.volumes()).await, lived.volumes());
    assert_eq!(lived.existing(lived.bystanders()).await, lived.bystanders());

    run("verify demo").exits(0);
    let ran = run("verify demo --state demo.json --json").exits(0);
    assert_eq!(ran.document("report")["reusable"], "yes");
    run("verify demo --delete-all-volumes").exits(1);
    run("sweep demo --yes --state demo.json --quiet-for 1s --delete-all-volumes").exits(0);
    assert_eq!(lived.existing(lived.volumes()).await, []);
    assert_eq!(lived.existing(lived.bystanders()).await, lived.bystanders());
}

#[tokio::test]
async fn sigterm_saves_the_inventory_and_the_printed_command_resumes() {
    let moto = Moto::start();
    let lived = LivedIn::stage(&moto, "demo").await;
    let shell = Shell::on(&moto);

    let mut child = shell.spawn(&format!("destroy demo --yes --quiet-for 9m --json {MOTO}"));
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("deleting")));
    signal(&child, "TERM");
    let last = progress.last().unwrap().unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap()).exits(3);
    let report = ran.document("report");
    assert_eq!(report["outcome"], "incomplete");
    assert_eq!(report["state"], "eks-teardown-demo.json");
    let resume = report["resume"].as_str().unwrap();
    assert_eq!(last, format!("To resume: {resume}"));

    let arguments = &resume[resume.find(" destroy demo ").unwrap()..];
    let ran = shell.run(&arguments.replace("--quiet-for 9m", "--quiet-for 1s"));
    assert_eq!(ran.exits(0).document("report")["state"], report["state"]);
    assert_eq!(lived.existing(lived.owned()).await, []);
    assert_eq!(lived.existing(lived.bystanders()).await, lived.bystanders());
}

#[test]
fn an_empty_account_has_nothing_and_a_fixed_session_is_warned_of() {
    let moto = Moto::start();
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(10);
    let shell = Shell::on(&moto)
        .set("AWS_SESSION_TOKEN", "dummy-token")
        .set("AWS_CREDENTIAL_EXPIRATION", &soon.to_string());
    let ran = shell.run(&format!("plan demo {MOTO}")).exits(0);
    ran.prints("Nothing found")
        .prints(Moto::ACCOUNT)
        .prints("The credentials expire");
    let ran = shell.run("wait load-balancers demo --json").exits(0);
    assert_eq!(ran.document("wait")["waiter"], "load-balancers");
    let ran = shell.run("wait log-group /app/web --quiet-for 250ms --json");
    assert_eq!(ran.exits(0).document("wait")["returns"], 0);
    shell.run("explain i-0123").exits(2).says("vpc-");
    shell.run("explain vpc-0123").exits(2).says("vpc-0123");
}
