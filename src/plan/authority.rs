//! A new certificate authority of the cluster (EKS-37). Nodes that do not trust it are cut off once EKS activates it,
//! so drover makes a request to roll of its own. Any other change of nodes serves that request too.

use jiff::{SignedDuration, Timestamp};

use super::{Context, advice};
use crate::api::{NewAuthority, certificates_in_bundle};
use crate::bootstrap;
use crate::model::{Instance, Revision, TemplateData};

/// What a plan calls the difference.
pub const FIELD: &str = "certificateAuthority";
/// What a plan gives as its cause.
pub const CAUSE: &str = "a new certificate authority";
const REQUEST_PREFIX: &str = "certificate authority ";
/// From this long before the deadline, the roll starts without approval.
const UNAPPROVED_FROM: SignedDuration = SignedDuration::from_hours(14 * 24);
/// A window or the end of a freeze is awaited only if it leaves the roll this long.
const TIME_TO_ROLL: SignedDuration = SignedDuration::from_hours(3 * 24);

fn new_authority<'a>(cx: &Context<'a>) -> Option<&'a NewAuthority> {
    cx.aws.cluster.live()?.new_authority.as_ref()?.as_ref().ok()
}

pub fn deadline(cx: &Context<'_>) -> Option<Timestamp> {
    new_authority(cx)?.deadline
}

/// When the roll starts without approval.
pub fn unapproved_from(deadline: Timestamp) -> Timestamp {
    deadline.saturating_sub(UNAPPROVED_FROM).unwrap_or(deadline)
}

pub fn is_urgent(cx: &Context<'_>) -> bool {
    deadline(cx).is_some_and(|deadline| cx.request.now >= unapproved_from(deadline))
}

/// Whether the deadline is near, and the group has yet to finish a change that gives its nodes the new authority.
fn is_in_danger(cx: &Context<'_>) -> bool {
    let goes_back_to_old = |revision: &Revision| {
        let before = cx.aws.template_before_change(revision).filter(|_| cx.change_of_spec().is_some());
        before.is_some_and(|version| has_new_authority(cx, &version.data) == Some(false))
    };
    is_urgent(cx)
        && !has_outdated_template(cx)
        && cx.live_revisions().any(|revision| lacks_trust(cx, revision) || goes_back_to_old(revision))
}

/// Whether a change that waited until `time` might come too late for the group's nodes.
pub fn cannot_wait_until(cx: &Context<'_>, time: Timestamp) -> bool {
    deadline(cx).is_some_and(|deadline| deadline.duration_since(time) < TIME_TO_ROLL) && is_in_danger(cx)
}

/// Whether `autoUpdate` waits until the nodes have the new authority, since a bad image would roll that back too.
pub fn holds_auto_update(cx: &Context<'_>) -> bool {
    let Some(authority @ NewAuthority { deadline: Some(deadline), .. }) = new_authority(cx) else { return false };
    let since = unapproved_from(*deadline).max(authority.created);
    cx.change_of_spec().is_none_or(|record| record.started >= since) && is_in_danger(cx)
}

/// The id of the authority, if a request to roll is drover's own.
pub fn id_in(request: &str) -> Option<&str> {
    request.strip_prefix(REQUEST_PREFIX)
}

fn request_for(authority: &NewAuthority) -> String {
    format!("{REQUEST_PREFIX}{}", authority.id)
}

fn has_served(revision: &Revision, authority: &NewAuthority) -> bool {
    revision.stored().roll.as_ref().is_some_and(|served| served.contains(&request_for(authority)))
}

/// The request to roll, if `own` needs one and new nodes would be any different.
pub fn request(cx: &Context<'_>, own: &[&Revision]) -> Option<String> {
    let authority = new_authority(cx).filter(|_| !has_outdated_template(cx))?;
    // To a change that began before, the request would look like an edit.
    if cx.change_of_spec().is_some_and(|record| record.started < authority.created) {
        return None;
    }
    let is_needed = own.iter().any(|revision| lacks_trust(cx, revision))
        || cx.live_revisions().any(|revision| has_served(revision, authority));
    is_needed.then(|| request_for(authority))
}

/// Whether a template's user data has the new authority. It is `None` if it has neither of the cluster's, since EKS
/// adds them or the node asks for them as it boots.
fn has_new_authority(cx: &Context<'_>, data: &TemplateData) -> Option<bool> {
    let (cluster, authority) = (cx.aws.cluster.live()?, new_authority(cx)?);
    let embedded = bootstrap::embedded_certificates(data.user_data.as_deref()?);
    let has_any = !embedded.is_disjoint(&certificates_in_bundle(&cluster.certificate_authority));
    has_any.then(|| embedded.contains(&authority.certificate))
}

/// Whether the spec names a template of the user's, which holds only the old authority.
fn has_outdated_template(cx: &Context<'_>) -> bool {
    let template = cx.node_spec().and_then(|spec| cx.aws.existing_template(spec));
    template.is_some_and(|(_, _, data)| has_new_authority(cx, data) == Some(false))
}

pub fn lacks_trust(cx: &Context<'_>, revision: &Revision) -> bool {
    let Some(authority) = new_authority(cx) else { return false };
    let is_older = |instance: &Instance| instance.was_launched_before(authority.created);
    if revision.managed().is_none() {
        let has_it = |it: &Instance| has_new_authority(cx, &cx.aws.version(it.template.as_ref()?)?.data);
        return revision.instances().any(|instance| has_it(instance).map_or_else(|| is_older(instance), |has| !has));
    }
    let version = revision.template().and_then(|template| cx.aws.template_version(template));
    if let Some(has_it) = version.and_then(|(_, version)| has_new_authority(cx, &version.data)) {
        return !has_it;
    }
    // EKS gives a group the bundle when it creates or updates it. Once the authority is active, a later node that has
    // joined shows that someone has.
    let launches_old = revision.created < authority.created && !authority.is_active && !has_served(revision, authority);
    launches_old || revision.instances().any(is_older)
}

/// Gives EKS's deadline for as long as a node does not trust the new authority, whatever holds the roll.
pub fn warning(cx: &Context<'_>, live: &[&Revision]) -> Option<String> {
    let authority = match cx.aws.cluster.live()?.new_authority.as_ref().filter(|_| cx.node_spec().is_some())? {
        Ok(authority) => authority,
        Err(cause) => {
            return Some(format!("{FIELD}: the cluster has two, and it cannot be told which the nodes need: {cause}"));
        }
    };
    let fix = if has_outdated_template(cx) {
        "give launchTemplate a version whose user data has the cluster's present certificateAuthority.data"
    } else if live.iter().any(|revision| lacks_trust(cx, revision)) {
        &format!("let the group's plan go ahead, or if it has none, {}", advice::roll(&cx.request.identity.object))
    } else {
        return None;
    };
    let when = match authority.deadline {
        _ if authority.is_active => "is active already".to_owned(),
        Some(deadline) => format!("EKS may activate from {deadline:.0}"),
        None => "someone may activate at any time".to_owned(),
    };
    Some(format!("{FIELD}: the nodes do not trust {}, which {when}, and that cuts them off; {fix}", authority.id))
}
