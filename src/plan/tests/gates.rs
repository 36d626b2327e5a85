//! Approval, windows, the fleet's budget, and what pauses a drain.

use serde_json::{Value, json};

use super::model::{BAD_IMAGE, Model, reason};
use crate::api::Kind::{NodeGroup, SelfManagedNodeGroup};
use crate::api::Tags;
use crate::model::state::{GroupTags, RolloutRecord, RolloutState, StateTag, TargetHash};
use crate::model::{PeerGroup, State, tags};
use crate::plan::{GroupHealth, Reason};

fn group(spec: Value) -> Model {
    let mut model = Model::new(SelfManagedNodeGroup, json!({"scaling": {"min": 1, "max": 9, "desired": 3}}));
    model.edit(spec);
    model.settle_ready();
    model
}

fn manual() -> Model {
    group(json!({"rollout": {"approval": "Manual"}}))
}

/// Returns the id that it approved.
fn approve(model: &mut Model) -> String {
    let plan = model.settle();
    assert_eq!(reason(&plan), Reason::AwaitingApproval);
    model.request.approved.extend(plan.preview.id.as_ref().map(ToString::to_string));
    model.settle_ready();
    plan.preview.id.unwrap().to_string()
}

#[test]
fn an_approval_is_not_replayed() {
    let taint = json!([{"key": "a", "effect": "NoExecute"}]);
    for (there, back, back_disrupts) in [
        (json!({"diskSize": 80}), json!({"diskSize": null}), true),
        (json!({"capacityType": "SPOT"}), json!({"capacityType": null}), true),
        (json!({"scaling": {"desired": 1}}), json!({"scaling": {"desired": 3}}), false),
        (json!({"taints": taint}), json!({"taints": null}), false),
    ] {
        let mut model = manual();
        model.edit(there.clone());
        let first = approve(&mut model);
        model.edit(back);
        if back_disrupts {
            approve(&mut model);
        }
        model.settle_ready();
        model.edit(there);
        assert_ne!(approve(&mut model), first);
    }
}

#[test]
fn one_approval_covers_every_part_of_a_plan() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        let mut model = Model::running(kind, json!({"scaling": {"desired": 3}, "rollout": {"approval": "Manual"}}));
        model.edit(json!({"scaling": {"max": 2, "desired": 2}, "diskSize": 80, "taints": [{"key": "a", "effect": "NoExecute"}]}));
        approve(&mut model);
    }
}

#[test]
fn an_id_follows_the_change_and_not_the_autoscaler() {
    let mut model = manual();
    model.edit(json!({"diskSize": 80}));
    let id = model.settle().preview.id;
    model.autoscale(7);
    model.edit(json!({"labels": {"a": "b"}}));
    assert_eq!(model.settle().preview.id, id);
    assert!(model.target.nodes.values().all(|node| node.labels["a"] == "b"));
    model.edit(json!({"diskSize": 90}));
    assert_ne!(model.settle().preview.id, id);
}

#[test]
fn a_cluster_s_manual_is_approved_only_on_the_cluster() {
    let mut model = group(json!({}));
    model.edit_cluster(json!({"disruption": {"approval": "Manual"}}));
    model.edit(json!({"diskSize": 80, "rollout": {"approval": "Automatic"}}));
    model.request.approved = model.settle().preview.id.iter().map(ToString::to_string).collect();
    assert_eq!(reason(&model.settle()), Reason::AwaitingApproval);
    model.request.approved_by_cluster = model.request.approved.clone();
    model.settle_ready();
}

#[test]
fn a_lagging_group_is_never_upgraded_unasked() {
    let mut model = Model::running(NodeGroup, json!({}));
    (model.eks_refuses.older_group, model.eks_refuses.going_back) = (true, true);
    model.upgrade_control_plane();
    model.settle_ready();
    model.edit(json!({"instanceTypes": ["m5.large"], "kubernetesVersion": "1.32"}));
    assert_eq!(reason(&model.settle()), Reason::VersionUnavailable);
    model.edit(json!({"kubernetesVersion": null}));
    approve(&mut model);
    assert_eq!(model.revision().managed().unwrap().version, Some(model.cluster_version()));
}

/// When a change that is due at `now` may start.
fn opening(schedule: &str, duration: &str, zone: &str, now: &str) -> Option<String> {
    let mut model = group(json!({}));
    model.edit(json!({"diskSize": 80}));
    model.request.disruption.windows =
        serde_json::from_value(json!([{"schedule": schedule, "duration": duration, "timeZone": zone}])).unwrap();
    model.request.now = now.parse().unwrap();
    let plan = model.plan();
    if reason(&plan) == Reason::AwaitingWindow {
        plan.wake.map(|wake| wake.to_string())
    } else {
        Some("now".to_owned())
    }
}

