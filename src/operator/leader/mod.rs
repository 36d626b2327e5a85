//! Leader election, and the check of leadership that comes before every write.

mod election;
mod leadership;

pub use self::election::{Election, lease_name};
pub use self::leadership::{Leadership, Term};
