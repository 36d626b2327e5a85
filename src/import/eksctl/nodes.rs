//! An entry of `managedNodeGroups` or `nodeGroups`. eksctl's defaults are written out where drover's differ.

use serde_json::Value;

use super::template;
use crate::api::{
    CapacityType, Iam, IntOrPercent, Kind, LaunchTemplateChoice, NodeRepair, NumberOrText, Settings, SourceName, Taint,
};
use crate::import::built_ins::{self, unless};
use crate::import::fields::Fields;
use crate::import::scaling_group::purchase;
use crate::model::MixedInstancesPolicy;

const DEFAULT_SIZE: i32 = 2;
const DEFAULT_TYPE: &str = "m5.large";
/// A role that drover makes has these, or their like.
const STANDARD_POLICIES: &[&str] =
    &["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryPullOnly"];

pub fn read(kind: Kind, fields: &mut Fields, settings: &mut Settings) -> Result<(), String> {
    scaling(kind, fields, settings);
    settings.labels = fields.map("labels");
    settings.taints = taints(fields);
    settings.zones = unless(fields.texts("availabilityZones"), Vec::new());
    settings.iam = unless(iam(kind, fields), Iam::default());
    // drover always tells the autoscaler of labels and taints.
    fields.skip(&["propagateASGTags"]);

    let mut types = match kind {
        Kind::NodeGroup => managed(fields, settings),
        _ => self_managed(fields, settings),
    };
    types.extend(fields.text("instanceType").filter(|name| name != "mixed" && types.is_empty()));
    if types.is_empty() && fields.peek("instanceSelector").is_some() {
        return Err(
            "instanceSelector picks its types; list them, as `eksctl create nodegroup --dry-run` does".to_owned()
        );
    }
    let own_template = settings.launch_template.is_some();
    if types.is_empty() && !own_template {
        types.push(DEFAULT_TYPE.to_owned());
    }
    settings.instance_types = built_ins::instance_types(&types);
    let ami_type = template::ami_type(fields, &types)?;
    settings.ami_type = built_ins::ami_type(ami_type, &types);
    if !own_template {
        template::read(ami_type.os(), fields, settings);
    }
    Ok(())
}

fn scaling(kind: Kind, fields: &mut Fields, settings: &mut Settings) {
    let desired = fields.number("desiredCapacity");
    let (min, max) = (fields.number("minSize"), fields.number("maxSize"));
    let min = min.or(desired).unwrap_or(DEFAULT_SIZE.min(max.unwrap_or(DEFAULT_SIZE)));
    let max = max.unwrap_or(desired.unwrap_or(min).max(min).max(1));
    settings.scaling = built_ins::bounds(min, max);
    // An adopted group keeps its size, but a new one starts at its minimum.
    if kind == Kind::SelfManagedNodeGroup && desired.is_some_and(|desired| desired != min.max(1)) {
        fields.put_back("desiredCapacity", desired);
    }
}

fn taints(fields: &mut Fields) -> Vec<Taint> {
    let spelt: Vec<_> = if fields.peek("taints").is_some_and(Value::is_object) {
        // The older form: `key: value:Effect`, or `key: Effect`.
        let spell =
            |(key, rest): (String, String)| format!("{key}={}{rest}", if rest.contains(':') { "" } else { ":" });
        fields.map("taints").into_iter().map(spell).collect()
    } else {
        fields.each("taints", |taint| {
            let value = taint.text("value").unwrap_or_default();
            Some(format!("{}={value}:{}", taint.required("key"), taint.required("effect")))
        })
    };
    spelt.iter().map(|taint| taint.parse()).collect::<Result<_, _>>().unwrap_or_else(|_| {
        fields.refuse("taints", "must each have the effect NoSchedule, PreferNoSchedule or NoExecute");
        Vec::new()
    })
}

