//! A pod's containers: what they take of their node, and how they have fared there.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::quantity::{self, Quantities};
use crate::model::{HostPort, Resources};

/// A kubelet reports a pod as unready within this time of taking it.
pub const FIRST_REPORT: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub image: String,
    pub resources: ResourceRequirements,
    ports: Vec<Port>,
    restart_policy: Option<String>,
    startup_probe: Option<Probe>,
    readiness_probe: Option<Probe>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResourceRequirements {
    requests: Quantities,
    limits: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: i32,
    host_port: Option<i32>,
    #[serde(rename = "hostIP")]
    host_ip: Option<String>,
    protocol: Option<String>,
}

impl ResourceRequirements {
    /// In a pod's template, a limit stands for a request that is not given.
    pub fn requests(&self) -> Resources {
        let mut requests = quantity::resources(&self.requests);
        if self.limits.keys().any(|name| !self.requests.contains_key(name)) {
            let limits = quantity::resources(&self.limits);
            let unrequested = limits.iter().filter(|(name, _)| !self.requests.contains_key(*name));
            unrequested.for_each(|(name, amount)| requests.set(name, amount));
        }
        requests
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    initial_delay_seconds: i32,
    period_seconds: i32,
    failure_threshold: i32,
}

impl Container {
    /// Whether an init container goes on running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    pub fn host_ports(&self, uses_host_network: bool) -> impl Iterator<Item = HostPort> {
        self.ports.iter().filter_map(move |port| {
            Some(HostPort {
                port: port.host_port.or(uses_host_network.then_some(port.container_port)).filter(|port| *port > 0)?,
                protocol: port.protocol.clone().unwrap_or_else(|| "TCP".to_owned()),
                address: port.host_ip.clone().filter(|address| address != "0.0.0.0"),
            })
        })
    }

    /// How long its probes let it take to turn Ready.
    pub fn startup(&self) -> SignedDuration {
        let delay = |probe: &Option<Probe>| probe.as_ref().map_or(0, |probe| i64::from(probe.initial_delay_seconds));
        let tries =
            self.startup_probe.as_ref().map_or(0, |it| i64::from(it.period_seconds) * i64::from(it.failure_threshold));
        SignedDuration::from_secs(delay(&self.startup_probe) + tries + delay(&self.readiness_probe))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub restart_count: i32,
    last_state: LastState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LastState {
    terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    finished_at: Option<Timestamp>,
}

impl ContainerStatus {
    pub fn last_restart(&self) -> Option<Timestamp> {
        self.last_state.terminated.as_ref()?.finished_at
    }
}
