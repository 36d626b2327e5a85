//! Every spec field has an effect, and editing it disrupts what `fields.yaml` says.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{AppKind, Model, USER_FARGATE_ROLE, USER_ROLE};
use crate::api::{Definition, Disruption, Kind};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    base: Option<Value>,
    to: Value,
    /// What else the edit needs to be valid.
    with: Option<Value>,
    /// The control plane is upgraded before the edit.
    #[serde(rename = "afterUpgrade")]
    after_upgrade: bool,
    edit: Disruption,
    #[serde(rename = "SelfManagedNodeGroup")]
    self_managed: Option<Disruption>,
    pub note: Option<String>,
    pub immutable: bool,
    /// `to` is the default, and every other value is refused.
    only: bool,
}

impl Row {
    pub fn disruption(&self, kind: Kind) -> Disruption {
        self.self_managed.filter(|_| kind == Kind::SelfManagedNodeGroup).unwrap_or(self.edit)
    }
}

pub fn table() -> BTreeMap<String, Row> {
    serde_saphyr::from_str(include_str!("fields.yaml")).unwrap()
}

fn patch(kind: Kind, field: &str, row: &Row) -> Value {
    let role = json!(if kind == Kind::FargateProfile { USER_FARGATE_ROLE } else { USER_ROLE });
    let value = if field == "iam.roleARN" { role } else { row.to.clone() };
    let mut patch = field.rsplit('.').fold(value, |inner, name| json!({name: inner}));
    if let Some(with) = &row.with {
        let mut both = with.clone();
        json_patch::merge(&mut both, &patch);
        patch = both;
    }
    patch
}

fn running(kind: Kind, row: &Row) -> Model {
    let mut model =
        Model::new(kind, if kind == Kind::FargateProfile { json!({}) } else { json!({"scaling": {"desired": 3}}) });
    model.edit_cluster(json!({"defaults": {"tags": {"inherited": "yes"}}}));
    if kind == Kind::SelfManagedNodeGroup {
        model.complete_user_templates();
    }
    model.settle_ready();
    model.edit(row.base.clone().unwrap_or(json!({})));
    model.settle_ready();
    if row.after_upgrade {
        model.upgrade_control_plane();
    }
    model
}

/// Events that bring out the fields that govern how drover acts, rather than what it builds.
fn eventful_life(mut model: Model) -> Vec<String> {
    model.autoscale(2);
    model.release_image();
    model.settle();
    model.workload.has_load_balancer = true;
    for frozen in [false, true] {
        [AppKind::Disk, AppKind::Job(30), AppKind::Singleton].into_iter().for_each(|kind| model.deploy(kind, 0));
        model.workload.frozen = frozen;
        model.request.roll = Some(format!("{frozen}"));
        model.settle();
    }
    model.workload.frozen = false;
    model.workload.apps.clear();
    model.settle();
    let mut foreign = model.clone();
    foreign.request.identity.owner = "another".to_owned();
    foreign.pass();
    model.delete();
    model.settle();
    [model.story, foreign.story].concat()
}

fn check(kind: Kind) {
    let (table, mut by_base) = (table(), BTreeMap::new());
    for field in Definition::of(kind).spec_fields() {
        let row = table.get(&field).unwrap_or_else(|| panic!("fields.yaml does not say what editing {field} does"));
        if row.immutable {
            continue;
        }
        let untouched =
            by_base.entry(format!("{:?}", (&row.base, row.after_upgrade))).or_insert_with(|| running(kind, row));
        let mut model = untouched.clone();
        model.edit(patch(kind, &field, row));
        let plan = model.plan();
        assert_eq!(
            plan.preview.disruption,
            row.disruption(kind),
            "{kind} {field}: {:?} {:?}",
            plan.health,
            plan.preview
        );
        if plan.preview.changes.is_empty() && !row.only {
            assert!(eventful_life(model.clone()) != eventful_life(untouched.clone()), "{kind} {field} has no effect");
        }

        model.request.approved.extend(plan.preview.id.as_ref().map(ToString::to_string));
        model.settle_ready();
        let survivors = model.instance_ids().into_iter().filter(|id| untouched.instance_ids().contains(id)).count();
        let expected = match row.disruption(kind) {
            Disruption::None | Disruption::Evict => untouched.instances().count(),
            Disruption::Shrink => 1,
            _ => 0,
        };
        assert_eq!(survivors, expected, "{kind} {field}");
    }
}

#[test]
fn node_group_fields() {
    check(Kind::NodeGroup);
}

#[test]
fn self_managed_group_fields() {
    check(Kind::SelfManagedNodeGroup);
}

#[test]
fn fargate_profile_fields() {
    check(Kind::FargateProfile);
}

#[test]
fn the_table_has_no_other_field() {
    let fields: BTreeSet<_> = Kind::ALL.into_iter().flat_map(|kind| Definition::of(kind).spec_fields()).collect();
    assert_eq!(table().into_keys().collect::<BTreeSet<_>>(), fields);
}
