use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass};

#[tokio::test(start_paused = true)]
async fn interfaces_and_listeners_outlast_a_balancer() -> Result<()> {
    let account = Account::new(1);
    let made = account
        .cluster("ci-a")
        .create()?
        .add_balancer(BalancerSetup::application("web/front").orphaned());
    let (elb, ec2, group) = (account.elbv2(), account.ec2(), made.target_group().unwrap());
    let [own, backend] = made.security_groups() else {
        panic!("two groups")
    };
    elb.delete_load_balancer(made.id()).await?;
    assert_eq!(code(elb.delete_target_group(group).await), "ResourceInUse");
    assert_eq!(
        code(ec2.delete_security_group(own).await),
        "DependencyViolation"
    );
    let batch = [group.to_owned(), made.id().to_owned()];
    assert_eq!(
        code(elb.describe_tags(&batch).await),
        "LoadBalancerNotFound"
    );
    pass(301).await;
    let lingered =
        account.gone_at(&made.interfaces()[0]).unwrap() - account.gone_at(made.id()).unwrap();
    assert_eq!(lingered, account.delay(Delay::InterfaceRelease, made.id()));
    elb.delete_target_group(group).await?;
    ec2.delete_security_group(own).await?;
    // The rule in the nodes' group never goes by itself.
    assert_eq!(
        code(ec2.delete_security_group(backend).await),
        "DependencyViolation"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn protection_and_an_endpoint_service_refuse_the_delete() -> Result<()> {
    let account = Account::new(1);
    let setup = BalancerSetup::network("a/b").protected().endpoint_service();
    let (made, elb) = (
        account.cluster("ci-a").create()?.add_balancer(setup),
        account.elbv2(),
    );
    assert_eq!(
        code(elb.delete_load_balancer(made.id()).await),
        "OperationNotPermitted"
    );
    elb.disable_protection(made.id()).await?;
    assert_eq!(
        code(elb.delete_load_balancer(made.id()).await),
        "ResourceInUse"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn targets_drain_for_the_deregistration_delay() -> Result<()> {
    let account = Account::new(1);
    let cluster = account.cluster("ci-a").node_group("ng").create()?;
    let (made, elb) = (
        cluster.add_balancer(BalancerSetup::network("a/b").ip_targets()),
        account.elbv2(),
    );
    let group = made.target_group().unwrap();
    let targets = elb.describe_targets(group).await?;
    elb.deregister_targets(group, &targets[..1]).await?;
    pass(299).await;
    let states: Vec<_> = elb
        .describe_targets(group)
        .await?
        .iter()
        .map(|it| it.state().clone())
        .collect();
    assert_eq!(states, [TargetState::Draining, TargetState::Healthy]);
    pass(1).await;
    assert_eq!(elb.describe_targets(group).await?, targets[1..]);
    Ok(())
}
