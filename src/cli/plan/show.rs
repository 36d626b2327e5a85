//! Plans as text, Markdown and JSON.

use anstyle::Style;
use serde::Serialize;
use similar::TextDiff;

use crate::api::{Disruption, ObjectRef, PlanStatus, PlanStep};
use crate::cli::output::{BOLD, GREEN, RED, YELLOW, printable};
use crate::plan::{GroupHealth, Plan, Reason, Stall};

/// The plan of one group.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub object: ObjectRef,
    id: Option<String>,
    disruption: Disruption,
    steps: Vec<PlanStep>,
    /// How many nodes the disruption touches.
    nodes: i32,
    user_data_diff: Option<String>,
    /// Why the change would wait or stall.
    reason: Option<String>,
    message: Option<String>,
    /// The operator would not take this spec.
    pub refused: bool,
}

impl Entry {
    pub fn planned(object: ObjectRef, plan: Plan) -> Self {
        let Plan { preview, health, facts, .. } = plan;
        // A new group's user data is no change to review; `drover render` prints it.
        let user_data = preview.user_data.filter(|_| facts.aws_name.is_some() || preview.id.is_some());
        let why = match health {
            GroupHealth::Gated { reason, message, .. } | GroupHealth::Stalled(Stall { reason, message }) => {
                Some((reason, message))
            }
            GroupHealth::Ready(_) | GroupHealth::Progressing(..) | GroupHealth::Finalized => None,
        };
        let (reason, message) = why.filter(|why| !why.0.traits().depends_on_caller).unzip();
        let diff = |(from, to): &(String, String)| {
            TextDiff::from_lines(from, to).unified_diff().missing_newline_hint(false).to_string()
        };
        Self {
            object,
            id: preview.id.as_ref().map(ToString::to_string),
            disruption: preview.disruption,
            steps: preview.changes,
            nodes: preview.nodes,
            user_data_diff: user_data.as_ref().map(diff).filter(|diff| !diff.is_empty()),
            refused: reason.is_some_and(is_refusal),
            reason: reason.map(|reason| reason.to_string()),
            message,
        }
    }

    /// As the operator put it in a status.
    pub fn reported(object: ObjectRef, plan: &PlanStatus) -> Self {
        let PlanStatus { id, disruption, steps } = plan.clone();
        Self {
            object,
            id,
            disruption,
            steps,
            nodes: 0,
            user_data_diff: None,
            reason: None,
            message: None,
            refused: false,
        }
    }

    pub fn changes(&self) -> bool {
        !self.steps.is_empty() || self.id.is_some()
    }

    pub fn remark(&self) -> Option<String> {
        Some(printable(&format!("{}: {}", self.reason.as_ref()?, self.message.as_ref()?)))
    }

    fn is_worth_showing(&self) -> bool {
        self.changes() || self.reason.is_some()
    }

    fn impact(&self) -> String {
        let mut parts = vec![match self.disruption {
            _ if self.refused => "refused".to_owned(),
            _ if !self.changes() => "no change".to_owned(),
            Disruption::None => "no disruption".to_owned(),
            disruption => disruption.to_string(),
        }];
        parts.extend((self.nodes > 0).then(|| count(self.nodes, "node")));
        parts.extend(self.id.as_ref().map(|id| format!("plan {}", printable(id))));
        parts.join(", ")
    }

    fn diff_lines(&self) -> impl Iterator<Item = String> {
        self.user_data_diff.iter().flat_map(|diff| diff.lines()).map(printable)
    }
}

fn is_refusal(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::InvalidSpec
            | Reason::NotGranted
            | Reason::OwnedElsewhere
            | Reason::AdoptionRefused
            | Reason::RoleConflict
            | Reason::VersionUnavailable
            | Reason::VersionSkew
            | Reason::ClusterNotFound
    )
}

