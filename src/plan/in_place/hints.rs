//! What the Cluster Autoscaler must be told of a node, to scale a group from zero (CA-4).

use crate::api::{Ec2Settings, Os};
use crate::model::Revision;
use crate::plan::Context;
use crate::plan::desired::{DesiredNodes, Source};

/// The keys below `node-template/`, and their values. Taints go first, since a wrong guess there costs most.
/// `revision` is `None` for a group that is being created.
pub fn hints(cx: &Context<'_>, nodes: &DesiredNodes<'_>, revision: Option<&Revision>) -> Vec<(String, String)> {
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
    let disk = disk_size(cx, nodes, revision);
    hints.extend(disk.map(|size| ("resources/ephemeral-storage".to_owned(), format!("{size}G"))));
    hints
}

/// A Windows node gives its pods the addresses of one network interface, less its own.
fn pod_addresses(cx: &Context<'_>, nodes: &DesiredNodes<'_>) -> Option<i32> {
    let known = nodes.launched_types().into_iter().filter_map(|name| cx.aws.catalog.instance_types.get(&name));
    Some(known.filter_map(|known| known.addresses_per_interface).min()? - 1)
}

/// The size of the disk that holds pods' storage, on a node that would be launched now.
fn disk_size(cx: &Context<'_>, nodes: &DesiredNodes<'_>, revision: Option<&Revision>) -> Option<i32> {
    let (spec, os) = (nodes.spec, nodes.spec.ami_type.os());
    let bootstrap = &spec.bootstrap;
    let uses_instance_store =
        bootstrap.node_config.as_ref().is_some_and(|it| it["instance"]["localStorage"].is_object())
            || bootstrap.extra_args.as_ref().is_some_and(|arguments| arguments.contains("--local-disks"))
            || bootstrap.bottlerocket.as_ref().is_some_and(|settings| settings.contains("ephemeral-storage"));
    if uses_instance_store {
        return None;
    }
    let size_in = |ec2: &Ec2Settings| {
        ec2.block_device_mappings.iter().find(|mapping| mapping.holds_images(os))?.ebs.as_ref()?.volume_size
    };
    if let Some(revision) = revision {
        let Some(template) = revision.template() else { return revision.managed()?.disk_size };
        return size_in(&cx.aws.template_version(template)?.1.data.ec2);
    }
    match nodes.source {
        Source::Existing { data, .. } => size_in(&data.ec2),
        _ if spec.ami_id.is_some() => size_in(&spec.ec2).or(spec.disk_size),
        _ => size_in(&spec.ec2).or(Some(nodes.disk_size())),
    }
}
