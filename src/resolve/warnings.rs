//! What may be meant in a valid spec, and may as well be a mistake.

use std::collections::BTreeSet;

use super::shorten;
use crate::api::{Accelerator, FieldError, ResolvedGroup};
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
