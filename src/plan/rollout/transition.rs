//! What a state's function answers, besides the steps that it adds.

use crate::model::state::{AppliedConfig, PlanId, RollbackTarget, RolloutState, TargetHash};
use crate::plan::{GroupHealth, Reason, Stall};

pub struct Transition {
    pub next: Next,
    pub slot: Slot,
    pub health: GroupHealth,
    /// What is left of the surge once the steps have lowered the desired size.
    pub surge_after_steps: Option<i32>,
    /// A value for the `previous` tag, which someone removed.
    pub previous: Option<RollbackTarget>,
}

/// What becomes of the `rollout` record.
pub enum Next {
    Stay,
    /// The same state with other details. This does not count as progress.
    Update(RolloutState),
    /// A state is entered, perhaps the same one again, and its timeout starts.
    Enter(RolloutState),
    /// The size to end at has risen to this.
    Grow(i32),
    /// The surge is this from now on. It is recorded before the desired size is raised for it.
    Surge(i32),
    /// The present step has all its nodes, and its soak starts.
    Soak,
    PassStep,
    /// The change has failed, and stays where it is.
    Fail(Failure),
    /// Someone has accepted that failure.
    ForgetFailure,
    /// The strategy's rollback state is entered. After a failure, the change is not tried again.
    RollBack {
        state: RolloutState,
        failure: Option<Failure>,
    },
    /// An edit has passed the gates, and its change takes over from this one.
    Restart {
        state: RolloutState,
        target_hash: TargetHash,
        plan: PlanId,
    },
    End(End),
}

pub enum End {
    /// The change is done, and counted. It comes with the settings that the group now runs, if they are new.
    Completed(Option<AppliedConfig>),
    /// The change failed, and cannot be rolled back.
    Failed(Failure),
    /// drover lets go of the group before the change or its rollback is over.
    Abandoned,
    /// The record goes, and the change is not counted: it did nothing, or it is counted elsewhere.
    Cancelled,
}

pub struct Failure {
    pub cause: String,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The new nodes did not serve, or their workloads failed. That halts the same change in other groups.
    Harmful,
    /// It says nothing against the new nodes, as a lack of capacity does.
    Harmless,
    Aborted,
}

impl Failure {
    pub fn harmful(cause: String) -> Self {
        Self { cause, kind: FailureKind::Harmful }
    }

    pub fn harmless(cause: String) -> Self {
        Self { cause, kind: FailureKind::Harmless }
    }

    pub fn aborted() -> Self {
        Self { cause: "someone aborted it".to_owned(), kind: FailureKind::Aborted }
    }
}

/// What becomes of the change's slot in `maxGroups`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// Keep it, unless a step of the change has been failing for `drainTimeout`.
    Keep,
    Release,
    /// Release it once the change has made no progress for `drainTimeout`.
    ReleaseIfStuck,
    Reacquire,
}

impl Transition {
    /// Stays in the state. A stalled change does not keep other groups waiting for ever.
    pub fn stay(health: GroupHealth) -> Self {
        let slot = match &health {
            GroupHealth::Stalled(stall) if stall.reason.traits().releases_slot => Slot::Release,
            GroupHealth::Stalled(_) => Slot::ReleaseIfStuck,
            GroupHealth::Ready(_)
            | GroupHealth::Progressing(..)
            | GroupHealth::Gated { .. }
            | GroupHealth::Finalized => Slot::Keep,
        };
        Self { next: Next::Stay, slot, health, surge_after_steps: None, previous: None }
    }

    pub fn stalled(stall: Stall) -> Self {
        Self::stay(GroupHealth::Stalled(stall))
    }

    pub fn rolling_out(message: impl Into<String>) -> Self {
        Self::stay(GroupHealth::progressing(Reason::RollingOut, message))
    }

    pub fn rolling_back(message: impl Into<String>) -> Self {
        Self::stay(GroupHealth::progressing(Reason::RollingBack, message))
    }

    /// Begins a rollback, because the change failed or because the spec no longer asks for it.
    pub fn roll_back(state: RolloutState, failure: Option<Failure>) -> Self {
        let message = failure.as_ref().map_or("the spec no longer asks for this change", |it| &it.cause).to_owned();
        Self::rolling_back(message).then(Next::RollBack { state, failure })
    }

    pub fn then(self, next: Next) -> Self {
        Self { next, ..self }
    }

    /// Stores new details of the present state, unless the transition changes the record in another way.
    pub fn updating(self, state: RolloutState) -> Self {
        if matches!(self.next, Next::Stay) { self.then(Next::Update(state)) } else { self }
    }

    pub fn with_slot(self, slot: Slot) -> Self {
        Self { slot, ..self }
    }
}
