//! What commands read from the management cluster, and the clusters that its objects lead to.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use kube::Client;
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams};
use serde_json::json;

use crate::api::{GroupObject, GroupSpec, GroupStatus, Kind, ObjectRef, TargetCluster};
use crate::aws::{Connector, Freshness};
use crate::operator::link::{self, Door, Link};
use crate::operator::management::{self, CALL_TIMEOUT, CallError, within};
use crate::operator::objects::{StoredCluster, StoredGroup, cluster_resource, group_resource};

/// One command reads each thing once.
const WHOLE_RUN: Duration = Duration::from_hours(1);

/// Groups named as kubectl names objects.
#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Groups, as NAME, KIND/NAME or KIND NAME..., where KIND is such as nodegroup or ng
    #[arg(value_name = "GROUP")]
    names: Vec<String>,
    /// The groups' namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Take every group there
    #[arg(long, conflicts_with = "names")]
    pub all: bool,
}

impl Selection {
    pub fn is_named(&self) -> bool {
        !self.names.is_empty()
    }

    /// `None` is every namespace.
    pub fn scope<'a>(&'a self, client: &'a Client) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.namespace.as_deref().unwrap_or(client.default_namespace()))
    }

    /// A cluster bears on the groups that were found if they use it, if there are none, or if all were asked for.
    pub fn takes_in(&self, cluster: &StoredCluster, found: &[impl Borrow<StoredGroup>]) -> bool {
        let is_used = found.iter().any(|group| group.borrow().object.cluster() == cluster.name());
        is_used || found.is_empty() || (self.all_namespaces && !self.is_named())
    }

    /// With no names, every group in scope.
    pub async fn find(&self, client: &Client) -> anyhow::Result<Vec<StoredGroup>> {
        let scope = self.scope(client);
        let mut groups = groups(client, scope).await.map_err(explain)?;
        if self.is_named() {
            let known: Vec<_> = groups.iter().map(|group| group.object.object_ref()).collect();
            let place = scope.map_or("any namespace".to_owned(), |scope| format!("namespace {scope}"));
            let chosen = choose(&self.names, &known, &place)?;
            groups.retain(|group| chosen.contains(&group.object.object_ref()));
        }
        Ok(groups)
    }
}

fn choose(words: &[String], known: &[ObjectRef], place: &str) -> anyhow::Result<BTreeSet<ObjectRef>> {
    let (common_kind, names) = match words {
        [first, rest @ ..] if !rest.is_empty() && kind_called(first).is_some() => (kind_called(first), rest),
        _ => (None, words),
    };
    let one = |word: &String| {
        let (kind, name) = match word.split_once('/') {
            Some((kind, name)) => {
                (Some(kind_called(kind).with_context(|| format!("{kind} is not a kind; use ng, smng or fp"))?), name)
            }
            None => (common_kind, word.as_str()),
        };
        let found: Vec<_> =
            known.iter().filter(|it| it.name == name && kind.is_none_or(|kind| kind == it.kind)).collect();
        match found.as_slice() {
            [] => bail!("there is no group {word} in {place}"),
            [only] => Ok((*only).clone()),
            [first, second, ..] => bail!("{word} could be {first} or {second}; give its kind and namespace"),
        }
    };
    names.iter().map(one).collect()
}

fn kind_called(word: &str) -> Option<Kind> {
    let word = word.split('.').next()?.to_lowercase();
    match word.strip_suffix('s').unwrap_or(&word) {
        "nodegroup" | "ng" => Some(Kind::NodeGroup),
        "selfmanagednodegroup" | "smng" => Some(Kind::SelfManagedNodeGroup),
        "fargateprofile" | "fp" => Some(Kind::FargateProfile),
        _ => None,
    }
}

pub async fn groups(client: &Client, namespace: Option<&str>) -> Result<Vec<StoredGroup>, CallError> {
    let mut groups = Vec::new();
    for kind in Kind::ALL {
        let listed = list(client, &group_resource(kind), namespace).await?;
        groups.extend(listed.into_iter().map(|raw| StoredGroup::decode(kind, raw)));
    }
    Ok(groups)
}

