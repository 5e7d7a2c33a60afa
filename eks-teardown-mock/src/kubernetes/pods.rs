//! Pods, the scheduler and disruption budgets.

use eks_teardown_core::{ErrorKind, Object, ObjectKind, Result};
use serde_json::{Value, json};

use super::api::status;
use super::objects::{ready_condition, set};
use crate::staging::namespaced;
use crate::state::State;
use crate::{Delay, Kind, Origin, StagedCluster};

/// Pods to stage, for `NAMESPACE/NAME`. They carry the label `app=NAME`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    path: String,
    /// The kind of its pods' controller.
    owner: Option<&'static str>,
    replicas: usize,
    empty_dir: bool,
    budgets: Vec<(&'static str, u32)>,
}

impl Workload {
    fn new(path: impl Into<String>, owner: Option<&'static str>, replicas: usize) -> Self {
        Self {
            path: path.into(),
            owner,
            replicas,
            empty_dir: false,
            budgets: Vec::new(),
        }
    }

    /// Pods of a ReplicaSet, each replaced on a schedulable node when it goes.
    pub fn deployment(name: impl Into<String>, replicas: usize) -> Self {
        Self::new(name, Some("ReplicaSet"), replicas)
    }

    /// One pod with no controller.
    pub fn bare_pod(name: impl Into<String>) -> Self {
        Self::new(name, None, 1)
    }

    /// A DaemonSet's pod on every node, present and future.
    pub fn daemon_set(name: impl Into<String>) -> Self {
        Self::new(name, Some("DaemonSet"), 0)
    }

    /// A static pod's mirror on every node, present and future.
    pub fn mirror_pods(name: impl Into<String>) -> Self {
        Self::new(name, Some("Node"), 0)
    }

    /// Gives the pods an `emptyDir` volume.
    pub fn empty_dir(mut self) -> Self {
        self.empty_dir = true;
        self
    }

    /// Adds a disruption budget. The first is named as the workload, the next `NAME-2`.
    pub fn max_unavailable(mut self, pods: u32) -> Self {
        self.budgets.push(("maxUnavailable", pods));
        self
    }

    /// Adds a disruption budget, named likewise.
    pub fn min_available(mut self, pods: u32) -> Self {
        self.budgets.push(("minAvailable", pods));
        self
    }

    fn is_on_every_node(&self) -> bool {
        matches!(self.owner, Some("DaemonSet" | "Node"))
    }
}

fn pod_status(running: bool) -> Value {
    json!({"phase": if running { "Running" } else { "Pending" }, "conditions": ready_condition(running)})
}

fn covers(budget: &Object, pod: &Object) -> bool {
    let mut labels = budget.json()["spec"]["selector"]["matchLabels"]
        .as_object()
        .into_iter()
        .flatten();
    budget.namespace() == pod.namespace()
        && labels.all(|(key, value)| pod.label(key) == value.as_str())
}

/// A budget's count, which may be a percentage of the pods, rounded up.
fn amount(value: &Value, pods: usize) -> Option<usize> {
    match value.as_str() {
        Some(text) => {
            Some((text.strip_suffix('%')?.parse::<usize>().ok()?.min(100) * pods).div_ceil(100))
        }
        None => value.as_u64()?.try_into().ok(),
    }
}

