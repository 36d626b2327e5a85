//! The nodes that are to be replaced by others with the same settings, and why.

use jiff::Timestamp;

use super::age;
use super::repair::Illness;
use crate::api::{Disruption, PlanStep, ROLL_NODE_ANNOTATION};
use crate::model::state::{PlanId, TargetHash};
use crate::model::{Action, Instance, Revision};
use crate::plan::Context;
use crate::plan::builder::{PlanBuilder, edit};

/// One entry of the annotation `drover.dev/roll-node`, which reads `NAME` or `NAME@TIME`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct NodeRequest {
    /// The name of a Node, or the id of an instance.
    pub name: String,
    /// A later instance may get the same name, and is not meant.
    pub asked: Option<Timestamp>,
}

impl NodeRequest {
    pub fn parse(entry: &str) -> Self {
        match entry.rsplit_once('@').and_then(|(name, time)| Some((name, time.parse().ok()?))) {
            Some((name, asked)) => Self { name: name.to_owned(), asked: Some(asked) },
            None => Self { name: entry.to_owned(), asked: None },
        }
    }

    pub fn names(&self, cx: &Context<'_>, instance: &Instance) -> bool {
        let has_name =
            instance.node_names().contains(&self.name) || cx.node(instance).is_some_and(|node| node.name == self.name);
        has_name && self.asked.is_none_or(|asked| instance.launched().is_some_and(|launched| launched <= asked))
    }

    /// Whether a renewal has failed or was aborted since it was made.
    pub fn is_spent(&self, revision: &Revision) -> bool {
        self.asked.is_some_and(|asked| Some(asked) < revision.stored().notes.renewal_failed)
    }

    /// A record holds whole seconds.
    fn was_made_by(&self, time: Timestamp) -> bool {
        self.asked.is_none_or(|asked| asked.as_second() <= time.as_second())
    }
}

pub struct Due<'a> {
    pub instance: &'a Instance,
    pub cause: Cause,
}

/// In the order in which they name a plan.
#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Cause {
    /// With when it was last asked for, if that is known.
    Request(Option<Timestamp>),
    Age,
    Illness(String),
}

/// The nodes that someone has asked for, or that are due by their age at `time` in a group of `size`.
pub fn planned<'a>(cx: &Context<'_>, revision: &'a Revision, size: i32, time: Timestamp) -> Vec<Due<'a>> {
    let of_instance = |instance| {
        let open = cx.request.node_requests.iter().filter(|it| it.was_made_by(time) && !it.is_spent(revision));
        let asked = open.filter(|it| it.names(cx, instance)).map(|it| it.asked).max();
        let cause = asked.map(Cause::Request).or_else(|| age::is_due(cx, instance, size, time).then_some(Cause::Age));
        Some(Due { instance, cause: cause? })
    };
    revision.instances().filter_map(of_instance).collect()
}

/// The nodes whose repair is due now, and those that are ill and whose repair `has_begun`.
pub fn repairs<'a>(cx: &Context<'_>, ill: &[Illness<'a>], has_begun: impl Fn(&Illness<'a>) -> bool) -> Vec<Due<'a>> {
    let due = ill.iter().filter(|illness| illness.due <= cx.request.now || has_begun(illness));
    due.map(|illness| Due { instance: illness.instance, cause: Cause::Illness(illness.symptom.clone()) }).collect()
}

/// Stands for the requests that had been made by `time`, so that none joins a plan after it has passed the gates.
pub fn requests_hash(cx: &Context<'_>, time: Timestamp) -> TargetHash {
    let made: Vec<_> = cx.request.node_requests.iter().filter(|request| request.was_made_by(time)).collect();
    TargetHash::of(&made, &serde_json::json!({}))
}

/// What names the plan: each request, and the oldest node. More may fall due by their age under the same approval.
pub fn key<'a>(due: &'a [Due<'_>]) -> Vec<(&'a String, &'a Cause)> {
    let oldest = due.iter().min_by_key(|it| (it.instance.launched(), &it.instance.id));
    let requested = due.iter().filter(|it| matches!(it.cause, Cause::Request(_)));
    let mut key: Vec<_> = requested.chain(oldest).map(|it| (&it.instance.id, &it.cause)).collect();
    key.sort();
    key
}

pub fn preview(cx: &Context<'_>, builder: &mut PlanBuilder, due: &[Due<'_>], plan: &PlanId) {
    for Due { instance, cause } in due {
        let name = cx.node(instance).map_or(&instance.id, |node| &node.name);
        let (field, from) = match cause {
            Cause::Request(_) => (ROLL_NODE_ANNOTATION, name.clone()),
            Cause::Age => ("maxNodeAge", format!("{name}, of {:.0}", instance.launched().unwrap_or_default())),
            Cause::Illness(symptom) => ("nodeRepair", format!("{name}, which {symptom}")),
        };
        let line = edit(&instance.id, field, Some(from), Some("a new node"), Disruption::Roll);
        builder.preview(PlanStep { action: Action::Roll.to_string(), ..line });
    }
    builder.preview_plan(plan, i32::try_from(due.len()).unwrap_or(i32::MAX));
    builder.set_outdated(due.iter().map(|it| it.instance.id.clone()));
    match due.iter().map(|it| &it.cause).min() {
        Some(Cause::Request(_)) => builder.preview_cause("a request to replace a node"),
        Some(Cause::Age) => builder.preview_cause("maxNodeAge"),
        Some(Cause::Illness(_)) => builder.preview_cause("nodeRepair"),
        None => {}
    }
}
