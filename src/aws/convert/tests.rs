use std::io::Write;

use aws_sdk_autoscaling::types as asg;
use aws_sdk_ec2::types as ec2;
use aws_sdk_eks::types::{Nodegroup, NodegroupStatus};
use base64::Engine;
use serde_json::{Value, json};

use super::mirror::Cast;
use super::*;
use crate::api::{AutoScalingSettings, Ec2Settings, IntOrPercent, NodeRepair, Tags, Taint};
use crate::model::{Launch, MixedInstancesPolicy, ReleaseQuery, Resize, Sizes, State, TemplateData};

/// A value with every field of the schema set, each to something of its own, so that a new field is covered unasked.
fn filled<T: schemars::JsonSchema + serde::de::DeserializeOwned>() -> T {
    fn fill(schema: &Value, count: &mut i32) -> Value {
        *count += 1;
        let kind = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap();
        match kind {
            "object" => {
                let fields = schema["properties"].as_object().into_iter().flatten();
                fields.map(|(name, field)| (name.clone(), fill(field, count))).collect()
            }
            "array" => json!([fill(&schema["items"], count)]),
            "integer" => json!(*count),
            "boolean" => json!(true),
            _ => schema["enum"].get(0).cloned().unwrap_or(json!(format!("text-{count}"))),
        }
    }
    let settings = schemars::generate::SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    serde_json::from_value(fill(settings.into_generator().into_root_schema_for::<T>().as_value(), &mut 0)).unwrap()
}

/// What EC2 answers for a version made by `request`.
fn echo(request: ec2::RequestLaunchTemplateData) -> ec2::ResponseLaunchTemplateData {
    let mut reply: ec2::ResponseLaunchTemplateData = request.clone().cast();
    reply.image_id = request.image_id;
    reply.instance_type = request.instance_type;
    reply.key_name = request.key_name;
    reply.security_group_ids = request.security_group_ids;
    reply.user_data = request.user_data;
    reply.monitoring =
        request.monitoring.map(|sent| ec2::LaunchTemplatesMonitoring::builder().set_enabled(sent.enabled).build());
    reply.iam_instance_profile = request.iam_instance_profile.map(|sent| {
        ec2::LaunchTemplateIamInstanceProfileSpecification::builder().set_arn(sent.arn).set_name(sent.name).build()
    });
    reply.instance_market_options = (request.instance_market_options)
        .map(|sent| ec2::LaunchTemplateInstanceMarketOptions::builder().set_market_type(sent.market_type).build());
    reply.tag_specifications = unless_empty(request.tag_specifications.into_iter().flatten().map(|sent| {
        ec2::LaunchTemplateTagSpecification::builder().set_resource_type(sent.resource_type).set_tags(sent.tags).build()
    }));
    reply
}

#[test]
fn every_template_setting_reads_back_as_it_was_written() {
    let full = TemplateData {
        image_id: Some("ami-1".into()),
        instance_type: Some("z99.future".into()),
        key_name: Some("key".into()),
        monitoring: true,
        security_group_ids: ["sg-1".into()].into(),
        instance_profile: Some("arn:aws:iam::111122223333:instance-profile/nodes".into()),
        market_type: Some("capacity-block".into()),
        user_data: Some("#!/bin/bash\necho 'größe'\r\n".into()),
        launch_tags: Tags::from([("empty".into(), String::new())]),
        ec2: filled::<Ec2Settings>(),
        forbidden_to_eks: Vec::new(),
        unmanaged: Vec::new(),
    };
    assert!(full.ec2.block_device_mappings[0].ebs.as_ref().is_some_and(|ebs| ebs.kms_key_id.is_some()));
    for data in [full, TemplateData::default()] {
        assert_eq!(template::data(echo(template::request(&data))), data);
    }
}

#[test]
fn compressed_user_data_is_unpacked() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(b"#!/bin/sh").unwrap();
    let user_data = base64::engine::general_purpose::STANDARD.encode(packer.finish().unwrap());
    let data = template::data(ec2::ResponseLaunchTemplateData::builder().user_data(user_data).build());
    assert_eq!(data.user_data.as_deref(), Some("#!/bin/sh"));
}

