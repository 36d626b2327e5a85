use serde_json::{Value, json};

use super::{Cluster, merged, owned_by};
use crate::api::Severity::{Blocks, Warning};

fn cart(pod: Value, limit: Value) -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster.app("cart", &["old-0", "old-1"], pod).budget("cart", "cart", json!({"spec": limit}));
    cluster
}

fn closed(pod: Value) -> Cluster {
    cart(pod, json!({"maxUnavailable": 0}))
}

#[test]
fn a_budget_blocks_only_if_it_allows_nothing_when_every_pod_is_healthy() {
    for (field, amount) in [
        ("maxUnavailable", json!(0)),
        ("maxUnavailable", json!("0%")),
        ("minAvailable", json!(2)),
        ("minAvailable", json!("51%")),
    ] {
        cart(json!({}), json!({field: amount})).assert_finds(
            "Budget",
            Blocks,
            "shop/cart: its PodDisruptionBudget cart allows no",
        );
    }
    for limit in [json!({"maxUnavailable": "1%"}), json!({"minAvailable": 1}), json!({"minAvailable": "50%"})] {
        cart(json!({}), limit).assert_passes("Budget");
    }
    let unready = json!({"status": {"conditions": []}});
    let mut short = cart(json!({}), json!({"minAvailable": 2}));
    short.app("cart", &["old-0"], unready).assert_finds("Budget", Warning, "allows no disruption now");
    cart(json!({}), json!({})).assert_finds("Budget", Blocks, "allows no disruption");
}

#[test]
fn a_budget_with_no_room_is_a_warning_for_ready_and_unready_pods() {
    let without_room = |pod: Value, policy: &str| {
        let spec = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": policy});
        let mut cluster = Cluster::of(2);
        cluster.app("cart", &["old-0", "old-1"], pod);
        cluster.budget("cart", "cart", json!({"spec": spec, "status": {"disruptionsAllowed": 0}}));
        cluster
    };
    let unready = || json!({"status": {"conditions": []}});
    without_room(json!({}), "IfHealthyBudget").assert_finds("Budget", Warning, "allows no disruption now");
    without_room(unready(), "IfHealthyBudget").assert_finds("Budget", Warning, "a pod that is not Ready");
    without_room(unready(), "AlwaysAllow").assert_passes("Budget");
}

#[test]
fn the_budget_of_pods_that_stay_does_not_count() {
    let mut cluster = Cluster::of(1);
    cluster.node("other", "a", json!({})).app("cart", &["other"], json!({}));
    cluster.budget("cart", "cart", json!({"spec": {"maxUnavailable": 0}})).assert_passes("Budget");
}

#[test]
fn overlapping_budgets_block() {
    let mut cluster = cart(json!({}), json!({"maxUnavailable": 1}));
    cluster.budget("all", "", json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": null}}}));
    cluster.assert_finds("Budget", Blocks, "cart, all overlap");
}

#[test]
fn a_budget_that_may_give_way_is_a_warning() {
    let mut forced = closed(json!({}));
    forced.change.is_forced = true;
    forced.assert_finds("Budget", Warning, "Force");
    closed(owned_by("postgresql.cnpg.io/v1", "Cluster", "cart")).assert_finds("Budget", Warning, "an operator may");
    closed(merged(owned_by("batch/v1", "Job", "cart"), json!({"spec": {"restartPolicy": "Never"}})))
        .assert_finds("Budget", Warning, "may end");

    let mut owned = Cluster::of(1);
    let limit = merged(json!({"spec": {"maxUnavailable": 0}}), owned_by("ceph.rook.io/v1", "CephCluster", "ceph"));
    owned.app("cart", &["old-0"], json!({})).budget("cart", "cart", limit).assert_finds(
        "Budget",
        Warning,
        "an operator may",
    );

    let mut primary = Cluster::of(2);
    primary.app("db", &["old-0"], json!({"metadata": {"labels": {"role": "primary"}}})).app(
        "db",
        &["old-1"],
        json!({}),
    );
    primary.budget("db", "db", json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"role": "primary"}}}}));
    primary.assert_finds("Budget", Warning, "an operator may");
}

#[test]
fn only_a_webhook_that_is_there_for_evictions_in_the_namespace_may_give_way() {
    for (resources, team, severity) in [
        (json!(["pods/eviction"]), "shop", Warning),
        (json!(["pods/eviction"]), "other", Blocks),
        (json!(["*", "pods/eviction"]), "shop", Blocks),
    ] {
        let mut cluster = closed(json!({}));
        let webhook =
            json!({"rules": [{"resources": resources}], "namespaceSelector": {"matchLabels": {"team": team}}});
        cluster.builder.add_webhooks(serde_json::from_value(json!({"webhooks": [webhook]})).unwrap());
        let namespace = json!({"metadata": {"name": "shop", "labels": {"team": "shop"}}});
        cluster.builder.add_namespace(serde_json::from_value(namespace).unwrap());
        cluster.assert_finds("Budget", severity, "shop/cart");
    }
}

#[test]
fn a_singleton_that_is_restarted_needs_no_eviction() {
    let mut cluster = Cluster::of(1);
    let pod = merged(
        owned_by("apps/v1", "ReplicaSet", "cart-5d"),
        json!({"metadata": {"labels": {"pod-template-hash": "5d"}}}),
    );
    cluster.app("cart", &["old-0"], pod).budget("cart", "cart", json!({"spec": {"minAvailable": 1}}));
    cluster.assert_finds("Budget", Blocks, "shop/cart: ");
    cluster.assert_finds("SingleReplica", Warning, "restartSingletons");
    cluster.change.restarts_singletons = true;
    cluster.assert_passes("SingleReplica");
    cluster.assert_finds("Budget", Warning, "unless the Deployment is paused");
}

#[test]
fn a_deletion_is_blocked_only_if_a_budget_needs_the_pods_that_find_no_node() {
    cart(json!({}), json!({"maxUnavailable": 2})).delete().assert_finds("Fit", Warning, "Pending pods");
    let mut cluster = cart(json!({}), json!({"maxUnavailable": 1}));
    cluster.delete().assert_finds("Fit", Blocks, "cart will stop the drain");
    cluster.node("other", "a", json!({})).assert_passes("Fit");
}
