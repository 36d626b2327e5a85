//! A plan's steps in the order to take them, with what each one depends on.

use std::collections::BTreeSet;
use std::ops::Deref;

use crate::model::{Step, TargetStep};

/// A step that fails holds up only the steps that depend on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepList {
    steps: Vec<Step>,
    /// For each step, the index of the earlier step that must have succeeded first.
    after: Vec<Option<usize>>,
    /// The indexes of the steps that move the change of nodes on.
    change: BTreeSet<usize>,
}

impl StepList {
    /// Adds steps of which each depends on the one before, and the first on `after`. Returns the last one's index.
    pub fn add_sequence(&mut self, mut after: Option<usize>, steps: impl IntoIterator<Item = Step>) -> Option<usize> {
        for step in steps {
            self.after.push(after.replace(self.steps.len()));
            self.steps.push(step);
        }
        after
    }

    /// As `add_sequence`, for steps that move the change of nodes on.
    pub(super) fn add_change(&mut self, after: Option<usize>, steps: impl IntoIterator<Item = Step>) -> Option<usize> {
        let first = self.steps.len();
        let last = self.add_sequence(after, steps);
        self.change.extend(first..self.steps.len());
        last
    }

    /// Whether a step must be skipped, given the indexes of the earlier steps that failed or were skipped.
    pub fn is_blocked(&self, index: usize, not_done: &BTreeSet<usize>) -> bool {
        self.after.get(index).copied().flatten().is_some_and(|earlier| not_done.contains(&earlier))
    }

    pub fn is_part_of_change(&self, index: usize) -> bool {
        self.change.contains(&index)
    }

    /// Whether a step cordons a node or evicts a pod.
    pub fn is_part_of_drain(&self, index: usize) -> bool {
        match self.steps.get(index) {
            Some(Step::Target(TargetStep::PatchNode(patch))) => patch.unschedulable == Some(true),
            Some(Step::Target(TargetStep::Evict(_) | TargetStep::DeletePod(_) | TargetStep::Restart { .. })) => true,
            _ => false,
        }
    }
}

impl Deref for StepList {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.steps
    }
}
