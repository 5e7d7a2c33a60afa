//! Bearer tokens for EKS: a presigned `GetCallerIdentity` request, which the cluster sends to STS.

use std::time::{Duration, SystemTime};

use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_types::SdkConfig;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use eks_teardown_core::{Error, ErrorKind, Result};
use http::HeaderValue;
use tokio::sync::Mutex;

use crate::config;
use crate::send::{chain, no_credentials};

/// EKS accepts a token for 15 minutes. The rest allows for a clock that is off.
const REUSE_FOR: Duration = Duration::from_secs(10 * 60);

/// A token dies with the credentials that signed it, so it is dropped this long before they expire.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);

pub(super) struct Token {
    pub(super) text: String,
    renew_at: SystemTime,
}

/// One cluster's current token. Some providers run a program or call STS each time they are asked.
pub(super) struct Tokens {
    config: SdkConfig,
    cluster: String,
    current: Mutex<Option<Token>>,
}

impl Tokens {
    pub(super) fn new(config: &SdkConfig, cluster: &str) -> Self {
        Self {
            config: config.clone(),
            cluster: cluster.to_owned(),
            current: Mutex::default(),
        }
    }

    pub(super) async fn header(&self) -> Result<HeaderValue> {
        let mut current = self.current.lock().await;
        let token = match current.take() {
            Some(token) if now(&self.config) < token.renew_at => token,
            _ => mint(&self.config, &self.cluster).await?,
        };
        let mut header = HeaderValue::try_from(format!("Bearer {}", current.insert(token).text))
            .map_err(|error| Error::new(ErrorKind::Other, error.to_string()))?;
        header.set_sensitive(true);
        Ok(header)
    }

    pub(super) async fn forget(&self) {
        *self.current.lock().await = None;
    }
}

fn now(config: &SdkConfig) -> SystemTime {
    config.time_source().unwrap_or_default().now()
}

pub(super) async fn mint(config: &SdkConfig, cluster: &str) -> Result<Token> {
    let region = config::region(config)?;
    let credentials = config::credentials(config)?
        .provide_credentials()
        .await
        .map_err(|error| no_credentials(&chain(&error)))?;
    let now = now(config);
    let last_use = credentials
        .expiry()
        .and_then(|expiry| expiry.checked_sub(EXPIRY_MARGIN));
    let url = presign(credentials, region, cluster, now)
        .await
        .map_err(|error| {
            let message = format!("no token could be signed: {}", chain(&*error));
            Error::new(ErrorKind::InvalidInput, message)
        })?;
    Ok(Token {
        text: format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url)),
        renew_at: last_use.into_iter().fold(now + REUSE_FOR, SystemTime::min),
    })
}

async fn presign(
    credentials: aws_credential_types::Credentials,
    region: &str,
    cluster: &str,
    now: SystemTime,
) -> Result<String, BoxError> {
    // The cluster calls this address, not we, and it accepts only STS's own. So an endpoint in the
    // config does not apply.
    let params = Params::builder().region(region).build()?;
    let endpoint = DefaultResolver::new().resolve_endpoint(&params).await?;
    let url = format!(
        "{}/?Action=GetCallerIdentity&Version=2011-06-15",
        endpoint.url()
    );

    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let identity = credentials.into();
    let signing = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("sts")
        .time(now)
        .settings(settings)
        .build()?;
    let headers = [("x-k8s-aws-id", cluster)];
    let signable =
        SignableRequest::new("GET", &url, headers.into_iter(), SignableBody::Bytes(&[]))?;
    let (signature, _) = sign(signable, &signing.into())?.into_parts();

    let mut request = http::Request::get(&url).body(())?;
    signature.apply_to_request_http1x(&mut request);
    Ok(request.uri().to_string())
}
