//! The launch settings that a roll goes back to: which they are, and how to get them again if they are gone.

use jiff::Timestamp;

use crate::api::{AutoUpdate, Capacity, ResolvedGroup, SubnetChoice, TemplateSource, VersionChoice};
use crate::model::state::{RollbackTarget, VersionDescription};
use crate::model::{Instance, Revision, TemplateVersion, TemplateVersionId};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::{DesiredState, Provided, generated_template};
use crate::plan::diff::LaunchMatcher;
use crate::plan::rollout::active::ActiveRollout;
use crate::plan::{Context, Reason, Stall};

/// The settings that are known to work, judged by the Ready nodes from before `started`.
pub fn rollback_target(cx: &Context<'_>, revision: &Revision, started: Timestamp) -> Option<RollbackTarget> {
    let mut target = cx.aws.launch_settings(revision)?;
    let is_original = |instance: &&Instance| instance.was_launched_before(started);
    let serving: Vec<_> = revision.instances().filter(is_original).filter(|it| cx.is_ready(it)).collect();
    if serving.is_empty() {
        target.template = last_applied_version(cx, revision, &target.template).unwrap_or(target.template);
    }
    let is_in_change = revision.stored().failed_reserved || revision.stored().rollout.is_some();
    let live = if is_in_change {
        LaunchMatcher::of_live(cx.aws, &target, revision)
    } else {
        LaunchMatcher::of_rollback_target(cx.aws, &target, revision)
    };
    let runs_live = |instance: &&Instance| live.is_up_to_date(instance);
    // In a change whose record was lost, a Ready node on the new settings does not show that pods run there.
    let is_proven =
        if is_in_change { serving.iter().all(runs_live) } else { serving.is_empty() || serving.iter().any(runs_live) };
    // Under `$Latest` or `$Default` the group already launches the new version, and only its nodes tell the old one.
    let follows_newest = !matches!(revision.template()?.version, VersionChoice::Number(_));
    if follows_newest || !is_proven {
        let others =
            serving.iter().filter(|it| it.template.as_ref().is_some_and(|version| *version != target.template));
        // In a change whose record was lost, the newer nodes may be those of an earlier change that it overtook.
        let witness = if is_in_change {
            others.min_by_key(|it| (it.launched(), &it.template))
        } else {
            others.max_by_key(|it| (it.launched(), &it.template))
        };
        if let Some(version) = witness.and_then(|it| it.template.clone()) {
            target.template = version;
        }
    }
    if let Some(types) = &mut target.instance_types
        && !is_proven
        && !types.is_empty()
        && let Some(running) = serving.iter().find(|instance| !types.contains(&instance.instance_type))
    {
        *types = vec![running.instance_type.clone()];
    }
    Some(target.shortened_to_fit())
}

/// With no node to judge by, the `config` tag tells which generated version was last in force, if it is not `live`.
fn last_applied_version(cx: &Context<'_>, revision: &Revision, live: &TemplateVersionId) -> Option<TemplateVersionId> {
    let config = revision.stored().config.as_ref()?;
    let is_applied = |version: &TemplateVersion| {
        VersionDescription::parse(&version.description)
            .map(|described| (&described.machine_hash, &described.pin) == (&config.machine_hash, &config.pin))
    };
    if is_applied(cx.aws.version(live)?)? {
        return None;
    }
    let template = cx.aws.templates.iter().find(|template| template.id == live.id)?;
    let (number, _) = template.versions.iter().rfind(|(_, version)| is_applied(version) == Some(true))?;
    Some(TemplateVersionId::new(&template.id, *number))
}

/// The template version to roll back to. If someone deleted it, this finds or makes one with the same settings.
pub fn provide_template(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    previous: &RollbackTarget,
) -> Result<Provided, Stall> {
    let ActiveRollout { cx, own, revision, .. } = *active;
    if cx.aws.version(&previous.template).is_some() {
        return Ok(Provided::Template(previous.template.clone()));
    }
    let matcher = LaunchMatcher::of_rollback_target(cx.aws, previous, revision);
    if let Some(template) = generated_template(cx, own) {
        let mut versions = template.versions.keys().rev().map(|number| TemplateVersionId::new(&template.id, *number));
        if let Some(version) = versions.find(|version| matcher.matches_version(version, None)) {
            return Ok(Provided::Template(version));
        }
    }
    if let (Some(cluster), Some(group)) = (cx.aws.cluster.live(), with_previous_image(active, previous))
        && let Ok(before) = DesiredState::new(cx, cluster, &group, &[revision], false)
        && revision.stored().config.as_ref().is_some_and(|config| config.machine_hash == before.machine_hash)
    {
        return before.provide_template(cx, builder, own);
    }
    let TemplateVersionId { id, number } = &previous.template;
    let message = format!(
        "the change cannot be rolled back, since version {number} of the launch template {id} was deleted; the old \
         nodes stay. Give the spec settings that work, such as the earlier ones"
    );
    Err(Stall::new(Reason::RolloutFailed, message))
}

/// The spec, with the image that the group ran before. The caller checks that nothing else in it differs from then.
fn with_previous_image(active: &ActiveRollout<'_>, previous: &RollbackTarget) -> Option<ResolvedGroup> {
    let revision = active.revision;
    let mut group = active.cx.request.spec.clone().ok()?;
    group.subnets = SubnetChoice { ids: revision.subnet_ids.clone(), ..SubnetChoice::default() };
    // A tag that the group does not carry yet may be one that AWS refuses.
    group.tags.retain(|key, value| revision.tags.get(key) == Some(value));
    let Capacity::Nodes(spec) = &mut group.capacity else { return None };
    (spec.kubernetes_version, spec.release_version, spec.auto_update) = (None, None, AutoUpdate::None);
    match &revision.stored().config.as_ref()?.pin {
        Some(pin) => (spec.ami_type, spec.ami_id) = (pin.ami_type, None),
        None => spec.ami_id = revision.image_of(&previous.template).or_else(|| spec.ami_id.clone()),
    }
    (spec.template == TemplateSource::Generated).then_some(group)
}
