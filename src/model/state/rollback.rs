//! What a rollback goes back to, and why a change is not tried again.

use std::fmt;
use std::str::FromStr;

use super::words::{Words, read_key_set, tag_value, write_word};
use super::{PlanId, RetryKey, Unreadable};
use crate::api::MAX_TAG_VALUE;
use crate::model::TemplateVersionId;
use crate::model::digest::KeySet;

/// The `previous` tag: what an Auto Scaling group launched before drover began to roll it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollbackTarget {
    pub template: TemplateVersionId,
    /// The types of its mixed instances policy, if it had one.
    pub instance_types: Option<Vec<String>>,
    /// The types do not fit in the tag, so the roll leaves the group's list as it is.
    pub keeps_types: bool,
}

impl RollbackTarget {
    pub fn fits_in_tag(&self) -> bool {
        self.to_string().len() <= MAX_TAG_VALUE
    }

    pub fn shortened_to_fit(self) -> Self {
        if self.fits_in_tag() { self } else { Self { instance_types: None, keeps_types: true, ..self } }
    }
}

impl FromStr for RollbackTarget {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        let split = |list: String| list.split_terminator('+').map(str::to_owned).collect();
        Words::read(text, |words| {
            Ok(Self {
                template: TemplateVersionId { id: words.required("template")?, number: words.required("version")? },
                instance_types: words.optional("types")?.map(split),
                keeps_types: words.optional("sametypes")?.unwrap_or(false),
            })
        })
    }
}

impl fmt::Display for RollbackTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "template={} version={}", self.template.id, self.template.number)?;
        write_word(f, "types", self.instance_types.as_ref().map(|types| types.join("+")))?;
        write_word(f, "sametypes", self.keeps_types.then_some(true))
    }
}

/// The `failed` tag: a change that is not tried again until the spec asks for something else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedRollout {
    pub retry_key: RetryKey,
    /// False after a failed update of EKS's, which cannot be rolled back, and under `onFailure: Pause`.
    pub rolled_back: bool,
    pub plan: Option<PlanId>,
    /// Nothing went wrong, and someone asked for the change to stop.
    pub is_aborted: bool,
    /// The image and the inherited settings with which no other group of the cluster may go on.
    pub halts: KeySet,
    /// Free text. It comes last, and is cut to fit the tag.
    pub cause: String,
}

impl FromStr for FailedRollout {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        let (head, cause) = text.split_once(" cause=").ok_or(Unreadable)?;
        Words::read(head, |words| {
            Ok(Self {
                retry_key: words.required("attempt")?,
                rolled_back: words.required("back")?,
                plan: words.optional("plan")?,
                is_aborted: words.optional("aborted")?.unwrap_or(false),
                halts: read_key_set(words, "halt")?,
                cause: cause.to_owned(),
            })
        })
    }
}

impl fmt::Display for FailedRollout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = fmt::from_fn(|f| {
            write!(f, "attempt={} back={}", self.retry_key, self.rolled_back)?;
            write_word(f, "plan", self.plan.as_ref())?;
            write_word(f, "aborted", self.is_aborted.then_some(true))?;
            write_word(f, "halt", self.halts.tag_value())
        });
        f.write_str(&tag_value(&format!("{head} cause={}", self.cause)))
    }
}
