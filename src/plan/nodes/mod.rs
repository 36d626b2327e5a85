//! The only code that cordons, evicts and uncordons, whether the cause is a rollout, a shrink, a taint or a deletion.

mod annotation;
mod departure;
mod drain;
mod evict;
mod exit;
mod node_drain;
mod order;
mod ownership;
mod patch;
mod profile;
mod registration;
mod rules;
mod serving;
mod turns;
mod zones;

#[cfg(test)]
pub use self::annotation::DRAINING;
pub use self::annotation::{drain_started, emptied_at, is_cordoned, is_draining};
pub use self::departure::held_by_budget;
pub use self::drain::{Drained, cause, drain, is_drain_unfinished};
pub use self::evict::cannot_be_scheduled;
#[cfg(test)]
pub use self::exit::EXCLUDED;
pub use self::exit::{attached_volume, is_detach_overdue};
pub use self::order::{choose_to_remove, in_order};
pub use self::patch::{patch, patch_node};
pub use self::profile::{ProfilePods, drain_profile, evict_stranded, restart_pods};
pub use self::registration::{has_recorded, is_lifted, is_tainted_late, labels_and_taints, late_taints, named_at_boot};
pub use self::rules::{Ending, Purpose, Rules};
pub use self::serving::{
    has_never_served, has_served, launched_by_change, newest_without_daemon, obstacle, serves, serving_capacity,
};
pub use self::zones::{ZoneRoom, ZoneShortage, mark_outdated};
