//! How a live revision differs from the goal in ways that need new machines.

mod managed;
mod matcher;
mod self_managed;
mod template;

use std::collections::BTreeSet;
use std::fmt::Display;

pub use self::matcher::Mold;
pub use self::self_managed::rebalances;
use super::access::RoleArn;
use super::builder::{Draft, edit};
use super::desired::Goal;
use super::{Context, Stall};
use crate::api::{Disruption, FargateSelector, MAX_TAG_VALUE, PlanStep, ROLL_ANNOTATION, Strategy};
use crate::model::state::Previous;
use crate::model::{Detail, Revision, State, list, tags};

#[derive(Default)]
pub struct Change {
    resource: String,
    lines: Vec<PlanStep>,
    /// The instances that it replaces.
    pub outdated: BTreeSet<String>,
    user_data: Option<(String, String)>,
}

/// A change, with the goal that it leads to.
pub struct Assessment<'a> {
    pub change: Change,
    pub goal: Goal<'a>,
    /// It moves to another Kubernetes version only because EKS creates no group at the old one (EKS-13).
    pub forces_upgrade: bool,
}

impl Change {
    pub fn kind(&self) -> Disruption {
        self.lines.iter().map(|line| line.disruption).max().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn show(&self, draft: &mut Draft) {
        self.lines.iter().for_each(|line| draft.show(line.clone()));
        draft.outdated.extend(self.outdated.iter().cloned());
        draft.preview.user_data = draft.preview.user_data.take().or_else(|| self.user_data.clone());
    }

    pub fn add(&mut self, field: &str, from: Option<impl Display>, to: Option<impl Display>, disruption: Disruption) {
        self.lines.push(edit(&self.resource, field, from, to, disruption));
    }

    fn add_if_differs<T: Display + PartialEq>(
        &mut self,
        field: &str,
        from: Option<T>,
        to: Option<T>,
        kind: Disruption,
    ) {
        if from != to {
            self.add(field, from, to, kind);
        }
    }

    fn add_roll_request(&mut self, goal: &Goal<'_>, revision: &Revision, kind: Disruption) {
        self.add_if_differs(ROLL_ANNOTATION, revision.tags.get(tags::ROLL), goal.roll.as_ref(), kind);
    }

    fn make_replacement(&mut self, revision: &Revision) {
        for line in &mut self.lines {
            *line = edit(
                &line.resource,
                line.field.as_deref().unwrap_or_default(),
                line.from.take(),
                line.to.take(),
                Disruption::Replace,
            );
        }
        self.outdated = revision.instances().map(|instance| instance.id.clone()).collect();
    }
}

pub fn differences(cx: &Context<'_>, goal: &Goal<'_>, own: &[&Revision], revision: &Revision) -> Result<Change, Stall> {
    let mut change = Change { resource: revision.name.clone(), ..Change::default() };
    match (&revision.detail, &goal.nodes) {
        (Detail::Managed(group), Some(nodes)) => {
            managed::compare(cx, goal, nodes, own, (revision, group), &mut change)?
        }
        (Detail::SelfManaged(group), Some(nodes)) => {
            self_managed::compare(cx, goal, nodes, (revision, group), &mut change)?
        }
        (Detail::Fargate(selectors), _) => {
            let describe = |selectors: &[FargateSelector]| list(selectors.iter().map(describe_selector));
            change.add_if_differs("selectors", describe(selectors), describe(goal.selectors()), Disruption::Replace);
        }
        _ => {}
    }
    if !matches!(revision.detail, Detail::SelfManaged(_)) {
        change.add_if_differs("subnetIDs", list(&revision.subnet_ids), list(&goal.subnet_ids), Disruption::Replace);
        if revision.role_arn.as_deref().is_some_and(|live| !RoleArn::new(live).is(&goal.identity.role_arn)) {
            change.add("iam.roleARN", revision.role_arn.as_ref(), Some(&goal.identity.role_arn), Disruption::Replace);
        }
    }
    // Only a generated template can be given a new version that differs in nothing.
    if !goal.generates() {
        change.add_roll_request(goal, revision, Disruption::Replace);
    }
    Ok(change)
}

pub fn assess<'a>(
    cx: &Context<'a>,
    goal: &Goal<'a>,
    own: &[&Revision],
    revision: &Revision,
) -> Result<Assessment<'a>, Stall> {
    let change = differences(cx, goal, own, revision)?;
    let no_way_back = Previous::launched_by(cx.cloud, revision).is_some_and(|it| it.to_string().len() > MAX_TAG_VALUE);
    let cannot_roll =
        cx.request.policy.rollout.strategy == Strategy::Replace || no_way_back || revision.state == State::CreateFailed;
    let replaces = change.kind() == Disruption::Replace || (cannot_roll && !change.is_empty());
    let next = Goal::new(cx, goal.group, own, replaces)?;
    let version = |goal: &Goal<'_>| Some(goal.nodes.as_ref()?.image.pin()?.version);
    let forces_upgrade = version(&next) != version(goal);
    let mut change = if replaces { differences(cx, &next, own, revision)? } else { change };
    if replaces {
        change.make_replacement(revision);
    }
    Ok(Assessment { change, goal: next, forces_upgrade })
}

fn describe_selector(selector: &FargateSelector) -> String {
    let labels = list(selector.labels.iter().map(|(key, value)| format!("{key}={value}")));
    format!("{}{}", selector.namespace, labels.map(|labels| format!(" ({labels})")).unwrap_or_default())
}
