//! The VPC and its NAT gateway's address.

use eks_teardown::client::{ElasticIp, NetworkInterface, Operation, Tags, VpcPart, VpcPartKind};
use eks_teardown::{Fate, Guard, Kind, Outcome, Remedy, Teardown};
use eks_teardown_mock::{Fault, Kind as Staged, StackSetup};

use crate::made::{KEEP, Made, says};

fn with_vpc(made: &Made) -> Teardown {
    made.all().delete_vpc(made.vpc())
}

fn interface(vpc: &str, description: &str) -> NetworkInterface {
    NetworkInterface::new("eni-0d00d")
        .with_kind("interface")
        .with_description(description)
        .with_available(true)
        .with_vpc(Some(vpc))
}

#[tokio::test(start_paused = true)]
async fn any_tenant_refuses_the_run_and_is_named() {
    let tenants: [fn(&Made) -> String; 13] = [
        |it| it.cluster.add_joined_instance(),
        |it| it.account.put(interface(&it.vpc(), "bastion")),
        |it| {
            it.account
                .put(interface(&it.vpc(), &format!("bastion of {}", it.vpc())))
        },
        |it| {
            it.account
                .add_peering(&it.cluster.vpc(), &it.account.add_vpc())
        },
        |it| {
            it.account
                .add_peering(&it.account.add_vpc(), &it.cluster.vpc())
        },
        |it| {
            it.account
                .add_vpc_part(&it.cluster.vpc(), VpcPartKind::TransitGatewayAttachment)
        },
        |it| {
            it.account
                .add_vpc_part(&it.cluster.vpc(), VpcPartKind::VpnGateway)
        },
        |it| {
            it.account
                .add_security_group(&it.cluster.vpc(), "db", Tags::from([(KEEP, "true")]))
        },
        |it| {
            it.account
                .cluster("ci-b")
                .in_vpc(&it.cluster.vpc())
                .create()
                .unwrap();
            "ci-b".to_owned()
        },
        |it| {
            it.account
                .edit(&it.vpc(), |vpc: VpcPart| vpc.with_default(true))
                .unwrap();
            "default VPC".to_owned()
        },
        |it| {
            it.account
                .edit(&it.vpc(), |vpc: VpcPart| {
                    vpc.with_owner(Some("444455556666"))
                })
                .unwrap();
            "444455556666".to_owned()
        },
        |it| {
            it.account
                .tag(&it.part("nat-gateway"), KEEP, "true")
                .unwrap();
            it.part("nat-gateway")
        },
        |it| {
            let group = it
                .account
                .add_security_group(&it.cluster.vpc(), "db", Tags::new());
            let stack =
                StackSetup::new("database").member("Group", Staged::SecurityGroup, &group, &[]);
            it.account.create_stack(stack).unwrap();
            "stack database".to_owned()
        },
    ];
    for add in tenants {
        let made = Made::module();
        let cause = add(&made);
        made.refused(with_vpc(&made), Guard::VpcInUse, &cause).await;
    }
}

