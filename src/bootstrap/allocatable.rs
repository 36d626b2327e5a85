//! What user data changes of the room that a node has for pods.

use std::sync::LazyLock;

use regex::Regex;

use crate::api::Bootstrap;

/// As a flag, or in JSON, YAML or TOML.
static MAX_PODS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"(?i)max-?pods["' =:]+(\d+)"#).ok());
static OTHER_LIMITS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)reserved|eviction|use-max-pods|maxPodsExpression|local-?(disks|storage)|bootstrap-").ok()
});

pub struct Allocatable {
    /// The kubelet's pod limit, if one is spelt out.
    pub max_pods: Option<i64>,
    /// Nothing else can have changed what the image reserves. A script can change anything.
    pub is_known: bool,
}

/// `users_own` is the user data of a launch template that drover did not write.
pub fn allocatable(settings: &Bootstrap, users_own: Option<&str>) -> Allocatable {
    let node_config = settings.node_config.as_ref().map(ToString::to_string);
    let options = [&settings.kubelet_extra_args, &settings.extra_args, &node_config, &settings.bottlerocket];
    let options = options.into_iter().flatten().map(String::as_str);
    let scripts = [&settings.pre_user_data, &settings.post_user_data, &settings.user_data];
    let mut scripts = scripts.into_iter().flatten().map(String::as_str).chain(users_own);
    let max_pods = |text: &str| MAX_PODS.as_ref()?.captures(text)?.get(1)?.as_str().parse().ok();
    let is_plain = |text: &str| OTHER_LIMITS.as_ref().is_some_and(|limits| !limits.is_match(text));
    Allocatable {
        max_pods: options.clone().chain(scripts.clone()).find_map(max_pods),
        is_known: options.clone().all(is_plain) && scripts.next().is_none(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_limit_is_read_in_every_format_and_a_script_leaves_the_rest_unknown() {
        for (settings, max_pods, is_known) in [
            (json!({}), None, true),
            (json!({"kubeletExtraArgs": "--v=2 --max-pods=58"}), Some(58), true),
            (json!({"nodeConfig": {"kubelet": {"config": {"maxPods": 20}}}}), Some(20), true),
            (json!({"bottlerocket": "[settings.kubernetes]\n\"max-pods\" = 7"}), Some(7), true),
            (json!({"extraArgs": "--use-max-pods false"}), None, false),
            (json!({"kubeletExtraArgs": "--kube-reserved=cpu=10m"}), None, false),
            (json!({"preUserData": "echo"}), None, false),
        ] {
            let found = allocatable(&serde_json::from_value(settings.clone()).unwrap(), None);
            assert_eq!((found.max_pods, found.is_known), (max_pods, is_known), "{settings}");
        }
    }
}
