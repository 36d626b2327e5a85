//! `Ec2Settings` has EC2's own names, so one table of fields serves for writing and for reading.

use aws_sdk_ec2::types as ec2;

use crate::api;

pub trait Cast<T> {
    fn cast(self) -> T;
}

impl<A: Cast<B>, B> Cast<Option<B>> for Option<A> {
    fn cast(self) -> Option<B> {
        self.map(Cast::cast)
    }
}

impl<A: Cast<B>, B> Cast<Vec<B>> for Vec<A> {
    fn cast(self) -> Vec<B> {
        self.into_iter().map(Cast::cast).collect()
    }
}

impl<A: Cast<B>, B> Cast<Option<Vec<B>>> for Vec<A> {
    fn cast(self) -> Option<Vec<B>> {
        super::unless_empty(self.into_iter().map(Cast::cast))
    }
}

impl<A: Cast<B>, B> Cast<Vec<B>> for Option<Vec<A>> {
    fn cast(self) -> Vec<B> {
        self.into_iter().flatten().map(Cast::cast).collect()
    }
}

macro_rules! cast {
    ($from:ty => $to:ty, |$value:ident| $body:expr) => {
        impl Cast<$to> for $from {
            fn cast(self) -> $to {
                let $value = self;
                $body
            }
        }
    };
}

cast!(bool => bool, |flag| flag);
cast!(i32 => i32, |number| number);
cast!(String => String, |text| text);
cast!(String => Option<String>, |text| Some(text));
cast!(Option<String> => String, |text| text.unwrap_or_default());

/// Converts between strings and the SDK's enums, which keep a value that they do not know.
macro_rules! words {
    ($($word:ident),*) => {$(
        cast!(String => ec2::$word, |text| text.as_str().into());
        cast!(ec2::$word => String, |word| word.as_str().to_owned());
        #[cfg(test)]
        cast!(ec2::$word => ec2::$word, |word| word);
    )*};
}

words!(
    AmdSevSnpSpecification,
    CapacityReservationPreference,
    HostnameType,
    InstanceBandwidthWeighting,
    LaunchTemplateAutoRecoveryState,
    LaunchTemplateHttpTokensState,
    LaunchTemplateInstanceMetadataEndpointState,
    LaunchTemplateInstanceMetadataProtocolIpv6,
    LaunchTemplateInstanceMetadataTagsState,
    NestedVirtualizationSpecification,
    ShutdownBehavior,
    Tenancy,
    VolumeType
);

/// Generates the conversions to and from EC2's types. A field that is missing from a row fails to compile. For tests,
/// it also converts a request to the reply that echoes it.
macro_rules! mirror {
    ($($ours:ident, $request:ident, $reply:ident { $($field:ident),* })*) => {$(
        cast!(api::$ours => ec2::$request, |ours| {
            let mut request = ec2::$request::builder().build();
            $(request.$field = ours.$field.cast();)*
            request
        });
        cast!(ec2::$reply => api::$ours, |reply| api::$ours { $($field: reply.$field.cast()),* });
        #[cfg(test)]
        cast!(ec2::$request => ec2::$reply, |request| {
            let mut reply = ec2::$reply::builder().build();
            $(reply.$field = request.$field.cast();)*
            reply
        });
    )*};
}

mirror! {
    Ec2Settings, RequestLaunchTemplateData, ResponseLaunchTemplateData {
        block_device_mappings, metadata_options, network_interfaces, placement, capacity_reservation_specification,
        cpu_options, credit_specification, enclave_options, license_specifications, maintenance_options,
        private_dns_name_options, ebs_optimized, disable_api_termination, instance_initiated_shutdown_behavior,
        disable_api_stop, network_performance_options
    }
    BlockDeviceMapping, LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateBlockDeviceMapping {
        device_name, no_device, virtual_name, ebs
    }
    Ebs, LaunchTemplateEbsBlockDeviceRequest, LaunchTemplateEbsBlockDevice {
        volume_size, volume_type, iops, throughput, encrypted, kms_key_id, snapshot_id, delete_on_termination,
        volume_initialization_rate
    }
    MetadataOptions, LaunchTemplateInstanceMetadataOptionsRequest, LaunchTemplateInstanceMetadataOptions {
        http_endpoint, http_tokens, http_put_response_hop_limit, http_protocol_ipv6, instance_metadata_tags
    }
    NetworkInterface, LaunchTemplateInstanceNetworkInterfaceSpecificationRequest,
    LaunchTemplateInstanceNetworkInterfaceSpecification {
        device_index, network_card_index, interface_type, associate_public_ip_address, groups, delete_on_termination,
        description, ipv6_address_count, ipv6_prefix_count, ipv4_prefix_count, primary_ipv6, ena_srd_specification,
        ena_queue_count, connection_tracking_specification
    }
    EnaSrdSpecification, EnaSrdSpecificationRequest, LaunchTemplateEnaSrdSpecification {
        ena_srd_enabled, ena_srd_udp_specification
    }
    EnaSrdUdpSpecification, EnaSrdUdpSpecificationRequest, LaunchTemplateEnaSrdUdpSpecification { ena_srd_udp_enabled }
    ConnectionTrackingSpecification, ConnectionTrackingSpecificationRequest, ConnectionTrackingSpecification {
        tcp_established_timeout, udp_stream_timeout, udp_timeout
    }
    NetworkPerformanceOptions, LaunchTemplateNetworkPerformanceOptionsRequest, LaunchTemplateNetworkPerformanceOptions {
        bandwidth_weighting
    }
    Placement, LaunchTemplatePlacementRequest, LaunchTemplatePlacement {
        group_name, group_id, partition_number, tenancy, host_resource_group_arn, host_id
    }
    CapacityReservationSpecification, LaunchTemplateCapacityReservationSpecificationRequest,
    LaunchTemplateCapacityReservationSpecificationResponse {
        capacity_reservation_preference, capacity_reservation_target
    }
    CapacityReservationTarget, CapacityReservationTarget, CapacityReservationTargetResponse {
        capacity_reservation_id, capacity_reservation_resource_group_arn
    }
    CpuOptions, LaunchTemplateCpuOptionsRequest, LaunchTemplateCpuOptions {
        core_count, threads_per_core, amd_sev_snp, nested_virtualization
    }
    CreditSpecification, CreditSpecificationRequest, CreditSpecification { cpu_credits }
    EnclaveOptions, LaunchTemplateEnclaveOptionsRequest, LaunchTemplateEnclaveOptions { enabled }
    LicenseSpecification, LaunchTemplateLicenseConfigurationRequest, LaunchTemplateLicenseConfiguration {
        license_configuration_arn
    }
    MaintenanceOptions, LaunchTemplateInstanceMaintenanceOptionsRequest, LaunchTemplateInstanceMaintenanceOptions {
        auto_recovery
    }
    PrivateDnsNameOptions, LaunchTemplatePrivateDnsNameOptionsRequest, LaunchTemplatePrivateDnsNameOptions {
        hostname_type, enable_resource_name_dns_a_record, enable_resource_name_dns_aaaa_record
    }
}
