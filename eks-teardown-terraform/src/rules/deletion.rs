//! `log-group-returns`, `shared-role-deleted` and `kubernetes-cut-off`.

use std::{borrow::Cow, collections::HashMap};

use super::{CLUSTER, Context, LOG_GROUP};
use crate::{
    Finding, Rule,
    diff::Values,
    json::Json,
    plan::{Change, Plan},
};

const KUBERNETES_PREFIXES: [&str; 3] = ["kubernetes_", "kubectl_", "helm_"];

/// The Region and account of a resource, as far as its old values show them.
#[derive(PartialEq)]
struct Place([Option<String>; 2]);

impl Place {
    fn of(values: &Values<'_>) -> Self {
        let arn = values.attribute("arn").old_text().unwrap_or_default();
        let part = |position| {
            arn.split(':')
                .nth(position)
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
        };
        let region = values.attribute("region").old_text().map(Cow::into_owned);
        Self([region.or_else(|| part(3)), part(4)])
    }

    fn may_be(&self, other: &Self) -> bool {
        let mut parts = self.0.iter().zip(&other.0);
        parts.all(|(left, right)| left.is_none() || right.is_none() || left == right)
    }
}

struct Logging {
    place: Place,
    replaced: bool,
}

pub(super) struct DeletedClusters<'a> {
    count: usize,
    last_name: Option<Cow<'a, str>>,
    /// Those that have logging on, by name.
    logging: HashMap<Cow<'a, str>, Vec<Logging>>,
}

impl<'a> DeletedClusters<'a> {
    pub(super) fn new(plan: &Plan<'a>) -> Self {
        let mut clusters = Self {
            count: 0,
            last_name: None,
            logging: HashMap::new(),
        };
        let deleted = plan
            .changes()
            .iter()
            .filter(|change| change.action.deletes());
        for change in deleted.filter(|change| change.managed_kind() == Some(CLUSTER)) {
            let values = change.values();
            clusters.count += 1;
            clusters.last_name = values.attribute("name").old_text();
            let types = values.before.get("enabled_cluster_log_types");
            if let Some(name) = clusters.last_name.clone()
                && types.is_some_and(|types| types.items().len() > 0)
            {
                let cluster = Logging {
                    place: Place::of(&values),
                    replaced: change.action.replaces(),
                };
                let namesakes = clusters.logging.entry(name).or_default();
                if namesakes
                    .last()
                    .is_none_or(|last| last.place != cluster.place)
                {
                    namesakes.push(cluster);
                }
            }
        }
        clusters
    }
}

pub(super) fn check<'a>(
    context: &Context<'a>,
    clusters: &DeletedClusters<'a>,
    change: &Change<'a>,
    kind: &str,
) -> Option<Finding> {
    match kind {
        _ if !change.action.deletes() => None,
        LOG_GROUP => log_group(context, clusters, change),
        "aws_iam_service_linked_role" => Some(shared_role(context, change)),
        _ if clusters.count > 0 && KUBERNETES_PREFIXES.iter().any(|it| kind.starts_with(it)) => {
            Some(cut_off(context, clusters, change))
        }
        _ => None,
    }
}

fn log_group<'a>(
    context: &Context<'a>,
    clusters: &DeletedClusters<'a>,
    change: &Change<'a>,
) -> Option<Finding> {
    let values = change.values();
    // With `skip_destroy` the provider only drops the group from the state.
    if values.before.get("skip_destroy").is_some_and(Json::is_true) {
        return None;
    }
    let group = values.attribute("name").old_text()?;
    let name = group.strip_prefix("/aws/eks/")?.strip_suffix("/cluster")?;
    let place = Place::of(&values);
    let cluster = clusters
        .logging
        .get(name)?
        .iter()
        .find(|cluster| cluster.place.may_be(&place))?;
    let message = format!(
        "The log group {} is deleted along with its cluster, which has logging on. EKS flushes \
         logs for some minutes after a cluster is gone and so creates the group again, and the \
         next attempt to create it fails.",
        context.secrets().quote(&group),
    );
    let name = context.cluster_argument(context.secrets().reveal(&group).and(Some(name)));
    let remedy = if cluster.replaced {
        format!(
            "Keep the log group out of the replacement, or go in two applies: destroy the cluster, \
             run `eks-teardown sweep {name}`, then create the new one."
        )
    } else {
        format!(
            "Run `eks-teardown sweep {name}` afterwards, which deletes the group until it stays away."
        )
    };
    Some(context.finding(Rule::LogGroupReturns, change, message, remedy))
}

fn shared_role<'a>(context: &Context<'a>, change: &Change<'a>) -> Finding {
    let service = change.values().attribute("aws_service_name").old_text();
    let service = service.map(|service| format!(" of {}", context.secrets().quote(&service)));
    let message = format!(
        "The service-linked role{} is deleted. The whole account shares it, and the deletion fails \
         while anything uses it, such as a load balancer that Kubernetes made.",
        service.unwrap_or_default(),
    );
    let remedy = "Forget the role instead, with a `removed` block that sets `destroy = false`. If \
        it must go, run `eks-teardown prepare CLUSTER` first; `eks-teardown wait role-deletion ROLE \
        --delete` deletes it or says who still uses it.";
    context.finding(Rule::SharedRoleDeleted, change, message, remedy)
}

fn cut_off<'a>(
    context: &Context<'a>,
    clusters: &DeletedClusters<'a>,
    change: &Change<'a>,
) -> Finding {
    let message = "It is deleted in a plan that also deletes a cluster. If the cluster, its nodes \
        or the access to it go first, the provider cannot reach the Kubernetes API and the apply \
        stops half done.";
    let name = context.cluster_argument(
        clusters
            .last_name
            .as_deref()
            .filter(|_| clusters.count == 1),
    );
    let remedy = format!(
        "Run `eks-teardown prepare {name}` first, and delete or forget the Kubernetes and Helm \
         resources in an apply of their own before the cluster's."
    );
    context.finding(Rule::KubernetesCutOff, change, message, remedy)
}
