//! A group that runs, as AWS or a state file shows it.

use super::imported_group::{self, Cluster};
use super::{Warnings, built_ins};
use crate::api::{AmiType, Kind, KubernetesVersion, Os, Tags};
use crate::bootstrap::{Inspection, inspect};
use crate::model::{GroupKind, Image, Revision, Template, TemplateData, tags};

pub const EKSCTL_GROUP_TAG: &str = "alpha.eksctl.io/nodegroup-name";
/// Other tools' bookkeeping. These tags stay on the group, since drover removes only its own.
const FOREIGN_TAGS: &[&str] =
    &["aws:", "eks:", tags::PREFIX, "alpha.eksctl.io/", "eksctl.io/", "eksctl.cluster.k8s.io/"];

pub struct Observed<'a> {
    pub cluster: Cluster,
    pub revision: &'a Revision,
    pub template: Option<&'a Template>,
    /// The image that its template names, where the source can tell.
    pub image: Option<&'a Image>,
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

    /// The version of its template that it runs, if the source has it.
    pub fn template_data(&self) -> Option<&TemplateData> {
        let (_, version) = self.template?.version(self.revision.template()?.version)?;
        Some(&version.data)
    }

    pub fn user_data(&self) -> Inspection {
        self.template_data().and_then(|data| data.user_data.as_deref()).map(inspect).unwrap_or_default()
    }

    /// The type and the Kubernetes version of the image that its template names, if that is one of EKS's.
    pub fn stock_image(&self) -> Option<(AmiType, KubernetesVersion)> {
        self.image?.as_stock()
    }

    /// The type of the image that its template names. For an image that is not EKS's, only the user data tells the OS.
    pub fn image_type(&self, types: &[String]) -> Option<AmiType> {
        if let Some((ami_type, _)) = self.stock_image() {
            return Some(ami_type);
        }
        let named = self.template_data()?.instance_type.as_slice();
        let architecture = built_ins::architecture(if types.is_empty() { named } else { types });
        Some(AmiType::plainest(self.user_data().os?, architecture))
    }

    pub fn custom_ami_type(&self, types: &[String], warnings: &mut Warnings) -> Option<AmiType> {
        let ami_type = self.image_type(types)?;
        if ami_type.os() == Os::Windows && self.stock_image().is_none() {
            let text =
                format!("its Windows edition is unknown; correct amiType {ami_type} before you leave the template");
            warnings.add(self.subject(), text);
        }
        Some(ami_type)
    }
}

pub fn user_tags(tags: &Tags) -> Tags {
    let mut tags = tags.clone();
    tags.retain(|key, _| !FOREIGN_TAGS.iter().any(|prefix| key.starts_with(prefix)));
    tags
}
