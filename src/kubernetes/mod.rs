//! Objects as an EKS cluster's API sends them, and their conversion to the model. Each type has only the fields that
//! drover reads.

mod budget;
mod container;
mod daemon_set;
mod node;
mod pod;
mod pod_spec;
mod quantity;
mod selectors;
mod view;

pub use self::budget::budget;
pub use self::daemon_set::WireDaemonSet;
pub use self::node::{Condition, NodeInfo, taint};
pub use self::pod::{PROFILE_LABEL, TEMPLATE_HASH, WirePod};
pub use self::selectors::node_selector;
pub use self::view::ViewBuilder;
