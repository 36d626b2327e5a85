//! Launch templates.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Revision, Unmanaged};
use crate::api::{BlockDeviceMapping, Ebs, Ec2Settings, Os, Tags, VersionChoice};

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub id: String,
    pub name: String,
    pub tags: Tags,
    pub default_version: i64,
    pub latest_version: i64,
    /// Every version of a template that drover made. Of any other, those that the spec or a revision refers to.
    pub versions: BTreeMap<i64, TemplateVersion>,
}

/// A group that launches from a template, whoever owns it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateUser {
    pub group: String,
    pub version: VersionChoice,
}

/// One numbered version of a launch template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TemplateVersionId {
    pub id: String,
    pub number: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateVersion {
    pub description: String,
    pub data: TemplateData,
}

/// Its JSON is hashed to tell whether instances must be replaced, so the names are frozen.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateData {
    #[serde(rename = "amiID")]
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
    pub key_name: Option<String>,
    pub monitoring: bool,
    /// At the top level; groups on a network interface are in `ec2` (LT-12).
    #[serde(rename = "securityGroupIDs")]
    pub security_group_ids: BTreeSet<String>,
    /// An ARN or a name.
    pub instance_profile: Option<String>,
    /// `spot` or `capacity-block`.
    pub market_type: Option<String>,
    /// Decoded from base64, and from gzip where it was compressed.
    #[serde(skip)]
    pub user_data: Option<String>,
    /// For the instances, volumes and network interfaces that it launches (LT-21).
    #[serde(skip)]
    pub launch_tags: Tags,
    pub ec2: Ec2Settings,
    /// Settings that a managed group forbids (LT-2) and that have no field here, under EC2's names. Only ever read.
    #[serde(skip)]
    pub forbidden_to_eks: Vec<String>,
    /// Every setting that has no field here. Only ever read.
    #[serde(skip)]
    pub unmanaged: Vec<Unmanaged>,
}

/// Who launches from a template, which decides what stands in for the settings that it leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    AutoScaling,
    Eks,
    EksOnItsImage,
}

impl Launcher {
    pub fn of(revision: &Revision) -> Self {
        match revision.managed() {
            Some(group) if group.ami_type.is_some() => Self::EksOnItsImage,
            Some(_) => Self::Eks,
            None => Self::AutoScaling,
        }
    }
}

impl TemplateData {
    /// Whether instance metadata shows the instance's tags. Unset leaves that to the account (LT-22).
    pub fn metadata_tags(&self) -> Option<bool> {
        Some(self.ec2.metadata_options.as_ref()?.instance_metadata_tags.as_ref()? == "enabled")
    }

    pub fn set_metadata_tags(&mut self, shown: Option<bool>) {
        let word = shown.map(|shown| if shown { "enabled" } else { "disabled" }.to_owned());
        self.ec2.metadata_options.get_or_insert_default().instance_metadata_tags = word;
    }

    /// What EKS puts in the template of a managed group that names none.
    pub fn of_eks(os: Os, disk_size: Option<i32>, key_name: Option<String>) -> Self {
        let ebs = Some(Ebs { volume_size: disk_size, ..Ebs::default() });
        let disk = BlockDeviceMapping { device_name: os.image_device().to_owned(), ebs, ..Default::default() };
        let ec2 = Ec2Settings { block_device_mappings: vec![disk], ..Ec2Settings::default() };
        Self { key_name, ec2, ..Self::default() }.with_metadata_defaults(os, Launcher::EksOnItsImage)
    }

    /// With the metadata options that instances get where the template names none (LT-14).
    #[must_use]
    pub fn with_metadata_defaults(mut self, os: Os, launcher: Launcher) -> Self {
        let has_options = self.ec2.metadata_options.is_some();
        let hops = match (launcher, os) {
            (Launcher::EksOnItsImage, Os::Al2023) if !has_options => 1,
            (Launcher::EksOnItsImage | Launcher::Eks, _) if !has_options => 2,
            // The image asks for IMDSv2, for which EC2 allows two hops.
            (_, Os::Al2023) => 2,
            _ => 1,
        };
        let options = self.ec2.metadata_options.get_or_insert_default();
        options.http_put_response_hop_limit.get_or_insert(hops);
        options.http_tokens.get_or_insert_with(|| if os == Os::Al2023 { "required" } else { "optional" }.to_owned());
        self
    }

    /// The security groups of the first network interface, wherever they are named (LT-12).
    pub fn security_groups(&self) -> BTreeSet<String> {
        let interfaces = self.ec2.network_interfaces.iter().filter(|interface| interface.is_primary());
        self.security_group_ids.iter().chain(interfaces.flat_map(|interface| &interface.groups)).cloned().collect()
    }
}
