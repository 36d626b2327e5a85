//! The syntax of a stored record: words of the form `key=value`, in the characters that every AWS service allows.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::api::MAX_TAG_VALUE;
use crate::model::digest::KeySet;

/// The record is damaged, or has a word or a version that this binary does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable;

/// The words of a record that have not been read yet.
pub struct Words<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Words<'a> {
    /// Reads a whole record. A word that `read` leaves over makes it unreadable, since a rewrite would drop that word.
    pub fn read<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Result<T, Unreadable>) -> Result<T, Unreadable> {
        let mut words = Self::split(text)?;
        // A record without `v=` is version 1. Only a later version writes the word.
        if words.optional("v")?.unwrap_or(1_u32) != 1 {
            return Err(Unreadable);
        }
        let record = read(&mut words)?;
        if words.0.is_empty() { Ok(record) } else { Err(Unreadable) }
    }

    pub fn split(text: &'a str) -> Result<Self, Unreadable> {
        let mut words = BTreeMap::new();
        for word in text.split_whitespace() {
            let (key, value) = word.split_once('=').ok_or(Unreadable)?;
            if words.insert(key, value).is_some() {
                return Err(Unreadable);
            }
        }
        Ok(Self(words))
    }

    pub fn required<T: FromStr>(&mut self, key: &str) -> Result<T, Unreadable> {
        self.optional(key)?.ok_or(Unreadable)
    }

    pub fn optional<T: FromStr>(&mut self, key: &str) -> Result<Option<T>, Unreadable> {
        self.0.remove(key).map(|value| value.parse().map_err(|_| Unreadable)).transpose()
    }
}

pub fn read_key_set(words: &mut Words<'_>, key: &str) -> Result<KeySet, Unreadable> {
    Ok(KeySet::parse(&words.optional::<String>(key)?.unwrap_or_default()))
}

/// Appends a word to a record, if it has a value.
pub fn write_word(f: &mut fmt::Formatter<'_>, key: &str, value: Option<impl fmt::Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, " {key}={value}"))
}

/// Any text, as far as a tag can hold it.
pub fn tag_value(text: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "+-=._:/@".contains(c);
    let words: Vec<_> = text.split(|c| !allowed(c)).filter(|word| !word.is_empty()).collect();
    words.join(" ").chars().take(MAX_TAG_VALUE).collect::<String>().trim_end().to_owned()
}
