//! What a namespace may ask for under `access: Granted`. Everything here is an allow list.

use serde_json::{Value, json};

use super::layers::{Layers, offered_defaults};
use crate::api::{
    Access, Capacity, Caps, Definition, DeletionPolicy, FieldError, Grant, GroupObject, GroupSpec, NodeSpec,
    ResolvedGroup, Settings, TargetCluster, TemplateSource, is_in_domain, total_disk_size,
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
/// A grant that lists values for one of these also allows the field.
const FIELDS_WITH_VALUES: [&str; 4] = ["iam.roleARN", "iam.instanceProfileARN", "subnetIDs", "amiID"];
const MOST_LISTED: usize = 25;
/// Other controllers act on tags under these.
const CONTROLLER_TAGS: &[&str] = &["k8s.io", "kubernetes.io", "karpenter.sh", "k8s.aws", "amazonaws.com"];

/// What the groups that come before one have taken of their namespace's grant.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    nodes: i32,
    groups: i32,
}

impl Taken {
    #[must_use]
    pub fn and_group(self, nodes: i32) -> Self {
        Self { nodes: self.nodes.saturating_add(nodes), groups: self.groups.saturating_add(1) }
    }
}

/// Checks a group against its namespace's grant.
pub fn check_grants(
    object: &GroupObject,
    group: &ResolvedGroup,
    cluster: &TargetCluster,
    taken: Taken,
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
    review.count(taken.groups);
    review.role(group);
    review.subnets(group);
    review.tags(group);
    match &group.capacity {
        Capacity::Nodes(node_spec) => {
            review.size(node_spec, taken.nodes);
            review.disks(node_spec);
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

pub fn caps(object: &GroupObject, cluster: &TargetCluster) -> Caps {
    let grant = grant_for(&object.object_ref().namespace, cluster).filter(|_| cluster.spec.access == Access::Granted);
    grant.map(|it| Caps { nodes: it.max_nodes, groups: it.max_groups, disk_size: it.max_disk_size }).unwrap_or_default()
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
        // Retained groups count towards the caps, so retaining one gains a tenant nothing.
        let retains = object.spec().settings.deletion_policy == Some(DeletionPolicy::Retain);
        let mut closed = given_fields(schema, &json!(object.spec()));
        closed.retain(|path| !self.grant.allows(path));
        closed.retain(|path| path != "deletionPolicy" || !retains);
        for (index, path) in closed.iter().enumerate() {
            let allowed = if index == 0 { format!(" (it may set {})", self.open_fields()) } else { String::new() };
            self.refuse(path, format!("this namespace may not set it{allowed}"), "fields");
        }
    }

    fn open_fields(&self) -> String {
        let with_values = FIELDS_WITH_VALUES.into_iter().filter(|path| self.grant.allows(path));
        let granted = self.grant.fields.iter().map(String::as_str).chain(with_values);
        listed(granted.chain(SAFE_FIELDS.iter().copied()).chain(["deletionPolicy: Retain"]))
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
                let granted = listed(allowed.iter().chain(defaults).map(String::as_str));
                self.refuse(field, format!("{value} is not granted to this namespace (it is granted {granted})"), list);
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

    fn count(&mut self, taken: i32) {
        if let Some(limit) = self.grant.max_groups.filter(|limit| taken >= *limit) {
            let problem =
                format!("the namespace would have {} groups, and it is granted {limit}", taken.saturating_add(1));
            let fix = format!(
                "delete one, or ask the owner of TargetCluster {} to extend the grant's maxGroups",
                self.cluster
            );
            self.errors.push(FieldError::new("metadata.name", problem, fix));
        }
    }

    /// The volumes of a template of the user's are the planner's to check.
    fn disks(&mut self, node_spec: &NodeSpec) {
        let Some(limit) = self.grant.max_disk_size else { return };
        if let TemplateSource::Existing { .. } = node_spec.template {
            return;
        }
        let (os, mappings) = (node_spec.ami_type.os(), &node_spec.ec2.block_device_mappings);
        let field = if mappings.is_empty() { "diskSize" } else { "ec2.blockDeviceMappings" };
        match total_disk_size(mappings, os, node_spec.disk_size) {
            Some(total) if total <= limit => {}
            Some(total) => {
                let problem = format!("a node's volumes add up to {total} GiB, and the namespace is granted {limit}");
                self.refuse(field, problem, "maxDiskSize");
            }
            None => {
                let problem =
                    format!("a volume from a snapshot has no volumeSize, and the namespace is granted {limit} GiB");
                self.refuse(field, problem, "maxDiskSize");
            }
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
        let allowed = if prefixes.is_empty() {
            "that have no / and that the defaults do not set".to_owned()
        } else {
            format!("that start with {}", listed(prefixes.iter().map(String::as_str)))
        };
        for (key, value) in node_spec.labels.iter().filter(|_| !self.grant.names("labels")) {
            let default = self.defaults.labels.get(key);
            let is_plain = prefixes.is_empty() && default.is_none() && !key.contains('/');
            if default != Some(value) && !is_plain && !prefixes.iter().any(|prefix| key.starts_with(prefix)) {
                let problem = format!("this label could draw in others' pods (the namespace may set keys {allowed})");
                self.refuse(&format!("labels.{key}"), problem, "labelPrefixes");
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

/// The first of what a grant allows, for a refusal.
fn listed<'a>(items: impl Iterator<Item = &'a str>) -> String {
    let items: Vec<_> = items.collect();
    match items.split_at_checked(MOST_LISTED) {
        _ if items.is_empty() => "none".to_owned(),
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => items.join(", "),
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
