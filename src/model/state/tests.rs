use super::*;
use crate::api::Kind::{FargateProfile, NodeGroup, SelfManagedNodeGroup};
use crate::api::{AmiType, MAX_TAG_VALUE, RESERVED_TAGS};
use crate::model::digest::{digest, digest_with_additions};
use crate::model::tags;

const TIMES: &str = "intent=9b8b067644 size=2 started=2026-01-05T12:09:00Z since=2026-01-05T12:13:00Z";
const CONFIG: &str = "machine=v1-84b81d9a4e7c subnets=cb2f6003 epoch=1";

fn parse(kind: Kind, tag: StateTag, text: &str) -> GroupState {
    GroupState::parse(kind, &Tags::from([(tag.to_string(), text.to_owned())]))
}

#[track_caller]
fn assert_reads_back(kind: Kind, tag: StateTag, text: &str) -> GroupState {
    let state = parse(kind, tag, text);
    assert_eq!(state.text(tag).as_deref(), Some(text));
    assert!(text.len() <= MAX_TAG_VALUE, "{text} has {} characters", text.len());
    state
}

#[test]
fn every_rollout_state_reads_back_from_its_released_words() {
    for (kind, head, tail, name) in [
        (NodeGroup, "kind=Evict phase=Start", "", "Tainting"),
        (NodeGroup, "kind=Roll phase=Start", "", "Requesting"),
        (NodeGroup, "kind=Roll phase=Sent", "", "Following"),
        (NodeGroup, "kind=Roll phase=Sent", " after=0a1b2c3d yielded=true", "Following"),
        (SelfManagedNodeGroup, "kind=Roll phase=Start", "", "Surging"),
        (SelfManagedNodeGroup, "kind=Roll phase=Proven", " short=2026-01-05T12:14:00Z yielded=true", "Replacing"),
        (SelfManagedNodeGroup, "kind=Roll phase=Back", "", "RollingBack"),
        (FargateProfile, "kind=Replace phase=Start", "", "Provisioning"),
        (NodeGroup, "kind=Replace phase=Proven", " short=2026-01-05T12:14:00Z", "Draining"),
        (SelfManagedNodeGroup, "kind=Replace phase=Back", "", "RollingBack"),
        (NodeGroup, "kind=Replace phase=Successor", "", "Finalizing"),
        (NodeGroup, "kind=Roll phase=Proven", " plan=5c1f0e7a92bd halt=abcdefghij", "Verifying"),
        (
            NodeGroup,
            "kind=Gradual phase=Proven",
            " surge=1 plan=5c1f0e7a92bd steps=1 soak=2026-01-05T12:14:00Z",
            "Draining",
        ),
    ] {
        let state = assert_reads_back(kind, StateTag::Rollout, &format!("{head} {TIMES}{tail}"));
        assert_eq!(state.rollout.unwrap().state.name(), name);
    }
}

#[test]
fn every_other_record_reads_back_from_its_released_words() {
    for (tag, text) in [
        (StateTag::Previous, "template=lt-006 version=1 types=t3.medium+m5.large"),
        (StateTag::Previous, "template=lt-006 version=1 types="),
        (StateTag::Previous, "template=lt-006 version=1"),
        (StateTag::Failed, "attempt=b48e972b back=true cause=instance i-009 did not join the cluster within 15m"),
        (StateTag::Failed, "attempt=b48e972b back=false cause="),
        (StateTag::Adopted, "at=2026-01-05T12:09:00.250Z unconfirmed=true"),
        (StateTag::Config, CONFIG),
        (StateTag::Desired, "none"),
        (StateTag::Desired, "3"),
        (StateTag::Desired, "3 left=2"),
        (StateTag::Failed, "none"),
        (StateTag::Previous, "template=lt-006 version=1 sametypes=true"),
    ] {
        assert_reads_back(SelfManagedNodeGroup, tag, text);
    }
}

