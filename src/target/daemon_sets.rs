//! Lists DaemonSets.

use super::TargetError;
use super::api::{Api, Query};
use crate::kubernetes::WireDaemonSet;
use crate::model::DaemonSet;

pub(super) async fn list(api: &Api) -> Result<Vec<DaemonSet>, TargetError> {
    let mut daemon_sets = Vec::new();
    let query = Query { noun: "DaemonSets", path: "/apis/apps/v1/daemonsets", ..Query::default() };
    api.scan(&query, |found: WireDaemonSet| daemon_sets.extend(found.convert())).await?;
    Ok(daemon_sets)
}
