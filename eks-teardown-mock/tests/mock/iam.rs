use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass, secs};

async fn deletion(account: &Account, role: &str) -> Result<RoleDeletionTask> {
    let task = account.iam().delete_service_linked_role(role).await?;
    assert_eq!(account.iam().delete_service_linked_role(role).await?, task);
    pass(31).await;
    account.iam().role_deletion_task(&task).await
}

#[tokio::test(start_paused = true)]
async fn a_linked_role_fails_opaquely_then_names_its_users_then_goes() -> Result<()> {
    let account = Account::new(1);
    let role = account.add_service_linked_role(ServiceLinkedRole::load_balancing().failing(1));
    let balancer = account
        .cluster("ci-a")
        .create()?
        .add_balancer(BalancerSetup::network("a/b").orphaned());
    let task = deletion(&account, &role).await?;
    assert_eq!(
        (task.status(), task.failure().usage()),
        (&RoleDeletionStatus::Failed, &[][..])
    );
    assert_eq!(
        deletion(&account, &role).await?.failure().usage()[0].resources(),
        [balancer.id()]
    );
    account.remove(balancer.id())?;
    assert_eq!(
        deletion(&account, &role).await?.status(),
        &RoleDeletionStatus::Succeeded
    );
    assert_eq!(code(account.iam().get_role(&role).await), "NoSuchEntity");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_poll_forgets_the_task_while_get_role_lags() -> Result<()> {
    let account = Account::new(1);
    let role = account.add_service_linked_role(ServiceLinkedRole::eks().purging_task());
    account.pin(Delay::RoleLag, secs(60));
    assert_eq!(code(deletion(&account, &role).await), "NoSuchEntity");
    assert!(account.iam().get_role(&role).await?.is_service_linked());
    pass(60).await;
    assert_eq!(code(account.iam().get_role(&role).await), "NoSuchEntity");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn inline_policies_are_checked_and_come_back_encoded() -> Result<()> {
    let account = Account::new(1);
    let (iam, role) = (account.iam(), account.add_role("Node"));
    let policy = |size| {
        format!(
            r#"{{"Statement":{{"Effect":"Deny","Action":"s3:*","Resource":"arn:aws:s3:::{}"}}}}"#,
            "a".repeat(size)
        )
    };
    iam.put_role_policy("node", "one", &policy(6000)).await?;
    iam.put_role_policy(&role, "one", &policy(6000)).await?;
    assert!(
        iam.get_role_policy(&role, "one")
            .await?
            .starts_with("%7B%22Statement%22")
    );
    assert_eq!(
        code(iam.put_role_policy(&role, "two", &policy(6000)).await),
        "LimitExceeded"
    );
    assert_eq!(
        code(iam.put_role_policy(&role, "two", "{").await),
        "MalformedPolicyDocument"
    );
    assert_eq!(
        code(iam.put_role_policy(&role, "t o", &policy(1)).await),
        "ValidationError"
    );
    let linked = account.add_service_linked_role(ServiceLinkedRole::eks());
    assert_eq!(
        code(iam.put_role_policy(&linked, "one", &policy(1)).await),
        "UnmodifiableEntity"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_profile_hides_its_tags_in_a_listing_and_must_be_emptied() -> Result<()> {
    let account = Account::new(1);
    let cluster = account.cluster("ci-a").create()?;
    let (iam, pool) = (account.iam(), cluster.add_karpenter("default", 0));
    let name = pool.instance_profile().unwrap();
    assert!(
        iam.list_instance_profiles(None).await?.items()[0]
            .tags()
            .is_empty()
    );
    assert_eq!(
        iam.get_instance_profile(name)
            .await?
            .tags()
            .get("eks:eks-cluster-name"),
        Some("ci-a")
    );
    assert_eq!(
        code(iam.delete_instance_profile(name).await),
        "DeleteConflict"
    );
    iam.remove_role_from_instance_profile(name, &cluster.node_role())
        .await?;
    iam.delete_instance_profile(name).await?;
    assert!(!account.exists(name));
    Ok(())
}
