//! Questions about a whole cluster, always answered afresh.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::cache::{Interest, MonotonicTime};
use super::connect::Connection;
use super::convert::GroupRecord;
use super::observe::{Reader, Wanted, references, tagged};
use super::read::tag_filter;
use super::transport::try_gather;
use super::{AwsError, ErrorKind, Inventory, Owned, ResourceKind, Result};
use crate::api::{Kind, Tags, VersionChoice, iam_name};
use crate::model::tags::{self, MANAGED_BY};
use crate::model::{AwsState, Cluster, Revision, RoleUser, RoleUses, TemplateRef};

const ROLE_PREFIX: &str = "drover-";

async fn all_groups(reader: &Reader<'_>, kind: Kind, cluster_arn: &str) -> Result<Vec<Arc<GroupRecord>>> {
    let listing = reader.group_names(kind, cluster_arn, reader.since).await?;
    let groups = reader.scan_groups(kind, &listing, Vec::new(), &|_, _| Interest::Own(reader.since)).await?;
    Ok(groups.into_values().collect())
}

pub async fn inventory(aws: &Connection) -> Result<Inventory> {
    let reader = Reader::fresh(aws);
    let Cluster::Live(cluster) = reader.cluster().await? else {
        return Err(AwsError::new(ErrorKind::ClusterNotFound, format!("EKS no longer has the cluster {}", aws.name)));
    };
    let mut records = all_groups(&reader, Kind::NodeGroup, &cluster.arn).await?;
    let serving = ("tag-key".to_owned(), format!("{}{}", tags::SERVES, cluster.name));
    let mut scaling = reader.find_scaling_groups(vec![serving]).await?;
    scaling.extend(reader.find_scaling_groups(vec![tagged(tags::CLUSTER, &cluster.arn)]).await?);
    for backing in records.iter().filter_map(|group| group.backing.as_ref()) {
        scaling.remove(backing);
    }
    scaling.retain(|_, group| !group.revision.tags.contains_key(MANAGED_BY));
    records.extend(scaling.into_values());
    records.extend(all_groups(&reader, Kind::FargateProfile, &cluster.arn).await?);

    let mut revisions = reader.revisions(records).await?;
    let templates = reader.templates(Vec::new(), &references(&revisions)).await?;
    reader.add_roles(&mut revisions, &templates).await?;
    let subnets = reader.subnets(&cluster.vpc_id, reader.since).await?;
    let versions = templates.iter().flat_map(|template| template.versions.values());
    let image_ids: BTreeSet<_> =
        versions.filter_map(|version| version.data.image_id.clone()).filter(|id| id.starts_with("ami-")).collect();
    // With no id, EC2 would list every public image.
    let images = if image_ids.is_empty() { HashMap::new() } else { aws.read_images(Vec::from_iter(image_ids)).await? };
    Ok(Inventory { cluster: *cluster, subnets, revisions, templates, images: images.into_iter().collect() })
}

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
        for revision in reader.revisions(groups).await? {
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
        |candidate| Wanted { named: BTreeSet::new(), candidate, chosen: &|_, _| true, listed_since: reader.since };
    if cluster.has_access_entries() {
        for entry in reader.entries(wanted(&|_| true)).await? {
            owned.push(plain(ResourceKind::AccessEntry, entry.principal_arn, entry.tags));
        }
    }
    for profile in reader.profiles(wanted(&has_prefix)).await? {
        owned.push(plain(ResourceKind::InstanceProfile, profile.name, profile.tags));
    }
    for role in reader.roles(wanted(&has_prefix)).await? {
        owned.push(plain(ResourceKind::Role, role.name, role.tags));
    }
    owned.retain(|resource| is_owned(&resource.tags, owner, cluster.arn()));
    owned.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    Ok(owned)
}

fn has_prefix(name: &str) -> bool {
    name.starts_with(ROLE_PREFIX)
}

pub async fn role_uses(
    aws: &Connection,
    aws_state: &AwsState,
    role_names: &BTreeSet<String>,
) -> Result<BTreeMap<String, RoleUses>> {
    let mut uses = BTreeMap::new();
    for role in role_names {
        uses.insert(role.clone(), Box::pin(users_of(aws, aws_state, role)).await?);
    }
    Ok(uses)
}

