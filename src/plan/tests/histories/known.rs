//! Histories that are too rare for the quick sample to meet.

use serde_json::json;

use super::cluster::Cluster;
use super::events::Event::{self, *};
use crate::api::{AuthenticationMode, Kind};
use crate::model::state::StateTag;
use crate::plan::tests::model::{AppKind, BAD_IMAGE, BREAKING_IMAGE, DENIED_TAG, Hitch, REFUSED_LABEL};

fn play(kind: Kind, history: &[Event]) {
    for mode in AuthenticationMode::ALL {
        let mut cluster = Cluster::new(&[kind], *mode);
        history.iter().for_each(|event| cluster.happen(0, event));
        cluster.end();
    }
}

#[test]
fn an_outage_right_after_a_restart_does_not_count_towards_a_timeout() {
    let force = json!({"rollout": {"onDrainTimeout": "Force"}});
    let history = [Edit(json!({"zones": ["us-east-1b"]})), Reconciles(4), KilledAfter(1), AwsOutage(13), Edit(force)];
    play(Kind::FargateProfile, &history);
}

#[test]
fn a_broken_edit_of_a_roll_is_rolled_back_though_the_next_edit_cannot_be_built() {
    let history = [
        Edit(json!({"diskSize": 80})),
        Reconciles(5),
        Edit(json!({"amiID": BAD_IMAGE})),
        Reconciles(4),
        Edit(json!({"tags": {DENIED_TAG: "x"}})),
    ];
    play(Kind::SelfManagedNodeGroup, &history);
}

#[test]
fn an_update_by_eks_ends_though_its_nodes_cannot_join_and_the_object_has_gone() {
    let history = [
        Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}})),
        Reconciles(1),
        Edit(json!({"diskSize": 80})),
        Reconciles(4),
        RemoveMappings,
        RemoveFinalizer,
    ];
    play(Kind::NodeGroup, &history);
}

#[test]
fn a_broken_image_is_rolled_back_with_no_node_and_no_previous_tag_left() {
    let history = [Edit(json!({"amiID": BAD_IMAGE})), UntilDrain, RemoveTag(StateTag::Previous), LoseAllCapacity];
    play(Kind::SelfManagedNodeGroup, &history);
}

#[test]
fn a_label_that_eks_refuses_does_not_hold_up_a_shrink() {
    let history = [
        Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}})),
        Reconciles(1),
        Edit(json!({"labels": {REFUSED_LABEL: "x"}, "scaling": {"min": 0, "desired": 0}})),
    ];
    play(Kind::NodeGroup, &history);
}

#[test]
fn a_rollback_removes_the_nodes_that_never_served_before_one_that_does() {
    let history = [
        Edit(json!({"diskSize": 80})),
        Reconciles(6),
        Event::Hitch(Some(Hitch::Uninitialized)),
        Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}})),
        Reconciles(25),
    ];
    play(Kind::SelfManagedNodeGroup, &history);
}

#[test]
fn a_rollback_waits_for_the_daemon_sets_though_no_old_node_is_left() {
    let (spot, back) = (json!({"capacityType": "SPOT"}), json!({"capacityType": null}));
    let history = [Edit(spot), UntilDrain, Event::Hitch(Some(Hitch::Daemon)), Edit(back), Autoscale(0), Reconciles(8)];
    play(Kind::NodeGroup, &history);
}

#[test]
fn a_label_that_is_dropped_while_a_successor_boots_leaves_its_nodes() {
    let (spot, label) = (json!({"capacityType": "SPOT"}), json!({"labels": {"a": "1"}}));
    play(Kind::NodeGroup, &[Edit(spot), LoseAllCapacity, Edit(label), Reconciles(6), Revert]);
}

#[test]
fn a_roll_that_aws_kept_refusing_still_loses_its_surge_when_it_is_let_go() {
    let (denied, retain) = (json!({"tags": {DENIED_TAG: "x"}}), json!({"deletionPolicy": "Retain"}));
    let start = [Edit(json!({"diskSize": 80})), Reconciles(7), Edit(denied), Calm];
    play(Kind::SelfManagedNodeGroup, &[&start[..], &[Edit(retain), Delete { cascading: false }]].concat());
}

