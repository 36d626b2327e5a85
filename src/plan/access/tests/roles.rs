use super::account::deleting;
use super::*;
use crate::api::AuthenticationMode::{ApiAndConfigMap, ConfigMap};
use crate::api::iam_name;
use crate::model::{Access, InstanceProfile, tags};

const PULL: &str = "AmazonEC2ContainerRegistryPullOnly";
const WORKER: &str = "AmazonEKSWorkerNodePolicy";

#[test]
fn a_made_role_has_the_least_that_its_kind_needs_and_leaves_nothing_behind() {
    let (v4, v6) = ("172.20.0.0/16", "fd12:3456:789a::/108");
    for (kind, iam, cidr, attached, inline) in [
        (MANAGED, json!({}), v4, &[PULL, WORKER, "AmazonEKS_CNI_Policy"][..], &[] as &[&str]),
        (SELF_MANAGED, json!({}), v6, &["drover-cni-ipv6", PULL, WORKER], &[]),
        (MANAGED, json!({"attachCNIPolicy": false}), v6, &[PULL, WORKER], &[]),
        (FARGATE, json!({}), v4, &["AmazonEKSFargatePodExecutionRolePolicy"], &[]),
    ] {
        let mut account = Account::new(ApiAndConfigMap);
        account.cluster_info().service_cidr = cidr.parse().unwrap();
        let object = account.object(kind, "a", json!({"iam": iam}));
        account.create(&object);
        let Access { roles, profiles, .. } = &account.aws.access;
        assert_eq!(roles[0].attached_policies.iter().map(|arn| iam_name(arn)).collect::<Vec<_>>(), attached);
        assert_eq!(roles[0].inline_policies.keys().collect::<Vec<_>>(), inline);
        assert_eq!(profiles.len(), usize::from(kind == SELF_MANAGED));

        assert!(account.delete(&object).ready);
        assert_eq!((account.map_roles(), &account.aws.access), ("", &Access::default()));
    }
}

