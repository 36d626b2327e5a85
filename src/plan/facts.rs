//! What status reports of the live group.

use super::Context;
use super::builder::PlanBuilder;
use crate::api::{GroupFacts, NodeCounts, TemplateStatus};
use crate::model::state::{AppliedConfig, RolloutRecord};
use crate::model::{Instance, Revision, capacity};

/// During a replacement these are the old revision's, but for the nodes of both.
pub fn gather(cx: &Context<'_>, own: &[&Revision], builder: &PlanBuilder) -> GroupFacts {
    let Some(revision) = own.iter().find(|revision| !revision.is_being_deleted()).or(own.first()) else {
        return GroupFacts::default();
    };
    let pin = AppliedConfig::of(revision).and_then(|config| config.pin);
    let managed = revision.managed();
    let version = managed.map_or(pin.as_ref().map(|pin| pin.version), |group| group.version);
    let stock = managed.filter(|group| group.ami_type.is_some());
    let template_image = || cx.aws.template_version(revision.template()?)?.1.data.image_id.clone();
    let running_image = || revision.instances().find_map(|instance| Some(instance.ec2.as_ref()?.image_id.clone()));

    let ready = || {
        let instances =
            own.iter().filter(|revision| !revision.is_being_deleted()).flat_map(|revision| revision.instances());
        instances.filter(|instance| cx.is_ready(instance))
    };
    let is_current = |instance: &&Instance| !builder.outdated.contains(&instance.id);
    GroupFacts {
        aws_name: Some(revision.name.clone()),
        arn: Some(revision.arn.clone()),
        role_arn: revision.role_arn.clone(),
        auto_scaling_group: revision.scaling_group().map(|group| group.name.clone()),
        launch_template: revision
            .template()
            .and_then(|template| cx.aws.pinned(template))
            .map(|(id, version)| TemplateStatus { id, version }),
        kubernetes_version: version.map(|version| version.to_string()),
        release_version: stock.map_or(pin.and_then(|pin| pin.release), |group| group.release_version.clone()),
        ami_id: template_image().or_else(running_image),
        available_release: builder.available_release.clone(),
        nodes: revision.has_instances().then(|| NodeCounts {
            desired: RolloutRecord::of(&revision.tags).map_or(revision.sizes().desired, |rollout| rollout.size),
            ready: capacity(ready()),
            up_to_date: capacity(ready().filter(is_current)),
        }),
    }
}
