//! The checks of the management cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::Args;
use super::review::Who;
use crate::api::{API_GROUP, Definition};
use crate::doctor::{self, Check, Finding, rbac};
use crate::inputs::management::{CALL_TIMEOUT, within};
use crate::inputs::objects::StoredGroup;

/// Checks the CRDs. Also returns whether drover's objects can be listed at all.
pub async fn installation(client: &Client) -> (Vec<Finding>, bool) {
    let (crds, mut findings, mut usable) = (Api::<CustomResourceDefinition>::all(client.clone()), Vec::new(), true);
    for own in Definition::all() {
        match within(CALL_TIMEOUT, crds.get_opt(&format!("{}.{API_GROUP}", own.plural()))).await {
            Ok(installed) => {
                usable &= installed.is_some();
                findings.extend(doctor::definition(own, installed.map(|crd| json!(crd)).as_ref()));
            }
            Err(error) if error.code() == Some(403) => {
                return (vec![Check::Definitions.skipped(error.to_string())], true);
            }
            Err(error) => {
                let check = if error.code() == Some(401) { Check::Credentials } else { Check::Reachability };
                let finding = check.failed(format!("its API cannot be used: {error}"));
                return (vec![finding.fix("check the kubeconfig, or choose the cluster with --context")], false);
            }
        }
    }
    if findings.is_empty() {
        findings.push(Check::Definitions.passed(format!("the CRDs match drover {}", env!("CARGO_PKG_VERSION"))));
    }
    (findings, usable)
}

pub async fn rbac(args: &Args, client: &Client, groups: &[Arc<StoredGroup>]) -> Finding {
    let (namespace, name) = &args.service_account;
    let (who, home) = if args.as_operator {
        (Who::Caller, client.default_namespace())
    } else {
        let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
        if let Ok(None) = within(CALL_TIMEOUT, accounts.get_opt(name)).await {
            let message = format!("there is no ServiceAccount {namespace}/{name}");
            return Check::Rbac.skipped(message).fix("name the operator's with --service-account");
        }
        (Who::ServiceAccount { namespace, name }, namespace.as_str())
    };
    let send = async |request| anyhow::Ok(within(CALL_TIMEOUT, client.request::<Value>(request)).await?);
    let denied = async {
        let mut needed = rbac::for_operator(home);
        // An operator that watches some namespaces needs nothing in the others.
        if !who.denied(rbac::for_groups(None), &send).await?.is_empty() {
            let used: BTreeSet<_> = groups.iter().map(|group| group.object.meta().namespace.as_deref()).collect();
            needed.extend(used.into_iter().flat_map(rbac::for_groups));
        }
        who.denied(needed, &send).await
    };
    match denied.await {
        Ok(denied) => rbac::evaluate(&who.name(), &denied, "upgrade the chart, or apply deploy/base/rbac.yaml"),
        Err(error) => Check::Rbac.skipped(format!("{error:#}")).fix("in the operator's pod, pass --as-operator"),
    }
}
