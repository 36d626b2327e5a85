//! What went wrong in AWS, sorted by what to do about it.

use std::error::Error;
use std::fmt;
use std::sync::LazyLock;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use regex::Regex;

use crate::plan::fix_for_denial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    Throttled,
    /// A later attempt may succeed: a timeout, a server error, IAM's propagation delay, or a conflicting change.
    Transient,
    AccessDenied,
    /// There are no credentials, or AWS rejects them.
    Credentials,
    Quota,
    /// AWS will refuse the same request again.
    Invalid,
    ClusterNotFound,
    /// The credentials or the address lead somewhere other than the guarded account or the pinned cluster.
    ClusterMismatch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AwsError {
    pub kind: ErrorKind,
    /// The IAM action, such as `eks:CreateNodegroup`. Empty when no call was made.
    pub action: String,
    /// AWS's error code, if it answered.
    pub code: Option<String>,
    /// The message without what varies between attempts, so that it can go in a status.
    pub message: String,
}

impl fmt::Display for AwsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [self.action.as_str(), self.code.as_deref().unwrap_or_default(), &self.message];
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
    }
}

impl Error for AwsError {}

impl AwsError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, action: String::new(), code: None, message: message.into() }
    }

    /// Whether the same request may work if it is simply sent again later.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Transient)
    }

    /// The error for a successful reply that lacks a required field. It must not be read as "not found".
    pub(super) fn incomplete(what: &str) -> Self {
        Self::new(ErrorKind::Transient, format!("AWS's reply lacks {what}"))
    }

    pub(super) fn from_sdk<E>(action: String, error: &SdkError<E, HttpResponse>) -> Self
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        if let Some(ours) = causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let status = error.raw_response().map(|response| response.status().as_u16());
        let (kind, message) = match (error, error.code()) {
            (_, Some(code)) => {
                let message = error.message().unwrap_or_default();
                (classify(code, message, status), scrub(message))
            }
            (SdkError::ServiceError(_), None) => {
                let kind = status.and_then(kind_of_status).unwrap_or(ErrorKind::Transient);
                (kind, format!("the reply was HTTP {} with no error code", status.unwrap_or_default()))
            }
            (SdkError::TimeoutError(_), None) => (ErrorKind::Transient, "AWS did not answer in time".to_owned()),
            (SdkError::ConstructionFailure(_), None) => (ErrorKind::Invalid, explain(error)),
            _ => (ErrorKind::Transient, explain(error)),
        };
        let fix = (kind == ErrorKind::AccessDenied).then(|| fix_for_denial(&action, &message));
        let error = Self { kind, action, code: error.code().map(str::to_owned), message };
        match fix {
            Some(fix) => error.with_fix(&fix),
            None => error,
        }
    }

    pub(super) fn with_fix(self, fix: &str) -> Self {
        let parts = [self.message.trim_end_matches('.'), fix];
        Self { message: parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "), ..self }
    }

    /// AWS said outright that the thing asked for does not exist.
    pub(super) fn is_not_found(&self) -> bool {
        self.code.as_deref().is_some_and(|code| is_not_found(code, &self.message.to_lowercase()))
    }
}

/// Turns a definite not-found answer, and nothing else, into `None`.
pub(super) trait OrAbsent<T> {
    fn or_absent(self) -> Result<Option<T>, AwsError>;
}

impl<T> OrAbsent<T> for Result<T, AwsError> {
    fn or_absent(self) -> Result<Option<T>, AwsError> {
        match self {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }
}

pub(super) fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Describes an error with its chain of causes, without which the SDK's errors say little.
pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let mut parts: Vec<String> = causes(error).map(ToString::to_string).collect();
    parts.dedup();
    scrub(&parts.join(": "))
}

/// Whether an error code means throttling. The services use different codes for it (RATE-1).
pub fn is_throttle(code: &str) -> bool {
    code.contains("Throttl") || matches!(code, "TooManyRequestsException" | "RequestLimitExceeded" | "SlowDown")
}

