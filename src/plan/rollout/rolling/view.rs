//! An Auto Scaling group's instances, sorted by the settings that a roll is heading for, and the sizes to set.

use super::counts::Counts;
use super::target;
use crate::model::state::RollbackTarget;
use crate::model::{Instance, Launch, MixedInstancesPolicy, Sizes, count};
use crate::plan::access::{self, AccessMode};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::{DesiredState, Provided};
use crate::plan::diff::LaunchMatcher;
use crate::plan::rollout::active::ActiveRollout;
use crate::plan::rollout::transition::{Next, Slot, Transition};
use crate::plan::rollout::{sizes, steps};
use crate::plan::verify::Sides;
use crate::plan::{GroupHealth, Stall, Wait, health, nodes};

/// A roll in flight, with the launch settings at both of its ends.
pub struct Roll<'a> {
    pub active: &'a ActiveRollout<'a>,
    pub previous: &'a RollbackTarget,
    /// What the group launches now.
    pub live: &'a Launch,
}

/// A roll in one direction.
pub struct View<'a> {
    pub roll: &'a Roll<'a>,
    /// What the group is to launch.
    launch: Launch,
    /// The instances that have those settings.
    pub current: Vec<&'a Instance>,
    /// Those of `current` that must prove themselves. In a renewal they are the ones that it has launched.
    pub added: Vec<&'a Instance>,
    pub outdated: Vec<&'a Instance>,
    pub counts: Counts,
}

pub enum Prepared<'a> {
    Ready(View<'a>),
    /// The role, its mapping or the launch template is still being made.
    Waiting(Transition),
}

