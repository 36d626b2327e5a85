//! `NoExecute` taints, which evict without asking a budget. A node gets one only once it holds no pod that it would hit.

use super::builder::{PlanBuilder, edit};
use super::desired::DesiredState;
use super::nodes::{self, Purpose};
use super::{Context, GroupHealth, Reason, Stall, resize};
use crate::api::{Disruption, Taint};
use crate::bootstrap;
use crate::model::digest::KeySet;
use crate::model::state::{AppliedConfig, RolloutRecord};
use crate::model::{Instance, Revision, list, tags};

pub fn tag<'a>(taints: impl IntoIterator<Item = &'a Taint>) -> Option<String> {
    KeySet::of(taints.into_iter().map(ToString::to_string)).tag_value()
}

/// The goal's `NoExecute` taints, by whether they have been let loose on a revision.
pub struct NoExecute<'a> {
    pub applied: Vec<&'a Taint>,
    pub pending: Vec<&'a Taint>,
}

impl<'a> NoExecute<'a> {
    pub fn of(cx: &Context<'_>, desired_state: &'a DesiredState<'_>, revision: &Revision) -> Self {
        let recorded = KeySet::parse(revision.tags.get(tags::NO_EXECUTE));
        let boots_with = |taint: &Taint| {
            let version = revision.template().and_then(|template| cx.aws.template_version(template));
            let user_data = version.and_then(|(_, version)| version.data.user_data.as_deref());
            user_data.is_some_and(|text| bootstrap::inspect(text).taints.contains(taint))
        };
        let (applied, pending) = desired_state.no_execute_taints().partition(|taint| {
            // A template can keep a taint that its nodes have lost, so it speaks only for those that cannot be seen.
            let unseen_have_it = revision.instances().all(|it| cx.node(it).is_some())
                || (boots_with(taint) && (cx.target.is_some() || AppliedConfig::of(revision).is_none()));
            recorded.contains(&taint.to_string())
                || revision.managed().is_some_and(|group| group.taints.contains(taint))
                || (lacking(cx, revision, &[taint]).is_empty() && unseen_have_it)
        });
        Self { applied, pending }
    }

    pub fn show(&self, builder: &mut PlanBuilder, revision: &Revision) {
        if let Some(pending) = list(&self.pending) {
            builder.preview(edit(&revision.name, "taints", None::<&str>, Some(pending), Disruption::Evict));
        }
    }
}

fn lacking<'a>(cx: &Context<'_>, revision: &'a Revision, taints: &[&Taint]) -> Vec<&'a Instance> {
    let lacks = |instance: &&Instance| {
        cx.node(instance).is_some_and(|node| !taints.iter().all(|taint| node.taints.contains(taint)))
    };
    revision.instances().filter(lacks).collect()
}

/// Makes way for `taints` on the nodes that lack them, a few at a time. `None` once no node does.
pub fn spread(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    taints: &[&Taint],
) -> Result<Option<GroupHealth>, Stall> {
    let lacking = lacking(cx, revision, taints);
    if lacking.is_empty() {
        return Ok(None);
    }
    let weight = lacking.iter().map(|instance| instance.weight).max().unwrap_or(1);
    let mut batch = nodes::victims(cx, &lacking, resize::batch_size(cx, revision.sizes().desired).max(weight));
    if RolloutRecord::of(&revision.tags).is_some_and(|rollout| rollout.slot_released) {
        batch.retain(|instance| nodes::is_started(cx, instance));
    }
    let drained = nodes::drain(cx, builder, &batch, Purpose::Taints(taints))?;
    for instance in drained.empty {
        builder.cordoned.remove(&instance.id);
        builder.draining.remove(&instance.id);
        builder.cleared.insert(instance.id.clone(), taints.iter().copied().cloned().collect());
    }
    Ok(drained.waiting.or_else(|| Some(GroupHealth::Progressing(Reason::Draining, "tainting nodes".to_owned()))))
}
