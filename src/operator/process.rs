//! The life of the process: check the installation, lead when elected, and stop cleanly.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ListParams;
use kube::{Api, Client, Config, CustomResourceExt};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use super::context::Operator;
use super::leader::{Election, Leadership, Term, lease_names};
use super::management::{INSTALL_CRDS, Management};
use super::metrics::Metrics;
use super::options::Options;
use super::probes::{self, Readiness};
use super::watches;
use crate::api::{Kind, NodeGroup};
use crate::aws::Connector;
use crate::inputs::management::{self, CALL_TIMEOUT, within};
use crate::inputs::objects::{cluster_resource, group_resource};

/// How long a stop waits for writes in flight. It is well within a pod's default grace period of 30 seconds.
const STOP_GRACE: Duration = Duration::from_secs(15);
const START_RETRY: Duration = Duration::from_secs(2);

/// Runs the operator, and returns on SIGTERM or SIGINT.
pub async fn run(options: Options, mut config: Config) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // kube's own retries can last for minutes, and a write must not outlive the lease.
    config.default_retry = false;
    let client = Client::try_from(config).context("cannot make a client for the management cluster")?;

    let (metrics, readiness) = (Arc::new(Metrics::default()), Readiness::default());
    let listener = probes::listen(options.metrics_addr)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --metrics-addr", options.metrics_addr))?;
    info!(version = env!("CARGO_PKG_VERSION"), owner = options.owner, address = %listener.local_addr()?, "starting");
    tokio::spawn(probes::serve(listener, readiness.clone(), metrics.clone()));

    let counter = metrics.clone();
    let connector = Connector::from_env().await?.on_call(Arc::new(move |call| counter.called(call)));
    let leadership = Leadership::new(if options.leader_elect { Term::Standby } else { Term::Unopposed });
    let identity = identity();
    let mut election = options.leader_elect.then(|| {
        let namespace = std::env::var("POD_NAMESPACE").unwrap_or_else(|_| client.default_namespace().to_owned());
        let names = lease_names(std::env::var("DEPLOYMENT_NAME").ok().as_deref(), options.selector.as_deref());
        Election::new(client.clone(), &namespace, names, &identity)
    });

    let work = async {
        check_installation(&client, &options).await?;
        let (install, identity) = (install_id(&client).await?, identity.clone());
        let management = Management { client: client.clone(), leadership: leadership.clone(), identity, install };
        readiness.set(true);
        let campaign = async {
            if let Some(election) = &mut election {
                election.campaign(&leadership).await;
            }
        };
        tokio::join!(campaign, lead(&options, &management, &connector, &metrics));
        anyhow::Ok(())
    };
    let stop = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        info!("stopping");
        readiness.set(false);
        leadership.resign(STOP_GRACE).await
    };
    let writes_ended = tokio::select! {
        result = work => return result,
        writes_ended = stop => writes_ended,
    };
    // A write that may yet land must not race a successor's, so then the lease is left to run out.
    if let Some(election) = election.filter(|_| writes_ended)
        && let Err(error) = election.release().await
    {
        warn!(%error, "cannot release the lease");
    }
    Ok(())
}

/// Runs the controllers for each term of leadership. Each term starts with empty stores, since
/// another replica may have led in between.
async fn lead(options: &Options, management: &Management, connector: &Connector, metrics: &Arc<Metrics>) {
    loop {
        management.leadership.won().await;
        info!("leading");
        metrics.leader.set(1);
        let operator = Operator::new(options.clone(), management.clone(), connector.clone(), metrics.clone());
        watches::start(&operator);
        let _end_of_term = operator.ended.drop_guard_ref();
        operator.ended.run_until_cancelled(management.leadership.lost()).await;
        warn!("the lease is lost; standing by");
        metrics.leader.set(0);
        metrics.forget_groups();
    }
}

/// This process's name in the Lease. The random suffix keeps a restarted container from taking its old claim as valid.
fn identity() -> String {
    let host = std::env::var("POD_NAME").or_else(|_| std::env::var("HOSTNAME"));
    format!("{:.100}_{:08x}", host.as_deref().unwrap_or("drover"), rand::random::<u32>())
}

/// The UID of one of the CRDs, which is the same for all the replicas and shards of a management cluster.
async fn install_id(client: &Client) -> anyhow::Result<String> {
    let (crds, name) = (Api::<CustomResourceDefinition>::all(client.clone()), NodeGroup::crd_name());
    loop {
        match within(CALL_TIMEOUT, crds.get_metadata(name)).await {
            Ok(crd) => return Ok(crd.metadata.uid.unwrap_or_default()),
            Err(error) if matches!(error.code(), Some(401 | 403 | 404)) => {
                bail!("cannot read the CRD {name}: {error}; see deploy/base/rbac.yaml")
            }
            Err(error) => warn!(%error, "waiting for the management cluster"),
        }
        tokio::time::sleep(START_RETRY).await;
    }
}

/// Lists each kind once. It waits for an API server that is down, and fails on a missing CRD or permission.
async fn check_installation(client: &Client, options: &Options) -> anyhow::Result<()> {
    let everything = ListParams::default().limit(1);
    let selected = ListParams { label_selector: options.selector.clone(), ..everything.clone() };
    let mut lists = vec![(cluster_resource(), None, &selected)];
    for scope in options.scopes() {
        lists.extend(Kind::ALL.map(|kind| (group_resource(kind), scope, &everything)));
    }
    for (resource, scope, params) in lists {
        let api = management::api(client, &resource, scope);
        while let Err(error) = within(CALL_TIMEOUT, api.list_metadata(params)).await {
            match error.code() {
                Some(404) => bail!("the CRD of {} is not installed; {}", resource.kind, INSTALL_CRDS),
                Some(400) => bail!("--selector is refused: {error}"),
                Some(401 | 403) => bail!("the management cluster refuses: {error}; see deploy/base/rbac.yaml"),
                _ => warn!(%error, "waiting for the management cluster"),
            }
            tokio::time::sleep(START_RETRY).await;
        }
    }
    Ok(())
}
