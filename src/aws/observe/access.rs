//! The roles, instance profiles and access entries that bear on an object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;

use super::Reader;
use crate::api::{Kind, Tags, iam_name};
use crate::aws::Result;
use crate::aws::cache::{Interest, Listing, MonotonicTime, Resources, Scan};
use crate::model::{Access, AccessEntry, Cluster, GroupKind, Identity, InstanceProfile, Revision, Role, Template};
use crate::plan::Request;

/// Which resources of one kind to look for.
pub struct Wanted<'a> {
    /// Names to read even if no list shows them.
    pub named: BTreeSet<String>,
    /// A name that starts with one of these is a candidate, whose tags must be read.
    pub prefixes: &'a [&'a str],
    /// Decides whether a candidate is wanted, from its name and, if they are known, its tags.
    pub chosen: &'a (dyn Fn(&str, Option<&Tags>) -> bool + Sync),
    pub listed_since: MonotonicTime,
}

impl Reader<'_> {
    /// An Auto Scaling group's role is that of its template's instance profile.
    pub async fn add_roles(&self, revisions: &mut [Revision], templates: &[Template]) -> Result<()> {
        for revision in revisions {
            let GroupKind::SelfManaged(_) = revision.kind else { continue };
            let version = revision.template().and_then(|reference| {
                templates.iter().find(|template| template.id == reference.id)?.version(reference.version)
            });
            let Some(profile) = version.and_then(|(_, version)| version.data.instance_profile.as_deref()) else {
                continue;
            };
            let name = iam_name(profile).to_owned();
            let read = async { Ok(self.aws.read_profile(&name).await?.map(Arc::new)) };
            let profiles = &self.aws.account_cache.profiles;
            let profile = profiles.get(&name, self.due_or_recent(&name, profiles.was_found(&name)), read).await?;
            revision.role_arn = profile.and_then(|profile| profile.role_arn.clone());
        }
        Ok(())
    }

    pub(super) async fn access(
        &self,
        request: &Request,
        cluster: &Cluster,
        revisions: &[&Revision],
        templates: &[Template],
    ) -> Result<Access> {
        let identity = &request.identity;
        let iam = request.spec.as_ref().ok().map(|group| &group.iam);
        let identities = request.identities();
        let prefixes: Vec<_> = identities.iter().map(Identity::role_prefix).collect();
        let prefixes: Vec<_> = prefixes.iter().map(String::as_str).collect();
        let chosen = |name: &str, tags: Option<&Tags>| identity.could_name_role(name) || is_named_by(&identities, tags);
        let wanted = |named| Wanted { named, prefixes: &prefixes, chosen: &chosen, listed_since: self.shared() };

        let mut profiles = Vec::new();
        if identity.object.kind == Kind::SelfManagedNodeGroup {
            let versions = templates.iter().flat_map(|template| template.versions.values());
            let named = versions.filter_map(|version| version.data.instance_profile.as_deref());
            let named = names(named.chain(iam.and_then(|iam| iam.instance_profile_arn.as_deref())));
            profiles = self.profiles(wanted(named)).await?;
        }
        let mut arns: BTreeSet<String> = revisions.iter().filter_map(|revision| revision.role_arn.clone()).collect();
        arns.extend(request.reported_role.clone());
        arns.extend(profiles.iter().filter_map(|profile| profile.role_arn.clone()));
        let named = names(arns.iter().map(String::as_str).chain(iam.and_then(|iam| iam.role_arn.as_deref())));
        let roles = self.roles(wanted(named)).await?;

        let mut entries = Vec::new();
        if cluster.has_access_entries() {
            arns.extend(roles.iter().map(|role| role.arn.clone()));
            let role_names = names(arns.iter().map(String::as_str));
            // A deleted role's entry stays, under an ARN whose path is no longer known.
            let chosen =
                |arn: &str, tags: Option<&Tags>| role_names.contains(iam_name(arn)) || is_named_by(&identities, tags);
            let wanted = Wanted { named: arns, prefixes: &[""], chosen: &chosen, listed_since: self.shared() };
            entries = self.entries(wanted).await?;
        }
        Ok(Access { roles, profiles, entries, uses: BTreeMap::new() })
    }

    pub async fn roles(&self, wanted: Wanted<'_>) -> Result<Vec<Role>> {
        let (aws, cache) = (self.aws, &self.aws.account_cache);
        let listing = cache.role_names.get(&(), wanted.listed_since, Listing::of(aws.list_roles())).await?;
        let read = |name: String| async move { aws.read_role(&name).await }.boxed();
        self.find(&cache.roles, &listing, &wanted, |role| &role.tags, &read).await
    }

    pub async fn profiles(&self, wanted: Wanted<'_>) -> Result<Vec<InstanceProfile>> {
        let (aws, cache) = (self.aws, &self.aws.account_cache);
        let listing = cache.profile_names.get(&(), wanted.listed_since, Listing::of(aws.list_profiles())).await?;
        let read = |name: String| async move { aws.read_profile(&name).await }.boxed();
        self.find(&cache.profiles, &listing, &wanted, |profile| &profile.tags, &read).await
    }

    pub async fn entries(&self, wanted: Wanted<'_>) -> Result<Vec<AccessEntry>> {
        let (aws, cache) = (self.aws, &self.aws.cache);
        let listing = cache.principals.get(&(), wanted.listed_since, Listing::of(aws.list_principals())).await?;
        let read = |arn: String| async move { aws.read_access_entry(&arn).await }.boxed();
        self.find(&cache.access_entries, &listing, &wanted, |entry| &entry.tags, &read).await
    }

    async fn find<'r, V: Clone + Send + Sync>(
        &self,
        cache: &Resources<V>,
        listing: &Listing,
        wanted: &Wanted<'_>,
        tags: fn(&V) -> &Tags,
        read: &(dyn Fn(String) -> futures::future::BoxFuture<'r, Result<Option<V>>> + Sync),
    ) -> Result<Vec<V>> {
        let is_own =
            |name: &str, value: Option<&V>| wanted.named.contains(name) || (wanted.chosen)(name, value.map(tags));
        let interest = |name: &str, last: Option<&V>| match is_own(name, last) {
            true => Interest::Own(self.due_or_recent(&name, last.is_some())),
            false => Interest::Other(self.due(&name)),
        };
        let mut names = wanted.named.clone();
        for prefix in wanted.prefixes {
            names.extend(listing.starting_with(prefix).cloned());
            names.extend(cache.expected(prefix, |name, _| !listing.names.contains(name)));
        }
        let found = Scan { cache, listing, interest: &interest, read }.run(names).await?;
        Ok(found
            .into_iter()
            .filter(|(name, value)| is_own(name, Some(value)))
            .map(|(_, value)| V::clone(&value))
            .collect())
    }
}

fn names<'a>(arns: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    arns.map(|arn| iam_name(arn).to_owned()).collect()
}

fn is_named_by(identities: &[Identity], tags: Option<&Tags>) -> bool {
    tags.is_some_and(|tags| identities.iter().any(|identity| identity.is_named_by(tags)))
}
