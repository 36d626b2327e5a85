//! Limits on the size of an object, checked before anything in it is parsed, and on the errors reported for it.
//!
//! They lie above whatever fits in EC2's user data. Lowering one could refuse a spec that works.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use crate::api::{FieldError, Kind, MAX_ERRORS};

/// For each annotation under `drover.dev/`.
pub const MAX_ANNOTATION_BYTES: usize = 16 << 10;
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_KEY_BYTES: usize = 16 << 10;
const MAX_ENTRIES: usize = 500;
/// For the lists and maps in and below `LARGE_FIELDS`.
const MAX_LARGE_ENTRIES: usize = 10_000;
const LARGE_FIELDS: [&str; 3] = ["nodeConfig", "inlinePolicy", "grants"];
/// For a group's spec, and for each kind's section of a TargetCluster's defaults, as JSON.
const MAX_GROUP_BYTES: usize = 256 << 10;
const MAX_CLUSTER_BYTES: usize = 2 << 20;
/// How many characters of an error's field, and of its problem, are shown.
const MAX_SHOWN_CHARS: usize = 400;

/// Checks a group's spec, or a section of defaults, which is at `path`.
pub fn check_group_size(path: &str, spec: &Value) -> Result<(), FieldError> {
    check_parts(spec, MAX_ENTRIES).map_err(|error| below(path, error))?;
    check_total(path, spec, MAX_GROUP_BYTES)
}

/// Checks a TargetCluster's spec.
pub fn check_cluster_size(spec: &Value) -> Result<(), FieldError> {
    check_parts(spec, MAX_ENTRIES).map_err(|error| below("spec", error))?;
    for section in Kind::ALL.map(Kind::section) {
        check_total(&format!("spec.defaults.{section}"), &spec["defaults"][section], MAX_GROUP_BYTES)?;
    }
    check_total("spec", spec, MAX_CLUSTER_BYTES)
}

pub(super) fn check_annotations(meta: &ObjectMeta) -> Result<(), FieldError> {
    for (key, value) in meta.annotations.iter().flatten() {
        if key.starts_with("drover.dev/") {
            at_most(value.len(), MAX_ANNOTATION_BYTES, "bytes")
                .map_err(|error| below(&format!("metadata.annotations.{key}"), error))?;
        }
    }
    Ok(())
}

/// Finds the first text, key, list or map that is too large. The error's field is relative to `value`.
fn check_parts(value: &Value, max_entries: usize) -> Result<(), FieldError> {
    match value {
        Value::String(text) => at_most(text.len(), MAX_TEXT_BYTES, "bytes")?,
        Value::Array(items) => {
            at_most(items.len(), max_entries, "entries")?;
            for (index, item) in items.iter().enumerate() {
                check_parts(item, max_entries).map_err(|error| below(&format!("[{index}]"), error))?;
            }
        }
        Value::Object(fields) => {
            at_most(fields.len(), max_entries, "entries")?;
            for (key, field) in fields {
                at_most(key.len(), MAX_KEY_BYTES, "bytes in one key")?;
                let max_entries = if LARGE_FIELDS.contains(&key.as_str()) { MAX_LARGE_ENTRIES } else { max_entries };
                check_parts(field, max_entries).map_err(|error| below(&format!(".{key}"), error))?;
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    Ok(())
}

fn check_total(path: &str, value: &Value, limit: usize) -> Result<(), FieldError> {
    at_most(value.to_string().len(), limit, "bytes as JSON").map_err(|error| below(path, error))
}

fn at_most(size: usize, limit: usize, unit: &str) -> Result<(), FieldError> {
    if size <= limit {
        return Ok(());
    }
    Err(FieldError::new("", format!("it has {size} {unit}"), format!("give at most {limit}")))
}

fn below(path: &str, error: FieldError) -> FieldError {
    FieldError { field: format!("{path}{}", error.field), ..error }
}

/// Keeps the first errors, and shortens the input that they quote.
pub fn shorten(errors: Vec<FieldError>) -> Vec<FieldError> {
    let shorten_one = |FieldError { field, problem, fix }| {
        FieldError::new(elide(&field, MAX_SHOWN_CHARS), elide(&problem, MAX_SHOWN_CHARS), fix)
    };
    errors.into_iter().take(MAX_ERRORS).map(shorten_one).collect()
}

/// Cuts the middle out of a long text, since both ends of a message say something.
pub fn elide(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    let start: String = text.chars().take(max_chars / 2).collect();
    let end: Vec<char> = text.chars().rev().take(max_chars / 2).collect();
    format!("{start}...{}", end.into_iter().rev().collect::<String>())
}
