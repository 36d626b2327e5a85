//! What drover stores in the tags of a node group, Auto Scaling group or Fargate profile.
//!
//! Released versions wrote these tags, so every key and word is a contract. There is no room for a new tag key: new
//! progress goes in a new word of an existing tag, which is written only when it is needed.

mod adoption;
mod config;
mod desired;
mod hashes;
mod notes;
mod roll;
mod rollback;
mod rollout;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;
use std::ops::Deref;

pub use self::adoption::Adoption;
pub use self::config::{AppliedConfig, PinnedAmi, VersionDescription};
pub use self::desired::AppliedDesired;
pub use self::hashes::{MachineHash, PlanId, RetryKey, TargetHash};
pub use self::notes::Notes;
pub use self::roll::RollRequests;
pub use self::rollback::{FailedRollout, RollbackTarget};
pub use self::rollout::{
    BlueGreen, Bounds, EksUpdate, Renewal, RenewalKind, Rolling, RolloutRecord, RolloutState, StoredKind, StoredPhase,
};
pub use self::words::{Unreadable, tag_value};
use super::digest::KeySet;
use super::tags::TagEdit;
use crate::api::macros::string_enum;
use crate::api::{Kind, Tags};

const NO_FAILURE: &str = "none";
const MOVE_TO: &str = "to=";

string_enum! {
    /// The keys under which a group's state is stored.
    pub enum StateTag {
        Revision = "drover.dev/revision",
        Adopted = "drover.dev/adopted",
        Retained = "drover.dev/retained",
        Desired = "drover.dev/desired",
        Config = "drover.dev/config",
        NoExecute = "drover.dev/no-execute",
        OptionKeys = "drover.dev/option-keys",
        Roll = "drover.dev/roll",
        Approved = "drover.dev/approved",
        Rollout = "drover.dev/rollout",
        Previous = "drover.dev/previous",
        Failed = "drover.dev/failed",
    }
}

/// A group's state tags, parsed. A tag that is absent or unreadable leaves its field empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupState {
    /// Counts an object's groups from 1. A group that drover adopted is revision 0.
    pub revision: Option<u32>,
    pub notes: Notes,
    pub adopted: Option<Adoption>,
    /// The object was deleted, and the group was left running on purpose.
    pub retained: bool,
    /// The object in another namespace to which a retained group may pass.
    pub move_to: Option<String>,
    pub desired: Option<AppliedDesired>,
    pub config: Option<AppliedConfig>,
    /// The `NoExecute` taints that have passed the gates.
    pub no_execute: KeySet,
    /// The options that a spec has named, which drover therefore resets when the spec drops them.
    pub option_keys: KeySet,
    pub roll: Option<RollRequests>,
    /// A plan that was approved and has not started. It is never stored beside `rollout`.
    pub approved: Option<PlanId>,
    pub rollout: Option<RolloutRecord>,
    pub previous: Option<RollbackTarget>,
    pub failed: Option<FailedRollout>,
    /// The `failed` tag holds no failure, and only keeps its room for the change in flight.
    pub failed_reserved: bool,
    /// The tags that are damaged, or that a later version of drover wrote.
    pub unreadable: BTreeSet<StateTag>,
}

impl GroupState {
    fn parse(kind: Kind, tags: &Tags) -> Self {
        let mut state = Self::default();
        for tag in StateTag::ALL {
            if tags.get(tag.as_str()).is_some_and(|text| state.read(kind, *tag, text).is_err()) {
                state.unreadable.insert(*tag);
            }
        }
        state
    }

    fn read(&mut self, kind: Kind, tag: StateTag, text: &str) -> Result<(), Unreadable> {
        match tag {
            StateTag::Revision => {
                let (number, notes) = text.split_once(' ').unwrap_or((text, ""));
                (self.revision, self.notes) = (Some(number.parse().map_err(|_| Unreadable)?), notes.parse()?);
            }
            StateTag::Adopted => self.adopted = Some(text.parse()?),
            StateTag::Retained => (self.retained, self.move_to) = (true, text.strip_prefix(MOVE_TO).map(str::to_owned)),
            StateTag::Desired => self.desired = Some(text.parse()?),
            StateTag::Config => self.config = Some(text.parse()?),
            StateTag::NoExecute => self.no_execute = KeySet::parse(text),
            StateTag::OptionKeys => self.option_keys = KeySet::parse(text),
            StateTag::Roll => self.roll = Some(RollRequests::parse(text)),
            StateTag::Approved => self.approved = Some(text.parse()?),
            StateTag::Rollout => self.rollout = Some(RolloutRecord::parse(kind, text)?),
            StateTag::Previous => self.previous = Some(text.parse()?),
            StateTag::Failed if text == NO_FAILURE => self.failed_reserved = true,
            StateTag::Failed => self.failed = Some(text.parse()?),
        }
        Ok(())
    }

