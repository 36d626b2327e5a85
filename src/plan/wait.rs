//! The answer of a part of the planner that may take more than one reconcile.

use super::{GroupHealth, Reason};

#[must_use]
pub enum Wait<T = GroupHealth> {
    /// Nothing is left to wait for, so what comes next may go ahead.
    Done,
    /// It is not done yet, and this is what to report meanwhile.
    Pending(T),
}

impl<T> Wait<T> {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending(_))
    }

    pub fn pending(self) -> Option<T> {
        match self {
            Self::Done => None,
            Self::Pending(report) => Some(report),
        }
    }

    /// Done once both are. If neither is, the first is reported.
    pub fn and(self, other: Self) -> Self {
        self.and_then(|| other)
    }

    /// As `and`, but `next` is only tried once this is done.
    pub fn and_then(self, next: impl FnOnce() -> Self) -> Self {
        if self.is_pending() { self } else { next() }
    }
}

impl Wait {
    pub fn progressing(reason: Reason, message: impl Into<String>) -> Self {
        Self::Pending(GroupHealth::progressing(reason, message))
    }
}
