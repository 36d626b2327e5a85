//! What fails a change, and what does not.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{break_pods, promote, until_reason};
use crate::api::Kind::{FargateProfile, NodeGroup, SelfManagedNodeGroup};
use crate::model::{Pod, Step, TargetStep};
use crate::plan::Reason;
use crate::plan::tests::drains::{evictions, group, handovers, until_stalled};
use crate::plan::tests::model::{AppKind, BREAKING_IMAGE, CHECK, Model, TICK, reason};
use crate::plan::tests::ways_out::{message, run};
use crate::plan::verify::{INHERITED, WATCHED};

type Edit = fn(&mut Pod, bool, Timestamp);

fn age(pod: &Pod, now: Timestamp) -> i64 {
    now.duration_since(pod.created).as_mins()
}

#[test]
fn an_image_that_breaks_pods_stops_at_one_node_and_is_rolled_back() {
    for (has_no_budget, max_surge) in [(false, 1), (true, 1), (true, 3)] {
        for mut model in handovers() {
            let before = model.instance_ids();
            model.workload.health.has_no_budget = has_no_budget;
            model.edit(json!({"rollout": {"maxSurge": max_surge}}));
            break_pods(&mut model);
            let plan = model.until("the rollback to end", |model, plan| {
                assert!(model.broken_pods() <= 1);
                reason(plan) == Reason::RolledBack
            });
            let named = message(&plan);
            assert!(named.contains("Deployment jobs/deployment: pod pod-") && named.contains("on node i-"), "{named}");
            model.settle();
            assert_eq!((model.instance_ids(), model.broken_pods(), model.has_marked_node()), (before, 0, false));
        }
    }
}

#[test]
fn a_pod_that_came_from_a_hung_node_and_breaks_on_the_new_one_fails_the_change() {
    for mut model in handovers() {
        model.hang(0);
        break_pods(&mut model);
        let plan = model.until("the rollback to begin", |model, plan| {
            assert!(model.broken_pods() <= 1);
            reason(plan) == Reason::RollingBack
        });
        assert!(message(&plan).contains("Deployment jobs/deployment"), "{}", message(&plan));
    }
}

#[test]
fn an_edit_does_not_excuse_the_pod_that_the_change_before_it_broke() {
    for (edit, outcome) in
        [(json!({"diskSize": 80}), Reason::RolledBack), (json!({"amiID": "ami-600d"}), Reason::Ready)]
    {
        for mut model in handovers() {
            (model.workload.health.replicas, model.workload.nowhere_else) = (0, true);
            model.deploy(AppKind::Disk, 0);
            break_pods(&mut model);
            model.until("a broken pod", |model, _| model.breaks_pods(model.workload.apps[0].place()));
            model.edit(edit.clone());
            until_reason(&mut model, outcome);
            model.settle();
            assert!(!model.breaks_pods(model.workload.apps[0].place()) && !model.has_marked_node());
        }
    }
}

#[test]
fn an_abort_before_the_edit_does_not_excuse_that_pod_either() {
    let mut model = group(SelfManagedNodeGroup, json!({}));
    model.workload.health.replicas = 0;
    model.deploy(AppKind::Disk, 0);
    break_pods(&mut model);
    model.until("a broken pod", |model, _| model.breaks_pods(model.workload.apps[0].place()));
    let plan = model.plan().facts.rollout.unwrap().plan;
    model.request.controls.aborted.extend(plan);
    (0..2).for_each(|_| _ = model.pass());
    assert!(model.target.nodes.values().any(|node| node.annotations.contains_key(INHERITED)));
    model.edit(json!({"diskSize": 80}));
    model.until("the second roll", |_, plan| reason(plan) == Reason::RollingOut);
    assert!(message(&until_reason(&mut model, Reason::RolledBack)).contains("apps/app-0"));
}

#[test]
fn a_node_that_keeps_a_volume_ends_unverified_and_its_workloads_are_still_judged() {
    for size in [1, 3] {
        let mut model = group(
            SelfManagedNodeGroup,
            json!({"scaling": {"desired": size}, "rollout": {"drain": {"volumeDetachTimeout": "1m"}}}),
        );
        let id = model.instance_ids().remove(0);
        model.workload.health.replicas = 0;
        model.deploy(AppKind::Disk, 0);
        break_pods(&mut model);
        for _ in 0..20 {
            model.target.nodes.get_mut(&id).into_iter().for_each(|node| _ = node.volumes.insert("stuck".to_owned()));
            model.pass();
        }
        assert!(!model.instance_ids().contains(&id));
        assert!(message(&until_reason(&mut model, Reason::RolledBack)).contains("apps/app-0"));
    }
}

