use jiff::Timestamp;
use serde_json::{Value, json};

use super::server::Server;
use super::{NODES, keys, node, set};
use crate::model::{ClusterQuery, ClusterState, Node, PodHost, ZoneTie};

fn pod(name: &str, patch: Value) -> Value {
    let mut pod = json!({
        "metadata": {"namespace": "shop", "name": name, "uid": name, "labels": {"app": "web"}},
        "spec": {"nodeName": "node-1"},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    json_patch::merge(&mut pod, &patch);
    pod
}

/// With no room, unless `patch` gives it some.
fn budget(patch: Value) -> Value {
    let mut budget = json!({
        "metadata": {"namespace": "shop", "name": "a", "generation": 1},
        "spec": {"selector": {"matchLabels": {"app": "web"}}},
        "status": {"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 2},
    });
    json_patch::merge(&mut budget, &patch);
    budget
}

/// drover has cordoned node-1, and someone else node-2.
fn node_1() -> PodHost {
    PodHost::Node("node-1".to_owned())
}

async fn observe(pods: Vec<Value>, budgets: Vec<Value>, profiles: &[&str]) -> ClusterState {
    let (mut ours, mut theirs) = (node(1), node(2));
    ours["metadata"]["annotations"]["drover.dev/cordoned"] = json!("true");
    theirs["spec"]["unschedulable"] = json!(true);
    let budgets = ("/apis/policy/v1/poddisruptionbudgets", budgets);
    let server = Server::start([(NODES, vec![ours, theirs]), ("/api/v1/pods", pods), budgets]).await;
    let client = server.client().await;
    assert!(client.observe(&keys(&["i-2"])).await.unwrap().pending.is_empty());
    let profiles = profiles.iter().map(|name| PodHost::Profile((*name).to_owned()));
    let mut state = client.observe(&keys(&["i-1", "i-2"])).await.unwrap();
    client.read_more(ClusterQuery::of_hosts(profiles.chain([node_1()])), &mut state).await.unwrap();
    state
}

#[tokio::test]
async fn a_drain_sees_only_what_it_must_move_and_what_waits_for_a_node() {
    let owner = |kind| json!({"metadata": {"ownerReferences": [{"kind": kind, "uid": "owner", "controller": true}]}});
    let message = "0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: 2 No victims.";
    let unschedulable =
        json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]);
    let on_fargate = json!({"eks.amazonaws.com/fargate-profile": "old"});
    let pods = vec![
        pod("replica", owner("ReplicaSet")),
        pod("leaving", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:30Z"}})),
        pod("daemon", owner("DaemonSet")),
        pod("mirror", json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}})),
        pod("finished", json!({"status": {"phase": "Succeeded"}})),
        pod("elsewhere", json!({"spec": {"nodeName": "node-2"}})),
        pod("serverless", json!({"metadata": {"labels": on_fargate}, "spec": {"nodeName": "fargate-1"}})),
        pod("homeless", json!({"spec": {"nodeName": null}, "status": {"conditions": unschedulable}})),
    ];
    let target = observe(pods, Vec::new(), &["old", "empty"]).await;
    let names = |host: PodHost| target.pods[&host].iter().map(|pod| pod.id.name.as_str()).collect::<Vec<_>>();
    assert_eq!(target.pods.len(), 3);
    assert_eq!(
        (names(node_1()), names(PodHost::Profile("old".to_owned())), names(PodHost::Profile("empty".to_owned()))),
        (vec!["replica", "leaving"], vec!["serverless"], vec![])
    );
    assert_eq!(target.pods[&node_1()][0].controller.as_deref(), Some("owner"));
    assert!(target.pods[&node_1()][1].deletion.is_some());
    let pending: Vec<_> = target.pending.iter().map(|pod| (&*pod.id.name, pod.unschedulable)).collect();
    assert_eq!(pending, [("homeless", true)]);
    assert_eq!(target.scheduler_messages[&target.pending[0].id], "0/2 nodes are available: 2 Insufficient cpu");
}

