//! CEL rules, so that `kubectl apply` itself refuses what is plainly wrong.
//!
//! Each rule that needs no old object has a twin in `resolve::check`, which is what `drover validate` runs.

use serde_json::{Value, json};

use crate::api::Kind;

/// The field that carries the rule, the rule and its message.
const SETTINGS: &[(&str, &str, &str)] = &[
    ("scaling", "!has(self.min) || !has(self.max) || self.min <= self.max", "min must not be above max"),
    ("scaling", "!has(self.min) || !has(self.desired) || self.min <= self.desired", "desired must not be below min"),
    ("scaling", "!has(self.max) || !has(self.desired) || self.desired <= self.max", "desired must not be above max"),
    ("launchTemplate", "!has(self.id) || !has(self.name)", "give id or name, not both"),
    (
        "launchTemplate",
        "!has(self.source) || (self.source == 'Existing') == (has(self.id) || has(self.name))",
        "source Existing needs an id or a name, and the other sources take neither",
    ),
    ("launchTemplate", "!has(self.version) || has(self.id) || has(self.name)", "version needs an id or a name"),
];

pub fn add_to_settings(schema: &mut Value) {
    for (field, rule, message) in SETTINGS {
        if let Some(field) = schema["properties"].get_mut(field) {
            add(field, rule, message);
        }
    }
    add(
        schema,
        "!has(self.subnetIDs) || !has(self.subnetTags) || size(self.subnetIDs) == 0 || size(self.subnetTags) == 0",
        "give subnetIDs or subnetTags, not both",
    );
    if schema["properties"].get("amiID").is_some() {
        add(
            schema,
            "!has(self.amiID) || !(has(self.kubernetesVersion) || has(self.releaseVersion))",
            "amiID fixes the image, so kubernetesVersion and releaseVersion must not be given with it",
        );
        add(
            schema,
            "!has(self.autoUpdate) || self.autoUpdate == 'None' || !(has(self.amiID) || has(self.releaseVersion))",
            "autoUpdate must not be given with amiID or releaseVersion",
        );
    }
}

pub fn add_to_group(spec: &mut Value, kind: Kind) {
    add(
        spec,
        "(has(self.cluster) ? self.cluster : 'default') == (has(oldSelf.cluster) ? oldSelf.cluster : 'default')",
        "cluster cannot change; create a new object for the other cluster",
    );
    add(&mut spec["properties"]["adopt"], "has(self.name) != has(self.from)", "give name or from, and not both");
    match kind {
        Kind::FargateProfile => spec["required"] = json!(["selectors"]),
        // EKS takes at most 20 instance types (EKS-27), and a maximum size of at least 1 (EKS-16).
        Kind::NodeGroup => {
            spec["properties"]["instanceTypes"]["maxItems"] = json!(20);
            spec["properties"]["scaling"]["properties"]["max"]["minimum"] = json!(1);
        }
        Kind::SelfManagedNodeGroup => {}
    }
}

pub fn add_to_cluster(object: &mut Value) {
    add(
        object,
        "(has(self.spec.eksName) ? self.spec.eksName : self.metadata.name) == \
         (has(oldSelf.spec.eksName) ? oldSelf.spec.eksName : oldSelf.metadata.name)",
        "spec.eksName cannot change; create a new TargetCluster for the other cluster",
    );
    add(
        &mut object["properties"]["spec"],
        "!has(self.region) || !has(oldSelf.region) || self.region == oldSelf.region",
        "region cannot change; create a new TargetCluster for the other region",
    );
    add(
        object,
        "!has(self.spec.region) || has(oldSelf.spec.region) || !has(oldSelf.status) || !has(oldSelf.status.arn) || \
         oldSelf.status.arn.contains(':' + self.spec.region + ':')",
        "spec.region cannot change from the one in status.arn; create a new TargetCluster for the other region",
    );
}

fn add(schema: &mut Value, rule: &str, message: &str) {
    let rule = json!({"rule": rule, "message": message});
    match &mut schema["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}
