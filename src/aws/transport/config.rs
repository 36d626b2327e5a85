//! The SDK settings that every client shares.

use std::fmt::Display;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::http::{
    HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::aws::{AwsError, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Idle connections are limited, because each keeps a buffer as large as the largest reply that it has read.
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

const CA_BUNDLE: &str = "AWS_CA_BUNDLE";

pub async fn load_config() -> Result<SdkConfig> {
    let bundle = ca_bundle()?;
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
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts)
        .retry_config(retries)
        // `Session` holds the credentials, so that none is used unchecked.
        .identity_cache(IdentityCache::no_cache());
    let tls = bundle.clone().unwrap_or_default();
    if bundle.is_some() {
        let client = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
        loader = loader.http_client(client.tls_context(tls.clone()).build_https());
    }
    // Set afterwards, so that the credential providers keep their own timeouts.
    Ok(loader.load().await.into_builder().http_client(one_pool(tls)).build())
}

/// The certificates to trust in place of the system's, as the AWS CLI has it. The SDK does not read this variable.
fn ca_bundle() -> Result<Option<TlsContext>> {
    let Some(path) = std::env::var_os(CA_BUNDLE).filter(|path| !path.is_empty()) else { return Ok(None) };
    let refuse = |cause: &dyn Display| {
        let message = format!("{CA_BUNDLE}: {}: {cause}; name a file of PEM certificates", path.display());
        AwsError::new(ErrorKind::Invalid, message)
    };
    let pem = std::fs::read(&path).map_err(|error| refuse(&error))?;
    // The SDK panics at a certificate that it cannot read.
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        let is_added = certificate.is_ok_and(|certificate| roots.add(certificate).is_ok());
        if !is_added {
            return Err(refuse(&"it holds a damaged certificate"));
        }
    }
    if roots.is_empty() {
        return Err(refuse(&"it holds no certificate"));
    }
    let trust = TrustStore::empty().with_pem_certificate(pem);
    TlsContext::builder().with_trust_store(trust).build().map(Some).map_err(|error| refuse(&error))
}

/// Builds one HTTP client for all to share. By default, each service of each cluster has a pool and a copy of the root
/// certificates.
fn one_pool(tls: TlsContext) -> SharedHttpClient {
    let connector = aws_smithy_http_client::Connector::builder()
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .tls_context(tls)
        .connector_settings(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build())
        .proxy_config(ProxyConfig::from_env())
        .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST);
    let connector = SharedHttpConnector::new(connector.build());
    http_client_fn(move |_, _| connector.clone())
}
