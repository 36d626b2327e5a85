//! The commands that make Terraform forget a group, and all that it would destroy with it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::state::{Index, Resource, is_local};
use super::{Related, template};
use crate::import::{ImportError, Warnings};

pub const SCRIPT_HEADER: &str = "#!/bin/sh\n# Makes Terraform forget these resources. It destroys nothing.\nset -eu\n";

/// Where a group's resource names its launch template.
const TEMPLATE_POINTERS: &[(&str, &str)] = &[
    ("launch_template", "/0/id"),
    ("launch_template", "/0/name"),
    ("mixed_instances_policy", "/0/launch_template/0/launch_template_specification/0/launch_template_id"),
    ("mixed_instances_policy", "/0/launch_template/0/launch_template_specification/0/launch_template_name"),
];

struct Graph<'a> {
    related: &'a Related<'a>,
    roles: Index<'a>,
    /// Policies by their role's name, and access entries by its ARN.
    of_roles: Index<'a>,
    /// Security groups by id with their rules, and placement groups by name.
    network: Index<'a>,
    modules_with_clusters: BTreeSet<&'a str>,
    /// The resources that exist only in the state, by the address of their module and a dot.
    local: BTreeMap<String, Vec<&'a Resource>>,
}

/// `groups` tells of each group's resource whether it was imported.
pub fn script(
    resources: &[Resource],
    related: &Related<'_>,
    groups: &[(&Resource, bool)],
    warnings: &mut Warnings,
) -> Result<String, ImportError> {
    let graph = Graph::new(resources, related);
    let needs: Vec<_> = groups.iter().map(|(group, imported)| (*group, *imported, graph.needs(group))).collect();

    // Terraform would make a forgotten resource again for whatever still refers to it, and replace that too.
    let mut still_needed = BTreeMap::new();
    for (group, _, needs) in needs.iter().filter(|(_, imported, _)| !imported) {
        still_needed.extend(needs.iter().map(|need| (&need.address, &group.address)));
    }
    let of_groups: BTreeSet<_> = needs.iter().flat_map(|(_, _, needs)| needs).map(|need| &need.address).collect();
    for other in resources.iter().filter(|resource| !of_groups.contains(&resource.address)) {
        let role = match other.kind.as_str() {
            "aws_iam_instance_profile" => other.text("role"),
            "aws_eks_cluster" => other.text("role_arn"),
            _ => None,
        };
        still_needed.extend(graph.role(role).into_iter().map(|need| (&need.address, &other.address)));
    }

    let mut script = SCRIPT_HEADER.to_owned();
    let mut forgotten = BTreeSet::new();
    for (_, _, needs) in needs.iter().filter(|(_, imported, _)| *imported) {
        let mut words = vec!["terraform", "state", "rm"];
        for Resource { address, .. } in needs {
            match still_needed.get(address) {
                Some(user) => warnings.add(address, format!("it must stay in Terraform, since {user} needs it too")),
                None => words.extend(forgotten.insert(address).then_some(address.as_str())),
            }
        }
        script += &shlex::try_join(words).map_err(|_| ImportError("an address holds a NUL character".to_owned()))?;
        script.push('\n');
    }
    Ok(script)
}

impl<'a> Graph<'a> {
    fn new(resources: &'a [Resource], related: &'a Related<'a>) -> Self {
        let of_roles = [
            ("aws_iam_role_policy", "role"),
            ("aws_iam_role_policy_attachment", "role"),
            ("aws_iam_role_policies_exclusive", "role_name"),
            ("aws_iam_role_policy_attachments_exclusive", "role_name"),
            ("aws_eks_access_entry", "principal_arn"),
            ("aws_eks_access_policy_association", "principal_arn"),
        ];
        let network = [
            ("aws_security_group", "id"),
            ("aws_security_group_rule", "security_group_id"),
            ("aws_vpc_security_group_ingress_rule", "security_group_id"),
            ("aws_vpc_security_group_egress_rule", "security_group_id"),
            ("aws_placement_group", "name"),
        ];
        let clusters = resources.iter().filter(|resource| resource.kind == "aws_eks_cluster");
        let mut local = BTreeMap::<_, Vec<_>>::new();
        for resource in resources.iter().filter(|resource| is_local(&resource.kind)) {
            local.entry(format!("{}.", resource.module)).or_default().push(resource);
        }
        Self {
            local,
            related,
            roles: Index::new(resources, &[("aws_iam_role", "arn"), ("aws_iam_role", "name")]),
            of_roles: Index::new(resources, &of_roles),
            network: Index::new(resources, &network),
            modules_with_clusters: clusters.map(|cluster| cluster.module.as_str()).chain([""]).collect(),
        }
    }

    /// Lists a group's resource, followed by the resources that it needs.
    fn needs(&self, group: &'a Resource) -> Vec<&'a Resource> {
        let at = |attribute: &str, pointer: &str| group.get(attribute)?.pointer(pointer)?.as_str();
        let mut named = TEMPLATE_POINTERS.iter().filter_map(|(attribute, pointer)| at(attribute, pointer));
        let template = named.find_map(|key| self.related.templates.one(key));
        let profile = template.and_then(template::profile).and_then(|key| self.related.profiles.one(key));
        let role = group.text("node_role_arn").or(group.text("pod_execution_role_arn"));
        let scaling_group = at("resources", "/0/autoscaling_groups/0/name").or(group.text("name"));

        let mut needs = vec![group];
        needs.extend(scaling_group.into_iter().flat_map(|name| self.related.attachments.all(name)));
        needs.extend(template.into_iter().chain(profile));
        needs.extend(self.role(role.or_else(|| profile?.text("role"))));
        // A module made for one group takes its security group and placement group with it when it is removed.
        if !self.modules_with_clusters.contains(group.module.as_str()) {
            let mut keys = Vec::from_iter(group.text("placement_group"));
            for attribute in ["vpc_security_group_ids", "network_interfaces", "placement"] {
                template
                    .and_then(|template| template.get(attribute))
                    .into_iter()
                    .for_each(|value| texts(value, &mut keys));
            }
            needs.extend(
                keys.into_iter().flat_map(|key| self.network.all(key)).filter(|need| need.module == group.module),
            );
            // terraform-aws-eks checks its inputs with a `null_resource` in a module below the group's.
            let start = format!("{}.", group.module);
            let below = self.local.range(start.clone()..).take_while(|(module, _)| module.starts_with(&start));
            needs.extend(below.flat_map(|(_, resources)| resources));
        }
        needs
    }

    /// A role, given its ARN or its name, with its policies and access entries.
    fn role(&self, key: Option<&'a str>) -> Vec<&'a Resource> {
        let role = key.and_then(|key| self.roles.one(key));
        let keys = role.map_or([key, None], |role| [role.text("name"), role.text("arn")]);
        role.into_iter().chain(keys.into_iter().flatten().flat_map(|key| self.of_roles.all(key)).copied()).collect()
    }
}

fn texts<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| texts(field, found)),
        other => found.extend(other.as_str()),
    }
}
