//! Live groups, Terraform state and eksctl configs to manifests. Nothing here does I/O.
//!
//! Each source yields drafts. [`Import::of`] names them and makes them valid, or says why it cannot.

mod draft;
mod eksctl;
mod fields;
mod live;
mod names;
mod observed;
mod scaling_group;
mod terraform;

use std::collections::BTreeMap;
use std::fmt::Display;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;

use self::draft::{Cluster, Draft};
pub use self::eksctl::from_eksctl;
pub use self::live::from_live;
pub use self::names::is_name;
pub use self::terraform::{SCRIPT_HEADER, from_terraform};
use crate::api::{GroupObject, TargetCluster, TargetClusterSpec};
use crate::resolve::validate_cluster;

/// Input that cannot be read. The message never quotes a value, since any might be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

#[derive(Debug)]
pub struct Import {
    clusters: Vec<TargetCluster>,
    pub groups: Vec<GroupObject>,
    pub warnings: Warnings,
}

#[derive(Debug, Default)]
pub struct Warnings(Vec<(String, String)>);

impl Warnings {
    fn add(&mut self, subject: impl Display, text: impl Into<String>) {
        self.0.push((subject.to_string(), text.into()));
    }

    fn leave_out(&mut self, subject: impl Display, reason: impl Display) {
        self.add(subject, format!("not imported: {reason}"));
    }

    /// In an order that does not depend on the input's.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.0.iter().map(|(subject, text)| format!("{subject}: {text}")).collect();
        lines.sort();
        lines.dedup();
        lines
    }
}

impl Import {
    /// Also returns the drafts that made it.
    fn of(drafts: Vec<Draft>, mut warnings: Warnings) -> (Self, Vec<Draft>) {
        let mut drafts: Vec<_> = drafts.into_iter().filter_map(|draft| draft.made_valid(&mut warnings)).collect();
        drafts.sort_by(|a, b| a.key().cmp(&b.key()));
        drafts.dedup_by(|a, b| a.key() == b.key());

        let mut clusters: Vec<_> = drafts.iter().map(|draft| &draft.cluster).collect();
        clusters.dedup();
        let wishes = clusters.iter().map(|cluster| (cluster.name.as_str(), cluster.to_string()));
        let cluster_names: BTreeMap<_, _> = clusters.iter().copied().zip(names::unique(wishes)).collect();

        let wishes = drafts.iter().map(|draft| (draft.wish.as_str(), format!("{}/{draft}", draft.cluster)));
        let groups = drafts.iter().zip(names::unique(wishes)).map(|(draft, name)| {
            let mut spec = draft.spec.clone();
            spec.cluster = cluster_names.get(&draft.cluster).filter(|name| *name != crate::api::DEFAULT_NAME).cloned();
            GroupObject::new(draft.kind, ObjectMeta { name: Some(name), ..ObjectMeta::default() }, spec)
        });
        let groups = groups.collect();
        let clusters = cluster_names.iter().map(|(cluster, name)| cluster.object(name)).collect();
        (Self { clusters, groups, warnings }, drafts)
    }

    pub fn to_yaml(&self, namespace: Option<&str>) -> Result<String, serde_saphyr::SerializeError> {
        let mut documents = self.clusters.iter().map(document).collect::<Result<Vec<_>, _>>()?;
        for group in &self.groups {
            let metadata = ObjectMeta { namespace: namespace.map(str::to_owned), ..group.meta().clone() };
            documents.push(document(&GroupObject::new(group.kind(), metadata, group.spec().clone()))?);
        }
        Ok(documents.join("---\n"))
    }
}

/// A long ARN stays on its line.
fn document(object: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    serde_saphyr::to_string_with_options(object, serde_saphyr::ser_options! { folded_wrap_chars: 1 << 20 })
}

impl Cluster {
    fn object(&self, name: &str) -> TargetCluster {
        let spec = TargetClusterSpec {
            eks_name: (self.name != name).then(|| self.name.clone()),
            region: self.region.clone(),
            account_id: self.account_id.clone(),
            ..TargetClusterSpec::default()
        };
        TargetCluster::new(name, spec)
    }

    fn check(&self) -> Result<(), String> {
        let errors = validate_cluster(&self.object("-"));
        errors.first().map_or(Ok(()), |error| Err(format!("its TargetCluster's {error}")))
    }
}
