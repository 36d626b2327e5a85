//! Generated templates and versions that are done with.

use std::collections::BTreeSet;

use crate::api::VersionChoice;
use crate::model::{AwsStep, Revision, Step, Template, TemplateUser, TemplateVersionId};
use crate::plan::Context;
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::{DesiredState, generated_template};

/// Besides those in use, for a look at what ran before.
const SPARE_VERSIONS: usize = 2;

/// Deletes the template versions that are no longer needed, once no change is in flight.
pub fn prune(cx: &Context<'_>, builder: &mut PlanBuilder, desired_state: &DesiredState<'_>, revision: &Revision) {
    let Some(template) = generated_template(cx, &[revision]).filter(|it| cx.request.identity.owns(&it.tags)) else {
        return;
    };
    let launching = revision.template().and_then(|reference| cx.aws.pinned(reference));
    let running = revision.all_instances().filter_map(|instance| instance.template.as_ref());
    let used: BTreeSet<_> =
        running.chain(&launching).filter(|version| version.id == template.id).map(|version| version.number).collect();
    let id = template.id.clone();
    let step = match launching.filter(|launched| launched.id == id) {
        Some(TemplateVersionId { number: default, .. }) => {
            let unused = template.versions.keys().rev().filter(|number| !used.contains(number));
            // The same plan may take the group back to an old version that has the spec's settings.
            let is_wanted = |number: &i64| desired_state.generated_version(cx, template) == Some(*number);
            let surplus = unused.skip(SPARE_VERSIONS).copied().filter(|number| !is_wanted(number));
            let versions = unused_by_others(cx, builder, template, surplus.collect());
            (!versions.is_empty()).then_some(AwsStep::PruneTemplate { id, default, versions })
        }
        None if used.is_empty() && !desired_state.generates() => {
            template_users(cx, builder, template).is_some_and(<[_]>::is_empty).then_some(AwsStep::DeleteTemplate { id })
        }
        None => None,
    };
    builder.steps.extend_background(step.map(Step::Aws));
}

fn unused_by_others(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    template: &Template,
    mut versions: Vec<i64>,
) -> Vec<i64> {
    if versions.is_empty() {
        return versions;
    }
    let Some(users) = template_users(cx, builder, template) else { return Vec::new() };
    for user in users {
        match user.version {
            VersionChoice::Number(number) => versions.retain(|version| *version != number),
            VersionChoice::Latest => versions.retain(|version| *version != template.latest_version),
            // Pruning moves the default version, and so would change what that group launches.
            VersionChoice::Default => versions.clear(),
        }
    }
    versions
}

/// The groups that launch from a template. If they have not been read, the plan asks for them.
pub fn template_users<'a>(
    cx: &Context<'a>,
    builder: &mut PlanBuilder,
    template: &Template,
) -> Option<&'a [TemplateUser]> {
    let users = cx.aws.template_users.get(&template.id);
    if users.is_none() {
        builder.ask_for_template_users(&template.id);
    }
    users.map(Vec::as_slice)
}
