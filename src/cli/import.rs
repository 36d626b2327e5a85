//! `drover import`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::output;
use crate::aws::{ClusterAddress, Connector, Inventory};
use crate::import::{self, Live, SCRIPT_HEADER};
use crate::manifest;

const MAX_STATE_MIB: u64 = 4096;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
    /// The namespace to write into each group [default: none, so that kubectl chooses]
    #[arg(short, long, global = true, value_parser = namespace)]
    namespace: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
enum Source {
    /// From a state file, or the output of `terraform show -json`
    Terraform {
        /// The state, or - for standard input
        file: PathBuf,
        /// Write the `terraform state rm` commands that make Terraform forget the imported groups
        #[arg(long, value_name = "FILE")]
        state_rm: Option<PathBuf>,
    },
    /// From an eksctl ClusterConfig
    Eksctl {
        /// The config, or - for standard input
        file: PathBuf,
    },
    /// From a live cluster, which is only read
    Aws {
        /// The cluster's name in EKS
        #[arg(long, value_name = "NAME")]
        cluster: String,
        /// The cluster's region [default: as the AWS CLI would choose]
        #[arg(long)]
        region: Option<String>,
        /// Describe each group's machines in place of naming its launch template, so that drover generates one.
        /// Applying the manifest replaces the nodes
        #[arg(long)]
        generate_template: bool,
    },
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut script = None;
    let (origin, import) = match &args.source {
        Source::Terraform { file, state_rm } => {
            let origin = manifest::name_of(file);
            let (import, commands) =
                import::from_terraform(&manifest::read_text(file, MAX_STATE_MIB)?).context(origin.clone())?;
            script = state_rm.as_ref().map(|path| (path, commands));
            (origin, import)
        }
        Source::Eksctl { file } => {
            let origin = manifest::name_of(file);
            (origin.clone(), import::from_eksctl(manifest::read_documents(file)?).context(origin)?)
        }
        Source::Aws { cluster, region, generate_template } => (
            format!("cluster {cluster}"),
            import::from_live(read_live(cluster, region.clone()).await?, *generate_template),
        ),
    };
    import.warnings.lines().iter().for_each(|line| output::note(format_args!("warning: {line}")));
    ensure!(!import.groups.is_empty(), "{origin}: it has no node group or Fargate profile that can be imported");
    let manifests = import.to_yaml(args.namespace.as_deref())?;
    if let Some((path, commands)) = script {
        write_script(path, &commands).with_context(|| format!("--state-rm {}", path.display()))?;
    }
    output::print_document(manifests)?;
    Ok(ExitCode::SUCCESS)
}

async fn read_live(name: &str, region: Option<String>) -> anyhow::Result<Live> {
    let address = ClusterAddress { eks_name: name.to_owned(), region, ..ClusterAddress::default() };
    let inventory = Connector::from_env().await?.connect(&address, Duration::ZERO).await?.inventory().await?;
    let Inventory { cluster, subnets, revisions, templates, images } = inventory;
    Ok(Live { cluster, subnets, revisions, templates, images })
}

/// Writes the script. It overwrites only an earlier script, so that a mistyped argument cannot destroy the state file.
fn write_script(path: &Path, commands: &str) -> anyhow::Result<()> {
    if path.is_file() {
        let old = std::fs::read(path)?;
        let ours = old.is_empty() || old.starts_with(SCRIPT_HEADER.as_bytes());
        ensure!(ours, "the file exists, and this command did not write it; name another");
    }
    Ok(std::fs::write(path, commands)?)
}

fn namespace(name: &str) -> Result<String, &'static str> {
    import::is_name(name).then(|| name.to_owned()).ok_or("use at most 63 lower-case letters, digits and '-'")
}
