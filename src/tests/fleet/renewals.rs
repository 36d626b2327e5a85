use serde_json::json;

use super::{DAY, Fleet, NODE_KINDS, group};
use crate::api::Kind;
use crate::plan::tests::model::{AppKind, Model, reason};
use crate::plan::tests::ways_out::{message, run};
use crate::plan::{NodeRequest, Pause, Reason};

fn gone(model: &Model, before: &[String]) -> Vec<String> {
    before.iter().filter(|id| !model.instance_ids().contains(id)).cloned().collect()
}

#[test]
fn a_request_replaces_that_node_alone_and_only_once() {
    for (kind, zone_seed) in NODE_KINDS.into_iter().flat_map(|kind| (0..4).map(move |seed| (kind, seed))) {
        let mut model = group(kind, 3, json!({}));
        model.workload.zone_seed = zone_seed;
        model.deploy(AppKind::Disk, 1);
        let (before, sizes) = (model.instance_ids(), model.revision().sizes());
        model.ask_to_replace(1);
        assert_eq!(model.plan().facts.requested_nodes, before[1..2]);
        let plan = model.settle_ready();
        assert_eq!(gone(&model, &before), before[1..2]);
        assert_eq!((model.revision().sizes(), plan.facts.requested_nodes), (sizes, Vec::new()));
    }
}

#[test]
fn a_request_passes_the_gates_and_the_rehearsal() {
    let mut model = group(Kind::NodeGroup, 3, json!({"rollout": {"approval": "Manual"}}));
    let before = model.instance_ids();
    model.close_window(true);
    model.close_budget(true);
    model.request.controls.pause = Some(Pause { reason: String::new(), cluster: None });
    model.ask_to_replace(0);
    assert_eq!(reason(&model.settle()), Reason::Paused);
    model.request.controls.pause = None;
    let plan = model.settle();
    assert_eq!(reason(&plan), Reason::AwaitingApproval);
    model.request.approved.push(plan.preview.id.unwrap().to_string());
    assert_eq!(reason(&model.settle()), Reason::WouldNotFinish);
    model.close_budget(false);
    assert_eq!((reason(&model.settle()), model.instance_ids()), (Reason::AwaitingWindow, before.clone()));
    model.close_window(false);
    model.settle_ready();
    assert_eq!(gone(&model, &before).len(), 1);
}

#[test]
fn a_renewal_whose_new_node_breaks_pods_keeps_the_old_one_until_it_is_asked_again() {
    for kind in NODE_KINDS {
        let mut model = group(kind, 3, json!({}));
        let before = model.instance_ids();
        model.workload.health.edit_pods = Some(|pod, is_new, _| pod.is_ready &= !is_new);
        model.ask_to_replace(0);
        let plan = model.settle();
        assert_eq!((reason(&plan), model.instance_ids()), (Reason::RolledBack, before.clone()));
        assert!(message(&plan).contains("roll --node") && !model.has_marked_node());

        model.workload.health.edit_pods = None;
        model.request.now += DAY;
        assert_eq!(reason(&model.settle()), Reason::RolledBack);
        model.ask_to_replace(0);
        model.settle_ready();
        assert_eq!(gone(&model, &before), before[..1]);
    }
}

#[test]
fn a_renewal_leaves_a_failed_change_failed() {
    let mut model = group(Kind::SelfManagedNodeGroup, 2, json!({"maxNodeAge": "10d", "autoUpdate": "AMI"}));
    model.release(true);
    let (failed, before) = (model.settle(), model.instance_ids());
    model.request.now += DAY * 9;
    run(&mut model, 40);
    assert_eq!((gone(&model, &before), model.settle().health), (before, failed.health));
}

#[test]
fn no_node_passes_its_age_whatever_the_windows_and_freezes() {
    let weekly = json!([{"schedule": "0 2 * * SAT", "duration": "2h"}]);
    let freezes = json!([{"from": "2026-01-20T00:00:00Z", "until": "2026-01-28T00:00:00Z"}]);
    for disruption in [
        json!({}),
        json!({"windows": weekly}),
        json!({"freezes": freezes}),
        json!({"windows": weekly, "freezes": freezes}),
    ] {
        let mut fleet = Fleet::new(&NODE_KINDS, &json!({"maxNodeAge": "21d"}), &[json!({"disruption": disruption})]);
        let first = fleet.clusters[0][0].model.instance_ids();
        fleet.run_for(DAY * 4);
        assert_eq!(fleet.clusters[0][0].model.instance_ids(), first);
        let (end, mut seen) = (fleet.now() + DAY * 60, std::collections::BTreeSet::new());
        fleet.run_until(end, |fleet| {
            fleet.clusters[0].iter().for_each(|member| member.model.check_age(DAY * 21));
            seen.extend(fleet.clusters[0][0].model.instance_ids());
        });
        assert!(seen.len() <= 3 * 6, "{disruption}: {} nodes", seen.len());
    }
}

#[test]
fn a_renewal_adds_its_node_first_even_with_no_surge_and_an_abort_only_puts_it_off() {
    let mut model = group(Kind::SelfManagedNodeGroup, 2, json!({"maxNodeAge": "10d", "rollout": {"maxSurge": 0}}));
    let before = model.instance_ids();
    model.request.now += DAY * 9;
    let plan = model.until("a new node", |model, _| model.instance_ids().len() == 3);
    model.request.controls.aborted.extend(plan.facts.rollout.unwrap().plan);
    let plan = model.settle();
    assert_eq!((reason(&plan), model.instance_ids()), (Reason::RolledBack, before.clone()));
    model.request.now = plan.wake.unwrap();
    model.settle_ready();
    assert_eq!(gone(&model, &before), before);
}

#[test]
fn an_approval_covers_no_node_that_is_asked_for_later() {
    for passes in [0, 2] {
        let mut model = group(Kind::SelfManagedNodeGroup, 3, json!({"rollout": {"approval": "Manual"}}));
        let before = model.instance_ids();
        model.ask_to_replace(0);
        let id = model.settle().preview.id.unwrap();
        model.request.approved.push(id.to_string());
        (0..passes).for_each(|_| _ = model.pass());
        model.request.node_requests.push(NodeRequest::parse(&before[1]));
        assert_eq!(reason(&model.settle()), Reason::AwaitingApproval);
        assert!(model.instance_ids().contains(&before[1]));
    }
}

#[test]
fn a_refused_spec_holds_a_renewal() {
    let mut model = group(Kind::SelfManagedNodeGroup, 2, json!({}));
    let before = model.instance_ids();
    model.ask_to_replace(0);
    model.until("a new node", |model, _| model.instance_ids().len() == 3);
    model.set_granted(false);
    run(&mut model, 20);
    assert!(gone(&model, &before).is_empty() && !model.has_marked_node());
}
