//! A group whose stored state this version cannot read is left as it is.

use serde_json::json;

use super::model::{Model, reason};
use crate::api::Kind::{self, FargateProfile, NodeGroup, SelfManagedNodeGroup};
use crate::api::Tags;
use crate::model::state::{GroupTags, StateTag};
use crate::model::{PeerGroup, State, tags};
use crate::plan::{GroupHealth, Reason, Stall};

/// A replacement whose drain is held by a budget.
fn in_mid_drain(kind: Kind) -> Model {
    let mut model = Model::running(kind, json!({}));
    model.workload.frozen = true;
    model.edit(if kind == FargateProfile { json!({"zones": ["us-east-1a"]}) } else { json!({"capacityType": "SPOT"}) });
    model.until("the drain", |_, plan| reason(plan) == Reason::DrainBlocked);
    model.workload.frozen = false;
    model.steps.clear();
    model
}

fn append(model: &mut Model, revision: usize, tag: StateTag, words: &str) {
    model.aws.revisions[revision].tags.edit(|tags| tags.entry(tag.to_string()).or_default().push_str(words));
}

#[test]
fn an_unknown_word_stalls_the_change_with_no_write_until_it_is_gone() {
    for kind in Kind::ALL {
        for (revision, tag) in
            [(0, StateTag::Rollout), (1, StateTag::Rollout), (0, StateTag::Config), (0, StateTag::Failed)]
        {
            let mut model = in_mid_drain(kind);
            let readable = model.aws.revisions[revision].tags.clone();
            append(&mut model, revision, tag, " soak=30m");
            for _ in 0..30 {
                let GroupHealth::Stalled(Stall { reason: Reason::UnknownState, message }) = model.pass().health else {
                    model.fail("it does not stall")
                };
                assert!(message.contains(tag.as_str()) && message.contains("soak=30m"), "{message}");
            }
            assert_eq!(model.steps, [], "{kind} {tag}");

            model.aws.revisions[revision].tags = readable;
            model.settle_ready();
        }
    }
}

#[test]
fn its_nodes_stay_mapped() {
    let mut model = Model::running(SelfManagedNodeGroup, json!({}));
    append(&mut model, 0, StateTag::Config, " v=2");
    model.target.aws_auth = None;
    assert_eq!(reason(&model.settle()), Reason::UnknownState);
    assert!(model.target.aws_auth.unwrap().data()["mapRoles"].contains("system:nodes"));
}

#[test]
fn it_is_not_adopted() {
    let mut model = Model::running(NodeGroup, json!({}));
    append(&mut model, 0, StateTag::Retained, "true");
    append(&mut model, 0, StateTag::Config, " v=2");
    assert_eq!(reason(&model.settle()), Reason::UnknownState);
    assert!(model.revision().stored().retained);
}

#[test]
fn its_object_can_still_be_deleted() {
    let mut model = in_mid_drain(NodeGroup);
    append(&mut model, 0, StateTag::Rollout, " soak=30m");
    model.delete();
    assert_eq!(model.settle().health, GroupHealth::Finalized);
    assert_eq!(model.aws.revisions, []);
}

#[test]
fn its_change_keeps_its_slot() {
    let mut model = Model::running(NodeGroup, json!({}));
    let tags = [(tags::OBJECT, "NodeGroup/a/b"), (StateTag::Rollout.as_str(), "v=2 yielded=true")];
    let tags = GroupTags::parse(NodeGroup, Tags::from(tags.map(|(key, value)| (key.to_owned(), value.to_owned()))));
    model.peers = vec![PeerGroup {
        kind: NodeGroup,
        name: "b".to_owned(),
        state: State::Active,
        max: 3,
        selectors: Vec::new(),
        tags,
    }];
    model.edit(json!({"diskSize": 80}));
    assert_eq!(reason(&model.settle()), Reason::AwaitingBudget);
}
