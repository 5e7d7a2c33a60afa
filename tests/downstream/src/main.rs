//! A program written against the first release, which uses each crate's main entry points.
//!
//! Every later release must build it and run it unchanged. Never edit it; for new API, add another.

use std::time::Duration;

use eks_teardown::{
    Fate, Kind, Logging, Options, Outcome, Permissions, Reusable, Rollout, Scope, Subject,
    Teardown, Verdict, Volumes,
};
use eks_teardown_core::{
    ClusterName, Error, ErrorKind, LogGroup, LogType, LogsApi, Operation, Page, async_trait,
};
use eks_teardown_iam::{Applied, Deny, DenyOverlay, PolicyDocument};
use eks_teardown_mock::{Account, Fault};
use eks_teardown_naming::{Change, NodeGroupSpec, compare, name};
use eks_teardown_terraform::{Checker, Rule};
use eks_teardown_waiters::{
    EksWaiter, LoadBalancerWaiter, LogGroupWaiter, RoleDeletionWaiter, Waiter,
};

type Checked = Result<(), Box<dyn std::error::Error>>;

const SPEC: &str = r#"{
    "amiType": "AL2023_x86_64_STANDARD",
    "nodeRole": "arn:aws:iam::111122223333:role/nodes",
    "subnets": ["subnet-0b", "subnet-0a"]
}"#;

const PLAN: &str = r#"{
    "format_version": "1.2",
    "planned_values": {},
    "resource_changes": [{
        "address": "aws_iam_service_linked_role.elb",
        "mode": "managed",
        "type": "aws_iam_service_linked_role",
        "name": "elb",
        "change": {"actions": ["delete"], "before": {}, "after": null}
    }]
}"#;

fn naming() -> Checked {
    let spec = NodeGroupSpec::from_json(SPEC)?;
    assert_eq!(name("workers", &spec)?.as_str(), "workers-cbbe8c5bc5676c1e");
    let larger = NodeGroupSpec::new().with_instance_types(["m7i.large"]);
    assert!(matches!(compare(&spec, &larger)?, Change::Replace(_)));
    Ok(())
}

fn terraform() -> Checked {
    let report = Checker::new().check(PLAN.as_bytes())?;
    assert_eq!(
        report.findings()[0].rule(),
        "shared-role-deleted".parse::<Rule>()?
    );
    assert!(!report.fails());
    Ok(())
}

/// A client of our own, which implements only the call that it needs.
struct NoLogs;

#[async_trait]
impl LogsApi for NoLogs {
    async fn describe_log_groups(&self, _: &str, _: Option<&str>) -> Result<Page<LogGroup>, Error> {
        Ok(Page::new(Vec::new(), None))
    }
}

async fn overlay() -> Checked {
    let account = Account::new(1);
    let role = account.add_role("nodes");
    let overlay = DenyOverlay::builder("no-logs")
        .deny(Deny::all_log_groups())
        .build()?;
    assert!(
        overlay
            .denies("logs:CreateLogGroup", "*", account.now())
            .is_denied()
    );
    assert!(
        PolicyDocument::parse(&overlay.document().to_string())?.is_equivalent(overlay.document())
    );
    assert_eq!(
        overlay.put_on(account.iam(), &role).await?,
        Applied::Changed
    );
    assert_eq!(
        overlay.take_off(account.iam(), &role).await?,
        Applied::Changed
    );
    Ok(())
}

async fn waiters() -> Checked {
    let (account, cluster) = (Account::new(2), ClusterName::new("ci-a")?);
    account.cluster("ci-a").logging().create()?;
    account.inject(Fault::throttle().on(Operation::DescribeCluster).times(2));

    account.eks().delete_cluster("ci-a").await?;
    EksWaiter::new(account.eks())
        .cluster_deleted(&cluster)
        .await?;
    let drained = LoadBalancerWaiter::from_clients(&account.clients())
        .wait_until_drained(&cluster)
        .await?;
    assert!(drained.balancers().is_empty());
    let settled = LogGroupWaiter::new(account.logs())
        .quiet_for(Duration::from_secs(300))
        .on_event(|event| assert!(!event.to_string().is_empty()))
        .delete_until_settled(cluster.log_group())
        .await?;
    assert_eq!(settled.deletes(), settled.returns() + 1);
    LogGroupWaiter::new(NoLogs)
        .wait_until_settled("/any")
        .await?;
    RoleDeletionWaiter::new(account.iam())
        .delete_until_gone("AWSServiceRoleForAmazonEKS")
        .await?;

    let never = Waiter::new("nothing")
        .timeout(Duration::from_secs(60))
        .until(
            || async { Ok(()) },
            |()| eks_teardown_waiters::Judgement::pending("not yet"),
        )
        .await;
    assert_eq!(
        never.err().map(|error| error.kind()),
        Some(ErrorKind::TimedOut)
    );
    Ok(())
}

async fn jobs() -> Checked {
    let (account, cluster) = (Account::new(3), ClusterName::new("ci-a")?);
    account.lived_in("ci-a")?;
    let switched = Logging::new(account.eks(), &cluster)
        .enable([LogType::Audit])
        .apply()
        .await?;
    assert!(switched.enabled().contains(&LogType::Audit));
    let live = account.eks().describe_node_group("ci-a", "system").await?;
    let labelled = NodeGroupSpec::new().with_labels([("team", "web")]);
    let rolled = Rollout::new(account.clients(), &cluster, "system")
        .apply(&labelled)
        .await?;
    assert_eq!(rolled.group().name(), live.name());

    let state = std::env::temp_dir().join(format!("downstream-{}.json", std::process::id()));
    let teardown = Teardown::new(account.clients()).save_to(&state);
    let options = Options::new(Scope::Destroy)
        .account(account.id())
        .volumes(Volumes::DeleteAll);
    let plan = teardown.discover(&cluster).await?.plan(&options);
    let step = plan
        .steps()
        .iter()
        .find(|step| step.kind() == Kind::Cluster)
        .ok_or("no cluster")?;
    assert_eq!(step.verdict(), Verdict::Delete);
    let report = teardown.run(plan).await;
    assert_eq!(
        (report.outcome(), report.outcome().exit_code()),
        (Outcome::Clean, 0)
    );
    assert!(
        report
            .resources()
            .iter()
            .all(|entry| entry.fate() == Fate::Deleted)
    );

    let verified = teardown
        .verify(Subject::load(&state, &cluster)?, &options)
        .await?;
    std::fs::remove_file(state)?;
    assert_eq!(verified.reusable(), Reusable::Yes);
    let json = serde_json::to_value(&verified)?;
    assert_eq!(
        (&json["version"], &json["outcome"]),
        (&1.into(), &"clean".into())
    );
    assert_eq!(
        teardown
            .explain("i-0")
            .await
            .err()
            .map(|error| error.kind()),
        Some(ErrorKind::InvalidInput)
    );
    assert!(Permissions::full().allows("eks:DeleteCluster"));
    Ok(())
}

/// Only compiled, since calling it would need an account.
#[cfg(feature = "aws")]
#[allow(dead_code)]
fn on_aws(config: &aws_config::SdkConfig) -> Result<(Teardown, LogGroupWaiter), Error> {
    let logs = eks_teardown_aws::Logs::from_config(config);
    Ok((
        Teardown::new(eks_teardown_aws::clients(config)?),
        LogGroupWaiter::new(logs),
    ))
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
pub(crate) async fn main() -> Checked {
    naming()?;
    terraform()?;
    overlay().await?;
    waiters().await?;
    jobs().await?;
    println!("every entry point works");
    Ok(())
}
