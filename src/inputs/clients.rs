//! From a TargetCluster to clients of its AWS account and of its own API.

use std::sync::Arc;

use futures::FutureExt;
use kube::Client;
use secrecy::ExposeSecret;

use super::management;
use super::objects::{PIN_ANNOTATION, annotation};
use crate::api::{ClusterInfo, TargetCluster};
use crate::aws::{Aws, ClusterAddress};
use crate::plan::Reason;
use crate::status::ReconcileError;
use crate::target::TargetClient;

#[derive(Clone)]
pub struct ClusterClients {
    pub arn: String,
    pub aws: Aws,
    /// The client of the cluster's own API. Without one, AWS can still be read, and some of it changed.
    pub target: Result<Arc<TargetClient>, ReconcileError>,
}

pub fn address(cluster: &TargetCluster) -> ClusterAddress {
    let spec = &cluster.spec;
    ClusterAddress {
        eks_name: cluster.eks_name().to_owned(),
        region: spec.region.clone(),
        account_id: spec.account_id.clone(),
        assume_role: spec.assume_role.clone(),
        pinned_arn: annotation(&cluster.metadata, PIN_ANNOTATION).map(str::to_owned),
    }
}

/// What a client of the cluster's own API is made from. The client is reused while this stays the same.
#[derive(Clone)]
pub enum TargetCredentials {
    Token(Box<ClusterInfo>),
    Kubeconfig(Vec<u8>, Box<ClusterInfo>),
}

impl TargetCredentials {
    pub async fn find(
        cluster: &TargetCluster,
        info: &ClusterInfo,
        management: Option<&Client>,
    ) -> Result<Self, ReconcileError> {
        let Some(at) = &cluster.spec.kubeconfig_secret_ref else { return Ok(Self::Token(Box::new(info.clone()))) };
        let kubeconfig = match management {
            Some(client) => management::secret(client, at).await?,
            None => None,
        };
        kubeconfig.map(|kubeconfig| Self::Kubeconfig(kubeconfig, Box::new(info.clone()))).ok_or_else(|| {
            let (namespace, name, key) = (&at.namespace, &at.name, at.key());
            let message = format!("spec.kubeconfigSecretRef: there is no Secret {namespace}/{name} with the key {key}");
            ReconcileError::permanent(Reason::TargetUnreachable, message)
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Token(one), Self::Token(other)) => {
                (&one.endpoint, &one.certificate_authority) == (&other.endpoint, &other.certificate_authority)
            }
            (Self::Kubeconfig(one, _), Self::Kubeconfig(other, _)) => one == other,
            _ => false,
        }
    }

    pub async fn open(&self, aws: &Aws) -> Result<Arc<TargetClient>, ReconcileError> {
        let client = match self {
            Self::Kubeconfig(kubeconfig, info) => TargetClient::from_kubeconfig(kubeconfig, info).await,
            Self::Token(info) => {
                let aws = aws.clone();
                TargetClient::from_cluster(info, Arc::new(move || sign(aws.clone()).boxed()))
            }
        };
        Ok(Arc::new(client?))
    }
}

async fn sign(aws: Aws) -> Result<String, String> {
    aws.token().await.map(|token| token.expose_secret().to_owned()).map_err(|error| error.to_string())
}

pub fn cluster_gone(arn: &str) -> ReconcileError {
    ReconcileError::permanent(
        Reason::ClusterNotFound,
        format!("EKS no longer has {arn}; delete its groups and its TargetCluster"),
    )
}
