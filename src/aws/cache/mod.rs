//! What has been read, by how widely it can be shared.

mod entries;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use self::entries::Cache;
pub use self::scan::{Interest, Resources, Scan};
use super::Result;
use super::convert::GroupRecord;
use super::convert::eks::UpdateRecord;
use super::convert::instance::InstanceRecord;
use crate::api::{ClusterInfo, Kind, LifecycleHook, NewAuthority, Tags};
use crate::model::{
    AccessEntry, Image, InstanceProfile, InstanceType, ManagedConfigChange, Release, ReleaseQuery, Role, Subnet,
    TaggedSecurityGroup, Template, TemplateRef, TemplateVersion, Unmanaged,
};

/// How long something that was written is looked for by name, since lists and reads can lag behind a write.
pub const LAG: Duration = Duration::from_secs(120);

/// Monotonic nanoseconds. Unlike an `Instant`, it can stand for a time before the host booted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MonotonicTime(i64);

impl MonotonicTime {
    /// The earliest time. As the bound on a read's age, it accepts any read.
    pub const EVER: Self = Self(i64::MIN);

    pub fn now() -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(nanoseconds(START.elapsed()))
    }

    pub fn ago(age: Duration) -> Self {
        Self(Self::now().0.saturating_sub(nanoseconds(age)))
    }

    pub fn plus(self, time: Duration) -> Self {
        Self(self.0.saturating_add(nanoseconds(time)))
    }

    /// When `key` was last due to be read. Each key is due once in `cycle`, at an offset from its hash, which spreads
    /// the reads out.
    pub fn last_due(self, key: &impl Hash, cycle: Duration) -> Self {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let cycle = nanoseconds(cycle).max(1);
        let phase = hasher.finish().cast_signed().rem_euclid(cycle);
        Self(self.0.saturating_sub(self.0.saturating_sub(phase).rem_euclid(cycle)))
    }
}

fn nanoseconds(time: Duration) -> i64 {
    i64::try_from(time.as_nanos()).unwrap_or(i64::MAX)
}

/// The names that a list call gave.
#[derive(Debug)]
pub struct Listing {
    pub began: MonotonicTime,
    pub names: BTreeSet<String>,
}

impl Listing {
    pub async fn of(list: impl Future<Output = Result<BTreeSet<String>>>) -> Result<Arc<Self>> {
        let began = MonotonicTime::now();
        Ok(Arc::new(Self { began, names: list.await? }))
    }

    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &String> {
        self.names.range(prefix.to_owned()..).take_while(move |name| name.starts_with(prefix))
    }
}

type Groups = Resources<GroupRecord>;
/// A template's versions by number. It is a slice, because a `BTreeMap` allocates room for eleven entries at least.
type Versions = Arc<[(i64, TemplateVersion)]>;

/// Declares a struct of caches, so that none can be left out of `sweep`.
macro_rules! caches {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $cache:ty,)* }) => {
        #[derive(Default)]
        pub struct $name {
            $($(#[$doc])* pub $field: $cache,)*
        }

        impl $name {
            pub fn sweep(&self, since: MonotonicTime) {
                $(self.$field.sweep(since);)*
            }
        }
    };
}

caches!(ClusterCache {
    cluster: Cache<(), Option<ClusterInfo>>,
    /// By the cluster's bundle of certificates.
    new_authority: Cache<String, Option<Result<NewAuthority, String>>>,
    /// When the last refresh of the whole cluster began.
    snapshot: Cache<(), MonotonicTime>,
    names: Cache<Kind, Arc<Listing>>,
    managed_groups: Groups,
    /// Auto Scaling groups, including those of managed groups.
    scaling_groups: Groups,
    fargate_profiles: Groups,
    /// The Auto Scaling groups that have one of an object's names, by the first of these names.
    probed_names: Cache<String, Vec<String>>,
    /// The `rollout` tag that this process last wrote, by ARN or Auto Scaling group name.
    rollouts_written: Cache<String, Option<String>>,
    /// The id of the version update that this process last started, by group name.
    updates_started: Cache<String, String>,
    /// The id and the contents of the configuration update that this process last started, by group name.
    configs_started: Cache<String, (String, ManagedConfigChange)>,
    update_ids: Cache<String, BTreeSet<String>>,
    updates: Cache<String, UpdateRecord>,
    hooks: Cache<String, Vec<LifecycleHook>>,
    attachments: Cache<String, Vec<Unmanaged>>,
    launch_failures: Cache<String, Option<String>>,
    ec2_instances: Resources<InstanceRecord>,
    volumes: Resources<Tags>,
    /// The ids of the templates with this cluster's tag.
    tagged_templates: Cache<(), Arc<Listing>>,
    /// The searches for templates by an object's tags. What they find goes into `templates`.
    template_searches: Cache<String, ()>,
    template_ids: Cache<String, Option<String>>,
    /// Launch templates, without their versions.
    templates: Resources<Template>,
    /// All versions of each template, with the number of its latest version when they were read.
    all_versions: Cache<String, (i64, Versions)>,
    versions: Cache<(String, i64), Option<Arc<TemplateVersion>>>,
    security_groups: Cache<(), Vec<TaggedSecurityGroup>>,
    principals: Cache<(), Arc<Listing>>,
    access_entries: Resources<AccessEntry>,
});

impl ClusterCache {
    pub fn groups(&self, kind: Kind) -> &Groups {
        match kind {
            Kind::NodeGroup => &self.managed_groups,
            Kind::SelfManagedNodeGroup => &self.scaling_groups,
            Kind::FargateProfile => &self.fargate_profiles,
        }
    }
}

caches!(AccountCache {
    role_names: Cache<(), Arc<Listing>>,
    roles: Resources<Role>,
    profile_names: Cache<(), Arc<Listing>>,
    profiles: Resources<InstanceProfile>,
    /// By a region and an instance profile's ARN, the ids of the instances that have the profile.
    profile_instances: Cache<(String, String), Vec<String>>,
    /// By region, the name and the launch template of every Auto Scaling group.
    group_templates: Cache<String, Arc<[(String, Option<TemplateRef>)]>>,
});

caches!(RegionCache {
    /// The subnets of each VPC, by its id.
    subnets: Cache<String, Arc<Vec<Subnet>>>,
    instance_types: Cache<String, Option<InstanceType>>,
    instance_type_names: Cache<(), Arc<Listing>>,
    images: Cache<String, Option<Image>>,
    releases: Cache<ReleaseQuery, Option<Release>>,
    /// The instance profile of each template version that exists.
    launch_profiles: Cache<(String, i64), Option<Option<String>>>,
});
