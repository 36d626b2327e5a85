//! Roles and instance profiles.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_iam::types as iam;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{required, unless_empty};
use crate::api::Tags;
use crate::aws::Result;
use crate::model::{InstanceProfile, Role};

fn tags(tags: Option<Vec<iam::Tag>>) -> Tags {
    tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect()
}

pub fn tag_list(tags: &Tags) -> Option<Vec<iam::Tag>> {
    // Building fails only for a missing key or value.
    unless_empty(tags.iter().flat_map(|(key, value)| iam::Tag::builder().key(key).value(value).build()))
}

/// Decodes a policy document, which IAM returns URL-encoded (IAM-9).
pub fn policy(encoded: &str) -> Result<Value> {
    required(serde_json::from_str(&percent_decode_str(encoded).decode_utf8_lossy()).ok(), "a policy in JSON")
}

/// Converts a role. Its policies take calls of their own, and are left empty.
pub fn role(role: iam::Role) -> Result<Role> {
    Ok(Role {
        trust_policy: policy(role.assume_role_policy_document().unwrap_or_default())?,
        name: role.role_name,
        arn: role.arn,
        id: role.role_id,
        tags: tags(role.tags),
        permissions_boundary: role.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn),
        attached_policies: BTreeSet::new(),
        inline_policies: BTreeMap::new(),
    })
}

pub fn profile(profile: iam::InstanceProfile) -> InstanceProfile {
    InstanceProfile {
        name: profile.instance_profile_name,
        arn: profile.arn,
        tags: tags(profile.tags),
        role_arn: profile.roles.into_iter().next().map(|role| role.arn),
    }
}
