//! What the planner does with a rehearsal. `crate::rehearsal` tests what one finds.

use serde_json::{Value, json};

use super::drains::{group, handovers};
use super::model::{Model, reason};
use super::ways_out::{message, run};
use crate::api::Kind::{FargateProfile, NodeGroup, SelfManagedNodeGroup};
use crate::api::{PlanFinding, Severity};
use crate::plan::{GroupHealth, Plan, Reason, Rehearsed};

fn findings(plan: &Plan) -> &[PlanFinding] {
    match &plan.preview.rehearsed {
        Some(Rehearsed::Done { findings, .. }) => findings,
        other => panic!("{other:?}"),
    }
}

fn checks(plan: &Plan) -> Vec<(Severity, &str)> {
    findings(plan).iter().map(|finding| (finding.severity, finding.check.as_str())).collect()
}

/// Every kind and strategy, each with an edit that needs new capacity.
fn changes() -> impl Iterator<Item = (Model, Value)> {
    let of_nodes = handovers().into_iter().chain([group(NodeGroup, json!({}))]);
    let profile = (Model::running(FargateProfile, json!({})), json!({"zones": ["us-east-1b"]}));
    of_nodes.map(|model| (model, json!({"diskSize": 80}))).chain([profile])
}

fn blocked(kind: crate::api::Kind, spec: Value) -> Model {
    let mut model = group(kind, spec);
    model.close_budget(true);
    model.edit(json!({"diskSize": 80}));
    model
}

#[test]
fn a_change_that_cannot_finish_takes_no_step_and_starts_when_the_cause_is_gone() {
    for (mut model, edit) in changes() {
        model.close_budget(true);
        model.edit(edit);
        let held = run(&mut model, 30);
        assert!(matches!(held.health, GroupHealth::Gated { reason: Reason::WouldNotFinish, serving: true, .. }));
        assert!(message(&held).contains("jobs/deployment: its PodDisruptionBudget budget allows no disruption"));
        assert_eq!((checks(&held), model.steps.len()), (vec![(Severity::Blocks, "Budget")], 0));

        model.close_budget(false);
        assert_eq!(model.pass().preview.id, held.preview.id);
        model.settle_ready();
    }
}

#[test]
fn pods_that_the_new_type_cannot_hold_keep_the_old_nodes() {
    for mut model in handovers() {
        model.edit(json!({"instanceTypes": ["m5.xlarge"]}));
        model.settle_ready();
        (model.workload.millicores, model.workload.nowhere_else) = (3000, true);
        model.edit(json!({"instanceTypes": ["m5.large"]}));
        assert!(message(&model.settle()).contains("each pod requests 3 of cpu"));
        model.edit(json!({"instanceTypes": ["m6i.xlarge"]}));
        model.settle_ready();
    }
}

#[test]
fn warn_force_and_off_let_it_start() {
    for (rollout, expected) in [
        (json!({"rehearsal": "Warn"}), Some(Severity::Blocks)),
        (json!({"onDrainTimeout": "Force"}), Some(Severity::Warning)),
        (json!({"rehearsal": "Off"}), None),
    ] {
        let mut model = blocked(SelfManagedNodeGroup, json!({"rollout": rollout}));
        model.workload.rehearsals = 0;
        let first = model.pass();
        match expected {
            Some(severity) => assert_eq!(checks(&first), [(severity, "Budget")]),
            None => assert_eq!((first.preview.rehearsed, model.workload.rehearsals), (Some(Rehearsed::Off), 0)),
        }
        assert_eq!(model.until("its start", |_, plan| plan.facts.rollout.is_some()).preview.rehearsed, None);
    }
}

#[test]
fn a_shrink_a_taint_and_a_deletion_have_findings_and_are_not_held() {
    let causes: [fn(&mut Model); 3] = [
        |model| model.edit(json!({"scaling": {"desired": 0}})),
        |model| model.edit(json!({"taints": [{"key": "batch", "effect": "NoExecute"}]})),
        Model::delete,
    ];
    for (kind, cause) in [NodeGroup, SelfManagedNodeGroup].into_iter().flat_map(|kind| causes.map(|it| (kind, it))) {
        let mut model = group(kind, json!({}));
        model.close_budget(true);
        cause(&mut model);
        assert!(checks(&model.pass()).contains(&(Severity::Blocks, "Budget")));
        model.until("its drain", |_, plan| reason(plan) == Reason::DrainBlocked);
    }
}

