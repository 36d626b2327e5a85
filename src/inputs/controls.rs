//! Reads the annotations with which people pause, abort and promote changes.

use kube::api::ObjectMeta;

use super::objects::{StoredGroup, annotation};
use crate::api::{
    ABORT_ANNOTATION, GroupObject, PAUSED_ANNOTATION, PROMOTE_ANNOTATION, ROLL_ANNOTATION, ROLL_NODE_ANNOTATION,
    TargetCluster,
};
use crate::model::digest::digest;
use crate::plan::{Controls, Pause};
use crate::resolve::{elide, may_promote_itself};

const LONGEST_REASON: usize = 200;

pub fn of(object: &GroupObject, cluster: &TargetCluster) -> Controls {
    let (own, shared) = (object.meta(), &cluster.metadata);
    let may_promote = may_promote_itself(object, cluster);
    let pause_of = |meta, cluster| Some(Pause { reason: elide(pause_reason(meta)?, LONGEST_REASON), cluster });
    let own_promotions = if may_promote { listed(own, PROMOTE_ANNOTATION) } else { Vec::new() };
    Controls {
        pause: pause_of(own, None).or_else(|| pause_of(shared, shared.name.clone())),
        aborted: [listed(own, ABORT_ANNOTATION), listed(shared, ABORT_ANNOTATION)].concat(),
        promoted: [own_promotions, listed(shared, PROMOTE_ANNOTATION)].concat(),
        is_promoted_on_cluster: !may_promote,
    }
}

/// An empty reason pauses too. Someone who writes `false` does not mean to.
pub fn pause_reason(meta: &ObjectMeta) -> Option<&str> {
    meta.annotations.as_ref()?.get(PAUSED_ANNOTATION).map(String::as_str).filter(|reason| *reason != "false")
}

/// The entries of an annotation that holds a list.
pub fn listed(meta: &ObjectMeta, key: &str) -> Vec<String> {
    let entries = annotation(meta, key).unwrap_or_default().split(',').map(str::trim);
    entries.filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
}

/// Annotations move no generation, so the status says with this which ones it has seen.
pub fn requests_hash(meta: &ObjectMeta) -> Option<u32> {
    let mut requests =
        [ROLL_ANNOTATION, ABORT_ANNOTATION, PROMOTE_ANNOTATION].map(|key| annotation(meta, key)).to_vec();
    requests.extend(annotation(meta, ROLL_NODE_ANNOTATION).map(Some));
    requests.iter().any(Option::is_some).then(|| u32::from_str_radix(&digest(&requests, 8), 16).ok())?
}

pub fn has_seen_requests(group: &StoredGroup) -> bool {
    group.status.observed_requests == requests_hash(group.object.meta()).map(|hash| format!("{hash:08x}"))
}
