//! The model's cluster as the scheduler sees it, for the real rehearsal.

use std::sync::Arc;

use super::{Model, account, startup};
use crate::api::IntOrPercent;
use crate::model::*;
use crate::rehearsal::rehearse;

impl Model {
    pub(super) fn rehearse(&mut self, change: ProposedChange) {
        self.workload.rehearsals += 1;
        let denied = RehearsalError { is_denied: true, message: "cannot list namespaces".to_owned() };
        let result = if self.workload.denies_rehearsal {
            Err(denied)
        } else {
            Ok(rehearse(&change, &self.view(), self.request.now))
        };
        self.target.rehearsal = Some((change, result));
    }

    fn view(&self) -> SchedulerView {
        let node = |instance: &Instance| {
            let Node { name, mut labels, taints, ready, unschedulable, .. } =
                self.target.nodes.get(&instance.id)?.clone();
            labels.insert(ZONE_LABEL.to_owned(), instance.zone.clone());
            let cpus = i64::from(account::vcpus(&instance.instance_type)) * Resources::UNIT;
            let allocatable = [(CPU.to_owned(), cpus), (PODS.to_owned(), 17 * Resources::UNIT)].into_iter().collect();
            let takes_pods = ready && !unschedulable;
            Some(SchedulerNode { name, labels, taints, allocatable, takes_pods, kubelet_version: None })
        };
        let requests = [(CPU.to_owned(), self.workload.millicores), (PODS.to_owned(), Resources::UNIT)];
        let needs = Arc::new(PodNeeds { requests: requests.into_iter().collect(), ..PodNeeds::default() });
        let pods = self.workload.pods.iter().map(|replica| SchedulerPod {
            pod: self.pod_of(replica),
            needs: needs.clone(),
            owner: PodOwner::Replicas("deployment".to_owned()),
            profile: replica.place.clone().filter(|_| self.kind() == crate::api::Kind::FargateProfile),
            ..SchedulerPod::default()
        });
        let budget = Budget {
            namespace: "jobs".to_owned(),
            name: "budget".to_owned(),
            selector: LabelSelector::default(),
            limit: BudgetLimit::MaxUnavailable(IntOrPercent::Count(i32::from(!self.workload.budget_never_allows))),
            expected_pods: 0,
            has_room: !self.workload.budget_never_allows,
            lets_unready_go: false,
            is_recovering: false,
            is_owned: false,
        };
        SchedulerView {
            nodes: self.instances().filter_map(node).collect(),
            pods: pods.collect(),
            daemon_sets: vec![startup::daemon_set()],
            budgets: Vec::from_iter((!self.workload.health.has_no_budget).then_some(budget)),
            // The model has other groups that take pods, unless a test says that it has none.
            has_autoscaler: !self.workload.nowhere_else,
            ..SchedulerView::default()
        }
    }

    /// The budget's own spec allows no disruption, so that a rehearsal can tell.
    pub fn close_budget(&mut self, is_closed: bool) {
        (self.workload.frozen, self.workload.budget_never_allows) = (is_closed, is_closed);
    }
}
