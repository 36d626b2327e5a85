//! Kubernetes' syntax for labels and taints.

use super::Report;
use crate::api::{Kind, Settings, Taint};

const NAME_RULE: &str = "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
const PREFIX_RULE: &str = "before the '/', use a domain name in lower case, such as example.com";

pub(super) fn check(settings: &Settings, kind: Kind, report: &mut Report) {
    for (key, value) in &settings.labels {
        let field = format!("labels.{key}");
        if let Some((problem, fix)) = label_fault(key, value) {
            report.refuse(field, problem, fix);
        } else if key.starts_with("eks.amazonaws.com/") {
            report.refuse(field, "EKS owns the labels under eks.amazonaws.com/", "use a prefix of your own");
        }
    }
    check_taints("taints", &settings.taints, report);
    for taint in settings.taints.iter().filter(|taint| kind == Kind::NodeGroup && taint.key.len() > 63) {
        let problem = format!("the key {} is longer than the 63 characters that EKS allows", taint.key);
        report.refuse("taints", problem, "shorten it, or use a SelfManagedNodeGroup");
    }
    for (index, selector) in settings.selectors.iter().enumerate() {
        for (key, value) in &selector.labels {
            let tame = |text: &str| text.replace(['*', '?'], "x");
            if let Some((_, fix)) = label_fault(&tame(key), &tame(value)) {
                report.refuse(format!("selectors[{index}].labels.{key}"), "no pod can have this label", fix);
            }
        }
    }
}

pub(super) fn check_taints(field: &str, taints: &[Taint], report: &mut Report) {
    for (index, taint) in taints.iter().enumerate() {
        if let Some((problem, fix)) = label_fault(&taint.key, &taint.value) {
            report.refuse(field, problem, fix);
        }
        if taints.iter().take(index).any(|other| other.slot() == taint.slot() && other != taint) {
            let problem = format!("{}:{} is given twice, with different values", taint.key, taint.effect);
            report.refuse(field, problem, "give it once");
        }
    }
}

/// The problem and the fix. Taints follow the same syntax.
pub fn label_fault(key: &str, value: &str) -> Option<(String, &'static str)> {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    if !prefix.is_none_or(is_domain) {
        Some((format!("{key:?} is not a valid key"), PREFIX_RULE))
    } else if !is_name(name) {
        Some((format!("{key:?} is not a valid key"), NAME_RULE))
    } else if !value.is_empty() && !is_name(value) {
        Some((format!("{value:?} is not a valid value"), NAME_RULE))
    } else {
        None
    }
}

/// Whether a key's prefix is `domain` or below it.
pub fn is_in_domain(key: &str, domain: &str) -> bool {
    let rest = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(domain));
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// A DNS subdomain, as Kubernetes takes for names and prefixes.
fn is_domain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-"))
}

fn is_word(text: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(anywhere) && text.ends_with(anywhere) && text.chars().all(|c| anywhere(c) || inside.contains(c))
}
