//! Runs a check's instant query against Prometheus.

use std::time::Duration;

use futures::AsyncReadExt;
use kube::{Client, Config};
use serde::Deserialize;

use super::management;
use crate::api::{PrometheusCheck, SecretRef};
use crate::model::QueryResult;
use crate::resolve::elide;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_REPLY: u64 = 4 << 20;
const LONGEST_ERROR: usize = 200;

#[derive(Deserialize)]
struct Reply {
    data: Data,
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Series>),
    Scalar(Sample),
}

#[derive(Deserialize)]
struct Series {
    value: Sample,
}

/// A time and a value.
type Sample = (f64, String);

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

/// `client` is the management cluster's, which holds the token.
pub async fn query(client: &Client, check: &PrometheusCheck, promql: &str) -> QueryResult {
    let token = match &check.token_secret_ref {
        Some(at) => Some(token(client, at).await?),
        None => None,
    };
    let reply = tokio::time::timeout(TIMEOUT, send(&check.url, token, promql)).await;
    let reply =
        reply.map_err(|_| "no answer in time".to_owned())?.map_err(|error| elide(&describe(&error), LONGEST_ERROR))?;
    let not_understood = |_| format!("the reply is not a vector or a scalar of at most {} MiB", LONGEST_REPLY >> 20);
    let samples = match serde_json::from_slice::<Reply>(&reply).map_err(not_understood)?.data {
        Data::Vector(series) => series.into_iter().map(|series| series.value).collect(),
        Data::Scalar(sample) => vec![sample],
    };
    Ok(samples.into_iter().map(|(_, value)| value.parse().unwrap_or(f64::NAN)).collect())
}

async fn token(client: &Client, at: &SecretRef) -> Result<String, String> {
    let at = SecretRef { key: at.key.clone().or(Some("token".to_owned())), ..at.clone() };
    let name = format!("{}/{}", at.namespace, at.name);
    let found =
        management::secret(client, &at).await.map_err(|error| format!("cannot read the Secret {name}: {error}"))?;
    let token = found.ok_or_else(|| format!("there is no Secret {name} with the key {}", at.key()))?;
    Ok(String::from_utf8_lossy(&token).trim().to_owned())
}

/// kube's client is a plain HTTP client too, with the system's certificate authorities.
async fn send(url: &str, token: Option<String>, promql: &str) -> anyhow::Result<Vec<u8>> {
    let mut config = Config::new(url.parse()?);
    (config.auth_info.token, config.default_retry) = (token.map(Into::into), false);
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("query", promql).finish();
    let request = http::Request::post("/api/v1/query").header("content-type", "application/x-www-form-urlencoded");
    let body = Client::try_from(config)?.request_stream(request.body(form.into_bytes())?).await?;
    let mut reply = Vec::new();
    Box::pin(body).take(LONGEST_REPLY).read_to_end(&mut reply).await?;
    Ok(reply)
}

/// Only Prometheus's own words are passed on. Any other body could be a page with a secret or a time in it.
fn describe(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => match serde_json::from_str::<Refusal>(&status.message) {
            Ok(refusal) => refusal.error,
            Err(_) if status.code == 0 => "Prometheus refused the query".to_owned(),
            Err(_) => format!("HTTP status {}", status.code),
        },
        _ => error.root_cause().to_string(),
    }
}
