//! Ties an object to its file, so that an error in a field gets a line number.

use std::sync::Arc;

use super::Problem;
use super::yaml::Node;
use crate::api::FieldError;

/// Where an object was read from.
#[derive(Clone, Debug)]
pub struct Origin {
    file: String,
    object: String,
    node: Arc<Node>,
}

impl Origin {
    pub(super) fn new(file: &str, object: String, node: Node) -> Self {
        Self { file: file.to_owned(), object, node: Arc::new(node) }
    }

    /// Such as `NodeGroup/default/web`.
    pub fn object(&self) -> &str {
        &self.object
    }

    pub(super) fn location(&self) -> String {
        format!("{}:{}", self.file, self.node.line)
    }

    /// Adds the file, the field's line and the object.
    pub fn blame(&self, error: FieldError) -> Problem {
        Problem::new(&format!("{}:{}: {}: {error}", self.file, self.node.line_of(&error.field), self.object))
    }
}
