//! What people and other tools do to the model behind drover's back.

use jiff::SignedDuration;
use serde_json::json;

use super::Model;
use crate::model::state::StateTag;
use crate::model::{Lifecycle, Revision, capacity};
use crate::plan::NodeRequest;

const FOREIGN_TAG: &str = "another-tool/";

impl Model {
    pub fn remove_tag(&mut self, tag: StateTag) {
        if let Some(revision) = self.aws.revisions.first_mut() {
            revision.tags.edit(|tags| _ = tags.remove(tag.as_str()));
        }
    }

    pub fn fill_tags(&mut self) {
        if let Some(revision) = self.aws.revisions.first_mut() {
            revision
                .tags
                .edit(|tags| tags.extend((tags.len()..50).map(|n| (format!("{FOREIGN_TAG}{n}"), String::new()))));
        }
    }

    pub fn has_full_tags(&self) -> bool {
        self.aws.revisions.iter().any(|revision| revision.tags.keys().any(|key| key.starts_with(FOREIGN_TAG)))
    }

    /// Deletes the generated template version that a rollback would launch.
    pub fn delete_previous_version(&mut self) {
        let Some(previous) = self.aws.revisions.first().and_then(|revision| revision.stored().previous.clone()) else {
            return;
        };
        for template in self.aws.templates.iter_mut().filter(|it| it.id == previous.template.id && !it.tags.is_empty())
        {
            template.versions.remove(&previous.template.number);
        }
    }

    pub fn has_lost_previous_version(&self) -> bool {
        let mut previous = self.aws.revisions.iter().filter_map(|revision| revision.stored().previous.as_ref());
        previous.any(|previous| self.aws.version(&previous.template).is_none())
    }

    /// Every instance is interrupted, and Auto Scaling can launch no other.
    pub fn lose_all_capacity(&mut self) {
        self.has_capacity = false;
        let groups = self.aws.revisions.iter_mut().filter_map(Revision::scaling_group_mut);
        groups.flat_map(|group| &mut group.instances).for_each(|instance| instance.lifecycle = Lifecycle::Terminating);
    }

    /// Auto Scaling launches another instance in its place.
    pub fn put_in_standby(&mut self, id: &str) {
        let groups = self.aws.revisions.iter_mut().filter_map(Revision::scaling_group_mut);
        let instances = groups.flat_map(|group| &mut group.instances);
        instances.filter(|instance| instance.id == id).for_each(|instance| instance.lifecycle = Lifecycle::Standby);
    }

    /// The kubelet of the instance at this index stops for good.
    pub fn hang(&mut self, index: usize) {
        self.workload.dead.extend(self.instance_ids().get(index).cloned());
    }

    pub fn ask_to_replace(&mut self, index: usize) {
        let (name, asked) = (self.instance_ids().get(index).cloned(), Some(self.request.now));
        self.request.node_requests.extend(name.map(|name| NodeRequest { name, asked }));
    }

    /// Whether every instance that the group asks for has a Ready node.
    pub fn is_whole(&self) -> bool {
        let is_whole = |it: &Revision| {
            it.all_instances().all(|instance| self.has_ready_node(instance))
                && capacity(it.instances()) == it.sizes().desired
        };
        self.aws.revisions.iter().all(is_whole)
    }

    pub fn check_age(&self, most: SignedDuration) {
        if self.instances().any(|instance| self.request.now.duration_since(instance.launched().unwrap()) > most) {
            self.fail(&format!("a node has passed its age at {}", self.request.now));
        }
    }

    pub fn set_granted(&mut self, is_granted: bool) {
        self.is_granted = is_granted;
        self.apply(&json!({}));
    }

    pub fn close_window(&mut self, closed: bool) {
        let windows = if closed { json!([{"schedule": "0 0 1 7 *", "duration": "1h"}]) } else { json!([]) };
        self.request.disruption.windows = serde_json::from_value(windows).unwrap();
    }

    pub fn set_reachable(&mut self, reachable: bool) {
        if reachable && !self.reachable {
            self.target.reachable_since = self.request.now;
        }
        self.reachable = reachable;
    }

    /// Whether drover can read everything, and AWS takes every call that a valid spec leads to.
    pub fn is_undisturbed(&self) -> bool {
        self.reachable && self.fault.is_none() && !self.is_lease_forbidden
    }

    pub fn end_faults(&mut self) {
        self.set_reachable(true);
        (self.fault, self.has_capacity) = (None, true);
        self.close_budget(false);
        (self.workload.hitch, self.is_lease_forbidden) = (None, false);
        self.workload.health.check = Ok(vec![0.0]);
        self.workload.apps.clear();
        for id in std::mem::take(&mut self.workload.dead) {
            self.target.nodes.entry(id).and_modify(|node| (node.ready, node.unreachable) = (true, false));
        }
        for revision in &mut self.aws.revisions {
            revision.tags.edit(|tags| tags.retain(|key, _| !key.starts_with(FOREIGN_TAG)));
        }
    }
}
