//! Reads an eksctl file, and refuses one that is too large to import.

use std::path::Path;

use serde_json::Value;

use super::yaml::Node;
use super::{Problem, text, yaml};
use crate::api::FieldError;
use crate::resolve::{check_group_size, elide};

const GROUP_LISTS: [&str; 3] = ["managedNodeGroups", "nodeGroups", "fargateProfiles"];
const MAX_GROUPS: usize = 1_000;
/// No name in AWS is longer. Each warning about a group repeats its name.
const MAX_NAME_BYTES: usize = 255;

/// Returns all the file's documents, of whatever kind.
pub fn read_documents(path: &Path) -> Result<Vec<Value>, Problem> {
    let file = text::name_of(path);
    let documents: Vec<_> = yaml::parse(&text::read_manifest(path)?, &file)?.iter().map(Node::to_json).collect();
    match check_sizes(&documents) {
        Ok(()) => Ok(documents),
        Err(error) => Err(Problem::in_file(format!("{file}: {}", elide(&error.field, 400)), error.problem, error.fix)),
    }
}

fn check_sizes(documents: &[Value]) -> Result<(), FieldError> {
    let mut count = 0;
    for config in documents.iter().filter(|document| document["kind"] == "ClusterConfig") {
        check_named("metadata", &config["metadata"])?;
        for list in GROUP_LISTS {
            for (index, group) in config[list].as_array().into_iter().flatten().enumerate() {
                count += 1;
                if count > MAX_GROUPS {
                    return Err(FieldError::new(
                        list,
                        format!("the file has more than {MAX_GROUPS} groups"),
                        "split it",
                    ));
                }
                check_named(&format!("{list}[{index}]"), group)?;
            }
        }
    }
    Ok(())
}

fn check_named(path: &str, value: &Value) -> Result<(), FieldError> {
    let bytes = value["name"].as_str().map_or(0, str::len);
    if bytes > MAX_NAME_BYTES {
        let fix = format!("give at most {MAX_NAME_BYTES}");
        return Err(FieldError::new(format!("{path}.name"), format!("it has {bytes} bytes"), fix));
    }
    check_group_size(path, value)
}
