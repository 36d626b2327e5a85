//! Sets the annotations with which commands ask the operator for something.

use anyhow::{Context, bail};
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::live;
use crate::api::ObjectRef;
use crate::inputs::controls::listed;
use crate::inputs::management::{self, CALL_TIMEOUT, CallError, within};
use crate::inputs::objects::cluster_resource;

/// A TargetCluster holds the plan ids of all its groups. An id never comes back, so old ones are only clutter.
const KEPT_ON_A_CLUSTER: usize = 1000;
const ATTEMPTS: usize = 5;

/// A group or a TargetCluster.
pub struct Annotated {
    api: Api<DynamicObject>,
    name: String,
    title: String,
    is_cluster: bool,
}

impl Annotated {
    pub fn group(client: &Client, object: &ObjectRef) -> Self {
        Self {
            api: live::api_of(client, object),
            name: object.name.clone(),
            title: object.to_string(),
            is_cluster: false,
        }
    }

    pub fn cluster(client: &Client, name: &str) -> Self {
        let api = management::api(client, &cluster_resource(), None);
        Self { api, name: name.to_owned(), title: format!("TargetCluster/{name}"), is_cluster: true }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// Sets an annotation, or with no `value` removes it.
    pub async fn set(&self, key: &str, value: Option<&str>) -> anyhow::Result<()> {
        self.patch(json!({"annotations": {key: value}})).await.with_context(|| self.failure())
    }

    /// Adds `entry`, which starts with a plan's id, to a list. A group keeps only the entries of that plan.
    pub async fn add(&self, key: &str, entry: &str) -> anyhow::Result<()> {
        let plan_of = |entry: &str| entry.split('/').next().map(str::to_owned);
        let add = |entries: &mut Vec<String>| {
            entries.retain(|other| other != entry && (self.is_cluster || plan_of(other) == plan_of(entry)));
            entries.push(entry.to_owned());
            entries.drain(..entries.len().saturating_sub(KEPT_ON_A_CLUSTER));
        };
        self.edit_list(key, add).await
    }

    /// Edits an annotation that holds a list. It is a compare-and-swap, so that two people do not undo each other.
    pub async fn edit_list(&self, key: &str, edit: impl Fn(&mut Vec<String>)) -> anyhow::Result<()> {
        for _ in 0..ATTEMPTS {
            let meta =
                within(CALL_TIMEOUT, self.api.get_metadata(&self.name)).await.with_context(|| self.failure())?.metadata;
            let mut entries = listed(&meta, key);
            edit(&mut entries);
            let value = Some(entries.join(",")).filter(|value| !value.is_empty());
            match self.patch(json!({"annotations": {key: value}, "resourceVersion": meta.resource_version})).await {
                Err(error) if error.is_conflict() => {}
                written => return written.with_context(|| self.failure()),
            }
        }
        bail!("{}: it keeps changing; try again", self.failure())
    }

    async fn patch(&self, metadata: serde_json::Value) -> Result<(), CallError> {
        let patch = Patch::Merge(json!({"metadata": metadata}));
        within(CALL_TIMEOUT, self.api.patch(&self.name, &PatchParams::default(), &patch)).await.map(drop)
    }

    fn failure(&self) -> String {
        format!("cannot annotate {}", self.title)
    }
}