#[test]
fn an_edit_in_mid_roll_gets_its_first_node_though_the_surge_holds_a_disk() {
    let (first, second) = (json!({"diskSize": 80}), json!({"diskSize": 90}));
    play(
        Kind::SelfManagedNodeGroup,
        &[Edit(first), Reconciles(8), Deploy(AppKind::Disk, 2), Edit(second), Reconciles(45)],
    );
}

#[test]
fn a_rollback_tells_which_nodes_never_served_though_the_rollout_tag_was_removed() {
    for hitch in [Hitch::Uninitialized, Hitch::Daemon] {
        let history = [
            Edit(json!({"diskSize": 80})),
            Reconciles(5),
            KilledAfter(0),
            Event::Hitch(Some(hitch)),
            RemoveTag(StateTag::Rollout),
            Reconciles(19),
            Edit(json!({"scaling": {"min": 0, "max": 6, "desired": 0}})),
            Reconciles(10),
        ];
        play(Kind::SelfManagedNodeGroup, &history);
    }
}

#[test]
fn a_gradual_replacement_ends_though_the_autoscaler_wants_every_old_node_back() {
    let steps = json!({"rollout": {"steps": [{"nodes": 1, "soak": "5m"}, {"nodes": "50%", "approval": "Manual"}]}});
    let bounds = json!({"scaling": {"min": 1, "max": 2, "desired": null}});
    let history = [Edit(bounds), Event::AnswerPendingPods(true), Edit(steps), Edit(json!({"diskSize": 80}))];
    play(Kind::NodeGroup, &history);
}

#[test]
fn a_gradual_canary_keeps_its_capacity_though_another_old_node_is_interrupted() {
    let edit = json!({"diskSize": 80, "rollout": {"steps": [{"nodes": 1, "soak": "5m"}]}});
    let history = [Edit(edit), FreezeBudget(true), Deploy(AppKind::Job(20), 0), Reconciles(9), Interruption];
    play(Kind::NodeGroup, &history);
}

#[test]
fn an_edit_in_mid_roll_first_ends_the_nodes_that_do_not_serve() {
    for hitch in [Hitch::Uninitialized, Hitch::Daemon] {
        let roll = [Deploy(AppKind::Disk, 1), Edit(json!({"diskSize": 80})), Reconciles(19), Hitch(Some(hitch))];
        let edit = [Reconciles(2), Edit(json!({"amiID": "ami-1"})), Hang(0), Reconciles(10)];
        play(Kind::SelfManagedNodeGroup, &[&roll[..], &edit].concat());
    }
}

#[test]
fn a_canary_keeps_its_capacity_though_the_group_grows_during_its_drain() {
    let edit = json!({"diskSize": 80, "rollout": {"steps": [{"nodes": 1, "soak": "5m"}]}});
    let growth = json!({"scaling": {"min": 5, "max": 6, "desired": null}});
    play(Kind::SelfManagedNodeGroup, &[Edit(edit), UntilDrain, Edit(growth), Reconciles(25)]);
}

#[test]
fn a_roll_to_an_image_that_breaks_pods_is_let_go_in_its_first_drain() {
    let bounds = json!({"scaling": {"min": 1, "max": 2, "desired": null}});
    let roll = [Edit(bounds), Calm, Edit(json!({"amiID": BREAKING_IMAGE})), UntilDrain];
    play(Kind::SelfManagedNodeGroup, &[&roll[..], &[Delete { cascading: true }]].concat());
}

#[test]
fn a_restart_gives_a_group_with_no_node_no_more_time_to_be_ready() {
    let held = [Edit(json!({"diskSize": 80})), CloseWindow(true), LoseAllCapacity];
    play(Kind::NodeGroup, &[&held[..], &[Reconciles(14), KilledAfter(0), Reconciles(12)]].concat());
}

#[test]
fn a_role_goes_although_its_group_was_deleted_by_hand_in_the_middle_of_a_rename() {
    let retained = [Edit(json!({"deletionPolicy": "Retain"})), Delete { cascading: false }, Calm];
    play(Kind::FargateProfile, &[&retained[..], &[Rename, Reconciles(1), DeleteGroup, AwsOutage(1)]].concat());
}

