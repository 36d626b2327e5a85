//! What a real account does, and the model's plain one does not.

use serde_json::{Value, json};

use super::model::{Model, USER_ROLE, reason};
use super::ways_out::message;
use crate::api::Kind::{self, FargateProfile, NodeGroup, SelfManagedNodeGroup};
use crate::api::{AmiType, AuthenticationMode, IntOrPercent, KubernetesVersion, Tags};
use crate::model::{
    AwsStep, FailedConfig, GroupKind, Issue, ManagedGroup, RoleUser, State, Step, TaggedSecurityGroup, TemplateData,
};
use crate::plan::{EksRefusals, GroupHealth, Reason};

const NODE_KINDS: [Kind; 2] = [NodeGroup, SelfManagedNodeGroup];
const STRICT: EksRefusals = EksRefusals { older_group: true, going_back: true, template_beside_release: true };

fn managed(model: &mut Model) -> &mut ManagedGroup {
    let GroupKind::Managed(group) = &mut model.aws.revisions[0].kind else { panic!() };
    group
}

fn launches(model: &Model) -> &TemplateData {
    &model.aws.template_version(model.revision().template().unwrap()).unwrap().1.data
}

fn ami_type(model: &Model) -> AmiType {
    let own_pin = || model.revision().stored().config.as_ref().unwrap().pin.as_ref().unwrap().ami_type;
    model.revision().managed().map_or_else(own_pin, |group| group.ami_type.unwrap())
}

fn assert_refused(model: &mut Model, field: &str) {
    let plan = model.settle();
    assert_eq!(reason(&plan), Reason::InvalidSpec);
    assert!(message(&plan).starts_with(field), "{}", message(&plan));
    assert_eq!(model.steps, []);
}

fn degrade(model: &mut Model) {
    let issue = Issue { code: "Ec2LaunchTemplateVersionMismatch".to_owned(), message: "edited".to_owned() };
    (model.aws.revisions[0].state, model.aws.revisions[0].issues) = (State::Degraded, vec![issue]);
}

fn assert_deleted(model: &mut Model) {
    model.delete();
    model.until("the object to go", |_, plan| plan.health == GroupHealth::Finalized);
    assert!(model.aws.revisions.is_empty());
}

/// The cluster's own subnets are its private ones, and they are isolated.
fn with_isolated_subnets(kind: Kind, spec: Value) -> Model {
    let mut model = Model::new(kind, spec);
    let private = model.aws.catalog.subnets.iter_mut().filter(|subnet| !subnet.public);
    let isolated: Vec<_> = private
        .map(|subnet| {
            subnet.has_way_out = false;
            subnet.id.clone()
        })
        .collect();
    model.cluster_info().subnet_ids = isolated;
    model
}

#[test]
fn built_in_subnets_have_a_way_out() {
    for &kind in Kind::ALL.iter() {
        let mut model = with_isolated_subnets(kind, json!({}));
        assert_refused(&mut model, "subnetTags");

        let mut routed = model.aws.catalog.subnets[0].clone();
        (routed.id, routed.has_way_out) = ("subnet-a9".to_owned(), true);
        routed.tags.insert("kubernetes.io/role/internal-elb".to_owned(), "1".to_owned());
        model.aws.catalog.subnets.push(routed);
        model.settle_ready();
        assert_eq!(Vec::from_iter(&model.revision().subnet_ids), ["subnet-a9"]);
    }
}

#[test]
fn an_isolated_subnet_that_the_spec_names_gets_a_warning() {
    let plan = with_isolated_subnets(NodeGroup, json!({"subnetIDs": ["subnet-a0"]})).settle_ready();
    assert!(plan.facts.warnings[0].contains("no route leads out of the VPC from subnet-a0"));
}

#[test]
fn a_managed_group_needs_a_public_subnet_to_assign_addresses_whatever_it_asks_for() {
    let mut model = Model::new(NodeGroup, json!({"publicIP": true}));
    model.aws.catalog.subnets.iter_mut().for_each(|subnet| subnet.maps_public_ip = false);
    assert_refused(&mut model, "subnetIDs");
}

