//! From an object and its TargetCluster to the group that the planner works with.

mod check;
mod defaults;
pub(crate) mod grants;
pub(crate) mod layers;
mod limits;
mod merge;
mod policy;
#[cfg(test)]
mod tests;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde_json::{Value, json};

pub use self::check::{check_release_order, validate_cluster};
pub use self::grants::{Taken, caps, check_grants};
use self::layers::{Layers, check_omissions};
pub use self::limits::{MAX_ANNOTATION_BYTES, check_cluster_size, check_group_size, elide, shorten};
pub use self::policy::{may_promote_itself, policy};
pub use self::warnings::{skipped_defaults, warnings};
use crate::api::{
    Capacity, Definition, DrainSpec, FieldError, GroupObject, GroupSpec, Kind, LaunchTemplateChoice, NetworkInterface,
    NodeRepair, NodeSpec, NumberOrText, Origins, Policy, ResolvedGroup, RolloutSpec, Scaling, Settings, Size,
    SourceName, SubnetChoice, TargetCluster, TemplateHandle, TemplateSource, VerifySpec, VersionChoice, conform,
};
use crate::bootstrap;

pub const BUILT_IN_SIZE: Size = Size { min: 1, max: 3, initial: 1, desired: None, enforce: false };

/// Applies defaults and built-ins, and refuses what cannot work. What needs AWS to tell is the planner's to refuse.
pub fn resolve(object: &GroupObject, cluster: Option<&TargetCluster>) -> Result<ResolvedGroup, Vec<FieldError>> {
    let (kind, spec) = (object.kind(), json!(object.spec()));
    check_sizes(object, &spec, cluster).map_err(|error| shorten(vec![error]))?;
    let schema = Definition::of(kind).field("spec");
    let mut errors = schema.map(|schema| conform(schema, &spec, "spec")).unwrap_or_default();
    errors.extend(check_omissions(object));
    if !errors.is_empty() {
        return Err(shorten(errors));
    }

    let layers = Layers::of(object, cluster);
    let settings = layers.merged();
    let group = build(object, cluster, &layers, settings.clone());
    // Sizes are checked as given: inherited ones move to fit them.
    let given = Settings { scaling: layers.own.scaling, ..settings };
    errors.extend(layers.errors.iter().cloned());
    errors.extend(check::settings(&given, kind));
    errors.extend(check::group(&given, &group, cluster));
    errors.extend(check::adoption(object));
    errors.extend(check::partition(&group, cluster));
    if errors.is_empty() {
        errors.extend(group.node_spec().into_iter().flat_map(|node_spec| bootstrap::check(kind, node_spec)));
    }
    if errors.is_empty() {
        return Ok(group);
    }
    let inherited = json!(layers.inherited);
    Err(shorten(errors).into_iter().map(|error| blame(error, object.cluster(), &spec, &inherited)).collect())
}

/// Checks the size of everything that a group is resolved from.
fn check_sizes(object: &GroupObject, spec: &Value, cluster: Option<&TargetCluster>) -> Result<(), FieldError> {
    limits::check_annotations(object.meta())?;
    check_group_size("spec", spec)?;
    let Some(cluster) = cluster else { return Ok(()) };
    let kind = object.kind();
    check_group_size(&format!("spec.defaults.{}", kind.section()), &json!(cluster.spec.defaults.of(kind)))
}

/// Marks an error as inherited when the field at fault is not in the object's own spec.
fn blame(mut error: FieldError, cluster: &str, spec: &Value, inherited: &Value) -> FieldError {
    let field = error.field.split(['.', '[']).nth(1).unwrap_or_default();
    if spec.get(field).is_none() && inherited.get(field).is_some() {
        error.problem += &format!(" (inherited from TargetCluster {cluster})");
    }
    error
}

fn duration(text: &str) -> Option<SignedDuration> {
    text.parse().ok().filter(SignedDuration::is_positive)
}

