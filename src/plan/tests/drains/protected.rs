//! Pods that ask not to be disrupted, and Deployments of one replica.

use serde_json::json;

use super::{Cause, NODE_KINDS, every_drain, group, handovers, until_stalled};
use crate::api::Kind::FargateProfile;
use crate::model::{Deployment, Step, TargetStep};
use crate::plan::Reason;
use crate::plan::tests::model::{AppKind, Model, reason};
use crate::plan::tests::ways_out::message;

fn restarts(model: &Model) -> usize {
    model.steps.iter().filter(|step| matches!(step, Step::Target(TargetStep::Restart { .. }))).count()
}

#[test]
fn a_protected_pod_is_named_and_finishes_even_under_force_and_its_node_goes_last() {
    for (cause, mut model) in every_drain() {
        model.edit(json!({"rollout": {"onDrainTimeout": "Force"}}));
        model.deploy(AppKind::Job(55), 0);
        [1, 2].into_iter().for_each(|index| model.deploy(AppKind::Plain, index));
        cause.start(&mut model);
        let plan = model.until("the wait", |_, plan| reason(plan) == Reason::WaitingForPods);
        assert!(message(&plan).contains("apps/app-0") && message(&plan).contains("waitForPods"));
        assert!(model.workload.apps[1..].iter().all(|app| app.evictions == 1), "{cause:?}");
        cause.assert_ends(&mut model);
        assert!(!model.steps.iter().any(|step| step.to_string().contains("apps/app-0")), "{cause:?}");
    }
}

#[test]
fn wait_for_pods_counts_once_for_a_change() {
    for (cause, mut model) in every_drain() {
        (0..3).for_each(|index| model.deploy(AppKind::Job(9999), index));
        let began = model.request.now;
        cause.start(&mut model);
        model.until("an eviction", |model, _| model.workload.apps.iter().any(|app| app.evictions > 0));
        assert!(model.request.now.duration_since(began).as_mins() >= 60, "{cause:?}");
        cause.assert_ends(&mut model);
        assert!(model.request.now.duration_since(began).as_mins() < 120, "{cause:?}");
    }
}

#[test]
fn drain_timeout_starts_when_the_wait_for_protected_pods_ends() {
    for (cause, mut model) in every_drain() {
        [AppKind::Job(50), AppKind::Guarded].into_iter().for_each(|kind| model.deploy(kind, 0));
        let began = model.request.now;
        cause.start(&mut model);
        until_stalled(&mut model);
        assert!(model.request.now.duration_since(began).as_mins() >= 50 + 15, "{cause:?}");
    }
}

#[test]
fn a_job_on_fargate_finishes_too() {
    let mut model = Model::running(FargateProfile, json!({"rollout": {"onDrainTimeout": "Force"}}));
    model.deploy(AppKind::Job(50), 0);
    model.edit(json!({"zones": ["us-east-1b"]}));
    model.settle_ready();
    assert!(model.story.iter().any(|line| line.contains("WaitingForPods")));
    assert!(!model.steps.iter().any(|step| step.to_string().contains("apps/app-0")));
}

#[test]
fn a_shrink_spares_the_nodes_of_jobs_and_disks() {
    for kind in NODE_KINDS {
        let mut model = group(kind, json!({}));
        let kept = model.instance_ids()[..2].to_vec();
        model.deploy(AppKind::Job(9999), 0);
        model.deploy(AppKind::Disk, 1);
        model.edit(json!({"scaling": {"desired": 2}}));
        model.settle_ready();
        assert_eq!(model.instance_ids(), kept);
    }
}

#[test]
fn a_singleton_is_restarted_only_on_request_and_where_nodes_are_added() {
    for restarts_singletons in [false, true] {
        for (cause, mut model) in every_drain() {
            model.edit(json!({"rollout": {"drain": {"restartSingletons": restarts_singletons}}}));
            // The pods of the first node are not steered, and may move twice.
            model.deploy(AppKind::Singleton, 1);
            cause.start(&mut model);
            cause.assert_ends(&mut model);
            let expected = if restarts_singletons && cause == Cause::NewNodes { (1, 0) } else { (0, 1) };
            assert_eq!((restarts(&model), model.workload.apps[0].evictions), expected, "{cause:?}");
        }
    }
}

#[test]
fn a_singleton_that_cannot_be_restarted_now_is_left_running_and_named() {
    for (deployment, words) in [
        (Deployment::SingletonRollingOut, "new pod of Deployment apps/app-0"),
        (Deployment::Forbidden, "restart-singletons.yaml"),
    ] {
        for mut model in handovers() {
            model.workload.deployments = Some(deployment);
            model.deploy(AppKind::Singleton, 0);
            model.edit(json!({"diskSize": 80, "rollout": {"drain": {"restartSingletons": true}}}));
            assert!(until_stalled(&mut model).message.contains(words));
            assert_eq!((restarts(&model), model.workload.apps[0].evictions), (0, 0));
        }
    }
}

#[test]
fn a_singleton_that_is_not_ready_is_evicted() {
    for mut model in handovers() {
        model.deploy(AppKind::BrokenSingleton, 1);
        model.edit(json!({"diskSize": 80, "rollout": {"drain": {"restartSingletons": true}}}));
        model.settle_ready();
        assert_eq!((restarts(&model), model.workload.apps[0].evictions), (0, 1));
    }
}

#[test]
fn the_time_that_other_nodes_take_does_not_count_towards_wait_for_pods() {
    for mut model in handovers() {
        model.deploy(AppKind::Job(9999), 0);
        model.edit(json!({"diskSize": 80, "rollout": {"drain": {"waitForPods": "4m"}}}));
        model.until("the wait", |_, plan| reason(plan) == Reason::WaitingForPods);
        let began = model.request.now;
        model.until("its eviction", |model, _| model.workload.apps[0].evictions > 0);
        assert!(model.request.now.duration_since(began).as_mins() >= 4);
    }
}

#[test]
fn the_only_node_of_a_disk_s_zone_is_kept_before_that_of_a_job() {
    for kind in NODE_KINDS {
        let mut model = group(kind, json!({"scaling": {"desired": 2}}));
        model.deploy(AppKind::Disk, 0);
        model.deploy(AppKind::Job(20), 1);
        model.edit(json!({"scaling": {"desired": 1}}));
        model.settle_ready();
        assert_eq!(model.workload.apps[0].evictions, 0);
    }
}
