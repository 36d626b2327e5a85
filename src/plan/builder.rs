//! A plan in the making. The planner's parts add to it, and it puts their steps in a safe order.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use jiff::Timestamp;

use super::access::{self, AccessMode};
use super::{Context, GroupHealth, Plan, Preview, Reason, Stall, facts};
use crate::api::{Disruption, Mode, PlanStep, Taint};
use crate::model::tags::TagEdit;
use crate::model::{AwsStep, ClusterLock, GroupKind, ManagedConfigChange, Resize, Revision, State, Step, Taggable};

#[derive(Default)]
pub struct PlanBuilder {
    pub preview: Preview,
    pub locks: BTreeSet<ClusterLock>,
    pub wake: Option<Timestamp>,
    /// Instances whose nodes are to be cordoned. Every other cordon of drover's is lifted.
    pub cordoned: BTreeSet<String>,
    /// Instances whose nodes are being emptied, with the value of their `draining` annotation.
    pub draining: BTreeMap<String, String>,
    /// Instances whose nodes hold no pod that these `NoExecute` taints would evict.
    pub cleared: BTreeMap<String, Vec<Taint>>,
    /// New instances that the autoscaler must not remove for being empty.
    pub protected: BTreeSet<String>,
    /// Instances that do not match the spec.
    pub outdated: BTreeSet<String>,
    /// Some change that needs new machines or evictions is not done.
    pub unfinished: bool,
    pub available_release: Option<String>,
    /// These, evictions and chores do not make a Ready group unready: the autoscaler makes them a matter of routine.
    pub node_patches: Vec<Step>,
    pub evictions: Vec<Step>,
    /// Steps that nothing waits for.
    pub background_steps: Vec<Step>,
    access: Option<(Vec<Step>, Option<Stall>)>,
    steps: Vec<Step>,
    /// EKS takes one update of a group at a time (EKS-8), so its parts are gathered.
    configs: BTreeMap<String, ManagedConfigChange>,
}

impl PlanBuilder {
    /// Adds a step that the preview already accounts for, or that is mere bookkeeping.
    pub fn push_step(&mut self, step: AwsStep) {
        self.steps.push(Step::Aws(step));
    }

    pub fn extend(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps.extend(steps);
    }

    pub fn preview(&mut self, change: PlanStep) {
        self.preview.disruption = self.preview.disruption.max(change.disruption);
        if !self.preview.changes.contains(&change) {
            self.preview.changes.push(change);
        }
    }

    /// Writes some of drover's own tags on a revision, where they differ.
    pub fn set_state_tags<const N: usize>(&mut self, revision: &Revision, values: [(&str, Option<String>); N]) {
        let mut edit = TagEdit::default();
        for (key, value) in values {
            edit.record(&revision.tags, key, value);
        }
        self.steps.extend(edit.step(taggable(revision)));
    }

    pub fn configure(&mut self, revision: &Revision) -> &mut ManagedConfigChange {
        self.configs.entry(revision.name.clone()).or_default()
    }

    pub fn is_configuring(&self, revision: &Revision) -> bool {
        self.configs.get(&revision.name).is_some_and(|change| *change != ManagedConfigChange::default())
    }

    pub fn wake_at(&mut self, time: Option<Timestamp>) {
        self.wake = self.wake.into_iter().chain(time).min();
    }

    /// Sets the bounds, and the desired size if it must move. Says whether the group is there already.
    pub fn resize(&mut self, revision: &Revision, min: i32, max: i32, desired: i32) -> bool {
        let live = revision.sizes();
        if (live.min, live.max, live.desired) == (min, max, desired) {
            return true;
        }
        // EKS checks the bounds against its own copy of the desired size, which can lag (EKS-16, EKS-17).
        let checked = revision.managed().map_or(live.desired, |group| group.sizes.desired);
        let send = desired != live.desired || !(min..=max).contains(&checked);
        let sizes = Some(Resize { min, max, desired: send.then_some(desired) });
        match &revision.kind {
            GroupKind::Managed(_) => self.configure(revision).sizes = sizes,
            GroupKind::SelfManaged(_) => {
                self.push_step(AwsStep::UpdateScalingGroup {
                    name: revision.name.clone(),
                    sizes,
                    launch: None,
                    subnets: None,
                });
            }
            GroupKind::Fargate(_) => return true,
        }
        false
    }

