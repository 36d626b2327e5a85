use super::account::deleting;
use super::*;
use crate::api::AuthenticationMode::ConfigMap;
use crate::model::{ClusterLock, Step, TargetStep};
use crate::plan::Stall;

#[test]
fn each_use_gets_its_entry_in_a_config_map_that_is_made_if_missing() {
    let (ec2, fargate) = ("system:node:{{EC2PrivateDNSName}}", "system:node:{{SessionName}}");
    for (kind, spec, username, extra) in [
        (MANAGED, json!({}), ec2, None),
        (SELF_MANAGED, json!({"amiType": "BOTTLEROCKET_x86_64"}), ec2, None),
        (SELF_MANAGED, json!({"amiType": WINDOWS}), ec2, Some("eks:kube-proxy-windows")),
        (FARGATE, json!({}), fargate, Some("system:node-proxier")),
    ] {
        let mut account = Account::new(ConfigMap);
        let object = account.object(kind, "a", spec);
        assert!(!account.plan(&object).ready);
        let role = account.create(&object);
        let groups: Vec<_> = ["system:bootstrappers", "system:nodes"].into_iter().chain(extra).collect();
        assert_eq!(account.mappings(&role), [json!({"rolearn": role, "username": username, "groups": groups})]);

        assert!(account.delete(&object).ready);
        let map = account.target.aws_auth.as_ref().unwrap();
        assert!(map.data().is_empty() && map.annotations().is_empty(), "{map:?}");
    }
}

#[test]
fn a_shared_role_has_one_entry_until_its_last_group_goes() {
    for kinds in [[MANAGED, SELF_MANAGED], [SELF_MANAGED, MANAGED], [SELF_MANAGED, SELF_MANAGED]] {
        let mut account = account(ConfigMap);
        let (old, new) = (account.on_role(kinds[0], "old"), account.on_role(kinds[1], "new"));
        assert!(account.plan(&old).locks.contains(&ClusterLock::Role("nodes".into())));
        account.create(&old);
        account.create(&new);
        assert!(account.delete(&old).ready);
        assert_eq!(account.mappings(ROLE).len(), 1);
        assert!(account.delete(&new).ready);
        assert_eq!(account.map_roles(), ADMIN);
    }
}

#[test]
fn a_claim_holds_the_entry_before_its_group_exists() {
    let mut account = account(ConfigMap);
    let (old, new) = (account.on_role(SELF_MANAGED, "old"), account.on_role(SELF_MANAGED, "new"));
    account.create(&old);
    assert!(account.settle(&new).ready);
    account.delete(&old);
    assert_eq!(account.mappings(ROLE).len(), 1);
}

#[test]
fn a_mapping_that_was_there_first_is_never_changed() {
    for kind in [MANAGED, SELF_MANAGED] {
        let (mut account, text) = (account(ConfigMap), format!("{NODES}{ADMIN}"));
        account.edit("mapRoles", &text);
        let object = account.on_role(kind, "a");
        account.create(&object);
        assert!(account.delete(&object).ready);
        assert_eq!(account.map_roles(), text);
        assert!(account.target.aws_auth.as_ref().unwrap().annotations().is_empty());
    }
}

#[test]
fn what_eks_removes_with_its_last_group_comes_back_if_it_was_there_first_or_is_in_use() {
    for (was_there, has_other_user, expected) in [(true, false, 1), (false, true, 1), (false, false, 0)] {
        let mut account = account(ConfigMap);
        if was_there {
            account.edit("mapRoles", NODES);
        }
        if has_other_user {
            account.add_stranger("nodes", "terraform-asg");
        }
        let (before, object) = (account.mappings(ROLE), account.on_role(MANAGED, "a"));
        account.create(&object);
        account.edit("mapRoles", ADMIN);
        assert!(account.delete(&object).ready);
        assert_eq!(account.mappings(ROLE).len(), expected);
        assert!(!was_there || account.mappings(ROLE) == before);
    }
}

