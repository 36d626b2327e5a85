//! From the process's environment to the clients of one cluster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_config::sts::AssumeRoleProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use parking_lot::Mutex;

use super::cache::{AccountCache, ClusterCache, RegionCache};
use super::transport::{Limiter, Meter, Service, Session, load_config};
use super::{Aws, AwsError, CallHook, ClusterAddress, ErrorKind, Result};
use crate::api::Arn;

/// What every cluster of a process shares: the credential chain, the HTTP client, rate limits and account-wide reads.
#[derive(Clone)]
pub struct Connector {
    config: SdkConfig,
    hook: Option<CallHook>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    limiters: HashMap<String, Arc<Limiter>>,
    accounts: HashMap<String, Arc<AccountCache>>,
    regions: HashMap<(String, String), Arc<RegionCache>>,
}

pub(super) struct Connection {
    pub name: String,
    account: String,
    pub region: String,
    pub pinned_arn: Option<String>,
    /// How old a cached read may be.
    pub period: Duration,
    pub session: Arc<Session>,
    pub eks: Service<aws_sdk_eks::Client>,
    pub ec2: Service<aws_sdk_ec2::Client>,
    pub scaling: Service<aws_sdk_autoscaling::Client>,
    pub iam: Service<aws_sdk_iam::Client>,
    pub ssm: Service<aws_sdk_ssm::Client>,
    pub cache: ClusterCache,
    pub account_cache: Arc<AccountCache>,
    pub region_cache: Arc<RegionCache>,
    connector: Connector,
}

impl Connector {
    /// Reads the SDK's usual settings. It calls no service: credentials are first needed by `connect`.
    pub async fn from_env() -> Result<Self> {
        Ok(Self::new(Box::pin(load_config()).await?))
    }

    pub fn new(config: SdkConfig) -> Self {
        Self { config, hook: None, shared: Arc::default() }
    }

    /// Sets a hook that is called for every AWS call of later connections.
    #[must_use]
    pub fn on_call(mut self, hook: CallHook) -> Self {
        self.hook = Some(hook);
        self
    }

    /// Connects to a cluster, after checking the account of the credentials. `max_age` is how old `Freshness::Cached`
    /// may be.
    pub async fn connect(&self, address: &ClusterAddress, max_age: Duration) -> Result<Aws> {
        let (pin, region) = (parse_pin(address)?, self.region_of(address)?);
        let config = self.config.to_builder().region(Region::new(region.clone())).build();
        let source = Box::pin(credential_source(&config, address)).await?;
        let expected = address.account_id.as_deref().or(pin.map(|pin| pin.account));
        let session = Arc::new(Session::new(&config, source, expected, self.hook.clone()));
        let account = session.account().await?;
        let connection = self.connection(session, account, region);
        let (name, pinned_arn) = (address.eks_name.clone(), address.pinned_arn.clone());
        Ok(Aws(Arc::new(Connection { name, pinned_arn, period: max_age, ..connection })))
    }

    /// The account of the process's own credentials.
    pub async fn own_account(&self, address: &ClusterAddress) -> Result<String> {
        let config = self.config.to_builder().region(Region::new(self.region_of(address)?)).build();
        let source = config.credentials_provider().ok_or_else(Session::no_credentials)?;
        Session::new(&config, source, None, self.hook.clone()).account().await
    }

    fn region_of(&self, address: &ClusterAddress) -> Result<String> {
        let pinned = parse_pin(address)?.map(|pin| pin.region);
        let region = address.region.as_deref().or(pinned).or(self.config.region().map(Region::as_ref));
        region.map(str::to_owned).ok_or_else(|| {
            let fix = "no AWS region is set: give the TargetCluster a spec.region, or set AWS_REGION";
            AwsError::new(ErrorKind::Invalid, fix)
        })
    }

