//! The names of drover's kinds on a command line.

use crate::api::Kind;

/// Reads a kind as kubectl does: in any case, plural or short, with or without its API group.
pub fn kind_called(word: &str) -> Option<Kind> {
    let word = word.split('.').next()?.to_lowercase();
    match word.strip_suffix('s').unwrap_or(&word) {
        "nodegroup" | "ng" => Some(Kind::NodeGroup),
        "selfmanagednodegroup" | "smng" => Some(Kind::SelfManagedNodeGroup),
        "fargateprofile" | "fp" => Some(Kind::FargateProfile),
        _ => None,
    }
}
