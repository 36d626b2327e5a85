//! Whether an instance can reach its cluster's API, and AWS's.

use super::{Check, Egress, Finding, Host, Network, Peer};

/// What a node with no route out needs an endpoint for, to name itself and to pull its first images.
const SERVICES: [&str; 4] = ["ec2", "ecr.api", "ecr.dkr", "s3"];

pub fn explain(network: &Network) -> impl Iterator<Item = Finding> {
    network.hosts.iter().flat_map(|host| [route(network, host), security_groups(network, host)]).flatten()
}

/// Warns that the public endpoint's allow list may shut the nodes out. It is not certain, since the addresses that the
/// nodes go out by are not known.
pub fn allow_list(network: &Network) -> Option<Finding> {
    let open = network.private_endpoint || network.public_access.iter().any(|range| range.prefix_len() == 0);
    (!open).then(|| {
        let ranges: Vec<_> = network.public_access.iter().map(ToString::to_string).collect();
        Check::Route
            .failed(format!("the cluster has only a public endpoint, which admits only {}", ranges.join(", ")))
            .fix("add the addresses that the nodes go out by to publicAccessCidrs, or turn on the private endpoint")
    })
}

fn route(network: &Network, host: &Host) -> Option<Finding> {
    let (fault, fix) = match network.egress.get(&host.subnet_id) {
        Some(Egress::Relay) => return None,
        Some(Egress::InternetGateway) if host.has_public_address => return None,
        Some(Egress::InternetGateway) => (
            "routes to an internet gateway, but its instances have no public address",
            "set spec.publicIP to true, or choose private subnets",
        ),
        Some(Egress::Blackhole) => ("routes to a gateway that is gone", "route 0.0.0.0/0 to a working NAT gateway"),
        None => ("has no default route", "route 0.0.0.0/0 to a NAT gateway"),
    };
    let has = |service: &&str| network.endpoints.iter().any(|name| name.ends_with(&format!(".{service}")));
    let mut lacking: Vec<_> = SERVICES.into_iter().filter(|service| !has(service)).collect();
    lacking.extend((!network.private_endpoint).then_some("the cluster's own API"));
    (!lacking.is_empty()).then(|| {
        Check::Route
            .failed(format!("{} {fault}", host.subnet_id))
            .fix(format!("{fix}; to do without a route out, add private endpoints for {}", lacking.join(", ")))
    })
}

fn security_groups(network: &Network, host: &Host) -> Option<Finding> {
    let rules = |ids: &[String]| ids.iter().filter_map(|id| network.security_groups.get(id)).collect::<Vec<_>>();
    let (own, guards) = (&host.security_group_ids, &network.control_plane_groups);
    let leads_out = |peer: &Peer| !matches!(peer, Peer::Group(id) if !guards.contains(id));
    if !rules(own).iter().flat_map(|group| &group.outbound).any(leads_out) {
        let message = format!("no rule of {} lets the instances out on port 443", own.join(", "));
        return Some(Check::SecurityGroup.failed(message).fix("allow outbound TCP 443"));
    }
    let admits = |peer: &Peer| match peer {
        Peer::Group(id) => own.contains(id),
        Peer::Range(range) => range.contains(&host.address),
        Peer::PrefixList => true,
    };
    (network.private_endpoint && !rules(guards).iter().flat_map(|group| &group.inbound).any(admits)).then(|| {
        Check::SecurityGroup
            .failed(format!("the control plane ({}) does not admit {} on port 443", guards.join(", "), own.join(", ")))
            .fix("give the nodes the cluster security group (spec.attachClusterSecurityGroup), or add that rule")
    })
}
