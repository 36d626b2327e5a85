use serde_json::json;

use super::server::Server;
use super::{CONFIG_MAPS, NODES, aws_auth, keys, next, node};
use crate::target::node::Nodes;
use crate::target::{Change, TargetErrorKind};

fn changed(instance_id: &str) -> Change {
    Change::Node { instance_id: instance_id.to_owned() }
}

#[tokio::test]
async fn nodes_are_matched_by_instance_across_pages_and_observed_without_a_call() {
    let mut nodes: Vec<_> = (0..250).map(node).collect();
    nodes[7]["spec"]["providerID"] = json!("aws:///us-east-1a/i-7/fargate-ip-10-0-0-7");
    nodes[249]["spec"]["taints"] = json!([{"key": "a", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}]);
    let server = Server::start([(NODES, nodes)]).await;
    let client = server.client().await;
    server.cluster().calls.clear();

    let target = client.observe(&keys(&["i-7", "i-249", "i-999"])).await.unwrap();
    assert_eq!(target.nodes.keys().collect::<Vec<_>>(), ["i-249"]);
    let node = &target.nodes["i-249"];
    assert_eq!((&*node.name, node.ready, &*node.since.to_string()), ("node-249", true, "2026-01-01T00:01:00Z"));
    assert_eq!((node.labels.len(), &*node.taints[0].key), (24, "a"));
    assert_eq!(node.annotations.keys().collect::<Vec<_>>(), ["drover.dev/labels"]);
    assert_eq!(target.aws_auth, None);
    assert!(server.cluster().calls.is_empty());
}

#[tokio::test]
async fn a_heartbeat_is_no_change_but_its_version_is_kept() {
    let server = Server::start([(NODES, vec![node(1), node(2)])]).await;
    let client = server.client().await;
    let mut changes = client.changes();

    let mut beating = node(1);
    beating["metadata"]["resourceVersion"] = json!("2");
    beating["metadata"]["annotations"]["other.example/seen"] = json!("now");
    beating["status"]["conditions"][0]["lastHeartbeatTime"] = json!("2026-01-01T00:10:00Z");
    server.cluster().send(NODES, "MODIFIED", &beating);
    server.cluster().send(NODES, "DELETED", &node(2));
    assert_eq!(next(&mut changes).await, changed("i-2"));
    let nodes = client.observe(&keys(&["i-1", "i-2"])).await.unwrap().nodes;
    assert_eq!(nodes.values().map(|node| &node.resource_version).collect::<Vec<_>>(), ["2"]);

    beating["status"]["conditions"][0]["status"] = json!("Unknown");
    server.cluster().send(NODES, "MODIFIED", &beating);
    assert_eq!(next(&mut changes).await, changed("i-1"));
}

#[tokio::test]
async fn an_edit_or_deletion_of_aws_auth_is_announced() {
    let server = Server::start([(CONFIG_MAPS, vec![aws_auth("1")])]).await;
    let client = server.client().await;
    let mut changes = client.changes();
    for (kind, expected) in [("MODIFIED", Some("2")), ("DELETED", None)] {
        server.cluster().send(CONFIG_MAPS, kind, &aws_auth("2"));
        assert_eq!(next(&mut changes).await, Change::AwsAuth);
        assert_eq!(client.aws_auth().await.unwrap().map(|map| map.resource_version).as_deref(), expected);
    }
}

#[tokio::test]
async fn an_expired_watch_lists_again_and_is_no_outage() {
    let server = Server::start([(NODES, vec![node(1), node(2)])]).await;
    let client = server.client().await;
    let (since, mut changes) = (client.reachable_since().await.unwrap(), client.changes());
    server.cluster().objects.insert(NODES, vec![node(1)]);
    server.cluster().send(NODES, "ERROR", &json!({"status": "Failure", "code": 410, "reason": "Expired"}));
    assert_eq!(next(&mut changes).await, changed("i-2"));
    assert_eq!(client.reachable_since().await, Ok(since));
}

#[tokio::test]
async fn an_outage_is_an_error_and_restarts_the_clock() {
    let server = Server::start([(NODES, vec![node(1)])]).await;
    let client = server.client().await;
    let (since, mut changes) = (client.reachable_since().await.unwrap(), client.changes());

    server.cluster().refuse_reads = Some((503, "down"));
    server.cluster().end_watches();
    assert_eq!(next(&mut changes).await, Change::Reachability);
    assert_eq!(client.observe(&keys(&["i-1"])).await.unwrap_err().kind, TargetErrorKind::Unreachable);

    server.cluster().refuse_reads = None;
    assert_eq!(next(&mut changes).await, Change::Reachability);
    assert!(client.reachable_since().await.unwrap() > since);
}

#[tokio::test]
async fn a_refusal_names_the_fix_and_is_never_an_empty_cluster() {
    for (refusal, fix) in [
        ((401, "Unauthorized"), "an access entry"),
        ((403, r#"User "x" cannot list resource "nodes""#), "deploy/target/rbac.yaml"),
    ] {
        let server = Server::start([]).await;
        server.cluster().refuse_reads = Some(refusal);
        let error = server.client().await.observe(&keys(&[])).await.unwrap_err();
        assert_eq!(error.kind, TargetErrorKind::Denied);
        assert!(error.message.contains(fix), "{error}");
    }
}

#[tokio::test]
async fn a_fresh_read_sees_what_the_watch_has_not_shown() {
    let server = Server::start([(NODES, vec![node(1)])]).await;
    let client = server.client().await;
    let mut cordoned = node(1);
    cordoned["spec"]["unschedulable"] = json!(true);
    server.cluster().objects = [(NODES, vec![cordoned, node(2)]), (CONFIG_MAPS, vec![aws_auth("5")])].into();

    for ids in [keys(&["i-1"]), keys(&["i-1", "i-2"])] {
        assert!(!client.observe(&ids).await.unwrap().nodes["i-1"].unschedulable);
        let fresh = client.observe_fresh(&ids).await.unwrap();
        assert!(fresh.nodes["i-1"].unschedulable && fresh.aws_auth.is_some());
        assert_eq!(fresh.nodes.len(), ids.len());
    }
}

#[test]
fn an_instance_with_two_nodes_is_its_ready_one() {
    let mut stale = node(1);
    stale["metadata"]["name"] = json!("old-name");
    stale["status"]["conditions"] = json!([{"type": "Ready", "lastTransitionTime": "2026-02-01T00:00:00Z"}]);
    let mut nodes = Nodes::default();
    for node in [node(1), stale, node(10)] {
        nodes.put(serde_json::from_value(node).unwrap());
    }
    assert_eq!(nodes.of_instances(&keys(&["i-1"]))["i-1"].name, "node-1");
}

#[test]
fn five_thousand_nodes_keep_under_ten_mebibytes() {
    let mut nodes = Nodes::default();
    nodes.put(serde_json::from_value(node(4999)).unwrap());
    assert!(5000 * nodes.bytes() < 10 << 20, "a node keeps {} bytes", nodes.bytes());
}
