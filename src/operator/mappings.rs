//! What a worker can tell of its mappings, and mend, from aws-auth alone.

use tracing::info;

use super::events;
use super::group::Worker;
use super::pass::Scene;
use crate::api::{AuthenticationMode, Mode, NodeAuth};
use crate::model::Identity;
use crate::plan::{self, Mappings};
use crate::resolve;

impl Worker {
    pub async fn is_surely_mapped(&self, scene: &Scene) -> bool {
        !uses_aws_auth(scene) || self.mappings(scene).await == Mappings::Sound
    }

    /// For a pass that could not read AWS: nodes must not wait for that to end. The write is a compare-and-swap, and if
    /// it fails the next pass tries again.
    pub async fn restore_mappings(&self, scene: &Scene) {
        let object = &scene.group.object;
        let manages = || resolve::policy(object, Some(&scene.cluster.object)).mode != Mode::Observe;
        if uses_aws_auth(scene)
            && object.meta().deletion_timestamp.is_none()
            && let Mappings::Broken(step) = self.mappings(scene).await
            && manages()
            && let Ok(request) = self.request(scene).await
            && self.take_step(scene, &request, &step).await.is_ok()
        {
            info!(%step, "took a step");
            if let Some(notice) = events::of_step(&step) {
                self.handle(&scene.group).publish(notice).await;
            }
        }
    }

    async fn mappings(&self, scene: &Scene) -> Mappings {
        let Ok(target) = &scene.link.target else { return Mappings::Unknown };
        let (owner, cluster_arn) = (self.operator.options.owner.clone(), scene.link.arn.clone());
        let identity = Identity { owner, cluster_arn, object: self.key.clone() };
        target.aws_auth().await.map_or(Mappings::Unknown, |map| plan::check_mappings(&identity, map.as_ref()))
    }
}

fn uses_aws_auth(scene: &Scene) -> bool {
    let api_only = scene.cluster.status.authentication_mode == Some(AuthenticationMode::Api.to_string());
    !api_only && matches!(scene.cluster.object.spec.node_auth, NodeAuth::Auto | NodeAuth::AwsAuth)
}
