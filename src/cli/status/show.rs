//! Clusters and groups as tables and JSON.

use anstyle::Style;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Serialize;

use crate::api::{Disruption, GroupFacts, NodeCounts, ObjectRef, PlanStatus};
use crate::cli::output::{self, BOLD, PLAIN, RED, Text, YELLOW};
use crate::cli::plan::show::add_findings;
use crate::inputs::objects::{StoredCluster, StoredGroup};
use crate::plan::Reason;
use crate::status::{READY, STALLED, find, is_true};

const BAR_WIDTH: i64 = 12;
const NONE: &str = "-";

#[derive(Serialize)]
pub struct Overview<'a> {
    clusters: Vec<ClusterRow<'a>>,
    groups: Vec<GroupRow<'a>>,
}

#[derive(Serialize)]
struct ClusterRow<'a> {
    name: &'a str,
    #[serde(flatten)]
    health: Health<'a>,
    arn: Option<&'a str>,
    version: Option<&'a str>,
}

#[derive(Serialize)]
struct GroupRow<'a> {
    #[serde(flatten)]
    object: ObjectRef,
    cluster: &'a str,
    #[serde(flatten)]
    health: Health<'a>,
    #[serde(flatten)]
    facts: &'a GroupFacts,
    plan: Option<&'a PlanStatus>,
}

#[derive(Serialize)]
struct Health<'a> {
    ready: bool,
    stalled: bool,
    reason: &'a str,
    message: &'a str,
}

impl<'a> Health<'a> {
    /// Conditions about an earlier spec say nothing of this one.
    fn of(conditions: &'a [Condition], current: bool) -> Self {
        match find(conditions, READY).filter(|_| current) {
            Some(Condition { reason, message, .. }) => {
                Self { ready: is_true(conditions, READY), stalled: is_true(conditions, STALLED), reason, message }
            }
            None => {
                let message = "the operator has not reported on this spec yet";
                Self { ready: false, stalled: false, reason: "Pending", message }
            }
        }
    }

    fn is(&self, reason: Reason) -> bool {
        self.reason == reason.to_string()
    }

    fn style(&self) -> Style {
        match self.stalled {
            true => RED,
            false if self.is(Reason::Ready) => PLAIN,
            false => YELLOW,
        }
    }

    fn remark(&self, subject: impl std::fmt::Display, text: &mut Text) {
        if !self.is(Reason::Ready) {
            text.line(self.style(), subject).then(PLAIN, format_args!(": {}", self.message));
        }
    }
}

