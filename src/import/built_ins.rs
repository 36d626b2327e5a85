//! Leaves out of a manifest what drover would choose anyway.

use crate::api::{AmiType, Architecture, Scaling};
use crate::resolve::BUILT_IN_SIZE;

/// Returns `value`, unless it is the default.
pub fn unless<T: PartialEq>(value: T, default: T) -> Option<T> {
    (value != default).then_some(value)
}

pub fn bounds(min: i32, max: i32) -> Scaling {
    Scaling { min: unless(min, BUILT_IN_SIZE.min), max: unless(max, BUILT_IN_SIZE.max), ..Scaling::default() }
}

pub fn instance_types(types: &[String]) -> Option<Vec<String>> {
    (!types.is_empty() && types != [Architecture::X86_64.built_in_instance_type()]).then(|| types.to_vec())
}

pub fn architecture(types: &[String]) -> Architecture {
    types.first().map_or(Architecture::X86_64, |name| Architecture::of_instance_type(name))
}

/// `ami_type`, unless drover would choose it for these instance types.
pub fn ami_type(ami_type: AmiType, types: &[String]) -> Option<AmiType> {
    unless(ami_type, AmiType::for_instance_types(types))
}
