//! Between the SDK's types and the planner's. Nothing here does I/O.

pub mod catalog;
pub mod eks;
pub mod iam;
pub mod instance;
mod mirror;
pub mod options;
pub mod scaling;
pub mod template;
#[cfg(test)]
mod tests;
mod unmanaged;

use aws_smithy_types::DateTime;
use jiff::Timestamp;

use super::{AwsError, Result};
use crate::api::VersionChoice;
use crate::model::{Revision, TemplateRef};

/// What one describe call says of a managed group, an Auto Scaling group or a Fargate profile.
#[derive(Clone, Debug)]
pub struct GroupRecord {
    pub revision: Revision,
    /// The name of a managed group's Auto Scaling group.
    pub backing: Option<String>,
}

pub fn required<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| AwsError::incomplete(what))
}

/// Collects the items, unless there are none. AWS refuses most empty lists and maps, and takes some to mean everything.
pub fn unless_empty<T, C: FromIterator<T>>(items: impl IntoIterator<Item = T>) -> Option<C> {
    let mut items = items.into_iter().peekable();
    items.peek().is_some().then(|| items.collect())
}

fn timestamp(time: Option<DateTime>, what: &str) -> Result<Timestamp> {
    required(time.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok()), what)
}

pub fn template_ref(id: Option<String>, version: Option<&str>) -> Result<TemplateRef> {
    let version = required(VersionChoice::parse(version), "a launch template version")?;
    Ok(TemplateRef { id: required(id, "a launch template's id")?, version })
}
