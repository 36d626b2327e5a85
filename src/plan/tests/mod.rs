//! Tests of the whole planner, against a model of AWS and of the cluster.

mod fields;
mod gates;
mod histories;
mod model;
mod reference;
mod snapshots;
mod stored;
