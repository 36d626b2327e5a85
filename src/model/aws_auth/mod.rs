//! The ConfigMap `kube-system/aws-auth`: its role mappings, and drover's record of which are its own.

mod claims;
mod entry;
mod map_roles;
mod splice;
mod usage;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::claims::{Claim, MAPPED_ROLES, Origin, Record, Records};
pub use self::entry::Entry;
use self::map_roles::parse_list;
pub use self::map_roles::{MapRoles, Unsafe};
pub use self::usage::Usage;

/// The ConfigMap as it was read. It is parsed once, and every group of the cluster plans against the same copy.
#[derive(Clone, Debug, PartialEq)]
pub struct AwsAuthMap {
    pub resource_version: String,
    contents: Arc<Contents>,
}

#[derive(Debug, PartialEq)]
struct Contents {
    data: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    records: Records,
    roles: Result<MapRoles, InvalidKey>,
}

/// A key of the ConfigMap that the authenticator could not read.
#[derive(Debug, PartialEq)]
pub struct InvalidKey {
    pub key: &'static str,
    pub fault: String,
}

impl AwsAuthMap {
    pub fn parse(
        resource_version: String,
        data: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    ) -> Self {
        let (records, roles) = (Records::read(&annotations), parse_roles(&data));
        Self { resource_version, contents: Arc::new(Contents { data, annotations, records, roles }) }
    }

    pub fn data(&self) -> &BTreeMap<String, String> {
        &self.contents.data
    }

    pub fn annotations(&self) -> &BTreeMap<String, String> {
        &self.contents.annotations
    }

    pub fn records(&self) -> &Records {
        &self.contents.records
    }

    /// The role mappings, unless any of the ConfigMap's three lists does not parse.
    pub fn roles(&self) -> Result<&MapRoles, &InvalidKey> {
        self.contents.roles.as_ref()
    }
}

fn parse_roles(data: &BTreeMap<String, String>) -> Result<MapRoles, InvalidKey> {
    let text = |key: &str| data.get(key).map(String::as_str);
    for key in ["mapUsers", "mapAccounts"] {
        text(key).map(parse_list).transpose().map_err(|fault| InvalidKey { key, fault })?;
    }
    MapRoles::parse(text("mapRoles")).map_err(|fault| InvalidKey { key: "mapRoles", fault })
}
