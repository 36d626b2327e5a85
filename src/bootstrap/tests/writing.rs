use proptest::prelude::*;

use super::*;

const AL2023: AmiType = AmiType::Al2023X86_64Standard;
const AL2: AmiType = AmiType::Al2X86_64;
const BOTTLEROCKET: AmiType = AmiType::BottlerocketX86_64;
const WINDOWS: AmiType = AmiType::WindowsCore2022;

#[test]
fn each_os_joins_once_with_its_labels_and_taints_where_drover_joins() {
    let spelt = ["a=1:NoSchedule", "a=2:NoExecute", "example.com/b:PreferNoSchedule"];
    for (cidr, dns) in [(IPV4, "172.20.0.10"), (IPV6, "fd12:3456:789a::a")] {
        for (ami_type, variant) in
            SYSTEMS.into_iter().flat_map(|it| [(it, Variant::CustomAmi), (it, Variant::SelfManaged)])
        {
            let given = [("example.com/pool", "on"), ("empty", ""), ("node-role.kubernetes.io/worker", "")];
            let text = Case::new(ami_type, variant, json!({})).with(&given, &spelt).text(cidr).unwrap();
            let found = inspect(&text);
            assert_eq!((found.os, found.joins), (Some(ami_type.os()), Some(1)), "{text}");
            assert_eq!((found.labels, found.taints), (labels(&given[..2]), taints(&spelt)), "{text}");
            assert!(text.contains(if ami_type == AL2023 { cidr } else { dns }), "{text}");
            assert_eq!(text.contains("--ip-family ipv6"), ami_type == AL2 && cidr == IPV6);
        }
    }
}

#[test]
fn where_eks_joins_its_api_carries_labels_and_taints() {
    for (ami_type, cidr) in SYSTEMS.into_iter().flat_map(|it| [(it, IPV4), (it, IPV6)]) {
        let case = || Case::new(ami_type, Variant::EksAmi, json!({}));
        assert_eq!(case().with(&[("a", "b"), ("k8s.io/x", "y")], &["a=b:NoSchedule"]).text(cidr), None);

        let found = case().with(&[("a", "b"), ("empty", "")], &[]).text(cidr).map(|text| inspect(&text));
        let expected = [AL2023, BOTTLEROCKET].contains(&ami_type).then(|| (labels(&[("empty", "")]), Some(0)));
        assert_eq!(found.map(|found| (found.labels, found.joins)), expected);
    }
}

#[test]
fn al2_runs_both_scripts_in_the_shell_of_the_join() {
    let fields = json!({
        "preUserData": "export A=1", "postUserData": "echo DROVER_END\n",
        "extraArgs": "--use-max-pods=false --dns-cluster-ip 169.254.20.10", "kubeletExtraArgs": "--max-pods=110",
    });
    let expected = "#!/bin/bash\nsource /dev/fd/117 117<<'DROVER_END'\nexport A=1\nDROVER_END\n\
        /etc/eks/bootstrap.sh demo --apiserver-endpoint https://demo.example.com --b64-cluster-ca 'Y2E=' \
        --ip-family ipv4 --service-ipv4-cidr 172.20.0.0/16 --use-max-pods false --dns-cluster-ip 169.254.20.10 \
        --kubelet-extra-args '--max-pods=110' || exit\n\
        source /dev/fd/117 117<<'DROVER_END1'\necho DROVER_END\nDROVER_END1\n";
    assert_eq!(Case::new(AL2, Variant::SelfManaged, fields).text(IPV4).unwrap(), expected);
}

