//! The text of `mapRoles`. An edit is made only if its result parses to exactly the entries that were meant.

use serde_json::Value;

use super::entry::Entry;
use super::splice::{List, first_document};

#[derive(Clone, Debug, PartialEq)]
pub struct MapRoles {
    /// The value of the key, if the ConfigMap has it.
    text: Option<String>,
    entries: Vec<Entry>,
}

/// The layout, such as an anchor that other entries use, allows no edit that leaves the rest as it is.
#[derive(Debug, PartialEq, Eq)]
pub struct Unsafe;

impl MapRoles {
    /// What a missing ConfigMap holds.
    pub const NONE: Self = Self { text: None, entries: Vec::new() };

    pub fn parse(text: Option<&str>) -> Result<Self, String> {
        let entries = parse_list(text.unwrap_or_default())?.into_iter().map(Entry::read).collect();
        Ok(Self { entries, text: text.map(str::to_owned) })
    }

    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// The entries of one role, with their indexes. The last is the one in force (AUTH-14).
    pub fn of_role<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (usize, &'a Entry)> {
        self.entries.iter().enumerate().filter(move |(_, entry)| entry.is_for(key))
    }

    pub fn add(&mut self, entry: &Entry) -> Result<(), Unsafe> {
        let list = self.list()?;
        let mut last = list.appended(entry.value());
        // Only an empty value goes without a final line break, which lets `remove` tell it from a missing key.
        if self.text.is_none() {
            last.iter_mut().for_each(|text| text.push('\n'));
        }
        let first = list.prepended(entry.value());
        let (new, old) = (std::slice::from_ref(entry), self.entries.as_slice());
        *self = verified(last, &[old, new].concat()).or_else(|_| verified(first, &[new, old].concat()))?;
        Ok(())
    }

    pub fn replace(&mut self, index: usize, entry: &Entry) -> Result<(), Unsafe> {
        let mut meant = self.entries.clone();
        *meant.get_mut(index).ok_or(Unsafe)? = entry.clone();
        *self = verified(self.list()?.replaced(index, entry.value()), &meant)?;
        Ok(())
    }

    pub fn remove(&mut self, index: usize) -> Result<(), Unsafe> {
        let others = self.entries.iter().enumerate().filter(|(at, _)| *at != index);
        let meant: Vec<_> = others.map(|(_, entry)| entry.clone()).collect();
        let key_was_missing = self.text().is_some_and(|text| text.ends_with('\n'));
        *self = verified(self.list()?.removed(index), &meant)?;
        self.text.take_if(|text| text.is_empty() && key_was_missing);
        Ok(())
    }

    fn list(&self) -> Result<List<'_>, Unsafe> {
        List::locate(self.text().unwrap_or_default()).ok_or(Unsafe)
    }
}

fn verified(guesses: impl IntoIterator<Item = String>, meant: &[Entry]) -> Result<MapRoles, Unsafe> {
    let mut parsed = guesses.into_iter().filter_map(|text| MapRoles::parse(Some(&text)).ok());
    parsed.find(|map| map.entries == meant).ok_or(Unsafe)
}

/// The items of one of aws-auth's three lists, as the authenticator reads them (AUTH-17). An error quotes none of the
/// text.
pub(super) fn parse_list(text: &str) -> Result<Vec<Value>, String> {
    let text = first_document(text);
    if let Some(index) = text.lines().position(|line| line.trim_start().starts_with("-\t")) {
        return Err(format!("line {} has a tab after its dash", index + 1));
    }
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    match serde_saphyr::from_str_with_options::<Option<Value>>(text, options) {
        Ok(None | Some(Value::Null)) => Ok(Vec::new()),
        Ok(Some(Value::String(text))) if text.is_empty() => Ok(Vec::new()),
        Ok(Some(Value::Array(items))) => Ok(items),
        Ok(Some(_)) => Err("it is not a list".to_owned()),
        Err(error) => match error.location() {
            Some(location) => Err(format!("it is not valid YAML at line {}", location.line())),
            None => Err("it is not valid YAML".to_owned()),
        },
    }
}
