//! The `adopted` tag, on a group that drover took over.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;

use super::Unreadable;
use super::words::{Words, write_word};
use crate::api::ObjectRef;
use crate::model::digest::digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adoption {
    /// Instances that were launched before this count as up to date.
    pub at: Timestamp,
    /// The spec has not yet been seen to match what runs, so a disruptive plan needs approval.
    pub unconfirmed: bool,
    /// Stands for the object that gave the group up under `adopt.from`, while the adoption is unconfirmed.
    pub from: Option<u64>,
    /// The object took back a group that it had made and left, so the group keeps the built-ins of one that drover made.
    pub was_own: bool,
    /// When the group was last taken again, if it was since `at`.
    pub retaken: Option<Timestamp>,
}

impl Adoption {
    /// Since when the present object has had the group.
    pub fn last_taken(self) -> Timestamp {
        self.retaken.unwrap_or(self.at)
    }

    /// The value of `from` for an object.
    pub fn source_id(object: &ObjectRef) -> Option<u64> {
        u64::from_str_radix(&digest(&object.to_string(), 16), 16).ok()
    }
}

impl FromStr for Adoption {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        Words::read(text, |words| {
            let (at, unconfirmed) = (words.required("at")?, words.optional("unconfirmed")?.unwrap_or(false));
            let (from, was_own) = (words.optional("from")?, words.optional("own")?.unwrap_or(false));
            Ok(Self { at, unconfirmed, from, was_own, retaken: words.optional("again")? })
        })
    }
}

impl fmt::Display for Adoption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at={:.3}", self.at)?;
        write_word(f, "unconfirmed", self.unconfirmed.then_some(true))?;
        write_word(f, "from", self.from)?;
        write_word(f, "own", self.was_own.then_some(true))?;
        write_word(f, "again", self.retaken.map(|time| format!("{time:.3}")))
    }
}
