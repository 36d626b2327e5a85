//! Tells a self-managed group's up-to-date instances from its outdated ones.

use crate::model::state::{Adoption, Config, Previous, Stamp};
use crate::model::{Cloud, Instance, Revision, TemplateRef};
use crate::plan::desired::{Goal, NodeGoal, Source};

/// What an instance must have been launched from.
pub struct Mold<'a> {
    cloud: &'a Cloud,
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
    Stamped {
        machine: String,
        image: Option<String>,
    },
    Version(String, i64),
}

impl<'a> Mold<'a> {
    pub fn of_goal(cloud: &'a Cloud, goal: &Goal<'_>, nodes: &NodeGoal<'_>, revision: &Revision) -> Self {
        let template = match nodes.source {
            Source::Existing { id, version, .. } => Template::Version(id.to_owned(), version),
            _ => Template::Stamped { machine: goal.machine.clone(), image: nodes.image.id().map(str::to_owned) },
        };
        let before = Previous::of(revision).or_else(|| Previous::launched_by(cloud, revision));
        let mut mold = Self {
            cloud,
            template,
            types: nodes.instance_types.clone(),
            is_recorded: false,
            adopted: Adoption::of(revision),
            former_types: before.as_ref().map(|before| before.launched_types(cloud)).unwrap_or_default(),
        };
        mold.is_recorded = match Config::of(revision) {
            Some(config) => config.machine == goal.machine,
            None => before.is_some_and(|before| mold.makes(&before.template_id, before.version, None)),
        };
        mold
    }

    pub fn of_previous(cloud: &'a Cloud, previous: &Previous, revision: &Revision) -> Self {
        let version = cloud.template_version(&previous.template()).map(|(_, version)| version);
        let template = match version.and_then(|version| Some((Stamp::parse(&version.description)?, &version.data))) {
            Some((stamp, data)) => Template::Stamped { machine: stamp.machine, image: data.image_id.clone() },
            None => Template::Version(previous.template_id.clone(), previous.version),
        };
        let types = previous.instance_types.clone().unwrap_or_default();
        Self { cloud, template, types, is_recorded: true, adopted: Adoption::of(revision), former_types: Vec::new() }
    }

    /// Whether a template version makes the right machines. `image` is one that it is known to have launched.
    pub fn makes(&self, id: &str, number: i64, image: Option<&str>) -> bool {
        match (&self.template, self.cloud.template_version(&TemplateRef::at(id, number))) {
            (Template::Version(wanted, version), _) => (wanted.as_str(), *version) == (id, number),
            (Template::Stamped { machine, image }, Some((_, version))) => {
                Stamp::parse(&version.description).is_some_and(|stamp| stamp.machine == *machine)
                    && version.data.image_id == *image
            }
            // Someone deleted the version.
            (Template::Stamped { image: wanted, .. }, None) => {
                self.is_recorded && image.is_none_or(|image| wanted.as_deref() == Some(image))
            }
        }
    }

    pub fn allows_type(&self, name: &String) -> bool {
        self.types.is_empty() || self.types.contains(name)
    }

    pub fn fits(&self, instance: &Instance) -> bool {
        let machine = instance.machine.as_ref();
        let came_with_group =
            self.adopted.zip(machine).is_some_and(|(adopted, machine)| machine.launched <= adopted.at);
        let stamped = || {
            let (id, number) = instance.template.as_ref()?;
            Stamp::parse(&self.cloud.template_version(&TemplateRef::at(id, *number))?.1.description)
        };
        if came_with_group && stamped().is_none() && self.is_recorded {
            return self.allows_type(&instance.instance_type) || !self.former_types.contains(&instance.instance_type);
        }
        let image = machine.map(|machine| machine.image_id.as_str());
        let made = instance.template.as_ref().map_or(self.is_recorded, |(id, number)| self.makes(id, *number, image));
        made && self.allows_type(&instance.instance_type)
    }
}
