//! What eksctl would put in a launch template.

use super::bootstrap;
use crate::api::{
    AmiType, Architecture, BlockDeviceMapping, CapacityReservationSpecification, CapacityReservationTarget,
    CapacityType, CreditSpecification, Ebs, EnclaveOptions, MetadataOptions, Os, Placement, Settings,
};
use crate::import::built_ins::{self, unless};
use crate::import::fields::Fields;

const DEFAULT_DISK_GIB: i32 = 80;

/// eksctl chooses the variant by the instance types.
pub fn ami_type(fields: &mut Fields, types: &[String]) -> Result<AmiType, String> {
    let family = fields.text("amiFamily").unwrap_or_else(|| "AmazonLinux2023".to_owned());
    let os = match family.to_ascii_lowercase().as_str() {
        "amazonlinux2023" => Os::Al2023,
        "amazonlinux2" => Os::Al2,
        "bottlerocket" => Os::Bottlerocket,
        other => {
            let edition = other.strip_prefix("windowsserver").and_then(|rest| rest.strip_suffix("container"));
            let name = edition.and_then(|edition| edition.split_at_checked(4));
            let name = name.map(|(year, edition)| format!("WINDOWS_{}_{year}_x86_64", edition.to_ascii_uppercase()));
            let unknown = || format!("drover writes no user data for {family}; `drover import aws` keeps its template");
            return name.and_then(|name| name.parse().ok()).ok_or_else(unknown);
        }
    };
    let any = |families: &[&str]| types.iter().any(|name| families.iter().any(|family| name.starts_with(family)));
    // g4ad has AMD's cards.
    let (nvidia, neuron) = (any(&["g", "p"]) && !any(&["g4ad"]), any(&["inf", "trn"]));
    Ok(match (os, built_ins::architecture(types)) {
        (Os::Al2023, Architecture::X86_64) if neuron => AmiType::Al2023X86_64Neuron,
        (Os::Al2023, Architecture::X86_64) if nvidia => AmiType::Al2023X86_64Nvidia,
        (Os::Al2023, Architecture::Arm64) if nvidia => AmiType::Al2023Arm64Nvidia,
        (Os::Al2, Architecture::X86_64) if nvidia || neuron => AmiType::Al2X86_64Gpu,
        (Os::Bottlerocket, Architecture::X86_64) if nvidia => AmiType::BottlerocketX86_64Nvidia,
        (Os::Bottlerocket, Architecture::Arm64) if nvidia => AmiType::BottlerocketArm64Nvidia,
        (os, architecture) => AmiType::plainest(os, architecture),
    })
}

/// `default_name` is the `Name` tag of its instances, unless it gives another.
pub fn read(os: Os, default_name: String, fields: &mut Fields, settings: &mut Settings, notes: &mut Vec<String>) {
    settings.ami_id = fields.text("ami").filter(|ami| !matches!(ami.as_str(), "auto" | "auto-ssm" | "static"));
    settings.monitoring = fields.flag("enableDetailedMonitoring").filter(|on| *on);
    let private = fields.flag("privateNetworking") == Some(true);
    settings.public_ip = (!private && settings.subnet_ids.is_none()).then_some(true);
    settings.security_group_ids = unless(fields.texts("securityGroups.attachIDs"), Vec::new());
    let name = [fields.text("instancePrefix"), fields.text("instanceName").or(Some(default_name))];
    settings.tags.entry("Name".to_owned()).or_insert_with(|| Vec::from_iter(name.into_iter().flatten()).join("-"));
    disks(os, fields, settings);
    ec2(fields, settings);
    let allows_ssh = ssh(fields, settings, notes);
    bootstrap::read(os, allows_ssh, fields, settings, notes);
}