#[test]
fn windows_keep_local_time_across_daylight_saving() {
    for (schedule, duration, zone, now, expected) in [
        ("0 2 * * SAT", "4h", "UTC", "2026-03-07T01:59:59Z", "2026-03-07T02:00:00Z"),
        ("0 2 * * SAT", "4h", "UTC", "2026-03-07T02:00:00Z", "now"),
        ("0 2 * * SAT", "4h", "UTC", "2026-03-07T05:59:59Z", "now"),
        ("0 2 * * SAT", "4h", "UTC", "2026-03-07T06:00:00Z", "2026-03-14T02:00:00Z"),
        ("0 2 * * SAT", "4h", "Asia/Kolkata", "2026-03-06T20:00:00Z", "2026-03-06T20:30:00Z"),
        ("0 22 * * FRI", "8h", "Pacific/Auckland", "2026-03-06T16:00:00Z", "now"),
        // New York's clocks go forward on 8 March and back on 1 November.
        ("0 9 * * *", "1h", "America/New_York", "2026-03-07T12:00:00Z", "2026-03-07T14:00:00Z"),
        ("0 9 * * *", "1h", "America/New_York", "2026-03-08T12:00:00Z", "2026-03-08T13:00:00Z"),
        ("0 9 * * *", "1h", "America/New_York", "2026-11-01T13:30:00Z", "2026-11-01T14:00:00Z"),
        // A duration is elapsed time, whatever the clocks do meanwhile.
        ("0 1 * * SUN", "2h", "America/New_York", "2026-03-08T07:30:00Z", "now"),
        ("0 0 * * SUN", "3h", "America/New_York", "2026-11-01T07:30:00Z", "2026-11-08T05:00:00Z"),
        // Berlin has no 02:30 on 29 March, so the window opens when the clocks jump.
        ("30 2 * * *", "1h", "Europe/Berlin", "2026-03-29T00:00:00Z", "2026-03-29T01:00:00Z"),
        ("30 2 * * SUN", "1h", "Europe/Berlin", "2026-03-29T01:30:00Z", "now"),
    ] {
        assert_eq!(opening(schedule, duration, zone, now).as_deref(), Some(expected), "{schedule} {zone} at {now}");
    }
}

#[test]
fn a_schedule_that_does_not_parse_allows_nothing() {
    assert_eq!(opening("whenever", "4h", "UTC", "2026-03-07T02:00:00Z"), None);
    assert_eq!(opening("* * * * *", "4h", "Mars/Olympus", "2026-03-07T02:00:00Z"), None);
}

#[test]
fn a_window_gates_only_the_start() {
    let mut model = group(json!({}));
    model.edit_cluster(json!({"disruption": {"windows": [{"schedule": "0 13 * * *", "duration": "2m"}]}}));
    model.edit(json!({"diskSize": 80}));
    let before = model.instance_ids();
    assert_eq!((reason(&model.settle()), model.instance_ids()), (Reason::AwaitingWindow, before));
    model.until("the window", |_, plan| reason(plan) == Reason::RollingOut);
    model.settle_ready();
}

#[test]
fn a_group_waits_for_a_place_that_a_stuck_one_gives_up() {
    let mut model = group(json!({}));
    let now = model.request.now;
    let neighbour = |slot_released| {
        let record = RolloutRecord::new(RolloutState::Tainting, TargetHash::unknown(), 1, now);
        let rollout = RolloutRecord { slot_released, ..record };
        let tags = Tags::from([
            (tags::OBJECT.to_owned(), "NodeGroup/a/b".to_owned()),
            (StateTag::Rollout.to_string(), rollout.to_string()),
        ]);
        vec![PeerGroup {
            selectors: Vec::new(),
            kind: NodeGroup,
            name: "b".to_owned(),
            state: State::Active,
            max: 3,
            tags: GroupTags::parse(NodeGroup, tags),
        }]
    };
    model.peers = neighbour(false);
    model.edit(json!({"diskSize": 80}));
    let GroupHealth::Gated { reason: Reason::AwaitingBudget, message, serving: true } = model.settle().health else {
        panic!()
    };
    assert!(message.ends_with("waits for NodeGroup/a/b"), "{message}");

    model.peers = neighbour(true);
    model.workload.frozen = true;
    assert_eq!(reason(&model.settle()), Reason::DrainBlocked);
    assert!(model.revision().stored().rollout.as_ref().unwrap().slot_released);

    model.peers = neighbour(false);
    model.workload.frozen = false;
    assert_eq!(reason(&model.settle()), Reason::AwaitingBudget);
    model.peers.clear();
    model.settle_ready();
}

#[test]
fn a_drain_pauses_while_evicted_pods_find_no_node() {
    let mut model = group(json!({"scaling": {"desired": 1}}));
    model.workload.nowhere_else = true;
    model.workload.avoided =
        (0..200).map(|serial| format!("i-{serial:03}")).filter(|id| !model.instance_ids().contains(id)).collect();
    let before = model.instance_ids();
    model.edit(json!({"instanceTypes": ["t3.nano"]}));
    assert_eq!(reason(&model.settle()), Reason::PodsUnschedulable);
    model.edit(json!({"instanceTypes": null}));
    model.settle_ready();
    assert_eq!(model.instance_ids(), before);
}

#[test]
fn time_without_the_cluster_counts_towards_no_timeout() {
    let mut model = group(json!({}));
    model.edit(json!({"amiID": BAD_IMAGE}));
    model.until("a new instance", |model, _| model.instances().count() == 4);
    model.reachable = false;
    (0..30).for_each(|_| assert_eq!(reason(&model.pass()), Reason::TargetUnreachable));
    (model.reachable, model.target.reachable_since) = (true, model.request.now);
    (0..14).for_each(|_| assert_eq!(reason(&model.pass()), Reason::RollingOut));
    assert_eq!(reason(&model.settle()), Reason::RolledBack);
}

#[test]
fn a_grown_group_ends_at_its_live_size() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        for edit in [json!({"diskSize": 80}), json!({"capacityType": "SPOT"})] {
            let mut model = Model::running(kind, json!({"scaling": {"min": 1, "max": 7, "desired": 3}}));
            model.autoscale(7);
            model.edit(edit);
            model.settle_ready();
            let sizes = model.revision().sizes();
            assert_eq!((sizes.min, sizes.max, sizes.desired, model.instances().count()), (1, 7, 7, 7));
        }
    }
}
