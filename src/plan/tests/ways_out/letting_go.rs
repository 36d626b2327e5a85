//! A group that drover stops managing is left in working order, and only a change that is carried out holds a slot.

use serde_json::json;

use super::{NODE_KINDS, assert_working, broken_change, broken_changes, group, run, until_state};
use crate::api::Kind::{FargateProfile, SelfManagedNodeGroup};
use crate::api::Mode;
use crate::model::{AwsStep, Step, TargetStep};
use crate::plan::tests::model::{BREAKING_IMAGE, Fault, Model, TICK, reason};
use crate::plan::{Deletion, GroupHealth, Reason};

/// Another object's group that is waiting to roll, in a cluster that lets one group change at a time.
fn neighbour_of(model: &Model) -> Model {
    let mut neighbour = Model::named_for(SelfManagedNodeGroup, "other", json!({}));
    neighbour.settle_ready();
    neighbour.peers = model.as_peers();
    neighbour.edit(json!({"diskSize": 80}));
    neighbour
}

fn is_termination(step: &Step) -> bool {
    matches!(step, Step::Aws(AwsStep::TerminateInstance { .. }))
}

fn is_eviction(step: &Step) -> bool {
    matches!(step, Step::Target(TargetStep::Evict(_)))
}

#[test]
fn a_group_that_is_retained_in_mid_change_is_left_working() {
    for cascading in [false, true] {
        for mut model in broken_changes() {
            if !cascading {
                model.edit(json!({"deletionPolicy": "Retain"}));
            }
            model.request.deletion = Some(Deletion { since: model.request.now, cascading });
            assert_eq!(model.settle().health, GroupHealth::Finalized);
            assert_working(&model, 2);
        }
    }
}

#[test]
fn a_group_that_is_observed_from_mid_change_is_left_working_and_frees_its_slot() {
    for mut model in broken_changes() {
        assert_eq!(reason(&neighbour_of(&model).settle()), Reason::AwaitingBudget);
        model.edit(json!({"mode": "Observe"}));
        assert!(matches!(model.settle().health, GroupHealth::Gated { .. }));
        assert_working(&model, 2);
        neighbour_of(&model).settle_ready();
    }
}

#[test]
fn a_roll_that_is_let_go_after_it_has_proved_itself_loses_its_surge_and_its_cordons() {
    let mut model = group(SelfManagedNodeGroup, json!({"scaling": {"desired": 3}}));
    model.edit(json!({"diskSize": 80}));
    let before = model.revision().template().cloned();
    model.until("a node to be replaced", |model, _| model.steps.iter().any(is_termination));
    model.until("a drain", |model, _| model.target.nodes.values().any(|node| node.unschedulable));
    model.edit(json!({"mode": "Observe"}));
    model.settle();
    assert_working(&model, 3);
    assert_ne!(model.revision().template().cloned(), before);
}

#[test]
fn a_roll_that_has_no_workload_to_verify_keeps_its_settings_when_it_is_let_go() {
    for (size, max_surge, replicas) in [(3, 0, 3), (40, 1, 0)] {
        let spec = json!({"scaling": {"desired": size, "max": 50}, "rollout": {"maxSurge": max_surge}});
        let mut model = group(SelfManagedNodeGroup, spec);
        model.workload.health.replicas = replicas;
        model.edit(json!({"amiID": "ami-2"}));
        model.until("two nodes to go", |model, _| model.steps.iter().filter(|step| is_termination(step)).count() > 1);
        model.edit(json!({"mode": "Observe"}));
        model.settle();
        assert_eq!(model.image_in(model.revision().template()).as_deref(), Some("ami-2"), "{size}");
    }
}

#[test]
fn an_outage_is_no_proof_of_a_roll_whose_first_node_auto_scaling_has_ended() {
    let mut model = group(SelfManagedNodeGroup, json!({}));
    model.edit(json!({"amiID": BREAKING_IMAGE}));
    model.until("a pod to move", |model, _| model.steps.iter().any(is_eviction));
    model.autoscale(0);
    model.set_reachable(false);
    model.request.deletion = Some(Deletion { since: model.request.now, cascading: true });
    model.until("the object to go", |_, plan| plan.health == GroupHealth::Finalized);
    assert_eq!(model.image_in(model.revision().template()).as_deref(), Some("ami-1"));
}

#[test]
fn an_image_that_breaks_pods_is_not_left_in_force_wherever_its_change_is_let_go() {
    let manners = [json!({}), json!({"verify": {"onFailure": "Pause"}}), json!({"strategy": "Replace"})];
    for (rollout, reconciles) in manners.iter().flat_map(|rollout| (1..30).map(move |count| (rollout, count))) {
        let mut model = group(SelfManagedNodeGroup, json!({"rollout": rollout}));
        model.edit(json!({"amiID": BREAKING_IMAGE}));
        run(&mut model, reconciles);
        model.edit(json!({"mode": "Observe"}));
        model.settle();
        assert_working(&model, 2);
        assert_eq!(model.image_in(model.revision().template()).as_deref(), Some("ami-1"), "{rollout} {reconciles}");
        assert_eq!(model.broken_pods(), 0, "{rollout} {reconciles}");
    }
}

