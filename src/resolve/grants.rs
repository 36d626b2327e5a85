//! What a namespace may ask for under `access: Granted`. Everything here is an allow list.

use serde_json::{Value, json};

use super::layers::{Layers, offered_defaults};
use crate::api::{
    Access, Capacity, Definition, FieldError, Grant, GroupObject, GroupSpec, NodeSpec, ResolvedGroup, Settings,
    TargetCluster, is_in_domain,
};

/// What any namespace with a grant may set. The values of most are checked below.
pub const SAFE_FIELDS: &[&str] = &[
    "cluster",
    "scaling.min",
    "scaling.max",
    "scaling.desired",
    "scaling.enforce",
    "instanceTypes",
    "capacityType",
    "diskSize",
    "diskType",
    "labels",
    "taints",
    "tags",
    "selectors",
];
/// Other controllers act on tags under these.
const CONTROLLER_TAGS: &[&str] = &["k8s.io", "kubernetes.io", "karpenter.sh", "k8s.aws", "amazonaws.com"];

/// Checks a group against its namespace's grant. Of several groups in a namespace, the newest are the ones that exceed
/// `maxNodes`.
pub fn check_grants(
    object: &GroupObject,
    group: &ResolvedGroup,
    cluster: &TargetCluster,
    max_nodes_of_older_groups_in_namespace: i32,
) -> Vec<FieldError> {
    if cluster.spec.access == Access::Open {
        return Vec::new();
    }
    let name = object.cluster();
    let namespace = &group.object.namespace;
    let Some(grant) = grant_for(namespace, cluster) else {
        let problem = format!("TargetCluster {name} has no grant for namespace {namespace}");
        return vec![FieldError::new("metadata.namespace", problem, "ask its owner to add one to spec.grants")];
    };
    // The defaults as a group with an empty spec gets them.
    let blank = GroupObject::new(object.kind(), object.meta().clone(), GroupSpec::default());
    let mut defaults = offered_defaults(cluster, object.kind());
    let Settings { labels, taints, .. } = Layers::of(&blank, Some(cluster)).inherited;
    (defaults.labels, defaults.taints) = (labels, taints);

    let mut review = Review { grant, defaults, cluster: name, errors: Vec::new() };
    review.fields(object);
    if !review.errors.is_empty() {
        return review.errors;
    }
    review.role(group);
    review.subnets(group);
    review.tags(group);
    match &group.capacity {
        Capacity::Nodes(node_spec) => {
            review.size(node_spec, max_nodes_of_older_groups_in_namespace);
            review.instances(node_spec);
            review.labels(node_spec);
            review.taints(node_spec);
        }
        Capacity::Fargate(selectors) => {
            let namespaces = selectors.iter().map(|selector| &selector.namespace);
            review.values("selectors", namespaces, &[], &grant.fargate_namespaces, "fargateNamespaces");
        }
    }
    review.errors
}

pub fn max_nodes(object: &GroupObject, cluster: &TargetCluster) -> Option<i32> {
    grant_for(&object.object_ref().namespace, cluster).filter(|_| cluster.spec.access == Access::Granted)?.max_nodes
}

pub(super) fn allows_field(object: &GroupObject, cluster: &TargetCluster, path: &str) -> bool {
    cluster.spec.access == Access::Open
        || grant_for(&object.object_ref().namespace, cluster).is_some_and(|grant| grant.allows(path))
}

fn grant_for<'a>(namespace: &String, cluster: &'a TargetCluster) -> Option<&'a Grant> {
    cluster.spec.grants.iter().find(|grant| grant.namespaces.contains(namespace))
}

impl Grant {
    /// `fields` holds this path, or one above it.
    fn names(&self, path: &str) -> bool {
        let covers =
            |field: &String| path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        self.fields.iter().any(|field| field == "*" || covers(field))
    }

    /// A grant that lists values for a field also allows the field.
    fn allows(&self, path: &str) -> bool {
        let has_values = match path {
            "iam.roleARN" | "iam.instanceProfileARN" => !self.role_arns.is_empty(),
            "subnetIDs" => !self.subnet_ids.is_empty(),
            "amiID" => !self.ami_ids.is_empty(),
            _ => false,
        };
        has_values || SAFE_FIELDS.contains(&path) || self.names(path)
    }
}

struct Review<'a> {
    grant: &'a Grant,
    defaults: Settings,
    cluster: &'a str,
    errors: Vec<FieldError>,
}