#[test]
fn a_pending_pod_is_still_awaited_after_auto_scaling_has_ended_its_old_node() {
    let mut model = group(SelfManagedNodeGroup, json!({}));
    model.workload.health.replicas = 0;
    model.deploy(AppKind::Gated, 0);
    model.edit(json!({"diskSize": 80}));
    model.until("a pending pod", |model, _| model.workload.apps[0].minutes_pending > 1);
    model.lose_an_instance();
    let plan = run(&mut model, 4);
    assert!(message(&plan).contains("the workloads that have moved: Deployment apps/app-0"), "{}", message(&plan));
}

#[test]
fn a_failure_that_was_accepted_is_not_recorded_again_and_stays_when_the_roll_is_let_go() {
    let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"verify": {"onFailure": "Pause"}}}));
    model.workload.health.has_no_budget = true;
    break_pods(&mut model);
    let plan = until_reason(&mut model, Reason::WorkloadsUnhealthy);
    promote(&mut model, &plan);
    model.lose_an_instance();
    assert_eq!(message(&model.pass()), "resuming the change");
    model.pass();
    model.edit(json!({"mode": "Observe"}));
    model.settle();
    assert_eq!(model.image_in(model.revision().template()).as_deref(), Some(BREAKING_IMAGE));
}

#[test]
fn a_profile_that_starts_no_pod_is_rolled_back() {
    let mut model = Model::running(FargateProfile, json!({}));
    let name = model.revision().name.clone();
    model.workload.health.replicas = 0;
    model.deploy(AppKind::Gated, 0);
    model.edit(json!({"zones": ["us-east-1a"]}));
    assert!(message(&until_reason(&mut model, Reason::RolledBack)).contains("did not start pod apps/app-0"));
    assert_eq!(model.revision().name, name);
}

#[test]
fn a_rollback_deletes_the_pods_that_were_never_ready_past_their_budget() {
    for mut model in handovers() {
        break_pods(&mut model);
        model.until("a broken pod", |model, _| model.broken_pods() > 0);
        model.workload.frozen = true;
        until_reason(&mut model, Reason::RolledBack);
        assert!(model.steps.iter().any(|step| matches!(step, Step::Target(TargetStep::DeletePod(_)))));
        assert_eq!(model.broken_pods(), 0);
    }
}

#[test]
fn what_the_nodes_did_not_break_causes_no_rollback() {
    let cases: [(&str, Edit); 6] = [
        ("was failing", |pod, _, _| pod.is_ready = false),
        ("starts slowly", |pod, is_new, now| {
            pod.run.startup = SignedDuration::from_mins(20);
            pod.is_ready &= !is_new || age(pod, now) > 25;
        }),
        ("is deployed meanwhile", |pod, is_new, _| {
            (pod.is_ready, pod.run.revision) = (!is_new, is_new.to_string());
        }),
        ("restarts as its siblings do", |pod, _, now| (pod.run.restarts, pod.run.last_restart) = (40, Some(now))),
        ("restarted as it started", |pod, is_new, _| {
            (pod.run.restarts, pod.run.last_restart) = (2 * i32::from(is_new), Some(pod.created + TICK));
        }),
        ("is a Job", |pod, is_new, _| (pod.workload, pod.is_ready) = (None, !is_new)),
    ];
    for (name, edit) in cases {
        for mut model in handovers() {
            model.workload.health.edit_pods = Some(edit);
            model.edit(json!({"diskSize": 80}));
            assert_eq!(reason(&model.settle()), Reason::Ready, "a workload that {name}");
        }
    }
}

#[test]
fn a_scale_down_or_a_namespace_that_does_not_count_causes_no_rollback() {
    for mut model in handovers() {
        let mut elsewhere = model.clone();
        elsewhere.workload.health.has_no_budget = true;
        elsewhere.edit(json!({"amiID": BREAKING_IMAGE, "rollout": {"verify": {"namespaces": ["shop"]}}}));
        elsewhere.settle_ready();

        model.edit(json!({"diskSize": 80}));
        model.until("an eviction", |model, _| evictions(model) > 0);
        model.workload.health.replicas = 1;
        let began = model.request.now;
        model.settle_ready();
        assert!(model.request.now.duration_since(began).as_mins() < 45);
    }
}