fn add_node_security_group(model: &mut Model) {
    let group = |id: &str, guards_dns| TaggedSecurityGroup {
        id: id.to_owned(),
        dns_sources: [id.to_owned()].into(),
        guards_dns,
    };
    model.aws.catalog.security_groups = vec![group("sg-c", false), group("sg-a", true)];
}

#[test]
fn a_new_group_gets_dns_and_one_tagged_security_group() {
    for kind in NODE_KINDS {
        let mut model = Model::new(kind, json!({}));
        add_node_security_group(&mut model);
        assert_refused(&mut model, "securityGroupIDs");
        model.edit(json!({"securityGroupIDs": ["sg-a"]}));
        assert_refused(&mut model, "attachClusterSecurityGroup");
        model.edit(json!({"attachClusterSecurityGroup": false}));
        assert_eq!(model.settle_ready().facts.warnings, [""; 0]);
    }
}

#[test]
fn security_groups_that_run_or_that_the_spec_insists_on_get_a_warning() {
    for kind in NODE_KINDS {
        for mut model in
            [Model::running(kind, json!({})), Model::new(kind, json!({"attachClusterSecurityGroup": true}))]
        {
            add_node_security_group(&mut model);
            assert!(model.settle_ready().facts.warnings[0].contains("cannot reach CoreDNS"));
        }
    }
}

#[test]
fn a_template_turns_tags_in_metadata_off_and_encrypts_every_volume() {
    let second = json!({"ec2": {"blockDeviceMappings": [{"deviceName": "/dev/xvdb", "ebs": {"volumeSize": 100}}]}});
    for kind in NODE_KINDS {
        let model = Model::running(kind, second.clone());
        let volumes = launches(&model).ec2.block_device_mappings.iter().map(|it| it.ebs.clone().unwrap());
        let built_ins: Vec<_> = volumes.map(|it| (it.encrypted, it.volume_type, it.delete_on_termination)).collect();
        assert_eq!(built_ins, vec![(Some(true), Some("gp3".to_owned()), Some(true)); 2]);
        assert_eq!(launches(&model).metadata_tags(), Some(false));
    }
}

#[test]
fn a_template_without_those_built_ins_gets_them_with_no_roll() {
    for (kind, at_once) in [(SelfManagedNodeGroup, Some(false)), (NodeGroup, None)] {
        let mut model = Model::running(kind, json!({"autoUpdate": "AMI"}));
        let instances = model.instance_ids();
        let versions = model.aws.templates.iter_mut().flat_map(|template| template.versions.values_mut());
        versions.for_each(|version| version.data.set_metadata_tags(None));
        model.settle_ready();
        assert_eq!((model.instance_ids(), launches(&model).metadata_tags()), (instances, at_once));

        model.release_image();
        model.settle_ready();
        assert_eq!(launches(&model).metadata_tags(), Some(false));
    }
}

/// Groups of one node whose maximum AWS would not lower to one.
fn hard_to_freeze() -> [Model; 3] {
    let scaling = json!({"min": 1, "max": 4, "desired": 1});
    let mut degraded = Model::running(NodeGroup, json!({"scaling": scaling}));
    degrade(&mut degraded);
    let on_demand = json!({"scaling": scaling, "capacityType": "SPOT", "spot": {"onDemandBase": 2}});
    let unavailable = json!({"scaling": scaling, "rollout": {"maxUnavailable": 3}});
    [degraded, Model::running(NodeGroup, unavailable), Model::running(SelfManagedNodeGroup, on_demand)]
}

#[test]
fn a_deletion_or_a_replacement_sends_no_maximum_that_aws_refuses() {
    hard_to_freeze().iter_mut().for_each(assert_deleted);
    for mut model in hard_to_freeze() {
        let old = model.revision().name.clone();
        model.edit(json!({"zones": ["us-east-1b"]}));
        model.settle_ready();
        assert_ne!(model.revision().name, old);
    }
}

#[test]
fn a_group_that_takes_no_update_is_replaced_and_not_rolled() {
    let mut model = Model::running(NodeGroup, json!({}));
    degrade(&mut model);
    model.edit(json!({"diskSize": 80}));
    model.settle_ready();
    assert_eq!(model.revision().stored().revision_number(), 2);
}

