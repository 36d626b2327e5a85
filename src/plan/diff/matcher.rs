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

    /// For the settings that a group launches now. Its record vouches for no instance if they are newer than the record.
    pub fn of_live(aws: &'a AwsState, live: &RollbackTarget, revision: &Revision) -> Self {
        let matcher = Self::of_rollback_target(aws, live, revision);
        let is_recorded = match (&revision.stored().config, &matcher.template) {
            (Some(config), _) if config.machine_hash == MachineHash::of_existing(&live.template) => true,
            (Some(config), Template::Generated { machine_hash, .. }) => config.machine_hash == *machine_hash,
            (Some(_), Template::Version(_)) => false,
            (None, _) => revision.stored().previous.as_ref().is_none_or(|it| it.template == live.template),
        };
        Self { is_recorded, ..matcher }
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
            (Template::Generated { .. }, None) => self.record_vouches_for(image),
        }
    }

    /// The record's hash leaves out the image of a generated template, so that is compared where it is known.
    fn record_vouches_for(&self, image: Option<&str>) -> bool {
        match &self.template {
            Template::Generated { image: wanted, .. } if image.is_some() && image != wanted.as_deref() => false,
            Template::Generated { .. } | Template::Version(_) => self.is_recorded,
        }
    }

    pub fn allows_type(&self, name: &String) -> bool {
        self.types.is_empty() || self.types.contains(name)
    }

    pub fn is_up_to_date(&self, instance: &Instance) -> bool {
        let ec2 = instance.ec2.as_ref();
        let came_with_group = self.adopted.zip(ec2).is_some_and(|(adopted, ec2)| ec2.launched <= adopted.at);
        let generated = || VersionDescription::parse(&self.aws.version(instance.template.as_ref()?)?.description);
        let image = ec2.map(|ec2| ec2.image_id.as_str());
        if came_with_group && generated().is_none() && self.record_vouches_for(image) {
            return self.allows_type(&instance.instance_type) || !self.former_types.contains(&instance.instance_type);
        }
        let made = instance.template.as_ref().map_or(self.is_recorded, |version| self.matches_version(version, image));
        made && self.allows_type(&instance.instance_type)
    }
}
