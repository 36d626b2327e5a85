//! `NoExecute` taints, which evict without asking a budget. A node gets one only once it holds no pod that it would hit.

use super::builder::{NodeIntent, PlanBuilder, edit};
use super::desired::DesiredState;
use super::nodes::{self, Ending, Purpose, Rules};
use super::{Context, GroupHealth, Reason, Stall, Wait};
use crate::api::{Disruption, Taint};
use crate::bootstrap;
use crate::model::digest::KeySet;
use crate::model::{Instance, Revision, list};

/// The value of the `no-execute` tag for these taints.
pub fn keys<'a>(taints: impl IntoIterator<Item = &'a Taint>) -> KeySet {
    KeySet::of(taints.into_iter().map(ToString::to_string))
}

/// The spec's `NoExecute` taints, by whether they are in force on a revision or must still pass the gates. One that
/// someone has lifted from a node must pass them again.
pub struct NoExecute<'a> {
    pub applied: Vec<&'a Taint>,
    pub pending: Vec<&'a Taint>,
}

impl<'a> NoExecute<'a> {
    pub fn of(cx: &Context<'_>, desired_state: &'a DesiredState<'_>, revision: &Revision) -> Self {
        let (applied, pending) = desired_state
            .no_execute_taints()
            .partition(|taint| !nodes::is_lifted(cx, revision, taint) && is_in_force(cx, revision, taint));
        Self { applied, pending }
    }

    pub fn preview(&self, builder: &mut PlanBuilder, revision: &Revision) {
        if let Some(pending) = list(&self.pending) {
            builder.preview(edit(&revision.name, "taints", None::<&str>, Some(pending), Disruption::Evict));
        }
    }
}

fn is_in_force(cx: &Context<'_>, revision: &Revision, taint: &Taint) -> bool {
    let stored = revision.stored();
    let is_stored = stored.no_execute.contains(&taint.to_string());
    // EKS taints all of a group's nodes at once, also those that have joined and taken pods since the tag was written.
    if revision.managed().map_or(is_stored, |group| group.taints.contains(taint)) {
        return true;
    }
    if !lacking(cx, revision, &[taint]).is_empty() {
        return false;
    }
    if is_stored || revision.instances().all(|instance| cx.node(instance).is_some()) {
        return true;
    }
    // A template can keep a taint that its nodes have lost, so it speaks only for instances whose nodes cannot be seen.
    let version = revision.template().and_then(|template| cx.aws.template_version(template));
    let user_data = version.and_then(|(_, version)| version.data.user_data.as_deref());
    (cx.target.is_some() || stored.config.is_none())
        && user_data.is_some_and(|text| bootstrap::inspect(text).taints.contains(taint))
}

fn lacking<'a>(cx: &Context<'_>, revision: &'a Revision, taints: &[&Taint]) -> Vec<&'a Instance> {
    let lacks = |instance: &&Instance| {
        cx.node(instance).is_some_and(|node| !taints.iter().all(|taint| node.taints.contains(taint)))
    };
    revision.running().filter(lacks).collect()
}

/// Drains and taints the nodes that lack `taints`, `maxUnavailable` at a time.
pub fn spread(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    taints: &[&Taint],
) -> Result<Wait, Stall> {
    let lacking = lacking(cx, revision, taints);
    if lacking.is_empty() {
        return Ok(Wait::Done);
    }
    lacking.iter().for_each(|instance| builder.nodes.set(instance, NodeIntent::Avoid { zone_size: None }));
    let batch = cx.max_unavailable(revision.sizes().desired);
    // A held node stays cordoned, and no node is added in its place.
    let rules = Rules {
        may_begin: revision.stored().rollout.as_ref().is_none_or(|record| !record.slot_released),
        unready_go_at_once: false,
        ..Rules::new(Purpose::Taints(taints), Ending::InTurn, batch)
    };
    let report = nodes::drain(cx, builder, &lacking, rules)?.report;
    Ok(Wait::Pending(report.unwrap_or(GroupHealth::progressing(Reason::Draining, "tainting nodes"))))
}
