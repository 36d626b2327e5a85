//! Tests that span the folders of `src/`.

#[cfg(feature = "edges")]
mod field_lists;
mod fleet;
mod layers;
