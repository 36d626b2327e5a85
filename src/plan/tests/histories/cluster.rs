//! Several groups in one cluster, which share `maxGroups`, IAM and aws-auth, and what each event does to them.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::events::{Event, TYPO};
use super::invariants::{Invariants, check_matches_spec};
use crate::api::{AuthenticationMode, Freeze, Kind, Mode, ReleasePolicy};
use crate::model::state::StateTag;
use crate::model::{Access, AwsAuthMap, Revision, State};
use crate::plan::tests::model::{
    BAD_IMAGE, BREAKING_IMAGE, DENIED_TAG, Model, REFUSED_LABEL, SCARCE_TYPE, TICK, bundle, reason,
};
use crate::plan::tests::ways_out::message;
use crate::plan::verify::AWAITING_WORKLOADS;
use crate::plan::{Deletion, EksRefusals, GroupHealth, Pause, Plan, Reason, promotion_in};

/// From any state, a cluster comes to rest within this many reconciles of each of its groups.
const SETTLES_WITHIN: usize = 200;

struct Group {
    model: Model,
    invariants: Invariants,
    /// The last plan, while the object exists.
    plan: Option<Plan>,
    exists: bool,
    earlier_spec: Value,
    /// A group's ARN, and the first request to roll that it was seen to have served.
    first_roll: Option<(String, String)>,
}

pub struct Cluster {
    groups: Vec<Group>,
    access: Access,
    aws_auth: Option<AwsAuthMap>,
}

impl Cluster {
    pub fn new(kinds: &[Kind], mode: AuthenticationMode) -> Self {
        let group = |(index, kind): (usize, &Kind)| {
            let spec = json!({"scaling": {"min": 0, "max": 6, "desired": 3}});
            let mut model = Model::named_for(
                *kind,
                &format!("web{index}"),
                if *kind == Kind::FargateProfile { json!({}) } else { spec },
            );
            model.cluster_info().authentication_mode = mode;
            model.cluster_info().certificate_authority = bundle(&["OLD"]);
            if *kind == Kind::SelfManagedNodeGroup {
                model.complete_user_templates();
            }
            Group {
                earlier_spec: model.spec.clone(),
                model,
                invariants: Invariants::default(),
                plan: None,
                exists: true,
                first_roll: None,
            }
        };
        let groups: Vec<_> = kinds.iter().enumerate().map(group).collect();
        let mut cluster = Self { access: groups[0].model.aws.access.clone(), aws_auth: None, groups };
        cluster.settle();
        cluster
    }

