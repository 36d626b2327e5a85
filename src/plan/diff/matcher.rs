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
    /// The settings have the image that the group launched before this change.
    keeps_image: bool,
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

impl Template {
    /// A record's hash names a version of the user's, but leaves out the image of a generated one.
    fn keeps_image_of(&self, aws: &AwsState, before: Option<&RollbackTarget>) -> bool {
        let Self::Generated { image, .. } = self else { return true };
        before.and_then(|before| aws.version(&before.template)).is_some_and(|version| version.data.image_id == *image)
    }

    fn allows_image(&self, image: Option<&str>) -> bool {
        let Self::Generated { image: wanted, .. } = self else { return true };
        image.is_none() || image == wanted.as_deref()
    }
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
            keeps_image: template.keeps_image_of(aws, before.as_ref()),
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
            keeps_image: true,
            adopted: revision.stored().adoption_from_others(),
            former_types: Vec::new(),
        }
    }

    /// For what a group launches in the middle of a change. That may be newer than its record, which then vouches for
    /// no instance.
    pub fn of_live(aws: &'a AwsState, live: &RollbackTarget, revision: &Revision) -> Self {
        let matcher = Self::of_rollback_target(aws, live, revision);
        let before = revision.stored().previous.as_ref().and_then(|_| aws.settings_before_change(revision));
        let is_recorded = match (&revision.stored().config, &matcher.template) {
            (Some(config), _) if config.machine_hash == MachineHash::of_existing(&live.template) => true,
            (Some(config), Template::Generated { machine_hash, .. }) => config.machine_hash == *machine_hash,
            (Some(_), Template::Version(_)) => false,
            (None, _) => before.as_ref().is_some_and(|before| before.template == live.template),
        };
        let former_types = match &before {
            Some(before) => aws.launched_types(before),
            None => revision.instances().map(|instance| instance.instance_type.clone()).collect(),
        };
        let keeps_image = matcher.template.keeps_image_of(aws, before.as_ref());
        Self { is_recorded, keeps_image, former_types, ..matcher }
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
            (Template::Generated { .. }, None) => self.is_recorded && self.template.allows_image(image),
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
        // An instance that drover did not launch may have any image, until the group's own changes.
        let is_accepted = self.is_recorded && (self.keeps_image || self.template.allows_image(image));
        if came_with_group && generated().is_none() && is_accepted {
            return self.allows_type(&instance.instance_type) || !self.former_types.contains(&instance.instance_type);
        }
        let made = instance.template.as_ref().map_or(is_accepted, |version| self.matches_version(version, image));
        made && self.allows_type(&instance.instance_type)
    }
}
