//! What the contract leaves out because it is slow or dear in a real account, on moto.

use eks_teardown_core::naming::{ConfigUpdate, NodeGroupSpec, ScalingConfig};
use eks_teardown_core::{ErrorKind, LogType, Tags};
use eks_teardown_testkit::{LivedIn, Moto, ResourceKind};

#[tokio::test]
async fn a_clusters_children_are_read_changed_and_deleted() {
    let moto = Moto::start();
    let staged = LivedIn::stage(&moto, "demo").await;
    for resources in [staged.owned(), staged.volumes(), staged.bystanders()] {
        assert_eq!(staged.existing(resources).await, resources);
    }
    let clients = eks_teardown_aws::clients(&moto.config()).unwrap();
    let eks = clients.eks();
    assert_eq!(
        eks.describe_cluster("demo").await.unwrap().logging(),
        [LogType::Api, LogType::Audit]
    );
    let workers = clients
        .auto_scaling()
        .unwrap()
        .describe_group("demo-workers")
        .await;
    assert_eq!(workers.unwrap().unwrap().instances().len(), 1);
    assert_eq!(
        eks.delete_cluster("demo").await.unwrap_err().kind(),
        ErrorKind::InUse
    );

    let token = &clients.clock().request_token();
    let live = eks.describe_node_group("demo", "apps").await.unwrap();
    let spec = NodeGroupSpec::new()
        .with_subnets(live.spec().subnets().unwrap())
        .with_node_role(live.spec().node_role().unwrap())
        .with_instance_types(["m7i.large"])
        .with_tag("old", "1");
    let made = eks
        .create_node_group("demo", "next", &spec, token)
        .await
        .unwrap();
    let again = eks.create_node_group("demo", "next", &spec, token).await;
    assert_eq!(again.unwrap_err().kind(), ErrorKind::InUse);
    let sizes = ScalingConfig::new()
        .with_min_size(1)
        .with_max_size(7)
        .with_desired_size(2);
    let update = ConfigUpdate::new().with_scaling_config(sizes.clone());
    eks.update_node_group_config("demo", "next", &update, token)
        .await
        .unwrap();
    let next = eks.describe_node_group("demo", "next").await.unwrap();
    assert_eq!(
        (next.arn(), next.tags()),
        (made.arn(), &Tags::from([("old", "1")]))
    );
    assert_eq!(next.spec().instance_types(), spec.instance_types());
    assert_eq!(next.spec().scaling_config(), Some(&sizes));

    let cluster = eks.describe_cluster("demo").await.unwrap();
    eks.tag_resource(cluster.arn(), &Tags::from([("a", "1"), ("b", "2")]))
        .await
        .unwrap();
    eks.untag_resource(cluster.arn(), &["a".to_owned()])
        .await
        .unwrap();
    assert_eq!(
        eks.describe_cluster("demo").await.unwrap().tags(),
        &Tags::from([("b", "2")])
    );

    for name in eks.list_node_groups("demo", None).await.unwrap().items() {
        eks.delete_node_group("demo", name).await.unwrap();
    }
    for name in eks
        .list_fargate_profiles("demo", None)
        .await
        .unwrap()
        .items()
    {
        assert_eq!(
            eks.describe_fargate_profile("demo", name)
                .await
                .unwrap()
                .name(),
            "batch"
        );
        eks.delete_fargate_profile("demo", name).await.unwrap();
    }
    eks.delete_cluster("demo").await.unwrap();

    let of_eks = [
        ResourceKind::Cluster,
        ResourceKind::NodeGroup,
        ResourceKind::FargateProfile,
    ];
    let mut orphans = staged.owned().to_vec();
    orphans.retain(|resource| !of_eks.contains(&resource.kind));
    assert_eq!(staged.existing(staged.owned()).await, orphans);
    assert_eq!(
        staged.existing(staged.bystanders()).await,
        staged.bystanders()
    );
}
