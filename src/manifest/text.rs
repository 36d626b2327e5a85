//! A file's text, in the encodings that editors and shells write.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::Problem;

const MAX_MIB: u64 = 8;

/// Reads UTF-8 or UTF-16 from a file, or from standard input for `-`.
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
    decode(&bytes).map_err(|line| {
        Problem::in_file(format!("{}:{line}", name_of(path)), "this is not UTF-8 or UTF-16 text", "save it as UTF-8")
    })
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

/// Fails with the line at which the text stops making sense.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    // Without a byte order mark, the first character is ASCII and its zero byte shows the order.
    let (text, is_whole) = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => {
            let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            (valid.to_owned(), valid.len() == bytes.len())
        }
    };
    // A YAML parser would take a NUL for the end of the file.
    let sound = text.split('\0').next().unwrap_or_default();
    if is_whole && sound.len() == text.len() {
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    } else {
        Err(sound.matches('\n').count() + 1)
    }
}

/// The text up to the first fault, and whether there is none.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text: String = char::decode_utf16(pairs.iter().copied().map(unit)).map_while(Result::ok).collect();
    let is_whole = odd.is_empty() && text.encode_utf16().count() == pairs.len();
    (text, is_whole)
}
