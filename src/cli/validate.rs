//! `drover validate`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::api::{Access, DEFAULT_NAME};
use crate::manifest::{self, Manifests};
use crate::resolve;

/// The manifests that a command works on.
#[derive(Debug, clap::Args)]
pub struct Files {
    /// Files, folders, or - for standard input. A file may have up to 8 MiB and 64 levels of nesting
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
    /// The namespace of groups that name none
    #[arg(short, long, default_value = DEFAULT_NAME)]
    namespace: String,
}

impl Files {
    pub fn read(&self) -> anyhow::Result<Manifests> {
        let manifests = manifest::load(&self.paths, &self.namespace)?;
        for file in &manifests.empty_files {
            output::note(format_args!(
                "warning: {file} holds no object; if it held a group, a tool that prunes will delete that group"
            ));
        }
        Ok(manifests)
    }

    /// Reads the files, and warns of what may be a mistake, or cannot be checked without a management cluster.
    pub fn load(&self) -> anyhow::Result<Manifests> {
        let manifests = self.read()?;
        for name in manifests.missing_clusters() {
            output::note(format_args!(
                "warning: TargetCluster {name} is not among the files, so its defaults and grants were not applied"
            ));
        }
        for (name, cluster) in &manifests.clusters {
            if cluster.spec.access == Access::Open && !cluster.spec.grants.is_empty() {
                output::note(format_args!(
                    "warning: the grants of TargetCluster {name} limit nothing until access is Granted"
                ));
            }
        }
        for loaded in &manifests.groups {
            for warning in resolve::warnings(&loaded.group) {
                output::note(format_args!("warning: {}", loaded.origin.blame(warning)));
            }
        }
        Ok(manifests)
    }
}

pub fn run(files: &Files) -> anyhow::Result<ExitCode> {
    let manifests = files.load()?;
    let valid = match manifests.clusters.len() + manifests.groups.len() {
        1 => "1 object is valid".to_owned(),
        count => format!("{count} objects are valid"),
    };
    match manifests.skipped {
        0 => output::print_line(valid)?,
        skipped => output::print_line(format_args!("{valid}; skipped {skipped} of other kinds"))?,
    }
    Ok(ExitCode::SUCCESS)
}
