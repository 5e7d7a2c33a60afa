use eks_teardown_iam::{ErrorKind, PolicyDocument};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use crate::policy;

/// One of every form, an element from the future, a `+`, and a `%41` that is not an escape.
const MIXED: &str = concat!(
    r#"{"Version":"2012-10-17","Id":"x","Statement":["#,
    r#"{"Effect":"Allow","Principal":{"Service":["ec2.amazonaws.com"]},"Action":"sts:AssumeRole"},"#,
    r#"{"Sid":"","Effect":"Deny","NotPrincipal":"*","NotAction":["s3:*"],"#,
    r#""NotResource":"arn:aws:s3:::a+b/%41 é","Condition":{"Bool":{"aws:x":true},"#,
    r#""NumericEquals":{"aws:y":[1.50,123456789012345678901234567890]}},"Later":{"z":null,"a":[]}}]}"#,
);

#[test]
fn every_way_to_save_or_send_a_policy_reads_the_same() {
    let document = PolicyDocument::parse(MIXED).unwrap();
    assert_eq!(document.to_string(), MIXED);
    let pretty = format!("{document:#}");
    assert!(pretty.lines().count() > 20);
    let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    for form in [
        format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n")),
        encode(MIXED),
        encode(MIXED).replace("%2B", "+"),
        encode(&format!("\n  {pretty}\n")),
    ] {
        let read = PolicyDocument::parse(&form).unwrap();
        assert_eq!(read.to_string(), MIXED);
        assert_eq!(read.size(), MIXED.chars().count());
    }
}

#[test]
fn prints_only_characters_that_iam_takes() {
    let document = policy(r#"{"Effect":"Deny","Action":"*","Resource":"é€😀\u009b"}"#);
    let printed = document.to_string();
    assert!(printed.contains(r"é\u20ac\ud83d\ude00\u009b"), "{printed}");
    assert_eq!(PolicyDocument::parse(&printed).unwrap(), document);
}

#[test]
fn what_is_not_a_policy_is_an_error_that_names_the_cause() {
    let statement = |body: &str| format!(r#"{{"Statement":[{{"Effect":"Deny",{body}}}]}}"#);
    for (text, cause) in [
        (" \n".into(), "empty"),
        (MIXED[..50].into(), "EOF"),
        (format!("{MIXED}{MIXED}"), "trailing"),
        ("%7B%FF".into(), "utf-8"),
        ("[]".into(), "\"Statement\""),
        (
            r#"{"Statement":["x"]}"#.into(),
            "statement 1 is not an object",
        ),
        (r#"{"Statement":{"Effect":"deny"}}"#.into(), "\"Effect\""),
        (statement(r#""Effect":"Allow""#), "repeated"),
        (statement(r#""Resource":"*""#), "no \"Action\""),
        (statement(r#""Action":"*","NotAction":"*""#), "both"),
        (statement(r#""Action":[1]"#), "not a string"),
        (statement(r#""Action":"*","Sid":1"#), "\"Sid\""),
        (
            statement(r#""Action":"*","Condition":{"Bool":true}"#),
            "\"Condition\"",
        ),
        (
            "[".repeat(20_000) + &"]".repeat(20_000),
            "nested too deeply",
        ),
    ] {
        let error = PolicyDocument::parse(&text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{cause}: {error}");
    }
}

#[test]
fn equivalence_sees_through_spelling_and_no_further() {
    let text = r#"{"Effect":"Deny","Action":["s3:B","s3:A"],"Resource":"arn:aws:s3:::b","Condition":{"Bool":{"aws:x":true}}}"#;
    let respelt = r#"[{"Condition":{"Bool":{"aws:x":["true"]}},"Resource":["arn:aws:s3:::b"],"Action":["S3:a","s3:b","s3:A"],"Effect":"Deny"}]"#;
    assert!(policy(text).is_equivalent(&policy(respelt)));
    assert_ne!(policy(text), policy(respelt));
    for (from, to) in [
        (":::b", ":::B"),
        ("Deny", "Allow"),
        ("true", "false"),
        ("Action", "NotAction"),
    ] {
        assert!(
            !policy(text).is_equivalent(&policy(&text.replace(from, to))),
            "{to}"
        );
    }
}

proptest! {
    #[test]
    fn a_damaged_policy_is_an_error_or_prints_stably(at in 0..MIXED.chars().count(), c in "[\\[\\]{}\",:%\\\\0-9a-z]?") {
        let text: String = MIXED.chars().take(at).chain(c.chars()).chain(MIXED.chars().skip(at + 1)).collect();
        if let Ok(document) = PolicyDocument::parse(&text) {
            prop_assert_eq!(PolicyDocument::parse(&document.to_string()).unwrap(), document);
        }
    }
}
