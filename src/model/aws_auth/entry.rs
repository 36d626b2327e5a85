//! One item of `mapRoles`, with whatever keys it has.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Entry(Value);

impl Entry {
    pub fn new(key: &str, usage: Usage) -> Self {
        Self(json!({"rolearn": key, "username": usage.username(), "groups": usage.groups()}))
    }

    /// One with a field of the wrong type serves nobody, and leaves the others in force (AUTH-17).
    pub fn read(value: Value) -> Self {
        Self(value)
    }

    pub fn value(&self) -> &Value {
        &self.0
    }

    /// An ARN that still has its path matches nobody (AUTH-7), so it is no entry of that role.
    pub fn is_for(&self, key: &str) -> bool {
        self.field("rolearn").and_then(Value::as_str).is_some_and(|arn| arn.eq_ignore_ascii_case(key))
    }

    pub fn serves(&self, usage: Usage) -> bool {
        let groups = self.groups();
        self.username() == usage.username() && usage.groups().iter().all(|group| groups.contains(group))
    }

    /// It grants what drover would write, and no more.
    pub fn is_plain(&self, usage: Usage) -> bool {
        self.serves(usage) && self.groups().len() == usage.groups().len()
    }

    pub fn usage(&self) -> Option<Usage> {
        [Usage::Fargate, Usage::Windows, Usage::Linux].into_iter().find(|usage| self.serves(*usage))
    }

    /// It was meant for nodes, whether or not it works.
    pub fn is_for_nodes(&self) -> bool {
        self.username().starts_with("system:node:") || self.groups().contains("system:nodes")
    }

    pub fn username(&self) -> &str {
        self.field("username").and_then(Value::as_str).unwrap_or_default()
    }

    fn groups(&self) -> BTreeSet<&str> {
        self.field("groups").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// The authenticator reads keys in any case, and people do write `roleARN`.
    fn field(&self, name: &str) -> Option<&Value> {
        self.0.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}
