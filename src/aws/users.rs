//! What uses a role or a launch template, read afresh before either is deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::cache::{Interest, MonotonicTime};
use super::connect::Connection;
use super::convert::GroupRecord;
use super::inventory::all_groups;
use super::observe::Reader;
use super::transport::{call, try_gather};
use super::{AwsError, ErrorKind, Freshness, Result};
use crate::api::{Kind, Tags, VersionChoice, iam_name};
use crate::model::{AwsState, Revision, RoleUser, RoleUses, TemplateRef, TemplateUser, tags};

const PROFILE_FILTER: &str = "iam-instance-profile.arn";

/// Instance profiles' ARNs, each with its name if the profile is one of `Access::profiles`.
type Profiles = BTreeMap<String, Option<String>>;

/// The region's Auto Scaling groups, and the cluster's managed groups, that launch from each template.
pub async fn of_templates(
    aws: &Connection,
    aws_state: &AwsState,
    ids: &BTreeSet<String>,
) -> Result<BTreeMap<String, Vec<TemplateUser>>> {
    let mut groups: Vec<_> = aws.find_scaling_groups(Vec::new()).await?.into_values().collect();
    if let Some(cluster) = aws_state.cluster.live() {
        groups.extend(all_groups(&Reader::fresh(aws), Kind::NodeGroup, &cluster.arn).await?);
    }
    let mut users: BTreeMap<_, _> = ids.iter().map(|id| (id.clone(), Vec::new())).collect();
    for group in groups {
        if let Some(template) = group.revision.template()
            && let Some(users) = users.get_mut(&template.id)
        {
            users.push(TemplateUser { group: group.revision.name.clone(), version: template.version });
        }
    }
    Ok(users)
}

pub async fn of_role(aws: &Connection, aws_state: &AwsState, role: &str, freshness: Freshness) -> Result<RoleUses> {
    let mut users = in_eks(aws, aws_state, role).await?;
    let known = |arn: &str| aws_state.access.profiles.iter().find(|it| it.name.eq_ignore_ascii_case(iam_name(arn)));
    let arns = aws.list_profiles_of(role).await?;
    let profiles: Profiles = arns.iter().map(|arn| (arn.clone(), known(arn).map(|it| it.name.clone()))).collect();
    users.extend(in_ec2(aws, &profiles).await?);
    users.sort_by(|a, b| a.resource.cmp(&b.resource));

    // A managed group's profile shows that group, whichever cluster and region it is in.
    let (of_eks, others): (Vec<_>, Vec<_>) = arns.iter().map(|arn| iam_name(arn)).partition(|it| is_made_by_eks(it));
    let mut elsewhere: Vec<_> = of_eks
        .iter()
        .map(|name| described(format!("the managed group with the instance profile {name}"), None))
        .collect();

    // Only drover's own profiles could be deleted, and not those that are known to be in use.
    let mut idle = profiles;
    idle.retain(|arn, name| {
        known(arn).is_some_and(|it| it.tags.contains_key(tags::OWNER)) && users.iter().all(|user| user.profile != *name)
    });
    if !idle.is_empty() {
        elsewhere.extend(in_other_regions(aws, &idle, Reader::starting_now(aws, freshness).recent).await?);
    }
    Ok(RoleUses { users, elsewhere, profiles: others.into_iter().map(str::to_owned).collect() })
}

fn user(revision: &Revision, profile: Option<String>) -> RoleUser {
    RoleUser { resource: revision.name.clone(), profile, tags: Tags::clone(&revision.tags) }
}

fn described(resource: String, profile: Option<String>) -> RoleUser {
    RoleUser { resource, profile, tags: Tags::new() }
}

/// The cluster's managed groups and Fargate profiles that have the role.
async fn in_eks(aws: &Connection, aws_state: &AwsState, role: &str) -> Result<Vec<RoleUser>> {
    let (reader, mut users) = (Reader::fresh(aws), Vec::new());
    let Some(cluster) = aws_state.cluster.live() else { return Ok(users) };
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
    for kind in [Kind::NodeGroup, Kind::FargateProfile] {
        let listing = reader.group_names(kind, &cluster.arn, reader.since).await?;
        let groups = reader.scan_groups(kind, &listing, Vec::new(), &interest).await?;
        users.extend(groups.values().filter(|group| has_role(group)).map(|group| user(&group.revision, None)));
    }
    Ok(users)
}

