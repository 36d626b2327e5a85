//! `efaEnabled`: an EFA interface on each network card.

use crate::api::{NetworkInterface, Settings};

/// How types with more than one card start, and how many they have. eksctl asks EC2, and an import calls nobody.
const CARDS: [(&str, i32); 12] = [
    ("p4d.", 4),
    ("p4de.", 4),
    ("p5.48xlarge", 32),
    ("p5e.", 32),
    ("p5en.", 16),
    ("p6-b200.", 8),
    ("trn1.32xlarge", 8),
    ("trn1n.", 16),
    ("trn2.48xlarge", 16),
    ("dl1.", 4),
    ("g6e.48xlarge", 4),
    ("g7e.48xlarge", 4),
];

pub fn add_interfaces(types: &[String], is_private: bool, settings: &mut Settings, notes: &mut Vec<String>) {
    let cards_of = |name: &String| CARDS.iter().find(|(start, _)| name.starts_with(start)).map_or(1, |(_, it)| *it);
    let cards = types.iter().map(cards_of).min().unwrap_or(1);
    let interface = |card: i32| NetworkInterface {
        network_card_index: Some(card),
        device_index: Some(card.min(1)),
        interface_type: Some("efa".to_owned()),
        ..NetworkInterface::default()
    };
    settings.ec2.network_interfaces = (0..cards).map(interface).collect();
    notes.push(format!(
        "efaEnabled gives EFA interfaces: {cards}; check that against the network cards of its types, and add to \
         securityGroupIDs a group that allows all traffic from and to itself, which eksctl would have made"
    ));
    if settings.ec2.placement.is_none() {
        notes.push("eksctl would have made a cluster placement group for EFA; name one in ec2.placement".to_owned());
    }
    if cards > 1 && !is_private {
        settings.public_ip = None;
        notes.push("EC2 gives no public address beside several interfaces, so give it private subnets".to_owned());
    }
}
