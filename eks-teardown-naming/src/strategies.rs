//! Proptest strategies, for testing your own naming in CI. Needs the `proptest` feature.
//!
//! ```
//! use eks_teardown_naming::{name, strategies};
//! use proptest::prelude::*;
//!
//! proptest!(|(base in strategies::base(), spec in strategies::spec())| {
//!     prop_assert!(name(&base, &spec)?.as_str().len() <= 63);
//! });
//! ```

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::{bool, collection, option};

use crate::{ClusterName, LaunchTemplate, NodeGroupSpec, RemoteAccess, ScalingConfig, Taint};

/// Bases that are not empty: ordinary, long, upper case, starting with a digit, only punctuation,
/// and any Unicode.
pub fn base() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-z][a-z0-9-]{0,20}",
        "[A-Za-z0-9_. -]{1,120}",
        "[-_. ]{1,5}",
        "[aeK1\u{301}\u{323}\u{130}\u{212a}é-]{1,12}",
        collection::vec(any::<char>(), 1..40).prop_map(String::from_iter),
    ]
}

/// Valid cluster names, of every length.
pub fn cluster_name() -> impl Strategy<Value = ClusterName> {
    "[0-9A-Za-z][0-9A-Za-z_-]{0,99}"
        .prop_filter_map("a valid name", |name| ClusterName::new(name).ok())
}

/// [Resolved](NodeGroupSpec::resolved) specs, with and without a launch template.
pub fn spec() -> impl Strategy<Value = NodeGroupSpec> {
    draft().prop_filter_map("a valid spec", |draft| draft.resolved())
}

/// A live spec and a desired one, both resolved, that [`compare`](crate::compare) accepts.
///
/// They differ in few fields, so that all three verdicts are common. Two draws from [`spec`] would
/// nearly always need a replacement.
pub fn spec_pair() -> impl Strategy<Value = (NodeGroupSpec, NodeGroupSpec)> {
    let changed = proptest::array::uniform(bool::weighted(0.12));
    (draft(), draft(), changed).prop_filter_map("valid specs", |(live, other, changed)| {
        let desired = live.clone().taking(other, changed);
        Some((live.resolved()?, desired.resolved()?))
    })
}

/// Independent choices, so that any mix of two drafts is a valid spec.
#[derive(Clone, Debug)]
struct Draft {
    subnets: Vec<&'static str>,
    instance_types: Vec<&'static str>,
    ami_type: &'static str,
    capacity_type: &'static str,
    disk_size: Option<u32>,
    role: &'static str,
    ssh_key: Option<&'static str>,
    source_groups: Vec<&'static str>,
    template: Option<&'static str>,
    revision: u64,
    template_version: u32,
    minor_version: u32,
    sizes: [u32; 3],
    labels: Vec<(&'static str, &'static str)>,
    taints: Vec<(&'static str, &'static str)>,
    tags: Vec<(&'static str, &'static str)>,
}

fn some_of<T: Clone + std::fmt::Debug + 'static>(
    pool: &'static [T],
    fewest: usize,
) -> impl Strategy<Value = Vec<T>> {
    subsequence(pool, fewest..=pool.len()).prop_shuffle()
}

fn draft() -> impl Strategy<Value = Draft> {
    const AMI_TYPES: &[&str] = &[
        "AL2023_x86_64_STANDARD",
        "BOTTLEROCKET_x86_64",
        "WINDOWS_CORE_2022_x86_64",
        "CUSTOM",
    ];
    const PAIRS: &[(&str, &str)] = &[("team", "web"), ("team", "data"), ("tier", "batch")];
    const TAINTS: &[(&str, &str)] = &[
        ("gpu", "NO_SCHEDULE"),
        ("gpu", "NO_EXECUTE"),
        ("spot", "PREFER_NO_SCHEDULE"),
    ];
    let replacing = (
        some_of(&["subnet-0a", "subnet-0b", "subnet-0c"], 1),
        some_of(&["t3.medium", "m7i.large", "c6a.2xlarge"], 0),
        select(AMI_TYPES),
        select(&["ON_DEMAND", "SPOT"][..]),
        option::of(select(&[20, 50, 100][..])),
        select(&["nodes", "other-nodes"][..]),
        option::of(select(&["ops", "break glass"][..])),
        some_of(&["sg-01", "sg-02"], 0),
        option::of(select(&["lt-0a", "lt-0b"][..])),
        0..3u64,
    );
    let in_place = (
        1..9u32,
        30..36u32,
        [0..9u32, 0..9u32, 1..9u32],
        some_of(PAIRS, 0),
        some_of(TAINTS, 0),
        some_of(PAIRS, 0),
    );
    (replacing, in_place).prop_map(|(replacing, in_place)| Draft {
        subnets: replacing.0,
        instance_types: replacing.1,
        ami_type: replacing.2,
        capacity_type: replacing.3,
        disk_size: replacing.4,
        role: replacing.5,
        ssh_key: replacing.6,
        source_groups: replacing.7,
        template: replacing.8,
        revision: replacing.9,
        template_version: in_place.0,
        minor_version: in_place.1,
        sizes: in_place.2,
        labels: in_place.3,
        taints: in_place.4,
        tags: in_place.5,
    })
}

impl Draft {
    fn taking(mut self, mut other: Self, changed: [bool; 16]) -> Self {
        // A downgrade is an error, not a verdict.
        other.minor_version = other.minor_version.max(self.minor_version);
        let mut changed = changed.into_iter();
        macro_rules! take {
            ($($field:ident)*) => {$(
                if changed.next() == Some(true) {
                    self.$field = other.$field;
                }
            )*};
        }
        take!(subnets instance_types ami_type capacity_type disk_size role ssh_key source_groups
            template revision template_version minor_version sizes labels taints tags);
        self
    }

    fn resolved(mut self) -> Option<NodeGroupSpec> {
        self.sizes.sort_unstable();
        let [min, desired, max] = self.sizes;
        let mut spec = NodeGroupSpec::new()
            .with_subnets(self.subnets)
            .with_instance_types(self.instance_types)
            .with_ami_type(self.ami_type)
            .with_capacity_type(self.capacity_type)
            .with_node_role(format!("arn:aws:iam::111122223333:role/{}", self.role))
            .with_revision(self.revision)
            .with_scaling_config(
                ScalingConfig::new()
                    .with_min_size(min)
                    .with_desired_size(desired)
                    .with_max_size(max),
            )
            .with_labels(self.labels)
            .with_taints(
                self.taints
                    .into_iter()
                    .map(|(key, effect)| Taint::new(key, effect)),
            )
            .with_tags(self.tags);
        if !spec.has_custom_ami() {
            spec = spec.with_version(format!("1.{}", self.minor_version));
        }
        // Only a template can name an image.
        if let Some(id) = self.template.or(spec.has_custom_ami().then_some("lt-0a")) {
            let version = self.template_version.to_string();
            spec =
                spec.with_launch_template(LaunchTemplate::new().with_id(id).with_version(version));
        } else {
            spec.disk_size = self.disk_size;
            spec.remote_access = self.ssh_key.map(|key| {
                RemoteAccess::new()
                    .with_ec2_ssh_key(key)
                    .with_source_security_groups(self.source_groups)
            });
        }
        spec.resolved().ok()
    }
}
