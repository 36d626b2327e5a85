//! Short hashes. They are stored in AWS, so their method is frozen.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::api::MAX_TAG_VALUE;

/// The first `length` hex digits of a hash of `value`. In a struct or a map, the order of the keys, unset fields and
/// empty collections do not count. In a tuple every element does, so a released tuple must never gain one.
pub fn digest(value: &impl Serialize, length: usize) -> String {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    drop_empty(&mut value);
    value.sort_all_objects();
    hex::encode(Sha256::digest(value.to_string())).chars().take(length).collect()
}

/// As `digest` of `released`, until a field of the struct `additions` is set. This is how a released hash grows.
pub fn digest_with_additions(released: &impl Serialize, additions: &impl Serialize, length: usize) -> String {
    let mut additions = serde_json::to_value(additions).unwrap_or_default();
    drop_empty(&mut additions);
    if additions.as_object().is_none_or(|fields| fields.is_empty()) {
        return digest(released, length);
    }
    digest(&(released, additions), length)
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty(field);
            !matches!(field, Value::Null) && *field != Value::Array(Vec::new()) && *field != serde_json::json!({})
        }),
        _ => {}
    }
}

/// A set of strings, small enough that fifty fit in one tag value. It can be asked but not listed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeySet(BTreeSet<String>);

impl KeySet {
    const WIDTH: usize = 5;

    pub fn of<K: AsRef<str>>(keys: impl IntoIterator<Item = K>) -> Self {
        Self(keys.into_iter().map(|key| Self::mark(key.as_ref())).collect())
    }

    pub fn parse(text: &str) -> Self {
        let marks = text.as_bytes().chunks_exact(Self::WIDTH);
        Self(marks.map(|mark| String::from_utf8_lossy(mark).into_owned()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.contains(&Self::mark(key))
    }

    /// The set as a tag's value, unless it is empty. A key that does not fit is forgotten, and so is never removed.
    pub fn tag_value(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.iter().take(MAX_TAG_VALUE / Self::WIDTH).map(String::as_str).collect())
    }

    /// Thirty bits, in letters that a tag value allows.
    fn mark(key: &str) -> String {
        use base64::Engine;
        base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(Sha256::digest(key)).chars().take(Self::WIDTH).collect()
    }
}

impl fmt::Display for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|mark| f.write_str(mark))
    }
}
