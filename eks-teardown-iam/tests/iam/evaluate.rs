use std::time::Duration;

use eks_teardown_iam::{Answer, Deny, PolicyDocument};

use crate::{CREATE, GROUP, build, morning, policy};

/// The expected answers are those of `@cloud-copilot/iam-simulate` 0.1.173.
#[test]
fn agrees_with_an_independent_simulator() {
    let a = |suffix: &str| format!("{GROUP}{suffix}");
    let other = GROUP.replace("demo", "other");
    let requests = [a(""), a(":*"), a(":log-stream:"), other, a("2")];
    for (resources, expected) in [
        (vec![a("")], [true, false, false, false, false]),
        (vec![a(":*")], [false, true, true, false, false]),
        (vec![a(""), a(":*")], [true, true, true, false, false]),
        (vec![a("*")], [true, true, true, false, true]),
        (vec!["*".into()], [true; 5]),
    ] {
        let deny = resources
            .iter()
            .fold(Deny::new().action(CREATE), Deny::resource);
        let overlay = build(deny).unwrap();
        for (request, denied) in requests.iter().zip(expected) {
            let expected = if denied {
                Answer::Denied
            } else {
                Answer::NotDenied
            };
            let answer = overlay.denies(CREATE, request, morning());
            assert_eq!(answer, expected, "{resources:?} on {request}");
        }
    }
}

#[test]
fn an_expiry_ends_the_deny_on_the_second() {
    let overlay = build(Deny::all_log_groups().expires_at(morning())).unwrap();
    let just_before = morning() - Duration::from_millis(1);
    assert_eq!(overlay.denies(CREATE, GROUP, just_before), Answer::Denied);
    assert_eq!(overlay.denies(CREATE, GROUP, morning()), Answer::NotDenied);
}

fn answer(document: &PolicyDocument) -> Option<bool> {
    match document.denies(CREATE, GROUP, morning()) {
        Answer::Denied => Some(true),
        Answer::NotDenied => Some(false),
        _ => None,
    }
}

#[test]
fn elements() {
    for (elements, expected) in [
        (r#""Action":"LOGS:create*","Resource":"*""#, Some(true)),
        (
            r#""Action":"logs:CreateLogGrou?","Resource":"*""#,
            Some(true),
        ),
        (
            r#""Action":"logs:CreateLogGroup?","Resource":"*""#,
            Some(false),
        ),
        (r#""NotAction":"s3:*","Resource":"*""#, Some(true)),
        (
            r#""NotAction":["s3:*","logs:*"],"Resource":"*""#,
            Some(false),
        ),
        (
            r#""Action":"*","NotResource":"arn:aws:logs:*""#,
            Some(false),
        ),
        (r#""Action":"*","NotResource":"arn:aws:s3:::*""#, Some(true)),
        (
            r#""Action":"*","Resource":"arn:*:logs:*:*:log-group:/aws/*/cluster""#,
            Some(true),
        ),
        (
            r#""Action":"*","Resource":"arn:*:logs:*:*:log-group:/AWS/*""#,
            Some(false),
        ),
        (
            r#""Action":"*","Resource":"arn:aws:logs:eu-west-1:111122223333:log*cluster""#,
            None,
        ),
        (
            r#""Action":"*","Resource":"arn:aws:logs:*:${aws:PrincipalAccount}:*""#,
            None,
        ),
        (
            r#""Action":"*","Resource":"arn:aws:s3:::${aws:username}""#,
            Some(false),
        ),
        (r#""Action":"*","Resource":"*","Principal":"*""#, Some(true)),
        (
            r#""Action":"*","Resource":"*","Principal":{"AWS":"1"}"#,
            None,
        ),
        (r#""Action":"*","Resource":"*","Later":1"#, None),
        (r#""Action":"s3:*","Resource":"*","Later":1"#, Some(false)),
        (r#""Action":"*""#, None),
    ] {
        let document = policy(&format!(r#"{{"Effect":"Deny",{elements}}}"#));
        assert_eq!(answer(&document), expected, "{elements}");
    }
}

#[test]
fn conditions() {
    for (block, expected) in [
        (
            r#""DateGreaterThan":{"aws:currenttime":"2027-01-15"}"#,
            Some(true),
        ),
        (
            r#""DateLessThan":{"aws:CurrentTime":"2027-01-15T09:00:00+01:00"}"#,
            Some(false),
        ),
        (
            r#""DateLessThanEqualsIfExists":{"aws:CurrentTime":"2027-01-15T08:00Z"}"#,
            Some(true),
        ),
        (
            r#""DateLessThan":{"aws:CurrentTime":["2020-01-01","2030-01-01"]}"#,
            Some(true),
        ),
        (
            r#""DateNotEquals":{"aws:EpochTime":[1,1800000000]}"#,
            Some(false),
        ),
        (
            r#""NumericLessThan":{"aws:EpochTime":1800000001}"#,
            Some(true),
        ),
        (r#""DateLessThan":{"aws:CurrentTime":"soon"}"#, None),
        (
            r#""DateLessThan":{"aws:TokenIssueTime":"2030-01-01"}"#,
            None,
        ),
        (
            r#""Bool":{"aws:x":true},"DateLessThan":{"aws:CurrentTime":"2030-01-01"}"#,
            None,
        ),
        (
            r#""Bool":{"aws:x":true},"DateLessThan":{"aws:CurrentTime":"2020-01-01"}"#,
            Some(false),
        ),
    ] {
        let statement =
            format!(r#"{{"Effect":"Deny","Action":"*","Resource":"*","Condition":{{{block}}}}}"#);
        assert_eq!(answer(&policy(&statement)), expected, "{block}");
    }
}

#[test]
fn one_certain_deny_settles_it_and_an_unknown_says_why() {
    let unsure =
        r#"{"Effect":"Deny","Action":"*","Resource":"*","Condition":{"Bool":{"aws:x":true}}}"#;
    let sure = r#"{"Effect":"Deny","Action":"*","Resource":"*"}"#;
    assert_eq!(answer(&policy(&format!("[{unsure},{sure}]"))), Some(true));
    assert_eq!(answer(&policy(&sure.replace("Deny", "Allow"))), Some(false));
    let Answer::Unknown { depends_on, .. } = policy(unsure).denies(CREATE, GROUP, morning()) else {
        panic!("the condition cannot be told offline");
    };
    assert_eq!(depends_on, "the condition Bool on aws:x");
}
