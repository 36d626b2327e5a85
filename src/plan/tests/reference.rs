//! Writes `docs/fields.md` from the types and from the table that `fields` tests.

use std::fmt::Write;

use serde_json::Value;

use super::fields::{Row, table};
use crate::api::{Definition, Kind};

const INTRODUCTION: &str = "\
# Field reference

`make crds` writes this page from the types; `kubectl explain` shows the same text. [Defaults](defaults.md) says how a
field is inherited.

## Groups

The columns `ng`, `smng` and `fp` say what editing the field [disrupts](changes.md) on a NodeGroup, a
SelfManagedNodeGroup and a FargateProfile. An empty cell means that the kind has no such field. Under
`rollout.strategy: Replace`, every Roll is a Replace.
";

fn type_of(schema: &Value) -> String {
    let inner = |key: &str| Some(&schema[key]).filter(|inner| inner.is_object()).map(type_of);
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(words), _) if words.len() <= 8 => {
            words.iter().filter_map(Value::as_str).map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
        }
        (_, Some("array")) => format!("list of {}", inner("items").unwrap_or_default()),
        (_, Some("object")) => {
            inner("additionalProperties").map_or("object".to_owned(), |values| format!("map of {values}"))
        }
        (_, name) => name.unwrap_or("integer or string").to_owned(),
    }
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|").replace('*', "\\*")
}

/// The fields below `path` that hold a value, those of lists' items too.
fn leaves<'a>(path: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    let (path, fields) = match schema["items"]["properties"].as_object() {
        Some(fields) => (format!("{path}[]"), Some(fields)),
        None => (path.to_owned(), schema["properties"].as_object()),
    };
    let below = |(name, field): (&String, &'a Value)| {
        let path = format!("{path}.{name}");
        let itself = field.get("properties").is_none().then(|| (path.clone(), field));
        itself.into_iter().chain(leaves(&path, field))
    };
    fields.into_iter().flatten().flat_map(below).collect()
}

fn group_rows(page: &mut String, field: &str, row: &Row) -> std::fmt::Result {
    let schemas = Kind::ALL.map(|kind| Definition::of(kind).field(&format!("spec.{field}")));
    let cell = |(kind, schema): (Kind, Option<&Value>)| match schema {
        Some(_) if row.immutable => "refused",
        Some(_) => row.disruption(kind).as_str(),
        None => "",
    };
    let cells = Kind::ALL.into_iter().zip(schemas).map(cell).collect::<Vec<_>>().join(" | ");
    let schema = schemas.into_iter().flatten().next().unwrap();
    let note = row.note.as_ref().map(|note| format!(" *{note}.*")).unwrap_or_default();
    writeln!(page, "| `{field}` | {} | {cells} | {}{note} |", type_of(schema), description(schema))?;
    leaves(field, schema)
        .into_iter()
        .try_for_each(|(path, it)| writeln!(page, "| `{path}` | {} | {cells} | {} |", type_of(it), description(it)))
}

fn page() -> Result<String, std::fmt::Error> {
    let mut page =
        format!("{INTRODUCTION}\n| Field | Type | ng | smng | fp | Meaning |\n| --- | --- | --- | --- | --- | --- |\n");
    table().iter().try_for_each(|(field, row)| group_rows(&mut page, field, row))?;
    let status = Definition::of(Kind::NodeGroup).field("status").map(|schema| leaves("status", schema));
    let cluster = Definition::of_cluster().field("spec").map(|schema| leaves("spec", schema));
    for (title, fields) in [("A group's status", status), ("TargetCluster", cluster)] {
        write!(page, "\n## {title}\n\n| Field | Type | Meaning |\n| --- | --- | --- |\n")?;
        let told_elsewhere = |path: &str| {
            path.contains("conditions[]") || (path.starts_with("spec.defaults.") && path != "spec.defaults.tags")
        };
        for (path, schema) in fields.into_iter().flatten().filter(|(path, _)| !told_elsewhere(path)) {
            writeln!(
                page,
                "| `{}` | {} | {} |",
                path.trim_start_matches("spec."),
                type_of(schema),
                description(schema)
            )?;
        }
    }
    page.push_str("\n`defaults.nodeGroup`, `defaults.selfManagedNodeGroup` and `defaults.fargateProfile` take the fields of their kinds.\n");
    Ok(page)
}

#[test]
fn the_field_reference_is_current() {
    let (path, page) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/fields.md"), page().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|stored| stored == page),
        "docs/fields.md is stale: run `make crds`"
    );
}
