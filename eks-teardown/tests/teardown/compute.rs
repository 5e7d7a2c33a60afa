//! Nodes of every sort, what they leak, and the cluster that waits for them.

use eks_teardown::client::{HealthIssue, InstanceProfile, NetworkInterface, Operation, Tags};
use eks_teardown::{Fate, Outcome, Reusable};
use eks_teardown_mock::{Account, ClusterBuilder, Delay, Kind, Leak, NodeGroupSetup, Workload};

use crate::stage::*;

const LEAKS: [Leak; 4] = [Leak::Cni, Leak::TaggedCni, Leak::Trunk, Leak::Branch];

#[tokio::test(start_paused = true)]
async fn a_lived_in_cluster_goes_and_its_name_can_be_used_again() {
    for seed in 2..=3 {
        let stage = Stage::in_account(Account::new(seed), ClusterBuilder::lived_in).brisk();
        let report = stage.run(&destroy()).await;
        stage.assert_clean_but_for_volumes(&report);
        assert_eq!(stage.ours.ids(Kind::Volume).len(), 3);
        assert_eq!(report.reusable(), Reusable::Yes);
        assert_eq!(report.next(), None);
        tokio::time::sleep(mins(60)).await;
        assert!(stage.verify(&sweep()).await.outcome().is_clean());
        stage.account.lived_in("ci-a").unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn leaked_interfaces_go_before_the_cluster_so_that_eks_takes_its_own_group() {
    let stage = Stage::new(|it| it.node_security_group());
    let nodes = stage
        .ours
        .add_node_group(NodeGroupSetup::new("main").nodes(4));
    let mut leaks = Vec::new();
    for (leak, node) in LEAKS.into_iter().zip(nodes.instances()) {
        leaks.push(stage.ours.add_leaked_interface(leak));
        leaks.push(stage.ours.add_leaking_interface(leak, node));
    }
    stage.assert_clean(&stage.run(&destroy()).await);
    for leak in leaks {
        assert!(stage.gone_at(&leak) <= stage.first(Operation::DeleteCluster));
    }
}

#[tokio::test(start_paused = true)]
async fn a_leaked_interface_in_a_foreign_group_is_ours_by_its_instance() {
    let stage = Stage::with_nodes();
    let node = stage.ours.ids(Kind::Instance).remove(0);
    let leak = stage.ours.add_leaking_interface(Leak::Cni, &node);
    let pods = stage.foreign_group("pods", Tags::new());
    stage
        .account
        .edit(&leak, |it: NetworkInterface| {
            it.with_security_groups([pods])
        })
        .unwrap();
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn leaked_interfaces_are_found_when_the_cluster_is_long_gone() {
    let stage = Stage::new(|it| it.node_security_group());
    for leak in LEAKS {
        stage.ours.add_leaked_interface(leak);
    }
    let auto_mode = stage.ours.add_leaked_interface(Leak::Cni);
    let mark = [("eks:kubernetes-cni-node-name", "i-0dead")];
    stage
        .account
        .edit(&auto_mode, |it: NetworkInterface| {
            it.with_tags(mark).with_description("")
        })
        .unwrap();
    stage.ours.vanish();
    tokio::time::sleep(mins(24 * 60)).await;
    stage.assert_exist([stage.ours.security_group()]);
    stage.assert_clean(&stage.run(&sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn an_interface_with_no_mark_stays_and_is_named_as_what_holds_the_group() {
    let stage = Stage::bare();
    let group = stage.ours.security_group();
    let interface = NetworkInterface::new("eni-0handmade")
        .with_kind("interface")
        .with_available(true)
        .with_vpc(Some(stage.ours.vpc().id()))
        .with_security_groups([&group]);
    stage.account.put(interface);

    let report = stage.run(&destroy()).await;
    stage.assert_ended(&report, Outcome::Remains, &[&group]);
    assert_says(entry(&report, &group).reason(), &["eni-0handmade"]);
}

#[tokio::test(start_paused = true)]
async fn a_node_group_whose_deletion_fails_on_a_leak_is_deleted_again() {
    let stage = Stage::bare();
    stage
        .ours
        .add_node_group(NodeGroupSetup::new("ng-1").remote_access().leaking());
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_node_group_already_in_delete_failed_is_cleared_and_deleted_again() {
    let stage = Stage::bare();
    stage
        .ours
        .add_node_group(NodeGroupSetup::new("ng-1").remote_access().leaking());
    assert_says(
        stage.ours.terraform_destroy().await.unwrap_err(),
        &["DELETE_FAILED"],
    );
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_broken_aws_auth_is_explained_and_not_retried_or_taken_for_a_denial() {
    let stage = Stage::new(|it| it.logging().oidc_provider().node_security_group());
    let nodes = stage.ours.add_node_group("ng-1");
    let healthy = stage.ours.add_node_group("ng-2");
    let issue = HealthIssue::new("AccessDenied")
        .with_message("The aws-auth ConfigMap in your cluster is invalid");
    stage.account.fail_deletion(nodes.id(), issue);

    let report = stage.run(&destroy()).await;
    assert_eq!(report.outcome(), Outcome::Remains, "{report}");
    assert_eq!(report.unseen(), []);
    assert_eq!(report.reusable(), Reusable::No);
    assert_says(
        entry(&report, "ng-1").reason(),
        &["AccessDenied", "aws-auth"],
    );
    assert!(stage.writes_to(nodes.id()).len() <= 2);
    stage.assert_gone([healthy.id()]);
    stage.assert_exist([
        "ci-a".to_owned(),
        stage.ours.security_group(),
        stage.ours.log_group(),
        stage.ours.oidc_provider().unwrap(),
    ]);
}

#[tokio::test(start_paused = true)]
async fn a_profile_or_capability_that_cannot_be_deleted_is_explained() {
    for add in [
        eks_teardown_mock::StagedCluster::add_fargate_profile,
        eks_teardown_mock::StagedCluster::add_capability,
    ] {
        let stage = Stage::bare();
        let (stuck, other) = (add(&stage.ours, "a-stuck"), add(&stage.ours, "b-fine"));
        stage.account.fail_deletion(
            &stuck,
            HealthIssue::new("InternalFailure").with_message("no luck"),
        );

        let report = stage.run(&destroy()).await;
        assert_eq!(report.outcome(), Outcome::Remains, "{report}");
        assert_says(
            entry(&report, "a-stuck").reason(),
            &["InternalFailure", "no luck"],
        );
        assert_eq!(entry(&report, "ci-a").fate(), Fate::Remaining);
        stage.assert_gone([other]);
    }
}

#[tokio::test(start_paused = true)]
async fn karpenters_instances_go_with_their_replacements_when_it_cannot_be_told_to_stop() {
    let mut stage = Stage::with_nodes();
    stage.set(|it| it.kubernetes(false));
    stage.ours.add_karpenter("default", 3);
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn karpenters_leftovers_go_after_the_cluster_under_old_and_new_tags() {
    let stage = Stage::with_nodes();
    stage.ours.add_karpenter("default", 2);
    let old = stage.ours.add_karpenter("old", 1);
    let tags = [
        OWNED,
        ("karpenter.sh/provisioner-name", "old"),
        ("karpenter.sh/managed-by", "ci-a"),
    ];
    stage
        .account
        .change(&old.instances()[0], |it| it.with_tags(tags))
        .unwrap();
    let tags = [("karpenter.k8s.aws/cluster", "ci-a")];
    stage
        .account
        .change(old.launch_template().unwrap(), |it| it.with_tags(tags))
        .unwrap();
    stage.foreign_group("selected", [("karpenter.sh/discovery", "ci-a")]);
    stage
        .account
        .remove(&stage.ours.oidc_provider().unwrap())
        .unwrap();
    stage.ours.vanish();

    let mut stage = stage;
    let vpc = stage.ours.vpc();
    stage.set(|it| it.vpc(vpc.id()));
    stage.assert_clean(&stage.run(&sweep()).await);
}

#[tokio::test(start_paused = true)]
async fn a_self_managed_group_goes_as_a_group_so_that_nothing_is_relaunched() {
    let stage = Stage::bare();
    stage.ours.add_self_managed_group("legacy", 3);
    stage.assert_clean(&stage.run(&destroy()).await);
    let history = stage.account.history();
    assert!(
        history
            .iter()
            .all(|it| it.kind() != Kind::Instance || it.made_at().is_zero())
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_managed_group_or_auto_mode_runs_is_left_to_eks() {
    let stage = Stage::with_nodes();
    stage.ours.add_auto_mode(2);
    stage.assert_clean(&stage.run(&destroy()).await);
    for operation in [
        Operation::TerminateInstances,
        Operation::DeleteAutoScalingGroup,
        Operation::DeleteLaunchTemplate,
        Operation::DeleteNetworkInterface,
    ] {
        assert_eq!(stage.account.count(operation), 0, "{operation}");
    }
}

#[tokio::test(start_paused = true)]
async fn instance_profiles_made_at_run_time_go_and_those_of_another_region_stay() {
    for live in [true, false] {
        let stage = Stage::bare();
        stage.ours.add_auto_mode(1);
        stage.ours.add_karpenter("default", 0);
        let role = stage.ours.node_role();
        let elsewhere = Tags::from([
            OWNED,
            ("eks:eks-cluster-name", "ci-a"),
            ("karpenter.k8s.aws/ec2nodeclass", "default"),
        ]);
        let decoys = [
            (
                "ci-a_1",
                "/",
                elsewhere
                    .clone()
                    .with("topology.kubernetes.io/region", "eu-west-1"),
            ),
            (
                "ci-a_2",
                "/karpenter/eu-west-1/ci-a/uid/",
                elsewhere.clone(),
            ),
            ("ci-a_3", "/", elsewhere),
            ("ci-a_4", "/", Tags::new()),
            ("ci-a-node", "/", Tags::new()),
        ];
        for (name, path, tags) in decoys {
            let arn = stage
                .account
                .arn("iam", &format!("instance-profile{path}{name}"));
            stage.account.put(
                InstanceProfile::new(name)
                    .with_arn(arn)
                    .with_path(path)
                    .with_roles([&role])
                    .with_tags(tags),
            );
        }
        if !live {
            stage.ours.vanish();
        }
        stage.assert_clean(&stage.run(&destroy()).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_disruption_budget_stalls_nothing_since_no_pod_is_evicted() {
    let stage = Stage::with_nodes();
    stage
        .ours
        .add_workload(Workload::deployment("kube-system/coredns", 2).min_available(2));
    stage.assert_clean(&stage.run(&destroy()).await);
    assert_eq!(stage.account.count(Operation::EvictPod), 0);
}

#[tokio::test(start_paused = true)]
async fn fargate_profiles_go_one_at_a_time_beside_the_node_groups() {
    let stage = Stage::with_nodes().brisk();
    let profiles =
        ["fp-1", "fp-2", "fp-3", "fp-4", "fp-5"].map(|it| stage.ours.add_fargate_profile(it));
    stage.account.pin(Delay::FargateProfileDeletion, secs(100));
    stage
        .account
        .eks()
        .delete_fargate_profile("ci-a", "fp-3")
        .await
        .unwrap();

    stage.assert_clean(&stage.run(&destroy()).await);
    for profile in &profiles {
        assert_eq!(stage.writes_to(profile).len(), 1, "{profile}");
    }
    assert!(stage.first(Operation::DeleteNodegroup) < secs(30));
    assert!(profiles.iter().all(|it| stage.gone_at(it) < secs(560)));
}

#[tokio::test(start_paused = true)]
async fn an_update_in_progress_is_waited_out_by_name() {
    for seen in [true, false] {
        let stage = Stage::bare();
        let update = match seen {
            true => stage.ours.start_update(mins(25)),
            false => stage.ours.start_unseen_update(mins(25)),
        };
        stage.assert_clean(&stage.run(&destroy()).await);
        assert!(
            stage.said(&[&update.unwrap()]),
            "{:#?}",
            &stage.events()[..3]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_holds_up_the_children_without_failing_them() {
    let stage = Stage::new(|it| it.node_group("main").fargate_profile("batch"));
    stage.ours.add_capability("argocd");
    stage.ours.start_update(mins(25)).unwrap();
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_someone_else_began_is_joined() {
    for options in [destroy(), sweep()] {
        let stage = Stage::lived_in();
        stage.ours.start_deletion().unwrap();
        let report = stage.run(&options).await;
        stage.assert_clean_but_for_volumes(&report);
        assert_eq!(stage.account.count(Operation::DeleteCluster), 0);
        assert_eq!(report.reusable(), Reusable::Yes);
    }
}

#[tokio::test(start_paused = true)]
async fn guard_dutys_endpoint_and_group_belong_to_the_vpc() {
    let stage = Stage::with_nodes();
    let (endpoint, group) = stage.account.add_guard_duty(&stage.ours.vpc());
    let report = stage.run(&destroy()).await;
    stage.assert_clean(&report);
    assert!(report.resources().iter().all(|it| it.id() != group));
    let explanation = stage.teardown.explain(stage.ours.vpc().id()).await.unwrap();
    assert_says(explanation, &[&endpoint, &group, "GuardDuty"]);
}
