//! Clusters of odd names, places, sizes and states, and ones that grow while they are deleted.

use eks_teardown::client::{Cluster, Instance, InstanceState, NetworkInterface, Operation, Status};
use eks_teardown::{Outcome, Teardown, Volumes};
use eks_teardown_mock::{Account, BalancerSetup, ClusterBuilder, Delay, Kind, Leak};

use crate::stage::*;

#[tokio::test(start_paused = true)]
async fn a_name_that_is_also_a_common_tag_value_takes_only_its_own() {
    for name in ["true", "owned", "default", &"x".repeat(100)] {
        let account = Account::new(3);
        account.lived_in("ci-b").unwrap();
        let others = account.snapshot();
        let ours = account.cluster(name).node_group("main").create().unwrap();
        ours.add_karpenter("default", 1);

        let teardown = Teardown::new(account.clients()).max_delay(mins(1));
        let inventory = teardown.discover(ours.name()).await.unwrap();
        let report = teardown
            .run(inventory.plan(&destroy().volumes(Volumes::DeleteAll)))
            .await;
        assert_eq!(
            (report.outcome(), ours.snapshot().len()),
            (Outcome::Clean, 0),
            "{report}"
        );
        assert_eq!(others.changed_in(&account.snapshot()), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_in_another_partition_goes_whole() {
    let account = Account::new(4).with_region("cn-north-1");
    let stage = Stage::in_account(account, ClusterBuilder::lived_in);
    stage.assert_clean_but_for_volumes(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn more_instances_than_one_filter_holds_all_go_with_their_leaks() {
    let stage = Stage::bare();
    stage.account.pin(Delay::InstanceTermination, secs(30));
    let pool = stage.ours.add_karpenter("default", 205);
    for node in pool.instances().iter().step_by(20) {
        stage.ours.add_leaking_interface(Leak::Cni, node);
    }
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_failed_or_is_still_being_made_goes() {
    for status in [Status::Failed, Status::Creating] {
        let stage = Stage::new(|it| it.logging());
        stage
            .account
            .edit("ci-a", |it: Cluster| {
                it.with_status(status).with_endpoint(None).with_issuer(None)
            })
            .unwrap();
        stage.assert_clean(&stage.run(&destroy()).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_instance_goes() {
    let stage = Stage::bare();
    let pool = stage.ours.add_karpenter("default", 1);
    stage
        .account
        .edit(&pool.instances()[0], |it: Instance| {
            it.with_state(InstanceState::Stopped)
        })
        .unwrap();
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn our_interface_on_a_strangers_instance_remains_and_is_not_detached() {
    let stage = Stage::bare();
    let host = stage.neighbour.ids(Kind::Instance).remove(0);
    let interface = NetworkInterface::new("eni-0lent")
        .with_instance(Some(&host))
        .with_tags([OWNED]);
    let id = stage
        .ours
        .put(interface.with_vpc(Some(stage.ours.vpc().id())));
    let report = stage.run(&destroy()).await;
    stage.assert_ended(&report, Outcome::Remains, &[&id]);
    assert_says(entry(&report, &id).reason(), &[&host]);
    assert_eq!(stage.writes_to(&id), []);
}

#[tokio::test(start_paused = true)]
async fn what_the_cluster_gains_during_the_run_goes_too() {
    let stage = Stage::with_nodes();
    let ours = stage.ours.clone();
    stage
        .account
        .before_call(Operation::DeleteCluster, 1, move |_| {
            ours.add_node_group("late");
            ours.add_fargate_profile("late");
            ours.add_self_managed_group("late", 1);
            ours.add_karpenter("late", 1);
            ours.add_balancer(BalancerSetup::classic("web/late"));
            ours.add_leaked_interface(Leak::Cni);
        });
    stage.assert_clean(&stage.run(&destroy()).await);
}

/// The cloud provider lives until the cluster's deletion begins, and tags its groups as Terraform does.
#[tokio::test(start_paused = true)]
async fn a_classic_balancer_made_just_before_the_clusters_end_goes_with_its_group() {
    let stage = Stage::with_nodes();
    let ours = stage.ours.clone();
    stage.account.after(mins(1), move |_| {
        ours.add_balancer(BalancerSetup::classic("web/late"));
    });
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn groups_made_while_the_cluster_still_lives_go_too() {
    let stage = Stage::with_nodes();
    let ours = stage.ours.clone();
    stage.account.after(mins(1), move |_| {
        ours.add_security_group("late", [OWNED]);
        ours.add_self_managed_group("late", 1);
    });
    stage.assert_clean(&stage.run(&destroy()).await);
}

#[tokio::test(start_paused = true)]
async fn logging_that_is_switched_on_during_the_run_gets_its_window() {
    let stage = Stage::with_nodes();
    let ours = stage.ours.clone();
    stage.account.after(mins(1), move |account| {
        let logs = eks_teardown::client::LogType::ALL.iter().cloned();
        account
            .edit("ci-a", |it: Cluster| it.with_logging(logs))
            .unwrap();
        ours.put(eks_teardown::client::LogGroup::new(LOG_GROUP));
    });
    stage.assert_clean(&stage.run(&destroy()).await);
    tokio::time::sleep(mins(10)).await;
    stage.assert_gone([LOG_GROUP]);
}
