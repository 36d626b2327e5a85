//! Requests to the target cluster, each signed and bounded in time. Replies are decoded into small types of our own,
//! so that the bulk of a Node or a Pod is never held.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::{GetParams, ListParams, WatchEvent, WatchParams};
use kube::core::{Request, Status};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::token::Tokens;
use super::{TargetError, TargetErrorKind};

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// A page of Nodes is then a megabyte or two.
const PAGE_SIZE: u32 = 100;
/// Requests that one read may have in flight.
pub(super) const AT_ONCE: usize = 8;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub(super) struct Api {
    client: kube::Client,
    tokens: Option<Tokens>,
}

/// Some objects of one kind.
#[derive(Default)]
pub(super) struct Query {
    /// Reads after "list" or "watch".
    pub noun: &'static str,
    pub path: &'static str,
    pub fields: Option<String>,
    pub labels: Option<String>,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMeta,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

impl Api {
    pub fn new(mut config: kube::Config, tokens: Option<Tokens>) -> kube::Result<Self> {
        // A budget refuses an eviction with 429, which kube would retry for minutes.
        config.default_retry = false;
        Ok(Self { client: kube::Client::try_from(config)?, tokens })
    }

    /// The server's own refusal is left for the caller to judge.
    pub async fn answer<T: DeserializeOwned>(
        &self,
        action: &str,
        request: Built,
    ) -> Result<Result<T, Box<Status>>, TargetError> {
        match self.send(action, request, |request| self.client.request(request)).await? {
            Ok(reply) => Ok(Ok(reply)),
            Err(kube::Error::Api(status)) => Ok(Err(status)),
            Err(error) => Err(TargetError::from_kube(action, &error)),
        }
    }

    /// The object of this name under `path`, unless there is none.
    pub async fn get<T: DeserializeOwned>(&self, noun: &str, path: &str, name: &str) -> Result<Option<T>, TargetError> {
        let action = format!("get {noun} {name}");
        match self.answer(&action, Request::new(path).get(name, &GetParams::default())).await? {
            Ok(object) => Ok(Some(object)),
            Err(status) if status.code == 404 => Ok(None),
            Err(status) => Err(TargetError::from_status(&action, &status)),
        }
    }

    /// A consistent list, handed over a page at a time. Returns the version to watch from.
    pub async fn scan<T: DeserializeOwned>(
        &self,
        query: &Query,
        mut each: impl FnMut(T),
    ) -> Result<String, TargetError> {
        let action = format!("list {}", query.noun);
        let mut params = ListParams::default().limit(PAGE_SIZE);
        (params.field_selector, params.label_selector) = (query.fields.clone(), query.labels.clone());
        loop {
            let page = self.answer::<Page<T>>(&action, Request::new(query.path).list(&params)).await?;
            let page = page.map_err(|status| TargetError::from_status(&action, &status))?;
            page.items.into_iter().flatten().for_each(&mut each);
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.r#continue);
        }
    }

    pub async fn list<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, TargetError> {
        let mut items = Vec::new();
        self.scan(query, |item| items.push(item)).await?;
        Ok(items)
    }

    /// Events after `version`, until the server ends the watch after `seconds`.
    pub async fn watch<T: Clone + DeserializeOwned + Send + 'static>(
        &self,
        query: &Query,
        version: &str,
        seconds: u32,
    ) -> Result<BoxStream<'static, kube::Result<WatchEvent<T>>>, TargetError> {
        let action = format!("watch {}", query.noun);
        let mut params = WatchParams::default().timeout(seconds);
        (params.field_selector, params.label_selector) = (query.fields.clone(), query.labels.clone());
        let request = Request::new(query.path).watch(&params, version);
        let events = self.send(&action, request, |request| self.client.request_events::<T>(request)).await?;
        Ok(events.map_err(|error| TargetError::from_kube(&action, &error))?.boxed())
    }

    /// kube sets no read timeout, so the whole exchange gets one here.
    async fn send<F: Future>(
        &self,
        action: &str,
        request: Built,
        exchange: impl FnOnce(http::Request<Vec<u8>>) -> F,
    ) -> Result<F::Output, TargetError> {
        let mut request = request.map_err(|error| TargetError::failed(TargetErrorKind::Rejected, action, error))?;
        let signed = async move {
            if let Some(tokens) = &self.tokens {
                let header = tokens.header(Instant::now()).await.map_err(|fault| {
                    TargetError::failed(TargetErrorKind::Unreachable, action, format!("no token was signed: {fault}"))
                })?;
                request.headers_mut().insert(http::header::AUTHORIZATION, header);
            }
            Ok(exchange(request).await)
        };
        timeout(CALL_TIMEOUT, signed).await.unwrap_or_else(|_| Err(TargetError::timed_out(action)))
    }
}