    /// Plans roles and mappings, once a pass. Says whether what is wanted of them holds.
    pub fn access(&mut self, cx: &Context<'_>, own: &[&Revision], mode: AccessMode<'_>) -> bool {
        let planned = access::plan(cx, own, mode);
        self.locks.extend(planned.locks);
        self.access = Some((planned.steps, planned.stall));
        planned.ready
    }

    pub fn has_planned_access(&self) -> bool {
        self.access.is_some()
    }

    pub fn finish(mut self, cx: &Context<'_>, own: &[&Revision], health: GroupHealth) -> Plan {
        if !self.has_planned_access() && health != GroupHealth::Finalized {
            self.access(cx, own, AccessMode::Keep);
        }
        let (mut steps, access_stall) = self.access.take().unwrap_or_default();
        steps.iter().for_each(|step| self.preview(step.describe()));
        self.configs.retain(|_, change| *change != ManagedConfigChange::default());
        let busy = !steps.is_empty() || !self.steps.is_empty() || !self.configs.is_empty();
        let correcting = !self.node_patches.is_empty() || !self.background_steps.is_empty();

        // Mappings come first and nodes second, so that no failing AWS call holds up their repair.
        steps.append(&mut self.node_patches);
        steps.append(&mut self.evictions);
        steps.append(&mut self.steps);
        for (name, change) in std::mem::take(&mut self.configs) {
            if own.iter().any(|revision| revision.name == name && revision.takes_updates()) {
                steps.push(Step::Aws(AwsStep::UpdateManagedConfig { name, change: Box::new(change) }));
            }
        }
        steps.append(&mut self.background_steps);

        let mut health = match (health, access_stall) {
            (GroupHealth::Stalled(stall), _) | (_, Some(stall)) => GroupHealth::Stalled(stall),
            (GroupHealth::Ready(_), _) if busy || (correcting && !cx.request.was_ready) => {
                GroupHealth::Progressing(Reason::Updating, "applying changes in place".to_owned())
            }
            (health, _) => health,
        };
        if cx.request.policy.mode == Mode::Observe {
            steps.clear();
            self.locks.clear();
            health = self.observed(cx, own, health);
        }
        let settled = !self.unfinished && self.preview.changes.is_empty();
        Plan {
            steps,
            health,
            up_to_date: settled
                && own.iter().any(|revision| revision.state != State::Creating && !revision.is_being_deleted()),
            facts: facts::gather(cx, own, &self),
            locks: self.locks,
            preview: self.preview,
            wake: self.wake,
        }
    }

    fn observed(&self, cx: &Context<'_>, own: &[&Revision], health: GroupHealth) -> GroupHealth {
        let found = if own.is_empty() { cx.aws.revisions.first() } else { own.first().copied() };
        let serving = found.is_some_and(|revision| super::health::is_serving(cx, revision));
        match (health, self.preview.changes.len()) {
            (health @ (GroupHealth::Stalled(_) | GroupHealth::Finalized), _) | (health @ GroupHealth::Ready(_), 0) => {
                health
            }
            (_, 0) if serving => GroupHealth::Ready("observed to match the spec".to_owned()),
            (_, changes) => GroupHealth::Gated {
                reason: Reason::Observing,
                message: format!("mode is Observe, so the {changes} change(s) in status.plan are not made"),
                serving,
            },
        }
    }
}

pub fn taggable(revision: &Revision) -> Taggable {
    match revision.kind {
        GroupKind::SelfManaged(_) => Taggable::ScalingGroup(revision.name.clone()),
        _ => Taggable::Eks(revision.arn.clone()),
    }
}

/// A line of the preview about a whole resource.
pub fn action(action: &str, resource: &str, disruption: Disruption) -> PlanStep {
    PlanStep { action: action.to_owned(), resource: resource.to_owned(), field: None, from: None, to: None, disruption }
}

/// A line of the preview about one field.
pub fn edit(
    resource: &str,
    field: &str,
    from: Option<impl Display>,
    to: Option<impl Display>,
    disruption: Disruption,
) -> PlanStep {
    let verb = if disruption == Disruption::Replace { "Replace" } else { "Update" };
    PlanStep {
        field: Some(field.to_owned()),
        from: from.map(|from| from.to_string()),
        to: to.map(|to| to.to_string()),
        ..action(verb, resource, disruption)
    }
}