/// The spec of a resolved group in a manifest's spelling, with defaults and built-ins written out.
pub fn resolved_spec(object: &GroupObject, cluster: Option<&TargetCluster>, group: &ResolvedGroup) -> GroupSpec {
    let mut settings = Layers::of(object, cluster).merged();
    let Policy { mode, adopt, rollout, .. } = policy(object, cluster);
    let spell = |duration: SignedDuration| format!("{duration:#}").replace(' ', "");
    settings.mode = Some(mode);
    settings.rollout = RolloutSpec {
        strategy: group.node_spec().map(|_| rollout.strategy),
        ready_timeout: Some(spell(rollout.ready_timeout)),
        drain_timeout: Some(spell(rollout.drain_timeout)),
        on_drain_timeout: Some(rollout.on_drain_timeout),
        approval: Some(rollout.approval),
        drain: DrainSpec {
            load_balancer_delay: group.node_spec().map(|_| spell(rollout.drain.load_balancer_delay)),
            volume_detach_timeout: group.node_spec().map(|_| spell(rollout.drain.volume_detach_timeout)),
            wait_for_pods: Some(spell(rollout.drain.wait_for_pods)),
            restart_singletons: Some(rollout.drain.restart_singletons),
        },
        verify: VerifySpec {
            on_failure: Some(rollout.verify.on_failure),
            timeout: Some(spell(rollout.verify.timeout)),
            ..settings.rollout.verify
        },
        ..settings.rollout
    };
    if let Some(node_spec) = group.node_spec() {
        let Size { min, max, initial, enforce, .. } = node_spec.size;
        settings.scaling = Scaling { min: Some(min), max: Some(max), desired: Some(initial), enforce: Some(enforce) };
        settings.instance_types = Some(node_spec.instance_types.clone());
        settings.capacity_type = Some(node_spec.capacity_type);
        settings.ami_type = Some(node_spec.new_ami_type());
        settings.node_repair.clone_from(&node_spec.node_repair);
        let source = settings.source();
        settings.launch_template.get_or_insert_default().source = Some(source);
    }
    GroupSpec { cluster: Some(object.cluster().to_owned()), settings, adopt, omit_defaults: Vec::new() }
}

fn build(
    object: &GroupObject,
    cluster: Option<&TargetCluster>,
    layers: &Layers,
    mut settings: Settings,
) -> ResolvedGroup {
    let mut iam = settings.iam.take().unwrap_or_default();
    iam.additional_policies = sorted(iam.additional_policies);
    ResolvedGroup {
        object: object.object_ref(),
        subnets: SubnetChoice {
            ids: settings.subnet_ids.iter().flatten().cloned().collect(),
            tags: settings.subnet_tags.clone(),
            zones: settings.zones.iter().flatten().cloned().collect(),
        },
        tags: settings.tags.clone(),
        iam,
        origins: Origins {
            own: top_level(&layers.own).into_keys().collect(),
            inherited: top_level(&layers.inherited),
            is_tenant: cluster.is_some_and(|cluster| !grants::allows_field(object, cluster, "*")),
        },
        capacity: match object.kind() {
            Kind::FargateProfile => Capacity::Fargate(sorted(settings.selectors)),
            _ => Capacity::Nodes(Box::new(node_spec(settings, layers))),
        },
    }
}

fn top_level(settings: &Settings) -> BTreeMap<String, Value> {
    serde_json::from_value(json!(settings)).unwrap_or_default()
}

