use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::server::Server;
use super::{NODES, node};
use crate::model::{
    ClusterQuery, ClusterState, Deployment, NamespacedName, NodeKey, NodeSelector, Requirement, Volume,
};

fn web() -> NamespacedName {
    NamespacedName { namespace: "shop".to_owned(), name: "web".to_owned() }
}

async fn read(server: &Server, query: ClusterQuery) -> ClusterState {
    let mut state = ClusterState::default();
    server.client().await.read_more(query, &mut state).await.unwrap();
    state
}

#[tokio::test]
async fn only_some_services_let_a_load_balancer_send_to_nodes() {
    let by_label = json!({"service.beta.kubernetes.io/aws-load-balancer-target-node-labels": "a=1, b=2,c"});
    let by_address = json!({"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip"});
    for (kind, annotations, expected) in [
        ("ClusterIP", json!({}), json!([])),
        ("NodePort", json!({}), json!([{}])),
        ("LoadBalancer", json!({}), json!([{}])),
        ("LoadBalancer", by_label, json!([{"a": "1", "b": "2"}])),
        ("LoadBalancer", by_address, json!([])),
    ] {
        let service = json!({"metadata": {"annotations": annotations}, "spec": {"type": kind}});
        let server = Server::start([("/api/v1/services", vec![service])]).await;
        let state = read(&server, ClusterQuery { load_balancers: true, ..ClusterQuery::default() }).await;
        assert_eq!(json!(state.load_balancers), expected, "{kind}");
    }
}

#[tokio::test]
async fn a_claim_leads_to_its_volume_s_handle_and_zone() {
    let in_zone =
        json!([{"matchExpressions": [{"key": "topology.ebs.csi.aws.com/zone", "operator": "In", "values": ["a"]}]}]);
    let csi = |handle: &str| json!({"driver": "any", "volumeHandle": handle});
    let volume = |handle: &str, is_zonal| {
        let in_zone = Requirement::equals("topology.ebs.csi.aws.com/zone".to_owned(), "a".to_owned());
        let nodes = (handle == "vol-1").then(|| NodeSelector(vec![vec![in_zone]]));
        Volume { name: "pv".to_owned(), handle: Some(handle.to_owned()), is_zonal, nodes }
    };
    for (bound_to, spec, expected) in [
        (
            "pv",
            json!({"csi": csi("vol-1"), "nodeAffinity": {"required": {"nodeSelectorTerms": in_zone}}}),
            volume("vol-1", true),
        ),
        ("pv", json!({"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-2"}}), volume("vol-2", true)),
        ("pv", json!({"csi": csi("fs-3")}), volume("fs-3", false)),
        ("gone", json!({}), Volume::default()),
        ("", json!({}), Volume::default()),
    ] {
        let claim =
            ("/api/v1/namespaces/shop/persistentvolumeclaims/web", vec![json!({"spec": {"volumeName": bound_to}})]);
        let server = Server::start([claim, ("/api/v1/persistentvolumes/pv", vec![json!({"spec": spec})])]).await;
        let state = read(&server, ClusterQuery { claims: [web()].into(), ..ClusterQuery::default() }).await;
        assert_eq!(state.volumes[&web()], expected, "{spec}");
    }
}

#[tokio::test]
async fn a_singleton_is_a_deployment_that_would_start_its_new_pod_first() {
    let unavailable = |amount: Value| json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": amount}}}});
    for (patch, expected) in [
        (unavailable(json!("25%")), Deployment::Singleton),
        (unavailable(json!(0)), Deployment::Singleton),
        (unavailable(json!(1)), Deployment::Other),
        (unavailable(json!("100%")), Deployment::Other),
        (json!({"spec": {"strategy": {"type": "Recreate"}}}), Deployment::Other),
        (json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}}}}), Deployment::Other),
        (json!({"metadata": {"ownerReferences": [{"controller": true}]}}), Deployment::Other),
        (json!({"spec": {"replicas": 2}}), Deployment::Other),
        (json!({"spec": {"paused": true}}), Deployment::Other),
        (json!({"metadata": {"generation": 2}}), Deployment::SingletonRollingOut),
        (json!({"status": {"replicas": 2}}), Deployment::SingletonRollingOut),
    ] {
        let mut deployment = json!({
            "metadata": {"generation": 1},
            "spec": {"replicas": 1, "selector": {}, "template": {}},
            "status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1},
        });
        json_patch::merge(&mut deployment, &patch);
        let server = Server::start([("/apis/apps/v1/namespaces/shop/deployments/web", vec![deployment])]).await;
        let query = ClusterQuery { deployments: [web()].into(), ..ClusterQuery::default() };
        assert_eq!(read(&server, query.clone()).await.deployments[&web()], expected, "{patch}");
        server.cluster().refuse_reads = Some((403, "User drover cannot get resource deployments"));
        assert_eq!(read(&server, query).await.deployments[&web()], Deployment::Forbidden);
    }
}

#[tokio::test]
async fn a_node_of_an_instance_s_name_is_its_own_once_its_kubelet_has_reported_there() {
    let now = Timestamp::now();
    let ago = |seconds| now - SignedDuration::from_secs(seconds);
    for (launched, status, since, is_found) in
        [(60, "True", 30, true), (20, "True", 9999, false), (600, "True", 9999, true), (600, "Unknown", 550, false)]
    {
        let mut named = node(1);
        named["status"]["conditions"] = json!([{"type": "Ready", "status": status, "lastTransitionTime": ago(since)}]);
        let server = Server::start([(NODES, vec![named])]).await;
        let client = server.client().await;
        let (instance_id, names) = ("i-later".to_owned(), vec!["node-1".to_owned()]);
        let keys = [NodeKey { instance_id, names, launched: ago(launched) }];
        assert_eq!(client.observe(&keys).await.unwrap().nodes.contains_key("i-later"), is_found);
        assert_eq!(client.observe_fresh(&keys).await.unwrap().nodes.contains_key("i-later"), is_found);
    }
}