#[test]
fn a_rollback_that_lacks_a_zone_while_the_group_grows_records_no_negative_surge() {
    let aborted = [Deploy(AppKind::Job(20), 0), Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(5), Abort];
    let growth = Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}}));
    let rest = [Reconciles(1), Autoscale(0), growth, UntilDrain, Deploy(AppKind::Disk, 2), Reconciles(1)];
    play(Kind::SelfManagedNodeGroup, &[&aborted[..], &rest].concat());
}

#[test]
fn a_roll_that_lost_both_its_tags_does_not_go_back_to_the_image_that_breaks_pods() {
    let roll = [Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(6)];
    play(
        Kind::SelfManagedNodeGroup,
        &[&roll[..], &[RemoveTag(StateTag::Rollout), RemoveTag(StateTag::Previous)]].concat(),
    );
}

#[test]
fn a_dead_node_beside_a_paused_change_leaves_its_load_balancer_first() {
    let roll = [LoadBalancer, Reconciles(3), Edit(json!({"diskSize": 80})), Reconciles(3)];
    play(Kind::SelfManagedNodeGroup, &[&roll[..], &[Pause(true), Hang(0), Reconciles(10)]].concat());
}

#[test]
fn a_rollback_whose_launches_fail_still_grows_to_a_new_minimum() {
    let aborted = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(5), Abort, LoseAllCapacity, KilledAfter(2)];
    let growth = Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}}));
    play(Kind::SelfManagedNodeGroup, &[&aborted[..], &[growth, Reconciles(2)]].concat());
}

#[test]
fn a_roll_that_overtook_another_and_lost_its_previous_tag_goes_back_past_both() {
    let overtaken = [Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(9)];
    let rest = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(4), RemoveTag(StateTag::Previous)];
    play(Kind::SelfManagedNodeGroup, &[&overtaken[..], &rest].concat());
}

#[test]
fn a_roll_that_overtakes_a_bad_one_beside_a_hung_node_keeps_the_ready_nodes() {
    let overtaken = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(5), Hang(1)];
    play(Kind::SelfManagedNodeGroup, &[&overtaken[..], &[Edit(json!({"amiID": BREAKING_IMAGE})), UntilDrain]].concat());
}

#[test]
fn a_third_spec_ends_the_rollback_to_a_group_that_never_joined() {
    let steps = json!([{"nodes": 1, "soak": "5m"}, {"nodes": "50%", "approval": "Manual"}]);
    let never_joined = [DeleteGroup, Edit(json!({"amiID": BAD_IMAGE})), Reconciles(2)];
    for rest in [vec![], vec![Reconciles(30), Abort, Reconciles(30)]] {
        let replace = Edit(json!({"rollout": {"strategy": "Replace", "steps": steps}}));
        let breaking = Edit(json!({"amiID": BREAKING_IMAGE}));
        play(Kind::SelfManagedNodeGroup, &[&[replace][..], &never_joined, &[breaking], &rest].concat());
    }
}

#[test]
fn letting_go_of_a_roll_that_overtook_one_which_broke_a_pod_goes_back() {
    let overtaken = [Deploy(AppKind::Disk, 0), Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(9)];
    let rest = [Edit(json!({"diskSize": 80})), Reconciles(9), Edit(json!({"mode": "Observe"}))];
    play(Kind::SelfManagedNodeGroup, &[&overtaken[..], &rest].concat());
}

#[test]
fn a_shrink_after_a_gradual_rollback_waits_for_volumes() {
    let steps = json!([{"nodes": 1, "soak": "5m"}, {"nodes": "50%", "approval": "Manual"}]);
    let scaling = |min, max| Edit(json!({"scaling": {"min": min, "max": max, "desired": null}}));
    let at_step = [scaling(5, 6), Edit(json!({"rollout": {"steps": steps}})), RollRequest, Calm];
    let apps = [Deploy(AppKind::Disk, 1), Deploy(AppKind::Disk, 2), Deploy(AppKind::Job(20), 0)];
    let gradual = Edit(json!({"rollout": {"maxSurge": 2, "strategy": "Gradual"}}));
    let rest = [gradual, scaling(1, 2), Edit(json!({"amiID": BAD_IMAGE})), UntilDrain, Reconciles(10)];
    play(Kind::NodeGroup, &[&at_step[..], &apps, &rest].concat());
}

