//! What would make new instances fail, caught while nothing has been created.

use super::{DesiredNodes, DesiredState, Image, Source, invalid};
use crate::api::{Architecture, Kind, KubernetesVersion, Os};
use crate::bootstrap::{self, JoinMode};
use crate::model::TemplateData;
use crate::plan::{Context, Reason, Stall};

/// How many minor versions a kubelet may trail the API server (EKS-15).
const MAX_SKEW: u32 = 3;

pub fn check(cx: &Context<'_>, desired_state: &DesiredState<'_>, nodes: &DesiredNodes<'_>) -> Result<(), Stall> {
    let architecture = match &nodes.image {
        Image::Stock(pin) => {
            check_skew(desired_state.cluster.version, pin.version)?;
            Some(pin.ami_type.architecture())
        }
        Image::Custom(id) => check_custom_image(cx, nodes, id.as_deref())?,
    };
    for name in nodes.launched_types() {
        check_instance_type(cx, &desired_state.cluster.region, &name, architecture)?;
    }
    match &nodes.source {
        Source::Existing { data, .. } => check_template(desired_state.group.object.kind, nodes, data),
        Source::Generated(_) => desired_state.template_data(cx).map(drop),
        Source::Eks => Ok(()),
    }
}

fn check_skew(control_plane: KubernetesVersion, version: KubernetesVersion) -> Result<(), Stall> {
    let problem = if version > control_plane {
        format!("is ahead of the control plane's {control_plane}; upgrade the cluster first")
    } else if version.minor().saturating_add(MAX_SKEW) < control_plane.minor() {
        format!("is more than {MAX_SKEW} minor versions behind the control plane's {control_plane}; raise it")
    } else {
        return Ok(());
    };
    Err(Stall::new(Reason::VersionSkew, format!("kubernetesVersion: {version} {problem}")))
}

fn check_custom_image(
    cx: &Context<'_>,
    nodes: &DesiredNodes<'_>,
    id: Option<&str>,
) -> Result<Option<Architecture>, Stall> {
    let field = if nodes.spec.ami_id.is_some() { "amiID" } else { "launchTemplate" };
    let id = id.ok_or_else(|| invalid("launchTemplate: it names no image; add one to the template".to_owned()))?;
    // `resolve:ssm:` is EC2's to look up at each launch (AMI-9).
    if !id.starts_with("ami-") {
        return Ok(None);
    }
    let image = cx.aws.catalog.images.get(id).ok_or_else(|| {
        invalid(format!("{field}: the image {id} does not exist in this region, or is not shared with this account"))
    })?;
    if nodes.spec.ami_id.is_some() && image.windows != (nodes.spec.ami_type.os() == Os::Windows) {
        let platform = if image.windows { "Windows" } else { "Linux" };
        return Err(invalid(format!("amiType: {id} is a {platform} image; set the amiType of its operating system")));
    }
    Ok(image.architecture)
}

fn check_instance_type(cx: &Context<'_>, region: &str, name: &str, image: Option<Architecture>) -> Result<(), Stall> {
    let catalog = &cx.aws.catalog;
    let Some(known) = catalog.instance_types.get(name) else {
        let nearest =
            catalog.known_instance_types.iter().min_by_key(|known| (strsim::damerau_levenshtein(known, name), *known));
        let fix = nearest.map_or_else(|| "correct it".to_owned(), |nearest| format!("did you mean {nearest}?"));
        return Err(invalid(format!("instanceTypes: {name} does not exist in {region}; {fix}")));
    };
    match image {
        Some(image) if known.architecture != Some(image) => Err(invalid(format!(
            "instanceTypes: {name} cannot run an image for {image}; choose types and an image of one architecture"
        ))),
        _ => Ok(()),
    }
}

fn check_template(kind: Kind, nodes: &DesiredNodes<'_>, data: &TemplateData) -> Result<(), Stall> {
    let spec = nodes.spec;
    let refuse = |problem: String| Err(invalid(format!("launchTemplate: {problem}")));
    if kind == Kind::NodeGroup {
        let profile = data.instance_profile.as_ref().map(|_| "IamInstanceProfile");
        let spot = data.market_type.as_deref().filter(|market| *market == "spot").map(|_| "spot InstanceMarketOptions");
        if let Some(setting) = profile.or(spot).or(data.forbidden_to_eks.first().map(String::as_str)) {
            return refuse(format!("EKS refuses a template that sets {setting}; remove it from the template"));
        }
        if let Some(named) = data.instance_type.as_ref().filter(|_| !spec.instance_types.is_empty()) {
            return Err(invalid(format!(
                "instanceTypes: the launch template names {named}; give the type in one place only"
            )));
        }
        if data.image_id.is_some() && (spec.kubernetes_version.is_some() || spec.release_version.is_some()) {
            return refuse(
                "it names an image, which decides the version; remove kubernetesVersion and releaseVersion".to_owned(),
            );
        }
    } else if data.market_type.is_some() && nodes.mixed_policy(None).is_some() {
        return refuse(
            "it sets InstanceMarketOptions, which rule out instanceTypes and capacityType; remove one side".to_owned(),
        );
    }
    let (os, setting) = match &nodes.image {
        Image::Stock(pin) => (Some(pin.ami_type.os()), JoinMode::EksJoins),
        Image::Custom(_) => (spec.ami_type_given.then(|| spec.ami_type.os()), JoinMode::DroverJoins),
    };
    bootstrap::check_existing(data.user_data.as_deref(), os, setting).or_else(refuse)
}