#[test]
fn a_pod_that_keeps_restarting_or_fails_after_it_has_passed_is_a_failure() {
    let cases: [(&str, Edit); 3] = [
        // The siblings restarted often, but long ago.
        ("keeps restarting", |pod, is_new, now| {
            let (restarts, last) = if is_new { (1 + age(pod, now) as i32, now) } else { (500, now - TICK * 600) };
            (pod.run.restarts, pod.run.last_restart) = (restarts, Some(last));
        }),
        ("keeps restarting", |pod, is_new, now| {
            (pod.run.restarts, pod.run.last_restart) = (i32::from(is_new) * (1 + age(pod, now) as i32), Some(now));
        }),
        ("is not Ready", |pod, is_new, now| {
            if is_new && age(pod, now) > 3 {
                (pod.is_ready, pod.run.readiness_changed) = (false, pod.created + TICK * 3);
            }
        }),
    ];
    for (trouble, edit) in cases {
        for mut model in handovers() {
            model.workload.health.edit_pods = Some(edit);
            model.edit(json!({"diskSize": 80}));
            assert!(message(&until_reason(&mut model, Reason::RolledBack)).contains(trouble));
        }
    }
}

#[test]
fn a_singleton_that_moves_to_a_broken_node_is_a_failure_too() {
    for mut model in handovers() {
        model.workload.health.replicas = 0;
        (0..3).for_each(|index| model.deploy(AppKind::Singleton, index));
        break_pods(&mut model);
        assert!(message(&until_reason(&mut model, Reason::RolledBack)).contains("Deployment apps/app-"));
        assert_eq!(model.workload.apps.iter().filter(|app| app.evictions > 0).count(), 1);
    }
}

#[test]
fn under_pause_a_failure_waits_for_a_person_and_under_ignore_nothing_is_judged() {
    for mut model in handovers() {
        let before = model.instance_ids();
        model.workload.health.has_no_budget = true;
        let mut ignoring = model.clone();
        ignoring.edit(json!({"amiID": BREAKING_IMAGE, "rollout": {"verify": {"onFailure": "Ignore"}}}));
        ignoring.settle_ready();

        model.edit(json!({"amiID": BREAKING_IMAGE, "rollout": {"verify": {"onFailure": "Pause"}}}));
        until_reason(&mut model, Reason::WorkloadsUnhealthy);
        let plan = run(&mut model, 60);
        assert_eq!(
            (reason(&plan), model.broken_pods(), model.holds_slot_or_rolls_back()),
            (Reason::WorkloadsUnhealthy, 1, false)
        );
        assert!(before.iter().all(|id| model.instance_ids().contains(id)) && !model.has_marked_node());

        let mut aborted = model.clone();
        aborted.request.controls.aborted.extend(plan.facts.rollout.clone().unwrap().plan);
        assert!(message(&until_reason(&mut aborted, Reason::RolledBack)).contains("is not Ready"));
        promote(&mut model, &plan);
        model.settle_ready();
    }
}

#[test]
fn a_check_fails_a_change_and_one_without_data_pauses_it() {
    for mut model in handovers() {
        model.edit(json!({"diskSize": 80, "rollout": {"verify": {"checks": [CHECK]}}}));
        let mut failing = model.clone();
        failing.workload.health.check = Ok(vec![0.5, 2.0]);
        assert!(message(&until_reason(&mut failing, Reason::RolledBack)).contains("check errors gave 2"));
        assert!(failing.workload.health.query.starts_with("errors{node=~\"(?:i-"));

        for silent in [Ok(Vec::new()), Ok(vec![f64::NAN]), Err("refused".to_owned())] {
            let mut model = model.clone();
            model.workload.health.check = silent;
            let plan = run(&mut model, 90);
            assert_eq!((reason(&plan), evictions(&model)), (Reason::Paused, 1));
            let mut promoted = model.clone();
            promote(&mut promoted, &plan);
            promoted.settle_ready();
            model.workload.health.check = Ok(vec![0.0]);
            model.settle_ready();
        }
    }
}

