//! The tags in which a node group keeps what EKS has no field for.

/// The tag that holds a live group's revision, in decimal. No tag means revision 0.
pub const REVISION_TAG: &str = "eks-teardown/revision";

/// The tag that identifies a group's base name; see [`base_tag_value`](crate::base_tag_value).
pub const BASE_TAG: &str = "eks-teardown/base";

/// The tag on a successor that holds the name of the group which it replaces.
pub const REPLACES_TAG: &str = "eks-teardown/replaces";

/// The tag that forbids deleting a resource.
pub const KEEP_TAG: &str = "eks-teardown/keep";

/// AWS sets these itself, and refuses a call that sets or removes one.
pub(crate) fn is_reserved(key: &str) -> bool {
    key.get(..4)
        .is_some_and(|prefix| prefix.eq_ignore_ascii_case("aws:"))
}

/// Whether a tag outlives a desired spec that does not list it.
pub(crate) fn is_protected(key: &str) -> bool {
    is_reserved(key) || [REVISION_TAG, BASE_TAG, REPLACES_TAG, KEEP_TAG].contains(&key)
}
