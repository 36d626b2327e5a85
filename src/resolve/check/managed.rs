//! Rules for the settings that only a managed node group has.

use super::Report;
use crate::api::{NodeSpec, Os, WarmPool};

pub(super) fn check_group(node_spec: &NodeSpec, report: &mut Report) {
    if !node_spec.source_security_group_ids.is_empty() && node_spec.key_name.is_none() {
        report.refuse("sourceSecurityGroupIDs", "it has no effect without a key", "set keyName, or remove it");
    }
    node_spec.warm_pool.iter().for_each(|pool| check_warm_pool(pool, node_spec, report));
}

/// EKS-38.
fn check_warm_pool(pool: &WarmPool, node_spec: &NodeSpec, report: &mut Report) {
    let mut refuse = |problem: &str, fix: &str| report.refuse("warmPoolConfig", problem, fix);
    if !pool.is_enabled() {
        if *pool != WarmPool::complete(None) {
            refuse("its settings have no effect while it is off", "remove them, or enable it");
        }
        return;
    }
    if node_spec.ami_id.is_some() {
        refuse("EKS keeps no warm pool on an image of your own", "remove it, or remove amiID");
    }
    if pool.resumes_instances() && node_spec.ami_type.os() == Os::Bottlerocket {
        refuse("Bottlerocket can neither hibernate nor go back into the pool", "use STOPPED, without reuseOnScaleIn");
    }
}
