//! The inside of the `drover` binary. This is not a public API.

pub mod api;
pub mod aws;
pub mod bootstrap;
pub mod cli;
pub mod import;
pub mod manifest;
pub mod operator;
pub mod plan;
pub mod target;
