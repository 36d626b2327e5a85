//! The moved pods that need another node, gathered into those that are alike.

use std::collections::BTreeMap;

use crate::model::{
    HOSTNAME_LABEL, MANAGED_GROUP_LABEL, NAME_FIELD, NodeFilter, NodeSelector, PodNeeds, PodOwner, Requirement,
    SchedulerPod,
};
use crate::rehearsal::context::Context;

pub struct Demand<'a> {
    pub replicas: Vec<Replicas<'a>>,
    pub classes: Vec<Class<'a>>,
    /// For each pod of the cluster, its position in `replicas`.
    pub of_pod: Vec<Option<usize>>,
}

/// Pods of one workload with the same needs.
pub struct Replicas<'a> {
    pub subject: String,
    pub needs: &'a PodNeeds,
    /// A position in `Demand::classes`.
    pub class: usize,
    pub pods: Vec<usize>,
    /// Why a lack of room proves nothing. It reads after "whether".
    pub doubt: Option<&'static str>,
}

/// What limits pods to some of the nodes, however empty those are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class<'a> {
    pub filter: &'a NodeFilter,
    pub volumes: Vec<&'a NodeSelector>,
}

impl<'a> Demand<'a> {
    pub fn of(cx: &Context<'a>) -> Self {
        let mut demand = Self { replicas: Vec::new(), classes: Vec::new(), of_pod: vec![None; cx.view.pods.len()] };
        let (mut classes, mut known) = (BTreeMap::new(), BTreeMap::new());
        for position in cx.moved.iter().copied().filter(|pod| needs_a_node(cx, cx.pod(*pod))) {
            let pod = cx.pod(position);
            let volumes =
                pod.pod.claims.iter().filter_map(|claim| cx.view.volumes.get(claim)?.nodes.as_ref()).collect();
            let class = *classes.entry(Class { filter: &pod.needs.filter, volumes }).or_insert_with_key(|class| {
                demand.classes.push(class.clone());
                demand.classes.len() - 1
            });
            let replicas = *known.entry((pod.subject(), class, &pod.needs)).or_insert_with(|| {
                let doubt = doubt(cx, pod, &demand.classes[class]);
                demand.replicas.push(Replicas {
                    subject: pod.subject(),
                    needs: &pod.needs,
                    class,
                    pods: Vec::new(),
                    doubt,
                });
                demand.replicas.len() - 1
            });
            demand.replicas[replicas].pods.push(position);
            demand.of_pod[position] = Some(replicas);
        }
        demand
    }
}

impl Replicas<'_> {
    /// The scheduler makes room for them by evicting pods of a lower priority than this.
    pub fn preempts_below(&self) -> i32 {
        if self.needs.may_preempt { self.needs.priority } else { i32::MIN }
    }

    /// What they request of a resource together.
    pub fn total(&self, resource: &str) -> i64 {
        self.needs.requests.get(resource).saturating_mul(i64::try_from(self.pods.len()).unwrap_or(i64::MAX))
    }
}

fn needs_a_node(cx: &Context<'_>, pod: &SchedulerPod) -> bool {
    let mut selectors = cx.change.selectors.iter();
    let stays_on_fargate = selectors.any(|selector| selector.selects(&pod.pod.id.namespace, &pod.labels));
    pod.owner != PodOwner::Nobody && pod.needs.unknown.is_none() && !stays_on_fargate
}

fn doubt<'a>(cx: &Context<'a>, pod: &'a SchedulerPod, class: &Class<'_>) -> Option<&'static str> {
    match pod.owner {
        PodOwner::Job(_) => Some("it finishes before then"),
        PodOwner::Operator(_) => Some("its operator makes a different pod"),
        _ if pod.profile.is_some() => Some("its template differs from what Fargate runs"),
        _ if cx.is_being_deployed(pod) => Some("the version that is being deployed needs the same"),
        _ if cx.view.has_autoscaler && !names_the_old_nodes(cx, class) => {
            Some("the autoscaler adds a node for it elsewhere")
        }
        _ => None,
    }
}

/// Whether the pods ask for the leaving nodes or their group by name, so that no other group can take them.
fn names_the_old_nodes(cx: &Context<'_>, class: &Class<'_>) -> bool {
    let names_them = |requirement: &Requirement| {
        let is_name = [NAME_FIELD, HOSTNAME_LABEL, MANAGED_GROUP_LABEL].contains(&requirement.key.as_str());
        let is_theirs = |value: &String| {
            let only = Requirement::equals(requirement.key.clone(), value.clone());
            cx.leaving_nodes().any(|node| only.is_met_by_node(&node.name, &node.labels))
        };
        is_name && requirement.one_of().is_some_and(|values| values.iter().all(is_theirs))
    };
    let mut selectors = class.filter.selectors.iter().chain(class.volumes.iter().copied());
    selectors.any(|selector| selector.0.iter().all(|term| term.iter().any(names_them)))
}