fn count(number: i32, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn summary(entries: &[Entry]) -> String {
    let groups = |test: fn(&&Entry) -> bool| i32::try_from(entries.iter().filter(test).count()).unwrap_or(i32::MAX);
    let (all, changing) = (count(groups(|_| true), "group"), groups(|entry| entry.changes()));
    let nodes = entries.iter().fold(0, |sum: i32, entry| sum.saturating_add(entry.nodes));
    let line = match (changing, groups(|entry| entry.disruption != Disruption::None)) {
        (0, _) => format!("No changes in {all}."),
        (_, 0) => format!("{changing} of {all} would change, with no disruption."),
        (_, disrupted) => format!("{changing} of {all} would change, {disrupted} disrupting {}.", count(nodes, "node")),
    };
    match groups(|entry| entry.refused) {
        0 => line,
        refused => format!("{line} {} would be refused.", count(refused, "group")),
    }
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

pub fn text(entries: &[Entry]) -> String {
    let groups: String = entries.iter().filter(|entry| entry.is_worth_showing()).map(text_of).collect();
    format!("{groups}{}\n", paint(BOLD, &summary(entries)))
}

pub fn text_of(entry: &Entry) -> String {
    let alarming = entry.refused || entry.disruption != Disruption::None;
    let impact = paint(if alarming { RED } else { GREEN }, &entry.impact());
    let mut lines = vec![format!("{}: {impact}", paint(BOLD, &printable(&entry.object.to_string())))];
    lines.extend(entry.steps.iter().map(|step| {
        let (mark, style) = match step.action.as_str() {
            "Create" | "Adopt" => ('+', GREEN),
            "Delete" | "Terminate" => ('-', RED),
            _ => ('~', YELLOW),
        };
        match step.disruption {
            Disruption::None => paint(style, &format!("  {mark} {step}")),
            disruption => paint(RED, &format!("  {mark} {step} [{disruption}]")),
        }
    }));
    lines.extend(entry.diff_lines().map(|line| {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => Style::new(),
        };
        format!("      {}", paint(style, &line))
    }));
    lines.extend(entry.remark().map(|remark| format!("  ! {remark}")));
    lines.join("\n") + "\n\n"
}

pub fn markdown(entries: &[Entry]) -> String {
    let mut blocks = vec!["## drover plan".to_owned(), summary(entries)];
    for entry in entries.iter().filter(|entry| entry.is_worth_showing()) {
        blocks.push(format!("### {}: {}", code(&entry.object.to_string()), entry.impact()));
        blocks.extend(entry.remark().map(|remark| format!("> {}", code(&remark))));
        if !entry.steps.is_empty() {
            let head = "| Action | Resource | Field | From | To | Disruption |\n| --- | --- | --- | --- | --- | --- |";
            blocks
                .push([head.to_owned()].into_iter().chain(entry.steps.iter().map(row)).collect::<Vec<_>>().join("\n"));
        }
        if entry.user_data_diff.is_some() {
            let diff = entry.diff_lines().collect::<Vec<_>>().join("\n");
            let fence = fence(&diff, 3);
            blocks.push(format!("<details><summary>User data</summary>\n\n{fence}diff\n{diff}\n{fence}\n\n</details>"));
        }
    }
    blocks.join("\n\n") + "\n"
}

fn row(step: &PlanStep) -> String {
    let values = [Some(&step.resource), step.field.as_ref(), step.from.as_ref(), step.to.as_ref()];
    let cells = values.map(|value| value.map(|value| code(value).replace('|', "\\|")).unwrap_or_default());
    let disruption =
        if step.disruption == Disruption::None { String::new() } else { format!("**{}**", step.disruption) };
    format!("| {} | {} | {disruption} |", step.action, cells.join(" | "))
}

/// In a code span, a value can neither format the page nor mention anyone.
fn code(text: &str) -> String {
    let (text, fence) = (printable(text), fence(text, 1));
    if text.contains('`') || text.is_empty() { format!("{fence} {text} {fence}") } else { format!("`{text}`") }
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Kind;

    fn entry() -> Entry {
        let step = PlanStep {
            action: "Update".into(),
            resource: "web-1".into(),
            field: Some("keyName".into()),
            from: Some("a|b".into()),
            to: Some("`c`\u{1b}[2J".into()),
            disruption: Disruption::Roll,
        };
        let object = ObjectRef { kind: Kind::NodeGroup, namespace: "team".into(), name: "web".into() };
        let plan = PlanStatus { id: Some("abc".into()), disruption: Disruption::Roll, steps: vec![step] };
        Entry { nodes: 3, user_data_diff: Some("-old\n+```\n".into()), ..Entry::reported(object, &plan) }
    }

    #[test]
    fn text_names_the_change_its_disruption_and_its_nodes() {
        assert_eq!(
            anstream::adapter::strip_str(&text(&[entry()])).to_string(),
            "NodeGroup/team/web: Roll, 3 nodes, plan abc\n  ~ Update web-1: keyName: a|b -> `c` [2J [Roll]\n      -old\n      \
             +```\n\n1 of 1 group would change, 1 disrupting 3 nodes.\n"
        );
    }

    #[test]
    fn no_value_breaks_out_of_its_place_in_markdown() {
        let page = markdown(&[entry()]);
        assert!(page.contains(r"| Update | `web-1` | `keyName` | `a\|b` | `` `c` [2J `` | **Roll** |"), "{page}");
        assert!(page.contains("````diff\n-old\n+```\n````"), "{page}");
    }
}
