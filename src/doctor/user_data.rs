//! Whether a launch template's user data joins this cluster.

use std::sync::LazyLock;

use regex::Regex;

use super::{Check, Finding};
use crate::api::{AmiType, ClusterInfo};
use crate::bootstrap::{self, JoinMode};

/// The API server's URL, as nodeadm, Bottlerocket and the bootstrap scripts are told it.
static ENDPOINT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?i-u)api-?server(?:-?endpoint)?["' :=]+(https://[\w.:-]+)"#).ok());

/// Reports user data that cannot join this cluster. `stock` is the type of EKS's own image, in a managed group that
/// runs one.
pub fn explain(user_data: Option<&str>, stock: Option<AmiType>, cluster: &ClusterInfo) -> Option<Finding> {
    let setting = if stock.is_some() { JoinMode::EksJoins } else { JoinMode::DroverJoins };
    if let Err(fault) = bootstrap::check_existing(user_data, stock.map(AmiType::os), setting) {
        return Some(Check::UserData.failed(fault));
    }
    let named = ENDPOINT.as_ref()?.captures_iter(user_data?).last()?.get(1)?.as_str();
    let is_own = named.trim_end_matches(":443").eq_ignore_ascii_case(&cluster.endpoint);
    (!is_own).then(|| {
        Check::UserData
            .failed(format!("the user data joins {named}, but the cluster is at {}", cluster.endpoint))
            .fix("correct the endpoint and the certificate authority in it, or let drover write the user data")
    })
}
