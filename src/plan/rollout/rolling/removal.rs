//! Drains the instances that a roll replaces, and terminates them by id.

use super::SURGING;
use super::view::View;
use crate::model::{AwsStep, Instance, capacity};
use crate::plan::builder::PlanBuilder;
use crate::plan::nodes::{self, Drained, Ending, Purpose, Rules, ZoneRoom, ZoneShortage};
use crate::plan::rollout::active::ActiveRollout;
use crate::plan::rollout::oversight::Pace;
use crate::plan::rollout::steps;
use crate::plan::rollout::transition::Transition;
use crate::plan::{GroupHealth, Stall, verify};

pub struct Removal {
    pub transition: Transition,
    /// At least one instance is terminated.
    pub terminated: bool,
}

impl<'a> View<'a> {
    /// Asks for one more node if no old one can go without it. Auto Scaling launches into the zone with the fewest.
    pub fn with_node_for_zone(mut self) -> Self {
        if self.adds_nodes() && self.counts.all_ready() {
            self.counts.lacks_zone = self.awaits_zone(&self.outdated);
        }
        self
    }

    /// After an edit in mid-roll, the nodes of the earlier change use up the surge. If none of them can be drained,
    /// because its pods need their zone, this asks for one more node.
    pub fn with_room_for_first_node(mut self) -> Self {
        if self.adds_nodes() && self.counts.requested() == 0 && self.counts.desired >= self.counts.needed() {
            self.counts.lacks_zone = self.awaits_zone(&self.leaving());
        }
        self
    }

