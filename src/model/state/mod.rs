//! What drover remembers in tags and template descriptions: words of the form `key=value`, in the characters that
//! every AWS service allows. A reader skips keys that it does not know.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::Serialize;

use super::digest::digest;
use super::{AwsState, Revision, TemplateRef, tags};
use crate::api::{AmiType, Disruption, KubernetesVersion, MAX_TAG_VALUE, Tags};

struct Words<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Words<'a> {
    fn parse(text: &'a str) -> Self {
        Self(text.split_whitespace().filter_map(|word| word.split_once('=')).collect())
    }

    fn get<T: FromStr>(&self, key: &str) -> Option<T> {
        self.0.get(key)?.parse().ok()
    }

    fn one_of<T: fmt::Debug + Copy>(&self, key: &str, choices: &[T]) -> Option<T> {
        let word = self.0.get(key)?;
        choices.iter().copied().find(|choice| format!("{choice:?}") == *word)
    }
}

fn word(f: &mut fmt::Formatter<'_>, key: &str, value: Option<impl fmt::Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, " {key}={value}"))
}

/// An EKS-optimised image that was chosen once and stands until the spec asks for another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinnedAmi {
    pub ami_type: AmiType,
    pub version: KubernetesVersion,
    pub release: Option<String>,
    /// EKS does not tell which image a managed group's release is.
    pub image_id: Option<String>,
}

impl PinnedAmi {
    fn read(words: &Words<'_>) -> Option<Self> {
        Some(Self {
            ami_type: words.get("type")?,
            version: words.get("k8s")?,
            release: words.get("release"),
            image_id: words.get("ami"),
        })
    }
}

impl fmt::Display for PinnedAmi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "type={} k8s={}", self.ami_type.as_str(), self.version)?;
        word(f, "release", self.release.as_ref())?;
        word(f, "ami", self.image_id.as_ref())
    }
}

fn pin_words(f: &mut fmt::Formatter<'_>, pin: Option<&PinnedAmi>) -> fmt::Result {
    pin.map_or(Ok(()), |pin| write!(f, " {pin}"))
}

/// The `config` tag: the settings that a revision is known to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppliedConfig {
    /// The versioned hash of the settings that need a new machine.
    pub machine_hash: String,
    /// A hash of how the subnets were chosen. While it holds, the live subnets stand.
    pub subnets: String,
    /// Counts finished disruptions, so that the same edit made again has another plan id.
    pub change_count: u32,
    /// A hash of what the epoch last counted, until the group is at rest. A repeated pass must not count it again.
    pub last_counted_change: Option<String>,
    pub pin: Option<PinnedAmi>,
}

impl AppliedConfig {
    pub fn of(revision: &Revision) -> Option<Self> {
        let words = Words::parse(revision.tags.get(tags::CONFIG)?);
        Some(Self {
            machine_hash: words.get("machine")?,
            subnets: words.get("subnets").unwrap_or_default(),
            change_count: words.get("epoch").unwrap_or_default(),
            last_counted_change: words.get("counted"),
            pin: PinnedAmi::read(&words),
        })
    }

    /// These settings, in the epoch that `event` begins for the revision.
    pub fn after(self, revision: &Revision, event: &impl Serialize) -> Self {
        let last_counted_change = Some(digest(event, 8));
        let is_new = Self::of(revision).is_none_or(|live| live.last_counted_change != last_counted_change);
        Self { change_count: change_count(revision).wrapping_add(is_new.into()), last_counted_change, ..self }
    }
}

pub fn change_count(revision: &Revision) -> u32 {
    AppliedConfig::of(revision).map_or(0, |config| config.change_count)
}

impl fmt::Display for AppliedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "machine={} subnets={} epoch={}", self.machine_hash, self.subnets, self.change_count)?;
        word(f, "counted", self.last_counted_change.as_ref())?;
        pin_words(f, self.pin.as_ref())
    }
}

/// The description of a generated template version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionDescription {
    pub machine_hash: String,
    /// The part of `machine` that `bootstrap` makes up, to name it in a plan.
    pub bootstrap: String,
    /// A hash of what a machine boots with but can be given later: labels, taints and tags.
    pub extras: String,
    pub pin: Option<PinnedAmi>,
}

impl VersionDescription {
    pub fn parse(description: &str) -> Option<Self> {
        let words = Words::parse(description);
        Some(Self {
            machine_hash: words.get(tags::CONFIG)?,
            bootstrap: words.get("bootstrap").unwrap_or_default(),
            extras: words.get("extras").unwrap_or_default(),
            pin: PinnedAmi::read(&words),
        })
    }
}

impl fmt::Display for VersionDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={} bootstrap={} extras={}", tags::CONFIG, self.machine_hash, self.bootstrap, self.extras)?;
        pin_words(f, self.pin.as_ref())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The new machines have yet to prove themselves.
    Start,
    /// EKS has been asked to roll the group.
    Sent,
    /// The new machines serve, and the old ones may go.
    Proven,
    /// Going back to the old machines.
    Back,
    /// On the new revision of a replacement, whose predecessor holds the state.
    Successor,
}

/// The `rollout` tag: a change in flight, and its place in `maxGroups`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolloutRecord {
    pub kind: Disruption,
    pub phase: Phase,
    /// A hash of the change that passed the gates.
    pub target_hash: String,
    /// The size to end at.
    pub size: i32,
    pub started: Timestamp,
    /// The last progress.
    pub since: Timestamp,
    /// A hash of the id of EKS's last update before this one.
    pub after: Option<String>,
    /// Since when launches have been failing, once the new machines have proved themselves.
    pub short: Option<Timestamp>,
    /// It was stuck, and gave up its place.
    pub slot_released: bool,
}

