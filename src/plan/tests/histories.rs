//! Random histories of edits, drift, autoscaling, failures and kills. The model checks every step; in the end the
//! group must reach its last spec and rest there, and its deletion must leave nothing.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::model::{BAD_IMAGE, Model, SCARCE_TYPE, USER_FARGATE_ROLE, USER_ROLE, reason};
use crate::api::Kind;
use crate::plan::{GroupHealth, Reason};

#[derive(Clone, Debug)]
enum Event {
    Edit(Value),
    Passes(usize),
    KilledAfter(usize),
    Autoscale(i32),
    Interruption,
    NewImage,
    NewControlPlane,
    RollRequest,
    FreezeBudget(bool),
    Reachable(bool),
    StripNodes,
    DeleteBehindItsBack,
}

/// Each setting's values, the last of which is the default. An edit that makes the spec invalid is skipped.
fn edits(kind: Kind) -> Vec<Value> {
    let taint = |effect: &str, value: &str| json!([{"key": "a", "value": value, "effect": effect}]);
    let common = json!({
        "tags": [{"team": "a"}, {"team": "b"}, null],
        "zones": [["us-east-1a"], ["us-east-1a", "us-east-1b"], null],
        "iam": [{"roleARN": if kind == Kind::FargateProfile { USER_FARGATE_ROLE } else { USER_ROLE }}, {"path": "/eks/"}, null],
        "rollout": [{"strategy": "Replace"}, {"maxSurge": 0}, {"maxSurge": "50%"}, {"maxUnavailable": 2}, {"onDrainTimeout": "Force"}, null],
    });
    let own = match kind {
        Kind::FargateProfile => json!({"selectors": [[{"namespace": "*"}], [{"namespace": "jobs"}]]}),
        _ => json!({
            "scaling": [{"min": 0, "max": 2, "desired": 0}, {"min": 1, "max": 6, "desired": 4}, {"min": 2, "max": 2, "desired": null}, null],
            "instanceTypes": [["m5.large"], ["m5.large", "t3.medium"], [SCARCE_TYPE], null],
            "capacityType": ["SPOT", null],
            "amiID": ["ami-1", "ami-2", BAD_IMAGE, null],
            "amiType": ["BOTTLEROCKET_x86_64", null],
            "autoUpdate": ["AMI", "AMIAndVersion", null],
            "diskSize": [40, null],
            "labels": [{"a": "1"}, {"a": "2", "node-role.kubernetes.io/a": ""}, null],
            "taints": [taint("NoSchedule", "1"), taint("NoExecute", "1"), taint("NoExecute", "2"), null],
            "launchTemplate": [{"source": "EKS"}, {"id": "lt-1", "version": 1}, {"id": "lt-1", "version": 2}, null],
        }),
    };
    let settings = [common, own].into_iter().flat_map(|settings| settings.as_object().unwrap().clone());
    settings
        .flat_map(|(field, values)| {
            values.as_array().unwrap().iter().map(|value| json!({&field: value})).collect::<Vec<_>>()
        })
        .collect()
}

fn event(kind: Kind) -> impl Strategy<Value = Event> {
    prop_oneof![
        12 => select(edits(kind)).prop_map(Event::Edit),
        12 => (1..25_usize).prop_map(Event::Passes),
        6 => (0..4_usize).prop_map(Event::KilledAfter),
        2 => (0..7).prop_map(Event::Autoscale),
        2 => any::<bool>().prop_map(Event::FreezeBudget),
        1 => any::<bool>().prop_map(Event::Reachable),
        5 => select(vec![
            Event::Interruption,
            Event::NewImage,
            Event::NewControlPlane,
            Event::RollRequest,
            Event::StripNodes,
            Event::DeleteBehindItsBack,
        ]),
    ]
}

fn happen(model: &mut Model, event: &Event) {
    model.story.push(format!("  >>> {event:?}"));
    match event {
        Event::Edit(patch) => _ = model.try_edit(patch),
        Event::Passes(count) => (0..*count).for_each(|_| _ = model.pass()),
        Event::KilledAfter(steps) => {
            model.pass_up_to(*steps);
            (model.request.last_plan, model.request.was_ready) = (None, false);
        }
        Event::Autoscale(size) => model.autoscale(*size),
        Event::Interruption => model.lose_an_instance(),
        Event::NewImage => model.release_image(),
        Event::NewControlPlane if model.cluster_version().minor() < 34 => model.upgrade_control_plane(),
        Event::NewControlPlane => {}
        Event::RollRequest => model.request.roll = Some(model.request.now.as_second().to_string()),
        Event::FreezeBudget(frozen) => model.workload.frozen = *frozen,
        Event::Reachable(reachable) => {
            (model.reachable, model.target.reachable_since) = (*reachable, model.request.now)
        }
        Event::StripNodes => model.target.nodes.values_mut().for_each(|node| node.labels.clear()),
        Event::DeleteBehindItsBack => {
            if let [revision] = &model.aws.revisions[..] {
                model.destroy(&revision.name.clone());
            }
        }
    }
}