#[test]
fn a_lower_maximum_takes_the_on_demand_base_down_with_it() {
    let [_, _, mut model] = hard_to_freeze();
    model.edit(json!({"scaling": {"max": 1}, "spot": {"onDemandBase": 1}}));
    model.settle_ready();
    assert_eq!((model.revision().sizes().max, model.revision().on_demand_base()), (1, 1));
}

#[test]
fn eks_gets_a_max_unavailable_that_it_accepts() {
    let count = |model: &mut Model| managed(model).max_unavailable;
    let mut model = Model::running(NodeGroup, json!({"rollout": {"strategy": "Replace", "maxUnavailable": 0}}));
    assert_eq!(count(&mut model), Some(IntOrPercent::Count(1)));

    let mut model = Model::running(NodeGroup, json!({"rollout": {"maxUnavailable": 5}}));
    for (max, allowed) in [(3, 3), (2, 2), (9, 5)] {
        model.edit(json!({"scaling": {"max": max}}));
        model.settle_ready();
        assert_eq!(count(&mut model), Some(IntOrPercent::Count(allowed)));
    }
}

fn ssh_sources(model: &mut Model) -> &mut std::collections::BTreeSet<String> {
    &mut managed(model).remote_access.as_mut().unwrap().source_security_group_ids
}

fn with_ssh() -> Model {
    Model::running(NodeGroup, json!({"keyName": "ops", "launchTemplate": {"source": "EKS"}}))
}

#[test]
fn ssh_comes_from_the_cluster_security_group_or_from_the_sources_that_were_there() {
    let mut model = with_ssh();
    assert_eq!(*ssh_sources(&mut model), ["sg-c".to_owned()].into());
    *ssh_sources(&mut model) = ["sg-bastion".to_owned()].into();
    model.edit(json!({"diskSize": 80}));
    model.settle_ready();
    assert_eq!(*ssh_sources(&mut model), ["sg-bastion".to_owned()].into());
}

#[test]
fn ssh_that_is_open_is_closed_by_a_plan_that_waits_for_approval() {
    let mut model = with_ssh();
    ssh_sources(&mut model).clear();
    let plan = model.settle();
    assert_eq!((reason(&plan), model.steps.len()), (Reason::AwaitingApproval, 0));
    assert!(message(&plan).contains("SSH from the internet"));

    model.request.approved = vec![plan.preview.id.unwrap().to_string()];
    model.settle_ready();
    assert_eq!(*ssh_sources(&mut model), ["sg-c".to_owned()].into());
}

fn minor(model: &mut Model) -> u32 {
    managed(model).version.map(KubernetesVersion::minor).unwrap()
}

#[test]
fn a_managed_group_goes_one_version_back_by_any_way_that_eks_allows() {
    assert_eq!(minor(&mut Model::running(NodeGroup, json!({"kubernetesVersion": "1.31"}))), 31);
    let only_by_update = EksRefusals { older_group: true, ..EksRefusals::default() };
    for (refuses, revision) in [(EksRefusals::default(), 2), (only_by_update, 1)] {
        let mut model = Model::running(NodeGroup, json!({}));
        model.eks_refuses = refuses;
        model.edit(json!({"kubernetesVersion": "1.31"}));
        model.settle_ready();
        assert_eq!((minor(&mut model), model.revision().stored().revision_number()), (31, revision));
    }
}

#[test]
fn a_version_that_eks_refuses_stalls_and_holds_no_slot() {
    for mut model in [Model::new(NodeGroup, json!({})), Model::running(NodeGroup, json!({}))] {
        model.eks_refuses = STRICT;
        model.edit(json!({"kubernetesVersion": "1.31"}));
        assert_eq!(reason(&model.settle()), Reason::VersionUnavailable);
        assert!(!model.holds_slot_or_rolls_back());
    }
}

#[test]
fn a_replacement_keeps_its_version_or_asks_before_it_upgrades() {
    let replaced_behind_the_control_plane = |refuses| {
        let mut model = Model::running(NodeGroup, json!({}));
        model.eks_refuses = refuses;
        model.upgrade_control_plane();
        model.edit(json!({"capacityType": "SPOT"}));
        (model.settle(), model)
    };
    let (plan, mut model) = replaced_behind_the_control_plane(EksRefusals::default());
    assert_eq!((reason(&plan), minor(&mut model)), (Reason::Ready, 32));

    let (held, mut model) = replaced_behind_the_control_plane(STRICT);
    assert_eq!(reason(&held), Reason::AwaitingApproval);
    model.restart();
    let plan = model.pass();
    assert_eq!((&plan.preview.id, plan.steps.len()), (&held.preview.id, 0));
    model.request.approved = vec![held.preview.id.unwrap().to_string()];
    model.settle_ready();
    assert_eq!(minor(&mut model), 33);
}

