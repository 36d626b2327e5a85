//! `drover abandon`.

use std::process::ExitCode;

use anyhow::{Context, bail};
use kube::Client;

use super::connection::Connection;
use super::selection::Selection;
use super::{live, output};
use crate::api::ABANDON_ANNOTATION;
use crate::inputs::management;
use crate::inputs::objects::{StoredGroup, cluster_resource};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "To abandon a cluster with all its groups, name it as tc/NAME. Nothing goes until it is deleted."
)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Why, for the annotation and the event
    #[arg(long, default_value = "asked for with drover abandon", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if !args.selection.is_named() && !args.selection.all {
        bail!("name the groups to abandon, such as ng/web, or a cluster as tc/NAME, or pass --all");
    }
    let client = args.connection.client().await?;
    let annotation = (ABANDON_ANNOTATION, args.reason.as_str());
    if let Some(name) = args.selection.named_cluster()? {
        abandon_cluster(&client, name, annotation).await?;
    } else {
        let groups = args.selection.find(&client).await?;
        if groups.is_empty() {
            bail!("there is no group here; choose a namespace with -n, or pass -A");
        }
        for group in &groups {
            let object = group.object.object_ref();
            let api = live::api_of(&client, &object);
            live::annotate(&api, &object.name, None, annotation)
                .await
                .with_context(|| format!("cannot annotate {object}"))?;
            report(group)?;
        }
    }
    output::note("AWS goes on billing what stays. `drover orphans` lists it, once the account can be reached.");
    Ok(ExitCode::SUCCESS)
}

async fn abandon_cluster(client: &Client, name: &str, annotation: (&str, &str)) -> anyhow::Result<()> {
    // The groups are read first, since they may be gone a moment after the annotation.
    let groups = live::groups(client, None).await.map_err(live::explain)?;
    let api = management::api(client, &cluster_resource(), None);
    live::annotate(&api, name, None, annotation)
        .await
        .with_context(|| format!("cannot annotate TargetCluster {name}"))?;
    output::print_line(format_args!(
        "TargetCluster/{name}: abandoned; once it is deleted, it waits for none of its groups"
    ))?;
    groups.iter().filter(|group| group.object.cluster() == name).try_for_each(report)
}

fn report(group: &StoredGroup) -> anyhow::Result<()> {
    let when = if group.object.meta().deletion_timestamp.is_some() { "now" } else { "once it is deleted" };
    let (object, stays) = (group.object.object_ref(), group.status.facts.what_stays());
    output::print_line(format_args!("{object}: abandoned; the operator lets it go {when}, and {stays}"))
}
