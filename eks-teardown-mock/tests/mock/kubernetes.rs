use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass, secs};

const LBC: Controller = Controller::LoadBalancerController;

fn with_nodes(account: &Account) -> Result<StagedCluster> {
    account
        .cluster("ci-a")
        .oidc_provider()
        .node_group("ng")
        .create()
}

#[tokio::test(start_paused = true)]
async fn each_controller_clears_up_after_a_deleted_object() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    cluster.set_controller(LBC, ControllerState::Running);
    let before = cluster.snapshot();
    for setup in [
        BalancerSetup::classic("a/classic"),
        BalancerSetup::network("a/in-tree").by(Controller::CloudProvider),
        BalancerSetup::application("a/alb"),
        BalancerSetup::network("a/nlb"),
        BalancerSetup::application("a/gateway").for_gateway(),
        BalancerSetup::application("a/auto").by(Controller::AutoMode),
    ] {
        cluster.add_balancer(setup);
    }
    for kind in [
        ObjectKind::SERVICE,
        ObjectKind::INGRESS,
        ObjectKind::GATEWAY,
    ] {
        for object in cluster
            .kubernetes()
            .list_all(kind, &Selector::default())
            .await?
        {
            cluster.kubernetes().delete(&object).await?;
        }
    }
    pass(400).await;
    assert_eq!(cluster.snapshot().ids(), before.ids());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_controller_needs_nodes_and_the_oidc_provider() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    let made = cluster.add_balancer(BalancerSetup::application("web/front"));
    let ready =
        || cluster.objects(ObjectKind::DEPLOYMENT)[0].json()["status"]["readyReplicas"].as_u64();
    account.remove(&cluster.oidc_provider().unwrap())?;
    cluster.delete_object(made.object().unwrap());
    pass(600).await;
    assert!(account.exists(made.id()));
    assert_eq!(ready(), Some(2));
    account.remove("ci-a/nodegroup/ng")?;
    assert_eq!((ready(), cluster.lowest_ready_nodes()), (None, 0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_finalizer_can_be_removed_unless_the_read_is_old_or_a_webhook_refuses() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    let (made, api) = (
        cluster.add_balancer(BalancerSetup::application("web/front")),
        cluster.kubernetes(),
    );
    cluster.set_controller(LBC, ControllerState::Uninstalled);
    let old = api.get(ObjectKind::INGRESS, Some("web"), "front").await?;
    assert_eq!(
        old.text("/status/loadBalancer/ingress/0/hostname"),
        Some(made.dns_name())
    );
    api.delete(&old).await?;
    let finalizers = ["ingress.k8s.aws/resources".to_owned()];
    assert_eq!(
        code(api.remove_finalizers(&old, &finalizers).await),
        "Conflict"
    );
    let fresh = api.get(ObjectKind::INGRESS, Some("web"), "front").await?;
    cluster.refuse_patches(true);
    assert_eq!(
        code(api.remove_finalizers(&fresh, &finalizers).await),
        "InternalError"
    );
    cluster.refuse_patches(false);
    api.remove_finalizers(&fresh, &finalizers).await?;
    assert!(!account.exists(made.object().unwrap()) && account.exists(made.id()));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn balancers_and_objects_come_back() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    let made = cluster.add_balancer(BalancerSetup::network("web/front").managed_by(GitOps::Flux));
    account.elbv2().delete_load_balancer(made.id()).await?;
    pass(121).await;
    assert_eq!(cluster.ids(Kind::LoadBalancer).len(), 1);
    let old = cluster.objects(ObjectKind::SERVICE).remove(0);
    cluster.kubernetes().delete(&old).await?;
    pass(600).await;
    assert_ne!(cluster.objects(ObjectKind::SERVICE)[0].uid(), old.uid());
    assert_eq!(code(cluster.kubernetes().delete(&old).await), "Conflict");
    assert_eq!(cluster.ids(Kind::LoadBalancer).len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn karpenter_relaunches_until_its_pool_is_deleted() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    assert_eq!(
        code(
            cluster
                .kubernetes()
                .list(ObjectKind::NODE_POOL, &Selector::default(), None)
                .await
        ),
        "NotFound"
    );
    let pool = cluster.add_karpenter("default", 1);
    account.ec2().terminate_instances(pool.instances()).await?;
    pass(120).await;
    assert_eq!(cluster.ids(Kind::Instance).len(), 3);
    cluster.delete_object(pool.id());
    pass(200).await;
    assert_eq!(cluster.ids(Kind::Instance).len(), 2);
    assert!(cluster.objects(ObjectKind::NODE_CLAIM).is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_budget_stalls_a_drain_until_the_replacement_has_a_node() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    cluster.add_workload(Workload::deployment("kube-system/coredns", 2).max_unavailable(1));
    let (api, nodes, pods) = (
        cluster.kubernetes(),
        cluster.objects(ObjectKind::NODE),
        cluster.objects(ObjectKind::POD),
    );
    let on_first = Selector::default().with_field("spec.nodeName", nodes[0].name());
    assert_eq!(api.list_all(ObjectKind::POD, &on_first).await?.len(), 1);
    for node in &nodes {
        api.set_unschedulable(node, true).await?;
    }
    api.evict(&pods[0]).await?;
    pass(60).await;
    assert_eq!(
        api.evict(&pods[1]).await.unwrap_err().kind(),
        ErrorKind::InUse
    );
    api.set_unschedulable(&nodes[0], false).await?;
    pass(16).await;
    api.evict(&pods[1]).await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_api_fails_as_it_is_set_to_and_dies_with_its_cluster() -> Result<()> {
    let account = Account::new(1);
    let cluster = with_nodes(&account)?;
    let api = account
        .clients()
        .kubernetes(&account.eks().describe_cluster("ci-a").await?)
        .await?;
    let all = Selector::default();
    for (mode, kind) in [
        (Api::TimesOut, ErrorKind::Unavailable),
        (Api::RefusesConnections, ErrorKind::Unavailable),
        (Api::Unauthorized, ErrorKind::Credentials),
        (Api::Forbidden, ErrorKind::Denied),
    ] {
        cluster.set_api(Api::Up);
        cluster.set_api_after(secs(5), mode);
        assert_eq!(api.list_all(ObjectKind::NODE, &all).await?.len(), 2);
        pass(5).await;
        assert_eq!(
            api.list_all(ObjectKind::NODE, &all)
                .await
                .unwrap_err()
                .kind(),
            kind
        );
    }
    cluster.set_api(Api::Up);
    cluster.vanish();
    with_nodes(&account)?;
    assert_eq!(
        api.list_all(ObjectKind::NODE, &all)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Unavailable
    );
    Ok(())
}
