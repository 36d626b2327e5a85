//! An Auto Scaling group's instances, sorted by the settings that a roll is heading for, and the steps that move it.

use super::counts::Counts;
use crate::model::state::RollbackTarget;
use crate::model::{AwsStep, Instance, Launch, MixedInstancesPolicy, Resize};
use crate::plan::access::{self, AccessMode};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::{DesiredNodes, Provided};
use crate::plan::diff::LaunchMatcher;
use crate::plan::nodes::{self, Purpose};
use crate::plan::rollout::active::ActiveRollout;
use crate::plan::{GroupHealth, Stall, health};

/// A roll in flight, with the launch settings at both of its ends.
pub struct Roll<'a> {
    pub active: &'a ActiveRollout<'a>,
    pub nodes: &'a DesiredNodes<'a>,
    pub previous: &'a RollbackTarget,
    /// What the group launches now.
    live: &'a Launch,
}

/// A roll in one direction.
pub struct View<'a> {
    pub roll: &'a Roll<'a>,
    /// What the group is to launch.
    launch: Launch,
    /// The instances that have those settings.
    pub current: Vec<&'a Instance>,
    pub outdated: Vec<&'a Instance>,
    pub counts: Counts,
}

pub struct Removal {
    pub health: GroupHealth,
    /// At least one instance is terminated.
    pub terminated: bool,
}

impl<'a> Roll<'a> {
    /// Gathers both ends, unless the group has lost its launch template or its `previous` tag.
    pub fn of(active: &'a ActiveRollout<'a>) -> Option<Self> {
        Some(Self {
            active,
            nodes: active.desired_state.nodes.as_ref()?,
            previous: active.revision.stored().previous.as_ref()?,
            live: active.revision.scaling_group()?.launch.as_ref()?,
        })
    }

    pub fn spec_matcher(&self) -> LaunchMatcher<'a> {
        LaunchMatcher::of_desired(self.active.cx.aws, self.active.desired_state, self.nodes, self.active.revision)
    }

    pub fn previous_matcher(&self) -> LaunchMatcher<'a> {
        LaunchMatcher::of_rollback_target(self.active.cx.aws, self.previous, self.active.revision)
    }

    /// The roll to the spec, once its role, mapping and launch template exist. Until then, what is being prepared.
    pub fn towards_spec(&'a self, builder: &mut PlanBuilder) -> Result<Result<View<'a>, &'static str>, Stall> {
        let ActiveRollout { cx, desired_state, own, .. } = *self.active;
        self.active.compare(builder)?;
        cx.reachable_target()?;
        let is_mapped = access::add_to_plan(cx, builder, own, AccessMode::Provide(desired_state.group));
        let Provided::Template(template) = desired_state.provide_template(cx, builder, own)? else {
            return Ok(Err("preparing the launch template"));
        };
        if !is_mapped {
            return Ok(Err("preparing the role and its mapping"));
        }
        let mixed_policy = self.nodes.mixed_policy(self.live.mixed_policy.as_ref());
        Ok(Ok(self.view(builder, Launch { template: template.reference(), mixed_policy }, &self.spec_matcher())))
    }

    pub fn towards_previous(&'a self, builder: &mut PlanBuilder) -> Result<View<'a>, Stall> {
        self.active.cx.reachable_target()?;
        let policy = self.live.mixed_policy.clone().or_else(|| self.nodes.mixed_policy(None));
        let with_types = |(instance_types, policy)| MixedInstancesPolicy { instance_types, ..policy };
        let mixed_policy = self.previous.instance_types.clone().zip(policy).map(with_types);
        let launch = Launch { template: self.previous.template.reference(), mixed_policy };
        Ok(self.view(builder, launch, &self.previous_matcher()))
    }

    /// Sorts the instances, and keeps the autoscaler from removing the current ones while they are empty.
    fn view(&'a self, builder: &mut PlanBuilder, launch: Launch, matcher: &LaunchMatcher<'_>) -> View<'a> {
        let ActiveRollout { cx, revision, record, .. } = *self.active;
        let (current, outdated): (Vec<_>, Vec<_>) = revision.instances().partition(|it| matcher.is_up_to_date(it));
        builder.set_outdated(outdated.iter().map(|instance| instance.id.clone()));
        builder.nodes.unprotect(revision);
        builder.nodes.protect(current.iter().copied());
        let count = |instances: usize| i32::try_from(instances).unwrap_or(i32::MAX);
        let counts = Counts {
            size: record.size,
            surge: if record.size == 0 { 1 } else { cx.request.policy.rollout.max_surge.of(record.size) },
            has_trial_node: false,
            desired: revision.sizes().desired,
            current: count(current.len()),
            ready: count(current.iter().filter(|instance| cx.is_ready(instance)).count()),
            outdated: count(outdated.len()),
        };
        View { roll: self, launch, current, outdated, counts }
    }
}

impl<'a> View<'a> {
    /// Gives a group at zero one node, to prove the change with.
    pub fn with_trial_node(mut self) -> Self {
        self.counts.has_trial_node = self.counts.size == 0;
        self
    }

