//! Questions about the observed world.

use std::collections::BTreeSet;

use super::{
    AwsState, GroupKind, Instance, Issue, ManagedGroup, Revision, ScalingGroup, Sizes, State, Template, TemplateData,
    TemplateRef, TemplateVersion,
};
use crate::api::{NodeSpec, TemplateHandle, TemplateSource, VersionChoice};

impl AwsState {
    pub fn instance_ids(&self) -> BTreeSet<String> {
        self.revisions.iter().flat_map(Revision::all_instances).map(|instance| instance.id.clone()).collect()
    }

    pub fn template(&self, id: &str) -> Option<&Template> {
        self.templates.iter().find(|template| template.id == id)
    }

    pub fn template_version(&self, reference: &TemplateRef) -> Option<(i64, &TemplateVersion)> {
        self.template(&reference.id)?.version(reference.version)
    }

    /// The user's own template, at the version that the spec chooses.
    pub fn existing_template(&self, node_spec: &NodeSpec) -> Option<(&Template, i64, &TemplateData)> {
        let TemplateSource::Existing { template, version } = &node_spec.template else { return None };
        let template = self.templates.iter().find(|candidate| match template {
            TemplateHandle::Id(id) => candidate.id == *id,
            TemplateHandle::Name(name) => candidate.name == *name,
        })?;
        let (number, version) = template.version(*version)?;
        Some((template, number, &version.data))
    }

    /// The template id and version number behind a reference, as far as they are known.
    pub fn pinned(&self, reference: &TemplateRef) -> Option<(String, i64)> {
        let number = match reference.version {
            VersionChoice::Number(number) => number,
            choice => self.template(&reference.id)?.number(choice),
        };
        Some((reference.id.clone(), number))
    }
}

impl Template {
    pub fn number(&self, choice: VersionChoice) -> i64 {
        match choice {
            VersionChoice::Number(number) => number,
            VersionChoice::Latest => self.latest_version,
            VersionChoice::Default => self.default_version,
        }
    }

    pub fn version(&self, choice: VersionChoice) -> Option<(i64, &TemplateVersion)> {
        let number = self.number(choice);
        Some((number, self.versions.get(&number)?))
    }
}

impl TemplateRef {
    pub fn at(id: &str, version: i64) -> Self {
        Self { id: id.to_owned(), version: VersionChoice::Number(version) }
    }
}

impl Revision {
    pub fn managed(&self) -> Option<&ManagedGroup> {
        match &self.kind {
            GroupKind::Managed(group) => Some(group),
            _ => None,
        }
    }

    pub fn has_instances(&self) -> bool {
        !matches!(self.kind, GroupKind::Fargate(_))
    }

    pub fn scaling_group(&self) -> Option<&ScalingGroup> {
        match &self.kind {
            GroupKind::Managed(group) => group.scaling_group.as_ref(),
            GroupKind::SelfManaged(group) => Some(group),
            GroupKind::Fargate(_) => None,
        }
    }

    pub fn template(&self) -> Option<&TemplateRef> {
        match &self.kind {
            GroupKind::Managed(group) => group.template.as_ref(),
            GroupKind::SelfManaged(group) => group.launch.as_ref().map(|launch| &launch.template),
            GroupKind::Fargate(_) => None,
        }
    }

    pub fn all_instances(&self) -> impl Iterator<Item = &Instance> {
        self.scaling_group().into_iter().flat_map(|group| &group.instances)
    }

    /// The instances that count towards the desired size.
    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.all_instances().filter(|instance| !instance.leaving)
    }

    /// The bounds, and the desired size as the autoscaler last set it.
    pub fn sizes(&self) -> Sizes {
        match (self.managed(), self.scaling_group()) {
            (Some(managed), Some(group)) => Sizes { desired: group.sizes.desired, ..managed.sizes },
            (Some(managed), None) => managed.sizes,
            (None, Some(group)) => group.sizes,
            (None, None) => Sizes::default(),
        }
    }

    /// Whether AWS takes an update now. A degraded group may stay so until it gets one (EKS-30).
    pub fn takes_updates(&self) -> bool {
        matches!(self.state, State::Active | State::Degraded)
    }

    pub fn is_being_deleted(&self) -> bool {
        matches!(self.state, State::Deleting | State::DeleteFailed)
    }
}

/// How much of a group's size the instances make up (ASG-4).
pub fn capacity<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> i32 {
    instances.into_iter().fold(0, |sum, instance| sum.saturating_add(instance.weight))
}

pub fn describe_issues(issues: &[Issue]) -> String {
    if issues.is_empty() {
        return "EKS gives no cause".to_owned();
    }
    let issues: Vec<_> =
        issues.iter().map(|issue| format!("{}: {}", issue.code, issue.message.trim_end_matches('.'))).collect();
    issues.join("; ")
}
