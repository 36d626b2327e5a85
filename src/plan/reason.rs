//! The reasons of a status's conditions, and how drover treats each.
#![deny(clippy::wildcard_enum_match_arm)]

use crate::api::macros::string_enum;

string_enum! {
    pub enum Reason {
        Ready = "Ready",

        Creating = "Creating",
        Updating = "Updating",
        Adopting = "Adopting",
        WaitingForNodes = "WaitingForNodes",
        WaitingForTurn = "WaitingForTurn",
        Draining = "Draining",
        WaitingForPods = "WaitingForPods",
        RollingOut = "RollingOut",
        RollingBack = "RollingBack",
        Soaking = "Soaking",
        Repairing = "Repairing",
        Deleting = "Deleting",
        Retrying = "Retrying",

        AwaitingApproval = "AwaitingApproval",
        AwaitingWindow = "AwaitingWindow",
        AwaitingBudget = "AwaitingBudget",
        AwaitingPromotion = "AwaitingPromotion",
        AwaitingRelease = "AwaitingRelease",
        Paused = "Paused",
        Frozen = "Frozen",
        Halted = "Halted",
        WouldNotFinish = "WouldNotFinish",
        Settling = "Settling",
        Observing = "Observing",

        InvalidSpec = "InvalidSpec",
        NotGranted = "NotGranted",
        OwnedElsewhere = "OwnedElsewhere",
        AdoptionRefused = "AdoptionRefused",
        RoleConflict = "RoleConflict",
        AwsAuthInvalid = "AwsAuthInvalid",
        AwsAuthContested = "AwsAuthContested",
        VersionUnavailable = "VersionUnavailable",
        VersionSkew = "VersionSkew",
        NodesNotJoining = "NodesNotJoining",
        CreateFailed = "CreateFailed",
        DeleteFailed = "DeleteFailed",
        Degraded = "Degraded",
        DrainBlocked = "DrainBlocked",
        PodsUnschedulable = "PodsUnschedulable",
        WorkloadsUnhealthy = "WorkloadsUnhealthy",
        RepairSuspended = "RepairSuspended",
        RolloutFailed = "RolloutFailed",
        RolledBack = "RolledBack",
        QuotaExceeded = "QuotaExceeded",
        AccessDenied = "AccessDenied",
        AwsError = "AwsError",
        ClusterNotFound = "ClusterNotFound",
        ClusterMismatch = "ClusterMismatch",
        DuplicateCluster = "DuplicateCluster",
        TargetUnreachable = "TargetUnreachable",
        UnknownState = "UnknownState",
    }
}

/// What follows from a reason, wherever it is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// As a stall or a gate, it can clear with no event to tell of it, so the group is polled.
    pub polls: bool,
    /// As a stall, it releases the change's slot in `maxGroups` at once. Any other stall does after `drainTimeout`.
    pub releases_slot: bool,
    /// The spec was refused, so it claims nothing of its namespace's grant.
    pub refuses_spec: bool,
    /// A group is not adopted if this would be its next stall.
    pub prevents_adoption: bool,
    /// It depends on who is asking, so `drover plan` cannot tell whether the operator would give it.
    pub depends_on_caller: bool,
    /// A call failed and will be tried again, so it says nothing of what the object would decide.
    pub is_failed_call: bool,
}

impl Reason {
    pub fn traits(self) -> Traits {
        let plain = Traits::default();
        match self {
            Self::DrainBlocked | Self::PodsUnschedulable | Self::WorkloadsUnhealthy => {
                Traits { polls: true, releases_slot: true, ..plain }
            }
            Self::AwaitingBudget
            | Self::Halted
            | Self::WouldNotFinish
            | Self::RepairSuspended
            | Self::NodesNotJoining
            | Self::Degraded
            | Self::CreateFailed
            | Self::DeleteFailed => Traits { polls: true, ..plain },
            Self::QuotaExceeded | Self::AwsAuthContested | Self::AwsError => {
                Traits { polls: true, is_failed_call: true, ..plain }
            }
            Self::Retrying | Self::AccessDenied => Traits { is_failed_call: true, ..plain },
            Self::InvalidSpec => Traits { refuses_spec: true, prevents_adoption: true, ..plain },
            Self::NotGranted => Traits { refuses_spec: true, ..plain },
            Self::RoleConflict => Traits { prevents_adoption: true, ..plain },
            Self::Settling => Traits { depends_on_caller: true, ..plain },
            Self::TargetUnreachable => Traits { depends_on_caller: true, is_failed_call: true, ..plain },
            Self::Ready
            | Self::Creating
            | Self::Updating
            | Self::Adopting
            | Self::WaitingForNodes
            | Self::WaitingForTurn
            | Self::Draining
            | Self::WaitingForPods
            | Self::RollingOut
            | Self::RollingBack
            | Self::Soaking
            | Self::AwaitingPromotion
            | Self::Paused
            | Self::Frozen
            | Self::AwaitingRelease
            | Self::Repairing
            | Self::Deleting
            | Self::AwaitingApproval
            | Self::AwaitingWindow
            | Self::Observing
            | Self::OwnedElsewhere
            | Self::AdoptionRefused
            | Self::AwsAuthInvalid
            | Self::VersionUnavailable
            | Self::VersionSkew
            | Self::RolloutFailed
            | Self::RolledBack
            | Self::ClusterNotFound
            | Self::ClusterMismatch
            | Self::DuplicateCluster
            | Self::UnknownState => plain,
        }
    }
}