#[test]
fn the_nodes_of_an_overtaken_roll_go_before_they_can_break_another_pod() {
    let growth = Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}}));
    let history = [Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(14), Edit(json!({"amiID": BAD_IMAGE}))];
    let rest = [RemoveFinalizer, growth, Edit(json!({"diskSize": 80}))];
    play(Kind::SelfManagedNodeGroup, &[&history[..], &rest].concat());
}

#[test]
fn an_aborted_roll_that_lost_both_its_tags_goes_back_to_the_older_nodes() {
    let aborted = [Edit(json!({"amiID": BREAKING_IMAGE})), UntilDrain, Abort];
    play(
        Kind::SelfManagedNodeGroup,
        &[&aborted[..], &[RemoveTag(StateTag::Previous), RemoveTag(StateTag::Rollout)]].concat(),
    );
}

#[test]
fn a_new_group_does_not_take_the_name_of_a_retained_one_that_is_being_deleted() {
    let shrink = Edit(json!({"scaling": {"min": 0, "max": 6, "desired": 0}}));
    let retained = [shrink, UntilDrain, Delete { cascading: true }, Edit(json!({"amiID": BAD_IMAGE})), Reconciles(2)];
    play(Kind::SelfManagedNodeGroup, &[&retained[..], &[Apply, DeleteGroup]].concat());
}

#[test]
fn a_blocked_replacement_rests_beside_a_call_that_keeps_failing() {
    let history = [Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(4), Interruption];
    play(Kind::NodeGroup, &[&history[..], &[Edit(json!({"tags": {DENIED_TAG: "x"}}))]].concat());
}

#[test]
fn a_roll_that_follows_a_hung_node_is_let_go_while_a_budget_holds_its_drain() {
    let first = [Edit(json!({"diskSize": 80})), Reconciles(24), Hang(1)];
    let apps = [Deploy(AppKind::Job(20), 1), Deploy(AppKind::Plain, 2), Deploy(AppKind::Tolerant, 2)];
    let second = [Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(13), Delete { cascading: true }, Calm];
    play(Kind::SelfManagedNodeGroup, &[&first[..], &apps, &second].concat());
}

#[test]
fn a_surge_of_old_nodes_that_do_not_serve_goes_before_one_that_does() {
    let growth = Edit(json!({"scaling": {"min": 5, "max": 6, "desired": null}}));
    let started = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(4), Event::Hitch(Some(Hitch::Uninitialized))];
    for next in [RemoveTag(StateTag::Previous), Edit(json!({"amiID": null}))] {
        play(Kind::SelfManagedNodeGroup, &[&started[..], &[growth.clone(), next, Reconciles(7)]].concat());
    }
}

#[test]
fn a_roll_that_breaks_pods_goes_back_though_auto_scaling_has_ended_its_first_node() {
    let let_go = [Edit(json!({"deletionPolicy": "Retain"})), Delete { cascading: false }, Calm];
    let adopted = [Rename, NewAuthority(1), Reconciles(2), Edit(json!({"diskSize": 80}))];
    for moment in [UntilDrain, Reconciles(14)] {
        let scaled_in = [Edit(json!({"amiID": BREAKING_IMAGE})), moment, Autoscale(0)];
        play(Kind::SelfManagedNodeGroup, &[&scaled_in[..], &let_go, &adopted].concat());
    }
}

#[test]
fn a_node_that_a_rollback_launched_and_that_takes_no_pods_makes_room_for_the_next_edit() {
    let rolling_back = [RollRequest, UntilDrain, Event::Hitch(Some(Hitch::Daemon)), Reconciles(25)];
    let next = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(8)];
    play(Kind::SelfManagedNodeGroup, &[&rolling_back[..], &next].concat());
}

#[test]
fn a_replacement_without_its_record_is_rolled_back_beside_a_call_that_keeps_failing() {
    let history = [Edit(json!({"amiID": BREAKING_IMAGE})), Reconciles(8), RemoveTag(StateTag::Rollout)];
    play(Kind::NodeGroup, &[&history[..], &[Edit(json!({"tags": {DENIED_TAG: "x"}}))]].concat());
}

#[test]
fn adopted_nodes_whose_template_version_was_deleted_still_get_a_new_image() {
    let rolled = [Edit(json!({"diskSize": 80})), Reconciles(25), Edit(json!({"amiID": "ami-1"}))];
    let deleted = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(2), DeletePreviousVersion, Revert];
    let adopted = [Edit(json!({"deletionPolicy": "Retain"})), Delete { cascading: false }, Calm, Rename];
    play(Kind::SelfManagedNodeGroup, &[&rolled[..], &deleted, &adopted].concat());
}

