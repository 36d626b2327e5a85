//! Which instances are drained first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::annotation::{is_cordoned, is_draining};
use crate::model::Instance;
use crate::plan::Context;

/// Chooses up to `capacity` of the candidates: those that were chosen before, then those that are not Ready, then the
/// oldest of the fullest zone, so that Auto Scaling finds nothing to rebalance (ASG-13).
pub fn choose<'a>(cx: &Context<'_>, candidates: &[&'a Instance], mut capacity: i32) -> Vec<&'a Instance> {
    let mut in_zone = BTreeMap::<&str, i32>::new();
    candidates.iter().for_each(|instance| *in_zone.entry(&instance.zone).or_default() += 1);
    let (mut left, mut chosen) = (candidates.to_vec(), Vec::new());
    loop {
        let rank = |instance: &'a Instance| {
            let crowding = Reverse(in_zone.get(instance.zone.as_str()).copied());
            let chosen_before = (!is_draining(cx, instance), !is_cordoned(cx, instance));
            (chosen_before, cx.is_ready(instance), crowding, instance.launched(), &instance.id)
        };
        let fitting = left.iter().enumerate().filter(|(_, instance)| instance.weight <= capacity);
        let Some((index, _)) = fitting.min_by_key(|(_, instance)| rank(instance)) else { return chosen };
        let next = left.swap_remove(index);
        capacity -= next.weight;
        *in_zone.entry(&next.zone).or_default() -= 1;
        chosen.push(next);
    }
}
