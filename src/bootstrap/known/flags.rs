//! The kubelet's flags, read as the kubelet reads them. No message quotes a value.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::{Review, is_duration, table};
use crate::api::{Bootstrap, Os};
use crate::bootstrap::{sets_cluster, words};

/// Nodes are matched to instances by provider id (BOOT-10), and the kubeconfig names the cluster.
const IDENTITY: [&str; 3] = ["kubeconfig", "bootstrap-kubeconfig", "provider-id"];
const BOOLEANS: [&str; 12] = ["1", "t", "T", "TRUE", "true", "True", "0", "f", "F", "FALSE", "false", "False"];
/// The flags whose key in the kubelet's configuration has another name.
const OTHER_KEYS: [(&str, &str); 7] = [
    ("event-qps", "eventRecordQPS"),
    ("image-gc-high-threshold", "imageGCHighThresholdPercent"),
    ("image-gc-low-threshold", "imageGCLowThresholdPercent"),
    ("minimum-image-ttl-duration", "imageMinimumGCAge"),
    ("pod-max-pids", "podPidsLimit"),
    ("registry-qps", "registryPullQPS"),
    ("reserved-cpus", "reservedSystemCPUs"),
];

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum Takes {
    Switch,
    Integer,
    Duration,
    Text,
    List,
    Removed,
}

static KNOWN: LazyLock<BTreeMap<String, Takes>> = LazyLock::new(|| {
    let by_kind: BTreeMap<Takes, Vec<String>> = table(include_str!("kubelet_flags.yaml"));
    by_kind.into_iter().flat_map(|(takes, names)| names.into_iter().map(move |name| (name, takes))).collect()
});

struct Flag {
    /// The field of `bootstrap` that holds it.
    field: &'static str,
    name: String,
    value: Option<String>,
}

pub fn review(bootstrap: &Bootstrap, os: Os, review: &mut Review) {
    let kubelet = bootstrap.node_config.as_ref().map_or(&Value::Null, |config| &config["kubelet"]);
    let listed: Vec<_> = kubelet["flags"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let mut flags = read("nodeConfig.kubelet.flags", &listed.join(" "), os, review);
    flags.extend(read("kubeletExtraArgs", bootstrap.kubelet_extra_args.as_deref().unwrap_or_default(), os, review));

    let mut earlier = BTreeMap::new();
    for flag @ Flag { field, name, value } in &flags {
        let Some(takes) = KNOWN.get(name) else {
            let known = KNOWN.keys().map(String::as_str);
            review.unknown(field, &format!("--{name}"), known, "the kubelet");
            continue;
        };
        if IDENTITY.contains(&name.as_str()) {
            review.errors.push(sets_cluster(field, &format!("--{name}")));
        } else if let Some(fix) = misfit(*takes, value.as_deref()) {
            review.refuse(field, format!("the kubelet would exit on --{name}"), fix);
        } else if *takes != Takes::List && earlier.insert(name, value).is_some_and(|other| other != value) {
            review.refuse(
                field,
                format!("--{name} is given twice, and only the last value would count"),
                "give it once",
            );
        } else if let Some(key) = overridden_key(flag, &kubelet["config"]) {
            review.refuse(field, format!("--{name} would override nodeConfig.kubelet.config.{key}"), "give it once");
        }
    }
}

fn read(field: &'static str, text: &str, os: Os, review: &mut Review) -> Vec<Flag> {
    let arguments = words::of_field(os, field, Some(text)).unwrap_or_else(|error| {
        review.errors.push(error);
        Vec::new()
    });
    let (mut arguments, mut flags) = (arguments.into_iter().peekable(), Vec::new());
    while let Some(word) = arguments.next() {
        let (name, attached) = match (word.strip_prefix("--"), word.strip_prefix("-v")) {
            (Some(long), _) if !long.is_empty() => words::option(long),
            (None, Some(level)) => ("v", Some(level.trim_start_matches('=')).filter(|level| !level.is_empty())),
            _ => {
                let fix = "start each flag with --, give a switch its value after =, and leave no space in a list";
                review.refuse(field, "it holds a word that is not a flag, which stops the kubelet", fix);
                break;
            }
        };
        // The kubelet reads `_` in a flag's name as `-`.
        let name = name.replace('_', "-");
        let value = match attached {
            Some(value) => Some(value.to_owned()),
            None if KNOWN.get(&name) == Some(&Takes::Switch) => Some("true".to_owned()),
            None => arguments.next_if(|next| !next.starts_with("--")),
        };
        flags.push(Flag { field, name, value });
    }
    flags
}

/// The fix for a value that the flag does not take.
fn misfit(takes: Takes, value: Option<&str>) -> Option<&'static str> {
    match (takes, value) {
        (Takes::Removed, _) => Some("remove it: the flag is gone from Kubernetes"),
        (_, None) => Some("give it a value"),
        (Takes::Switch, Some(value)) if !BOOLEANS.contains(&value) => Some("give it true or false"),
        (Takes::Integer, Some(value)) if value.parse::<i64>().is_err() => Some("give it a whole number"),
        (Takes::Duration, Some(value)) if !is_duration(value) => Some("give it a length of time such as 30s"),
        _ => None,
    }
}

/// The key of the kubelet's configuration whose value this flag would replace. Feature gates add up.
fn overridden_key<'a>(flag: &Flag, config: &'a Value) -> Option<&'a str> {
    let renamed = OTHER_KEYS.iter().find(|(name, _)| *name == flag.name).map(|(_, key)| (*key).to_owned());
    let wanted = renamed.unwrap_or_else(|| flag.name.replace('-', ""));
    let (key, value) = config.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(&wanted))?;
    let configured = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    (key != "featureGates" && !value.is_null() && flag.value != Some(configured)).then_some(key)
}
