use super::*;

const AL2023: AmiType = AmiType::Al2023X86_64Standard;
const AL2: AmiType = AmiType::Al2X86_64;
const BOTTLEROCKET: AmiType = AmiType::BottlerocketX86_64;

fn case(ami_type: AmiType, fields: Value) -> Case {
    Case::new(ami_type, Variant::SelfManaged, fields)
}

#[test]
fn a_wrong_type_or_a_near_miss_is_refused() {
    for (config, field) in [
        (json!({"featureGates": {"X": "true"}}), "featureGates.X"),
        (json!({"containerd": {"config": {"version": 2}}}), "containerd.config"),
        (json!({"containerd": {"config": "version ="}}), "containerd.config"),
        (json!({"kubelet": {"config": {"maxPods": "58"}}}), "kubelet.config.maxPods"),
        (json!({"kubelet": {"config": {"maxpods": 58}}}), "kubelet.config.maxpods"),
        (json!({"kubelet": {"config": {"kubeReserved": {"cpu": 1}}}}), "kubelet.config.kubeReserved.cpu"),
        (json!({"kubelet": {"config": {"shutdownGracePeriod": "1d"}}}), "kubelet.config.shutdownGracePeriod"),
        (json!({"kubelet": {"maxPods": 58}}), "kubelet.maxPods"),
        (json!({"maxPods": 58}), "maxPods"),
        (json!({"spec": {}}), "spec"),
        (json!({"instance": {"localstorage": {}}}), "instance.localstorage"),
        (json!({"instance": {"localStorage": {"strategy": "raid0"}}}), "instance.localStorage.strategy"),
    ] {
        assert_eq!(case(AL2023, json!({"nodeConfig": config})).refused(), [format!("nodeConfig.{field}")]);
    }
    for (toml, field) in [
        ("settings.kubernetes.max-pods = '58'", "kubernetes.max-pods"),
        ("settings.kubernetes.max_pods = 58", "kubernetes.max_pods"),
        ("[settings.kubernets]\nmax-pods = 58", "kubernets"),
        ("[settings.kernel.sysctl]\nvm.max_map_count = '1'", "kernel.sysctl.vm"),
    ] {
        let refused = case(BOTTLEROCKET, json!({"bottlerocket": toml})).refused();
        assert_eq!(refused, [format!("bottlerocket.settings.{field}")]);
    }
}

#[test]
fn any_other_unknown_name_is_passed_on_with_a_warning() {
    for (ami_type, fields) in [
        (AL2023, json!({"nodeConfig": {"quantum": {"on": true}}})),
        (AL2023, json!({"nodeConfig": {"kubelet": {"config": {"quantum": true}}}})),
        (AL2023, json!({"kubeletExtraArgs": "--quantum on"})),
        (AL2, json!({"extraArgs": "--quantum on"})),
        (BOTTLEROCKET, json!({"bottlerocket": "settings.kubernetes.quantum = true"})),
    ] {
        let case = case(ami_type, fields);
        assert!(case.text(IPV4).unwrap().contains("quantum"));
        assert_eq!(warnings(&case.node_spec).len(), 1);
    }
}

#[test]
fn flags_on_which_the_kubelet_would_exit_are_refused() {
    for arguments in [
        "--v=2 stray",
        "--fail-swap-on false",
        "--provider_id=aws:///a/i-1",
        "--container-runtime=remote",
        "--max-pod=58",
        "-max-pods=58",
        "--max-pods=many",
        "--max-pods",
        "--max-pods=58 --max-pods=110",
        "--sync-frequency=60",
    ] {
        for ami_type in [AL2023, AL2, AmiType::WindowsCore2022] {
            assert_eq!(
                case(ami_type, json!({"kubeletExtraArgs": arguments})).refused(),
                ["kubeletExtraArgs"],
                "{arguments}"
            );
        }
    }
    let arguments =
        "-v 2 --max_pods 58 --oom-score-adj -999 --fail-swap-on=false --feature-gates=A=true --feature-gates=B=true";
    let case = case(AL2023, json!({"kubeletExtraArgs": arguments}));
    assert!(case.refused().is_empty() && warnings(&case.node_spec).is_empty());
}

#[test]
fn a_flag_may_not_override_the_configuration() {
    let beside = |arguments: &str| {
        let config = json!({"kubelet": {"config": {"maxPods": 58, "podPidsLimit": 9, "featureGates": {"A": true}}}});
        case(AL2023, json!({"nodeConfig": config, "kubeletExtraArgs": arguments})).refused().len()
    };
    assert_eq!(
        ["--max-pods=110", "--pod-max-pids 1", "--max-pods=58", "--feature-gates=B=true"].map(beside),
        [1, 1, 0, 0]
    );
}

#[test]
fn what_makes_bootstrap_sh_drop_labels_and_taints_is_refused() {
    for (field, value) in [
        ("extraArgs", "--enable-docker-bridge"),
        ("extraArgs", "--enable-docker-bridge --use-max-pods false"),
        ("extraArgs", "--use-max-pod false"),
        ("kubeletExtraArgs", "\"--cluster-domain=it's\""),
    ] {
        assert_eq!(case(AL2, json!({field: value})).refused(), [field], "{value}");
    }
}

#[test]
fn a_variable_that_the_join_would_not_see_is_refused() {
    let script = json!({"preUserData": "export KUBELET_EXTRA_ARGS='--register-with-taints=a=b:NoSchedule'"});
    assert_eq!(case(AL2023, script.clone()).refused(), ["preUserData"]);
    assert_eq!(Case::new(AL2, Variant::EksAmi, script.clone()).refused(), ["preUserData"]);
    assert_eq!(case(AL2, script).with(&[], &["c=d:NoSchedule"]).refused(), ["preUserData"]);
    let both = json!({"preUserData": "export DNS_CLUSTER_IP=169.254.20.10", "extraArgs": "--dns-cluster-ip 10.0.0.2"});
    assert_eq!(case(AL2, both).refused(), ["extraArgs"]);

    let to_a_file = json!({"preUserData": "cat > /etc/profile.d/x.sh <<EOF\nexport KUBELET_EXTRA_ARGS=--v=2\nEOF"});
    assert!(Case::new(AL2, Variant::EksAmi, to_a_file).refused().is_empty());
}
