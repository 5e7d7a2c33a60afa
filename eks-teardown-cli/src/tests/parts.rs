//! The parts that decide something by themselves.

use std::path::Path;
use std::time::{Duration, SystemTime};

use clap::CommandFactory;
use eks_teardown::Event;

use super::MINUTE;
use crate::args::Cli;
use crate::connect::fixed_expiry;
use crate::invocation::Invocation;
use crate::progress::Lines;

#[test]
fn the_flags_are_consistent() {
    Cli::command().debug_assert();
}

#[test]
fn the_command_to_resume_is_quoted_and_has_one_state() {
    let typed = Invocation::new(["tool", "sweep", "--state=a", "--profile", "it's", "--", "x"]);
    let again = typed.with_state(Path::new("-my file")).to_string();
    let expected = r"tool sweep --profile 'it'\''s' --state './-my file' -- x";
    assert_eq!(again, expected);
}

#[tokio::test(start_paused = true)]
async fn plain_progress_repeats_itself_only_once_a_minute() {
    let mut lines = Lines::default();
    let mut is_news = |what, saw| lines.is_news(&Event::poll(what, saw, Duration::ZERO));
    assert!(is_news("logs", "absent for 250ms"));
    assert!(is_news("nodes", "2 left"));
    assert!(!is_news("logs", "absent for 1m 5s"));
    assert!(!is_news("nodes", "2 left"));
    assert!(is_news("nodes", "1 left"));
    tokio::time::sleep(MINUTE).await;
    assert!(is_news("nodes", "1 left"));
}

#[test]
fn only_a_session_from_the_environment_has_an_end() {
    let without = |unset: &'static str| {
        move |name: &str| match name {
            _ if name == unset => None,
            "AWS_CREDENTIAL_EXPIRATION" => Some("1970-01-01T01:01:00+01:00".to_owned()),
            _ => Some("dummy".to_owned()),
        }
    };
    let end = SystemTime::UNIX_EPOCH + MINUTE;
    assert_eq!(fixed_expiry(None, without("")), Some(end));
    assert_eq!(fixed_expiry(Some("sso"), without("")), None);
    assert_eq!(fixed_expiry(None, without("AWS_ACCESS_KEY_ID")), None);
    assert_eq!(fixed_expiry(None, without("AWS_SESSION_TOKEN")), None);
}
