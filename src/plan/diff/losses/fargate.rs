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
    let shares_pods = |theirs: &FargateSelector| next.selectors().iter().any(|ours| overlap(ours, theirs));
    between
        .filter(|peer| peer.selectors.iter().any(shares_pods))
        .map(|peer| {
            let effect = format!("{name} sorts first, and gets the new pods that both select");
            Unmanaged::new(format!("its place after the profile {}", peer.name), effect)
        })
        .collect()
}

/// Whether one pod could match both selectors.
fn overlap(one: &FargateSelector, other: &FargateSelector) -> bool {
    let agree = |(key, value): (&String, &String)| other.labels.get(key).is_none_or(|theirs| intersect(value, theirs));
    intersect(&one.namespace, &other.namespace) && one.labels.iter().all(agree)
}

/// Whether some text matches both patterns, in which `*` and `?` are wildcards.
fn intersect(one: &str, other: &str) -> bool {
    let (one, other): (Vec<_>, Vec<_>) = (one.chars().collect(), other.chars().collect());
    let (mut pending, mut seen) = (vec![(0, 0)], std::collections::BTreeSet::new());
    while let Some((i, j)) = pending.pop() {
        if !seen.insert((i, j)) {
            continue;
        }
        match (one.get(i), other.get(j)) {
            (None, None) => return true,
            // A `*` matches nothing, or takes in the other pattern's next character.
            (Some('*'), Some(_)) | (Some(_), Some('*')) => pending.extend([(i + 1, j), (i, j + 1)]),
            (Some('*'), None) => pending.push((i + 1, j)),
            (None, Some('*')) => pending.push((i, j + 1)),
            (Some(a), Some(b)) if a == b || *a == '?' || *b == '?' => pending.push((i + 1, j + 1)),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::intersect;

    #[test]
    fn patterns_intersect_if_one_text_matches_both() {
        for (one, other) in [("a", "a"), ("*", "billing"), ("team-*", "*-prod"), ("a?c", "ab*"), ("", "*")] {
            assert!(intersect(one, other) && intersect(other, one), "{one} {other}");
        }
        for (one, other) in [("a", "b"), ("team-*", "prod-*"), ("?", "ab"), ("*a", "*b"), ("a?", "a")] {
            assert!(!intersect(one, other) && !intersect(other, one), "{one} {other}");
        }
    }
}
