//! An eksctl ClusterConfig. It says what groups should be, not what they are, so drover generates their templates.

mod bootstrap;
mod efa;
mod iam;
mod nodes;
mod template;

use serde_json::Value;

use super::built_ins::unless;
use super::fields::Fields;
use super::imported_group::{self, Cluster, ImportedGroup};
use super::{Import, ImportError, Warnings};
use crate::api::{Adopt, FargateSelector, GroupSpec, Iam, Kind, Settings, Tags};

const SECTIONS: [(&str, Kind); 3] = [
    ("managedNodeGroups", Kind::NodeGroup),
    ("nodeGroups", Kind::SelfManagedNodeGroup),
    ("fargateProfiles", Kind::FargateProfile),
];
const OPTIONAL: &[&str] = &["tags", "labels", "autoScalingGroup", "bootstrap", "releaseVersion"];

/// What a ClusterConfig says for all its groups.
struct Config {
    cluster: Cluster,
    tags: Tags,
    /// `vpc.subnets`, whose keys a group may use in place of ids.
    subnets: Value,
}

pub fn from_eksctl(mut documents: Vec<Value>) -> Result<Import, ImportError> {
    let problem = if documents.is_empty() { "it is empty" } else { "it holds no ClusterConfig" };
    documents.retain(|document| document.get("kind").is_some_and(|kind| kind == "ClusterConfig"));
    if documents.is_empty() {
        return Err(ImportError(format!("{problem}; give an eksctl file with `kind: ClusterConfig`")));
    }
    let mut warnings = Warnings::default();
    let mut imported_groups = Vec::new();
    for document in documents {
        read_config(Fields::new(document), &mut imported_groups, &mut warnings).map_err(ImportError)?;
    }
    Ok(Import::of(imported_groups, warnings).0)
}

fn read_config(
    mut fields: Fields,
    imported_groups: &mut Vec<ImportedGroup>,
    warnings: &mut Warnings,
) -> Result<(), String> {
    let config = Config {
        cluster: Cluster {
            name: fields.required("metadata.name"),
            region: fields.text("metadata.region"),
            account_id: fields.text("metadata.accountID"),
        },
        tags: fields.map("metadata.tags"),
        subnets: fields.peek("vpc.subnets").cloned().unwrap_or_default(),
    };
    for (section, kind) in SECTIONS {
        let entries = fields.each(section, |entry| Some(std::mem::replace(entry, Fields::new(Value::Null))));
        for (index, entry) in entries.into_iter().enumerate() {
            let imported =
                read_group(&config, kind, entry, warnings).map_err(|fault| format!("{section}[{index}].{fault}"))?;
            if let Some(imported) =
                imported.as_ref().filter(|imported| imported_groups.iter().any(|other| other.key() == imported.key()))
            {
                return Err(format!("{section} lists {} twice; rename or remove one", imported.name));
            }
            imported_groups.extend(imported);
        }
    }
    fields.skip(&["apiVersion", "kind", "metadata"]);
    let left = Vec::from_iter(fields.finish(1, |_| true)?);
    let subject = format!("cluster {}", config.cluster.name);
    if !left.is_empty() {
        warnings.add(
            &subject,
            format!("drover runs only its capacity, so these are not carried over: {}", left.join(", ")),
        );
    }
    let text = "a ClusterConfig does not name the templates and roles that eksctl made, so a group that exists will \
                ask for approval to replace its nodes; `drover import aws` keeps them";
    warnings.add(subject, text);
    Ok(())
}

fn read_group(
    config: &Config,
    kind: Kind,
    mut fields: Fields,
    warnings: &mut Warnings,
) -> Result<Option<ImportedGroup>, String> {
    let name = fields.required("name");
    let subject = imported_group::subject(kind, &name);
    let mut settings = Settings { tags: config.tags.clone(), ..Settings::default() };
    settings.tags.extend(fields.map("tags"));
    let mut notes = Vec::new();
    let outcome = subnets(config, kind, &mut fields, &mut settings).and_then(|()| match kind {
        Kind::FargateProfile => {
            fargate_profile(&mut fields, &mut settings);
            Ok(())
        }
        _ => nodes::read(kind, &config.cluster, &name, &mut fields, &mut settings, &mut notes),
    });
    let left = fields.finish(2, |_| true)?;
    if let Err(reason) = outcome {
        warnings.leave_out(subject, reason);
        return Ok(None);
    }
    notes.extend(left.iter().map(|setting| format!("{setting} is not carried over")));
    notes.into_iter().for_each(|note| warnings.add(&subject, note));

    if kind != Kind::FargateProfile {
        // eksctl adds these to every node, and pods may select by them.
        for (key, value) in [("cluster-name", &config.cluster.name), ("nodegroup-name", &name)] {
            settings.labels.entry(format!("alpha.eksctl.io/{key}")).or_insert_with(|| value.clone());
        }
    }
    let adopt = (kind != Kind::SelfManagedNodeGroup).then(|| Adopt { name: Some(name.clone()), ..Adopt::default() });
    if adopt.is_none() {
        let text = "CloudFormation chose the name of its Auto Scaling group, so this manifest makes a new one unless \
                    you add adopt.name";
        warnings.add(&subject, text);
    }
    let spec = GroupSpec { settings, adopt, ..GroupSpec::default() };
    Ok(Some(ImportedGroup {
        cluster: config.cluster.clone(),
        kind,
        preferred_name: name.clone(),
        name,
        spec,
        optional: OPTIONAL,
    }))
}

fn subnets(config: &Config, kind: Kind, fields: &mut Fields, settings: &mut Settings) -> Result<(), String> {
    let id = |name: String| {
        let listed =
            ["private", "public"].iter().find_map(|side| config.subnets.get(side)?.get(&name)?.get("id")?.as_str());
        match listed {
            Some(id) => Ok(id.to_owned()),
            None if name.starts_with("subnet-") => Ok(name),
            None => Err(format!("vpc.subnets gives no id for its subnet {name}; add one")),
        }
    };
    let named = fields.texts("subnets").into_iter().map(id).collect::<Result<_, _>>()?;
    settings.subnet_ids = unless(named, Vec::new()).or_else(|| listed_subnets(config, kind, fields));
    Ok(())
}

/// A group that names no subnet gets all the private or all the public ones of `vpc.subnets`, where those have ids.
fn listed_subnets(config: &Config, kind: Kind, fields: &mut Fields) -> Option<Vec<String>> {
    let is_private = kind == Kind::FargateProfile || fields.peek("privateNetworking").is_some_and(|it| it == true);
    let listed = config.subnets.get(if is_private { "private" } else { "public" })?.as_object()?;
    let ids: Option<Vec<_>> = listed.values().map(|subnet| Some(subnet.get("id")?.as_str()?.to_owned())).collect();
    unless(ids?, Vec::new())
}

fn fargate_profile(fields: &mut Fields, settings: &mut Settings) {
    settings.selectors = fields.each("selectors", |selector| {
        Some(FargateSelector { namespace: selector.required("namespace"), labels: selector.map("labels") })
    });
    settings.iam = fields.text("podExecutionRoleARN").map(|arn| Iam { role_arn: Some(arn), ..Iam::default() });
}
