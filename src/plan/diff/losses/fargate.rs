//! A successor's name sorts before its predecessor's, and so may sort before another profile's too (FG-8).

use crate::api::{FargateSelector, Kind};
use crate::model::{Revision, Unmanaged};
use crate::plan::desired::DesiredState;
use crate::plan::{Context, revision};

/// The profiles whose pods the successor would get, though the old profile did not.
pub fn overtaken(cx: &Context<'_>, next: &DesiredState<'_>, old: &Revision) -> Vec<Unmanaged> {
    let identity = &cx.request.identity;
    let Some(name) = identity.profile_name_before(revision::next_number(&[old]), &old.name) else { return Vec::new() };
    let profiles = cx.aws.peers.iter().filter(|it| it.kind == Kind::FargateProfile && !identity.owns(&it.tags));
    let between = profiles.filter(|peer| name < peer.name && peer.name < old.name);
    let shares_pods = |theirs: &FargateSelector| next.selectors().iter().any(|ours| ours.overlaps(theirs));
    between
        .filter(|peer| peer.selectors.iter().any(shares_pods))
        .map(|peer| {
            let effect = format!("{name} sorts first, and gets the new pods that both select");
            Unmanaged::new(format!("its place after the profile {}", peer.name), effect)
        })
        .collect()
}
