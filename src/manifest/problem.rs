//! What is wrong in a file, and where.

use std::fmt;

use crate::api::MAX_ERRORS;
use crate::resolve::elide;

const MAX_SHOWN: usize = MAX_ERRORS - 1;
const MAX_LINE: usize = 1_000;

/// One line of the form `file:line: object: field: problem; fix`, less the parts that do not apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(String);

impl Problem {
    /// Shortens a long line, since it may quote input of any length.
    pub(super) fn new(line: &str) -> Self {
        Self(elide(line, MAX_LINE))
    }

    pub(super) fn in_file(location: impl fmt::Display, problem: impl fmt::Display, fix: impl fmt::Display) -> Self {
        Self::new(&format!("{location}: {problem}; {fix}"))
    }
}

/// Whether there are more problems than are shown, so that looking for others is of no use.
pub(super) fn has_enough(problems: &[Problem]) -> bool {
    problems.len() > MAX_SHOWN
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
        if has_enough(&self.0) {
            return write!(f, "more than {MAX_SHOWN} problems, of which these are the first {MAX_SHOWN}");
        }
        write!(f, "{} problems", self.0.len())
    }
}
