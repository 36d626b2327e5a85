//! What the operator must be allowed to do in each cluster.

use std::fmt;

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::{Check, Finding};
use crate::api::{API_GROUP, Definition, Kind, LEASE_NAMESPACE};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub verb: &'static str,
    pub group: &'static str,
    /// The resource with its subresource, as RBAC spells it.
    pub resource: String,
    pub name: Option<String>,
    /// The namespace that the permission is needed in, unless it is needed cluster-wide.
    pub namespace: Option<String>,
}

fn on(group: &'static str, resource: &str, verbs: &[&'static str]) -> Vec<Permission> {
    let permission =
        |verb: &&'static str| Permission { verb, group, resource: resource.to_owned(), name: None, namespace: None };
    verbs.iter().map(permission).collect()
}

fn narrowed(permissions: Vec<Permission>, namespace: Option<&str>, name: Option<&str>) -> Vec<Permission> {
    let (namespace, name) = (namespace.map(str::to_owned), name.map(str::to_owned));
    permissions.into_iter().map(|it| Permission { namespace: namespace.clone(), name: name.clone(), ..it }).collect()
}

fn on_objects(definition: &Definition) -> Vec<Permission> {
    let plural = definition.plural();
    [on(API_GROUP, plural, &["get", "list", "watch", "patch"]), on(API_GROUP, &format!("{plural}/status"), &["patch"])]
        .concat()
}

/// The permissions that the operator always needs in the management cluster. `home` is the operator's own namespace.
pub fn for_operator(home: &str) -> Vec<Permission> {
    let mut needed = on_objects(Definition::of_cluster());
    for kind in Kind::ALL {
        let name = format!("{}.{API_GROUP}", Definition::of(kind).plural());
        needed.extend(narrowed(on("apiextensions.k8s.io", "customresourcedefinitions", &["get"]), None, Some(&name)));
    }
    needed.extend(narrowed(on("coordination.k8s.io", "leases", &["get", "create", "update"]), Some(home), None));
    needed
}

/// The permissions needed to run the groups of one namespace, or of all.
pub fn for_groups(namespace: Option<&str>) -> Vec<Permission> {
    let objects = Kind::ALL.into_iter().flat_map(|kind| on_objects(Definition::of(kind)));
    let inside = objects.chain(on("events.k8s.io", "events", &["create"])).collect();
    [narrowed(inside, namespace, None), narrowed(on("", "namespaces", &["get"]), namespace, namespace)].concat()
}

pub fn in_target() -> Vec<Permission> {
    [
        on("", "nodes", &["list", "watch", "patch"]),
        on("", "pods", &["list", "delete"]),
        on("", "pods/eviction", &["create"]),
        on("policy", "poddisruptionbudgets", &["list"]),
        on("apps", "daemonsets", &["list"]),
        on("apps", "replicasets", &["get"]),
        on("apps", "statefulsets", &["get"]),
        on("", "services", &["list"]),
        on("", "persistentvolumeclaims", &["get"]),
        on("", "persistentvolumes", &["get"]),
        on("storage.k8s.io", "volumeattachments", &["list"]),
        on("", "namespaces", &["list"]),
        on("admissionregistration.k8s.io", "validatingwebhookconfigurations", &["list"]),
        on("", "events", &["create"]),
        narrowed(on("", "configmaps", &["list", "watch", "patch"]), Some("kube-system"), Some("aws-auth")),
        narrowed(on("", "configmaps", &["create"]), Some("kube-system"), None),
        narrowed(on("coordination.k8s.io", "leases", &["get", "create", "update"]), Some(LEASE_NAMESPACE), None),
    ]
    .concat()
}

pub fn evaluate(who: &str, denied: &[Permission], fix: &str) -> Finding {
    if denied.is_empty() {
        return Check::Rbac.passed(format!("{who} may do all that drover needs"));
    }
    let denied: Vec<_> = denied.iter().map(ToString::to_string).collect();
    Check::Rbac.failed(format!("{who} may not {}", denied.join(", "))).fix(fix)
}

impl Permission {
    pub fn attributes(&self) -> ResourceAttributes {
        let mut parts = self.resource.split('/').map(str::to_owned);
        ResourceAttributes {
            verb: Some(self.verb.to_owned()),
            group: Some(self.group.to_owned()),
            resource: parts.next(),
            subresource: parts.next(),
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            ..ResourceAttributes::default()
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}
