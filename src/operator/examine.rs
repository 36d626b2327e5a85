//! Observe and plan, changing nothing. The operator and `drover plan` both come this way.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::link::Link;
use crate::aws::Freshness;
use crate::model::{AwsAuthMap, Cloud, Target};
use crate::plan::{self, Plan, Reason, Request, Verdict};
use crate::status::Failure;

pub struct Examined {
    pub plan: Plan,
    pub cloud: Cloud,
    /// Why the plan was made without the cluster's own API.
    pub blind: Option<Failure>,
    target: Option<Target>,
}

impl Examined {
    /// Plans again with a newer aws-auth, and all else as it was read.
    pub fn replan(&mut self, request: &Request, aws_auth: Option<AwsAuthMap>) {
        if let Some(target) = &mut self.target {
            target.aws_auth = aws_auth;
            self.plan = plan::plan(request, &self.cloud, Some(target));
        }
    }

    /// When the group's AMI was made. Most of EKS's releases end in their date.
    pub fn image_made(&self) -> Option<Timestamp> {
        let facts = &self.plan.facts;
        let listed = facts.ami_id.as_ref().and_then(|id| self.cloud.catalog.images.get(id)?.created);
        listed.or_else(|| {
            let (_, day) = facts.release_version.as_ref()?.rsplit_once('-')?;
            let day = ["%Y%m%d", "%Y.%m.%d"].into_iter().find_map(|format| Date::strptime(format, day).ok())?;
            Some(day.to_zoned(TimeZone::UTC).ok()?.timestamp())
        })
    }
}

pub async fn examine(link: &Link, request: &Request, freshness: Freshness) -> Result<Examined, Failure> {
    let mut cloud = link.aws.observe(request, freshness).await?;
    let target = look_inside(link, request, &cloud, freshness).await;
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
    Ok(Examined { plan, cloud, blind: target.as_ref().err().cloned(), target: target.ok() })
}

async fn look_inside(link: &Link, request: &Request, cloud: &Cloud, freshness: Freshness) -> Result<Target, Failure> {
    let profiles = plan::profiles_to_drain(request, cloud).into_iter().collect();
    let (target, instances) = (link.target.clone()?, cloud.instance_ids());
    Ok(match freshness {
        Freshness::Cached => target.observe(&instances, &profiles).await?,
        Freshness::Fresh => target.observe_fresh(&instances, &profiles).await?,
    })
}
