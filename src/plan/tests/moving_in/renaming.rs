//! `adopt.from`.

use serde_json::json;

use super::refusal;
use crate::api::{Kind, ObjectRef};
use crate::model::{AwsStep, Step, TargetStep, TemplateVersionId};
use crate::plan::tests::model::{Model, Origin};
use crate::plan::{Claimant, GroupHealth, MoveSource, Reason};

fn retaining(kind: Kind) -> Model {
    Model::running(kind, json!({"deletionPolicy": "Retain"}))
}

fn delete(model: &mut Model) {
    model.delete();
    assert_eq!(model.settle().health, GroupHealth::Finalized);
}

fn claimant(model: &Model) -> Claimant {
    let object = ObjectRef { name: "new".to_owned(), ..model.request.identity.object.clone() };
    Claimant { object, aws_name: None, is_adopting: true, is_retrying: false }
}

/// The new object has the group with no node touched, and takes everything with it when it goes.
fn check_moved(mut model: Model, instances: &[String]) {
    let old = model.spec["adopt"]["from"].as_str().unwrap().to_owned();
    model.settle_ready();
    assert_eq!(model.instance_ids(), instances);
    let disrupts = |step: &&Step| {
        matches!(step, Step::Target(TargetStep::Evict(_)) | Step::Aws(AwsStep::UpdateManagedVersion { .. }))
    };
    assert_eq!(model.steps.iter().find(disrupts), None);
    let access = &model.aws.access;
    let tags = access.roles.iter().map(|it| &it.tags).chain(access.profiles.iter().map(|it| &it.tags));
    let tags = tags.chain(model.aws.templates.iter().map(|it| &it.tags)).chain([&*model.revision().tags]);
    assert!(tags.flat_map(|tags| tags.values()).all(|value| *value != old));

    model.edit(json!({"adopt": null}));
    model.settle_ready();
    assert_eq!(model.instance_ids(), instances);
    model.edit(json!({"zones": ["us-east-1a"]}));
    model.settle_ready();

    model.edit(json!({"deletionPolicy": "Delete"}));
    delete(&mut model);
    let access = &model.aws.access;
    let tags = access.roles.iter().map(|it| &it.tags).chain(access.profiles.iter().map(|it| &it.tags));
    assert!(tags.chain(model.aws.templates.iter().map(|it| &it.tags)).all(|tags| tags.is_empty()), "{access:?}");
    assert!(
        model.target.aws_auth.iter().flat_map(|map| map.data().values()).all(|text| !text.contains("role/drover-"))
    );
}

#[test]
fn the_old_object_may_go_first() {
    for kind in Kind::ALL {
        let mut model = retaining(kind);
        let instances = model.instance_ids();
        delete(&mut model);
        model.succeed_as("default", "new");
        check_moved(model, &instances);
    }
}

#[test]
fn the_new_object_may_come_first() {
    for kind in Kind::ALL {
        let mut model = retaining(kind);
        let (instances, policy) = (model.instance_ids(), model.request.policy.clone());
        let source = Some(MoveSource { policy, move_to: None });

        let mut waiting = model.clone();
        waiting.succeed_as("default", "new");
        waiting.request.moves.source.clone_from(&source);
        assert!(matches!(waiting.pass().health, GroupHealth::Progressing(Reason::Adopting, _)));
        assert_eq!(waiting.steps, []);

        model.request.moves.claimants = vec![claimant(&model)];
        assert!(refusal(&mut model, Reason::OwnedElsewhere).contains("delete this object"));
        model.succeed_as("default", "new");
        model.request.moves.source = source;
        check_moved(model, &instances);
    }
}

#[test]
fn the_old_object_takes_its_group_back_after_a_refusal_but_not_after_a_failed_call() {
    for kind in Kind::ALL {
        let mut model = retaining(kind);
        let failing = Claimant { is_adopting: false, is_retrying: true, ..claimant(&model) };
        let refused = Claimant { is_retrying: false, ..failing.clone() };

        // A failed call does not begin a hand-over.
        model.request.moves.claimants = vec![failing.clone()];
        model.settle_ready();

        model.request.moves.claimants = vec![claimant(&model)];
        refusal(&mut model, Reason::OwnedElsewhere);
        model.request.moves.claimants = vec![failing];
        refusal(&mut model, Reason::OwnedElsewhere);

        model.request.moves.claimants = vec![refused];
        model.settle_ready();
    }
}

