//! The inside of the `drover` binary. This is not a public API.

pub mod api;
#[cfg(feature = "edges")]
pub mod aws;
pub mod bootstrap;
#[cfg(feature = "edges")]
pub mod cli;
pub mod doctor;
pub mod iam_policy;
pub mod import;
#[cfg(feature = "edges")]
pub mod inputs;
pub mod kubernetes;
pub mod manifest;
pub mod model;
#[cfg(feature = "edges")]
pub mod operator;
pub mod plan;
pub mod rehearsal;
pub mod resolve;
pub mod status;
#[cfg(feature = "edges")]
pub mod target;
#[cfg(test)]
mod tests;
