//! A group that has been read from a source, before it is validated and named.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::Warnings;
use crate::api::{GroupObject, GroupSpec, Kind, Taint};
use crate::resolve::resolve;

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

    /// Moves well-known startup taints to their field, runs drover's own validation, and drops the optional fields that
    /// it refuses. Any other error leaves the group out.
    pub fn into_valid(mut self, warnings: &mut Warnings) -> Option<Self> {
        if let Err(reason) = self.cluster.check() {
            warnings.leave_out(&self, reason);
            return None;
        }
        let settings = &mut self.spec.settings;
        (settings.startup_taints, settings.taints) = settings.taints.drain(..).partition(Taint::has_startup_key);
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
        let listed_as = if field.starts_with("startupTaints") { "taints" } else { field };
        self.optional.iter().find(|optional| listed_as.starts_with(**optional))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn well_known_startup_taints_get_their_own_field() {
        let [lasting, startup] =
            ["a:NoSchedule", "ebs.csi.aws.com/agent-not-ready:NoExecute"].map(|it| it.parse::<Taint>().unwrap());
        let mut spec = GroupSpec::default();
        spec.settings.taints = vec![lasting.clone(), startup.clone()];
        let cluster = Cluster { name: "demo".to_owned(), region: Some("us-east-1".to_owned()), account_id: None };
        let (name, preferred_name) = ("web".to_owned(), "web".to_owned());
        let imported = ImportedGroup { cluster, kind: Kind::NodeGroup, name, preferred_name, spec, optional: &[] };
        let settings = imported.into_valid(&mut Warnings::default()).unwrap().spec.settings;
        assert_eq!((settings.taints, settings.startup_taints), (vec![lasting], vec![startup]));
    }
}
