//! `drover roll`.

use std::process::ExitCode;

use anyhow::{Context, bail};
use jiff::Timestamp;

use super::connection::Connection;
use super::live;
use super::output;
use super::selection::Selection;
use crate::api::{Kind, ROLL_ANNOTATION};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if !args.selection.is_named() && !args.selection.all {
        bail!("name the groups to roll, such as ng/web, or pass --all");
    }
    let client = args.connection.client().await?;
    let found = args.selection.find(&client).await?;
    let (profiles, groups): (Vec<_>, Vec<_>) =
        found.iter().map(|group| group.object.object_ref()).partition(|object| object.kind == Kind::FargateProfile);
    if let Some(profile) = profiles.first().filter(|_| args.selection.is_named()) {
        bail!("{profile} has no nodes to replace; restart its pods with `kubectl rollout restart`");
    }
    if groups.is_empty() {
        bail!("there is no node group here; choose a namespace with -n, or pass -A");
    }
    let request = format!("{:.3}", Timestamp::now());
    for object in groups {
        live::annotate(&live::api_of(&client, &object), &object.name, None, (ROLL_ANNOTATION, &request))
            .await
            .with_context(|| format!("cannot annotate {object}"))?;
        output::print_line(format_args!("{object}: roll requested"))?;
    }
    output::note("A roll waits for approval, windows and maxGroups like any other change that replaces nodes.");
    Ok(ExitCode::SUCCESS)
}
