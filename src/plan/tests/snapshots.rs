//! Every verdict and step of the main stories. They also pin the names, tags and hashes that are stored in AWS: a
//! change to one of those needs a migration, not a new snapshot.

use serde_json::{Value, json};

use super::model::{BAD_IMAGE, Model, reason};
use crate::api::Kind::{self, FargateProfile, NodeGroup, SelfManagedNodeGroup};
use crate::plan::Reason;

fn two_nodes(kind: Kind) -> Model {
    Model::running(kind, json!({"scaling": {"min": 1, "max": 4, "desired": 2}}))
}

fn story(name: &str, mut model: Model, edit: Value) -> Model {
    model.edit(edit);
    model.settle();
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _guard = settings.bind_to_scope();
    insta::assert_snapshot!(format!("{}-{}", name.replace(' ', "-"), model.kind()), model.story.join("\n"));
    model
}

#[test]
fn creation_and_deletion() {
    let nodes =
        json!({"labels": {"tier": "web"}, "taints": [{"key": "web", "effect": "NoSchedule"}], "tags": {"team": "a"}});
    for (kind, spec) in [(NodeGroup, nodes.clone()), (SelfManagedNodeGroup, nodes), (FargateProfile, json!({}))] {
        let mut model = Model::new(kind, spec);
        model.settle_ready();
        let stored = model.revision().tags.iter().map(|(key, value)| format!("stored {key}: {value}"));
        let versions = model.aws.templates.iter().filter(|it| !it.tags.is_empty()).flat_map(|it| it.versions.values());
        let stored: Vec<_> =
            stored.chain(versions.map(|version| format!("stored template: {}", version.description))).collect();
        model.story.extend(stored);
        model.delete();
        story("life", model, json!({}));
    }
}

#[test]
fn edits_in_place() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        let model = two_nodes(kind);
        let before = model.instance_ids();
        let edit = json!({"labels": {"node-role.kubernetes.io/web": "", "tier": "web"}, "tags": {"team": "a"}, "scaling": {"max": 9}});
        assert_eq!(story("in place", model, edit).instance_ids(), before);
    }
}

#[test]
fn disruptions() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        story("shrink", two_nodes(kind), json!({"scaling": {"max": 1, "desired": 1}}));
        story("evict", two_nodes(kind), json!({"taints": [{"key": "web", "effect": "NoExecute"}]}));
        story("roll", two_nodes(kind), json!({"diskSize": 80}));
        story("replace", two_nodes(kind), json!({"capacityType": "SPOT"}));
    }
    story("replace", Model::running(FargateProfile, json!({})), json!({"selectors": [{"namespace": "*"}]}));
}

#[test]
fn a_bad_image_ends_on_the_old_nodes() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        let model = two_nodes(kind);
        let before = model.instance_ids();
        let mut model = story("rollback", model, json!({"amiID": BAD_IMAGE}));
        assert_eq!((reason(&model.plan()), model.instance_ids()), (Reason::RolledBack, before));
    }
}

#[test]
fn a_group_at_zero_tries_one_node() {
    for kind in [NodeGroup, SelfManagedNodeGroup] {
        let model = Model::running(kind, json!({"scaling": {"min": 0, "desired": 0}}));
        assert_eq!(story("trial", model, json!({"instanceTypes": ["m5.large"]})).revision().sizes().desired, 0);
    }
}