async fn users_of(aws: &Connection, aws_state: &AwsState, role: &str) -> Result<RoleUses> {
    let reader = Reader::fresh(aws);
    let user = |revision: &Revision, profile| RoleUser {
        resource: revision.name.clone(),
        profile,
        tags: Tags::clone(&revision.tags),
    };
    let has_role = |group: &GroupRecord| {
        group.revision.role_arn.as_deref().is_some_and(|arn| iam_name(arn).eq_ignore_ascii_case(role))
    };
    // A group's role never changes, but someone else's name may have passed to a new group. drover's do not.
    let interest = |_: &str, last: Option<&GroupRecord>| match last {
        Some(last) if !has_role(last) && last.revision.tags.contains_key(tags::OWNER) => {
            Interest::Other(MonotonicTime::EVER)
        }
        _ => Interest::Own(reader.since),
    };
    let mut users = Vec::new();
    let eks_kinds: &[Kind] =
        if aws_state.cluster.live().is_none() { &[] } else { &[Kind::NodeGroup, Kind::FargateProfile] };
    for &kind in eks_kinds {
        let listing = reader.group_names(kind, aws_state.cluster.arn(), reader.since).await?;
        let groups = reader.scan_groups(kind, &listing, Vec::new(), &interest).await?;
        users.extend(groups.values().filter(|group| has_role(group)).map(|group| user(&group.revision, None)));
    }

    let profiles = aws.list_profiles_of(role).await?;
    if profiles.is_empty() {
        return Ok(RoleUses { users, profiles });
    }
    let known = |arn: &str| {
        let mut known = aws_state.access.profiles.iter().map(|profile| &profile.name);
        known.find(|name| name.eq_ignore_ascii_case(iam_name(arn))).cloned()
    };
    let mut groups: Vec<_> = aws.find_scaling_groups(Vec::new()).await?.into_values().collect();
    groups.retain(|group| group.revision.tags.get("eks:cluster-name") != Some(&aws.name));
    let launched = try_gather(groups.iter().map(|group| launch_profile(aws, group.revision.template()))).await?;
    for (group, profile) in groups.iter().zip(launched) {
        let holds_role =
            |profile: &String| profiles.iter().any(|arn| iam_name(arn).eq_ignore_ascii_case(iam_name(profile)));
        users.extend(profile.filter(holds_role).map(|profile| user(&group.revision, known(&profile))));
    }
    let mut by_profile = BTreeMap::<_, Vec<String>>::new();
    profiles.iter().for_each(|arn| by_profile.entry(known(arn)).or_default().push(arn.clone()));
    for (profile, arns) in by_profile {
        for (id, ec2) in aws.find_instances("iam-instance-profile.arn", arns).await? {
            users.push(RoleUser { resource: id, profile: profile.clone(), tags: ec2.tags.as_ref().clone() });
        }
    }
    users.sort_by(|a, b| a.resource.cmp(&b.resource));
    let names = profiles.iter().map(|arn| iam_name(arn).to_owned());
    Ok(RoleUses { users, profiles: names.filter(|name| !is_made_by_eks(name)).collect() })
}

/// EKS names the instance profile of a managed group `eks-` and a UUID, and deletes it with the group.
fn is_made_by_eks(profile: &str) -> bool {
    profile.strip_prefix("eks-").is_some_and(|id| id.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

/// The instance profile of a template version. A numbered version never changes (LT-17).
async fn launch_profile(aws: &Connection, template: Option<&TemplateRef>) -> Result<Option<String>> {
    let Some(TemplateRef { id, version }) = template else { return Ok(None) };
    let read = async {
        let found = aws.read_versions(id, Some(*version)).await?.into_values().next();
        Ok(found.map(|version| version.data.instance_profile))
    };
    let VersionChoice::Number(number) = version else { return Ok(read.await?.flatten()) };
    let (cache, key) = (&aws.region_cache.launch_profiles, (id.clone(), *number));
    let exists = cache.last(&key).is_some_and(|(_, version)| version.is_some());
    Ok(cache.get(&key, if exists { MonotonicTime::EVER } else { MonotonicTime::now() }, read).await?.flatten())
}
