//! The calls of a cluster's own API.

use std::time::Duration;

use eks_teardown_core::{
    Cluster, Error, ErrorKind, KubernetesApi, KubernetesClient, KubernetesConnector, Object,
    ObjectKind, Operation, Page, Result, Selector, async_trait,
};
use serde_json::Value;

use super::objects::{object_id, set};
use crate::call::{Aim, Server};
use crate::state::State;
use crate::{Account, Kind, Origin, Resource, Scope, StagedCluster};

/// How a cluster's own API answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// It works.
    #[default]
    Up,
    /// It never answers, as a private endpoint does from outside.
    TimesOut,
    /// It refuses connections, as it also does once its cluster's deletion has begun.
    RefusesConnections,
    /// It answers 401.
    Unauthorized,
    /// It answers 403.
    Forbidden,
}

pub(super) fn status(kind: ErrorKind, reason: &str, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_code(reason)
}

fn missing(kind: ObjectKind, name: &str) -> Error {
    status(
        ErrorKind::NotFound,
        "NotFound",
        format!("{} \"{name}\" not found", kind.plural()),
    )
}

fn conflict(object: &Object, why: &str) -> Error {
    status(
        ErrorKind::InUse,
        "Conflict",
        format!("Operation cannot be fulfilled on {object}: {why}"),
    )
}

fn selects(selector: &Selector, object: &Object) -> bool {
    let field = |(path, value): (&str, &str)| {
        path.split('.')
            .fold(object.json(), |json, key| &json[key])
            .as_str()
            .unwrap_or_default()
            == value
    };
    selector
        .label()
        .is_none_or(|(key, value)| object.label(key) == Some(value))
        && selector.field().is_none_or(field)
}

impl State {
    pub(crate) fn api(&mut self, origin: &Origin) -> Api {
        let up = self.control_plane_works(origin);
        match self.inner(origin).kubernetes.api {
            Api::TimesOut => Api::TimesOut,
            api if up => api,
            _ => Api::RefusesConnections,
        }
    }

    fn check_served(&mut self, origin: &Origin, kind: ObjectKind) -> Result<()> {
        let group = kind
            .api_version()
            .split_once('/')
            .map_or("", |(group, _)| group);
        let built_in = !group.contains('.')
            || group.ends_with(".k8s.io") && group != "gateway.networking.k8s.io";
        if built_in || self.inner(origin).kubernetes.crds.contains(&kind) {
            return Ok(());
        }
        Err(status(
            ErrorKind::NotFound,
            "NotFound",
            "the server could not find the requested resource",
        ))
    }

    fn served(&self, origin: &Origin, object: &Object) -> Object {
        match object.kind() {
            ObjectKind::POD_DISRUPTION_BUDGET => self.with_budget_status(origin, object),
            _ => object.clone(),
        }
    }

    fn check_webhook(&mut self, origin: &Origin, object: &Object) -> Result<()> {
        let guarded = [
            ObjectKind::INGRESS,
            ObjectKind::SERVICE,
            ObjectKind::TARGET_GROUP_BINDING,
        ];
        if self.inner(origin).kubernetes.refuses_patches && guarded.contains(&object.kind()) {
            let message = format!(
                "Internal error occurred: failed calling webhook \"v{}.elbv2.k8s.aws\": no endpoints available",
                object.kind().kind().to_lowercase(),
            );
            return Err(status(ErrorKind::Unavailable, "InternalError", message));
        }
        Ok(())
    }
}

struct Endpoint {
    server: Server,
    origin: Origin,
}

impl Endpoint {
    /// A write, which goes ahead only if the name still belongs to the same object.
    async fn write(
        &self,
        operation: Operation,
        object: &Object,
        apply: impl FnOnce(&mut State, &str) -> Result<()>,
    ) -> Result<()> {
        let id = object_id(
            &self.origin,
            object.kind(),
            (object.namespace(), object.name()),
        );
        let aim = Aim::at(Kind::Object, &id).through(&self.origin);
        let write = move |state: &mut State| {
            let live = state
                .object(&id)
                .ok_or_else(|| missing(object.kind(), object.name()))?;
            if live.uid() != object.uid() {
                return Err(conflict(
                    object,
                    "the UID in the precondition does not match",
                ));
            }
            apply(state, &id)
        };
        self.server.call(operation, aim, write).await
    }
}

#[async_trait]
impl KubernetesApi for Endpoint {
    async fn list(
        &self,
        kind: ObjectKind,
        selector: &Selector,
        token: Option<&str>,
    ) -> Result<Page<Object>> {
        let origin = &self.origin;
        let prefix = object_id(origin, kind, (None, ""));
        let aim =
            Aim::new(Scope::Filtered, Some(Kind::Object), vec![prefix.clone()]).through(origin);
        let list = |state: &mut State| {
            state.check_served(origin, kind)?;
            let keep = |it: &Resource| {
                it.bare()
                    .is_some_and(|it: &Object| it.kind() == kind && selects(selector, it))
            };
            let size = Some(selector.limit() as usize)
                .filter(|it| *it > 0)
                .unwrap_or(usize::MAX);
            state.page((Kind::Object, &prefix), (token, size), keep, |it| {
                Some(state.served(origin, it.bare()?))
            })
        };
        self.server.call(Operation::ListObjects, aim, list).await
    }

