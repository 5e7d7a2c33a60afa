use eks_teardown_naming::{Change, compare, name, strategies};

proptest::proptest! {
    #[test]
    fn renamed_only_when_replaced(team in strategies::base(), (old, new) in strategies::spec_pair()) {
        let ours = |spec| name(&format!("{team}-workers"), spec); // your naming goes here
        let replaced = matches!(compare(&old, &new)?, Change::Replace(_));
        proptest::prop_assert_eq!(ours(&old)? != ours(&new)?, replaced);
    }
}
