//! Writing to the terminal. `println!` panics when the reader has gone, as `head` does.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::Context;

/// Writes to standard output, adding nothing. A reader that stops early is no error.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a line to standard error.
pub fn note(line: impl Display) {
    writeln!(std::io::stderr(), "{line}").ok();
}

/// Like `print`, but drops the styles unless a terminal wants them, as NO_COLOR and CLICOLOR_FORCE say.
pub fn print_styled(text: &str) -> anyhow::Result<()> {
    match anstream::AutoStream::choice(&std::io::stdout()) {
        anstream::ColorChoice::Never => print(anstream::adapter::strip_str(text)),
        _ => print(text),
    }
}
