//! The two JSON forms of a state. Only resources of the types that matter are kept, so memory follows the input.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;
use serde_json::{Map, Value};

use crate::import::fields::{Fields, is_empty};

const WHAT_TO_GIVE: &str = "give the output of `terraform state pull` or `terraform show -json`";

#[derive(Debug)]
pub struct Resource {
    pub address: String,
    /// The address of its module; empty at the root.
    pub module: String,
    pub kind: String,
    attributes: Map<String, Value>,
    /// The attributes in which Terraform marks anything as sensitive.
    pub sensitive: BTreeSet<String>,
    pub is_tainted: bool,
}

impl Resource {
    pub fn fields(&self) -> Fields {
        Fields::new(Value::Object(self.attributes.clone()))
    }

    pub fn get(&self, attribute: &str) -> Option<&Value> {
        self.attributes.get(attribute)
    }

    pub fn text(&self, attribute: &str) -> Option<&str> {
        self.get(attribute)?.as_str()
    }
}

/// Resources by one of their attributes.
pub struct Index<'a>(BTreeMap<&'a str, Vec<&'a Resource>>);

impl<'a> Index<'a> {
    /// `keys` pairs each type with the attribute to look it up by.
    pub fn new(resources: &'a [Resource], keys: &[(&str, &str)]) -> Self {
        let mut index = BTreeMap::<_, Vec<_>>::new();
        for resource in resources {
            let attributes = keys.iter().filter(|(kind, _)| *kind == resource.kind);
            for key in attributes.filter_map(|(_, attribute)| resource.text(attribute)) {
                index.entry(key).or_default().push(resource);
            }
        }
        Self(index)
    }

    pub fn all(&self, key: &str) -> &[&'a Resource] {
        self.0.get(key).map(Vec::as_slice).unwrap_or_default()
    }

    pub fn one(&self, key: &str) -> Option<&'a Resource> {
        self.all(key).first().copied()
    }
}

#[derive(Deserialize)]
struct Document {
    version: Option<u64>,
    lineage: Option<IgnoredAny>,
    resources: Option<Vec<Kept>>,
    format_version: Option<IgnoredAny>,
    values: Option<Shown>,
    planned_values: Option<IgnoredAny>,
    encrypted_data: Option<IgnoredAny>,
    backend: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Shown {
    root_module: Module,
}

#[derive(Deserialize)]
struct Module {
    #[serde(default)]
    address: String,
    #[serde(default)]
    resources: Vec<Kept>,
    #[serde(default)]
    child_modules: Vec<Module>,
}

/// A state file lists a resource's instances inside it. `show -json` has an entry for each.
#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    module: String,
    mode: Mode,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(default)]
    instances: Vec<Instance>,
    index: Option<Value>,
    values: Option<Map<String, Value>>,
    #[serde(default)]
    sensitive_values: Value,
    deposed_key: Option<IgnoredAny>,
    #[serde(default)]
    tainted: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Managed,
    Data,
    Ephemeral,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    #[serde(default)]
    attributes: Map<String, Value>,
    #[serde(default)]
    sensitive_attributes: Vec<Value>,
    deposed: Option<IgnoredAny>,
    status: Option<String>,
}

#[derive(Deserialize)]
#[serde(from = "Entry")]
struct Kept(Vec<Resource>);

