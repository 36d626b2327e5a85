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
    }

    #[derive(Eq)]
    pub struct Placement {
        /// An existing placement group.
        pub group_name: Option<String>,
        /// The partition, in a partition placement group.
        pub partition_number: Option<i32>,
        /// Whether the hardware is shared.
        #[schemars(extend("enum" = ["default", "dedicated", "host"]))]
        pub tenancy: Option<String>,
        /// A group of dedicated hosts.
        #[serde(rename = "hostResourceGroupARN")]
        pub host_resource_group_arn: Option<String>,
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
