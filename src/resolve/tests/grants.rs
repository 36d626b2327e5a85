use serde_json::{Value, json};

use super::{cluster, fields, object};
use crate::api::{Approval, Definition, DeletionPolicy, DrainTimeoutAction, GroupObject, Kind, Mode, TargetCluster};
use crate::resolve::{Taken, check_grants, policy, resolve};

/// Written out again, so that opening a field to every tenant takes an edit here too.
const SAFE: &[&str] = &[
    "cluster",
    "scaling.min",
    "scaling.max",
    "scaling.desired",
    "scaling.enforce",
    "instanceTypes",
    "capacityType",
    "diskSize",
    "diskType",
    "labels",
    "taints",
    "tags",
    "selectors",
];

fn granting(grant: &str, defaults: &str) -> TargetCluster {
    cluster(&format!(
        "access: Granted, defaults: {{nodeGroup: {{{defaults}}}}}, grants: [{{namespaces: [team-a], {grant}}}]"
    ))
}

fn refused(kind: Kind, cluster: &TargetCluster, spec: &str, taken: i32) -> String {
    let object = object(kind, spec);
    let group = resolve(&object, Some(cluster)).unwrap();
    fields(&check_grants(&object, &group, cluster, Taken::default().and_group(taken))).join(" ")
}

/// Some value of the schema's type that is not the same as leaving the field out.
fn sample(schema: &Value) -> Value {
    let text = schema["enum"].get(0).or(schema.get("example")).cloned().unwrap_or(json!("x"));
    match schema["type"].as_str() {
        Some("boolean") => json!(true),
        Some("integer") => json!(1),
        Some("array") => json!([sample(&schema["items"])]),
        Some("object") => match schema["properties"].as_object() {
            Some(fields) => fields.iter().map(|(name, field)| (name, sample(field))).collect(),
            None => json!({"x": sample(&schema["additionalProperties"])}),
        },
        _ => text,
    }
}

#[test]
fn every_field_outside_the_safe_set_is_closed_until_it_is_granted() {
    let mut tried = 0;
    for kind in Kind::ALL {
        let plain = object(kind, if kind == Kind::FargateProfile { "selectors: [{namespace: jobs}]" } else { "" });
        let group = resolve(&plain, None).unwrap();
        let definition = Definition::of(kind);
        for path in definition.spec_fields() {
            let field = format!("spec.{path}");
            let spec =
                path.rsplit('.').fold(sample(definition.field(&field).unwrap()), |inner, name| json!({name: inner}));
            let attempt = GroupObject::new(kind, plain.meta().clone(), serde_json::from_value(spec).unwrap());
            let errors = |named: &str| {
                let cluster = granting(&format!("fargateNamespaces: [jobs], fields: [{named}]"), "");
                check_grants(&attempt, &group, &cluster, Taken::default())
            };
            let expected = if SAFE.contains(&path.as_str()) { vec![] } else { vec![field.as_str()] };
            assert_eq!(fields(&errors("")), expected, "{kind} {path}");
            assert_eq!(errors(&path), [], "{kind} {path}");
            tried += 1;
        }
    }
    assert!(tried > 150, "the schemas gave only {tried} fields");
}

#[test]
fn only_granted_namespaces_get_in_unless_access_is_open() {
    let grants = "grants: [{namespaces: [team-b]}]";
    assert_eq!(refused(Kind::NodeGroup, &cluster(&format!("access: Granted, {grants}")), "", 0), "metadata.namespace");
    assert_eq!(refused(Kind::NodeGroup, &cluster(grants), "keyName: ops", 0), "");
}

