//! What an Auto Scaling group launches next, as far as that replaces no instance.

use crate::api::{Disruption, Taint};
use crate::bootstrap;
use crate::model::state::VersionDescription;
use crate::model::{AwsStep, GroupKind, Launch, MixedInstancesPolicy, Revision, TemplateVersionId, list};
use crate::plan::access::{self, AccessMode};
use crate::plan::builder::{PlanBuilder, edit};
use crate::plan::desired::{DesiredState, Provided};
use crate::plan::diff::rebalances;
use crate::plan::{Context, Stall};

/// Updates the launch settings and subnets. The template is left alone unless `template_may_move`, since a newer
/// version may hold a change that has not passed the gates.
pub fn launch(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
    template_may_move: bool,
) -> Result<(), Stall> {
    let (GroupKind::SelfManaged(group), Some(nodes)) = (&revision.kind, &desired_state.nodes) else { return Ok(()) };
    let Some(live) = &group.launch else { return Ok(()) };
    let mut wanted = live.clone();
    let mixed_policy = nodes.mixed_policy(live.mixed_policy.as_ref());
    let only_adds = live.mixed_policy.as_ref().zip(mixed_policy.as_ref()).is_some_and(|(live, mixed_policy)| {
        live.instance_types.iter().all(|name| mixed_policy.instance_types.contains(name))
            && (MixedInstancesPolicy::share(Some(live)), &live.weights)
                == (MixedInstancesPolicy::share(Some(mixed_policy)), &mixed_policy.weights)
    });
    // A type with an accelerator waits for the image that has its drivers.
    let running = revision.stored().config.as_ref().and_then(|config| config.pin.as_ref());
    let keeps_image_type = nodes.image.pin().zip(running).is_none_or(|(to, from)| to.ami_type == from.ami_type);
    if template_may_move || (only_adds && keeps_image_type) {
        wanted.mixed_policy = mixed_policy;
    }
    let subnets = (desired_state.subnet_ids != revision.subnet_ids && !rebalances(desired_state, revision, group))
        .then(|| desired_state.subnet_ids.clone());
    if wanted.mixed_policy != live.mixed_policy || subnets.is_some() {
        desired_state.preflight(cx)?;
    }

    let name = &revision.name;
    if template_may_move && let Some(template) = next_template(cx, builder, desired_state, revision, live)? {
        wanted.template = template.reference();
    }
    // The operator's policy lets it send only numbered versions (IAM-14).
    let pinned = cx.aws.pinned(&wanted.template).filter(|it| wanted != *live && it.reference() != wanted.template);
    if let Some(pinned) = pinned {
        let (from, to) = (wanted.template.version.to_string(), pinned.number.to_string());
        builder.preview(edit(name, "launchTemplate.version", Some(from), Some(to), Disruption::None));
        wanted.template = pinned.reference();
    }
    show_mixed_policy(builder, name, live, &wanted);
    show_registration(cx, builder, desired_state, revision)?;
    if let Some(subnets) = &subnets {
        builder.preview(edit(name, "subnetIDs", list(&revision.subnet_ids), list(subnets), Disruption::None));
    }
    if wanted != *live || subnets.is_some() {
        let launch = (wanted != *live).then_some(wanted);
        builder.push_step(AwsStep::UpdateScalingGroup { name: name.clone(), sizes: None, launch, subnets });
    }
    Ok(())
}

/// The template version to move to, once it exists and its role is mapped.
fn next_template(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
    live: &Launch,
) -> Result<Option<TemplateVersionId>, Stall> {
    let running = cx.aws.pinned(&live.template);
    let from = running.as_ref().map(|running| running.number);
    let line = |to: String| edit(&revision.name, "launchTemplate.version", from, Some(to), Disruption::None);
    match desired_state.provide_template(cx, builder, &[revision])? {
        Provided::Template(next) if running.as_ref() != Some(&next) => {
            builder.preview(line(next.number.to_string()));
            let is_mapped = access::add_to_plan(cx, builder, &[revision], AccessMode::Provide(desired_state.group));
            return Ok(is_mapped.then_some(next));
        }
        Provided::Pending => builder.preview(line("the next".to_owned())),
        Provided::Template(_) | Provided::NotNeeded => {}
    }
    Ok(None)
}

/// With no node in sight, as in a pull request's plan, only the user data tells how labels and taints change.
fn show_registration(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
) -> Result<(), Stall> {
    let Some((_, version)) = revision.template().and_then(|template| cx.aws.template_version(template)) else {
        return Ok(());
    };
    let edited = VersionDescription::parse(&version.description)
        .zip(desired_state.version_description())
        .is_some_and(|(old, new)| old.extras != new.extras);
    if !edited || revision.instances().any(|instance| cx.node(instance).is_some()) {
        return Ok(());
    }
    let wanted = desired_state.template_data(cx)?.and_then(|data| data.user_data);
    let [from, to] = [&version.data.user_data, &wanted].map(|text| bootstrap::inspect(text.as_deref().unwrap_or("")));
    let mut show = |field: &str, from: Option<String>, to: Option<String>| {
        if from != to {
            builder.preview(edit(&revision.name, field, from, to, Disruption::None));
        }
    };
    for key in from.labels.keys().chain(to.labels.keys()) {
        show(&format!("labels.{key}"), from.labels.get(key).cloned(), to.labels.get(key).cloned());
    }
    let removed = from.taints.iter().filter(|taint| to.taints.iter().all(|kept| kept.slot() != taint.slot()));
    // A new `NoExecute` taint has a line of its own.
    let is_gated = |taint: &Taint| desired_state.no_execute_taints().any(|gated| gated == taint);
    let added = to.taints.iter().filter(|taint| !from.taints.contains(taint) && !is_gated(taint));
    show("taints", list(removed), list(added));
    Ok(())
}

fn show_mixed_policy(builder: &mut PlanBuilder, name: &str, from: &Launch, to: &Launch) {
    let fields = |launch: &Launch| {
        let mixed_policy = launch.mixed_policy.as_ref();
        [
            ("instanceTypes", mixed_policy.and_then(|mixed_policy| list(&mixed_policy.instance_types))),
            ("spot.allocationStrategy", mixed_policy.map(|mixed_policy| mixed_policy.spot_strategy.clone())),
            ("spot.instancePools", mixed_policy.and_then(|mixed_policy| list(mixed_policy.spot_pools))),
            ("spot.maxPrice", mixed_policy.and_then(|mixed_policy| mixed_policy.spot_max_price.clone())),
        ]
    };
    for ((field, from), (_, to)) in fields(from).into_iter().zip(fields(to)).filter(|(from, to)| from != to) {
        builder.preview(edit(name, field, from, to, Disruption::None));
    }
}
