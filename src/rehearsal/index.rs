//! Finds the pods that a label selector selects, without looking at every pod.

use std::collections::HashMap;

use crate::model::{LabelSelector, PodTerm, SchedulerView};

pub struct PodIndex<'a> {
    view: &'a SchedulerView,
    by_namespace: HashMap<&'a str, Vec<usize>>,
    /// By namespace, key and value.
    by_label: HashMap<(&'a str, &'a str, &'a str), Vec<usize>>,
}

impl<'a> PodIndex<'a> {
    /// Pods that are being deleted are left out.
    pub fn new(view: &'a SchedulerView) -> Self {
        let mut index = Self { view, by_namespace: HashMap::new(), by_label: HashMap::new() };
        for (position, pod) in view.pods.iter().enumerate().filter(|(_, it)| it.pod.deletion.is_none()) {
            let namespace = pod.pod.id.namespace.as_str();
            index.by_namespace.entry(namespace).or_default().push(position);
            for (key, value) in &pod.labels {
                index.by_label.entry((namespace, key, value)).or_default().push(position);
            }
        }
        index
    }

    pub fn select(&self, namespace: &'a str, selector: &'a LabelSelector) -> Vec<usize> {
        let with_label =
            |key: &'a str, value: &'a str| self.by_label.get(&(namespace, key, value)).map_or(&[][..], Vec::as_slice);
        let by_one_label = selector.0.iter().filter_map(|requirement| match requirement.one_of()? {
            [value] => Some(with_label(&requirement.key, value)),
            _ => None,
        });
        let all = self.by_namespace.get(namespace).map_or(&[][..], Vec::as_slice);
        let candidates = by_one_label.min_by_key(|pods| pods.len()).unwrap_or(all);
        candidates.iter().copied().filter(|pod| selector.matches(&self.view.pods[*pod].labels)).collect()
    }

    pub fn select_term(&self, term: &'a PodTerm) -> Vec<usize> {
        let mut namespaces: Vec<_> = term.namespaces.iter().collect();
        if let Some(selector) = &term.namespace_selector {
            namespaces.extend(self.view.namespaces.iter().filter(|(_, it)| selector.matches(it)).map(|(name, _)| name));
        }
        namespaces.sort();
        namespaces.dedup();
        namespaces.into_iter().flat_map(|namespace| self.select(namespace, &term.selector)).collect()
    }
}
