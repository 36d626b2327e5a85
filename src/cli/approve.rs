//! `drover approve`.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, bail};
use kube::Client;

use super::annotate::Annotated;
use super::connection::Connection;
use super::plan::entry::Entry;
use super::plan::show;
use super::selection::Selection;
use super::{live, output};
use crate::api::{APPROVE_ANNOTATION, Approval};
use crate::inputs::objects::{StoredCluster, StoredGroup};
use crate::plan::{APPROVED_ON_CLUSTER, Reason};
use crate::status::{READY, find};

#[derive(Debug, clap::Args)]
#[command(after_help = "With no group and no --all, it shows the plans that wait and approves nothing.")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Approve only if the plan has this id, as `drover plan` printed it
    #[arg(long)]
    id: Option<String>,
    /// Do not ask first; it asks only on a terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let client = args.connection.client().await?;
    let mut groups = args.selection.find(&client).await?;
    if !args.selection.is_named() {
        groups.retain(is_waiting);
    }
    if groups.is_empty() {
        output::note("No plan is waiting for approval.");
        return Ok(ExitCode::SUCCESS);
    }
    let clusters = live::visible_clusters(&client).await?;
    let mut plans = Vec::new();
    for group in &groups {
        let cluster = clusters.iter().find(|cluster| cluster.name() == group.object.cluster());
        let (id, entry) = pending(group, cluster, args.id.as_deref())?;
        output::print(&show::text_of(&entry))?;
        plans.push((group, cluster, id));
    }
    if !args.selection.is_named() && !args.selection.all {
        output::note("To approve, name a group or pass --all.");
        return Ok(ExitCode::SUCCESS);
    }
    if !args.yes && std::io::stdin().is_terminal() && !agrees()? {
        bail!("nothing was approved");
    }
    for (group, cluster, id) in plans {
        approve(&client, group, cluster, id).await?;
        output::print_line(format_args!("{}: plan {id} approved", group.object.object_ref()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn is_waiting(group: &StoredGroup) -> bool {
    group.reason() == Some(Reason::AwaitingApproval)
}

fn pending<'a>(
    group: &'a StoredGroup,
    cluster: Option<&StoredCluster>,
    expected: Option<&str>,
) -> anyhow::Result<(&'a str, Entry)> {
    let object = group.object.object_ref();
    let seen_cluster = group.status.observed_cluster_generation;
    if !group.has_current_status() || cluster.is_some_and(|cluster| cluster.object.metadata.generation != seen_cluster)
    {
        bail!("the operator has not planned the latest edit of {object} yet; try again in a moment");
    }
    let Some((id, plan)) = group.status.plan.as_ref().and_then(|plan| Some((plan.id.as_deref()?, plan))) else {
        bail!("{object} has no disruptive plan, so there is nothing to approve");
    };
    if let Some(expected) = expected.filter(|expected| *expected != id) {
        bail!("the plan of {object} is now {id}, not {expected}; look at it again with `drover approve`");
    }
    if cluster.is_none() && !is_waiting(group) {
        bail!(
            "{object} does not wait for approval now, and you cannot read TargetCluster {}, which may be where plan \
             {id} must be approved; try again when it says AwaitingApproval",
            group.object.cluster()
        );
    }
    Ok((id, Entry::reported(object, group.object.cluster(), plan)))
}

fn agrees() -> anyhow::Result<bool> {
    output::note("Approve? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

async fn approve(
    client: &Client,
    group: &StoredGroup,
    cluster: Option<&StoredCluster>,
    id: &str,
) -> anyhow::Result<()> {
    let object = group.object.object_ref();
    if !is_approved_on_cluster(group, cluster) {
        return Annotated::group(client, &object).add(APPROVE_ANNOTATION, id).await;
    }
    let name = group.object.cluster();
    Annotated::cluster(client, name).add(APPROVE_ANNOTATION, id).await.with_context(|| {
        format!(
            "plan {id} is not approved: TargetCluster {name} has approval Manual, so someone who may edit that object \
             must run `drover approve -n {} {}/{} --id {id}`",
            object.namespace, object.kind, object.name
        )
    })
}

/// A tenant may not be able to read the TargetCluster, and then only the group's status tells.
fn is_approved_on_cluster(group: &StoredGroup, cluster: Option<&StoredCluster>) -> bool {
    match cluster {
        Some(cluster) => cluster.object.spec.disruption.approval == Approval::Manual,
        None => find(&group.status.conditions, READY).is_some_and(|ready| ready.message.ends_with(APPROVED_ON_CLUSTER)),
    }
}
