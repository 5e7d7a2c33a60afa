//! EKS's calls.

use std::any::Any;
use std::collections::BTreeMap;

use eks_teardown_core::naming::{ConfigUpdate, NodeGroupSpec, VersionUpdate};
use eks_teardown_core::{
    Capability, Cluster, EksApi, Error, FargateProfile, HealthIssue, LogType, NodeGroup, Operation,
    Page, Result, Tags, Update, async_trait,
};

use super::cluster::missing;
use super::{Launch, refuse};
use crate::call::{Aim, Server};
use crate::state::State;
use crate::{Kind, Record, Resource, Scope};

const PAGE: usize = 100;

/// What EKS keeps beside its records, by the id of each.
#[derive(Default)]
pub(crate) struct Eks {
    pub(crate) updates: BTreeMap<String, BTreeMap<String, Update>>,
    pub(crate) failing_updates: BTreeMap<String, HealthIssue>,
    pub(crate) undeletable: BTreeMap<String, HealthIssue>,
    /// What a node group launches, and the id of the template that EKS made for it.
    pub(crate) equipment: BTreeMap<String, (Launch, String)>,
    /// The first answer to each request token, with what it was aimed at.
    answers: BTreeMap<(Operation, String), (String, Box<dyn Any + Send>)>,
}

fn updated(cluster: &str, node_group: Option<&str>) -> (Kind, String) {
    match node_group {
        Some(name) => (Kind::NodeGroup, Kind::NodeGroup.id_in(cluster, name)),
        None => (Kind::Cluster, cluster.to_owned()),
    }
}

/// The kind and id of what an ARN names, if it is a cluster or a node group.
fn named_by(arn: &str) -> (Kind, String) {
    let path: Vec<&str> = arn
        .rsplit(':')
        .next()
        .unwrap_or_default()
        .split('/')
        .collect();
    match path[..] {
        ["cluster", cluster] => updated(cluster, None),
        ["nodegroup", cluster, name, ..] => updated(cluster, Some(name)),
        _ => (Kind::Cluster, arn.to_owned()),
    }
}

impl State {
    fn seen_cluster(&self, name: &str) -> Result<&Resource> {
        self.seen(Kind::Cluster, name)
            .ok_or_else(|| missing("cluster", name))
    }

    fn updates_of(&self, kind: Kind, id: &str) -> Result<impl Iterator<Item = &Update>> {
        self.seen(kind, id).ok_or_else(|| missing("resource", id))?;
        Ok(self
            .eks
            .updates
            .get(id)
            .into_iter()
            .flat_map(BTreeMap::values))
    }
}

impl Server {
    /// A call that EKS applies once for each request token.
    async fn once<T: Clone + Send + 'static>(
        &self,
        operation: Operation,
        (kind, id): (Kind, String),
        token: &str,
        apply: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        self.call(operation, Aim::at(kind, &id), move |state| {
            let key = (operation, token.to_owned());
            if let Some((aimed_at, answer)) = state.eks.answers.get(&key) {
                return match answer.downcast_ref::<T>().filter(|_| *aimed_at == id) {
                    Some(answer) => Ok(answer.clone()),
                    None => refuse(
                        "InvalidParameterException",
                        "The request token was used for another request",
                    ),
                };
            }
            let answer = apply(state)?;
            state
                .eks
                .answers
                .insert(key, (id, Box::new(answer.clone())));
            Ok(answer)
        })
        .await
    }

    async fn list_children(
        &self,
        operation: Operation,
        kind: Kind,
        cluster: &str,
        token: Option<&str>,
    ) -> Result<Page<String>> {
        self.call(operation, Aim::under(Kind::Cluster, cluster), |state| {
            state.seen_cluster(cluster)?;
            state.page(
                (kind, &kind.id_in(cluster, "")),
                (token, PAGE),
                |_| true,
                |it| Some(it.data.key()),
            )
        })
        .await
    }

    async fn child<T: Record>(
        &self,
        operation: Operation,
        kind: Kind,
        cluster: &str,
        name: &str,
    ) -> Result<T> {
        let id = kind.id_in(cluster, name);
        self.call(operation, Aim::at(kind, &id), |state| {
            state.seen_cluster(cluster)?;
            state
                .read(kind, &id)
                .ok_or_else(|| missing(&format!("{kind:?}"), name))
        })
        .await
    }

    async fn retag(
        &self,
        operation: Operation,
        arn: &str,
        keys: Vec<&str>,
        change: impl FnOnce(&Tags) -> Tags,
    ) -> Result<()> {
        let (kind, id) = named_by(arn);
        self.call(operation, Aim::at(kind, &id), move |state| {
            let resource = state.resource_mut(kind, &id).filter(|it| {
                it.bare()
                    .map(Cluster::arn)
                    .or(it.bare().map(NodeGroup::arn))
                    == Some(arn)
            });
            let resource = resource.ok_or_else(|| {
                Error::from_code("NotFoundException", format!("{arn} was not found"))
            })?;
            let tags = change(resource.tags());
            let reserved = keys
                .iter()
                .any(|key| key.to_ascii_lowercase().starts_with("aws:"));
            if keys.is_empty() || reserved || tags.iter().count() > 50 {
                return refuse(
                    "BadRequestException",
                    "A resource takes 1 to 50 tags, none of which starts with aws:",
                );
            }
            resource.tags = tags.into();
            Ok(())
        })
        .await
    }
}

