//! Gathers what the groups of the management cluster show of their releases.

use super::objects::StoredGroup;
use crate::api::TargetCluster;
use crate::plan::{EarlierCluster, EarlierGroup};
use crate::resolve;

pub fn of_cluster<'a>(cluster: &TargetCluster, groups: impl IntoIterator<Item = &'a StoredGroup>) -> EarlierCluster {
    let name = cluster.metadata.name.clone().unwrap_or_default();
    let own = groups.into_iter().filter(|group| group.object.cluster() == name);
    let groups = own.filter_map(|group| EarlierGroup::of(group.object.object_ref(), &group.status)).collect();
    EarlierCluster { name, blocked: cluster.spec.releases.blocked.clone(), groups }
}

/// The clusters that go before `cluster`, or why there can be none.
pub fn earlier_clusters(
    cluster: &TargetCluster,
    all: &[&TargetCluster],
    groups: &[&StoredGroup],
) -> Result<Vec<EarlierCluster>, String> {
    resolve::check_release_order(cluster, all).map_err(|error| error.problem)?;
    let earlier = all.iter().filter(|other| cluster.comes_after(other));
    Ok(earlier.map(|earlier| of_cluster(earlier, groups.iter().copied())).collect())
}
