use crate::{Cluster, Object, ObjectKind, Operation, Page, Result, Selector};

service! {
    /// One cluster's Kubernetes API.
    ///
    /// A 401 is `Credentials` and a 403 is `Denied`. A write names its object by UID as well as by
    /// name, and is `InUse` if the name now belongs to another.
    KubernetesApi, KubernetesClient {
        /// A page of objects, from all namespaces. A kind whose CRD is missing is `NotFound`.
        fn list(kind: ObjectKind, selector: &Selector, token: Option<&str>) -> Page<Object>
            = Operation::ListObjects, on kind.plural();
        /// One object.
        fn get(kind: ObjectKind, namespace: Option<&str>, name: &str) -> Object
            = Operation::GetObject, on name;
        /// Begins to delete an object; it stays until its finalizers are gone. A repeat is harmless.
        fn delete(object: &Object) -> () = Operation::DeleteObject, on object;
        /// Removes the named finalizers and leaves the others. It is `InUse` if the object has
        /// changed since it was read.
        fn remove_finalizers(object: &Object, finalizers: &[String]) -> ()
            = Operation::PatchObject, on object;
        /// Cordons or uncordons a node.
        fn set_unschedulable(node: &Object, unschedulable: bool) -> ()
            = Operation::PatchObject, on node;
        /// Asks to evict a pod. A disruption budget's refusal is `InUse`, with the API's words, and
        /// so is a pod under more than one budget.
        fn evict(pod: &Object) -> () = Operation::EvictPod, on pod;
    }
}

impl KubernetesClient {
    /// Every object that matches, from all pages.
    pub async fn list_all(&self, kind: ObjectKind, selector: &Selector) -> Result<Vec<Object>> {
        Page::all(|token| async move { self.list(kind, selector, token.as_deref()).await }).await
    }
}

/// Makes the client for a cluster's own API.
#[crate::async_trait]
pub trait KubernetesConnector: Send + Sync + 'static {
    /// A client for this cluster and no other. It need not have made a request yet.
    async fn connect(&self, cluster: &Cluster) -> Result<KubernetesClient>;
}

/// A client of your own, for the one cluster that it was made for: every cluster gets it, so do not
/// use it in [`Clients`](crate::Clients) that serve several.
#[crate::async_trait]
impl KubernetesConnector for KubernetesClient {
    async fn connect(&self, _: &Cluster) -> Result<KubernetesClient> {
        Ok(self.clone())
    }
}