#[test]
fn every_scaling_option_is_read() {
    let wanted = filled::<AutoScalingSettings>();
    let given = wanted.clone();
    let share =
        asg::InstancesDistribution::builder().set_on_demand_allocation_strategy(given.on_demand_allocation_strategy);
    let group = asg::AutoScalingGroup::builder()
        .set_capacity_rebalance(given.capacity_rebalance)
        .set_max_instance_lifetime(given.max_instance_lifetime)
        .set_default_instance_warmup(given.default_instance_warmup)
        .set_health_check_type(given.health_check_type)
        .set_health_check_grace_period(given.health_check_grace_period)
        .set_new_instances_protected_from_scale_in(given.new_instances_protected_from_scale_in)
        .suspended_processes(
            asg::SuspendedProcess::builder().process_name(&given.suspended_processes.unwrap()[0]).build(),
        )
        .enabled_metrics(asg::EnabledMetric::builder().metric(&given.enabled_metrics.unwrap()[0]).build())
        .set_termination_policies(given.termination_policies)
        .set_target_group_arns(given.target_group_arns)
        .set_load_balancer_names(given.load_balancer_names)
        .set_traffic_sources(Some(options::traffic_sources(&wanted)))
        .set_service_linked_role_arn(given.service_linked_role_arn)
        .mixed_instances_policy(asg::MixedInstancesPolicy::builder().instances_distribution(share.build()).build())
        .set_capacity_reservation_specification(given.capacity_reservation_specification.map(options::reservations))
        .set_availability_zone_distribution(given.availability_zone_distribution.map(options::zone_distribution))
        .set_availability_zone_impairment_policy(
            given.availability_zone_impairment_policy.map(options::zone_impairment),
        )
        .set_deletion_protection(given.deletion_protection.as_deref().map(Into::into));
    let sent = options::hook_specification(&given.lifecycle_hooks.unwrap()[0]);
    let hook = asg::LifecycleHook::builder()
        .set_lifecycle_hook_name(sent.lifecycle_hook_name)
        .set_lifecycle_transition(sent.lifecycle_transition)
        .set_default_result(sent.default_result)
        .set_heartbeat_timeout(sent.heartbeat_timeout)
        .set_notification_target_arn(sent.notification_target_arn)
        .set_role_arn(sent.role_arn)
        .set_notification_metadata(sent.notification_metadata);
    let lifecycle_hooks = Some(options::hooks(vec![hook.build()]));
    assert_eq!(AutoScalingSettings { lifecycle_hooks, ..options::read(&group.build()) }, wanted);
}

#[test]
fn what_a_group_launches_reads_back_as_it_was_written() {
    let mixed_policy = MixedInstancesPolicy {
        instance_types: vec!["m6i.xlarge".into(), "m5.large".into()],
        weights: [("m6i.xlarge".into(), 2), ("m5.large".into(), 1)].into(),
        on_demand_base: 1,
        on_demand_percentage: 25,
        spot_strategy: "lowest-price".into(),
        spot_pools: Some(4),
        spot_max_price: Some("0.25".into()),
    };
    let optimized = MixedInstancesPolicy {
        spot_strategy: "capacity-optimized".into(),
        spot_pools: None,
        spot_max_price: None,
        ..mixed_policy.clone()
    };
    for (version, mixed_policy) in [
        (VersionChoice::Number(7), Some(mixed_policy)),
        (VersionChoice::Latest, Some(optimized)),
        (VersionChoice::Default, None),
    ] {
        let launch = Launch { template: TemplateRef { id: "lt-1".into(), version }, mixed_policy };
        let (plain, mixed) = scaling::launch_request(&launch, true);
        assert_eq!(scaling::launch(plain.as_ref(), mixed.as_ref()), Ok(Some(launch)));
    }
}

#[test]
fn a_failed_launch_shows_until_a_later_one_succeeds() {
    let launch = |second, status: &str| {
        let activity =
            asg::Activity::builder().description("Launching a new EC2 instance").status_message("no capacity");
        activity.start_time(DateTime::from_secs(second)).status_code(status.into()).build()
    };
    assert_eq!(
        scaling::launch_failure(&[launch(2, "PreInService"), launch(1, "Failed")]).as_deref(),
        Some("no capacity")
    );
    assert_eq!(scaling::launch_failure(&[launch(2, "Successful"), launch(1, "Failed")]), None);
}

#[test]
fn a_managed_group_reads_back_as_it_was_written() {
    let taints: Vec<Taint> =
        ["a:NoExecute", "b=1:NoSchedule", "b=1:PreferNoSchedule"].map(|text| text.parse().unwrap()).into();
    // Only a self-managed group has these two.
    let repair = NodeRepair { after: None, conditions: None, ..filled() };
    let pool = filled::<crate::api::WarmPool>();
    let group = Nodegroup::builder()
        .nodegroup_name("web")
        .nodegroup_arn("arn")
        .created_at(DateTime::from_secs(1))
        .status(NodegroupStatus::from("SOMETHING_NEW"))
        .scaling_config(eks::scaling_config(Resize { min: 1, max: 3, desired: Some(2) }))
        .set_taints(eks::taint_list(&taints).map(|list| list.into_iter().rev().collect()))
        .set_update_config(eks::update_config(Some(IntOrPercent::Percent(25)), Some("MINIMAL")))
        .warm_pool_config(eks::warm_pool_config(&pool))
        .node_repair_config(eks::repair_config(&repair))
        .launch_template(eks::template_specification(&crate::model::TemplateVersionId::new("lt-1", 4)));
    let revision = eks::managed_group(group.build()).unwrap().revision;
    let managed = revision.managed().unwrap();
    assert_eq!((managed.update_strategy.as_deref(), managed.warm_pool.as_ref()), (Some("MINIMAL"), Some(&pool)));
    assert_eq!((revision.state, managed.sizes), (State::Updating, Sizes { min: 1, max: 3, desired: 2 }));
    assert_eq!((&managed.taints, managed.max_unavailable), (&taints, Some(IntOrPercent::Percent(25))));
    assert_eq!((managed.node_repair.clone(), revision.template()), (Some(repair), Some(&TemplateRef::at("lt-1", 4))));
}

