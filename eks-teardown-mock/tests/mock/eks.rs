use eks_teardown_core::naming::{ConfigUpdate, NodeGroupSpec, ScalingConfig, VersionUpdate};
use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass, secs};

fn spec() -> NodeGroupSpec {
    NodeGroupSpec::new()
        .with_subnets(["subnet-1"])
        .with_node_role("arn:aws:iam::111122223333:role/node")
}

#[tokio::test(start_paused = true)]
async fn a_leaked_interface_fails_the_node_group_until_it_is_cleared() -> Result<()> {
    let account = Account::new(1);
    let cluster = account.cluster("ci-a").create()?;
    let (eks, nodes) = (
        account.eks(),
        cluster.add_node_group(NodeGroupSetup::new("ng").remote_access().leaking()),
    );
    eks.delete_node_group("ci-a", "ng").await?;
    pass(502).await;
    let group = eks.describe_node_group("ci-a", "ng").await?;
    assert_eq!(group.status(), &Status::DeleteFailed);
    assert_eq!(
        group.health_issues()[0].resources(),
        [nodes.remote_access_group().unwrap()]
    );
    assert_eq!(
        code(eks.delete_cluster("ci-a").await),
        "ResourceInUseException"
    );

    let leaked = account
        .ec2()
        .describe_network_interfaces(&[Filter::new("status", ["available"])], None)
        .await?;
    account
        .ec2()
        .delete_network_interface(leaked.items()[0].id())
        .await?;
    eks.delete_node_group("ci-a", "ng").await?;
    pass(61).await;
    eks.delete_cluster("ci-a").await?;
    pass(600).await;
    assert_eq!(cluster.snapshot().ids(), [""; 0]);
    account.destroy_vpc(&cluster.vpc())?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_permanent_issue_fails_every_deletion() -> Result<()> {
    let account = Account::new(1);
    let nodes = account.cluster("ci-a").create()?.add_node_group("ng");
    account.fail_deletion(nodes.id(), HealthIssue::new("AccessDenied"));
    for _ in 0..2 {
        account.eks().delete_node_group("ci-a", "ng").await?;
        pass(502).await;
        assert_eq!(
            account
                .get::<NodeGroup>(nodes.id())
                .unwrap()
                .health_issues()[0]
                .code(),
            "AccessDenied"
        );
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_deleted_cluster_reads_stale_then_flaps_and_strands_a_held_group() -> Result<()> {
    let account = Account::new(1);
    let (cluster, eks) = (account.cluster("ci-a").create()?, account.eks());
    cluster.add_leaked_interface(Leak::Cni);
    account.pin(Delay::ClusterDeletion, secs(100));
    account.pin(Delay::StaleActive, secs(10));
    account.pin(Delay::Flapping, secs(10));
    eks.delete_cluster("ci-a").await?;
    let mut seen = Vec::new();
    for wait in [0, 20, 75, 0, 10, 0] {
        pass(wait).await;
        seen.push(
            eks.describe_cluster("ci-a")
                .await
                .or_absent()?
                .map(|it| it.status().clone()),
        );
    }
    assert_eq!(
        seen,
        [
            Some(Status::Active),
            Some(Status::Deleting),
            None,
            Some(Status::Deleting),
            None,
            None
        ]
    );
    assert!(account.exists(&cluster.security_group()));
    assert_eq!(
        code(account.destroy_vpc(&cluster.vpc())),
        "DependencyViolation"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn profiles_go_one_at_a_time() -> Result<()> {
    let account = Account::new(1);
    account
        .cluster("ci-a")
        .fargate_profile("a")
        .fargate_profile("b")
        .create()?;
    account.eks().delete_fargate_profile("ci-a", "a").await?;
    assert_eq!(
        code(account.eks().delete_fargate_profile("ci-a", "b").await),
        "ResourceInUseException"
    );
    pass(301).await;
    account.eks().delete_fargate_profile("ci-a", "b").await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn updates_and_protection_block_the_delete() -> Result<()> {
    let account = Account::new(1);
    let (cluster, eks) = (account.cluster("ci-a").protected().create()?, account.eks());
    assert_eq!(
        code(eks.delete_cluster("ci-a").await),
        "InvalidRequestException"
    );
    eks.disable_cluster_protection("ci-a", "1").await?;
    pass(91).await;
    cluster.start_unseen_update(secs(60))?;
    pass(5).await;
    assert_eq!(
        eks.describe_cluster("ci-a").await?.status(),
        &Status::Active
    );
    assert_eq!(
        code(eks.delete_cluster("ci-a").await),
        "ResourceInUseException"
    );
    pass(60).await;
    eks.delete_cluster("ci-a").await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn logging_changes_once_and_a_no_op_is_an_error() -> Result<()> {
    let account = Account::new(1);
    let (cluster, eks) = (account.cluster("ci-a").create()?, account.eks());
    let audit = [LogType::Audit];
    let update = eks.update_logging("ci-a", &audit, &[], "1").await?;
    assert_eq!(eks.update_logging("ci-a", &audit, &[], "1").await?, update);
    assert_eq!(
        code(eks.update_logging("ci-a", &audit, &[], "2").await),
        "ResourceInUseException"
    );
    pass(91).await;
    assert_eq!(
        eks.describe_update("ci-a", None, update.id())
            .await?
            .status(),
        &UpdateStatus::Successful
    );
    assert!(account.exists(&cluster.log_group()));
    assert_eq!(
        code(eks.update_logging("ci-a", &audit, &[], "3").await),
        "InvalidParameterException"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_node_group_is_created_once_for_a_token_and_updated_in_turn() -> Result<()> {
    let account = Account::new(1);
    let (cluster, eks) = (account.cluster("ci-a").create()?, account.eks());
    account.inject(Fault::lost_reply().times(1));
    let group = eks
        .create_node_group("ci-a", "ng", &spec().with_revision(2), "1")
        .await?;
    assert_eq!(
        (group.spec().disk_size(), group.spec().revision()),
        (Some(20), Some(2))
    );
    assert_eq!(
        code(eks.create_node_group("ci-a", "ng", &spec(), "2").await),
        "ResourceInUseException"
    );
    assert_eq!(
        code(
            eks.create_node_group("ci-a", &"n".repeat(64), &spec(), "3")
                .await
        ),
        "InvalidParameterException"
    );
    tokio::time::sleep(account.delay(Delay::NodeGroupCreation, "ci-a/nodegroup/ng")).await;
    assert_eq!(
        (cluster.ids(Kind::Instance).len(), cluster.ready_nodes()),
        (2, 0)
    );

    let grow = ConfigUpdate::new()
        .with_scaling_config(ScalingConfig::new().with_max_size(3).with_desired_size(3));
    eks.update_node_group_config("ci-a", "ng", &grow, "4")
        .await?;
    assert_eq!(
        code(eks.update_node_group_config("ci-a", "ng", &grow, "5").await),
        "ResourceInUseException"
    );
    eks.tag_resource(group.arn(), &[("team", "a")].into())
        .await?;
    pass(101).await;
    assert_eq!(cluster.ready_nodes(), 3);
    assert_eq!(
        eks.describe_node_group("ci-a", "ng")
            .await?
            .spec()
            .tag("team"),
        Some("a")
    );

    cluster.fail_next_node_group(HealthIssue::new("NodeCreationFailure"));
    eks.create_node_group("ci-a", "next", &spec(), "6").await?;
    pass(181).await;
    assert_eq!(
        eks.describe_node_group("ci-a", "next").await?.status(),
        &Status::CreateFailed
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_roll_replaces_the_nodes_unless_a_budget_forbids_it() -> Result<()> {
    let account = Account::new(1);
    let (cluster, eks) = (
        account.cluster("ci-a").node_group("ng").create()?,
        account.eks(),
    );
    let old = cluster.ids(Kind::Instance);
    eks.update_node_group_version("ci-a", "ng", &VersionUpdate::new(), "1")
        .await?;
    pass(1000).await;
    assert!(old.iter().all(|it| !account.exists(it)));
    assert_eq!(
        (cluster.ready_nodes(), cluster.lowest_ready_nodes()),
        (2, 2)
    );

    cluster.add_workload(Workload::deployment("web/api", 2).max_unavailable(0));
    let update = eks
        .update_node_group_version("ci-a", "ng", &VersionUpdate::new(), "2")
        .await?;
    pass(901).await;
    assert_eq!(
        eks.describe_update("ci-a", Some("ng"), update.id())
            .await?
            .errors()[0]
            .code(),
        "PodEvictionFailure"
    );
    Ok(())
}
