//! From a group that runs, as AWS or a state file shows it, to the spec that changes nothing about it.

use super::imported_group::{self, Cluster, ImportedGroup, unless};
use super::{Warnings, names, scaling_group};
use crate::api::{
    Adopt, AmiType, CapacityType, GroupSpec, Iam, IntOrPercent, Kind, LaunchTemplateChoice, NumberOrText, Os, Settings,
    SourceName, Tags, VersionChoice,
};
use crate::bootstrap::{Inspection, inspect};
use crate::model::{GroupKind, ManagedGroup, Revision, State, Template, TemplateData, TemplateRef, tags};

pub const EKSCTL_GROUP_TAG: &str = "alpha.eksctl.io/nodegroup-name";
/// Other tools' bookkeeping. These tags stay on the group, since drover removes only its own.
const FOREIGN_TAGS: &[&str] =
    &["aws:", "eks:", tags::PREFIX, "alpha.eksctl.io/", "eksctl.io/", "eksctl.cluster.k8s.io/"];

pub struct Observed<'a> {
    pub cluster: Cluster,
    pub revision: &'a Revision,
    pub template: Option<&'a Template>,
}

impl Observed<'_> {
    pub fn kind(&self) -> Kind {
        match self.revision.kind {
            GroupKind::Managed(_) => Kind::NodeGroup,
            GroupKind::SelfManaged(_) => Kind::SelfManagedNodeGroup,
            GroupKind::Fargate(_) => Kind::FargateProfile,
        }
    }

    pub fn subject(&self) -> String {
        imported_group::subject(self.kind(), &self.revision.name)
    }

    pub fn import(&self, warnings: &mut Warnings) -> Option<ImportedGroup> {
        let Revision { name, tags, .. } = self.revision;
        let settings = self.settings(warnings).map_err(|reason| warnings.leave_out(self.subject(), reason)).ok()?;
        let adopt = Some(Adopt { name: name.clone(), take_over: false });
        Some(ImportedGroup {
            cluster: self.cluster.clone(),
            kind: self.kind(),
            name: name.clone(),
            preferred_name: tags
                .get(EKSCTL_GROUP_TAG)
                .map_or(names::without_generated_suffix(name), String::as_str)
                .to_owned(),
            spec: GroupSpec { settings, adopt, ..GroupSpec::default() },
            optional: match self.kind() {
                // Labels that came from user data stay there, but a managed group would lose them.
                Kind::SelfManagedNodeGroup => &["tags", "autoScalingGroup.tags", "labels"],
                _ => &["tags", "autoScalingGroup.tags"],
            },
        })
    }

    fn settings(&self, warnings: &mut Warnings) -> Result<Settings, String> {
        let revision = self.revision;
        if revision.is_being_deleted() || revision.state == State::CreateFailed {
            return Err("it is being deleted, or failed to be created".to_owned());
        }
        self.check_owner(warnings)?;
        let common = Settings {
            subnet_ids: unless(revision.subnet_ids.iter().cloned().collect(), Vec::new()),
            tags: user_tags(&revision.tags),
            iam: revision.role_arn.clone().map(|arn| Iam { role_arn: Some(arn), ..Iam::default() }),
            launch_template: revision.template().map(existing),
            ..Settings::default()
        };
        match &revision.kind {
            GroupKind::Managed(group) => Ok(self.managed(group, common, warnings)),
            GroupKind::SelfManaged(group) => scaling_group::settings(self, group, common, warnings),
            GroupKind::Fargate(selectors) => Ok(Settings { selectors: selectors.clone(), ..common }),
        }
    }

    /// An imported manifest applied over the one that made a group would replace its nodes.
    fn check_owner(&self, warnings: &mut Warnings) -> Result<(), String> {
        let tag = |key: &str| self.revision.tags.get(key);
        let Some((owner, object)) = tag(tags::OWNER).zip(tag(tags::OBJECT)) else { return Ok(()) };
        let generated = self.template.is_some_and(|template| template.tags.contains_key(tags::OWNER));
        if tag(tags::RETAINED).is_none() && (generated || tag(tags::ADOPTED).is_none()) {
            return Err(format!("drover already runs it as {object}"));
        }
        let text = format!("it carries the tags of {object}; any owner id but {owner} needs adopt.takeOver");
        warnings.add(self.subject(), text);
        Ok(())
    }

    fn managed(&self, group: &ManagedGroup, common: Settings, warnings: &mut Warnings) -> Settings {
        let data = self.template_data();
        let types = if data.is_some_and(|data| data.instance_type.is_some()) { &[][..] } else { &group.instance_types };
        let ami_type = group.ami_type.or_else(|| self.custom_ami_type(types, warnings));
        let mut settings = Settings {
            scaling: imported_group::bounds(group.sizes.min, group.sizes.max),
            instance_types: imported_group::instance_types(types),
            capacity_type: unless(group.capacity_type, CapacityType::OnDemand),
            ami_type: ami_type.and_then(|ami_type| imported_group::ami_type(ami_type, types)),
            labels: group.labels.clone(),
            taints: group.taints.clone(),
            node_repair: group.node_repair.filter(|repair| repair.enabled == Some(true)),
            ..common
        };
        settings.rollout.max_unavailable =
            group.max_unavailable.and_then(|amount| unless(amount, IntOrPercent::Count(1)));
        if let Some(scaling_group) = &group.scaling_group {
            settings.auto_scaling_group.tags = scaling_group::own_tags(&scaling_group.options.tags, &settings);
        }

        if group.template.is_none() {
            let source = Some(SourceName::Eks);
            settings.launch_template = Some(LaunchTemplateChoice { source, ..LaunchTemplateChoice::default() });
            let default_size = ami_type.map_or(Os::Al2023, AmiType::os).built_in_disk_size();
            settings.disk_size = group.disk_size.and_then(|size| unless(size, default_size));
            settings.key_name = group.remote_access.as_ref().and_then(|access| access.key_name.clone());
        }
        if group.remote_access.as_ref().is_some_and(|access| !access.source_security_group_ids.is_empty()) {
            let text = "the source security groups of its remote access have no field in drover";
            warnings.add(self.subject(), text);
        }
        // Listing these in the spec would be a write to EKS.
        let Inspection { labels, taints, .. } = self.user_data();
        let labels =
            labels.keys().filter(|key| !group.labels.contains_key(*key) && !key.starts_with("eks.amazonaws.com/"));
        let taints = taints.iter().filter(|taint| !group.taints.contains(taint));
        for setting in
            labels.map(|key| format!("label {key}")).chain(taints.map(|taint| format!("taint {}", taint.key)))
        {
            let text =
                format!("the {setting} is only in its user data; add it to the spec before you leave the template");
            warnings.add(self.subject(), text);
        }
        settings
    }

    /// The version of its template that it runs, if the source has it.
    pub fn template_data(&self) -> Option<&TemplateData> {
        let (_, version) = self.template?.version(self.revision.template()?.version)?;
        Some(&version.data)
    }

    pub fn user_data(&self) -> Inspection {
        self.template_data().and_then(|data| data.user_data.as_deref()).map(inspect).unwrap_or_default()
    }

    /// When a template names the image, only the user data tells the OS.
    pub fn custom_ami_type(&self, types: &[String], warnings: &mut Warnings) -> Option<AmiType> {
        let named = self.template_data()?.instance_type.as_slice();
        let architecture = imported_group::architecture(if types.is_empty() { named } else { types });
        let ami_type = imported_group::plain_image(self.user_data().os?, architecture);
        if ami_type.os() == Os::Windows {
            let text =
                format!("its Windows edition is unknown; correct amiType {ami_type} before you leave the template");
            warnings.add(self.subject(), text);
        }
        Some(ami_type)
    }
}

fn existing(template: &TemplateRef) -> LaunchTemplateChoice {
    let version = match template.version {
        VersionChoice::Number(number) => Some(NumberOrText::Number(number)),
        VersionChoice::Latest => Some(NumberOrText::Text("$Latest".to_owned())),
        VersionChoice::Default => None,
    };
    LaunchTemplateChoice { source: Some(SourceName::Existing), id: Some(template.id.clone()), name: None, version }
}

pub fn user_tags(tags: &Tags) -> Tags {
    let mut tags = tags.clone();
    tags.retain(|key, _| !FOREIGN_TAGS.iter().any(|prefix| key.starts_with(prefix)));
    tags
}
