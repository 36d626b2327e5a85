use super::*;
use crate::api::AuthenticationMode::{Api, ApiAndConfigMap, ConfigMap};
use crate::api::NodeAuth;

#[test]
fn only_the_services_that_run_nodes_may_be_trusted() {
    let person = "arn:aws:iam::123456789012:user/alice";
    for (principal, words) in [
        (json!({"Service": "ec2.amazonaws.com", "AWS": person}), person),
        (json!({"Service": ["ec2.amazonaws.com", "lambda.amazonaws.com"]}), "lambda"),
        (json!({"Federated": "issuer.example"}), "issuer.example"),
        (json!("*"), "anyone"),
        (json!({"Service": "eks-fargate-pods.amazonaws.com"}), "does not let ec2.amazonaws.com"),
    ] {
        let mut account = Account::new(ApiAndConfigMap);
        account.add_role("nodes", principal);
        account.assert_refuses(&account.on_role(SELF_MANAGED, "a"), Reason::RoleConflict, words);
        assert_eq!(account.steps, []);
    }
}

#[test]
fn a_role_that_is_mapped_to_a_person_is_refused() {
    let mut account = account(Api);
    account.add_foreign_entry(ROLE, "STANDARD");
    account.assert_refuses(&account.on_role(MANAGED, "a"), Reason::RoleConflict, "STANDARD");

    for (mode, node_auth) in [(ConfigMap, NodeAuth::Auto), (ApiAndConfigMap, NodeAuth::AccessEntries)] {
        let mut account = Account { node_auth, ..super::account(mode) };
        account.edit("mapRoles", &ADMIN.replace("role/admin", "role/nodes"));
        account.assert_refuses(&account.on_role(SELF_MANAGED, "a"), Reason::RoleConflict, "the user \"admin\"");
    }
}

/// An access entry overrides aws-auth, so one made blindly could lock an administrator out.
#[test]
fn no_entry_is_made_for_a_given_role_while_aws_auth_cannot_be_read() {
    for node_auth in [NodeAuth::Auto, NodeAuth::AccessEntries] {
        let mut account = account(ApiAndConfigMap);
        (account.node_auth, account.reachable) = (node_auth, false);
        let object = account.on_role(SELF_MANAGED, "a");
        assert!(!account.settle(&object).ready && account.entry_types().is_empty());

        account.reachable = true;
        account.edit("mapRoles", "[");
        account.assert_refuses(&object, Reason::AwsAuthInvalid, "mapRoles");
    }
}

#[test]
fn one_role_serves_one_use() {
    let iam = json!({"roleARN": ROLE});
    for mode in [ConfigMap, ApiAndConfigMap, Api] {
        for (kind, spec, words) in [
            (SELF_MANAGED, json!({"iam": iam, "amiType": WINDOWS}), "for Windows nodes too"),
            (FARGATE, json!({"iam": iam}), "for Fargate pods too"),
        ] {
            let mut account = Account::new(mode);
            account.add_role("nodes", json!({"Service": ["ec2.amazonaws.com", "eks-fargate-pods.amazonaws.com"]}));
            account.create(&account.on_role(SELF_MANAGED, "linux"));
            let object = account.object(kind, "b", spec);
            account.assert_refuses(&object, Reason::RoleConflict, words);
            assert!(account.delete(&object).ready, "a refused object can be deleted");
        }
    }
}

#[test]
fn a_role_or_profile_that_does_not_exist_names_its_field() {
    for (field, arn) in [
        ("roleARN", "arn:aws:iam::123456789012:role/missing"),
        ("roleARN", "arn:aws:iam::210987654321:role/nodes"),
        ("instanceProfileARN", "arn:aws:iam::123456789012:instance-profile/missing"),
    ] {
        let mut account = account(ConfigMap);
        let object = account.object(SELF_MANAGED, "a", json!({"iam": {field: arn}}));
        account.assert_refuses(&object, Reason::InvalidSpec, &format!("spec.iam.{field}"));
    }
}

#[test]
fn a_stranger_with_the_name_of_drovers_role_is_not_touched() {
    let mut account = account(ConfigMap);
    let object = account.object(MANAGED, "a", json!({}));
    account.add_role(&object.identity.role_name("/", false), json!({"Service": "ec2.amazonaws.com"}));
    account.assert_refuses(&object, Reason::OwnedElsewhere, "lacks this object's tags");
    assert!(account.delete(&object).ready && account.steps.is_empty());
}
