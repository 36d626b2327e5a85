# What becomes of each member of the SDK's types when a group is replaced or leaves its template.
#
#   managed    a field of the spec sets it. A value that no spec names is carried over, or listed as lost
#   carried    no field sets it, and the successor gets it
#   reported   the plan lists it as lost and waits for approval, or adoption is refused
#   describes  it is no setting: a name, a state, or something that AWS works out from the others

Nodegroup:
  managed: [version, release_version, capacity_type, scaling_config, instance_types, subnets, remote_access, ami_type,
    node_role, labels, taints, disk_size, update_config, node_repair_config, launch_template, tags, warm_pool_config]
  describes: [nodegroup_name, nodegroup_arn, cluster_name, created_at, modified_at, status, resources, health]
NodegroupScalingConfig: {managed: [min_size, max_size], carried: [desired_size]}
RemoteAccessConfig: {managed: [ec2_ssh_key, source_security_groups]}
Taint: {managed: [key, value, effect]}
NodegroupUpdateConfig: {managed: [max_unavailable, max_unavailable_percentage, update_strategy]}
NodeRepairConfig:
  managed: [enabled, max_unhealthy_node_threshold_count, max_unhealthy_node_threshold_percentage,
    max_parallel_nodes_repaired_count, max_parallel_nodes_repaired_percentage, node_repair_config_overrides]
NodeRepairConfigOverrides:
  managed: [node_monitoring_condition, node_unhealthy_reason, min_repair_wait_time_mins, repair_action]
WarmPoolConfig: {managed: [enabled, min_size, max_group_prepared_capacity, pool_state, reuse_on_scale_in]}
eks.LaunchTemplateSpecification: {managed: [id, version], describes: [name]}

FargateProfile:
  managed: [pod_execution_role_arn, subnets, selectors, tags]
  describes: [fargate_profile_name, fargate_profile_arn, cluster_name, created_at, status, health]
FargateProfileSelector: {managed: [namespace, labels]}

AutoScalingGroup:
  managed: [launch_template, mixed_instances_policy, min_size, max_size, load_balancer_names, target_group_arns,
    health_check_type, health_check_grace_period, suspended_processes, vpc_zone_identifier, enabled_metrics, tags,
    termination_policies, new_instances_protected_from_scale_in, service_linked_role_arn, max_instance_lifetime,
    capacity_rebalance, default_instance_warmup, traffic_sources, deletion_protection, availability_zone_distribution,
    availability_zone_impairment_policy, capacity_reservation_specification]
  carried: [desired_capacity]
  reported: [default_cooldown, placement_group, warm_pool_configuration, context, desired_capacity_type,
    instance_maintenance_policy, instance_lifecycle_policy, operator]
  # A group that has a launch configuration has no launch template, and is refused for that.
  describes: [auto_scaling_group_name, auto_scaling_group_arn, launch_configuration_name, predicted_capacity,
    availability_zones, availability_zone_ids, instances, created_time, status, warm_pool_size]
LaunchTemplateSpecification: {managed: [launch_template_id, version], describes: [launch_template_name]}
MixedInstancesPolicy: {managed: [launch_template, instances_distribution]}
LaunchTemplate: {managed: [launch_template_specification, overrides]}
LaunchTemplateOverrides:
  managed: [instance_type, weighted_capacity]
  reported: [launch_template_specification, instance_requirements, image_id]
InstancesDistribution:
  managed: [on_demand_allocation_strategy, on_demand_base_capacity, on_demand_percentage_above_base_capacity,
    spot_allocation_strategy, spot_instance_pools, spot_max_price]
  reported: [distribution_segments]
SuspendedProcess: {managed: [process_name], describes: [suspension_reason]}
EnabledMetric: {managed: [metric], describes: [granularity]}
TagDescription: {managed: [key, value], carried: [propagate_at_launch], describes: [resource_id, resource_type]}
TrafficSourceIdentifier: {managed: [identifier, type]}
AvailabilityZoneDistribution: {managed: [capacity_distribution_strategy]}
AvailabilityZoneImpairmentPolicy: {managed: [zonal_shift_enabled, impaired_zone_health_check_behavior]}
CapacityReservationSpecification: {managed: [capacity_reservation_preference, capacity_reservation_target]}
CapacityReservationTarget: {managed: [capacity_reservation_ids, capacity_reservation_resource_group_arns]}

