//! The Kubernetes objects that make AWS resources, and what ties each to them.

use eks_teardown_core::{KubernetesClient, Object, ObjectKind, OrAbsent, Result, Selector};

use crate::Resource;

const BALANCED: [ObjectKind; 3] = [
    ObjectKind::INGRESS,
    ObjectKind::GATEWAY,
    ObjectKind::SERVICE,
];

/// Every object of a kind. A kind whose CRD is missing has none.
pub(super) async fn list(api: &KubernetesClient, kind: ObjectKind) -> Result<Vec<Object>> {
    Ok(api
        .list_all(kind, &Selector::default())
        .await
        .or_absent()?
        .unwrap_or_default())
}

/// Ingresses, Gateways and Services of type LoadBalancer.
pub(super) async fn balanced(api: &KubernetesClient) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for kind in BALANCED {
        objects.extend(list(api, kind).await?);
    }
    objects.retain(|object| {
        object.kind() != ObjectKind::SERVICE || object.text("/spec/type") == Some("LoadBalancer")
    });
    Ok(objects)
}

/// Karpenter's node pools, under whichever API its release serves.
pub(super) async fn node_pools(api: &KubernetesClient) -> Result<Vec<Object>> {
    let mut pools = list(api, ObjectKind::NODE_POOL).await?;
    if pools.is_empty() {
        pools = list(api, ObjectKind::NODE_POOL_V1BETA1).await?;
        pools.extend(list(api, ObjectKind::PROVISIONER).await?);
    }
    Ok(pools)
}

pub(super) fn is_node_pool(object: &Object) -> bool {
    !BALANCED.contains(&object.kind())
}

/// The DNS names in its status.
pub(super) fn addresses(object: &Object) -> impl Iterator<Item = &str> {
    let hostnames = object
        .list("/status/loadBalancer/ingress")
        .iter()
        .map(|entry| &entry["hostname"]);
    let values = object
        .list("/status/addresses")
        .iter()
        .map(|entry| &entry["value"]);
    hostnames.chain(values).filter_map(|name| name.as_str())
}

/// Whether deleting the object may make its controller delete the resource.
pub(super) fn makes(object: &Object, resource: &Resource) -> bool {
    let by_address =
        resource.facts.dns_name.as_deref().is_some_and(|name| {
            addresses(object).any(|address| address.eq_ignore_ascii_case(name))
        });
    let by_tag = resource
        .facts
        .origin
        .as_deref()
        .and_then(|origin| origin.split_once(' '));
    by_address
        || by_tag.is_some_and(|(kind, name)| match (kind, name.split_once('/')) {
            ("NodePool", _) => is_node_pool(object) && object.name() == name,
            _ if kind != object.kind().kind() => false,
            (_, Some((namespace, name))) => {
                object.namespace() == Some(namespace) && object.name() == name
            }
            // Ingresses that share a balancer are tagged with the name of their group.
            (_, None) => {
                object.annotation("alb.ingress.kubernetes.io/group.name") == Some(name)
                    || object.finalizers().any(|finalizer| {
                        finalizer
                            .strip_prefix("group.ingress.")
                            .and_then(|rest| rest.split_once('/'))
                            .is_some_and(|(_, group)| group == name)
                    })
            }
        })
}

/// What would put it back, by the marks that Argo CD and Flux leave.
pub(super) fn manager(object: &Object) -> Option<String> {
    let flux = |domain: &str, kind: &str| {
        let name = object.label(&format!("{domain}.toolkit.fluxcd.io/name"))?;
        let namespace = object
            .label(&format!("{domain}.toolkit.fluxcd.io/namespace"))
            .unwrap_or_default();
        Some(format!("the Flux {kind} {namespace}/{name}"))
    };
    let tracked = object
        .annotation("argocd.argoproj.io/tracking-id")
        .and_then(|id| id.split(':').next());
    let wrote_it = object.list("/metadata/managedFields").iter().any(|entry| {
        entry["manager"]
            .as_str()
            .is_some_and(|manager| manager.starts_with("argocd"))
    });
    // Helm sets this label too, so alone it does not mean Argo CD.
    let instance = object
        .label("app.kubernetes.io/instance")
        .filter(|_| wrote_it);
    let application = tracked
        .or(object.label("argocd.argoproj.io/instance"))
        .or(instance);
    application
        .map(|name| format!("the Argo CD application {name}"))
        .or_else(|| flux("kustomize", "Kustomization"))
        .or_else(|| flux("helm", "HelmRelease"))
}

/// The id and reclaim policy of the EBS volume that the cluster provisioned for this persistent
/// volume. One that someone made and then attached by hand is not the cluster's.
pub(super) fn provisioned_volume(volume: &Object) -> Option<(String, String)> {
    volume.annotation("pv.kubernetes.io/provisioned-by")?;
    let handle = match volume.text("/spec/csi/driver") {
        Some("ebs.csi.aws.com" | "ebs.csi.eks.amazonaws.com") => {
            volume.text("/spec/csi/volumeHandle")
        }
        Some(_) => None,
        None => volume.text("/spec/awsElasticBlockStore/volumeID"),
    };
    let id = handle?
        .rsplit('/')
        .next()
        .filter(|id| id.starts_with("vol-"))?;
    let policy = volume
        .text("/spec/persistentVolumeReclaimPolicy")
        .unwrap_or("Retain");
    Some((id.to_owned(), policy.to_owned()))
}