impl<'a> Overview<'a> {
    pub fn new(clusters: &'a [StoredCluster], groups: &'a [StoredGroup]) -> Self {
        let cluster = |stored: &'a StoredCluster| ClusterRow {
            name: stored.name(),
            health: Health::of(&stored.status.conditions, stored.has_current_status()),
            arn: stored.status.arn.as_deref(),
            version: stored.status.version.as_deref(),
        };
        let group = |stored: &'a StoredGroup| GroupRow {
            object: stored.object.object_ref(),
            cluster: stored.object.cluster(),
            health: Health::of(&stored.status.conditions, stored.has_current_status()),
            facts: &stored.status.facts,
            plan: stored.status.plan.as_ref(),
        };
        let mut groups: Vec<_> = groups.iter().map(group).collect();
        groups.sort_by_key(|group| (group.cluster, group.object.namespace.clone(), group.object.name.clone()));
        Self { clusters: clusters.iter().map(cluster).collect(), groups }
    }

    /// `namespace` is the one that was looked in, unless it was all of them.
    pub fn text(&self, namespace: Option<&str>) -> Text {
        let clusters = self.clusters.iter().map(|it| {
            let cells = [it.name, it.health.reason, it.version.unwrap_or(NONE), it.arn.unwrap_or(NONE)];
            (it.health.style(), cells.map(str::to_owned).to_vec())
        });
        let first = usize::from(namespace.is_some());
        let header = ["NAMESPACE", "NAME", "KIND", "CLUSTER", "STATUS", "NODES", "VERSION", "ROLLOUT"];
        let groups = self.groups.iter().map(|it| (it.health.style(), it.cells().split_off(first)));
        let mut remarks = Text::default();
        self.clusters.iter().for_each(|it| it.health.remark(format!("TargetCluster/{}", it.name), &mut remarks));
        for group in &self.groups {
            group.health.remark(&group.object, &mut remarks);
            if let Some(plan) = group.plan.filter(|_| group.health.is(Reason::WouldNotFinish)) {
                add_findings(&mut remarks, &plan.findings);
            }
        }
        let parts = [
            table(&["CLUSTER", "STATUS", "VERSION", "ARN"], clusters.collect()),
            table(header.split_at(first).1, groups.collect()),
            remarks,
        ];
        let mut text = Text::default();
        for part in parts.into_iter().filter(|part| *part != Text::default()) {
            text.append(part);
            text.blank_line();
        }
        text.line(PLAIN, self.summary(namespace));
        text
    }

    fn summary(&self, namespace: Option<&str>) -> String {
        if self.groups.is_empty() {
            return namespace.map_or("No groups.".to_owned(), |it| format!("No groups in namespace {it}; try -A."));
        }
        let count = |test: fn(&Health) -> bool| self.groups.iter().filter(|group| test(&group.health)).count();
        let mut summary = vec![format!("{} of {} groups Ready", count(|it| it.ready), self.groups.len())];
        for (count, what) in [
            (count(|it| it.stalled), "stalled: see `drover doctor`"),
            (count(|it| it.is(Reason::AwaitingApproval)), "to approve: see `drover approve`"),
        ] {
            summary.extend((count > 0).then(|| format!("{count} {what}")));
        }
        summary.join("; ")
    }
}

impl GroupRow<'_> {
    fn cells(&self) -> Vec<String> {
        let replaces = |plan: &PlanStatus| matches!(plan.disruption, Disruption::Roll | Disruption::Replace);
        let rolls = self.plan.is_some_and(replaces) || self.health.is(Reason::RollingOut);
        vec![
            self.object.namespace.clone(),
            self.object.name.clone(),
            self.object.kind.to_string(),
            self.cluster.to_owned(),
            self.health.reason.to_owned(),
            self.facts.nodes.map_or(NONE.to_owned(), ready_of_desired),
            self.facts.kubernetes_version.as_deref().unwrap_or(NONE).to_owned(),
            self.facts.nodes.filter(|_| rolls).map_or(NONE.to_owned(), bar),
        ]
    }
}

fn ready_of_desired(NodeCounts { desired, ready, .. }: NodeCounts) -> String {
    format!("{}/{desired}", ready.map_or("?".to_owned(), |ready| ready.to_string()))
}

/// A surge can put more new nodes in service than the group is to keep.
fn bar(NodeCounts { desired, up_to_date, .. }: NodeCounts) -> String {
    let Some(done) = up_to_date.map(|nodes| nodes.min(desired)) else { return NONE.to_owned() };
    let filled = (i64::from(done) * BAR_WIDTH).checked_div(desired.into()).unwrap_or(BAR_WIDTH);
    let cells: String = (0..BAR_WIDTH).map(|cell| if cell < filled { '#' } else { '-' }).collect();
    format!("[{cells}] {done}/{desired}")
}

/// A table with no rows is left out, header and all.
fn table(header: &[&str], rows: Vec<(Style, Vec<String>)>) -> Text {
    if rows.is_empty() { Text::default() } else { output::table(BOLD, header, rows) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_full_only_when_every_node_is_new() {
        let bar = |up_to_date, desired| bar(NodeCounts { desired, ready: Some(desired), up_to_date: Some(up_to_date) });
        assert_eq!(bar(1, 3), "[####--------] 1/3");
        assert_eq!(bar(99, 100), "[###########-] 99/100");
        assert_eq!(bar(4, 3), "[############] 3/3");
        assert_eq!(bar(0, 0), "[############] 0/0");
    }
}
