//! What a successor gets from the revision that it replaces, though no spec names it. `diff::losses` lists the rest.

mod options;
mod tags;

pub use self::options::{EksSettings, inherited_options, with_inherited};
pub use self::tags::{CarriedTags, carried_tags};
use super::builder::PlanBuilder;
use super::desired::DesiredState;
use super::{Reason, Stall};
use crate::model::{AwsStep, Fetched, Revision, Step};

/// The stall of a replacement that cannot tell what it would lose. Whoever observes replaces it with AWS's own error.
pub fn attachments_unread() -> Stall {
    Stall::new(Reason::AwsError, "what is attached to the Auto Scaling group could not be read")
}

pub fn check_read(revision: &Revision) -> Result<(), Stall> {
    match revision.scaling_group() {
        Some(group) if group.attachments == Fetched::Skipped => Err(attachments_unread()),
        _ => Ok(()),
    }
}

/// Gives a successor what its creation could not, and what the old revision has gained since. Says whether it has all.
pub fn complete(
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    carried: &CarriedTags,
    (old, successor): (&Revision, &Revision),
) -> Result<bool, Stall> {
    let mut steps = tags::missing(carried, old, successor);
    if let Some((nodes, group)) = desired_state.nodes.as_ref().zip(successor.scaling_group()) {
        if successor.managed().is_some() {
            check_read(old).and(check_read(successor))?;
        }
        let from = group.options.clone().complete();
        let to = with_inherited(&from, &inherited_options(nodes, old)).complete();
        if from != to {
            let (name, from, to) = (group.name.clone(), Box::new(from), Box::new(to));
            steps.push(Step::Aws(AwsStep::SetScalingOptions { name, from, to }));
        }
    }
    builder.steps.extend_background(tags::missing_on_instances(carried, old, successor));
    let has_all = steps.is_empty();
    builder.steps.extend_independent(steps);
    Ok(has_all)
}