impl Review<'_> {
    /// `list` is the part of the grant that would allow it.
    fn refuse(&mut self, field: &str, problem: impl Into<String>, list: &str) {
        let fix = format!("change it, or ask the owner of TargetCluster {} to extend the grant's {list}", self.cluster);
        self.errors.push(FieldError::new(format!("spec.{field}"), problem, fix));
    }

    fn fields(&mut self, object: &GroupObject) {
        let schema = Definition::of(object.kind()).field("spec").unwrap_or(&Value::Null);
        for path in given_fields(schema, &json!(object.spec())) {
            if !self.grant.allows(&path) {
                self.refuse(&path, "this namespace may not set it", "fields");
            }
        }
    }

    fn values<'v>(
        &mut self,
        field: &str,
        values: impl IntoIterator<Item = &'v String>,
        defaults: &[String],
        allowed: &[String],
        list: &str,
    ) {
        let matches = |pattern: &String, value: &String| match pattern.strip_suffix('*') {
            Some(start) => value.starts_with(start),
            None => pattern == value,
        };
        for value in values {
            if !defaults.contains(value) && !allowed.iter().any(|pattern| matches(pattern, value)) {
                self.refuse(field, format!("{value} is not granted to this namespace"), list);
            }
        }
    }

    fn role(&mut self, group: &ResolvedGroup) {
        let (iam, default, allowed) =
            (&group.iam, self.defaults.iam.clone().unwrap_or_default(), &self.grant.role_arns);
        self.values("iam.roleARN", &iam.role_arn, default.role_arn.as_slice(), allowed, "roleARNs");
        let profile = default.instance_profile_arn.as_slice();
        self.values("iam.instanceProfileARN", &iam.instance_profile_arn, profile, allowed, "roleARNs");
        // `iam` is inherited whole, so setting any part of it would shed the boundary.
        let (field, made) = ("iam.permissionsBoundary", iam.role_arn.is_none() && iam.instance_profile_arn.is_none());
        if let Some(boundary) = default.permissions_boundary.filter(|_| made && !self.grant.names(field))
            && iam.permissions_boundary.as_ref() != Some(&boundary)
        {
            self.refuse(field, format!("the role would lack the cluster's boundary {boundary}"), "fields");
        }
    }

    fn subnets(&mut self, group: &ResolvedGroup) {
        let default = self.defaults.subnet_ids.clone().unwrap_or_default();
        self.values("subnetIDs", &group.subnets.ids, &default, &self.grant.subnet_ids, "subnetIDs");
        let has_default = !default.is_empty() || !self.defaults.subnet_tags.is_empty();
        if has_default && group.subnets.ids.is_empty() && group.subnets.tags.is_empty() {
            self.refuse("subnetIDs", "it would leave the default subnets for all of the cluster's", "subnetIDs");
        }
    }

    fn tags(&mut self, group: &ResolvedGroup) {
        for (key, value) in group.tags.iter().filter(|_| !self.grant.names("tags")) {
            // The autoscaler finds its prefix anywhere in a key.
            let steers = key.starts_with("eks:")
                || key.contains("k8s.io/cluster-autoscaler")
                || CONTROLLER_TAGS.iter().any(|domain| is_in_domain(key, domain));
            let problem = match self.defaults.tags.get(key) {
                Some(default) if default != value => "the cluster's defaults set this tag",
                None if steers => "other controllers act on this tag",
                _ => continue,
            };
            self.refuse(&format!("tags.{key}"), problem, "fields with tags");
        }
    }

    fn size(&mut self, node_spec: &NodeSpec, taken: i32) {
        let total = taken.saturating_add(node_spec.size.max);
        if let Some(limit) = self.grant.max_nodes.filter(|limit| total > *limit) {
            let problem = format!("the namespace's groups could reach {total} nodes, and it is granted {limit}");
            self.refuse("scaling.max", problem, "maxNodes");
        }
    }

    fn instances(&mut self, node_spec: &NodeSpec) {
        let grant = self.grant;
        if !grant.instance_types.is_empty() {
            let default = self.defaults.types().to_vec();
            self.values("instanceTypes", &node_spec.instance_types, &default, &grant.instance_types, "instanceTypes");
        }
        let default = self.defaults.ami_id.clone();
        self.values("amiID", &node_spec.ami_id, default.as_slice(), &grant.ami_ids, "amiIDs");
        // Instance types of another architecture would skip the default image, and its scripts with it.
        let other_type = self.defaults.ami_type.is_some_and(|default| default != node_spec.ami_type);
        if node_spec.ami_id.is_none() && (default.is_some() || other_type) && !grant.names("amiType") {
            self.refuse("amiType", "the group would not run the cluster's default image", "fields with amiType");
        }
    }

    fn labels(&mut self, node_spec: &NodeSpec) {
        let prefixes = &self.grant.label_prefixes;
        for (key, value) in node_spec.labels.iter().filter(|_| !self.grant.names("labels")) {
            let default = self.defaults.labels.get(key);
            let is_plain = prefixes.is_empty() && default.is_none() && !key.contains('/');
            if default != Some(value) && !is_plain && !prefixes.iter().any(|prefix| key.starts_with(prefix)) {
                self.refuse(&format!("labels.{key}"), "this label could draw in others' pods", "labelPrefixes");
            }
        }
    }

    fn taints(&mut self, node_spec: &NodeSpec) {
        for taint in self.grant.required_taints.iter().filter(|taint| !node_spec.taints.contains(taint)) {
            let problem = format!("this namespace's nodes must carry {taint}");
            self.errors.push(FieldError::new("spec.taints", problem, "add that taint"));
        }
        let defaults = self.defaults.taints.clone();
        for taint in node_spec.taints.iter().filter(|taint| !self.grant.required_taints.contains(taint)) {
            if !self.grant.names("taints") && defaults.iter().any(|it| it.slot() == taint.slot() && it != taint) {
                let problem = format!("the cluster's defaults set the taint {}", taint.key);
                self.refuse("taints", problem, "fields with taints");
            }
        }
    }
}

/// The paths that a spec sets. An empty section counts, since `iam: {}` replaces the inherited one.
fn given_fields(schema: &Value, value: &Value) -> Vec<String> {
    let fields = value.as_object().filter(|_| schema.get("properties").is_some()).into_iter().flatten();
    let paths = fields.flat_map(|(name, value)| match given_fields(&schema["properties"][name], value) {
        inner if inner.is_empty() => vec![name.clone()],
        inner => inner.iter().map(|path| format!("{name}.{path}")).collect(),
    });
    paths.collect()
}
