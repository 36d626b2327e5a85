//! Tagging, in each service's own way.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_autoscaling::types as asg;
use aws_sdk_ec2::types as ec2;

use crate::api::Tags;
use crate::aws::Result;
use crate::aws::cache::MonotonicTime;
use crate::aws::connect::Connection;
use crate::aws::convert::{eks, iam, template};
use crate::aws::transport::call;
use crate::model::Taggable;
use crate::model::state::StateTag;
use crate::model::tags::{SERVES, TAG_KEYS};

/// The most tags that Auto Scaling takes in one call (ASG-15).
pub const SCALING_TAGS_A_CALL: usize = 25;
const ROLLOUT: &str = StateTag::Rollout.as_str();
const EC2_IDS_A_CALL: usize = 500;

fn scaling_tag(group: &str, key: &str) -> asg::builders::TagBuilder {
    asg::Tag::builder().resource_type("auto-scaling-group").resource_id(group).key(key)
}

/// Converts tags for Auto Scaling, with `drover.dev/tag-keys` last. The cluster's tag always propagates at launch.
pub fn scaling_tags(group: &str, tags: &Tags, propagated: &BTreeSet<String>) -> Vec<asg::Tag> {
    let propagates = |key: &String| propagated.contains(key) || key.starts_with(SERVES);
    let tag = |(key, value)| {
        scaling_tag(group, String::as_str(key)).value(value).propagate_at_launch(propagates(key)).build()
    };
    let mut tags: Vec<_> = tags.iter().map(tag).collect();
    tags.sort_by_key(|tag| tag.key() == Some(TAG_KEYS));
    tags
}

impl Connection {
    pub(super) async fn tag(&self, resource: &Taggable, set: &Tags, remove: &BTreeSet<String>) -> Result<()> {
        if !remove.is_empty() {
            let mut keys = Vec::from_iter(remove.clone());
            keys.sort_by_key(|key| key == TAG_KEYS);
            self.remove_tags(resource, keys).await?;
        }
        if !set.is_empty() {
            self.set_tags(resource, set).await?;
        }
        if let Taggable::Eks(group) | Taggable::ScalingGroup(group) = resource
            && (set.contains_key(ROLLOUT) || remove.contains(ROLLOUT))
        {
            self.cache.rollouts_written.put(group, MonotonicTime::now(), set.get(ROLLOUT).cloned());
        }
        Ok(())
    }

    async fn remove_tags(&self, resource: &Taggable, keys: Vec<String>) -> Result<()> {
        match resource {
            Taggable::Eks(arn) => {
                drop(call!(self.eks.untag_resource().resource_arn(arn).set_tag_keys(Some(keys))).await?)
            }
            Taggable::ScalingGroup(name) => {
                for keys in keys.chunks(SCALING_TAGS_A_CALL) {
                    let tags = keys.iter().map(|key| scaling_tag(name, key).build()).collect();
                    call!(self.scaling.delete_tags().set_tags(Some(tags))).await?;
                }
            }
            Taggable::Ec2(ids) => {
                let tags: Vec<_> = keys.into_iter().map(|key| ec2::Tag::builder().key(key).build()).collect();
                for ids in ids.chunks(EC2_IDS_A_CALL) {
                    call!(self.ec2.delete_tags().set_resources(Some(ids.to_vec())).set_tags(Some(tags.clone())))
                        .await?;
                }
            }
            Taggable::Role(name) => drop(call!(self.iam.untag_role().role_name(name).set_tag_keys(Some(keys))).await?),
            Taggable::InstanceProfile(name) => {
                call!(self.iam.untag_instance_profile().instance_profile_name(name).set_tag_keys(Some(keys))).await?;
            }
        }
        Ok(())
    }

    async fn set_tags(&self, resource: &Taggable, tags: &Tags) -> Result<()> {
        match resource {
            Taggable::Eks(arn) => {
                drop(call!(self.eks.tag_resource().resource_arn(arn).set_tags(eks::pairs(tags))).await?)
            }
            Taggable::ScalingGroup(name) => {
                let read = async { Ok(self.read_scaling_group(name).await?.map(Arc::new)) };
                let live = self.cache.scaling_groups.get(name, MonotonicTime::ago(self.period), read).await?;
                let propagated = live.as_ref().and_then(|live| live.revision.scaling_group()).map(|it| &it.propagated);
                self.put_scaling_tags(&scaling_tags(name, tags, propagated.unwrap_or(&BTreeSet::new()))).await?;
            }
            Taggable::Ec2(ids) => {
                for ids in ids.chunks(EC2_IDS_A_CALL) {
                    call!(self.ec2.create_tags().set_resources(Some(ids.to_vec())).set_tags(template::tag_list(tags)))
                        .await?;
                }
            }
            Taggable::Role(name) => {
                drop(call!(self.iam.tag_role().role_name(name).set_tags(iam::tag_list(tags))).await?)
            }
            Taggable::InstanceProfile(name) => {
                call!(self.iam.tag_instance_profile().instance_profile_name(name).set_tags(iam::tag_list(tags)))
                    .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn put_scaling_tags(&self, tags: &[asg::Tag]) -> Result<()> {
        for tags in tags.chunks(SCALING_TAGS_A_CALL) {
            call!(self.scaling.create_or_update_tags().set_tags(Some(tags.to_vec()))).await?;
        }
        Ok(())
    }
}
