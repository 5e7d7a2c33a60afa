//! A cluster with one group of three nodes, beside a neighbour that no test may touch.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use eks_teardown::client::{HealthIssue, NodeGroup, Object, ObjectKind, Operation};
use eks_teardown::naming::{BASE_TAG, NodeGroupSpec, ScalingConfig, base_tag_value};
use eks_teardown::{Error, ErrorKind, Result, Rollout};
use eks_teardown_mock::{Account, Kind, NodeGroupSetup, Snapshot, StagedCluster, Workload};
use serde_json::Value;
use tokio::sync::Notify;

pub(crate) const OLD: &str = "legacy";

pub(crate) struct Stage {
    pub(crate) account: Account,
    pub(crate) cluster: StagedCluster,
    neighbour: (StagedCluster, Snapshot),
}

pub(crate) fn of_type(instance_type: &str) -> NodeGroupSpec {
    NodeGroupSpec::new().with_instance_types([instance_type])
}

/// A spec that forces a replacement of the staged group.
pub(crate) fn bigger() -> NodeGroupSpec {
    of_type("m7i.large")
}

pub(crate) fn sizes(min: u32, desired: u32, max: u32) -> ScalingConfig {
    ScalingConfig::new()
        .with_min_size(min)
        .with_desired_size(desired)
        .with_max_size(max)
}

pub(crate) fn tagged(name: &str) -> NodeGroupSetup {
    let spec = NodeGroupSpec::new().with_scaling_config(sizes(0, 3, 6));
    NodeGroupSetup::new(name)
        .spec(spec)
        .tag(BASE_TAG, &base_tag_value("workers").unwrap())
}

pub(crate) fn no_capacity() -> HealthIssue {
    HealthIssue::new("AsgInstanceLaunchFailures").with_message("no capacity")
}

pub(crate) fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

#[track_caller]
pub(crate) fn fails(result: Result<impl Debug>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
    error
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self::with(1, [tagged(OLD)])
    }

    pub(crate) fn with(seed: u64, groups: impl IntoIterator<Item = NodeGroupSetup>) -> Self {
        let account = Account::new(seed);
        let neighbour = account
            .cluster("ci-b")
            .node_group(tagged(OLD))
            .create()
            .unwrap();
        neighbour.add_workload(Workload::deployment("web/front", 2));
        let cluster = account.cluster("ci-a").create().unwrap();
        for group in groups {
            cluster.add_node_group(group);
        }
        cluster.add_workload(Workload::deployment("web/front", 4).max_unavailable(1));
        cluster.add_workload(Workload::daemon_set("kube-system/aws-node").empty_dir());
        cluster.add_workload(Workload::mirror_pods("kube-system/static"));
        let before = neighbour.snapshot();
        Self {
            account,
            cluster,
            neighbour: (neighbour, before),
        }
    }

    pub(crate) fn cautious(&self) -> Rollout {
        Rollout::new(self.account.clients(), self.cluster.name(), "workers")
    }

    pub(crate) fn rollout(&self) -> Rollout {
        self.cautious().allow_replacement(true)
    }

    /// A spec that needs no live group.
    pub(crate) fn whole_spec(&self) -> NodeGroupSpec {
        bigger()
            .with_ami_type("AL2023_x86_64_STANDARD")
            .with_node_role(self.account.arn("iam", "role/ci-a-node"))
            .with_subnets(self.cluster.vpc().subnets())
            .with_scaling_config(sizes(1, 2, 4))
    }

    pub(crate) fn id(&self, group: &str) -> String {
        self.cluster.id_of(Kind::NodeGroup, group)
    }

    pub(crate) fn groups(&self) -> Vec<NodeGroup> {
        let ids = self.cluster.ids(Kind::NodeGroup);
        ids.iter().filter_map(|id| self.account.get(id)).collect()
    }

    pub(crate) fn successor(&self) -> NodeGroup {
        self.groups()
            .into_iter()
            .find(|it| it.name() != OLD)
            .expect("a successor")
    }

    pub(crate) fn nodes(&self, group: &str) -> Vec<Object> {
        let mut nodes = self.cluster.objects(ObjectKind::NODE);
        nodes.retain(|it| it.label("eks.amazonaws.com/nodegroup") == Some(group));
        nodes
    }

    pub(crate) fn cordoned(&self) -> Vec<String> {
        let nodes = self.cluster.objects(ObjectKind::NODE);
        let cordoned = nodes
            .iter()
            .filter(|it| it.json()["spec"]["unschedulable"] == true);
        cordoned.map(|it| it.name().to_owned()).collect()
    }

    /// Adds a running pod of a ReplicaSet to the first old node, changed by `shape`.
    pub(crate) fn add_pod(&self, name: &str, shape: impl FnOnce(&mut Value)) {
        let mut pod = serde_json::json!({
            "metadata": {"ownerReferences": [{"kind": "StatefulSet", "controller": true}]},
            "spec": {"nodeName": self.nodes(OLD)[0].name()},
            "status": {"phase": "Running"},
        });
        shape(&mut pod);
        self.cluster
            .add_object(ObjectKind::POD, Some("db"), name, pod)
            .unwrap();
    }

    pub(crate) fn writes(&self) -> Vec<Operation> {
        self.account
            .writes()
            .iter()
            .map(|it| it.operation())
            .collect()
    }

    /// Drops `call` as soon as its nth request of an operation has taken effect.
    pub(crate) async fn stop_after(
        &self,
        operation: Operation,
        nth: usize,
        call: impl Future<Output: Debug>,
    ) {
        let reached = Arc::new(Notify::new());
        let signal = reached.clone();
        self.account
            .before_call(operation, nth, move |_| signal.notify_one());
        tokio::select! {
            biased;
            () = reached.notified() => {}
            result = call => panic!("it ended before call {nth} of {operation}: {result:?}"),
        }
    }

    pub(crate) async fn stop_replacing_after(&self, operation: Operation, nth: usize) {
        self.stop_after(operation, nth, self.rollout().apply(&bigger()))
            .await;
    }

    /// There is one group, of this type, with no trace of a rollout on it or on its nodes.
    #[track_caller]
    pub(crate) fn assert_settled_on(&self, instance_type: &str) -> NodeGroup {
        let [group] = &self.groups()[..] else {
            panic!("not one group: {:?}", self.cluster.ids(Kind::NodeGroup));
        };
        assert_eq!(group.status().as_str(), "ACTIVE");
        assert_eq!(group.spec().instance_types().unwrap(), [instance_type]);
        let ours = group
            .tags()
            .iter()
            .map(|(key, _)| key)
            .filter(|key| key.starts_with("eks-teardown/"));
        assert_eq!(Vec::from_iter(ours), [BASE_TAG]);
        assert_eq!(self.cordoned(), [""; 0]);
        group.clone()
    }

    #[track_caller]
    pub(crate) fn assert_old_group_serves(&self) {
        assert_eq!(
            self.account
                .get::<NodeGroup>(&self.id(OLD))
                .unwrap()
                .status()
                .as_str(),
            "ACTIVE"
        );
        assert_eq!(self.cordoned(), [""; 0]);
        assert_eq!(self.cluster.lowest_ready_nodes(), 3);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(
                self.neighbour.0.snapshot(),
                self.neighbour.1,
                "the neighbour was changed"
            );
        }
    }
}
