//! The objects as they would be once the files were applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::bail;
use kube::Client;
use kube::api::ObjectMeta;

use crate::api::{GroupObject, GroupStatus, TargetCluster};
use crate::cli::connection::Connection;
use crate::cli::{live, output};
use crate::inputs::objects::{StoredCluster, StoredGroup};
use crate::inputs::releases;
use crate::manifest::{Base, Manifests};
use crate::plan::{EarlierCluster, Reason, Stall};

#[derive(Default)]
pub struct Live {
    /// Without a management cluster, nothing is known of its objects.
    is_read: bool,
    clusters: Vec<StoredCluster>,
    groups: Vec<StoredGroup>,
}

impl Live {
    pub async fn read(connection: &Connection, manifests: &Manifests, base: &Base) -> anyhow::Result<(Client, Self)> {
        let client = connection.client().await?;
        let clusters = live::clusters(&client).await.map_err(live::explain)?;
        let groups = match live::groups(&client, None).await {
            Err(error) if error.code() == Some(403) => {
                output::note("note: groups cannot be listed in every namespace, so only the files' are looked at");
                let objects = manifests.groups.iter().map(|loaded| &loaded.object).chain(&base.groups);
                let namespaces: BTreeSet<_> = objects.map(|object| object.object_ref().namespace).collect();
                let mut groups = Vec::new();
                for namespace in namespaces {
                    groups.extend(live::groups(&client, Some(&namespace)).await.map_err(live::explain)?);
                }
                groups
            }
            listed => listed.map_err(live::explain)?,
        };
        Ok((client, Self { is_read: true, clusters, groups }))
    }

    pub fn cluster_names(&self) -> impl Iterator<Item = &str> {
        self.clusters.iter().map(StoredCluster::name)
    }
}

/// One TargetCluster that the files hold or refer to, with its groups.
pub struct ClusterGroups {
    pub name: String,
    /// The object, or why there is none to plan against.
    pub cluster: Result<TargetCluster, Stall>,
    pub is_in_files: bool,
    /// The files before the commit held the TargetCluster, and these do not.
    pub is_removed: bool,
    pub has_edited_defaults: bool,
    /// The clusters that `releases.after` selects, if the management cluster was read.
    pub earlier: Option<Result<Vec<EarlierCluster>, String>>,
    /// The groups that the files hold.
    pub groups: Vec<Arc<StoredGroup>>,
    /// The groups that the commit removes.
    pub removed: Vec<Arc<StoredGroup>>,
    /// The other groups that only the management cluster holds.
    pub left_out: Vec<Arc<StoredGroup>>,
}

impl ClusterGroups {
    /// Whether `--prune` applies to a group. Files that hold the TargetCluster cover all its groups, and others cover
    /// only their own namespaces.
    pub fn covers(&self, group: &StoredGroup) -> bool {
        self.is_in_files || self.groups.iter().any(|it| it.object.meta().namespace == group.object.meta().namespace)
    }
}

