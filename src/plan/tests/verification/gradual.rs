//! `Gradual` keeps a group between its size and that plus `maxSurge`.

use std::collections::BTreeMap;

use serde_json::json;

use crate::api::Kind::{self, NodeGroup, SelfManagedNodeGroup};
use crate::api::Strategy;
use crate::plan::tests::drains::group;
use crate::plan::tests::model::{AppKind, Model, reason};
use crate::plan::{Plan, Reason};

/// A group of `size` whose change needs a successor.
fn changing(kind: Kind, size: i32, max_surge: i32) -> Model {
    let rollout = json!({"strategy": "Gradual", "maxSurge": max_surge});
    let mut model = group(kind, json!({"scaling": {"min": size, "max": 40, "desired": size}, "rollout": rollout}));
    model.edit(if kind == NodeGroup { json!({"diskSize": 80}) } else { json!({"capacityType": "SPOT"}) });
    model
}

/// Runs until `done`, and checks the bounds and the zones' balance all along.
fn within(model: &mut Model, (least, most): (usize, usize), done: impl Fn(&Model, &Plan) -> bool) -> Plan {
    model.until("its end", |model, plan| {
        let serving =
            model.instances().filter(|it| model.target.nodes.get(&it.id).is_some_and(|node| !node.unschedulable));
        let live = || model.aws.revisions.iter().filter(|revision| !revision.is_being_deleted());
        if serving.count() < least || live().flat_map(|it| it.instances()).count() > most {
            model.fail("it has too few nodes or too many");
        }
        for revision in live().filter(|revision| revision.instances().count() >= revision.subnet_ids.len()) {
            let mut zones = BTreeMap::<_, usize>::new();
            revision.instances().for_each(|instance| *zones.entry(&instance.zone).or_default() += 1);
            assert!(zones.values().max().unwrap() - zones.values().min().unwrap() <= 1, "{zones:?}");
        }
        done(model, plan)
    })
}

fn successor_size(model: &Model) -> i32 {
    model.aws.revisions.get(1).map_or(0, |revision| revision.sizes().desired)
}

#[test]
fn thirty_nodes_are_replaced_within_the_surge() {
    for (kind, max_surge) in [(NodeGroup, 1), (NodeGroup, 4), (SelfManagedNodeGroup, 3)] {
        let mut model = changing(kind, 30, max_surge);
        let bounds = (30, 30 + max_surge as usize);
        let plan = within(&mut model, bounds, |model, _| successor_size(model) > 0);
        assert_eq!(plan.facts.rollout.unwrap().strategy, Some(Strategy::Gradual));
        within(&mut model, bounds, |_, plan| reason(plan) == Reason::Ready);
        assert_eq!((model.revision().stored().revision, model.instances().count()), (Some(2), 30));
    }
}

#[test]
fn a_rollback_keeps_within_the_surge_too() {
    for (kind, max_surge) in [(NodeGroup, 1), (NodeGroup, 3), (SelfManagedNodeGroup, 2)] {
        let mut model = changing(kind, 12, max_surge);
        let bounds = (12, 12 + max_surge as usize);
        let plan = within(&mut model, bounds, |model, _| successor_size(model) > 8);
        model.request.controls.aborted.extend(plan.facts.rollout.unwrap().plan);
        within(&mut model, bounds, |_, plan| reason(plan) == Reason::RolledBack);
        assert_eq!((model.revision().stored().revision, model.instances().count()), (Some(1), 12));
    }
}

#[test]
fn the_autoscalers_growth_is_kept() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        let mut model = changing(kind, 12, 1);
        model.until("a drain halfway", |model, _| {
            successor_size(model) > 5 && model.target.nodes.values().any(|it| it.unschedulable)
        });
        model.aws.revisions[1].scaling_group_mut().unwrap().sizes.desired += 3;
        model.settle_ready();
        assert_eq!(model.instances().count(), 15);
    }
}

#[test]
fn a_disk_s_zone_is_reached_by_growing() {
    for seed in 0..6 {
        let mut model = changing(NodeGroup, 6, 1);
        model.workload.zone_seed = seed;
        (0..6).for_each(|index| model.deploy(AppKind::Disk, index));
        within(&mut model, (6, 6 + 1 + 3), |_, plan| reason(plan) == Reason::Ready);
        assert!(model.workload.apps.iter().all(|app| app.minutes_pending == 0));
        assert_eq!(model.instances().count(), 6);
    }
}

#[test]
fn a_self_managed_group_rolls_where_it_can_and_steps_make_it_the_built_in_of_a_managed_one() {
    let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"strategy": "Gradual"}}));
    model.edit(json!({"diskSize": 80}));
    model.settle_ready();
    assert_eq!(model.revision().stored().revision, Some(1));

    let mut model = group(NodeGroup, json!({"rollout": {"steps": [{"nodes": 1}]}}));
    assert_eq!(model.request.policy.rollout.strategy, Strategy::Gradual);
    model.apply(&json!({"rollout": {"strategy": "Rolling"}}));
    assert!(model.request.spec.unwrap_err().message.contains("rollout.steps"));
}
