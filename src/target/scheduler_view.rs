//! Reads the whole cluster for a rehearsal.

use super::api::{Api, Query};
use super::{TargetError, budgets, daemon_sets, node, pods, volumes};
use crate::kubernetes::ViewBuilder;
use crate::model::{ProposedChange, SchedulerView};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

pub(super) async fn read(api: &Api, change: &ProposedChange) -> Result<SchedulerView, TargetError> {
    let mut builder = ViewBuilder::default();
    let namespaces = Query { noun: "namespaces", path: "/api/v1/namespaces", ..Query::default() };
    api.scan(&namespaces, |namespace| builder.add_namespace(namespace)).await?;
    let webhooks = Query { noun: "ValidatingWebhookConfigurations", path: WEBHOOKS, ..Query::default() };
    api.scan(&webhooks, |configuration| builder.add_webhooks(configuration)).await?;
    api.scan(&pods::unfinished(), |pod| builder.add_pod(pod)).await?;
    // After the pods, so that each pod's node is among them.
    api.scan(&node::query(None), |node| builder.add_node(node)).await?;

    let view = builder.view;
    let touched = || view.pods.iter().filter(|pod| change.touches(pod)).map(|it| &it.pod);
    let namespaces = touched().map(|pod| &pod.id.namespace).collect();
    let claims = touched().flat_map(|pod| pod.claims.iter().cloned()).collect();
    let (budgets, volumes, daemon_sets) =
        futures::try_join!(budgets::list(api, &namespaces), volumes::of_claims(api, claims), daemon_sets::list(api))?;
    Ok(SchedulerView { budgets, volumes, daemon_sets, ..view })
}