#[tokio::test]
async fn budgets_are_named_when_the_api_server_would_refuse() {
    let (same, unready) = (|| json!({}), || json!({"status": {"conditions": []}}));
    let roomy = |name, generation| json!({"metadata": {"name": name, "generation": generation}, "status": {"disruptionsAllowed": 1}});
    let always_allow = || json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}});
    let cases: [(&str, Value, Vec<Value>, &[&str]); 13] = [
        ("no room", same(), vec![same()], &["a"]),
        ("room", same(), vec![roomy("a", 1)], &[]),
        ("room in an outdated status", same(), vec![roomy("a", 2)], &["a"]),
        ("overlap", same(), vec![roomy("a", 1), roomy("b", 1)], &["a", "b"]),
        ("another namespace", same(), vec![json!({"metadata": {"namespace": "other"}})], &[]),
        ("other labels", json!({"metadata": {"labels": {"app": "db"}}}), vec![same()], &[]),
        ("an empty selector", same(), vec![json!({"spec": {"selector": {"matchLabels": null}}})], &["a"]),
        ("no selector", same(), vec![json!({"spec": {"selector": null}})], &[]),
        ("a pending pod", json!({"status": {"phase": "Pending"}}), vec![same()], &[]),
        ("unready, in a short budget", unready(), vec![same()], &["a"]),
        ("unready, in a met budget", unready(), vec![json!({"status": {"currentHealthy": 2}})], &[]),
        ("unready, under AlwaysAllow", unready(), vec![always_allow()], &[]),
        ("ready, under AlwaysAllow", same(), vec![always_allow()], &["a"]),
    ];
    for (case, patch, budgets, expected) in cases {
        let target = observe(vec![pod("web", patch)], budgets.into_iter().map(budget).collect(), &[]).await;
        assert_eq!(target.pods[&node_1()][0].blocked_by, set(expected), "{case}");
    }
}

