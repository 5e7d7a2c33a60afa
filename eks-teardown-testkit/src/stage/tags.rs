//! Tags in each service's shape.

use std::collections::HashMap;

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancingv2::types as elbv2;
use aws_sdk_iam::types as iam;
use eks_teardown_core::Tags;

/// Several services refuse an empty list of tags.
pub(super) fn each<T>(tags: &Tags, tag: impl Fn(&str, &str) -> T) -> Option<Vec<T>> {
    (!tags.is_empty()).then(|| tags.iter().map(|(key, value)| tag(key, value)).collect())
}

pub(super) fn map(tags: &Tags) -> Option<HashMap<String, String>> {
    each(tags, |key, value| (key.to_owned(), value.to_owned())).map(HashMap::from_iter)
}

pub(super) fn ec2_tags(kind: &str, tags: &Tags) -> Option<Vec<ec2::TagSpecification>> {
    let tags = each(tags, |key, value| {
        ec2::Tag::builder().key(key).value(value).build()
    })?;
    Some(vec![
        ec2::TagSpecification::builder()
            .resource_type(kind.into())
            .set_tags(Some(tags))
            .build(),
    ])
}

pub(super) fn elbv2_tags(tags: &Tags) -> Option<Vec<elbv2::Tag>> {
    each(tags, |key, value| {
        elbv2::Tag::builder().key(key).value(value).build()
    })
}

pub(super) fn iam_tags(tags: &Tags) -> Option<Vec<iam::Tag>> {
    each(tags, |key, value| {
        iam::Tag::builder()
            .key(key)
            .value(value)
            .build()
            .expect("it is complete")
    })
}
