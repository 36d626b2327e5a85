//! The variables that bootstrap.sh reads, where a user's script sets them.

use super::{Registration, kubelet_may_set, refusal, script, words};
use crate::api::{FieldError, Os};

pub(super) const KUBELET: &str = "KUBELET_EXTRA_ARGS";
pub(super) const DNS: &str = "DNS_CLUSTER_IP";
const MAX_PODS: &str = "USE_MAX_PODS";

/// For a script that runs apart from the join: an error if it sets such a variable and makes no use of it.
pub(super) fn check_apart(field: &str, text: &str) -> Result<(), FieldError> {
    let reading = script::bash::read(text);
    // A program that the script starts may well read the address of the DNS service.
    let may_be_meant = |name: &str| name == DNS && reading.opaque;
    match unused(text).into_iter().find(|name| !may_be_meant(name)) {
        Some(name) => Err(never_seen(field, name)),
        None => Ok(()),
    }
}

pub(super) fn never_seen(field: &str, name: &str) -> FieldError {
    let fix = "on AL2023 use kubeletExtraArgs or nodeConfig; on AL2 set amiID, so that drover writes the join";
    refusal(field, format!("it sets {name}, but runs apart from the join, which never sees that"), fix)
}

/// The variables that a script sets and does not name again. One that it names may go to a file that the join reads.
pub(super) fn unused(text: &str) -> Vec<&'static str> {
    if !script::is_shell(text) {
        return Vec::new();
    }
    let assigned = script::bash::read(text).assigned;
    let is_unused = |name: &&str| {
        let Some(values) = assigned.get(*name) else { return false };
        let export = format!("export {name}");
        let code = text.lines().map(str::trim).filter(|line| !line.starts_with('#') && *line != export);
        let in_assignments: usize = values.iter().map(|value| 1 + value.matches(name).count()).sum();
        code.map(|line| line.matches(name).count()).sum::<usize>() <= in_assignments
    };
    [KUBELET, DNS, MAX_PODS].into_iter().filter(is_unused).collect()
}

/// The kubelet's arguments in each assignment of [`KUBELET`], as far as they can be told without running the script.
pub(super) fn kubelet_arguments(script: Option<&str>) -> Vec<Vec<String>> {
    let values = script.and_then(|text| script::bash::read(text).assigned.remove(KUBELET)).unwrap_or_default();
    let literal_words = |value: String| {
        let text = words::split(Os::Al2, &value).unwrap_or_default().join(" ");
        words::literal_flags(words::split(Os::Al2, &text).unwrap_or_else(|| vec![text]))
    };
    values.into_iter().map(literal_words).collect()
}

/// Refuses labels and taints in [`KUBELET`] that would stop the kubelet, or replace the spec's taints.
pub(super) fn check_registration(script: &str, has_taints: bool) -> Result<(), FieldError> {
    let sets_variable = script::bash::read(script).assigned.remove(KUBELET).unwrap_or_default();
    if has_taints && sets_variable.iter().any(|value| value.replace('_', "-").contains("--register-with-taints")) {
        let problem = format!("the kubelet keeps only one list of taints, and {KUBELET} has a second");
        return Err(refusal("preUserData", problem, "give all the taints under spec.taints"));
    }
    for arguments in kubelet_arguments(Some(script)) {
        if arguments.iter().any(|word| word.contains('\'')) {
            let problem = format!("an apostrophe in {KUBELET} makes systemd drop every label and taint");
            return Err(refusal("preUserData", problem, "remove the apostrophe"));
        }
        let mut found = Registration::default();
        found.take_flags(arguments).map_err(|problem| super::invalid_label_or_taint("preUserData", problem))?;
        if let Some(key) = found.labels.keys().find(|key| !kubelet_may_set(key)) {
            let problem = format!("the kubelet would exit on the label {key} in {KUBELET}");
            return Err(refusal("preUserData", problem, "give it under spec.labels, and drover puts it on the Node"));
        }
    }
    Ok(())
}
