//! A plan's steps, gathered by what they are for and then put in a safe order.

use std::collections::BTreeMap;

use crate::model::{AwsStep, GroupKind, ManagedConfigChange, NodePatch, Resize, Revision, Sizes, Step, TargetStep};

#[derive(Default)]
pub struct Steps {
    /// For roles and their mappings. `None` until those have been planned.
    access: Option<Vec<Step>>,
    node_patches: Vec<Step>,
    evictions: Vec<Step>,
    calls: Vec<Step>,
    /// EKS takes one update of a group at a time (EKS-8), so its parts are gathered, by the group's name.
    configs: BTreeMap<String, ManagedConfigChange>,
    /// Steps that nothing waits for.
    background: Vec<Step>,
}

/// A point among the calls to AWS.
#[derive(Clone, Copy)]
pub struct Position(usize);

impl Steps {
    pub fn push(&mut self, step: Step) {
        self.calls.push(step);
    }

    pub fn extend(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.calls.extend(steps);
    }

    /// The point after the calls so far.
    pub fn position(&self) -> Position {
        Position(self.calls.len())
    }

    /// Adds steps that must run before the calls that were added since `position`.
    pub fn insert(&mut self, Position(index): Position, steps: impl IntoIterator<Item = Step>) {
        self.calls.splice(index..index, steps);
    }

    pub fn extend_background(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.background.extend(steps);
    }

    pub fn push_eviction(&mut self, step: TargetStep) {
        self.evictions.push(Step::Target(step));
    }

    pub fn push_node_patch(&mut self, patch: NodePatch) {
        self.node_patches.push(Step::Target(TargetStep::PatchNode(Box::new(patch))));
    }

    pub(super) fn set_access(&mut self, steps: Vec<Step>) {
        self.access = Some(steps);
    }

    pub fn access(&self) -> Option<&[Step]> {
        self.access.as_deref()
    }

    /// The one UpdateNodegroupConfig call for a managed group, to add to.
    pub fn configure(&mut self, revision: &Revision) -> &mut ManagedConfigChange {
        self.configs.entry(revision.name.clone()).or_default()
    }

    pub fn is_configuring(&self, revision: &Revision) -> bool {
        self.configs.get(&revision.name).is_some_and(|change| !change.is_empty())
    }

    /// Sets the bounds, and the desired size if it must move. Says whether the group has these sizes already.
    pub fn resize(&mut self, revision: &Revision, to: Sizes) -> bool {
        let (live, Sizes { min, max, desired }) = (revision.sizes(), to);
        if live == to {
            return true;
        }
        // EKS checks the bounds against its own copy of the desired size, which can lag (EKS-16, EKS-17).
        let checked = revision.managed().map_or(live.desired, |group| group.sizes.desired);
        let send = desired != live.desired || !(min..=max).contains(&checked);
        let sizes = Some(Resize { min, max, desired: send.then_some(desired) });
        match &revision.kind {
            GroupKind::Managed(_) => self.configure(revision).sizes = sizes,
            GroupKind::SelfManaged(_) => {
                let name = revision.name.clone();
                self.push(Step::Aws(AwsStep::UpdateScalingGroup { name, sizes, launch: None, subnets: None }));
            }
            GroupKind::Fargate(_) => return true,
        }
        false
    }

    /// Whether the group, its role or its mapping is being changed.
    pub fn changes_group(&self) -> bool {
        self.access.as_ref().is_some_and(|steps| !steps.is_empty())
            || !self.calls.is_empty()
            || self.configs.values().any(|change| !change.is_empty())
    }

    /// Whether single nodes or instances are being corrected, as is routine when an autoscaler adds them.
    pub fn corrects_nodes(&self) -> bool {
        !self.node_patches.is_empty() || !self.background.is_empty()
    }

    /// Mappings come first and nodes second, so that no failing call to AWS holds up their repair.
    pub fn in_order(self, own: &[&Revision]) -> Vec<Step> {
        let takes_updates = |name: &str| own.iter().any(|revision| revision.name == name && revision.takes_updates());
        let configs = self.configs.into_iter().filter(|(name, change)| !change.is_empty() && takes_updates(name));
        let configs = configs.map(|(name, change)| AwsStep::UpdateManagedConfig { name, change: Box::new(change) });
        let mut steps = self.access.unwrap_or_default();
        steps.extend(self.node_patches);
        steps.extend(self.evictions);
        steps.extend(self.calls);
        steps.extend(configs.map(Step::Aws));
        steps.extend(self.background);
        steps
    }
}