#[test]
fn a_reply_that_lacks_something_vital_is_a_passing_error() {
    assert!(eks::managed_group(Nodegroup::builder().build()).unwrap_err().is_passing());
    assert!(eks::cluster(aws_sdk_eks::types::Cluster::builder().build()).unwrap_err().is_passing());
    assert!(scaling::group(asg::AutoScalingGroup::builder().build()).unwrap_err().is_passing());
    assert!(template::head(ec2::LaunchTemplate::builder().build()).unwrap_err().is_passing());
    assert!(iam::policy("%7B%FF").unwrap_err().is_passing());
}

#[test]
fn each_release_has_its_published_folder() {
    for (ami_type, release, folder) in [
        ("AL2023_ARM_64_NVIDIA", None, "eks/optimized-ami/1.32/amazon-linux-2023/arm64/nvidia/recommended"),
        (
            "AL2_x86_64_GPU",
            Some("1.32.9-20251126"),
            "eks/optimized-ami/1.32/amazon-linux-2-gpu/amazon-eks-gpu-node-1.32-v20251126",
        ),
        ("BOTTLEROCKET_x86_64_NVIDIA_FIPS", None, "bottlerocket/aws-k8s-1.32-nvidia-fips/x86_64/latest"),
        ("BOTTLEROCKET_ARM_64", Some("1.26.1-943d9a41"), "bottlerocket/aws-k8s-1.32/arm64/1.26.1"),
        ("WINDOWS_CORE_2022_x86_64", None, "ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.32"),
    ] {
        let (ami_type, version) = (ami_type.parse().unwrap(), "1.32".parse().unwrap());
        let query = ReleaseQuery { ami_type, version, release_version: release.map(str::to_owned) };
        assert_eq!(catalog::release_folder(&query), format!("/aws/service/{folder}"));
    }
}

#[test]
fn an_instance_leaves_its_group_in_every_terminating_or_detaching_state() {
    for state in aws_sdk_autoscaling::types::LifecycleState::values() {
        let leaves = state.contains("Terminat") || state.starts_with("Detach");
        assert_eq!(scaling::lifecycle(state).is_leaving(), leaves, "{state}");
    }
    assert_eq!(scaling::lifecycle("Terminating:Wait"), crate::model::Lifecycle::TerminatingWait);
}

#[test]
fn an_unknown_entry_type_or_hook_transition_survives_a_read() {
    let entry =
        aws_sdk_eks::types::AccessEntry::builder().access_entry_arn("a").principal_arn("b").r#type("HYBRID_LINUX");
    assert_eq!(eks::access_entry(entry.build()).unwrap().entry_type.as_str(), "HYBRID_LINUX");

    let read = options::hooks(vec![asg::LifecycleHook::builder().lifecycle_transition("autoscaling:NEW").build()]);
    let through_json: Vec<_> = serde_json::from_value(json!(read)).unwrap();
    assert_eq!(options::hook_specification(&through_json[0]).lifecycle_transition(), Some("autoscaling:NEW"));
}

#[test]
fn a_live_group_whose_overrides_would_be_dropped_cannot_be_adopted() {
    use crate::model::{NotAdoptable, check_adoptable};

    let specification = asg::LaunchTemplateSpecification::builder().launch_template_id("lt-1").build();
    let check = |entry: asg::builders::LaunchTemplateOverridesBuilder| {
        let template = asg::LaunchTemplate::builder()
            .launch_template_specification(specification.clone())
            .overrides(entry.build());
        let group = asg::AutoScalingGroup::builder()
            .auto_scaling_group_name("pool")
            .auto_scaling_group_arn("arn")
            .created_time(aws_smithy_types::DateTime::from_secs(0))
            .min_size(0)
            .max_size(1)
            .desired_capacity(0)
            .mixed_instances_policy(asg::MixedInstancesPolicy::builder().launch_template(template.build()).build());
        check_adoptable(&scaling::group(group.build()).unwrap().revision, None)
    };
    let entry = asg::LaunchTemplateOverrides::builder;
    assert_eq!(check(entry().instance_type("m5.large")), Ok(()));
    let own_template = entry().instance_type("m6g.large").launch_template_specification(specification.clone());
    assert_eq!(check(own_template), Err(NotAdoptable::TemplatePerType));
    let by_attributes = entry().instance_requirements(asg::InstanceRequirements::builder().build());
    assert_eq!(check(by_attributes), Err(NotAdoptable::TypesByAttributes));
}
