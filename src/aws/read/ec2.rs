//! Reads of launch templates, instances and volumes. Filters stand in for lists of ids, where one unknown id would
//! fail the whole call.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use aws_sdk_ec2::types::{self as ec2, Filter};

use super::FILTER_VALUES;
use crate::api::{Tags, VersionChoice};
use crate::aws::Result;
use crate::aws::connect::Connection;
use crate::aws::convert::instance::{InstanceRecord, TagPool};
use crate::aws::convert::{required, template};
use crate::aws::error::OrAbsent;
use crate::aws::transport::pages;
use crate::model::{Template, TemplateVersion};

pub fn filter<T: Into<String>>(name: &str, values: impl IntoIterator<Item = T>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(Into::into).collect())).build()
}

pub fn tag_filter(key: &str, value: &str) -> Filter {
    filter(&format!("tag:{key}"), [value])
}

impl Connection {
    /// Finds the launch templates that match the filters, without their versions.
    pub async fn find_templates(&self, filters: Vec<Filter>) -> Result<Vec<Template>> {
        let pages =
            pages!(self.ec2.describe_launch_templates().set_filters(Some(filters.clone())).max_results(200)).await?;
        pages.into_iter().flat_map(|page| page.launch_templates).flatten().map(template::head).collect()
    }

    pub async fn read_templates_named(&self, names: &[String]) -> Result<Vec<Template>> {
        let mut templates = Vec::new();
        for names in names.chunks(FILTER_VALUES) {
            templates.extend(self.find_templates(vec![filter("launch-template-name", names)]).await?);
        }
        Ok(templates)
    }

    pub async fn read_template(&self, id: &str) -> Result<Option<Template>> {
        let pages = pages!(self.ec2.describe_launch_templates().launch_template_ids(id)).await.or_absent()?;
        pages
            .into_iter()
            .flatten()
            .flat_map(|page| page.launch_templates)
            .flatten()
            .next()
            .map(template::head)
            .transpose()
    }

    /// Reads the version of a template that `only` names, or else all its versions.
    pub async fn read_versions(&self, id: &str, only: Option<VersionChoice>) -> Result<BTreeMap<i64, TemplateVersion>> {
        let only = only.map(|version| vec![version.to_string()]);
        let pages =
            pages!(self.ec2.describe_launch_template_versions().launch_template_id(id).set_versions(only.clone()));
        let pages = pages.await.or_absent()?.into_iter().flatten();
        pages.flat_map(|page| page.launch_template_versions).flatten().map(template::version).collect()
    }

    /// Instances that have not begun to terminate, by id, whose `field` has one of `values`.
    pub async fn find_instances(
        &self,
        field: &str,
        values: Vec<String>,
    ) -> Result<HashMap<String, Arc<InstanceRecord>>> {
        let (mut ec2_instances, mut pool) = (HashMap::new(), TagPool::default());
        for values in values.chunks(FILTER_VALUES) {
            let live = filter("instance-state-name", ["pending", "running", "stopping", "stopped"]);
            let filters = vec![filter(field, values), live];
            let pages =
                pages!(self.ec2.describe_instances().set_filters(Some(filters.clone())).max_results(1000)).await?;
            let reservations = pages.into_iter().flat_map(|page| page.reservations).flatten();
            for instance in reservations.flat_map(|reservation: ec2::Reservation| reservation.instances).flatten() {
                let (id, ec2) = InstanceRecord::of(instance, &mut pool)?;
                ec2_instances.insert(id, Arc::new(ec2));
            }
        }
        Ok(ec2_instances)
    }

    pub async fn read_volume_tags(&self, ids: Vec<String>) -> Result<HashMap<String, Arc<Tags>>> {
        let (mut volumes, mut pool) = (HashMap::new(), TagPool::default());
        for ids in ids.chunks(FILTER_VALUES) {
            let pages = pages!(self.ec2.describe_volumes().filters(filter("volume-id", ids)).max_results(500)).await?;
            for volume in pages.into_iter().flat_map(|page| page.volumes).flatten() {
                volumes.insert(required(volume.volume_id, "a volume's id")?, pool.share(volume.tags));
            }
        }
        Ok(volumes)
    }
}
