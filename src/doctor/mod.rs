//! Diagnosis: from plain facts about an installation and its groups, to what is wrong and what to do. It does no I/O.

mod facts;
mod group;
mod installation;
mod launch;
mod network;
mod passing;
pub mod rbac;
#[cfg(test)]
mod tests;
mod upgrade;
mod user_data;

use serde::Serialize;

pub use self::facts::*;
pub use self::group::{Evidence, diagnose, suspects};
pub use self::installation::{definition, reported};
pub use self::passing::{PassedRole, passed_roles, passing};
pub use self::upgrade::{Upgrade, UpgradedGroup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Check {
    Reachability,
    Definitions,
    #[serde(rename = "RBAC")]
    Rbac,
    Credentials,
    Permissions,
    Status,
    Nodes,
    Mapping,
    AccessEntry,
    Route,
    SecurityGroup,
    UserData,
    #[serde(rename = "KMSKey")]
    KmsKey,
    Capacity,
    Launch,
    Version,
    Skew,
    OperatingSystem,
    Pin,
    Defaults,
    Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Outcome {
    Passed,
    Failed,
    /// The facts could not be read, so the check neither passed nor failed.
    Skipped,
    /// It needs work, and does not stand in the way.
    Warning,
    /// A step to take, in the order of the report.
    Advice,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub check: Check,
    pub outcome: Outcome,
    pub message: String,
    /// What to do about it, unless nothing is needed or the message already says.
    pub fix: Option<String>,
}

impl Check {
    pub fn passed(self, message: impl Into<String>) -> Finding {
        self.found(Outcome::Passed, message.into())
    }

    pub fn failed(self, message: impl Into<String>) -> Finding {
        self.found(Outcome::Failed, message.into())
    }

    pub fn skipped(self, message: impl Into<String>) -> Finding {
        self.found(Outcome::Skipped, message.into())
    }

    pub fn warned(self, message: impl Into<String>) -> Finding {
        self.found(Outcome::Warning, message.into())
    }

    pub fn advised(self, message: impl Into<String>) -> Finding {
        self.found(Outcome::Advice, message.into())
    }

    fn found(self, outcome: Outcome, message: String) -> Finding {
        Finding { check: self, outcome, message, fix: None }
    }
}

impl Finding {
    #[must_use]
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}
