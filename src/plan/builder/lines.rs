//! The lines of a preview.

use std::fmt::Display;

use crate::api::{Disruption, PlanStep};
use crate::model::Action;

/// A line about a whole resource.
pub fn action(action: Action, resource: &str, disruption: Disruption) -> PlanStep {
    PlanStep { action: action.to_string(), resource: resource.to_owned(), disruption, ..PlanStep::default() }
}

/// A line about one field.
pub fn edit(
    resource: &str,
    field: &str,
    from: Option<impl Display>,
    to: Option<impl Display>,
    disruption: Disruption,
) -> PlanStep {
    let verb = if disruption == Disruption::Replace { Action::Replace } else { Action::Update };
    PlanStep {
        field: Some(field.to_owned()),
        from: from.map(|from| from.to_string()),
        to: to.map(|to| to.to_string()),
        ..action(verb, resource, disruption)
    }
}