/// The Auto Scaling groups and instances of the cluster's region that have these profiles. It leaves out the Auto
/// Scaling groups behind the cluster's managed groups.
async fn in_ec2(aws: &Connection, profiles: &Profiles) -> Result<Vec<RoleUser>> {
    let mut users = Vec::new();
    if profiles.is_empty() {
        return Ok(users);
    }
    let mut groups: Vec<_> = aws.find_scaling_groups(Vec::new()).await?.into_values().collect();
    groups.retain(|group| group.revision.tags.get("eks:cluster-name") != Some(&aws.name));
    let found = try_gather(groups.iter().map(|it| launched_profile(aws, it.revision.template(), profiles))).await?;
    for (group, name) in groups.iter().zip(found) {
        users.extend(name.map(|name| user(&group.revision, name.clone())));
    }
    let mut by_name = BTreeMap::<_, Vec<String>>::new();
    profiles.iter().for_each(|(arn, name)| by_name.entry(name).or_default().push(arn.clone()));
    for (name, arns) in by_name {
        for (id, ec2) in aws.find_instances(PROFILE_FILTER, arns).await? {
            users.push(RoleUser { resource: id, profile: name.clone(), tags: ec2.tags.as_ref().clone() });
        }
    }
    Ok(users)
}

/// The users of these profiles in the other regions that the account has enabled.
async fn in_other_regions(aws: &Connection, profiles: &Profiles, since: MonotonicTime) -> Result<Vec<RoleUser>> {
    let regions = call!(aws.ec2.describe_regions()).await?.regions.into_iter().flatten();
    let regions = regions.filter_map(|region| region.region_name).filter(|region| *region != aws.region);
    let search = async |region: String| match in_region(&aws.in_region(&region), profiles, since).await {
        Ok(users) => Ok(users),
        Err(error) if is_closed_to_the_account(&error) => Ok(Vec::new()),
        Err(error) if error.is_passing() && error.code.is_some() => Err(error),
        Err(error) => {
            let unknown = format!("perhaps something in {region}, which cannot be read ({error}),");
            Ok(profiles.values().map(|name| described(unknown.clone(), name.clone())).collect())
        }
    };
    let found: Vec<Vec<RoleUser>> = try_gather(regions.map(search)).await?;
    Ok(found.concat())
}

/// The users of these profiles in one other region. Groups that are deleted together share its list of groups.
async fn in_region(aws: &Connection, profiles: &Profiles, since: MonotonicTime) -> Result<Vec<RoleUser>> {
    let (cache, region, mut users) = (&aws.account_cache, &aws.region, Vec::new());
    let list = async {
        let groups = aws.find_scaling_groups(Vec::new()).await?;
        Ok(groups.into_iter().map(|(name, group)| (name, group.revision.template().cloned())).collect())
    };
    let groups = cache.group_templates.get(region, since, list).await?;
    let found =
        try_gather(groups.iter().map(|(_, template)| launched_profile(aws, template.as_ref(), profiles))).await?;
    for ((group, _), name) in groups.iter().zip(found) {
        users.extend(name.map(|name| described(format!("{group} in {region}"), name.clone())));
    }
    for (arn, name) in profiles {
        let find = async { Ok(aws.find_instances(PROFILE_FILTER, vec![arn.clone()]).await?.into_keys().collect()) };
        let ids = cache.profile_instances.get(&(region.clone(), arn.clone()), since, find).await?;
        users.extend(ids.iter().map(|id| described(format!("{id} in {region}"), name.clone())));
    }
    Ok(users)
}

/// An organisation that keeps an account out of a region lets it launch nothing there either.
fn is_closed_to_the_account(error: &AwsError) -> bool {
    error.kind == ErrorKind::AccessDenied && error.message.contains("service control policy")
}

/// EKS names the instance profile of a managed group `eks-` and a UUID, and deletes it with the group.
fn is_made_by_eks(profile: &str) -> bool {
    profile
        .strip_prefix("eks-")
        .is_some_and(|id| id.len() == 36 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

/// The entry of `profiles` that a template version launches with.
async fn launched_profile<'a>(
    aws: &Connection,
    template: Option<&TemplateRef>,
    profiles: &'a Profiles,
) -> Result<Option<&'a Option<String>>> {
    let Some(launched) = launch_profile(aws, template).await? else { return Ok(None) };
    Ok(profiles.iter().find(|(arn, _)| iam_name(arn).eq_ignore_ascii_case(iam_name(&launched))).map(|(_, name)| name))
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
    Ok(cache
        .get(&key, if cache.was_found(&key) { MonotonicTime::EVER } else { MonotonicTime::now() }, read)
        .await?
        .flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_a_whole_uuid_is_taken_for_a_managed_group_s_profile() {
        let names = ["eks-0a1b2c3d-0a1b-2c3d-4e5f-0a1b2c3d4e5f", "eks-cafe", "eks-", "eks-workers"];
        assert_eq!(names.map(is_made_by_eks), [true, false, false, false]);
    }
}