fn node_spec(settings: Settings, layers: &Layers) -> NodeSpec {
    let ami_type = settings.effective_ami_type();
    let template = template(&settings);
    let mut instance_types = settings.types().to_vec();
    if instance_types.is_empty() && settings.source() != SourceName::Existing {
        instance_types.push(ami_type.architecture().built_in_instance_type().to_owned());
    }
    // Order means nothing in these lists, so an edit of it must not look like a change.
    let (mut ec2, mut auto_scaling_group) = (settings.ec2, settings.auto_scaling_group);
    ec2.block_device_mappings.sort();
    ec2.network_interfaces.iter_mut().for_each(|interface| interface.groups.sort());
    ec2.network_interfaces.sort_by_key(NetworkInterface::place);
    ec2.license_specifications.sort();
    auto_scaling_group.suspended_processes = auto_scaling_group.suspended_processes.map(sorted);
    auto_scaling_group.enabled_metrics = auto_scaling_group.enabled_metrics.map(sorted);
    auto_scaling_group.target_group_arns = auto_scaling_group.target_group_arns.map(sorted);
    auto_scaling_group.load_balancer_names = auto_scaling_group.load_balancer_names.map(sorted);
    auto_scaling_group.lifecycle_hooks = auto_scaling_group.lifecycle_hooks.map(sorted);
    auto_scaling_group.traffic_sources = auto_scaling_group.traffic_sources.map(sorted);
    NodeSpec {
        size: size(layers),
        instance_types,
        capacity_type: settings.capacity_type.unwrap_or_default(),
        spot: settings.spot,
        ami_type,
        ami_type_given: settings.ami_type.is_some(),
        ami_id: settings.ami_id,
        kubernetes_version: settings.kubernetes_version,
        release_version: settings.release_version,
        auto_update: settings.auto_update.unwrap_or_default(),
        labels: settings.labels,
        taints: settings.taints,
        startup_taints: settings.startup_taints,
        template,
        disk_size: settings.disk_size,
        disk_type: settings.disk_type,
        key_name: settings.key_name,
        source_security_group_ids: settings.source_security_group_ids.into_iter().flatten().collect(),
        monitoring: settings.monitoring.unwrap_or(false),
        public_ip: settings.public_ip,
        security_group_ids: settings.security_group_ids.into_iter().flatten().collect(),
        attach_cluster_security_group: settings.attach_cluster_security_group,
        ec2,
        auto_scaling_group,
        node_repair: settings.node_repair.map(|it| NodeRepair { enabled: it.enabled.or(Some(true)), ..it }),
        warm_pool: settings.warm_pool_config,
        update_strategy: settings.rollout.update_strategy,
        bootstrap: settings.bootstrap,
        own_fields: own_fields(&json!(layers.own)),
    }
}

/// Each layer sets what it gives, and moves the rest just enough to fit.
fn size(layers: &Layers) -> Size {
    let apply = |under: Size, given: Scaling| {
        let min =
            given.min.unwrap_or_else(|| [given.max, given.desired].into_iter().flatten().fold(under.min, i32::min));
        let max =
            given.max.unwrap_or_else(|| [given.min, given.desired].into_iter().flatten().fold(under.max, i32::max));
        let initial = given.desired.unwrap_or(under.initial).min(max).max(min);
        Size { min, max, initial, desired: given.desired, enforce: given.enforce.unwrap_or(under.enforce) }
    };
    apply(apply(BUILT_IN_SIZE, layers.inherited.scaling), layers.own.scaling)
}

fn template(settings: &Settings) -> TemplateSource {
    let LaunchTemplateChoice { id, name, version, .. } = settings.launch_template.clone().unwrap_or_default();
    let version = match version {
        Some(NumberOrText::Number(number)) => VersionChoice::Number(number),
        Some(NumberOrText::Text(text)) => VersionChoice::parse(Some(&text)).unwrap_or(VersionChoice::Default),
        None => VersionChoice::Default,
    };
    match (settings.source(), id.map(TemplateHandle::Id).or(name.map(TemplateHandle::Name))) {
        (SourceName::Existing, Some(template)) => TemplateSource::Existing { template, version },
        (SourceName::Eks, _) => TemplateSource::Eks,
        _ => TemplateSource::Generated,
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

/// The top-level fields, and the paths below `bootstrap` and `ec2` as far as they lead through maps.
fn own_fields(own: &Value) -> BTreeSet<String> {
    let (mut paths, mut pending) = (BTreeSet::new(), vec![(String::new(), own)]);
    while let Some((start, value)) = pending.pop() {
        for (name, inner) in value.as_object().into_iter().flatten() {
            let path = format!("{start}{name}");
            if path == "bootstrap" || path.starts_with("ec2") {
                pending.push((format!("{path}."), inner));
            }
            paths.insert(path);
        }
    }
    paths
}
