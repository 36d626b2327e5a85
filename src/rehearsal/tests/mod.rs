//! Each test builds a cluster from the API's JSON, and rehearses the replacement of its nodes `old-N`.

mod budgets;
mod fit;
mod warnings;

use serde_json::{Value, json};

use super::rehearse;
use crate::api::{Os, PlanFinding, Severity};
use crate::kubernetes::{self, ViewBuilder, WireDaemonSet};
use crate::model::*;

const ZONES: [&str; 3] = ["a", "b", "c"];

struct Cluster {
    builder: ViewBuilder,
    change: ProposedChange,
}

fn decode<T: serde::de::DeserializeOwned>(mut object: Value, patch: &Value) -> T {
    json_patch::merge(&mut object, patch);
    serde_json::from_value(object).unwrap()
}

/// Each has 4 GiB for each CPU, and room for 29 pods.
fn planned(name: &str, vcpus: i32, count: usize) -> PlannedType {
    let (zones, memory_mib) = (ZONES.map(str::to_owned).into(), 4096 * i64::from(vcpus));
    let hardware = InstanceType {
        zones,
        vcpus,
        memory_mib,
        interfaces: 3,
        addresses_per_interface: Some(10),
        ..Default::default()
    };
    PlannedType { name: name.to_owned(), hardware, count, most: count }
}

fn requesting(requests: Value) -> Value {
    json!({"spec": {"containers": [{"resources": {"requests": requests}}]}})
}

fn cpu(amount: &str) -> Value {
    requesting(json!({"cpu": amount}))
}

fn merged(mut one: Value, other: Value) -> Value {
    json_patch::merge(&mut one, &other);
    one
}

fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true}]}})
}

impl Cluster {
    /// Nodes of 4 CPUs in the zones a, b and c, to be rolled to as many of the same.
    fn of(nodes: usize) -> Self {
        let new_nodes = NewNodes {
            types: vec![planned("xlarge", 4, nodes)],
            zones: ZONES.map(str::to_owned).into(),
            surge: 1,
            os: Os::Al2023,
            labels: [("tier", "web"), (MANAGED_GROUP_LABEL, "web-1")]
                .map(|(key, value)| (key.into(), value.into()))
                .into(),
            dropped_labels: [].into(),
            taints: Vec::new(),
            scripted_keys: [].into(),
            max_pods: None,
            disk_gib: Some(20),
            is_stock: true,
            is_managed: true,
            has_ipv6: false,
        };
        let change =
            ProposedChange { new_nodes: Some(new_nodes), replaces: true, waits_for_pods: true, ..Default::default() };
        let mut cluster = Self { builder: ViewBuilder::default(), change };
        for number in 0..nodes {
            let name = format!("old-{number}");
            let labels = json!({"tier": "web", MANAGED_GROUP_LABEL: "web-1", "by-hand": "yes"});
            cluster.node(&name, ZONES[number % 3], json!({"metadata": {"labels": labels}}));
            cluster.change.leaving.insert(PodHost::Node(name));
        }
        cluster
    }

    fn node(&mut self, name: &str, zone: &str, patch: Value) -> &mut Self {
        let labels = json!({
            HOSTNAME_LABEL: name, ZONE_LABEL: zone, "topology.ebs.csi.aws.com/zone": zone, ARCHITECTURE_LABEL: "amd64",
            "node.kubernetes.io/instance-type": "xlarge",
        });
        let allocatable = json!({"cpu": "3920m", "memory": "14Gi", "pods": "29", "ephemeral-storage": "90Gi"});
        let status = json!({"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]});
        self.builder.add_node(decode(json!({"metadata": {"name": name, "labels": labels}, "status": status}), &patch));
        self
    }

    /// A StatefulSet with one pod on each of these nodes.
    fn app(&mut self, name: &str, nodes: &[&str], patch: Value) -> &mut Self {
        for node in nodes {
            let number = self.builder.view.pods.iter().filter(|pod| pod.labels["app"] == name).count();
            let pod = json!({
                "metadata": {"namespace": "shop", "name": format!("{name}-{number}"), "labels": {"app": name}},
                "spec": {"nodeName": node},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            });
            self.builder.add_pod(decode(merged(pod, owned_by("apps/v1", "StatefulSet", name)), &patch));
        }
        self
    }

    fn daemon_set(&mut self, name: &str, patch: Value) -> &mut Self {
        let object = json!({"metadata": {"namespace": "kube-system", "name": name, "uid": name}, "spec": {"template": {"spec": {}}}});
        let daemon_set: WireDaemonSet = decode(object, &json!({"spec": {"template": patch}}));
        self.builder.view.daemon_sets.extend(daemon_set.convert());
        self.app(name, &["old-0"], merged(patch, owned_by("apps/v1", "DaemonSet", name)))
    }

    fn budget(&mut self, name: &str, app: &str, patch: Value) -> &mut Self {
        let object = json!({"metadata": {"namespace": "shop", "name": name}, "spec": {"selector": {"matchLabels": {"app": app}}}, "status": {"disruptionsAllowed": 1}});
        self.builder.view.budgets.extend(kubernetes::budget(decode(object, &patch)));
        self
    }

    fn new_nodes(&mut self) -> &mut NewNodes {
        self.change.new_nodes.as_mut().unwrap()
    }

    fn delete(&mut self) -> &mut Self {
        (self.change.new_nodes, self.change.replaces) = (None, false);
        self
    }

    fn rehearse(&self) -> Rehearsal {
        rehearse(&self.change, &self.builder.view, "2026-01-01T00:00:00Z".parse().unwrap())
    }

    fn findings(&self, check: &str) -> Vec<PlanFinding> {
        self.rehearse().findings.into_iter().filter(|finding| finding.check == check).collect()
    }

    /// The check has this one finding. `words` may start with its subject.
    #[track_caller]
    fn assert_finds(&self, check: &str, severity: Severity, words: &str) {
        let found = self.findings(check);
        let matches =
            |it: &PlanFinding| it.severity == severity && format!("{}: {}", it.subject, it.message).contains(words);
        assert!(matches!(&found[..], [only] if matches(only)), "{found:#?}");
    }

    #[track_caller]
    fn assert_passes(&self, check: &str) {
        assert_eq!(self.findings(check), []);
    }
}