#[test]
fn a_change_whose_object_is_gone_holds_no_slot() {
    let mut neighbour = neighbour_of(&broken_change(SelfManagedNodeGroup, "Rolling"));
    neighbour.request.managed_objects = Some([neighbour.request.identity.object.to_string()].into());
    neighbour.settle_ready();
}

#[test]
fn a_deletion_that_is_called_off_in_mid_drain_uncordons_every_node() {
    for kind in NODE_KINDS {
        for edit in [json!({"mode": "Observe"}), json!({"deletionPolicy": "Retain"})] {
            let mut model = group(kind, json!({}));
            model.workload.frozen = true;
            model.delete();
            assert_eq!(reason(&run(&mut model, 25)), Reason::DrainBlocked);
            model.edit(edit);
            assert_eq!(model.settle().health, GroupHealth::Finalized);
            assert_working(&model, 2);
        }
    }
}

#[test]
fn a_profile_that_gave_up_its_slot_evicts_nothing_while_another_group_has_it() {
    let mut model = Model::running(FargateProfile, json!({}));
    model.workload.frozen = true;
    model.edit(json!({"zones": ["us-east-1b"]}));
    until_state(&mut model, "Draining");
    model.until("its slot to be free", |model, _| !model.holds_slot_or_rolls_back());

    let mut neighbour = neighbour_of(&model);
    until_state(&mut neighbour, "Surging");
    (model.peers, model.workload.frozen) = (neighbour.as_peers(), false);
    model.steps.clear();
    assert_eq!(reason(&run(&mut model, 10)), Reason::AwaitingBudget);
    assert!(!model.steps.iter().any(is_eviction));
    model.peers.clear();
    model.settle_ready();
}

#[test]
fn letting_go_forces_no_drain() {
    for edit in [json!({"diskSize": 80}), json!({"capacityType": "SPOT"})] {
        let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"onDrainTimeout": "Force"}}));
        model.edit(edit);
        model.until("a pod to move", |model, _| model.steps.iter().any(is_eviction));
        model.workload.frozen = true;
        model.edit(json!({"mode": "Observe"}));
        assert_eq!(run(&mut model, 60).facts.mode, Some(Mode::Observe));
        assert!(!model.steps.iter().any(|step| matches!(step, Step::Target(TargetStep::DeletePod(_)))));
        assert!(model.target.nodes.values().all(|node| !node.unschedulable));
    }
}

#[test]
fn an_observed_object_goes_although_a_kind_of_call_is_always_refused() {
    for fault in Fault::ALL {
        for mut model in broken_changes() {
            model.fault = Some(fault);
            model.edit(json!({"mode": "Observe"}));
            model.delete();
            model.until("the object to go", |_, plan| plan.health == GroupHealth::Finalized && plan.steps.is_empty());
        }
    }
}

#[test]
fn a_retained_roll_gets_its_launch_settings_back_without_the_cluster() {
    let mut model = broken_change(SelfManagedNodeGroup, "Rolling");
    model.set_reachable(false);
    model.request.deletion = Some(Deletion { since: model.request.now - TICK * 60, cascading: true });
    model.until("the object to go", |_, plan| plan.health == GroupHealth::Finalized);
    assert_eq!(model.image_in(model.revision().template()).as_deref(), Some("ami-1"));
}

#[test]
fn a_deletion_that_is_called_off_outlasts_a_failed_call_and_a_short_outage() {
    for kind in NODE_KINDS {
        let mut model = group(kind, json!({}));
        model.workload.frozen = true;
        model.delete();
        run(&mut model, 30);
        model.edit(json!({"deletionPolicy": "Retain"}));
        model.set_reachable(false);
        assert_eq!(reason(&run(&mut model, 3)), Reason::TargetUnreachable);
        model.set_reachable(true);
        model.fault = Some(Fault::Resizes);
        run(&mut model, 3);
        model.fault = None;
        assert_eq!(model.settle().health, GroupHealth::Finalized);
        assert_working(&model, 2);
    }
}

#[test]
fn a_change_whose_cordon_or_eviction_is_always_refused_frees_its_slot() {
    for fault in [Fault::NodePatches, Fault::Evictions] {
        let mut model = group(SelfManagedNodeGroup, json!({}));
        model.fault = Some(fault);
        model.edit(json!({"diskSize": 80}));
        run(&mut model, 30);
        neighbour_of(&model).settle_ready();
    }
}
