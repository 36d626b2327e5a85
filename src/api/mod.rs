//! The Kubernetes API: manifests in, a resolved group out. Nothing here does I/O.

mod ami;
mod arn;
mod auto_scaling;
mod check;
mod choices;
mod cluster_info;
mod derived;
mod ec2;
mod error;
mod fit;
mod fleet;
mod grants;
mod groups;
mod layers;
mod macros;
mod resolve;
mod resolved;
mod schema;
mod settings;
mod status;
mod target_cluster;
#[cfg(test)]
mod tests;
mod values;

pub use ami::*;
pub use arn::*;
pub use auto_scaling::*;
pub use check::{MAX_TAG_KEY, MAX_TAG_VALUE, TAG_ROOM, is_in_domain, label_fault, validate_cluster};
pub use choices::*;
pub use cluster_info::*;
pub use ec2::*;
pub use error::*;
pub use fleet::*;
pub use grants::{check_grants, max_nodes};
pub use groups::*;
pub use resolve::{BUILT_IN_SIZE, policy, resolve, resolved_spec};
pub use resolved::*;
pub use schema::{Definition, QUOTE_IT, conform, nearest};
pub use settings::*;
pub use status::*;
pub use target_cluster::*;
pub use values::*;

pub const API_GROUP: &str = "eks.drover.dev";
pub const API_VERSION: &str = "eks.drover.dev/v1alpha1";
/// Holds the ids of approved plans, separated by commas.
pub const APPROVE_ANNOTATION: &str = "drover.dev/approve";
/// Each new value asks for the group's nodes to be replaced.
pub const ROLL_ANNOTATION: &str = "drover.dev/roll";
pub const FINALIZER: &str = "drover.dev/finalizer";
