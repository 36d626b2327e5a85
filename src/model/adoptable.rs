//! Whether drover can run an existing group as it is. Adoption and the importers all ask here.

use super::{GroupKind, Revision, TemplateData, UnsupportedOverride, tags};

/// Why a group cannot be adopted. The message follows the group's name, and ends with the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAdoptable {
    #[error("belongs to the managed node group {0}; adopt that with a NodeGroup")]
    OfManagedGroup(String),
    #[error("runs on a launch configuration; move it to a launch template first")]
    LaunchConfiguration,
    #[error("chooses instance types by their attributes (instance_requirements); list the types first")]
    TypesByAttributes,
    #[error("overrides its launch template for some instance types; give them all one template first")]
    TemplatePerType,
    #[error("overrides its image for some instance types; give them all one image first")]
    ImagePerType,
    #[error("spreads its capacity over distribution segments; give it one on-demand base and percentage first")]
    DistributionSegments,
    #[error("is run by {0}, and Auto Scaling refuses every other writer; make a new group in its place")]
    RunByService(String),
}

/// Refuses a group that has a setting which drover would have to drop. `template` is the launch template version that
/// the group runs, if that is known.
pub fn check_adoptable(revision: &Revision, template: Option<&TemplateData>) -> Result<(), NotAdoptable> {
    let GroupKind::SelfManaged(group) = &revision.kind else { return Ok(()) };
    if let Some(managed) = revision.tags.get(tags::MANAGED_BY) {
        return Err(NotAdoptable::OfManagedGroup(managed.clone()));
    }
    if let Some(service) = &group.operator {
        return Err(NotAdoptable::RunByService(service.clone()));
    }
    let Some(launch) = &group.launch else { return Err(NotAdoptable::LaunchConfiguration) };
    match group.unsupported_override {
        Some(UnsupportedOverride::InstanceRequirements) => return Err(NotAdoptable::TypesByAttributes),
        Some(UnsupportedOverride::LaunchTemplate) => return Err(NotAdoptable::TemplatePerType),
        Some(UnsupportedOverride::Image) => return Err(NotAdoptable::ImagePerType),
        Some(UnsupportedOverride::DistributionSegments) => return Err(NotAdoptable::DistributionSegments),
        None => {}
    }
    // If neither the group nor its template names a type, the template has instance requirements.
    let lists_types = launch.mixed_policy.as_ref().is_some_and(|policy| !policy.instance_types.is_empty());
    if !lists_types && template.is_some_and(|template| template.instance_type.is_none()) {
        return Err(NotAdoptable::TypesByAttributes);
    }
    Ok(())
}
