use serde_json::json;

use super::{Cluster, owned_by};
use crate::api::Severity::Warning;
use crate::api::{Taint, TaintEffect};
use crate::model::NodePatch;

#[test]
fn a_pod_that_an_eviction_harms_is_named_once_for_its_workload() {
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    for (pod, check, words) in [
        (annotated("karpenter.sh/do-not-disrupt", "true"), "DoNotDisrupt", "waitForPods"),
        (json!({"spec": {"volumes": [{"name": "cache", "emptyDir": {}}]}}), "LocalData", "its volume cache"),
        (json!({"spec": {"volumes": [{"name": "logs", "hostPath": {"path": "/"}}]}}), "LocalData", "its volume logs"),
    ] {
        Cluster::of(1).app("web", &["old-0"; 2], pod).assert_finds(check, Warning, words);
    }
    let bare = json!({"metadata": {"ownerReferences": []}});
    Cluster::of(1).app("shell", &["old-0"], bare).assert_finds("NoController", Warning, "shop/shell-0: ");
    Cluster::of(1).app("web", &["old-0"], json!({})).assert_finds("SingleReplica", Warning, "shop/web: ");
}

#[test]
fn pods_that_lose_nothing_have_no_finding() {
    let scratch = json!({
        "metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "a, tmp"}},
        "spec": {"volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]},
    });
    let mut cluster = Cluster::of(1);
    cluster.node("other", "a", json!({})).app("web", &["old-0", "other"], scratch);
    cluster.app("job", &["old-0"], owned_by("batch/v1", "Job", "job")).daemon_set("agent", json!({}));
    cluster.app("ending", &["old-0"], json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let rehearsal = cluster.rehearse();
    assert_eq!((rehearsal.findings, rehearsal.moved_pods), (vec![], 2));
}

fn edited(patch: NodePatch) -> Cluster {
    let mut cluster = Cluster::of(1);
    cluster.delete().change.leaving.clear();
    cluster.change.edits.insert("old-0".into(), patch);
    cluster
}

#[test]
fn removing_a_label_that_pods_select_on_is_a_warning() {
    let removal = NodePatch { labels: [("tier".into(), None)].into(), ..NodePatch::default() };
    let selecting = json!({"spec": {"nodeSelector": {"tier": "web"}}});
    let mut cluster = edited(removal.clone());
    cluster.app("api", &["old-0"], json!({})).app("web", &["old-0"], selecting.clone());
    cluster.assert_finds("Labels", Warning, "shop/web: it selects tier=web");
    edited(removal).daemon_set("agent", selecting).assert_finds("Labels", Warning, "kube-system/agent: ");
}

#[test]
fn a_new_taint_warns_of_the_pods_that_stay_and_moves_those_that_it_evicts() {
    let tainted = |effect| {
        let mut cluster = edited(NodePatch {
            set_taints: vec![Taint { key: "a".into(), value: String::new(), effect }],
            ..NodePatch::default()
        });
        cluster.app("web", &["old-0"], json!({})).app(
            "batch",
            &["old-0"],
            json!({"spec": {"tolerations": [{"key": "a"}]}}),
        );
        cluster
    };
    tainted(TaintEffect::NoSchedule).assert_finds("Taints", Warning, "shop/web: it does not tolerate the new taint");
    let mut evicting = tainted(TaintEffect::NoExecute);
    evicting.assert_finds("Fit", Warning, "shop/web: it does not tolerate the taint a=:NoExecute, and no other node");
    evicting.node("other", "a", json!({})).assert_passes("Fit");
}
