//! Valid and unique object names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

const MAX_LENGTH: usize = 63;
const HASH_LENGTH: usize = 8;

/// A name without the time and counter that Terraform adds to a `name_prefix`.
pub fn without_generated_suffix(name: &str) -> &str {
    static SUFFIX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("20[0-9]{16}[0-9a-f]{8}$").ok());
    let found = SUFFIX.as_ref().and_then(|suffix| suffix.find(name));
    found.and_then(|suffix| name.get(..suffix.start())).unwrap_or(name)
}

/// Makes a valid name of each preferred name, which comes with a text that identifies its object. Names that collide
/// all get a hash of that text, so the order of the input decides nothing.
pub fn unique<'a>(preferred_names: impl Iterator<Item = (&'a str, String)>) -> Vec<String> {
    let preferred_names: Vec<_> =
        preferred_names.map(|(preferred_name, identity)| (tidy(preferred_name, MAX_LENGTH), identity)).collect();
    let mut counts = BTreeMap::<&str, usize>::new();
    for (name, _) in &preferred_names {
        *counts.entry(name).or_default() += 1;
    }
    let name = |(name, identity): &(String, String)| {
        if counts.get(name.as_str()) == Some(&1) {
            return name.clone();
        }
        let hash = hex::encode(Sha256::digest(identity));
        format!("{}-{hash:.HASH_LENGTH$}", tidy(name, MAX_LENGTH - HASH_LENGTH - 1))
    };
    preferred_names.iter().map(name).collect()
}

pub fn is_name(name: &str) -> bool {
    let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    plain && (1..=MAX_LENGTH).contains(&name.len()) && name.trim_matches('-') == name
}

fn tidy(preferred_name: &str, length: usize) -> String {
    let words: Vec<_> =
        preferred_name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_ascii_lowercase();
    name.truncate(length);
    if name.is_empty() { "group".to_owned() } else { name.trim_end_matches('-').to_owned() }
}
