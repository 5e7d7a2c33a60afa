//! What tags say about whose a holder is.

use eks_teardown_core::{ClusterName, Ownership, Tags};

use super::HolderOwner;

pub(super) const GUARDDUTY_ADVICE: &str = "It serves the whole VPC, so no teardown removes it. \
    Delete GuardDuty's endpoint and then its security group when the VPC is to go; while a \
    monitored workload runs there, GuardDuty may make them again.";

pub(super) fn of(tags: &Tags) -> HolderOwner {
    if tags.get("GuardDutyManaged") == Some("true") {
        return HolderOwner::GuardDuty;
    }
    let is_shared = |name| tags.get(&format!("kubernetes.io/cluster/{name}")) == Some("shared");
    let mut owners = tags.clusters().filter(|(name, _)| !is_shared(*name));
    match owners.next() {
        Some((name, tag)) if owners.all(|(other, _)| other == name) => HolderOwner::Cluster {
            name: name.to_owned(),
            evidence: format!("tagged {tag}"),
        },
        _ => HolderOwner::Unknown,
    }
}

/// `by_hand`, and the command that does it too if the tags would let a teardown take the resource.
pub(super) fn advice(tags: &Tags, by_hand: &str) -> String {
    if tags.contains(Tags::KEEP) {
        return format!(
            "It is tagged {}, so no teardown removes it. {by_hand}",
            Tags::KEEP
        );
    }
    // Only a valid name goes into a command that somebody may paste into a shell.
    let cluster = tags
        .clusters()
        .filter_map(|(name, _)| ClusterName::new(name).ok())
        .find(|cluster| matches!(tags.ownership(cluster), Ownership::Owned(_)));
    match cluster {
        Some(cluster) => format!(
            "{by_hand} `eks-teardown plan {cluster}` shows whether a teardown of that cluster \
             would remove it."
        ),
        None => by_hand.to_owned(),
    }
}