    /// The clients of one account and region, for no cluster in particular.
    fn connection(&self, session: Arc<Session>, account: String, region: String) -> Connection {
        let config = self.config.to_builder().region(Region::new(region.clone()));
        let config = config.credentials_provider(session.provider()).build();
        let mut shared = self.shared.lock();
        macro_rules! service {
            ($sdk:ident, $name:literal, $scope:expr) => {{
                let partition = format!("{account}/{}/{}", $scope, $name);
                let limiter = shared.limiters.entry(partition.clone()).or_default().clone();
                let config = $sdk::config::Builder::from(&config)
                    .retry_partition($sdk::config::retry::RetryPartition::new(partition))
                    .interceptor(Meter::new($name, Some(limiter.clone()), self.hook.clone()));
                Service::new($sdk::Client::from_conf(config.build()), $name, limiter, session.clone())
            }};
        }
        Connection {
            eks: service!(aws_sdk_eks, "eks", region),
            ec2: service!(aws_sdk_ec2, "ec2", region),
            scaling: service!(aws_sdk_autoscaling, "autoscaling", region),
            iam: service!(aws_sdk_iam, "iam", "global"),
            ssm: service!(aws_sdk_ssm, "ssm", region),
            cache: ClusterCache::default(),
            account_cache: shared.accounts.entry(account.clone()).or_default().clone(),
            region_cache: shared.regions.entry((account.clone(), region.clone())).or_default().clone(),
            name: String::new(),
            account,
            region,
            pinned_arn: None,
            period: Duration::ZERO,
            session,
            connector: self.clone(),
        }
    }
}

impl Connection {
    /// The clients of another region of the same account.
    pub fn in_region(&self, region: &str) -> Self {
        self.connector.connection(self.session.clone(), self.account.clone(), region.to_owned())
    }
}

/// Parses the pinned ARN, and checks that it agrees with the rest of the address. Otherwise a lookup in the wrong
/// region or account would make the cluster seem deleted.
fn parse_pin(address: &ClusterAddress) -> Result<Option<Arn<'_>>> {
    let Some(text) = &address.pinned_arn else { return Ok(None) };
    let agrees = |pin: &Arn<'_>| {
        pin.resource.strip_prefix("cluster/") == Some(&address.eks_name)
            && address.region.as_ref().is_none_or(|region| region == pin.region)
            && address.account_id.as_ref().is_none_or(|account| account == pin.account)
    };
    Arn::parse(text).filter(agrees).map(Some).ok_or_else(|| {
        let message = format!("the pinned cluster {text} is not the one that eksName, region and accountID describe");
        AwsError::new(ErrorKind::ClusterMismatch, message)
    })
}

async fn credential_source(config: &SdkConfig, address: &ClusterAddress) -> Result<SharedCredentialsProvider> {
    let Some(role) = &address.assume_role else {
        return config.credentials_provider().ok_or_else(Session::no_credentials);
    };
    let mut provider = AssumeRoleProvider::builder(&role.arn).session_name("drover").configure(config);
    if let Some(id) = &role.external_id {
        provider = provider.external_id(id);
    }
    Ok(SharedCredentialsProvider::new(provider.build().await))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_must_agree_with_the_address() {
        let address = ClusterAddress {
            eks_name: "demo".into(),
            pinned_arn: Some("arn:aws-cn:eks:cn-north-1:111122223333:cluster/demo".into()),
            ..ClusterAddress::default()
        };
        assert_eq!(parse_pin(&address).unwrap().unwrap().account, "111122223333");
        for other in [
            ClusterAddress { eks_name: "prod".into(), ..address.clone() },
            ClusterAddress { region: Some("us-east-1".into()), ..address.clone() },
            ClusterAddress { account_id: Some("444455556666".into()), ..address.clone() },
            ClusterAddress { pinned_arn: Some("demo".into()), ..address.clone() },
        ] {
            assert_eq!(parse_pin(&other).unwrap_err().kind, ErrorKind::ClusterMismatch);
        }
    }
}
