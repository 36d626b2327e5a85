//! What may be meant in a valid spec, and may as well be a mistake.

use std::collections::BTreeSet;

use super::layers::{Layers, offered_defaults};
use super::merge::without;
use super::{shorten, top_level};
use crate::api::{Accelerator, FieldError, GroupObject, ResolvedGroup, TargetCluster};
use crate::bootstrap;

pub fn warnings(group: &ResolvedGroup) -> Vec<FieldError> {
    let Some(spec) = group.node_spec() else { return Vec::new() };
    let mut warnings = bootstrap::warnings(group.object.kind, spec);
    let accelerators: BTreeSet<_> =
        spec.instance_types.iter().filter_map(|name| Accelerator::of_instance_type(name)).collect();
    if accelerators.len() > 1 && spec.ami_id.is_none() {
        let problem = "no image of EKS's has the drivers for both NVIDIA and Neuron";
        warnings.push(FieldError::new("spec.instanceTypes", problem, "make one group for each"));
    }
    shorten(warnings)
}

/// Names each default that does not reach the group, though the group neither sets nor omits that field.
pub fn skipped_defaults(object: &GroupObject, cluster: &TargetCluster) -> Vec<String> {
    let offered = without(&offered_defaults(cluster, object.kind()), &object.spec().omit_defaults);
    let layers = Layers::of(object, Some(cluster));
    let in_force = top_level(&layers.merged());
    // A group's own choice of subnets takes the place of all three fields, and labels move out of `bootstrap`.
    let is_skipped = |field: &String| {
        !in_force.contains_key(field) && !["subnetIDs", "subnetTags", "zones", "bootstrap"].contains(&field.as_str())
    };
    let warning = |field| {
        format!(
            "{field}: the TargetCluster's default does not suit this group, and is skipped; give the group its own, or \
             list it under omitDefaults"
        )
    };
    top_level(&offered).into_keys().filter(is_skipped).map(warning).collect()
}
