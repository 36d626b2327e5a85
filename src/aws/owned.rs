//! What carries one owner's tags in a cluster, always read afresh.

use std::collections::BTreeSet;

use super::connect::Connection;
use super::inventory::all_groups;
use super::observe::{Reader, Wanted};
use super::read::tag_filter;
use super::{Owned, ResourceKind, Result};
use crate::api::{Kind, Tags};
use crate::model::Cluster;
use crate::model::tags::{self, MANAGED_BY};

const ROLE_PREFIX: &str = "drover-";

fn is_owned(tags: &Tags, owner: &str, cluster_arn: &str) -> bool {
    [(tags::OWNER, owner), (tags::CLUSTER, cluster_arn)]
        .iter()
        .all(|(key, value)| tags.get(*key).is_some_and(|it| it == value))
}

fn plain(kind: ResourceKind, name: String, tags: Tags) -> Owned {
    Owned { kind, id: name.clone(), name, tags, instances: 0 }
}

pub async fn owned_groups(aws: &Connection, owner: &str) -> Result<Vec<Owned>> {
    let reader = Reader::fresh(aws);
    let cluster = reader.cluster().await?;
    groups_of(&reader, owner, &cluster).await
}

async fn groups_of(reader: &Reader<'_>, owner: &str, cluster: &Cluster) -> Result<Vec<Owned>> {
    let cluster_arn = cluster.arn();
    let mut owned = Vec::new();
    for (kind, resource) in [
        (Kind::NodeGroup, ResourceKind::ManagedGroup),
        (Kind::SelfManagedNodeGroup, ResourceKind::ScalingGroup),
        (Kind::FargateProfile, ResourceKind::FargateProfile),
    ] {
        if cluster.live().is_none() && kind != Kind::SelfManagedNodeGroup {
            continue;
        }
        let mut groups = all_groups(reader, kind, cluster_arn).await?;
        groups.retain(|group| {
            is_owned(&group.revision.tags, owner, cluster_arn) && !group.revision.tags.contains_key(MANAGED_BY)
        });
        for revision in reader.revisions(&groups).await? {
            let instances = revision.all_instances().count();
            owned.push(Owned { instances, ..plain(resource, revision.name, Tags::clone(&revision.tags)) });
        }
    }
    Ok(owned)
}

pub async fn owned(aws: &Connection, owner: &str) -> Result<Vec<Owned>> {
    let reader = Reader::fresh(aws);
    let cluster = reader.cluster().await?;
    let mut owned = groups_of(&reader, owner, &cluster).await?;
    for template in aws.find_templates(vec![tag_filter(tags::CLUSTER, cluster.arn())]).await? {
        owned.push(Owned { id: template.id, ..plain(ResourceKind::Template, template.name, template.tags) });
    }
    let wanted =
        |prefixes| Wanted { named: BTreeSet::new(), prefixes, chosen: &|_, _| true, listed_since: reader.since };
    if cluster.has_access_entries() {
        for entry in reader.entries(wanted(&[""])).await? {
            owned.push(plain(ResourceKind::AccessEntry, entry.principal_arn, entry.tags));
        }
    }
    for profile in reader.profiles(wanted(&[ROLE_PREFIX])).await? {
        owned.push(plain(ResourceKind::InstanceProfile, profile.name, profile.tags));
    }
    for role in reader.roles(wanted(&[ROLE_PREFIX])).await? {
        owned.push(plain(ResourceKind::Role, role.name, role.tags));
    }
    owned.retain(|resource| is_owned(&resource.tags, owner, cluster.arn()));
    owned.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    Ok(owned)
}
