//! A successor gets what the old group has, or the plan says that it will not.

use serde_json::json;

use super::{NODE_KINDS, approve, awaiting_approval, lost, refusal};
use crate::api::{Kind, LifecycleHook};
use crate::model::state::GroupTags;
use crate::model::{Fetched, GroupKind, PeerGroup, ScalingGroup, State, Unmanaged, UnsupportedOverride};
use crate::plan::Reason;
use crate::plan::tests::model::{Model, OLD_GROUP, Origin, TARGET_GROUP};

fn scaling_group(model: &mut Model) -> &mut ScalingGroup {
    model.aws.revisions[0].scaling_group_mut().unwrap()
}

fn made_and_adopted() -> Vec<Model> {
    let both =
        |kind| [Model::running(kind, json!({"scaling": {"desired": 2}})), Model::adopted(kind, Origin::WithImage)];
    NODE_KINDS.into_iter().flat_map(both).collect()
}

/// An edit that replaces a group of either kind.
fn replace(model: &mut Model) {
    model.edit(json!({"zones": ["us-east-1a"]}));
}

#[test]
fn target_groups_hooks_and_tags_are_there_before_a_pod_moves() {
    for mut model in made_and_adopted() {
        let transition = "autoscaling:EC2_INSTANCE_LAUNCHING".to_owned().into();
        let hook = LifecycleHook { name: "register".to_owned(), transition, ..Default::default() };
        let group = scaling_group(&mut model);
        group.options.target_group_arns = Some(vec![TARGET_GROUP.to_owned()]);
        group.options.lifecycle_hooks = Some(vec![hook]);
        group.tags.insert("backup".to_owned(), "daily".to_owned());
        group.propagated.insert("backup".to_owned());
        model.aws.revisions[0].tags.edit(|tags| _ = tags.insert("backup".to_owned(), "daily".to_owned()));
        let old = model.revision().name.clone();

        replace(&mut model);
        model.until("a drain", |model, _| model.target.nodes.values().any(|node| node.unschedulable));
        let group = model.aws.revisions[1].scaling_group().unwrap();
        assert_eq!(group.options.target_group_arns, Some(vec![TARGET_GROUP.to_owned()]));
        assert_eq!(group.options.lifecycle_hooks.as_ref().unwrap()[0].name, "register");
        assert!(group.propagated.contains("backup"));

        model.settle_ready();
        assert!(model.revision().name != old && model.revision().tags.contains_key("backup"));
        assert_eq!(scaling_group(&mut model).options.target_group_arns, Some(vec![TARGET_GROUP.to_owned()]));
    }
}

#[test]
fn what_is_not_carried_over_is_listed_and_each_loss_needs_its_own_approval() {
    for mut model in made_and_adopted() {
        model.attach_by_hand();
        scaling_group(&mut model).unmanaged = vec![Unmanaged::new("DefaultCooldown", 60)];
        replace(&mut model);
        let first = awaiting_approval(&mut model);
        assert_eq!(lost(&first), ["DefaultCooldown", "scaling policy"]);

        approve(&mut model, &first);
        let Fetched::Got(attachments) = &mut scaling_group(&mut model).attachments else { panic!() };
        attachments.push(Unmanaged::new("scheduled action", "night"));
        let second = awaiting_approval(&mut model);
        assert_eq!(lost(&second), ["DefaultCooldown", "scaling policy", "scheduled action"]);

        approve(&mut model, &second);
        model.settle_ready();
    }
}

#[test]
fn a_roll_loses_nothing_of_the_group() {
    let mut model = Model::running(Kind::SelfManagedNodeGroup, json!({}));
    model.attach_by_hand();
    model.edit(json!({"diskSize": 80}));
    assert!(lost(&model.plan()).is_empty());
    model.settle_ready();
}

#[test]
fn labels_and_taints_that_no_spec_named_are_listed() {
    let mut model = Model::adopted(Kind::NodeGroup, Origin::Eks);
    let GroupKind::Managed(group) = &mut model.aws.revisions[0].kind else { panic!() };
    group.labels.insert("team".to_owned(), "a".to_owned());
    group.taints.push("gpu=yes:NoSchedule".parse().unwrap());
    replace(&mut model);
    assert_eq!(lost(&awaiting_approval(&mut model)), ["labels.team", "taints"]);

    model.edit(json!({"labels": {"team": "a"}, "taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]}));
    model.settle_ready();
}

#[test]
fn a_policy_that_no_spec_can_hold_is_never_rewritten() {
    use UnsupportedOverride::*;
    for kind in [InstanceRequirements, LaunchTemplate, Image, DistributionSegments] {
        let origin = (Kind::SelfManagedNodeGroup, Origin::WithImage);
        for mut model in [Model::before_adoption(origin.0, origin.1), Model::adopted(origin.0, origin.1)] {
            scaling_group(&mut model).unsupported_override = Some(kind);
            let before = scaling_group(&mut model).launch.clone();
            model.edit(json!({"instanceTypes": ["c5.large"]}));
            assert!(refusal(&mut model, Reason::AdoptionRefused).contains(OLD_GROUP));
            assert_eq!(scaling_group(&mut model).launch, before);
        }
    }
}

#[test]
fn a_profile_does_not_take_another_profiles_pods_unasked() {
    for (namespace, overlaps) in [("billing", true), ("other", false)] {
        let mut model = Model::adopted(Kind::FargateProfile, Origin::Eks);
        model.peers.push(PeerGroup {
            kind: Kind::FargateProfile,
            name: "fp-billing".to_owned(),
            state: State::Active,
            max: 0,
            selectors: serde_json::from_value(json!([{"namespace": namespace}])).unwrap(),
            tags: GroupTags::parse(Kind::FargateProfile, Default::default()),
        });
        model.edit(json!({"selectors": [{"namespace": "jobs"}, {"namespace": "bill*"}]}));
        if overlaps {
            let plan = awaiting_approval(&mut model);
            assert_eq!(lost(&plan), ["its place after the profile fp-billing"]);
            approve(&mut model, &plan);
        }
        model.settle_ready();
    }
}

#[test]
fn deletion_protection_passes_to_the_successor_and_holds_a_deletion() {
    let protection = |value| json!({"autoScalingGroup": {"deletionProtection": value}});
    let mut model = Model::running(Kind::SelfManagedNodeGroup, protection("prevent-all-deletion"));
    replace(&mut model);
    model.settle_ready();
    assert!(scaling_group(&mut model).options.is_protected_from_deletion());

    let instances = model.instance_ids();
    model.delete();
    assert!(refusal(&mut model, Reason::DeleteFailed).contains("deletionProtection: none"));
    assert!(model.instance_ids() == instances && !model.has_marked_node());

    model.edit(protection("none"));
    model.settle();
    assert!(model.aws.revisions.is_empty());
}
