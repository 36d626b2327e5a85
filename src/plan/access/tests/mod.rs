mod account;
mod aws_auth;
mod conflicts;
mod entries;
mod hand_edited;
mod rights;
mod roles;
mod unreadable_records;

use serde_json::{Value, json};

use self::account::Account;
use crate::api::{AuthenticationMode, Kind};
use crate::model::{AccessEntry, RoleUser};
use crate::plan::{Reason, Request};

const MANAGED: Kind = Kind::NodeGroup;
const SELF_MANAGED: Kind = Kind::SelfManagedNodeGroup;
const FARGATE: Kind = Kind::FargateProfile;
const ROLE: &str = "arn:aws:iam::123456789012:role/nodes";
const WINDOWS: &str = "WINDOWS_CORE_2022_x86_64";

const ADMIN: &str = "\
# people
- rolearn: arn:aws:iam::123456789012:role/admin
  username: admin
  groups: [system:masters]
";
const NODES: &str = "\
- roleARN: arn:aws:iam::123456789012:role/nodes # by hand
  username: system:node:{{EC2PrivateDNSName}}
  groups: [system:bootstrappers, system:nodes, monitoring]
";

/// With the user's node role `ROLE`, and an administrator in aws-auth.
fn account(mode: AuthenticationMode) -> Account {
    let mut account = Account::new(mode);
    account.add_role("nodes", json!({"Service": "ec2.amazonaws.com"}));
    account.edit("mapRoles", ADMIN);
    account
}

impl Account {
    fn on_role(&self, kind: Kind, name: &str) -> Request {
        self.object(kind, name, json!({"iam": {"roleARN": ROLE}}))
    }

    /// The items of `mapRoles` that name this ARN.
    fn mappings(&self, arn: &str) -> Vec<Value> {
        let items: Option<Vec<Value>> = serde_saphyr::from_str(self.map_roles()).unwrap();
        items.into_iter().flatten().filter(|item| item["rolearn"] == arn || item["roleARN"] == arn).collect()
    }

    fn entry_types(&self) -> Vec<&str> {
        self.aws.access.entries.iter().map(|entry| entry.entry_type.as_str()).collect()
    }

    fn add_foreign_entry(&mut self, arn: &str, entry_type: &str) {
        let (principal_arn, entry_type) = (arn.to_owned(), entry_type.to_owned().into());
        self.aws.access.entries.push(AccessEntry { arn: "foreign".into(), principal_arn, entry_type, tags: [].into() });
    }

    fn add_stranger(&mut self, role: &str, resource: &str) {
        self.strangers
            .push((role.to_owned(), RoleUser { resource: resource.to_owned(), profile: None, tags: [].into() }));
    }

    /// The object stalls, and has changed no mapping.
    #[track_caller]
    fn assert_refuses(&mut self, request: &Request, reason: Reason, words: &str) {
        let before = (self.target.aws_auth.clone(), self.aws.access.entries.clone());
        let plan = self.settle(request);
        let stall = plan.stall.unwrap_or_else(|| panic!("no stall with {words:?}"));
        assert!(stall.reason == reason && stall.message.contains(words) && !plan.ready, "{stall:?}");
        assert_eq!((self.target.aws_auth.clone(), self.aws.access.entries.clone()), before, "{words}");
    }
}