#[test]
fn a_record_with_anything_unknown_is_unreadable() {
    let rollout = |head: &str| (StateTag::Rollout, format!("{head} {TIMES}"));
    for (tag, text) in [
        rollout("kind=Roll phase=Soaking"),
        rollout("kind=Canary phase=Start"),
        rollout("kind=Roll phase=Sent"),
        rollout("kind=Roll phase=Start paused=true"),
        rollout("kind=Roll phase=Start after=0a1b2c3d"),
        rollout("kind=Roll phase=Start yielded=maybe"),
        rollout("kind=Roll phase=Start phase=Back"),
        rollout("v=2 kind=Roll phase=Start"),
        rollout("kind=Roll phase=Start stray"),
        (StateTag::Rollout, format!("kind=Roll phase=Start {}", TIMES.replace("size=2", "size=2147483647"))),
        (StateTag::Rollout, String::new()),
        (StateTag::Config, CONFIG.replace("v1-", "v2-")),
        (StateTag::Config, format!("{CONFIG} type=AL2031_x86_64_STANDARD k8s=1.44")),
        (StateTag::Previous, "template=lt-006".to_owned()),
        (StateTag::Failed, "attempt=b48e972b back=true".to_owned()),
        (StateTag::Adopted, "yes".to_owned()),
        (StateTag::Revision, "first".to_owned()),
        (StateTag::Desired, "many".to_owned()),
    ] {
        let expected = GroupState { unreadable: [tag].into(), ..GroupState::default() };
        assert_eq!(parse(SelfManagedNodeGroup, tag, &text), expected, "{text}");
    }
}

#[test]
fn an_edit_names_only_the_tags_whose_meaning_changes() {
    let tags = [(StateTag::Config, format!("v=1 {CONFIG}")), (StateTag::Rollout, "damaged".to_owned())];
    let before = GroupState::parse(NodeGroup, &tags.map(|(tag, text)| (tag.to_string(), text)).into());
    let edit = before.diff(&GroupState { retained: true, ..before.clone() });
    assert_eq!(edit, TagEdit { set: [(StateTag::Retained.to_string(), "true".to_owned())].into(), remove: [].into() });
}

#[test]
fn the_longest_records_fit_a_tag() {
    let times = TIMES.replace("size=2", "size=99999999");
    let tail = "surge=99999999 min=99999999 max=99999999 short=2026-01-05T12:14:00Z yielded=true \
                plan=5c1f0e7a92bd steps=255 soak=2026-01-05T12:14:00Z";
    assert_reads_back(NodeGroup, StateTag::Rollout, &format!("kind=Replace phase=Proven {times} {tail}"));

    let ami_type = AmiType::ALL.iter().max_by_key(|ami_type| ami_type.as_str().len()).unwrap();
    let pin = format!("type={ami_type} k8s=1.100 release={} ami=ami-0123456789abcdef0", "1".repeat(64));
    let config = format!("machine=v1-84b81d9a4e7c subnets=cb2f6003 epoch={} counted=c98a7230 {pin}", u32::MAX);
    assert_reads_back(SelfManagedNodeGroup, StateTag::Config, &config);

    let failed = FailedRollout {
        retry_key: RetryKey::of(&(), &()),
        rolled_back: false,
        plan: Some(PlanId::of(&())),
        is_aborted: true,
        halts: KeySet::of(["a", "b", "c", "d"]),
        cause: "why, \"oh\" why ".repeat(99),
    };
    assert_reads_back(NodeGroup, StateTag::Failed, &failed.to_string());
}

#[test]
fn the_tags_that_can_stand_together_fit_the_room_that_specs_leave() {
    let on_every_resource = [tags::OWNER, tags::CLUSTER, tags::OBJECT, tags::TAG_KEYS];
    // `approved` is removed before `rollout` is written.
    let state = StateTag::ALL.iter().filter(|tag| **tag != StateTag::Approved);
    assert_eq!(on_every_resource.len() + state.count(), RESERVED_TAGS);
}

#[test]
fn a_later_setting_moves_a_hash_only_once_it_is_set() {
    let with = |additions| digest_with_additions(&("a", 1), &additions, 10);
    assert_eq!(with(serde_json::json!({"steps": [], "maxNodeAge": null})), digest(&("a", 1), 10));
    assert_ne!(with(serde_json::json!({"steps": [], "maxNodeAge": "21d"})), digest(&("a", 1), 10));
}
