//! Roles, instance profiles and access entries.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::Tags;
use crate::api::macros::open_enum;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    /// Roles under `Identity::role_prefix` with the object's tags under any owner or with a name that drover would
    /// give them, the role that the spec names (itself, by its instance profile or by its existing template's
    /// profile), and the revisions' roles.
    pub roles: Vec<Role>,
    /// Profiles named like those roles of drover's, and those that the spec or its existing template names.
    pub profiles: Vec<InstanceProfile>,
    /// Entries of those roles, and any whose `object` tag is this object's. Empty in `CONFIG_MAP` mode.
    pub entries: Vec<AccessEntry>,
    /// Who uses each role, by role name. Read, always afresh, only for the roles that `plan::reads` names.
    pub uses: BTreeMap<String, RoleUses>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub name: String,
    pub arn: String,
    /// IAM's unique id, which changes when a role is made again under the same name (AUTH-10).
    pub id: String,
    pub tags: Tags,
    pub trust_policy: serde_json::Value,
    pub permissions_boundary: Option<String>,
    /// These and the inline policies are read only for roles with an `owner` tag.
    pub attached_policies: BTreeSet<String>,
    pub inline_policies: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InstanceProfile {
    pub name: String,
    pub arn: String,
    pub tags: Tags,
    pub role_arn: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AccessEntry {
    pub arn: String,
    pub principal_arn: String,
    pub entry_type: AccessEntryType,
    pub tags: Tags,
}

open_enum! {
    /// The types of access entry that admit nodes. Any other, such as `STANDARD`, is read as `Other`.
    pub enum AccessEntryType {
        Ec2Linux = "EC2_LINUX",
        Ec2Windows = "EC2_WINDOWS",
        FargateLinux = "FARGATE_LINUX",
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleUses {
    /// Those in the cluster's own region.
    pub users: Vec<RoleUser>,
    /// What uses the role beyond those, or may: IAM is global. A region that cannot be read counts as a user.
    pub elsewhere: Vec<RoleUser>,
    /// The names of the instance profiles that hold the role, but for those that EKS makes for a managed group.
    pub profiles: Vec<String>,
}

/// A managed group or Fargate profile of the cluster, or an Auto Scaling group or live instance, whoever owns it.
#[derive(Clone, Debug, PartialEq)]
pub struct RoleUser {
    /// A name or an instance id. For a user elsewhere, a few words that say what and where it is.
    pub resource: String,
    /// The name of the instance profile through which it has the role, if that is one of `Access::profiles`.
    pub profile: Option<String>,
    pub tags: Tags,
}