#[test]
fn a_roll_keeps_its_release_though_eks_takes_none_beside_a_template() {
    let mut model = Model::running(NodeGroup, json!({}));
    let release = managed(&mut model).release_version.clone();
    model.eks_refuses = STRICT;
    model.release_image();
    model.edit(json!({"diskSize": 80}));
    model.settle_ready();
    assert_eq!(managed(&mut model).release_version, release);
}

#[test]
fn an_update_that_eks_has_failed_is_reported_and_not_sent_again_at_once() {
    let mut model = Model::running(NodeGroup, json!({}));
    model.edit(json!({"labels": {"a": "1"}}));
    let sent = model.plan().steps.iter().find_map(|step| match step {
        Step::Aws(AwsStep::UpdateManagedConfig { change, .. }) => Some((**change).clone()),
        _ => None,
    });
    let errors = vec![Issue { code: "AccessDenied".to_owned(), message: "no".to_owned() }];
    managed(&mut model).failed_config = Some(FailedConfig { change: sent.unwrap(), errors });
    assert!(message(&model.settle()).contains("AccessDenied: no"));
    assert!(managed(&mut model).labels.is_empty());

    model.edit(json!({"labels": {"a": "2"}}));
    model.settle_ready();
}

#[test]
fn a_profile_never_gets_a_name_that_eks_reserves() {
    for name in ["eks", "eks-system", &format!("eks.{}", "x".repeat(80))] {
        let mut model = Model::named_for(FargateProfile, name, json!({}));
        for zone in ["us-east-1a", "us-east-1b"] {
            model.edit(json!({"zones": [zone]}));
            model.settle_ready();
            let name = &model.revision().name;
            assert!(name.starts_with("f-eks-") && name.len() <= 63, "{name}");
        }
    }
}

#[test]
fn the_built_in_image_has_the_drivers_for_the_instance_types() {
    for kind in NODE_KINDS {
        let mut model = Model::running(kind, json!({"instanceTypes": ["g5.xlarge"]}));
        assert_eq!(ami_type(&model), AmiType::Al2023X86_64Nvidia);
        for (types, wanted) in [
            (json!(["m5.large"]), AmiType::Al2023X86_64Standard),
            (json!(["m5.large", "inf2.xlarge"]), AmiType::Al2023X86_64Neuron),
            (json!(["g4ad.xlarge"]), AmiType::Al2023X86_64Standard),
            (json!(["p6e-gb200.36xlarge"]), AmiType::Al2023Arm64Nvidia),
        ] {
            model.edit(json!({"instanceTypes": types}));
            assert_eq!(model.settle_ready().facts.warnings, [""; 0]);
            assert_eq!(ami_type(&model), wanted);
        }
    }
}

#[test]
fn a_running_group_keeps_an_image_without_drivers_and_is_told() {
    for kind in NODE_KINDS {
        let mut model =
            Model::running(kind, json!({"instanceTypes": ["g5.xlarge"], "amiType": "AL2023_x86_64_STANDARD"}));
        let instances = model.instance_ids();
        model.edit(json!({"amiType": null}));
        assert!(model.settle_ready().facts.warnings[0].contains("AL2023_x86_64_NVIDIA"));
        assert_eq!(model.instance_ids(), instances);

        model.edit(json!({"diskSize": 80}));
        model.settle_ready();
        assert_eq!(ami_type(&model), AmiType::Al2023X86_64Standard);
    }
}

#[test]
fn an_ami_type_that_is_newer_than_drover_is_no_change() {
    let mut model = Model::running(NodeGroup, json!({}));
    let group = managed(&mut model);
    (group.ami_type, group.unknown_ami_type) = (None, Some("AL2027_x86_64_STANDARD".to_owned()));
    let instances = model.instance_ids();
    model.edit(json!({"labels": {"a": "1"}}));
    model.settle_ready();
    model.edit(json!({"capacityType": "SPOT"}));
    assert!(message(&model.settle()).contains("the group runs AL2027_x86_64_STANDARD"));
    assert_eq!(model.instance_ids(), instances);
}

