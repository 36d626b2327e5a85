//! The CPU time and the peak memory of a rehearsal, from the API's JSON to the findings. It needs Linux's /proc.
//!
//! Every node is replaced, and has 38 pods of Deployments and 2 of DaemonSets. Each Deployment has ten replicas and a
//! budget. A third have a required anti-affinity, and a third a hard spread.

use std::time::Duration;

use anyhow::Context;
use drover::api::{FindingCounts, Os};
use drover::kubernetes::{ViewBuilder, budget};
use drover::model::{InstanceType, NewNodes, PlannedType, PodHost, ProposedChange};
use drover::rehearsal::rehearse;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
const PODS_PER_NODE: usize = 40;
const DAEMON_SETS: usize = 2;
const REPLICAS: usize = 10;
const PAGE: usize = 100;

fn main() -> anyhow::Result<()> {
    println!("| nodes | pods | JSON | new type | blocks | decoding | rehearsing | CPU in all | peak memory |");
    println!("| --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    // The peak is the process's, so the small cluster goes first.
    for (nodes, vcpus) in [(50, 16), (50, 8), (500, 16), (500, 8)] {
        measure(nodes, vcpus)?;
    }
    Ok(())
}

fn measure(nodes: usize, vcpus: i32) -> anyhow::Result<()> {
    let (mut builder, mut reading) = (ViewBuilder::default(), Reading::default());
    let (pods, deployments) = (nodes * PODS_PER_NODE, nodes * (PODS_PER_NODE - DAEMON_SETS) / REPLICAS);
    reading.scan((0..nodes).map(node), |node| builder.add_node(node))?;
    reading.scan((0..pods).map(|number| pod(number, nodes)), |pod| builder.add_pod(pod))?;
    reading.scan((0..deployments).map(disruption_budget), |found| builder.view.budgets.extend(budget(found)))?;

    let (change, before) = (change(nodes, vcpus), cpu_time()?);
    let rehearsal = rehearse(&change, &builder.view, jiff::Timestamp::now());
    drop(builder);
    let (decoding, rehearsing) = (reading.time, cpu_time()? - before);
    let fit = if vcpus == 16 { "as large" } else { "too small" };
    println!(
        "| {nodes} | {pods} | {} MiB | {fit} | {} | {decoding:.0?} | {rehearsing:.0?} | {:.0?} | {} MiB |",
        reading.bytes >> 20,
        FindingCounts::of(&rehearsal.findings).blocks,
        decoding + rehearsing,
        peak_kib()? >> 10
    );
    Ok(())
}

#[derive(Default)]
struct Reading {
    time: Duration,
    bytes: usize,
}

impl Reading {
    /// Only decoding is timed, and not the making of each page.
    fn scan<T: DeserializeOwned>(
        &mut self,
        mut objects: impl Iterator<Item = Value>,
        mut each: impl FnMut(T),
    ) -> anyhow::Result<()> {
        loop {
            let page: Vec<_> = objects.by_ref().take(PAGE).collect();
            if page.is_empty() {
                return Ok(());
            }
            let (text, before) = (serde_json::to_string(&page)?, cpu_time()?);
            serde_json::from_str::<Vec<T>>(&text)?.into_iter().for_each(&mut each);
            self.time += cpu_time()? - before;
            self.bytes += text.len();
        }
    }
}

fn cpu_time() -> anyhow::Result<Duration> {
    // The kernel brings the count up to date when the thread yields.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(Duration::from_nanos(counts.split(' ').next().context("an empty schedstat")?.parse()?))
}

fn peak_kib() -> anyhow::Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse()?)
}

