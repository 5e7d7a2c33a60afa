//! Which Kubernetes objects a plan spares, and that it spares no others.

use eks_teardown::client::{Direction, LoadBalancer, Tags, Volume, VolumeState};
use eks_teardown::{Options, Plan, Scope, Verdict};
use eks_teardown_mock::{BalancerSetup, StagedBalancer, StagedNodes};

use crate::stage::*;

const SERVICE: &str = "Service web/api";
const INGRESS: &str = "Ingress web/front";
const POOL: &str = "NodePool default";

struct Objects {
    stage: Stage,
    of_ingress: StagedBalancer,
    of_pool: StagedNodes,
}

impl Objects {
    fn new() -> Self {
        let stage = Stage::with_nodes();
        stage.ours.add_balancer(BalancerSetup::classic("web/api"));
        Self {
            of_ingress: stage
                .ours
                .add_balancer(BalancerSetup::application("web/front")),
            of_pool: stage.ours.add_karpenter("default", 1),
            stage,
        }
    }

    /// The objects that `destroy` would spare, in order.
    async fn spared(&self) -> Vec<String> {
        spared_in(&self.stage.plan(&destroy()).await)
    }
}

fn spared_in(plan: &Plan) -> Vec<String> {
    assert_eq!(plan.objects().len(), 3, "{plan}");
    let kept = plan
        .objects()
        .iter()
        .filter(|it| it.verdict() == Verdict::Keep);
    let mut kept = Vec::from_iter(kept.map(|it| it.object().to_owned()));
    kept.sort();
    kept
}

#[tokio::test(start_paused = true)]
async fn a_kept_group_with_no_balancer_spares_each_object_that_may_have_made_it() {
    let kept = Tags::from([OWNED, (KEEP, "")]);
    let shared = kept.clone().with("elbv2.k8s.aws/cluster", "ci-a");
    let of_another = shared.clone().with("ingress.k8s.aws/stack", "web/gone");
    let cases: [(_, _, _, &[&str]); 6] = [
        ("k8s-elb-a1", kept.clone(), true, &[SERVICE]),
        ("k8s-elb-a1", kept.clone(), false, &[]),
        ("k8s-elb-a1", [OWNED].into(), true, &[]),
        ("k8s-traffic", shared, true, &[INGRESS, SERVICE]),
        ("k8s-web-gone", of_another, true, &[]),
        ("office", kept, true, &[]),
    ];
    for (name, tags, in_our_vpc, expected) in cases {
        let objects = Objects::new();
        let account = &objects.stage.account;
        let vpc = match in_our_vpc {
            true => objects.stage.ours.vpc(),
            false => account.add_vpc(),
        };
        account.add_security_group(&vpc, name, tags);
        assert_eq!(objects.spared().await, expected, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_kept_group_that_a_balancer_has_spares_that_balancers_object_alone() {
    let objects = Objects::new();
    let shared = objects.of_ingress.security_groups().last().unwrap();
    objects.stage.account.tag(shared, KEEP, "").unwrap();
    assert_eq!(objects.spared().await, [INGRESS]);
}

#[tokio::test(start_paused = true)]
async fn a_group_that_no_controller_would_delete_spares_nothing() {
    let objects = Objects::new();
    let (stage, balancer) = (&objects.stage, &objects.of_ingress);
    let office = stage.ours.add_security_group("office", [OWNED, (KEEP, "")]);
    let mut groups = balancer.security_groups().to_vec();
    let foreign = stage.foreign_group("database", Tags::new());
    stage
        .account
        .add_rule(&foreign, Direction::Ingress, &groups[0]);
    groups.push(office);
    let attach = |it: LoadBalancer| it.with_security_groups(&groups);
    stage.account.edit(balancer.id(), attach).unwrap();

    let plan = stage.plan(&destroy()).await;
    assert_eq!(step(&plan, &groups[0]).verdict(), Verdict::Remain);
    assert_eq!(spared_in(&plan), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_balancer_with_no_tag_is_kept_with_the_object_that_has_its_address() {
    let objects = Objects::new();
    let (stage, id) = (&objects.stage, objects.of_ingress.id());
    stage
        .account
        .change(id, |it| it.with_tags(Tags::new()))
        .unwrap();
    let plan = stage.plan(&destroy()).await;
    assert_eq!(step(&plan, id).verdict(), Verdict::Keep);
    assert_eq!(spared_in(&plan), [INGRESS]);
}

#[tokio::test(start_paused = true)]
async fn a_node_pool_is_spared_only_for_a_kept_volume_that_its_instance_takes_along() {
    let cases: [(_, _, &[&str]); 3] = [
        (true, KEEP, &[POOL]),
        (false, KEEP, &[]),
        (true, "team", &[]),
    ];
    for (goes_with_it, key, expected) in cases {
        let objects = Objects::new();
        let volume = Volume::new("vol-root")
            .with_state(VolumeState::InUse)
            .with_instances(objects.of_pool.instances())
            .with_deleted_with_instance(goes_with_it);
        objects.stage.ours.put(volume.with_tags([OWNED, (key, "")]));
        assert_eq!(objects.spared().await, expected, "{goes_with_it} {key}");
    }
}

#[tokio::test(start_paused = true)]
async fn prepare_spares_node_pools_unless_it_is_to_take_the_nodes() {
    let inventory = Objects::new().stage.discover().await;
    assert_eq!(spared_in(&inventory.plan(&prepare())), [POOL]);
    let with_nodes = inventory.plan(&Options::new(Scope::PrepareNodes));
    assert_eq!(spared_in(&with_nodes), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_inventorys_objects_are_forgotten_once_the_cluster_is_gone() {
    let Objects { stage, .. } = Objects::new();
    let earlier = stage.discover().await;
    assert_eq!(earlier.plan(&destroy()).objects().len(), 3);
    stage.ours.vanish();
    let found = stage.teardown.discover(earlier).await.unwrap();
    assert!(found.plan(&destroy()).objects().is_empty());
}

#[tokio::test(start_paused = true)]
async fn prepare_does_not_wait_for_a_spared_object_that_has_its_balancer() {
    let Objects {
        stage, of_ingress, ..
    } = Objects::new();
    stage.account.tag(of_ingress.id(), KEEP, "").unwrap();
    let report = stage.run(&prepare()).await;
    stage.assert_exist([of_ingress.id()]);
    assert!(report.outcome().is_clean(), "{report}");
    assert!(!stage.said(&["looking again"]), "{:?}", stage.events());
}
