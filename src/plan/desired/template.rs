//! The launch template that drover generates.

use super::{DesiredState, Image, Source, invalid};
use crate::api::{
    BlockDeviceMapping, CapacityType, ClusterInfo, Disruption, Ebs, Ec2Settings, Kind, NetworkInterface, NodeSpec, Os,
    ResolvedGroup, Tags,
};
use crate::bootstrap;
use crate::model::digest::digest;
use crate::model::state::VersionDescription;
use crate::model::{Action, AwsStep, Revision, Template, TemplateData, TemplateVersion, TemplateVersionId, tags};
use crate::plan::access::NodeIdentity;
use crate::plan::builder::{PlanBuilder, action};
use crate::plan::{Context, Reason, Stall};

/// A template's contents, less the image, the user data and the tags.
pub struct Generated {
    data: TemplateData,
    /// Hashed as they take effect, so that spelling out a built-in changes nothing.
    pub settings: String,
    bootstrap: String,
}

impl Generated {
    pub fn new(cluster: &ClusterInfo, group: &ResolvedGroup, spec: &NodeSpec, identity: &NodeIdentity) -> Self {
        let mut ec2 = spec.ec2.clone();
        add_disks(spec, &mut ec2);
        let metadata = ec2.metadata_options.get_or_insert_default();
        metadata.http_endpoint.get_or_insert_with(|| "enabled".to_owned());
        metadata.http_tokens.get_or_insert_with(|| "required".to_owned());
        metadata.http_put_response_hop_limit.get_or_insert(1);
        metadata.instance_metadata_tags = None;

        // Naming any group stops EKS from adding the cluster's (LT-12), so it is always named.
        let mut security_group_ids = spec.security_groups(cluster.security_group_id.as_ref());
        if spec.public_ip.is_some() || !ec2.network_interfaces.is_empty() {
            add_interfaces(spec, std::mem::take(&mut security_group_ids).into_iter().collect(), &mut ec2);
        }

        let block = spec.capacity_type == CapacityType::CapacityBlock;
        let mut data = TemplateData {
            instance_type: spec.instance_types.first().filter(|_| block).cloned(),
            market_type: block.then(|| "capacity-block".to_owned()),
            key_name: spec.key_name.clone(),
            monitoring: spec.monitoring,
            security_group_ids,
            instance_profile: identity.profile_arn.clone().filter(|_| group.object.kind == Kind::SelfManagedNodeGroup),
            ec2,
            ..TemplateData::default()
        };
        let bootstrap = digest(&(os_name(spec.ami_type.os()), &spec.bootstrap), 8);
        let settings = digest(&(&data, &bootstrap), 64);
        // These built-ins replace no node, so they are outside the hash.
        data.set_metadata_tags(Some(false));
        data.ec2.block_device_mappings.iter_mut().filter_map(|mapping| mapping.ebs.as_mut()).for_each(complete_volume);
        Self { settings, data, bootstrap }
    }
}

/// Spelt out, since it is hashed.
fn os_name(os: Os) -> &'static str {
    match os {
        Os::Al2023 => "al2023",
        Os::Al2 => "al2",
        Os::Bottlerocket => "bottlerocket",
        Os::Windows => "windows",
    }
}

fn add_disks(spec: &NodeSpec, ec2: &mut Ec2Settings) {
    let os = spec.ami_type.os();
    let mappings = &mut ec2.block_device_mappings;
    let system_disk = (os == Os::Bottlerocket).then_some("/dev/xvda");
    for device in system_disk.into_iter().chain([os.image_device()]) {
        if mappings.iter().all(|mapping| mapping.device_name != device) {
            mappings.push(BlockDeviceMapping { device_name: device.to_owned(), ..BlockDeviceMapping::default() });
        }
        let Some(mapping) = mappings.iter_mut().find(|mapping| mapping.device_name == device) else { continue };
        let ebs = mapping.ebs.get_or_insert_default();
        if device == os.image_device() {
            // A snapshot brings its own size, and a custom image may need more than the built-in one.
            let fallback = (ebs.snapshot_id.is_none() && spec.ami_id.is_none()).then_some(os.built_in_disk_size());
            ebs.volume_size = ebs.volume_size.or(spec.disk_size).or(fallback);
            ebs.volume_type = ebs.volume_type.take().or_else(|| spec.disk_type.clone());
        }
        complete_volume(ebs);
    }
    mappings.sort_by(|a, b| a.device_name.cmp(&b.device_name));
}

