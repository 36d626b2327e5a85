//! One role's record in the annotation of aws-auth does not parse.

use super::*;
use crate::model::aws_auth::MAPPED_ROLES;

/// Reads the annotation, and writes it back as `change` leaves it.
fn records(account: &mut Account, change: impl FnOnce(&mut Value)) -> Value {
    let mut records = Value::Null;
    account.edit_aws_auth(|_, annotations| {
        records = annotations.get(MAPPED_ROLES).map_or(json!({}), |text| serde_json::from_str(text).unwrap());
        change(&mut records);
        annotations.insert(MAPPED_ROLES.to_owned(), records.to_string());
    });
    records
}

const DAMAGES: [fn(&mut Value); 4] = [
    |record| *record = json!("damaged"),
    |record| record["origin"] = json!("borrowed"),
    |record| record["claims"] = json!(7),
    |record| record["fromALaterRelease"] = json!(true),
];

#[test]
fn the_other_records_keep_their_saved_entries() {
    for damage in DAMAGES {
        let mut account = account(AuthenticationMode::ConfigMap);
        account.edit("mapRoles", NODES);
        let found = account.object(SELF_MANAGED, "found", json!({"iam": {"roleARN": ROLE}}));
        account.create(&found);
        let other = account.object(SELF_MANAGED, "other", json!({}));
        let other_role = account.create(&other);
        let before = records(&mut account, |records| damage(&mut records[&other_role]));

        account.edit("mapRoles", ADMIN);
        assert!(account.settle(&found).ready);
        assert!(account.map_roles().contains("monitoring"), "{}", account.map_roles());
        assert_eq!(records(&mut account, |_| {}), before);
    }
}

#[test]
fn its_role_stays_mapped_and_the_record_outlasts_every_write() {
    for (damage, spec) in DAMAGES.into_iter().flat_map(|it| [(it, json!({})), (it, json!({"iam": {"roleARN": ROLE}}))])
    {
        let mut account = account(AuthenticationMode::ConfigMap);
        let object = account.object(SELF_MANAGED, "a", spec);
        let role = account.create(&object);
        let before = records(&mut account, |records| damage(&mut records[&role]));
        let mapped = account.map_roles().to_owned();

        account.edit("mapRoles", ADMIN);
        assert!(account.settle(&object).ready);
        assert_eq!(account.map_roles(), mapped);

        let other = account.object(SELF_MANAGED, "b", json!({}));
        account.create(&other);
        assert!(account.delete(&other).ready && account.delete(&object).ready);
        assert_eq!(account.map_roles(), mapped);
        assert_eq!(records(&mut account, |_| {}), before);
    }
}

#[test]
fn a_role_with_too_many_entries_is_left_for_a_person_to_tidy() {
    let mut account = account(AuthenticationMode::ConfigMap);
    let object = account.object(SELF_MANAGED, "a", json!({}));
    let role = account.create(&object);
    let text = format!("- rolearn: {role}\n  username: x\n").repeat(21);
    account.edit("mapRoles", &text);
    for plan in [account.settle(&object), account.delete(&object)] {
        assert!(plan.stall.unwrap().message.ends_with("one entry for each role"));
    }
    assert_eq!(account.map_roles(), text);
}
