//! The bearer token for an EKS cluster: a presigned call of STS, which the cluster makes to learn who we are (AUTH-15).

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4;
use aws_smithy_runtime_api::box_error::BoxError;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::SecretString;

use super::connect::Connection;
use super::{AwsError, ErrorKind, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

impl Connection {
    pub(super) async fn token(&self) -> Result<SecretString> {
        let credentials = self.session.credentials().await?;
        presign(credentials, &self.region, &self.name, SystemTime::now()).await.map_err(|error| {
            AwsError::new(ErrorKind::Credentials, format!("a token for the cluster cannot be signed: {error}"))
        })
    }
}

async fn presign(
    credentials: Credentials,
    region: &str,
    cluster: &str,
    now: SystemTime,
) -> Result<SecretString, BoxError> {
    // The cluster accepts only STS's public hosts, so endpoint overrides do not apply.
    let (resolver, parameters) = (DefaultResolver::new(), Params::builder().region(region).build()?);
    let endpoint = ResolveEndpoint::resolve_endpoint(&resolver, &parameters).await?;
    let mut url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", endpoint.url());

    let identity = credentials.into();
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let signing = v4::SigningParams::builder().identity(&identity).region(region).name("sts").time(now);
    let request = SignableRequest::new("GET", &url, [("x-k8s-aws-id", cluster)].into_iter(), SignableBody::empty())?;
    let (instructions, _) = sign(request, &signing.settings(settings).build()?.into())?.into_parts();
    for (name, value) in instructions.params() {
        url = format!("{url}&{name}={}", utf8_percent_encode(value, RESERVED));
    }
    Ok(format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url)).into())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use secrecy::ExposeSecret;

    use super::*;

    async fn token_in(region: &str) -> url::Url {
        let credentials = Credentials::new("AKID", "secret", Some("a+b/c=".into()), None, "test");
        let token = presign(credentials, region, "demo", SystemTime::UNIX_EPOCH).await.unwrap();
        let url = URL_SAFE_NO_PAD.decode(token.expose_secret().strip_prefix("k8s-aws-v1.").unwrap()).unwrap();
        String::from_utf8(url).unwrap().parse().unwrap()
    }

    #[tokio::test]
    async fn a_token_is_a_presigned_call_that_names_the_cluster() {
        let url = token_in("us-east-1").await;
        let query: BTreeMap<_, _> = url.query_pairs().into_owned().collect();
        assert_eq!(url.host_str(), Some("sts.us-east-1.amazonaws.com"));
        assert_eq!(query["Action"], "GetCallerIdentity");
        assert_eq!(query["X-Amz-Credential"], "AKID/19700101/us-east-1/sts/aws4_request");
        assert_eq!(query["X-Amz-SignedHeaders"], "host;x-k8s-aws-id");
        assert_eq!(query["X-Amz-Security-Token"], "a+b/c=");
        assert_eq!(query["X-Amz-Expires"], "60");
        assert_eq!(query["X-Amz-Signature"].len(), 64);
    }

    #[tokio::test]
    async fn a_token_uses_its_partition() {
        assert_eq!(token_in("cn-north-1").await.host_str(), Some("sts.cn-north-1.amazonaws.com.cn"));
    }
}
