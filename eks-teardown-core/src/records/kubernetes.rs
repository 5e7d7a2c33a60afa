use std::fmt;

use serde_json::Value;

use crate::Escaped;

/// A kind of Kubernetes object, at one API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKind {
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
}

macro_rules! kinds {
    ($($name:ident = $api_version:literal $kind:literal $plural:literal,)*) => {$(
        #[doc = concat!("`", $kind, "` of `", $api_version, "`.")]
        pub const $name: Self = Self::new($api_version, $kind, $plural);
    )*};
}

impl ObjectKind {
    kinds! {
        DEPLOYMENT = "apps/v1" "Deployment" "deployments",
        GATEWAY = "gateway.networking.k8s.io/v1" "Gateway" "gateways",
        INGRESS = "networking.k8s.io/v1" "Ingress" "ingresses",
        NODE = "v1" "Node" "nodes",
        NODE_POOL = "karpenter.sh/v1" "NodePool" "nodepools",
        NODE_POOL_V1BETA1 = "karpenter.sh/v1beta1" "NodePool" "nodepools",
        NODE_CLAIM = "karpenter.sh/v1" "NodeClaim" "nodeclaims",
        PERSISTENT_VOLUME = "v1" "PersistentVolume" "persistentvolumes",
        POD = "v1" "Pod" "pods",
        POD_DISRUPTION_BUDGET = "policy/v1" "PodDisruptionBudget" "poddisruptionbudgets",
        PROVISIONER = "karpenter.sh/v1alpha5" "Provisioner" "provisioners",
        SERVICE = "v1" "Service" "services",
        TARGET_GROUP_BINDING = "elbv2.k8s.aws/v1beta1" "TargetGroupBinding" "targetgroupbindings",
    }

    /// Any kind, such as `("apps/v1", "DaemonSet", "daemonsets")`.
    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            kind,
            plural,
        }
    }

    /// Its `apiVersion`.
    pub fn api_version(self) -> &'static str {
        self.api_version
    }

    /// Its `kind`.
    pub fn kind(self) -> &'static str {
        self.kind
    }

    /// Its name in a URL.
    pub fn plural(self) -> &'static str {
        self.plural
    }
}

/// Narrows a listing on the server. The default takes every object, in all namespaces.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    label: Option<(String, String)>,
    field: Option<(String, String)>,
    limit: Option<u32>,
}

impl Selector {
    /// Only objects with this label and value.
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.label = Some((key.into(), value.into()));
        self
    }

    /// Only objects with this field and value, such as `spec.nodeName`.
    #[must_use]
    pub fn with_field(mut self, path: impl Into<String>, value: impl Into<String>) -> Self {
        self.field = Some((path.into(), value.into()));
        self
    }

    /// Sets [`Self::limit`].
    #[must_use]
    pub fn with_limit(mut self, limit: u32) -> Self {
        self.limit = Some(limit);
        self
    }

    /// The label asked for, and its value.
    pub fn label(&self) -> Option<(&str, &str)> {
        self.label
            .as_ref()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The field asked for, and its value.
    pub fn field(&self) -> Option<(&str, &str)> {
        self.field
            .as_ref()
            .map(|(path, value)| (path.as_str(), value.as_str()))
    }

    /// The most objects on a page. The default is 500.
    pub fn limit(&self) -> u32 {
        self.limit.unwrap_or(500)
    }
}

/// A Kubernetes object as it was read. `Display` and `Debug` give only its kind and name, since
/// the rest may hold secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    kind: ObjectKind,
    json: Value,
}

impl Object {
    /// An object from the JSON that the API gave.
    pub fn new(kind: ObjectKind, json: Value) -> Self {
        Self { kind, json }
    }

    /// Its kind.
    pub fn kind(&self) -> ObjectKind {
        self.kind
    }

    /// All of it.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The string at a JSON pointer such as `/spec/type`.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.json.pointer(pointer)?.as_str()
    }

    /// The array at a JSON pointer; empty if there is none.
    pub fn list(&self, pointer: &str) -> &[Value] {
        self.json
            .pointer(pointer)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    /// Its namespace, unless it belongs to the whole cluster.
    pub fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace")
    }

    /// What tells it from another object of the same name.
    pub fn uid(&self) -> &str {
        self.text("/metadata/uid").unwrap_or_default()
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["labels"][key].as_str()
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["annotations"][key].as_str()
    }

    /// Its finalizers.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.list("/metadata/finalizers")
            .iter()
            .filter_map(Value::as_str)
    }

    /// Whether its deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.text("/metadata/deletionTimestamp").is_some()
    }

    /// Whether the condition of this type, such as `Ready`, is `True` in its status.
    pub fn has_condition(&self, condition: &str) -> bool {
        self.list("/status/conditions")
            .iter()
            .any(|entry| entry["type"] == condition && entry["status"] == "True")
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.kind.kind)?;
        if let Some(namespace) = self.namespace() {
            write!(f, "{}/", Escaped(namespace))?;
        }
        Escaped(self.name()).fmt(f)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
