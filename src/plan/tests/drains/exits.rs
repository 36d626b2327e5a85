//! A node leaves its load balancers, and its volumes detach, before it is terminated. The model fails otherwise.

use serde_json::json;

use super::{Cause, HANDOVERS, every_drain, group, handovers, until_stalled};
use crate::plan::nodes::EXCLUDED;
use crate::plan::tests::model::{AppKind, Model};
use crate::plan::tests::ways_out::{message, run};

fn excluded(model: &Model) -> usize {
    model.target.nodes.values().filter(|node| node.labels.contains_key(EXCLUDED)).count()
}

fn told(model: &Model, words: &str) -> bool {
    model.story.iter().any(|line| line.contains(words))
}

#[test]
fn a_node_waits_for_its_load_balancer_and_its_volumes() {
    for (cause, mut model) in every_drain() {
        model.edit(json!({"rollout": {"drain": {"loadBalancerDelay": "4m"}}}));
        model.workload.has_load_balancer = true;
        cause.start(&mut model);
        cause.assert_ends(&mut model);
        assert_eq!(told(&model, "to leave its load balancers"), cause != Cause::Taint, "{cause:?}");
    }
    for (cause, mut model) in every_drain() {
        model.deploy(AppKind::Disk, 0);
        cause.start(&mut model);
        cause.assert_ends(&mut model);
        assert_eq!(told(&model, "^app-0 to detach"), cause != Cause::Taint, "{cause:?}");
    }
}

#[test]
fn nothing_is_awaited_where_there_is_nothing_to_wait_for() {
    for (cause, mut model) in every_drain() {
        model.edit(json!({"rollout": {"drain": {"loadBalancerDelay": "99h", "volumeDetachTimeout": "99h"}}}));
        cause.start(&mut model);
        cause.assert_ends(&mut model);
        assert!(!told(&model, EXCLUDED), "{cause:?}");
    }
}

#[test]
fn the_wait_for_a_load_balancer_overlaps_with_the_next_drain() {
    let is_roll = |model: &Model| ["Rolling", "Gradual"].iter().any(|it| model.spec["rollout"]["strategy"] == *it);
    for (cause, mut model) in every_drain().into_iter().filter(|(cause, it)| *cause != Cause::Taint && !is_roll(it)) {
        model.edit(json!({"rollout": {"drain": {"loadBalancerDelay": "1h"}}}));
        model.workload.has_load_balancer = true;
        cause.start(&mut model);
        model.until("a node to be excluded", |model, _| excluded(model) > 0);
        assert_eq!(excluded(&model), 1, "{cause:?}");
        run(&mut model, 15);
        assert_eq!(excluded(&model), 3, "{cause:?}");
    }
}

#[test]
fn a_node_whose_pods_are_held_stays_in_its_load_balancer() {
    for mut model in handovers() {
        (model.workload.has_load_balancer, model.workload.frozen) = (true, true);
        Cause::NewNodes.start(&mut model);
        until_stalled(&mut model);
        assert_eq!(excluded(&model), 0);
    }
}

#[test]
fn a_drain_that_is_called_off_removes_only_drover_s_own_label() {
    for mut model in handovers() {
        let old = model.instance_ids();
        model.target.nodes.get_mut(&old[2]).unwrap().labels.insert(EXCLUDED.to_owned(), String::new());
        model.workload.has_load_balancer = true;
        model.edit(json!({"diskSize": 80, "rollout": {"drain": {"loadBalancerDelay": "20m"}}}));
        model.until("a wait", |_, plan| message(plan).contains("load balancers"));
        model.edit(json!({"diskSize": null}));
        model.settle_ready();
        assert_eq!((model.instance_ids(), excluded(&model)), (old, 1));
    }
}

#[test]
fn a_volume_that_stays_attached_holds_its_node_only_until_the_timeout() {
    for mut model in handovers() {
        let id = model.instance_ids().remove(0);
        model.edit(json!({"diskSize": 80, "rollout": {"drain": {"volumeDetachTimeout": "30m"}}}));
        let mut waited = 0;
        for _ in 0..99 {
            model.target.nodes.get_mut(&id).unwrap().volumes.insert("stuck".to_owned());
            let plan = model.plan();
            if plan
                .steps
                .iter()
                .any(|step| ["Terminate instance", "Delete "].iter().any(|it| step.to_string().starts_with(it)))
            {
                break;
            }
            waited += usize::from(message(&model.pass()).contains("volume stuck to detach"));
        }
        assert!((20..=31).contains(&waited), "{waited}");
    }
}

#[test]
fn a_node_whose_eviction_a_webhook_refuses_stays_in_its_load_balancer() {
    for mut model in handovers() {
        model.workload.has_load_balancer = true;
        model.deploy(AppKind::Guarded, 0);
        Cause::NewNodes.start(&mut model);
        until_stalled(&mut model);
        assert!(!model.target.nodes[&model.workload.apps[0].places[0]].labels.contains_key(EXCLUDED));
    }
}

#[test]
fn the_only_target_stays_until_the_new_node_has_had_time_to_join() {
    for (kind, strategy) in HANDOVERS {
        let rollout = json!({"strategy": strategy, "drain": {"loadBalancerDelay": "2m"}});
        let mut model = group(kind, json!({"scaling": {"desired": 1}, "rollout": rollout}));
        model.workload.has_load_balancer = true;
        let old = model.instance_ids();
        Cause::NewNodes.start(&mut model);
        let mut waited = false;
        for _ in 0..30 {
            let now = model.request.now;
            model.target.nodes.values_mut().filter(|it| !old.contains(&it.name)).for_each(|node| node.since = now);
            waited |= message(&model.pass()).contains("to join their load balancers");
        }
        assert!(waited && excluded(&model) == 0, "{kind} {strategy}");
        Cause::NewNodes.assert_ends(&mut model);
    }
}
