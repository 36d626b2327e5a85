//! A template of the user's own. What it decides, the spec cannot, and a field that would be dropped is refused.

use super::{DEFAULT_INSTANCE_TYPE, invalid};
use crate::api::{AmiType, AutoUpdate, NodeSpec, Os, WarmPool};
use crate::bootstrap;
use crate::model::{GroupKind, Revision, TemplateData};
use crate::plan::{Context, Stall};

const WAYS_OUT: &str = "name another image in a new version of the template and set launchTemplate.version, or leave \
                        the template with `drover import aws --generate-template`";

/// The types that the group itself lists. A spec may repeat the template's type, so that it outlasts the template.
pub fn listed_types(spec: &NodeSpec, data: &TemplateData, own: &[&Revision]) -> Vec<String> {
    let lists_none = |revision: &&Revision| match &revision.kind {
        GroupKind::SelfManaged(group) => group.launch.as_ref().is_some_and(|launch| launch.mixed_policy.is_none()),
        GroupKind::Managed(_) | GroupKind::Fargate(_) => true,
    };
    let options = &spec.auto_scaling_group;
    let needs_list = !options.instance_weights.is_empty() || options.on_demand_allocation_strategy.is_some();
    match &data.instance_type {
        None if spec.instance_types.is_empty() => vec![DEFAULT_INSTANCE_TYPE.to_owned()],
        Some(named)
            if spec.instance_types == [named.as_str()] && !needs_list && own.first().is_some_and(lists_none) =>
        {
            Vec::new()
        }
        _ => spec.instance_types.clone(),
    }
}

/// Refuses the object's own fields that a template with an image leaves no effect. Inherited ones are skipped.
pub fn check(cx: &Context<'_>, spec: &NodeSpec, data: &TemplateData) -> Result<(), Stall> {
    if data.image_id.is_none() {
        return Ok(());
    }
    let asks = [
        ("kubernetesVersion", spec.kubernetes_version.is_some()),
        ("releaseVersion", spec.release_version.is_some()),
        ("autoUpdate", spec.auto_update != AutoUpdate::None),
    ];
    if let Some((field, _)) = asks.into_iter().find(|(field, asks)| *asks && spec.own_fields.contains(*field)) {
        return Err(invalid(format!(
            "{field}: the launch template names an image, which decides this; remove it, and {WAYS_OUT}"
        )));
    }
    if spec.own_fields.contains("warmPoolConfig") && spec.warm_pool.as_ref().is_some_and(WarmPool::is_enabled) {
        return Err(invalid(
            "warmPoolConfig: EKS keeps no warm pool on a template that names an image; remove it".to_owned(),
        ));
    }
    match type_of_image(cx, spec, data) {
        Some(running) if spec.own_fields.contains("amiType") && contradicts(spec.ami_type, running) => {
            Err(invalid(format!(
                "amiType: the launch template names an image of {running}, which decides this; set it to that, and {WAYS_OUT}"
            )))
        }
        _ => Ok(()),
    }
}

/// What is known of the template's image.
#[derive(Clone, Copy)]
enum Known {
    Type(AmiType),
    Os(Os),
}

impl std::fmt::Display for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Type(ami_type) => ami_type.fmt(f),
            Self::Os(os) => os.fmt(f),
        }
    }
}

fn type_of_image(cx: &Context<'_>, spec: &NodeSpec, data: &TemplateData) -> Option<Known> {
    let image = cx.aws.catalog.images.get(data.image_id.as_ref().filter(|_| spec.ami_type_given)?);
    match image.and_then(|image| image.as_stock()) {
        Some((ami_type, _)) => Some(Known::Type(ami_type)),
        None if image.is_some_and(|image| image.windows) => Some(Known::Os(Os::Windows)),
        None => bootstrap::inspect(data.user_data.as_deref()?).os.map(Known::Os),
    }
}

/// The plainest type of an OS says no more than the OS.
fn contradicts(given: AmiType, known: Known) -> bool {
    match known {
        Known::Type(running) => given != running && given != AmiType::plainest(running.os(), running.architecture()),
        Known::Os(os) => given.os() != os,
    }
}

/// What the spec says that a template with an image may not bear out.
pub fn warnings(cx: &Context<'_>, spec: &NodeSpec) -> Vec<String> {
    let Some((_, _, data)) = cx.aws.existing_template(spec).filter(|(_, _, data)| data.image_id.is_some()) else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    let given = spec.ami_type;
    match type_of_image(cx, spec, data) {
        _ if !spec.own_fields.contains("amiType") => {}
        Some(known) if contradicts(given, known) => {}
        Some(Known::Type(running)) if running == given => {}
        Some(Known::Type(running)) => {
            warnings.push(format!("amiType: the launch template names an image of {running}, and the nodes run that"));
        }
        Some(Known::Os(os)) if given == AmiType::plainest(os, given.architecture()) => {}
        Some(Known::Os(_)) | None => {
            warnings.push(
                "amiType: the launch template names an image, and the nodes run that whatever this says".to_owned(),
            );
        }
    }
    let user_data = data.user_data.as_deref().unwrap_or_default();
    for taint in spec.registered_taints().iter().filter(|it| spec.is_startup_taint(it) && !user_data.contains(&it.key))
    {
        warnings.push(format!(
            "startupTaints: a node can only get {taint} as it registers, and the launch template's user data does not \
             mention it; add it there"
        ));
    }
    warnings
}
