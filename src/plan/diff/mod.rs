//! How a live revision differs from the desired state in settings that need new instances.

mod managed;
mod matcher;
mod self_managed;
mod template;

use std::collections::BTreeSet;
use std::fmt::Display;

pub use self::matcher::LaunchMatcher;
pub use self::self_managed::rebalances;
use super::access::RoleArn;
use super::builder::{PlanBuilder, edit};
use super::desired::DesiredState;
use super::{Context, Stall};
use crate::api::{Disruption, FargateSelector, MAX_TAG_VALUE, PlanStep, ROLL_ANNOTATION, Strategy};
use crate::model::{GroupKind, Revision, State, list};

#[derive(Default)]
pub struct Diff {
    resource: String,
    lines: Vec<PlanStep>,
    /// The instances that it replaces.
    outdated: BTreeSet<String>,
    user_data: Option<(String, String)>,
}

/// The differences, with the desired state that a roll or a replacement would build.
pub struct DiffResult<'a> {
    pub diff: Diff,
    pub desired_state: DesiredState<'a>,
    /// It moves to another Kubernetes version only because EKS creates no group at the old one (EKS-13).
    pub forces_upgrade: bool,
}

impl Diff {
    pub fn kind(&self) -> Disruption {
        self.lines.iter().map(|line| line.disruption).max().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn node_count(&self) -> i32 {
        i32::try_from(self.outdated.len()).unwrap_or(i32::MAX)
    }

    pub fn preview(&self, builder: &mut PlanBuilder) {
        self.lines.iter().for_each(|line| builder.preview(line.clone()));
        builder.set_outdated(self.outdated.iter().cloned());
        builder.preview_user_data(self.user_data.clone());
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

    fn add_roll_request(&mut self, desired_state: &DesiredState<'_>, revision: &Revision, kind: Disruption) {
        self.add_if_differs(ROLL_ANNOTATION, revision.stored().roll.as_ref(), desired_state.roll.as_ref(), kind);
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

pub fn differences(
    cx: &Context<'_>,
    desired_state: &DesiredState<'_>,
    own: &[&Revision],
    revision: &Revision,
) -> Result<Diff, Stall> {
    let mut diff = Diff { resource: revision.name.clone(), ..Diff::default() };
    match (&revision.kind, &desired_state.nodes) {
        (GroupKind::Managed(group), Some(nodes)) => {
            managed::compare(cx, desired_state, nodes, own, (revision, group), &mut diff)?
        }
        (GroupKind::SelfManaged(group), Some(nodes)) => {
            self_managed::compare(cx, desired_state, nodes, (revision, group), &mut diff)?
        }
        (GroupKind::Fargate(selectors), _) => {
            let describe = |selectors: &[FargateSelector]| list(selectors.iter().map(describe_selector));
            diff.add_if_differs(
                "selectors",
                describe(selectors),
                describe(desired_state.selectors()),
                Disruption::Replace,
            );
        }
        _ => {}
    }
    if !matches!(revision.kind, GroupKind::SelfManaged(_)) {
        diff.add_if_differs(
            "subnetIDs",
            list(&revision.subnet_ids),
            list(&desired_state.subnet_ids),
            Disruption::Replace,
        );
        if revision.role_arn.as_deref().is_some_and(|live| !RoleArn::new(live).is(&desired_state.identity.role_arn)) {
            diff.add(
                "iam.roleARN",
                revision.role_arn.as_ref(),
                Some(&desired_state.identity.role_arn),
                Disruption::Replace,
            );
        }
    }
    // Only a generated template can be given a new version that differs in nothing.
    if !desired_state.generates() {
        diff.add_roll_request(desired_state, revision, Disruption::Replace);
    }
    Ok(diff)
}

/// What it takes to bring a revision to the spec: nothing, a roll, or a replacement.
pub fn compare<'a>(
    cx: &Context<'a>,
    desired_state: &DesiredState<'a>,
    revision: &Revision,
) -> Result<DiffResult<'a>, Stall> {
    let own = [revision];
    let mut diff = differences(cx, desired_state, &own, revision)?;
    let replaces = diff.kind() == Disruption::Replace || (!diff.is_empty() && !can_roll(cx, revision));
    let next = desired_state.for_revisions(cx, &own, replaces)?;
    if replaces {
        diff = differences(cx, &next, &own, revision)?;
        diff.make_replacement(revision);
    }
    let version = |state: &DesiredState<'_>| Some(state.nodes.as_ref()?.image.pin()?.version);
    Ok(DiffResult { diff, forces_upgrade: version(&next) != version(desired_state), desired_state: next })
}

fn can_roll(cx: &Context<'_>, revision: &Revision) -> bool {
    let can_store_rollback = cx.aws.launch_settings(revision).is_none_or(|it| it.to_string().len() <= MAX_TAG_VALUE);
    cx.request.policy.rollout.strategy == Strategy::Rolling
        && can_store_rollback
        && revision.state != State::CreateFailed
}

fn describe_selector(selector: &FargateSelector) -> String {
    let labels = list(selector.labels.iter().map(|(key, value)| format!("{key}={value}")));
    format!("{}{}", selector.namespace, labels.map(|labels| format!(" ({labels})")).unwrap_or_default())
}
