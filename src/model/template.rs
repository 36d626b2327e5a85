//! Launch templates.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::api::{Ec2Settings, Tags};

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
    /// Whether instance metadata shows the instance's tags. Unset leaves that to the account (LT-22).
    #[serde(skip)]
    pub metadata_tags: Option<bool>,
    pub ec2: Ec2Settings,
    /// Settings that a managed group forbids (LT-2) and that have no field here, under EC2's names. Only ever read.
    #[serde(skip)]
    pub forbidden_to_eks: Vec<String>,
}
