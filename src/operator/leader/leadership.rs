//! Whether this replica may write. A term has a deadline, so it ends even in a process that is paused or cut off.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{RwLock, RwLockReadGuard, watch};
use tokio::time::{Instant, sleep_until, timeout};

use crate::inputs::management::CallError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Standby,
    Until(Instant),
    /// There is no election.
    Unopposed,
    /// The process is stopping. No other term follows this one.
    Resigned,
}

impl Term {
    fn holds(self) -> bool {
        match self {
            Self::Until(deadline) => Instant::now() < deadline,
            Self::Unopposed => true,
            Self::Standby | Self::Resigned => false,
        }
    }
}

#[derive(Clone)]
pub struct Leadership {
    term: watch::Sender<Term>,
    writes: Arc<RwLock<()>>,
}

impl Leadership {
    pub fn new(term: Term) -> Self {
        Self { term: watch::Sender::new(term), writes: Arc::default() }
    }

    pub fn set(&self, next: Term) {
        self.term.send_modify(|term| {
            if *term != Term::Resigned {
                *term = next;
            }
        });
    }

    pub fn holds(&self) -> bool {
        self.term.borrow().holds()
    }

    /// Whether the term was lost or has run out. Resigning does not count, so that writes in flight can finish.
    pub fn has_lapsed(&self) -> bool {
        let term = *self.term.borrow();
        term != Term::Resigned && !term.holds()
    }

    /// Fails unless this replica leads. The guard is held across each write, so that a stop can wait for the write.
    pub async fn writing(&self) -> Result<RwLockReadGuard<'_, ()>, CallError> {
        let guard = self.writes.read().await;
        if self.holds() { Ok(guard) } else { Err(CallError::NotLeading) }
    }

    pub async fn won(&self) {
        // `self` holds the sender, so the channel cannot close.
        let _ = self.term.subscribe().wait_for(|term| term.holds()).await;
    }

    /// Waits until the term has lapsed. After `resign` it never returns.
    pub async fn lost(&self) {
        let mut terms = self.term.subscribe();
        loop {
            let term = *terms.borrow_and_update();
            match term {
                Term::Standby => return,
                Term::Until(deadline) => tokio::select! {
                    biased;
                    () = sleep_until(deadline) => return,
                    _ = terms.changed() => {}
                },
                Term::Unopposed | Term::Resigned => std::future::pending().await,
            }
        }
    }

    /// Lets no write start, and says whether those in flight ended within `grace`.
    pub async fn resign(&self, grace: Duration) -> bool {
        self.set(Term::Resigned);
        timeout(grace, self.writes.write()).await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_lapsed_term_allows_no_write_though_nobody_ended_it() {
        let leadership = Leadership::new(Term::Until(Instant::now()));
        assert!(leadership.writing().await.is_err());
        leadership.lost().await;
    }

    #[tokio::test]
    async fn resigning_waits_for_a_write_and_is_final() {
        let leadership = Leadership::new(Term::Unopposed);
        let write = leadership.writing().await.unwrap();
        assert!(!leadership.resign(Duration::ZERO).await);
        drop(write);
        assert!(leadership.resign(Duration::ZERO).await);
        leadership.set(Term::Until(Instant::now() + Duration::from_secs(60)));
        assert!(leadership.writing().await.is_err());
    }
}
