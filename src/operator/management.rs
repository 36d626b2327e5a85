//! The operator's calls to the management cluster. Each has a timeout, and each write checks leadership first.

use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use kube::{Api, Client};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::warn;

use super::leader::Leadership;
use crate::api::FINALIZER;
use crate::inputs::management::{CALL_TIMEOUT, CallError, api, within};
use crate::inputs::objects::{StoredCluster, StoredGroup, cluster_resource, group_resource};
use crate::status::clip;

pub const INSTALL_CRDS: &str = "run `drover crds | kubectl apply --server-side -f -`";
const MAX_NOTE: usize = 1000;

/// An event, to be published on the object that it concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventSpec {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

#[derive(Clone)]
pub struct Management {
    pub client: Client,
    pub leadership: Leadership,
    /// This process's name in Leases.
    pub identity: String,
    /// Tells this install from one in another management cluster.
    pub install: String,
}

/// Makes calls about one object, at the version that was last read.
pub struct Handle<'a> {
    management: &'a Management,
    resource: ApiResource,
    meta: &'a ObjectMeta,
}

impl Management {
    pub fn group<'a>(&'a self, group: &'a StoredGroup) -> Handle<'a> {
        Handle { management: self, resource: group_resource(group.object.kind()), meta: group.object.meta() }
    }

    pub fn cluster<'a>(&'a self, cluster: &'a StoredCluster) -> Handle<'a> {
        Handle { management: self, resource: cluster_resource(), meta: &cluster.object.metadata }
    }
}

impl Handle<'_> {
    fn api(&self) -> Api<DynamicObject> {
        api(&self.management.client, &self.resource, self.meta.namespace.as_deref())
    }

    fn name(&self) -> &str {
        self.meta.name.as_deref().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        &self.resource.kind
    }

    pub async fn read(&self) -> Result<Option<DynamicObject>, CallError> {
        within(CALL_TIMEOUT, self.api().get_opt(self.name())).await
    }

    /// Whether its namespace or its CRD is being deleted, or is gone.
    pub async fn namespace_or_crd_deleting(&self) -> Result<bool, CallError> {
        let is_deleting = |meta: Option<ObjectMeta>| meta.is_none_or(|meta| meta.deletion_timestamp.is_some());
        let client = &self.management.client;
        let (namespaces, crds) =
            (Api::<Namespace>::all(client.clone()), Api::<CustomResourceDefinition>::all(client.clone()));
        let crd_name = format!("{}.{}", self.resource.plural, self.resource.group);
        let (namespace, crd) = tokio::try_join!(
            within(CALL_TIMEOUT, namespaces.get_metadata_opt(self.meta.namespace.as_deref().unwrap_or_default())),
            within(CALL_TIMEOUT, crds.get_metadata_opt(&crd_name)),
        )?;
        Ok(is_deleting(namespace.map(|it| it.metadata)) || is_deleting(crd.map(|it| it.metadata)))
    }

    /// Adds or removes drover's finalizer. kube's `finalizer()` is not used, because it removes the finalizer on any
    /// `Ok` from a cleanup, even while AWS is still deleting.
    pub async fn set_finalizer(&self, wanted: bool) -> Result<DynamicObject, CallError> {
        let others = self.meta.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != FINALIZER);
        self.patch_metadata("finalizers", others.chain(wanted.then_some(FINALIZER)).collect()).await
    }

    pub async fn annotate(&self, key: &str, value: &str) -> Result<DynamicObject, CallError> {
        self.patch_metadata("annotations", json!({key: value})).await
    }

    /// Patches one field, on condition that the object has not changed since it was read.
    async fn patch_metadata(&self, field: &str, value: Value) -> Result<DynamicObject, CallError> {
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": self.meta.resource_version, field: value}}));
        let _writing = self.management.leadership.writing().await?;
        within(CALL_TIMEOUT, self.api().patch(self.name(), &patch_params(), &patch)).await
    }

    /// Replaces the whole status, unless another object has taken the name.
    pub async fn write_status(&self, status: &impl Serialize) -> Result<DynamicObject, CallError> {
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": self.meta.uid},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let operations =
            serde_json::from_value(operations).map_err(|error| CallError::Unanswered(error.to_string()))?;
        let _writing = self.management.leadership.writing().await?;
        within(CALL_TIMEOUT, self.api().patch_status(self.name(), &patch_params(), &Patch::<()>::Json(operations)))
            .await
    }

    /// Publishes an event. A failure is logged and not retried.
    pub async fn publish(&self, spec: EventSpec) {
        let Ok(_writing) = self.management.leadership.writing().await else { return };
        let reporter = Reporter { controller: "drover".to_owned(), instance: Some(self.management.identity.clone()) };
        // A shared recorder would fold this into an earlier event of the same reason, and show that one's note.
        let recorder = Recorder::new(self.management.client.clone(), reporter);
        let event = Event {
            type_: if spec.warning { EventType::Warning } else { EventType::Normal },
            reason: spec.reason,
            note: Some(clip(&spec.note, MAX_NOTE)),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        let regarding = ObjectReference {
            api_version: Some(self.resource.api_version.clone()),
            kind: Some(self.resource.kind.clone()),
            namespace: self.meta.namespace.clone(),
            name: self.meta.name.clone(),
            uid: self.meta.uid.clone(),
            ..ObjectReference::default()
        };
        if let Err(error) = within(CALL_TIMEOUT, recorder.publish(&event, &regarding)).await {
            warn!(%error, "cannot publish an event");
        }
    }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some("drover".to_owned()), ..PatchParams::default() }
}
