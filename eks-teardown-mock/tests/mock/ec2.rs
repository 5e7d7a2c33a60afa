use eks_teardown_core::*;
use eks_teardown_mock::*;

use crate::{code, pass};

#[tokio::test(start_paused = true)]
async fn filters_are_checked_unescaped_and_combined() -> Result<()> {
    let account = Account::new(1);
    let ec2 = account.ec2();
    let star = account.put(
        NetworkInterface::new("eni-1")
            .with_description("a*")
            .with_available(true),
    );
    account.put(
        NetworkInterface::new("eni-2")
            .with_description("ab")
            .with_available(true),
    );
    account.put(NetworkInterface::new("eni-3").with_description("a*"));
    let filters = [
        Filter::new("description", ["a*", "z"]),
        Filter::new("status", ["available"]),
    ];
    let page = ec2.describe_network_interfaces(&filters, None).await?;
    assert_eq!(
        page.items()
            .iter()
            .map(NetworkInterface::id)
            .collect::<Vec<_>>(),
        [star]
    );
    assert_eq!(
        code(
            ec2.describe_volumes(&[Filter::new("vpc-id", ["v"])], None)
                .await
        ),
        "InvalidParameterValue"
    );
    let many = Filter::new("volume-id", (0..201).map(|it| it.to_string()));
    assert_eq!(
        code(ec2.describe_volumes(&[many], None).await),
        "FilterLimitExceeded"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_cycle_of_rules_holds_both_groups_until_one_is_revoked() -> Result<()> {
    let account = Account::new(1);
    let (ec2, vpc) = (account.ec2(), account.vpc());
    let [a, b] = ["a", "b"].map(|name| account.add_security_group(&vpc, name, Tags::new()));
    let rule = [account.add_rule(&a, Direction::Egress, &b)];
    account.add_rule(&b, Direction::Ingress, &a);
    for group in [&a, &b] {
        assert_eq!(
            code(ec2.delete_security_group(group).await),
            "DependencyViolation"
        );
    }
    let referring = ec2
        .describe_security_groups(&[Filter::new("egress.ip-permission.group-id", [&b])], None)
        .await?;
    assert_eq!(
        referring
            .items()
            .iter()
            .map(SecurityGroup::id)
            .collect::<Vec<_>>(),
        [&a]
    );
    assert_eq!(
        code(ec2.revoke_rules(&a, Direction::Ingress, &rule).await),
        "InvalidSecurityGroupRuleId.NotFound"
    );
    ec2.revoke_rules(&a, Direction::Egress, &rule).await?;
    ec2.delete_security_group(&b).await?;
    ec2.delete_security_group(&a).await?;
    assert_eq!(
        code(ec2.delete_security_group(vpc.default_group()).await),
        "CannotDelete"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_group_replaces_its_instances_until_it_is_deleted() -> Result<()> {
    let account = Account::new(1);
    let cluster = account.cluster("ci-a").create()?;
    let nodes = cluster.add_self_managed_group("legacy", 1);
    let volume = cluster.add_volume(VolumeSetup::new("db/data").attached());
    assert_eq!(
        code(account.ec2().delete_volume(&volume).await),
        "VolumeInUse"
    );
    account.ec2().terminate_instances(nodes.instances()).await?;
    pass(120).await;
    assert_eq!(cluster.ids(Kind::Instance).len(), 1);
    assert_ne!(cluster.ids(Kind::Instance), nodes.instances());

    account.ec2().delete_volume(&volume).await?;
    account.auto_scaling().delete_group(nodes.id()).await?;
    pass(300).await;
    assert!(
        cluster.ids(Kind::Instance).is_empty()
            && !account.exists(nodes.id())
            && !account.exists(&volume)
    );
    let listed = account
        .ec2()
        .describe_instances(&[], None)
        .await?
        .into_items();
    assert_eq!(
        listed
            .iter()
            .map(|it| it.state().as_str())
            .collect::<Vec<_>>(),
        ["terminated"; 2]
    );
    pass(3600).await;
    assert!(
        account
            .ec2()
            .describe_instances(&[], None)
            .await?
            .items()
            .is_empty()
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn auto_mode_alone_ends_its_instances() -> Result<()> {
    let account = Account::new(1);
    let cluster = account.cluster("ci-a").create()?;
    let nodes = cluster.add_auto_mode(1);
    assert_eq!(
        code(account.ec2().terminate_instances(nodes.instances()).await),
        "OperationNotPermitted"
    );
    cluster.vanish();
    assert_eq!(
        cluster.snapshot().ids(),
        [nodes.instance_profile().unwrap()]
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_large_account_is_listed_in_real_pages() -> Result<()> {
    let account = Account::new(1);
    account.add_foreign(50_000);
    let (ec2, elb) = (&account.ec2(), &account.elbv2());
    let volumes =
        Page::all(|token| async move { ec2.describe_volumes(&[], token.as_deref()).await }).await?;
    let balancers =
        Page::all(|token| async move { elb.describe_load_balancers(token.as_deref()).await })
            .await?;
    assert_eq!(
        (volumes.len(), account.count(Operation::DescribeVolumes)),
        (6250, 7)
    );
    assert_eq!(
        (
            balancers.len(),
            account.count(Operation::DescribeLoadBalancers)
        ),
        (6250, 16)
    );
    Ok(())
}
