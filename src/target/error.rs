//! Why a call to the target cluster failed.

use std::fmt::Display;

use kube::core::Status;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TargetError {
    pub kind: TargetErrorKind,
    /// Fit for a status: no clock time and no secret.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetErrorKind {
    /// The kubeconfig, or what EKS says of the cluster, cannot make a client.
    InvalidConfig,
    /// No answer, a server error, or a watch that is not in step.
    Unreachable,
    /// The cluster does not accept drover's identity, or its RBAC is short.
    Denied,
    /// The object changed since it was observed. Routine: observe and plan again, and report nothing.
    Conflict,
    /// Another writer keeps undoing aws-auth. The repair was not sent; a `Change::AwsAuth` follows when it may be.
    Contested,
    /// The cluster refused the request itself, as an admission webhook may.
    Rejected,
}

impl TargetError {
    pub(super) fn new(kind: TargetErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// `action` reads after "cannot", such as "list nodes".
    pub(super) fn failed(kind: TargetErrorKind, action: &str, cause: impl Display) -> Self {
        Self::new(kind, format!("cannot {action} in the target cluster: {cause}"))
    }

    pub(super) fn from_status(action: &str, status: &Status) -> Self {
        let message = &status.message;
        let (kind, cause) = match status.code {
            401 => (
                TargetErrorKind::Denied,
                "it does not accept drover's credentials; give drover's role an access entry or an aws-auth mapping \
                 with the group `drover`"
                    .to_owned(),
            ),
            // RBAC's wording. A webhook may answer 403 too.
            403 if message.contains(" cannot ") && message.contains(" resource ") => (
                TargetErrorKind::Denied,
                format!("{message}; apply deploy/target/rbac.yaml there and put drover in the group `drover`"),
            ),
            409 => (TargetErrorKind::Conflict, message.clone()),
            408 | 410 | 429 | 500.. => (TargetErrorKind::Unreachable, message.clone()),
            _ => (TargetErrorKind::Rejected, message.clone()),
        };
        Self::failed(kind, action, cause)
    }

    pub(super) fn from_kube(action: &str, error: &kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::from_status(action, status),
            other => Self::failed(TargetErrorKind::Unreachable, action, root_cause(other)),
        }
    }

    pub(super) fn timed_out(action: &str) -> Self {
        Self::failed(TargetErrorKind::Unreachable, action, "no answer in time")
    }

    pub(super) fn outdated(action: &str) -> Self {
        Self::failed(TargetErrorKind::Conflict, action, "it has changed since it was read")
    }
}

/// The outer layers say only "client error".
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
