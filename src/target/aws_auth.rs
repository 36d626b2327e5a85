//! The ConfigMap `kube-system/aws-auth`, as the API sends it.

use k8s_openapi::api::core::v1::ConfigMap;

use super::api::Query;
use crate::model::AwsAuthMap;

pub(super) const NAME: &str = "aws-auth";
pub(super) const PATH: &str = "/api/v1/namespaces/kube-system/configmaps";

/// RBAC that is limited to one name allows only lists and watches that select it.
pub(super) fn query() -> Query {
    Query { noun: NAME, path: PATH, fields: Some(format!("metadata.name={NAME}")), labels: None }
}

pub(super) fn trim(map: ConfigMap) -> AwsAuthMap {
    AwsAuthMap::parse(
        map.metadata.resource_version.unwrap_or_default(),
        map.data.unwrap_or_default(),
        map.metadata.annotations.unwrap_or_default(),
    )
}
