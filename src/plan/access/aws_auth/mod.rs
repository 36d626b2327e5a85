//! aws-auth: what it says of a role, and the one write that a pass makes to it.

mod claims;
mod draft;
mod entry;
mod map_roles;
mod parsed;
mod splice;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use self::claims::Claim;
pub use self::claims::MAPPED_ROLES;
use self::claims::Records;
pub(super) use self::draft::Draft;
use self::entry::Entry;
use self::map_roles::{MapRoles, parse_list};
pub use self::parsed::ParsedAwsAuth;
use super::arn::RoleArn;
use super::conflict;
use super::usage::Usage;
use crate::plan::world::AwsAuthMap;
use crate::plan::{Reason, Stall};

/// The ConfigMap as observed. A missing one reads as empty.
pub(super) struct AwsAuth<'a> {
    map: Option<&'a AwsAuthMap>,
    records: Arc<Records>,
    /// Parsed on first use: most questions need the annotation alone.
    roles: OnceCell<Arc<Result<MapRoles, Stall>>>,
}

impl<'a> AwsAuth<'a> {
    pub fn new(map: Option<&'a AwsAuthMap>) -> Self {
        let records = map.map(|map| map.parsed.records.of(&map.annotations, Records::read)).unwrap_or_default();
        Self { map, records, roles: OnceCell::new() }
    }

    pub fn claimed_by(&self, claim: &Claim) -> impl Iterator<Item = RoleArn> {
        self.records.0.iter().filter(|(_, record)| record.claims.contains(claim)).map(|(key, _)| RoleArn::new(key))
    }

    pub fn claims_on(&self, role: &RoleArn) -> impl Iterator<Item = &Claim> {
        self.records.0.get(role.key()).into_iter().flat_map(|record| &record.claims)
    }

    /// What the role is mapped for, or was before someone broke its entry.
    pub fn usage(&self, role: &RoleArn) -> Option<Usage> {
        self.records.0.get(role.key()).map(|record| record.usage).or_else(|| self.in_force(role)?.usage())
    }

    pub fn lists(&self, role: &RoleArn) -> Result<bool, Stall> {
        Ok(self.roles()?.of_role(role.key()).next().is_some())
    }

    /// The mapping works, or drover knows it and repairs it.
    pub fn covers(&self, role: &RoleArn, usage: Usage) -> bool {
        self.claims_on(role).next().is_some() || self.in_force(role).is_some_and(|entry| entry.serves(usage))
    }

    /// Whether the mapping works now, whoever wrote it.
    pub fn admits(&self, role: &RoleArn, usage: Usage) -> Result<bool, Stall> {
        self.roles()?;
        Ok(self.in_force(role).is_some_and(|entry| entry.serves(usage)))
    }

    /// Why a group of this usage may not begin to use the role.
    pub fn conflict(&self, role: &RoleArn, usage: Usage) -> Option<Stall> {
        match self.records.0.get(role.key()).filter(|record| !record.claims.is_empty()) {
            Some(record) => (record.usage != usage).then(|| conflict::mixed_use(role, record.usage, usage)),
            None => self.in_force(role).filter(|entry| !entry.serves(usage)).map(|entry| misfit(role, &entry, usage)),
        }
    }

    /// As `conflict`, but a ConfigMap that does not parse clears no role.
    pub fn check(&self, role: &RoleArn, usage: Usage) -> Result<(), Stall> {
        self.roles()?;
        self.conflict(role, usage).map_or(Ok(()), Err)
    }

    /// Whether drover already served the role when the cluster had no access entries.
    pub fn predates_entries(&self, role: &RoleArn) -> bool {
        self.records.0.get(role.key()).is_some_and(|record| record.predates_entries)
    }

    fn in_force(&self, role: &RoleArn) -> Option<Entry> {
        self.roles().ok()?.of_role(role.key()).last().map(|(_, entry)| entry.clone())
    }

    fn roles(&self) -> Result<&MapRoles, Stall> {
        let read = || match self.map {
            Some(map) => map.parsed.roles.of(&map.data, parse),
            None => Arc::new(parse(&BTreeMap::new())),
        };
        self.roles.get_or_init(read).as_ref().as_ref().map_err(Stall::clone)
    }
}

fn parse(data: &BTreeMap<String, String>) -> Result<MapRoles, Stall> {
    let text = |key: &str| data.get(key).map(String::as_str);
    let invalid = |key: &str, fault: String| {
        let message = format!(
            "{key} in the ConfigMap kube-system/aws-auth does not parse ({fault}); \
                 drover leaves the ConfigMap alone until you correct it"
        );
        Stall::new(Reason::AwsAuthInvalid, message)
    };
    for key in ["mapUsers", "mapAccounts"] {
        text(key).map(parse_list).transpose().map_err(|fault| invalid(key, fault))?;
    }
    MapRoles::parse(text("mapRoles")).map_err(|fault| invalid("mapRoles", fault))
}

/// The stall for someone else's entry that does not serve.
fn misfit(role: &RoleArn, entry: &Entry, usage: Usage) -> Stall {
    match entry.usage() {
        Some(other) => conflict::mixed_use(role, other, usage),
        None if entry.is_for_nodes() => conflict::stall(format!(
            "the entry of role {} in aws-auth does not admit {usage}, and drover did not add it; give it the \
             username {} and the groups {}, or remove it",
            role.name(),
            usage.username(),
            usage.groups().join(", ")
        )),
        None => conflict::mapped_to_person(role, &format!("aws-auth maps it to the user {:?}", entry.username())),
    }
}
