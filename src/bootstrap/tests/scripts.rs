use proptest::prelude::*;

use super::*;

const JOIN: &str = "/etc/eks/bootstrap.sh demo";
const WINDOWS_JOIN: &str = r#"& "C:\Program Files\Amazon\EKS\Start-EKSBootstrap.ps1""#;

fn is_refused(ami_type: AmiType, script: &str) -> bool {
    let script = script.replace("JOIN", if ami_type.os() == Os::Windows { WINDOWS_JOIN } else { JOIN });
    !Case::new(ami_type, Variant::SelfManaged, json!({"preUserData": script})).refused().is_empty()
}

#[test]
fn bash_that_joins_or_always_exits_is_refused_whatever_its_layout() {
    for script in [
        "  exit 0",
        "{ echo done; exit; }",
        "stop() { exit 0; }\nstop",
        "echo é\nexit",
        "(JOIN)",
        "join() { JOIN; }\njoin",
        "cd /tmp && JOIN",
        "cat <<-EOF\n\ttext\n\tEOF\nexit",
        "if [ -e /a ]; then JOIN; fi",
        "for i in 1 2; do\n  JOIN && break\ndone",
        "A='b c' sudo -E bash -c 'JOIN'",
        "JOIN 2>&1 | tee /var/log/join",
        "cat <<EOF >/a\ntext\nEOF\nJOIN",
    ] {
        assert!(is_refused(AmiType::Al2X86_64, script), "{script}");
    }
}

#[test]
fn bash_that_can_work_passes() {
    for script in [
        "(\nexit 0\n)",
        "exit | cat",
        "exit &",
        "x=$(\nexit 1\n)",
        "[ -e /a ] ||\nexit 1",
        "cat > /a <<'END-OF-FILE'\nEND\nexit 0\nEND-OF-FILE",
        "cat > /a <<EOF || exit\n EOFX\nJOIN\nEOF",
        "cat > /a <<END\nENDPOINT=a\nexit 0\nEND",
        "unused() { JOIN; }",
        "case $1 in never) JOIN;; esac",
        "false && { JOIN; }",
        "check() { [ -e /a ] && return; exit 1; }\ncheck",
        "again() { again; }\nagain",
        "echo 'not closed\nexit",
    ] {
        assert!(!is_refused(AmiType::Al2X86_64, script), "{script}");
    }
}

#[test]
fn powershell_is_read_by_its_own_rules() {
    for (script, refused) in [
        ("  Exit 0", true),
        ("cd 'C:\\'\nexit", true),
        ("cd \"C:\\\"\nexit", true),
        ("JOIN", true),
        ("try {\nJOIN\n} catch {}", true),
        ("if ($a) {\nexit 1\n} else { echo a; exit 2 }", false),
        ("<#\nexit\nJOIN\n#>", false),
        ("$a = @\"\nsay \"hi\nexit\n\"@", false),
        ("echo `\nexit", false),
    ] {
        assert_eq!(is_refused(AmiType::WindowsCore2022, script), refused, "{script}");
    }
}

#[test]
fn indentation_does_not_change_how_often_user_data_joins() {
    assert_eq!(inspect(&format!("#!/bin/bash\n    set -e\n    {JOIN}\n")).joins, Some(1));
    assert_eq!(inspect(&format!("{JOIN}\nexit\n  {JOIN}")).joins, Some(1));
    assert_eq!(inspect(&format!("<powershell>\n  {WINDOWS_JOIN}\n</powershell>")).joins, Some(1));
    assert_eq!(inspect(&format!("#cloud-config\nruncmd:\n  - {JOIN}\n")).joins, None);
}

#[test]
fn a_script_as_long_as_ec2_allows_is_read_to_its_end() {
    let line = "[ -e \"$a\" ] && echo \"${b:-c}\" >>/d\n";
    assert_eq!(inspect(&(line.repeat(MAX_BYTES / line.len()) + JOIN)).joins, Some(1));
}

#[test]
fn deep_nesting_and_great_length_are_opaque() {
    for (open, close) in [("(", ")"), ("{ ", ";}"), ("$(", ")"), ("${a:-", "}"), ("a&&", "")] {
        for depth in [5_000, 20_000] {
            assert_eq!(inspect(&format!("{}a{}", open.repeat(depth), close.repeat(depth))).joins, None, "{open}");
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_jumble_of_bash_syntax_is_said_to_join(
        script in r#"(<<-?|EOF|\n| |a|\$\(|\$\{|[(){}"'`;|&\\]|\[\[|\]\]|if |case |esac|\{1\.\.|\PC){1,40}"#,
    ) {
        prop_assert!(matches!(inspect(&script).joins, None | Some(0)));
    }
}