fn live_through(kind: Kind, history: &[Event]) {
    let mut model = Model::new(kind, json!({}));
    if kind == Kind::SelfManagedNodeGroup {
        model.complete_user_templates();
    }
    model.settle_ready();
    history.iter().for_each(|event| happen(&mut model, event));

    [Event::FreezeBudget(false), Event::Reachable(true)].iter().for_each(|event| happen(&mut model, event));
    for (field, fault) in [("amiID", json!(BAD_IMAGE)), ("instanceTypes", json!([SCARCE_TYPE]))] {
        if model.spec[field] == fault {
            happen(&mut model, &Event::Edit(json!({field: null})));
        }
    }
    // What waits for a person gets one.
    for _ in 0..4 {
        let plan = model.settle();
        match reason(&plan) {
            // The users' templates hold no TOML.
            Reason::InvalidSpec => happen(&mut model, &Event::Edit(json!({"amiType": null}))),
            Reason::AwaitingApproval => {
                model.request.approved.extend(plan.preview.id.as_ref().map(ToString::to_string))
            }
            Reason::RolledBack | Reason::CreateFailed => happen(&mut model, &Event::RollRequest),
            _ => break,
        }
    }
    model.settle_ready();
    check_matches_spec(&model);

    model.delete();
    let released = model.settle().health == GroupHealth::Finalized;
    let mapped = model.target.aws_auth.iter().flat_map(|map| map.data().values()).any(|text| text.contains("rolearn"));
    let aws = &model.aws;
    let mut tags = aws.templates.iter().map(|it| &it.tags).chain(aws.access.roles.iter().map(|it| &it.tags));
    if !released
        || mapped
        || !aws.revisions.is_empty()
        || tags.any(|tags| !tags.is_empty())
        || aws.access.profiles.len() > 1
    {
        model.fail("something outlives the object");
    }
}

fn check_matches_spec(model: &Model) {
    let Some(spec) = model.request.spec.as_ref().unwrap().node_spec() else { return };
    let sizes = model.revision().sizes();
    let mut problems = vec![((sizes.min, sizes.max) != (spec.size.min, spec.size.max), "bounds")];
    problems.push((model.instances().count() != usize::try_from(sizes.desired).unwrap(), "size"));
    for instance in model.instances() {
        let (node, ec2) = (&model.target.nodes[&instance.id], instance.ec2.as_ref().unwrap());
        problems.extend([
            (node.labels != spec.labels, "labels"),
            (node.taints != spec.taints, "taints"),
            (node.unschedulable || node.annotations.len() > 2, "marks of a drain"),
            (
                !spec.instance_types.is_empty() && !spec.instance_types.contains(&instance.instance_type),
                "instance type",
            ),
            (spec.ami_id.as_ref().is_some_and(|id| *id != ec2.image_id), "image"),
            (ec2.tags.get("team").map(String::as_str) != model.spec["tags"]["team"].as_str(), "tags"),
        ]);
    }
    if let Some((_, what)) = problems.into_iter().find(|(wrong, _)| *wrong) {
        model.fail(&format!("Ready with the wrong {what}"));
    }
}

/// `DROVER_HISTORIES` sets how many there are of each kind, and `DROVER_SEED` picks them.
fn simulate(kind: Kind) {
    let cases = std::env::var("DROVER_HISTORIES").map_or(25, |count| count.parse().unwrap());
    let seed = std::env::var("DROVER_SEED").map_or(9, |seed| seed.parse().unwrap());
    let config = Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(event(kind), 0..30), |history| {
        live_through(kind, &history);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("DROVER_SEED={seed}: {failure}"));
}

#[test]
fn node_groups_survive_any_history() {
    simulate(Kind::NodeGroup);
}

#[test]
fn self_managed_groups_survive_any_history() {
    simulate(Kind::SelfManagedNodeGroup);
}

#[test]
fn fargate_profiles_survive_any_history() {
    simulate(Kind::FargateProfile);
}
