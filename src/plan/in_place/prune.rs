//! Generated templates and versions that are done with.

use std::collections::BTreeSet;

use crate::model::{AwsStep, Revision, Step, TemplateVersionId};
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
            let versions: Vec<_> = unused.skip(SPARE_VERSIONS).copied().collect();
            (!versions.is_empty()).then_some(AwsStep::PruneTemplate { id, default, versions })
        }
        None => (used.is_empty() && !desired_state.generates()).then_some(AwsStep::DeleteTemplate { id }),
    };
    builder.steps.extend_background(step.map(Step::Aws));
}