pub async fn clusters(client: &Client) -> Result<Vec<StoredCluster>, CallError> {
    Ok(list(client, &cluster_resource(), None).await?.into_iter().map(StoredCluster::decode).collect())
}

/// None for a tenant who may not read them.
pub async fn visible_clusters(client: &Client) -> anyhow::Result<Vec<StoredCluster>> {
    match clusters(client).await {
        Err(error) if error.code() == Some(403) => Ok(Vec::new()),
        listed => listed.map_err(explain),
    }
}

async fn list(client: &Client, resource: &ApiResource, scope: Option<&str>) -> Result<Vec<DynamicObject>, CallError> {
    Ok(within(CALL_TIMEOUT, management::api(client, resource, scope).list(&ListParams::default())).await?.items)
}

/// For a list that failed.
pub fn explain(error: CallError) -> anyhow::Error {
    match error.code() {
        Some(404) => anyhow!("this cluster has no drover CRDs; choose the management cluster with --context"),
        _ => anyhow!("cannot read the management cluster: {error}"),
    }
}

/// With a `version`, only if the object is still at it.
pub async fn annotate(
    api: &kube::Api<DynamicObject>,
    name: &str,
    version: Option<&str>,
    (key, value): (&str, &str),
) -> Result<(), CallError> {
    let mut metadata = json!({"annotations": {key: value}});
    if let (Some(version), Some(metadata)) = (version, metadata.as_object_mut()) {
        metadata.insert("resourceVersion".to_owned(), version.into());
    }
    let patch = Patch::Merge(json!({"metadata": metadata}));
    within(CALL_TIMEOUT, api.patch(name, &PatchParams::default(), &patch)).await.map(drop)
}

pub fn api_of(client: &Client, object: &ObjectRef) -> kube::Api<DynamicObject> {
    management::api(client, &group_resource(object.kind), Some(&object.namespace))
}

/// Connects as the operator would, with the caller's credentials.
pub async fn reach(connector: &Connector, cluster: &TargetCluster, client: Option<&Client>) -> anyhow::Result<Link> {
    let address = link::address(cluster);
    let aws = connector.connect(&address, WHOLE_RUN).await?;
    let Some(info) = aws.cluster(Freshness::Cached).await? else {
        let arn = address.pinned_arn.unwrap_or_default();
        return Ok(Link { target: Err(link::cluster_gone(&arn)), arn, aws });
    };
    let target = async { Door::find(cluster, &info, client).await?.open(&aws).await }.await;
    Ok(Link { arn: info.arn, aws, target })
}

/// A stand-in for an object that only the `drover.dev/object` tag tells of.
pub fn vanished(tag: &str, cluster: &str) -> Option<StoredGroup> {
    let mut parts = tag.splitn(3, '/');
    let (kind, namespace, name) = (kind_called(parts.next()?)?, parts.next()?, parts.next()?);
    let meta = ObjectMeta { namespace: Some(namespace.into()), name: Some(name.into()), ..Default::default() };
    let spec = GroupSpec { cluster: Some(cluster.to_owned()), ..Default::default() };
    Some(StoredGroup { object: GroupObject::new(kind, meta, spec), flaw: None, status: GroupStatus::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_named_as_kubectl_names_them() {
        let object = |kind, name: &str| ObjectRef { kind, namespace: "team".into(), name: name.into() };
        let known =
            [object(Kind::NodeGroup, "web"), object(Kind::FargateProfile, "web"), object(Kind::NodeGroup, "db")];
        let chosen = |words: &str| {
            let words: Vec<_> = words.split(' ').map(str::to_owned).collect();
            let chosen = choose(&words, &known, "namespace team").map_err(|error| error.to_string())?;
            Ok::<_, String>(chosen.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(chosen("db fp/web").unwrap(), "NodeGroup/team/db FargateProfile/team/web");
        assert_eq!(chosen("nodegroups.eks.drover.dev web db").unwrap(), "NodeGroup/team/db NodeGroup/team/web");
        assert!(chosen("web").unwrap_err().contains("could be"));
        assert_eq!(chosen("smng/db").unwrap_err(), "there is no group smng/db in namespace team");
    }
}
