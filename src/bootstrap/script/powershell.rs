//! Reads PowerShell as far as its tokens show. Every branch, loop and function is in braces, so they tell what always
//! runs.

use std::sync::LazyLock;

use regex::Regex;

use super::{Reading, Runs, contains_in_any_case};
use crate::api::Os;
use crate::bootstrap::WINDOWS_SCRIPT;

/// Commands that cannot start a kubelet by themselves.
const INERT: &[&str] = &["set", "echo", "sleep", "mkdir", "date", "exit", "write-host", "write-output"];

/// A comment, here-string or `${` that is never closed takes the rest of the script. Otherwise each one would be a new
/// search to the end.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r#"(?xsi)
        (?<ignored> <\#.*?(?:\#>|\z) | \#[^\n]* | `\r?\n | </?powershell> )
        | @"\r?\n(?:"@|.*?(?:\n"@|\z)) | @'\r?\n(?:'@|.*?(?:\n'@|\z))   # here-strings
        | "(?:[^"`]|`.)*" | '[^']*'                                     # strings
        | && | [{};|\n]                                                 # punctuation
        | (?: \$\{[^}]*\}? | `[^\r\n] | [^\s{};|"'`] )+                 # words
    "#;
    Regex::new(pattern).ok()
});

struct Command<'a> {
    tokens: Vec<&'a str>,
    runs: Runs,
}

pub fn read(script: &str) -> Reading {
    let mut reading = Reading::default();
    // EKS's own examples keep the script's path in a variable.
    let names_script = contains_in_any_case(script, WINDOWS_SCRIPT);
    for Command { tokens, runs } in commands(script) {
        let runs = if reading.exits { Runs::Unknown } else { runs };
        let (is_call, name) = match tokens.as_slice() {
            ["&" | ".", name, ..] => (true, name.trim_matches(['"', '\''])),
            [name, ..] => (false, *name),
            [] => continue,
        };
        let name = name.to_ascii_lowercase();
        let is_script = |word: &str| word.to_ascii_lowercase().ends_with(&WINDOWS_SCRIPT.to_ascii_lowercase());
        let shows_join = |word: &&str| word.eq_ignore_ascii_case("-EKSClusterName") || is_script(word);
        if (is_script(&name) && !name.contains('=')) || (is_call && names_script && tokens.iter().any(shows_join)) {
            reading.os = Some(Os::Windows);
            reading.add_join(runs);
        }
        let substitutes = tokens.iter().any(|token| token.contains(['(', '{', '`']));
        reading.opaque |= substitutes || !INERT.contains(&name.as_str());
        reading.exits |= name == "exit" && runs == Runs::Always;
    }
    reading
}

/// Splits a script at line ends, `;`, `|` and `&&`, without its comments.
fn commands(script: &str) -> Vec<Command<'_>> {
    let mut commands: Vec<Command<'_>> = Vec::new();
    let mut depth = 0_usize;
    let (mut starts_command, mut is_chained) = (true, false);
    for found in TOKEN.iter().flat_map(|pattern| pattern.captures_iter(script)) {
        match found.get_match().as_str() {
            _ if found.name("ignored").is_some() => {}
            "\n" | ";" => starts_command = true,
            "|" | "&&" => (starts_command, is_chained) = (true, true),
            token => {
                if starts_command {
                    let runs = if depth == 0 && !is_chained { Runs::Always } else { Runs::Sometimes };
                    commands.push(Command { tokens: Vec::new(), runs });
                    (starts_command, is_chained) = (false, false);
                }
                match token {
                    "{" => depth += 1,
                    "}" => depth = depth.saturating_sub(1),
                    _ => {}
                }
                if let Some(command) = commands.last_mut() {
                    command.tokens.push(token);
                }
            }
        }
    }
    commands
}
