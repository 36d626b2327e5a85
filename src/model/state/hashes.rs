//! The hashes that are stored in AWS or committed to Git. The same inputs must give the same values in every release.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::Unreadable;
use crate::model::TemplateVersionId;
use crate::model::digest::{digest, digest_with_additions};

macro_rules! stored_hash {
    ($($(#[$attribute:meta])* $name:ident starts with $prefix:literal;)*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Unreadable;

            fn from_str(text: &str) -> Result<Self, Unreadable> {
                let has_digits = text.strip_prefix($prefix).is_some_and(|digits| !digits.is_empty());
                if has_digits { Ok(Self(text.to_owned())) } else { Err(Unreadable) }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

stored_hash! {
    /// Covers the launch template settings that need a new instance. If what it covers ever has to change, raise its
    /// version and go on computing the old hash too, so that an upgrade of drover does not look like an edit.
    MachineHash starts with "v1-";
    /// Covers all that a spec asks of its instances. A change in flight records it, to notice later edits.
    TargetHash starts with "";
    /// Covers a change and the settings under which it failed. The change is tried again once this differs.
    RetryKey starts with "";
    /// Names a disruptive plan. It is what an approval refers to.
    PlanId starts with "";
}

impl MachineHash {
    pub fn of(settings: &impl Serialize) -> Self {
        Self(format!("v1-{}", digest(settings, 12)))
    }

    /// For a version of the user's own template.
    pub fn of_existing(template: &TemplateVersionId) -> Self {
        Self::of(&(&template.id, template.number))
    }
}

impl TargetHash {
    /// `additions` are the settings that came after the first release. They count only once one of them is set.
    pub fn of(released: &impl Serialize, additions: &impl Serialize) -> Self {
        Self(digest_with_additions(released, additions, 10))
    }

    /// For a replacement whose record was lost. It equals no spec's hash.
    pub fn unknown() -> Self {
        Self("unknown".to_owned())
    }
}

impl RetryKey {
    pub fn of(released: &impl Serialize, additions: &impl Serialize) -> Self {
        Self(digest_with_additions(released, additions, 8))
    }
}

impl PlanId {
    pub fn of(plan: &impl Serialize) -> Self {
        Self(digest(plan, 12))
    }
}
