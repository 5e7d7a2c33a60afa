use eks_teardown_core::{
    ClusterName, Ec2Api, Ec2Client, ErrorKind, Filter, Instance, NetworkInterface, Ownership, Page,
    Result, SecurityGroup, Tags, Target, TargetState, async_trait, foreign_traffic,
};

fn ci_a() -> ClusterName {
    ClusterName::new("ci-a").unwrap()
}

const OWNED: (&str, &str) = ("kubernetes.io/cluster/ci-a", "owned");

#[test]
fn each_controllers_tag_marks_exactly_its_own_cluster() {
    let keys = [
        "KubernetesCluster",
        "aws:eks:cluster-name",
        "cluster.k8s.amazonaws.com/name",
        "ebs.csi.aws.com/cluster-name",
        "eks:cluster-name",
        "eks:eks-cluster-name",
        "elbv2.k8s.aws/cluster",
        "ingress.k8s.aws/cluster",
        "karpenter.k8s.aws/cluster",
        "karpenter.sh/managed-by",
    ];
    for key in keys {
        let of = |name| Tags::from([(key, name)]).ownership(&ci_a());
        assert_eq!(of("ci-a"), Ownership::Owned(format!("{key}=ci-a")));
        for other in ["ci-ab", "ci-a-blue", "ci", "CI-A", "ci-a ", ""] {
            assert_eq!(of(other), Ownership::Unmarked, "{key}={other}");
        }
    }
}

#[test]
fn any_tag_makes_them_not_empty() {
    assert!(Tags::new().is_empty());
    assert!(!Tags::new().with("", "").is_empty());
}

#[test]
fn selectors_and_names_are_no_marks() {
    let tags = Tags::from([
        ("karpenter.sh/discovery", "ci-a"),
        ("ebs.csi.aws.com/cluster", "true"),
        ("Name", "ci-a"),
        ("kubernetes.io/cluster/ci-ab", "owned"),
    ]);
    assert_eq!(tags.ownership(&ci_a()), Ownership::Unmarked);
}

#[test]
fn any_objection_beats_any_mark() {
    assert!(matches!(
        Tags::from([OWNED]).ownership(&ci_a()),
        Ownership::Owned(_)
    ));
    assert!(matches!(
        Tags::from([OWNED, ("eks:cluster-name", "")]).ownership(&ci_a()),
        Ownership::Owned(_)
    ));
    for objection in [
        (Tags::KEEP, ""),
        (Tags::KEEP, "false"),
        (OWNED.0, "shared"),
        (OWNED.0, "Owned"),
        ("kubernetes.io/cluster/ci-b", "owned"),
        ("kubernetes.io/cluster/ci-b", "shared"),
        ("elbv2.k8s.aws/cluster", "ci-b"),
    ] {
        let tags = Tags::from([("eks:cluster-name", "ci-a"), objection]);
        assert!(
            matches!(tags.ownership(&ci_a()), Ownership::Vetoed(_)),
            "{objection:?}"
        );
    }
}

/// Instance `i-X` is cluster `ci-X`'s, and so are the group `sg-X` and the addresses on them.
struct Vpc;

fn asked(filters: &[Filter]) -> impl Iterator<Item = (&String, String)> {
    filters[0]
        .values()
        .iter()
        .map(|id| (id, format!("ci-{}", id.rsplit('-').next().unwrap())))
}

#[async_trait]
impl Ec2Api for Vpc {
    async fn describe_instances(
        &self,
        filters: &[Filter],
        _: Option<&str>,
    ) -> Result<Page<Instance>> {
        let instance = |(id, name)| Instance::new(id).with_tags([("eks:cluster-name", name)]);
        Ok(Page::new(asked(filters).map(instance).collect(), None))
    }

    async fn describe_security_groups(
        &self,
        filters: &[Filter],
        _: Option<&str>,
    ) -> Result<Page<SecurityGroup>> {
        let group = |(id, name)| SecurityGroup::new(id).with_tags([("aws:eks:cluster-name", name)]);
        Ok(Page::new(asked(filters).map(group).collect(), None))
    }

    async fn describe_network_interfaces(
        &self,
        _: &[Filter],
        _: Option<&str>,
    ) -> Result<Page<NetworkInterface>> {
        let interface = || NetworkInterface::new("eni");
        let interfaces = vec![
            interface()
                .with_instance(Some("i-a"))
                .with_addresses(["10.0.0.1"])
                .with_prefixes(["10.0.1.0/28"]),
            interface()
                .with_instance(Some("i-b"))
                .with_addresses(["10.0.0.2"]),
            interface()
                .with_instance(Some("i-b"))
                .with_prefixes(["10.0.1.16/28", "2001:db8:0:1::/80"]),
            interface()
                .with_security_groups(["sg-a"])
                .with_addresses(["10.0.0.3"]),
            interface()
                .with_security_groups(["sg-b"])
                .with_addresses(["10.0.0.4"]),
        ];
        Ok(Page::new(interfaces, None))
    }
}

#[tokio::test]
async fn a_healthy_target_of_another_cluster_is_found_however_it_is_registered() {
    let (ec2, cluster) = (Ec2Client::new(Vpc), ci_a());
    let healthy = |id| Target::new(id).with_state(TargetState::Healthy);
    for (target, foreign) in [
        (healthy("i-a"), false),
        (healthy("i-b"), true),
        (healthy("i-b").with_state(TargetState::Draining), false),
        (healthy("10.0.0.1"), false),
        (healthy("10.0.0.2"), true),
        (healthy("10.0.0.3"), false),
        (healthy("10.0.0.4"), true),
        (healthy("10.0.1.15"), false),
        (healthy("10.0.1.16"), true),
        (healthy("10.0.1.31"), true),
        (healthy("10.0.1.32"), false),
        (healthy("2001:db8:0:1::9"), true),
        (healthy("2001:db8:0:2::9"), false),
        (healthy("172.16.0.1").with_zone(Some("all")), true),
        (
            healthy("arn:aws:lambda:eu-west-1:111122223333:function:f-b"),
            false,
        ),
    ] {
        let targets = [target];
        let found = foreign_traffic(&cluster, Some("vpc-1"), &targets, Some(&ec2), None)
            .await
            .unwrap();
        assert_eq!(found.is_some(), foreign, "{targets:?}");
    }
    for id in [
        "i-a",
        "10.0.0.1",
        "arn:aws:elasticloadbalancing:r:1:loadbalancer/app/a/1",
    ] {
        let error = foreign_traffic(&cluster, None, &[healthy(id)], None, None)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{id}");
    }
}
