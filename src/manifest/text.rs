//! A file's text, in the encodings that editors and shells write.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::Problem;

const MAX_MIB: u64 = 8;

/// Reads UTF-8, or UTF-16 with a byte order mark, from a file, or from standard input for `-`.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String, Problem> {
    let limit = max_mib << 20;
    let source: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| unreadable(path, &error))?)
    };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > limit {
        return Err(Problem::in_file(name_of(path), format!("it is larger than {max_mib} MiB"), "split it"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let refuse = |at: usize, problem: &str| {
        let line = text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
        Err(Problem::in_file(format!("{}:{line}", name_of(path)), problem, "save it as UTF-8"))
    };
    // A YAML parser would take a NUL for the end of the file.
    if let Some(at) = text.find('\0') {
        return refuse(at, "this is not UTF-8 text: it has NUL bytes, as UTF-16 with no byte order mark does");
    }
    if is_malformed {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return refuse(at, "this is not UTF-8 or UTF-16 text");
    }
    Ok(text.into_owned())
}

pub(super) fn read_manifest(path: &Path) -> Result<String, Problem> {
    read_text(path, MAX_MIB)
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::in_file(name_of(path), format!("it cannot be read: {error}"), "check the path and its permissions")
}
