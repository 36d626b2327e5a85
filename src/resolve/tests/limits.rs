use serde_json::{Value, json};

use super::*;
use crate::api::{Approval, DeletionPolicy, MAX_ERRORS, Mode};
use crate::resolve::{policy, validate_cluster};

fn group(spec: &Value) -> GroupObject {
    GroupObject::new(Kind::SelfManagedNodeGroup, ObjectMeta::default(), serde_json::from_value(spec.clone()).unwrap())
}

fn with_defaults(section: &Value) -> TargetCluster {
    let spec = json!({"defaults": {"selfManagedNodeGroup": section}});
    TargetCluster::new("default", serde_json::from_value(spec).unwrap())
}

fn map(size: usize, value: &str) -> Value {
    (0..size).map(|index| (format!("k{index}"), value)).collect()
}

fn taint_flags(count: usize) -> Value {
    let taints: Vec<_> = (0..count).map(|index| format!("k{index}:NoSchedule")).collect();
    json!({"kubeletExtraArgs": format!("--register-with-taints={}", taints.join(","))})
}

#[test]
fn a_spec_or_a_default_over_a_limit_gets_one_error_that_names_the_limit() {
    for (spec, field, limit) in [
        (json!({"bootstrap": taint_flags(20_000)}), ".bootstrap.kubeletExtraArgs", 65_536),
        (json!({"zones": ["a".repeat(65_537)]}), ".zones[0]", 65_536),
        (json!({"labels": map(501, "v")}), ".labels", 500),
        (json!({"tags": {"k".repeat(16_385): "v"}}), ".tags", 16_384),
        (json!({"bootstrap": {"nodeConfig": {"a": vec![1; 10_001]}}}), ".bootstrap.nodeConfig.a", 10_000),
        (json!({"tags": map(5, &"v".repeat(60_000))}), "", 262_144),
    ] {
        let cluster = with_defaults(&spec);
        for (errors, root) in [
            (resolve(&group(&spec), None).unwrap_err(), "spec"),
            (validate_cluster(&cluster), "spec.defaults.selfManagedNodeGroup"),
            (resolve(&group(&json!({})), Some(&cluster)).unwrap_err(), "spec.defaults.selfManagedNodeGroup"),
        ] {
            assert_eq!(fields(&errors), [format!("{root}{field}")]);
            assert_eq!(errors[0].fix, format!("give at most {limit}"));
        }
    }
}

#[test]
fn a_long_list_that_fits_in_user_data_is_accepted() {
    let spec = json!({"bootstrap": {"nodeConfig": {"kubelet": {"config": {"a": vec![1; 1_000]}}}}});
    assert_eq!(resolve(&group(&spec), None).err(), None);
}

#[test]
fn only_drovers_own_annotations_are_limited() {
    for (key, refused) in [("drover.dev/approve", true), ("example.com/note", false)] {
        let annotations = Some([(key.to_owned(), "a,".repeat(10_000))].into());
        let metadata = ObjectMeta { annotations, ..ObjectMeta::default() };
        let expected = Vec::from_iter(refused.then(|| format!("metadata.annotations.{key}")));
        let object = GroupObject::new(Kind::NodeGroup, metadata.clone(), parse(""));
        assert_eq!(fields(&resolve(&object, None).err().unwrap_or_default()), expected);
        assert_eq!(fields(&validate_cluster(&TargetCluster { metadata, ..cluster("") })), expected);
    }
}

#[test]
fn an_oversized_spec_or_default_keeps_what_protects_nodes() {
    let bootstrap = taint_flags(20_000);
    let spec = json!({"bootstrap": bootstrap, "mode": "Observe", "deletionPolicy": "Retain", "rollout": {"approval": "Manual"}});
    for kept in [policy(&group(&spec), None), policy(&group(&json!({})), Some(&with_defaults(&spec)))] {
        assert_eq!(
            (kept.mode, kept.deletion, kept.rollout.approval),
            (Mode::Observe, Some(DeletionPolicy::Retain), Approval::Manual)
        );
    }
}

#[test]
fn bootstrap_settings_that_would_grow_when_parsed_are_refused() {
    let tables: String = (0..1_000).map(|index| format!("t{index} = {{}}\n")).collect();
    let toml = format!("[settings.{}]\n{tables}", "k".repeat(30_000));
    for (spec, problem) in [
        (json!({"bootstrap": taint_flags(2_001)}), "more than 2000 taints"),
        (json!({"amiType": "BOTTLEROCKET_x86_64", "bootstrap": {"bottlerocket": toml}}), "more than 262144 bytes"),
    ] {
        let errors = resolve(&group(&spec), None).unwrap_err();
        assert!(errors[0].problem.ends_with(problem), "{errors:?}");
    }
}

#[test]
fn errors_are_few_and_short() {
    let mut labels = map(400, "not valid");
    labels["a".repeat(10_000)] = json!("v");
    let errors = resolve(&group(&json!({"labels": labels})), None).unwrap_err();
    assert_eq!(errors.len(), MAX_ERRORS);
    assert!(errors[0].to_string().len() < 1_000 && errors[0].problem.ends_with("is not a valid key"));

    let grants = json!({"grants": [{"namespaces": ["a"], "fields": vec!["nothing"; 10_000]}]});
    let cluster = TargetCluster::new("default", serde_json::from_value(grants).unwrap());
    assert_eq!(validate_cluster(&cluster).len(), MAX_ERRORS);
}
