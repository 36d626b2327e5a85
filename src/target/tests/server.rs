//! Just enough of an API server, on loopback: paged lists, watches, and writes with scripted answers.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use http::{HeaderMap, Method, StatusCode, Uri};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::api::ClusterInfo;
use crate::target::TargetClient;
use crate::target::api::Api;

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: String,
    pub path: String,
    pub token: String,
    pub body: Value,
}

#[derive(Default)]
pub struct Cluster {
    /// By the path of their collection, or of a single object.
    pub objects: BTreeMap<&'static str, Vec<Value>>,
    pub calls: Vec<Call>,
    pub refuse_reads: Option<(u16, &'static str)>,
    pub refuse_writes: Option<(u16, &'static str)>,
    /// What a write that succeeds turns its object into.
    pub echo: Option<(&'static str, Value)>,
    watches: Vec<(String, UnboundedSender<String>)>,
}

impl Cluster {
    pub fn send(&mut self, path: &str, kind: &str, object: &Value) {
        let line = format!("{}\n", json!({"type": kind, "object": object}));
        self.watches.retain(|(watched, watch)| watched != path || watch.unbounded_send(line.clone()).is_ok());
    }

    pub fn end_watches(&mut self) {
        self.watches.clear();
    }

    pub fn writes(&self) -> Vec<Call> {
        self.calls.iter().filter(|call| call.verb != "list" && call.verb != "watch").cloned().collect()
    }

    fn list(&self, path: &str, query: &BTreeMap<String, String>) -> Value {
        let terms = |key: &str| query.get(key).into_iter().flat_map(|terms| terms.split(','));
        let selected = |object: &&Value| {
            terms("fieldSelector").all(|term| {
                let (field, value) = term.split_once('=').unwrap();
                let pointer = format!("/{}", field.trim_end_matches('!').replace('.', "/"));
                (object.pointer(&pointer).and_then(Value::as_str).unwrap_or_default() == value) != field.ends_with('!')
            }) && terms("labelSelector").all(|term| {
                let (key, value) = term.split_once('=').unwrap();
                object["metadata"]["labels"][key] == value
            })
        };
        let all: Vec<_> = self.objects.get(path).into_iter().flatten().filter(selected).collect();
        let start = query.get("continue").map_or(0, |at| at.parse().unwrap());
        let end = all.len().min(start + query["limit"].parse::<usize>().unwrap());
        let more = if end < all.len() { end.to_string() } else { String::new() };
        json!({"metadata": {"resourceVersion": "1", "continue": more}, "items": all[start..end]})
    }
}

pub const AUTHORITY: &str = "-----BEGIN CERTIFICATE-----\nQUJD\nREVG\n-----END CERTIFICATE-----\n";

pub fn demo() -> ClusterInfo {
    use base64::Engine;
    let certificate_authority = base64::engine::general_purpose::STANDARD.encode(AUTHORITY);
    ClusterInfo { certificate_authority, ..crate::plan::tests::model::cluster_info() }
}

pub struct Server {
    pub url: String,
    cluster: Arc<Mutex<Cluster>>,
}

impl Server {
    pub async fn start(objects: impl Into<BTreeMap<&'static str, Vec<Value>>>) -> Self {
        let cluster = Arc::new(Mutex::new(Cluster { objects: objects.into(), ..Cluster::default() }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(answer).with_state(cluster.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, cluster }
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.cluster.lock()
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url}}],
            "users": [{"name": "test", "user": {"token": "static-secret"}}],
        })
    }

    /// A client that has finished its first attempt to sync.
    pub async fn client(&self) -> TargetClient {
        let config = kube::config::Kubeconfig::from_yaml(&self.kubeconfig().to_string()).unwrap();
        let client = TargetClient::start(Api::new(config.try_into().unwrap(), None).unwrap());
        let deadline = tokio::time::Instant::now() + std::time::Duration::from_secs(60);
        client.cache.wait_for(deadline, |cache| !cache.is_starting()).await;
        client
    }
}

async fn answer(
    State(cluster): State<Arc<Mutex<Cluster>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let query: BTreeMap<_, _> =
        url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let verb = match method {
        Method::GET if query.contains_key("watch") => "watch",
        Method::GET => "list",
        _ => method.as_str(),
    };
    let mut cluster = cluster.lock();
    cluster.calls.push(Call {
        verb: verb.to_owned(),
        path: uri.path().to_owned(),
        token: headers["authorization"].to_str().unwrap().to_owned(),
        body: serde_json::from_str(&body).unwrap_or_default(),
    });
    let refusal = if method == Method::GET { cluster.refuse_reads } else { cluster.refuse_writes };
    match (verb, refusal) {
        (_, Some((code, message))) => {
            let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": message});
            (StatusCode::from_u16(code).unwrap(), status.to_string()).into_response()
        }
        ("list", None) if !query.contains_key("limit") => match cluster.objects.get(uri.path()) {
            Some(found) => found[0].to_string().into_response(),
            None => (StatusCode::NOT_FOUND, json!({"kind": "Status", "code": 404}).to_string()).into_response(),
        },
        ("list", None) => cluster.list(uri.path(), &query).to_string().into_response(),
        ("watch", None) => {
            let (sender, lines) = unbounded();
            cluster.watches.push((uri.path().to_owned(), sender));
            Body::from_stream(lines.map(Ok::<_, Infallible>)).into_response()
        }
        (_, None) => {
            if let Some((path, object)) = cluster.echo.take() {
                cluster.send(path, "MODIFIED", &object);
            }
            "{}".into_response()
        }
    }
}
