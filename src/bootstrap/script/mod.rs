//! What can be told about a script without running it: whether it joins a cluster, and whether it ends its shell.

pub(super) mod bash;
pub(super) mod powershell;

use std::collections::BTreeMap;
use std::ops::Range;

use super::{WINDOWS_SCRIPT, mime};
use crate::api::Os;

/// How a script bears on joining a cluster.
#[derive(Default)]
pub(super) struct Reading {
    /// The OS whose bootstrap script it calls.
    pub os: Option<Os>,
    /// Calls of a bootstrap script that run every time.
    pub certain_joins: usize,
    /// Calls that depend on a condition, and `nodeadm init`.
    pub possible_joins: usize,
    /// It runs something that could join the cluster unseen.
    pub opaque: bool,
    /// It always ends its shell, so that nothing after it runs.
    pub exits: bool,
    /// The variables that it sets, each with the values as they are written.
    pub assigned: BTreeMap<String, Vec<String>>,
    /// The lines of a call of bootstrap.sh that has them to itself.
    pub join_lines: Option<Range<usize>>,
}

/// When a command runs, from the most certain to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Runs {
    Always,
    /// It depends on a condition.
    Sometimes,
    /// It may be dead code. Nothing is refused for such a command.
    Unknown,
}

impl Reading {
    fn add_join(&mut self, runs: Runs) {
        match runs {
            Runs::Always => self.certain_joins += 1,
            Runs::Sometimes => self.possible_joins += 1,
            Runs::Unknown => {}
        }
    }
}

/// Reads a part of user data whose OS is not known, as PowerShell if it shows signs of that and otherwise as bash.
pub(super) fn read(script: &str) -> Reading {
    let is_powershell = contains_in_any_case(script, "<powershell>") || contains_in_any_case(script, WINDOWS_SCRIPT);
    if is_powershell && !script.starts_with("#!") { powershell::read(script) } else { bash::read(script) }
}

fn contains_in_any_case(text: &str, part: &str) -> bool {
    text.to_ascii_lowercase().contains(&part.to_ascii_lowercase())
}

/// Whether bash can run it: its first line asks for no other interpreter, nor for one of cloud-init's formats.
pub(super) fn is_shell(script: &str) -> bool {
    let first = script.lines().next().unwrap_or_default();
    match first.strip_prefix("#!") {
        Some(command) => command.split([' ', '\t', '/']).any(|word| matches!(word, "bash" | "sh")),
        None => mime::cloud_init_type(script).is_none(),
    }
}
