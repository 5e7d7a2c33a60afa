//! From the standard AWS settings to clients.

use std::env;
use std::time::{Duration, SystemTime};

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use eks_teardown::{Clients, Error, ErrorKind, Result};

use crate::context::in_time;

/// Clients whose credentials AWS has just accepted.
pub(crate) async fn connect(
    region: Option<String>,
    profile: Option<String>,
    timeout: Duration,
) -> Result<Clients> {
    in_time(timeout, "signing in", async {
        let config = load(region.clone(), profile.as_deref()).await?;
        let clients = eks_teardown::aws::clients(&config)?;
        if let Err(error) = clients.sts().caller_identity().await {
            let never_sent = error.kind() == ErrorKind::Credentials && error.code().is_none();
            if !never_sent {
                return Err(error);
            }
            // A profile's provider gives the cause of its failure only once.
            let fresh = load(region, profile.as_deref()).await?;
            return Err(without_credentials(&fresh, profile.as_deref(), error).await);
        }
        let variable = |name: &str| env::var(name).ok();
        Ok(match fixed_expiry(profile.as_deref(), variable) {
            Some(expiry) => clients.with_credentials_expiry(expiry),
            None => clients,
        })
    })
    .await
}

async fn load(region: Option<String>, profile: Option<&str>) -> Result<SdkConfig> {
    let mut loader = aws_config::defaults(BehaviorVersion::latest());
    if let Some(region) = region {
        loader = loader.region(Region::new(region));
    }
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    let config = loader.load().await;
    let region = config.region().filter(|name| !name.as_ref().is_empty());
    let Some(region) = region.cloned() else {
        let message = match profile {
            Some(name) => format!("no AWS Region is set, and no profile {name} has one"),
            None => "no AWS Region is set".to_owned(),
        };
        return Err(Error::new(ErrorKind::InvalidInput, message)
            .with_advice("Give --region, set AWS_REGION, or put a region in the profile"));
    };
    let Some(profile) = profile else {
        return Ok(config);
    };
    // The SDK's chain prefers the environment's keys to a named profile, and falls back on the
    // machine's role if the name is misspelt. Either could be another account than was meant.
    let settings = ProviderConfig::without_region()
        .with_region(Some(region))
        .with_use_fips(config.use_fips())
        .with_use_dual_stack(config.use_dual_stack());
    let provider = ProfileFileCredentialsProvider::builder()
        .configure(&settings)
        .profile_name(profile)
        .build();
    Ok(config
        .into_builder()
        .credentials_provider(SharedCredentialsProvider::new(provider))
        .build())
}

/// Tells settings that give no credentials, which is bad input, from a source that failed.
async fn without_credentials(config: &SdkConfig, profile: Option<&str>, error: Error) -> Error {
    let Some(provider) = config.credentials_provider() else {
        return error;
    };
    let missing =
        |message: String, advice| Error::new(ErrorKind::InvalidInput, message).with_advice(advice);
    match (provider.provide_credentials().await, profile) {
        (Err(CredentialsError::CredentialsNotLoaded(_)), Some(name)) => missing(
            format!("no AWS credentials were found in a profile {name}"),
            "Check the name with `aws configure list-profiles`",
        ),
        (Err(CredentialsError::CredentialsNotLoaded(_)), None) => missing(
            "no AWS credentials were found".to_owned(),
            "Give --profile, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        ),
        (Err(CredentialsError::InvalidConfiguration(_)), _) => {
            missing(error.message().to_owned(), "Check the AWS profile")
        }
        _ => error,
    }
}

/// When a session that was handed over in the environment ends. Every other source that states an
/// expiry is asked again by the SDK, so its expiry is no limit on a run.
pub(crate) fn fixed_expiry(
    profile: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<SystemTime> {
    let is_set = |name| variable(name).is_some_and(|value| !value.trim().is_empty());
    if profile.is_some() || !is_set("AWS_ACCESS_KEY_ID") || !is_set("AWS_SESSION_TOKEN") {
        return None;
    }
    let expiry: jiff::Timestamp = ["AWS_CREDENTIAL_EXPIRATION", "AWS_SESSION_EXPIRATION"]
        .into_iter()
        .find_map(|name| variable(name)?.parse().ok())?;
    SystemTime::try_from(expiry).ok()
}
