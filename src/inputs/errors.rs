//! Gives each error of AWS and Kubernetes a reason, and says whether it is transient.

use super::management::CallError;
use crate::aws::{AwsError, ErrorKind};
use crate::plan::Reason;
use crate::status::ReconcileError;
use crate::target::{TargetError, TargetErrorKind};

impl From<AwsError> for ReconcileError {
    fn from(error: AwsError) -> Self {
        let reason = match error.kind {
            ErrorKind::Throttled | ErrorKind::Transient | ErrorKind::Invalid => Reason::AwsError,
            ErrorKind::AccessDenied | ErrorKind::Credentials => Reason::AccessDenied,
            ErrorKind::Quota => Reason::QuotaExceeded,
            ErrorKind::ClusterNotFound => Reason::ClusterNotFound,
            ErrorKind::ClusterMismatch => Reason::ClusterMismatch,
        };
        Self { transient: error.is_passing(), ..Self::permanent(reason, error.to_string()) }
    }
}

impl From<TargetError> for ReconcileError {
    fn from(error: TargetError) -> Self {
        match error.kind {
            TargetErrorKind::Unreachable => Self::transient(Reason::TargetUnreachable, error.message),
            TargetErrorKind::Conflict => Self::transient(Reason::Retrying, error.message),
            TargetErrorKind::InvalidConfig => Self::permanent(Reason::TargetUnreachable, error.message),
            TargetErrorKind::Denied | TargetErrorKind::Rejected => Self::permanent(Reason::AccessDenied, error.message),
            TargetErrorKind::Contested => Self::permanent(Reason::AwsAuthContested, error.message),
        }
    }
}

impl From<CallError> for ReconcileError {
    fn from(error: CallError) -> Self {
        match error.code() {
            Some(403) => Self::permanent(Reason::AccessDenied, format!("the management cluster refuses: {error}")),
            _ => Self::transient(Reason::Retrying, format!("a call to the management cluster failed: {error}")),
        }
    }
}
