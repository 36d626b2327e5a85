//! Random histories of a cluster's groups: edits, gates, deletions, autoscaling, failures, kills and changes by hand.
//! The model checks every step, and the invariants every reconcile. In the end each group must reach its last spec.

mod cluster;
mod events;
mod invariants;
mod known;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::cluster::Cluster;
use crate::api::{AuthenticationMode, Kind};

/// `DROVER_HISTORIES` sets how many there are of each kind, and `DROVER_SEED` picks them.
fn simulate(kind: Kind) {
    let cases = std::env::var("DROVER_HISTORIES").map_or(25, |count| count.parse().unwrap());
    let seed = std::env::var("DROVER_SEED").map_or(9, |seed| seed.parse().unwrap());
    let rng_seed = RngSeed::Fixed(seed);
    let config = Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 300, ..Config::default() };

    let neighbour = proptest::option::weighted(0.3, select(&Kind::ALL[..]));
    let kinds = neighbour.prop_map(move |neighbour| [kind].into_iter().chain(neighbour).collect::<Vec<_>>());
    let histories = kinds.prop_flat_map(|kinds| (Just(kinds.clone()), events::history(kinds)));
    let outcome =
        TestRunner::new(config).run(&(select(AuthenticationMode::ALL), histories), |(mode, (kinds, history))| {
            let mut cluster = Cluster::new(&kinds, mode);
            for (group, events) in &history {
                events.iter().for_each(|event| cluster.happen(*group, event));
            }
            cluster.end();
            Ok(())
        });
    outcome.unwrap_or_else(|failure| panic!("DROVER_SEED={seed}: {failure}"));
}

#[test]
fn node_groups_survive_any_history() {
    simulate(Kind::NodeGroup);
}

#[test]
fn self_managed_groups_survive_any_history() {
    simulate(Kind::SelfManagedNodeGroup);
}

#[test]
fn fargate_profiles_survive_any_history() {
    simulate(Kind::FargateProfile);
}
