//! The `rollout` tag: every state that a change in flight can be in, and how each is spelt.
#![deny(clippy::wildcard_enum_match_arm)]

use std::fmt;

use jiff::Timestamp;

use super::words::{Words, read_key_set, write_word};
use super::{PlanId, TargetHash, Unreadable};
use crate::api::macros::string_enum;
use crate::api::{Disruption, Kind, Size};
use crate::model::digest::KeySet;
use crate::model::{Instance, Sizes};

/// Far above any quota, and low enough that sums of sizes cannot overflow.
const MAX_SIZE: i32 = 99_999_999;

/// A change in flight. The tag is written before anything else is done, and removed last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolloutRecord {
    pub state: RolloutState,
    /// What the spec asked for when the change passed the gates.
    pub target_hash: TargetHash,
    /// The desired size to end at.
    pub size: i32,
    /// How many instances drover has added to the desired size, or is about to. Under `is_gradual` that is the sum of
    /// both groups' sizes. Anything beyond is the autoscaler's.
    pub surge: Option<i32>,
    /// The bounds from before the change, to restore when there is no valid spec.
    pub bounds: Option<Bounds>,
    pub started: Timestamp,
    /// When the change last entered a state, grew or reacquired its slot.
    pub progressed: Timestamp,
    /// The change was stuck, and no longer counts towards `maxGroups`.
    pub slot_released: bool,
    /// The id that the change started under. A record of release 0.1.0 has none.
    pub plan: Option<PlanId>,
    /// The successor of this replacement grows as the old group shrinks.
    pub is_gradual: bool,
    /// How many of `rollout.steps` have passed.
    pub steps_passed: u8,
    /// Since when the present step has had all its nodes.
    pub soaking_since: Option<Timestamp>,
    /// What a failure of EKS's update would halt. Once that update is over, nothing else tells what it changed.
    pub halts: KeySet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: i32,
    pub max: i32,
}

impl Bounds {
    /// The sizes of a group at `desired`, with these bounds widened as far as that needs.
    pub fn around(self, desired: i32) -> Sizes {
        Sizes { min: self.min.min(desired), max: self.max.max(desired), desired }
    }
}

impl From<Size> for Bounds {
    fn from(spec: Size) -> Self {
        Self { min: spec.min, max: spec.max }
    }
}

/// The strategy of a change, and how far it has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RolloutState {
    /// Nodes are drained and given a new `NoExecute` taint, a few at a time.
    Tainting,
    EksUpdate(EksUpdate),
    Rolling(Rolling),
    BlueGreen(BlueGreen),
    Renewal(RenewalKind, Renewal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum RenewalKind {
    /// It replaces unhealthy nodes, and needs no gate and no slot.
    Repair,
    /// It replaces nodes for their age or on request, or restarts a Fargate profile's pods.
    Planned,
}

/// drover replaces single nodes by others with the same settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    Replacing {
        launches_failing_since: Option<Timestamp>,
    },
    /// The nodes that have taken no old one's place are removed.
    RollingBack,
}

/// EKS replaces the nodes of a managed group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EksUpdate {
    /// The update has not been asked for yet.
    Requesting,
    /// The update has been asked for. `after` is a hash of the id of the group's update before it, if there was one.
    Following { after: Option<String> },
    /// EKS has finished, and the workloads that it moved are judged.
    Verifying,
}

/// drover replaces the instances of an Auto Scaling group, a batch at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rolling {
    /// The first new nodes have been asked for, and none has proved itself yet.
    Surging,
    /// New nodes are Ready, so old ones are drained and terminated.
    Replacing { launches_failing_since: Option<Timestamp> },
    /// The group launches its previous settings again, and the new nodes are removed.
    RollingBack,
}

/// drover creates a second group, moves the pods to it, and deletes the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlueGreen {
    /// The successor is being created, and its nodes are joining.
    Provisioning,
    /// The successor is Ready, so the old group is drained and then deleted.
    Draining { launches_failing_since: Option<Timestamp> },
    /// The old group gets its pods back, and the successor is deleted.
    RollingBack,
    /// Stored on the successor, and takes effect once the old group is gone: the bounds become the spec's.
    Finalizing,
}

string_enum! {
    /// The word `kind`. With the kind of the group, it gives the strategy.
    pub enum StoredKind {
        Evict = "Evict",
        Roll = "Roll",
        Replace = "Replace",
        Gradual = "Gradual",
        Repair = "Repair",
        Renew = "Renew",
    }

    /// The word `phase`.
    pub enum StoredPhase {
        Start = "Start",
        Sent = "Sent",
        Proven = "Proven",
        Back = "Back",
        Successor = "Successor",
    }
}

impl RolloutState {
    pub fn disruption(&self) -> Disruption {
        match self {
            Self::Tainting => Disruption::Evict,
            Self::EksUpdate(_) | Self::Rolling(_) | Self::Renewal(..) => Disruption::Roll,
            Self::BlueGreen(_) => Disruption::Replace,
        }
    }

