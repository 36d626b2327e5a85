use super::*;

const JOIN: &str = "/etc/eks/bootstrap.sh demo";
const NODE_CONFIG: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n";
const WINDOWS: &str = "<powershell>\n\
    [string]$EKSBootstrapScriptFile = \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"\n\
    & $EKSBootstrapScriptFile -EKSClusterName demo -KubeletExtraArgs \"--node-labels=a=1\" 3>&1\n</powershell>";

fn multipart(script: &str) -> String {
    format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n\
         --//\nContent-Type: text/x-shellscript\n\n{script}\n--//--\n"
    )
}

#[test]
fn joins_are_counted_only_when_plain() {
    let cluster = "  cluster: {name: a, apiServerEndpoint: b, certificateAuthority: c, cidr: d}";
    for (text, joins) in [
        (String::new(), Some(0)),
        ("#!/bin/bash\nset -ex\nA=1\nyum install -y jq\necho done".into(), Some(0)),
        ("#!/bin/bash\n/opt/join".into(), None),
        ("#!/bin/bash\necho aGk= | base64 -d | sh".into(), None),
        ("#cloud-config\nruncmd: [/opt/join]".into(), None),
        ("#include\nhttps://example.com/x".into(), None),
        (format!("#!/bin/bash\n# {JOIN}\n{JOIN} \\\n  --use-max-pods false"), Some(1)),
        (format!("{JOIN} || {JOIN}"), Some(1)),
        (format!("if [ -e /a ]; then\n{JOIN}\nelse\n{JOIN} --b c\nfi"), None),
        (multipart(&format!("{JOIN}\nsudo {JOIN}")), Some(2)),
        (format!("{NODE_CONFIG}{cluster}"), Some(1)),
        (format!("{NODE_CONFIG}  cluster: {{name: a}}"), Some(0)),
        ("[settings.kernel]\nlockdown = 'none'".into(), Some(0)),
        ("[settings.bootstrap-containers.join]\nmode = 'once'".into(), None),
        (WINDOWS.into(), Some(1)),
    ] {
        assert_eq!(inspect(&text).joins, joins, "{text}");
    }
}

#[test]
fn only_labels_and_taints_that_are_spelt_out_are_found() {
    let found = inspect(&multipart(&format!(
        "# --node-labels=old=1\n{JOIN} --kubelet-extra-args \"--node-labels=\\\"a=1,id=$ID\\\" --register-with-taints t:NoExecute\""
    )));
    assert_eq!((found.labels, found.taints, found.mime), (labels(&[("a", "1")]), taints(&["t:NoExecute"]), true));
    assert_eq!(inspect(WINDOWS).labels, labels(&[("a", "1")]));
}

#[test]
fn a_template_is_reported_only_when_plainly_wrong() {
    use JoinMode::*;
    for (text, os, join_mode, complaint) in [
        (None, Some(Os::Al2), EksJoins, None),
        (Some(multipart("/opt/prepare")), Some(Os::Al2), EksJoins, None),
        (Some(multipart(JOIN)), Some(Os::Al2), EksJoins, Some("twice")),
        (Some(WINDOWS.into()), Some(Os::Windows), EksJoins, Some("twice")),
        (Some(NODE_CONFIG.into()), Some(Os::Al2023), EksJoins, Some("not MIME")),
        (Some("#!/bin/bash\necho a".into()), Some(Os::Bottlerocket), EksJoins, Some("not TOML")),
        (None, None, DroverJoins, Some("never")),
        (Some(JOIN.into()), None, DroverJoins, None),
        (Some(JOIN.into()), Some(Os::Al2023), DroverJoins, Some("never")),
        (Some(format!("{JOIN}\n{JOIN}")), None, DroverJoins, Some("twice")),
        (Some("#!/bin/bash\n/opt/join".into()), Some(Os::Al2023), DroverJoins, None),
    ] {
        match (check_existing(text.as_deref(), os, join_mode), complaint) {
            (Ok(()), None) => {}
            (Err(message), Some(complaint)) if message.contains(complaint) => {}
            (outcome, _) => panic!("{text:?} on {os:?} gave {outcome:?}"),
        }
    }
}
