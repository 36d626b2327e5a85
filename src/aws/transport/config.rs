//! The SDK settings that every client shares.

use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::http::{
    HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Idle connections are limited, because each keeps a buffer as large as the largest reply that it has read.
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

pub async fn load_config() -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_attempt_timeout(Duration::from_secs(15))
        .operation_timeout(Duration::from_secs(45))
        .build();
    // The SDK adds the jitter, and keeps one idempotency token across the attempts.
    let retries = RetryConfig::standard()
        .with_max_attempts(4)
        .with_initial_backoff(Duration::from_millis(400))
        .with_max_backoff(Duration::from_secs(5));
    let loader = aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts)
        .retry_config(retries)
        // `Session` holds the credentials, so that none is used unchecked.
        .identity_cache(IdentityCache::no_cache());
    // Set afterwards, so that the credential providers keep their own timeouts.
    loader.load().await.into_builder().http_client(one_pool()).build()
}

/// Builds one HTTP client for all to share. By default, each service of each cluster has a pool and a copy of the root
/// certificates.
fn one_pool() -> SharedHttpClient {
    let connector = aws_smithy_http_client::Connector::builder()
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .connector_settings(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build())
        .proxy_config(ProxyConfig::from_env())
        .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST);
    let connector = SharedHttpConnector::new(connector.build());
    http_client_fn(move |_, _| connector.clone())
}
