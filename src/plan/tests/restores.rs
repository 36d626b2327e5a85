//! What a backup, a sync from Git or a second install brings back, and what others have come to use.

use serde_json::json;

use super::model::{BAD_IMAGE, Model, TICK, reason};
use super::ways_out::run;
use crate::api::{Kind, Tags, VersionChoice, iam_name};
use crate::model::{AwsStep, RoleUser, Step, TemplateRef};
use crate::plan::{Deletion, GroupHealth, Reason, Request};

const NODE_KINDS: [Kind; 2] = [Kind::NodeGroup, Kind::SelfManagedNodeGroup];

/// The object has gone, and the same manifest is applied again.
fn apply_again(model: &mut Model) {
    let request = &mut model.request;
    (request.deletion, request.was_managed, request.reported_arn) = (None, false, None);
    model.settle_ready();
}

fn delete(model: &mut Model) {
    model.delete();
    assert_eq!(model.settle().health, GroupHealth::Finalized);
}

#[test]
fn a_role_and_a_profile_that_another_region_uses_stay_whole() {
    for kind in NODE_KINDS {
        for replaces_role in [false, true] {
            let mut model = Model::running(kind, json!({}));
            let name = iam_name(model.revision().role_arn.as_ref().unwrap()).to_owned();
            let user = RoleUser { resource: "far".into(), profile: Some(name.clone()), tags: Tags::new() };
            model.strangers_elsewhere.push((name.clone(), user));
            let held = |model: &Model| {
                let access = &model.aws.access;
                let role = access.roles.iter().find(|role| role.name == name);
                let profile = access.profiles.iter().find(|profile| profile.name == name);
                (role.map(|role| role.attached_policies.clone()), profile.map(|profile| profile.role_arn.clone()))
            };
            let before = held(&model);
            if replaces_role {
                model.edit(json!({"iam": {"path": "/eks/"}}));
                model.settle_ready();
            }
            delete(&mut model);
            assert_eq!(held(&model), before, "{kind}");
        }
    }
}

#[test]
fn a_template_that_another_group_launches_from_outlives_its_object() {
    for kind in NODE_KINDS {
        let mut model = Model::running(kind, json!({}));
        let template = model.revision().template().unwrap().clone();
        model.borrowed_templates.push(template.clone());
        delete(&mut model);
        assert!(model.aws.template_version(&template).is_some(), "{kind}");
    }
}

#[test]
fn a_version_that_another_group_launches_is_not_pruned() {
    for version in [VersionChoice::Number(1), VersionChoice::Default] {
        let mut model = Model::running(Kind::SelfManagedNodeGroup, json!({}));
        let borrowed = TemplateRef { id: model.revision().template().unwrap().id.clone(), version };
        model.borrowed_templates.push(borrowed.clone());
        for size in 30..36 {
            model.edit(json!({"diskSize": size}));
            model.settle_ready();
        }
        assert_eq!(model.aws.pinned(&borrowed).map(|version| version.number), Some(1));
        let prunes = model.steps.iter().any(|step| matches!(step, Step::Aws(AwsStep::PruneTemplate { .. })));
        assert_eq!(prunes, version != VersionChoice::Default);
    }
}

#[test]
fn a_deletion_that_comes_back_leaves_a_later_group_of_the_name() {
    for kind in Kind::ALL {
        for was_retained in [false, true] {
            let mut model = Model::running(kind, json!({}));
            model.delete();
            let backup = model.request.clone();
            model.edit(json!({"deletionPolicy": was_retained.then_some("Retain")}));
            model.settle();
            apply_again(&mut model);

            model.request = Request { now: model.request.now, ..backup };
            // AWS gives each group an ARN of its own, and the model does not.
            model.request.reported_arn.take_if(|_| !was_retained);
            let plan = model.plan();
            assert_eq!((&plan.health, &*plan.steps), (&GroupHealth::Finalized, &[][..]), "{kind}");
        }
    }
}

#[test]
fn a_group_that_was_on_its_way_when_the_deletion_came_is_deleted() {
    for kind in Kind::ALL {
        let mut model = Model::running(kind, json!({}));
        let created = model.revision().created;
        model.request.deletion = Some(Deletion { since: created - TICK, cascading: false });
        (model.request.reported_arn, model.request.last_written) = (None, Some(created));
        model.settle();
        assert_eq!(model.aws.revisions, [], "{kind}");
    }
}

