//! An edit of an adopted group is honoured or refused.

use serde_json::json;

use super::{NODE_KINDS, approve, awaiting_approval, lost, refusal};
use crate::api::{Disruption, Kind, KubernetesVersion, VersionChoice};
use crate::model::state::StateTag;
use crate::model::{Step, TargetStep};
use crate::plan::Reason;
use crate::plan::tests::model::{Model, OLD_GROUP, Origin, USER_ROLE, reason};

#[test]
fn what_the_templates_image_decides_is_refused() {
    for kind in NODE_KINDS {
        for (field, value) in [("amiType", "AL2023_x86_64_STANDARD"), ("kubernetesVersion", "1.32")] {
            let mut model = Model::adopted(kind, Origin::WithImage);
            model.apply(&json!({field: value}));
            assert!(refusal(&mut model, Reason::InvalidSpec).contains(field), "{kind} {field}");

            // Leaving the template is the fix.
            model.edit(json!({"launchTemplate": null, "amiType": "AL2023_x86_64_STANDARD"}));
            let plan = awaiting_approval(&mut model);
            approve(&mut model, &plan);
            model.settle_ready();
        }
    }
}

#[test]
fn a_label_or_taint_of_the_user_data_leaves_new_nodes_too() {
    for kind in NODE_KINDS {
        let mut model = Model::adopted(kind, Origin::WithImage);
        model.edit(json!({"labels": null, "taints": null, "scaling": {"max": 6}}));
        model.settle_ready();
        model.autoscale(5);
        model.settle_ready();
        assert_eq!(model.target.nodes.len(), 5);
        for node in model.target.nodes.values() {
            assert!(node.labels.keys().all(|key| key == crate::model::GROUP_LABEL) && node.taints.is_empty(), "{kind}");
        }
    }
}

#[test]
fn pods_that_slip_in_before_a_taint_are_evicted_and_older_ones_stay() {
    let evictions =
        |model: &Model| model.steps.iter().filter(|it| matches!(it, Step::Target(TargetStep::Evict(_)))).count();
    let mut model = Model::adopted(Kind::SelfManagedNodeGroup, Origin::WithImage);
    let mut taints = model.spec["taints"].as_array().unwrap().clone();
    taints.push(json!({"key": "late", "effect": "NoSchedule"}));
    model.edit(json!({"taints": taints, "scaling": {"max": 6}}));
    model.settle_ready();
    assert_eq!(evictions(&model), 0);

    let old = model.instance_ids();
    model.autoscale(4);
    while model.target.nodes.len() < 4 {
        model.tick();
    }
    let new = model.instance_ids().into_iter().find(|id| !old.contains(id)).unwrap();
    model.slip_pod_onto(&new);
    model.settle_ready();
    assert_eq!(evictions(&model), 1);
    assert!(model.target.nodes[&new].taints.iter().any(|taint| taint.key == "late") && !model.has_marked_node());
}

#[test]
fn leaving_a_template_keeps_the_version_and_the_role_and_names_what_goes() {
    for kind in NODE_KINDS {
        let mut model = Model::adopted(kind, Origin::WithImage);
        let older = KubernetesVersion::from_minor(31);
        model.target.nodes.values_mut().for_each(|node| node.kubelet_version = Some(older));
        assert_eq!(model.plan().facts.kubernetes_version.as_deref(), Some("1.31"), "{kind}");

        model.edit(json!({"launchTemplate": null}));
        let plan = awaiting_approval(&mut model);
        for setting in ["amiType", "instanceTypes", "keyName"] {
            assert!(lost(&plan).contains(&setting), "{kind}: {:?}", lost(&plan));
        }
        model.edit(json!({"amiType": "AL2_x86_64", "instanceTypes": ["m5.large"], "keyName": "key-1"}));
        let hops = if kind == Kind::NodeGroup { 2 } else { 1 };
        model.edit(json!({"ec2": {"metadataOptions": {"httpTokens": "optional", "httpPutResponseHopLimit": hops}}}));
        assert_eq!(lost(&model.plan()), [""; 0], "{kind}");
        let plan = model.settle();
        approve(&mut model, &plan);
        let facts = model.settle_ready().facts;
        assert_eq!(
            (facts.kubernetes_version.as_deref(), facts.role_arn.as_deref()),
            (Some("1.31"), Some(USER_ROLE)),
            "{kind}"
        );
        assert!(model.instances().all(|instance| instance.instance_type == "m5.large"));
    }
}

