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

/// A replica leads while it holds all of its Leases.
pub struct Election {
    leases: Api<Lease>,
    /// By the name of the Lease, in the order in which they are taken.
    candidates: Vec<(String, Candidate)>,
}

struct Candidate {
    identity: String,
    /// The Lease as last read, and when it last changed.
    seen: Option<(LeaseSpec, Instant)>,
}

/// The Deployment's Lease keeps an old and a new pod from both leading while its selector changes. The selector's keeps
/// two Deployments off one shard.
pub fn lease_names(deployment: Option<&str>, selector: Option<&str>) -> Vec<String> {
    let of_selector = match selector {
        Some(selector) => {
            format!("drover-{}", hex::encode(Sha256::digest(selector)).chars().take(8).collect::<String>())
        }
        None => "drover".to_owned(),
    };
    deployment.map(|name| format!("{name}-replicas")).into_iter().chain([of_selector]).collect()
}

impl Election {
    pub fn new(client: Client, namespace: &str, names: Vec<String>, identity: &str) -> Self {
        let candidate = |name| (name, Candidate { identity: identity.to_owned(), seen: None });
        Self { leases: Api::namespaced(client, namespace), candidates: names.into_iter().map(candidate).collect() }
    }

    /// Takes and renews the Leases, until the future is dropped.
    pub async fn campaign(&mut self, leadership: &Leadership) {
        for (name, candidate) in &self.candidates {
            info!(lease = name, identity = candidate.identity, "waiting for the lease");
        }
        loop {
            // The term is counted from before the request, so that a slow reply does not lengthen it.
            let asked = Instant::now();
            match self.try_to_hold_all().await {
                Ok(true) => leadership.set(Term::Until(asked + WRITE_WINDOW)),
                Ok(false) => leadership.set(Term::Standby),
                Err(error) if error.is_conflict() => {}
                Err(error) => warn!(%error, "cannot take or renew the lease"),
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    async fn try_to_hold_all(&mut self) -> Result<bool, CallError> {
        let mut holds_all = true;
        for (name, candidate) in &mut self.candidates {
            // A standby reads every Lease, so that after a crash they all run out together.
            let live = within(CALL_TIMEOUT, self.leases.get_opt(name)).await?;
            let current = live.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
            match candidate.claim(current, Instant::now()) {
                Some(claim) if holds_all => write(&self.leases, name, live, claim).await?,
                _ => holds_all = false,
            }
        }
        Ok(holds_all)
    }

    /// Gives up the Leases, which lets a standby take over at once.
    pub async fn release(&self) -> Result<(), CallError> {
        for (name, candidate) in self.candidates.iter().rev() {
            let live = within(CALL_TIMEOUT, self.leases.get_opt(name)).await?;
            if let Some(spec) = live.as_ref().and_then(|lease| lease.spec.clone()).filter(|spec| candidate.holds(spec))
            {
                write(&self.leases, name, live, LeaseSpec { holder_identity: None, ..spec }).await?;
            }
        }
        Ok(())
    }
}

async fn write(leases: &Api<Lease>, name: &str, live: Option<Lease>, spec: LeaseSpec) -> Result<(), CallError> {
    let (params, spec) = (PostParams::default(), Some(spec));
    match live {
        Some(lease) => within(CALL_TIMEOUT, leases.replace(name, &params, &Lease { spec, ..lease })).await?,
        None => {
            let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
            within(CALL_TIMEOUT, leases.create(&params, &Lease { metadata, spec })).await?
        }
    };
    Ok(())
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
        assert_eq!(lease_names(None, None), ["drover"]);
        assert_eq!(lease_names(Some("ops"), None), ["ops-replicas", "drover"]);
        assert_ne!(lease_names(None, Some("shard=a")), lease_names(None, Some("shard=b")));
    }
}