fn complete_volume(ebs: &mut Ebs) {
    ebs.volume_type.get_or_insert_with(|| "gp3".to_owned());
    ebs.encrypted.get_or_insert(true);
    ebs.delete_on_termination.get_or_insert(true);
}

/// Beside network interfaces, security groups go on them and not at the top level (LT-12).
fn add_interfaces(spec: &NodeSpec, groups: Vec<String>, ec2: &mut Ec2Settings) {
    let interfaces = &mut ec2.network_interfaces;
    if !interfaces.iter().any(NetworkInterface::is_primary) {
        interfaces.push(NetworkInterface::default());
    }
    interfaces.sort_by_key(NetworkInterface::place);
    for nic in interfaces {
        if nic.is_primary() {
            nic.associate_public_ip_address = nic.associate_public_ip_address.or(spec.public_ip);
        }
        nic.device_index.get_or_insert(0);
        nic.delete_on_termination.get_or_insert(true);
        nic.groups.extend(groups.iter().cloned());
        nic.groups.sort();
        nic.groups.dedup();
    }
}

/// The user's tags for instances and volumes. A generated template adds a name.
pub fn launch_tags(cx: &Context<'_>, group: &ResolvedGroup, generated: bool) -> Tags {
    let mut tags = group.tags.clone();
    if generated {
        tags.entry("Name".to_owned()).or_insert_with(|| format!("{}-{}", cx.aws.cluster.name(), group.object.name));
    }
    tags
}

/// The template that drover made for this object: under this owner, or else for a revision that it took over.
pub fn generated_template<'a>(cx: &Context<'a>, own: &[&Revision]) -> Option<&'a Template> {
    let identity = &cx.request.identity;
    let templates = || cx.aws.templates.iter().filter(|template| identity.is_named_by(&template.tags));
    let in_use =
        |template: &&Template| own.iter().filter_map(|revision| revision.template()).any(|used| used.id == template.id);
    templates().find(in_use).or_else(|| templates().find(|template| identity.owns(&template.tags)))
}

