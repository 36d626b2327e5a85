//! An error's type decides its reason, and whether it is waited out or reported at once.

use tokio::time::Instant;

use super::leadership::NotLeading;
use super::management::CallError;
use crate::aws::{AwsError, ErrorKind};
use crate::plan::Reason;
use crate::status::{ReconcileError, Streak};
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

impl From<NotLeading> for ReconcileError {
    fn from(error: NotLeading) -> Self {
        Self::transient(Reason::Retrying, error.to_string())
    }
}

impl std::fmt::Display for ReconcileError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.stall.message)
    }
}

/// Counts an object's failures in a row.
#[derive(Default)]
pub struct Failures(Option<(u32, Instant)>);

impl Failures {
    pub fn add(&mut self) -> Streak {
        let (count, since) = self.0.unwrap_or((0, Instant::now()));
        self.0 = Some((count.saturating_add(1), since));
        Streak { count, lasted: since.elapsed() }
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn any(&self) -> bool {
        self.0.is_some()
    }
}
