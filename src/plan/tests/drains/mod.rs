//! What a change does to the pods on a group's nodes, whatever its cause.

mod serving;

use serde_json::{Value, json};

use super::model::Model;
use crate::api::Kind::{self, NodeGroup, SelfManagedNodeGroup};
use crate::model::{Step, TargetStep};

const NODE_KINDS: [Kind; 2] = [NodeGroup, SelfManagedNodeGroup];
/// Every way in which drover itself brings new nodes for the old ones' pods.
const HANDOVERS: [(Kind, &str); 3] =
    [(SelfManagedNodeGroup, "Rolling"), (SelfManagedNodeGroup, "Replace"), (NodeGroup, "Replace")];

/// A Ready group of three, unless `spec` says otherwise.
fn group(kind: Kind, spec: Value) -> Model {
    let mut whole = json!({"scaling": {"min": 0, "max": 9, "desired": 3}});
    json_patch::merge(&mut whole, &spec);
    Model::running(kind, whole)
}

fn handovers() -> [Model; 3] {
    HANDOVERS.map(|(kind, strategy)| group(kind, json!({"rollout": {"strategy": strategy}})))
}

fn evictions(model: &Model) -> usize {
    model.steps.iter().filter(|step| matches!(step, Step::Target(TargetStep::Evict(_)))).count()
}
