//! Changes to managed groups and Fargate profiles.

use std::sync::Arc;

use aws_sdk_eks::types::{RemoteAccessConfig, UpdateLabelsPayload, UpdateTaintsPayload};
use sha2::{Digest, Sha256};

use super::deleted;
use crate::api::Kind;
use crate::aws::Result;
use crate::aws::cache::MonotonicTime;
use crate::aws::connect::Connection;
use crate::aws::convert::{GroupRecord, eks, unless_empty};
use crate::aws::transport::call;
use crate::model::{ManagedConfigChange, ManagedVersionChange, NewFargateProfile, NewManagedGroup, Resize, Sizes};

impl Connection {
    pub(super) async fn create_managed_group(&self, group: &NewManagedGroup) -> Result<()> {
        let Sizes { min, max, desired } = group.sizes;
        let ssh = group.remote_access.clone().map(|access| {
            let sources = unless_empty(access.source_security_group_ids);
            RemoteAccessConfig::builder().set_ec2_ssh_key(access.key_name).set_source_security_groups(sources).build()
        });
        let reply = call!(
            self.eks
                .create_nodegroup()
                .cluster_name(&self.name)
                .nodegroup_name(&group.name)
                .node_role(&group.role_arn)
                .set_subnets(Some(Vec::from_iter(group.subnet_ids.clone())))
                .scaling_config(eks::scaling_config(Resize { min, max, desired: Some(desired) }))
                .set_instance_types(unless_empty(group.instance_types.clone()))
                .capacity_type(group.capacity_type.as_str().into())
                .set_ami_type(group.ami_type.map(|kind| kind.as_str().into()))
                .set_version(group.version.map(String::from))
                .set_release_version(group.release_version.clone())
                .set_launch_template(group.template.as_ref().map(eks::template_specification))
                .set_disk_size(group.disk_size)
                .set_remote_access(ssh)
                .set_labels(eks::pairs(&group.labels))
                .set_taints(eks::taint_list(&group.taints))
                .set_update_config(eks::update_config(group.max_unavailable, group.update_strategy.as_deref()))
                .set_node_repair_config(group.node_repair.as_ref().map(eks::repair_config))
                .set_warm_pool_config(group.warm_pool.as_ref().map(eks::warm_pool_config))
                .set_tags(eks::pairs(&group.tags))
        )
        .await?;
        self.remember(Kind::NodeGroup, reply.nodegroup.map(eks::managed_group));
        Ok(())
    }

    /// Caches the reply to a create, so that other objects see the new group before EKS describes it.
    fn remember(&self, kind: Kind, created: Option<Result<GroupRecord>>) {
        if let Some(Ok(group)) = created {
            self.cache.groups(kind).put(&group.revision.name.clone(), MonotonicTime::now(), Some(Arc::new(group)));
        }
    }

    pub(super) async fn update_managed_config(&self, name: &str, change: &ManagedConfigChange) -> Result<()> {
        let labels = UpdateLabelsPayload::builder()
            .set_add_or_update_labels(eks::pairs(&change.set_labels))
            .set_remove_labels(unless_empty(change.remove_labels.clone()))
            .build();
        let taints = UpdateTaintsPayload::builder()
            .set_add_or_update_taints(eks::taint_list(&change.set_taints))
            .set_remove_taints(eks::taint_list(&change.remove_taints))
            .build();
        let reply = call!(
            self.eks
                .update_nodegroup_config()
                .cluster_name(&self.name)
                .nodegroup_name(name)
                .set_scaling_config(change.sizes.map(eks::scaling_config))
                .set_labels(Some(labels).filter(|labels| *labels != UpdateLabelsPayload::builder().build()))
                .set_taints(Some(taints).filter(|taints| *taints != UpdateTaintsPayload::builder().build()))
                .set_update_config(eks::update_config(change.max_unavailable, change.update_strategy.as_deref()))
                .set_node_repair_config(change.node_repair.as_ref().map(eks::repair_config))
                .set_warm_pool_config(change.warm_pool.as_ref().map(eks::warm_pool_config))
        )
        .await?;
        if let Some(id) = reply.update.and_then(|update| update.id) {
            self.cache.configs_started.put(&name.to_owned(), MonotonicTime::now(), (id, change.clone()));
        }
        Ok(())
    }

    pub(super) async fn update_managed_version(&self, name: &String, change: &ManagedVersionChange) -> Result<()> {
        // Hashed, since EKS takes only 33 to 126 characters (EKS-11).
        let token = hex::encode(Sha256::digest(format!("{}/{name}/{}", self.name, change.token)));
        let reply = call!(
            self.eks
                .update_nodegroup_version()
                .cluster_name(&self.name)
                .nodegroup_name(name)
                .set_version(change.version.map(String::from))
                .set_release_version(change.release_version.clone())
                .set_launch_template(change.template.as_ref().map(eks::template_specification))
                .force(change.force)
                .client_request_token(token)
        )
        .await?;
        if let Some(id) = reply.update.and_then(|update| update.id) {
            self.cache.updates_started.put(name, MonotonicTime::now(), id);
        }
        Ok(())
    }

    pub(super) async fn delete_managed_group(&self, name: &String) -> Result<()> {
        self.cache.updates_started.invalidate(name);
        self.cache.configs_started.invalidate(name);
        let result = call!(self.eks.delete_nodegroup().cluster_name(&self.name).nodegroup_name(name)).await;
        deleted(result, self.read_managed_group(name)).await
    }

    pub(super) async fn create_fargate_profile(&self, profile: &NewFargateProfile) -> Result<()> {
        let selectors = profile.selectors.iter().map(eks::selector).collect();
        let reply = call!(
            self.eks
                .create_fargate_profile()
                .cluster_name(&self.name)
                .fargate_profile_name(&profile.name)
                .pod_execution_role_arn(&profile.role_arn)
                .set_subnets(unless_empty(profile.subnet_ids.clone()))
                .set_selectors(Some(selectors))
                .set_tags(eks::pairs(&profile.tags))
        )
        .await?;
        self.remember(Kind::FargateProfile, reply.fargate_profile.map(eks::fargate_profile));
        Ok(())
    }

    pub(super) async fn delete_fargate_profile(&self, name: &str) -> Result<()> {
        let result = call!(self.eks.delete_fargate_profile().cluster_name(&self.name).fargate_profile_name(name)).await;
        deleted(result, self.read_fargate_profile(name)).await
    }
}
