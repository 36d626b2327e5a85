//! The Lease in an EKS cluster with which one install claims that cluster for its owner id.

mod contender;

use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::info;

use self::contender::{Contender, Verdict};
use super::context::Operator;
use super::store::Trigger;
use crate::api::{LEASE_NAMESPACE, Mode, TargetCluster};
use crate::inputs::management::CallError;
use crate::inputs::objects::StoredGroup;
use crate::model::digest::digest;
use crate::plan::{Reason, Stall};
use crate::resolve;
use crate::status::ReconcileError;
use crate::target::{TargetClient, TargetError, TargetErrorKind};

/// The bounds of the time between two renewals, which otherwise follows `--poll`.
const SHORTEST_PERIOD: Duration = Duration::from_millis(500);
const LONGEST_PERIOD: Duration = Duration::from_secs(5);
/// In periods: how long the Lease lasts, how long its holder goes on writing if renewals fail, and how old a look at it
/// may be before a step.
const LASTS: u32 = 12;
const WRITE_WINDOW: u32 = 8;
const FRESH: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Held,
    /// It is about to pass from an earlier process of this install.
    Pending,
    Elsewhere {
        stall: Stall,
        /// The other install has been seen to run.
        is_alive: bool,
    },
    /// The Lease cannot be read or written.
    Unknown(Stall),
}

#[derive(Default)]
pub struct ClusterLease {
    /// Locked for the whole of a renewal.
    renewals: tokio::sync::Mutex<Option<Renewals>>,
    /// What the last renewal came to, and when it ended.
    last: Mutex<Option<(Standing, Instant)>>,
}

struct Renewals {
    contender: Contender,
    held_until: Instant,
}

/// Whether drover may write for this group. An install that only observes a cluster does not claim it.
pub fn is_needed(group: &StoredGroup, cluster: Option<&TargetCluster>) -> bool {
    group.status.facts.mode == Some(Mode::Manage) || resolve::policy(&group.object, cluster).mode == Mode::Manage
}

/// A cluster with no group is claimed too, or a second install could bring back the groups that were deleted.
pub fn is_wanted(cluster: &TargetCluster, groups: &[Arc<StoredGroup>]) -> bool {
    if groups.is_empty() {
        return cluster.spec.mode == Mode::Manage && cluster.metadata.deletion_timestamp.is_none();
    }
    groups.iter().any(|group| is_needed(group, Some(cluster)))
}

fn period(operator: &Operator) -> Duration {
    operator.options.intervals.poll.clamp(SHORTEST_PERIOD, LONGEST_PERIOD)
}