impl<'a> Roll<'a> {
    pub fn previous_matcher(&self) -> LaunchMatcher<'a> {
        let previous = RollbackTarget { instance_types: self.previous_types(), ..self.previous.clone() };
        LaunchMatcher::of_rollback_target(self.active.cx.aws, &previous, self.active.revision)
    }

    /// The instances with the previous settings, and those that this roll or one that it overtook has launched.
    pub fn instances_before_and_since(&self) -> (Vec<&'a Instance>, Vec<&'a Instance>) {
        let before = self.previous_matcher();
        self.active.revision.instances().partition(|instance| before.is_up_to_date(instance))
    }

    /// The types of the group's mixed instances policy before the roll, if it had one.
    pub fn previous_types(&self) -> Option<Vec<String>> {
        self.active.cx.aws.settings_before_change(self.active.revision)?.instance_types
    }

    pub fn towards_spec(
        &'a self,
        builder: &mut PlanBuilder,
        desired_state: &DesiredState<'a>,
    ) -> Result<Prepared<'a>, Stall> {
        let ActiveRollout { cx, own, revision, .. } = *self.active;
        self.active.compare(builder, desired_state)?;
        cx.reachable_target()?;
        let is_mapped = access::add_to_plan(cx, builder, own, AccessMode::Provide(desired_state.group));
        let provided = desired_state.provide_template(cx, builder, own)?;
        let (Provided::Template(template), Some(nodes)) = (provided, &desired_state.nodes) else {
            return Ok(self.waiting("preparing the launch template"));
        };
        if !is_mapped {
            return Ok(self.waiting("preparing the role and its mapping"));
        }
        let launch = Launch {
            template: template.reference(),
            mixed_policy: nodes.mixed_policy(self.live.mixed_policy.as_ref()),
        };
        let matcher = LaunchMatcher::of_desired(cx.aws, desired_state, nodes, revision);
        Ok(Prepared::Ready(self.view(builder, launch, &matcher)))
    }

    pub fn towards_previous(&'a self, builder: &mut PlanBuilder) -> Result<Prepared<'a>, Stall> {
        let Provided::Template(template) = target::provide_template(self.active, builder, self.previous)? else {
            return Ok(self.waiting("recreating the previous launch template"));
        };
        let policy = self.live.mixed_policy.clone().unwrap_or_else(MixedInstancesPolicy::on_demand);
        let mixed_policy =
            self.previous_types().map(|instance_types| MixedInstancesPolicy { instance_types, ..policy });
        let launch = Launch { template: template.reference(), mixed_policy };
        Ok(Prepared::Ready(self.view(builder, launch, &self.previous_matcher())))
    }

    /// The roll to whatever the group launches now.
    pub fn towards_live(&'a self, builder: &mut PlanBuilder) -> Result<View<'a>, Stall> {
        let ActiveRollout { cx, revision, .. } = *self.active;
        cx.reachable_target()?;
        let settings = cx.aws.launch_settings(revision).unwrap_or_else(|| self.previous.clone());
        Ok(self.view(builder, self.live.clone(), &LaunchMatcher::of_live(cx.aws, &settings, revision)))
    }

    fn waiting(&self, message: &str) -> Prepared<'a> {
        Prepared::Waiting(Transition::stay(self.active.progressing(message)).with_slot(Slot::ReleaseIfStuck))
    }

    /// The roll of single nodes, to the settings that they have.
    pub fn replacing_only(&'a self, builder: &mut PlanBuilder, is_due: impl Fn(&Instance) -> bool) -> View<'a> {
        self.sorted(builder, self.live.clone(), |instance| !is_due(instance))
    }

    fn view(&'a self, builder: &mut PlanBuilder, launch: Launch, matcher: &LaunchMatcher<'_>) -> View<'a> {
        self.sorted(builder, launch, |instance| matcher.is_up_to_date(instance))
    }

    /// Sorts the instances, and keeps the autoscaler from removing the added ones while they are empty.
    fn sorted(&'a self, builder: &mut PlanBuilder, launch: Launch, stays: impl Fn(&Instance) -> bool) -> View<'a> {
        let ActiveRollout { cx, revision, record, .. } = *self.active;
        let (current, outdated): (Vec<_>, Vec<_>) = revision.instances().partition(|instance| stays(instance));
        let is_added = |instance: &&Instance| !record.state.is_renewal() || record.has_added(instance);
        let added: Vec<_> = current.iter().copied().filter(is_added).collect();
        builder.set_outdated(outdated.iter().map(|instance| instance.id.clone()));
        builder.nodes.unprotect(revision);
        builder.nodes.protect(added.iter().copied());
        if !record.state.is_rolling_back() {
            builder.nodes.protect(outdated.iter().copied().filter(|instance| nodes::is_draining(cx, instance)));
        }
        let count = |instances: usize| i32::try_from(instances).unwrap_or(i32::MAX);
        // A node that is being drained goes, also where growth has since filled the step.
        let undrained = outdated.iter().filter(|instance| !nodes::is_draining(cx, instance)).count();
        let counts = Counts {
            size: record.size,
            surge: self.active.max_surge(),
            has_trial_node: false,
            lacks_zone: false,
            desired: revision.sizes().desired,
            current: count(current.len()),
            ready: count(current.len() - added.iter().filter(|instance| !nodes::serves(cx, instance)).count()),
            outdated: count(outdated.len()),
            kept: steps::kept(self.active).min(count(undrained)),
        };
        View { roll: self, launch, current, added, outdated, counts }
    }
}

impl<'a> View<'a> {
    /// Gives a group at zero one node, to prove the change with.
    pub fn with_trial_node(mut self) -> Self {
        self.counts.has_trial_node = self.counts.size == 0;
        self
    }

    pub fn sides(&self) -> Sides<'a, '_> {
        Sides { old: &self.outdated, new: &self.added }
    }

    /// The same roll, with the group launching what `other` would have it launch.
    pub fn launching_as(self, other: View<'a>) -> Self {
        Self { launch: other.launch, ..self }
    }

    /// The same roll, with the group launching what it does now.
    pub fn launching_as_it_is(self) -> Self {
        Self { launch: self.roll.live.clone(), ..self }
    }

    pub fn switches_launch(&self) -> bool {
        *self.roll.live != self.launch
    }

    /// Gives the group its launch settings, `desired` and room to surge. The minimum is the size to end at, which keeps
    /// the autoscaler from shrinking the group.
    pub fn update_group(&self, builder: &mut PlanBuilder, desired: i32) -> Wait<Transition> {
        let (active, Counts { size, surge, .. }) = (self.roll.active, self.counts);
        let message = if active.record.state.is_rolling_back() {
            "restoring the previous settings"
        } else {
            "launching new nodes"
        };
        let transition = Transition::stay(active.progressing(message));
        let surge_to_record = self.counts.surge_to_record(active.surge());
        if surge_to_record != active.surge() {
            return Wait::Pending(transition.then(Next::Surge(surge_to_record)));
        }
        let to = Sizes { min: size, max: sizes::max_with_surge(active, surge).max(desired), desired };
        if !self.switches_launch() && active.revision.sizes() == to {
            return Wait::Done;
        }
        builder.steps.resize_and_launch(active.revision, to, self.switches_launch().then(|| self.launch.clone()));
        Wait::Pending(transition)
    }

    /// For a roll that waits with `transition`: gives the group its launch settings and its growth, and no further
    /// surge. The surge on record is lowered to what there is, so that all else counts as the autoscaler's.
    pub fn keep_group(&self, builder: &mut PlanBuilder, transition: Transition) -> Transition {
        let (active, Counts { size, surge, desired, .. }) = (self.roll.active, self.counts);
        let desired = desired.max(size);
        let to = Sizes { min: size, max: sizes::max_with_surge(active, surge).max(desired), desired };
        if self.switches_launch() || active.revision.sizes() != to {
            builder.steps.resize_and_launch(active.revision, to, self.switches_launch().then(|| self.launch.clone()));
        }
        if matches!(transition.next, Next::Stay) && desired - size < active.surge() {
            return transition.then(Next::Surge(desired - size));
        }
        transition
    }

    /// As `update_group`, but leaves the bounds of a finished roll alone, since its last step restores them.
    pub fn update_group_unless_done(&self, builder: &mut PlanBuilder, desired: i32) -> Wait<Transition> {
        let counts = self.counts;
        let is_done = counts.outdated == 0 && desired == counts.needed() && desired == counts.desired;
        if is_done && !self.switches_launch() { Wait::Done } else { self.update_group(builder, desired) }
    }

    /// Whether the outstanding launches can be called off. If one succeeded just then, Auto Scaling would choose an
    /// instance to terminate itself (ASG-9), so this holds only for launches that keep failing.
    pub fn launches_keep_failing(&self) -> bool {
        let revision = self.roll.active.revision;
        let overdue = self.roll.active.is_past_ready_timeout();
        let failing = self.switches_launch() && health::launch_failure(revision).is_some();
        // A node that is still to be replaced needs its launch, so the next reconcile would only ask for it again.
        let is_needless = self.switches_launch() || self.counts.outdated == 0;
        health::is_short(revision) && is_needless && (overdue || failing)
    }

    pub fn await_new_nodes(&self) -> Result<GroupHealth, Stall> {
        let ActiveRollout { cx, revision, record, .. } = *self.roll.active;
        if let Some(cause) = health::serving_timeout_cause(cx, revision, &self.added, record.progressed) {
            return Err(health::not_joining(cx, revision, &cause));
        }
        // Failing launches turn a roll into a rollback. A rollback has nothing to turn to, so it stalls.
        if record.state.is_rolling_back()
            && let Some(cause) = health::launch_failure(revision)
            && self.roll.active.is_past_ready_timeout()
        {
            return Err(health::not_joining(cx, revision, &cause));
        }
        let (ready, requested, left) = (self.counts.ready, self.counts.requested(), self.left(self.counts.outdated));
        let nodes = if record.state.is_rolling_back() { "nodes with the previous settings" } else { "new nodes" };
        Ok(self.roll.active.progressing(format!("{ready} of {requested} {nodes} are Ready; {left}")))
    }

    /// Says that so many nodes are still to go. In a rollback those are the ones that the change has added.
    pub fn left(&self, nodes: i32) -> String {
        if self.roll.active.record.state.is_rolling_back() {
            format!("{} of the rolled-back change left to remove", count(nodes, "node"))
        } else {
            format!("{} left to replace", count(nodes, "old node"))
        }
    }
}
