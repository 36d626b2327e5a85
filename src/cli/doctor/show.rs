//! Findings as text and JSON.

use std::fmt::Display;

use serde::Serialize;
use serde_json::json;

use crate::cli::output::{BOLD, GREEN, RED, YELLOW, printable};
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

    /// What failed comes last, where a long report leaves it on the screen.
    pub fn text(&self) -> String {
        let mut subjects: Vec<_> = self.0.chunk_by(|one, next| one.subject == next.subject).collect();
        subjects.sort_by_key(|lines| lines.iter().any(|line| line.finding.outcome == Outcome::Failed));
        let mut text = Vec::new();
        for lines in subjects {
            text.extend(lines.first().map(|line| format!("{BOLD}{}{BOLD:#}", line.subject)));
            text.extend(lines.iter().map(|line| describe(&line.finding)));
        }
        let [passed, failed, skipped] = [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|it| self.count(it));
        format!("{}\n\n{passed} passed, {failed} failed, {skipped} skipped\n", text.join("\n"))
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.0.iter().filter(|line| line.finding.outcome == outcome).count()
    }
}

fn describe(finding: &Finding) -> String {
    let (style, mark) = match finding.outcome {
        Outcome::Passed => (GREEN, "ok  "),
        Outcome::Failed => (RED, "FAIL"),
        Outcome::Skipped => (YELLOW, "skip"),
    };
    let check = json!(finding.check);
    let fix = finding.fix.as_ref().map(|fix| format!("\n        Fix: {}", printable(fix))).unwrap_or_default();
    format!("  {style}{mark}{style:#}  {}: {}{fix}", check.as_str().unwrap_or_default(), printable(&finding.message))
}
