use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass, secs};

#[tokio::test(start_paused = true)]
async fn each_late_flush_makes_the_group_again() -> Result<()> {
    let account = Account::new(1);
    let cluster = account
        .cluster("ci-a")
        .log_retention(7)
        .late_flushes([secs(60), secs(400)])
        .create()?;
    let name = cluster.log_group();
    cluster.vanish();
    for due in [60, 400] {
        account.logs().delete_log_group(&name).await?;
        tokio::time::sleep(secs(due - 1) - account.elapsed()).await;
        assert!(!account.exists(&name));
        pass(2).await;
        assert_eq!(
            account.get::<LogGroup>(&name).unwrap().retention_days(),
            None
        );
    }
    let lives: Vec<_> = account
        .history()
        .into_iter()
        .filter(|it| it.id() == name)
        .collect();
    assert_eq!(
        lives.iter().map(Life::made_at).collect::<Vec<_>>(),
        [secs(0), secs(60), secs(400)]
    );
    assert!(lives.iter().all(|it| it.origin() == Some(cluster.origin())));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_deny_stops_an_agent_but_not_eks() -> Result<()> {
    let account = Account::new(1);
    let cluster = account
        .cluster("ci-a")
        .logging()
        .container_insights()
        .node_group("ng")
        .create()?;
    let (agent, role) = ("/aws/containerinsights/ci-a/host", cluster.node_role());
    let deny = r#"{"Version":"2012-10-17","Statement":{"Effect":"Deny","Action":"logs:CreateLogGroup","Resource":"*"}}"#;
    account.iam().put_role_policy(&role, "deny", deny).await?;
    account.logs().delete_log_group(agent).await?;
    account
        .logs()
        .delete_log_group(&cluster.log_group())
        .await?;
    pass(120).await;
    assert!(account.exists(&cluster.log_group()) && !account.exists(agent));
    assert_eq!(
        code(account.create_log_group_as(&role, "other")),
        "AccessDeniedException"
    );

    account.iam().delete_role_policy(&role, "deny").await?;
    pass(31).await;
    assert!(account.exists(agent));
    cluster.vanish();
    account.logs().delete_log_group(agent).await?;
    pass(600).await;
    assert!(!account.exists(agent));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_listing_is_by_prefix_in_pages_of_fifty() -> Result<()> {
    let account = Account::new(1);
    for index in 0..60 {
        account.create_log_group(&format!("/aws/eks/a{index}"))?;
    }
    account.create_log_group("/aws/eks/b")?;
    let first = account
        .logs()
        .describe_log_groups("/aws/eks/a", None)
        .await?;
    let second = account
        .logs()
        .describe_log_groups("/aws/eks/a", first.next_token())
        .await?;
    assert_eq!(
        (
            first.items().len(),
            second.items().len(),
            second.next_token()
        ),
        (50, 10, None)
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn protection_is_lifted_by_arn() -> Result<()> {
    let account = Account::new(1);
    let (logs, name) = (
        account.logs(),
        account.put(LogGroup::new("audit").with_protected(true)),
    );
    assert_eq!(
        code(logs.delete_log_group(&name).await),
        "ValidationException"
    );
    assert_eq!(
        code(logs.disable_log_group_protection(&name).await),
        "ValidationException"
    );
    logs.disable_log_group_protection(account.get::<LogGroup>(&name).unwrap().arn())
        .await?;
    logs.delete_log_group(&name).await?;
    assert_eq!(
        code(logs.delete_log_group(&name).await),
        "ResourceNotFoundException"
    );
    Ok(())
}