    pub fn is_rolling_back(&self) -> bool {
        self.spelling().phase == StoredPhase::Back
    }

    pub fn is_renewal(&self) -> bool {
        matches!(self, Self::Renewal(..))
    }

    pub fn is_repair(&self) -> bool {
        matches!(self, Self::Renewal(RenewalKind::Repair, _))
    }

    /// The state's name in `status.rollout.phase`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Tainting => "Tainting",
            Self::EksUpdate(EksUpdate::Requesting) => "Requesting",
            Self::EksUpdate(EksUpdate::Following { .. }) => "Following",
            Self::EksUpdate(EksUpdate::Verifying) => "Verifying",
            Self::Rolling(Rolling::Surging) => "Surging",
            Self::Rolling(Rolling::Replacing { .. }) => "Replacing",
            Self::BlueGreen(BlueGreen::Provisioning) => "Provisioning",
            Self::BlueGreen(BlueGreen::Draining { .. }) => "Draining",
            Self::BlueGreen(BlueGreen::Finalizing) => "Finalizing",
            Self::Renewal(RenewalKind::Repair, Renewal::Replacing { .. }) => "Repairing",
            Self::Renewal(RenewalKind::Planned, Renewal::Replacing { .. }) => "Renewing",
            Self::Rolling(Rolling::RollingBack)
            | Self::BlueGreen(BlueGreen::RollingBack)
            | Self::Renewal(_, Renewal::RollingBack) => crate::api::ROLLING_BACK,
        }
    }

    fn spelling(&self) -> Spelling<'_> {
        use StoredKind::{Evict, Replace, Roll};
        use StoredPhase::{Back, Proven, Sent, Start, Successor};
        let plain = |kind, phase| Spelling { kind, phase, after: None, short: None };
        match self {
            Self::Tainting => plain(Evict, Start),
            Self::EksUpdate(EksUpdate::Requesting) | Self::Rolling(Rolling::Surging) => plain(Roll, Start),
            Self::EksUpdate(EksUpdate::Following { after }) => {
                Spelling { after: after.as_deref(), ..plain(Roll, Sent) }
            }
            Self::Rolling(Rolling::Replacing { launches_failing_since }) => {
                Spelling { short: *launches_failing_since, ..plain(Roll, Proven) }
            }
            Self::EksUpdate(EksUpdate::Verifying) => plain(Roll, Proven),
            Self::Rolling(Rolling::RollingBack) => plain(Roll, Back),
            Self::BlueGreen(BlueGreen::Provisioning) => plain(Replace, Start),
            Self::BlueGreen(BlueGreen::Draining { launches_failing_since }) => {
                Spelling { short: *launches_failing_since, ..plain(Replace, Proven) }
            }
            Self::BlueGreen(BlueGreen::RollingBack) => plain(Replace, Back),
            Self::BlueGreen(BlueGreen::Finalizing) => plain(Replace, Successor),
            Self::Renewal(kind, state) => {
                let kind = if *kind == RenewalKind::Repair { StoredKind::Repair } else { StoredKind::Renew };
                match state {
                    Renewal::Replacing { launches_failing_since } => {
                        Spelling { short: *launches_failing_since, ..plain(kind, Start) }
                    }
                    Renewal::RollingBack => plain(kind, Back),
                }
            }
        }
    }

    /// The reverse of `spelling`. Any other combination of words is unreadable.
    fn read(group: Kind, kind: StoredKind, words: &mut Words<'_>) -> Result<Self, Unreadable> {
        use Kind::{FargateProfile, NodeGroup, SelfManagedNodeGroup};
        use StoredKind::{Evict, Gradual, Renew, Repair, Replace, Roll};
        use StoredPhase::{Back, Proven, Sent, Start, Successor};
        let renewal = if kind == Repair { RenewalKind::Repair } else { RenewalKind::Planned };
        Ok(match (kind, words.required("phase")?, group) {
            (Evict, Start, NodeGroup | SelfManagedNodeGroup) => Self::Tainting,
            (Roll, Start, NodeGroup) => Self::EksUpdate(EksUpdate::Requesting),
            (Roll, Sent, NodeGroup) => Self::EksUpdate(EksUpdate::Following { after: words.optional("after")? }),
            (Roll, Proven, NodeGroup) => Self::EksUpdate(EksUpdate::Verifying),
            (Roll, Start, SelfManagedNodeGroup) => Self::Rolling(Rolling::Surging),
            (Roll, Proven, SelfManagedNodeGroup) => {
                Self::Rolling(Rolling::Replacing { launches_failing_since: words.optional("short")? })
            }
            (Roll, Back, SelfManagedNodeGroup) => Self::Rolling(Rolling::RollingBack),
            (Gradual, _, FargateProfile) => return Err(Unreadable),
            (Replace | Gradual, Start, _) => Self::BlueGreen(BlueGreen::Provisioning),
            (Replace | Gradual, Proven, _) => {
                Self::BlueGreen(BlueGreen::Draining { launches_failing_since: words.optional("short")? })
            }
            (Replace | Gradual, Back, _) => Self::BlueGreen(BlueGreen::RollingBack),
            (Replace | Gradual, Successor, _) => Self::BlueGreen(BlueGreen::Finalizing),
            (Repair, Start, SelfManagedNodeGroup) | (Renew, Start, _) => {
                Self::Renewal(renewal, Renewal::Replacing { launches_failing_since: words.optional("short")? })
            }
            (Repair, Back, SelfManagedNodeGroup) | (Renew, Back, NodeGroup | SelfManagedNodeGroup) => {
                Self::Renewal(renewal, Renewal::RollingBack)
            }
            (Evict | Roll, _, FargateProfile)
            | (Repair | Renew, _, _)
            | (Evict, Sent | Proven | Back | Successor, _)
            | (Roll, Back, NodeGroup)
            | (Roll, Sent, SelfManagedNodeGroup)
            | (Roll, Successor, _)
            | (Replace | Gradual, Sent, _) => return Err(Unreadable),
        })
    }
}