fn iam(kind: Kind, fields: &mut Fields) -> Iam {
    let role_arn = fields.text("iam.instanceRoleARN");
    let instance_profile_arn = if kind == Kind::NodeGroup { None } else { fields.text("iam.instanceProfileARN") };
    if role_arn.is_some() || instance_profile_arn.is_some() {
        return Iam { role_arn, instance_profile_arn, ..Iam::default() };
    }
    let mut policies = fields.texts("iam.attachPolicyARNs");
    // A list replaces eksctl's own policies.
    let without_cni = !policies.is_empty() && !policies.iter().any(|arn| arn.ends_with("/AmazonEKS_CNI_Policy"));
    policies.retain(|arn| !STANDARD_POLICIES.iter().any(|name| arn.ends_with(&format!(":aws:policy/{name}"))));
    Iam {
        additional_policies: policies,
        attach_cni_policy: without_cni.then_some(false),
        permissions_boundary: fields.text("iam.instanceRolePermissionsBoundary"),
        inline_policy: fields.take("iam.attachPolicy"),
        ..Iam::default()
    }
}

/// Returns the instance types, as `self_managed` does.
fn managed(fields: &mut Fields, settings: &mut Settings) -> Vec<String> {
    settings.capacity_type = (fields.flag("spot") == Some(true)).then_some(CapacityType::Spot);
    settings.release_version = fields.text("releaseVersion");
    let count = fields.number("updateConfig.maxUnavailable").map(IntOrPercent::Count);
    let percentage = fields.number("updateConfig.maxUnavailablePercentage").map(IntOrPercent::Percent);
    settings.rollout.max_unavailable = count.or(percentage).and_then(|amount| unless(amount, IntOrPercent::Count(1)));
    if fields.flag("nodeRepairConfig.enabled") == Some(true) {
        let mut limit = |name: &str| fields.number(&format!("nodeRepairConfig.{name}"));
        settings.node_repair = Some(NodeRepair {
            enabled: Some(true),
            max_unhealthy_node_threshold_count: limit("maxUnhealthyNodeThresholdCount"),
            max_unhealthy_node_threshold_percentage: limit("maxUnhealthyNodeThresholdPercentage"),
            max_parallel_nodes_repaired_count: limit("maxParallelNodesRepairedCount"),
            max_parallel_nodes_repaired_percentage: limit("maxParallelNodesRepairedPercentage"),
        });
    }
    if let Some(id) = fields.text("launchTemplate.id") {
        let version = fields.text("launchTemplate.version");
        let version = version.map(|text| text.parse().map_or(NumberOrText::Text(text), NumberOrText::Number));
        let source = Some(SourceName::Existing);
        settings.launch_template = Some(LaunchTemplateChoice { source, id: Some(id), name: None, version });
        // The template decides on public addresses, and the adopted group keeps its subnets.
        fields.skip(&["privateNetworking"]);
    }
    fields.texts("instanceTypes")
}

fn self_managed(fields: &mut Fields, settings: &mut Settings) -> Vec<String> {
    let list = |items: Vec<String>| unless(items, Vec::new());
    let group = &mut settings.auto_scaling_group;
    group.max_instance_lifetime = fields.number("maxInstanceLifetime");
    group.target_group_arns = list(fields.texts("targetGroupARNs"));
    group.load_balancer_names = list(fields.texts("classicLoadBalancerNames"));
    group.suspended_processes = list(fields.texts("asgSuspendProcesses")).filter(|names| *names != ["AZRebalance"]);
    let metrics = fields.each("asgMetricsCollection", |collection| {
        // Without a list it asks for every metric, which drover has no word for.
        let metrics = list(collection.texts("metrics"))?;
        collection.skip(&["granularity"]);
        Some(metrics)
    });
    group.enabled_metrics = list(metrics.concat());

    let share = |name: &str| format!("instancesDistribution.{name}");
    group.capacity_rebalance = fields.flag(&share("capacityRebalance")).filter(|on| *on);
    let spot_strategy = fields.text(&share("spotAllocationStrategy")).unwrap_or_else(|| "lowest-price".to_owned());
    let mixed_policy = MixedInstancesPolicy {
        instance_types: fields.texts(&share("instanceTypes")),
        weights: Default::default(),
        on_demand_base: fields.number(&share("onDemandBaseCapacity")).unwrap_or(0),
        on_demand_percentage: fields.number(&share("onDemandPercentageAboveBaseCapacity")).unwrap_or(100),
        spot_pools: fields.number(&share("spotInstancePools")).filter(|_| spot_strategy == "lowest-price"),
        spot_max_price: fields.text(&share("maxPrice")),
        spot_strategy,
    };
    purchase(&mixed_policy, settings);
    mixed_policy.instance_types
}
