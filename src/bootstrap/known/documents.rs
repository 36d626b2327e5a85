//! The keys and types of a NodeConfig, and of Bottlerocket's settings. No message quotes a value, which may be a secret.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::{Review, is_duration, table};
use crate::api::Bootstrap;
use crate::bootstrap::{bottlerocket, sets_cluster};

const ANY_KEY: &str = "*";
/// Nodes are matched to instances by provider id (BOOT-10).
const PROVIDER_ID: [&str; 2] = ["nodeConfig.kubelet.config.providerID", "bottlerocket.settings.kubernetes.provider-id"];

static NODE_CONFIG: LazyLock<Value> = LazyLock::new(|| table(include_str!("node_config.yaml")));
static BOTTLEROCKET: LazyLock<Value> = LazyLock::new(|| table(include_str!("bottlerocket.yaml")));

pub fn node_config(bootstrap: &Bootstrap, review: &mut Review) {
    if let Some(config) = &bootstrap.node_config {
        Comparison { review, reader: "a NodeConfig" }.value(config, &NODE_CONFIG, "nodeConfig");
    }
}

pub fn bottlerocket(bootstrap: &Bootstrap, review: &mut Review) {
    let document = bootstrap.bottlerocket.as_deref().and_then(|text| bottlerocket::parse(text).ok());
    if let Some(settings) = document.and_then(|document| serde_json::to_value(document.get("settings")?).ok()) {
        Comparison { review, reader: "Bottlerocket" }.value(&settings, &BOTTLEROCKET, "bottlerocket.settings");
    }
}

struct Comparison<'a> {
    review: &'a mut Review,
    reader: &'static str,
}

impl Comparison<'_> {
    /// The recursion is only as deep as the shape.
    fn value(&mut self, value: &Value, shape: &Value, path: &str) {
        let wanted = match (shape, value) {
            (_, Value::Null) => return,
            (Value::Object(known), Value::Object(given)) => return self.map(given, known, path),
            (Value::Array(shapes), Value::Array(items)) => {
                let Some(shape) = shapes.first() else { return };
                return items.iter().for_each(|item| self.value(item, shape, path));
            }
            (Value::Object(_), _) => "keys and values".to_owned(),
            (Value::Array(_), _) => "a list".to_owned(),
            (kind, _) => match misfit(kind.as_str().unwrap_or_default(), value) {
                Some(wanted) => wanted,
                None => return,
            },
        };
        self.review.refuse(path, format!("{} cannot read this value", self.reader), format!("give {wanted}"));
    }

    fn map(&mut self, given: &Map<String, Value>, known: &Map<String, Value>, path: &str) {
        for (key, value) in given {
            let inner = format!("{path}.{key}");
            if PROVIDER_ID.contains(&inner.as_str()) {
                self.review.errors.push(sets_cluster(&inner, key));
            } else if let Some(shape) = known.get(key).or(known.get(ANY_KEY)) {
                self.value(value, shape, &inner);
            } else if let Some(section) = section_with(key, known) {
                self.review.refuse(
                    &inner,
                    format!("{} has no {key} here", self.reader),
                    format!("move it under {section}"),
                );
            } else {
                self.review.unknown(&inner, key, known.keys().map(String::as_str), self.reader);
            }
        }
    }
}

/// The path of the section below `known` that has this key.
fn section_with(key: &str, known: &Map<String, Value>) -> Option<String> {
    known.iter().find_map(|(name, shape)| {
        let inner = shape.as_object()?;
        if inner.contains_key(key) { Some(name.clone()) } else { Some(format!("{name}.{}", section_with(key, inner)?)) }
    })
}

/// What to give in place of a value that is not of this kind.
fn misfit(kind: &str, value: &Value) -> Option<String> {
    let text = value.as_str();
    let (fits, wanted) = match kind {
        "any" => return None,
        "text" => (text.is_some(), "text in quotes"),
        "bool" => (value.is_boolean(), "true or false, without quotes"),
        "integer" => (value.is_i64(), "a whole number, without quotes"),
        "number" => (value.is_number(), "a number, without quotes"),
        "duration" => (text.is_some_and(is_duration), "a length of time such as 30s"),
        "toml" => (text.is_some_and(|text| text.parse::<toml::Table>().is_ok()), "valid TOML, as one string"),
        choices if choices.split('|').any(|choice| Some(choice) == text) => return None,
        choices => return Some(format!("one of {}", choices.replace('|', ", "))),
    };
    (!fits).then(|| wanted.to_owned())
}
