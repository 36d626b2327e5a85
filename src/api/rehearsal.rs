//! What the rehearsal of a change finds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::macros::string_enum;

string_enum! {
    #[derive(Default)]
    pub enum RehearsalMode {
        #[default]
        Hold = "Hold",
        Warn = "Warn",
        Off = "Off",
    }

    pub enum Severity {
        Blocks = "Blocks",
        Warning = "Warning",
    }

    /// What a finding is about. docs/rehearsals.md describes each.
    pub enum RehearsalCheck {
        Fit = "Fit",
        Budget = "Budget",
        Labels = "Labels",
        Taints = "Taints",
        NoController = "NoController",
        DoNotDisrupt = "DoNotDisrupt",
        LocalData = "LocalData",
        SingleReplica = "SingleReplica",
        Architecture = "Architecture",
        Addresses = "Addresses",
        Quota = "Quota",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct PlanFinding {
    /// Blocks says that the change cannot finish. Warning says that it may not, or may do harm.
    pub severity: Severity,
    /// What was looked at, such as Fit or Budget.
    pub check: String,
    /// The workload, pod, subnet or group that it is about.
    pub subject: String,
    /// The cause and the fix.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FindingCounts {
    /// The findings that keep the change from finishing.
    pub blocks: usize,
    /// The others.
    pub warnings: usize,
}

impl RehearsalCheck {
    pub fn finding(self, severity: Severity, subject: impl ToString, message: String) -> PlanFinding {
        PlanFinding { severity, check: self.to_string(), subject: subject.to_string(), message }
    }

    pub fn warning(self, subject: impl ToString, message: String) -> PlanFinding {
        self.finding(Severity::Warning, subject, message)
    }
}

impl FindingCounts {
    pub fn of(findings: &[PlanFinding]) -> Self {
        let blocks = findings.iter().filter(|finding| finding.severity == Severity::Blocks).count();
        Self { blocks, warnings: findings.len() - blocks }
    }
}