fn is_not_found(code: &str, message: &str) -> bool {
    match code {
        "ResourceNotFoundException" | "NotFoundException" | "NoSuchEntity" => true,
        // Auto Scaling has no code for it (ASG-11, ASG-20).
        "ValidationError" => ["not found", "no lifecycle hook found"].iter().any(|text| message.contains(text)),
        _ => code.starts_with("Invalid") && code.contains("NotFound"),
    }
}

const BAD_CREDENTIALS: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "MissingAuthenticationToken",
    "MissingAuthenticationTokenException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

/// The codes that mean another change is in progress (EKS-8, FG-3, RATE-5, IAM-8), or that the resource has changed
/// since it was read.
const CONFLICTS: &[&str] = &[
    "ConcurrentModification",
    "DeleteConflict",
    "EntityTemporarilyUnmodifiable",
    "InstanceRefreshInProgress",
    "InvalidInstanceID.NotFound",
    "InvalidLaunchTemplateId.NotFound",
    "InvalidStateException",
    "InvalidVolume.NotFound",
    "RequestTimeout",
    "ResourceContention",
    "ResourceInUse",
    "ResourceInUseException",
    "ResourcePropagationDelayException",
    "ScalingActivityInProgress",
];

/// Refusals that look permanent, but are also what a role or profile gets until IAM has propagated it (IAM-7).
const IAM_LAG: &[&str] = &[
    "invalid iam instance profile",
    "misconfigured podexecutionrole trust policy",
    "principalarn is invalid",
    "invalid principal",
    "could not be assumed",
    "following required service principals",
    "amazon eks managed policies",
];

fn classify(code: &str, message: &str, status: Option<u16>) -> ErrorKind {
    let message = message.to_lowercase();
    let says = |texts: &[&str]| texts.iter().any(|text| message.contains(text));
    // A throttled dependency can surface under any code (RATE-7).
    if is_throttle(code) || says(&["request limit exceeded", "rate exceeded"]) {
        ErrorKind::Throttled
    } else if BAD_CREDENTIALS.contains(&code) {
        ErrorKind::Credentials
    } else if code.starts_with("AccessDenied") || code == "UnauthorizedOperation" || says(&["not authorized"]) {
        ErrorKind::AccessDenied
    } else if code == "LimitExceeded" && says(&["instancesessionsperinstanceprofile"]) {
        // The profile already has its one role.
        ErrorKind::Transient
    } else if code.contains("LimitExceeded") || code.contains("QuotaExceeded") {
        ErrorKind::Quota
    } else if CONFLICTS.contains(&code)
        || code.contains("AlreadyExists")
        || says(IAM_LAG)
        || says(&["pending delete", "autoscalinggroup name not found"])
        || (says(&["role"]) && says(&["cannot be found", "does not exist"]))
    {
        ErrorKind::Transient
    } else {
        status.and_then(kind_of_status).unwrap_or(ErrorKind::Invalid)
    }
}

fn kind_of_status(status: u16) -> Option<ErrorKind> {
    match status {
        401 => Some(ErrorKind::Credentials),
        403 => Some(ErrorKind::AccessDenied),
        // What a step was to change has just gone, or has not shown up yet.
        404 | 408 | 409 | 500.. => Some(ErrorKind::Transient),
        429 => Some(ErrorKind::Throttled),
        _ => None,
    }
}

/// Drops what differs from one attempt to the next, and so would rewrite a status for ever, and any long run of
/// base64, which may be user data.
pub(super) fn scrub(message: &str) -> String {
    static NOISE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(concat!(
            r"(?i-u) *encoded authorization failure message: *[\w=+/-]*",
            r#"| *\(service: [\w ]+[;,][\w ;:,./-]*\)"#,
            r#"|[ ,;]*\(?(?:extended )?request[ _-]?id[:=] *"?[\w=+/-]+"?\)?"#,
            r"|[a-z0-9+/]{100,}=*",
        ))
    });
    match NOISE.as_ref() {
        Ok(noise) => noise.replace_all(message, "").trim().to_owned(),
        Err(_) => message.to_owned(),
    }
}

#[cfg(test)]
mod tests;
