//! The inside of the `drover` binary. This is not a public API.

pub mod api;
#[cfg(feature = "edges")]
pub mod aws;
pub mod bootstrap;
#[cfg(feature = "edges")]
pub mod cli;
pub mod doctor;
pub mod import;
pub mod manifest;
#[cfg(feature = "edges")]
pub mod operator;
pub mod plan;
#[cfg(feature = "edges")]
pub mod target;