#[tokio::test]
async fn only_lasting_tolerations_count() {
    let tolerations = json!([
        {"key": "a", "effect": "NoExecute"},
        {"key": "b", "operator": "Equal", "value": "1"},
        {"key": "c", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "d", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
    ]);
    let target = observe(vec![pod("web", json!({"spec": {"tolerations": tolerations}}))], Vec::new(), &[]).await;
    let tolerates = |taint: &str| target.pods[&node_1()][0].tolerates(&taint.parse().unwrap());
    let taints = ["a:NoExecute", "a=1:NoExecute", "b=1:NoExecute", "c:NoSchedule", "c:NoExecute", "d:NoExecute"];
    assert_eq!(taints.map(tolerates), [true, false, true, true, false, false]);
}

#[tokio::test]
async fn a_daemon_set_selects_nodes_by_labels_affinity_and_taints() {
    let affinity = |operator: &str| {
        let terms = json!([{"matchExpressions": [{"key": "tier", "operator": operator, "values": ["web"]}]}]);
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
    };
    let tolerations = json!([{"key": "dedicated", "operator": "Exists"}]);
    let specs = [
        json!({"tolerations": tolerations}),
        json!({}),
        json!({"tolerations": tolerations, "nodeSelector": {"tier": "db"}}),
        json!({"tolerations": tolerations, "affinity": affinity("In")}),
        json!({"tolerations": tolerations, "affinity": affinity("NotIn")}),
    ];
    let daemon_sets = specs.map(|spec| json!({"metadata": {"name": "agent"}, "spec": {"template": {"spec": spec}}}));
    let server = Server::start([("/apis/apps/v1/daemonsets", daemon_sets.to_vec())]).await;
    let (query, mut state) = (ClusterQuery { daemon_sets: true, ..ClusterQuery::default() }, ClusterState::default());
    server.client().await.read_more(query, &mut state).await.unwrap();
    let labels = [("tier".to_owned(), "web".to_owned())].into();
    let node = Node { labels, taints: vec!["dedicated:NoSchedule".parse().unwrap()], ..Node::default() };
    let selects: Vec<_> = state.daemon_sets.unwrap().iter().map(|it| it.selects(&node)).collect();
    assert_eq!(selects, [true, false, false, true, false]);
}

#[tokio::test]
async fn a_pod_is_protected_by_its_annotations_or_for_want_of_a_controller() {
    let owned = |key: &str, value: &str| {
        let owners = json!([{"kind": "Job", "uid": "job", "controller": true}]);
        let status = json!({"startTime": "2026-01-01T00:00:00Z"});
        json!({"metadata": {"annotations": {key: value}, "ownerReferences": owners}, "status": status})
    };
    let (karpenter, autoscaler) = ("karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict");
    let for_ever = Some(Timestamp::MAX);
    for (patch, expected) in [
        (owned(karpenter, "true"), for_ever),
        (owned(karpenter, "1h30m"), "2026-01-01T01:30:00Z".parse().ok()),
        (owned(karpenter, "false"), None),
        (owned(karpenter, "99999999999999999999h"), None),
        (owned(autoscaler, "false"), for_ever),
        (owned(autoscaler, "true"), None),
        (json!({}), for_ever),
        (json!({"metadata": {"annotations": {autoscaler: "true"}}}), None),
        (json!({"status": {"phase": "Pending"}}), None),
    ] {
        let target = observe(vec![pod("web", patch.clone())], Vec::new(), &[]).await;
        assert_eq!(target.pods[&node_1()][0].protected_until, expected, "{patch}");
    }
}

#[tokio::test]
async fn a_pod_s_spec_can_tie_it_to_its_zone() {
    let (zone, required) = ("topology.kubernetes.io/zone", "requiredDuringSchedulingIgnoredDuringExecution");
    let in_zones = |values: Value| {
        let terms = json!([{"matchExpressions": [{"key": zone, "operator": "In", "values": values}]}]);
        json!({"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}})
    };
    let apart = |key: &str| json!({"affinity": {"podAntiAffinity": {required: [{"topologyKey": key}]}}});
    let spread = |when: &str| json!({"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": zone, "whenUnsatisfiable": when}]});
    for (spec, expected) in [
        (json!({"nodeSelector": {zone: "us-east-1a"}}), ZoneTie::Fixed),
        (in_zones(json!(["us-east-1a"])), ZoneTie::Fixed),
        (in_zones(json!(["us-east-1a", "us-east-1b"])), ZoneTie::None),
        (apart(zone), ZoneTie::Spread),
        (apart("kubernetes.io/hostname"), ZoneTie::None),
        (spread("DoNotSchedule"), ZoneTie::Spread),
        (spread("ScheduleAnyway"), ZoneTie::None),
    ] {
        let target = observe(vec![pod("web", json!({"spec": spec}))], Vec::new(), &[]).await;
        assert_eq!(target.pods[&node_1()][0].zone_tie, expected, "{spec}");
    }
}

#[tokio::test]
async fn an_ephemeral_volume_counts_only_for_a_pod_that_stays() {
    let owned_by = |kind| {
        let owners = json!([{"kind": kind, "uid": "owner", "controller": true}]);
        let volumes = json!([{"name": "cache", "ephemeral": {"volumeClaimTemplate": {}}}]);
        json!({"metadata": {"ownerReferences": owners}, "spec": {"volumes": volumes}})
    };
    let pods = vec![pod("agent", owned_by("DaemonSet")), pod("replica", owned_by("ReplicaSet"))];
    let state = observe(pods, Vec::new(), &[]).await;
    let pods = state.resident_pods[&node_1()].iter().chain(&state.pods[&node_1()]);
    let claims: Vec<_> = pods.flat_map(|pod| &pod.claims).map(|claim| claim.name.as_str()).collect();
    assert_eq!(claims, ["agent-cache"]);
}
