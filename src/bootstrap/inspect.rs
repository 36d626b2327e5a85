//! Reads user data that anyone may have written.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::mime::{self, Part};
use super::registration::is_registration_flag;
use super::{JoinMode, Registration, al2023, bottlerocket, script};
use crate::api::{Labels, Os, Taint};

/// Only gzip lets user data be larger than this. It is then not read, and nothing is refused for it.
pub(super) const MAX_INSPECTED_BYTES: usize = 128 << 10;

/// A flag and its value, through any depth of quoting.
static FLAG: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(--[nr][a-z_-]+)(?:=|[ \t]+)[\\"']*([^\s\\"';]+)"#).ok());

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inspection {
    pub os: Option<Os>,
    /// How many times it plainly joins a cluster. `None` when only running it would tell.
    pub joins: Option<usize>,
    pub mime: bool,
    /// The labels that it registers. These and the taints are the ones spelt out in full, without variables.
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

pub fn inspect(user_data: &str) -> Inspection {
    if user_data.len() > MAX_INSPECTED_BYTES {
        return Inspection::default();
    }
    let mut found = Registration::default();
    let parts = mime::read(user_data);
    let mime = parts.is_some();
    let (os, joins) = match bottlerocket_joins(user_data) {
        Some(joins) => {
            // What precedes a malformed entry is still worth reporting.
            let _ = bottlerocket::extract_labels_and_taints(user_data, &mut found);
            (Some(Os::Bottlerocket), joins)
        }
        None => {
            let whole = || vec![Part { content_type: mime::NODE_CONFIG.to_owned(), body: user_data.to_owned() }];
            read_parts(&parts.unwrap_or_else(whole), &mut found)
        }
    };
    let os = os.or_else(|| user_data.to_ascii_lowercase().contains("<powershell>").then_some(Os::Windows));
    Inspection { os, joins, mime, labels: found.labels, taints: found.taints }
}

/// If the text is Bottlerocket's settings, returns what [`Inspection::joins`] is for them.
fn bottlerocket_joins(text: &str) -> Option<Option<usize>> {
    let document = bottlerocket::parse(text).ok()?;
    let settings = document.get("settings")?;
    let has = |key: &str| settings.get("kubernetes").and_then(|kubernetes| kubernetes.get(key)).is_some();
    let set_at_boot = ["bootstrap-containers", "bootstrap-commands"].iter().any(|key| settings.get(key).is_some());
    Some(if bottlerocket::CLUSTER_KEYS.into_iter().all(has) { Some(1) } else { (!set_at_boot).then_some(0) })
}

fn read_parts(parts: &[Part], found: &mut Registration) -> (Option<Os>, Option<usize>) {
    let mut os = None;
    let mut cluster_keys = BTreeSet::new();
    let (mut certain, mut possible, mut opaque) = (0, 0, false);
    for part in parts {
        let specs = if part.content_type == mime::NODE_CONFIG { node_config_specs(&part.body) } else { Vec::new() };
        if specs.is_empty() {
            let reading = script::read(&part.body);
            os = os.or(reading.os);
            certain += reading.certain_joins;
            possible += reading.possible_joins;
            opaque |= reading.opaque;
            scan_flags(&part.body, found);
        }
        for spec in specs {
            os = Some(Os::Al2023);
            let has = |key: &&str| spec.get("cluster").and_then(|cluster| cluster.get(key)).is_some();
            cluster_keys.extend(al2023::CLUSTER_KEYS.into_iter().filter(has));
            let _ = al2023::extract_labels_and_taints(spec, found);
        }
    }
    // NodeConfigs merge into one (BOOT-7), so together they join once at most.
    let by_nodeadm = cluster_keys.len() == al2023::CLUSTER_KEYS.len();
    let joins = match certain {
        0 if by_nodeadm => Some(1),
        0 if opaque || possible > 0 => None,
        _ if os == Some(Os::Al2023) && certain > 0 => None,
        _ => Some(certain),
    };
    (os, joins)
}

pub(super) fn node_config_specs(text: &str) -> Vec<Value> {
    // Aliases may add to a document only in proportion to its length.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_total_scalar_bytes: 16 * text.len() },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: text.len() },
        with_snippet: false,
    };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options).unwrap_or_default();
    let configs = documents.iter().filter(|document| document.get("kind").is_some_and(|kind| kind == "NodeConfig"));
    configs.map(|config| config.get("spec").cloned().unwrap_or_default()).collect()
}

fn scan_flags(script: &str, found: &mut Registration) {
    let Some(pattern) = FLAG.as_ref() else { return };
    let literal =
        |item: &&str| !item.is_empty() && item.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:".contains(c));
    for line in script.lines().filter(|line| !line.trim_start().starts_with('#')) {
        for (_, [flag, list]) in pattern.captures_iter(line).map(|captures| captures.extract()) {
            for item in list.split(',').filter(literal).filter(|_| is_registration_flag(flag)) {
                // One malformed item must not hide the others.
                let _ = found.add_item(flag, item);
            }
        }
    }
}

/// Reports a user's own launch template whose nodes plainly cannot join. What only might be wrong passes.
pub fn check_existing(user_data: Option<&str>, os: Option<Os>, join_mode: JoinMode) -> Result<(), String> {
    fault(user_data, os, join_mode).map_or(Ok(()), |fault| Err(format!("{}: {}", fault.problem, fault.fix)))
}

pub(super) struct Fault {
    pub problem: &'static str,
    pub fix: &'static str,
}

pub(super) fn fault(user_data: Option<&str>, os: Option<Os>, join_mode: JoinMode) -> Option<Fault> {
    let text = user_data.unwrap_or_default();
    if text.len() > MAX_INSPECTED_BYTES {
        return None;
    }
    let found = inspect(text);
    let is_empty = text.trim().is_empty();
    let eks_joins = join_mode == JoinMode::EksJoins;
    let calls_script = matches!(found.os, Some(Os::Al2 | Os::Windows)) && found.joins.is_some_and(|joins| joins > 0);
    let (problem, fix) = match os {
        _ if eks_joins && is_empty => return None,
        _ if eks_joins && calls_script => (
            "the user data calls the bootstrap script and EKS adds a call of its own, so nodes would join twice",
            "remove the call, or name an AMI so that EKS adds none",
        ),
        Some(Os::Al2 | Os::Al2023) if eks_joins && !found.mime => (
            "the user data is not MIME multipart, so EKS cannot merge its join into it",
            "wrap it in a multipart/mixed document, or let drover do so with bootstrap.preUserData",
        ),
        Some(Os::Bottlerocket) if text.is_ascii() && bottlerocket::parse(text).is_err() => {
            ("the user data is not TOML, which is all that Bottlerocket reads", "give TOML, or correct amiType")
        }
        _ if eks_joins => return None,
        Some(Os::Al2023) if calls_script && !text.contains("nodeadm") => (
            "the user data calls a bootstrap script, which does not work on AL2023, so nodes would never join",
            "give a NodeConfig instead, or correct amiType",
        ),
        _ => match found.joins? {
            0 => (
                "nothing in the user data joins the cluster, and EKS adds no join here, so nodes would never join",
                "add a complete NodeConfig, a call of the bootstrap script or Bottlerocket's cluster settings, or let \
                 drover write the user data",
            ),
            1 => return None,
            _ => {
                ("the user data calls the bootstrap script more than once, so nodes would join twice", "keep one call")
            }
        },
    };
    Some(Fault { problem, fix })
}
