//! Reads of the management cluster, and the timeout and error of every call to it.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client};

use crate::api::SecretRef;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("{0}")]
    Unanswered(String),
    /// The write was not sent.
    #[error("this replica no longer leads")]
    NotLeading,
}

impl CallError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }
}

/// Runs a call with a timeout, since kube sets no read timeout of its own.
pub async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    match tokio::time::timeout(limit, call).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(CallError::Refused(status)),
        Ok(Err(other)) => Err(CallError::Unanswered(anyhow::Error::from(other).root_cause().to_string())),
        Err(_) => Err(CallError::Unanswered("no answer in time".to_owned())),
    }
}

pub fn api(client: &Client, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

/// Reads one key of a Secret. Returns `None` when the Secret or its key does not exist.
pub async fn secret(client: &Client, at: &SecretRef) -> Result<Option<Vec<u8>>, CallError> {
    let secrets = Api::<Secret>::namespaced(client.clone(), &at.namespace);
    let secret = within(CALL_TIMEOUT, secrets.get_opt(&at.name)).await?;
    Ok(secret.and_then(|secret| secret.data?.remove(at.key())).map(|bytes| bytes.0))
}
