//! A failure in one group halts the same change in the others.

use serde_json::{Value, json};

use super::{break_pods, new_instances, promote, until_reason};
use crate::api::Kind::{self, NodeGroup, SelfManagedNodeGroup};
use crate::plan::Reason;
use crate::plan::tests::drains::{evictions, handovers};
use crate::plan::tests::model::{BAD_IMAGE, BREAKING_IMAGE, Model, SCARCE_TYPE, reason};
use crate::plan::tests::ways_out::{message, run};

/// Another group of the cluster, after `cluster` and then `spec` have failed it.
fn failed(cluster: Value, spec: Value) -> Model {
    let mut model = Model::named_for(SelfManagedNodeGroup, "first", json!({"scaling": {"desired": 3}}));
    model.settle_ready();
    model.workload.health.edit_pods = Some(|pod, is_new, _| pod.is_ready = !is_new);
    model.edit_cluster(cluster);
    model.edit(spec);
    until_reason(&mut model, Reason::RolledBack);
    model
}

fn defaults(settings: &Value) -> Value {
    json!({"defaults": {"nodeGroup": settings, "selfManagedNodeGroup": settings}})
}

fn is_halted_by(first: &Model, kind: Kind, cluster: Value, spec: Value) -> bool {
    let mut model = Model::running(kind, json!({}));
    model.peers = first.as_peers();
    model.edit_cluster(cluster);
    model.edit(spec);
    reason(&run(&mut model, 3)) == Reason::Halted
}

#[test]
fn the_same_image_or_edit_of_the_defaults_is_halted_and_nothing_else() {
    let (image, disk, none) = (json!({"amiID": BREAKING_IMAGE}), json!({"diskSize": 80}), json!({}));
    let (by_image, by_default, by_own) = (
        failed(none.clone(), image.clone()),
        failed(defaults(&disk), none.clone()),
        failed(none.clone(), disk.clone()),
    );
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        assert!(is_halted_by(&by_image, kind, none.clone(), image.clone()));
        assert!(!is_halted_by(&by_image, kind, none.clone(), json!({"amiID": "ami-2"})));
        assert!(!is_halted_by(&by_image, kind, defaults(&disk), none.clone()));
        assert!(is_halted_by(&by_default, kind, defaults(&disk), none.clone()));
        assert!(!is_halted_by(&by_default, kind, defaults(&json!({"diskSize": 90})), none.clone()));
        assert!(!is_halted_by(&by_own, kind, none.clone(), disk.clone()));
    }
}

#[test]
fn nodes_that_never_serve_halt_and_a_lack_of_capacity_or_a_tenants_own_image_does_not() {
    let halts = |model: Model| !model.revision().stored().failed.as_ref().unwrap().halts.is_empty();
    assert!(halts(failed(json!({}), json!({"amiID": BAD_IMAGE}))));
    assert!(!halts(failed(defaults(&json!({"instanceTypes": [SCARCE_TYPE]})), json!({}))));
    let granted = json!({"access": "Granted", "grants": [{"namespaces": ["default"], "amiIDs": [BREAKING_IMAGE]}]});
    assert!(!halts(failed(granted, json!({"amiID": BREAKING_IMAGE}))));
}

#[test]
fn a_promotion_of_either_group_lifts_the_halt() {
    let mut first = failed(json!({}), json!({"amiID": BREAKING_IMAGE}));
    let mut second = Model::running(SelfManagedNodeGroup, json!({}));
    second.peers = first.as_peers();
    break_pods(&mut second);
    let plan = until_reason(&mut second, Reason::Halted);
    assert!(message(&plan).contains("SelfManagedNodeGroup/default/first"));

    let mut promoted = second.clone();
    promote(&mut promoted, &plan);
    promoted.until("an eviction", |model, _| evictions(model) > 0);

    let plan = first.pass();
    promote(&mut first, &plan);
    assert_eq!(reason(&run(&mut first, 5)), Reason::RolledBack);
    second.peers = first.as_peers();
    until_reason(&mut second, Reason::RollingOut);
}

#[test]
fn a_new_group_is_not_created_on_a_halted_image() {
    let mut model = Model::new(NodeGroup, json!({"amiID": BREAKING_IMAGE}));
    model.peers = failed(json!({}), json!({"amiID": BREAKING_IMAGE})).as_peers();
    assert_eq!((reason(&model.settle()), model.steps.len()), (Reason::Halted, 0));
}

#[test]
fn a_change_under_way_stands_still_and_grows_on_the_old_settings() {
    let disk = defaults(&json!({"diskSize": 80}));
    let first = failed(disk.clone(), json!({}));
    for mut model in handovers() {
        let before = model.instance_ids();
        model.edit_cluster(disk.clone());
        model.until("an eviction", |model, _| evictions(model) > 0);
        let (old_template, new) = (model.instances().next().unwrap().template.clone(), new_instances(&model, &before));
        model.peers = first.as_peers();
        model.steps.clear();
        run(&mut model, 5);
        model.edit(json!({"scaling": {"min": 7, "desired": null}}));
        assert_eq!((reason(&run(&mut model, 40)), evictions(&model)), (Reason::Halted, 0));
        assert!(model.instances().count() >= 7 && !model.holds_slot_or_rolls_back());
        let of_successor = model.aws.revisions.get(1).map(|successor| successor.instances().count());
        assert_eq!(of_successor.unwrap_or(model.instances().filter(|it| it.template != old_template).count()), new);
        model.peers.clear();
        model.settle_ready();
    }
}

#[test]
fn a_halted_change_that_has_broken_a_pod_itself_still_rolls_back() {
    let first = failed(json!({}), json!({"amiID": BREAKING_IMAGE}));
    for mut model in handovers() {
        break_pods(&mut model);
        model.until("a broken pod", |model, _| model.broken_pods() > 0);
        model.peers = first.as_peers();
        until_reason(&mut model, Reason::RolledBack);
        assert_eq!(model.broken_pods(), 0);
    }
}

#[test]
fn a_halted_roll_does_not_keep_a_node_that_never_joins() {
    let first = failed(json!({}), json!({"amiID": BAD_IMAGE}));
    let mut second = Model::running(SelfManagedNodeGroup, json!({}));
    let before = second.instance_ids();
    second.edit(json!({"amiID": BAD_IMAGE}));
    second.until("a new instance", |model, _| new_instances(model, &before) == 1);
    second.peers = first.as_peers();
    until_reason(&mut second, Reason::Halted);
    assert_eq!((reason(&run(&mut second, 30)), second.instance_ids()), (Reason::RolledBack, before));
}
