//! Plans as text, Markdown and JSON.

use serde::Serialize;
use similar::TextDiff;

use crate::api::{Disruption, ObjectRef, PlanStatus, PlanStep};
use crate::cli::output::{BOLD, GREEN, PLAIN, RED, Text, YELLOW};
use crate::plan::{GroupHealth, Plan, Reason, Stall, UserDataChange};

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
    /// The lines that `user_data_diff` adds come from the spec.
    #[serde(skip)]
    adds_generated_lines: bool,
    warnings: Vec<String>,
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
        let diff = |UserDataChange { from, to, .. }: &UserDataChange| {
            TextDiff::from_lines(from, to).unified_diff().missing_newline_hint(false).to_string()
        };
        Self {
            object,
            id: preview.id.as_ref().map(ToString::to_string),
            disruption: preview.disruption,
            steps: preview.changes,
            nodes: preview.nodes,
            user_data_diff: user_data.as_ref().map(diff).filter(|diff| !diff.is_empty()),
            adds_generated_lines: user_data.is_some_and(|change| change.is_generated),
            warnings: facts.warnings,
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
            adds_generated_lines: false,
            warnings: Vec::new(),
            reason: None,
            message: None,
            refused: false,
        }
    }

    pub fn changes(&self) -> bool {
        !self.steps.is_empty() || self.id.is_some()
    }

    pub fn remark(&self) -> Option<String> {
        Some(format!("{}: {}", self.reason.as_ref()?, self.message.as_ref()?))
    }

    fn is_worth_showing(&self) -> bool {
        self.changes() || self.reason.is_some() || !self.warnings.is_empty()
    }

    fn impact(&self) -> String {
        let mut parts = vec![match self.disruption {
            _ if self.refused => "refused".to_owned(),
            _ if !self.changes() => "no change".to_owned(),
            Disruption::None => "no disruption".to_owned(),
            disruption => disruption.to_string(),
        }];
        parts.extend((self.nodes > 0).then(|| count(self.nodes, "node")));
        parts.extend(self.id.as_ref().map(|id| format!("plan {id}")));
        parts.join(", ")
    }

    fn diff_lines(&self) -> impl Iterator<Item = &str> {
        self.user_data_diff.iter().flat_map(|diff| diff.lines())
    }

    /// The diff with no line that was read from AWS, for a page that others can read.
    fn diff_without_live_lines(&self) -> Vec<String> {
        let is_shown = |line: &&str| line.starts_with("@@") || (line.starts_with('+') && self.adds_generated_lines);
        let lines: Vec<_> = self.diff_lines().collect();
        let runs = lines.chunk_by(|a, b| !is_shown(a) && a.chars().next() == b.chars().next());
        let summary = |run: &[&str]| match run {
            [line] if is_shown(line) => (*line).to_owned(),
            _ => {
                let mark = run.first().and_then(|line| line.chars().next()).unwrap_or(' ');
                format!("{mark}({} not shown)", count(i32::try_from(run.len()).unwrap_or(i32::MAX), "line"))
            }
        };
        runs.map(summary).collect()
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

pub fn text(entries: &[Entry]) -> Text {
    let mut text = Text::default();
    for entry in entries.iter().filter(|entry| entry.is_worth_showing()) {
        text.append(text_of(entry));
    }
    text.line(BOLD, summary(entries));
    text
}

pub fn text_of(entry: &Entry) -> Text {
    let mut text = Text::default();
    let alarming = entry.refused || entry.disruption != Disruption::None;
    text.line(BOLD, &entry.object).then(PLAIN, ": ").then(if alarming { RED } else { GREEN }, entry.impact());
    for step in &entry.steps {
        let (mark, style) = match step.action.as_str() {
            "Create" | "Adopt" => ('+', GREEN),
            "Delete" | "Terminate" | "Lose" => ('-', RED),
            _ => ('~', YELLOW),
        };
        match step.disruption {
            Disruption::None => text.line(style, format_args!("  {mark} {step}")),
            disruption => text.line(RED, format_args!("  {mark} {step} [{disruption}]")),
        };
    }
    for line in entry.diff_lines() {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => PLAIN,
        };
        text.line(PLAIN, "      ").then(style, line);
    }
    if let Some(remark) = entry.remark() {
        text.line(PLAIN, format_args!("  ! {remark}"));
    }
    for warning in &entry.warnings {
        text.line(YELLOW, format_args!("  warning: {warning}"));
    }
    text.blank_line();
    text
}

pub fn markdown(entries: &[Entry], shows_live_user_data: bool) -> Text {
    let mut page = Text::default();
    page.line(PLAIN, "## drover plan").blank_line().line(PLAIN, summary(entries));
    for entry in entries.iter().filter(|entry| entry.is_worth_showing()) {
        page.blank_line().line(PLAIN, format_args!("### {}: {}", code(&entry.object.to_string()), entry.impact()));
        if let Some(remark) = entry.remark() {
            page.blank_line().line(PLAIN, format_args!("> {}", code(&remark)));
        }
        for warning in &entry.warnings {
            page.blank_line().line(PLAIN, format_args!("> Warning: {}", code(warning)));
        }
        if !entry.steps.is_empty() {
            page.blank_line().line(PLAIN, "| Action | Resource | Field | From | To | Disruption |");
            page.line(PLAIN, "| --- | --- | --- | --- | --- | --- |");
            for step in &entry.steps {
                page.line(PLAIN, row(step));
            }
        }
        if let Some(diff) = &entry.user_data_diff {
            let fence = fence(diff, 3);
            page.blank_line().line(PLAIN, "<details><summary>User data</summary>");
            page.blank_line().line(PLAIN, format_args!("{fence}diff"));
            let whole = || entry.diff_lines().map(str::to_owned).collect();
            for line in if shows_live_user_data { whole() } else { entry.diff_without_live_lines() } {
                page.line(PLAIN, line);
            }
            page.line(PLAIN, fence).blank_line().line(PLAIN, "</details>");
        }
    }
    page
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
    let fence = fence(text, 1);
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
            text(&[entry()]).render(false),
            "NodeGroup/team/web: Roll, 3 nodes, plan abc\n  ~ Update web-1: keyName: a|b -> `c`\\u{1b}[2J [Roll]\n      \
             -old\n      +```\n\n1 of 1 group would change, 1 disrupting 3 nodes.\n"
        );
    }

    #[test]
    fn markdown_shows_no_line_that_was_read_from_aws() {
        let user_data_diff = Some("@@ -1,3 +1,2 @@\n kept\n-TOKEN=1\n-KEY=2\n+new\n".to_owned());
        for (adds_generated_lines, added) in [(true, "+new"), (false, "+(1 line not shown)")] {
            let entry = Entry { user_data_diff: user_data_diff.clone(), adds_generated_lines, ..entry() };
            let page = markdown(&[entry], false).render(false);
            assert!(page.contains(&format!("@@\n (1 line not shown)\n-(2 lines not shown)\n{added}\n")), "{page}");
        }
    }

    #[test]
    fn no_value_breaks_out_of_its_place_in_markdown() {
        let page = markdown(&[entry()], true).render(false);
        assert!(page.contains(r"| Update | `web-1` | `keyName` | `a\|b` | `` `c`\u{1b}[2J `` | **Roll** |"), "{page}");
        assert!(page.contains("````diff\n-old\n+```\n````"), "{page}");
    }
}
