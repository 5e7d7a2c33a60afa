use eks_teardown_naming::{
    Change, Comparison, NodeGroupSpec, base_tag_value, compare, name, strategies,
};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use unicode_normalization::UnicodeNormalization;

/// `[a-z]([a-z0-9-]*[a-z0-9])?` in at most 63 characters suits EKS, eksctl and a label value.
fn is_valid_everywhere(name: &str) -> bool {
    name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1024))]

    #[test]
    fn the_name_changes_exactly_on_replacement(base in strategies::base(), (live, desired) in strategies::spec_pair()) {
        let renamed = name(&base, &live)? != name(&base, &desired)?;
        let change = compare(&live, &desired)?;
        prop_assert_eq!(renamed, matches!(change, Change::Replace(_)), "{}", change);
        prop_assert_eq!(name(&base, &desired.filled_from(&live))?, name(&base, &desired)?);
    }

    #[test]
    fn carrying_out_a_verdict_leaves_nothing_to_do((live, desired) in strategies::spec_pair(), sized: bool) {
        let comparison = Comparison::new().compare_desired_size(sized);
        let after = match comparison.compare(&live, &desired)? {
            Change::InPlace(updates) => updates.iter().fold(live, |spec, it| it.apply_to(spec)),
            Change::Replace(replacement) => replacement.spec().for_create()?,
            _ => live,
        };
        prop_assert_eq!(comparison.compare(&after.resolved()?, &desired)?, Change::Nothing);
        prop_assert_eq!(after.labels(), desired.labels());
        prop_assert_eq!(after.version(), desired.version());
        prop_assert_eq!(name("workers", &after)?, name("workers", &desired)?);
    }

    #[test]
    fn any_base_gives_a_valid_name(base in strategies::base(), spec in strategies::spec()) {
        let name = name(&base, &spec)?;
        prop_assert!(is_valid_everywhere(name.as_str()), "{}", name);
        prop_assert!(is_valid_everywhere(&base_tag_value(&base)?));
        let (_, hash) = name.as_str().rsplit_once('-').unwrap();
        prop_assert!(hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
    }

    #[test]
    fn one_group_has_one_name(base in strategies::base(), spec in strategies::spec()) {
        let reread = NodeGroupSpec::from_json(&serde_json::to_string(&spec)?)?;
        prop_assert_eq!(&reread, &spec);
        prop_assert_eq!(&spec.resolved()?, &spec);

        let subnets = spec.subnets().unwrap();
        let shuffled = reread.with_subnets(subnets.iter().rev().chain(subnets));
        prop_assert_eq!(name(&base.nfd().collect::<String>(), &shuffled)?, name(&base, &spec)?);
    }

    #[test]
    fn an_empty_spec_changes_nothing(live in strategies::spec()) {
        prop_assert_eq!(compare(&live, &NodeGroupSpec::new())?, Change::Nothing);
        prop_assert_eq!(NodeGroupSpec::new().filled_from(&live), live);
    }
}

#[test]
fn pairs_reach_every_verdict_and_every_field_alone() {
    let (mut runner, pairs) = (TestRunner::deterministic(), strategies::spec_pair());
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..3000 {
        let (live, desired) = pairs.new_tree(&mut runner).unwrap().current();
        seen.insert(compare(&live, &desired).unwrap().to_string());
    }
    let fields = "subnets instanceTypes amiType capacityType diskSize nodeRole remoteAccess launchTemplate revision";
    for field in fields.split(' ') {
        assert!(
            seen.contains(&format!("replace: forced by {field}")),
            "{field}"
        );
    }
    assert!(seen.contains("nothing to do"));
    assert!(seen.iter().any(|it| it.starts_with("update in place")));
}

#[test]
fn a_million_names_do_not_collide() {
    // Short values keep a debug build quick. The bases share one stem, so only the hash differs.
    let spec = NodeGroupSpec::new()
        .with_ami_type("AL")
        .with_node_role("r")
        .with_subnets(["s"]);
    let bases: Vec<String> = (0..1000u32)
        .map(|n| {
            (0..10)
                .map(|bit| if n >> bit & 1 == 0 { '-' } else { '_' })
                .collect()
        })
        .collect();
    let mut hashes = Vec::new();
    for revision in 0..1000 {
        let spec = spec.clone().with_revision(revision);
        for base in &bases {
            let name = name(base, &spec).unwrap();
            hashes
                .push(u64::from_str_radix(name.as_str().strip_prefix("ng-").unwrap(), 16).unwrap());
        }
    }
    hashes.sort_unstable();
    hashes.dedup();
    assert_eq!(hashes.len(), 1_000_000);
}