    fn awaits_zone(&self, leaving: &[&'a Instance]) -> bool {
        let trial = self.drain(&mut PlanBuilder::default(), leaving, &Pace::default());
        trial.is_ok_and(|it| it.shortage.is_some_and(|shortage| shortage.may_grow))
    }

    /// Drains and terminates the nodes whose turn it is.
    pub fn remove(&self, builder: &mut PlanBuilder, pace: &Pace) -> Result<Removal, Stall> {
        let (active, cx) = (self.roll.active, self.roll.active.cx);
        let leaving = self.leaving();
        builder.nodes.uncordon(active.revision);
        // The nodes of a change that this one overtook may break pods, and are then avoided from the start.
        let mut suspect = self.overtaken();
        if verify::have_proved_themselves(cx, &suspect) {
            suspect.clear();
        }
        if self.counts.ready > 0 || !suspect.is_empty() {
            let avoids_all = self.counts.ready > 0 && !steps::is_on_trial(active, self.sides());
            nodes::mark_outdated(cx, builder, &self.outdated, |it| avoids_all || suspect.contains(&it));
        }
        // A cordon that is refused must succeed before the change takes a slot again. It moves no pod.
        if !self.may_begin() && cx.is_change_failing() && !leaving.iter().any(|it| nodes::is_draining(cx, it)) {
            builder.nodes.cordon(nodes::in_order(cx, &leaving).take(1));
        } else if self.outdated.is_empty() && self.may_begin() {
            builder.nodes.cordon(leaving.iter().copied());
        }
        let drained = self.drain(builder, &leaving, pace)?;
        let misplaced = self.current.iter().find(|it| nodes::is_draining(cx, it) && self.may_launch_again(it));
        if let Some(instance) = misplaced {
            return Ok(Removal {
                transition: Transition::stay(self.launch_again(builder, instance)?),
                terminated: false,
            });
        }

        let mut counts = self.counts;
        let can_spare_any = counts.all_ready() || counts.outdated == 0 || self.is_whole_without_drained_nodes();
        let mut terminated = false;
        for instance in drained.finished.iter().filter(|it| !drained.paused && (can_spare_any || !cx.is_ready(it))) {
            builder.push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement: counts.terminate() });
            terminated = true;
        }
        let health = match (&drained.shortage, drained.report_or(pace.awaited.clone())) {
            (Some(shortage), _) if self.counts.all_ready() && !shortage.may_grow => {
                match self.to_launch_again(shortage) {
                    Some(instance) => self.launch_again(builder, instance)?,
                    None => shortage.stalled(true),
                }
            }
            (_, Some(report)) => report,
            _ if terminated => {
                active.progressing(format!("terminating drained instances; {}", self.left(counts.outdated)))
            }
            _ => self.await_new_nodes()?,
        };
        let surge_after_steps = (counts.desired < self.counts.desired).then(|| (counts.desired - counts.size).max(0));
        let transition = Transition { surge_after_steps, ..active.after_drain(builder, &drained, health) };
        Ok(Removal { transition, terminated })
    }

    /// Whether the group has its size in nodes that serve, even if no launch that is outstanding succeeds.
    fn is_whole_without_drained_nodes(&self) -> bool {
        let ActiveRollout { cx, record, .. } = *self.roll.active;
        let staying = self.outdated.iter().filter(|it| nodes::serves(cx, it) && !nodes::is_draining(cx, it));
        !record.state.is_rolling_back() && self.counts.ready + capacity(staying.copied()) >= self.counts.size
    }

    /// The new node to terminate, so that its replacement may land in the zone that a pod needs. Auto Scaling launches
    /// into the zone with the fewest instances, and may pick another zone when two are level. This is tried for
    /// `readyTimeout`.
    fn to_launch_again(&self, shortage: &ZoneShortage) -> Option<&'a Instance> {
        let ActiveRollout { cx, revision, .. } = *self.roll.active;
        let mut by_age = self.current.clone();
        by_age.sort_by_key(|instance| instance.launched());
        let [.., before, newest] = by_age[..] else { return None };
        let has_time = self.may_launch_again(newest)
            && !cx.is_overdue(before.launched()?, cx.request.policy.rollout.ready_timeout);
        (has_time && cx.aws.zones_of(revision).contains(shortage.zone.as_str())).then_some(newest)
    }

    /// An older node that is being drained is left from before a rollback or an edit, and is to be uncordoned.
    fn may_launch_again(&self, instance: &Instance) -> bool {
        let record = self.roll.active.record;
        !self.outdated.is_empty() && instance.launched().is_some_and(|launched| launched > record.progressed)
    }

    fn launch_again(&self, builder: &mut PlanBuilder, instance: &'a Instance) -> Result<GroupHealth, Stall> {
        let active = self.roll.active;
        let drained = nodes::drain(active.cx, builder, &[instance], Rules::new(Purpose::Surplus, Ending::OneByOne, 1))?;
        if !drained.finished.is_empty() {
            builder.push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement: false });
        }
        Ok(drained.report.unwrap_or_else(|| {
            active.progressing("launching a node again, so that Auto Scaling may choose the zone that a pod needs")
        }))
    }

    /// The instances that may be drained now.
    fn leaving(&self) -> Vec<&'a Instance> {
        let ActiveRollout { cx, record, .. } = *self.roll.active;
        if self.outdated.is_empty() {
            let among =
                if capacity(self.added.iter().copied()) >= self.counts.excess() { &self.added } else { &self.current };
            return nodes::choose_to_remove(cx, among, self.counts.excess()).unwrap_or_default();
        }
        let outdated = self.outdated.iter().copied();
        if !self.counts.all_ready() {
            // A failed node that is not Ready serves nothing, so it need not wait for another.
            let has_failed = |instance: &Instance| record.state.is_rolling_back() && !cx.is_ready(instance);
            return outdated.filter(|it| nodes::is_draining(cx, it) || has_failed(it)).collect();
        }
        // A failed node that never served adds no capacity, so one that does serve must outlast it.
        if record.state.is_rolling_back() && self.outdated.iter().any(|it| nodes::has_never_served(cx, it)) {
            return outdated.filter(|it| nodes::is_draining(cx, it) || nodes::has_never_served(cx, it)).collect();
        }
        let next = if record.state == SURGING { self.first_to_make_room() } else { Vec::new() };
        outdated.filter(|it| next.is_empty() || nodes::is_draining(cx, it) || next.contains(it)).collect()
    }

    /// The nodes that go first where there is no room for the first new node, or none if any may. Those that take no
    /// pods go before those that do. The nodes of a change that this one overtook go before the original ones, since an
    /// original node that hangs may recover.
    fn first_to_make_room(&self) -> Vec<&'a Instance> {
        let cx = self.roll.active.cx;
        let overtaken = self.overtaken();
        if overtaken.is_empty() && self.counts.requested() > 0 {
            return Vec::new();
        }
        let lacking = nodes::newest_without_daemon(cx, &self.outdated, self.counts.outdated - self.counts.size);
        let is_idle = |it: &&Instance| !nodes::serves(cx, it) || lacking.contains(it);
        let is_unproven = |it: &&Instance| overtaken.contains(it) && !nodes::has_served(cx, it);
        let mut next: Vec<_> = overtaken.iter().copied().filter(is_idle).collect();
        if next.is_empty() {
            next = self.outdated.iter().copied().filter(|it| is_idle(it) || is_unproven(it)).collect();
        }
        if next.is_empty() { overtaken } else { next }
    }

    /// The outdated instances that an earlier change launched, before an edit took over from it.
    fn overtaken(&self) -> Vec<&'a Instance> {
        let state = &self.roll.active.record.state;
        if state.is_rolling_back() || state.is_renewal() {
            return Vec::new();
        }
        let original = self.roll.previous_matcher();
        self.outdated.iter().copied().filter(|instance| !original.is_up_to_date(instance)).collect()
    }

    fn drain(&self, builder: &mut PlanBuilder, leaving: &[&'a Instance], pace: &Pace) -> Result<Drained<'a>, Stall> {
        let (active, counts) = (self.roll.active, self.counts);
        let ActiveRollout { cx, revision, record, .. } = *active;
        if self.outdated.is_empty() {
            let purpose = if counts.size == 0 { Purpose::Removal } else { Purpose::Surplus };
            let rules = Rules::new(purpose, Ending::OneByOne, active.batch_size());
            return nodes::drain(cx, builder, leaving, Rules { may_begin: self.may_begin(), ..rules });
        }
        // A node that is still to come does not count, since it may be the one that a zone needs.
        let extra = counts.ready + counts.outdated - counts.size - counts.surge;
        let zones = ZoneRoom::of_roll(cx, revision, (&self.current, &self.outdated), counts.size, extra);
        let batch = if record.state == SURGING { 1 } else { active.batch_size() };
        // Without a surge, evicted pods may have nowhere to go until their node has been replaced.
        let purpose = if self.adds_nodes() { Purpose::Handover(&zones) } else { Purpose::Removal };
        let rules = Rules {
            may_begin: self.may_begin(),
            unready_go_at_once: record.state.is_rolling_back(),
            ..Rules::new(purpose, Ending::InTurn, batch - (counts.requested() - counts.ready).max(0))
        };
        nodes::drain(cx, builder, leaving, steps::limit(active, self.sides(), pace, rules))
    }

    fn adds_nodes(&self) -> bool {
        self.counts.outdated > 0 && self.counts.surge > 0 && self.counts.size > 0
    }

    /// A rollback and a repair need no slot.
    fn may_begin(&self) -> bool {
        let record = self.roll.active.record;
        !record.slot_released || record.state.is_rolling_back() || record.state.is_repair()
    }
}
