//! Argument strings as lists of words. Quotes group words, and nothing is ever expanded.

use super::refusal;
use crate::api::{FieldError, Os};

/// The words of one of the two argument fields.
pub(super) fn of_field(os: Os, field: &str, text: Option<&str>) -> Result<Vec<String>, FieldError> {
    split(os, text.unwrap_or_default())
        .ok_or_else(|| refusal(field, "a quote is not closed, or a backslash ends the text", "fix the quoting"))
}

pub(super) fn split(os: Os, text: &str) -> Option<Vec<String>> {
    if os == Os::Windows {
        return split_windows(text);
    }
    // shlex reads a line continuation between two words as an empty word.
    shlex::split(&text.replace("\r\n", "\n").replace(" \\\n", " "))
}

/// As PowerShell reads literals: a backslash is part of a path, and a doubled quote stands for itself.
fn split_windows(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut open = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match open {
            Some(quote) if c == quote && chars.next_if_eq(&quote).is_none() => open = None,
            None if c == '"' || c == '\'' => {
                open = Some(c);
                word.get_or_insert_default();
            }
            None if c.is_whitespace() || (c == '`' && chars.peek().is_some_and(|next| matches!(next, '\r' | '\n'))) => {
                words.extend(word.take());
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    open.is_none().then_some(words)
}

/// The inverse of [`split`]. Its output is hashed to decide whether nodes roll, so it must never change, which no
/// quoting library promises. Double quotes, because bootstrap.sh wraps the kubelet's arguments in single ones.
pub(super) fn join(os: Os, words: &[String]) -> Option<String> {
    let quote = |word: &String| {
        let special = |c: char| c.is_whitespace() || matches!(c, '"' | '\'') || (c == '\\' && os != Os::Windows);
        if !word.is_empty() && !word.starts_with('#') && !word.contains(special) {
            word.clone()
        } else if os == Os::Windows {
            format!("\"{}\"", word.replace('"', "\"\""))
        } else {
            format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))
        }
    };
    (!words.is_empty()).then(|| words.iter().map(quote).collect::<Vec<_>>().join(" "))
}

/// `--name=value` as its two halves.
pub(super) fn option(word: &str) -> (&str, Option<&str>) {
    word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)))
}

/// The flags, with their values, that a shell would pass on as they stand. Substitutions may span several words.
pub(super) fn literal_flags(words: Vec<String>) -> Vec<String> {
    let mut flags: Vec<Vec<String>> = Vec::new();
    let (mut depth, mut in_backticks) = (0_usize, false);
    for word in words {
        let starts_flag = depth == 0 && !in_backticks && word.starts_with(['-', '$']);
        depth = (depth + word.matches("$(").count()).saturating_sub(word.matches(')').count());
        in_backticks ^= word.matches('`').count() % 2 == 1;
        match flags.last_mut() {
            Some(flag)
                if !starts_flag || (word.starts_with('$') && matches!(&flag[..], [name] if !name.contains('='))) =>
            {
                flag.push(word);
            }
            _ => flags.push(vec![word]),
        }
    }
    flags.into_iter().filter(|flag| !flag.iter().any(|word| word.contains(['$', '`']))).flatten().collect()
}
