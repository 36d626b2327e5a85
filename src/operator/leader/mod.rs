//! Leader election, and the check of leadership that comes before every write.

mod election;
mod leadership;

pub use self::election::{Election, lease_names};
pub use self::leadership::{Leadership, Term};