#[test]
fn another_namespace_needs_the_old_objects_consent() {
    for (consents_to, moves) in
        [(None, false), (Some("NodeGroup/third/new"), false), (Some("NodeGroup/other/new"), true)]
    {
        let mut model = retaining(Kind::NodeGroup);
        let instances = model.instance_ids();
        model.request.moves.move_to = consents_to.map(str::to_owned);
        delete(&mut model);
        model.succeed_as("other", "new");
        if moves {
            check_moved(model, &instances);
        } else {
            assert!(refusal(&mut model, Reason::AdoptionRefused).contains("drover.dev/move-to"));
            assert_eq!(model.steps, []);
        }
    }
}

#[test]
fn without_retain_the_group_is_neither_taken_nor_deleted() {
    let mut model = Model::running(Kind::NodeGroup, json!({}));
    let (instances, policy) = (model.instance_ids(), model.request.policy.clone());

    let mut new = model.clone();
    new.succeed_as("default", "new");
    new.request.moves.source = Some(MoveSource { policy, move_to: None });
    assert!(refusal(&mut new, Reason::AdoptionRefused).contains("Retain"));

    model.request.moves.claimants = vec![Claimant { is_adopting: false, ..claimant(&model) }];
    model.delete();
    assert!(refusal(&mut model, Reason::AdoptionRefused).contains("Retain"));
    assert_eq!(model.instance_ids(), instances);
}

#[test]
fn a_group_that_was_left_to_one_object_is_no_others() {
    let mut model = retaining(Kind::NodeGroup);
    let name = model.revision().name.clone();
    model.request.moves.move_to = Some("NodeGroup/other/new".to_owned());
    delete(&mut model);
    model.succeed_as("third", "new");
    model.edit(json!({"adopt": {"from": null, "name": name}}));
    assert!(refusal(&mut model, Reason::OwnedElsewhere).contains("NodeGroup/other/new"));
}

#[test]
fn naming_an_object_that_gave_no_group_takes_nothing_of_it() {
    let mut model = Model::before_adoption(Kind::NodeGroup, Origin::Eks);
    let other = Model::named_for(Kind::NodeGroup, "other", json!({})).request.identity;
    model.aws.templates[0].tags = other.ownership_tags().into_iter().collect();
    model.edit(json!({"capacityType": "SPOT"}));
    super::awaiting_approval(&mut model);

    model.edit(json!({"adopt": {"name": null, "from": other.object.to_string()}}));
    model.settle();
    assert!(other.owns(&model.aws.templates[0].tags));
}

#[test]
fn a_profile_that_sorts_first_can_be_replaced_under_a_name_that_sorts_later() {
    let mut model = Model::adopted(Kind::FargateProfile, Origin::Eks);
    model.edit(json!({"zones": ["us-east-1b"]}));
    model.settle_ready();
    delete(&mut model);
    model.succeed_as("default", "zulu");
    check_moved(model, &[]);
}

#[test]
fn a_node_that_was_made_by_hand_stays_until_there_is_a_new_image() {
    for has_template in [true, false] {
        let spec = json!({"deletionPolicy": "Retain", "autoUpdate": "AMI", "scaling": {"min": 3, "max": 3}});
        let mut model = Model::running(Kind::SelfManagedNodeGroup, spec);
        let template = model.aws.templates.iter_mut().find(|template| !template.tags.is_empty()).unwrap();
        let mut by_hand = template.versions[&1].clone();
        by_hand.description = "made by hand".to_owned();
        template.versions.insert(2, by_hand);
        template.latest_version = 2;
        let version = has_template.then(|| TemplateVersionId::new(&template.id, 2));
        let instance = &mut model.aws.revisions[0].scaling_group_mut().unwrap().instances[0];
        instance.template = version;
        instance.ec2.as_mut().unwrap().image_id = "ami-2".to_owned();
        let instances = model.instance_ids();

        delete(&mut model);
        model.succeed_as("default", "new");
        model.settle_ready();
        assert_eq!(model.instance_ids(), instances);

        model.release_image();
        model.settle_ready();
        assert!(model.instance_ids().iter().all(|id| !instances.contains(id)), "{:?}", model.instance_ids());
    }
}