    /// Runs `act` on one group, with what it shares with the others as that stands now.
    fn with_group(&mut self, index: usize, act: impl FnOnce(&mut Group)) {
        let others = || self.groups.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, group)| group);
        let peers = others().flat_map(|group| group.model.as_peers()).collect();
        let strangers = others().flat_map(|group| group.model.role_users()).collect();
        let managed = self.groups.iter().filter(|group| group.exists && group.model.request.was_managed);
        let managed = managed.map(|group| group.model.request.identity.object.to_string()).collect();

        let group = &mut self.groups[index];
        let model = &mut group.model;
        (model.peers, model.strangers, model.request.managed_objects) = (peers, strangers, Some(managed));
        (model.aws.access, model.target.aws_auth) = (std::mem::take(&mut self.access), self.aws_auth.take());
        act(group);
        (self.access, self.aws_auth) = (group.model.aws.access.clone(), group.model.target.aws_auth.clone());
    }

    /// One reconcile of each group, and a minute. The group `killed` gets only so many steps.
    fn reconcile(&mut self, killed: Option<(usize, usize)>) {
        for index in 0..self.groups.len() {
            let limit = killed.filter(|(group, _)| *group == index).map(|(_, steps)| steps);
            self.with_group(index, |group| group.reconcile(limit));
        }
    }

    fn settle(&mut self) {
        let mut quiet = 0;
        for _ in 0..SETTLES_WITHIN * self.groups.len() {
            self.reconcile(None);
            quiet = if self.groups.iter().all(Group::rests) { quiet + 1 } else { 0 };
            if quiet == 3 {
                return;
            }
        }
        let restless = self.groups.iter().find(|group| !group.rests()).unwrap_or(&self.groups[0]);
        restless.model.fail("it never comes to rest")
    }

    pub fn happen(&mut self, index: usize, event: &Event) {
        self.groups[index].model.story.push(format!("  >>> {event:?}"));
        match event {
            Event::Reconciles(count) => (0..*count).for_each(|_| self.reconcile(None)),
            Event::UntilDrain => {
                for _ in 0..15 {
                    if self.groups[index].model.target.nodes.values().all(|node| !node.unschedulable) {
                        self.reconcile(None);
                    }
                }
            }
            Event::KilledAfter(steps) => self.reconcile(Some((index, *steps))),
            Event::AwsOutage(minutes) => {
                for index in 0..self.groups.len() {
                    self.with_group(index, |group| (0..*minutes).for_each(|_| group.wait()));
                }
            }
            Event::Calm => self.calm(),
            _ => self.with_group(index, |group| group.happen(event)),
        }
    }

    fn calm(&mut self) {
        self.groups.iter_mut().for_each(|group| group.model.end_faults());
        self.settle();
        self.groups.iter().for_each(|group| group.invariants.when_calm(&group.model, group.plan.as_ref()));
    }

    /// People put every spec right and open every gate. Each group must then reach its spec, and its deletion must
    /// leave nothing.
    pub fn end(mut self) {
        self.calm();
        for index in 0..self.groups.len() {
            self.with_group(index, Group::correct_spec);
        }
        for _ in 0..9 {
            self.settle();
            if self.groups.iter().all(Group::is_up_to_date) {
                break;
            }
            (0..self.groups.len()).for_each(|index| self.with_group(index, Group::answer));
        }
        for group in &mut self.groups {
            if !group.is_up_to_date() {
                group.model.fail("it rests before it has reached its spec");
            }
            check_matches_spec(&group.model);
            group.model.edit(json!({"deletionPolicy": "Delete", "rollout": {"approval": "Automatic"}}));
            group.model.delete();
        }
        self.settle();
        let is_mapped =
            self.aws_auth.iter().flat_map(|map| map.data().values()).any(|text| text.contains("role/drover-"));
        let roles =
            self.access.roles.iter().map(|role| &role.tags).chain(self.access.profiles.iter().map(|it| &it.tags));
        let has_iam =
            is_mapped || roles.chain(self.access.entries.iter().map(|it| &it.tags)).any(|tags| !tags.is_empty());
        for Group { model, exists, .. } in &self.groups {
            if *exists
                || has_iam
                || !model.aws.revisions.is_empty()
                || model.aws.templates.iter().any(|it| !it.tags.is_empty())
            {
                model.fail("something outlives the object");
            }
        }
    }
}

impl Group {
    fn reconcile(&mut self, killed_after: Option<usize>) {
        if !self.exists {
            return self.wait();
        }
        let plan = self.model.act(killed_after.unwrap_or(usize::MAX));
        self.invariants.after_reconcile(&self.model, &plan);
        if killed_after.is_some() {
            self.model.restart();
        }
        self.exists = plan.health != GroupHealth::Finalized || killed_after.is_some() || self.model.last_failed;
        self.plan = self.exists.then_some(plan);
        self.wait();
    }

    fn wait(&mut self) {
        self.model.tick();
        if let Some(size) = self.model.size_for_pending_pods() {
            self.autoscale(size);
        }
    }

    fn autoscale(&mut self, size: i32) {
        let total = |model: &Model| model.aws.revisions.iter().map(|revision| revision.sizes().desired).sum::<i32>();
        let before = self.model.without_story();
        self.model.autoscale(size);
        self.invariants.autoscaled(&before, total(&self.model) - total(&before));
    }

