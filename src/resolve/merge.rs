//! Lays one set of settings over another, and removes settings by their path.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::{Settings, Taint};

/// Maps merge by key and taints by key and effect; other lists and scalars replace.
pub(super) fn merge(under: &Settings, over: &Settings) -> Settings {
    fn overlay(under: &mut Value, over: Value) {
        match (under, over) {
            (Value::Object(under), Value::Object(over)) => {
                over.into_iter().for_each(|(key, value)| overlay(under.entry(key).or_insert(Value::Null), value));
            }
            (under, over) => *under = over,
        }
    }
    let mut merged = edit(under, |settings| overlay(settings, json!(over)));
    merged.taints = merge_taints(&under.taints, &over.taints);
    merged.startup_taints = merge_taints(&under.startup_taints, &over.startup_taints);
    merged
}

fn merge_taints(under: &[Taint], over: &[Taint]) -> Vec<Taint> {
    let replaced: BTreeSet<_> = over.iter().map(Taint::slot).collect();
    let kept = under.iter().filter(|taint| !replaced.contains(&taint.slot()));
    let merged: BTreeSet<_> = kept.chain(over).collect();
    merged.into_iter().cloned().collect()
}

pub(super) fn without(settings: &Settings, paths: &[impl AsRef<str>]) -> Settings {
    fn remove(value: &mut Value, path: &str) {
        match value {
            // A map's key may hold dots, so the whole path is tried first.
            Value::Object(fields) => {
                if fields.remove(path).is_none()
                    && let Some((name, rest)) = path.split_once('.')
                    && let Some(field) = fields.get_mut(name)
                {
                    remove(field, rest);
                }
            }
            Value::Array(taints) => taints.retain(|taint| taint["key"] != path),
            _ => {}
        }
    }
    edit(settings, |settings| paths.iter().for_each(|path| remove(settings, path.as_ref())))
}

/// Every field of `Settings` is optional, so it still reads after fields are removed or swapped for their like.
fn edit(settings: &Settings, change: impl FnOnce(&mut Value)) -> Settings {
    let mut value = json!(settings);
    change(&mut value);
    serde_json::from_value(value).unwrap_or_else(|_| settings.clone())
}
