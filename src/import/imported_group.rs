//! A group on its way to a manifest.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::Warnings;
use crate::api::{AmiType, Architecture, GroupObject, GroupSpec, Kind, Os, Scaling};
use crate::resolve::{BUILT_IN_SIZE, resolve};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cluster {
    pub name: String,
    pub region: Option<String>,
    pub account_id: Option<String>,
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [account, region] = [&self.account_id, &self.region].map(|part| part.as_deref().unwrap_or_default());
        write!(f, "{account}/{region}/{}", self.name)
    }
}

#[derive(Debug)]
pub struct ImportedGroup {
    pub cluster: Cluster,
    pub kind: Kind,
    /// What the source calls it.
    pub name: String,
    /// The object's name, before it is made valid and unique.
    pub preferred_name: String,
    pub spec: GroupSpec,
    /// Fields that may go if drover refuses them. A refusal of any other keeps the whole group out.
    pub optional: &'static [&'static str],
}

/// What warnings call a group.
pub fn subject(kind: Kind, name: &str) -> String {
    match kind {
        Kind::NodeGroup => format!("managed group {name}"),
        Kind::SelfManagedNodeGroup => format!("self-managed group {name}"),
        Kind::FargateProfile => format!("Fargate profile {name}"),
    }
}

impl fmt::Display for ImportedGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&subject(self.kind, &self.name))
    }
}

impl ImportedGroup {
    pub fn key(&self) -> (&Cluster, Kind, &str) {
        (&self.cluster, self.kind, &self.name)
    }

    /// Asks the validator itself, so that no rule is written twice.
    pub fn into_valid(mut self, warnings: &mut Warnings) -> Option<Self> {
        if let Err(reason) = self.cluster.check() {
            warnings.leave_out(&self, reason);
            return None;
        }
        loop {
            let object = GroupObject::new(self.kind, ObjectMeta::default(), self.spec.clone());
            let Some(error) = resolve(&object, None).err().and_then(|errors| errors.into_iter().next()) else {
                return Some(self);
            };
            let field = error.field.trim_start_matches("spec.");
            let Some(spec) = self.without(field) else {
                warnings.leave_out(&self, format_args!("{field}: {}; {}", error.problem, error.fix));
                return None;
            };
            warnings.add(&self, format!("{field} is not carried over: {}", error.problem));
            self.spec = spec;
        }
    }

    fn without(&self, field: &str) -> Option<GroupSpec> {
        self.optional.iter().find(|optional| field.starts_with(**optional))?;
        let mut spec = json!(self.spec);
        remove(&mut spec, field)?;
        serde_json::from_value(spec).ok()
    }
}

/// The keys of labels and tags may hold dots themselves. A fault inside a list takes the whole list.
fn remove(value: &mut Value, path: &str) -> Option<Value> {
    let fields = value.as_object_mut()?;
    fields.remove(path).or_else(|| match path.split_at(path.find(['.', '['])?) {
        (list, rest) if rest.starts_with('[') => fields.remove(list),
        (field, rest) => remove(fields.get_mut(field)?, rest.strip_prefix('.')?),
    })
}

/// `value`, unless it goes without saying.
pub fn unless<T: PartialEq>(value: T, default: T) -> Option<T> {
    (value != default).then_some(value)
}

pub fn bounds(min: i32, max: i32) -> Scaling {
    Scaling { min: unless(min, BUILT_IN_SIZE.min), max: unless(max, BUILT_IN_SIZE.max), ..Scaling::default() }
}

pub fn instance_types(types: &[String]) -> Option<Vec<String>> {
    (!types.is_empty() && types != [Architecture::X86_64.built_in_instance_type()]).then(|| types.to_vec())
}

pub fn architecture(types: &[String]) -> Architecture {
    types.first().map_or(Architecture::X86_64, |name| Architecture::of_instance_type(name))
}

/// `ami_type`, unless drover would choose it for these instance types.
pub fn ami_type(ami_type: AmiType, types: &[String]) -> Option<AmiType> {
    unless(ami_type, AmiType::standard(architecture(types)))
}

/// The plainest image of an OS.
pub fn plain_image(os: Os, architecture: Architecture) -> AmiType {
    match (os, architecture) {
        (Os::Al2023, _) => AmiType::standard(architecture),
        (Os::Al2, Architecture::X86_64) => AmiType::Al2X86_64,
        (Os::Al2, Architecture::Arm64) => AmiType::Al2Arm64,
        (Os::Bottlerocket, Architecture::X86_64) => AmiType::BottlerocketX86_64,
        (Os::Bottlerocket, Architecture::Arm64) => AmiType::BottlerocketArm64,
        (Os::Windows, _) => AmiType::WindowsCore2022,
    }
}
