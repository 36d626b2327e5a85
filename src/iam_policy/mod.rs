//! The least IAM policy for some clusters and their groups. It does no I/O.

mod needs;
mod statement;
mod statements;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

pub use self::needs::{ClusterArn, Needs};
use crate::api::{Arn, TargetCluster};

/// The role that the operator starts with, and whoever runs the command line. No manifest gives their ARNs.
const OPERATOR: &str = "operator";
pub const CALLER: &str = "caller";

/// What one role must be allowed.
#[derive(Debug, Serialize)]
pub struct RolePolicy {
    pub account: Option<String>,
    pub role: String,
    /// The TargetClusters that it acts in.
    pub clusters: Vec<String>,
    pub policy: Value,
}

/// The role in which the operator acts in a cluster or, with `read_only`, the command line.
pub fn role_of(cluster: &TargetCluster, read_only: bool) -> &str {
    let (role, own) = if read_only { (&cluster.spec.read_role, CALLER) } else { (&cluster.spec.assume_role, OPERATOR) };
    role.as_ref().map_or(own, |role| &role.arn)
}

/// The policies of the operator's roles or, with `read_only`, of the command line's.
pub fn policies(clusters: &[(&TargetCluster, Needs)], read_only: bool) -> Vec<RolePolicy> {
    let first_role = if read_only { CALLER } else { OPERATOR };
    let mut by_role = BTreeMap::<&str, (Vec<String>, Needs)>::new();
    let mut assumed = BTreeSet::new();
    for (cluster, needs) in clusters {
        let role = role_of(cluster, read_only);
        assumed.extend((role != first_role).then(|| role.to_owned()));
        // A cluster with no `assumeRole` is in the operator's own account. A caller there does not assume `readRole`.
        let is_home = read_only && role != first_role && cluster.spec.assume_role.is_none();
        for role in [role].into_iter().chain(is_home.then_some(first_role)) {
            let (names, all) = by_role.entry(role).or_default();
            names.extend(cluster.metadata.name.clone());
            all.extend(needs);
        }
    }
    if !assumed.is_empty() {
        by_role.entry(first_role).or_default();
    }
    let policy_of = |(role, (clusters, needs)): (&str, (Vec<String>, Needs))| {
        let mut statements = if read_only { statements::for_reader(&needs) } else { statements::for_operator(&needs) };
        if role == first_role && !assumed.is_empty() {
            statements.push(statements::assume(&assumed));
        }
        let account = Arn::parse(role).map(|arn| arn.account).or_else(|| needs.only_account()).map(str::to_owned);
        let policy = json!({"Version": "2012-10-17", "Statement": statements});
        RolePolicy { account, role: role.to_owned(), clusters, policy }
    };
    by_role.into_iter().map(policy_of).collect()
}
