//! From the paths on a command line to the files to read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Problem;
use super::text::{is_stdin, unreadable};

const EXTENSIONS: &[&str] = &["yaml", "yml", "json"];
/// The names under which Kustomize looks for its file.
pub(super) const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Folders are searched all the way down, in order of name, less what is hidden. No file comes twice.
pub(super) fn expand(paths: &[PathBuf], problems: &mut Vec<Problem>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut seen = BTreeSet::new();
    let mut pending: Vec<_> = paths.iter().rev().cloned().collect();
    while let Some(path) = pending.pop() {
        // A pipe has no canonical path, and a missing file is reported when it is read.
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            continue;
        }
        if is_stdin(&path) || !path.is_dir() {
            files.push(path);
            continue;
        }
        match entries(&path) {
            Ok(entries) => pending.extend(entries.into_iter().rev()),
            Err(error) => problems.push(unreadable(&path, &error)),
        }
    }
    files
}

fn entries(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<BTreeSet<_>>>()?;
    paths.retain(|path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_manifest =
            path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)));
        let is_kustomization = KUSTOMIZATIONS.iter().any(|name| path.ends_with(name));
        !is_hidden && (is_manifest || is_kustomization || path.is_dir())
    });
    Ok(paths)
}
