//! Remembers which cordons are not ours, so that undoing a drain lifts only the others.
//!
//! A node does not say who cordoned it, and the call that undoes a drain may not be the one that
//! began it. So before its first cordon a drain lists, in tags on the group, the nodes that are
//! cordoned already.

use eks_teardown_core::{NodeGroup, Object, OrAbsent, Result, Tags};
use sha2::{Digest, Sha256};

use super::Run;
use super::nodes::{Nodes, is_cordoned};

/// A number follows, since a long list takes several tags.
const RECORD_PREFIX: &str = "eks-teardown/draining-";

/// A tag's value holds 256 characters, and a node takes 9.
const NODES_PER_TAG: usize = 28;

pub(super) fn is_record(key: &str) -> bool {
    key.starts_with(RECORD_PREFIX)
}

pub(super) fn has_record(group: &NodeGroup) -> bool {
    group.tags().iter().any(|(key, _)| is_record(key))
}

fn mark(node: &Object) -> String {
    let digest = Sha256::digest(node.name());
    digest[..4]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// `group` with a record of the cordons on `nodes`, unless it has one. Nothing is written.
pub(super) fn with_record(group: &NodeGroup, nodes: &[Object]) -> NodeGroup {
    if has_record(group) {
        return group.clone();
    }
    let mut marks = Vec::from_iter(nodes.iter().filter(|it| is_cordoned(it)).map(mark));
    if marks.is_empty() {
        marks.push("all".to_owned());
    }
    let chunks = marks.chunks(NODES_PER_TAG).zip(1..);
    let tags = chunks.fold(group.tags().clone(), |tags, (marks, number)| {
        tags.with(format!("{RECORD_PREFIX}{number}"), marks.join(" "))
    });
    group.clone().with_tags(tags)
}

pub(super) fn record(group: &NodeGroup) -> Tags {
    group
        .tags()
        .iter()
        .filter(|(key, _)| is_record(key))
        .collect()
}

impl Run<'_> {
    /// Undoes the cordons of a drain of `group`, if its tags record one.
    pub(super) async fn uncordon(&self, nodes: &Nodes, group: &NodeGroup) -> Result<()> {
        let record = record(group);
        if record.is_empty() || self.reread(group).await?.is_none() {
            return Ok(());
        }
        let theirs = Vec::from_iter(record.iter().flat_map(|(_, marks)| marks.split(' ')));
        for node in &nodes.of(group).await? {
            if is_cordoned(node) && !theirs.contains(&mark(node).as_str()) {
                nodes.api.set_unschedulable(node, false).await.or_absent()?;
                self.session.changed("uncordoned", node.to_string());
            }
        }
        let keys = Vec::from_iter(record.iter().map(|(key, _)| key.to_owned()));
        self.untag(group, &keys).await
    }
}
