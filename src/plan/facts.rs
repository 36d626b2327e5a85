//! What the status reports of the live group.

use super::builder::Findings;
use super::{Context, NodeRequest, releases, renewal, restart};
use crate::api::{GroupFacts, NodeCounts, RolloutStatus, Strategy, TemplateStatus};
use crate::model::state::{RolloutRecord, RolloutState};
use crate::model::{Instance, Revision, capacity};

/// During a replacement these are the old revision's facts, but the node counts cover both revisions.
pub fn gather(cx: &Context<'_>, own: &[&Revision], findings: &Findings) -> GroupFacts {
    // Once its revision has gone, only the status tells of a role that may need its access entry back.
    let earlier_role = cx.request.reported_role.clone().filter(|_| !findings.is_done_with_reported_role);
    let Some(revision) = own.iter().find(|revision| !revision.is_being_deleted()).or(own.first()) else {
        return GroupFacts { role_arn: earlier_role, ..GroupFacts::default() };
    };
    let stored = revision.stored();
    let pin = stored.config.as_ref().and_then(|config| config.pin.as_ref());
    let managed = revision.managed();
    let is_stock = managed.is_some_and(|group| group.ami_type.is_some() || group.unknown_ami_type.is_some());
    // EKS cannot tell the version of a custom image.
    let oldest_kubelet = || revision.instances().filter_map(|instance| cx.node(instance)?.kubelet_version).min();
    let version = managed.filter(|_| is_stock).map_or(pin.map(|pin| pin.version), |group| group.version);
    let release_version = match managed {
        Some(group) if is_stock => group.release_version.clone(),
        _ => pin.and_then(|pin| pin.release.clone()),
    };
    let template_image = || cx.aws.template_version(revision.template()?)?.1.data.image_id.clone();
    let running_image = || revision.instances().find_map(|instance| Some(instance.ec2.as_ref()?.image_id.clone()));
    let template = revision.template().and_then(|template| cx.aws.pinned(template));
    GroupFacts {
        aws_name: Some(revision.name.clone()),
        arn: Some(revision.arn.clone()),
        role_arn: earlier_role.or_else(|| revision.role_arn.clone()),
        auto_scaling_group: revision.scaling_group().map(|group| group.name.clone()),
        launch_template: template.map(|template| TemplateStatus { id: template.id, version: template.number }),
        kubernetes_version: version.or_else(oldest_kubelet).map(|version| version.to_string()),
        release_version,
        ami_id: template_image().or_else(running_image),
        available_release: findings.available_release.clone(),
        release: releases::status(cx, own, revision),
        requested_nodes: requested_nodes(cx, own),
        nodes: revision.has_instances().then(|| node_counts(cx, own, revision, findings)),
        pods: restart::counts(cx, own),
        rollout: stored.rollout.as_ref().map(|record| rollout_status(cx, own, revision, record, findings)),
        ..GroupFacts::default()
    }
}

fn requested_nodes(cx: &Context<'_>, own: &[&Revision]) -> Vec<String> {
    let is_open_in = |request: &NodeRequest, revision: &Revision| {
        renewal::is_possible(revision)
            && !request.is_spent(revision)
            && revision.instances().any(|it| request.names(cx, it))
    };
    let known = cx.request.node_requests.iter().filter(|request| own.iter().any(|it| is_open_in(request, it)));
    known.map(|request| request.name.clone()).collect()
}

fn node_counts(cx: &Context<'_>, own: &[&Revision], revision: &Revision, findings: &Findings) -> NodeCounts {
    let live = own.iter().filter(|revision| !revision.is_being_deleted());
    let ready: Vec<_> = live.flat_map(|revision| revision.running()).filter(|it| cx.is_ready(it)).collect();
    NodeCounts {
        desired: revision.stored().rollout.as_ref().map_or(revision.sizes().desired, |record| record.size),
        ready: cx.target.map(|_| capacity(ready.iter().copied())),
        up_to_date: cx.target.map(|_| capacity(ready.into_iter().filter(|it| !findings.outdated.contains(&it.id)))),
    }
}

fn rollout_status(
    cx: &Context<'_>,
    own: &[&Revision],
    revision: &Revision,
    record: &RolloutRecord,
    findings: &Findings,
) -> RolloutStatus {
    let strategy = match record.state {
        RolloutState::Tainting => None,
        RolloutState::EksUpdate(_) | RolloutState::Rolling(_) | RolloutState::Renewal(..) => Some(Strategy::Rolling),
        RolloutState::BlueGreen(_) if record.is_gradual => Some(Strategy::Gradual),
        RolloutState::BlueGreen(_) => Some(Strategy::Replace),
    };
    // An instance can still be launched from the old settings after the change has started.
    let is_old = |instance: &&Instance| {
        !record.has_added(instance) || (!record.state.is_rolling_back() && findings.outdated.contains(&instance.id))
    };
    let replaces_nodes = strategy.is_some() && revision.has_instances() && !record.state.is_renewal();
    let gone = (record.size - capacity(revision.instances().filter(is_old))).max(0);
    let instances = own.iter().flat_map(|revision| revision.instances());
    let joined = capacity(instances.filter(|instance| !is_old(instance) && cx.is_ready(instance)));
    let failed = revision.stored().failed.as_ref().filter(|failed| failed.plan == record.plan);
    RolloutStatus {
        plan: record.plan.as_ref().or(findings.preview.id.as_ref()).map(ToString::to_string),
        strategy,
        phase: record.state.name().to_owned(),
        replaced: (replaces_nodes && cx.target.is_some()).then_some(gone.min(joined)),
        total: replaces_nodes.then_some(record.size),
        step: strategy.map(|_| record.step()),
        disruption: record.state.disruption(),
        failure: findings.failure.clone().or(failed.map(|failed| failed.cause.clone())),
        outcome: findings.outcome,
        ..RolloutStatus::default()
    }
}
