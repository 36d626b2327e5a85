//! The `adopted` tag, on a group that drover took over.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;

use super::Unreadable;
use super::words::{Words, write_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adoption {
    /// Instances that were launched before this count as up to date.
    pub at: Timestamp,
    /// The spec has not yet been seen to match what runs, so a disruptive plan needs approval.
    pub unconfirmed: bool,
}

impl FromStr for Adoption {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        Words::read(text, |words| {
            Ok(Self { at: words.required("at")?, unconfirmed: words.optional("unconfirmed")?.unwrap_or(false) })
        })
    }
}

impl fmt::Display for Adoption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at={:.3}", self.at)?;
        write_word(f, "unconfirmed", self.unconfirmed.then_some(true))
    }
}