    fn switches_launch(&self) -> bool {
        *self.roll.live != self.launch
    }

    /// Gives the group its launch settings, `desired` and room to surge. The minimum is the size to end at, which keeps
    /// the autoscaler from shrinking the group. Says whether that takes a call.
    pub fn update_group(&self, builder: &mut PlanBuilder, desired: i32) -> bool {
        let (revision, Counts { size, surge, .. }) = (self.roll.active.revision, self.counts);
        let (live, max) = (revision.sizes(), (self.roll.nodes.spec.size.max.max(size) + surge).max(desired));
        if !self.switches_launch() && (live.min, live.max, live.desired) == (size, max, desired) {
            return false;
        }
        builder.push_step(AwsStep::UpdateScalingGroup {
            name: revision.name.clone(),
            sizes: Some(Resize { min: size, max, desired: (desired != live.desired).then_some(desired) }),
            launch: self.switches_launch().then(|| self.launch.clone()),
            subnets: None,
        });
        true
    }

    /// As `update_group`, but leaves the bounds of a finished roll alone, since its last step restores them.
    pub fn update_group_unless_done(&self, builder: &mut PlanBuilder, desired: i32) -> bool {
        let counts = self.counts;
        let is_done = counts.outdated == 0 && desired == counts.needed() && desired == counts.desired;
        (!is_done || self.switches_launch()) && self.update_group(builder, desired)
    }

    /// Whether the outstanding launches can be called off. If one succeeded just then, Auto Scaling would choose an
    /// instance to terminate itself (ASG-9), so this holds only for launches that keep failing.
    pub fn launches_keep_failing(&self) -> bool {
        let ActiveRollout { cx, revision, record, .. } = *self.roll.active;
        let overdue = cx.is_overdue(record.progressed, cx.request.policy.rollout.ready_timeout);
        let failing = self.switches_launch() && health::launch_failure(revision).is_some();
        health::is_short(revision) && (overdue || failing)
    }

    pub fn next_batch(&self) -> Vec<&'a Instance> {
        nodes::choose(self.roll.active.cx, &self.outdated, self.roll.active.batch_size())
    }

    /// The outdated instances whose drains have begun, and go on even while new nodes are awaited.
    pub fn being_drained(&self) -> Vec<&'a Instance> {
        self.outdated.iter().copied().filter(|instance| nodes::is_draining(self.roll.active.cx, instance)).collect()
    }

    /// `outdated_batch`, or once no outdated instance is left, the new ones that are too many.
    pub fn next_to_drain(&self, outdated_batch: Vec<&'a Instance>) -> Vec<&'a Instance> {
        if self.outdated.is_empty() {
            return nodes::choose(self.roll.active.cx, &self.current, self.counts.excess());
        }
        outdated_batch
    }

    /// Without a slot, only the drains that have begun go on.
    pub fn within_slot(&self, mut leaving: Vec<&'a Instance>) -> Vec<&'a Instance> {
        let active = self.roll.active;
        leaving.retain(|instance| !active.record.slot_released || nodes::is_draining(active.cx, instance));
        leaving
    }

    /// Drains `leaving` and no other node, and terminates those that are empty and can be spared.
    pub fn remove(&self, builder: &mut PlanBuilder, leaving: &[&Instance]) -> Result<Removal, Stall> {
        let (active, cx, mut counts) = (self.roll.active, self.roll.active.cx, self.counts);
        builder.nodes.uncordon(active.revision);
        if leaving.is_empty() {
            return Ok(Removal { health: self.await_new_nodes()?, terminated: false });
        }
        // Without a surge, evicted pods may have nowhere to go until their node has been replaced.
        let adds_nodes = counts.outdated > 0 && counts.surge > 0 && counts.size > 0;
        let drained =
            nodes::drain(cx, builder, leaving, if adds_nodes { Purpose::Handover } else { Purpose::Removal })?;
        let can_spare_any = counts.all_ready() || counts.outdated == 0;
        let mut terminated = false;
        for instance in drained.empty {
            if !drained.paused && (can_spare_any || !cx.is_ready(instance)) {
                builder
                    .push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement: counts.terminate() });
                terminated = true;
            }
        }
        let left = active.progressing(format!("{} old nodes are left", self.counts.outdated));
        Ok(Removal { health: drained.progress.or(left), terminated })
    }

    fn await_new_nodes(&self) -> Result<GroupHealth, Stall> {
        let ActiveRollout { cx, revision, record, .. } = *self.roll.active;
        if let Some(cause) = health::ready_timeout_cause(cx, revision, self.current.iter().copied(), record.progressed)
        {
            return Err(health::not_joining(&cause));
        }
        let (ready, requested, outdated) = (self.counts.ready, self.counts.requested(), self.counts.outdated);
        Ok(self
            .roll
            .active
            .progressing(format!("{ready} of {requested} new nodes are Ready; {outdated} old ones are left")))
    }
}
