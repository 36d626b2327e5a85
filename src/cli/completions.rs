//! `drover completions`.

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "drover", &mut script);
    output::print_document(String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
