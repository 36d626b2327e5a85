//! Takes settings out of a foreign document, so that what is left is what was not carried over.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde_json::Value;

use crate::api::Tags;

/// A value of the wrong type reads as absent, and `finish` reports it.
#[derive(Debug)]
pub struct Fields {
    value: Value,
    fault: Option<String>,
}

impl Fields {
    pub fn new(value: Value) -> Self {
        Self { value, fault: None }
    }

    /// A path has dots. It passes through lists of one, which is how Terraform stores a block.
    fn slot(&mut self, path: &str) -> Option<&mut Value> {
        path.split('.').try_fold(&mut self.value, |value, key| match value {
            Value::Array(items) => items.first_mut()?.get_mut(key),
            other => other.get_mut(key),
        })
    }

    pub fn peek(&mut self, path: &str) -> Option<&Value> {
        self.slot(path).map(|value| &*value).filter(|value| !is_empty(value))
    }

    pub fn take(&mut self, path: &str) -> Option<Value> {
        self.slot(path).map(Value::take).filter(|value| !is_empty(value))
    }

    pub fn skip(&mut self, paths: &[&str]) {
        paths.iter().for_each(|path| drop(self.take(path)));
    }

    /// Skips a setting that has its default value. Any other value is left to be reported.
    pub fn skip_default(&mut self, path: &str, default: impl Into<Value>) {
        if self.peek(path) == Some(&default.into()) {
            self.take(path);
        }
    }

    pub fn refuse(&mut self, path: &str, problem: &str) {
        self.fault.get_or_insert_with(|| format!("{path} {problem}"));
    }

    fn read<T>(&mut self, path: &str, expected: &str, convert: impl FnOnce(Value) -> Option<T>) -> Option<T> {
        let converted = convert(self.take(path)?);
        if converted.is_none() {
            self.refuse(path, &format!("must be {expected}"));
        }
        converted
    }

    pub fn parsed<T: FromStr>(&mut self, path: &str, expected: &str) -> Option<T> {
        self.read(path, expected, |value| scalar(value)?.parse().ok())
    }

    pub fn text(&mut self, path: &str) -> Option<String> {
        self.parsed(path, "text")
    }

    pub fn required(&mut self, path: &str) -> String {
        self.text(path).unwrap_or_else(|| {
            self.refuse(path, "is missing");
            String::new()
        })
    }

    pub fn number(&mut self, path: &str) -> Option<i32> {
        self.parsed(path, "a whole number")
    }

    /// Terraform stores an unset number as 0.
    pub fn positive(&mut self, path: &str) -> Option<i32> {
        self.number(path).filter(|number| *number > 0)
    }

    pub fn flag(&mut self, path: &str) -> Option<bool> {
        self.parsed(path, "true or false")
    }

    pub fn texts(&mut self, path: &str) -> Vec<String> {
        let convert = |value| match value {
            Value::Array(items) => items.into_iter().map(scalar).collect(),
            _ => None,
        };
        self.read(path, "a list of texts", convert).unwrap_or_default()
    }

    pub fn map(&mut self, path: &str) -> Tags {
        let convert = |value| match value {
            Value::Object(entries) => entries.into_iter().map(|(key, value)| Some((key, scalar(value)?))).collect(),
            _ => None,
        };
        self.read(path, "a map of texts", convert).unwrap_or_default()
    }

    /// Reads each entry of a list. What `read` does not take stays.
    pub fn each<T>(&mut self, path: &str, mut read: impl FnMut(&mut Self) -> Option<T>) -> Vec<T> {
        let convert = |value| match value {
            Value::Array(items) if items.iter().all(Value::is_object) => Some(items),
            _ => None,
        };
        let (mut results, mut rest) = (Vec::new(), Vec::new());
        for (index, item) in self.read(path, "a list of maps", convert).into_iter().flatten().enumerate() {
            let mut item = Self::new(item);
            results.extend(read(&mut item));
            self.fault = self.fault.take().or(item.fault.map(|fault| format!("{path}[{index}].{fault}")));
            rest.push(item.value);
        }
        if let Some(slot) = self.slot(path) {
            *slot = Value::Array(rest);
        }
        results
    }

    /// The paths, `depth` deep at most, of the settings that nobody took. `is_set` says which values count.
    pub fn finish(self, depth: usize, is_set: fn(&Value) -> bool) -> Result<BTreeSet<String>, String> {
        let mut left = BTreeSet::new();
        collect(&self.value, &mut Vec::new(), &mut |path, value| {
            if !is_empty(value) && is_set(value) {
                left.insert(path.iter().take(depth).copied().collect::<Vec<_>>().join("."));
            }
        });
        self.fault.map_or(Ok(left), Err)
    }
}

fn collect<'a>(value: &'a Value, path: &mut Vec<&'a str>, found: &mut impl FnMut(&[&str], &Value)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
        Value::Object(fields) => {
            for (key, field) in fields {
                path.push(key);
                collect(field, path, found);
                path.pop();
            }
        }
        _ => found(path, value),
    }
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Null => Some(String::new()),
        // Some tools write 3 as 3.0.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}