#[test]
fn a_role_with_the_ipv6_rights_inline_keeps_them_until_they_are_edited() {
    let mut account = Account::new(ApiAndConfigMap);
    account.cluster_info().service_cidr = "fd12::/108".parse().unwrap();
    let object = account.object(SELF_MANAGED, "a", json!({}));
    account.create(&object);
    let made = account.aws.access.clone();
    let actions =
        ["Tags", "Subnets", "NetworkInterfaces", "InstanceTypes", "Instances"].map(|it| format!("ec2:Describe{it}"));
    let actions = [&actions[..], &["ec2:AssignIpv6Addresses".to_owned()]].concat();
    let as_released = json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": actions, "Resource": "*"},
        {"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": "arn:aws:ec2:*:*:network-interface/*"},
    ]});
    let hold_inline = |account: &mut Account, policy: &Value| {
        let role = &mut account.aws.access.roles[0];
        assert!(role.attached_policies.remove("arn:aws:iam::123456789012:policy/drover-cni-ipv6"));
        role.inline_policies.insert("drover-cni-ipv6".into(), policy.clone());
    };

    hold_inline(&mut account, &json!({"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}));
    account.settle(&object);
    assert_eq!(account.aws.access, made);

    hold_inline(&mut account, &as_released);
    assert_eq!(account.plan(&object).steps, []);
    assert!(account.delete(&object).ready);
    assert_eq!(account.aws.access, Access::default());
}

#[test]
fn every_arn_is_in_the_clusters_partition() {
    for (partition, region) in [("aws-cn", "cn-north-1"), ("aws-us-gov", "us-gov-west-1")] {
        let mut account = Account::new(ApiAndConfigMap);
        let cluster = account.cluster_info();
        cluster.arn = format!("arn:{partition}:eks:{region}:123456789012:cluster/demo");
        (cluster.partition, cluster.region) = (partition.into(), region.into());
        cluster.service_cidr = "fd12::/108".parse().unwrap();
        for kind in Kind::ALL {
            account.create(&account.object(kind, "a", json!({})));
        }
        let steps = format!("{:?}", account.steps).replace("_arn:", "").replace("rolearn:", "");
        assert_eq!(steps.matches("arn:").count(), steps.matches(&format!("arn:{partition}:")).count());
        assert!(steps.contains(&format!("arn:{partition}:eks:{region}:123456789012:fargateprofile/demo/*")));
        assert_eq!(steps.contains("ec2.amazonaws.com.cn"), partition == "aws-cn");
    }
}

#[test]
fn extras_follow_the_spec_and_drift_is_undone() {
    let mut account = Account::new(ConfigMap);
    let (extra, boundary) = ("arn:aws:iam::123456789012:policy/extra", "arn:aws:iam::123456789012:policy/cap");
    let iam = json!({"path": "/eks/", "additionalPolicies": [extra], "permissionsBoundary": boundary});
    let object = account.object(SELF_MANAGED, "a", json!({"iam": iam, "tags": {"team": "a"}}));
    assert!(account.create(&object).contains(":role/eks/drover-a-"));
    let made = account.aws.access.clone();
    let role = &mut account.aws.access.roles[0];
    assert!(role.attached_policies.contains(extra) && role.tags["team"] == "a");
    assert_eq!(role.permissions_boundary.take().as_deref(), Some(boundary));
    role.trust_policy = json!({"Statement": [{"Effect": "Allow", "Principal": "*"}]});
    role.attached_policies = ["arn:aws:iam::aws:policy/AdministratorAccess".to_owned()].into();
    account.settle(&object);
    assert_eq!(account.aws.access, made);

    account.settle(&account.object(SELF_MANAGED, "a", json!({"iam": {"path": "/eks/"}})));
    let [role] = &account.aws.access.roles[..] else { panic!("the role was not kept") };
    assert!(!role.attached_policies.contains(extra) && role.permissions_boundary.is_none());
    assert!(!role.tags.contains_key("team"));
}

#[test]
fn a_policy_that_iam_respells_is_no_drift() {
    let mut account = Account::new(ConfigMap);
    let object = account.object(MANAGED, "a", json!({}));
    account.create(&object);
    let policy = &mut account.aws.access.roles[0].trust_policy;
    policy["Statement"] = json!({
        "Sid": "", "Action": ["sts:AssumeRole"], "Effect": "Allow", "Principal": {"Service": ["ec2.amazonaws.com"]},
    });
    assert_eq!(account.plan(&object).steps, []);
}

#[test]
fn the_old_role_serves_until_the_old_group_has_gone() {
    let mut account = account(ApiAndConfigMap);
    let old_role = account.create(&account.object(SELF_MANAGED, "a", json!({})));
    let edited = account.on_role(SELF_MANAGED, "a");
    account.create(&edited);
    let state = |account: &Account| {
        let Access { roles, profiles, entries, .. } = &account.aws.access;
        [account.mappings(&old_role).len(), account.mappings(ROLE).len(), roles.len(), profiles.len(), entries.len()]
    };
    assert_eq!(state(&account), [1, 1, 2, 2, 2]);
    account.aws.revisions.remove(0);
    assert!(account.settle(&edited).ready);
    assert_eq!(state(&account), [0, 1, 1, 1, 1]);
}

#[test]
fn a_made_role_stays_for_a_retained_group_or_for_someone_elses_machine() {
    for retained in [true, false] {
        let mut account = Account::new(ApiAndConfigMap);
        let object = account.object(SELF_MANAGED, "a", json!({}));
        let role = account.create(&object);
        if retained {
            account.aws.revisions[0].tags.edit(|tags| _ = tags.insert(tags::RETAINED.into(), "true".into()));
        } else {
            account.aws.revisions.clear();
            account.add_stranger(iam_name(&role), "i-0abc");
        }
        assert!(account.settle(&deleting(&object)).ready);
        let Access { roles, profiles, entries, .. } = &account.aws.access;
        assert_eq!([account.mappings(&role).len(), roles.len(), profiles.len(), entries.len()], [1; 4]);
    }
}

#[test]
fn a_kill_after_any_step_of_a_life_loses_nothing() {
    let mut account = account(ApiAndConfigMap);
    let (before, object) = (account.aws.access.clone(), account.object(SELF_MANAGED, "a", json!({})));
    for request in [object.clone(), deleting(&object)] {
        while let Some(step) = account.plan(&request).steps.into_iter().next() {
            account.take_step(&step);
            assert!(account.steps.len() < 40, "it never rests");
        }
        assert!(account.plan(&request).ready);
    }
    assert_eq!((account.map_roles(), &account.aws.access), (ADMIN, &before));
}

#[test]
fn a_made_profile_stays_for_someone_elses_machine_that_runs_on_it() {
    let mut account = account(ApiAndConfigMap);
    let object = account.on_role(SELF_MANAGED, "a");
    account.create(&object);
    account.add_stranger("nodes", "i-0abc");
    account.strangers[0].1.profile = Some(account.aws.access.profiles[0].name.clone());
    assert!(account.delete(&object).ready);
    assert_eq!(account.aws.access.profiles[0].role_arn.as_deref(), Some(ROLE));
}

#[test]
fn a_made_role_stays_whole_while_someone_elses_profile_holds_it() {
    let mut account = Account::new(ConfigMap);
    let object = account.object(MANAGED, "a", json!({}));
    let role = account.create(&object);
    let (name, arn) = ("theirs".to_owned(), "arn:aws:iam::123456789012:instance-profile/theirs".to_owned());
    account.aws.access.profiles.push(InstanceProfile { name, arn, tags: [].into(), role_arn: Some(role.clone()) });
    let before = account.aws.access.clone();
    assert!(account.delete(&object).ready);
    assert_eq!((&account.aws.access, account.mappings(&role).len()), (&before, 1));
}
