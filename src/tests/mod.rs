//! Rules that hold across the folders of `src/`.

#[cfg(feature = "edges")]
mod field_lists;
mod layers;
