//! The kubelet's flags, read as the kubelet reads them. No message quotes a value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use super::{Review, is_duration, table};
use crate::api::{Bootstrap, Os};
use crate::bootstrap::{sets_cluster, variables, words};

/// Nodes are matched to instances by provider id (BOOT-10), and the kubeconfig names the cluster.
const IDENTITY: [&str; 3] = ["kubeconfig", "bootstrap-kubeconfig", "provider-id"];
const BOOLEANS: [&str; 12] = ["1", "t", "T", "TRUE", "true", "True", "0", "f", "F", "FALSE", "false", "False"];
const DEFAULT_GC_LOW_THRESHOLD: i64 = 80;
const DEFAULT_GC_HIGH_THRESHOLD: i64 = 85;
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

    review_flags(&flags, &kubelet["config"], review);
    review_thresholds(&flags, &kubelet["config"], review);
    if os == Os::Al2 && review.errors.is_empty() {
        // Each assignment is taken alone, since a script may choose between them.
        for arguments in variables::kubelet_arguments(bootstrap.pre_user_data.as_deref()) {
            let from_script = read("preUserData", &words::join(os, &arguments).unwrap_or_default(), os, review);
            review_flags(flags.iter().chain(&from_script), &Value::Null, review);
        }
        review.warnings.dedup();
    }
}

fn review_flags<'a>(flags: impl IntoIterator<Item = &'a Flag>, config: &Value, review: &mut Review) {
    let mut earlier = BTreeMap::new();
    for flag @ Flag { field, name, value } in flags {
        let Some(takes) = KNOWN.get(name) else {
            let known = KNOWN.keys().map(String::as_str);
            review.unknown(field, &format!("--{name}"), known, "the kubelet");
            continue;
        };
        if IDENTITY.contains(&name.as_str()) {
            review.errors.push(sets_cluster(field, &format!("--{name}")));
        } else if let Some(fix) = misfit(*takes, value.as_deref()).or_else(|| malformed_pair(flag)) {
            review.refuse(field, format!("the kubelet would exit on --{name}"), fix);
        } else if *takes != Takes::List && earlier.insert(name, value).is_some_and(|other| other != value) {
            review.refuse(
                field,
                format!("--{name} is given twice, and only the last value would count"),
                "give it once",
            );
        } else if let Some(key) = overridden_key(flag, config) {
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

/// The fix for a list whose items are not the pairs that the flag takes.
fn malformed_pair(flag: &Flag) -> Option<&'static str> {
    let mut items = flag.value.as_deref()?.split(',').filter(|item| !item.is_empty());
    match flag.name.as_str() {
        "eviction-hard" | "eviction-soft" => {
            items.any(|item| !item.contains('<')).then_some("write each item like memory.available<500Mi")
        }
        "kube-reserved" | "system-reserved" | "eviction-soft-grace-period" | "eviction-minimum-reclaim" => {
            items.any(|item| !item.contains('=')).then_some("write each item as name=value")
        }
        "feature-gates" => items
            .any(|item| words::option(item).1.is_none_or(|value| !BOOLEANS.contains(&value.trim())))
            .then_some("write each item as Name=true or Name=false"),
        _ => None,
    }
}

/// Settings that the kubelet takes only together with another.
fn review_thresholds(flags: &[Flag], config: &Value, review: &mut Review) {
    let percent = |name: &str, key: &str| match flags.iter().rfind(|flag| flag.name == name) {
        Some(flag) => Some((flag.field, flag.value.as_ref()?.parse::<i64>().ok()?)),
        None => Some(("nodeConfig.kubelet.config", config[key].as_i64()?)),
    };
    let high = percent("image-gc-high-threshold", "imageGCHighThresholdPercent");
    let low = percent("image-gc-low-threshold", "imageGCLowThresholdPercent");
    if let Some((field, _)) = high.or(low)
        && low.map_or(DEFAULT_GC_LOW_THRESHOLD, |(_, it)| it) >= high.map_or(DEFAULT_GC_HIGH_THRESHOLD, |(_, it)| it)
    {
        let fix = format!("give both; they default to {DEFAULT_GC_LOW_THRESHOLD} and {DEFAULT_GC_HIGH_THRESHOLD}");
        review.refuse(field, "the kubelet would exit: the low image GC threshold must be below the high one", fix);
    }
    let seconds = |key: &str| config[key].as_str().map_or(Some(Duration::ZERO), length);
    if let (Some(critical), Some(whole)) = (seconds("shutdownGracePeriodCriticalPods"), seconds("shutdownGracePeriod"))
        && critical > whole
    {
        let problem = "the kubelet would exit: it is longer than shutdownGracePeriod";
        review.refuse(
            "nodeConfig.kubelet.config.shutdownGracePeriodCriticalPods",
            problem,
            "raise shutdownGracePeriod",
        );
    }
}

fn length(text: &str) -> Option<Duration> {
    text.parse::<SignedDuration>().ok()?.try_into().ok()
}

/// The key of the kubelet's configuration whose value this flag would replace. Feature gates add up.
fn overridden_key<'a>(flag: &Flag, config: &'a Value) -> Option<&'a str> {
    let renamed = OTHER_KEYS.iter().find(|(name, _)| *name == flag.name).map(|(_, key)| (*key).to_owned());
    let wanted = renamed.unwrap_or_else(|| flag.name.replace('-', ""));
    let (key, value) = config.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(&wanted))?;
    let is_same = flag.value.as_deref().is_some_and(|given| says_the_same(given, value));
    (key != "featureGates" && !value.is_null() && !is_same).then_some(key)
}

fn says_the_same(flag: &str, configured: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let items: BTreeSet<_> = flag.split(',').map(|item| item.replace('<', "=")).collect();
    match configured {
        Value::Array(values) => items == values.iter().map(text).collect(),
        Value::Object(pairs) => items == pairs.iter().map(|(key, value)| format!("{key}={}", text(value))).collect(),
        value => flag == text(value) || length(flag).is_some_and(|given| length(&text(value)) == Some(given)),
    }
}
