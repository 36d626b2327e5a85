//! Changes to launch templates.

use aws_sdk_ec2::types::{LaunchTemplateErrorCode, ResourceType, TagSpecification};

use super::deleted;
use crate::api::Tags;
use crate::aws::connect::Connection;
use crate::aws::convert::template;
use crate::aws::error::scrub;
use crate::aws::transport::call;
use crate::aws::{AwsError, ErrorKind, Result};
use crate::model::TemplateData;

/// The most template versions that EC2 deletes in one call (LT-19).
const VERSIONS_A_CALL: usize = 200;

impl Connection {
    pub(super) async fn create_template(
        &self,
        name: &str,
        description: &str,
        data: &TemplateData,
        tags: &Tags,
    ) -> Result<()> {
        let own =
            TagSpecification::builder().resource_type(ResourceType::LaunchTemplate).set_tags(template::tag_list(tags));
        call!(
            self.ec2
                .create_launch_template()
                .launch_template_name(name)
                .version_description(description)
                .launch_template_data(template::request(data))
                .tag_specifications(own.build())
        )
        .await
        .map(drop)
    }

    pub(super) async fn create_version(&self, id: &str, description: &str, data: &TemplateData) -> Result<()> {
        call!(
            self.ec2
                .create_launch_template_version()
                .launch_template_id(id)
                .version_description(description)
                .launch_template_data(template::request(data))
        )
        .await
        .map(drop)
    }

    pub(super) async fn prune_template(&self, id: &str, default: i64, versions: &[i64]) -> Result<()> {
        call!(self.ec2.modify_launch_template().launch_template_id(id).default_version(default.to_string())).await?;
        for versions in versions.chunks(VERSIONS_A_CALL) {
            let versions = Some(versions.iter().map(ToString::to_string).collect());
            let reply =
                call!(self.ec2.delete_launch_template_versions().launch_template_id(id).set_versions(versions)).await?;
            let mut errors =
                reply.unsuccessfully_deleted_launch_template_versions().iter().filter_map(|one| one.response_error());
            if let Some(error) =
                errors.find(|error| error.code != Some(LaunchTemplateErrorCode::LaunchTemplateVersionDoesNotExist))
            {
                return Err(AwsError {
                    kind: ErrorKind::Transient,
                    action: "ec2:DeleteLaunchTemplateVersions".to_owned(),
                    code: error.code().map(ToString::to_string),
                    message: scrub(error.message().unwrap_or_default()),
                });
            }
        }
        Ok(())
    }

    pub(super) async fn delete_template(&self, id: &str) -> Result<()> {
        deleted(call!(self.ec2.delete_launch_template().launch_template_id(id)).await, self.read_template(id)).await
    }
}
