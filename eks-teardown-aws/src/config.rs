//! Reads the caller's SDK settings.

use std::time::Duration;

use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use eks_teardown_core::{Error, ErrorKind, Result};

/// Left alone, an SDK attempt can hang for a quarter of an hour or for ever. This is longer than
/// the limit of the clients in core, so that theirs is the one to adjust.
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn timeouts(given: Option<&TimeoutConfig>) -> TimeoutConfig {
    let attempt = given.and_then(TimeoutConfig::operation_attempt_timeout);
    given
        .map_or_else(TimeoutConfig::builder, TimeoutConfig::to_builder)
        .operation_attempt_timeout(attempt.unwrap_or(ATTEMPT_TIMEOUT))
        .build()
}

pub(crate) fn region(config: &SdkConfig) -> Result<&str> {
    let region = config.region().map(AsRef::as_ref);
    region
        .filter(|name: &&str| !name.is_empty())
        .ok_or_else(|| {
            Error::new(ErrorKind::InvalidInput, "no AWS Region is set")
                .with_advice("Set AWS_REGION, or a Region in the profile or the SDK config")
        })
}

pub(crate) fn credentials(config: &SdkConfig) -> Result<SharedCredentialsProvider> {
    config.credentials_provider().ok_or_else(|| {
        Error::new(
            ErrorKind::Credentials,
            "the SDK config has no credentials provider",
        )
        .with_advice("Load the config with aws-config, or set a provider on it")
    })
}
