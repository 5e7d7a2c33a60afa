//! What looking, including, keeping and taking each change.

use eks_teardown::client::{Cluster, Operation, Service, Status, Tags};
use eks_teardown::{Fate, Kind, Options, Outcome, Remedy, Teardown, Verdict};
use eks_teardown_mock::{Fault, Kind as Staged, Maker};

use crate::made::{KEEP, Made, says};

fn written(made: &Made) -> Vec<(Operation, Vec<String>)> {
    let writes = made.account.writes().into_iter().filter(|it| it.applied());
    let mut writes = Vec::from_iter(writes.map(|it| (it.operation(), it.resources().to_vec())));
    writes.sort();
    writes.dedup();
    writes
}

#[tokio::test(start_paused = true)]
async fn looking_changes_no_write_and_no_outcome_whatever_fails() {
    let services = [
        Service::CloudFormation,
        Service::Kms,
        Service::Sqs,
        Service::EventBridge,
    ];
    let reads = [
        Operation::ListRoles,
        Operation::GetRole,
        Operation::DescribeVpcs,
        Operation::DescribeAddresses,
    ];
    for maker in [Maker::TerraformModule, Maker::Eksctl] {
        let plain = Made::by(maker);
        let _ = plain.destroy(Teardown::new(plain.account.clients())).await;
        for fault in [None, Some(Fault::deny()), Some(Fault::server_error())] {
            let made = Made::by(maker);
            for fault in fault.iter() {
                made.account.inject(fault.clone().on_any(reads));
                services
                    .iter()
                    .for_each(|it| made.account.inject(fault.clone().on_service(*it)));
            }
            let report = made.destroy(made.teardown()).await;
            assert_eq!(written(&made), written(&plain), "{report}");
            assert_eq!(report.not_checked().is_empty(), fault.is_none(), "{report}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_reads_of_an_included_kind_count() {
    for (kind, operation) in [
        (Kind::Stack, Operation::ListStacks),
        (Kind::KmsAlias, Operation::ListAliases),
        (Kind::Queue, Operation::ListRuleNamesByTarget),
        (Kind::EventRule, Operation::ListRuleTags),
        (Kind::Policy, Operation::ListEntitiesForPolicy),
    ] {
        let made = Made::module();
        made.account.inject(Fault::deny().on(operation));
        let report = made
            .ends(made.teardown().include(kind), Outcome::Incomplete)
            .await;
        assert!(
            report.unseen().iter().any(|it| it.kind() == Some(kind)),
            "{report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_merely_not_included_holds_nothing_back() {
    for (kind, goes, stays) in [
        (Kind::Role, "controller-role", "controller-policy"),
        (Kind::EventRule, "HealthEvent", "queue"),
        (Kind::Queue, "queue", "HealthEvent"),
        (Kind::SecurityGroup, "cluster-group", "default/template"),
        (Kind::LaunchTemplate, "default/template", "cluster-group"),
    ] {
        let made = Made::module();
        let report = made.destroy(made.teardown().include(kind)).await;
        assert!(!made.has(goes) && made.has(stays), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn keep_and_the_tag_spare_each_kind_and_beat_take() {
    let parts = [
        "cluster-role",
        "controller-policy",
        "queue",
        "HealthEvent",
        "cluster-group",
        "default/template",
    ];
    for by_tag in [true, false] {
        let made = Made::module();
        let mut teardown = made.all();
        for id in parts.map(|it| made.part(it)) {
            teardown = teardown.take(&id);
            match by_tag {
                true => made.account.tag(&id, KEEP, "true").unwrap(),
                false => teardown = teardown.keep(&id),
            }
        }
        // The kept group has a rule that refers to the nodes' group, which therefore remains.
        let report = made.ends(teardown, Outcome::Remains).await;
        assert!(parts.iter().all(|it| made.has(it)), "{report}");
        assert!(
            made.has("encryption-policy") && !made.has("controller-role"),
            "{report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn keep_also_knows_a_queue_or_a_policy_by_its_name() {
    let made = Made::module();
    let policy = made.part("controller-policy");
    let _ = made
        .destroy(
            made.all()
                .keep("Karpenter-ci-a")
                .keep(policy.rsplit('/').next().unwrap()),
        )
        .await;
    assert!(made.has("queue") && made.has("controller-policy"));
}

#[tokio::test(start_paused = true)]
async fn take_beats_a_dead_clusters_mark_and_not_a_live_ones() {
    let made = Made::module();
    let [dead, live] = ["ci-old", "ci-a-blue"].map(|name| {
        let tags = Tags::from([(format!("kubernetes.io/cluster/{name}"), "owned")]);
        made.cluster.add_security_group(name, tags)
    });
    let report = made.destroy(made.teardown().take(&dead).take(&live)).await;
    says(&report, &dead, Fate::Deleted, "");
    says(&report, &live, Fate::Kept, "ci-a-blue");
}

#[tokio::test(start_paused = true)]
async fn what_a_plain_run_listed_goes_later_by_its_inventory_or_by_its_ids() {
    for with_inventory in [true, false] {
        let made = Made::module();
        let first = made.destroy(made.teardown()).await;
        let listed = first.resources().iter();
        let listed =
            Vec::from_iter(listed.filter(|it| matches!(it.remedy(), Some(Remedy::Include(_)))));
        assert_eq!(listed.len(), 15, "{first}");
        let report = match with_inventory {
            true => made.resume(made.all(), first.inventory().clone()).await,
            false => {
                let teardown = listed
                    .iter()
                    .fold(made.teardown(), |it, entry| it.take(entry.id()));
                made.resume(teardown, made.cluster.name()).await
            }
        };
        assert_eq!(report.outcome(), Outcome::Clean, "{report}");
        for entry in listed {
            says(&report, entry.id(), Fate::Deleted, "");
        }
        assert_eq!(made.cluster.ids(Staged::Role), [""; 0]);
        made.recipe.create().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_accounts_roles_and_stacks_are_listed_once() {
    let made = Made::eksctl();
    made.account.add_foreign_roles(1100);
    made.account.add_foreign_stacks(150);
    let inventory = made.all().discover(made.cluster.name()).await.unwrap();
    let plan = inventory
        .plan(&eks_teardown::Options::default())
        .refresh(false);
    assert_eq!(made.all().run(plan).await.outcome(), Outcome::Clean);
    let pages = [Operation::ListRoles, Operation::ListStacks].map(|it| made.account.count(it));
    assert_eq!(pages, [2, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_role_that_a_node_group_names_only_once_the_cluster_is_going_is_no_successors() {
    let made = Made::module();
    let (account, teardown) = (&made.account, made.all());
    account.inject(Fault::deny().on(Operation::DescribeNodegroup));
    let first = teardown.discover(made.cluster.name()).await.unwrap();
    let is_the_role = |id: &str| id.starts_with("default-eks-node-group-");
    assert!(!first.resources().any(|it| is_the_role(it.id())));

    account.clear_faults();
    let deleting = |it: Cluster| it.with_status(Status::Deleting);
    account.edit("ci-a", deleting).unwrap();
    let second = teardown.discover(first).await.unwrap();
    let plan = second.plan(&Options::default());
    let role = plan.steps().iter().find(|it| is_the_role(it.id()));
    assert_eq!(role.unwrap().verdict(), Verdict::Delete, "{plan}");
}
