use super::*;

#[test]
fn every_spelling_gives_the_same_labels_and_taints_and_leaves_nothing() {
    let flags = "--node-labels=a=1,b= --register-with-taints=t=v:NoSchedule";
    let taint = json!({"key": "t", "value": "v", "effect": "NoSchedule"});
    let cases = [
        (Os::Al2, json!({"kubeletExtraArgs": flags})),
        (
            Os::Al2,
            json!({"kubeletExtraArgs": "--node-labels 'a=1' \\\n --node_labels=\"b,\" --register-with-taints t=v:NoSchedule\n"}),
        ),
        (Os::Al2, json!({"extraArgs": format!("--kubelet-extra-args '{flags}'")})),
        (Os::Al2, json!({"extraArgs": format!("--kubelet-extra-args=\"{flags}\""), "preUserData": " \n"})),
        (Os::Windows, json!({"extraArgs": format!("-kubeletExtraArgs '{flags}'")})),
        (Os::Al2023, json!({"nodeConfig": {"kubelet": {"flags": [flags]}}})),
        (
            Os::Al2023,
            json!({"nodeConfig": {"kubelet": {"flags": ["--node-labels", "a=1,b"], "config": {"registerWithTaints": [taint]}}}}),
        ),
        (
            Os::Bottlerocket,
            json!({"bottlerocket": "[settings.kubernetes]\nnode-labels = {a = '1', b = ''}\nnode-taints.t = 'v:NoSchedule'"}),
        ),
        (
            Os::Bottlerocket,
            json!({"kubeletExtraArgs": flags, "bottlerocket": "settings.kubernetes.node-taints.t = ['v:NoSchedule']"}),
        ),
    ];
    for (os, fields) in cases {
        let labels = labels(&[("a", "1"), ("b", "")]);
        let expected = Extracted { bootstrap: Bootstrap::default(), labels, taints: taints(&["t=v:NoSchedule"]) };
        assert_eq!(extract_labels_and_taints(os, &bootstrap(fields.clone())), Ok(expected), "{fields}");
    }
}

/// A change to any expected value here would roll every group that uses the field.
#[test]
fn the_form_of_what_is_left_is_frozen() {
    let given = json!({
        "extraArgs": "--use-max-pods   'false' --kubelet-extra-args '--v=2 --node-labels=a=1'",
        "kubeletExtraArgs": " --eviction-hard='memory.available<1Gi'\n--x='a \"b\"'",
        "nodeConfig": {"kubelet": {"flags": ["--node-labels=c=3 --v=2"], "config": {"z": 1, "a": 2}}, "instance": {}},
        "bottlerocket": "# note\n[settings]\nmotd='hi'\nkubernetes.node-labels.d='4'\n[settings.kernel]\nsysctl.'vm.x'='1'\nb=[1,2]\na=true",
    });
    let left = extract_labels_and_taints(Os::Al2, &bootstrap(given)).unwrap().bootstrap;
    assert_eq!(left.extra_args.as_deref(), Some("--use-max-pods false"));
    assert_eq!(left.kubelet_extra_args.as_deref(), Some(r#"--v=2 --eviction-hard=memory.available<1Gi "--x=a \"b\"""#));
    assert_eq!(
        left.node_config.as_ref().unwrap().to_string(),
        r#"{"kubelet":{"config":{"a":2,"z":1},"flags":["--v=2"]}}"#
    );
    assert_eq!(
        left.bottlerocket.as_deref(),
        Some(
            "[settings]\nmotd = \"hi\"\n\n[settings.kernel]\na = true\nb = [1, 2]\n\n[settings.kernel.sysctl]\n\"vm.x\" = \"1\"\n"
        )
    );
    assert_eq!(extract_labels_and_taints(Os::Al2, &left).unwrap().bootstrap, left);
}

#[test]
fn malformed_settings_name_their_field() {
    for (field, value) in [
        ("kubeletExtraArgs", json!("--node-labels='a=1")),
        ("kubeletExtraArgs", json!("--node-labels --v=2")),
        ("kubeletExtraArgs", json!("--node-labels=a=1,a=2")),
        ("kubeletExtraArgs", json!("--register-with-taints=a=1")),
        ("extraArgs", json!("--kubelet-extra-args '--register-with-taints=a=1:Never'")),
        ("nodeConfig", json!("kubelet: {}")),
        ("nodeConfig", json!({"kubelet": {"config": {"registerWithTaints": "a"}}})),
        ("bottlerocket", json!("[settings.kernel")),
        ("bottlerocket", json!("[settings.kubernetes.node-labels]\nexample.com = 'a'")),
    ] {
        let errors = extract_labels_and_taints(Os::Al2, &bootstrap(json!({field: value}))).unwrap_err();
        assert_eq!(errors.iter().map(|error| &error.field).collect::<Vec<_>>(), [&format!("spec.bootstrap.{field}")]);
    }
}

#[test]
fn a_toml_error_gives_the_line_but_not_its_text() {
    let errors =
        extract_labels_and_taints(Os::Bottlerocket, &bootstrap(json!({"bottlerocket": "\npassword = hunter2"})))
            .unwrap_err();
    assert!(errors[0].problem.contains("line 2") && !errors[0].problem.contains("hunter2"), "{errors:?}");
}
