//! Leader election on a Lease. Every write is a compare-and-swap, and only the monotonic clock judges expiry, so
//! the replicas' wall clocks need not agree.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::leadership::{Leadership, Term};
use crate::inputs::management::{CallError, within};

const LEASE_SECONDS: i32 = 15;
/// How long a renewal allows writes. It is shorter than the lease, so that
/// the last write has landed before a standby takes over.
const WRITE_WINDOW: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    candidate: Candidate,
}

struct Candidate {
    identity: String,
    /// The Lease as last read, and when it last changed.
    seen: Option<(LeaseSpec, Instant)>,
}

pub fn lease_name(selector: Option<&str>) -> String {
    match selector {
        Some(selector) => {
            format!("drover-{}", hex::encode(Sha256::digest(selector)).chars().take(8).collect::<String>())
        }
        None => "drover".to_owned(),
    }
}

impl Election {
    pub fn new(client: Client, namespace: &str, name: String, identity: String) -> Self {
        Self { leases: Api::namespaced(client, namespace), name, candidate: Candidate { identity, seen: None } }
    }

    /// Takes and renews the Lease, until the future is dropped.
    pub async fn campaign(&mut self, leadership: &Leadership) {
        info!(lease = self.name, identity = self.candidate.identity, "waiting for the lease");
        loop {
            // The term is counted from before the request, so that a slow reply does not lengthen it.
            let asked = Instant::now();
            match self.try_to_hold().await {
                Ok(true) => leadership.set(Term::Until(asked + WRITE_WINDOW)),
                Ok(false) => leadership.set(Term::Standby),
                Err(error) if error.is_conflict() => {}
                Err(error) => warn!(lease = self.name, %error, "cannot take or renew the lease"),
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    async fn try_to_hold(&mut self) -> Result<bool, CallError> {
        let live = within(CALL_TIMEOUT, self.leases.get_opt(&self.name)).await?;
        let current = live.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        let Some(claim) = self.candidate.claim(current, Instant::now()) else { return Ok(false) };
        let params = PostParams::default();
        match live {
            Some(lease) => {
                let lease = Lease { spec: Some(claim), ..lease };
                within(CALL_TIMEOUT, self.leases.replace(&self.name, &params, &lease)).await?
            }
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                within(CALL_TIMEOUT, self.leases.create(&params, &Lease { metadata, spec: Some(claim) })).await?
            }
        };
        Ok(true)
    }

    /// Gives up the Lease, which lets a standby take over at once.
    pub async fn release(&self) -> Result<(), CallError> {
        let Some(mut lease) = within(CALL_TIMEOUT, self.leases.get_opt(&self.name)).await? else { return Ok(()) };
        if let Some(spec) = lease.spec.as_mut().filter(|spec| self.candidate.holds(spec)) {
            spec.holder_identity = None;
            within(CALL_TIMEOUT, self.leases.replace(&self.name, &PostParams::default(), &lease)).await?;
        }
        Ok(())
    }
}

impl Candidate {
    fn holds(&self, lease: &LeaseSpec) -> bool {
        lease.holder_identity.as_ref() == Some(&self.identity)
    }

    /// What to write, if the Lease is ours, free, or has not changed for its whole duration.
    fn claim(&mut self, live: Option<LeaseSpec>, now: Instant) -> Option<LeaseSpec> {
        // The holder of a deleted Lease may still be writing, so its last claim stands until it runs out.
        if let Some(live) = live.filter(|live| self.seen.as_ref().is_none_or(|(seen, _)| seen != live)) {
            self.seen = Some((live, now));
        }
        let (lease, since) = self.seen.clone().unwrap_or((LeaseSpec::default(), now));
        let ours = self.holds(&lease);
        let free = lease.holder_identity.as_ref().is_none_or(String::is_empty);
        let duration = Duration::from_secs(lease.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs().into());
        let time = Some(MicroTime(Timestamp::now()));
        (ours || free || now.duration_since(since) >= duration).then(|| LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS),
            acquire_time: if ours { lease.acquire_time } else { time.clone() },
            renew_time: time,
            lease_transitions: Some(lease.lease_transitions.map_or(0, |count| count.saturating_add((!ours).into()))),
            ..LeaseSpec::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate() -> Candidate {
        Candidate { identity: "me".into(), seen: None }
    }

    fn held_by(holder: &str, renewed: i64) -> Option<LeaseSpec> {
        Some(LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(15),
            renew_time: Some(MicroTime(Timestamp::from_second(renewed).unwrap())),
            lease_transitions: Some(3),
            ..LeaseSpec::default()
        })
    }

    #[test]
    fn an_absent_released_or_own_lease_is_claimed_at_once() {
        for (live, transitions) in [(None, 0), (held_by("", 1), 4), (held_by("me", 1), 3)] {
            let claim = candidate().claim(live, Instant::now()).unwrap();
            assert_eq!((claim.holder_identity.as_deref(), claim.lease_transitions), (Some("me"), Some(transitions)));
        }
    }

    #[test]
    fn a_lease_expires_by_standing_still_whatever_time_it_shows() {
        let (mut me, start) = (candidate(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        assert!(me.claim(held_by("other", 1), after(0)).is_none());
        assert!(me.claim(held_by("other", 2), after(14)).is_none());
        assert!(me.claim(held_by("other", 2), after(28)).is_none());
        assert!(me.claim(held_by("other", 2), after(29)).is_some());
    }

    #[test]
    fn deleting_the_lease_does_not_cut_its_term_short() {
        let (mut me, start) = (candidate(), Instant::now());
        assert!(me.claim(held_by("other", 1), start).is_none());
        assert!(me.claim(None, start + Duration::from_secs(2)).is_none());
        assert!(me.claim(None, start + Duration::from_secs(15)).is_some());
    }

    #[test]
    fn each_shard_has_its_own_lease() {
        assert_eq!(lease_name(None), "drover");
        assert_ne!(lease_name(Some("shard=a")), lease_name(Some("shard=b")));
    }
}
