//! Feeds any text to the parser that its first line names. `seeds/` has a sample for each.

#![no_main]

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use drover::api::{self, Bootstrap, ClusterInfo, Os};
use drover::model::{AwsAuthMap, AwsState, Catalog, Cluster, ClusterState, Identity, Step, Subnet, TargetStep};
use drover::plan::{self, Request};
use drover::{bootstrap, import, manifest, resolve};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (parser, text) = input.split_once('\n').unwrap_or_default();
    match parser {
        "kubelet" => kubelet_arguments(text),
        "user-data" => drop(bootstrap::inspect(text)),
        "aws-auth" => aws_auth(text),
        "manifest" => drop(manifest::load(&[saved(text)], "default")),
        "terraform" => drop(import::from_terraform(text).map(|(import, _)| import.to_yaml(None))),
        "eksctl" => drop(manifest::read_documents(&saved(text)).map(import::from_eksctl)),
        _ => {}
    }
});

fn saved(text: &str) -> PathBuf {
    let path = std::env::temp_dir().join(format!("drover-fuzz-{}.yaml", std::process::id()));
    std::fs::write(&path, text).unwrap();
    path
}

/// What is left once labels and taints are taken out holds no more of them.
fn kubelet_arguments(text: &str) {
    let given = Bootstrap { kubelet_extra_args: Some(text.to_owned()), ..Bootstrap::default() };
    for os in Os::ALL {
        let Ok(extracted) = bootstrap::extract_labels_and_taints(*os, &given) else { continue };
        let again = bootstrap::extract_labels_and_taints(*os, &extracted.bootstrap).unwrap();
        assert!(again.labels.is_empty() && again.taints.is_empty());
    }
}

/// Whatever drover writes keeps every entry that was there, in order.
fn aws_auth(text: &str) {
    static NEW_PROFILE: LazyLock<(Request, AwsState)> = LazyLock::new(new_profile);
    let (request, aws_state) = &*NEW_PROFILE;
    let data = BTreeMap::from([("mapRoles".to_owned(), text.to_owned())]);
    let target = ClusterState {
        reachable_since: request.now,
        aws_auth: Some(AwsAuthMap::parse(String::new(), data, BTreeMap::new())),
        ..ClusterState::default()
    };
    let entries = |text: &str| serde_saphyr::from_str::<Option<Vec<Value>>>(text).map(Option::unwrap_or_default);
    for step in plan::plan(request, aws_state, Some(&target)).steps.to_vec() {
        if let (Step::Target(TargetStep::WriteAwsAuth(write)), Ok(before)) = (step, entries(text)) {
            let after = entries(&write.map_roles.unwrap()).unwrap();
            assert!(after.starts_with(&before) && after.len() == before.len() + 1);
        }
    }
}

fn new_profile() -> (Request, AwsState) {
    let metadata = serde_json::from_value(json!({"name": "jobs"})).unwrap();
    let spec = serde_json::from_value(json!({"selectors": [{"namespace": "jobs"}]})).unwrap();
    let object = api::GroupObject::new(api::Kind::FargateProfile, metadata, spec);
    let cluster = ClusterInfo {
        name: "demo".to_owned(),
        arn: "arn:aws:eks:us-east-1:123456789012:cluster/demo".to_owned(),
        partition: "aws".to_owned(),
        region: "us-east-1".to_owned(),
        account_id: "123456789012".to_owned(),
        version: api::KubernetesVersion::from_minor(34),
        endpoint: String::new(),
        certificate_authority: String::new(),
        new_authority: None,
        service_cidr: "172.20.0.0/16".parse().unwrap(),
        vpc_id: String::new(),
        subnet_ids: vec![String::new()],
        security_group_id: None,
        authentication_mode: api::AuthenticationMode::ConfigMap,
    };
    let identity = Identity { owner: "drover".into(), cluster_arn: cluster.arn.clone(), object: object.object_ref() };
    let request = Request::new(identity, Ok(resolve::resolve(&object, None).unwrap()), Default::default());
    let (id, zone, tags) = Default::default();
    let subnets =
        vec![Subnet { id, zone, public: false, maps_public_ip: false, has_way_out: true, free_addresses: None, tags }];
    let (revisions, templates, template_users, peers, access) = Default::default();
    let catalog = Catalog { subnets, ..Catalog::default() };
    let cluster = Cluster::Live(Box::new(cluster));
    (request, AwsState { cluster, revisions, templates, template_users, peers, access, catalog })
}