impl DesiredState<'_> {
    fn generated(&self) -> Option<(&NodeSpec, &Image, &Generated)> {
        let nodes = self.nodes.as_ref()?;
        match &nodes.source {
            Source::Generated(generated) => Some((nodes.spec, &nodes.image, generated)),
            _ => None,
        }
    }

    pub fn version_description(&self) -> Option<VersionDescription> {
        let (spec, _, generated) = self.generated()?;
        let cluster = (&self.cluster.endpoint, &self.cluster.certificate_authority);
        let taints: Vec<_> = spec.registered_taints().iter().map(ToString::to_string).collect();
        Some(VersionDescription {
            machine_hash: self.machine_hash.clone(),
            bootstrap: generated.bootstrap.clone(),
            extras: digest(&(&spec.labels, taints, &self.group.tags, cluster), 8),
            pin: self.own_pin(),
        })
    }

    pub fn template_data(&self, cx: &Context<'_>) -> Result<Option<TemplateData>, Stall> {
        let Some((spec, image, generated)) = self.generated() else { return Ok(None) };
        let user_data = bootstrap::user_data(self.group.object.kind, spec, self.cluster);
        let mut data = TemplateData {
            image_id: image.id().map(str::to_owned),
            user_data: user_data.map_err(|error| invalid(error.to_string()))?,
            launch_tags: cx.request.identity.tags_at_creation(&launch_tags(cx, self.group, true)),
            ..generated.data.clone()
        };
        // Under another name than the image's root device, the disk would silently be a second one (LT-15).
        let root = image.id().and_then(|id| cx.aws.catalog.images.get(id)?.root_device.as_ref());
        let os = spec.ami_type.os();
        if let Some(root) = root.filter(|root| os != Os::Bottlerocket && *root != os.image_device()) {
            let mappings = &mut data.ec2.block_device_mappings;
            if mappings.iter().any(|mapping| mapping.device_name == *root) {
                let given =
                    |name: &str| spec.ec2.block_device_mappings.iter().any(|mapping| mapping.device_name == name);
                if spec.disk_size.is_some() || spec.disk_type.is_some() {
                    return Err(invalid(format!(
                        "diskSize: ec2.blockDeviceMappings describes the root disk {root}; set it in one place"
                    )));
                }
                mappings.retain(|mapping| given(&mapping.device_name));
            } else if let Some(disk) = mappings.iter_mut().find(|mapping| mapping.device_name == os.image_device()) {
                disk.device_name.clone_from(root);
            }
        }
        Ok(Some(data))
    }

    /// Whether instances launched from `version` match the spec, whatever labels, taints and tags they boot with.
    pub fn is_met_by(&self, version: &TemplateVersion) -> bool {
        let image = self.nodes.as_ref().and_then(|nodes| nodes.image.id());
        VersionDescription::parse(&version.description)
            .is_some_and(|version_description| version_description.machine_hash == self.machine_hash)
            && version.data.image_id.as_deref() == image
    }

    /// The newest version of the generated template that has exactly these settings.
    pub fn generated_version(&self, cx: &Context<'_>, template: &Template) -> Option<i64> {
        let version_description = self.version_description()?;
        let object = cx.request.identity.object.to_string();
        let exact = |version: &TemplateVersion| {
            // A version that says nothing of tags in metadata lacks the built-ins that are outside the hash.
            self.is_met_by(version)
                && version.data.metadata_tags().is_some()
                && version.data.launch_tags.get(tags::OBJECT).is_none_or(|name| *name == object)
                && VersionDescription::parse(&version.description).as_ref() == Some(&version_description)
        };
        template.versions.iter().rev().find(|(_, version)| exact(version)).map(|(number, _)| *number)
    }

    /// The template id and version to launch from, once they exist. Until then, the step that makes them.
    pub fn provide_template(
        &self,
        cx: &Context<'_>,
        builder: &mut PlanBuilder,
        own: &[&Revision],
    ) -> Result<Provided, Stall> {
        let version_description = match self.nodes.as_ref().map(|nodes| &nodes.source) {
            Some(Source::Existing { template, .. }) => return Ok(Provided::Template(template.clone())),
            _ => self.version_description(),
        };
        let Some(version_description) = version_description else { return Ok(Provided::NotNeeded) };
        let template = generated_template(cx, own);
        if let Some(template) = template
            && let Some(number) = self.generated_version(cx, template)
        {
            return Ok(Provided::Template(TemplateVersionId::new(&template.id, number)));
        }

        let (description, data) =
            (version_description.to_string(), Box::new(self.template_data(cx)?.unwrap_or_default()));
        let name = cx.request.identity.template_name();
        match template {
            Some(template) => {
                builder.push_step(AwsStep::CreateTemplateVersion { id: template.id.clone(), description, data })
            }
            None if cx.aws.templates.iter().any(|template| template.name == name) => {
                let message = format!(
                    "the launch template {name} exists without this object's tags; delete it, or rename the object"
                );
                return Err(Stall::new(Reason::OwnedElsewhere, message));
            }
            None => {
                builder.preview(action(Action::Create, &format!("launch template {name}"), Disruption::None));
                let tags = cx.request.identity.tags_at_creation(&self.group.tags);
                builder.push_step(AwsStep::CreateTemplate { name, description, data, tags });
            }
        }
        Ok(Provided::Pending)
    }
}

pub enum Provided {
    Template(TemplateVersionId),
    NotNeeded,
    Pending,
}
