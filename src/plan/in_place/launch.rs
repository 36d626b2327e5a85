//! What an Auto Scaling group launches next, as far as that replaces no instance.

use crate::api::{Disruption, TaintEffect};
use crate::bootstrap;
use crate::model::state::Stamp;
use crate::model::{AwsStep, Detail, Launch, Mix, Revision, TemplateRef, list};
use crate::plan::access::Want;
use crate::plan::builder::{Draft, edit};
use crate::plan::desired::{Goal, Provided};
use crate::plan::diff::rebalances;
use crate::plan::{Context, Stall};

/// The template is left alone unless `template_may_move`, since a newer version may hold a change that has not passed the gates.
pub fn launch(
    cx: &Context<'_>,
    draft: &mut Draft,
    goal: &Goal<'_>,
    revision: &Revision,
    template_may_move: bool,
) -> Result<(), Stall> {
    let (Detail::SelfManaged(group), Some(nodes)) = (&revision.detail, &goal.nodes) else { return Ok(()) };
    let Some(live) = &group.launch else { return Ok(()) };
    let mut wanted = live.clone();
    let mix = nodes.mix(live.mix.as_ref());
    let only_adds = live.mix.as_ref().zip(mix.as_ref()).is_some_and(|(live, mix)| {
        live.instance_types.iter().all(|name| mix.instance_types.contains(name))
            && (Mix::share(Some(live)), &live.weights) == (Mix::share(Some(mix)), &mix.weights)
    });
    if template_may_move || only_adds {
        wanted.mix = mix;
    }
    let subnets =
        (goal.subnet_ids != revision.subnet_ids && !rebalances(goal, revision, group)).then(|| goal.subnet_ids.clone());
    if wanted.mix != live.mix || subnets.is_some() {
        goal.preflight(cx)?;
    }

    let name = &revision.name;
    if template_may_move {
        let version = cx.cloud.pinned(&live.template);
        match goal.provide_template(cx, draft, &[revision])? {
            Provided::Template(id, number) if version != Some((id.clone(), number)) => {
                draft.show(edit(
                    name,
                    "launchTemplate.version",
                    version.map(|(_, live)| live),
                    Some(number),
                    Disruption::None,
                ));
                if draft.access(cx, &[revision], Want::Provide(goal.group)) {
                    wanted.template = TemplateRef::at(&id, number);
                }
            }
            Provided::Pending => {
                draft.show(edit(
                    name,
                    "launchTemplate.version",
                    version.map(|(_, live)| live),
                    Some("the next"),
                    Disruption::None,
                ));
            }
            _ => {}
        }
    }
    show_mix(draft, name, live, &wanted);
    show_registration(cx, draft, goal, revision)?;
    if let Some(subnets) = &subnets {
        draft.show(edit(name, "subnetIDs", list(&revision.subnet_ids), list(subnets), Disruption::None));
    }
    if wanted != *live || subnets.is_some() {
        let launch = (wanted != *live).then_some(wanted);
        draft.act(AwsStep::UpdateScalingGroup { name: name.clone(), sizes: None, launch, subnets });
    }
    Ok(())
}

/// With no node in sight, as in a pull request's plan, only the user data tells how labels and taints change.
fn show_registration(cx: &Context<'_>, draft: &mut Draft, goal: &Goal<'_>, revision: &Revision) -> Result<(), Stall> {
    let Some((_, version)) = revision.template().and_then(|template| cx.cloud.template_version(template)) else {
        return Ok(());
    };
    let edited =
        Stamp::parse(&version.description).zip(goal.stamp(cx)).is_some_and(|(old, new)| old.extras != new.extras);
    if !edited || revision.instances().any(|instance| cx.node(instance).is_some()) {
        return Ok(());
    }
    let wanted = goal.template_data(cx)?.and_then(|data| data.user_data);
    let [from, to] = [&version.data.user_data, &wanted].map(|text| bootstrap::inspect(text.as_deref().unwrap_or("")));
    let mut show = |field: &str, from: Option<String>, to: Option<String>| {
        if from != to {
            draft.show(edit(&revision.name, field, from, to, Disruption::None));
        }
    };
    for key in from.labels.keys().chain(to.labels.keys()) {
        show(&format!("labels.{key}"), from.labels.get(key).cloned(), to.labels.get(key).cloned());
    }
    let removed = from.taints.iter().filter(|taint| to.taints.iter().all(|kept| kept.slot() != taint.slot()));
    // A new `NoExecute` taint has a line of its own.
    let added = to.taints.iter().filter(|taint| !from.taints.contains(taint) && taint.effect != TaintEffect::NoExecute);
    show("taints", list(removed), list(added));
    Ok(())
}

fn show_mix(draft: &mut Draft, name: &str, from: &Launch, to: &Launch) {
    let fields = |launch: &Launch| {
        let mix = launch.mix.as_ref();
        [
            ("instanceTypes", mix.and_then(|mix| list(&mix.instance_types))),
            ("spot.allocationStrategy", mix.map(|mix| mix.spot_strategy.clone())),
            ("spot.instancePools", mix.and_then(|mix| list(mix.spot_pools))),
            ("spot.maxPrice", mix.and_then(|mix| mix.spot_max_price.clone())),
        ]
    };
    for ((field, from), (_, to)) in fields(from).into_iter().zip(fields(to)).filter(|(from, to)| from != to) {
        draft.show(edit(name, field, from, to, Disruption::None));
    }
}
