//! Changes to roles, instance profiles and access entries.

use crate::aws::connect::Connection;
use crate::aws::convert::{eks, iam};
use crate::aws::error::OrAbsent;
use crate::aws::transport::call;
use crate::aws::{AwsError, ErrorKind, Result};
use crate::model::IamStep;
use crate::plan::fix_for_missing_policy;

async fn done<T>(call: impl Future<Output = Result<T>>) -> Result<()> {
    call.await.map(drop)
}

async fn gone<T>(call: impl Future<Output = Result<T>>) -> Result<()> {
    call.await.or_absent().map(drop)
}

/// IAM has one code for a role that it does not show yet and for a policy that nobody made. Only the first passes.
fn explain_missing_policy(error: AwsError, arn: &str) -> AwsError {
    if !error.is_not_found() || !error.message.contains(arn) {
        return error;
    }
    AwsError { kind: ErrorKind::Invalid, ..error }.with_fix(fix_for_missing_policy(arn))
}

impl Connection {
    pub(super) async fn change_identity(&self, step: &IamStep) -> Result<()> {
        match step {
            IamStep::CreateRole { name, path, trust_policy, boundary, tags } => {
                done(call!(
                    self.iam
                        .create_role()
                        .role_name(name)
                        .path(path)
                        .assume_role_policy_document(trust_policy.to_string())
                        .set_permissions_boundary(boundary.clone())
                        .set_tags(iam::tag_list(tags))
                ))
                .await
            }
            IamStep::SetTrustPolicy { role, policy } => {
                done(call!(self.iam.update_assume_role_policy().role_name(role).policy_document(policy.to_string())))
                    .await
            }
            IamStep::SetBoundary { role, boundary: Some(boundary) } => {
                done(call!(self.iam.put_role_permissions_boundary().role_name(role).permissions_boundary(boundary)))
                    .await
            }
            IamStep::SetBoundary { role, boundary: None } => {
                gone(call!(self.iam.delete_role_permissions_boundary().role_name(role))).await
            }
            IamStep::AttachPolicy { role, policy_arn } => {
                let result = done(call!(self.iam.attach_role_policy().role_name(role).policy_arn(policy_arn))).await;
                result.map_err(|error| explain_missing_policy(error, policy_arn))
            }
            IamStep::DetachPolicy { role, policy_arn } => {
                gone(call!(self.iam.detach_role_policy().role_name(role).policy_arn(policy_arn))).await
            }
            IamStep::PutInlinePolicy { role, name, policy } => {
                done(call!(
                    self.iam.put_role_policy().role_name(role).policy_name(name).policy_document(policy.to_string())
                ))
                .await
            }
            IamStep::DeleteInlinePolicy { role, name } => {
                gone(call!(self.iam.delete_role_policy().role_name(role).policy_name(name))).await
            }
            IamStep::DeleteRole { name } => gone(call!(self.iam.delete_role().role_name(name))).await,
            IamStep::CreateProfile { name, path, tags } => {
                let tags = iam::tag_list(tags);
                done(call!(self.iam.create_instance_profile().instance_profile_name(name).path(path).set_tags(tags)))
                    .await
            }
            IamStep::AddRoleToProfile { profile, role } => {
                done(call!(self.iam.add_role_to_instance_profile().instance_profile_name(profile).role_name(role)))
                    .await
            }
            IamStep::RemoveRoleFromProfile { profile, role } => {
                gone(call!(self.iam.remove_role_from_instance_profile().instance_profile_name(profile).role_name(role)))
                    .await
            }
            IamStep::DeleteProfile { name } => {
                gone(call!(self.iam.delete_instance_profile().instance_profile_name(name))).await
            }
            IamStep::CreateAccessEntry { principal_arn, entry_type, tags } => {
                done(call!(
                    self.eks
                        .create_access_entry()
                        .cluster_name(&self.name)
                        .principal_arn(principal_arn)
                        .r#type(entry_type.as_str())
                        .set_tags(eks::pairs(tags))
                ))
                .await
            }
            IamStep::DeleteAccessEntry { principal_arn } => {
                gone(call!(self.eks.delete_access_entry().cluster_name(&self.name).principal_arn(principal_arn))).await
            }
        }
    }
}
