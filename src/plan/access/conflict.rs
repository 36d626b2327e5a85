//! Roles that must not be given to nodes.

use serde_json::Value;

use super::arn::RoleArn;
use crate::model::aws_auth::Usage;
use crate::model::{AccessEntry, Role};
use crate::plan::{Reason, Stall};

const FIX: &str = "name another role in spec.iam, or name none and drover makes one";

pub(super) fn stall(message: String) -> Stall {
    Stall::new(Reason::RoleConflict, message)
}

pub(super) fn mixed_use(role: &RoleArn, existing: Usage, wanted: Usage) -> Stall {
    stall(format!("role {} is mapped for {existing}, and EKS cannot map it for {wanted} too; {FIX}", role.name()))
}

pub(super) fn mapped_to_person(role: &RoleArn, how: &str) -> Stall {
    stall(format!("role {} is not a node role: {how}; {FIX}", role.name()))
}

/// A principal has one entry, of a fixed type (AUTH-2).
pub(super) fn check_entry(role: &RoleArn, entry: &AccessEntry, usage: Usage) -> Result<(), Stall> {
    match Usage::of_entry_type(&entry.entry_type) {
        Some(existing) if existing == usage => Ok(()),
        Some(existing) => Err(mixed_use(role, existing, usage)),
        None => Err(mapped_to_person(role, &format!("it has an access entry of type {}", entry.entry_type))),
    }
}

/// Whoever can assume a mapped role can pose as any node, so only the services that run nodes may.
pub(super) fn check_trust(role: &Role, usage: Usage) -> Result<(), Stall> {
    let is_service = |(kind, name): &(&str, &str), usage: Usage| {
        *kind == "Service" && name.strip_suffix(".cn").unwrap_or(name) == usage.service()
    };
    let trusted = trusted_principals(&role.trust_policy);
    let stranger = trusted.iter().find(|who| !is_service(who, Usage::Linux) && !is_service(who, Usage::Fargate));
    let fault = match stranger {
        Some((_, name)) => format!("lets {name} assume it and so pose as a node; remove that principal"),
        None if trusted.iter().any(|who| is_service(who, usage)) => return Ok(()),
        None => format!("does not let {} assume it, as {usage} need; add that service", usage.service()),
    };
    Err(stall(format!("the trust policy of role {} {fault}, or {FIX}", role.name)))
}

/// The kind and name of each principal that an `Allow` statement admits.
fn trusted_principals(policy: &Value) -> Vec<(&str, &str)> {
    let mut trusted = Vec::new();
    for statement in one_or_many(policy.get("Statement")) {
        if statement.get("Effect").and_then(Value::as_str) == Some("Deny") {
            continue;
        }
        match statement.get("Principal").and_then(Value::as_object) {
            Some(principals) => trusted.extend(principals.iter().flat_map(|(kind, names)| {
                one_or_many(Some(names)).iter().map(|name| (kind.as_str(), name.as_str().unwrap_or("anyone")))
            })),
            // `"*"`, or a `NotPrincipal`.
            None => trusted.push(("AWS", "anyone")),
        }
    }
    trusted
}

fn one_or_many(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}
