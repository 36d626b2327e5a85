//! Two things at once: a change is in flight, and something else happens to the group.

mod letting_go;
mod reports;
mod rollback;
mod sizes;

use serde_json::{Value, json};

use super::model::{BAD_IMAGE, Model};
use crate::api::Kind;
use crate::model::state::StateTag;
use crate::plan::{GroupHealth, Plan};

const NODE_KINDS: [Kind; 2] = [Kind::NodeGroup, Kind::SelfManagedNodeGroup];

/// A Ready group of two, unless `spec` says otherwise.
fn group(kind: Kind, spec: Value) -> Model {
    let mut model = Model::new(kind, json!({"amiID": "ami-1", "scaling": {"min": 1, "max": 9, "desired": 2}}));
    model.edit(spec);
    model.settle_ready();
    model
}

/// A group of two whose change to a broken image has launched its first instance.
fn broken_change(kind: Kind, strategy: &str) -> Model {
    let mut model = group(kind, json!({"rollout": {"strategy": strategy}}));
    model.edit(json!({"amiID": BAD_IMAGE}));
    model.until("a new instance", |model, _| model.instances().count() > 2);
    model
}

/// Every way in which drover itself launches the new instances.
fn broken_changes() -> [Model; 3] {
    [
        broken_change(Kind::SelfManagedNodeGroup, "Rolling"),
        broken_change(Kind::SelfManagedNodeGroup, "Replace"),
        broken_change(Kind::NodeGroup, "Replace"),
    ]
}

pub fn run(model: &mut Model, minutes: usize) -> Plan {
    (1..minutes).for_each(|_| _ = model.pass());
    model.pass()
}

fn until_state(model: &mut Model, state: &str) {
    model.until(state, |model, _| {
        model.aws.revisions[0].stored().rollout.as_ref().is_some_and(|record| record.state.name() == state)
    });
}

pub fn message(plan: &Plan) -> &str {
    match &plan.health {
        GroupHealth::Ready(message) | GroupHealth::Progressing(_, message) | GroupHealth::Gated { message, .. } => {
            message
        }
        GroupHealth::Stalled(stall) => &stall.message,
        GroupHealth::Finalized => "",
    }
}

/// One group is left, with its own bounds and `size` nodes that take pods, and it replaces lost nodes by itself.
fn assert_working(model: &Model, size: i32) {
    let mut model = model.clone();
    (0..3).for_each(|_| model.tick());
    let [revision] = &model.aws.revisions[..] else { model.fail("there is not exactly one group") };
    let sizes = revision.sizes();
    if (sizes.min, sizes.max, sizes.desired) != (1, 9, size) || revision.tags.text(StateTag::Rollout).is_some() {
        model.fail(&format!("a change is left over: {sizes:?}"));
    }
    if model.has_marked_node() {
        model.fail("a node stays cordoned");
    }
    for _ in 0..size {
        model.lose_an_instance();
        (0..3).for_each(|_| model.tick());
    }
    if model.target.nodes.len() != size as usize {
        model.fail("its new instances do not join");
    }
}
