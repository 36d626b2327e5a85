//! What EKS has refused for one object, where AWS's documents leave open what it takes. drover asks for what the spec
//! wants, and takes another way once that is refused.

use crate::model::{AwsState, AwsStep, Step};

/// In the message of a change that waits because EKS has refused its version.
pub const CONTROL_PLANES_VERSION: &str = "the control plane's version";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EksRefusals {
    /// A new group behind the control plane (EKS-13).
    pub older_group: bool,
    /// An update back to the minor version before (EKS-14).
    pub going_back: bool,
    /// An update with both a template version and a release (EKS-44).
    pub template_beside_release: bool,
}

impl EksRefusals {
    /// What a status tells, so that a change that waits for a person stays as it is across a restart.
    pub fn of_status(message: &str) -> Self {
        let is_refused = message.contains(CONTROL_PLANES_VERSION);
        Self { older_group: is_refused, going_back: is_refused, template_beside_release: false }
    }

    /// What the error of a step tells.
    pub fn of_error(step: &Step, error: &str, aws: &AwsState) -> Self {
        let error = error.to_lowercase();
        let (Step::Aws(step), Some(cluster)) = (step, aws.cluster.live()) else { return Self::default() };
        if !error.contains("invalidparameter") && !error.contains("invalidrequest") {
            return Self::default();
        }
        match step {
            AwsStep::CreateManagedGroup(group) => {
                let blames_version = error.contains("version")
                    && !["release", "template", "ami type"].iter().any(|it| error.contains(it));
                let older_group = blames_version && group.version.is_some_and(|version| version < cluster.version);
                Self { older_group, ..Self::default() }
            }
            AwsStep::UpdateManagedVersion { name, change } if change.version.is_some() => {
                let live = aws.revisions.iter().find(|it| it.name == *name).and_then(|it| it.managed()?.version);
                let blames_both =
                    error.contains("template") && (error.contains("release") || error.contains("kubernetes version"));
                let template_beside_release = blames_both && change.template.is_some();
                Self { going_back: change.version < live, template_beside_release, ..Self::default() }
            }
            _ => Self::default(),
        }
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            older_group: self.older_group || other.older_group,
            going_back: self.going_back || other.going_back,
            template_beside_release: self.template_beside_release || other.template_beside_release,
        }
    }
}