impl From<Entry> for Kept {
    fn from(entry: Entry) -> Self {
        let Entry { module, mode, kind, name, .. } = entry;
        if mode != Mode::Managed || !matters(&kind) {
            return Self(Vec::new());
        }
        // A deposed object is the old half of a replacement, which Terraform is about to destroy.
        let stored = entry.instances.into_iter().filter(|instance| instance.deposed.is_none()).map(|instance| {
            let marked = instance.sensitive_attributes.iter().filter_map(|path| path.pointer("/0/value")?.as_str());
            let is_tainted = instance.status.is_some_and(|status| status == "tainted");
            (instance.index_key, instance.attributes, marked.map(str::to_owned).collect(), is_tainted)
        });
        let shown = entry.values.filter(|_| entry.deposed_key.is_none()).map(|values| {
            let marked = entry.sensitive_values.as_object().into_iter().flatten().filter(|(_, marks)| has_mark(marks));
            (entry.index, values, marked.map(|(attribute, _)| attribute.clone()).collect(), entry.tainted)
        });
        let resources = stored.chain(shown).map(|(index, mut attributes, sensitive, is_tainted)| {
            attributes.retain(|_, value| !is_empty(value));
            // HCL's strings are JSON's, with templates.
            let index =
                index.map(|key| format!("[{key}]").replace("${", "$${").replace("%{", "%%{")).unwrap_or_default();
            let address = format!("{kind}.{name}{index}");
            Resource { address, module: module.clone(), kind: kind.clone(), attributes, sensitive, is_tainted }
        });
        Self(resources.collect())
    }
}

fn matters(kind: &str) -> bool {
    let prefixes = ["aws_eks_", "aws_autoscaling_", "aws_iam_role", "aws_security_group", "aws_vpc_security_group_"];
    prefixes.iter().any(|prefix| kind.starts_with(prefix))
        || kind.starts_with("kubernetes_config_map")
        || is_local(kind)
        || matches!(kind, "aws_launch_template" | "aws_iam_instance_profile" | "aws_placement_group")
}

/// Whether a resource of this type exists only in the state.
pub fn is_local(kind: &str) -> bool {
    matches!(kind, "null_resource" | "terraform_data")
}

fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(fields) => fields.values().any(has_mark),
        other => other == true,
    }
}

/// Reads the resources of a state, sorted by address.
pub fn read(text: &str) -> Result<Vec<Resource>, String> {
    match text.trim_start().chars().next() {
        None => return Err(format!("it is empty; {WHAT_TO_GIVE}")),
        Some('{') => {}
        Some(_) => return Err(format!("it is not a Terraform state in JSON; {WHAT_TO_GIVE}")),
    }
    let mut resources = Vec::new();
    match serde_json::from_str(text).map_err(|error| describe(&error))? {
        Document { encrypted_data: Some(_), .. } => {
            return Err("it is encrypted; give the output of `tofu show -json`".into());
        }
        Document { planned_values: Some(_), .. } => return Err(format!("it is a plan, not a state; {WHAT_TO_GIVE}")),
        Document { backend: Some(_), resources: None, .. } => {
            return Err(format!("it only says where the state is kept; {WHAT_TO_GIVE}"));
        }
        Document { version: Some(4), resources: Some(kept), .. } => {
            resources.extend(kept.into_iter().flat_map(|kept| kept.0))
        }
        Document { version: Some(version), lineage: Some(_), .. } if version != 4 => {
            return Err(format!(
                "it is a state of version {version}, and drover reads version 4, of Terraform 0.12 and later; use \
                 `drover import aws`"
            ));
        }
        Document { format_version: Some(_), values, .. } => {
            values.into_iter().for_each(|shown| flatten(shown.root_module, &mut resources));
        }
        _ => return Err(format!("it is JSON, but not a Terraform state; {WHAT_TO_GIVE}")),
    }
    for resource in resources.iter_mut().filter(|resource| !resource.module.is_empty()) {
        resource.address = format!("{}.{}", resource.module, resource.address);
    }
    resources.sort_by(|a, b| a.address.cmp(&b.address));
    Ok(resources)
}

fn flatten(module: Module, resources: &mut Vec<Resource>) {
    let own = module.resources.into_iter().flat_map(|kept| kept.0);
    resources.extend(own.map(|resource| Resource { module: module.address.clone(), ..resource }));
    module.child_modules.into_iter().for_each(|child| flatten(child, resources));
}

/// Describes a JSON error by its position alone, because serde's own message may quote a value.
fn describe(error: &serde_json::Error) -> String {
    let problem = match error.classify() {
        Category::Eof => "it is cut short",
        Category::Data => "it is not shaped like a Terraform state",
        Category::Syntax | Category::Io => "it is not valid JSON",
    };
    format!("{problem} at line {}, column {}; {WHAT_TO_GIVE}", error.line(), error.column())
}
