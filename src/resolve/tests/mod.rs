mod grants;
mod layering;
mod limits;
mod refusals;
mod windows;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;

use super::resolve;
use crate::api::{FieldError, GroupObject, Kind, NodeSpec, ResolvedGroup, TargetCluster};

/// Reads the inside of a YAML flow map.
fn parse<T: DeserializeOwned>(fields: &str) -> T {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

fn object(kind: Kind, spec: &str) -> GroupObject {
    let metadata = ObjectMeta { name: Some("web".into()), namespace: Some("team-a".into()), ..ObjectMeta::default() };
    GroupObject::new(kind, metadata, parse(spec))
}

fn cluster(spec: &str) -> TargetCluster {
    TargetCluster::new("default", parse(spec))
}

/// A NodeGroup under the given `defaults.nodeGroup`.
fn layered(defaults: &str, spec: &str) -> ResolvedGroup {
    let cluster = cluster(&format!("defaults: {{nodeGroup: {{{defaults}}}}}"));
    resolve(&object(Kind::NodeGroup, spec), Some(&cluster)).unwrap()
}

fn node_spec(defaults: &str, spec: &str) -> NodeSpec {
    layered(defaults, spec).node_spec().unwrap().clone()
}

fn fields(errors: &[FieldError]) -> Vec<&str> {
    errors.iter().map(|error| error.field.as_str()).collect()
}
