use crate::plan::{fix_for_denial, fix_for_missing_policy};

fn denied(action: &str, why: &str) -> String {
    format!(
        "User: arn:aws:sts::123456789012:assumed-role/a/b is not authorized to perform: {action} on resource: x {why}"
    )
}

#[test]
fn a_denial_names_the_statement_to_add() {
    let missing = |action| denied(action, "because no identity-based policy allows the action");
    for (call, message, words) in [
        ("eks:ListNodegroups", String::new(), "add the statement Read of deploy/iam/operator-policy.json"),
        ("autoscaling:ResumeProcesses", String::new(), "ChangeWhatHasAnOwner of"),
        (
            "ec2:DeleteLaunchTemplate",
            "You are not authorized to perform this operation.".into(),
            "ChangeWhatHasAnOwner",
        ),
        ("ec2:DescribeVpcEndpoints", String::new(), "the statement Read of"),
        ("eks:TagResource", missing("eks:TagResource"), "AdoptGroups of deploy/iam/adoption.json"),
        ("iam:PutRolePolicy", missing("iam:PutRolePolicy"), "of deploy/iam/inline-policies.json"),
        ("eks:CreateNodegroup", missing("iam:PassRole"), "the role's ARN to the statement PassDroverRoles"),
        ("eks:CreateNodegroup", missing("iam:CreateServiceLinkedRole"), "CreateServiceLinkedRoles"),
        ("iam:AttachRolePolicy", missing("iam:AttachRolePolicy"), "the policy's ARN"),
        ("autoscaling:UpdateAutoScalingGroup", "You are not authorized to use launch template".into(), "Launch, "),
        ("sts:AssumeRole", denied("sts:AssumeRole", ""), "externalID"),
        ("sts:AssumeRole", denied("sts:TagSession", ""), "sts:TagSession in two places"),
        ("iam:CreateRole", denied("iam:CreateRole", "with an explicit deny in a policy"), "NeverItsOwnRole"),
    ] {
        let fix = fix_for_denial(call, &message);
        assert!(fix.contains(words) && fix.contains("drover iam-policy"), "{call}: {fix}");
    }
}

#[test]
fn no_statement_is_named_where_none_would_help() {
    let by_the_organisation = denied("iam:CreateRole", "with an explicit deny in a service control policy");
    for fix in [
        fix_for_denial("iam:CreateRole", &by_the_organisation),
        fix_for_denial("iam:GetRole", &denied("iam:GetRole", "with an explicit deny in a policy")),
        fix_for_denial("kms:Decrypt", "to perform: "),
    ] {
        assert!(fix.contains("drover iam-policy") && !fix.contains("statement"), "{fix}");
    }
}

#[test]
fn a_missing_policy_is_traced_to_what_asks_for_it() {
    let fix = |name| fix_for_missing_policy(&format!("arn:aws:iam::123456789012:policy/{name}"));
    assert!(fix("drover-cni-ipv6").contains("deploy/iam/cni-ipv6.json"));
    assert!(fix("extra").contains("iam.additionalPolicies"));
}
