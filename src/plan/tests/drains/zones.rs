//! A pod that is tied to its zone is evicted only once a new node serves there.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Cause, HANDOVERS, group, handovers, until_stalled};
use crate::plan::Reason;
use crate::plan::tests::model::{AppKind, Model};

fn zones(model: &Model) -> BTreeSet<String> {
    model.instances().map(|instance| instance.zone.clone()).collect()
}

#[test]
fn no_tied_pod_waits_for_a_node_however_auto_scaling_breaks_ties() {
    for (kind, strategy) in HANDOVERS {
        for (size, app) in [
            (1, AppKind::Disk),
            (2, AppKind::Disk),
            (3, AppKind::Disk),
            (3, AppKind::Spread),
            (4, AppKind::Disk),
            (6, AppKind::Disk),
        ] {
            let mut before = group(
                kind,
                json!({"scaling": {"desired": size}, "rollout": {"strategy": strategy, "readyTimeout": "1h"}}),
            );
            (0..size).for_each(|index| before.deploy(app, index));
            for seed in 1..=8 {
                let mut model = before.clone();
                model.workload.zone_seed = seed;
                Cause::NewNodes.start(&mut model);
                model.until("the end", |model, plan| {
                    assert!(
                        model.instances().count() <= if strategy == "Rolling" { size + 1 + 3 } else { 2 * size + 3 }
                    );
                    plan.up_to_date
                });
                Cause::NewNodes.assert_ends(&mut model);
                let case = format!("{kind} {strategy}, size {size}, seed {seed}");
                assert!(model.workload.apps.iter().all(|app| app.minutes_pending == 0), "{case}");
                assert_eq!((model.instances().count(), zones(&model)), (size, zones(&before)), "{case}");
                assert_eq!((model.revision().sizes().min, model.revision().sizes().max), (0, 9), "{case}");
            }
        }
    }
}

#[test]
fn a_zone_that_cannot_be_reached_stalls_the_change_before_its_pod_is_evicted() {
    for mut model in handovers() {
        model.deploy(AppKind::Disk, 2);
        model.workload.zone_without_capacity = Some("us-east-1c".to_owned());
        Cause::NewNodes.start(&mut model);
        let stall = until_stalled(&mut model);
        assert_eq!(stall.reason, Reason::PodsUnschedulable);
        assert!(stall.message.contains("apps/app-0 is tied to us-east-1c"), "{}", stall.message);
        assert_eq!(model.workload.apps[0].evictions, 0);

        model.edit(json!({"diskSize": null}));
        Cause::NewNodes.assert_ends(&mut model);
        assert_eq!((model.instances().count(), model.workload.apps[0].evictions), (3, 0));
    }
}

#[test]
fn a_pod_that_is_only_spread_over_zones_does_not_stall_a_change() {
    for mut model in handovers() {
        model.deploy(AppKind::Spread, 2);
        model.workload.zone_without_capacity = Some("us-east-1c".to_owned());
        Cause::NewNodes.start(&mut model);
        model.until("its eviction", |model, _| model.workload.apps[0].evictions == 1);
    }
}

#[test]
fn what_the_autoscaler_adds_beside_a_zone_s_extra_node_stays() {
    for (kind, strategy) in HANDOVERS {
        let mut model = group(kind, json!({"scaling": {"desired": 2}, "rollout": {"strategy": strategy}}));
        (0..2).for_each(|index| model.deploy(AppKind::Disk, index));
        model.workload.zone_seed = 2;
        Cause::NewNodes.start(&mut model);
        model.until("a disk to move", |model, _| model.workload.apps.iter().any(|app| app.evictions > 0));
        let group = model.aws.revisions.last_mut().unwrap().scaling_group_mut().unwrap();
        group.sizes.desired += 1;
        Cause::NewNodes.assert_ends(&mut model);
        assert_eq!(model.instances().count(), 3, "{kind} {strategy}");
    }
}
