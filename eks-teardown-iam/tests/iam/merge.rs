use eks_teardown_iam::{Answer, Deny, DenyOverlay, ErrorKind, PolicyDocument};
use proptest::prelude::*;

use crate::{CLUSTER, CREATE, GROUP, build, morning, policy};

const ALLOW: &str = r#"{"Effect":"Allow","Action":"logs:*","Resource":"*"}"#;

#[test]
fn a_later_overlay_of_the_name_replaces_the_earlier_and_spares_others() {
    let other = DenyOverlay::builder("other")
        .deny(Deny::new().action("s3:*").resource("*"))
        .build()
        .unwrap();
    let base = other.merge_into(&policy(ALLOW)).unwrap();
    let early = build(Deny::all_log_groups().sid("Early")).unwrap();
    let late = build(Deny::all_log_groups().expires_at(morning())).unwrap();

    let merged = late.merge_into(&early.merge_into(&base).unwrap()).unwrap();
    assert_eq!(merged.denies(CREATE, GROUP, morning()), Answer::NotDenied);
    assert_eq!(merged.denies("s3:Get", "*", morning()), Answer::Denied);
    assert_eq!(early.remove_from(&merged), base);
    assert!(early.remove_from(late.document()).is_empty());
}

#[test]
fn a_merge_that_would_not_work_is_refused() {
    let overlay = build(Deny::new().action("s3:*").exact_resource("arn:aws:s3:::a*")).unwrap();
    let marked_allow = overlay
        .document()
        .to_string()
        .replace("\"Deny\"", "\"Allow\"");
    for (document, cause) in [
        (
            policy(&ALLOW.replace("Resource", "Principal")),
            "principals",
        ),
        (
            format!(r#"{{"Statement":{ALLOW}}}"#).parse().unwrap(),
            "2012-10-17",
        ),
        (marked_allow.parse().unwrap(), "mark"),
    ] {
        let error = overlay.merge_into(&document).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(overlay.remove_from(&document), document);
    }
    let full = policy(&ALLOW.replace("logs:*", &"x".repeat(10_100)));
    full.check_size(PolicyDocument::ROLE_INLINE_LIMIT).unwrap();
    let error = overlay.merge_into(&full).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}

fn documents() -> impl Strategy<Value = PolicyDocument> {
    let statement = concat!(
        r#"\{("Sid":"(Deny1|A|EksTeardown)",)?"Effect":"(Allow|Deny)","#,
        r#""(Not)?Action":("logs:\*"|\["s3:A","logs:CreateLogGroup"\]),"#,
        r#""(Not)?Resource":("\*"|\["arn:aws:s3:::b"\])(,"Later":\[1\.0\])?\}"#,
    );
    let many =
        prop::collection::vec(statement, 1..4).prop_map(|all| format!("[{}]", all.join(",")));
    prop_oneof![statement, many].prop_map(|statements| policy(&statements))
}

proptest! {
    #[test]
    fn merging_is_idempotent_and_removing_undoes_it(original in documents()) {
        let overlay = build(Deny::cluster_log_groups(CLUSTER)).unwrap();
        let merged = overlay.merge_into(&original).unwrap();
        prop_assert!(merged.denies(CREATE, GROUP, morning()).is_denied());
        prop_assert_eq!(&overlay.merge_into(&merged).unwrap(), &merged);

        let stored = PolicyDocument::parse(&merged.to_string()).unwrap();
        let removed = overlay.remove_from(&stored);
        prop_assert!(removed.is_equivalent(&original));
        prop_assert!(!merged.is_equivalent(&original));
        prop_assert_eq!(removed.denies(CREATE, GROUP, morning()), original.denies(CREATE, GROUP, morning()));
    }
}
