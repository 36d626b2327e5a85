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
        (json!({"kubelet": {"config": {"providerID": "x"}}}), "kubelet.config.providerID"),
        (
            json!({"kubelet": {"config": {"shutdownGracePeriodCriticalPods": "30s"}}}),
            "kubelet.config.shutdownGracePeriodCriticalPods",
        ),
        (json!({"spec": {}}), "spec"),
        (json!({"instance": {"localstorage": {}}}), "instance.localstorage"),
        (json!({"instance": {"localStorage": {"strategy": "raid0"}}}), "instance.localStorage.strategy"),
    ] {
        assert_eq!(case(AL2023, json!({"nodeConfig": config})).refused(), [format!("nodeConfig.{field}")]);
    }
    for (toml, field) in [
        ("settings.kubernetes.max-pods = '58'", "kubernetes.max-pods"),
        ("settings.kubernetes.max_pods = 58", "kubernetes.max_pods"),
        ("settings.kubernetes.provider-id = 'x'", "kubernetes.provider-id"),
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
        assert_eq!(warnings(case.kind, &case.node_spec).len(), 1);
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
        "--eviction-hard=memory.available=500Mi",
        "--kube-reserved=250m",
        "--feature-gates=RotateKubeletServerCertificate",
        "--image-gc-high-threshold=70",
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
    assert!(case.refused().is_empty() && warnings(case.kind, &case.node_spec).is_empty());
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
        ("extraArgs", "--container-runtime dockerd"),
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

#[test]
fn a_flag_may_repeat_the_configuration() {
    let config =
        json!({"clusterDNS": ["169.254.20.10"], "kubeReserved": {"cpu": "250m"}, "runtimeRequestTimeout": "15m0s"});
    let arguments = "--cluster-dns=169.254.20.10 --kube-reserved=cpu=250m --runtime-request-timeout=15m";
    let fields = json!({"nodeConfig": {"kubelet": {"config": config}}, "kubeletExtraArgs": arguments});
    assert_eq!(case(AL2023, fields).refused(), [""; 0]);
}

#[test]
fn the_kubelets_arguments_in_a_variable_are_checked_like_any_others() {
    let refused = |script: &str| {
        let fields = json!({"preUserData": script, "kubeletExtraArgs": "--max-pods=58"});
        case(AL2, fields).with(&[], &["c=d:NoSchedule"]).refused()
    };
    for value in [
        "--node-labels=node-role.kubernetes.io/worker=",
        "'--v=2 stray'",
        "\"$KUBELET_EXTRA_ARGS --provider-id=x\"",
        "--max-pods=110",
        "\"--cluster-domain=it's\"",
        "--register_with_taints=x=y:NoSchedule",
    ] {
        assert_eq!(refused(&format!("export KUBELET_EXTRA_ARGS={value}")), ["preUserData"], "{value}");
    }
    for script in [
        "# never put --register-with-taints in KUBELET_EXTRA_ARGS",
        "export KUBELET_EXTRA_ARGS=\"--node-labels=zone=$(cat /etc/zone) --v=2\"",
        "if test -e /x; then KUBELET_EXTRA_ARGS=--v=2; else KUBELET_EXTRA_ARGS=--v=4; fi",
    ] {
        assert_eq!(refused(script), [""; 0], "{script}");
    }
}

#[test]
fn a_variable_is_lost_unless_the_script_uses_it() {
    let apart = |script: &str| Case::new(AL2, Variant::EksAmi, json!({"preUserData": script}));
    for script in [
        "export KUBELET_EXTRA_ARGS=\"$KUBELET_EXTRA_ARGS --max-pods=110\"",
        "KUBELET_EXTRA_ARGS=--max-pods=110\nexport KUBELET_EXTRA_ARGS",
        "# set KUBELET_EXTRA_ARGS\nexport KUBELET_EXTRA_ARGS=--v=2",
        "export USE_MAX_PODS=false",
    ] {
        assert_eq!(apart(script).refused(), ["preUserData"], "{script}");
    }
    for (script, warned) in [
        ("DNS_CLUSTER_IP=169.254.20.10 envsubst < /etc/dns.tmpl > /etc/dnsmasq.conf", 0),
        ("#cloud-config\nwrite_files:\n- path: /x\n  content: |\n    KUBELET_EXTRA_ARGS=--max-pods=3", 0),
        ("export DNS_CLUSTER_IP=169.254.20.10\n/opt/setup-node-local-dns.sh", 1),
    ] {
        let case = apart(script);
        assert_eq!((case.refused().len(), warnings(case.kind, &case.node_spec).len()), (0, warned), "{script}");
    }
}

#[test]
fn whole_user_data_gets_warnings_for_what_its_fields_would_be_refused() {
    let text =
        "[settings.kubernetes]\ncluster-name = 'a'\napi-server = 'b'\ncluster-certificate = 'c'\nmax-pods = '58'";
    let case = case(BOTTLEROCKET, json!({"userData": text}));
    let fields: Vec<_> = warnings(case.kind, &case.node_spec).into_iter().map(|warning| warning.field).collect();
    assert_eq!(fields, ["spec.bootstrap.userData"]);
}

#[test]
fn a_dns_parameter_needs_its_value() {
    assert_eq!(case(AmiType::WindowsCore2022, json!({"extraArgs": "-DNSClusterIP"})).refused(), ["extraArgs"]);
}
