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
use crate::manifest::Manifests;

#[derive(Default)]
pub struct Live {
    clusters: Vec<StoredCluster>,
    groups: Vec<StoredGroup>,
}

impl Live {
    pub async fn read(connection: &Connection, manifests: &Manifests) -> anyhow::Result<(Client, Self)> {
        let client = connection.client().await?;
        let clusters = live::clusters(&client).await.map_err(live::explain)?;
        let groups = match live::groups(&client, None).await {
            Err(error) if error.code() == Some(403) => {
                output::note("note: groups cannot be listed in every namespace, so only the files' are looked at");
                let namespaces: BTreeSet<_> = manifests.groups.iter().map(|it| &it.group.object.namespace).collect();
                let mut groups = Vec::new();
                for namespace in namespaces {
                    groups.extend(live::groups(&client, Some(namespace)).await.map_err(live::explain)?);
                }
                groups
            }
            listed => listed.map_err(live::explain)?,
        };
        Ok((client, Self { clusters, groups }))
    }
}

/// One TargetCluster that the files hold or refer to, with its groups.
pub struct ClusterGroups {
    pub name: String,
    pub cluster: TargetCluster,
    pub is_in_files: bool,
    /// The groups that the files hold.
    pub groups: Vec<Arc<StoredGroup>>,
    /// The groups that only the management cluster holds.
    pub left_out: Vec<Arc<StoredGroup>>,
}

impl ClusterGroups {
    /// Whether `--prune` applies to a group. Files that hold the TargetCluster cover all its groups, and others cover
    /// only their own namespaces.
    pub fn covers(&self, group: &StoredGroup) -> bool {
        self.is_in_files || self.groups.iter().any(|it| it.object.meta().namespace == group.object.meta().namespace)
    }
}

pub fn by_cluster(manifests: Manifests, mut live: Live) -> anyhow::Result<Vec<ClusterGroups>> {
    let mut groups = Vec::new();
    for loaded in &manifests.groups {
        let position = live.groups.iter().position(|group| group.object.object_ref() == loaded.group.object);
        groups.push(Arc::new(applied(&loaded.object, position.map(|at| live.groups.swap_remove(at)))?));
    }
    let left_out: Vec<_> = live.groups.into_iter().map(Arc::new).collect();
    let names = manifests.clusters.keys().map(String::as_str).chain(manifests.missing_clusters());
    let cluster_groups = |name: &str| {
        let stored = live.clusters.iter().find(|cluster| cluster.name() == name);
        let cluster = match (manifests.clusters.get(name), stored) {
            (Some(given), stored) => TargetCluster {
                metadata: merged(&given.metadata, stored.map(|it| &it.object.metadata)),
                ..given.clone()
            },
            (None, Some(StoredCluster { decode_error: Some(decode_error), .. })) => {
                bail!("TargetCluster {name}: {decode_error}")
            }
            (None, Some(stored)) => stored.object.clone(),
            (None, None) => bail!("TargetCluster {name} is not to be found; add its manifest with another -f"),
        };
        let own =
            |groups: &[Arc<StoredGroup>]| groups.iter().filter(|it| it.object.cluster() == name).cloned().collect();
        let is_in_files = manifests.clusters.contains_key(name);
        Ok(ClusterGroups {
            name: name.to_owned(),
            cluster,
            is_in_files,
            groups: own(&groups),
            left_out: own(&left_out),
        })
    };
    names.map(cluster_groups).collect()
}

fn applied(given: &GroupObject, live: Option<StoredGroup>) -> anyhow::Result<StoredGroup> {
    let mut meta = merged(given.meta(), live.as_ref().map(|live| live.object.meta()));
    let mut status = GroupStatus::default();
    if let Some(live) = live {
        if live.object.cluster() != given.cluster() {
            let (object, cluster) = (given.object_ref(), live.object.cluster());
            bail!("{object}: spec.cluster: it cannot change from {cluster}; make a group with another name");
        }
        if live.object.spec() != given.spec() {
            meta.generation = meta.generation.map(|generation| generation.saturating_add(1));
        }
        status = live.status;
    }
    Ok(StoredGroup { object: GroupObject::new(given.kind(), meta, given.spec().clone()), decode_error: None, status })
}

/// An apply leaves the annotations that others set: a pin, an approval, a request to roll.
fn merged(given: &ObjectMeta, live: Option<&ObjectMeta>) -> ObjectMeta {
    let mut meta = live.unwrap_or(given).clone();
    meta.annotations.get_or_insert_default().extend(given.annotations.clone().unwrap_or_default());
    meta
}
