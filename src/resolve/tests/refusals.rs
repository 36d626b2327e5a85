use super::{cluster, fields, object};
use crate::api::Kind;
use crate::resolve::{resolve, validate_cluster};

fn assert_refused(kind: Kind, cases: &[(&str, &str)]) {
    for (spec, field) in cases {
        let errors = resolve(&object(kind, spec), None).err().unwrap_or_default();
        assert_eq!(fields(&errors), [format!("spec.{field}")], "{spec}");
    }
}

#[test]
fn a_node_group_that_cannot_work_is_refused_by_field() {
    assert_refused(
        Kind::NodeGroup,
        &[
            ("scaling: {min: 5, max: 2}", "scaling"),
            ("scaling: {max: 2, desired: 3}", "scaling"),
            ("scaling: {min: -1}", "scaling.min"),
            ("scaling: {max: 0}", "scaling.max"),
            ("instanceTypes: [m5.large, m5.large]", "instanceTypes"),
            ("instanceTypes: [m5.large, m7g.large]", "instanceTypes"),
            ("amiType: AL2_x86_64, kubernetesVersion: '1.33'", "amiType"),
            ("kubernetesVersion: '1.3'", "kubernetesVersion"),
            ("kubernetesVersion: '1.33', releaseVersion: 1.34.1-20260114", "releaseVersion"),
            ("amiID: ami-1, autoUpdate: AMI", "autoUpdate"),
            ("subnetIDs: [subnet-1], subnetTags: {a: b}", "subnetTags"),
            ("labels: {team: data science}", "labels.team"),
            ("labels: {eks.amazonaws.com/nodegroup: x}", "labels.eks.amazonaws.com/nodegroup"),
            ("labels: {a: x}, bootstrap: {kubeletExtraArgs: --node-labels=a=z}", "bootstrap.kubeletExtraArgs"),
            ("taints: [{key: k, value: a, effect: NoSchedule}, {key: k, effect: NoSchedule}]", "taints"),
            ("tags: {'AWS:cost': x}", "tags.AWS:cost"),
            ("tags: {drover.dev/owner: x}", "tags.drover.dev/owner"),
            ("tags: {a: 'x,z'}", "tags.a"),
            ("iam: {roleARN: 'arn:aws:iam::123456789012:role/nodes', path: /eks/}", "iam.path"),
            ("launchTemplate: {name: mine}, diskSize: 50", "diskSize"),
            ("launchTemplate: {source: EKS}, monitoring: true", "monitoring"),
            ("launchTemplate: {source: Existing}", "launchTemplate.source"),
            ("capacityType: CAPACITY_BLOCK", "capacityType"),
            ("diskType: io2", "diskType"),
            (
                "diskSize: 9, ec2: {blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 8}}]}",
                "ec2.blockDeviceMappings",
            ),
            ("rollout: {maxSurge: 2}", "rollout.maxSurge"),
            ("rollout: {readyTimeout: 0m}", "rollout.readyTimeout"),
            ("spot: {onDemandBase: 1}", "spot"),
            ("omitDefaults: [taint]", "omitDefaults[0]"),
        ],
    );
}

#[test]
fn the_other_kinds_are_held_to_their_own_rules() {
    assert_refused(
        Kind::SelfManagedNodeGroup,
        &[
            ("launchTemplate: {source: EKS}", "launchTemplate.source"),
            ("spot: {onDemandBase: 1}", "spot"),
            ("capacityType: SPOT, spot: {instancePools: 2}", "spot.instancePools"),
            ("rollout: {maxSurge: 0, maxUnavailable: 0%}", "rollout.maxUnavailable"),
            ("autoScalingGroup: {suspendedProcesses: [Launch]}", "autoScalingGroup.suspendedProcesses"),
            ("nodeRepair: {overrides: []}", "nodeRepair.overrides"),
            ("nodeRepair: {after: 0s}", "nodeRepair.after"),
            ("nodeRepair: {conditions: [{type: Ready, status: Unknown}]}", "nodeRepair.conditions[0]"),
            ("nodeRepair: {conditions: [{type: DiskPressure, status: 'False'}]}", "nodeRepair.conditions[0]"),
            ("maxNodeAge: 0d", "maxNodeAge"),
            (
                "maxNodeAge: 9d, instanceTypes: [m5.large], autoScalingGroup: {instanceWeights: {m5.large: 2}}",
                "maxNodeAge",
            ),
        ],
    );
    assert_refused(
        Kind::FargateProfile,
        &[
            ("", "selectors"),
            ("selectors: [{namespace: a}], diskSize: 20", "diskSize"),
            ("selectors: [{namespace: a, labels: {b: c d}}]", "selectors[0].labels.b"),
        ],
    );
}

