//! Startup taints belong to their agents, and a change counts only nodes that take pods.

use serde_json::json;

use super::{HANDOVERS, NODE_KINDS, evictions, group, handovers};
use crate::api::Disruption;
use crate::api::Kind::{NodeGroup, SelfManagedNodeGroup};
use crate::plan::Reason;
use crate::plan::tests::model::{AppKind, Hitch, Model, reason};
use crate::plan::tests::ways_out::{message, run};

fn has_taint(model: &Model) -> bool {
    model.target.nodes.values().any(|node| !node.taints.is_empty())
}

#[test]
fn a_startup_taint_is_set_at_registration_and_never_again() {
    let cilium = json!([{"key": "node.cilium.io/agent-not-ready", "value": "true", "effect": "NoExecute"}]);
    let flag = "--register-with-taints=startup-taint.cluster-autoscaler.kubernetes.io/gpu=1:NoSchedule";
    let own = json!([{"key": "startup", "effect": "NoExecute"}]);
    let specs = [
        json!({"taints": cilium}),
        json!({"startupTaints": own}),
        json!({"startupTaints": own, "amiID": "ami-1"}),
        json!({"bootstrap": {"kubeletExtraArgs": flag}}),
    ];
    for (kind, spec) in NODE_KINDS.into_iter().flat_map(|kind| specs.clone().map(|spec| (kind, spec))) {
        let mut model = Model::new(kind, spec);
        model.until("a node with the taint", |model, _| has_taint(model));
        model.settle_ready();
        assert!(!has_taint(&model) && evictions(&model) == 0, "{kind} {}", model.spec);
        let revision = model.revision();
        let mut tags = revision.tags.keys().chain(revision.scaling_group().unwrap().tags.keys());
        assert!(!tags.any(|key| key.contains("node-template/taint")), "{kind} {}", model.spec);
    }
}

#[test]
fn a_startup_taint_that_is_added_touches_no_running_node_and_comes_with_the_next_change() {
    for kind in NODE_KINDS {
        let mut model = group(kind, json!({}));
        let before = model.instance_ids();
        model.edit(json!({"startupTaints": [{"key": "startup", "effect": "NoExecute"}]}));
        assert_eq!(model.plan().preview.disruption, Disruption::None);
        let plan = model.settle_ready();
        assert_eq!(message(&plan).contains("startup=:NoExecute"), kind == NodeGroup);
        assert_eq!((model.instance_ids(), evictions(&model)), (before, 0));

        model.edit(json!({"diskSize": 80}));
        model.until("a node with the taint", |model, _| has_taint(model));
        assert!(!message(&model.settle_ready()).contains("startup"));
    }
}

#[test]
fn any_other_no_execute_taint_that_is_lifted_goes_back_through_the_gates() {
    for kind in NODE_KINDS {
        let taints = json!([{"key": "a", "effect": "NoExecute"}]);
        let mut model = group(kind, json!({"taints": taints, "rollout": {"approval": "Manual"}}));
        model.target.nodes.values_mut().take(1).for_each(|node| node.taints.clear());
        let plan = model.settle();
        assert_eq!((reason(&plan), plan.preview.disruption), (Reason::AwaitingApproval, Disruption::Evict));
        assert!(evictions(&model) == 0 && model.target.nodes.values().all(|node| !node.unschedulable));

        model.request.approved.extend(plan.preview.id.as_ref().map(ToString::to_string));
        model.settle_ready();
        assert!(model.target.nodes.values().all(|node| node.taints.len() == 1));
    }
}

#[test]
fn no_pod_is_evicted_for_nodes_that_are_ready_and_do_not_serve() {
    for (hitch, cause) in [(Hitch::Uninitialized, "uninitialized"), (Hitch::Daemon, "DaemonSet kube-system/network")] {
        for mut model in handovers() {
            let before = model.instance_ids();
            model.workload.hitch = Some(hitch);
            model.edit(json!({"diskSize": 80}));
            let plan = model.settle();
            assert_eq!((reason(&plan), model.instance_ids(), evictions(&model)), (Reason::RolledBack, before, 0));
            assert!(message(&plan).contains(cause), "{}", message(&plan));
        }
    }
}

#[test]
fn a_daemon_set_that_fails_on_the_old_nodes_too_holds_nothing_up() {
    for (kind, strategy) in HANDOVERS {
        let mut model = Model::new(kind, json!({"rollout": {"strategy": strategy}}));
        model.workload.hitch = Some(Hitch::Daemon);
        model.settle_ready();
        model.edit(json!({"diskSize": 80}));
        model.settle_ready();
    }
}

#[test]
fn a_new_instance_in_standby_is_not_counted() {
    for mut model in handovers() {
        let before = model.instance_ids();
        model.edit(json!({"diskSize": 80}));
        model.until("a new node", |model, _| model.target.nodes.len() > 3);
        model.has_capacity = false;
        model.put_in_standby(&model.instance_ids().into_iter().find(|id| !before.contains(id)).unwrap());
        run(&mut model, 5);
        assert_eq!(evictions(&model), 0);
        model.has_capacity = true;
        model.settle_ready();
        assert_eq!(model.instances().count(), 3);
    }
}

#[test]
fn an_old_instance_in_standby_is_drained_before_its_group_goes() {
    for kind in NODE_KINDS {
        let mut model = group(kind, json!({"scaling": {"desired": 1}}));
        model.put_in_standby(&model.instance_ids()[0]);
        model.delete();
        model.until("the end", |model, _| model.aws.revisions.is_empty());
        assert!(evictions(&model) >= 3);
    }
}

#[test]
fn a_new_node_that_someone_cordons_after_it_has_served_stalls_the_change_and_does_not_undo_it() {
    for mut model in handovers() {
        let before = model.instance_ids();
        model.edit(json!({"diskSize": 80}));
        model.until("an eviction", |model, _| evictions(model) > 0);
        let new = model.instance_ids().into_iter().find(|id| !before.contains(id)).unwrap();
        model.target.nodes.get_mut(&new).unwrap().unschedulable = true;
        let plan = model.settle();
        assert_eq!(reason(&plan), Reason::NodesNotJoining);
        assert!(message(&plan).contains("cordoned"), "{}", message(&plan));
        model.target.nodes.get_mut(&new).unwrap().unschedulable = false;
        model.settle_ready();
    }
}

#[test]
fn without_a_surge_no_node_that_serves_goes_while_a_budget_holds_one_that_does_not() {
    let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"maxSurge": 0}}));
    (model.workload.health.replicas, model.workload.hitch) = (0, Some(Hitch::Uninitialized));
    model.edit(json!({"scaling": {"desired": 4}}));
    model.until("a node with a startup taint", |model, _| has_taint(model));
    let tainted = model.instance_ids().remove(3);
    model.deploy(AppKind::UnderTwoBudgets, 0);
    model.workload.apps[0].places = vec![tainted.clone()];
    model.edit(json!({"diskSize": 80}));
    model.until("a drain", |model, _| model.target.nodes.values().any(|node| node.unschedulable));
    let cordoned = model.target.nodes.values().filter(|node| node.unschedulable).map(|node| &node.name);
    assert_eq!(Vec::from_iter(cordoned), [&tainted]);
}
