//! Amazon Linux 2023: a NodeConfig for nodeadm (BOOT-5), after any script.

use serde_json::{Map, Value, json};

use super::mime::{self, Part};
use super::{Node, Registration, invalid_label_or_taint, refusal, sets_cluster, words};
use crate::api::{FieldError, Os};

const FIELD: &str = "nodeConfig";
/// nodeadm needs all four (BOOT-6).
pub(super) const CLUSTER_KEYS: [&str; 4] = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"];
/// The keys of a whole NodeConfig, of which `nodeConfig` holds only the spec.
const ABOVE_THE_SPEC: [&str; 4] = ["apiVersion", "kind", "metadata", "spec"];

type Object = Map<String, Value>;

pub(super) fn write(node: &Node) -> Result<Option<String>, FieldError> {
    let mut spec = node.bootstrap.node_config.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
    check(&spec)?;
    if let Some(join) = node.join {
        let values = [join.name, join.endpoint, join.certificate_authority, &join.service_cidr.to_string()];
        section(&mut spec, "cluster")?.extend(CLUSTER_KEYS.map(String::from).into_iter().zip(values.map(Value::from)));
    }
    let extra = words::of_field(Os::Al2023, "kubeletExtraArgs", node.bootstrap.kubelet_extra_args.as_deref())?;
    let mut added = node.registration.kubelet_flags();
    // nodeadm puts all flags on one line, which systemd splits again.
    added.extend(extra.chunks(1).filter_map(|word| words::join(Os::Al2023, word)));
    if !added.is_empty() {
        let kubelet = section(&mut spec, "kubelet")?;
        let flags = [take_flags(kubelet)?, added].concat();
        kubelet.insert("flags".into(), flags.into());
    }

    let mut parts: Vec<_> = node.bootstrap.pre_user_data.as_deref().map(Part::script).into_iter().collect();
    if !spec.is_empty() {
        let mut document = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec});
        document.sort_all_objects();
        let body = serde_saphyr::to_string(&document)
            .map_err(|error| refusal(FIELD, format!("it cannot be written as YAML: {error}"), "simplify it"))?;
        parts.push(Part { content_type: mime::NODE_CONFIG.to_owned(), body });
    }
    Ok(mime::write(&parts))
}

fn check(spec: &Object) -> Result<(), FieldError> {
    let keys = |name: &str| spec.get(name).and_then(Value::as_object).into_iter().flat_map(Map::keys);
    if let Some(key) = ABOVE_THE_SPEC.into_iter().find(|key| spec.contains_key(*key)) {
        let fix = "give only what goes under a NodeConfig's spec";
        return Err(refusal(&format!("{FIELD}.{key}"), "drover writes this part of the NodeConfig", fix));
    }
    match keys("cluster").find(|key| CLUSTER_KEYS.contains(&key.as_str())) {
        Some(key) => Err(sets_cluster(FIELD, &format!("cluster.{key}"))),
        None => Ok(()),
    }
}

pub(super) fn extract_labels_and_taints(config: Value, found: &mut Registration) -> Result<Option<Value>, FieldError> {
    let Value::Object(mut spec) = config else {
        return Err(refusal(
            FIELD,
            "it is not a map",
            "give what goes under a NodeConfig's spec, as YAML and not as text",
        ));
    };
    spec.retain(|_, value| !value.is_null());
    let kubelet = section(&mut spec, "kubelet")?;
    let flags = extract_flags(take_flags(kubelet)?, found).map_err(|problem| invalid_label_or_taint(FIELD, problem))?;
    if !flags.is_empty() {
        kubelet.insert("flags".into(), flags.into());
    }
    if let Some(taints) = section(kubelet, "config")?.remove("registerWithTaints") {
        extract_taints(&taints, found).map_err(|problem| invalid_label_or_taint(FIELD, problem))?;
    }
    let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
    kubelet.retain(|_, value| !is_empty(value));
    spec.retain(|_, value| !is_empty(value));
    let mut rest = Value::Object(spec);
    rest.sort_all_objects();
    Ok((!is_empty(&rest)).then_some(rest))
}

/// An entry may hold several words, and a value may be an entry of its own.
fn extract_flags(entries: Vec<String>, found: &mut Registration) -> Result<Vec<String>, String> {
    let line = entries.join(" ");
    let arguments = words::split(Os::Al2023, &line).ok_or("a quote in kubelet.flags is not closed")?;
    Ok(found.take_flags(arguments)?.chunks(1).filter_map(|word| words::join(Os::Al2023, word)).collect())
}

fn extract_taints(taints: &Value, found: &mut Registration) -> Result<(), String> {
    for taint in taints.as_array().ok_or("kubelet.config.registerWithTaints is not a list")? {
        let text = |name: &str| match taint.get(name) {
            None | Some(Value::Null) => Ok(""),
            Some(value) => value.as_str().ok_or_else(|| format!("the {name} of a taint is not in quotes")),
        };
        found.add_taint(text("key")?, text("value")?, text("effect")?)?;
    }
    Ok(())
}

fn take_flags(kubelet: &mut Object) -> Result<Vec<String>, FieldError> {
    let flags = kubelet.remove("flags").filter(|flags| !flags.is_null());
    flags.map_or(Ok(Vec::new()), serde_json::from_value).map_err(|_| {
        refusal("nodeConfig.kubelet.flags", "it is not a list of strings", "write it like [--max-pods=58]")
    })
}

fn section<'a>(parent: &'a mut Object, key: &str) -> Result<&'a mut Object, FieldError> {
    parent.entry(key).or_insert_with(|| json!({})).as_object_mut().ok_or_else(|| not_a_map(key))
}

fn not_a_map(key: &str) -> FieldError {
    refusal(FIELD, format!("{key} is not a map"), format!("give {key} as keys and values"))
}
