//! Reads and writes the Lease with which an install claims the cluster.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::PostParams;
use kube::core::Request;
use kube::core::request::Error;

use super::api::Api;
use super::{TargetError, TargetErrorKind};
use crate::api::LEASE_NAMESPACE;

fn path() -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{LEASE_NAMESPACE}/leases")
}

pub(super) async fn read(api: &Api, name: &str) -> Result<Option<Lease>, TargetError> {
    api.get("the Lease", &path(), name).await
}

/// Replaces the Lease at its resource version, or creates it if it has none.
pub(super) async fn write(api: &Api, lease: &Lease) -> Result<(), TargetError> {
    let (name, params) = (lease.metadata.name.as_deref().unwrap_or_default(), PostParams::default());
    let request = serde_json::to_vec(lease).map_err(Error::SerializeBody).and_then(|body| {
        match lease.metadata.resource_version {
            Some(_) => Request::new(path()).replace(name, &params, body),
            None => Request::new(path()).create(&params, body),
        }
    });
    let action = format!("write the Lease {name}");
    match api.answer::<serde::de::IgnoredAny>(&action, request).await? {
        Ok(_) => Ok(()),
        Err(status) if status.code == 404 => {
            let cause = format!("{}; apply deploy/target/rbac.yaml there", status.message);
            Err(TargetError::failed(TargetErrorKind::Denied, &action, cause))
        }
        Err(status) => Err(TargetError::from_status(&action, &status)),
    }
}