/// Each row is a grant, the cluster's defaults, a spec and the field refused.
#[test]
fn values_are_held_to_the_grant_and_the_defaults() {
    let role = "iam: {roleARN: 'arn:aws:iam::123456789012:role/team-a'}";
    let boundary = "iam: {permissionsBoundary: 'arn:aws:iam::123456789012:policy/cap'}";
    let taint = "[{key: team, value: a, effect: NoSchedule}]";
    let (required, tainted) = (format!("requiredTaints: {taint}"), format!("taints: {taint}"));
    for (grant, defaults, spec, expected) in [
        ("", "amiID: ami-1, keyName: ops, subnetIDs: [subnet-1]", "instanceTypes: [p5.48xlarge]", ""),
        ("", role, "", ""),
        ("", role, "iam: {}", "spec.iam"),
        ("roleARNs: ['arn:aws:iam::123456789012:role/team-*']", "", role, ""),
        ("roleARNs: ['arn:aws:iam::123456789012:role/team-b']", "", role, "spec.iam.roleARN"),
        ("fields: [iam]", "", role, "spec.iam.roleARN"),
        ("fields: [iam.path]", boundary, "iam: {path: /a/}", "spec.iam.permissionsBoundary"),
        ("fields: [ec2.metadataOptions]", "", "ec2: {ebsOptimized: true}", "spec.ec2.ebsOptimized"),
        ("subnetIDs: [subnet-1]", "", "subnetIDs: [subnet-2]", "spec.subnetIDs"),
        ("subnetIDs: [subnet-1]", "subnetIDs: [subnet-1]", "subnetIDs: []", "spec.subnetIDs"),
        ("amiIDs: [ami-1]", "", "amiID: ami-2", "spec.amiID"),
        ("", "amiID: ami-1", "instanceTypes: [m7g.large]", "spec.amiType"),
        ("instanceTypes: ['m5.*']", "", "instanceTypes: [m5.large]", ""),
        ("instanceTypes: ['m5.*']", "", "instanceTypes: [m5.large, m5d.large]", "spec.instanceTypes"),
        ("", "", "labels: {pool: a}", ""),
        ("", "", "labels: {node-role.kubernetes.io/ingress: ''}", "spec.labels.node-role.kubernetes.io/ingress"),
        ("", "labels: {trust: low}", "labels: {trust: high}", "spec.labels.trust"),
        ("labelPrefixes: [a.example.com/]", "", "labels: {a.example.com/x: z, pool: a}", "spec.labels.pool"),
        (
            "fields: [bootstrap]",
            "",
            "bootstrap: {kubeletExtraArgs: --node-labels=b.example.com/x=z}",
            "spec.labels.b.example.com/x",
        ),
        ("", "tags: {team: a}", "tags: {team: b}", "spec.tags.team"),
        ("", "", "tags: {kubernetes.io/cluster/other: owned}", "spec.tags.kubernetes.io/cluster/other"),
        (
            "",
            "",
            "tags: {a/k8s.io/cluster-autoscaler/enabled: 'true'}",
            "spec.tags.a/k8s.io/cluster-autoscaler/enabled",
        ),
        (&required, "", "", "spec.taints"),
        (&required, "", &tainted, ""),
        ("", &tainted, "taints: [{key: team, value: b, effect: NoSchedule}]", "spec.taints"),
    ] {
        assert_eq!(refused(Kind::NodeGroup, &granting(grant, defaults), spec, 0), expected, "{spec} under {grant}");
    }
}

#[test]
fn max_nodes_caps_the_sum_of_a_namespace() {
    let cluster = granting("maxNodes: 10", "");
    assert_eq!(refused(Kind::NodeGroup, &cluster, "scaling: {max: 4}", 6), "");
    assert_eq!(refused(Kind::NodeGroup, &cluster, "scaling: {max: 4}", 7), "spec.scaling.max");
    assert_eq!(refused(Kind::NodeGroup, &cluster, "scaling: {desired: 11}", 0), "spec.scaling.max");
}

#[test]
fn a_fargate_selector_cannot_reach_other_namespaces() {
    let cluster = granting("fargateNamespaces: [jobs, 'team-a-*']", "");
    for (namespace, expected) in [
        ("jobs", ""),
        ("team-a-*", ""),
        ("jobs*", "spec.selectors"),
        ("team-?-ci", "spec.selectors"),
        ("*", "spec.selectors"),
    ] {
        let spec = format!("selectors: [{{namespace: '{namespace}'}}]");
        assert_eq!(refused(Kind::FargateProfile, &cluster, &spec, 0), expected, "{namespace}");
    }
}

#[test]
fn a_refused_group_can_neither_adopt_nor_force_a_drain() {
    let object = object(Kind::NodeGroup, "adopt: {name: theirs}, rollout: {onDrainTimeout: Force}");
    let policy = policy(&object, Some(&granting("", "")));
    assert_eq!((policy.adopt, policy.rollout.on_drain_timeout), (None, DrainTimeoutAction::Wait));
}

#[test]
fn a_refused_group_sheds_no_safeguard_and_keeps_its_own() {
    let guarded = granting("", "deletionPolicy: Retain, mode: Observe, rollout: {approval: Manual}");
    let safeguards = |spec, cluster| {
        let policy = policy(&object(Kind::NodeGroup, spec), Some(cluster));
        (policy.deletion, policy.mode, policy.rollout.approval)
    };
    let all = (Some(DeletionPolicy::Retain), Mode::Observe, Approval::Manual);
    assert_eq!(safeguards("deletionPolicy: Delete, mode: Manage, rollout: {approval: Automatic}", &guarded), all);
    assert_eq!(safeguards("omitDefaults: [deletionPolicy, mode, rollout]", &guarded), all);
    assert_eq!(
        safeguards("deletionPolicy: Retain, mode: Observe, rollout: {approval: Manual}", &granting("", "")),
        all
    );
}

#[test]
fn no_ungranted_rollout_setting_has_an_effect() {
    let cluster = granting("", "rollout: {onDrainTimeout: Force}");
    let rollout = |spec| policy(&object(Kind::SelfManagedNodeGroup, spec), Some(&cluster)).rollout;
    let own = "rollout: {drainTimeout: 1s, readyTimeout: 1s, maxUnavailable: 9, maxSurge: 9, strategy: Replace}";
    assert_eq!(rollout(own), rollout(""));
    assert_eq!(rollout("rollout: {onDrainTimeout: Wait}").on_drain_timeout, DrainTimeoutAction::Wait);
}