#[test]
fn a_group_that_is_taken_back_keeps_its_built_in_deletion_policy() {
    for kind in Kind::ALL {
        let mut model = Model::running(kind, json!({}));
        let instances = model.instance_ids();
        for _ in 0..2 {
            model.request.deletion = Some(Deletion { since: model.request.now, cascading: true });
            model.settle();
            apply_again(&mut model);
            assert_eq!(model.instance_ids(), instances);
        }
        delete(&mut model);
        assert_eq!(model.aws.revisions, [], "{kind}");
    }
}

#[test]
fn a_request_to_roll_that_was_served_is_no_request() {
    for kind in NODE_KINDS {
        for spec in [json!({}), json!({"rollout": {"strategy": "Replace"}})] {
            for passes_before_sync in [4, 60] {
                let mut model = Model::new(kind, spec.clone());
                model.request.roll = Some("in git".to_owned());
                model.settle_ready();
                let old = model.instance_ids();

                model.request.roll = Some("2026-01-05T12:00:00Z".to_owned());
                run(&mut model, passes_before_sync);
                let new: Vec<_> = model.instance_ids().into_iter().filter(|id| !old.contains(id)).collect();
                model.request.roll = Some("in git".to_owned());
                model.settle_ready();
                assert!(model.instance_ids().iter().all(|id| !old.contains(id)), "{kind} {spec}");
                assert!(new.iter().all(|id| model.instance_ids().contains(id)), "{kind} {spec}");
            }
        }
    }
}

#[test]
fn without_the_lease_a_group_is_made_grown_and_repaired_and_nothing_else() {
    for kind in NODE_KINDS {
        let mut model = Model::new(kind, json!({"scaling": {"min": 1, "max": 9}}));
        model.is_lease_forbidden = true;
        model.until("a node", |model, _| model.target.nodes.len() == 1);
        let first = model.instance_ids();

        model.edit(json!({"diskSize": 80, "scaling": {"min": 3}}));
        model.target.aws_auth = None;
        let plan = run(&mut model, 20);
        assert_eq!((reason(&plan), plan.preview.id.is_some()), (Reason::AccessDenied, true));
        assert_eq!(model.target.nodes.len(), 3);
        assert!(model.target.aws_auth.is_some() && model.instance_ids().contains(&first[0]));

        model.delete();
        assert_eq!(reason(&run(&mut model, 20)), Reason::AccessDenied);
        assert!(!model.has_marked_node() && model.target.nodes.len() == 3);
        model.is_lease_forbidden = false;
        assert_eq!(model.settle().health, GroupHealth::Finalized);
    }
}

#[test]
fn the_cap_on_groups_counts_those_in_aws_and_refuses_only_a_new_one() {
    let retained = Model::running(Kind::NodeGroup, json!({})).as_peers();
    for kind in Kind::ALL {
        let mut model = Model::named_for(kind, "second", json!({}));
        (model.peers, model.request.caps.groups) = (retained.clone(), Some(1));
        assert_eq!(reason(&model.settle()), Reason::NotGranted);
        model.request.caps.groups = Some(2);
        model.settle_ready();
        model.request.caps.groups = Some(1);
        model.settle_ready();
    }
}

#[test]
fn the_cap_on_disks_reaches_into_a_template_of_the_users() {
    let mut model = Model::new(Kind::NodeGroup, json!({"launchTemplate": {"id": "lt-1", "version": 1}}));
    model.request.caps.disk_size = Some(10);
    assert_eq!(reason(&model.settle()), Reason::NotGranted);
    model.request.caps.disk_size = Some(100);
    model.settle_ready();
}

#[test]
fn without_the_lease_a_change_stands_still_and_a_broken_one_is_still_rolled_back() {
    for (kind, strategy) in [(Kind::SelfManagedNodeGroup, "Rolling"), (Kind::NodeGroup, "Replace")] {
        for image in ["ami-2", BAD_IMAGE] {
            let mut model = Model::running(kind, json!({"amiID": "ami-1", "rollout": {"strategy": strategy}}));
            let old = model.instance_ids();
            model.edit(json!({"amiID": image}));
            model.until("a new instance", |model, _| model.instances().count() > old.len());
            model.is_lease_forbidden = true;
            run(&mut model, 40);
            assert_eq!(model.instance_ids() == old, image == BAD_IMAGE, "{kind} {image}");
            assert!(old.iter().all(|id| model.instance_ids().contains(id)), "{kind} {image}");
        }
    }
}
