//! A node group's nodes, through the Kubernetes API.

use std::time::Duration;

use eks_teardown_core::{
    Elapsed, Error, ErrorKind, KubernetesClient, NodeGroup, Object, ObjectKind, Result, Selector,
};

use super::{Run, refused};

/// EKS puts this label on each node of a managed group, with the group's name.
pub(super) const GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";

const PROBE: Duration = Duration::from_secs(10);

/// A Kubernetes API that has answered.
pub(super) struct Nodes {
    pub(super) api: KubernetesClient,
}

impl Nodes {
    pub(super) async fn of(&self, group: &NodeGroup) -> Result<Vec<Object>> {
        let selector = Selector::default().with_label(GROUP_LABEL, group.name());
        self.api.list_all(ObjectKind::NODE, &selector).await
    }

    /// How many of a group's nodes can take pods.
    pub(super) async fn usable(&self, group: &NodeGroup) -> Result<usize> {
        let is_usable =
            |node: &&Object| is_ready(node) && !is_cordoned(node) && !node.is_deleting();
        Ok(self.of(group).await?.iter().filter(is_usable).count())
    }
}

pub(super) fn is_ready(node: &Object) -> bool {
    node.has_condition("Ready")
}

pub(super) fn is_cordoned(node: &Object) -> bool {
    node.json()["spec"]["unschedulable"] == true
}

impl Run<'_> {
    pub(super) async fn connect(&self) -> Result<Nodes> {
        let probe = async {
            let api = self
                .rollout
                .clients
                .kubernetes(&self.session.cluster)
                .await?;
            api.list(ObjectKind::NODE, &Selector::default().with_limit(1), None)
                .await?;
            Ok(Nodes { api })
        };
        tokio::time::timeout(PROBE, probe)
            .await
            .unwrap_or_else(|_| {
                let message = format!("the Kubernetes API gave no answer in {}", Elapsed(PROBE));
                Err(Error::new(ErrorKind::Unavailable, message))
            })
    }

    /// A note if the caller has consented to going on after this failure to connect.
    pub(super) fn without_kubernetes(&self, error: &Error) -> Result<String> {
        let text = format!(
            "nodes cannot be drained without the Kubernetes API ({})",
            error.summary()
        );
        match self.rollout.allow_without_kubernetes {
            true => Ok(text),
            false => Err(refused(
                text,
                "Restore access, or consent with allow_without_kubernetes",
            )),
        }
    }

    /// `None` if the API cannot be used and the caller has consented to that.
    pub(super) async fn connect_or_consent(&self) -> Result<Option<Nodes>> {
        match self.connect().await {
            Ok(nodes) => Ok(Some(nodes)),
            Err(error) => self.without_kubernetes(&error).map(|_| None),
        }
    }
}