#[test]
fn a_held_roll_does_not_end_with_old_nodes_whose_template_version_was_deleted() {
    let history = [NewAuthority(1), UntilDrain, WithdrawGrant(true), Autoscale(0), DeletePreviousVersion];
    play(Kind::SelfManagedNodeGroup, &history);
}

#[test]
fn a_template_version_is_not_pruned_just_as_the_group_goes_back_to_it() {
    let steps = json!([{"nodes": 1, "soak": "5m"}, {"nodes": "50%", "approval": "Manual"}]);
    let sizes =
        json!({"scaling": {"min": 1, "max": 2, "desired": null}, "rollout": {"strategy": "Gradual", "steps": steps}});
    let labelled = [Edit(sizes), UntilDrain, Edit(json!({"labels": {REFUSED_LABEL: "x"}})), Calm];
    let reverted = [Edit(json!({"diskSize": 90})), Reconciles(7), Revert];
    let failed = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(13)];
    let emptied = [Edit(json!({"scaling": {"min": 0, "max": 6, "desired": 0}})), Reconciles(29)];
    play(Kind::SelfManagedNodeGroup, &[&labelled[..], &reverted, &failed, &emptied].concat());
}

#[test]
fn a_paused_replacement_at_zero_is_not_ready_while_its_trial_node_stays_away() {
    let at_zero = json!({"scaling": {"min": 0, "max": 6, "desired": 0}, "rollout": {"strategy": "Replace"}});
    let history = [Edit(at_zero), Reconciles(24), Edit(json!({"amiID": BAD_IMAGE})), Reconciles(7), Pause(true)];
    play(Kind::SelfManagedNodeGroup, &[&history[..], &[Reconciles(30)]].concat());
}

#[test]
fn a_taint_does_not_start_a_change_of_nodes_that_leaves_out_a_new_certificate_authority() {
    let rolling = [Edit(json!({"rollout": {"strategy": "Gradual"}})), RollRequest, Reconciles(11)];
    let deleted = [Delete { cascading: true }, Reconciles(3), Edit(json!({"deletionPolicy": "Retain"})), Calm, Rename];
    let sizes = json!({"scaling": {"min": 1, "max": 2, "desired": null}});
    let paused = [Edit(sizes), UntilDrain, Pause(true), Reconciles(3), Calm];
    let taints = json!({"taints": [{"key": "a", "value": "1", "effect": "NoExecute"}]});
    let tainted = [Edit(json!({"rollout": {"strategy": "Replace"}})), NewAuthority(1), Reconciles(3), Edit(taints)];
    play(Kind::SelfManagedNodeGroup, &[&rolling[..], &deleted, &paused, &tainted].concat());
}

#[test]
fn a_step_soaks_to_its_end_beside_a_call_that_keeps_failing() {
    let steps = json!([{"nodes": 1, "soak": "5m"}, {"nodes": "50%", "approval": "Manual"}]);
    let change =
        [Edit(json!({"amiID": BREAKING_IMAGE, "rollout": {"strategy": "Replace", "steps": steps}})), UntilDrain];
    let lost = [Reconciles(1), RemoveTag(StateTag::Rollout), Edit(json!({"tags": {DENIED_TAG: "x"}}))];
    play(Kind::NodeGroup, &[&change[..], &lost].concat());
}

#[test]
fn a_rollback_to_settings_that_never_worked_gives_way_to_an_edit() {
    let rebuilt = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(10), DeleteGroup, Reconciles(4), Calm];
    let steps = json!([{"nodes": 1, "approval": "Manual"}]);
    let changed = [Edit(json!({"amiID": "ami-1", "rollout": {"steps": steps}})), Reconciles(30)];
    let reverted = [Edit(json!({"amiID": BAD_IMAGE})), Reconciles(13), Interruption];
    for rollout in [json!({"approval": "Manual"}), json!({"strategy": "Replace"})] {
        let edited = [Edit(json!({"rollout": rollout}))];
        play(Kind::SelfManagedNodeGroup, &[&rebuilt[..], &changed, &reverted, &edited].concat());
    }
}