impl RolloutRecord {
    pub fn starting(kind: Disruption, target_hash: String, size: i32, now: Timestamp) -> Self {
        let phase = Phase::Start;
        Self {
            kind,
            phase,
            target_hash,
            size,
            started: now,
            since: now,
            after: None,
            short: None,
            slot_released: false,
        }
    }

    pub fn of(tags: &Tags) -> Option<Self> {
        let words = Words::parse(tags.get(tags::ROLLOUT)?);
        let phases = [Phase::Start, Phase::Sent, Phase::Proven, Phase::Back, Phase::Successor];
        Some(Self {
            kind: words.one_of("kind", &[Disruption::Evict, Disruption::Roll, Disruption::Replace])?,
            phase: words.one_of("phase", &phases)?,
            target_hash: words.get("intent")?,
            size: words.get("size")?,
            started: words.get("started")?,
            since: words.get("since")?,
            after: words.get("after"),
            short: words.get("short"),
            slot_released: words.get("yielded").unwrap_or_default(),
        })
    }

    pub fn entering(&self, phase: Phase, now: Timestamp) -> Self {
        Self { phase, since: now, short: None, ..self.clone() }
    }
}

impl fmt::Display for RolloutRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, phase, target_hash, size, started, since, .. } = self;
        write!(
            f,
            "kind={kind:?} phase={phase:?} intent={target_hash} size={size} started={started:.0} since={since:.0}"
        )?;
        word(f, "after", self.after.as_ref())?;
        word(f, "short", self.short.map(|since| format!("{since:.0}")))?;
        word(f, "yielded", self.slot_released.then_some(true))
    }
}

/// The `previous` tag: what a rolling Auto Scaling group launched before, for the way back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollbackTarget {
    pub template_id: String,
    pub version: i64,
    /// `None` when it had no mixed instances policy.
    pub instance_types: Option<Vec<String>>,
}

impl RollbackTarget {
    pub fn of(revision: &Revision) -> Option<Self> {
        let words = Words::parse(revision.tags.get(tags::PREVIOUS)?);
        let types = |list: String| list.split_terminator('+').map(str::to_owned).collect();
        Some(Self {
            template_id: words.get("template")?,
            version: words.get("version")?,
            instance_types: words.get("types").map(types),
        })
    }

    /// `None` for a revision that is no Auto Scaling group on a template.
    pub fn launched_by(aws: &AwsState, revision: &Revision) -> Option<Self> {
        let launch = revision.scaling_group()?.launch.as_ref()?;
        let (template_id, version) = aws.pinned(&launch.template)?;
        Some(Self {
            template_id,
            version,
            instance_types: launch.mixed_policy.as_ref().map(|mixed_policy| mixed_policy.instance_types.clone()),
        })
    }

    /// Those that the group listed, or else the one that its template names.
    pub fn launched_types(&self, aws: &AwsState) -> Vec<String> {
        self.instance_types.clone().filter(|types| !types.is_empty()).unwrap_or_else(|| {
            let version = aws.template_version(&self.template());
            version.and_then(|(_, version)| version.data.instance_type.clone()).into_iter().collect()
        })
    }

    pub fn template(&self) -> TemplateRef {
        TemplateRef::at(&self.template_id, self.version)
    }
}

impl fmt::Display for RollbackTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "template={} version={}", self.template_id, self.version)?;
        word(f, "types", self.instance_types.as_ref().map(|types| types.join("+")))
    }
}

/// The `failed` tag: a change that is not tried again until the spec asks for something else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedRollout {
    pub retry_key: String,
    /// False after an update of EKS's, which has no way back.
    pub rolled_back: bool,
    pub cause: String,
}

impl FailedRollout {
    pub fn of(revision: &Revision) -> Option<Self> {
        let (head, cause) = revision.tags.get(tags::FAILED)?.split_once(" cause=")?;
        let words = Words::parse(head);
        Some(Self { retry_key: words.get("attempt")?, rolled_back: words.get("back")?, cause: cause.to_owned() })
    }
}

impl fmt::Display for FailedRollout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&tag_value(&format!("attempt={} back={} cause={}", self.retry_key, self.rolled_back, self.cause)))
    }
}

/// The `adopted` tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adoption {
    /// Instances launched before this count as up to date.
    pub at: Timestamp,
    /// The spec has yet to be seen to match what runs, so a disruptive plan needs approval.
    pub unconfirmed: bool,
}

impl Adoption {
    pub fn of(revision: &Revision) -> Option<Self> {
        let words = Words::parse(revision.tags.get(tags::ADOPTED)?);
        Some(Self {
            at: words.get("at").unwrap_or(revision.created),
            unconfirmed: words.get("unconfirmed").unwrap_or(false),
        })
    }
}

impl fmt::Display for Adoption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at={:.3}", self.at)?;
        word(f, "unconfirmed", self.unconfirmed.then_some(true))
    }
}

/// Any text, as far as a tag can hold it.
pub fn tag_value(text: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "+-=._:/@".contains(c);
    let words: Vec<_> = text.split(|c| !allowed(c)).filter(|word| !word.is_empty()).collect();
    words.join(" ").chars().take(MAX_TAG_VALUE).collect::<String>().trim_end().to_owned()
}

/// Counts up from 1. What drover did not make is revision 0.
pub fn revision_number(revision: &Revision) -> u32 {
    revision.tags.get(tags::REVISION).and_then(|number| number.parse().ok()).unwrap_or(0)
}
