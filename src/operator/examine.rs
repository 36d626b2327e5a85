//! Observe and plan, changing nothing. The operator and `drover plan` both come this way.

use super::link::Link;
use crate::aws::Freshness;
use crate::plan::status::Failure;
use crate::plan::world::{Cloud, Target};
use crate::plan::{self, Plan, Reason, Request, Verdict};

pub struct Examined {
    pub plan: Plan,
    pub cloud: Cloud,
    /// Why the plan was made without the cluster's own API.
    pub blind: Option<Failure>,
}

pub async fn examine(link: &Link, request: &Request, freshness: Freshness) -> Result<Examined, Failure> {
    let mut cloud = link.aws.observe(request, freshness).await?;
    let target = look_inside(link, request, &cloud).await;
    let seen = target.as_ref().ok();
    let leaving = plan::roles_to_release(request, &cloud, seen.and_then(|target| target.aws_auth.as_ref()));
    if !leaving.is_empty() {
        cloud.access.uses = link.aws.role_uses(&cloud, &leaving).await?;
    }
    let mut plan = plan::plan(request, &cloud, seen);
    // The planner knows only that it could not see.
    if let (Verdict::Stalled(stall), Err(failure)) = (&mut plan.verdict, &target)
        && stall.reason == Reason::TargetUnreachable
    {
        stall.clone_from(&failure.stall);
    }
    Ok(Examined { plan, cloud, blind: target.err() })
}

async fn look_inside(link: &Link, request: &Request, cloud: &Cloud) -> Result<Target, Failure> {
    let profiles = plan::profiles_to_drain(request, cloud).into_iter().collect();
    Ok(link.target.clone()?.observe(&cloud.instance_ids(), &profiles).await?)
}