#[test]
fn without_the_right_to_read_workloads_no_node_is_touched() {
    for mut model in handovers() {
        model.workload.health.may_read_workloads = false;
        model.edit(json!({"diskSize": 80, "scaling": {"min": 4, "desired": null}}));
        assert!(until_stalled(&mut model).message.contains("replicasets"));
        run(&mut model, 10);
        assert_eq!((model.instances().count(), evictions(&model), model.has_marked_node()), (4, 0, false));
    }
}

#[test]
fn a_roll_without_surge_waits_for_no_verification() {
    let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"maxSurge": 0}}));
    model.workload.health.has_no_budget = true;
    break_pods(&mut model);
    model.settle_ready();
}

#[test]
fn what_a_roll_by_eks_has_broken_is_reported_until_the_spec_goes_back() {
    let mut model = group(NodeGroup, json!({"amiID": "ami-1"}));
    model.workload.health.has_no_budget = true;
    break_pods(&mut model);
    let plan = until_reason(&mut model, Reason::WorkloadsUnhealthy);
    assert!(message(&plan).contains("cannot roll them back: Deployment jobs/deployment"));
    assert_eq!(reason(&run(&mut model, 30)), Reason::WorkloadsUnhealthy);
    assert!(!model.revision().stored().failed.as_ref().unwrap().halts.is_empty());

    let mut accepted = model.clone();
    promote(&mut accepted, &plan);
    accepted.settle_ready();
    model.edit(json!({"amiID": "ami-1"}));
    model.settle_ready();
    assert_eq!((model.broken_pods(), &model.revision().stored().failed), (0, &None));
}

#[test]
fn a_roll_by_eks_is_judged_whichever_new_node_eks_takes_away_with_its_surge() {
    let mut model = group(NodeGroup, json!({"amiID": "ami-1"}));
    model.workload.health.has_no_budget = true;
    let old = model.instance_ids();
    break_pods(&mut model);
    model.until("the last old node's end", |model, _| model.instance_ids().iter().all(|id| !old.contains(id)));
    let keeper = model.target.nodes.values_mut().find(|node| node.annotations.contains_key(WATCHED)).unwrap();
    keeper.annotations.remove(WATCHED);
    assert_eq!(reason(&run(&mut model, 30)), Reason::WorkloadsUnhealthy);
}

#[test]
fn a_roll_by_eks_is_judged_though_no_old_node_was_seen_beside_a_new_one() {
    let mut model = group(NodeGroup, json!({"amiID": "ami-1"}));
    model.workload.health.has_no_budget = true;
    break_pods(&mut model);
    model.until("EKS's start", |_, plan| message(plan).starts_with("EKS is replacing"));
    (0..15).for_each(|_| model.tick());
    model.target.nodes.values_mut().for_each(|node| _ = node.annotations.remove(WATCHED));
    assert_eq!(reason(&run(&mut model, 30)), Reason::WorkloadsUnhealthy);
}

#[test]
fn nodes_that_a_budget_has_held_together_still_lose_their_pods_one_at_a_time() {
    let mut model = group(NodeGroup, json!({"rollout": {"strategy": "Replace"}}));
    model.workload.frozen = true;
    break_pods(&mut model);
    run(&mut model, 14);
    model.workload.health.has_no_budget = true;
    for _ in 0..40 {
        model.pass();
        assert!(model.broken_pods() <= 1);
    }
}

#[test]
fn a_moved_pod_that_finds_no_node_is_reported_as_that_for_as_long_as_it_is_awaited() {
    for mut model in handovers().into_iter().chain([group(NodeGroup, json!({}))]) {
        model.workload.nowhere_else = true;
        model.workload.health.has_no_budget = true;
        model.workload.avoided = (0..200).map(|serial| format!("i-{serial:03}")).collect();
        model.edit(json!({"diskSize": 80}));
        until_reason(&mut model, Reason::PodsUnschedulable);
        (0..4).for_each(|_| assert_eq!(reason(&model.pass()), Reason::PodsUnschedulable));
    }
}

#[test]
fn a_fargate_profile_that_breaks_its_first_pod_is_rolled_back() {
    let mut model = Model::running(FargateProfile, json!({}));
    let name = model.revision().name.clone();
    model.workload.narrow_profiles_break_pods = true;
    model.workload.health.has_no_budget = true;
    model.edit(json!({"zones": ["us-east-1a"]}));
    assert!(message(&until_reason(&mut model, Reason::RolledBack)).contains("Deployment jobs/deployment"));
    model.settle();
    assert_eq!((&model.revision().name, evictions(&model), model.broken_pods()), (&name, 1, 0));
}