    async fn get(&self, kind: ObjectKind, namespace: Option<&str>, name: &str) -> Result<Object> {
        let id = object_id(&self.origin, kind, (namespace, name));
        let get = |state: &mut State| {
            state.check_served(&self.origin, kind)?;
            Ok(state.served(
                &self.origin,
                state.object(&id).ok_or_else(|| missing(kind, name))?,
            ))
        };
        self.server
            .call(
                Operation::GetObject,
                Aim::at(Kind::Object, &id).through(&self.origin),
                get,
            )
            .await
    }

    async fn delete(&self, object: &Object) -> Result<()> {
        self.write(Operation::DeleteObject, object, |state, id| {
            state.delete_object(&self.origin, id);
            Ok(())
        })
        .await
    }

    async fn remove_finalizers(&self, object: &Object, finalizers: &[String]) -> Result<()> {
        self.write(Operation::PatchObject, object, |state, id| {
            let version = "/metadata/resourceVersion";
            if state
                .object(id)
                .is_some_and(|live| live.text(version) != object.text(version))
            {
                return Err(conflict(object, "the object has been modified"));
            }
            state.check_webhook(&self.origin, object)?;
            state.drop_finalizers(id, |it| finalizers.iter().any(|name| name == it));
            Ok(())
        })
        .await
    }

    async fn set_unschedulable(&self, node: &Object, unschedulable: bool) -> Result<()> {
        self.write(Operation::PatchObject, node, |state, id| {
            let value = if unschedulable {
                Value::Bool(true)
            } else {
                Value::Null
            };
            state.patch(id, |json| set(&mut json["spec"], "unschedulable", value));
            state.schedule_pods(&self.origin, false);
            Ok(())
        })
        .await
    }

    async fn evict(&self, pod: &Object) -> Result<()> {
        self.write(Operation::EvictPod, pod, |state, id| {
            state.check_budgets(&self.origin, id)?;
            state.delete_object(&self.origin, id);
            Ok(())
        })
        .await
    }
}

impl Account {
    /// What gives a client for each cluster's own API. [`Self::clients`] includes it.
    pub fn kubernetes(&self) -> impl KubernetesConnector + use<> {
        Server(self.clone())
    }

    fn kubernetes_of(&self, origin: Origin) -> KubernetesClient {
        KubernetesClient::new(Endpoint {
            server: Server(self.clone()),
            origin,
        })
        .with_clock(self.clock())
    }
}

#[async_trait]
impl KubernetesConnector for Server {
    async fn connect(&self, cluster: &Cluster) -> Result<KubernetesClient> {
        let state = self.0.state();
        // An endpoint belongs to one incarnation, so an old record leads nowhere.
        let same = |it: &&Resource| {
            it.bare()
                .is_some_and(|it: &Cluster| it.endpoint() == cluster.endpoint())
        };
        let origin = state
            .resource(Kind::Cluster, cluster.name())
            .filter(same)
            .and_then(|it| it.origin.clone());
        let nowhere = Origin {
            cluster: cluster.name().into(),
            incarnation: 0,
        };
        Ok(self.0.kubernetes_of(origin.unwrap_or(nowhere)))
    }
}

impl StagedCluster {
    /// A client for its own API.
    pub fn kubernetes(&self) -> KubernetesClient {
        self.account.kubernetes_of(self.origin.clone())
    }

    /// Changes how its API answers. Its controllers are inside, and go on working.
    pub fn set_api(&self, api: Api) {
        self.with(|it| it.kubernetes.api = api);
    }

    /// The same, once `wait` has passed.
    pub fn set_api_after(&self, wait: Duration, api: Api) {
        let origin = self.origin.clone();
        self.account
            .state()
            .after(wait, move |state| state.inner(&origin).kubernetes.api = api);
    }

    /// Whether a dead controller's webhook makes each patch of a Service, an Ingress or a
    /// TargetGroupBinding fail with a 500.
    pub fn refuse_patches(&self, refuse: bool) {
        self.with(|it| it.kubernetes.refuses_patches = refuse);
    }

    /// Creates an object from JSON, filling in its type, name, UID and version, and gives its id.
    /// The kind's CRD comes with it.
    ///
    /// # Errors
    ///
    /// The JSON, or its `metadata`, is not an object.
    pub fn add_object(
        &self,
        kind: ObjectKind,
        namespace: Option<&str>,
        name: &str,
        json: Value,
    ) -> Result<String> {
        if !json.is_object() || !(json["metadata"].is_object() || json["metadata"].is_null()) {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "a Kubernetes object and its metadata must be JSON objects",
            ));
        }
        Ok(self
            .account
            .state()
            .add_object(&self.origin, kind, (namespace, name), json))
    }

    /// Its objects of one kind.
    pub fn objects(&self, kind: ObjectKind) -> Vec<Object> {
        let state = self.account.state();
        let objects = state.objects(&self.origin, kind).into_iter();
        objects
            .map(|(_, it)| state.served(&self.origin, it))
            .collect()
    }

    /// Begins to delete the object with this id, as `kubectl delete` would.
    pub fn delete_object(&self, id: &str) {
        self.account.state().delete_object(&self.origin, id);
    }

    /// Removes a CRD and its objects, with nothing done about what they stood for.
    pub fn remove_crd(&self, kind: ObjectKind) {
        let mut state = self.account.state();
        state.inner(&self.origin).kubernetes.crds.remove(&kind);
        for id in state.object_ids(&self.origin, kind, |_| true) {
            state.take(Kind::Object, &id);
        }
    }
}
