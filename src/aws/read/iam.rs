//! Reads of IAM.

use std::collections::BTreeSet;

use crate::aws::Result;
use crate::aws::connect::Connection;
use crate::aws::convert::{iam, required};
use crate::aws::error::OrAbsent;
use crate::aws::transport::{call, pages};
use crate::model::{InstanceProfile, Role, tags};

impl Connection {
    pub async fn list_roles(&self) -> Result<BTreeSet<String>> {
        let pages = pages!(self.iam.list_roles().max_items(1000)).await?;
        Ok(pages.into_iter().flat_map(|page| page.roles).map(|role| role.role_name).collect())
    }

    pub async fn read_role(&self, name: &str) -> Result<Option<Role>> {
        let Some(reply) = call!(self.iam.get_role().role_name(name)).await.or_absent()? else { return Ok(None) };
        let mut role = iam::role(required(reply.role, "the role")?)?;
        if !role.tags.contains_key(tags::OWNER) {
            return Ok(Some(role));
        }
        let listed = futures::try_join!(
            pages!(self.iam.list_attached_role_policies().role_name(name)),
            pages!(self.iam.list_role_policies().role_name(name)),
        );
        // The role, or one of its policies, may be deleted between these calls.
        let Some((attached, inline)) = listed.or_absent()? else { return Ok(None) };
        let attached = attached.into_iter().flat_map(|page| page.attached_policies).flatten();
        role.attached_policies = attached.filter_map(|policy| policy.policy_arn).collect();
        for page in inline {
            for policy in page.policy_names {
                let reply = call!(self.iam.get_role_policy().role_name(name).policy_name(&policy)).await;
                let Some(reply) = reply.or_absent()? else { continue };
                role.inline_policies.insert(policy, iam::policy(&reply.policy_document)?);
            }
        }
        Ok(Some(role))
    }

    pub async fn list_profiles(&self) -> Result<BTreeSet<String>> {
        let pages = pages!(self.iam.list_instance_profiles().max_items(1000)).await?;
        Ok(pages
            .into_iter()
            .flat_map(|page| page.instance_profiles)
            .map(|profile| profile.instance_profile_name)
            .collect())
    }

    pub async fn read_profile(&self, name: &str) -> Result<Option<InstanceProfile>> {
        let reply = call!(self.iam.get_instance_profile().instance_profile_name(name)).await.or_absent()?;
        reply.map(|reply| required(reply.instance_profile, "the instance profile").map(iam::profile)).transpose()
    }

    /// The ARNs of the instance profiles that hold a role.
    pub async fn list_profiles_of(&self, role: &str) -> Result<Vec<String>> {
        let pages = pages!(self.iam.list_instance_profiles_for_role().role_name(role)).await.or_absent()?;
        Ok(pages.into_iter().flatten().flat_map(|page| page.instance_profiles).map(|profile| profile.arn).collect())
    }
}
