//! The settings of `drover run`.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use crate::status::RequeueIntervals;

#[derive(Clone, Debug)]
pub struct Options {
    pub owner: String,
    /// The namespaces to watch. If it is empty, all are watched.
    pub namespaces: BTreeSet<String>,
    /// Picks this shard's TargetClusters by label.
    pub selector: Option<String>,
    pub intervals: RequeueIntervals,
    pub settle: Duration,
    pub metrics_addr: SocketAddr,
    pub leader_elect: bool,
}

impl Options {
    /// The namespace of each watch of a kind of group. `None` stands for all namespaces.
    pub(super) fn scopes(&self) -> Vec<Option<&str>> {
        if self.namespaces.is_empty() { vec![None] } else { self.namespaces.iter().map(|it| Some(&**it)).collect() }
    }
}
