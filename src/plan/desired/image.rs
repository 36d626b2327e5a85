//! Which image a group runs. One that drover chose is pinned until the spec, or `autoUpdate`, asks for another.

use std::collections::BTreeSet;

use super::preflight::MAX_SKEW;
use crate::api::{AmiType, AutoUpdate, ClusterInfo, Kind, KubernetesVersion, NodeSpec, Os, TemplateSource};
use crate::model::state::{PinnedAmi, VersionDescription};
use crate::model::{AwsState, CatalogQuery, GroupKind, ReleaseQuery, Revision};
use crate::plan::eks_refusals::CONTROL_PLANES_VERSION;
use crate::plan::releases::{self, Series};
use crate::plan::{Context, Reason, Request, Stall};

#[derive(Clone, Debug, PartialEq)]
pub enum Image {
    Stock(PinnedAmi),
    /// Named by `amiID` or by the user's template. `None` when that template names none, which cannot launch.
    Custom(Option<String>),
    /// A managed group's own, of an AMI type that is newer than drover. It can only stay as it is.
    Unknown(String),
}

impl Image {
    pub fn pin(&self) -> Option<&PinnedAmi> {
        match self {
            Self::Stock(pin) => Some(pin),
            Self::Custom(_) | Self::Unknown(_) => None,
        }
    }

    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Stock(pin) => pin.image_id.as_deref(),
            Self::Custom(id) => id.as_deref(),
            Self::Unknown(_) => None,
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
    query.dates_releases = request.releases.min_age.is_positive();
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
    // A group that leaves an image of the user's keeps its version, which only that image or its nodes tell.
    let unpinned: Vec<_> = revisions.iter().filter(|it| self::pins(aws, &[it]).is_empty()).collect();
    let old_images = unpinned.iter().filter_map(|it| aws.template_before_change(it)?.data.image_id.clone());
    // What it loses by that is told by the image too, until the change is over.
    let old_images = old_images.chain(revisions.iter().filter_map(|it| aws.users_template(it)?.image_id.clone()));
    query.image_ids.extend(old_images.filter(|id| id.starts_with("ami-")));
    let oldest = cluster.version.minor().saturating_sub(if unpinned.is_empty() { 0 } else { MAX_SKEW });
    let possible = (oldest..=cluster.version.minor()).map(KubernetesVersion::from_minor);
    // The answer may differ for one revision alone, or for none.
    let each_alone = revisions.iter().map(std::slice::from_ref);
    for ami_type in each_alone.chain([revisions.as_slice()]).map(|revisions| ami_type(spec, aws, revisions)) {
        let versions = pins.iter().map(|pin| pin.version).chain(pinned_version(spec)).chain(possible.clone());
        for version in versions {
            query.releases.insert(ReleaseQuery { ami_type, version, release_version: None });
            query.releases.extend(releases::queries(request, aws, Series { ami_type, version }, &pins));
        }
        if spec.release_version.is_some() && !is_left_to_eks(request.identity.object.kind, spec, ami_type) {
            let version = version(spec, cluster, pins.first().map(|pin| pin.version));
            query.releases.insert(ReleaseQuery { ami_type, version, release_version: spec.release_version.clone() });
        }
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
    if let Some(kept) = keep_unknown(spec, own) {
        return kept;
    }
    let pins = pins(cx.aws, own);
    let ami_type = ami_type(spec, cx.aws, own);
    let live = pins.first().map(|pin| pin.version).or_else(|| running_version(cx, own.first()?));
    let mut version = version(spec, cluster, live);
    if let Some(live) = live.filter(|live| *live < version && pinned_version(spec).is_none())
        && !releases::may_upgrade(cx, Series { ami_type, version }, &pins)
    {
        version = live;
    }
    if for_new_revision && kind == Kind::NodeGroup {
        version = version_to_create(cx, spec, own, (version, cluster.version))?;
    }

    let asked = spec.release_version.clone();
    if asked.is_none()
        && let Some(pin) = releases::choose(cx, spec, Series { ami_type, version }, &pins)?
    {
        return Ok(Image::Stock(pin));
    }
    let fits = |pin: &&PinnedAmi| {
        let is_asked =
            |asked: &String| pin.release.as_deref().is_some_and(|it| it == asked || without_commit(it) == asked);
        (pin.ami_type, pin.version) == (ami_type, version) && asked.as_ref().is_none_or(is_asked)
    };
    if let Some(pin) = pins.iter().find(fits) {
        let pinned = Image::Stock(pin.clone());
        if spec.auto_update == AutoUpdate::None || pinned.newer_release(cx.aws).is_none() {
            return Ok(pinned);
        }
    }
    if is_left_to_eks(kind, spec, ami_type) {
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
    let found = release.release_version.clone();
    let release = if kind == Kind::NodeGroup { found.or(asked) } else { asked.or(found) };
    Ok(Image::Stock(PinnedAmi { ami_type, version, release, image_id }))
}

/// The version of a managed group that does not exist yet. It is `wanted`, unless EKS is known to refuse that (EKS-13).
fn version_to_create(
    cx: &Context<'_>,
    spec: &NodeSpec,
    own: &[&Revision],
    (wanted, control_plane): (KubernetesVersion, KubernetesVersion),
) -> Result<KubernetesVersion, Stall> {
    let is_within_skew = wanted < control_plane && wanted.minor().saturating_add(MAX_SKEW) >= control_plane.minor();
    let may_be_created = match own.iter().skip(1).find_map(|successor| successor.managed()?.version) {
        Some(created) => created == wanted,
        None => is_within_skew && !cx.request.eks_refusals.older_group,
    };
    if wanted == control_plane || may_be_created {
        return Ok(wanted);
    }
    if pinned_version(spec).is_none() {
        return Ok(control_plane);
    }
    Err(unavailable(format!(
        "kubernetesVersion: this change needs a new group, and EKS creates none at {wanted}; set kubernetesVersion to \
         {CONTROL_PLANES_VERSION}, \"{control_plane}\", and releaseVersion to match"
    )))
}

/// Whether EKS takes the spec's release as it stands. Of Bottlerocket's it wants the commit too (AMI-6).
fn is_left_to_eks(kind: Kind, spec: &NodeSpec, ami_type: AmiType) -> bool {
    let is_whole = |release: &String| ami_type.os() != Os::Bottlerocket || without_commit(release) != release;
    kind == Kind::NodeGroup && spec.release_version.as_ref().is_some_and(is_whole)
}

pub fn without_commit(release: &str) -> &str {
    release.split('-').next().unwrap_or(release)
}

/// The image of a group whose AMI type drover does not know, if the spec asks for no other.
fn keep_unknown(spec: &NodeSpec, own: &[&Revision]) -> Option<Result<Image, Stall>> {
    let group = own.first()?.managed().filter(|_| !spec.ami_type_given)?;
    let name = group.unknown_ami_type.as_ref()?;
    let asks_for_another = spec.auto_update != AutoUpdate::None
        || pinned_version(spec).is_some_and(|version| Some(version) != group.version)
        || (spec.release_version.is_some() && spec.release_version != group.release_version);
    Some(if asks_for_another { Err(unknown_type(name)) } else { Ok(Image::Unknown(name.clone())) })
}

pub fn unknown_type(name: &str) -> Stall {
    unavailable(format!(
        "amiType: the group runs {name}, which this version of drover cannot give to new nodes; upgrade drover, or set \
         an amiType that it knows"
    ))
}

/// The image with drivers, for a group that has accelerators and keeps an image without them.
pub fn missing_drivers(spec: &NodeSpec, aws: &AwsState, own: &[&Revision]) -> Option<AmiType> {
    let is_stock = matches!(spec.template, TemplateSource::Generated | TemplateSource::Eks) && spec.ami_id.is_none();
    Some(spec.new_ami_type()).filter(|wanted| is_stock && *wanted != ami_type(spec, aws, own))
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
pub fn pins(aws: &AwsState, revisions: &[&Revision]) -> Vec<PinnedAmi> {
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

/// An unset `amiType` follows the instance types when a group is created, and when they change. Beside the user's
/// template it is the live one.
fn ami_type(spec: &NodeSpec, aws: &AwsState, revisions: &[&Revision]) -> AmiType {
    if spec.ami_type_given {
        return spec.ami_type;
    }
    if let Some((_, _, data)) = aws.existing_template(spec) {
        let named = data.instance_type.as_slice();
        let guess = if named.is_empty() { spec.new_ami_type() } else { AmiType::for_instance_types(named) };
        let mut live = pins(aws, revisions).into_iter().map(|pin| pin.ami_type);
        return live.find(|live| live.architecture() == guess.architecture()).unwrap_or(guess);
    }
    let wanted: BTreeSet<_> = spec.instance_types.iter().cloned().collect();
    let launches_them_on_standard = |revision: &&Revision| {
        let is_standard = pins(aws, &[revision]).last().is_some_and(|pin| pin.ami_type == spec.ami_type);
        is_standard && BTreeSet::from_iter(launched_types(aws, revision)) == wanted
    };
    if revisions.iter().any(launches_them_on_standard) { spec.ami_type } else { spec.new_ami_type() }
}

fn launched_types(aws: &AwsState, revision: &Revision) -> Vec<String> {
    let listed = match revision.managed() {
        Some(group) => group.instance_types.clone(),
        None => aws.launch_settings(revision).and_then(|settings| settings.instance_types).unwrap_or_default(),
    };
    let named = || aws.template_version(revision.template()?)?.1.data.instance_type.clone();
    if listed.is_empty() { Vec::from_iter(named()) } else { listed }
}

/// The version of a group on an image of the user's: that of its newest kubelet, or else the one in the image's name.
pub fn running_version(cx: &Context<'_>, revision: &Revision) -> Option<KubernetesVersion> {
    let of_image = || {
        let id = cx.aws.template_before_change(revision)?.data.image_id.as_ref()?;
        Some(cx.aws.catalog.images.get(id)?.as_stock()?.1)
    };
    revision.instances().filter_map(|instance| cx.node(instance)?.kubelet_version).max().or_else(of_image)
}

fn version(spec: &NodeSpec, cluster: &ClusterInfo, live: Option<KubernetesVersion>) -> KubernetesVersion {
    // A control plane that was rolled back is no reason to replace nodes (EKS-14).
    let followed = (spec.auto_update == AutoUpdate::AmiAndVersion).then(|| live.max(Some(cluster.version)));
    pinned_version(spec).or(followed.flatten()).or(live).unwrap_or(cluster.version)
}

/// The version that the spec names, by itself or as the start of a release (AMI-6).
pub fn pinned_version(spec: &NodeSpec) -> Option<KubernetesVersion> {
    spec.kubernetes_version.or_else(|| spec.version_in_release())
}