    /// The value that a tag has in this state, if it has one.
    fn text(&self, tag: StateTag) -> Option<String> {
        match tag {
            StateTag::Revision => self.revision.map(|number| format!("{number}{}", self.notes)),
            StateTag::Adopted => self.adopted.as_ref().map(ToString::to_string),
            StateTag::Retained => self
                .retained
                .then(|| self.move_to.as_ref().map_or("true".to_owned(), |object| format!("{MOVE_TO}{object}"))),
            StateTag::Desired => self.desired.as_ref().map(ToString::to_string),
            StateTag::Config => self.config.as_ref().map(ToString::to_string),
            StateTag::NoExecute => self.no_execute.tag_value(),
            StateTag::OptionKeys => self.option_keys.tag_value(),
            StateTag::Roll => self.roll.as_ref().map(ToString::to_string),
            StateTag::Approved => self.approved.as_ref().map(ToString::to_string),
            StateTag::Rollout => self.rollout.as_ref().map(ToString::to_string),
            StateTag::Previous => self.previous.as_ref().map(ToString::to_string),
            StateTag::Failed => self
                .failed
                .as_ref()
                .map(ToString::to_string)
                .or_else(|| self.failed_reserved.then(|| NO_FAILURE.to_owned())),
        }
    }

    /// The tags that store this state on a new group.
    pub fn tags(&self) -> Tags {
        StateTag::ALL.iter().filter_map(|tag| Some((tag.to_string(), self.text(*tag)?))).collect()
    }

    /// The edit that stores `wanted` in place of this state. It names only the tags whose meaning changes.
    pub fn diff(&self, wanted: &Self) -> TagEdit {
        let mut edit = TagEdit::default();
        if self == wanted {
            return edit;
        }
        for tag in StateTag::ALL {
            match (self.text(*tag), wanted.text(*tag)) {
                (before, Some(after)) if before.as_ref() != Some(&after) => _ = edit.set.insert(tag.to_string(), after),
                (Some(_), None) => _ = edit.remove.insert(tag.to_string()),
                _ => {}
            }
        }
        edit
    }

    pub fn revision_number(&self) -> u32 {
        self.revision.unwrap_or(0)
    }

    /// The adoption, unless the object only took back a group that it had made itself.
    pub fn adoption_from_others(&self) -> Option<Adoption> {
        self.adopted.filter(|adoption| !adoption.was_own)
    }

    /// How many disruptive changes the group has finished.
    pub fn change_count(&self) -> u32 {
        self.config.as_ref().map_or(0, |config| config.change_count)
    }

    /// Whether a change is in flight. A record that cannot be read counts as one.
    pub fn has_rollout(&self) -> bool {
        self.rollout.is_some() || self.unreadable.contains(&StateTag::Rollout)
    }
}

/// All of a group's tags, with the state that they store. They are parsed once, when they are read or edited.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupTags {
    kind: Kind,
    tags: Tags,
    state: Box<GroupState>,
}

impl GroupTags {
    pub fn parse(kind: Kind, tags: Tags) -> Self {
        Self { kind, state: Box::new(GroupState::parse(kind, &tags)), tags }
    }

    pub fn state(&self) -> &GroupState {
        &self.state
    }

    /// A state tag's value as AWS holds it.
    pub fn text(&self, tag: StateTag) -> Option<&String> {
        self.tags.get(tag.as_str())
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Tags)) {
        change(&mut self.tags);
        *self.state = GroupState::parse(self.kind, &self.tags);
    }
}

impl Deref for GroupTags {
    type Target = Tags;

    fn deref(&self) -> &Tags {
        &self.tags
    }
}
