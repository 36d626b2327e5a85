use super::*;
use crate::api::AuthenticationMode::{Api, ApiAndConfigMap, ConfigMap};
use crate::api::NodeAuth;
use crate::model::{IamStep, Step, tags};
use crate::plan::Context;
use crate::plan::access::join_hint;

#[test]
fn the_mode_and_node_auth_choose_the_mechanisms() {
    for (mode, node_auth, expected) in [
        (ConfigMap, NodeAuth::Auto, Some((1, 0))),
        (ApiAndConfigMap, NodeAuth::Auto, Some((1, 1))),
        (Api, NodeAuth::Auto, Some((0, 1))),
        (ApiAndConfigMap, NodeAuth::AwsAuth, Some((1, 0))),
        (ApiAndConfigMap, NodeAuth::AccessEntries, Some((0, 1))),
        (ApiAndConfigMap, NodeAuth::None, Some((0, 0))),
        (Api, NodeAuth::AwsAuth, None),
        (ConfigMap, NodeAuth::AccessEntries, None),
    ] {
        let mut account = Account { node_auth, ..account(mode) };
        let object = account.on_role(SELF_MANAGED, "a");
        let Some(expected) = expected else {
            account.assert_refuses(&object, Reason::InvalidSpec, "nodeAuth");
            continue;
        };
        account.create(&object);
        assert_eq!((account.mappings(ROLE).len(), account.entry_types().len()), expected, "{mode} {node_auth}");
        assert!(account.delete(&object).ready);
        assert_eq!((account.map_roles(), account.entry_types().len()), (ADMIN, 0), "{mode} {node_auth}");
    }
}

#[test]
fn a_cluster_moves_between_modes_without_a_gap_for_made_and_adopted_groups() {
    for adopted in [false, true] {
        let mut account = account(ConfigMap);
        let object = account.on_role(SELF_MANAGED, "a");
        account.create(&object);
        if adopted {
            account.aws.revisions[0].tags.edit(|tags| _ = tags.insert(tags::ADOPTED.into(), "true".into()));
        }
        for mode in [ApiAndConfigMap, Api] {
            account.cluster_info().authentication_mode = mode;
            assert!(account.settle(&object).ready);
            assert_eq!((account.mappings(ROLE).len(), account.entry_types()), (1, vec!["EC2_LINUX"]), "{mode}");
        }
    }
}

#[test]
fn adoption_keeps_the_mechanism_that_the_group_came_with() {
    for by_entry in [false, true] {
        let mut account = account(ApiAndConfigMap);
        if by_entry {
            account.add_foreign_entry(ROLE, "EC2_LINUX")
        } else {
            account.edit("mapRoles", NODES)
        }
        let before = (account.map_roles().to_owned(), account.aws.access.clone());
        let object = account.on_role(MANAGED, "a");
        account.start(&object, [(tags::ADOPTED.into(), "true".into())].into());
        assert!(account.settle(&object).ready);
        assert_eq!((account.map_roles().to_owned(), account.aws.access.clone()), before);
        assert!(account.delete(&object).ready);
        assert_eq!((account.map_roles().to_owned(), account.aws.access.clone()), before);
    }
}

#[test]
fn drover_makes_only_the_entries_that_eks_would_not_or_would_get_wrong() {
    for (kind, spec, expected) in [
        (SELF_MANAGED, json!({}), &["EC2_LINUX"][..]),
        (SELF_MANAGED, json!({"amiType": WINDOWS}), &["EC2_WINDOWS"]),
        (MANAGED, json!({"amiType": WINDOWS, "amiID": "ami-0123456789abcdef0"}), &["EC2_WINDOWS"]),
        (MANAGED, json!({}), &[]),
        (FARGATE, json!({}), &[]),
    ] {
        let mut account = Account::new(Api);
        assert!(account.settle(&account.object(kind, "a", spec)).ready);
        assert_eq!((account.entry_types(), &account.target.aws_auth), (expected.to_vec(), &None), "{kind}");
    }
}

#[test]
fn an_entry_of_eks_is_used_and_left_and_replaced_only_once_it_has_gone() {
    let mut account = account(Api);
    account.add_foreign_entry(ROLE, "EC2_LINUX");
    let (managed, own) = (account.on_role(MANAGED, "m"), account.on_role(SELF_MANAGED, "s"));
    let before = account.aws.access.entries.clone();
    account.create(&managed);
    account.create(&own);
    account.delete(&managed);
    assert_eq!(account.aws.access.entries, before);

    account.aws.access.entries.clear();
    assert!(account.settle(&own).ready);
    assert_eq!(account.entry_types(), ["EC2_LINUX"]);
}

#[test]
fn groups_on_one_role_share_an_entry_whichever_goes_first() {
    for order in [[0, 1], [1, 0]] {
        let mut account = account(Api);
        let objects = [account.on_role(SELF_MANAGED, "a"), account.on_role(SELF_MANAGED, "b")];
        objects.iter().for_each(|object| _ = account.create(object));
        for (index, left) in order.into_iter().zip([1, 0]) {
            assert!(account.delete(&objects[index]).ready);
            assert_eq!(account.entry_types().len(), left);
        }
    }
}

#[test]
fn after_a_role_is_made_again_drovers_entry_is_too_and_a_foreign_one_is_named() {
    let mut ours = account(Api);
    let object = ours.on_role(SELF_MANAGED, "a");
    ours.create(&object);
    ours.aws.access.roles[0].id = "AROANEW".into();
    let steps = ours.plan(&object).steps;
    assert!(matches!(
        &steps[..],
        [Step::Iam(IamStep::DeleteAccessEntry { .. }), Step::Iam(IamStep::CreateAccessEntry { .. })]
    ));
    assert!(ours.settle(&object).ready);

    let mut theirs = account(Api);
    theirs.add_foreign_entry(ROLE, "EC2_LINUX");
    theirs.create(&object);
    theirs.aws.access.roles[0].id = "AROANEW".into();
    assert_eq!(theirs.plan(&object).steps, []);
    let hint = |account: &Account| join_hint(&Context::new(&object, &account.aws, None), ROLE);
    assert_eq!(hint(&ours), None);
    assert!(hint(&theirs).unwrap().contains("did not make the access entry of role nodes"));
}

#[test]
fn a_path_is_cut_for_aws_auth_alone_and_both_spellings_are_one_role() {
    let mut account = Account::new(ApiAndConfigMap);
    let full = account.add_role("team/a/nodes", json!({"Service": "ec2.amazonaws.com"}));
    let with_path = account.object(SELF_MANAGED, "a", json!({"iam": {"roleARN": full}}));
    assert_eq!([account.create(&with_path), account.create(&account.on_role(SELF_MANAGED, "b"))], [&*full, &*full]);
    account.delete(&with_path);
    assert_eq!((account.mappings(ROLE).len(), account.mappings(&full).len()), (1, 0));
    assert_eq!(account.aws.access.entries.iter().map(|entry| &entry.principal_arn).collect::<Vec<_>>(), [&full]);
}
