use super::{cluster, fields, layered, node_spec, object, parse};
use crate::api::{AmiType, DeletionPolicy, Kind, Mode, Size, TemplateSource};
use crate::resolve::{policy, resolve};

const ROLE: &str = "arn:aws:iam::123456789012:role/nodes";

#[test]
fn an_empty_spec_takes_the_built_ins() {
    let group = node_spec("", "");
    assert_eq!(group.size, Size { min: 1, max: 3, initial: 1, desired: None, enforce: false });
    assert_eq!(group.instance_types, ["t3.medium"]);
    assert_eq!(group.ami_type, AmiType::Al2023X86_64Standard);
    assert_eq!(group.template, TemplateSource::Generated);
}

#[test]
fn the_image_and_the_instance_type_follow_each_others_architecture() {
    assert_eq!(node_spec("", "instanceTypes: [m7gd.large]").ami_type, AmiType::Al2023Arm64Standard);
    assert_eq!(node_spec("", "instanceTypes: [g5.xlarge]").ami_type, AmiType::Al2023X86_64Standard);
    assert_eq!(node_spec("", "amiType: BOTTLEROCKET_ARM_64").instance_types, ["t4g.medium"]);
}

#[test]
fn sizes_move_to_fit_what_is_given() {
    for (defaults, own, expected) in [
        ("", "min: 5", (5, 5, 5)),
        ("", "desired: 0", (0, 3, 0)),
        ("", "desired: 7", (1, 7, 7)),
        ("", "min: 0", (0, 3, 1)),
        ("min: 4, max: 9", "", (4, 9, 4)),
        ("min: 4, max: 9, desired: 6", "max: 2", (2, 2, 2)),
    ] {
        let size = node_spec(&format!("scaling: {{{defaults}}}"), &format!("scaling: {{{own}}}")).size;
        assert_eq!((size.min, size.max, size.initial), expected, "{own} over {defaults}");
    }
}

#[test]
fn an_inherited_desired_size_never_resizes() {
    let size = node_spec("scaling: {desired: 2}", "").size;
    assert_eq!((size.initial, size.desired), (2, None));
}

#[test]
fn tags_merge_through_three_layers_and_kinds_keep_to_their_section() {
    let cluster = cluster("defaults: {tags: {a: all, b: all, c: all}, nodeGroup: {tags: {b: kind, c: kind}}}");
    let tags = |kind| resolve(&object(kind, "tags: {c: own}"), Some(&cluster)).unwrap().tags;
    assert_eq!(tags(Kind::NodeGroup), parse("a: all, b: kind, c: own"));
    assert_eq!(tags(Kind::SelfManagedNodeGroup), parse("a: all, b: all, c: own"));
}

/// Each row is defaults, a spec, and the spec that gives the same group with no defaults.
/// Without the record of which layer gave them.
fn values(mut group: crate::api::ResolvedGroup) -> crate::api::ResolvedGroup {
    if let crate::api::Capacity::Nodes(spec) = &mut group.capacity {
        spec.own_fields.clear();
    }
    group.origins = Default::default();
    group
}

#[test]
fn layers_come_to_the_same_as_one_spec() {
    let own_role = format!("iam: {{roleARN: '{ROLE}'}}");
    for (defaults, own, alone) in [
        ("labels: {a: x, b: x}", "labels: {b: z}", "labels: {a: x, b: z}"),
        ("instanceTypes: [m5.large]", "instanceTypes: [c5.large]", "instanceTypes: [c5.large]"),
        (
            "taints: [{key: k, value: a, effect: NoSchedule}, {key: k, value: a, effect: NoExecute}]",
            "taints: [{key: k, value: b, effect: NO_SCHEDULE}]",
            "taints: [{key: k, value: a, effect: NoExecute}, {key: k, value: b, effect: NoSchedule}]",
        ),
        ("bootstrap: {kubeletExtraArgs: '--node-labels=a=x,b=x'}", "labels: {a: z}", "labels: {a: z, b: x}"),
        ("monitoring: true", "monitoring: false", ""),
        ("securityGroupIDs: [sg-1]", "securityGroupIDs: []", ""),
        // Inherited whole.
        ("iam: {path: /eks/}", &own_role, &own_role),
        (&own_role, "iam: {}", ""),
        ("launchTemplate: {name: mine, version: 3}", "launchTemplate: {id: lt-1}", "launchTemplate: {id: lt-1}"),
        ("subnetIDs: [subnet-1], zones: [us-east-1a]", "subnetTags: {a: b}", "subnetTags: {a: b}"),
        ("subnetTags: {a: b}", "zones: [us-east-1a]", "subnetTags: {a: b}, zones: [us-east-1a]"),
        // Omitted.
        ("labels: {example.com/a: x, b: x}", "omitDefaults: [labels.example.com/a]", "labels: {b: x}"),
        ("taints: [{key: k, effect: NoSchedule}], diskSize: 50", "omitDefaults: [taints.k, diskSize]", ""),
        // Skipped, since the group cannot use them.
        ("diskSize: 50, keyName: ops", "launchTemplate: {name: mine}", "launchTemplate: {name: mine}"),
        (
            "amiID: ami-1, bootstrap: {preUserData: echo hi}, diskSize: 50",
            "amiType: BOTTLEROCKET_x86_64",
            "amiType: BOTTLEROCKET_x86_64, diskSize: 50",
        ),
        ("amiType: AL2_x86_64, amiID: ami-1", "instanceTypes: [m7g.large]", "instanceTypes: [m7g.large]"),
        ("instanceTypes: [m5.large]", "amiType: AL2023_ARM_64_STANDARD", "amiType: AL2023_ARM_64_STANDARD"),
        ("autoUpdate: AMI", "amiID: ami-1", "amiID: ami-1"),
    ] {
        assert_eq!(values(layered(defaults, own)), values(layered("", alone)), "{own} over {defaults}");
    }
}

#[test]
fn the_order_of_a_list_is_no_change() {
    assert_eq!(
        layered(
            "",
            "subnetIDs: [subnet-1, subnet-2], taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoSchedule}]"
        ),
        layered(
            "",
            "subnetIDs: [subnet-2, subnet-1], taints: [{key: b, effect: NoSchedule}, {key: a, effect: NoSchedule}]"
        ),
    );
}

#[test]
fn an_error_says_when_its_field_was_inherited() {
    let cluster = cluster("defaults: {nodeGroup: {attachClusterSecurityGroup: false}}");
    let errors = resolve(&object(Kind::NodeGroup, ""), Some(&cluster)).unwrap_err();
    assert_eq!(fields(&errors), ["spec.attachClusterSecurityGroup"]);
    assert!(errors[0].problem.ends_with("(inherited from TargetCluster default)"));
}

#[test]
fn an_invalid_spec_still_has_its_policy() {
    let cluster = cluster("mode: Observe, defaults: {nodeGroup: {deletionPolicy: Retain}}");
    let object =
        object(Kind::NodeGroup, "mode: Manage, scaling: {min: 5, max: 1}, bootstrap: {kubeletExtraArgs: \"'\"}");
    assert!(resolve(&object, Some(&cluster)).is_err());
    let policy = policy(&object, Some(&cluster));
    assert_eq!((policy.mode, policy.deletion), (Mode::Observe, Some(DeletionPolicy::Retain)));
}