impl State {
    /// Adds a pod that is running on this node, or else waits for the scheduler.
    pub(super) fn add_pod(
        &mut self,
        origin: &Origin,
        workload: &Workload,
        node: Option<&str>,
    ) -> String {
        let (namespace, app) = namespaced(&workload.path);
        let mut pod = json!({
            "metadata": {"labels": {"app": app}},
            "spec": {"containers": [{"name": app, "image": app}]},
            "status": pod_status(node.is_some()),
        });
        set(&mut pod["spec"], "nodeName", node.into());
        if workload.empty_dir {
            pod["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        }
        let mut name = app.to_owned();
        if let Some(kind) = workload.owner {
            let (version, owner) = if kind == "Node" {
                ("v1", node.unwrap_or(app))
            } else {
                ("apps/v1", app)
            };
            pod["metadata"]["generateName"] = format!("{app}-").into();
            pod["metadata"]["ownerReferences"] =
                json!([{"apiVersion": version, "kind": kind, "name": owner, "controller": true}]);
            name = format!("{app}-{}", self.hex(Some(origin), 10));
            if kind == "Node" {
                pod["metadata"]["annotations"] =
                    json!({"kubernetes.io/config.mirror": self.hex(Some(origin), 32)});
            }
        }
        self.add_object(origin, ObjectKind::POD, (Some(namespace), &name), pod)
    }

    /// Puts each waiting pod on the Ready, schedulable node that has the fewest.
    pub(super) fn schedule_pods(&mut self, origin: &Origin, at_once: bool) {
        for id in self.object_ids(origin, ObjectKind::POD, |it| {
            it.text("/spec/nodeName").is_none()
        }) {
            let pods = self.objects(origin, ObjectKind::POD);
            let load = |node: &&str| {
                pods.iter()
                    .filter(|(_, it)| it.text("/spec/nodeName") == Some(node))
                    .count()
            };
            let open = |node: &&Object| {
                node.has_condition("Ready") && node.json()["spec"]["unschedulable"] != true
            };
            let nodes = self
                .objects(origin, ObjectKind::NODE)
                .into_iter()
                .map(|(_, it)| it);
            let Some(node) = nodes
                .filter(open)
                .map(Object::name)
                .min_by_key(load)
                .map(str::to_owned)
            else {
                return;
            };
            self.patch(&id, |json| {
                json["spec"]["nodeName"] = node.into();
                json["status"] = pod_status(at_once);
            });
            if !at_once {
                self.later(
                    self.delay(Delay::PodStart, &id),
                    Kind::Object,
                    &id,
                    |state, id| {
                        state.patch(id, |json| json["status"] = pod_status(true));
                    },
                );
            }
        }
    }

    /// Has a pod's ReplicaSet make another, unless it has already.
    pub(super) fn replace_pod(&mut self, origin: &Origin, id: &str) {
        let replicated =
            |it: &&Object| it.text("/metadata/ownerReferences/0/kind") == Some("ReplicaSet");
        let Some(pod) = self
            .object(id)
            .filter(replicated)
            .filter(|it| !it.is_deleting())
            .cloned()
        else {
            return;
        };
        let mut json = pod.json().clone();
        set(&mut json["spec"], "nodeName", Value::Null);
        json["status"] = pod_status(false);
        let name = format!(
            "{}{}",
            pod.text("/metadata/generateName").unwrap_or("pod-"),
            self.hex(Some(origin), 10)
        );
        self.add_object(origin, ObjectKind::POD, (pod.namespace(), &name), json);
        self.schedule_pods(origin, false);
    }

    pub(super) fn stop_pod(&mut self, origin: &Origin, id: &str) {
        self.replace_pod(origin, id);
        self.mark_deleting(id);
        self.remove_later(self.delay(Delay::PodStop, id), Kind::Object, id);
    }

    pub(super) fn with_budget_status(&self, origin: &Origin, budget: &Object) -> Object {
        let mut pods = self.objects(origin, ObjectKind::POD);
        pods.retain(|(_, pod)| covers(budget, pod) && !pod.is_deleting());
        let (spec, expected) = (&budget.json()["spec"], pods.len());
        let healthy = pods
            .iter()
            .filter(|(_, pod)| pod.has_condition("Ready"))
            .count();
        let desired = amount(&spec["minAvailable"], expected)
            .or_else(|| Some(expected.saturating_sub(amount(&spec["maxUnavailable"], expected)?)))
            .unwrap_or(0);
        let mut json = budget.json().clone();
        json["status"] = json!({
            "expectedPods": expected,
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptionsAllowed": healthy.saturating_sub(desired),
        });
        Object::new(budget.kind(), json)
    }

    pub(super) fn check_budgets(&self, origin: &Origin, id: &str) -> Result<()> {
        let running =
            |it: &&Object| !it.is_deleting() && it.text("/status/phase") == Some("Running");
        let Some(pod) = self.object(id).filter(running) else {
            return Ok(());
        };
        let mut budgets = self.objects(origin, ObjectKind::POD_DISRUPTION_BUDGET);
        budgets.retain(|(_, budget)| covers(budget, pod));
        let budget = match budgets[..] {
            [] => return Ok(()),
            [(_, budget)] => self.with_budget_status(origin, budget),
            _ => {
                let message = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
                return Err(status(ErrorKind::InUse, "InternalError", message));
            }
        };
        let counts = &budget.json()["status"];
        if counts["disruptionsAllowed"] != 0 {
            return Ok(());
        }
        let message = format!(
            "Cannot evict pod as it would violate the pod's disruption budget. The disruption budget {} needs {} healthy pods and has {} currently",
            budget.name(),
            counts["desiredHealthy"],
            counts["currentHealthy"],
        );
        Err(status(ErrorKind::InUse, "TooManyRequests", message))
    }

    pub(crate) fn has_unevictable_pod(&self, origin: &Origin, instances: &[String]) -> bool {
        let pods = self.objects(origin, ObjectKind::POD);
        pods.iter().any(|(id, pod)| {
            Self::runs_on_any(pod, instances) && self.check_budgets(origin, id).is_err()
        })
    }
}

impl StagedCluster {
    /// Adds pods, spread over the nodes and Ready, with their budgets, and gives the pods' ids.
    pub fn add_workload(&self, workload: Workload) -> Vec<String> {
        let (origin, mut state) = (&self.origin, self.account.state());
        let (namespace, app) = namespaced(&workload.path);
        for (index, (field, pods)) in workload.budgets.iter().enumerate() {
            let name = if index == 0 {
                app.to_owned()
            } else {
                format!("{app}-{}", index + 1)
            };
            let budget = json!({"spec": {*field: pods, "selector": {"matchLabels": {"app": app}}}});
            state.add_object(
                origin,
                ObjectKind::POD_DISRUPTION_BUDGET,
                (Some(namespace), &name),
                budget,
            );
        }
        let mut places = vec![None; workload.replicas];
        if workload.is_on_every_node() {
            let nodes = state.objects(origin, ObjectKind::NODE);
            places.extend(nodes.iter().map(|(_, node)| Some(node.name().to_owned())));
            state
                .inner(origin)
                .kubernetes
                .daemons
                .push(workload.clone());
        }
        let pods = places
            .iter()
            .map(|node| state.add_pod(origin, &workload, node.as_deref()))
            .collect();
        state.schedule_pods(origin, true);
        pods
    }
}
