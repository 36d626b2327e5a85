//! Writing to the terminal. `println!` panics when the reader has gone, as `head` does.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use comfy_table::{Table, presets};

pub const BOLD: Style = Style::new().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Writes to standard output, adding nothing. A reader that stops early is no error.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    offer(text).map(drop)
}

/// Like `print`, and tells whether the reader is still there.
pub fn offer(text: impl Display) -> anyhow::Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Writes a line to standard error.
pub fn note(line: impl Display) {
    writeln!(std::io::stderr(), "{line}").ok();
}

pub fn print_styled(text: &str) -> anyhow::Result<()> {
    print(styled(text))
}

/// Drops the styles unless a terminal wants them, as NO_COLOR and CLICOLOR_FORCE say.
pub fn styled(text: &str) -> String {
    match anstream::AutoStream::choice(&std::io::stdout()) {
        anstream::ColorChoice::Never => anstream::adapter::strip_str(text).to_string(),
        _ => text.to_owned(),
    }
}

/// Manifests and AWS can hold anything, and that must not steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', " ")
}

/// Columns as kubectl lays them out.
pub fn table(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.to_vec()).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt() + "\n"
}
