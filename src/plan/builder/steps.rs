//! A plan's steps, gathered by what they are for and then put in a safe order.

use std::collections::BTreeMap;

use crate::model::{
    AwsStep, GroupKind, Launch, ManagedConfigChange, NodePatch, PodHost, Resize, Revision, Sizes, Step, TargetStep,
};
use crate::plan::StepList;

#[derive(Default)]
pub struct Steps {
    /// For roles and their mappings. `None` until those have been planned.
    access: Option<Vec<Step>>,
    node_patches: Vec<NodePatch>,
    evictions: Vec<(PodHost, TargetStep)>,
    /// Evictions that are expected to be refused.
    asks: Vec<(PodHost, TargetStep)>,
    /// Sequences of calls that depend on nothing else, and on which nothing else depends.
    independent: Vec<Vec<Step>>,
    /// The calls that change the group's nodes or size. Each depends on the one before.
    calls: Vec<Step>,
    /// EKS takes one update of a group at a time (EKS-8), so its parts are gathered, by the group's name.
    configs: BTreeMap<String, ManagedConfigChange>,
    resized: Vec<Resized>,
    /// Calls that depend on `calls`, and on the update that sets the sizes of a managed group.
    after_resize: Vec<Step>,
    /// Steps that nothing waits for.
    background: Vec<Step>,
}

/// A group whose sizes are being set.
struct Resized {
    name: String,
    /// The independent sequence that sets them, if it is not `calls`.
    sequence: Option<usize>,
}

/// A point among the calls to AWS.
#[derive(Clone, Copy)]
pub struct Position {
    calls: usize,
    resized: usize,
}

impl Steps {
    pub fn push(&mut self, step: Step) {
        self.calls.push(step);
    }

    pub fn extend(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.calls.extend(steps);
    }

    /// The point after the calls so far.
    pub fn position(&self) -> Position {
        Position { calls: self.calls.len(), resized: self.resized.len() }
    }

    /// Adds steps that must run before the calls that were added since `position`.
    pub fn insert(&mut self, position: Position, steps: impl IntoIterator<Item = Step>) {
        self.calls.splice(position.calls..position.calls, steps);
    }

    /// Makes the calls since `position` a sequence of their own, whose failure holds up no other call.
    pub(super) fn detach(&mut self, position: Position) {
        for resized in self.resized.iter_mut().skip(position.resized) {
            resized.sequence = Some(self.independent.len());
        }
        self.independent.push(self.calls.split_off(position.calls));
    }

    /// Drops the calls and evictions so far, for a change that is given up.
    pub fn discard_calls(&mut self) {
        self.calls.clear();
        self.evictions.clear();
        self.asks.clear();
    }

    /// Adds calls whose failure holds up no other call.
    pub fn extend_independent(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.independent.extend(steps.into_iter().map(|step| vec![step]));
    }

    pub fn extend_after_resize(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.after_resize.extend(steps);
    }

    pub fn extend_background(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.background.extend(steps);
    }

    pub fn push_eviction(&mut self, host: &PodHost, step: TargetStep) {
        self.evictions.push((host.clone(), step));
    }

    pub fn push_ask(&mut self, host: &PodHost, step: TargetStep) {
        self.asks.push((host.clone(), step));
    }

    pub fn evicts(&self) -> bool {
        !self.evictions.is_empty()
    }