/// The words that store a state.
struct Spelling<'a> {
    kind: StoredKind,
    phase: StoredPhase,
    after: Option<&'a str>,
    short: Option<Timestamp>,
}

impl RolloutRecord {
    pub fn new(state: RolloutState, target_hash: TargetHash, size: i32, now: Timestamp) -> Self {
        Self {
            state,
            target_hash,
            size,
            surge: None,
            bounds: None,
            started: now,
            progressed: now,
            slot_released: false,
            plan: None,
            is_gradual: false,
            steps_passed: 0,
            soaking_since: None,
            halts: KeySet::default(),
        }
    }

    /// Whether the instance was launched during the change.
    pub fn has_added(&self, instance: &Instance) -> bool {
        !instance.was_launched_before(self.started)
    }

    /// The record that the successor of this replacement carries, and goes on from when the old group is gone.
    pub fn for_successor(&self) -> Self {
        let state = RolloutState::BlueGreen(BlueGreen::Finalizing);
        Self {
            bounds: self.bounds,
            plan: self.plan.clone(),
            is_gradual: self.is_gradual,
            steps_passed: self.steps_passed,
            ..Self::new(state, self.target_hash.clone(), self.size, self.started)
        }
    }

    /// The step that the change is in, from 1.
    pub fn step(&self) -> i32 {
        i32::from(self.steps_passed) + 1
    }

    pub(super) fn parse(group: Kind, text: &str) -> Result<Self, Unreadable> {
        Words::read(text, |words| {
            let kind = words.required("kind")?;
            Ok(Self {
                state: RolloutState::read(group, kind, words)?,
                target_hash: words.required("intent")?,
                size: read_size(words, "size")?.ok_or(Unreadable)?,
                surge: read_size(words, "surge")?,
                bounds: match (read_size(words, "min")?, read_size(words, "max")?) {
                    (Some(min), Some(max)) if min <= max => Some(Bounds { min, max }),
                    (None, None) => None,
                    _ => return Err(Unreadable),
                },
                started: words.required("started")?,
                progressed: words.required("since")?,
                slot_released: words.optional("yielded")?.unwrap_or(false),
                plan: words.optional("plan")?,
                is_gradual: kind == StoredKind::Gradual,
                steps_passed: words.optional("steps")?.unwrap_or(0),
                soaking_since: words.optional("soak")?,
                halts: read_key_set(words, "halt")?,
            })
        })
    }
}

fn read_size(words: &mut Words<'_>, key: &str) -> Result<Option<i32>, Unreadable> {
    let size = words.optional(key)?;
    if size.is_none_or(|size| (0..=MAX_SIZE).contains(&size)) { Ok(size) } else { Err(Unreadable) }
}

impl fmt::Display for RolloutRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { state, target_hash, size, surge, bounds, started, progressed, slot_released, .. } = self;
        let Spelling { kind, phase, after, short } = state.spelling();
        let kind = if self.is_gradual && kind == StoredKind::Replace { StoredKind::Gradual } else { kind };
        write!(f, "kind={kind} phase={phase} intent={target_hash} size={size}")?;
        write!(f, " started={started:.0} since={progressed:.0}")?;
        write_word(f, "surge", *surge)?;
        write_word(f, "min", bounds.map(|bounds| bounds.min))?;
        write_word(f, "max", bounds.map(|bounds| bounds.max))?;
        write_word(f, "after", after)?;
        write_word(f, "short", short.map(|since| format!("{since:.0}")))?;
        write_word(f, "yielded", slot_released.then_some(true))?;
        write_word(f, "plan", self.plan.as_ref())?;
        write_word(f, "steps", Some(self.steps_passed).filter(|passed| *passed > 0))?;
        write_word(f, "soak", self.soaking_since.map(|since| format!("{since:.0}")))?;
        write_word(f, "halt", self.halts.tag_value())
    }
}
