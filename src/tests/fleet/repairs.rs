use serde_json::{Value, json};

use super::group;
use crate::api::Kind;
use crate::model::ClusterNodes;
use crate::plan::tests::model::{Model, reason};
use crate::plan::tests::ways_out::{message, run};
use crate::plan::{Pause, Reason};

/// A node hangs, is deleted, or gets a condition.
const FAULTS: [fn(&mut Model, &String); 3] = [
    |model, id| _ = model.workload.dead.insert(id.clone()),
    |model, id| _ = model.workload.unlisted.insert(id.clone()),
    |model, id| {
        let since = model.request.now;
        model.target.nodes.get_mut(id).unwrap().conditions.insert("Deadlock".into(), ("True".into(), since));
    },
];

fn repaired(size: i32, repair: Value) -> Model {
    group(Kind::SelfManagedNodeGroup, size, json!({"nodeRepair": repair}))
}

fn has(model: &Model, id: &String) -> bool {
    model.instance_ids().contains(id)
}

#[test]
fn a_node_that_hangs_or_is_deleted_or_has_a_condition_is_replaced_new_before_old() {
    for fault in FAULTS {
        let mut model = repaired(3, json!({"conditions": [{"type": "Deadlock", "status": "True"}]}));
        let before = model.instance_ids();
        model.close_window(true);
        model.request.disruption.max_groups = 0;
        model.request.controls.pause = Some(Pause { reason: String::new(), cluster: None });
        fault(&mut model, &before[1]);
        run(&mut model, 8);
        assert_eq!(model.instance_ids(), before);
        model.until("the repair", |_, plan| reason(plan) == Reason::Repairing);
        model.until("the node's end", |model, _| !has(model, &before[1]));
        assert_eq!(model.instances().filter(|it| model.target.nodes.get(&it.id).is_some_and(|it| it.ready)).count(), 3);
        model.settle_ready();
        assert!(has(&model, &before[0]) && has(&model, &before[2]) && model.instance_ids().len() == 3);
    }
}

#[test]
fn without_node_repair_a_dead_node_stays() {
    let mut model = group(Kind::SelfManagedNodeGroup, 2, json!({}));
    let before = model.instance_ids();
    model.hang(0);
    run(&mut model, 40);
    assert_eq!(model.instance_ids(), before);
}

#[test]
fn a_shared_cause_ends_no_instance() {
    type Cause = fn(&mut Model);
    let causes: [(Cause, &str); 3] = [
        (|model| model.hang(1), "2 of the 5 are unhealthy"),
        (|model| model.workload.other_nodes = ClusterNodes { total: 10, unready: 4 }, "other nodes are NotReady too"),
        (
            |model| {
                model.edit_aws_auth(|data, _| _ = data.insert("mapRoles".into(), "{".into()));
            },
            "",
        ),
    ];
    for (cause, words) in causes {
        let mut model = repaired(5, json!({}));
        let before = model.instance_ids();
        model.hang(0);
        cause(&mut model);
        let plan = run(&mut model, 40);
        assert_eq!((reason(&plan), model.instance_ids()), (Reason::RepairSuspended, before));
        assert!(message(&plan).contains(words), "{}", message(&plan));
    }
}

#[test]
fn the_thresholds_say_how_many_may_be_ill_and_how_many_go_at_once() {
    let mut model = repaired(5, json!({"maxUnhealthyNodeThresholdCount": 3, "maxParallelNodesRepairedCount": 2}));
    (0..3).for_each(|index| model.hang(index));
    let mut most = 0;
    model.until("the repairs", |model, _| {
        most = most.max(model.instance_ids().len());
        model.instance_ids().iter().all(|id| !model.workload.dead.contains(id))
    });
    model.settle_ready();
    assert_eq!((most, model.instance_ids().len()), (7, 5));
}

#[test]
fn repairs_stop_when_the_replacement_falls_ill_too() {
    let mut model = repaired(3, json!({}));
    model.hang(0);
    model.until("the repair", |_, plan| reason(plan) == Reason::Repairing);
    model.settle_ready();
    let before = model.instance_ids();
    model.hang(2);
    let plan = run(&mut model, 40);
    assert!(message(&plan).contains("is unhealthy too"), "{}", message(&plan));
    assert_eq!(model.instance_ids(), before);

    let mut model = repaired(3, json!({}));
    let before = model.instance_ids();
    model.hang(0);
    model.has_capacity = false;
    let plan = run(&mut model, 50);
    assert!(message(&plan).contains("the last repair has failed"), "{}", message(&plan));
    assert_eq!((model.instance_ids(), model.revision().sizes().desired), (before.clone(), 3));
    model.has_capacity = true;
    model.until("another try", |model, _| !has(model, &before[0]));
}

#[test]
fn a_repair_goes_on_beside_a_change_that_waits_and_keeps_its_plan_id() {
    let mut model = repaired(3, json!({}));
    model.edit(json!({"diskSize": 40, "rollout": {"approval": "Manual"}}));
    let (held, before) = (model.settle().preview.id, model.instance_ids());
    model.hang(0);
    model.until("the node's end", |model, _| !has(model, &before[0]));
    let plan = model.settle();
    assert_eq!((&plan.preview.id, plan.preview.nodes), (&held, 3));

    model.request.approved.push(held.unwrap().to_string());
    model.until("a new node", |model, _| model.instance_ids().len() == 4);
    model.request.controls.pause = Some(Pause { reason: String::new(), cluster: None });
    model.workload.dead.insert(before[1].clone());
    model.until("the second node's end", |model, _| !has(model, &before[1]));
}

#[test]
fn a_refused_spec_keeps_its_repairs() {
    let mut model = repaired(3, json!({}));
    let before = model.instance_ids();
    model.apply(&json!({"labels": {"not a key": "x"}}));
    model.hang(0);
    model.until("the node's end", |model, _| !has(model, &before[0]));
    assert_eq!((reason(&run(&mut model, 5)), model.instance_ids().len()), (Reason::InvalidSpec, 3));
}

#[test]
fn a_repair_that_has_its_new_node_ends_before_a_second_illness_suspends_the_rest() {
    let mut model = repaired(4, json!({}));
    model.hang(0);
    model.until("a new node", |model, _| model.instance_ids().len() == 5);
    (1..3).for_each(|index| model.hang(index));
    let plan = run(&mut model, 30);
    assert_eq!((reason(&plan), plan.facts.rollout, model.instance_ids().len()), (Reason::RepairSuspended, None, 4));
}

#[test]
fn a_repair_keeps_its_new_node_when_the_operator_restarts() {
    for fault in FAULTS {
        let mut model = repaired(3, json!({"conditions": [{"type": "Deadlock", "status": "True"}]}));
        run(&mut model, 30);
        let before = model.instance_ids();
        fault(&mut model, &before[0]);
        model.until("a new node", |model, _| model.instance_ids().len() == 4);
        let added = model.instance_ids().into_iter().find(|id| !before.contains(id)).unwrap();
        model.restart();
        model.until("a node's end", |model, _| model.instance_ids().len() == 3);
        assert!(has(&model, &added) && !has(&model, &before[0]));
    }
}