#[test]
fn windows_arguments_are_literal() {
    let fields = json!({"extraArgs": r#"-KubeProxyExtraArgs "it's $x ’ C:\tmp" -Flag:$false"#});
    let text = Case::new(WINDOWS, Variant::SelfManaged, fields).text(IPV4).unwrap();
    assert!(text.contains(r"-KubeProxyExtraArgs 'it''s $x ’’ C:\tmp' -Flag:$false 3>&1"), "{text}");
}

#[test]
fn a_part_is_typed_by_its_first_line() {
    let part = |script: &str| {
        let text = Case::new(AL2023, Variant::EksAmi, json!({"preUserData": script})).text(IPV4).unwrap();
        mime::read(&text).unwrap().into_iter().map(|part| (part.content_type, part.body)).next().unwrap()
    };
    assert_eq!(part("true"), ("text/x-shellscript".into(), "#!/bin/bash\ntrue".into()));
    assert_eq!(part("#!/usr/bin/python3\n"), ("text/x-shellscript".into(), "#!/usr/bin/python3\n".into()));
    assert_eq!(part("#cloud-config\n"), ("text/cloud-config".into(), "#cloud-config\n".into()));
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    use Variant::*;
    let cases = [
        (BOTTLEROCKET, SelfManaged, "preUserData", json!("true")),
        (BOTTLEROCKET, SelfManaged, "kubeletExtraArgs", json!("--v=2")),
        (BOTTLEROCKET, SelfManaged, "bottlerocket", json!("max-pods = 3")),
        (BOTTLEROCKET, SelfManaged, "bottlerocket", json!("settings.kubernetes.cluster-name = 'other'")),
        (BOTTLEROCKET, EksAmi, "bottlerocket", json!("[settings.x.'b.c']\nd = 1")),
        (BOTTLEROCKET, EksAmi, "bottlerocket", json!("settings.x = [1, 'a']")),
        (BOTTLEROCKET, EksAmi, "bottlerocket", json!("settings.'a\"b' = 1")),
        (AL2023, SelfManaged, "postUserData", json!("true")),
        (AL2023, SelfManaged, "extraArgs", json!("--use-max-pods false")),
        (AL2023, SelfManaged, "bottlerocket", json!("settings.motd = 'a'")),
        (AL2023, SelfManaged, "nodeConfig", json!({"cluster": {"name": "other"}})),
        (AL2023, SelfManaged, "preUserData", json!("nodeadm init -c file:///x")),
        (AL2023, SelfManaged, "preUserData", json!("#!/bin/bash\r\ntrue\r\n")),
        (AL2023, SelfManaged, "kubeletExtraArgs", json!("--kubeconfig=/x")),
        (AL2023, SelfManaged, "kubeletExtraArgs", json!("max-pods=3")),
        (AL2023, SelfManaged, "preUserData", json!("true\n".repeat(3_000))),
        (AL2, EksAmi, "preUserData", json!("true\n".repeat(2_800))),
        (AL2, EksAmi, "postUserData", json!("true")),
        (AL2, EksAmi, "kubeletExtraArgs", json!("--v=2")),
        (AL2, EksAmi, "preUserData", json!("sudo /etc/eks/bootstrap.sh demo")),
        (AL2, EksAmi, "userData", json!("#!/bin/bash\ntrue")),
        (AL2, CustomAmi, "nodeConfig", json!({"kubelet": {}})),
        (AL2, CustomAmi, "extraArgs", json!("--b64-cluster-ca=abc")),
        (AL2, CustomAmi, "extraArgs", json!("other-cluster")),
        (AL2, CustomAmi, "preUserData", json!("true\nexit 0\n")),
        (AL2, CustomAmi, "postUserData", json!("#!/usr/bin/python3\n")),
        (WINDOWS, EksAmi, "extraArgs", json!("-ExcludedSnatCIDRs 10.0.0.0/8")),
        (WINDOWS, SelfManaged, "extraArgs", json!("-ekscluster other")),
        (WINDOWS, SelfManaged, "postUserData", json!("echo '</PowerShell >'")),
    ];
    for (ami_type, variant, field, value) in cases {
        assert_eq!(Case::new(ami_type, variant, json!({field: value})).refused(), [field], "{ami_type} {value}");
    }
}

#[test]
fn scripts_that_only_mention_the_join_or_an_exit_pass() {
    for script in [
        "sed -i 's/a/b/' /etc/eks/bootstrap.sh",
        "# /etc/eks/bootstrap.sh demo",
        "echo 'a; /etc/eks/bootstrap.sh runs next'",
        "cat > /x <<EOF\n/etc/eks/bootstrap.sh demo\nexit 0\nEOF",
        "/opt/app/bootstrap.sh",
        "mount /data || exit 1",
        "if ! mount /data; then\nexit 1\nfi",
        "die() {\nexit 1\n}",
        "mount /data || { echo no; exit 1; }",
    ] {
        assert!(Case::new(AL2, Variant::SelfManaged, json!({"preUserData": script})).refused().is_empty(), "{script}");
    }
}

#[test]
fn whole_user_data_is_passed_on_and_must_register_declared_taints() {
    let whole = "#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args '--register-with-taints=a=b:NoSchedule'";
    let case = || Case::new(AL2, Variant::SelfManaged, json!({"userData": whole}));
    assert_eq!(case().with(&[("x", "y")], &["a=b:NoSchedule"]).text(IPV4).unwrap(), whole);
    assert_eq!(case().with(&[], &["c=d:NoSchedule"]).refused(), ["userData"]);
    let both = json!({"userData": whole, "preUserData": "true"});
    assert_eq!(Case::new(AL2, Variant::SelfManaged, both).refused(), ["preUserData"]);
}

#[test]
fn a_template_that_is_not_generated_gets_no_user_data() {
    let mut case = Case::new(AL2023, Variant::SelfManaged, json!({}));
    case.node_spec.template = TemplateSource::Eks;
    assert_eq!(case.text(IPV4), None);
}

#[test]
fn labels_go_only_where_they_are_taken() {
    for (key, by_kubelet, by_eks) in [
        ("role", true, true),
        ("node.kubernetes.io/lifecycle", true, true),
        ("notkubernetes.io/a", true, true),
        ("kubernetes.io/os", true, false),
        ("eks.amazonaws.com/a", true, false),
        ("node-role.kubernetes.io/worker", false, false),
        ("topology.kubernetes.io/rack", false, false),
        ("x.k8s.io/a", false, false),
    ] {
        assert_eq!((kubelet_may_set(key), eks_accepts_label(key, "v")), (by_kubelet, by_eks), "{key}");
    }
}

fn hostile_script() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "[ -~]{0,12}",
        any::<char>().prop_map(String::from),
        "\n|\r\n|\r|'|\"|\\\\|`|\\$\\(x\\)|\n--drover-boundary(1|--)?\n|\nDROVER_END\n|</powershell>|MIME-Version: 1.0",
    ];
    prop::collection::vec(piece, 1..12).prop_map(|pieces| format!("echo {}", pieces.concat()))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_script_comes_out_whole_or_is_refused(script in hostile_script()) {
        for (ami_type, variant) in SYSTEMS.into_iter().flat_map(|it| VARIANTS.map(|variant| (it, variant))) {
            let case = Case::new(ami_type, variant, json!({"preUserData": script}));
            if !case.refused().is_empty() {
                prop_assert!(case.refused().iter().all(|field| field == "preUserData"));
                continue;
            }
            let text = case.text(IPV4).unwrap();
            let first = mime::read(&text).map_or(text, |parts| parts.into_iter().next().unwrap().body);
            prop_assert!(first.contains(&script), "{ami_type} {variant:?} {first:?}");
        }
    }

    #[test]
    fn any_valid_label_and_taint_is_registered(
        key in "([a-z0-9]{1,5}\\.[a-z]{2}/)?[A-Za-z0-9]([-_.A-Za-z0-9]{0,8}[A-Za-z0-9])?",
        value in "|yes|null|1e3|0x1F|1_000|[A-Za-z0-9]([-_.A-Za-z0-9]{0,8}[A-Za-z0-9])?",
    ) {
        let taint = format!("{key}={value}:NoExecute");
        for ami_type in SYSTEMS {
            let case = Case::new(ami_type, Variant::SelfManaged, json!({})).with(&[(&key, &value)], &[&taint]);
            let found = inspect(&case.text(IPV6).unwrap());
            prop_assert_eq!((found.labels, found.taints), (case.node_spec.labels, case.node_spec.taints));
        }
    }

    #[test]
    fn arguments_survive_being_joined_and_split(arguments in prop::collection::vec("[ -~\n\té]{0,6}", 1..5)) {
        for os in [Os::Al2, Os::Windows] {
            let joined = words::join(os, &arguments).unwrap();
            prop_assert_eq!(words::split(os, &joined), Some(arguments.clone()));
        }
    }

    #[test]
    fn text_that_never_names_a_bootstrap_script_is_never_said_to_join(script in hostile_script()) {
        prop_assert!(matches!(inspect(&script).joins, None | Some(0)));
    }
}
