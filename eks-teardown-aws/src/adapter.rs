//! What every adapter of an SDK client has in common.

/// Declares a service's adapter, which wraps the client of the SDK crate `$sdk`.
macro_rules! adapter {
    ($(#[$doc:meta])* $name:ident($sdk:ident) for $client:ident) => {
        $(#[$doc])*
        ///
        #[doc = concat!(
            "Pass it wherever an `impl Into<`[`", stringify!($client), "`](eks_teardown_core::",
            stringify!($client), ")`>` is asked for; that client adds rate limits and retries."
        )]
        #[derive(Clone)]
        pub struct $name($sdk::Client);

        impl $name {
            /// Takes the settings of an SDK client, which itself stays as it is.
            ///
            /// The copy has the SDK's retries off, and a time-out for each attempt if it had none.
            pub fn new(client: &$sdk::Client) -> Self {
                Self::build(client.config().to_builder(), client.config().timeout_config())
            }

            /// Makes its own SDK client. A missing Region or missing credentials show at the first
            /// call.
            pub fn from_config(config: &aws_types::SdkConfig) -> Self {
                // The SDK panics on a config that names no behaviour version.
                let version = config
                    .behavior_version()
                    .unwrap_or_else($sdk::config::BehaviorVersion::latest);
                let builder = $sdk::config::Builder::from(config).behavior_version(version);
                Self::build(builder, config.timeout_config())
            }

            fn build(
                builder: $sdk::config::Builder,
                timeouts: Option<&aws_smithy_types::timeout::TimeoutConfig>,
            ) -> Self {
                let config = builder
                    .retry_config(aws_smithy_types::retry::RetryConfig::disabled())
                    .timeout_config(crate::config::timeouts(timeouts))
                    .interceptor(crate::send::Observer)
                    .build();
                Self($sdk::Client::from_conf(config))
            }
        }

        // The SDK's own `Debug` prints the access key's id.
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("region", &self.0.config().region())
                    .finish_non_exhaustive()
            }
        }
    };
}

/// Collects the SDK's tags, of which each service has a type of its own.
macro_rules! tags {
    ($tags:expr) => {
        $tags
            .iter()
            .map(|tag| {
                let key = crate::reply::id(tag.key(), "a tag's key")?;
                Ok((key, tag.value().unwrap_or_default()))
            })
            .collect::<eks_teardown_core::Result<eks_teardown_core::Tags>>()
    };
}
