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

/// A file can put anything in a key, and that must not steer the terminal or flood it.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_hidden = |c: char| c.is_control() || (!c.is_ascii() && c.escape_debug().len() > 1);
        self.0.chars().take(MAX_LINE).try_for_each(|c| match c {
            c if is_hidden(c) => write!(f, "{}", c.escape_default()),
            c => write!(f, "{c}"),
        })
    }
}

/// Everything that is wrong, one problem a line. Never empty.
#[derive(Debug)]
pub struct Problems(pub Vec<Problem>);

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
        self.0.iter().take(MAX_SHOWN).try_for_each(|problem| write!(f, "\n{problem}"))
    }
}
