//! Some rules name the fields of a spec in lists of strings, which the compiler cannot check.

use crate::api::schema::offered;
use crate::api::{Definition, Kind, derived};
use crate::inputs::objects;
use crate::resolve::{grants, layers};

#[test]
fn every_listed_field_is_in_the_spec_of_some_kind() {
    let lists: [&[&str]; _] = [
        offered::FARGATE,
        offered::NOT_FARGATE,
        offered::NOT_MANAGED,
        offered::NOT_SELF_MANAGED,
        derived::TEMPLATE_FIELDS,
        derived::EKS_TEMPLATE_FIELDS,
        derived::IMAGE_FIELDS,
        derived::REMOTE_ACCESS_FIELDS,
        derived::NEW_ROLE_FIELDS,
        grants::SAFE_FIELDS,
        layers::NOT_INHERITED,
        &objects::POLICY_FIELDS,
    ];
    for path in lists.concat() {
        let has_it = |kind| Definition::of(kind).field(&format!("spec.{path}")).is_some();
        assert!(Kind::ALL.into_iter().any(has_it), "no kind has the field spec.{path}");
    }
}
