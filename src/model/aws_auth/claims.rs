//! The annotation `drover.dev/mapped-roles`: who needs each mapping, and whether drover may remove it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::Entry;
use super::usage::Usage;
use crate::model::Identity;

pub const MAPPED_ROLES: &str = "drover.dev/mapped-roles";

/// By role ARN, without its path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    pub readable: BTreeMap<String, Record>,
    /// Records that are damaged, or that a later release wrote. They are written back with the same content.
    unreadable: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Record {
    pub claims: BTreeSet<Claim>,
    pub usage: Usage,
    pub origin: Origin,
    /// The entry as drover found it, to put back when EKS removes it (AUTH-1).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<Entry>,
    /// Made in `CONFIG_MAP` mode. In any other mode, the cluster is then on its way to access entries.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub predates_entries: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// drover's to remove.
    Added,
    /// There first: never removed, and put back even as the last claim goes.
    Found,
    /// First seen beside a managed group or profile that drover had made, so EKS may have written it. It is neither
    /// removed nor, once nothing claims it, put back.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub object: String,
    pub owner: String,
}

impl Record {
    /// What a repair writes.
    pub fn entry(&self, role: &str) -> Entry {
        self.original.clone().unwrap_or_else(|| Entry::new(role, self.usage))
    }
}

impl Claim {
    pub fn of(identity: &Identity) -> Self {
        Self { object: identity.object.to_string(), owner: identity.owner.clone() }
    }
}

impl Records {
    pub const NONE: Self = Self { readable: BTreeMap::new(), unreadable: BTreeMap::new() };

    /// An annotation that is not a JSON object reads as none. That errs towards keeping entries, and each object claims
    /// its own again.
    pub fn read(annotations: &BTreeMap<String, String>) -> Self {
        let text = annotations.get(MAPPED_ROLES);
        let values: BTreeMap<String, Value> = text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let mut records = Self::NONE;
        for (role, value) in values {
            if let Ok(record) = Record::deserialize(&value) {
                records.readable.insert(role, record);
            } else {
                records.unreadable.insert(role, value);
            }
        }
        records
    }

    pub fn is_unreadable(&self, role: &str) -> bool {
        self.unreadable.contains_key(role)
    }

    pub fn text(&self) -> Option<String> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Stored<'a> {
            Readable(&'a Record),
            Unreadable(&'a Value),
        }
        let readable = self.readable.iter().map(|(role, record)| (role, Stored::Readable(record)));
        let unreadable = self.unreadable.iter().map(|(role, value)| (role, Stored::Unreadable(value)));
        let all: BTreeMap<_, _> = readable.chain(unreadable).collect();
        serde_json::to_string(&all).ok().filter(|_| !all.is_empty())
    }
}
