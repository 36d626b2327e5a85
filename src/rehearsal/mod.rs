//! Rehearses a change of nodes against the cluster's pods: will it finish, and what will it cost? It does no I/O.

mod budgets;
mod capacity;
mod context;
mod edits;
mod fit;
mod index;
mod pods;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

use self::context::Context;
use crate::model::{ProposedChange, Rehearsal, SchedulerView};

pub fn rehearse(change: &ProposedChange, view: &SchedulerView, now: Timestamp) -> Rehearsal {
    let cx = Context::new(change, view);
    let budgets = budgets::Coverage::of(&cx);
    let mut findings =
        [fit::findings(&cx, &budgets), budgets.findings(&cx), pods::findings(&cx, now), edits::findings(&cx)].concat();
    findings.sort();
    // The pods of one workload tend to have the same trouble.
    findings.dedup_by(|next, kept| {
        (next.severity, &next.check, &next.subject) == (kept.severity, &kept.check, &kept.subject)
    });
    Rehearsal {
        findings,
        moved_pods: cx.moved.len(),
        cluster_pods: view.pods.len(),
        addresses_per_node: capacity::addresses_per_node(&cx),
    }
}
