//! What eksctl would put in user data.

use serde_json::{Value, json};

use crate::api::{Bootstrap, Os, Settings};
use crate::bootstrap::{Recovered, inspect, recover};
use crate::import::built_ins::unless;
use crate::import::fields::Fields;

/// It gives an override the labels and taints as variables. drover passes those on by itself.
const HELPER: &str = "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh";
/// How the names of the variables that it sets start.
const HELPER_VARIABLES: [&str; 9] = [
    "API_SERVER_URL",
    "B64_CLUSTER_CA",
    "CLUSTER_",
    "CONTAINER_RUNTIME",
    "INSTANCE_",
    "KUBELET_",
    "MAX_PODS",
    "NODE_",
    "TMP_KUBE_CONF",
];

pub fn read(os: Os, allows_ssh: bool, fields: &mut Fields, settings: &mut Settings, notes: &mut Vec<String>) {
    let overriding = override_command(os, fields, settings, notes);
    let mut commands = fields.texts("preBootstrapCommands");
    let interpreter = overriding.pre_user_data.as_deref().and_then(|text| text.lines().next()?.strip_prefix('#'));
    if !commands.is_empty() && interpreter.is_some_and(|line| line.starts_with(['!', 'c']) && !line.contains("sh")) {
        notes.push("overrideBootstrapCommand is not carried over: only shell can join preBootstrapCommands".to_owned());
    } else {
        commands.extend(overriding.pre_user_data.clone());
    }
    // eksctl runs each by itself, so that one's `exit` or `cd` does not reach the next.
    let pre_user_data = match commands.as_slice() {
        [] => None,
        commands if commands.len() == 1 || os == Os::Windows => Some(commands.join("\n")),
        commands => Some(commands.iter().map(|command| format!("(\n{}\n)\n", command.trim_end())).collect()),
    };
    let mut bootstrap = Bootstrap { pre_user_data, ..overriding };
    fields.skip_default("containerRuntime", "containerd");
    let max_pods = fields.positive("maxPodsPerNode");
    match os {
        Os::Al2023 => bootstrap.node_config = node_config(max_pods, bootstrap.node_config, fields),
        Os::Bottlerocket => bootstrap.bottlerocket = bottlerocket(max_pods, allows_ssh, fields),
        Os::Al2 | Os::Windows => {
            let given = bootstrap.kubelet_extra_args.take();
            let is_overridden = given.as_ref().is_some_and(|arguments| arguments.contains("--max-pods"));
            let limit = max_pods.filter(|_| !is_overridden).map(|pods| format!("--max-pods={pods}"));
            bootstrap.kubelet_extra_args =
                unless(Vec::from_iter(given.into_iter().chain(limit)).join(" "), String::new());
        }
    }
    settings.bootstrap = bootstrap;
}

/// On AL2023 it is a NodeConfig, and on AL2 a script that calls bootstrap.sh.
fn override_command(os: Os, fields: &mut Fields, settings: &mut Settings, notes: &mut Vec<String>) -> Bootstrap {
    let command = matches!(os, Os::Al2 | Os::Al2023).then(|| fields.text("overrideBootstrapCommand")).flatten();
    let Some(command) = command else { return Bootstrap::default() };
    let has_helper = command.contains(HELPER);
    let command: String = command.split_inclusive('\n').filter(|line| !line.contains(HELPER)).collect();
    let registered = inspect(&command);
    settings.labels.extend(registered.labels);
    for taint in registered.taints {
        if !settings.taints.contains(&taint) {
            settings.taints.push(taint);
        }
    }
    let Recovered { mut bootstrap, mut left_out } = recover(&command, os, None);
    for script in [&mut bootstrap.pre_user_data, &mut bootstrap.post_user_data] {
        let uses =
            |name: &&str| script.as_ref().is_some_and(|text| text.replace("${", "$").contains(&format!("${name}")));
        if let Some(name) = HELPER_VARIABLES.into_iter().find(uses).filter(|_| has_helper) {
            left_out.push(format!("the commands that use {name}, which only eksctl's helper sets"));
            *script = None;
        }
    }
    notes.extend(left_out.iter().map(|what| format!("not carried over: of overrideBootstrapCommand, {what}")));
    bootstrap
}

fn node_config(max_pods: Option<i32>, overriding: Option<Value>, fields: &mut Fields) -> Option<Value> {
    let mut config = object(fields, "kubeletExtraConfig");
    if let Some(pods) = max_pods {
        json_patch::merge(&mut config, &json!({"maxPods": pods}));
    }
    let mut spec = unless(config, json!({})).map_or(json!({}), |config| json!({"kubelet": {"config": config}}));
    if let Some(overriding) = overriding {
        json_patch::merge(&mut spec, &overriding);
    }
    unless(spec, json!({}))
}

fn bottlerocket(max_pods: Option<i32>, allows_ssh: bool, fields: &mut Fields) -> Option<String> {
    let mut document = object(fields, "bottlerocket.settings");
    if let Some(pods) = max_pods {
        json_patch::merge(&mut document, &json!({"kubernetes": {"max-pods": pods}}));
    }
    // SSH is served by the admin container.
    if fields.flag("bottlerocket.enableAdminContainer").unwrap_or(allows_ssh) {
        json_patch::merge(&mut document, &json!({"host-containers": {"admin": {"enabled": true}}}));
    }
    let text = toml::to_string(&json!({"settings": unless(document, json!({}))?}));
    text.map_err(|_| fields.refuse("bottlerocket.settings", "must give every setting a value")).ok()
}

fn object(fields: &mut Fields, path: &str) -> Value {
    let value = fields.take(path).unwrap_or_else(|| json!({}));
    if !value.is_object() {
        fields.refuse(path, "must be a map");
    }
    value
}
