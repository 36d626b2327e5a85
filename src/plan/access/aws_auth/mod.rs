//! aws-auth: what it says of a role, and the one write that a reconcile makes to it.

mod editor;

pub(super) use self::editor::AwsAuthEditor;
use super::arn::RoleArn;
use super::conflict;
use crate::model::AwsAuthMap;
use crate::model::aws_auth::{Claim, Entry, InvalidKey, MapRoles, Records, Usage};
use crate::plan::{Reason, Stall};

static NO_RECORDS: Records = Records::NONE;
static NO_ROLES: MapRoles = MapRoles::NONE;

/// The ConfigMap as observed. A missing one reads as empty.
pub(super) struct AwsAuth<'a> {
    map: Option<&'a AwsAuthMap>,
    records: &'a Records,
}

impl<'a> AwsAuth<'a> {
    pub fn new(map: Option<&'a AwsAuthMap>) -> Self {
        Self { map, records: map.map_or(&NO_RECORDS, AwsAuthMap::records) }
    }

    pub fn claimed_by(&self, claim: &Claim) -> impl Iterator<Item = RoleArn> {
        self.records
            .readable
            .iter()
            .filter(|(_, record)| record.claims.contains(claim))
            .map(|(key, _)| RoleArn::new(key))
    }

    pub fn claims_on(&self, role: &RoleArn) -> impl Iterator<Item = &Claim> {
        self.records.readable.get(role.key()).into_iter().flat_map(|record| &record.claims)
    }

    /// What the role is mapped for, or was before someone broke its entry.
    pub fn usage(&self, role: &RoleArn) -> Option<Usage> {
        self.records.readable.get(role.key()).map(|record| record.usage).or_else(|| self.in_force(role)?.usage())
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
        match self.records.readable.get(role.key()).filter(|record| !record.claims.is_empty()) {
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
        self.records.readable.get(role.key()).is_some_and(|record| record.predates_entries)
    }

    fn in_force(&self, role: &RoleArn) -> Option<Entry> {
        self.roles().ok()?.of_role(role.key()).last().map(|(_, entry)| entry.clone())
    }

    fn roles(&self) -> Result<&MapRoles, Stall> {
        self.map.map_or(Ok(&NO_ROLES), AwsAuthMap::roles).map_err(|InvalidKey { key, fault }| {
            let message = format!(
                "{key} in the ConfigMap kube-system/aws-auth does not parse ({fault}); \
                 drover leaves the ConfigMap alone until you correct it"
            );
            Stall::new(Reason::AwsAuthInvalid, message)
        })
    }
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
