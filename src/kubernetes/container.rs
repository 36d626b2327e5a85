//! The parts of a Pod that tell how it has fared on its node.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

/// A kubelet reports a pod as unready within this time of taking it.
pub(super) const FIRST_REPORT: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    startup_probe: Option<Probe>,
    readiness_probe: Option<Probe>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    initial_delay_seconds: i32,
    period_seconds: i32,
    failure_threshold: i32,
}

impl Container {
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
pub(super) struct ContainerStatus {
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
