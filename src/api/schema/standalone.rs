//! Schemas of a whole manifest, for checking one with no API server.

use serde_json::{Map, Value, json};

use crate::api::API_VERSION;

/// What the API server adds to `metadata`, or reads there, that drover has no use for.
const OTHER_METADATA: &[&str] = &[
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// A CRD's schema with the fields that every object has. Status is let through, as `kubectl apply` ignores it.
pub fn manifest(crd_schema: &Value, kind: &str) -> Value {
    let name = json!({
        "type": "string",
        "maxLength": super::MAX_NAME,
        "pattern": r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$",
        "example": "web-1",
    });
    let namespace =
        json!({"type": "string", "pattern": "^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$", "example": "team-a"});
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let known = [("name", name), ("namespace", namespace), ("labels", texts.clone()), ("annotations", texts)];
    let others = OTHER_METADATA.iter().map(|field| (*field, json!({})));
    let metadata: Value = known.into_iter().chain(others).collect();
    json!({
        "title": kind,
        "description": crd_schema["description"],
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"type": "string", "enum": [API_VERSION]},
            "kind": {"type": "string", "enum": [kind]},
            "metadata": {"type": "object", "required": ["name"], "properties": metadata},
            "spec": crd_schema["properties"]["spec"],
            "status": {},
        },
    })
}

/// The same in plain JSON Schema, where unknown fields are errors only if it says so.
pub fn json_schema(manifest: &Value) -> Value {
    let mut schema = translate(manifest);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema.sort_all_objects();
    schema
}

fn translate(schema: &Value) -> Value {
    let mut plain = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let (keyword, value) = match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                plain.insert("additionalProperties".to_owned(), json!(false));
                ("properties", fields.iter().map(|(name, field)| (name, translate(field))).collect())
            }
            (keyword @ ("items" | "additionalProperties"), inner) => (keyword, translate(inner)),
            ("example", example) => ("examples", json!([example])),
            ("x-kubernetes-int-or-string", _) => ("type", json!(["integer", "string"])),
            (keyword, _) if keyword == "format" || keyword.starts_with("x-kubernetes-") => continue,
            (keyword, value) => (keyword, value.clone()),
        };
        plain.insert(keyword.to_owned(), value);
    }
    Value::Object(plain)
}