#[async_trait]
impl EksApi for Server {
    async fn list_clusters(&self, token: Option<&str>) -> Result<Page<String>> {
        self.call(
            Operation::ListClusters,
            Aim::listing(Scope::AccountWide),
            |state| {
                state.page(
                    (Kind::Cluster, ""),
                    (token, PAGE),
                    |_| true,
                    |it| Some(it.id.clone()),
                )
            },
        )
        .await
    }

    async fn describe_cluster(&self, cluster: &str) -> Result<Cluster> {
        let aim = Aim::at(Kind::Cluster, cluster);
        self.call(Operation::DescribeCluster, aim, |state| {
            state.describe_cluster(cluster)
        })
        .await
    }

    async fn delete_cluster(&self, cluster: &str) -> Result<()> {
        let aim = Aim::at(Kind::Cluster, cluster);
        self.call(Operation::DeleteCluster, aim, |state| {
            state.begin_cluster_deletion(cluster)
        })
        .await
    }

    async fn update_logging(
        &self,
        cluster: &str,
        enable: &[LogType],
        disable: &[LogType],
        request_token: &str,
    ) -> Result<Update> {
        self.once(
            Operation::UpdateClusterConfig,
            updated(cluster, None),
            request_token,
            |state| {
                let before = state
                    .bare::<Cluster>(cluster)
                    .ok_or_else(|| missing("cluster", cluster))?
                    .logging();
                if enable
                    .iter()
                    .any(|it| disable.contains(it) || !LogType::ALL.contains(it))
                {
                    return refuse(
                        "InvalidParameterException",
                        "The log types are unknown or contradict each other",
                    );
                }
                let mut after = LogType::ALL.to_vec();
                after.retain(|it| {
                    enable.contains(it) || before.contains(it) && !disable.contains(it)
                });
                let unchanged =
                    after.len() == before.len() && after.iter().all(|it| before.contains(it));
                if unchanged && !state.is_updating(cluster) {
                    return refuse(
                        "InvalidParameterException",
                        "No changes needed for the logging config provided",
                    );
                }
                state.update_cluster(cluster, "LoggingUpdate", |it| it.with_logging(after))
            },
        )
        .await
    }

    async fn disable_cluster_protection(
        &self,
        cluster: &str,
        request_token: &str,
    ) -> Result<Update> {
        self.once(Operation::UpdateClusterConfig, updated(cluster, None), request_token, |state| {
            if !state.seen_cluster(cluster)?.protected {
                let message = "Cluster is already at the desired configuration with deletionProtection: false";
                return refuse("InvalidParameterException", message);
            }
            state.update_cluster(cluster, "DeletionProtectionUpdate", |it| it.with_protected(false))
        })
        .await
    }

    async fn list_updates(
        &self,
        cluster: &str,
        node_group: Option<&str>,
        token: Option<&str>,
    ) -> Result<Page<String>> {
        let (kind, id) = updated(cluster, node_group);
        self.call(Operation::ListUpdates, Aim::under(kind, &id), |state| {
            let ids = state.updates_of(kind, &id)?.map(|it| (it.id(), it.id()));
            state.cut(ids, (token, PAGE), |id| Some(id.to_owned()))
        })
        .await
    }

    async fn describe_update(
        &self,
        cluster: &str,
        node_group: Option<&str>,
        id: &str,
    ) -> Result<Update> {
        let (kind, holder) = updated(cluster, node_group);
        self.call(Operation::DescribeUpdate, Aim::at(kind, &holder), |state| {
            let update = state.updates_of(kind, &holder)?.find(|it| it.id() == id);
            update.cloned().ok_or_else(|| missing("update", id))
        })
        .await
    }