#[test]
fn observing_before_adoption_gives_the_full_picture_and_writes_nothing() {
    for kind in NODE_KINDS {
        let mut model = Model::before_adoption(kind, Origin::WithImage);
        let version = Some(KubernetesVersion::from_minor(31));
        model.target.nodes.values_mut().for_each(|node| node.kubelet_version = version);
        model.edit(json!({"mode": "Observe"}));
        let plan = model.pass();
        assert_eq!(
            (plan.facts.aws_name.as_deref(), plan.facts.kubernetes_version.as_deref()),
            (Some(OLD_GROUP), Some("1.31"))
        );
        assert_eq!(plan.facts.nodes.unwrap().ready, Some(3));
        assert_eq!((plan.preview.disruption, model.steps.len()), (Disruption::None, 0));
    }
}

#[test]
fn a_default_of_the_cluster_hides_no_loss_and_the_approval_lasts_to_the_end() {
    let mut model = Model::adopted(Kind::SelfManagedNodeGroup, Origin::WithImage);
    model.edit(json!({"rollout": {"approval": "Manual"}}));
    let data = &mut model.aws.templates[0].versions.get_mut(&1).unwrap().data;
    data.user_data = data.user_data.as_ref().map(|text| format!("{text}mount /data\n"));
    model.edit_cluster(
        json!({"defaults": {"selfManagedNodeGroup": {"keyName": "corp", "bootstrap": {"postUserData": "true"}}}}),
    );
    model.edit(json!({"launchTemplate": null, "amiType": "AL2_x86_64", "bootstrap": {"kubeletExtraArgs": "--v=2"}}));
    let plan = awaiting_approval(&mut model);
    assert!(["keyName", "bootstrap.postUserData"].iter().all(|it| lost(&plan).contains(it)), "{:?}", lost(&plan));

    approve(&mut model, &plan);
    model.until("the end", |_, now| {
        assert!(lost(now).is_empty() || now.preview.id == plan.preview.id, "{:?}", now.preview);
        now.up_to_date
    });
}

/// An adopted group whose roll to version 2 of its template has begun its first drain.
fn adopted_in_a_roll() -> (Model, Vec<String>) {
    let mut model = Model::adopted(Kind::SelfManagedNodeGroup, Origin::WithImage);
    let adopted = model.instance_ids();
    model.edit(json!({"launchTemplate": {"version": "2"}}));
    model.until("a drain", |model, _| model.target.nodes.values().any(|node| node.unschedulable));
    (model, adopted)
}

#[test]
fn a_roll_that_is_held_does_not_take_adopted_nodes_for_new_ones() {
    let (mut model, adopted) = adopted_in_a_roll();
    model.set_granted(false);
    model.autoscale(3);
    for _ in 0..20 {
        model.pass();
    }
    model.set_granted(true);
    model.settle_ready();
    assert!(model.instance_ids().iter().all(|id| !adopted.contains(id)), "{:?}", model.instance_ids());
}

#[test]
fn adopted_nodes_tell_the_previous_version_when_its_tag_is_lost() {
    let (mut model, _) = adopted_in_a_roll();
    model.remove_tag(StateTag::Previous);
    model.until("the tag", |model, _| model.revision().stored().previous.is_some());
    assert_eq!(model.revision().stored().previous.as_ref().unwrap().template.number, 1);
}

#[test]
fn a_first_roll_after_adoption_replaces_every_node_though_its_previous_tag_is_lost() {
    for edit in [json!({"launchTemplate": {"version": "2"}}), json!({"instanceTypes": ["c5.large"]})] {
        let mut model = Model::before_adoption(Kind::SelfManagedNodeGroup, Origin::WithImage);
        let adopted = model.instance_ids();
        model.edit(edit.clone());
        model.until("a drain", |model, plan| {
            model.target.nodes.values().any(|node| node.unschedulable) || reason(plan) == Reason::AwaitingApproval
        });
        let plan = model.plan();
        approve(&mut model, &plan);
        model.until("a drain", |model, _| model.target.nodes.values().any(|node| node.unschedulable));
        model.remove_tag(StateTag::Previous);
        model.settle_ready();
        assert!(model.instance_ids().iter().all(|id| !adopted.contains(id)), "{edit}");
    }
}

#[test]
fn a_roll_to_the_latest_version_can_go_back_to_every_instance_type() {
    let mut model = Model::adopted(Kind::SelfManagedNodeGroup, Origin::WithImage);
    model.edit(json!({"instanceTypes": ["m5.large", "m5a.large"]}));
    model.settle_ready();
    let group = model.aws.revisions[0].scaling_group_mut().unwrap();
    group.instances[0].instance_type = "m4.large".to_owned();
    group.launch.as_mut().unwrap().template.version = VersionChoice::Latest;
    model.edit(json!({"launchTemplate": {"version": "$Latest"}}));
    model.until("the tag", |model, _| model.revision().stored().previous.is_some());
    let previous = model.revision().stored().previous.clone().unwrap();
    assert_eq!(previous.instance_types.unwrap(), ["m5.large", "m5a.large"]);
}
