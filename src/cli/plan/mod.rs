//! `drover plan`.

mod overlay;
pub mod show;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use kube::Client;

use self::overlay::{ClusterGroups, Live};
use self::show::Entry;
use super::connection::Connection;
use super::owner::Owner;
use super::validate::Files;
use super::{live, output};
use crate::api::ObjectRef;
use crate::aws::{Connector, Freshness};
use crate::inputs::clients::ClusterClients;
use crate::inputs::moves;
use crate::inputs::objects::StoredGroup;
use crate::inputs::observe::observe_and_plan;
use crate::inputs::request::RequestBuilder;
use crate::model::tags;
use crate::plan::{Deletion, Request};

const GROUPS_AT_ONCE: usize = 8;
const CHANGES: u8 = 2;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// How to print the plan
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    /// Show the deletion of groups that the files no longer hold
    #[arg(long)]
    prune: bool,
    /// With -o markdown, also show the lines of user data that were read from AWS. They may hold secrets
    #[arg(long)]
    show_live_user_data: bool,
    /// Exit with 2 if anything would change
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let manifests = args.files.read()?;
    let (client, live) = match Live::read(&args.connection, &manifests).await {
        Ok((client, live)) => (Some(client), live),
        Err(error) if args.connection.is_explicit() => return Err(error),
        Err(error) => {
            output::note(format_args!("note: planning from the files and AWS alone: {error:#}"));
            (None, Live::default())
        }
    };
    let connector = Connector::from_env().await?;
    let mut entries = Vec::new();
    for cluster_groups in overlay::by_cluster(manifests, live)? {
        let name = cluster_groups.name.clone();
        let planned = Box::pin(plan_cluster(args, &connector, client.as_ref(), cluster_groups)).await;
        entries.extend(planned.with_context(|| format!("TargetCluster {name}"))?);
    }
    entries.sort_by(|one, other| one.object.cmp(&other.object));
    match args.output {
        Format::Text => output::print(&show::text(&entries))?,
        Format::Json => output::print_document(serde_json::to_string_pretty(&entries)? + "\n")?,
        Format::Markdown => output::print(&show::markdown(&entries, args.show_live_user_data))?,
    }
    let refused: Vec<_> = entries.iter().filter(|entry| entry.refused).collect();
    for entry in &refused {
        output::note(format_args!("error: {}: {}", entry.object, entry.remark().unwrap_or_default()));
    }
    Ok(if !refused.is_empty() {
        ExitCode::FAILURE
    } else if args.detailed_exitcode && entries.iter().any(Entry::changes) {
        ExitCode::from(CHANGES)
    } else {
        ExitCode::SUCCESS
    })
}

async fn plan_cluster(
    args: &Args,
    connector: &Connector,
    client: Option<&Client>,
    cluster_groups: ClusterGroups,
) -> anyhow::Result<Vec<Entry>> {
    let clients = live::reach(connector, &cluster_groups.cluster, client).await?;
    let mut left_out = cluster_groups.left_out.clone();
    if client.is_none() && (args.prune || cluster_groups.is_in_files) {
        let strays = strays(&clients, &args.owner.id, &cluster_groups).await?;
        if !strays.is_empty() {
            let (count, name) = (strays.len(), &cluster_groups.name);
            let consequence = if args.prune { "their own deletionPolicy is unknown" } else { "they are not shown" };
            output::note(format_args!("warning: {count} group(s) of {name} are not among the files, so {consequence}"));
        }
        left_out.extend(strays.into_iter().filter(|_| args.prune));
    }
    let (pruned, kept): (Vec<_>, Vec<_>) =
        left_out.into_iter().partition(|group| args.prune && cluster_groups.covers(group));
    let groups: Vec<_> = cluster_groups.groups.iter().chain(&kept).cloned().collect();
    // A pruned group takes no part of a grant, and may still be what another one's `adopt.from` names.
    let is_named = |old: &&Arc<StoredGroup>| groups.iter().any(|group| moves::are_related(group, old));
    let known: Vec<_> = groups.iter().chain(pruned.iter().filter(is_named)).cloned().collect();
    let builder = RequestBuilder {
        owner: &args.owner.id,
        cluster: &cluster_groups.cluster,
        cluster_arn: &clients.arn,
        groups: &groups,
    };

    let shown = if cluster_groups.is_in_files { &groups } else { &cluster_groups.groups };
    let mut requests: Vec<_> = shown
        .iter()
        .chain(&pruned)
        .map(|group| Request { moves: moves::of(group, &cluster_groups.cluster, &known), ..builder.request(group) })
        .collect();
    for request in requests.iter_mut().skip(shown.len()) {
        request.deletion.get_or_insert(Deletion { since: Timestamp::now(), cascading: false });
    }
    let plans = futures::stream::iter(&requests).map(async |request| {
        let object = &request.identity.object;
        let observation =
            observe_and_plan(&clients, request, Freshness::Cached).await.map_err(|why| anyhow!("{object}: {why}"))?;
        anyhow::Ok((Entry::planned(object.clone(), observation.plan), observation.target_error))
    });
    let (entries, target_error): (Vec<_>, Vec<_>) = plans.buffered(GROUPS_AT_ONCE).try_collect().await?;
    if let Some(why) = target_error.into_iter().flatten().next() {
        output::note(format_args!(
            "note: changes to the nodes and aws-auth of {} are not shown: {why}",
            cluster_groups.name
        ));
    }
    Ok(entries)
}

/// The groups that AWS holds for this owner, and the files do not.
async fn strays(
    clients: &ClusterClients,
    owner: &str,
    cluster_groups: &ClusterGroups,
) -> anyhow::Result<Vec<Arc<StoredGroup>>> {
    let mut seen: Vec<ObjectRef> = cluster_groups.groups.iter().map(|group| group.object.object_ref()).collect();
    let mut strays = Vec::new();
    for resource in clients.aws.owned_groups(owner).await? {
        let runs = !resource.tags.contains_key(tags::RETAINED);
        let group = resource.tags.get(tags::OBJECT).and_then(|tag| live::group_from_tag(tag, &cluster_groups.name));
        if let Some(group) =
            group.filter(|it| runs && cluster_groups.covers(it) && !seen.contains(&it.object.object_ref()))
        {
            seen.push(group.object.object_ref());
            strays.push(Arc::new(group));
        }
    }
    Ok(strays)
}
