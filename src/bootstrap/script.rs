//! What can be told about a shell or PowerShell script without running it.

use std::sync::LazyLock;

use regex::Regex;

use super::{AL2_SCRIPT, WINDOWS_SCRIPT};
use crate::api::Os;

/// Commands that cannot start a kubelet by themselves.
const INERT: [&str; 20] = [
    "set",
    "echo",
    "printf",
    "export",
    "true",
    "sleep",
    "mkdir",
    "touch",
    "chmod",
    "chown",
    "sysctl",
    "modprobe",
    "yum",
    "dnf",
    "date",
    "exit",
    "write-host",
    "write-output",
    "<powershell>",
    "</powershell>",
];
/// Words that stand before the command itself.
const WRAPPERS: [&str; 12] =
    ["sudo", "bash", "sh", "/bin/bash", "/bin/sh", "/usr/bin/bash", "exec", "time", "source", ".", "&", "<powershell>"];

static HEREDOC: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?:^|[^<])<<-?\s*['"\\]?([A-Za-z_]\w*)"#).ok());

/// One simple command, split at spaces and without quotes.
struct Command<'a> {
    words: Vec<&'a str>,
    /// Not inside a branch, a loop or a function, as far as its layout shows.
    always_runs: bool,
}

/// How a script bears on joining a cluster.
#[derive(Default)]
pub(super) struct Reading {
    pub os: Option<Os>,
    /// Calls of a bootstrap script that run every time.
    pub certain_joins: usize,
    /// Calls that may or may not run, and `nodeadm init`.
    pub possible_joins: usize,
    /// It runs something that could join the cluster out of sight.
    pub opaque: bool,
    /// It always ends its shell, and with it whatever should follow.
    pub exits: bool,
}

pub(super) fn read(script: &str) -> Reading {
    let mut reading = Reading::default();
    // EKS's own examples keep the Windows script's path in a variable.
    let names_windows_script = script.to_ascii_lowercase().contains(&WINDOWS_SCRIPT.to_ascii_lowercase());
    for command in commands(script) {
        let is_prefix = |word: &&&str| WRAPPERS.contains(word) || word.starts_with('-') || is_assignment(word);
        let mut words = command.words.iter().skip_while(is_prefix);
        let name = words.next().map(|name| name.to_ascii_lowercase()).unwrap_or_default();
        let called = command.words.first() == Some(&"&");
        let mentions = |text: &str| command.words.iter().any(|word| word.to_ascii_lowercase().ends_with(text));
        let os = if name == AL2_SCRIPT {
            Some(Os::Al2)
        } else if (name.ends_with(&WINDOWS_SCRIPT.to_ascii_lowercase()) && !name.contains('='))
            || (called && names_windows_script && (mentions("-eksclustername") || mentions("eksbootstrap.ps1")))
        {
            Some(Os::Windows)
        } else {
            None
        };
        reading.os = reading.os.or(os);
        if os.is_some() && command.always_runs {
            reading.certain_joins += 1;
        } else if os.is_some() || (name.ends_with("nodeadm") && words.next() == Some(&"init")) {
            reading.possible_joins += 1;
        }
        let substitutes = command.words.iter().any(|word| word.contains("$(") || word.contains('`'));
        let harmless = INERT.contains(&name.as_str()) || command.words.iter().all(|word| is_assignment(word));
        reading.opaque |= (!harmless && command.words != ["<powershell>"]) || substitutes;
        reading.exits |= command.always_runs && name == "exit";
    }
    reading
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Leaves out comments and here-documents.
fn commands(script: &str) -> Vec<Command<'_>> {
    let mut commands = Vec::new();
    let mut depth = 0_usize;
    let mut heredoc_end = None;
    let mut continued = false;
    let mut quote = None;
    for line in script.lines() {
        if let Some(end) = heredoc_end {
            heredoc_end = (line.trim() != end).then_some(end);
            continue;
        }
        let mut conditional = line.starts_with([' ', '\t']);
        let carries_on = continued || quote.is_some();
        continued = line.trim_end().ends_with(['\\', '`', '|']) || line.trim_end().ends_with("&&");
        for (index, (text, separator)) in pieces(line, &mut quote).into_iter().enumerate() {
            let mut words: Vec<_> = text.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
            if let Some(Command { words: earlier, .. }) = commands.last_mut().filter(|_| carries_on && index == 0) {
                earlier.append(&mut words);
            }
            match words.first().copied() {
                Some("if" | "case" | "for" | "while" | "until") => depth += 1,
                Some("fi" | "esac" | "done") => depth = depth.saturating_sub(1),
                _ => {}
            }
            // PowerShell's `if (...) {` is closed by its brace alone.
            let opens_twice = words.first().is_some_and(|word| ["if", "for", "while"].contains(word))
                && words.get(1).is_some_and(|word| word.starts_with('('))
                && text.contains('{');
            depth += words.iter().filter(|word| word.ends_with('{')).count();
            depth = depth.saturating_sub(words.iter().filter(|word| **word == "}").count() + usize::from(opens_twice));
            if words.first().is_some_and(|word| ["if", "then", "else", "do"].contains(word)) {
                words.remove(0);
            }
            if !words.is_empty() {
                commands.push(Command { words, always_runs: depth == 0 && !conditional });
            }
            conditional |= separator != ';';
            if let Some(start) = HEREDOC.as_ref().and_then(|pattern| pattern.captures(text)?.get(1)) {
                heredoc_end = Some(start.as_str());
            }
        }
    }
    commands
}

/// Cuts a line at `;`, `|` and `&&` outside quotes, and ends it at a comment. Each piece comes with what follows it.
fn pieces<'a>(line: &'a str, quote: &mut Option<char>) -> Vec<(&'a str, char)> {
    let mut pieces = Vec::new();
    let (mut start, mut end) = (0, line.len());
    let mut previous = ' ';
    for (at, c) in line.char_indices() {
        match (*quote, c) {
            (Some('\''), '\'') => *quote = None,
            _ if previous == '\\' => {}
            (Some('"'), '"') => *quote = None,
            (None, '"' | '\'') => *quote = Some(c),
            (None, '#') if previous.is_whitespace() => {
                end = at;
                break;
            }
            (None, ';' | '|' | '&') if c != '&' || previous == '&' => {
                pieces.push((line.get(start..at).unwrap_or_default().trim_end_matches('&'), c));
                start = at + 1;
            }
            _ => {}
        }
        previous = if previous == '\\' { '_' } else { c };
    }
    pieces.push((line.get(start..end).unwrap_or_default(), ';'));
    pieces
}

/// Whether bash can run it: its first line asks for no other interpreter, nor for one of cloud-init's formats.
pub(super) fn is_shell(script: &str) -> bool {
    let first = script.lines().next().unwrap_or_default();
    match first.strip_prefix("#!") {
        Some(command) => command.split([' ', '\t', '/']).any(|word| matches!(word, "bash" | "sh")),
        None => !first.starts_with("#cloud-config"),
    }
}