#[test]
fn a_removed_or_broken_mapping_is_repaired_first_even_under_an_invalid_spec() {
    type Damage = fn(&mut Account, &str);
    let damages: [(&str, Damage); 6] = [
        ("removed", |account, _| account.edit("mapRoles", ADMIN)),
        ("ConfigMap deleted", |account, _| account.target.aws_auth = None),
        ("group dropped", |account, text| account.edit("mapRoles", &text.replace("system:nodes", "other"))),
        ("username changed", |account, text| account.edit("mapRoles", &text.replace("EC2Private", "Other"))),
        ("path added", |account, text| account.edit("mapRoles", &text.replace("role/nodes", "role/a/nodes"))),
        ("hidden", |account, text| account.edit("mapRoles", &format!("{text}- rolearn: {ROLE}\n  username: x\n"))),
    ];
    for (case, damage) in damages {
        let mut account = account(ConfigMap);
        let mut object = account.on_role(SELF_MANAGED, "a");
        account.create(&object);
        let (working, text) = (account.mappings(ROLE), account.map_roles().to_owned());
        damage(&mut account, &text);
        object.spec = Err(Stall::new(Reason::InvalidSpec, "broken".to_owned()));

        let steps = account.plan(&object).steps;
        assert!(matches!(&steps[..], [Step::Target(TargetStep::WriteAwsAuth(write))] if write.repair), "{case}");
        assert_eq!(account.settle(&object).stall, None, "{case}");
        assert_eq!(account.mappings(ROLE), working, "{case}");
    }
}

#[test]
fn a_write_that_lost_a_race_is_planned_again_around_the_winner() {
    let mut account = account(ConfigMap);
    account.target.aws_auth = None;
    let object = account.on_role(MANAGED, "a");
    let steps = account.plan(&object).steps;
    assert!(matches!(&steps[0], Step::Target(TargetStep::WriteAwsAuth(write)) if write.resource_version.is_none()));
    account.edit("mapRoles", ADMIN);
    account.create(&object);
    assert!(account.map_roles().starts_with(ADMIN) && account.mappings(ROLE).len() == 1);
}

#[test]
fn access_ends_only_after_the_last_instance() {
    let mut account = account(ConfigMap);
    let object = account.on_role(SELF_MANAGED, "a");
    account.create(&object);
    assert!(!account.settle(&deleting(&object)).ready);

    let tags = [("aws:autoscaling:groupName".to_owned(), account.aws.revisions[0].name.clone())].into();
    account.strangers.push(("nodes".into(), RoleUser { resource: "i-0abc".into(), profile: None, tags }));
    assert!(!account.delete(&object).ready);
    assert_eq!((account.mappings(ROLE).len(), account.aws.access.profiles.len()), (1, 1));

    account.strangers.clear();
    assert!(account.delete(&object).ready);
    assert_eq!((account.map_roles(), account.aws.access.profiles.len()), (ADMIN, 0));
}

#[test]
fn a_role_that_anything_else_uses_stays_mapped_until_a_later_object_finds_it_unused() {
    for resource in ["i-0abc", "terraform-asg"] {
        let mut account = account(ConfigMap);
        let (first, second) = (account.on_role(SELF_MANAGED, "a"), account.on_role(SELF_MANAGED, "b"));
        account.create(&first);
        account.add_stranger("nodes", resource);
        assert!(account.delete(&first).ready);
        assert_eq!(account.mappings(ROLE).len(), 1);

        account.strangers.clear();
        account.create(&second);
        account.delete(&second);
        assert_eq!(account.map_roles(), ADMIN);
    }
}

#[test]
fn without_its_annotation_drover_removes_only_the_entries_of_its_own_roles() {
    let mut account = account(ConfigMap);
    let objects = [account.on_role(SELF_MANAGED, "given"), account.object(SELF_MANAGED, "made", json!({}))];
    let roles = objects.each_ref().map(|object| account.create(object));
    account.edit_aws_auth(|_, annotations| annotations.values_mut().for_each(|text| *text = "{".to_owned()));
    for object in &objects {
        assert!(account.settle(object).ready && account.delete(object).ready);
    }
    assert_eq!(roles.map(|role| account.mappings(&role).len()), [1, 0]);
}

