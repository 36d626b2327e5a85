//! Which image a group runs. One that drover chose is pinned until the spec, or `autoUpdate`, asks for another.

use crate::api::{AmiType, Architecture, AutoUpdate, ClusterInfo, Kind, KubernetesVersion, NodeSpec, TemplateSource};
use crate::model::state::{PinnedAmi, VersionDescription};
use crate::model::{AwsState, CatalogQuery, GroupKind, ReleaseQuery, Revision};
use crate::plan::{Context, Reason, Request, Stall};

#[derive(Clone, Debug, PartialEq)]
pub enum Image {
    Stock(PinnedAmi),
    /// Named by `amiID` or by the user's template. `None` when that template names none, which cannot launch.
    Custom(Option<String>),
}

impl Image {
    pub fn pin(&self) -> Option<&PinnedAmi> {
        match self {
            Self::Stock(pin) => Some(pin),
            Self::Custom(_) => None,
        }
    }

    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Stock(pin) => pin.image_id.as_deref(),
            Self::Custom(id) => id.as_deref(),
        }
    }

    /// A newer release of the same image, if there is one.
    pub fn newer_release(&self, aws: &AwsState) -> Option<String> {
        let pin = self.pin()?;
        let query = ReleaseQuery { ami_type: pin.ami_type, version: pin.version, release_version: None };
        let recommended = aws.catalog.releases.get(&query)?.release_version.clone()?;
        is_newer(&recommended, pin.release.as_deref()?).then_some(recommended)
    }
}

/// Orders releases of one image by the numbers in them (AMI-6).
pub fn is_newer(release: &str, than: &str) -> bool {
    let numbers = |text: &str| -> Vec<u64> { text.split(['.', '-']).map_while(|part| part.parse().ok()).collect() };
    numbers(release) > numbers(than)
}

/// What the catalog must hold for this object, given its revisions and templates.
pub fn catalog_query(request: &Request, aws: &AwsState) -> CatalogQuery {
    let mut query = CatalogQuery::default();
    let spec = request.spec.as_ref().ok().and_then(|group| group.node_spec());
    let (Some(spec), Some(cluster), None) = (spec, aws.cluster.live(), request.deletion) else { return query };
    let existing = aws.existing_template(spec).map(|(_, _, data)| data);
    query.instance_types.extend(spec.instance_types.iter().cloned());
    if spec.instance_types.is_empty() {
        let named = existing.and_then(|data| data.instance_type.clone());
        query.instance_types.insert(named.unwrap_or_else(|| super::DEFAULT_INSTANCE_TYPE.to_owned()));
    }
    if let Some(custom) = custom(request.identity.object.kind, spec, aws) {
        query.image_ids.extend(custom.filter(|id| id.starts_with("ami-")));
        return query;
    }
    let revisions: Vec<_> = aws.revisions.iter().collect();
    let pins = pins(aws, &revisions);
    let ami_type = ami_type(spec, aws, &pins);
    let versions = pins.iter().map(|pin| pin.version).chain(pinned_version(spec)).chain([cluster.version]);
    query.releases.extend(versions.map(|version| ReleaseQuery { ami_type, version, release_version: None }));
    if request.identity.object.kind == Kind::SelfManagedNodeGroup && spec.release_version.is_some() {
        let version = version(spec, cluster, &pins);
        query.releases.insert(ReleaseQuery { ami_type, version, release_version: spec.release_version.clone() });
    }
    query
}

