//! Turns objects and clients into the planner's inputs. The operator and the command line share this, so that
//! `drover plan` shows what the operator would do.

pub mod clients;
pub mod controls;
mod errors;
pub mod management;
pub mod moves;
pub mod objects;
pub mod observe;
mod prometheus;
pub mod releases;
pub mod request;
