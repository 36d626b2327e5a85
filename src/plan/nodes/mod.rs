//! The only code that cordons, evicts and uncordons, whether the cause is a rollout, a shrink, a taint or a deletion.

mod annotation;
mod drain;
mod evict;
mod order;
mod patch;
mod profile;
mod registration;
mod serving;

#[cfg(test)]
pub use self::annotation::DRAINING;
pub use self::annotation::{CORDONED, is_cordoned, is_draining};
pub use self::drain::{Purpose, drain, drain_in_batches, is_drain_unfinished};
pub use self::order::choose;
pub use self::patch::patch;
pub use self::profile::{ProfilePods, drain_profile, evict_stranded};
pub use self::registration::is_lifted;
pub use self::serving::{has_served, obstacle, serves, serving_capacity};