pub fn choose(
    cx: &Context<'_>,
    cluster: &ClusterInfo,
    spec: &NodeSpec,
    own: &[&Revision],
    for_new_revision: bool,
) -> Result<Image, Stall> {
    let kind = cx.request.identity.object.kind;
    if let Some(id) = custom(kind, spec, cx.aws) {
        return Ok(Image::Custom(id));
    }
    let pins = pins(cx.aws, own);
    let ami_type = ami_type(spec, cx.aws, &pins);
    let mut version = version(spec, cluster, &pins);
    let control_plane = cluster.version;
    let created_by_eks = for_new_revision && kind == Kind::NodeGroup;
    let already_created = own.iter().skip(1).filter_map(|revision| revision.managed()?.version).any(|v| v == version);
    if created_by_eks && version != control_plane && !already_created {
        if pinned_version(spec).is_some() {
            return Err(unavailable(format!(
                "kubernetesVersion: this change needs a new group, and EKS creates one only at the control plane's \
                 version; set kubernetesVersion to \"{control_plane}\" (and releaseVersion to match), not \"{version}\""
            )));
        }
        version = control_plane;
    }

    let asked = spec.release_version.clone();
    let fits = |pin: &&PinnedAmi| {
        (pin.ami_type, pin.version) == (ami_type, version) && (asked.is_none() || pin.release == asked)
    };
    if let Some(pin) = pins.iter().find(fits) {
        let pinned = Image::Stock(pin.clone());
        if spec.auto_update == AutoUpdate::None || pinned.newer_release(cx.aws).is_none() {
            return Ok(pinned);
        }
    }
    if kind == Kind::NodeGroup && asked.is_some() {
        return Ok(Image::Stock(PinnedAmi { ami_type, version, release: asked, image_id: None }));
    }
    let query = ReleaseQuery { ami_type, version, release_version: asked.clone() };
    let release = cx.aws.catalog.releases.get(&query).ok_or_else(|| {
        let name = ami_type.as_str();
        unavailable(match &asked {
            Some(asked) => {
                format!("releaseVersion: AWS has no release {asked} of {name} for Kubernetes {version}; choose another")
            }
            None => {
                format!("amiType: AWS has no {name} image for Kubernetes {version}; choose another amiType or version")
            }
        })
    })?;
    let image_id = (kind == Kind::SelfManagedNodeGroup).then(|| release.image_id.clone());
    Ok(Image::Stock(PinnedAmi {
        ami_type,
        version,
        release: asked.or_else(|| release.release_version.clone()),
        image_id,
    }))
}

fn unavailable(message: String) -> Stall {
    Stall::new(Reason::VersionUnavailable, message)
}

/// `Some` when the image is not drover's or EKS's to choose.
fn custom(kind: Kind, spec: &NodeSpec, aws: &AwsState) -> Option<Option<String>> {
    if !matches!(spec.template, TemplateSource::Existing { .. }) {
        return spec.ami_id.clone().map(Some);
    }
    let named = aws.existing_template(spec).and_then(|(_, _, data)| data.image_id.clone());
    (named.is_some() || kind == Kind::SelfManagedNodeGroup).then_some(named)
}

/// The images that the revisions run, the proven before those of a change in flight.
fn pins(aws: &AwsState, revisions: &[&Revision]) -> Vec<PinnedAmi> {
    let of = |revision: &&Revision| match &revision.kind {
        GroupKind::Managed(group) => {
            let pin = group.ami_type.zip(group.version).map(|(ami_type, version)| PinnedAmi {
                ami_type,
                version,
                release: group.release_version.clone(),
                image_id: None,
            });
            [pin, None]
        }
        _ => {
            let launched = revision.template().and_then(|template| aws.template_version(template));
            let version_description = launched.and_then(|(_, version)| VersionDescription::parse(&version.description));
            [
                revision.stored().config.as_ref().and_then(|config| config.pin.clone()),
                version_description.and_then(|version_description| version_description.pin),
            ]
        }
    };
    revisions.iter().flat_map(of).flatten().collect()
}

/// Beside the user's template an unset `amiType` is the live one, or fits the template's instance type.
fn ami_type(spec: &NodeSpec, aws: &AwsState, pins: &[PinnedAmi]) -> AmiType {
    let Some((_, _, data)) = aws.existing_template(spec).filter(|_| !spec.ami_type_given) else {
        return spec.ami_type;
    };
    let named = data.instance_type.as_deref().map(|name| AmiType::standard(Architecture::of_instance_type(name)));
    let guess = named.unwrap_or(spec.ami_type);
    pins.iter().map(|pin| pin.ami_type).find(|live| live.architecture() == guess.architecture()).unwrap_or(guess)
}

fn version(spec: &NodeSpec, cluster: &ClusterInfo, pins: &[PinnedAmi]) -> KubernetesVersion {
    let live = pins.first().map(|pin| pin.version);
    // A control plane that was rolled back is no reason to replace nodes (EKS-14).
    let followed = (spec.auto_update == AutoUpdate::AmiAndVersion).then(|| live.max(Some(cluster.version)));
    pinned_version(spec).or(followed.flatten()).or(live).unwrap_or(cluster.version)
}

/// The version that the spec names, by itself or as the start of a release (AMI-6).
pub fn pinned_version(spec: &NodeSpec) -> Option<KubernetesVersion> {
    spec.kubernetes_version.or_else(|| spec.version_in_release())
}
