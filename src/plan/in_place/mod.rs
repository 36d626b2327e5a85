//! Edits that disrupt nothing, and so never wait.

mod eks;
mod launch;
mod options;
mod prune;
mod tagging;

pub use self::eks::registration_differs;
pub use self::launch::launch;
pub use self::options::{option_keys, wanted_options};
pub use self::prune::prune;
pub use self::tagging::{group_tags, template_tags};
use super::Context;
use super::builder::Draft;
use super::desired::Goal;
use super::ownership::is_made_by_drover;
use super::taints::{self, NoExecute};
use crate::model::{Detail, Revision, State, tags};

/// A revision's tags and options, and the tags of what it runs.
pub fn settings(cx: &Context<'_>, draft: &mut Draft, goal: &Goal<'_>, revision: &Revision) {
    tagging::keep(cx, draft, goal, revision);
    let Some(nodes) = &goal.nodes else { return };
    let no_execute = NoExecute::of(cx, goal, revision);
    let in_step = match &revision.detail {
        Detail::Managed(group) if revision.state != State::CreateFailed => {
            eks::keep(cx, draft, nodes, (revision, group), &no_execute.pending)
        }
        Detail::SelfManaged(group) => options::keep(draft, nodes, revision, group),
        _ => false,
    };
    draft.remember(revision, [(tags::NO_EXECUTE, taints::tag(no_execute.applied))]);
    // Only now, so that a kill forgets no setting that is still drover's to take back.
    if in_step {
        draft.remember(revision, [(tags::OPTION_KEYS, option_keys(goal, is_made_by_drover(revision)))]);
    }
}
