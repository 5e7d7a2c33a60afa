use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass, secs};

fn outcomes(account: &Account) -> Vec<Outcome> {
    account.take_calls().iter().map(Call::outcome).collect()
}

#[tokio::test(start_paused = true)]
async fn a_fault_hits_the_calls_that_it_names() -> Result<()> {
    let account = Account::new(1);
    let (ok, denied) = (Outcome::Succeeded, Outcome::Failed(ErrorKind::Denied));
    account.inject(
        Fault::deny()
            .on(Operation::ListClusters)
            .from_call(2)
            .times(2),
    );
    for _ in 0..4 {
        account.logs().describe_log_groups("/", None).await?;
        account.eks().list_clusters(None).await.ok();
    }
    assert_eq!(outcomes(&account), [ok, ok, ok, denied, ok, denied, ok, ok]);

    account.inject(Fault::deny().after(secs(10)).lasting(secs(10)));
    for _ in 0..3 {
        account.eks().list_clusters(None).await.ok();
        account.sts().caller_identity().await?;
        pass(11).await;
    }
    assert_eq!(outcomes(&account), [ok, ok, denied, ok, ok, ok]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn each_failure_has_its_kind_in_every_service() -> Result<()> {
    let account = Account::new(1);
    let api = account.cluster("ci-a").create()?.kubernetes();
    for (fault, kind) in [
        (Fault::throttle(), ErrorKind::Throttled),
        (Fault::server_error(), ErrorKind::Unavailable),
        (Fault::deny(), ErrorKind::Denied),
        (Fault::expired_credentials(), ErrorKind::Credentials),
        (Fault::hang(), ErrorKind::Unavailable),
    ] {
        account.inject(fault);
        let errors = [
            account.ec2().describe_volumes(&[], None).await.unwrap_err(),
            account.eks().list_clusters(None).await.unwrap_err(),
            account.iam().get_role("r").await.unwrap_err(),
            api.get(ObjectKind::NODE, None, "n").await.unwrap_err(),
        ];
        assert_eq!(errors.map(|it| it.kind()), [kind; 4]);
        account.clear_faults();
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_applied_and_logged_with_its_origin() -> Result<()> {
    let account = Account::new(1);
    let cluster = account.cluster("ci-a").logging().create()?;
    account.inject(Fault::lost_reply().on_writes().times(1));
    let lost = account.logs().delete_log_group(&cluster.log_group()).await;
    assert_eq!(lost.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(
        code(account.logs().delete_log_group(&cluster.log_group()).await),
        "ResourceNotFoundException"
    );
    let call = &account.writes()[0];
    assert_eq!(
        (call.scope(), call.resources()),
        (Scope::ById, &[cluster.log_group()][..])
    );
    assert_eq!(call.origins(), [Some(cluster.origin().clone())]);
    assert_eq!(
        outcomes(&account),
        [Outcome::ReplyLost, Outcome::Failed(ErrorKind::NotFound)]
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_is_a_few_seconds_behind() -> Result<()> {
    let account = Account::new(1);
    account.create_log_group("/old")?;
    pass(10).await;
    account.remove("/old")?;
    account.create_log_group("/new")?;
    account.inject(Fault::stale_reads());
    for expected in ["/old", "/new"] {
        let page = account.logs().describe_log_groups("/", None).await?;
        assert_eq!(
            page.items().iter().map(LogGroup::name).collect::<Vec<_>>(),
            [expected]
        );
        tokio::time::sleep(Fault::STALENESS).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn short_and_empty_pages_lose_nothing() -> Result<()> {
    let account = Account::new(1);
    let names: Vec<_> = (10..30).map(|it| format!("/g{it}")).collect();
    names
        .iter()
        .try_for_each(|it| account.create_log_group(it))?;
    account.inject(Fault::short_pages());
    assert!(
        account
            .logs()
            .describe_log_groups("/", None)
            .await?
            .items()
            .len()
            <= 10
    );
    account.inject(Fault::empty_pages());
    let first = account.logs().describe_log_groups("/", None).await?;
    assert!(first.items().is_empty() && first.next_token().is_some());
    assert_eq!(account.logs().find_log_groups(&names).await?.len(), 20);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_servers_limit_spans_clients() -> Result<()> {
    let account = Account::new(1);
    account.pin(Delay::Call, secs(0));
    for _ in 0..11 {
        account.logs().describe_log_groups("/", None).await?;
    }
    let outcomes = outcomes(&account);
    assert_eq!(outcomes[..10], [Outcome::Succeeded; 10]);
    assert_eq!(outcomes[10], Outcome::Failed(ErrorKind::Throttled));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn hooks_run_at_their_moment() -> Result<()> {
    let account = Account::new(1);
    account.after(secs(5), |account| {
        account.create_log_group("/timed").unwrap()
    });
    pass(60).await;
    assert_eq!(account.history()[0].made_at(), secs(5));
    account.before_call(Operation::DescribeLogGroups, 2, |account| {
        account.remove("/timed").unwrap()
    });
    for expected in [1, 0] {
        assert_eq!(
            account
                .logs()
                .describe_log_groups("/", None)
                .await?
                .items()
                .len(),
            expected
        );
    }
    Ok(())
}
