//! Which instances go first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{CORDONED, DRAINING};
use crate::model::Instance;
use crate::plan::Context;

pub fn is_started(cx: &Context<'_>, instance: &Instance) -> bool {
    cx.node(instance).is_some_and(|node| node.annotations.contains_key(DRAINING))
}

/// Up to `capacity` of the candidates: those already chosen, then those that serve nothing, then the oldest of the
/// fullest zone, so that Auto Scaling finds nothing to rebalance (ASG-13).
pub fn victims<'a>(cx: &Context<'_>, candidates: &[&'a Instance], mut capacity: i32) -> Vec<&'a Instance> {
    let mut in_zone = BTreeMap::<&str, i32>::new();
    candidates.iter().for_each(|instance| *in_zone.entry(&instance.zone).or_default() += 1);
    let (mut left, mut chosen) = (candidates.to_vec(), Vec::new());
    loop {
        let rank = |instance: &'a Instance| {
            let cordoned = cx.node(instance).is_some_and(|node| node.annotations.contains_key(CORDONED));
            let launched = instance.ec2.as_ref().map(|ec2| ec2.launched);
            let crowding = Reverse(in_zone.get(instance.zone.as_str()).copied());
            (!is_started(cx, instance), !cordoned, cx.is_ready(instance), crowding, launched, &instance.id)
        };
        let fitting = left.iter().enumerate().filter(|(_, instance)| instance.weight <= capacity);
        let Some((index, _)) = fitting.min_by_key(|(_, instance)| rank(instance)) else { return chosen };
        let victim = left.swap_remove(index);
        capacity -= victim.weight;
        *in_zone.entry(&victim.zone).or_default() -= 1;
        chosen.push(victim);
    }
}