/// An owner id may have characters that the name of a Lease may not.
fn lease_name(owner: &str) -> String {
    let is_plain =
        owner.split('-').all(|part| !part.is_empty() && part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9')));
    if is_plain { owner.to_owned() } else { format!("owner.{}", digest(&owner, 12)) }
}

/// Renews the Lease in the background while it is wanted, until the cluster's client is dropped.
pub fn keep(operator: &Arc<Operator>, cluster: &str, target: Weak<TargetClient>) {
    let (shared, name) = (operator.clone(), cluster.to_owned());
    operator.spawn(async move {
        loop {
            sleep(period(&shared)).await;
            let (Some(target), Some(cluster)) = (target.upgrade(), shared.clusters.get(&name)) else { return };
            // A spec that does not decode says nothing of the mode.
            if cluster.decode_error.is_some() {
                continue;
            }
            let lease = &shared.cluster_context(&name).lease;
            if is_wanted(&cluster.object, &shared.groups_of(&name)) && shared.is_in_shard(&name) {
                lease.renew(&shared, &name, &target, Duration::ZERO).await;
            } else if lease.forget().await {
                shared.clusters.trigger(&name, Trigger::Cached);
            }
        }
    });
}

impl ClusterLease {
    fn last_standing(&self) -> Option<Standing> {
        self.last.lock().as_ref().map(|(standing, _)| standing.clone())
    }

    /// The standing now, once it is no longer `Pending`. It makes no call while the Lease is renewed on time.
    pub async fn standing(&self, operator: &Operator, cluster: &str, target: &TargetClient) -> Standing {
        loop {
            let standing = match self.recent(period(operator) * FRESH) {
                Some(standing) => standing,
                None => match self.last_standing() {
                    // A cluster that does not answer would hold up each step for the length of a call.
                    Some(unknown @ Standing::Unknown(_)) => unknown,
                    _ => self.renew(operator, cluster, target, period(operator)).await,
                },
            };
            if standing != Standing::Pending {
                return standing;
            }
            sleep(period(operator) / 4).await;
        }
    }

    fn recent(&self, max_age: Duration) -> Option<Standing> {
        self.last.lock().as_ref().filter(|(_, at)| at.elapsed() < max_age).map(|(standing, _)| standing.clone())
    }

    /// Says whether there was anything to forget.
    async fn forget(&self) -> bool {
        *self.renewals.lock().await = None;
        self.last.lock().take().is_some()
    }

    /// Takes or renews the Lease, unless another task has tried that within `max_age`.
    async fn renew(&self, operator: &Operator, cluster: &str, target: &TargetClient, max_age: Duration) -> Standing {
        let mut renewals = self.renewals.lock().await;
        if let Some(standing) = self.recent(max_age) {
            return standing;
        }
        let (management, before) = (&operator.management, self.last_standing());
        let renewals = renewals.get_or_insert_with(|| Renewals {
            contender: Contender::new(&management.identity, &management.install, period(operator) * LASTS),
            held_until: Instant::now(),
        });
        let standing = match (renewals.attempt(operator, target).await, &before) {
            (Ok(standing), _) => standing,
            // Someone else wrote first, and the next look tells who.
            (Err(error), _) if error.kind == TargetErrorKind::Conflict => Standing::Pending,
            (Err(_), Some(Standing::Held)) if Instant::now() < renewals.held_until => Standing::Held,
            (Err(_), Some(elsewhere @ Standing::Elsewhere { .. })) => elsewhere.clone(),
            (Err(error), _) => Standing::Unknown(ReconcileError::from(error).stall),
        };
        *self.last.lock() = Some((standing.clone(), Instant::now()));
        if before.as_ref() != Some(&standing) {
            announce(operator, cluster, before.as_ref(), &standing);
        }
        standing
    }
}

impl Renewals {
    async fn attempt(&mut self, operator: &Operator, target: &TargetClient) -> Result<Standing, TargetError> {
        let (owner, asked) = (&operator.options.owner, Instant::now());
        let name = lease_name(owner);
        let live = target.read_lease(&name).await.inspect_err(|_| self.contender.interrupt(Instant::now()))?;
        let spec = live.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        match self.contender.judge(spec.as_ref(), Instant::now(), Timestamp::now()) {
            Verdict::Take(spec) => {
                let mut lease = Lease { spec: Some(spec), ..live.unwrap_or_default() };
                lease.metadata.name = Some(name);
                let not_leading =
                    |error: CallError| TargetError { kind: TargetErrorKind::Unreachable, message: error.to_string() };
                let _writing = operator.management.leadership.writing().await.map_err(not_leading)?;
                target.write_lease(&lease).await?;
                self.held_until = asked + period(operator) * WRITE_WINDOW;
                Ok(Standing::Held)
            }
            Verdict::Wait => Ok(Standing::Pending),
            Verdict::HeldBy { holder, is_alive } => {
                let message = format!(
                    "another install of drover with the owner id {owner} runs this cluster, so this one writes \
                     nothing: {holder} holds its Lease {LEASE_NAMESPACE}/{name}; stop that one and this one takes \
                     over, or give each install its own ownerID"
                );
                Ok(Standing::Elsewhere { stall: Stall::new(Reason::OwnedElsewhere, message), is_alive })
            }
        }
    }
}

/// Has the cluster and its groups reconciled under a new standing.
fn announce(operator: &Operator, cluster: &str, before: Option<&Standing>, now: &Standing) {
    operator.clusters.trigger(cluster, Trigger::Cached);
    if *now == Standing::Held {
        info!(cluster, "took the cluster's Lease");
    }
    // After a start, the groups that are at rest wait for their own drift checks.
    let is_start = matches!((before, now), (None | Some(Standing::Pending), Standing::Held | Standing::Pending));
    if !is_start {
        operator.trigger_groups_of(cluster, Trigger::Fresh);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_owner_id_has_a_lease_of_its_own_with_a_valid_name() {
        assert_eq!(lease_name("fleet-1"), "fleet-1");
        let odd = ["Fleet-1", "fleet_1", "fleet.1", "-fleet"].map(lease_name);
        assert!(odd.iter().all(|name| name.starts_with("owner.")));
        assert_eq!(std::collections::BTreeSet::from(odd).len(), 4);
    }
}
