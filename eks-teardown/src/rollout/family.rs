//! Works out from tags and creation times which groups are a base's, and which replaces which.

use eks_teardown_core::{Error, ErrorKind, NodeGroup, Result, Status};
use eks_teardown_naming::{BASE_TAG, REPLACES_TAG};

use super::refused;

/// The groups of one base.
pub(super) struct Family {
    /// The group, or during a replacement the old one.
    pub(super) current: Option<NodeGroup>,
    pub(super) successor: Option<NodeGroup>,
    /// Those whose deletion has begun. They count as neither of the above.
    pub(super) leaving: Vec<NodeGroup>,
}

/// Whether `new` was made to replace this very `old`, and not an earlier group of its name.
///
/// Names are unique, so a group that has the name now and is no newer than `new` had it then.
pub(super) fn replaces(new: &NodeGroup, old: &NodeGroup) -> bool {
    let base = old.tags().get(BASE_TAG);
    let same_base = base == new.tags().get(BASE_TAG);
    new.name() != old.name()
        && new.tags().get(REPLACES_TAG) == Some(old.name())
        && match (old.created_at(), new.created_at()) {
            // Terraform removes tags that it did not set, so the old group may have lost its own.
            (Some(old), Some(new)) => old <= new && (same_base || base.is_none()),
            _ => same_base,
        }
}

impl Family {
    /// `adopt` is a group that the caller named. `by_default` are names to adopt if there is
    /// neither that nor a tagged group.
    pub(super) fn find(
        all: &[NodeGroup],
        base: &str,
        adopt: Option<&str>,
        by_default: &[String],
    ) -> Result<Self> {
        let named = |name: &str| all.iter().find(|it| it.name() == name);
        let is_tagged = |group: &NodeGroup| group.tags().get(BASE_TAG) == Some(base);
        let is_replaced =
            |old: &NodeGroup| all.iter().any(|new| is_tagged(new) && replaces(new, old));
        let mut members: Vec<_> = all
            .iter()
            .filter(|it| is_tagged(it) || is_replaced(it))
            .collect();

        match adopt.map(|name| (name, named(name))) {
            Some((_, Some(group))) if members.contains(&group) => {}
            Some((name, Some(group))) => match group.tags().get(BASE_TAG) {
                Some(other) => {
                    let message =
                        format!("node group {name} belongs to another base ({BASE_TAG}={other})");
                    return Err(refused(message, "Use that base, or remove the tag"));
                }
                None => members.push(group),
            },
            Some((name, None)) if members.is_empty() => {
                let message = format!("there is no node group \"{name}\" to adopt");
                return Err(Error::new(ErrorKind::NotFound, message).with_advice("Check its name"));
            }
            None if members.is_empty() => {
                let is_free = |group: &&NodeGroup| !group.tags().contains(BASE_TAG);
                let is_named =
                    |group: &&NodeGroup| by_default.iter().any(|name| name == group.name());
                members.extend(all.iter().filter(is_named).filter(is_free));
            }
            // The adopted group has been replaced since.
            _ => {}
        }

        let (leaving, staying): (Vec<_>, Vec<_>) = members
            .into_iter()
            .cloned()
            .partition(|it| *it.status() == Status::Deleting);
        let (current, successor) = match staying.as_slice() {
            [] => (None, None),
            [only] => (Some(only), None),
            [a, b] if replaces(b, a) && !replaces(a, b) => (Some(a), Some(b)),
            [a, b] if replaces(a, b) && !replaces(b, a) => (Some(b), Some(a)),
            _ => {
                let names = Vec::from_iter(staying.iter().map(NodeGroup::name)).join(", ");
                return Err(refused(
                    format!(
                        "node groups {names} all count as this base's, and are not one group with its successor"
                    ),
                    format!("Leave the tag {BASE_TAG}={base} on one of them, and adopt no other"),
                ));
            }
        };
        Ok(Self {
            current: current.cloned(),
            successor: successor.cloned(),
            leaving,
        })
    }
}
