//! One server on loopback that plays the management cluster, an empty target cluster and an empty AWS account.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use http::{Method, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const ARN: &str = "arn:aws:eks:us-east-1:123456789012:cluster/demo";
const API: &str = "/apis/eks.drover.dev/v1alpha1/";

#[derive(Clone, Debug)]
pub struct Call {
    /// An AWS action such as `CreateRole`, or else a method and a path such as `PATCH targetclusters/demo`.
    pub name: String,
    pub body: Value,
}

impl Call {
    pub fn is_write(&self) -> bool {
        !["GET ", "Get", "List", "Describe"].iter().any(|prefix| self.name.starts_with(prefix))
    }
}

/// Sees each call, and may return the status to refuse it with.
type Hook = Box<dyn FnMut(&Call) -> Option<StatusCode> + Send>;

#[derive(Default)]
pub struct Server {
    pub url: String,
    pub calls: Vec<Call>,
    pub hook: Option<Hook>,
    /// drover's objects, by their path after the API version.
    pub objects: BTreeMap<String, Value>,
    version: u32,
    /// The open watches, each with the plural that it watches.
    watches: Vec<(String, UnboundedSender<String>)>,
}

impl Server {
    pub async fn start() -> Arc<Mutex<Self>> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Mutex::new(Self { url, ..Self::default() }));
        let router = axum::Router::new().fallback(answer).with_state(server.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    /// Stores a new version of an object, and sends it to the watches.
    pub fn put(&mut self, path: &str, mut object: Value) {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.send(plural_of(path), &json!({"type": "MODIFIED", "object": object}));
        self.objects.insert(path.to_owned(), object);
    }

    /// Makes the watches of one kind list again, as an API server does when it has lost their history.
    pub fn expire_watches(&mut self, plural: &str) {
        let status = json!({"kind": "Status", "status": "Failure", "code": 410, "reason": "Expired", "message": "old"});
        self.send(plural, &json!({"type": "ERROR", "object": status}));
    }

    pub fn is_watched(&self, plural: &str) -> bool {
        self.watches.iter().any(|(watched, _)| watched == plural)
    }

    pub fn count(&self, name: &str) -> usize {
        self.calls.iter().filter(|call| call.name == name).count()
    }

    fn send(&mut self, plural: &str, event: &Value) {
        self.watches.retain(|(watched, watch)| watched != plural || watch.unbounded_send(format!("{event}\n")).is_ok());
    }

    fn kubernetes(&mut self, method: &Method, path: &str, body: Value) -> Value {
        let object_path = path.trim_end_matches("/status");
        match (method.as_str(), self.objects.get(object_path).cloned()) {
            ("GET", Some(object)) => object,
            ("GET", None) => {
                let items = self.objects.iter().filter(|(key, _)| plural_of(key) == path).map(|(_, object)| object);
                json!({"metadata": {"resourceVersion": self.version.to_string()}, "items": Vec::from_iter(items)})
            }
            ("PATCH", Some(mut object)) => {
                if body.is_array() {
                    json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(body).unwrap())
                        .unwrap();
                } else {
                    json_patch::merge(&mut object, &body);
                }
                self.put(object_path, object);
                self.objects[object_path].clone()
            }
            _ => body,
        }
    }

    fn eks(&self, path: &str) -> Value {
        if path != "/clusters/demo" {
            return json!({});
        }
        json!({"cluster": {
            "name": "demo",
            "arn": ARN,
            "version": "1.32",
            "endpoint": self.url,
            "certificateAuthority": {"data": ""},
            "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16"},
            "resourcesVpcConfig": {"vpcId": "vpc-1", "subnetIds": ["subnet-1"]},
            "accessConfig": {"authenticationMode": "API"},
        }})
    }
}

fn plural_of(object_path: &str) -> &str {
    object_path.rsplit('/').nth(1).unwrap()
}

/// The reply of STS, IAM, EC2 or Auto Scaling.
fn query_reply(action: &str) -> String {
    let result = match action {
        "GetCallerIdentity" => "<Account>123456789012</Account>",
        _ => "",
    };
    let content = match action {
        "DescribeSubnets" => "<subnetSet><item><subnetId>subnet-1</subnetId>\
                              <availabilityZone>us-east-1a</availabilityZone></item></subnetSet>"
            .to_owned(),
        _ => format!("<{action}Result>{result}</{action}Result>"),
    };
    format!("<{action}Response>{content}</{action}Response>")
}

async fn answer(State(server): State<Arc<Mutex<Server>>>, method: Method, uri: Uri, body: String) -> Response {
    let parameter = |form: &str, name: &str| {
        url::form_urlencoded::parse(form.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    };
    let path = uri.path().trim_start_matches(API);
    let action = if path == "/" { parameter(&body, "Action") } else { None };
    let name = action.clone().unwrap_or_else(|| format!("{method} {path}"));
    let call = Call { name, body: serde_json::from_str(&body).unwrap_or_default() };

    // The cluster's Lease is always free, and its renewals are no part of a reconcile.
    if path.contains("/leases") {
        let absent =
            json!({"kind": "Status", "status": "Failure", "code": 404, "reason": "NotFound", "message": "none"});
        let status = if method == Method::GET { StatusCode::NOT_FOUND } else { StatusCode::CREATED };
        return (status, if method == Method::GET { absent.to_string() } else { body }).into_response();
    }
    let mut server = server.lock();
    server.calls.push(call.clone());
    if let Some(status) = server.hook.as_mut().and_then(|hook| hook(&call)) {
        return status.into_response();
    }
    if let Some(action) = action {
        query_reply(&action).into_response()
    } else if path.starts_with("/clusters/") {
        server.eks(path).to_string().into_response()
    } else if parameter(uri.query().unwrap_or_default(), "watch").is_some() {
        let (sender, lines) = unbounded();
        server.watches.push((path.to_owned(), sender));
        Body::from_stream(lines.map(Ok::<_, Infallible>)).into_response()
    } else {
        server.kubernetes(&method, path, call.body).to_string().into_response()
    }
}