ResponseLaunchTemplateData:
  managed: [ebs_optimized, iam_instance_profile, block_device_mappings, network_interfaces, image_id, instance_type,
    key_name, monitoring, placement, disable_api_termination, instance_initiated_shutdown_behavior, user_data,
    tag_specifications, security_group_ids, instance_market_options, credit_specification, cpu_options,
    capacity_reservation_specification, license_specifications, metadata_options, enclave_options,
    private_dns_name_options, maintenance_options, disable_api_stop, network_performance_options]
  reported: [kernel_id, ram_disk_id, elastic_gpu_specifications, elastic_inference_accelerators, security_groups,
    hibernation_options, instance_requirements, secondary_interfaces]
  describes: [operator]
LaunchTemplateIamInstanceProfileSpecification: {managed: [arn, name]}
LaunchTemplateBlockDeviceMapping: {managed: [device_name, virtual_name, ebs, no_device]}
LaunchTemplateEbsBlockDevice:
  managed: [encrypted, delete_on_termination, iops, kms_key_id, snapshot_id, volume_size, volume_type, throughput,
    volume_initialization_rate]
  reported: [ebs_card_index, multi_availability_zone_configuration]
LaunchTemplateInstanceNetworkInterfaceSpecification:
  managed: [associate_public_ip_address, delete_on_termination, description, device_index, groups, interface_type,
    ipv6_address_count, network_card_index, ipv4_prefix_count, ipv6_prefix_count, primary_ipv6, ena_srd_specification,
    connection_tracking_specification, ena_queue_count]
  reported: [associate_carrier_ip_address, ipv6_addresses, network_interface_id, private_ip_address,
    private_ip_addresses, secondary_private_ip_address_count, subnet_id, ipv4_prefixes, ipv6_prefixes]
LaunchTemplateEnaSrdSpecification: {managed: [ena_srd_enabled, ena_srd_udp_specification]}
LaunchTemplateEnaSrdUdpSpecification: {managed: [ena_srd_udp_enabled]}
ConnectionTrackingSpecification: {managed: [tcp_established_timeout, udp_timeout, udp_stream_timeout]}
LaunchTemplatesMonitoring: {managed: [enabled], reported: [metric_category_ids]}
LaunchTemplatePlacement:
  managed: [group_name, host_id, tenancy, host_resource_group_arn, partition_number, group_id]
  reported: [availability_zone, availability_zone_id, affinity, spread_domain]
LaunchTemplateTagSpecification: {managed: [resource_type, tags]}
Tag: {managed: [key, value]}
LaunchTemplateInstanceMarketOptions: {managed: [market_type], reported: [spot_options]}
CreditSpecification: {managed: [cpu_credits]}
LaunchTemplateCpuOptions: {managed: [core_count, threads_per_core, amd_sev_snp, nested_virtualization]}
LaunchTemplateCapacityReservationSpecificationResponse:
  managed: [capacity_reservation_preference, capacity_reservation_target]
CapacityReservationTargetResponse: {managed: [capacity_reservation_id, capacity_reservation_resource_group_arn]}
LaunchTemplateLicenseConfiguration: {managed: [license_configuration_arn]}
LaunchTemplateInstanceMetadataOptions:
  managed: [http_tokens, http_put_response_hop_limit, http_endpoint, http_protocol_ipv6, instance_metadata_tags]
  describes: [state]
LaunchTemplateEnclaveOptions: {managed: [enabled]}
LaunchTemplatePrivateDnsNameOptions:
  managed: [hostname_type, enable_resource_name_dns_a_record, enable_resource_name_dns_aaaa_record]
LaunchTemplateInstanceMaintenanceOptions: {managed: [auto_recovery]}
LaunchTemplateNetworkPerformanceOptions: {managed: [bandwidth_weighting]}
