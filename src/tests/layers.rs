//! Imports between the folders of `src/` point one way.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// A folder may import only those before it.
const LAYERS: &[&str] = &[
    "api",
    "bootstrap",
    "resolve",
    "model",
    "kubernetes",
    "rehearsal",
    "plan",
    "status",
    "doctor",
    "iam_policy",
    "aws",
    "target",
    "import",
    "manifest",
    "inputs",
    "operator",
    "cli",
    "tests",
];

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The top-level modules that a file names. `depth` is how many `super`s lead from it to the crate's root.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let from_root = Regex::new(&format!(r"(?:\bcrate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)")).unwrap();
    let first_segment = Regex::new(r"(\w+)(?:::\w+)*(?:::\{[^}]*\})?").unwrap();
    let mut modules = Vec::new();
    for (_, [paths]) in from_root.captures_iter(source).map(|found| found.extract()) {
        modules.extend(first_segment.captures_iter(paths).map(|path| path[1].to_owned()));
    }
    modules
}

#[test]
fn a_folder_imports_only_the_folders_before_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    for path in rust_files(&src) {
        let file = path.strip_prefix(&src).unwrap();
        let folder = file.iter().next().unwrap().to_str().unwrap();
        if matches!(folder, "lib.rs" | "main.rs") {
            continue;
        }
        assert!(rank(folder).is_some(), "add src/{folder} to LAYERS");
        let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
        for module in imports(&fs::read_to_string(&path).unwrap(), depth) {
            assert!(rank(&module) <= rank(folder), "src/{} imports {module}, which is a later layer", file.display());
        }
    }
}

#[test]
fn every_form_of_import_is_seen() {
    let source = "use crate::a::B; use crate::{c, d::{E, f}}; use super::g; fn h() { super::super::i::j() }";
    assert_eq!(imports(source, 2), ["a", "c", "d", "i"]);
}
