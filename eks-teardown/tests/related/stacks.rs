//! eksctl's stacks.

use std::time::Duration;

use eks_teardown::client::{Operation, PolicyEntity, Stack, StackStatus, Tags, VpcPartKind};
use eks_teardown::{Fate, Guard, Kind, Outcome, Teardown};
use eks_teardown_mock::{Fault, Kind as Staged, StackSetup};

use crate::made::{KEEP, Made, says};

fn stacks(made: &Made) -> Teardown {
    made.teardown().include(Kind::Stack)
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_a_tenant_in_its_vpc_remains_and_all_else_goes() {
    let made = Made::eksctl();
    made.account
        .cluster("ci-b")
        .in_vpc(&made.cluster.vpc())
        .create()
        .unwrap();
    let report = made.ends(stacks(&made), Outcome::Remains).await;
    says(&report, &made.part("cluster"), Fate::Remaining, "ci-b");
    assert_eq!(made.cluster.ids(Staged::Stack), [made.part("cluster")]);
    assert!(made.has("nat-gateway") && !made.cluster.exists());
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_comes_while_the_other_stacks_go_is_not_cut_off() {
    let made = Made::eksctl();
    let vpc = made.cluster.vpc();
    made.account
        .before_call(Operation::DeleteStack, 1, move |account| {
            account.add_service_interface(
                &vpc,
                &[],
                "interface",
                "RDSNetworkInterface",
                "amazon-rds",
            );
        });
    let report = made.ends(stacks(&made), Outcome::Remains).await;
    says(
        &report,
        &made.part("cluster"),
        Fate::Remaining,
        "RDSNetworkInterface",
    );
    assert!(made.has("nat-gateway"));
}

#[tokio::test(start_paused = true)]
async fn a_kept_stack_keeps_what_it_imports_from() {
    for way in ["tag", "id", "name"] {
        let made = Made::eksctl();
        let id = made.part("nodegroup-ng-1");
        let teardown = match way {
            "tag" => made
                .account
                .tag(&id, KEEP, "true")
                .map(|()| stacks(&made))
                .unwrap(),
            "id" => stacks(&made).keep(&id),
            _ => stacks(&made).keep("eksctl-ci-a-nodegroup-ng-1"),
        };
        let report = made.resume(teardown, made.cluster.name()).await;
        says(&report, &id, Fate::Kept, "");
        for part in [
            "cluster",
            "nat-gateway",
            "nodegroup-ng-1/NodeInstanceRole",
            "nodegroup-ng-1/LaunchTemplate",
        ] {
            assert!(made.has(part), "{way}, {part}: {report}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_kept_in_a_stack_holds_that_stack() {
    for (part, by_tag) in [
        ("cluster/ServiceRole", true),
        ("cluster/ServiceRole", false),
        ("cluster/SubnetPublicA", true),
        ("cluster/NATIP", true),
        ("cluster/NATIP", false),
        ("cluster/ControlPlaneSecurityGroup", true),
        ("nodegroup-ng-1/LaunchTemplate", true),
        ("nodegroup-ng-self/NodeInstanceProfile", true),
    ] {
        let made = Made::eksctl();
        let (id, stack) = (made.part(part), made.part(part.split('/').next().unwrap()));
        let teardown = match by_tag {
            true => made
                .account
                .tag(&id, KEEP, "true")
                .map(|()| stacks(&made))
                .unwrap(),
            false => stacks(&made).keep(&id),
        };
        let report = made.ends(teardown, Outcome::Remains).await;
        says(&report, &stack, Fate::Remaining, &id);
        assert!(
            made.has(part) && !made.has("addon-vpc-cni"),
            "{part}: {report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_export_in_use_keeps_the_stack_and_is_a_failure_if_it_could_not_be_foreseen() {
    for (denied, outcome, fate) in [
        (false, Outcome::Clean, Fate::Kept),
        (true, Outcome::Remains, Fate::Remaining),
    ] {
        let made = Made::eksctl();
        let importer = StackSetup::new("database").import("eksctl-ci-a-cluster::VPC");
        made.account.create_stack(importer).unwrap();
        if denied {
            made.account
                .inject(Fault::deny().on(Operation::ListImports));
        }
        let report = made.ends(stacks(&made), outcome).await;
        says(&report, &made.part("cluster"), fate, "database");
        assert!(made.has("nat-gateway") && !made.has("nodegroup-ng-1"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_role_with_a_later_policy_is_cleared_and_the_stack_tried_again() {
    let made = Made::eksctl();
    let role = PolicyEntity::Role(made.part("nodegroup-ng-1/NodeInstanceRole"));
    let policy = made.account.add_policy("company-baseline", 1);
    made.account.attach_policy(&policy, role).unwrap();
    let report = made.destroy(stacks(&made)).await;
    assert_eq!(made.kinds_left(), [], "{report}");
    assert_eq!(made.account.count(Operation::DeleteRole), 1);
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_or_a_group_that_came_later_is_cleared_from_the_stacks_vpc() {
    for endpoint in [true, false] {
        let made = Made::eksctl();
        let vpc = made.cluster.vpc();
        let id = match endpoint {
            true => made.account.add_vpc_part(&vpc, VpcPartKind::Endpoint),
            false => made.account.add_security_group(&vpc, "debug", Tags::new()),
        };
        let report = made.resume(stacks(&made), made.cluster.name()).await;
        assert_eq!(
            (report.outcome(), made.kinds_left()),
            (Outcome::Clean, vec![]),
            "{report}"
        );
        assert!(!made.account.exists(&id));
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_someone_uses_holds_its_stack() {
    let made = Made::eksctl();
    let group = made.part("cluster/ClusterSharedNodeSecurityGroup");
    let user = (made.account).add_service_interface(
        &made.cluster.vpc(),
        &[&group],
        "interface",
        "RDSNetworkInterface",
        "amazon-rds",
    );
    let report = made.ends(stacks(&made), Outcome::Remains).await;
    says(&report, &made.part("cluster"), Fate::Remaining, &user);
}

#[tokio::test(start_paused = true)]
async fn a_stale_stack_does_not_take_a_successor() {
    let made = Made::eksctl();
    let first = made.destroy(made.teardown()).await;
    // It comes as the first of the old stacks goes, well before the one that holds the name.
    made.account
        .before_call(Operation::DeleteStack, 1, |account| {
            account.cluster("ci-a").create().unwrap();
        });
    let report = made.resume(stacks(&made), first.inventory().clone()).await;
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(
        report.refusals()[0].guard(),
        Guard::NewerCluster,
        "{report}"
    );
    assert!(made.has("cluster") && made.account.exists("ci-a"));
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_comes_as_a_protection_is_lifted_stops_every_stack() {
    let made = Made::eksctl();
    let first = made.destroy(made.teardown()).await;
    let before = made.cluster.ids(Staged::Stack);
    made.account
        .before_call(Operation::UpdateTerminationProtection, 1, |account| {
            account.cluster("ci-a").create().unwrap();
        });
    let report = made.resume(stacks(&made), first.inventory().clone()).await;
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(report.refusals()[0].guard(), Guard::NewerCluster);
    assert_eq!(made.cluster.ids(Staged::Stack), before, "{report}");
}

#[tokio::test(start_paused = true)]
async fn no_stack_goes_while_the_cluster_cannot() {
    let made = Made::eksctl();
    made.account
        .inject(Fault::deny().on(Operation::DeleteCluster));
    let _ = made.ends(stacks(&made), Outcome::Remains).await;
    assert_eq!(made.account.count(Operation::DeleteStack), 0);

    let made = Made::eksctl();
    made.account.protect("ci-a").unwrap();
    made.refused(stacks(&made), Guard::Protection, "cluster ci-a")
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_is_at_work_or_holds_another_cluster_remains() {
    let made = Made::eksctl();
    let (account, busy) = (&made.account, made.part("addon-vpc-cni"));
    account
        .edit(&busy, |it: Stack| {
            it.with_status(StackStatus::UpdateInProgress)
        })
        .unwrap();
    account.cluster("prod").create().unwrap();
    let odd = StackSetup::new("eksctl-ci-a-extra")
        .tag("alpha.eksctl.io/cluster-name", "ci-a")
        .member("ControlPlane", Staged::Cluster, "prod", &[]);
    let odd = account.create_stack(odd).unwrap();
    let report = made.ends(stacks(&made), Outcome::Remains).await;
    says(&report, &busy, Fate::Remaining, "at work");
    says(&report, &odd, Fate::Remaining, "prod");
}

#[tokio::test(start_paused = true)]
async fn a_stack_stays_while_what_it_holds_cannot_be_read() {
    for operation in [
        Operation::DescribeVpcPeeringConnections,
        Operation::GetRole,
        Operation::ListStackResources,
    ] {
        let made = Made::eksctl();
        made.account.inject(Fault::deny().on(operation));
        let _ = made.ends(stacks(&made), Outcome::Incomplete).await;
        assert!(
            made.has("cluster") && made.has("nat-gateway"),
            "{operation}"
        );
    }
}
