//! The workloads judge a change: verification, steps, halts, and what people can ask of a change in flight.

mod controls;
mod gradual;
mod halts;
mod steps;
mod workloads;

use serde_json::json;

use super::model::{BREAKING_IMAGE, Model, reason};
use crate::plan::tests::ways_out::message;
use crate::plan::{Plan, Reason, promotion_in};

fn until_reason(model: &mut Model, wanted: Reason) -> Plan {
    model.until(wanted.as_str(), |_, plan| reason(plan) == wanted)
}

/// Does as the status advises.
fn promote(model: &mut Model, plan: &Plan) {
    model.request.controls.promoted.push(promotion_in(message(plan)).unwrap().to_owned());
}

fn break_pods(model: &mut Model) {
    model.edit(json!({"amiID": BREAKING_IMAGE}));
}

fn new_instances(model: &Model, before: &[String]) -> usize {
    model.instance_ids().iter().filter(|id| !before.contains(id)).count()
}