pub fn by_cluster(manifests: &Manifests, base: &Base, mut live: Live) -> anyhow::Result<Vec<ClusterGroups>> {
    let is_live_read = live.is_read;
    // The files before the commit stand in for a management cluster that cannot be read.
    if !is_live_read {
        let stored = |object: &GroupObject| StoredGroup {
            object: object.clone(),
            decode_error: None,
            status: GroupStatus::default(),
        };
        live.groups = base.groups.iter().map(stored).collect();
    }
    let mut groups = Vec::new();
    for loaded in &manifests.groups {
        let position = live.groups.iter().position(|group| group.object.object_ref() == loaded.group.object);
        let mut before = position.map(|at| live.groups.swap_remove(at));
        // A group that names no cluster of the base was never created, so the commit may correct that name.
        let has_run = |it: &&StoredGroup| is_live_read || base.clusters.contains_key(it.object.cluster());
        check_same_cluster(&loaded.object, before.as_ref().filter(has_run))?;
        groups.push(Arc::new(applied(&loaded.object, before.take_if(|_| is_live_read))));
    }
    let in_base: BTreeSet<_> =
        base.groups.iter().map(GroupObject::object_ref).chain(base.unread_groups.clone()).collect();
    let (removed, left_out): (Vec<_>, Vec<_>) =
        live.groups.into_iter().map(Arc::new).partition(|group| in_base.contains(&group.object.object_ref()));

    let mut names: BTreeSet<_> = manifests.clusters.keys().chain(base.clusters.keys()).map(String::as_str).collect();
    names.extend(groups.iter().chain(&removed).map(|group| group.object.cluster()));
    let unedited = live.clusters.iter().filter(|it| !manifests.clusters.contains_key(it.name())).map(|it| &it.object);
    let all_clusters: Vec<_> = manifests.clusters.values().chain(unedited).collect();
    let all_groups: Vec<_> = groups.iter().chain(&left_out).map(Arc::as_ref).collect();
    let cluster_groups = |name: &str| {
        let stored = live.clusters.iter().find(|cluster| cluster.name() == name);
        let own =
            |groups: &[Arc<StoredGroup>]| groups.iter().filter(|it| it.object.cluster() == name).cloned().collect();
        let is_in_files = manifests.clusters.contains_key(name);
        let cluster = cluster(manifests.clusters.get(name), stored, base.clusters.get(name));
        let known = cluster.as_ref().ok().filter(|_| is_live_read);
        ClusterGroups {
            name: name.to_owned(),
            earlier: known.map(|cluster| releases::earlier_clusters(cluster, &all_clusters, &all_groups)),
            cluster,
            is_in_files,
            is_removed: !is_in_files && base.clusters.contains_key(name),
            has_edited_defaults: (manifests.clusters.get(name).zip(base.clusters.get(name)))
                .is_some_and(|(after, before)| after.spec.defaults != before.spec.defaults),
            groups: own(&groups),
            removed: own(&removed),
            left_out: own(&left_out),
        }
    };
    Ok(names.into_iter().map(cluster_groups).collect())
}

/// A TargetCluster that is deleted stays until its groups have gone, so they are deleted under its last spec.
fn cluster(
    given: Option<&TargetCluster>,
    stored: Option<&StoredCluster>,
    before: Option<&TargetCluster>,
) -> Result<TargetCluster, Stall> {
    match (given, stored) {
        (Some(given), stored) => Ok(TargetCluster {
            metadata: merged(&given.metadata, stored.map(|it| &it.object.metadata)),
            ..given.clone()
        }),
        (None, Some(StoredCluster { decode_error: Some(error), .. })) => Err(Stall::new(Reason::InvalidSpec, error)),
        (None, Some(stored)) => Ok(stored.object.clone()),
        (None, None) => before.cloned().ok_or_else(|| {
            Stall::new(Reason::ClusterNotFound, "it is not to be found; add its manifest with another -f")
        }),
    }
}

fn check_same_cluster(given: &GroupObject, before: Option<&StoredGroup>) -> anyhow::Result<()> {
    if let Some(cluster) = before.map(|it| it.object.cluster()).filter(|cluster| *cluster != given.cluster()) {
        bail!("{}: spec.cluster: it cannot change from {cluster}; make a group with another name", given.object_ref());
    }
    Ok(())
}

fn applied(given: &GroupObject, live: Option<StoredGroup>) -> StoredGroup {
    let mut meta = merged(given.meta(), live.as_ref().map(|live| live.object.meta()));
    let mut status = GroupStatus::default();
    if let Some(live) = live {
        if live.object.spec() != given.spec() {
            meta.generation = meta.generation.map(|generation| generation.saturating_add(1));
        }
        status = live.status;
    }
    StoredGroup { object: GroupObject::new(given.kind(), meta, given.spec().clone()), decode_error: None, status }
}

/// An apply leaves the annotations that others set: a pin, an approval, a request to roll.
fn merged(given: &ObjectMeta, live: Option<&ObjectMeta>) -> ObjectMeta {
    let mut meta = live.unwrap_or(given).clone();
    meta.annotations.get_or_insert_default().extend(given.annotations.clone().unwrap_or_default());
    meta
}
