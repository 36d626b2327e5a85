//! What would make new instances fail, caught while nothing has been created.

use super::{DesiredNodes, DesiredState, Image, Source, image, invalid};
use crate::api::{Architecture, Kind, KubernetesVersion, Os};
use crate::bootstrap::{self, JoinMode};
use crate::model::TemplateData;
use crate::plan::{Context, Reason, Stall};

/// How many minor versions a kubelet may trail the API server (EKS-15).
pub const MAX_SKEW: u32 = 3;

pub fn check(cx: &Context<'_>, desired_state: &DesiredState<'_>, nodes: &DesiredNodes<'_>) -> Result<(), Stall> {
    let architecture = match &nodes.image {
        Image::Stock(pin) => {
            check_skew(desired_state.cluster.version, pin.version)?;
            Some(pin.ami_type.architecture())
        }
        Image::Unknown(name) => return Err(image::unknown_type(name)),
        Image::Custom(id) => check_custom_image(cx, nodes, id.as_deref())?,
    };
    for name in nodes.launched_types() {
        check_instance_type(cx, &desired_state.cluster.region, &name, architecture)?;
    }
    if desired_state.cluster.service_cidr.addr().is_ipv6() {
        check_ipv6(cx, nodes)?;
    }
    match &nodes.source {
        Source::Existing { data, .. } => check_template(desired_state.group.object.kind, nodes, data),
        Source::Generated(_) => desired_state.template_data(cx).map(drop),
        Source::Eks if nodes.spec.key_name.is_some() && desired_state.cluster.security_group_id.is_none() => {
            Err(invalid(
                "keyName: the cluster has no security group to admit SSH from, so EKS would open it to the internet; \
                 remove launchTemplate, so that drover generates one"
                    .to_owned(),
            ))
        }
        Source::Eks => Ok(()),
    }
}

/// An IPv6 cluster runs only Linux on Nitro (EKS-45).
fn check_ipv6(cx: &Context<'_>, nodes: &DesiredNodes<'_>) -> Result<(), Stall> {
    let catalog = &cx.aws.catalog;
    let custom = nodes.image.id().and_then(|id| catalog.images.get(id));
    if nodes.spec.ami_type.os() == Os::Windows || custom.is_some_and(|image| image.windows) {
        return Err(invalid("amiType: an IPv6 cluster runs no Windows nodes; choose a Linux image".to_owned()));
    }
    let is_too_old = |name: &String| catalog.instance_types.get(name).is_some_and(|known| !known.is_nitro);
    match nodes.launched_types().into_iter().find(is_too_old) {
        Some(name) => Err(invalid(format!(
            "instanceTypes: an IPv6 cluster needs Nitro instances, and {name} is not one; choose a newer type"
        ))),
        None => Ok(()),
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
    if data.metadata_tags() == Some(true) {
        let problem = "with InstanceMetadataTags enabled, no instance with the cluster's tag can launch; disable it";
        return refuse(problem.to_owned());
    }
    if kind == Kind::NodeGroup {
        let profile = data.instance_profile.as_ref().map(|_| "IamInstanceProfile");
        let spot = data.market_type.as_deref().filter(|market| *market == "spot").map(|_| "spot InstanceMarketOptions");
        if let Some(setting) = profile.or(spot).or(data.forbidden_to_eks.first().map(String::as_str)) {
            return refuse(format!("EKS refuses a template that sets {setting}; remove it from the template"));
        }
        if let Some(named) = data.instance_type.as_ref().filter(|_| !nodes.instance_types.is_empty()) {
            return Err(invalid(format!(
                "instanceTypes: the launch template names {named}; give the type in one place only"
            )));
        }
    } else if data.market_type.is_some() && nodes.mixed_policy(None).is_some() {
        return refuse(
            "it sets InstanceMarketOptions, which rule out instanceTypes and capacityType; remove one side".to_owned(),
        );
    }
    let (os, setting) = match &nodes.image {
        Image::Stock(pin) => (Some(pin.ami_type.os()), JoinMode::EksJoins),
        Image::Custom(_) | Image::Unknown(_) => {
            (spec.ami_type_given.then(|| spec.ami_type.os()), JoinMode::DroverJoins)
        }
    };
    bootstrap::check_existing(data.user_data.as_deref(), os, setting).or_else(refuse)
}