    async fn list_node_groups(&self, cluster: &str, token: Option<&str>) -> Result<Page<String>> {
        self.list_children(Operation::ListNodegroups, Kind::NodeGroup, cluster, token)
            .await
    }

    async fn describe_node_group(&self, cluster: &str, name: &str) -> Result<NodeGroup> {
        let group: NodeGroup = self
            .child(Operation::DescribeNodegroup, Kind::NodeGroup, cluster, name)
            .await?;
        let spec = group.spec().clone().with_tags(group.tags().iter());
        Ok(group.with_spec(spec))
    }

    async fn create_node_group(
        &self,
        cluster: &str,
        name: &str,
        spec: &NodeGroupSpec,
        request_token: &str,
    ) -> Result<NodeGroup> {
        self.once(
            Operation::CreateNodegroup,
            updated(cluster, Some(name)),
            request_token,
            |state| state.create_node_group(cluster, name, spec),
        )
        .await
    }

    async fn update_node_group_config(
        &self,
        cluster: &str,
        name: &str,
        update: &ConfigUpdate,
        request_token: &str,
    ) -> Result<Update> {
        self.once(
            Operation::UpdateNodegroupConfig,
            updated(cluster, Some(name)),
            request_token,
            |state| state.update_node_group_config(cluster, name, update),
        )
        .await
    }

    async fn update_node_group_version(
        &self,
        cluster: &str,
        name: &str,
        update: &VersionUpdate,
        request_token: &str,
    ) -> Result<Update> {
        self.once(
            Operation::UpdateNodegroupVersion,
            updated(cluster, Some(name)),
            request_token,
            |state| state.update_node_group_version(cluster, name, update),
        )
        .await
    }

    async fn delete_node_group(&self, cluster: &str, name: &str) -> Result<()> {
        let aim = Aim::at(Kind::NodeGroup, &Kind::NodeGroup.id_in(cluster, name));
        self.call(Operation::DeleteNodegroup, aim, |state| {
            state.begin_node_group_deletion(cluster, name)
        })
        .await
    }

    async fn tag_resource(&self, arn: &str, tags: &Tags) -> Result<()> {
        let keys = tags.iter().map(|(key, _)| key).collect();
        self.retag(Operation::TagResource, arn, keys, |old| {
            old.iter().chain(tags.iter()).collect()
        })
        .await
    }

    async fn untag_resource(&self, arn: &str, keys: &[String]) -> Result<()> {
        let without = |old: &Tags| {
            old.iter()
                .filter(|(key, _)| !keys.iter().any(|it| it == key))
                .collect()
        };
        self.retag(
            Operation::UntagResource,
            arn,
            keys.iter().map(String::as_str).collect(),
            without,
        )
        .await
    }

    async fn list_fargate_profiles(
        &self,
        cluster: &str,
        token: Option<&str>,
    ) -> Result<Page<String>> {
        self.list_children(
            Operation::ListFargateProfiles,
            Kind::FargateProfile,
            cluster,
            token,
        )
        .await
    }

    async fn describe_fargate_profile(&self, cluster: &str, name: &str) -> Result<FargateProfile> {
        self.child(
            Operation::DescribeFargateProfile,
            Kind::FargateProfile,
            cluster,
            name,
        )
        .await
    }

    async fn delete_fargate_profile(&self, cluster: &str, name: &str) -> Result<()> {
        let aim = Aim::at(
            Kind::FargateProfile,
            &Kind::FargateProfile.id_in(cluster, name),
        );
        self.call(Operation::DeleteFargateProfile, aim, |state| {
            state.begin_profile_deletion(cluster, name)
        })
        .await
    }

    async fn list_capabilities(&self, cluster: &str, token: Option<&str>) -> Result<Page<String>> {
        self.list_children(
            Operation::ListCapabilities,
            Kind::Capability,
            cluster,
            token,
        )
        .await
    }

    async fn describe_capability(&self, cluster: &str, name: &str) -> Result<Capability> {
        self.child(
            Operation::DescribeCapability,
            Kind::Capability,
            cluster,
            name,
        )
        .await
    }

    async fn delete_capability(&self, cluster: &str, name: &str) -> Result<()> {
        let aim = Aim::at(Kind::Capability, &Kind::Capability.id_in(cluster, name));
        self.call(Operation::DeleteCapability, aim, |state| {
            state.begin_capability_deletion(cluster, name)
        })
        .await
    }
}
