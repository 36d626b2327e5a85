//! What is wrong with one field of a manifest.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, thiserror::Error)]
#[error("{field}: {problem}; {fix}")]
pub struct FieldError {
    /// A path from the top of the object, such as `spec.scaling.min`.
    pub field: String,
    pub problem: String,
    pub fix: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into(), fix: fix.into() }
    }
}
