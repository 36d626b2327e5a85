//! What the Cluster Autoscaler must be told of a node, to scale a group from zero (CA-4).

use crate::api::Os;
use crate::plan::Context;
use crate::plan::desired::{DesiredNodes, Source};

/// The keys below `node-template/`, and their values. Taints go first, since a wrong guess there costs most.
pub fn hints(cx: &Context<'_>, nodes: &DesiredNodes<'_>) -> Vec<(String, String)> {
    let spec = nodes.spec;
    let taints = spec.lasting_taints().map(|it| (format!("taint/{}", it.key), format!("{}:{}", it.value, it.effect)));
    let labels = spec.labels.iter().map(|(key, value)| (format!("label/{key}"), value.clone()));
    let mut hints: Vec<_> = taints.chain(labels).collect();
    if spec.ami_type.os() == Os::Windows {
        hints.push(("label/kubernetes.io/os".to_owned(), "windows".to_owned()));
        let addresses = pod_addresses(cx, nodes);
        hints.extend(
            addresses.map(|count| ("resources/vpc.amazonaws.com/PrivateIPv4Address".to_owned(), count.to_string())),
        );
    }
    // The disk is in GiB. In GB it is about what the file system and the kubelet's reserve leave to pods.
    hints.extend(disk_size(nodes).map(|size| ("resources/ephemeral-storage".to_owned(), format!("{size}G"))));
    hints
}

/// A Windows node gives its pods the addresses of one network interface, less its own.
fn pod_addresses(cx: &Context<'_>, nodes: &DesiredNodes<'_>) -> Option<i32> {
    let known = nodes.launched_types().into_iter().filter_map(|name| cx.aws.catalog.instance_types.get(&name));
    Some(known.filter_map(|known| known.addresses_per_interface).min()? - 1)
}

/// The size of the disk that holds pods' storage, if the spec tells it.
fn disk_size(nodes: &DesiredNodes<'_>) -> Option<i32> {
    let (spec, os) = (nodes.spec, nodes.spec.ami_type.os());
    let bootstrap = &spec.bootstrap;
    let uses_instance_store =
        bootstrap.node_config.as_ref().is_some_and(|it| it["instance"]["localStorage"].is_object())
            || bootstrap.extra_args.as_ref().is_some_and(|arguments| arguments.contains("--local-disks"))
            || bootstrap.bottlerocket.as_ref().is_some_and(|settings| settings.contains("ephemeral-storage"));
    let (ec2, otherwise) = match nodes.source {
        _ if uses_instance_store => return None,
        Source::Existing { data, .. } => (&data.ec2, None),
        _ if spec.ami_id.is_some() => (&spec.ec2, spec.disk_size),
        _ => (&spec.ec2, Some(nodes.disk_size())),
    };
    let mapping = ec2.block_device_mappings.iter().find(|mapping| mapping.holds_images(os));
    mapping.and_then(|mapping| mapping.ebs.as_ref()?.volume_size).or(otherwise)
}
