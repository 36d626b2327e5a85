//! `drover crds`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::output;
use crate::api::Definition;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write one file for each kind into this folder
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Write JSON Schemas, for editors and kubeconform, in place of the CRDs
    #[arg(long, requires = "output_dir")]
    json_schema: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    for definition in Definition::all() {
        let (name, text) = if args.json_schema {
            // The name that kubeconform looks for.
            (format!("{}_v1alpha1.json", definition.kind().to_lowercase()), format!("{:#}\n", definition.json_schema()))
        } else {
            (format!("{}.yaml", definition.plural()), format!("---\n{}", definition.to_yaml()?))
        };
        match &args.output_dir {
            Some(folder) => fs::create_dir_all(folder)
                .and_then(|()| fs::write(folder.join(&name), text))
                .with_context(|| format!("cannot write {name} in {}", folder.display()))?,
            None => output::print_document(text)?,
        }
    }
    Ok(ExitCode::SUCCESS)
}
