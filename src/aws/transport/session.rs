//! One connection's credentials. None is handed out until STS has said that it belongs to the right account.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_sts::error::SdkError;
use aws_sdk_sts::operation::assume_role::AssumeRoleError;
use parking_lot::Mutex;

use super::Meter;
use crate::api::Arn;
use crate::aws::cache::{Cache, MonotonicTime};
use crate::aws::error::{causes, explain};
use crate::aws::{AwsError, CallHook, ErrorKind, Result};

/// How long before they expire credentials are renewed.
const MARGIN: Duration = Duration::from_secs(5 * 60);
/// The least and the most time between two looks at the source.
const SOONEST: Duration = Duration::from_secs(10);
const LATEST: Duration = Duration::from_secs(15 * 60);
const SOURCE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Session {
    source: SharedCredentialsProvider,
    sts: aws_sdk_sts::Config,
    /// The guarded or pinned account, or else the first one seen.
    account: OnceLock<String>,
    held: Mutex<Option<Held>>,
    /// The caller's ARN, as STS last gave it.
    caller: Mutex<Option<String>>,
    /// Lets callers share one renewal and its error.
    renewal: Cache<(), Credentials>,
}

#[derive(Clone)]
struct Held {
    credentials: Credentials,
    renew_at: MonotonicTime,
}

impl Session {
    pub fn new(
        config: &SdkConfig,
        source: SharedCredentialsProvider,
        account: Option<&str>,
        hook: Option<CallHook>,
    ) -> Self {
        Self {
            source,
            sts: aws_sdk_sts::config::Builder::from(config).interceptor(Meter::new("sts", None, hook)).build(),
            account: account.map(|account| OnceLock::from(account.to_owned())).unwrap_or_default(),
            held: Mutex::default(),
            caller: Mutex::default(),
            renewal: Cache::default(),
        }
    }

    pub fn no_credentials() -> AwsError {
        let fix =
            "no AWS credentials were found: use EKS Pod Identity or IRSA, or set AWS_PROFILE or AWS_ACCESS_KEY_ID";
        AwsError::new(ErrorKind::Credentials, fix)
    }

    pub fn provider(self: &Arc<Self>) -> SharedCredentialsProvider {
        SharedCredentialsProvider::new(Checked(self.clone()))
    }

    pub async fn account(&self) -> Result<String> {
        self.credentials().await?;
        self.account.get().cloned().ok_or_else(|| AwsError::incomplete("the caller's account"))
    }

    /// The caller's role, without its path or the name of the session, or else the caller's own ARN.
    pub fn principal_arn(&self) -> Option<String> {
        let caller = self.caller.lock().clone()?;
        let Some((_, role_and_session)) = caller.split_once(":assumed-role/") else { return Some(caller) };
        let (arn, role) = (Arn::parse(&caller)?, role_and_session.split('/').next()?);
        Some(format!("arn:{}:iam::{}:role/{role}", arn.partition, arn.account))
    }

    pub async fn credentials(&self) -> Result<Credentials> {
        let held = self.held.lock().clone();
        match held {
            Some(held) if MonotonicTime::now() < held.renew_at => Ok(held.credentials),
            held => {
                let due = held.as_ref().map_or_else(MonotonicTime::now, |held| held.renew_at);
                self.renewal.get(&(), due, Box::pin(self.renew(held.map(|held| held.credentials)))).await
            }
        }
    }

    /// Has the credentials renewed after AWS rejected them, since their source may have newer ones.
    pub fn distrust_credentials(&self) {
        *self.held.lock() = None;
    }

    async fn renew(&self, old: Option<Credentials>) -> Result<Credentials> {
        let (credentials, keep_for) = match (self.load_and_check(old.as_ref()).await, old) {
            (Ok(new), _) => {
                let keep_for = time_left(&new).saturating_sub(MARGIN).clamp(SOONEST, LATEST);
                (new, keep_for)
            }
            (Err(error), Some(old)) if error.kind != ErrorKind::ClusterMismatch && time_left(&old) > SOONEST => {
                tracing::warn!(%error, "AWS credentials could not be renewed; the old ones are still valid");
                (old, SOONEST)
            }
            (Err(error), _) => {
                self.distrust_credentials();
                return Err(error);
            }
        };
        *self.held.lock() =
            Some(Held { credentials: credentials.clone(), renew_at: MonotonicTime::now().plus(keep_for) });
        Ok(credentials)
    }

    async fn load_and_check(&self, checked: Option<&Credentials>) -> Result<Credentials> {
        let credentials = tokio::time::timeout(SOURCE_TIMEOUT, self.source.provide_credentials())
            .await
            .map_err(|_| AwsError::new(ErrorKind::Credentials, "the source of AWS credentials did not answer in time"))?
            .map_err(|error| source_error(&error))?;
        if checked.is_some_and(|checked| checked.access_key_id() == credentials.access_key_id()) {
            return Ok(credentials);
        }
        let sts =
            aws_sdk_sts::Client::from_conf(self.sts.to_builder().credentials_provider(credentials.clone()).build());
        let caller = sts.get_caller_identity().send().await;
        let caller = caller.map_err(|error| AwsError::from_sdk("sts:GetCallerIdentity".to_owned(), &error))?;
        let actual = caller.account.ok_or_else(|| AwsError::incomplete("the caller's account"))?;
        let expected = self.account.get_or_init(|| actual.clone());
        if *expected == actual {
            *self.caller.lock() = caller.arn;
            return Ok(credentials);
        }
        let message = format!(
            "the AWS credentials are for account {actual}, but the cluster is in account {expected}: \
             correct the credentials or the TargetCluster's assumeRole"
        );
        Err(AwsError::new(ErrorKind::ClusterMismatch, message))
    }
}

fn time_left(credentials: &Credentials) -> Duration {
    credentials.expiry().map_or(Duration::MAX, |expiry| expiry.duration_since(SystemTime::now()).unwrap_or_default())
}

fn source_error(error: &CredentialsError) -> AwsError {
    let not_loaded = |cause: &(dyn std::error::Error + 'static)| {
        matches!(cause.downcast_ref(), Some(CredentialsError::CredentialsNotLoaded(_)))
    };
    if causes(error).any(not_loaded) {
        return Session::no_credentials();
    }
    match causes(error).find_map(|cause| cause.downcast_ref::<SdkError<AssumeRoleError>>()) {
        Some(refusal) => AwsError::from_sdk("sts:AssumeRole".to_owned(), refusal),
        None => AwsError::new(ErrorKind::Credentials, explain(error)),
    }
}

struct Checked(Arc<Session>);

impl fmt::Debug for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Checked")
    }
}

impl ProvideCredentials for Checked {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.0.credentials().await.map_err(CredentialsError::provider_error) })
    }
}
