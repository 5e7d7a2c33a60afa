//! Files as they are really saved, and files that are no plan.

use std::io::{self, Read};

use eks_teardown_terraform::{Checker, ErrorKind};
use serde_json::{Value, json};

use crate::build::{Plan, saved};

#[track_caller]
fn refusal(input: impl Read) -> ErrorKind {
    let error = Checker::new().check(input).unwrap_err();
    assert!(
        error.to_string().contains("terraform show -json tfplan"),
        "{error}"
    );
    error.kind()
}

/// A pipe that gives one byte at a time.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}

#[test]
fn every_saved_form_gives_the_same_report() {
    let compact = saved("module-depends-on", "plan.json").replace("CNI_Policy", "Größe-😀");
    let expected = Checker::new().check(compact.as_bytes()).unwrap();
    assert!(expected.to_string().contains("Größe-😀"));
    let pretty =
        format!("\n{:#}\n", serde_json::from_str::<Value>(&compact).unwrap()).replace('\n', "\r\n");
    let marked = format!("\u{feff}{pretty}");
    let forms: [Vec<u8>; 5] = [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        compact
            .replace('ö', r"\u00f6")
            .replace("policy_arn", r"policy\u005farn")
            .into(),
        marked.into(),
        pretty.into(),
    ];
    for form in forms {
        assert_eq!(Checker::new().check(&form[..]).unwrap(), expected);
        assert_eq!(Checker::new().check(Trickle(&form)).unwrap(), expected);
    }
}

#[test]
fn each_wrong_file_is_named() {
    let line = r#"{"@level":"info","@message":"Terraform 1.15.5","type":"version"}"#;
    let plan = Plan::new().0.to_string();
    let cases = [
        ("", ErrorKind::Empty),
        ("\u{feff} \r\n", ErrorKind::Empty),
        ("PK\x03\x04\x14\0", ErrorKind::BinaryPlan),
        (
            r#"{"meta":{},"encrypted_data":"AA==","encryption_version":"v0"}"#,
            ErrorKind::BinaryPlan,
        ),
        (&saved("state-file", "plan.json"), ErrorKind::State),
        (r#"{"format_version":"1.0"}"#, ErrorKind::State),
        (
            r#"{"version":4,"serial":1,"lineage":"x","outputs":{},"resources":[]}"#,
            ErrorKind::State,
        ),
        (line, ErrorKind::LogStream),
        (&format!("{line}\n{line}\n{{"), ErrorKind::LogStream),
        (&format!("[{line}]"), ErrorKind::LogStream),
        (&plan[..plan.len() - 1], ErrorKind::Truncated),
        (&plan.replace("1.2", "2.0"), ErrorKind::UnsupportedVersion),
        (
            r#"{"format_version":"2.0","resource_changes":"reshaped"}"#,
            ErrorKind::UnsupportedVersion,
        ),
        (&format!("{plan}\n{plan}"), ErrorKind::NotJson),
        (
            &format!("[command]terraform show\n{plan}"),
            ErrorKind::NotJson,
        ),
        (
            "Terraform will perform the following actions:",
            ErrorKind::NotJson,
        ),
        ("{\0\"\0", ErrorKind::NotJson),
        ("{}", ErrorKind::NotAPlan),
        (r#"["1.2", []]"#, ErrorKind::NotAPlan),
        (
            r#"{"format_version":"1.0","valid":true}"#,
            ErrorKind::NotAPlan,
        ),
        (r#"{"resource_changes":[]}"#, ErrorKind::NotAPlan),
        (
            r#"{"format_version":"1.2","resource_changes":{}}"#,
            ErrorKind::Malformed,
        ),
        (
            r#"{"format_version":"1.2","resource_changes":[{"address":"a.b","change":{}}]}"#,
            ErrorKind::Malformed,
        ),
    ];
    for (input, kind) in cases {
        assert_eq!(refusal(input.as_bytes()), kind, "{input:.80}");
    }
    assert_eq!(refusal(&b"{\"a\": \"\xe9\"}"[..]), ErrorKind::NotJson);
    let missing = Checker::new().check_file("no-such-plan.json").unwrap_err();
    assert!(missing.kind() == ErrorKind::Io && missing.to_string().contains("no-such-plan.json"));
}

#[test]
fn a_replacement_whose_paths_or_values_are_damaged_is_refused() {
    for field in ["replace_paths", "before", "after", "after_unknown"] {
        let plan = Plan::with_deferred_read()
            .unknown_url("aws_x.a")
            .with_diff(field, json!("url"));
        assert_eq!(refusal(plan.0.to_string().as_bytes()), ErrorKind::Malformed);
    }
}

#[test]
fn a_plan_cut_anywhere_is_refused() {
    let plan = Plan::with_deferred_read()
        .url_from("aws_x.é", &["local.a"])
        .0
        .to_string();
    for length in 1..plan.len() {
        assert_eq!(
            refusal(&plan.as_bytes()[..length]),
            ErrorKind::Truncated,
            "{length}"
        );
    }
}

#[test]
fn endless_input_is_refused_without_reading_it_all() {
    assert_eq!(
        refusal(br#"{"ignored":"#.chain(io::repeat(b'['))),
        ErrorKind::TooDeep
    );
    assert_eq!(refusal(io::repeat(0)), ErrorKind::NotJson);
}

#[test]
fn the_depth_limit_is_exact_and_spares_strings() {
    let nested = |depth| {
        format!(
            r#"{{"format_version":"1.2","planned_values":{{}},"x":{}{}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    assert!(Checker::new().check(nested(126).as_bytes()).is_ok());
    assert_eq!(refusal(nested(127).as_bytes()), ErrorKind::TooDeep);
    Plan::new().top("x", json!("\"[{".repeat(500))).finds(&[]);
}

#[test]
fn a_file_over_the_limit_is_refused_by_its_size() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((1 << 30) + 1).unwrap();
    assert_eq!(
        Checker::new().check_file(file.path()).unwrap_err().kind(),
        ErrorKind::TooLarge
    );
}

#[test]
fn unknown_fields_and_minor_versions_are_accepted() {
    for version in ["0.1", "1.0", "1.99"] {
        Plan::with_deferred_read()
            .url_from("aws_x.a", &["data.aws_eks_cluster.this.id"])
            .with("future", json!({"a": 1}))
            .with_diff("future", json!([1]))
            .block_has("", "future", json!("x"))
            .top("values", json!(1))
            .top("resource_drift", Value::Null)
            .top("format_version", json!(version))
            .finds(&["replaced-by-unknown aws_x.a"]);
    }
}
