//! What follows from a group's settings, where several rules need the same answer.

use serde_json::json;

use super::{
    AmiType, Architecture, AutoUpdate, BlockDeviceMapping, Ebs, Kind, LaunchTemplateChoice, Os, Settings, SourceName,
};

/// What a generated launch template is made from.
pub const TEMPLATE_FIELDS: &[&str] = &[
    "amiID",
    "diskType",
    "monitoring",
    "publicIP",
    "securityGroupIDs",
    "attachClusterSecurityGroup",
    "ec2",
    "bootstrap",
];
/// EKS can put these in its own template.
pub const EKS_TEMPLATE_FIELDS: &[&str] = &["diskSize", "keyName"];
/// Only EKS can choose the image for a template that drover did not write.
pub const IMAGE_FIELDS: &[&str] = &["kubernetesVersion", "releaseVersion", "autoUpdate"];
/// Only EKS's own template has these.
pub const REMOTE_ACCESS_FIELDS: &[&str] = &["sourceSecurityGroupIDs"];
/// A self-managed group's role is that of its template's instance profile, so beside such a template drover makes none.
pub const NEW_ROLE_FIELDS: &[&str] =
    &["iam.additionalPolicies", "iam.permissionsBoundary", "iam.path", "iam.attachCNIPolicy", "iam.inlinePolicy"];

impl LaunchTemplateChoice {
    pub fn is_named(&self) -> bool {
        self.id.is_some() || self.name.is_some()
    }
}

impl Settings {
    pub fn source(&self) -> SourceName {
        match &self.launch_template {
            Some(LaunchTemplateChoice { source: Some(source), .. }) => *source,
            Some(template) if template.is_named() => SourceName::Existing,
            _ => SourceName::Generated,
        }
    }

    pub fn types(&self) -> &[String] {
        self.instance_types.as_deref().unwrap_or_default()
    }

    pub fn architecture_of_types(&self) -> Option<Architecture> {
        self.types().first().map(|name| Architecture::of_instance_type(name))
    }

    pub fn effective_ami_type(&self) -> AmiType {
        self.ami_type.or(self.architecture_of_types().map(AmiType::standard)).unwrap_or_default()
    }

    pub fn follows_images(&self) -> bool {
        self.auto_update.is_some_and(|update| update != AutoUpdate::None)
    }

    /// The fields that are set, though a template from `source` leaves them no effect.
    pub fn fields_without_effect(&self, source: SourceName, kind: Kind) -> Vec<&'static str> {
        let fields = match (source, kind) {
            (SourceName::Generated, _) => REMOTE_ACCESS_FIELDS.to_vec(),
            (SourceName::Eks, _) => TEMPLATE_FIELDS.to_vec(),
            (SourceName::Existing, Kind::NodeGroup) => {
                [TEMPLATE_FIELDS, EKS_TEMPLATE_FIELDS, REMOTE_ACCESS_FIELDS].concat()
            }
            (SourceName::Existing, _) => [TEMPLATE_FIELDS, EKS_TEMPLATE_FIELDS, IMAGE_FIELDS, NEW_ROLE_FIELDS].concat(),
        };
        let given = json!(self);
        // An empty list, and turning autoUpdate off, ask for nothing.
        let asks = |field: &&str| match given.pointer(&format!("/{}", field.replace('.', "/"))) {
            Some(_) if *field == "autoUpdate" => self.follows_images(),
            Some(value) => *value != json!([]),
            None => false,
        };
        fields.into_iter().filter(asks).collect()
    }

    /// The entry of `ec2.blockDeviceMappings` for the disk that `diskSize` and `diskType` are about.
    pub fn image_volume(&self, os: Os) -> Option<&Ebs> {
        self.ec2.block_device_mappings.iter().find(|mapping| mapping.holds_images(os))?.ebs.as_ref()
    }
}

impl BlockDeviceMapping {
    pub fn holds_images(&self, os: Os) -> bool {
        self.device_name == os.image_device()
    }
}
