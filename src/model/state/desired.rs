//! The `desired` tag, by which the spec's `scaling.desired` is applied once and the autoscaler owns the size after that.

use std::fmt;
use std::str::FromStr;

use super::Unreadable;
use super::words::{Words, write_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AppliedDesired {
    /// The spec's value when it was last acted on, if it has ever had one.
    pub size: Option<i32>,
    /// Until that value is applied in full, how much capacity is still to be removed for it.
    pub left_to_remove: Option<i32>,
}

impl AppliedDesired {
    pub fn in_full(size: Option<i32>) -> Self {
        Self { size, left_to_remove: None }
    }
}

impl FromStr for AppliedDesired {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        let size = if first == "none" { None } else { Some(first.parse().map_err(|_| Unreadable)?) };
        Words::read(rest, |words| Ok(Self { size, left_to_remove: words.optional("left")? }))
    }
}

impl fmt::Display for AppliedDesired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.size {
            Some(size) => write!(f, "{size}")?,
            None => f.write_str("none")?,
        }
        write_word(f, "left", self.left_to_remove)
    }
}
