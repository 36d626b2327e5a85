//! What a diagnosis needs to know beyond what the planner does.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;
use jiff::Timestamp;

/// The network path from some instances to their cluster's API.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network {
    pub hosts: Vec<Host>,
    /// Where each subnet's default route leads, by subnet id. A subnet with no default route is left out.
    pub egress: BTreeMap<String, Egress>,
    /// The hosts' groups and the control plane's, by id.
    pub security_groups: BTreeMap<String, SecurityGroup>,
    pub control_plane_groups: Vec<String>,
    /// Whether the private endpoint is on. Inside the VPC, the API's name then resolves to the control plane's own
    /// interfaces, behind its security groups.
    pub private_endpoint: bool,
    /// Who may use the public endpoint. Empty if there is none.
    pub public_access: Vec<IpNet>,
    /// The service names of the VPC's endpoints, such as `com.amazonaws.us-east-1.ecr.api`.
    pub endpoints: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub subnet_id: String,
    pub address: IpAddr,
    pub has_public_address: bool,
    pub security_group_ids: Vec<String>,
}

/// Where a subnet's default route leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Egress {
    InternetGateway,
    /// A NAT gateway, a transit gateway or an appliance.
    Relay,
    /// A target that was deleted.
    Blackhole,
}

/// A security group, with only the rules that cover TCP port 443.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SecurityGroup {
    pub inbound: Vec<Peer>,
    pub outbound: Vec<Peer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    Group(String),
    Range(IpNet),
    /// A prefix list. Its entries are not read, so it may match any address.
    PrefixList,
}

/// When a role and its access entry were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CreationTimes {
    pub role: Timestamp,
    pub entry: Timestamp,
}
