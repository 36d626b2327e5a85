//! Instances as they are cached. There are thousands, and those of one group have the same tags.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_ec2::types as ec2;
use jiff::Timestamp;

use super::{required, template, timestamp};
use crate::api::Tags;
use crate::aws::Result;
use crate::model::Ec2Instance;

/// Keeps one copy of each set of tags.
#[derive(Default)]
pub struct TagPool(BTreeSet<Arc<Tags>>);

impl TagPool {
    pub fn share(&mut self, tags: Option<Vec<ec2::Tag>>) -> Arc<Tags> {
        let tags = template::tags(tags);
        self.0.get(&tags).cloned().unwrap_or_else(|| {
            let tags = Arc::new(tags);
            self.0.insert(tags.clone());
            tags
        })
    }
}

#[derive(Debug)]
pub struct InstanceRecord {
    image_id: String,
    launched: Timestamp,
    dns_name: Option<String>,
    pub tags: Arc<Tags>,
    /// The ids of the volumes that are deleted with the instance.
    pub volume_ids: Vec<String>,
}

impl InstanceRecord {
    /// Converts an instance, and returns it with its id.
    pub fn of(instance: ec2::Instance, pool: &mut TagPool) -> Result<(String, Self)> {
        let disks = instance.block_device_mappings.iter().flatten().filter_map(|mapping| mapping.ebs.as_ref());
        let own = disks.filter(|disk| disk.delete_on_termination == Some(true));
        let record = Self {
            volume_ids: own.filter_map(|disk| disk.volume_id.clone()).collect(),
            image_id: required(instance.image_id, "an instance's image")?,
            launched: timestamp(instance.launch_time, "an instance's launch time")?,
            dns_name: instance.private_dns_name.filter(|name| !name.is_empty()),
            tags: pool.share(instance.tags),
        };
        Ok((required(instance.instance_id, "an instance's id")?, record))
    }

    /// Adds the tags of the instance's volumes. A volume whose tags are not known is taken to be deleted.
    pub fn ec2<'a>(&self, volume_tags: impl Fn(&String) -> Option<&'a Arc<Tags>>) -> Ec2Instance {
        let volumes = self.volume_ids.iter().filter_map(|id| Some((id.clone(), Tags::clone(volume_tags(id)?))));
        Ec2Instance {
            image_id: self.image_id.clone(),
            launched: self.launched,
            dns_name: self.dns_name.clone(),
            tags: Tags::clone(&self.tags),
            volumes: volumes.collect(),
        }
    }
}
