//! Launch template settings, under EC2's names.

use super::macros::api_struct;

api_struct! {
    #[derive(Eq)]
    pub struct Ec2Settings {
        /// Volumes. diskSize and diskType are a short way to set the one that holds images.
        #[schemars(length(max = 32))]
        pub block_device_mappings: Vec<BlockDeviceMapping>,
        /// The instance metadata service. Default: IMDSv2 alone, with a hop limit of 1.
        pub metadata_options: Option<MetadataOptions>,
        /// Network interfaces, for EFA or several cards. The group's security groups are added to each.
        #[schemars(length(max = 64))]
        pub network_interfaces: Vec<NetworkInterface>,
        /// A placement group, tenancy or dedicated host.
        pub placement: Option<Placement>,
        /// Reserved capacity to launch into.
        pub capacity_reservation_specification: Option<CapacityReservationSpecification>,
        /// Cores and threads.
        pub cpu_options: Option<CpuOptions>,
        /// CPU credits of burstable types.
        pub credit_specification: Option<CreditSpecification>,
        /// Nitro Enclaves.
        pub enclave_options: Option<EnclaveOptions>,
        /// License Manager configurations.
        #[schemars(length(max = 32))]
        pub license_specifications: Vec<LicenseSpecification>,
        /// Automatic recovery of instances.
        pub maintenance_options: Option<MaintenanceOptions>,
        /// Host names and their DNS records.
        #[serde(rename = "privateDNSNameOptions")]
        pub private_dns_name_options: Option<PrivateDnsNameOptions>,
        /// Dedicated bandwidth to EBS.
        pub ebs_optimized: Option<bool>,
        /// Refuse termination through the EC2 API. Auto Scaling, and so drover, can still terminate.
        #[serde(rename = "disableAPITermination")]
        pub disable_api_termination: Option<bool>,
        /// Refuse to stop an instance through the EC2 API.
        #[serde(rename = "disableAPIStop")]
        pub disable_api_stop: Option<bool>,
        /// How bandwidth is shared between the network and EBS.
        pub network_performance_options: Option<NetworkPerformanceOptions>,
        /// What a shutdown from inside the instance does.
        #[schemars(extend("enum" = ["stop", "terminate"]))]
        pub instance_initiated_shutdown_behavior: Option<String>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    #[schemars(extend("required" = ["deviceName"]))]
    pub struct BlockDeviceMapping {
        /// Such as /dev/xvda.
        #[schemars(length(min = 1))]
        pub device_name: String,
        /// An empty string leaves out a device that the AMI maps.
        pub no_device: Option<String>,
        /// An instance store volume, such as ephemeral0.
        pub virtual_name: Option<String>,
        /// An EBS volume.
        pub ebs: Option<Ebs>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct Ebs {
        /// In GiB.
        #[schemars(range(min = 1, max = 65536))]
        pub volume_size: Option<i32>,
        /// The class of volume.
        #[schemars(extend("enum" = ["gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"]))]
        pub volume_type: Option<String>,
        /// Operations a second, for gp3, io1 and io2.
        #[schemars(range(min = 100))]
        pub iops: Option<i32>,
        /// MiB a second, for gp3.
        #[schemars(range(min = 125))]
        pub throughput: Option<i32>,
        /// Encrypt the volume.
        pub encrypted: Option<bool>,
        /// The key to encrypt with. Auto Scaling's service-linked role must be allowed to use it.
        #[serde(rename = "kmsKeyID")]
        pub kms_key_id: Option<String>,
        /// A snapshot to start from.
        #[serde(rename = "snapshotID")]
        pub snapshot_id: Option<String>,
        /// MiB a second at which the snapshot is read into the volume.
        #[schemars(range(min = 100, max = 300))]
        pub volume_initialization_rate: Option<i32>,
        /// Delete the volume with its instance.
        pub delete_on_termination: Option<bool>,
    }

    #[derive(Eq)]
    pub struct MetadataOptions {
        /// Nodes need the endpoint to join.
        #[schemars(extend("enum" = ["enabled", "disabled"]))]
        pub http_endpoint: Option<String>,
        /// required allows IMDSv2 alone.
        #[schemars(extend("enum" = ["required", "optional"]))]
        pub http_tokens: Option<String>,
        /// 1 keeps pods off the host network from the node's credentials; 2 lets them in.
        #[schemars(range(min = 1, max = 64))]
        pub http_put_response_hop_limit: Option<i32>,
        /// The IPv6 endpoint.
        #[serde(rename = "httpProtocolIPv6")]
        #[schemars(extend("enum" = ["enabled", "disabled"]))]
        pub http_protocol_ipv6: Option<String>,
        /// Show the instance's tags. EC2 then allows no / in a tag's key, so no node could launch. Default: disabled.
        #[schemars(extend("enum" = ["enabled", "disabled"]))]
        pub instance_metadata_tags: Option<String>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct NetworkInterface {
        /// Its position on the card. Default: 0.
        pub device_index: Option<i32>,
        /// The card. Default: 0.
        pub network_card_index: Option<i32>,
        /// The kind of interface.
        #[schemars(extend("enum" = ["interface", "efa", "efa-only"]))]
        pub interface_type: Option<String>,
        /// Give it a public IPv4 address. EC2 allows this only with a single interface.
        #[serde(rename = "associatePublicIPAddress")]
        pub associate_public_ip_address: Option<bool>,
        /// More security groups, for this interface alone.
        pub groups: Vec<String>,
        /// Delete the interface with its instance.
        pub delete_on_termination: Option<bool>,
        /// Free text.
        pub description: Option<String>,
        /// How many IPv6 addresses it gets.
        pub ipv6_address_count: Option<i32>,
        /// How many IPv6 prefixes it gets.
        pub ipv6_prefix_count: Option<i32>,
        /// How many IPv4 prefixes it gets.
        pub ipv4_prefix_count: Option<i32>,
        /// Keep its first IPv6 address for as long as the instance runs.
        #[serde(rename = "primaryIPv6")]
        pub primary_ipv6: Option<bool>,
        /// ENA Express.
        pub ena_srd_specification: Option<EnaSrdSpecification>,
        /// How many ENA queues it has.
        #[schemars(range(min = 1))]
        pub ena_queue_count: Option<i32>,
        /// How long security groups remember an idle connection.
        pub connection_tracking_specification: Option<ConnectionTrackingSpecification>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct EnaSrdSpecification {
        /// Use ENA Express for TCP.
        pub ena_srd_enabled: Option<bool>,
        /// ENA Express for UDP.
        pub ena_srd_udp_specification: Option<EnaSrdUdpSpecification>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct EnaSrdUdpSpecification {
        /// Use it for UDP too.
        pub ena_srd_udp_enabled: Option<bool>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct ConnectionTrackingSpecification {
        /// In seconds, for an established TCP connection.
        #[schemars(range(min = 60, max = 432_000))]
        pub tcp_established_timeout: Option<i32>,
        /// In seconds, for UDP with more than one request and reply.
        #[schemars(range(min = 60, max = 180))]
        pub udp_stream_timeout: Option<i32>,
        /// In seconds, for other UDP.
        #[schemars(range(min = 30, max = 60))]
        pub udp_timeout: Option<i32>,
    }

    #[derive(Eq)]
    pub struct NetworkPerformanceOptions {
        /// vpc-1 favours the network, and ebs-1 favours EBS.
        #[schemars(extend("enum" = ["default", "vpc-1", "ebs-1"]))]
        pub bandwidth_weighting: Option<String>,
    }

    #[derive(Eq)]
    pub struct Placement {
        /// An existing placement group.
        pub group_name: Option<String>,
        /// A placement group's id, in place of its name. A group that another account shares needs this.
        #[serde(rename = "groupID")]
        #[schemars(pattern(r"^pg-[0-9a-f]+$"), example = &"pg-0123456789abcdef0")]
        pub group_id: Option<String>,
        /// The partition, in a partition placement group.
        pub partition_number: Option<i32>,
        /// Whether the hardware is shared.
        #[schemars(extend("enum" = ["default", "dedicated", "host"]))]
        pub tenancy: Option<String>,
        /// A group of dedicated hosts.
        #[serde(rename = "hostResourceGroupARN")]
        pub host_resource_group_arn: Option<String>,
        /// One dedicated host.
        #[serde(rename = "hostID")]
        #[schemars(pattern(r"^h-[0-9a-f]+$"), example = &"h-0123456789abcdef0")]
        pub host_id: Option<String>,
    }

    #[derive(Eq)]
    pub struct CapacityReservationSpecification {
        /// Whether to use any reservation that matches.
        #[schemars(extend("enum" = ["open", "none", "capacity-reservations-only"]))]
        pub capacity_reservation_preference: Option<String>,
        /// One reservation, or a group of them.
        pub capacity_reservation_target: Option<CapacityReservationTarget>,
    }

    #[derive(Eq)]
    pub struct CapacityReservationTarget {
        /// A reservation or a capacity block.
        #[serde(rename = "capacityReservationID")]
        pub capacity_reservation_id: Option<String>,
        /// A resource group of reservations.
        #[serde(rename = "capacityReservationResourceGroupARN")]
        pub capacity_reservation_resource_group_arn: Option<String>,
    }

    #[derive(Eq)]
    pub struct CpuOptions {
        /// The number of cores.
        #[schemars(range(min = 1))]
        pub core_count: Option<i32>,
        /// 1 turns multithreading off.
        #[schemars(range(min = 1, max = 2))]
        pub threads_per_core: Option<i32>,
        /// AMD SEV-SNP.
        #[schemars(extend("enum" = ["enabled", "disabled"]))]
        pub amd_sev_snp: Option<String>,
        /// Let the instance run virtual machines.
        #[schemars(extend("enum" = ["enabled", "disabled"]))]
        pub nested_virtualization: Option<String>,
    }

    #[derive(Eq)]
    pub struct CreditSpecification {
        /// unlimited pays for bursts beyond the credits.
        #[schemars(extend("enum" = ["standard", "unlimited"]))]
        pub cpu_credits: Option<String>,
    }

    #[derive(Eq)]
    pub struct EnclaveOptions {
        /// Allow enclaves.
        pub enabled: Option<bool>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    #[schemars(extend("required" = ["licenseConfigurationARN"]))]
    pub struct LicenseSpecification {
        /// The configuration's ARN.
        #[serde(rename = "licenseConfigurationARN")]
        pub license_configuration_arn: Option<String>,
    }

    #[derive(Eq)]
    pub struct MaintenanceOptions {
        /// Whether EC2 recovers an impaired instance.
        #[schemars(extend("enum" = ["default", "disabled"]))]
        pub auto_recovery: Option<String>,
    }

    #[derive(Eq)]
    pub struct PrivateDnsNameOptions {
        /// Name hosts by address or by instance id.
        #[schemars(extend("enum" = ["ip-name", "resource-name"]))]
        pub hostname_type: Option<String>,
        /// Answer A queries for the instance id's name.
        #[serde(rename = "enableResourceNameDNSARecord")]
        pub enable_resource_name_dns_a_record: Option<bool>,
        /// Answer AAAA queries for the instance id's name.
        #[serde(rename = "enableResourceNameDNSAAAARecord")]
        pub enable_resource_name_dns_aaaa_record: Option<bool>,
    }
}

impl NetworkInterface {
    /// Its card, and its position on that.
    pub fn place(&self) -> (i32, i32) {
        (self.network_card_index.unwrap_or(0), self.device_index.unwrap_or(0))
    }

    pub fn is_primary(&self) -> bool {
        self.place() == (0, 0)
    }
}

/// The GiB of a node's volumes. `disk_size` is for the image's own, unless a mapping sizes that. There is no answer
/// if a snapshot decides a size.
pub fn total_disk_size(mappings: &[BlockDeviceMapping], os: super::Os, disk_size: Option<i32>) -> Option<i32> {
    let (mut of_image, mut of_others) = (disk_size.unwrap_or(os.built_in_disk_size()), 0_i32);
    for mapping in mappings {
        match mapping.ebs.as_ref().map(|ebs| (ebs.volume_size, &ebs.snapshot_id)) {
            Some((Some(size), _)) if mapping.device_name == os.image_device() => of_image = size,
            Some((Some(size), _)) => of_others = of_others.saturating_add(size),
            Some((None, Some(_))) => return None,
            Some((None, None)) | None => {}
        }
    }
    Some(of_image.saturating_add(of_others))
}
