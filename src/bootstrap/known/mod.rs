//! Compares settings with those that the programs on a node are known to take.
//!
//! A wrong type or a near miss of a known name is refused. Any other unknown name is only warned of, since images gain
//! settings that this version has not heard of.

mod documents;
mod flags;

use serde::de::DeserializeOwned;

use super::{al2, refusal};
use crate::api::{Bootstrap, FieldError, Os};

/// Longer than any known name.
const LONGEST_NAME: usize = 64;

#[derive(Default)]
pub(super) struct Review {
    pub errors: Vec<FieldError>,
    pub warnings: Vec<FieldError>,
}

pub(super) fn review(bootstrap: &Bootstrap, os: Os) -> Review {
    let mut review = Review::default();
    match os {
        Os::Al2023 => documents::node_config(bootstrap, &mut review),
        Os::Bottlerocket => documents::bottlerocket(bootstrap, &mut review),
        Os::Al2 => al2::review_options(bootstrap, &mut review),
        Os::Windows => {}
    }
    if os != Os::Bottlerocket {
        flags::review(bootstrap, os, &mut review);
    }
    review
}

impl Review {
    pub fn refuse(&mut self, field: &str, problem: impl Into<String>, fix: impl Into<String>) {
        self.errors.push(refusal(field, problem, fix));
    }

    /// For a name that `reader` is not known to take.
    pub fn unknown<'a>(&mut self, field: &str, name: &str, known: impl Iterator<Item = &'a str>, reader: &str) {
        match near_miss(name, known) {
            Some(meant) => self.refuse(field, format!("{reader} has no {name}"), format!("did you mean {meant}?")),
            None => {
                let problem = format!("drover does not know that {reader} takes {name}");
                self.warnings.push(refusal(field, problem, "check that your image does, or its nodes may not join"));
            }
        }
    }
}

/// The known name that differs from `name` only in case, in punctuation or by one slip.
fn near_miss<'a>(name: &str, mut known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.replace(['-', '_'], "").to_lowercase();
    let name = Some(plain(name)).filter(|name| name.len() <= LONGEST_NAME)?;
    let slips = usize::from(name.len() >= 5);
    known.find(|known| strsim::damerau_levenshtein(&name, &plain(known)) <= slips)
}

/// Whether Go reads the text as a length of time.
fn is_duration(text: &str) -> bool {
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut units = text.split(|c: char| c.is_ascii_digit() || c == '.').filter(|unit| !unit.is_empty());
    let is_whole = text.starts_with(|c: char| c.is_ascii_digit() || c == '.') && text.ends_with(['s', 'm', 'h']);
    text == "0" || (is_whole && units.all(|unit| ["ns", "us", "µs", "ms", "s", "m", "h"].contains(&unit)))
}

/// Reads one of the tables beside this file.
fn table<T: DeserializeOwned + Default>(yaml: &str) -> T {
    serde_saphyr::from_str(yaml).unwrap_or_default()
}
