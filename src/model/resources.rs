//! Amounts of CPU, memory and a node's other resources.

use std::collections::BTreeMap;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const DISK: &str = "ephemeral-storage";
pub const PODS: &str = "pods";

/// Each amount is in thousandths of its resource's unit: a core, a byte, a pod or a device.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources(BTreeMap<String, i64>);

impl Resources {
    pub const UNIT: i64 = 1000;
    pub const MIB: i64 = Self::UNIT << 20;
    pub const GIB: i64 = Self::UNIT << 30;

    pub fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match self.0.get_mut(name) {
            Some(present) => *present = amount,
            None => _ = self.0.insert(name.to_owned(), amount),
        }
    }

    /// The resources of which there is more than nothing.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount)).filter(|(_, amount)| *amount > 0)
    }

    pub fn add_times(&mut self, other: &Self, times: i64) {
        for (name, amount) in other.iter() {
            self.set(name, self.get(name).saturating_add(amount.saturating_mul(times)));
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.add_times(other, -1);
    }

    /// Makes each amount at least that of `other`.
    pub fn raise_to(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.set(name, self.get(name).max(amount)));
    }

    /// The first resource of which `wanted` has more.
    pub fn lacks<'a>(&self, wanted: &'a Self) -> Option<&'a str> {
        wanted.iter().find(|(name, amount)| *amount > self.get(name)).map(|(name, _)| name)
    }

    /// An amount as a manifest would give it.
    pub fn describe(name: &str, amount: i64) -> String {
        let amount = amount.max(0);
        match name {
            MEMORY | DISK if amount % Self::GIB == 0 => format!("{}Gi", amount / Self::GIB),
            MEMORY | DISK => format!("{}Mi", amount / Self::MIB),
            _ if amount % Self::UNIT == 0 => (amount / Self::UNIT).to_string(),
            _ => format!("{amount}m"),
        }
    }
}

impl FromIterator<(String, i64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (String, i64)>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}