    /// Steps that AWS always refuses are no sign of work.
    fn rests(&self) -> bool {
        let is_busy = |plan: &Plan| {
            let awaits_nodes = matches!(plan.health, GroupHealth::Progressing(..))
                && self.model.instances().any(|instance| !self.model.target.nodes.contains_key(&instance.id));
            let is_queueing = reason(plan) == Reason::AwaitingBudget;
            let is_changing =
                plan.facts.rollout.is_some() && (is_queueing || awaits_nodes || self.model.holds_slot_or_rolls_back());
            let is_stuck =
                self.model.last_failed || matches!(plan.health, GroupHealth::Stalled(_) | GroupHealth::Gated { .. });
            let is_progressing = matches!(plan.health, GroupHealth::Progressing(..));
            // `verify.timeout` and a soak run on beside a call that keeps failing.
            let is_verifying =
                is_progressing && (message(plan).starts_with(AWAITING_WORKLOADS) || reason(plan) == Reason::Soaking);
            let has_given_up = matches!(reason(plan), Reason::RolloutFailed | Reason::NodesNotJoining)
                || (matches!(
                    reason(plan),
                    Reason::InvalidSpec
                        | Reason::NotGranted
                        | Reason::AwaitingApproval
                        | Reason::AwaitingWindow
                        | Reason::Paused
                        | Reason::Frozen
                ) && self.model.has_lost_previous_version())
                || plan.facts.mode == Some(Mode::Observe);
            self.model.last_had_effect
                || (is_progressing && !is_stuck)
                || is_verifying
                || plan.activity.holds_instances
                || (is_changing && !has_given_up)
        };
        !self.plan.as_ref().is_some_and(is_busy)
            && self
                .model
                .aws
                .revisions
                .iter()
                .all(|revision| !revision.is_being_deleted() && revision.state != State::Updating)
    }