#[test]
fn a_taint_that_comes_before_a_blocked_roll_waits_with_it() {
    let mut model = blocked(NodeGroup, json!({}));
    model.edit(json!({"taints": [{"key": "batch", "effect": "NoExecute"}]}));
    assert_eq!(reason(&run(&mut model, 10)), Reason::WouldNotFinish);
    assert!(!model.has_marked_node());
}

#[test]
fn a_held_group_grows() {
    let mut model = blocked(SelfManagedNodeGroup, json!({}));
    model.edit(json!({"scaling": {"desired": 5}}));
    assert_eq!((reason(&model.settle()), model.instances().count()), (Reason::WouldNotFinish, 5));
}

#[test]
fn without_the_right_to_rehearse_only_a_change_that_would_be_held_waits() {
    let mut model = group(SelfManagedNodeGroup, json!({}));
    model.workload.denies_rehearsal = true;
    model.edit(json!({"scaling": {"desired": 2}}));
    model.settle_ready();
    model.edit(json!({"diskSize": 80}));
    let plan = model.settle();
    assert_eq!((reason(&plan), plan.facts.rollout), (Reason::AccessDenied, None));
    model.edit(json!({"rollout": {"rehearsal": "Warn"}}));
    model.settle_ready();
}

#[test]
fn a_tenant_is_told_how_many_findings_there_are_and_not_whose() {
    let mut model = blocked(NodeGroup, json!({}));
    model.request.hides_findings = true;
    let held = model.settle();
    assert!(message(&held).contains("1 finding(s)") && !message(&held).contains("jobs"), "{}", message(&held));
}

#[test]
fn a_large_cluster_is_read_seldom_and_once_more_before_the_start() {
    let mut model = group(SelfManagedNodeGroup, json!({"rollout": {"approval": "Manual"}}));
    model.edit(json!({"diskSize": 80}));
    let id = model.settle().preview.id.unwrap();
    let past = model.request.last_rehearsal.as_mut().unwrap();
    (past.result.cluster_pods, model.workload.rehearsals) = (20_000, 0);
    model.close_budget(true);
    assert_eq!((checks(&run(&mut model, 10)), model.workload.rehearsals), (vec![], 0));
    model.request.approved.push(id.to_string());
    assert_eq!(reason(&model.pass()), Reason::WouldNotFinish);
}

#[test]
fn a_small_subnet_and_a_full_quota_are_warnings_whose_figures_stay_while_they_stand() {
    let mut model = group(NodeGroup, json!({"rollout": {"approval": "Manual", "strategy": "Replace"}}));
    model.edit(json!({"diskSize": 80}));
    (model.aws.catalog.subnets[0].free_addresses, model.aws.catalog.groups_of_kind) = (Some(9), 30);
    let first = model.pass();
    assert_eq!(checks(&first), [(Severity::Warning, "Addresses"), (Severity::Warning, "Quota")]);
    assert!(findings(&first)[0].message.starts_with("it has 9 free addresses, and the surge needs about 12"));

    model.request.reported_findings = findings(&first).to_vec();
    model.aws.catalog.subnets[0].free_addresses = Some(11);
    assert_eq!(findings(&model.pass()), findings(&first));
    (model.aws.catalog.subnets[0].free_addresses, model.aws.catalog.groups_of_kind) = (Some(12), 31);
    assert_eq!(checks(&model.pass()), []);
}

#[test]
fn a_group_at_rest_is_never_rehearsed() {
    for (mut model, _) in changes() {
        model.request.only_previews = true;
        run(&mut model, 5);
        assert_eq!((model.workload.rehearsals, model.request.last_rehearsal.is_none()), (0, true));
    }
}
