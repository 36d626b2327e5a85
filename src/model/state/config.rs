//! The settings that a group runs, and those that a generated launch template version holds.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::words::{Words, write_word};
use super::{GroupState, MachineHash, StateTag, Unreadable};
use crate::api::{AmiType, KubernetesVersion};
use crate::model::digest::digest;

/// An EKS-optimised image that was chosen once and is kept until the spec asks for another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinnedAmi {
    pub ami_type: AmiType,
    pub version: KubernetesVersion,
    pub release: Option<String>,
    /// A managed group has none, since EKS does not say which image a release is.
    pub image_id: Option<String>,
}

impl PinnedAmi {
    fn read(words: &mut Words<'_>) -> Result<Option<Self>, Unreadable> {
        let Some(ami_type) = words.optional("type")? else { return Ok(None) };
        Ok(Some(Self {
            ami_type,
            version: words.required("k8s")?,
            release: words.optional("release")?,
            image_id: words.optional("ami")?,
        }))
    }

    fn append(pin: Option<&Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pin.map_or(Ok(()), |pin| write!(f, " {pin}"))
    }
}

impl fmt::Display for PinnedAmi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "type={} k8s={}", self.ami_type, self.version)?;
        write_word(f, "release", self.release.as_ref())?;
        write_word(f, "ami", self.image_id.as_ref())
    }
}

/// The `config` tag: the settings that a group is known to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppliedConfig {
    pub machine_hash: MachineHash,
    /// A hash of how the subnets were chosen. While the spec gives the same hash, the live subnets stay.
    pub subnets: String,
    /// Counts finished disruptions, so that the same edit made again has another plan id.
    pub change_count: u32,
    /// A hash of the last disruption that was counted, so that a repeated reconcile does not count it twice. It is
    /// removed once the group is at rest.
    pub last_counted_change: Option<String>,
    pub pin: Option<PinnedAmi>,
}

impl AppliedConfig {
    /// These settings, with `change` counted on top of what the group has stored.
    pub fn counting(self, stored: &GroupState, change: &impl Serialize) -> Self {
        let last_counted_change = Some(digest(change, 8));
        let is_new = stored.config.as_ref().is_none_or(|live| live.last_counted_change != last_counted_change);
        Self { change_count: stored.change_count().wrapping_add(is_new.into()), last_counted_change, ..self }
    }
}

impl FromStr for AppliedConfig {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        Words::read(text, |words| {
            Ok(Self {
                machine_hash: words.required("machine")?,
                subnets: words.required("subnets")?,
                change_count: words.required("epoch")?,
                last_counted_change: words.optional("counted")?,
                pin: PinnedAmi::read(words)?,
            })
        })
    }
}

impl fmt::Display for AppliedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "machine={} subnets={} epoch={}", self.machine_hash, self.subnets, self.change_count)?;
        write_word(f, "counted", self.last_counted_change.as_ref())?;
        PinnedAmi::append(self.pin.as_ref(), f)
    }
}

/// The description of a launch template version that drover generated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionDescription {
    pub machine_hash: MachineHash,
    /// A hash of the `bootstrap` settings alone, so that a plan can name them as the cause of a roll.
    pub bootstrap: String,
    /// A hash of what an instance boots with but can also be given later: labels, taints and tags.
    pub extras: String,
    pub pin: Option<PinnedAmi>,
}

impl VersionDescription {
    /// Reads a description, if drover wrote it. A description is never rewritten, so unknown words are skipped.
    pub fn parse(description: &str) -> Option<Self> {
        let mut words = Words::split(description).ok()?;
        Some(Self {
            machine_hash: words.required(StateTag::Config.as_str()).ok()?,
            bootstrap: words.required("bootstrap").unwrap_or_default(),
            extras: words.required("extras").unwrap_or_default(),
            pin: PinnedAmi::read(&mut words).unwrap_or_default(),
        })
    }
}

impl fmt::Display for VersionDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={} bootstrap={} extras={}", StateTag::Config, self.machine_hash, self.bootstrap, self.extras)?;
        PinnedAmi::append(self.pin.as_ref(), f)
    }
}
