use eks_teardown_core::{Error, ErrorKind, OrAbsent, Result};

#[test]
fn only_a_code_that_names_the_resource_means_absent() {
    let absent = |code, message| {
        let result: Result<()> = Err(Error::from_code(code, message));
        matches!(result.or_absent(), Ok(None))
    };
    assert!(absent("ResourceNotFoundException", ""));
    assert!(absent("ClientException", "No cluster found for name: ci-a"));
    assert!(absent(
        "ValidationError",
        "AutoScalingGroup name not found - x"
    ));
    for code in [
        "ClientException",
        "ValidationError",
        "InvalidSubnetID.NotFound",
        "NotFound",
        "ExpiredToken",
    ] {
        assert!(!absent(code, "not found"), "{code}");
    }
}

#[test]
fn expiry_and_denial_are_never_retried() {
    for (code, kind) in [
        ("ExpiredToken", ErrorKind::Credentials),
        ("UnauthorizedOperation", ErrorKind::Denied),
    ] {
        let error = Error::from_code(code, "");
        assert_eq!((error.kind(), error.is_retryable()), (kind, false));
    }
}

#[test]
fn its_text_has_all_that_is_known_and_obeys_nothing() {
    let error = Error::new(ErrorKind::TimedOut, "no end\u{1b}[2J.")
        .with_resource("sg-1\n")
        .with_code("Code")
        .with_request_id("r-1")
        .with_last_seen("in use");
    assert_eq!(
        error.to_string(),
        r"sg-1\n: no end\u{1b}[2J (Code, request r-1); last seen: in use. Run again to go on waiting, or allow more time.",
    );
}
