//! Findings as text and JSON.

use std::fmt::Display;

use serde::Serialize;
use serde_json::json;

use crate::cli::output::{BOLD, GREEN, PLAIN, RED, Text, YELLOW};
use crate::doctor::{Finding, Outcome};

#[derive(Default, Serialize)]
pub struct Report(Vec<Line>);

#[derive(Serialize)]
struct Line {
    subject: String,
    #[serde(flatten)]
    finding: Finding,
}

impl Report {
    /// Keeps the findings of one subject together.
    pub fn add(&mut self, subject: impl Display, findings: impl IntoIterator<Item = Finding>) {
        let subject = subject.to_string();
        let end = self.0.iter().rposition(|line| line.subject == subject).map_or(self.0.len(), |last| last + 1);
        self.0.splice(end..end, findings.into_iter().map(|finding| Line { subject: subject.clone(), finding }));
    }

    pub fn has_failures(&self) -> bool {
        self.count(Outcome::Failed) > 0
    }

    /// What failed and what to do come last, where a long report leaves it on the screen.
    pub fn text(&self) -> Text {
        let mut subjects: Vec<_> = self.0.chunk_by(|one, next| one.subject == next.subject).collect();
        let has = |lines: &[Line], outcome| lines.iter().any(|line| line.finding.outcome == outcome);
        subjects.sort_by_key(|lines| (has(lines, Outcome::Advice), has(lines, Outcome::Failed)));
        let mut text = Text::default();
        for lines in subjects {
            if let Some(first) = lines.first() {
                text.line(BOLD, &first.subject);
            }
            lines.iter().for_each(|line| describe(&line.finding, &mut text));
        }
        let [passed, failed, skipped] = [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|it| self.count(it));
        text.blank_line().line(PLAIN, format_args!("{passed} passed, {failed} failed, {skipped} skipped"));
        if let warnings @ 1.. = self.count(Outcome::Warning) {
            text.then(PLAIN, format_args!(", {warnings} warning(s)"));
        }
        text
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.0.iter().filter(|line| line.finding.outcome == outcome).count()
    }
}

fn describe(finding: &Finding, text: &mut Text) {
    let (style, mark) = match finding.outcome {
        Outcome::Passed => (GREEN, "ok  "),
        Outcome::Failed => (RED, "FAIL"),
        Outcome::Skipped => (YELLOW, "skip"),
        Outcome::Warning => (YELLOW, "warn"),
        Outcome::Advice => {
            text.line(PLAIN, format_args!("  {}", finding.message));
            return;
        }
    };
    let check = json!(finding.check);
    text.line(PLAIN, "  ").then(style, mark);
    text.then(PLAIN, format_args!("  {}: {}", check.as_str().unwrap_or_default(), finding.message));
    if let Some(fix) = &finding.fix {
        text.line(PLAIN, format_args!("        Fix: {fix}"));
    }
}
