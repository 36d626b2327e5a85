//! Tells a self-managed group's up-to-date instances from its outdated ones.

use crate::model::state::{Adoption, MachineHash, RollbackTarget, VersionDescription};
use crate::model::{AwsState, Instance, Revision, TemplateVersionId};
use crate::plan::desired::{DesiredNodes, DesiredState, Source};

/// What an instance must have been launched from.
pub struct LaunchMatcher<'a> {
    aws: &'a AwsState,
    template: Template,
    /// Empty when the template names the type.
    types: Vec<String>,
    /// The group's record says that it runs these settings, which vouches for what no template version can.
    is_recorded: bool,
    adopted: Option<Adoption>,
    /// The types that the group launched before this change.
    former_types: Vec<String>,
}

enum Template {
    /// Any generated version with these settings, whatever labels and tags it boots with.
    Generated {
        machine_hash: MachineHash,
        image: Option<String>,
    },
    Version(TemplateVersionId),
}

impl<'a> LaunchMatcher<'a> {
    pub fn of_desired(
        aws: &'a AwsState,
        desired_state: &DesiredState<'_>,
        nodes: &DesiredNodes<'_>,
        revision: &Revision,
    ) -> Self {
        let template = match &nodes.source {
            Source::Existing { template, .. } => Template::Version(template.clone()),
            _ => Template::Generated {
                machine_hash: desired_state.machine_hash.clone(),
                image: nodes.image.id().map(str::to_owned),
            },
        };
        let before = aws.settings_before_change(revision);
        let mut matcher = Self {
            aws,
            template,
            types: nodes.instance_types.clone(),
            is_recorded: false,
            adopted: revision.stored().adoption_from_others(),
            former_types: before.as_ref().map(|before| aws.launched_types(before)).unwrap_or_default(),
        };
        matcher.is_recorded = match &revision.stored().config {
            Some(config) => config.machine_hash == desired_state.machine_hash,
            None => before.is_some_and(|before| matcher.matches_version(&before.template, None)),
        };
        matcher
    }

    pub fn of_rollback_target(aws: &'a AwsState, previous: &RollbackTarget, revision: &Revision) -> Self {
        let version = aws.version(&previous.template);
        let template =
            match version.and_then(|version| Some((VersionDescription::parse(&version.description)?, &version.data))) {
                Some((version_description, data)) => {
                    Template::Generated { machine_hash: version_description.machine_hash, image: data.image_id.clone() }
                }
                None => match &revision.stored().config {
                    // Someone deleted a generated version, and the record still tells what it held.
                    Some(config)
                        if version.is_none() && config.machine_hash != MachineHash::of_existing(&previous.template) =>
                    {
                        Template::Generated {
                            machine_hash: config.machine_hash.clone(),
                            image: revision.image_of(&previous.template),
                        }
                    }
                    _ => Template::Version(previous.template.clone()),
                },
            };
        let types = previous.instance_types.clone().unwrap_or_default();
        Self {
            aws,
            template,
            types,
            is_recorded: true,
            adopted: revision.stored().adoption_from_others(),
            former_types: Vec::new(),
        }
    }

    /// Whether a template version launches matching instances. `image` is one that it is known to have launched.
    pub fn matches_version(&self, id: &TemplateVersionId, image: Option<&str>) -> bool {
        match (&self.template, self.aws.version(id)) {
            (Template::Version(wanted), _) => wanted == id,
            (Template::Generated { machine_hash, image }, Some(version)) => {
                VersionDescription::parse(&version.description)
                    .is_some_and(|version_description| version_description.machine_hash == *machine_hash)
                    && version.data.image_id == *image
            }
            // Someone deleted the version.
            (Template::Generated { image: wanted, .. }, None) => {
                self.is_recorded && image.is_none_or(|image| wanted.as_deref() == Some(image))
            }
        }
    }

    pub fn allows_type(&self, name: &String) -> bool {
        self.types.is_empty() || self.types.contains(name)
    }

    pub fn is_up_to_date(&self, instance: &Instance) -> bool {
        let ec2 = instance.ec2.as_ref();
        let came_with_group = self.adopted.zip(ec2).is_some_and(|(adopted, ec2)| ec2.launched <= adopted.at);
        let generated = || VersionDescription::parse(&self.aws.version(instance.template.as_ref()?)?.description);
        // The record does not hold the image, so that is still compared where a generated version may have been deleted.
        let is_deleted = instance.template.as_ref().is_some_and(|id| self.aws.version(id).is_none());
        let compares_image = is_deleted && matches!(self.template, Template::Generated { .. });
        if came_with_group && generated().is_none() && self.is_recorded && !compares_image {
            return self.allows_type(&instance.instance_type) || !self.former_types.contains(&instance.instance_type);
        }
        let image = ec2.map(|ec2| ec2.image_id.as_str());
        let made = instance.template.as_ref().map_or(self.is_recorded, |version| self.matches_version(version, image));
        made && self.allows_type(&instance.instance_type)
    }
}
