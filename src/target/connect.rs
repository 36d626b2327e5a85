//! Clients for a target cluster, from what EKS says of it or from a kubeconfig.

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use super::api::Api;
use super::token::{TokenSource, Tokens};
use super::{TargetError, TargetErrorKind};
use crate::api::ClusterInfo;

pub(super) fn with_tokens(cluster: &ClusterInfo, source: TokenSource) -> Result<Api, TargetError> {
    let unusable = |fault: String| {
        let message = format!("the endpoint or certificate authority of cluster {} is unusable: {fault}", cluster.name);
        TargetError::new(TargetErrorKind::InvalidConfig, message)
    };
    let kubeconfig: Kubeconfig = serde_json::from_value(json!({
        "current-context": "eks",
        "contexts": [{"name": "eks", "context": {"cluster": "eks"}}],
        "clusters": [{
            "name": "eks",
            "cluster": {"server": cluster.endpoint, "certificate-authority-data": cluster.certificate_authority},
        }],
    }))
    .map_err(|error| unusable(error.to_string()))?;
    let config = kube::Config::try_from(kubeconfig).map_err(|error| unusable(error.to_string()))?;
    Api::new(config, Some(Tokens::new(source))).map_err(|error| unusable(error.to_string()))
}

pub(super) async fn with_kubeconfig(bytes: &[u8]) -> Result<Api, TargetError> {
    // A parser's message may quote the text, which is secret.
    let parsed = str::from_utf8(bytes).ok().and_then(|text| Kubeconfig::from_yaml(text).ok());
    let kubeconfig = parsed.ok_or_else(|| refused("is not a valid kubeconfig; check it with `kubectl config view`"))?;
    if let Some(field) = local_reference(&kubeconfig) {
        return Err(refused(&format!(
            "has `{field}`, and drover runs no plugin and reads no file for it; give `token`, or \
             `client-certificate-data` and `client-key-data`, with `certificate-authority-data`"
        )));
    }
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let config = config.map_err(|error| refused(&format!("is unusable: {error}")))?;
    Api::new(config, None).map_err(|error| refused(&format!("is unusable: {error}")))
}

/// The first field that would run a program in the operator's pod, or send one of the pod's files to the server.
fn local_reference(kubeconfig: &Kubeconfig) -> Option<&'static str> {
    let users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref()).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let clusters = kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let clusters = clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
    users.chain(clusters).find_map(|(field, is_set)| is_set.then_some(field))
}

fn refused(fault: &str) -> TargetError {
    TargetError::new(TargetErrorKind::InvalidConfig, format!("the kubeconfig in spec.kubeconfigSecretRef {fault}"))
}
