//! Checks labels and taints against Kubernetes' and EKS's rules.

use std::collections::BTreeMap;

use super::Report;
use crate::api::{Kind, Settings, Taint, label_fault};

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
    let mut values = BTreeMap::new();
    for taint in taints {
        if let Some((problem, fix)) = label_fault(&taint.key, &taint.value) {
            report.refuse(field, problem, fix);
        }
        if *values.entry(taint.slot()).or_insert(&taint.value) != &taint.value {
            let problem = format!("{}:{} is given twice, with different values", taint.key, taint.effect);
            report.refuse(field, problem, "give it once");
        }
    }
}
