//! What is wrong in a file, and where.

use std::fmt;

const MAX_SHOWN: usize = 100;
const MAX_LINE: usize = 1_000;

/// One line of the form `file:line: object: field: problem; fix`, less the parts that do not apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(pub(super) String);

impl Problem {
    pub(super) fn in_file(location: impl fmt::Display, problem: impl fmt::Display, fix: impl fmt::Display) -> Self {
        Self(format!("{location}: {problem}; {fix}"))
    }
}

/// Cuts a long line, since it may quote a key of any length.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.MAX_LINE$}", self.0)
    }
}

/// At least one problem. It displays as the only problem, or else as a count that `details` follows.
#[derive(Debug)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// The problems to list below the count.
    pub fn details(&self) -> impl Iterator<Item = &Problem> {
        self.0.iter().take(if self.0.len() == 1 { 0 } else { MAX_SHOWN })
    }
}

impl std::error::Error for Problems {}

impl std::error::Error for Problem {}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0.as_slice() {
            return write!(f, "{only}");
        }
        write!(f, "{} problems", self.0.len())?;
        if self.0.len() > MAX_SHOWN {
            write!(f, ", of which these are the first {MAX_SHOWN}")?;
        }
        Ok(())
    }
}
