//! `pause`, `resume` and `abort`, at every moment of a change.

use serde_json::json;

use super::{break_pods, new_instances, until_reason};
use crate::api::ChangeOutcome;
use crate::api::Kind::{NodeGroup, SelfManagedNodeGroup};
use crate::plan::tests::drains::{evictions, group, handovers};
use crate::plan::tests::model::{Model, reason};
use crate::plan::tests::ways_out::{message, run};
use crate::plan::{GroupHealth, Pause, Reason};

fn pause(model: &mut Model) {
    model.request.controls.pause = Some(Pause { reason: "sale".to_owned(), cluster: None });
}

/// Calls `act` with a copy of each group, after each reconcile of a change in which that can still be stopped.
fn at_every_moment(act: impl Fn(Model, String)) {
    for mut model in handovers() {
        model.edit(json!({"diskSize": 80}));
        loop {
            let plan = model.pass();
            let has_old_group =
                model.aws.revisions.first().is_some_and(|it| !it.is_being_deleted() && it.stored().revision == Some(1));
            if !has_old_group || (plan.facts.rollout.is_some() && model.aws.revisions[0].stored().rollout.is_none()) {
                break;
            }
            act(
                model.without_story(),
                plan.facts.rollout.and_then(|it| it.plan).or(plan.preview.id.map(|id| id.to_string())).unwrap(),
            );
        }
    }
}

#[test]
fn a_pause_evicts_nothing_frees_the_slot_and_uses_up_no_timeout() {
    at_every_moment(|mut model, _| {
        pause(&mut model);
        model.restart();
        let plan = run(&mut model, 45);
        assert!(
            matches!(&plan.health, GroupHealth::Gated { reason: Reason::Paused, serving: true, message } if message.contains("sale"))
        );
        assert_eq!((evictions(&model), model.has_marked_node(), model.holds_slot_or_rolls_back()), (0, false, false));
        model.request.controls.pause = None;
        model.settle_ready();
        assert_eq!(model.instances().count(), 3);
    });
}

#[test]
fn an_abort_rolls_back_and_is_not_tried_again() {
    at_every_moment(|mut model, plan| {
        model.request.controls.aborted.push(plan);
        let was_in_flight = model.aws.revisions[0].stored().rollout.is_some();
        if was_in_flight {
            let outcome = |plan: &crate::plan::Plan| plan.facts.rollout.as_ref()?.outcome;
            assert_eq!(
                outcome(&model.until("its end", |_, plan| outcome(plan).is_some())),
                Some(ChangeOutcome::Aborted)
            );
        }
        assert!(message(&model.settle()).contains("aborted"));
        model.request.controls.aborted.clear();
        assert_eq!((reason(&model.settle()), model.instances().count()), (Reason::RolledBack, 3));
        model.edit(json!({"rollout": {"readyTimeout": "1h", "verify": {"timeout": "1h"}}}));
        assert_eq!(reason(&model.settle()), Reason::RolledBack);
        assert_eq!(model.revision().stored().revision, Some(1));
    });
}

#[test]
fn a_requested_roll_can_be_aborted_and_asked_for_again() {
    for mut model in handovers() {
        let before = model.instance_ids();
        model.request.roll = Some("first".to_owned());
        let plan = model.until("an eviction", |model, _| evictions(model) > 0);
        model.request.controls.aborted.extend(plan.facts.rollout.unwrap().plan);
        assert_eq!((reason(&model.settle()), model.instance_ids()), (Reason::RolledBack, before.clone()));
        model.request.roll = Some("second".to_owned());
        model.settle_ready();
        assert_eq!(new_instances(&model, &before), 3);
    }
}

#[test]
fn a_paused_group_grows_and_its_verification_stands_still() {
    for mut model in handovers() {
        break_pods(&mut model);
        model.until("a broken pod", |model, _| model.broken_pods() > 0);
        pause(&mut model);
        model.edit(json!({"scaling": {"min": 7, "desired": null}}));
        assert_eq!(reason(&run(&mut model, 60)), Reason::Paused);
        assert!(model.target.nodes.len() >= 7);
        model.request.controls.pause = None;
        until_reason(&mut model, Reason::RolledBack);
    }
}

#[test]
fn a_pause_holds_shrinks_taints_and_deletions_but_no_rollback() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        for edit in
            [json!({"scaling": {"desired": 1}}), json!({"taints": [{"key": "a", "effect": "NoExecute"}]}), json!({})]
        {
            let mut model = group(kind, json!({}));
            model.edit(edit.clone());
            if edit == json!({}) {
                model.delete();
            }
            model.until("a cordon", |model, _| model.has_marked_node());
            pause(&mut model);
            model.steps.clear();
            assert_eq!(
                (reason(&run(&mut model, 30)), evictions(&model), model.has_marked_node()),
                (Reason::Paused, 0, false)
            );
            model.request.controls.pause = None;
            assert!(matches!(model.settle().health, GroupHealth::Ready(_) | GroupHealth::Finalized));
        }
    }
    for mut model in handovers() {
        break_pods(&mut model);
        until_reason(&mut model, Reason::RollingBack);
        pause(&mut model);
        until_reason(&mut model, Reason::RolledBack);
    }
}

#[test]
fn an_update_by_eks_says_that_it_cannot_be_stopped() {
    let mut model = group(NodeGroup, json!({}));
    model.edit(json!({"diskSize": 80}));
    model.until("EKS's update", |_, plan| message(plan).contains("EKS is replacing"));
    pause(&mut model);
    assert!(message(&model.pass()).contains("neither paused nor stopped"));
    model.settle_ready();
}
