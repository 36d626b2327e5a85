//! What eksctl would put in a launch template.

use serde_json::{Value, json};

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
        (os, architecture) => built_ins::plain_image(os, architecture),
    })
}

pub fn read(os: Os, fields: &mut Fields, settings: &mut Settings) {
    settings.ami_id = fields.text("ami").filter(|ami| !matches!(ami.as_str(), "auto" | "auto-ssm" | "static"));
    settings.monitoring = fields.flag("enableDetailedMonitoring").filter(|on| *on);
    let private = fields.flag("privateNetworking") == Some(true);
    settings.public_ip = (!private && settings.subnet_ids.is_none()).then_some(true);
    settings.security_group_ids = unless(fields.texts("securityGroups.attachIDs"), Vec::new());
    if fields.flag("ssh.allow") == Some(false) {
        fields.skip(&["ssh"]);
    }
    settings.key_name = fields.text("ssh.publicKeyName");
    let name = [fields.text("instancePrefix"), fields.text("instanceName")];
    if let [_, Some(_)] = name {
        settings.tags.insert("Name".to_owned(), name.into_iter().flatten().collect::<Vec<_>>().join("-"));
    }
    disks(os, fields, settings);
    ec2(fields, settings);
    bootstrap(os, fields, settings);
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
    fields.skip_default("efaEnabled", false);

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

fn bootstrap(os: Os, fields: &mut Fields, settings: &mut Settings) {
    let bootstrap = &mut settings.bootstrap;
    // eksctl runs each by itself, so that one's `exit` or `cd` does not reach the next.
    bootstrap.pre_user_data = match fields.texts("preBootstrapCommands").as_slice() {
        [] => None,
        commands if commands.len() == 1 || os == Os::Windows => Some(commands.join("\n")),
        commands => Some(commands.iter().map(|command| format!("(\n{}\n)\n", command.trim_end())).collect()),
    };
    fields.skip_default("containerRuntime", "containerd");
    let max_pods = fields.positive("maxPodsPerNode");
    match os {
        Os::Al2023 => {
            let mut config = object(fields, "kubeletExtraConfig");
            if let Some(pods) = max_pods {
                json_patch::merge(&mut config, &json!({"maxPods": pods}));
            }
            bootstrap.node_config = unless(config, json!({})).map(|config| json!({"kubelet": {"config": config}}));
        }
        Os::Bottlerocket => {
            let mut document = object(fields, "bottlerocket.settings");
            if let Some(pods) = max_pods {
                json_patch::merge(&mut document, &json!({"kubernetes": {"max-pods": pods}}));
            }
            if fields.flag("bottlerocket.enableAdminContainer") == Some(true) {
                json_patch::merge(&mut document, &json!({"host-containers": {"admin": {"enabled": true}}}));
            }
            let text = unless(document, json!({})).map(|document| toml::to_string(&json!({"settings": document})));
            bootstrap.bottlerocket = text.and_then(|text| {
                text.map_err(|_| fields.refuse("bottlerocket.settings", "must give every setting a value")).ok()
            });
        }
        Os::Al2 | Os::Windows => bootstrap.kubelet_extra_args = max_pods.map(|pods| format!("--max-pods={pods}")),
    }
}

fn object(fields: &mut Fields, path: &str) -> Value {
    let value = fields.take(path).unwrap_or_else(|| json!({}));
    if !value.is_object() {
        fields.refuse(path, "must be a map");
    }
    value
}