/// Returns whether SSH is allowed. Naming a key allows it too.
fn ssh(fields: &mut Fields, settings: &mut Settings, notes: &mut Vec<String>) -> bool {
    let allowed = fields.flag("ssh.allow");
    if allowed == Some(false) {
        fields.skip(&["ssh"]);
    }
    settings.key_name = fields.text("ssh.publicKeyName");
    if allowed == Some(true) && settings.key_name.is_none() {
        notes.push(
            "ssh names no key pair, and eksctl would have imported one; import it into EC2 and set keyName".to_owned(),
        );
    }
    let is_allowed = allowed.unwrap_or(settings.key_name.is_some());
    if is_allowed {
        notes.push("eksctl would have opened port 22; allow it in one of securityGroupIDs".to_owned());
    }
    is_allowed
}

fn disks(os: Os, fields: &mut Fields, settings: &mut Settings) {
    fields.skip_default("volumeName", os.image_device());
    let mut main = volume(fields);
    settings.disk_size = unless(main.volume_size.take().unwrap_or(DEFAULT_DISK_GIB), os.built_in_disk_size());
    settings.disk_type = main.volume_type.take().filter(|class| class != "gp3");
    main.encrypted.take_if(|encrypted| *encrypted);
    let mapping =
        |device_name, ebs| BlockDeviceMapping { device_name, ebs: Some(ebs), ..BlockDeviceMapping::default() };
    let mappings = &mut settings.ec2.block_device_mappings;
    mappings.extend(unless(main, Ebs::default()).map(|ebs| mapping(os.image_device().to_owned(), ebs)));
    mappings.extend(fields.each("additionalVolumes", |extra| {
        let mut ebs = Ebs { snapshot_id: extra.text("snapshotID"), ..volume(extra) };
        ebs.volume_size.get_or_insert(DEFAULT_DISK_GIB);
        ebs.volume_type.get_or_insert_with(|| "gp3".to_owned());
        Some(mapping(extra.required("volumeName"), ebs))
    }));
}

fn volume(fields: &mut Fields) -> Ebs {
    Ebs {
        volume_size: fields.number("volumeSize"),
        volume_type: fields.text("volumeType"),
        iops: fields.number("volumeIOPS"),
        throughput: fields.number("volumeThroughput"),
        encrypted: fields.flag("volumeEncrypted"),
        kms_key_id: fields.text("volumeKmsKeyID"),
        ..Ebs::default()
    }
}

fn ec2(fields: &mut Fields, settings: &mut Settings) {
    let ec2 = &mut settings.ec2;
    let (allows_v1, shuts_out_pods) =
        (fields.flag("disableIMDSv1") == Some(false), fields.flag("disablePodIMDS") == Some(true));
    let metadata = MetadataOptions {
        http_tokens: (allows_v1 && !shuts_out_pods).then(|| "optional".to_owned()),
        http_put_response_hop_limit: (!shuts_out_pods).then_some(2),
        ..MetadataOptions::default()
    };
    ec2.metadata_options = unless(metadata, MetadataOptions::default());
    ec2.ebs_optimized = fields.flag("ebsOptimized");
    ec2.placement = unless(
        Placement { group_name: fields.text("placement.groupName"), ..Placement::default() },
        Placement::default(),
    );
    ec2.credit_specification =
        fields.text("cpuCredits").map(|credits| CreditSpecification { cpu_credits: Some(credits) });
    ec2.enclave_options = fields.flag("enclaveEnabled").filter(|on| *on).map(|on| EnclaveOptions { enabled: Some(on) });

    let mut reserved = |name: &str| fields.text(&format!("capacityReservation.{name}"));
    let target = CapacityReservationTarget {
        capacity_reservation_id: reserved("capacityReservationTarget.capacityReservationID"),
        capacity_reservation_resource_group_arn: reserved(
            "capacityReservationTarget.capacityReservationResourceGroupARN",
        ),
    };
    let reservation = CapacityReservationSpecification {
        capacity_reservation_preference: reserved("capacityReservationPreference"),
        capacity_reservation_target: unless(target, CapacityReservationTarget::default()),
    };
    ec2.capacity_reservation_specification = unless(reservation, CapacityReservationSpecification::default());
    if fields.peek("instanceMarketOptions.marketType").is_some_and(|market| market == "capacity-block") {
        fields.skip(&["instanceMarketOptions.marketType"]);
        settings.capacity_type = Some(CapacityType::CapacityBlock);
    }
}
