//! What a worker can tell of its mappings, and mend, from aws-auth alone.

use tracing::info;

use super::events;
use super::group::Worker;
use super::pass::ReconcileContext;
use crate::api::{AuthenticationMode, Mode, NodeAuth};
use crate::model::Identity;
use crate::plan::{self, Mappings};
use crate::resolve;

impl Worker {
    pub async fn is_surely_mapped(&self, cx: &ReconcileContext) -> bool {
        !uses_aws_auth(cx) || self.mappings(cx).await == Mappings::Sound
    }

    /// For a pass that could not read AWS: nodes must not wait for that to end. The write is a compare-and-swap, and if
    /// it fails the next pass tries again.
    pub async fn restore_mappings(&self, cx: &ReconcileContext) {
        let object = &cx.group.object;
        let manages = || resolve::policy(object, Some(&cx.cluster.object)).mode != Mode::Observe;
        if uses_aws_auth(cx)
            && object.meta().deletion_timestamp.is_none()
            && let Mappings::Broken(step) = self.mappings(cx).await
            && manages()
            && let Ok(request) = self.request(cx).await
            && self.take_step(cx, &request, &step).await.is_ok()
        {
            info!(%step, "took a step");
            if let Some(spec) = events::of_step(&step) {
                self.handle(&cx.group).publish(spec).await;
            }
        }
    }

    async fn mappings(&self, cx: &ReconcileContext) -> Mappings {
        let Ok(target) = &cx.clients.target else { return Mappings::Unknown };
        let (owner, cluster_arn) = (self.operator.options.owner.clone(), cx.clients.arn.clone());
        let identity = Identity { owner, cluster_arn, object: self.key.clone() };
        target.aws_auth().await.map_or(Mappings::Unknown, |map| plan::check_mappings(&identity, map.as_ref()))
    }
}

fn uses_aws_auth(cx: &ReconcileContext) -> bool {
    let api_only = cx.cluster.status.authentication_mode == Some(AuthenticationMode::Api.to_string());
    !api_only && matches!(cx.cluster.object.spec.node_auth, NodeAuth::Auto | NodeAuth::AwsAuth)
}
