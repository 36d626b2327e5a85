//! Every group of a cluster plans against a copy of the same aws-auth, so the copies share what it parses to.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::claims::Records;
use super::map_roles::MapRoles;
use crate::plan::Stall;

type Texts = BTreeMap<String, String>;

/// No part of a map's value: a result is used only for the texts that it came from.
#[derive(Clone, Default)]
pub struct ParsedAwsAuth {
    pub(super) records: Arc<Last<Records>>,
    pub(super) roles: Arc<Last<Result<MapRoles, Stall>>>,
}

impl PartialEq for ParsedAwsAuth {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for ParsedAwsAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(super) struct Last<T>(Mutex<Option<(Texts, Arc<T>)>>);

impl<T> Default for Last<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Last<T> {
    pub fn of(&self, texts: &Texts, parse: impl FnOnce(&Texts) -> T) -> Arc<T> {
        let mut last = self.0.lock();
        last.take_if(|(source, _)| source != texts);
        last.get_or_insert_with(|| (texts.clone(), Arc::new(parse(texts)))).1.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_parsed_again_only_when_they_differ() {
        let last = Last::default();
        let texts = |text: &str| Texts::from([("mapRoles".to_owned(), text.to_owned())]);
        let results = [("a", 1), ("a", 2), ("b", 3)].map(|(text, result)| *last.of(&texts(text), |_| result));
        assert_eq!(results, [1, 1, 3]);
    }
}
