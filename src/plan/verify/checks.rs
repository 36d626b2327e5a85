//! Judges a change by the TargetCluster's Prometheus queries.

use super::{Sides, Verdict};
use crate::api::PrometheusCheck;
use crate::model::Instance;
use crate::plan::Context;

pub fn run_checks(cx: &Context<'_>, sides: Sides<'_, '_>) -> Verdict {
    let checks = &cx.request.policy.rollout.verify.checks;
    if checks.is_empty() || !sides.new.iter().any(|instance| cx.is_ready(instance)) {
        return Verdict::Healthy;
    }
    let (new, old) = (pattern(cx, sides.new), pattern(cx, sides.old));
    let query = |check: &PrometheusCheck| check.query.replace("$newNodes", &new).replace("$oldNodes", &old);
    checks.iter().map(|check| verdict(cx, check, query(check))).max().unwrap_or_default()
}

/// A regular expression of the nodes' names. It has no backslash, so it reads the same in each of PromQL's quotes.
fn pattern(cx: &Context<'_>, instances: &[&Instance]) -> String {
    let names: Vec<_> = instances.iter().filter_map(|it| Some(cx.node(it)?.name.replace('.', "[.]"))).collect();
    // An empty expression would select the series that have no such label.
    if names.is_empty() { "(?:[.][.])".to_owned() } else { format!("(?:{})", names.join("|")) }
}

fn verdict(cx: &Context<'_>, check: &PrometheusCheck, query: String) -> Verdict {
    let name = &check.name;
    let values = match cx.check_result(name, query) {
        None => return Verdict::Waiting(format!("check {name} has not been run")),
        Some(Err(cause)) => return Verdict::NoEvidence(format!("check {name} has no answer: {cause}")),
        Some(Ok(values)) => values,
    };
    for value in values {
        if let Some(max) = check.max.filter(|max| value > max) {
            return Verdict::Failed(format!("check {name} gave {value}, which is above {max}"));
        }
        if let Some(min) = check.min.filter(|min| value < min) {
            return Verdict::Failed(format!("check {name} gave {value}, which is below {min}"));
        }
    }
    if values.iter().all(|value| value.is_nan()) {
        return Verdict::NoEvidence(format!("check {name} has no data"));
    }
    Verdict::Healthy
}
