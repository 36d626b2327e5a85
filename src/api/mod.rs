//! The Kubernetes API: manifests in, a resolved group out. Nothing here does I/O.

mod ami;
mod auto_scaling;
mod choices;
mod cluster_info;
mod ec2;
mod error;
mod fleet;
mod groups;
mod macros;
mod resolved;
mod settings;
mod status;
mod target_cluster;
mod values;

pub use ami::*;
pub use auto_scaling::*;
pub use choices::*;
pub use cluster_info::*;
pub use ec2::*;
pub use error::*;
pub use fleet::*;
pub use groups::*;
pub use resolved::*;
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