#[test]
fn tags_must_leave_room_for_drovers_own() {
    for (kind, rest, room) in [
        (Kind::NodeGroup, "", 30),
        (Kind::NodeGroup, "labels: {a: b}", 29),
        (Kind::SelfManagedNodeGroup, "", 32),
        (Kind::FargateProfile, "selectors: [{namespace: a}]", 35),
    ] {
        let spec = |count| {
            format!("tags: {{{}}}, {rest}", (0..count).map(|n| format!("t{n}: x")).collect::<Vec<_>>().join(", "))
        };
        assert!(resolve(&object(kind, &spec(room)), None).is_ok(), "{kind}");
        assert_refused(kind, &[(&spec(room + 1), "tags")]);
    }
}

#[test]
fn a_cluster_that_cannot_work_is_refused_by_field() {
    for (spec, field) in [
        ("accountID: '111111111111', assumeRole: {arn: 'arn:aws:iam::123456789012:role/x'}", "assumeRole.arn"),
        ("defaults: {tags: {'aws:x': z}}", "defaults.tags.aws:x"),
        ("defaults: {nodeGroup: {scaling: {min: 2, max: 1}}}", "defaults.nodeGroup.scaling"),
        ("defaults: {fargateProfile: {diskSize: 20}}", "defaults.fargateProfile.diskSize"),
        ("grants: [{namespaces: [a]}, {namespaces: [a]}]", "grants"),
        ("grants: [{namespaces: [a], fields: [keyname]}]", "grants[0].fields"),
    ] {
        assert_eq!(fields(&validate_cluster(&cluster(spec))), [format!("spec.{field}")], "{spec}");
    }
}

#[test]
fn a_startup_taint_is_checked_like_any_other_and_cannot_also_last() {
    let both = |key: &str| {
        format!("taints: [{{key: {key}, effect: NoExecute}}], startupTaints: [{{key: {key}, effect: NoExecute}}]")
    };
    assert_refused(
        Kind::SelfManagedNodeGroup,
        &[("startupTaints: [{key: a b, effect: NoExecute}]", "startupTaints"), (&both("a"), "startupTaints")],
    );
    assert!(resolve(&object(Kind::NodeGroup, &both("a.io/agent-not-ready")), None).is_ok());
}

#[test]
fn steps_and_checks_that_could_do_nothing_are_refused() {
    assert_refused(
        Kind::NodeGroup,
        &[
            ("rollout: {strategy: Rolling, steps: [{nodes: 1}]}", "rollout.steps"),
            ("rollout: {steps: [{nodes: 0}]}", "rollout.steps[0].nodes"),
            ("rollout: {steps: [{nodes: 2}, {nodes: 50%}, {nodes: 2}]}", "rollout.steps[2].nodes"),
            ("rollout: {strategy: Gradual, maxSurge: 0}", "rollout.maxSurge"),
            ("rollout: {verify: {timeout: 0s}}", "rollout.verify.timeout"),
            ("rollout: {verify: {onFailure: Ignore, checks: [errors]}}", "rollout.verify.checks"),
        ],
    );
    let without_surge = "rollout: {maxSurge: 0, maxUnavailable: 1, verify: {checks: [errors]}}";
    assert_refused(Kind::SelfManagedNodeGroup, &[(without_surge, "rollout.verify.checks")]);
    let with_check = |check: &str| cluster(&format!("checks: [{{name: errors, query: up, {check}}}]"));
    for (check, field) in [
        ("url: 'https://prometheus.example'", "spec.checks[0]"),
        ("url: 'https://prometheus.example', min: 2, max: 1", "spec.checks[0]"),
        ("url: 'https://user:secret@prometheus.example', max: 1", "spec.checks[0].url"),
    ] {
        assert_eq!(fields(&validate_cluster(&with_check(check))), [field], "{check}");
    }
    let cluster = with_check("url: 'https://prometheus.example', max: 1");
    let naming = |name: &str| {
        resolve(&object(Kind::NodeGroup, &format!("rollout: {{verify: {{checks: [{name}]}}}}")), Some(&cluster))
    };
    assert!(naming("errors").is_ok());
    assert_eq!(fields(&naming("eror").unwrap_err()), ["spec.rollout.verify.checks"]);
}
