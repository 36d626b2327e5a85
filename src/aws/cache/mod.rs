//! What has been read, by how widely it can be shared.

mod memo;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use self::memo::Memo;
pub use self::scan::{Interest, Resources, Scan};
use super::Result;
use super::convert::GroupRecord;
use super::convert::eks::UpdateRecord;
use super::convert::instance::MachineRecord;
use crate::api::{ClusterInfo, Kind, LifecycleHook, Tags};
use crate::model::{
    AccessEntry, Image, InstanceProfile, InstanceType, Release, ReleaseQuery, Role, Subnet, Template, TemplateVersion,
};

/// How long something that was written is looked for by name, since lists and reads can lag behind a write.
pub const LAG: Duration = Duration::from_secs(120);

/// Monotonic nanoseconds. Unlike an `Instant`, it reaches back to before the machine started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(i64);

impl Moment {
    /// Before every other moment: since then, any read will do.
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

    /// When `key` last fell due, if each key falls due once in `cycle` at a point of its own.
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
    pub began: Moment,
    pub names: BTreeSet<String>,
}

impl Listing {
    pub async fn of(list: impl Future<Output = Result<BTreeSet<String>>>) -> Result<Arc<Self>> {
        let began = Moment::now();
        Ok(Arc::new(Self { began, names: list.await? }))
    }
}

type Groups = Resources<GroupRecord>;
/// Not a map, which takes room for eleven however few it holds.
type Versions = Arc<[(i64, TemplateVersion)]>;

/// Declares a set of memos, so that none can be left out of `sweep`.
macro_rules! memos {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $memo:ty,)* }) => {
        #[derive(Default)]
        pub struct $name {
            $($(#[$doc])* pub $field: $memo,)*
        }

        impl $name {
            pub fn sweep(&self, since: Moment) {
                $(self.$field.sweep(since);)*
            }
        }
    };
}

memos!(ClusterCache {
    cluster: Memo<(), Option<ClusterInfo>>,
    /// When the last refresh of the whole cluster began.
    snapshot: Memo<(), Moment>,
    names: Memo<Kind, Arc<Listing>>,
    managed_groups: Groups,
    /// Managed groups' too.
    scaling_groups: Groups,
    fargate_profiles: Groups,
    /// The `rollout` tag that this process last wrote, by ARN or Auto Scaling group name.
    rollouts_written: Memo<String, Option<String>>,
    /// The id of the version update that this process last started, by group name.
    updates_started: Memo<String, String>,
    update_ids: Memo<String, BTreeSet<String>>,
    updates: Memo<String, UpdateRecord>,
    hooks: Memo<String, Vec<LifecycleHook>>,
    launch_failures: Memo<String, Option<String>>,
    machines: Resources<MachineRecord>,
    volumes: Resources<Tags>,
    /// The ids of the templates with this cluster's tag.
    tagged_templates: Memo<(), Arc<Listing>>,
    template_ids: Memo<String, Option<String>>,
    /// Without their versions.
    templates: Resources<Template>,
    /// With the template's latest version at the time.
    all_versions: Memo<String, (i64, Versions)>,
    versions: Memo<(String, i64), Option<Arc<TemplateVersion>>>,
    principals: Memo<(), Arc<Listing>>,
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

memos!(AccountCache {
    role_names: Memo<(), Arc<Listing>>,
    roles: Resources<Role>,
    profile_names: Memo<(), Arc<Listing>>,
    profiles: Resources<InstanceProfile>,
});

memos!(RegionCache {
    /// By VPC id.
    subnets: Memo<String, Arc<Vec<Subnet>>>,
    instance_types: Memo<String, Option<InstanceType>>,
    instance_type_names: Memo<(), Arc<Listing>>,
    images: Memo<String, Option<Image>>,
    releases: Memo<ReleaseQuery, Option<Release>>,
    /// The instance profile of each template version that exists.
    launch_profiles: Memo<(String, i64), Option<Option<String>>>,
});
