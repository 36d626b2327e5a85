//! Finds the Kustomizations under which what is applied differs from what the files say.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files::{self, KUSTOMIZATIONS};
use super::{Problem, Problems, text, yaml};

/// The fields that change no object.
const INERT: [&str; 4] = ["apiVersion", "kind", "metadata", "resources"];

/// Refuses each Kustomization that does more than list all the files of its folder.
pub fn check(paths: &[PathBuf]) -> Result<(), Problems> {
    let mut problems = Vec::new();
    for file in files::expand(paths, &mut Vec::new()).iter().filter(|file| is_kustomization(file)) {
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let name = text::name_of(file);
        match text::read_manifest(file).and_then(|text| yaml::parse(&text, &name)) {
            Ok(documents) => {
                let effect = documents.iter().find_map(|document| effect(folder, &document.to_json()));
                let fix = format!(
                    "save the output of `kubectl kustomize {}`, and pass that in place of the folder",
                    folder.display()
                );
                problems.extend(
                    effect.map(|it| Problem::in_file(name, format!("{it}, and drover does not run Kustomize"), fix)),
                );
            }
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
}

fn is_kustomization(file: &Path) -> bool {
    file.file_name().is_some_and(|name| KUSTOMIZATIONS.iter().any(|known| name == *known))
}

fn effect(folder: &Path, kustomization: &Value) -> Option<String> {
    if let Some(field) = kustomization.as_object()?.keys().find(|field| !INERT.contains(&field.as_str())) {
        return Some(format!("it has `{field}`"));
    }
    let present = manifests_in(folder);
    let mut listed = BTreeSet::new();
    for resource in kustomization["resources"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        let found = manifests_in(&folder.join(resource));
        if !folder.join(resource).exists() || !found.is_subset(&present) {
            return Some(format!("it lists {resource}, which is not in its folder"));
        }
        listed.extend(found);
    }
    let left_out = present.difference(&listed).next()?;
    Some(format!("it leaves out {}", left_out.file_name().unwrap_or_default().display()))
}

fn manifests_in(path: &Path) -> BTreeSet<PathBuf> {
    let files = files::expand(&[path.to_owned()], &mut Vec::new());
    files.iter().filter(|file| !is_kustomization(file)).filter_map(|file| file.canonicalize().ok()).collect()
}
