//! Deletes the orphans that were named, or none of them if any is still in use.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow, bail};

use super::{Found, Orphan};
use crate::api::iam_name;
use crate::aws::{Freshness, ResourceKind};
use crate::cli::output;
use crate::inputs::request::RequestBuilder;
use crate::model::{AwsState, AwsStep, ClusterQuery, IamStep, PodHost, Step};
use crate::plan;

enum Removal {
    Aws(AwsStep),
    Iam(IamStep),
}

pub async fn named(found: &[Found], names: &[String], owner: &str) -> anyhow::Result<()> {
    let all = found.iter().flat_map(|found| found.orphans.iter().map(move |orphan| (found, orphan)));
    let chosen: Vec<_> = all.filter(|(_, orphan)| names.contains(&orphan.resource.name)).collect();
    for name in names {
        let clusters = chosen.iter().filter(|(_, orphan)| orphan.resource.name == *name);
        match clusters.map(|(found, _)| &found.clients.arn).collect::<BTreeSet<_>>().len() {
            0 => bail!("{name} is not an orphan, so nothing was deleted; `drover orphans` lists them"),
            1 => {}
            _ => bail!("several clusters have an orphan called {name}; choose one with --cluster"),
        }
    }
    let mut removals = Vec::new();
    for (found, orphan) in chosen {
        let refusal = || format!("{} cannot go, so nothing was deleted", orphan.resource.name);
        removals.extend(steps(found, orphan, owner).await.with_context(refusal)?.into_iter().map(|it| (found, it)));
    }
    for (found, removal) in removals {
        let step = match removal {
            Removal::Aws(step) => found.clients.aws.execute(&step).await.map(|()| Step::Aws(step)),
            Removal::Iam(step) => found.clients.aws.execute_iam(&step).await.map(|()| Step::Iam(step)),
        };
        output::print_line(step?)?;
    }
    Ok(())
}

async fn steps(found: &Found, orphan: &Orphan, owner: &str) -> anyhow::Result<Vec<Removal>> {
    let (clients, name) = (&found.clients, orphan.resource.name.clone());
    let request = RequestBuilder { owner, cluster: &found.cluster, cluster_arn: &clients.arn, groups: &[] }
        .request(&orphan.group);
    let aws_state = clients.aws.observe(&request, Freshness::Fresh).await?;
    let instances = aws_state.revisions.iter().filter(|it| it.name == name).flat_map(|it| it.all_instances()).count();
    let instances = instances.max(orphan.resource.instances);
    if instances > 0 {
        bail!("it has {instances} instance(s); apply its object again and delete that, which drains them");
    }
    Ok(match orphan.resource.kind {
        ResourceKind::ManagedGroup => vec![Removal::Aws(AwsStep::DeleteManagedGroup { name })],
        ResourceKind::ScalingGroup => vec![Removal::Aws(AwsStep::DeleteScalingGroup { name })],
        ResourceKind::FargateProfile => {
            let target = clients.target.as_ref().map_err(|why| anyhow!("{why}"))?;
            let mut seen = target.observe(&[]).await?;
            target.read_more(ClusterQuery::of_hosts([PodHost::Profile(name.clone())]), &mut seen).await?;
            if seen.pods.values().any(|pods| !pods.is_empty()) {
                bail!("it runs pods; apply its object again and delete that, which drains them");
            }
            vec![Removal::Aws(AwsStep::DeleteFargateProfile { name })]
        }
        ResourceKind::Template => {
            let (id, groups) = (orphan.resource.id.clone(), clients.aws.inventory().await?.revisions);
            if let Some(user) = groups.iter().find(|group| group.template().is_some_and(|template| template.id == id)) {
                bail!("{} launches from it", user.name);
            }
            vec![Removal::Aws(AwsStep::DeleteTemplate { id })]
        }
        ResourceKind::AccessEntry => {
            ensure_unused(found, &aws_state, &name).await?;
            vec![Removal::Iam(IamStep::DeleteAccessEntry { principal_arn: name })]
        }
        ResourceKind::InstanceProfile => {
            let live = aws_state.access.profiles.iter().find(|it| it.name == name).context("IAM does not show it")?;
            if let Some(role) = &live.role_arn {
                ensure_unused(found, &aws_state, role).await?;
            }
            plan::delete_profile(live).map(Removal::Iam).collect()
        }
        ResourceKind::Role => {
            let holders = ensure_unused(found, &aws_state, &name).await?;
            if let Some(foreign) =
                holders.iter().find(|name| aws_state.access.profiles.iter().all(|it| it.name != **name))
            {
                bail!("the instance profile {foreign} holds it");
            }
            let live = aws_state.access.roles.iter().find(|role| role.name == name).context("IAM does not show it")?;
            ensure_unmapped(found, &aws_state, &live.arn).await?;
            plan::delete_role(live).map(Removal::Iam).collect()
        }
    })
}

/// An entry that outlived its role would admit, as any node, whoever next made a role of that name.
async fn ensure_unmapped(found: &Found, aws_state: &AwsState, role_arn: &str) -> anyhow::Result<()> {
    if !aws_state.cluster.reads_aws_auth() {
        return Ok(());
    }
    let aws_auth = found.clients.target.as_ref().map_err(|why| anyhow!("{why}"))?.aws_auth().await?;
    if plan::is_in_aws_auth(aws_auth.as_ref(), role_arn).map_err(|stall| anyhow!(stall.message))? {
        bail!(
            "the ConfigMap kube-system/aws-auth still maps it; remove its entry from mapRoles, or apply its object \
             again and delete that"
        );
    }
    Ok(())
}

/// Takes a role's name or ARN, and returns the instance profiles that hold it.
async fn ensure_unused(found: &Found, aws_state: &AwsState, role: &str) -> anyhow::Result<Vec<String>> {
    let name = iam_name(role);
    let uses = found
        .clients
        .aws
        .role_uses(aws_state, &BTreeSet::from([name.to_owned()]))
        .await?
        .remove(name)
        .unwrap_or_default();
    match uses.users.first() {
        Some(user) => bail!("{} runs as the role {name}", user.resource),
        None => Ok(uses.profiles),
    }
}