#[tokio::test(start_paused = true)]
async fn so_do_keep_a_stack_that_is_not_included_and_the_wrong_id() {
    let made = Made::module();
    let subnet = made.cluster.vpc().subnets()[0].clone();
    made.refused(with_vpc(&made).keep(&subnet), Guard::VpcInUse, &subnet)
        .await;
    let theirs = made.account.add_vpc().id().to_owned();
    made.refused(made.all().delete_vpc(&theirs), Guard::WrongPlace, &theirs)
        .await;

    let made = Made::eksctl();
    let teardown = made.teardown().delete_vpc(made.vpc());
    made.refused(teardown, Guard::VpcInUse, "--include stack")
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_comes_during_the_run_is_not_cut_off_and_all_else_goes() {
    let made = Made::module();
    let vpc = made.vpc();
    made.account
        .before_call(Operation::DeleteCluster, 1, move |account| {
            account.put(interface(&vpc, "bastion"));
        });
    let report = made.ends(with_vpc(&made), Outcome::Remains).await;
    says(&report, &made.vpc(), Fate::Remaining, "bastion");
    assert!(made.has("nat-gateway") && made.has("address"));
    assert!(!made.has("alias") && !made.has("cluster-role"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn nothing_of_it_goes_while_a_tenant_could_hide() {
    for operation in [
        Operation::DescribeVpnGateways,
        Operation::ListClusters,
        Operation::DescribeNetworkInterfaces,
    ] {
        let made = Made::module();
        made.account.inject(Fault::deny().on(operation));
        let report = made.resume(with_vpc(&made), made.cluster.name()).await;
        assert!(
            !report.outcome().is_clean() && made.has("nat-gateway"),
            "{report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_address_needs_its_own_flag_and_a_resume_finds_it() {
    let made = Made::module();
    let report = made.destroy(made.teardown().delete_vpc(made.vpc())).await;
    let entry = says(&report, &made.part("address"), Fate::Kept, "");
    assert_eq!(entry.remedy(), Some(&Remedy::Include(Kind::Address)));
    assert!(report.to_string().contains("bill"), "{report}");
    assert_eq!(made.cluster.ids(Staged::SecurityGroup), [""; 0]);

    let _ = made
        .resume(
            made.teardown().include(Kind::Address),
            report.inventory().clone(),
        )
        .await;
    assert!(!made.has("address"));
}

#[tokio::test(start_paused = true)]
async fn an_address_that_is_in_use_is_never_released() {
    let made = Made::module();
    let address = made.part("address");
    let report = made.destroy(made.teardown().take(&address)).await;
    says(&report, &address, Fate::Kept, "associated with");

    let made = Made::module();
    let moved = made.part("address");
    made.account
        .before_call(Operation::DetachInternetGateway, 1, move |account| {
            let reuse = |it: ElasticIp| it.with_associated(true).with_interface(Some("eni-0b0b"));
            account.edit(&moved, reuse).unwrap();
        });
    says(
        &made.destroy(with_vpc(&made)).await,
        &made.part("address"),
        Fate::Kept,
        "eni-0b0b",
    );
    assert_eq!(made.account.count(Operation::ReleaseAddress), 0);
}

#[tokio::test(start_paused = true)]
async fn an_address_stays_with_its_gateway_when_the_vpc_cannot_be_read() {
    let made = Made::module();
    let denial = |operation| made.account.inject(Fault::deny().on(operation));
    denial(Operation::DeleteNatGateway);
    let first = made.ends(with_vpc(&made), Outcome::Remains).await;
    denial(Operation::DescribeVpcs);
    let address = made.part("address");
    let teardown = made.teardown().include(Kind::Address);
    let report = made.resume(teardown, first.inventory().clone()).await;
    says(&report, &address, Fate::Kept, "associated with");
    assert_eq!(made.account.count(Operation::ReleaseAddress), 0);
}

#[tokio::test(start_paused = true)]
async fn a_gateway_that_was_detached_and_not_deleted_is_found_again() {
    let made = Made::module();
    made.account
        .inject(Fault::deny().on(Operation::DeleteInternetGateway));
    let report = made.ends(with_vpc(&made), Outcome::Remains).await;
    made.account.clear_faults();
    let _ = made
        .resume(with_vpc(&made), report.inventory().clone())
        .await;
    assert_eq!(made.kinds_left(), [Staged::KmsKey]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_shows_which_vpc_a_cluster_that_is_gone_had() {
    let made = Made::eksctl();
    let idle = made.account.add_vpc();
    made.cluster.vanish();
    let teardown = made.all().delete_vpc(idle.id());
    made.refused(teardown, Guard::WrongPlace, &made.vpc()).await;
}

#[tokio::test(start_paused = true)]
async fn what_is_in_another_vpc_is_no_tenant_once_its_mark_has_gone() {
    let made = Made::module();
    let owned = Tags::from([("kubernetes.io/cluster/ci-a", "owned")]);
    let theirs = (made.account).add_security_group(&made.account.add_vpc(), "nodes", owned);
    let earlier = with_vpc(&made).discover(made.cluster.name()).await.unwrap();
    let key = "kubernetes.io/cluster/ci-a";
    made.account.untag(&theirs, key).unwrap();
    let report = made.resume(with_vpc(&made), earlier).await;
    assert_eq!(report.outcome(), Outcome::Clean, "{report}");
    assert!(made.account.exists(&theirs) && !made.account.exists(&made.vpc()));
}