    fn is_up_to_date(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| matches!(plan.health, GroupHealth::Ready(_)) && plan.up_to_date)
    }

    fn edit(&mut self, patch: &Value) {
        self.earlier_spec = self.model.spec.clone();
        self.model.apply(patch);
        if self.model.spec["scaling"] != self.earlier_spec["scaling"] {
            self.invariants.scaling_edited(&self.model);
        }
    }

    fn put_back_served_request(&mut self) {
        let model = &mut self.model;
        let [revision] = &model.aws.revisions[..] else { return };
        let Some(served) = revision.stored().roll.as_ref().map(|roll| roll.latest.clone()) else { return };
        let first = self.first_roll.get_or_insert((revision.arn.clone(), served));
        if first.0 == revision.arn {
            model.request.roll = None;
            let without = model.plan().preview;
            model.request.roll = Some(first.1.clone());
            if model.plan().preview != without {
                model.fail("a request that was served is served again");
            }
        }
    }

    fn restore_deleted_object(&mut self) {
        let mut restored = self.model.without_story();
        let Some(created) = restored.aws.revisions.iter().map(|revision| revision.created).min() else { return };
        restored.request.deletion = Some(Deletion { since: created - TICK, cascading: false });
        restored.request.reported_arn = Some("an earlier group's".to_owned());
        let plan = restored.plan();
        if plan.health != GroupHealth::Finalized || !plan.steps.is_empty() {
            self.model.fail("a deletion acts on a group that is younger than itself");
        }
    }

    fn happen(&mut self, event: &Event) {
        let model = &mut self.model;
        match event {
            Event::Edit(patch) => self.edit(patch),
            Event::Revert => {
                let earlier = std::mem::replace(&mut self.earlier_spec, model.spec.clone());
                let scaling_differs = earlier["scaling"] != model.spec["scaling"];
                model.spec = earlier;
                model.apply(&json!({}));
                if scaling_differs {
                    self.invariants.scaling_edited(model);
                }
            }
            Event::WithdrawGrant(withdrawn) => model.set_granted(!withdrawn),
            Event::CloseWindow(closed) => model.close_window(*closed),
            Event::Approve => model
                .request
                .approved
                .extend(self.plan.iter().flat_map(|plan| &plan.preview.id).map(ToString::to_string)),
            Event::RollRequest => model.request.roll = Some(model.request.now.as_second().to_string()),
            Event::NodeRequest(index) => model.ask_to_replace(*index),
            Event::Hang(index) if model.kind() == Kind::SelfManagedNodeGroup => {
                model.hang(*index);
                self.edit(&json!({"nodeRepair": {"after": "2m"}}));
            }
            Event::Freeze(is_frozen) => {
                let freeze =
                    Freeze { from: model.request.now.to_string(), until: "2027-01-01T00:00:00Z".into(), reason: None };
                model.request.disruption.freezes = Vec::from_iter(is_frozen.then_some(freeze));
            }
            Event::BlockRelease => {
                let running = self.plan.iter().filter_map(|plan| plan.facts.release_version.clone());
                model.request.releases.blocked.extend(running);
                model.request.releases.min_age = TICK * 30;
            }
            Event::Pause(is_paused) => {
                model.request.controls.pause = is_paused.then(|| Pause { reason: String::new(), cluster: None });
            }
            Event::Abort => model.request.controls.aborted.extend(self.plan.iter().filter_map(|plan| {
                plan.facts
                    .rollout
                    .as_ref()
                    .map_or(plan.preview.id.as_ref().map(ToString::to_string), |it| it.plan.clone())
            })),
            Event::Promote => {
                let advised = self.plan.as_ref().and_then(|plan| promotion_in(message(plan)));
                model.request.controls.promoted.extend(advised.map(str::to_owned));
            }
            Event::NoBudget => model.workload.health.has_no_budget = true,
            Event::Check(value) => model.workload.health.check = value.map(|it| vec![it]).ok_or("no answer".to_owned()),
            Event::Delete { cascading } if self.exists => {
                model.request.deletion.get_or_insert(Deletion { since: model.request.now, cascading: *cascading });
            }
            Event::RemoveFinalizer => {
                (self.exists, self.plan) = (false, None);
                self.invariants.excuse();
            }
            Event::Apply if !self.exists => {
                (self.exists, model.request.deletion, model.request.was_managed, model.request.was_ready) =
                    (true, None, false, false);
                if model.aws.revisions.iter().all(|revision| revision.is_being_deleted()) {
                    self.invariants.lose_track_of_size();
                }
            }
            Event::Rename if !self.exists && model.has_retained_group() => {
                model.succeed_as("default", &format!("{}x", model.request.identity.object.name));
                (self.exists, self.earlier_spec) = (true, model.spec.clone());
            }
            Event::OldRollRequest => self.put_back_served_request(),
            Event::RestoreDeleted => self.restore_deleted_object(),
            Event::ForbidLease(forbidden) => model.is_lease_forbidden = *forbidden,
            Event::Attach => model.attach_by_hand(),
            Event::Fail(fault) => model.fault = *fault,
            Event::Reachable(reachable) => model.set_reachable(*reachable),
            Event::StaleTags => model.reads_stale_tags = true,
            Event::Autoscale(size) => self.autoscale(*size),
            Event::AnswerPendingPods(answers) => model.workload.needs_whole_nodes = *answers,
            Event::Interruption => model.lose_an_instance(),
            Event::LoseAllCapacity => model.lose_all_capacity(),
            Event::FreezeBudget(true) => model.workload.frozen = true,
            Event::FreezeBudget(false) => model.close_budget(false),
            Event::CloseBudget => model.close_budget(true),
            Event::Hitch(hitch) => model.workload.hitch = *hitch,
            Event::Deploy(kind, index) => model.deploy(*kind, *index),
            Event::LoadBalancer => model.workload.has_load_balancer = true,
            Event::ZoneSeed(seed) => model.workload.zone_seed = *seed,
            Event::NewImage if model.kind() == Kind::FargateProfile => model.patch_fargate(),
            Event::NewImage => model.release_image(),
            Event::NewControlPlane if model.cluster_version().minor() < 34 => model.upgrade_control_plane(),
            Event::NewAuthority(days) => model.add_authority(SignedDuration::from_hours(24 * days)),
            Event::StrictEks => {
                model.eks_refuses = EksRefusals { older_group: true, going_back: true, template_beside_release: true };
            }
            Event::StripNodes => model.target.nodes.values_mut().for_each(|node| node.labels.clear()),
            Event::RemoveTag(tag) => {
                let lost_both = model
                    .aws
                    .revisions
                    .first()
                    .is_some_and(|it| it.stored().rollout.is_none() || it.stored().previous.is_none());
                model.remove_tag(*tag);
                // With no node left, nothing tells what the `previous` tag held.
                if *tag == StateTag::Previous && (lost_both || model.target.nodes.is_empty()) {
                    self.invariants.excuse();
                }
                self.invariants.lose_track_of_size();
            }
            Event::FillTags => model.fill_tags(),
            Event::DeletePreviousVersion => {
                model.delete_previous_version();
                self.invariants.excuse();
            }
            Event::RemoveMappings if self.exists && model.request.policy.mode == Mode::Manage => {
                model.edit_aws_auth(|data, _| data.clear());
                model.aws.access.entries.retain(|entry| entry.tags.is_empty());
            }
            Event::DeleteGroup => {
                // What a retained group leaves when it is deleted before its new object has it is an orphan.
                let is_held = |revision: &&Revision| model.request.identity.is_named_by(&revision.tags);
                if let Some(revision) = model.aws.revisions.last().filter(is_held) {
                    model.destroy(&revision.name.clone());
                    self.invariants.excuse();
                }
            }
            _ => {}
        }
    }

    fn correct_spec(&mut self) {
        let spec = self.model.spec.clone();
        let mut patch = json!({"mode": null});
        for (field, fault) in [
            ("amiID", json!(BAD_IMAGE)),
            ("amiID", json!(BREAKING_IMAGE)),
            ("instanceTypes", json!([SCARCE_TYPE])),
            ("subnetIDs", json!([TYPO])),
        ] {
            if spec[field] == fault {
                patch[field] = Value::Null;
            }
        }
        for (field, key) in [("tags", DENIED_TAG), ("labels", REFUSED_LABEL)] {
            if spec[field].get(key).is_some() {
                patch[field] = json!({key: null});
            }
        }
        self.model.story.push(format!("  >>> corrected by {patch}"));
        self.model.set_granted(true);
        self.model.close_window(false);
        self.model.request.controls.pause = None;
        self.model.request.disruption.freezes.clear();
        self.model.request.releases = ReleasePolicy::default();
        self.edit(&patch);
        self.happen(&Event::Apply);
    }

    /// Does what the status asks of a person.
    fn answer(&mut self) {
        let Some(plan) = &self.plan else { return self.happen(&Event::Apply) };
        let event = match reason(plan) {
            Reason::InvalidSpec | Reason::VersionUnavailable => Event::Edit(json!({
                "launchTemplate": null, "amiType": null, "autoUpdate": null, "iam": null, "rollout": null,
                "scaling": if self.model.kind() == Kind::FargateProfile { Value::Null } else { json!({"min": 0, "max": 6}) },
            })),
            Reason::AwaitingApproval => Event::Approve,
            Reason::NodesNotJoining if message(plan).contains("drover approve") => Event::Approve,
            Reason::AwaitingPromotion | Reason::WorkloadsUnhealthy | Reason::Halted => Event::Promote,
            // A budget holds the pods that an unverified change has broken.
            Reason::DrainBlocked if self.model.broken_pods() > 0 => Event::NoBudget,
            // The group that `adopt.from` names has been deleted by hand.
            Reason::AdoptionRefused if self.model.aws.revisions.is_empty() => Event::Edit(json!({"adopt": null})),
            Reason::RolledBack if message(plan).contains("roll --node") => {
                let now = self.model.request.now;
                return self.model.request.node_requests.iter_mut().for_each(|request| request.asked = Some(now));
            }
            Reason::RolledBack | Reason::RolloutFailed | Reason::CreateFailed => Event::RollRequest,
            _ => return,
        };
        self.model.story.push(format!("  >>> {event:?}"));
        self.happen(&event);
    }
}
