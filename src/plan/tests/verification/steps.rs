//! Canaries, soaks and promotions.

use serde_json::json;

use super::{new_instances, promote, until_reason};
use crate::api::Kind::SelfManagedNodeGroup;
use crate::plan::Reason;
use crate::plan::tests::drains::{HANDOVERS, group};
use crate::plan::tests::model::{CHECK, Model, TICK, reason};
use crate::plan::tests::ways_out::{message, run};

/// Groups of six, each node with a pod, whose change has a canary that soaks and then a half that waits.
fn stepping() -> [Model; 4] {
    HANDOVERS.map(|(kind, strategy)| {
        let steps = json!([{"nodes": 1, "soak": "2h"}, {"nodes": "50%", "approval": "Manual"}]);
        let rollout = json!({"strategy": strategy, "maxSurge": 2, "steps": steps, "verify": {"checks": [CHECK]}});
        let mut model = group(kind, json!({"scaling": {"desired": 6}, "rollout": rollout}));
        model.workload.health.replicas = 6;
        model.settle();
        model.edit(json!({"diskSize": 80}));
        model
    })
}

/// How many of the old nodes have been terminated or cordoned.
fn replaced(model: &Model, before: &[String]) -> usize {
    before.iter().filter(|id| model.target.nodes.get(*id).is_none_or(|node| node.unschedulable)).count()
}

#[test]
fn a_change_stops_at_each_step_and_steers_no_pod_until_the_last() {
    for mut model in stepping() {
        let before = model.instance_ids();
        let plan = until_reason(&mut model, Reason::Soaking);
        assert!(!message(&plan).contains("no pod"), "{}", message(&plan));
        assert_eq!(plan.facts.rollout.unwrap().step, Some(1));
        model.restart();
        assert_eq!((reason(&run(&mut model, 115)), replaced(&model, &before)), (Reason::Soaking, 1));
        assert!(model.holds_slot_or_rolls_back());
        assert!(model.target.nodes.values().all(|node| node.taints.is_empty()));

        until_reason(&mut model, Reason::AwaitingPromotion);
        let plan = run(&mut model, 100);
        assert_eq!((reason(&plan), replaced(&model, &before)), (Reason::AwaitingPromotion, 3));
        assert!(!model.holds_slot_or_rolls_back());
        promote(&mut model, &plan);
        model.settle_ready();
        assert_eq!(new_instances(&model, &before), 6);
    }
}

#[test]
fn a_canary_is_one_new_node_unless_a_whole_successor_is_asked_for() {
    for (mut model, (_, strategy)) in stepping().into_iter().zip(HANDOVERS) {
        let before = model.instance_ids();
        until_reason(&mut model, Reason::Soaking);
        run(&mut model, 5);
        assert_eq!(new_instances(&model, &before), if strategy == "Replace" { 6 } else { 1 });
    }
}

#[test]
fn a_promotion_ends_a_soak_and_passes_no_later_step() {
    for mut model in stepping() {
        let plan = until_reason(&mut model, Reason::Soaking);
        promote(&mut model, &plan);
        assert_eq!(reason(&run(&mut model, 60)), Reason::AwaitingPromotion);
    }
}

#[test]
fn workloads_and_checks_can_still_fail_while_a_step_soaks_or_waits() {
    for waiting in [Reason::Soaking, Reason::AwaitingPromotion] {
        for mut model in stepping() {
            until_reason(&mut model, waiting);
            let mut by_check = model.clone();
            by_check.workload.health.check = Ok(vec![2.0]);
            until_reason(&mut by_check, Reason::RolledBack);

            model.workload.health.edit_pods = Some(|pod, is_new, _| {
                (pod.is_ready, pod.run.readiness_changed) = (!is_new, pod.created + TICK);
            });
            model.until("a rollback", |_, plan| reason(plan) == Reason::RollingBack);
        }
    }
}

#[test]
fn a_step_that_moved_no_pod_says_so() {
    let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"steps": [{"nodes": 1, "soak": "5m"}]}}));
    model.workload.health.replicas = 0;
    model.edit(json!({"diskSize": 80}));
    assert!(message(&until_reason(&mut model, Reason::Soaking)).contains("moved no pod"));
    model.settle_ready();
}

#[test]
fn a_last_step_of_all_nodes_holds_the_end_of_the_change() {
    for (kind, strategy) in HANDOVERS {
        let steps = json!([{"nodes": "100%", "approval": "Manual"}]);
        let mut model = group(kind, json!({"rollout": {"strategy": strategy, "steps": steps}}));
        model.workload.health.replicas = 1;
        model.edit(json!({"diskSize": 80}));
        let plan = run(&mut model, 80);
        assert_eq!(reason(&plan), Reason::AwaitingPromotion);
        promote(&mut model, &plan);
        model.settle_ready();
    }
}

#[test]
fn the_group_grows_while_a_step_waits_and_keeps_that() {
    for mut model in stepping() {
        let plan = until_reason(&mut model, Reason::AwaitingPromotion);
        model.edit(json!({"scaling": {"min": 8, "desired": null}}));
        run(&mut model, 10);
        assert!(model.target.nodes.values().filter(|node| !node.unschedulable).count() >= 8);
        promote(&mut model, &plan);
        model.settle_ready();
        assert_eq!(model.instances().count(), 8);
    }
}

#[test]
fn one_restart_late_in_a_step_is_no_failure() {
    for mut model in stepping() {
        until_reason(&mut model, Reason::AwaitingPromotion);
        run(&mut model, 15);
        model.workload.health.edit_pods = Some(|pod, is_new, now| {
            (pod.run.restarts, pod.run.last_restart) = (i32::from(is_new), Some(now));
        });
        assert_eq!(reason(&run(&mut model, 15)), Reason::AwaitingPromotion);
    }
}
