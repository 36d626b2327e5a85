//! A rollback runs whatever the spec, the grant or an unrelated step is doing.

use serde_json::json;

use super::{assert_working, broken_change, broken_changes, group, message, run};
use crate::api::Kind::SelfManagedNodeGroup;
use crate::api::VersionChoice;
use crate::model::state::StateTag;
use crate::plan::Reason;
use crate::plan::tests::model::{DENIED_TAG, Fault, reason};

#[test]
fn a_failed_replacement_that_overtook_a_roll_restores_what_was_there_before_both() {
    let mut model = broken_change(SelfManagedNodeGroup, "Rolling");
    model.edit(json!({"capacityType": "SPOT"}));
    assert_eq!(reason(&model.settle()), Reason::RolledBack);
    assert_working(&model, 2);
}

#[test]
fn a_spec_that_is_refused_does_not_hold_up_a_rollback() {
    for edit in [json!({"amiID": "ami-1", "subnetIDs": ["subnet-typo"]}), json!({"scaling": {"min": 12}})] {
        for mut model in broken_changes() {
            model.apply(&edit);
            assert_eq!(reason(&run(&mut model, 12)), Reason::InvalidSpec);
            assert_working(&model, 2);
        }
    }
    for mut model in broken_changes() {
        model.set_granted(false);
        assert_eq!(reason(&run(&mut model, 12)), Reason::NotGranted);
        assert_working(&model, 2);
    }
}

#[test]
fn a_step_that_fails_holds_up_only_what_depends_on_it() {
    for mut model in broken_changes() {
        model.edit(json!({"tags": {DENIED_TAG: "x"}}));
        run(&mut model, 50);
        assert_working(&model, 2);
    }
}

#[test]
fn a_change_whose_record_was_removed_goes_back_to_its_first_size_and_settings() {
    for tag in [StateTag::Rollout, StateTag::Previous] {
        for mut model in broken_changes() {
            model.remove_tag(tag);
            assert_eq!(reason(&model.settle()), Reason::RolledBack);
            assert_working(&model, 2);
        }
    }
}

#[test]
fn a_rollback_makes_a_deleted_template_version_again() {
    let mut model = broken_change(SelfManagedNodeGroup, "Rolling");
    model.delete_previous_version();
    assert_eq!(reason(&model.settle()), Reason::RolledBack);
    assert_working(&model, 2);
}

#[test]
fn a_deleted_template_version_is_made_again_without_a_tag_that_aws_refuses() {
    let mut model = broken_change(SelfManagedNodeGroup, "Rolling");
    model.edit(json!({"amiID": "ami-1", "tags": {DENIED_TAG: "x"}}));
    model.delete_previous_version();
    run(&mut model, 20);
    assert_working(&model, 2);
}

#[test]
fn a_rollback_needs_no_room_for_a_tag_and_no_new_template() {
    for mut model in broken_changes() {
        model.fill_tags();
        model.fault = Some(Fault::Templates);
        assert_eq!(reason(&run(&mut model, 50)), Reason::RolledBack);
        assert_working(&model, 2);
    }
}

#[test]
fn a_finished_rollback_is_not_taken_for_a_lost_roll() {
    let mut model = broken_change(SelfManagedNodeGroup, "Rolling");
    assert_eq!(reason(&model.settle()), Reason::RolledBack);
    let before = model.instance_ids();
    let launch = model.aws.revisions[0].scaling_group_mut().unwrap().launch.as_mut().unwrap();
    launch.template.version = VersionChoice::Number(2);
    model.settle();
    assert_eq!(model.instance_ids(), before);
}

#[test]
fn a_roll_that_cannot_have_its_next_template_version_keeps_no_node_cordoned() {
    let mut model = group(SelfManagedNodeGroup, json!({}));
    model.edit(json!({"diskSize": 80}));
    model.until("a drain", |_, plan| plan.activity.drains);
    model.edit(json!({"tags": {DENIED_TAG: "x"}}));
    run(&mut model, 20);
    assert!(model.target.nodes.values().all(|node| !node.unschedulable));
    model.edit(json!({"tags": null}));
    model.settle_ready();
}

#[test]
fn a_rollback_whose_launches_fail_stalls_and_keeps_the_nodes_that_serve() {
    let mut model = group(SelfManagedNodeGroup, json!({"scaling": {"desired": 3}}));
    let old = model.instance_ids();
    model.edit(json!({"diskSize": 80}));
    model
        .until("two old nodes gone", |model, _| model.instance_ids().iter().filter(|id| old.contains(id)).count() == 1);
    model.has_capacity = false;
    model.edit(json!({"diskSize": null}));

    let plan = run(&mut model, 40);
    assert_eq!(reason(&plan), Reason::NodesNotJoining);
    assert!(message(&plan).contains("no capacity"));
    assert!(model.target.nodes.len() >= 3);
    // The launch stays asked for, and is not called off and asked for again.
    assert!((0..5).all(|_| model.pass().steps.is_empty()));

    model.has_capacity = true;
    model.settle_ready();
    assert_working(&model, 3);
}
