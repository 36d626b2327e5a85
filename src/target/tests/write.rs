use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::server::Server;
use super::{CONFIG_MAPS, NODES, aws_auth, keys, next, node};
use crate::api::{Taint, TaintEffect};
use crate::model::{AwsAuthWrite, NodePatch, PodId, Refusal, TargetStep};
use crate::target::repair_backoff::{FREE_REPAIRS, RepairBackoff};
use crate::target::{Change, Reply, TargetErrorKind};

fn write(version: Option<&str>, summary: &str, repair: bool) -> TargetStep {
    TargetStep::WriteAwsAuth(Box::new(AwsAuthWrite {
        resource_version: version.map(String::from),
        map_roles: Some("- a".to_owned()),
        mapped_roles: None,
        summary: summary.to_owned(),
        repair,
    }))
}

#[tokio::test]
async fn a_node_patch_is_conditional_keeps_other_taints_and_shows_in_the_next_observation() {
    let foreign = json!({"key": "theirs", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"});
    let mut live = node(1);
    live["spec"]["taints"] = json!([
        foreign,
        {"key": "old", "value": "any", "effect": "NoSchedule"},
        {"key": "old", "effect": "PreferNoSchedule"},
        {"key": "new", "value": "1", "effect": "NoSchedule"},
    ]);
    let server = Server::start([(NODES, vec![live.clone()])]).await;
    let client = server.client().await;
    live["metadata"]["resourceVersion"] = json!("2");
    server.cluster().echo = Some((NODES, live));

    let taint =
        |key: &str, value: &str| Taint { key: key.into(), value: value.into(), effect: TaintEffect::NoSchedule };
    let patch = NodePatch {
        name: "node-1".to_owned(),
        resource_version: "1".to_owned(),
        labels: [("set".to_owned(), Some("x".to_owned())), ("gone".to_owned(), None)].into(),
        set_taints: vec![taint("new", "2")],
        remove_taints: vec![taint("old", "")],
        unschedulable: Some(true),
        ..NodePatch::default()
    };
    client.execute(&TargetStep::PatchNode(Box::new(patch))).await.unwrap();
    let taints = json!([
        foreign,
        {"key": "old", "effect": "PreferNoSchedule"},
        {"key": "new", "value": "2", "effect": "NoSchedule"},
    ]);
    let expected = json!({
        "metadata": {"resourceVersion": "1", "labels": {"set": "x", "gone": null}, "annotations": {}},
        "spec": {"unschedulable": true, "taints": taints},
    });
    assert_eq!(server.cluster().writes()[0].body, expected);
    assert_eq!(client.observe(&keys(&["i-1"])).await.unwrap().nodes["i-1"].resource_version, "2");
}

#[tokio::test]
async fn an_eviction_is_sent_once_for_one_uid_and_a_refusal_is_no_error() {
    let server = Server::start([]).await;
    let client = server.client().await;
    let pod = PodId { namespace: "shop".into(), name: "web-0".into(), uid: "u1".into() };
    let (by_budget, by_other) =
        (Ok(Reply::Refused(Refusal::Budget)), |words: &str| Ok(Reply::Refused(Refusal::Other(words.into()))));
    let (denied, silent) = ("admission webhook denied the request: its disruption budget", "failed calling webhook");
    for (refusal, expected) in [
        (None, Ok(Reply::Done)),
        (Some((429, "Cannot evict pod as it would violate the pod's disruption budget.")), by_budget.clone()),
        (Some((500, "This pod has more than one PodDisruptionBudget")), by_budget),
        (Some((403, "namespace shop because it is being terminated")), Ok(Reply::Gone)),
        (Some((404, "not found")), Ok(Reply::Gone)),
        (Some((409, "the UID in the precondition does not match")), Ok(Reply::Gone)),
        (Some((403, denied)), by_other(denied)),
        (Some((429, denied)), by_other(denied)),
        (Some((500, silent)), by_other(silent)),
        (Some((422, "a policy denied it")), by_other("a policy denied it")),
        (Some((403, "User drover cannot create resource pods/eviction")), Err(TargetErrorKind::Denied)),
        (Some((500, "etcd is down")), Err(TargetErrorKind::Unreachable)),
    ] {
        server.cluster().calls.clear();
        server.cluster().refuse_writes = refusal;
        let result = client.execute(&TargetStep::Evict(pod.clone())).await;
        assert_eq!(result.map_err(|error| error.kind), expected, "{refusal:?}");
        let [call] = &server.cluster().writes()[..] else { panic!("{refusal:?} was retried") };
        assert_eq!(call.path, "/api/v1/namespaces/shop/pods/web-0/eviction");
        assert_eq!(call.body["deleteOptions"]["preconditions"]["uid"], "u1");
    }

    server.cluster().refuse_writes = Some((404, "not found"));
    client.execute(&TargetStep::DeletePod(pod)).await.unwrap();
    let call = server.cluster().writes().pop().unwrap();
    assert_eq!((&*call.verb, call.body), ("DELETE", json!({"preconditions": {"uid": "u1"}})));
}

#[tokio::test]
async fn aws_auth_is_created_or_swapped_and_nothing_else_in_it_is_sent() {
    let server = Server::start([]).await;
    let client = server.client().await;
    for (version, after) in [(None, "1"), (Some("1"), "2")] {
        server.cluster().echo = Some((CONFIG_MAPS, aws_auth(after)));
        client.execute(&write(version, "", false)).await.unwrap();
        assert_eq!(client.aws_auth().await.unwrap().unwrap().resource_version, after);
    }
    let [create, swap] = &server.cluster().writes()[..] else { panic!() };
    assert_eq!((&*create.verb, &create.body["data"]), ("POST", &json!({"mapRoles": "- a"})));
    let metadata = json!({"resourceVersion": "1", "annotations": {"drover.dev/mapped-roles": null}});
    assert_eq!((&*swap.verb, &swap.body), ("PATCH", &json!({"metadata": metadata, "data": {"mapRoles": "- a"}})));
}

#[tokio::test]
async fn losing_a_race_for_aws_auth_is_a_conflict() {
    let server = Server::start([(CONFIG_MAPS, vec![aws_auth("2")])]).await;
    let client = server.client().await;
    for (version, refusal) in [(None, (409, "exists")), (Some("1"), (409, "modified")), (Some("1"), (404, "deleted"))] {
        server.cluster().refuse_writes = Some(refusal);
        let error = client.execute(&write(version, "", true)).await.unwrap_err();
        assert_eq!(error.kind, TargetErrorKind::Conflict, "{refusal:?}");
    }
}

#[tokio::test]
async fn a_fight_pauses_that_repair_alone_and_says_when_to_go_on() {
    let server = Server::start([]).await;
    let client = server.client().await;
    let (repair, mut changes) = (write(Some("1"), "restored role a", true), client.changes());
    for _ in 0..FREE_REPAIRS {
        client.execute(&repair).await.unwrap();
    }
    let error = client.execute(&repair).await.unwrap_err();
    assert_eq!(error.kind, TargetErrorKind::Contested);
    assert!(error.message.contains("role a"), "{error}");
    assert_eq!(server.cluster().writes().len(), FREE_REPAIRS as usize);
    client.execute(&write(Some("1"), "restored role b", true)).await.unwrap();

    assert_eq!(next(&mut changes).await, Change::AwsAuth);
    client.execute(&repair).await.unwrap();
}

#[test]
fn pauses_double_up_to_a_limit_and_a_quiet_spell_ends_the_fight() {
    let (mut repair_backoff, mut now) = (RepairBackoff::default(), Instant::now());
    let mut pauses = Vec::new();
    for _ in 0..100 {
        repair_backoff.record("a", now);
        let until = repair_backoff.pause("a", now).map_or(now, |pause| pause.until);
        pauses.push((until - now).as_secs());
        now = until;
    }
    assert_eq!((&pauses[..10], pauses[99]), (&[0, 0, 0, 0, 2, 4, 8, 16, 30, 30][..], 30));
    now += Duration::from_secs(300);
    repair_backoff.record("a", now);
    assert_eq!(repair_backoff.pause("a", now), None);
}
