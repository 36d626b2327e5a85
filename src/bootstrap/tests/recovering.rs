use super::*;

fn recovered(text: &str, os: Os) -> (Value, Vec<String>) {
    let Recovered { bootstrap, left_out } = recover(text, os, Some(&cluster(IPV4)));
    (serde_json::to_value(bootstrap).unwrap(), left_out)
}

#[test]
fn what_drover_writes_gives_back_its_fields() {
    for (ami_type, fields) in [
        (AmiType::Al2023X86_64Standard, json!({})),
        (AmiType::Al2X86_64, json!({})),
        (AmiType::BottlerocketX86_64, json!({})),
        (
            AmiType::Al2023X86_64Standard,
            json!({"preUserData": "#!/bin/bash\necho hi\n", "nodeConfig": {"kubelet": {"config": {"maxPods": 58}}}}),
        ),
        (AmiType::Al2X86_64, json!({"extraArgs": "--local-disks raid0", "kubeletExtraArgs": "--v=2"})),
        (AmiType::BottlerocketX86_64, json!({"bottlerocket": "[settings.kubernetes]\nmax-pods = 58\n"})),
    ] {
        let case = Case::new(ami_type, Variant::SelfManaged, fields.clone()).with(&[("a", "b")], &["c=d:NoSchedule"]);
        assert_eq!(recovered(&case.text(IPV4).unwrap(), ami_type.os()), (fields, Vec::new()));
    }
}

#[test]
fn a_script_is_split_at_its_call_of_bootstrap_sh() {
    let text = "#!/bin/bash\nset -e\nyum install -y htop # é\nB64_CLUSTER_CA=Y2E=\nAPI_SERVER_URL=https://x\n\
        K8S_CLUSTER_DNS_IP=172.20.0.10\n/etc/eks/bootstrap.sh demo --b64-cluster-ca $B64_CLUSTER_CA \\\n\
        --apiserver-endpoint ${API_SERVER_URL} --dns-cluster-ip $K8S_CLUSTER_DNS_IP --use-max-pods false \\\n\
        --kubelet-extra-args '--node-labels=a=b --max-pods=58' --local-disks $MODE\necho done\n";
    let (fields, left_out) = recovered(text, Os::Al2);
    let expected = json!({
        "preUserData": "#!/bin/bash\nset -e\nyum install -y htop # é\n",
        "kubeletExtraArgs": "--max-pods=58",
        "postUserData": "echo done\n",
    });
    assert_eq!(fields, expected);
    assert_eq!(left_out, ["--local-disks of bootstrap.sh, whose value is worked out at boot"]);
}

#[test]
fn what_cannot_be_taken_apart_is_named() {
    for (text, os) in [
        ("#!/bin/bash\nif true; then /etc/eks/bootstrap.sh demo; fi", Os::Al2),
        ("#!/bin/bash\nmount -a; /etc/eks/bootstrap.sh demo", Os::Al2),
        ("#!/bin/bash\nnodeadm init -c file:///x", Os::Al2023),
        ("not toml", Os::Bottlerocket),
        ("<powershell>\n& Start-EKSBootstrap.ps1 -EKSClusterName demo\n</powershell>", Os::Windows),
    ] {
        let (fields, left_out) = recovered(text, os);
        assert_eq!((fields, left_out.len()), (json!({}), 1), "{text}");
    }
}

#[test]
fn literal_flags_outlast_those_that_are_worked_out_at_boot() {
    let arguments = "--node-labels=$(curl --silent x) --v $LEVEL --max-pods 30 $MORE --fail-swap-on=false";
    let (fields, left_out) =
        recovered(&format!("/etc/eks/bootstrap.sh a --kubelet-extra-args \"{arguments}\""), Os::Al2);
    assert_eq!((fields, left_out.len()), (json!({"kubeletExtraArgs": "--max-pods 30 --fail-swap-on=false"}), 1));
}

#[test]
fn node_configs_merge_as_nodeadm_merges_them() {
    let config = |toml: &str, flag: &str| json!({"kind": "NodeConfig", "spec": {"containerd": {"config": toml}, "kubelet": {"flags": [flag]}}});
    let text = format!("{}\n---\n{}", config("[a]\nb = 1", "--v=2"), config("[c]\nd = 1", "--max-pods=9"));
    let spec = &recovered(&text, Os::Al2023).0["nodeConfig"];
    assert_eq!(spec["containerd"]["config"], "[a]\nb = 1\n\n[c]\nd = 1\n");
    assert_eq!(spec["kubelet"]["flags"], json!(["--v=2", "--max-pods=9"]));
}