fn change(nodes: usize, vcpus: i32) -> ProposedChange {
    let zones = ZONES.map(str::to_owned);
    let hardware = InstanceType {
        zones: zones.clone().into(),
        addresses_per_interface: Some(30),
        interfaces: 8,
        vcpus,
        memory_mib: 4096 * i64::from(vcpus),
        ..InstanceType::default()
    };
    let new_nodes = NewNodes {
        types: vec![PlannedType { name: "new".to_owned(), hardware, count: nodes, most: nodes }],
        zones: zones.into(),
        surge: 1,
        os: Os::Al2023,
        labels: [("tier".to_owned(), "web".to_owned())].into(),
        dropped_labels: [].into(),
        taints: Vec::new(),
        scripted_keys: [].into(),
        max_pods: None,
        disk_gib: Some(20),
        is_stock: true,
        is_managed: true,
        has_ipv6: false,
    };
    let leaving = (0..nodes).map(|number| PodHost::Node(format!("node-{number}"))).collect();
    ProposedChange { leaving, new_nodes: Some(new_nodes), replaces: true, ..ProposedChange::default() }
}

fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let labels =
        json!({"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": ZONES[number % 3], "tier": "web"});
    let images = vec![json!({"names": ["team/app@sha256:".to_owned() + &"0".repeat(64)], "sizeBytes": 1}); 50];
    json!({
        "metadata": {"name": name, "labels": labels},
        "status": {
            "allocatable": {"cpu": "15890m", "memory": "59000Mi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "images": images,
        },
    })
}

fn disruption_budget(number: usize) -> Value {
    json!({
        "metadata": {"namespace": format!("team-{}", number / 50), "name": format!("app-{number}")},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": format!("app-{number}")}}},
    })
}

/// It is about as large as a real one, most of which a rehearsal skips.
fn pod(number: usize, nodes: usize) -> Value {
    let is_daemon = number >= nodes * (PODS_PER_NODE - DAEMON_SETS);
    let workload = if is_daemon { number / nodes } else { number / REPLICAS };
    let (app, kind) =
        if is_daemon { (format!("agent-{workload}"), "DaemonSet") } else { (format!("app-{workload}"), "ReplicaSet") };
    let (selector, time) = (json!({"matchLabels": {"app": app}}), "2026-01-01T00:00:00Z");
    let fields: serde_json::Map<_, _> = (0..100).map(|field| (format!("f:field-{field}"), json!({".": {}}))).collect();
    let variables: Vec<_> =
        (0..20).map(|it| json!({"name": format!("SETTING_{it}"), "value": "a value of some length"})).collect();
    let requests =
        json!({"cpu": format!("{}m", 100 + workload % 5 * 75), "memory": format!("{}Mi", 256 + workload % 7 * 128)});
    let mut spec = json!({
        "nodeName": format!("node-{}", number % nodes),
        "nodeSelector": {"tier": "web"},
        "containers": [{"name": "app", "image": "team/app:1", "env": variables, "ports": [{"containerPort": 80}], "resources": {"requests": requests}}],
        "tolerations": (["not-ready", "unreachable"].map(|it| json!({"key": format!("node.kubernetes.io/{it}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}))),
        "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
    });
    if !is_daemon && workload % 3 == 1 {
        let term = json!({"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"});
        spec["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    } else if !is_daemon && workload % 3 == 2 {
        spec["topologySpreadConstraints"] = json!([{"maxSkew": 2, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]);
    }
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    json!({
        "metadata": {
            "namespace": format!("team-{}", workload / 50), "name": format!("{app}-5d9c-{number}"), "uid": format!("{number:036}"),
            "creationTimestamp": time,
            "labels": {"app": app, "pod-template-hash": "5d9c", "team": "shop", "version": "1.2.3"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": format!("{app}-5d9c"), "uid": app, "controller": true}],
            "managedFields": [{"manager": "kubelet", "fieldsV1": fields}],
        },
        "spec": spec,
        "status": {
            "phase": "Running", "startTime": time,
            "conditions": conditions.map(|it| json!({"type": it, "status": "True", "lastTransitionTime": time})),
            "containerStatuses": [{"name": "app", "restartCount": 0, "imageID": "0".repeat(100), "containerID": "0".repeat(77)}],
        },
    })
}