#[test]
fn the_autoscaler_is_told_of_the_disk_and_of_windows() {
    for kind in NODE_KINDS {
        let hint = |spec: Value, key: &str| {
            let model = Model::running(kind, spec);
            let tags = if kind == NodeGroup {
                &model.revision().scaling_group().unwrap().tags
            } else {
                &model.revision().tags
            };
            tags.get(&format!("k8s.io/cluster-autoscaler/node-template/{key}")).cloned().unwrap_or_default()
        };
        let windows = json!({"amiType": "WINDOWS_CORE_2022_x86_64", "scaling": {"min": 0, "desired": 0}});
        assert_eq!(hint(windows.clone(), "label/kubernetes.io/os"), "windows");
        assert_eq!(hint(windows, "resources/vpc.amazonaws.com/PrivateIPv4Address"), "5");
        assert_eq!(hint(json!({"diskSize": 80}), "resources/ephemeral-storage"), "80G");
        assert_eq!(hint(json!({"amiID": "ami-1"}), "resources/ephemeral-storage"), "");
    }
}

#[test]
fn the_autoscaler_is_told_of_a_larger_disk_only_once_nodes_launch_with_it() {
    for kind in NODE_KINDS {
        let hint = |model: &Model| {
            let revision = model.revision();
            let tags = if kind == NodeGroup { &revision.scaling_group().unwrap().tags } else { &revision.tags };
            tags["k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage"].clone()
        };
        let mut model = Model::running(kind, json!({"rollout": {"approval": "Manual"}}));
        model.edit(json!({"diskSize": 80}));
        model.request.approved = vec![model.settle().preview.id.unwrap().to_string()];
        assert_eq!(hint(&model), "20G");
        model.settle_ready();
        assert_eq!(hint(&model), "80G");
    }
}

#[test]
fn an_access_entry_that_eks_drops_is_back_while_other_nodes_have_the_role() {
    for (tag, is_back) in [("kubernetes.io/cluster/demo", true), ("kubernetes.io/cluster/other", false)] {
        for is_deleted in [true, false] {
            let mut model = Model::new(NodeGroup, json!({"iam": {"roleARN": USER_ROLE}}));
            model.cluster_info().authentication_mode = AuthenticationMode::Api;
            let tags = Tags::from([(tag.to_owned(), "owned".to_owned())]);
            model.strangers = vec![("nodes".to_owned(), RoleUser { resource: "i-0f".to_owned(), profile: None, tags })];
            model.settle_ready();
            if is_deleted {
                model.delete();
            } else {
                model.edit(json!({"iam": null}));
            }
            let has_role =
                |model: &Model| model.aws.revisions.iter().any(|it| it.role_arn.as_deref() == Some(USER_ROLE));
            model.until("the group to go", |model, _| !has_role(model));
            model.aws.access.entries.retain(|entry| entry.principal_arn != USER_ROLE);
            let plan = model.settle();
            assert_eq!(model.aws.access.entries.iter().any(|entry| entry.principal_arn == USER_ROLE), is_back);
            assert_ne!(plan.facts.role_arn.as_deref(), Some(USER_ROLE));
        }
    }
}

#[test]
fn an_ipv6_cluster_takes_only_linux_on_nitro() {
    for kind in NODE_KINDS {
        for (field, value) in [("amiType", json!("WINDOWS_CORE_2022_x86_64")), ("instanceTypes", json!(["t2.medium"]))]
        {
            let mut model = Model::new(kind, json!({field: value}));
            model.cluster_info().service_cidr = "fd12:3456:789a::/108".parse().unwrap();
            assert_refused(&mut model, field);
        }
    }
}

#[test]
fn bare_metal_has_longer_to_boot() {
    let minutes = |spec| Model::new(SelfManagedNodeGroup, spec).request.policy.rollout.ready_timeout.as_mins();
    assert_eq!(minutes(json!({"instanceTypes": ["m7i.metal-24xl"]})), 40);
    assert_eq!(minutes(json!({"instanceTypes": ["m5.metal"], "rollout": {"readyTimeout": "20m"}})), 20);
}