#[test]
fn a_config_map_that_does_not_parse_is_left_alone_and_holds_a_deletion_until_it_is_corrected() {
    for (key, broken) in [
        ("mapRoles", "- rolearn: a\n username: [b"),
        ("mapRoles", "rolearn: a"),
        ("mapRoles", "-\trolearn: a"),
        ("mapUsers", "- userarn: a\n\tusername: b"),
        ("mapAccounts", "{"),
    ] {
        let mut account = account(ConfigMap);
        let (old, new) = (account.object(SELF_MANAGED, "old", json!({})), account.on_role(MANAGED, "new"));
        account.create(&old);
        let good = account.target.aws_auth.clone();
        account.edit(key, broken);
        account.assert_refuses(&new, Reason::AwsAuthInvalid, key);
        account.aws.revisions.clear();
        account.assert_refuses(&deleting(&old), Reason::AwsAuthInvalid, key);
        assert_eq!(account.aws.access.roles.len(), 2);

        account.target.aws_auth = good;
        assert!(account.delete(&old).ready);
        assert_eq!((account.map_roles(), account.aws.access.roles.len()), (ADMIN, 1));
    }
}

#[test]
fn what_the_authenticator_reads_is_edited_and_put_back_as_it_was() {
    for (key, text) in [
        ("mapUsers", "''"),
        ("mapUsers", "- userarn: a\n  userarn: b\n"),
        ("mapRoles", "- just text\n"),
        ("mapRoles", "- groups: system:masters\n"),
        ("mapRoles", "- rolearn: a\n  rolearn: b\n"),
        ("mapRoles", "- rolearn: a\n---\n"),
        ("mapRoles", "---\n- rolearn: a\n---\n- rolearn: b\n"),
    ] {
        let mut account = account(ConfigMap);
        account.edit(key, text);
        let (object, before) = (account.object(SELF_MANAGED, "a", json!({})), account.map_roles().to_owned());
        let role = account.create(&object);
        assert!(account.map_roles().split("\n---").next().unwrap().contains(&role), "{text}");
        assert!(account.delete(&object).ready);
        assert_eq!(account.map_roles(), before);
    }
}

#[test]
fn account_ids_parse_however_they_are_written() {
    let mut account = account(ConfigMap);
    account.edit("mapAccounts", "- 012345678901\n- \"123456789012\"\n- 098765432109\n- 123456789012");
    account.create(&account.on_role(MANAGED, "a"));
}

#[test]
fn an_unreachable_cluster_holds_both_creation_and_deletion() {
    let mut account = account(ConfigMap);
    let (old, new) = (account.object(SELF_MANAGED, "old", json!({})), account.on_role(MANAGED, "new"));
    let role = account.create(&old);
    account.reachable = false;
    assert!(!account.settle(&new).ready && !account.delete(&old).ready);
    assert_eq!((account.mappings(&role).len(), account.aws.access.roles.len()), (1, 2));

    account.delete_cluster();
    assert!(account.delete(&old).ready);
    assert_eq!(account.aws.access.roles.len(), 1);
}

#[test]
fn a_mapping_that_eks_drops_comes_back_for_a_group_whose_object_has_gone() {
    let mut account = account(ConfigMap);
    let (retained, managed) = (account.on_role(SELF_MANAGED, "s"), account.on_role(MANAGED, "m"));
    account.create(&retained);
    account.create(&managed);
    account.edit("mapRoles", ADMIN);
    assert!(account.delete(&managed).ready);
    assert_eq!(account.mappings(ROLE).len(), 1);
}

#[test]
fn a_claimed_mapping_can_be_restored_with_no_word_from_aws() {
    use crate::plan::{Mappings, check_mappings};
    let mut account = account(ConfigMap);
    let object = account.on_role(SELF_MANAGED, "a");
    let check = |account: &Account| check_mappings(&object.identity, account.target.aws_auth.as_ref());
    assert_eq!(check(&account), Mappings::Unknown);
    account.create(&object);
    let sound = account.map_roles().to_owned();
    account.edit("mapRoles", ADMIN);
    let Mappings::Broken(step) = check(&account) else { panic!("no repair") };
    account.take_step(&step);
    assert_eq!((check(&account), account.map_roles()), (Mappings::Sound, &*sound));
}