    pub fn push_node_patch(&mut self, patch: NodePatch) {
        self.node_patches.push(patch);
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

    /// Drops the update of a managed group that is about to be deleted.
    pub fn cancel_configuration(&mut self, revision: &Revision) {
        self.configs.remove(&revision.name);
    }

    pub fn is_resizing(&self, revision: &Revision) -> bool {
        self.resized.iter().any(|resized| resized.name == revision.name)
    }

    /// Sets the bounds, and the desired size if it must move. Says whether the group has these sizes already.
    pub fn resize(&mut self, revision: &Revision, to: Sizes) -> bool {
        if revision.sizes() == to || !revision.has_instances() {
            return true;
        }
        self.resize_and_launch(revision, to, None);
        false
    }

    /// Sets the sizes, and in the same call what an Auto Scaling group launches.
    pub fn resize_and_launch(&mut self, revision: &Revision, to: Sizes, launch: Option<Launch>) {
        self.send_sizes(revision, to, to.desired != revision.sizes().desired, launch);
    }

    /// Sets the bounds of a group whose desired size is `to.desired` once the calls so far have been made.
    pub fn set_bounds(&mut self, revision: &Revision, to: Sizes) {
        self.send_sizes(revision, to, false, None);
    }

    fn send_sizes(&mut self, revision: &Revision, to: Sizes, moves_desired: bool, launch: Option<Launch>) {
        let Sizes { min, max, desired } = to;
        // EKS checks the bounds against its own copy of the desired size, which can lag (EKS-16, EKS-17).
        let would_be_refused = revision.managed().is_some_and(|group| !(min..=max).contains(&group.sizes.desired));
        let sizes = Some(Resize { min, max, desired: (moves_desired || would_be_refused).then_some(desired) });
        self.resized.push(Resized { name: revision.name.clone(), sequence: None });
        if let GroupKind::Managed(_) = revision.kind {
            self.configure(revision).sizes = sizes;
        } else {
            self.push(Step::Aws(AwsStep::UpdateScalingGroup {
                name: revision.name.clone(),
                sizes,
                launch,
                subnets: None,
            }));
        }
    }

    /// Whether the group, its role or its mapping is being changed.
    pub fn changes_group(&self) -> bool {
        self.access.as_ref().is_some_and(|steps| !steps.is_empty())
            || self.independent.iter().any(|sequence| !sequence.is_empty())
            || !self.calls.is_empty()
            || self.configs.values().any(|change| !change.is_empty())
    }

    /// Whether single nodes or instances are being corrected, as is routine when an autoscaler adds them.
    pub fn corrects_nodes(&self) -> bool {
        !self.node_patches.is_empty() || !self.background.is_empty()
    }

    /// Mappings come first and nodes second, so that their repair waits for no call to AWS.
    pub fn in_order(self, own: &[&Revision]) -> StepList {
        let mut list = StepList::default();
        list.add_sequence(None, self.access.unwrap_or_default());
        let mut patched = BTreeMap::new();
        for patch in self.node_patches {
            let host = PodHost::Node(patch.name.clone());
            patched.insert(host, list.add_sequence(None, [Step::Target(TargetStep::PatchNode(Box::new(patch)))]));
        }
        // A node's patch records whose pods are about to be evicted.
        for (host, eviction) in self.evictions.into_iter().chain(self.asks) {
            list.add_sequence(patched.get(&host).copied().flatten(), [Step::Target(eviction)]);
        }
        let sequence_ends: Vec<_> =
            self.independent.into_iter().map(|sequence| list.add_sequence(None, sequence)).collect();
        let last_call = list.add_change(None, self.calls);
        let mut last_resize = last_call;
        for (name, change) in self.configs {
            let Some(revision) = own.iter().find(|revision| revision.name == name) else { continue };
            if change.is_empty() || !revision.takes_updates() {
                continue;
            }
            let Some(sizes) = change.sizes else {
                list.add_sequence(None, [update_config(name, change)]);
                continue;
            };
            let sequence = self.resized.iter().rfind(|resized| resized.name == name).and_then(|it| it.sequence);
            let update = [update_config(name, with_sizes(revision, change, sizes))];
            match sequence.and_then(|index| sequence_ends.get(index)) {
                Some(end) => _ = list.add_sequence(*end, update),
                None => last_resize = list.add_change(last_call, update),
            }
        }
        list.add_change(last_resize, self.after_resize);
        for step in self.background {
            list.add_sequence(None, [step]);
        }
        list
    }
}

fn update_config(name: String, change: ManagedConfigChange) -> Step {
    Step::Aws(AwsStep::UpdateManagedConfig { name, change: Box::new(change) })
}

/// Sizes that a rollout or the workloads wait for are sent alone, so that a label which EKS refuses cannot hold them up.
fn with_sizes(revision: &Revision, change: ManagedConfigChange, sizes: Resize) -> ManagedConfigChange {
    let moves_desired = sizes.desired.is_some_and(|desired| desired != revision.sizes().desired);
    if moves_desired || revision.stored().has_rollout() {
        return ManagedConfigChange { sizes: Some(sizes), ..ManagedConfigChange::default() };
    }
    change
}
