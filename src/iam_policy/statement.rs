//! A statement of the policies in `deploy/iam`, and the ways to narrow it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::{Value, json};

/// Of two statements with one `Sid`, the earlier counts.
const FILES: [&str; 5] = [
    include_str!("../../deploy/iam/operator-policy.json"),
    include_str!("../../deploy/iam/read-only-policy.json"),
    include_str!("../../deploy/iam/adoption.json"),
    include_str!("../../deploy/iam/inline-policies.json"),
    include_str!("../../deploy/iam/assume-roles.json"),
];

static SHIPPED: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let policies = FILES.iter().filter_map(|text| serde_json::from_str::<Value>(text).ok());
    policies.flat_map(|policy| policy["Statement"].as_array().cloned().unwrap_or_default()).collect()
});

#[derive(Clone, Serialize)]
pub struct Statement(Value);

impl Statement {
    pub fn shipped(sid: &str) -> Self {
        Self(SHIPPED.iter().find(|statement| statement["Sid"] == sid).cloned().unwrap_or_default())
    }

    pub fn named(mut self, sid: &str) -> Self {
        self.0["Sid"] = json!(sid);
        self
    }

    pub fn resources(&self) -> Vec<String> {
        texts(&self.0["Resource"])
    }

    pub fn keep_actions(mut self, keep: impl Fn(&str) -> bool) -> Self {
        self.0["Action"] = texts(&self.0["Action"]).into_iter().filter(|action| keep(action)).collect();
        self
    }

    pub fn with_action(mut self, action: &str) -> Self {
        self.0["Action"] = texts(&self.0["Action"]).into_iter().chain([action.to_owned()]).collect();
        self
    }

    pub fn on(mut self, resources: impl IntoIterator<Item = String>) -> Self {
        self.0["Resource"] = json!(BTreeSet::from_iter(resources));
        self
    }

    /// Adds a condition, or replaces the one with this operator and key.
    pub fn when(mut self, operator: &str, key: &str, values: impl Serialize) -> Self {
        self.0["Condition"][operator][key] = json!(values);
        self
    }
}

fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
