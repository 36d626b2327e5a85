//! Which pods a Fargate profile's selector selects.

use super::{FargateSelector, Labels};

impl FargateSelector {
    pub fn selects(&self, namespace: &str, labels: &Labels) -> bool {
        let has =
            |(key, value): (&String, &String)| labels.iter().any(|it| intersect(key, it.0) && intersect(value, it.1));
        intersect(&self.namespace, namespace) && self.labels.iter().all(has)
    }

    /// Whether one pod could match both selectors.
    pub fn overlaps(&self, other: &Self) -> bool {
        let agree =
            |(key, value): (&String, &String)| other.labels.get(key).is_none_or(|theirs| intersect(value, theirs));
        intersect(&self.namespace, &other.namespace) && self.labels.iter().all(agree)
    }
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
